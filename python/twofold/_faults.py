"""Learning of faults, and saying where they were found."""

import atexit
import ctypes
import json
import threading
import traceback
from collections.abc import Callable
from typing import TypeVar

from ._errors import Mismatch
from ._native import FaultCallback, library_or_warn
from ._record import Fault, fault_from, status
from ._scope import require_plain_function

Callback = TypeVar("Callback", bound=Callable[[Fault], object])

_callbacks: list[Callable[[Fault], object]] = []
_lock = threading.Lock()
_faults_raised = 0


@FaultCallback
def _deliver(text: bytes, _data: object) -> None:
    fault = fault_from(json.loads(text))
    for callback in list(_callbacks):
        try:
            callback(fault)
        except BaseException:
            # Not even sys.exit can end the program from this thread.
            traceback.print_exc()


def _deliver_the_rest(native: ctypes.CDLL) -> None:
    """Twofold's own exit handlers would come when the interpreter is gone."""
    native.twofold_take_verdicts()
    native.twofold_on_fault(None, None)


def on_fault(callback: Callback) -> Callback:
    """Has `callback` called with each later fault, recovered or not. It can be used as a decorator.

    It runs on a thread of Twofold's, and must not use the device. If the fault ends the process, it gets two seconds.
    """
    require_plain_function(callback, "on_fault")
    native = library_or_warn()
    with _lock:
        if native and not _callbacks:
            native.twofold_on_fault(_deliver, None)
            atexit.register(_deliver_the_rest, native)
        _callbacks.append(callback)
    return callback


def set_step(step: int | str | None) -> None:
    """Names what the program is doing, so that a fault that is found from now on says "step 4,812"."""
    if native := library_or_warn():
        native.twofold_set_step(None if step is None else str(step).encode(errors="replace"))


def raise_on_fault() -> None:
    """Waits for the verdicts so far, and raises Mismatch for the unrecovered faults that it has not raised before.

    It is for `twofold watch`, where the job goes on after a fault. Call it before saving a checkpoint.
    """
    global _faults_raised
    library_or_warn()
    faults = status().faults
    with _lock:
        new = tuple(fault for fault in faults[_faults_raised:] if not fault.recovered)
        _faults_raised = max(_faults_raised, len(faults))
    if new:
        raise Mismatch(str(new[0]), new)
