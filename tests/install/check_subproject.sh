#!/usr/bin/env bash
# Adds the checkout to another project with add_subdirectory. With --build, it also runs that
# project's program.
set -Eeuo pipefail
source=$(cd "$(dirname "$0")/../.." && pwd)
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
trap 'echo "Line $LINENO failed." >&2' ERR
cd "$work"

ln -s "$source" twofold
cat >CMakeLists.txt <<'END'
cmake_minimum_required(VERSION 3.25)
project(Outer CXX)
include(CTest)
add_subdirectory(twofold EXCLUDE_FROM_ALL)
add_subdirectory(twofold/examples/outside outside)
if(CMAKE_BUILD_TYPE OR NOT BUILD_TESTING OR TARGET edge-pipeline OR TARGET twofold_test_headers)
  message(FATAL_ERROR "Twofold changed the outer project's choices, or added its own examples or tests")
endif()
END
cmake -B build -G Ninja -DCMAKE_C_COMPILER="$1" -DCMAKE_CXX_COMPILER="$2" >/dev/null

if [[ ${3:-} == --build ]]; then
  cmake --build build --parallel "$(nproc)"
  TWOFOLD_CACHE_DIR=$work/cache build/outside/outside picture.png
fi
