"""Stands in for PyTorch, torchvision and transformers in any Python that has it on its path.

A model does nothing, but each wait for the device launches a kernel. The device's memory is the
folder STAND_IN_DEVICE, with a file for each process that holds some. STAND_IN_TROUBLE names what
goes wrong.
"""

import ctypes
import os
import sys
from pathlib import Path
from types import SimpleNamespace

DEVICE = Path(os.environ["STAND_IN_DEVICE"])
TROUBLE = os.environ.get("STAND_IN_TROUBLE")
IS_PROTECTED = hasattr(ctypes.CDLL(None), "twofold_share")
MIB = 1 << 20

PTX = b""".version 7.0
.target sm_70
.address_size 64
.visible .entry fill(.param .u64 output) {
  .reg .b64 %address;
  ld.param.u64 %address, [output];
  st.global.u32 [%address], 7;
  ret;
}
"""


class Anything:
    """A module, a model or a tensor. Whatever is done with it gives itself."""

    def __init__(self, **attributes):
        self.__dict__.update(attributes)

    def itself(self, *_arguments, **_keywords):
        return self

    __call__ = __getitem__ = __matmul__ = __add__ = __gt__ = __enter__ = itself

    def __exit__(self, *_exception):
        return False

    def __getattr__(self, name):
        if name.startswith("__"):
            raise AttributeError(name)
        return self


def holdings():
    return [int(file.read_text()) for file in DEVICE.iterdir() if Path("/proc", file.name).exists()]


class Driver:
    def __init__(self):
        self.library = None
        self.kernel = ctypes.c_void_p()
        self.output = ctypes.c_uint64()

    def call(self, name, *arguments):
        status = getattr(self.library, name)(*arguments)
        assert status == 0, f"{name} gave {status}"

    def set_device(self, ordinal):
        assert len(holdings()) < int(os.environ["STAND_IN_PROCESSES"]), "the device is still held"
        if TROUBLE == "crash" and IS_PROTECTED and sys.argv[1] == "resnet-128":
            raise MemoryError("the model does not fit")
        print("a library's chatter", flush=True)
        (DEVICE / str(os.getpid())).write_text(str((500 if IS_PROTECTED else 100) * MIB))
        self.library = ctypes.CDLL("libcuda.so.1")
        context, module = ctypes.c_void_p(), ctypes.c_void_p()
        self.call("cuInit", 0)
        self.call("cuDevicePrimaryCtxRetain", ctypes.byref(context), ordinal)
        self.call("cuCtxSetCurrent", context)
        self.call("cuModuleLoadData", ctypes.byref(module), PTX)
        self.call("cuModuleGetFunction", ctypes.byref(self.kernel), module, b"fill")
        self.output.value = self.allocate()

    def allocate(self):
        address = ctypes.c_uint64()
        self.call("cuMemAlloc_v2", ctypes.byref(address), ctypes.c_size_t(4))
        return address.value

    def synchronize(self):
        if TROUBLE == "idle":
            return
        parameters = (ctypes.c_void_p * 1)(ctypes.addressof(self.output))
        self.call("cuLaunchKernel", self.kernel, 1, 1, 1, 1, 1, 1, 0, None, parameters, None)
        self.call("cuCtxSynchronize")


def mem_get_info(_device):
    total = 8192 * MIB
    of_others = 700 * MIB
    return total - of_others - sum(holdings()), total


def install():
    if TROUBLE == "fault" and IS_PROTECTED and not os.environ.get("TWOFOLD_FAULT"):
        os.execve(sys.executable, sys.orig_argv, {**os.environ, "TWOFOLD_FAULT": "launch=3"})
    driver = Driver()
    torch = Anything(
        version=SimpleNamespace(cuda=None if TROUBLE == "cpu-only" else "13.0"),
        cuda=Anything(
            set_device=driver.set_device,
            synchronize=driver.synchronize,
            mem_get_info=mem_get_info,
            max_memory_reserved=lambda: 64 * MIB,
        ),
        tobytes=lambda: b"other" if TROUBLE == "other-result" and IS_PROTECTED else b"result",
        data_ptr=driver.allocate,
        nbytes=4,
    )
    sys.modules["torch"] = None if TROUBLE == "no-torch" else torch
    for name in (
        "torchvision",
        "transformers",
        "transformers.models.gpt2.modeling_gpt2",
        "transformers.models.llama.modeling_llama",
    ):
        sys.modules[name] = torch


install()
