"""A PyOpenCL program: its own kernel, array arithmetic and a reduction. Prints digests."""

import hashlib

import numpy as np
import pyopencl as cl
import pyopencl.array as cl_array

SOURCE = """
kernel void smooth(global float* out, global const float* in) {
  int i = get_global_id(0), last = get_global_size(0) - 1;
  out[i] = 0.25f * in[max(i - 1, 0)] + 0.5f * in[i] + 0.25f * in[min(i + 1, last)];
}
"""


def show(name, array, expected):
    values = array.get()
    np.testing.assert_allclose(values, expected, rtol=1e-4)
    print(name, hashlib.sha256(values.tobytes()).hexdigest())


def main():
    context = cl.create_some_context(interactive=False)
    queue = cl.CommandQueue(context)
    host = np.random.default_rng(1).random(50_000, dtype=np.float32)
    signal = cl_array.to_device(queue, host)

    smoothed = cl_array.empty_like(signal)
    cl.Program(context, SOURCE).build().smooth(queue, host.shape, None, smoothed.data, signal.data)
    expected = np.convolve(np.pad(host, 1, mode="edge"), [0.25, 0.5, 0.25], mode="valid")
    show("smoothed", smoothed, expected)

    for _ in range(3):
        smoothed += signal
    expected += 3 * host
    show("accumulated", smoothed, expected)
    show("dot", cl_array.dot(smoothed, signal), expected @ host)


if __name__ == "__main__":
    main()
