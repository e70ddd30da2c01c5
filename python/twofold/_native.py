"""The functions of the library that `twofold` has preloaded. process_c.h explains most of them."""

import ctypes
import enum
import functools
import inspect
import traceback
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


class ScopeState(ctypes.Structure):
    """As `twofold_python_scope` in the library."""

    _fields_ = (
        ("is_block", ctypes.c_bool),
        ("region", ctypes.c_int),
        ("is_open", ctypes.c_bool),
        ("block", ctypes.c_void_p),
        ("faults_before", ctypes.c_uint64),
        ("has_launches", ctypes.c_bool),
    )


_SIGNATURES: dict[str, tuple[type | None, list[type]]] = {
    "twofold_current_mode": (ctypes.c_int, []),
    "twofold_take_verdicts": (None, []),
    "twofold_process_record": (ctypes.c_void_p, []),
    "twofold_set_step": (None, [ctypes.c_char_p]),
    "twofold_on_fault": (None, [ctypes.c_void_p, ctypes.c_void_p]),
    "twofold_python_begin": (None, [ctypes.POINTER(ScopeState)]),
    # A `with` statement adds the exception's three parts, of which the function takes no notice.
    "twofold_python_end": (ctypes.c_int, [ctypes.POINTER(ScopeState), *3 * [ctypes.py_object]]),
    "twofold_python_tell": (None, []),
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
    own_frames = sum(frame.f_globals.get("__package__") == __package__ for frame, _ in traceback.walk_stack(inspect.currentframe()))
    warnings.warn(f"twofold: {WHY_NOT_PROTECTED[current]}", NotProtectedWarning, stacklevel=own_frames + 1)


def library_or_warn() -> ctypes.CDLL | None:
    if mode() is Mode.OUTSIDE:
        warn_once(Mode.OUTSIDE)
    return library()
