#!/usr/bin/env bash
# Installs a build, moves the installation, and uses it as a user would.
set -Eeuo pipefail
build=$1
source=$(cd "$(dirname "$0")/../.." && pwd)
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
trap 'echo "Line $LINENO failed." >&2' ERR
cd "$work"

cmake --install "$build" --prefix "$work/first" >/dev/null
prefix="$work/moved here"
mv first "$prefix"
checkout=("$source/")
# A checkout at /twofold would match any path with a folder of that name.
[[ $(dirname "$source") != / ]] || checkout=("$source"/*)
printf '%s\n' "${checkout[@]}" "$build/" "$work/first" >paths
if grep -rlFf paths "$prefix"/{bin,include,lib/cmake,lib/*.so*,share}; then
  echo "These name the checkout, the build or the first prefix." >&2
  exit 1
fi
if grep -rE '#include [<"](llvm|clang|CL/|cuda|tbb|oneapi|fmt|nlohmann|Eigen|opencv)' "$prefix/include"; then
  echo "A public header needs another library's." >&2
  exit 1
fi

# With an empty cache, the installed compiler must be found.
TWOFOLD_CACHE_DIR=$work/cache "$prefix/bin/twofold" run --require-all -- clblast_test_xswap -q >/dev/null

PYTHONPATH=$prefix/lib/python3/dist-packages "$prefix/bin/twofold" run --allow-unchecked -- \
  /usr/bin/python3 -B -c 'import twofold; assert twofold.mode() is twofold.Mode.RUN'

for page in "$prefix"/share/doc/twofold/{.,docs}/*.md; do
  for target in $(grep -oP '\]\(\K[\w./-]+(?=[#)])' "$page" || true); do
    [[ -e $(dirname "$page")/$target ]] || { echo "$page links to $target, which is not installed." >&2 && exit 1; }
  done
done

examples=$prefix/share/doc/twofold/examples
cmake -S "$examples/outside" -B outside -G Ninja -DCMAKE_PREFIX_PATH="$prefix" -DCMAKE_CXX_COMPILER="$2" >/dev/null
cmake --build outside
outside/outside picture.png

mkdir wrong
printf 'cmake_minimum_required(VERSION 3.25)\nproject(Wrong CXX)\nfind_package(Twofold REQUIRED COMPONENTS rais)\n' >wrong/CMakeLists.txt
if cmake -S wrong -B wrong/build -G Ninja -DCMAKE_PREFIX_PATH="$prefix" -DCMAKE_CXX_COMPILER="$2" >wrong.log 2>&1; then exit 1; fi
grep -q 'Twofold::rais cannot be used' wrong.log || { cat wrong.log && exit 1; }

# shellcheck source=/dev/null
source "$prefix/share/bash-completion/completions/twofold"
expect_completion() {
  local wanted=$1
  shift
  COMP_WORDS=(twofold "$@") COMP_CWORD=$# COMPREPLY=()
  _twofold twofold "${COMP_WORDS[-1]}" "${COMP_WORDS[-2]}"
  [[ ${COMPREPLY[*]} == "$wanted" ]] || { echo "'$*' completes to '${COMPREPLY[*]}'" >&2 && exit 1; }
}
expect_completion 'screen schedule' sc
expect_completion '--require-all' run --req
expect_completion 'diverse diverse-full' run --scheme div
expect_completion '' run --report ''
expect_completion '' run -- ./app --req
grep -qF -- '\-\-require\-all' "$prefix/share/man/man1/twofold.1"
