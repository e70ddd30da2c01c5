"""What a program can promise about its device memory."""

from collections.abc import Iterable, Mapping
from typing import Any

from ._native import library, library_or_warn


def _extent_of(array: Any) -> tuple[int, int]:
    # PyTorch refuses the array interface for parameters that need gradients.
    interface = getattr(array.detach() if hasattr(array, "detach") else array, "__cuda_array_interface__", None)
    if interface is None:
        raise TypeError(f"share needs arrays on a CUDA device, but got a {type(array).__name__} that is on none")
    width = int(interface["typestr"][2:])
    shape = interface["shape"]
    size = width
    # In any order of the axes, the elements must leave no gaps: those would be others' memory.
    for stride, length in sorted(zip(interface.get("strides") or [0] * len(shape), shape)):
        if interface.get("strides") and length > 1 and stride != size:
            raise ValueError("share needs whole arrays, but got a view with gaps or overlaps")
        size *= length
    return interface["data"][0], size


def share(arrays: Iterable[Any]) -> int:
    """Promises that nothing writes these arrays until they are freed, so that both replicas can read one copy.

    They need `__cuda_array_interface__`, as those of PyTorch, CuPy and JAX have. It takes effect for each allocation
    of 1 MiB or more that the promises so far cover whole, which becomes read-only. Returns the bytes of those.
    """
    native = library_or_warn()
    if not native:
        return 0
    if isinstance(arrays, Mapping):
        arrays = arrays.values()
    is_one_array = hasattr(type(arrays), "__cuda_array_interface__")
    extents = [_extent_of(array) for array in ([arrays] if is_one_array else arrays)]
    return sum(native.twofold_share(address, size) for address, size in extents if size)


def memory_restored() -> None:
    """Promises that all data on the device has been written anew or discarded.

    Call it on the thread that got a Mismatch with `memory_is_suspect`. Until then every checked block raises one.
    """
    if native := library():
        native.twofold_memory_restored()
