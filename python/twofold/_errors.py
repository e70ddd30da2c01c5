from __future__ import annotations

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from ._record import Fault


class Error(Exception):
    """The base of all that this package raises. No handler for RuntimeError swallows it."""


class Mismatch(Error):
    """A fault was not recovered, so results may be wrong.

    If `memory_is_suspect`, so may any other data on the device, and no later check can tell.
    """

    def __init__(self, message: str, faults: tuple[Fault, ...] = (), memory_is_suspect: bool = True) -> None:
        super().__init__(message)
        self.faults = faults
        self.memory_is_suspect = memory_is_suspect


class NotChecked(Error):
    """Results that had to be checked were not."""


class NotProtectedWarning(UserWarning):
    """A call has no effect, because the program does not run under the command that it needs."""
