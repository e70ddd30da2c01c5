"""Parts of a program that are protected, unprotected, or known to be checked."""

import ctypes
import inspect
import operator
from collections.abc import Callable
from typing import TypeVar

from ._errors import Mismatch, NotChecked
from ._memory import memory_restored
from ._native import WHY_NOT_PROTECTED, Mode, Outcome, Region, ScopeState, library, mode, warn_once
from ._record import current_record, faults_in
from ._scope import Scope, require_plain_function

Result = TypeVar("Result")


class _Region(Scope):
    def _another(self) -> Scope:
        return _Region(ScopeState(region=self._state.region))

    def _check_mode(self) -> None:
        if mode() is Mode.OUTSIDE or (mode() is Mode.WATCH and self._state.region == Region.PROTECTED):
            warn_once(mode())

    def _judge(self, outcome: Outcome, exception: BaseException | None) -> None:
        """A region promises nothing about its results."""


def unprotected() -> Scope:
    """The launches of all threads run once, except while a protected or checked block is open. The record lists them."""
    return _Region(ScopeState(region=Region.UNPROTECTED))


def protected() -> Scope:
    """Within `unprotected()`, protects launches as `twofold run` usually does."""
    return _Region(ScopeState(region=Region.PROTECTED))


def _checking_library() -> ctypes.CDLL:
    native = library()
    if not native or mode() is not Mode.RUN:
        raise NotChecked(WHY_NOT_PROTECTED[mode()])
    return native


def _mismatch(block: ScopeState, memory_is_suspect: bool) -> Mismatch:
    every = faults_in(current_record(_checking_library()))
    own = [fault for fault in every[block.faults_before :] if not fault.recovered]
    # A block without a fault of its own fails for the one that has left memory suspect.
    faults = own or [fault for fault in every if not fault.recovered][-1:]
    message = str(faults[-1]) if faults else "a fault was not recovered"
    if memory_is_suspect:
        message += "; any data on the device may be wrong until it is restored"
    return Mismatch(message, tuple(faults), memory_is_suspect)


def _not_checked(block: ScopeState, outcome: Outcome) -> NotChecked:
    what = "some launches of the block ran unchecked" if outcome is Outcome.PARTLY_CHECKED else "the block was not checked"
    if not block.has_launches:
        return NotChecked(f"{what}: it launched nothing")
    whole = current_record(_checking_library())
    if outcome is Outcome.UNCHECKED and any(row["reason_code"] == "no_verdict" for row in whole["kernels"]):
        return NotChecked(f"{what}: launches still wait for a verdict, as behind an open user event")
    causes = [f"{row['name'][:80]}: {row['unprotected_reason']}" for row in whole["kernels"] if row["reason_code"]]
    causes += whole["gaps"]
    return NotChecked(f"{what}; the record's latest cause is {causes[-1]}" if causes else what)


class _Checked(Scope):
    def __init__(self, allow_unprotected: bool) -> None:
        super().__init__(ScopeState(is_block=True))
        self._allow_unprotected = allow_unprotected

    def _another(self) -> Scope:
        return _Checked(self._allow_unprotected)

    def _check_mode(self) -> None:
        _checking_library()

    def _judge(self, outcome: Outcome, exception: BaseException | None) -> None:
        # A request to stop goes first. The thread is then not told, so suspect memory ends the process if it is used.
        if exception is not None and not isinstance(exception, (Exception, GeneratorExit)):
            return
        # Wrong data may be the cause of the block's own exception, so this takes its place.
        if outcome in (Outcome.MISMATCH, Outcome.MEMORY_SUSPECT):
            mismatch = _mismatch(self._state, outcome is Outcome.MEMORY_SUSPECT)
            # Python only prints what a dropped generator raises.
            if mismatch.memory_is_suspect and not isinstance(exception, GeneratorExit):
                _checking_library().twofold_python_tell()
            raise mismatch
        is_accepted = outcome is Outcome.CHECKED or (outcome is Outcome.PARTLY_CHECKED and self._allow_unprotected)
        if exception is None and not is_accepted:
            raise _not_checked(self._state, outcome)


def checked(*, allow_unprotected: bool = False) -> Scope:
    """A block that ends without an exception only if all its launches were protected, and the replicas agreed.

    A mismatch within it raises Mismatch at its end, instead of ending the process. Until then the block may hold wrong
    data, so copy its results to the host inside it, and use them after it. Do not `await` or `yield` inside it.

    It raises NotChecked outside `twofold run`, if no launch was protected, or, unless `allow_unprotected`, if any was not.
    """
    return _Checked(allow_unprotected)


def _restore_with(restore: Callable[[], object]) -> None:
    with protected():
        result = restore()
    if inspect.isawaitable(result) or inspect.isgenerator(result):
        raise TypeError(f"restore gave a {type(result).__name__}, so it has not done its work")
    memory_restored()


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
    if operator.index(attempts) < 1:
        raise ValueError(f"attempts is {attempts}, but must be at least 1")
    require_plain_function(function, "call_checked")
    if restore is not None:
        require_plain_function(restore, "restore")
    while True:
        attempts -= 1
        try:
            with checked(allow_unprotected=allow_unprotected):
                result = function()
            return result
        except Mismatch as mismatch:
            if restore:
                _restore_with(restore)
            if attempts == 0 or (mismatch.memory_is_suspect and not restore):
                raise
