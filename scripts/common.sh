# shellcheck shell=bash
# Shared by the scripts in this folder.

set -euo pipefail
cd "$(dirname "${BASH_SOURCE[0]}")/.."

CORE_PACKAGES=(
  ccache clang-22 cmake libclang-22-dev libclang-common-22-dev libcli11-dev libfmt-dev
  liblz4-dev libmd-dev libmicrohttpd-dev libpolly-22-dev libstdc++-12-dev libtomlplusplus-dev libxml2-dev
  libxxhash-dev libzstd-dev lld-22 llvm-22-dev ninja-build nlohmann-json3-dev ocl-icd-opencl-dev
  pocl-opencl-icd zlib1g-dev
)
# With those of the optional components, their examples, and the tests.
# shellcheck disable=SC2034  # For the scripts that source this.
BUILD_PACKAGES=(
  "${CORE_PACKAGES[@]}" libegl-dev libeigen3-dev libgles-dev libgmock-dev libgtest-dev libjpeg-dev
  libpcap-dev libpng-dev libstb-dev libtbb-dev libtinyobjloader-dev
)

# Installs those of the given Debian packages that are missing.
install_packages() {
  if ! command -v dpkg-query >/dev/null; then
    echo "This is not Debian; assuming that the equivalents of these are installed: $*" >&2
    return
  fi
  local package missing=() as_root=()
  for package in "$@"; do
    [[ $(dpkg-query -W -f '${db:Status-Status}' "$package" 2>/dev/null) == installed* ]] ||
      missing+=("$package")
  done
  ((${#missing[@]} > 0)) || return 0
  ((EUID == 0)) || as_root=(sudo)
  echo "Installing ${missing[*]}" >&2
  "${as_root[@]}" apt-get update -qq
  if [[ " ${missing[*]} " == *" clang-22 "* && -z $(apt-cache madison clang-22) ]]; then
    echo "apt offers no clang-22. Debian 12 has it in the suite bookworm-security; add that source." >&2
    exit 1
  fi
  "${as_root[@]}" env DEBIAN_FRONTEND=noninteractive \
    apt-get install -y -qq --no-install-recommends "${missing[@]}" >/dev/null
}

# configure PRESET [OPTION...] sets up build/.
configure() {
  cmake --log-level=WARNING --preset "$@" >/dev/null
}

# Builds the given targets into build/.
build() {
  # Lets ccache work with the precompiled header.
  export CCACHE_SLOPPINESS=pch_defines,time_macros,include_file_mtime,include_file_ctime
  cmake --build build --parallel "$(nproc)" --target "$@"
}
