"""Run CuPy's elementwise, reduction and raw kernels, and check them against NumPy."""

import os
import sys
import time
import zlib

# By default some reductions use CUB kernels that the wheel holds as machine code alone.
os.environ.setdefault("CUPY_ACCELERATORS", "")

try:
    import cupy
    import numpy

    cupy.cuda.runtime.getDeviceCount()
except (ImportError, RuntimeError) as error:
    print(f"this needs CuPy and a CUDA device: {error}")
    sys.exit(77)

SIDE = 2048
ROUNDS = 50

SMOOTH = cupy.RawKernel(
    """
    extern "C" __global__ void smooth(const float* in, float* out, int count) {
      const int at = blockIdx.x * blockDim.x + threadIdx.x;
      if (at < count) out[at] = (in[at] + in[(at + 1) % count]) / 2;
    }
    """,
    "smooth",
)


def smooth_on_device(values):
    result = cupy.empty_like(values)
    SMOOTH(((values.size + 255) // 256,), (256,), (values, result, numpy.int32(values.size)))
    return result


def smooth_on_host(values):
    return (values + numpy.roll(values, -1)) / 2


def step(arrays, smooth, values, weights):
    """One round, with either module as `arrays`."""
    values = arrays.tanh(values * weights + 0.5)
    values -= values.mean(axis=1, keepdims=True)
    values[::2] *= 0.5
    return smooth(values / arrays.abs(values).max(axis=0))


def main():
    random = numpy.random.default_rng(1)
    start, weights = random.standard_normal((2, SIDE, SIDE), dtype=numpy.float32)
    device_weights = cupy.asarray(weights)

    began = time.perf_counter()
    values = step(cupy, smooth_on_device, cupy.asarray(start), device_weights)
    first = values.get()
    warm = time.perf_counter()
    for _ in range(ROUNDS):
        previous, values = values, step(cupy, smooth_on_device, values, device_weights)
    cupy.cuda.Device().synchronize()
    ended = time.perf_counter()
    print(
        f"the first round took {1e3 * (warm - began):.1f} ms, "
        f"and the other {ROUNDS} took {1e3 * (ended - warm):.2f} ms",
        file=sys.stderr,
    )

    last = values.get()
    for before, after in ((start, first), (previous.get(), last)):
        expected = step(numpy, smooth_on_host, before, weights)
        numpy.testing.assert_allclose(after, expected, atol=1e-4)
    numpy.testing.assert_allclose(float((values * values).sum()), (last * last).sum(), rtol=1e-3)
    print(f"values {zlib.crc32(last.tobytes()):08x}")


if __name__ == "__main__":
    main()
