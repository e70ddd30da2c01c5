"""One small kernel on each of Twofold's routes, for the programs in scenarios.py."""

import ctypes
import os
from pathlib import Path

COUNT = 512
SIZE = 4 * COUNT
Words = ctypes.c_uint32 * COUNT


def advanced(values):
    return [(value * 3 + index) % 2**32 for index, value in enumerate(values)]


class OpenCl:
    def __init__(self):
        import pyopencl

        self.cl = pyopencl
        self.context = pyopencl.Context([next(p for p in pyopencl.get_platforms() if "Portable" in p.name).get_devices()[0]])
        self.queue = pyopencl.CommandQueue(self.context)
        source = "kernel void advance(global uint* data) { uint i = get_global_id(0); data[i] = data[i] * 3 + i; }"
        self.kernel = pyopencl.Program(self.context, source).build().advance

    def allocate(self):
        return self.cl.Buffer(self.context, self.cl.mem_flags.READ_WRITE, SIZE)

    def write(self, memory, values):
        self.cl.enqueue_copy(self.queue, memory, bytes(Words(*values)))

    def copy(self, target, source):
        self.cl.enqueue_copy(self.queue, target, source)

    def advance(self, memory):
        self.kernel(self.queue, (COUNT,), (64,), memory)

    def read(self, memory):
        words = bytearray(SIZE)
        self.cl.enqueue_copy(self.queue, words, memory)
        return list(Words.from_buffer(words))

    def enter(self):
        pass


class Cuda:
    def __init__(self, image):
        self.driver = ctypes.CDLL("libcuda.so.1")
        self.context, module, self.kernel = ctypes.c_void_p(), ctypes.c_void_p(), ctypes.c_void_p()
        self.call("cuInit", 0)
        self.call("cuDevicePrimaryCtxRetain", ctypes.byref(self.context), 0)
        self.enter()
        self.call("cuModuleLoadData", ctypes.byref(module), Path(image).read_bytes())
        self.call("cuModuleGetFunction", ctypes.byref(self.kernel), module, b"advance")

    def call(self, name, *arguments):
        status = getattr(self.driver, name)(*arguments)
        assert status == 0, f"{name} gave {status}"

    def enter(self):
        self.call("cuCtxSetCurrent", self.context)

    def allocate(self, size=SIZE):
        address = ctypes.c_uint64()
        self.call("cuMemAlloc_v2", ctypes.byref(address), ctypes.c_size_t(size))
        return address

    def write(self, memory, values):
        self.call("cuMemcpyHtoD_v2", memory, Words(*values), ctypes.c_size_t(SIZE))

    def copy(self, target, source):
        self.call("cuMemcpyDtoD_v2", target, source, ctypes.c_size_t(SIZE))

    def advance(self, memory, stream=None):
        parameters = (ctypes.c_void_p * 1)(ctypes.addressof(memory))
        self.call("cuLaunchKernel", self.kernel, COUNT // 64, 1, 1, 64, 1, 1, 0, stream, parameters, None)

    def graph_of_advances(self, memory, count):
        stream, graph, ready = ctypes.c_void_p(), ctypes.c_void_p(), ctypes.c_void_p()
        self.call("cuStreamCreate", ctypes.byref(stream), 0)
        self.call("cuStreamBeginCapture_v2", stream, 0)
        for _ in range(count):
            self.advance(memory, stream)
        self.call("cuStreamEndCapture", stream, ctypes.byref(graph))
        self.call("cuGraphInstantiateWithFlags", ctypes.byref(ready), graph, ctypes.c_uint64(0))
        return lambda: self.call("cuGraphLaunch", ready, None)

    def read(self, memory):
        words = Words()
        self.call("cuMemcpyDtoH_v2", words, memory, ctypes.c_size_t(SIZE))
        return list(words)


def open_device():
    image = os.environ.get("SCENARIO_IMAGE")
    return Cuda(image) if image else OpenCl()
