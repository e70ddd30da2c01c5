"""The functions of process_c.h, from the library that `twofold` has preloaded."""

import ctypes
import enum
import functools
import warnings

from ._errors import Error, NotProtectedWarning

FaultCallback = ctypes.CFUNCTYPE(None, ctypes.c_char_p, ctypes.c_void_p)


class Mode(enum.Enum):
    """What the program runs under."""

    OUTSIDE = 0
    RUN = 1
    WATCH = 2


class Region(enum.IntEnum):
    UNPROTECTED = 0
    PROTECTED = 1


class Outcome(enum.Enum):
    CHECKED = 0
    PARTLY_CHECKED = 1
    UNCHECKED = 2
    MISMATCH = 3
    MEMORY_SUSPECT = 4


_SIGNATURES: dict[str, tuple[type | None, list[type]]] = {
    "twofold_current_mode": (ctypes.c_int, []),
    "twofold_take_verdicts": (None, []),
    "twofold_process_record": (ctypes.c_void_p, []),
    "twofold_set_step": (None, [ctypes.c_char_p]),
    "twofold_on_fault": (None, [ctypes.c_void_p, ctypes.c_void_p]),
    "twofold_begin_region": (None, [ctypes.c_int]),
    "twofold_end_region": (None, [ctypes.c_int]),
    "twofold_begin_checked": (ctypes.c_void_p, []),
    "twofold_end_checked": (ctypes.c_int, [ctypes.c_void_p]),
    "twofold_memory_restored": (None, []),
    "twofold_share": (ctypes.c_size_t, [ctypes.c_void_p, ctypes.c_size_t]),
    "free": (None, [ctypes.c_void_p]),
}

WHY_NOT_PROTECTED = {
    Mode.OUTSIDE: "nothing is protected: start this program with 'twofold run -- ...' or 'twofold watch -- ...'",
    Mode.WATCH: "no result is checked before it is used: 'twofold watch' only samples; use 'twofold run'",
}


@functools.cache
def library() -> ctypes.CDLL | None:
    """None outside Twofold."""
    process = ctypes.CDLL(None)
    if not hasattr(process, "twofoldRunHost"):
        return None
    for name, (result, parameters) in _SIGNATURES.items():
        if not hasattr(process, name):
            raise Error(f"the 'twofold' that started this program is older than this package: it lacks {name}")
        function = getattr(process, name)
        function.restype, function.argtypes = result, parameters
    return process


@functools.cache
def mode() -> Mode:
    """Whether the program runs under `twofold run`, under `twofold watch`, or unprotected."""
    native = library()
    return Mode(native.twofold_current_mode()) if native else Mode.OUTSIDE


@functools.cache
def warn_once(current: Mode) -> None:
    warnings.warn(f"twofold: {WHY_NOT_PROTECTED[current]}", NotProtectedWarning)


def library_or_warn() -> ctypes.CDLL | None:
    if mode() is Mode.OUTSIDE:
        warn_once(Mode.OUTSIDE)
    return library()
