"""Parts of a program that are protected, unprotected, or known to be checked."""

import contextlib
import ctypes
from collections.abc import Callable, Iterator
from typing import TypeVar

from ._errors import Mismatch, NotChecked
from ._memory import memory_restored
from ._native import WHY_NOT_PROTECTED, Mode, Outcome, Region, library, library_or_warn, mode, warn_once
from ._record import current_record, faults_in

Result = TypeVar("Result")


@contextlib.contextmanager
def _region(kind: Region) -> Iterator[None]:
    native = library_or_warn()
    if not native:
        yield
        return
    native.twofold_begin_region(kind)
    try:
        yield
    finally:
        native.twofold_end_region(kind)


@contextlib.contextmanager
def unprotected() -> Iterator[None]:
    """The launches of all threads run once, except while a protected or checked block is open. The record lists them."""
    with _region(Region.UNPROTECTED):
        yield


@contextlib.contextmanager
def protected() -> Iterator[None]:
    """Within `unprotected()`, protects launches as `twofold run` usually does."""
    if mode() is Mode.WATCH:
        warn_once(Mode.WATCH)
    with _region(Region.PROTECTED):
        yield


def _mismatch(native: ctypes.CDLL, memory_is_suspect: bool) -> Mismatch:
    faults = tuple(fault for fault in faults_in(current_record(native)) if not fault.recovered)
    message = str(faults[-1]) if faults else "a fault was not recovered"
    if memory_is_suspect:
        message += "; any data on the device may be wrong until it is restored"
    return Mismatch(message, faults, memory_is_suspect)


def _not_checked(native: ctypes.CDLL, outcome: Outcome) -> NotChecked:
    whole = current_record(native)
    if outcome is Outcome.UNCHECKED and any(row["reason_code"] == "no_verdict" for row in whole["kernels"]):
        return NotChecked("the block was not checked: launches still wait for a verdict, as behind an open user event")
    causes = [f"{row['name'][:80]}: {row['unprotected_reason']}" for row in whole["kernels"] if row["reason_code"]]
    causes += whole["gaps"]
    what = "some launches of the block ran unchecked" if outcome is Outcome.PARTLY_CHECKED else "the block was not checked"
    return NotChecked(f"{what}; the record's latest cause is {causes[-1]}" if causes else f"{what}: it launched nothing")


@contextlib.contextmanager
def checked(*, allow_unprotected: bool = False) -> Iterator[None]:
    """A block that ends without an exception only if all its launches were protected, and the replicas agreed.

    A mismatch within it raises Mismatch at its end, instead of ending the process. Until then the block may hold wrong
    data, so copy its results to the host inside it, and use them after it. Do not `await` or `yield` inside it.

    It raises NotChecked outside `twofold run`, if no launch was protected, or, unless `allow_unprotected`, if any was not.
    """
    native = library()
    if not native or mode() is not Mode.RUN:
        raise NotChecked(WHY_NOT_PROTECTED[mode()])
    block = native.twofold_begin_checked()
    try:
        yield
    finally:
        outcome = Outcome(native.twofold_end_checked(block))
        # Wrong data may be the cause of the block's own exception, so this takes its place.
        if outcome in (Outcome.MISMATCH, Outcome.MEMORY_SUSPECT):
            raise _mismatch(native, outcome is Outcome.MEMORY_SUSPECT)
    if outcome is Outcome.UNCHECKED or (outcome is Outcome.PARTLY_CHECKED and not allow_unprotected):
        raise _not_checked(native, outcome)


def call_checked(
    function: Callable[[], Result],
    *,
    attempts: int = 3,
    restore: Callable[[], object] | None = None,
    allow_unprotected: bool = False,
) -> Result:
    """Calls `function` in a checked block, and again after a mismatch. Raises the last Mismatch if no call passes.

    The function must be pure: it changes nothing that outlives it, and returns its result in the host's memory.
    `restore` must write all lasting data on the device anew, such as a model's weights. It is called after each
    mismatch. Without it, a mismatch that leaves that data suspect is raised at once.
    """
    if attempts < 1:
        raise ValueError(f"attempts is {attempts}, but must be at least 1")
    while True:
        attempts -= 1
        try:
            with checked(allow_unprotected=allow_unprotected):
                result = function()
            return result
        except Mismatch as mismatch:
            if restore:
                with protected():
                    restore()
                memory_restored()
            if attempts == 0 or (mismatch.memory_is_suspect and not restore):
                raise
