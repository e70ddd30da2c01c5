"""What Twofold has seen of this process so far."""

from __future__ import annotations

import ctypes
import json
from dataclasses import dataclass
from typing import Any

from ._errors import NotChecked
from ._native import WHY_NOT_PROTECTED, Mode, library, mode


@dataclass(frozen=True)
class Fault:
    """The fields are those of an entry of the record's `faults.events`."""

    kind: str
    kernel: str
    launch: int
    description: str
    resolution: str
    recovered: bool
    diagnosis: str | None
    bad_units: tuple[int, ...]
    device: str
    device_uuid: str | None
    step: str | None

    def __str__(self) -> str:
        return f"{self.description}; {self.resolution}" if self.resolution else self.description


def fault_from(event: dict[str, Any]) -> Fault:
    fields = {name: event[name] for name in Fault.__dataclass_fields__}
    return Fault(**{**fields, "bad_units": tuple(event["bad_units"])})


@dataclass(frozen=True)
class Status:
    mode: Mode
    verdict: str
    """As in the record. Only `checked` and `recovered` say that every launch so far was protected."""
    protected_launches: int = 0
    unprotected_launches: int = 0
    samples: int = 0
    """The launches that `twofold watch` has compared."""
    faults: tuple[Fault, ...] = ()

    def __str__(self) -> str:
        if self.mode is Mode.OUTSIDE:
            return WHY_NOT_PROTECTED[Mode.OUTSIDE]
        compared = f"{self.samples:,} samples" if self.mode is Mode.WATCH else f"{self.protected_launches:,} protected"
        launches = self.protected_launches + self.unprotected_launches
        return f"{self.verdict}: {compared} of {launches:,} launches; faults: {len(self.faults)}"


def record() -> dict[str, Any]:
    """This process's run record, after a wait for the verdicts so far. `twofold report` reads it as JSON.

    Raises NotChecked outside Twofold.
    """
    native = library()
    if not native:
        raise NotChecked(WHY_NOT_PROTECTED[Mode.OUTSIDE])
    native.twofold_take_verdicts()
    return current_record(native)


def current_record(native: ctypes.CDLL) -> dict[str, Any]:
    text = native.twofold_process_record()
    if not text:
        raise MemoryError
    try:
        parsed: dict[str, Any] = json.loads(ctypes.string_at(text))
    finally:
        native.free(text)
    return parsed


def faults_in(whole: dict[str, Any]) -> tuple[Fault, ...]:
    return tuple(fault_from(event) for event in whole["faults"]["events"])


def status() -> Status:
    """The record in brief. It works outside Twofold too, and then says that nothing is protected."""
    if mode() is Mode.OUTSIDE:
        return Status(Mode.OUTSIDE, "nothing_checked")
    whole = record()
    return Status(
        mode(),
        whole["verdict"],
        whole["launches"]["protected"],
        whole["launches"]["unprotected"],
        whole.get("watch", {}).get("samples", 0),
        faults_in(whole),
    )
