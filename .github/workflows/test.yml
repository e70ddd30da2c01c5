name: test
on: [push, pull_request]
permissions:
  contents: read
jobs:
  test:
    runs-on: ubuntu-latest
    container: debian:12
    timeout-minutes: 180
    steps:
      - run: apt-get update && apt-get install -y --no-install-recommends ca-certificates curl git
      - uses: actions/checkout@v4
      - run: git config --global --add safe.directory "$PWD"
      - uses: actions/cache@v4
        with:
          path: ~/.cache/ccache
          key: ccache-${{ github.sha }}
          restore-keys: ccache-
      - name: Run the demo without the CUDA toolkit
        run: scripts/demo && rm -r build
      # The runner has no GPU, so this installs no driver: the CUDA tests use the fake one.
      # nvcc needs g++ as its host compiler.
      - name: Install the CUDA 13 toolkit
        run: |
          curl --fail --silent --show-error --location --output /tmp/cuda-keyring.deb \
            https://developer.download.nvidia.com/compute/cuda/repos/debian12/x86_64/cuda-keyring_1.1-1_all.deb
          dpkg --install /tmp/cuda-keyring.deb
          apt-get update
          apt-get install -y --no-install-recommends g++ cuda-nvcc-13-0 cuda-cudart-dev-13-0 \
            cuda-cupti-dev-13-0 cuda-nvrtc-dev-13-0 libcublas-dev-13-0
          echo /usr/local/cuda-13.0/bin >> "$GITHUB_PATH"
      # Among its tests is one that installs the wheel into a fresh environment and uses it.
      - run: scripts/test
      # Without the toolkit, CMake leaves the CUDA half out and says nothing.
      - name: Check that the CUDA half was built
        run: test -e build/tests/fake-cuda/libcuda.so.1
      - run: scripts/lint
      - run: scripts/package
      - uses: actions/upload-artifact@v4
        with:
          name: packages
          path: |
            build/twofold-*.whl
            build/twofold_*.deb
          if-no-files-found: error
