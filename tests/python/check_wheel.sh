#!/usr/bin/env bash
# check_wheel.sh PYTHON BUILD packs that build as a wheel, installs it into a fresh environment outside
# the checkout, and uses it there. With --from-git, pip compiles the last commit instead.
set -Eeuo pipefail
python=$1 build=$2
source=$(cd "$(dirname "$0")/../.." && pwd)
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
trap 'echo "Line $LINENO failed." >&2' ERR
cd "$work"
unset PYTHONPATH

"$python" -m venv environment
bin=$work/environment/bin
if [[ ${3:-} == --from-git ]]; then
  command -v nvcc >/dev/null || export SKBUILD_CMAKE_DEFINE=TWOFOLD_WITHOUT_CUDA=ON
  "$bin/pip" install --quiet "git+file://$source"
else
  SKBUILD_CMAKE_DEFINE=TWOFOLD_BUILT=$build "$bin/pip" wheel --quiet --no-deps --wheel-dir wheels "$source"
  "$bin/pip" install --quiet --no-index wheels/twofold-*-py3-none-linux_*.whl
fi

# Nothing may be needed that a plain Linux with Python lacks.
package=$("$bin/python" -c 'import twofold; print(twofold.__path__[0])')
[[ $package == "$work"/* && -f $package/py.typed ]]
if readelf -d "$package"/bin/* "$package"/lib/* | grep -E 'NEEDED|PATH' |
  grep -vE '\[(lib(c|m|z|zstd|gcc_s|stdc\+\+)\.so\.[0-9]+|ld-linux.*)\]'; then
  exit 1
fi

[[ $("$bin/twofold" --version) == "twofold $("$bin/python" -c 'from importlib.metadata import version; print(version("twofold"))')" ]]
[[ $("$bin/python" -c 'import twofold; print(twofold.status())') == 'nothing is protected'* ]]
[[ $("$bin/twofold" watch --allow-unchecked -- "$bin/python" -c 'import twofold; print(twofold.mode())') == Mode.WATCH ]]

# With an empty cache, the wheel's own compiler must be found.
TWOFOLD_CACHE_DIR=$work/cache "$bin/twofold" run --require-all -- "$build/bin/edge-pipeline" >/dev/null

# The command's start through Python must leave no trace in the program.
traces() { env -u LC_ALL -u LC_CTYPE LANG=C "$@" run --allow-unchecked -- sh -c 'grep SigIgn /proc/$$/status; printenv LC_CTYPE; true'; }
[[ $(traces env --default-signal=PIPE,XFSZ "$bin/twofold") == "$(traces env --default-signal=PIPE,XFSZ "$package/bin/twofold")" ]]
