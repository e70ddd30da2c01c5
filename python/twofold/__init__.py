"""For a program that runs under `twofold run` or `twofold watch`.

Importing this protects nothing: start the program as `twofold run -- python app.py`.
"""

from ._blocks import call_checked, checked, protected, unprotected
from ._errors import Error, Mismatch, NotChecked, NotProtectedWarning
from ._faults import on_fault, raise_on_fault, set_step
from ._memory import memory_restored, share
from ._native import Mode, mode
from ._record import Fault, Status, record, status

__all__ = [
    "Error",
    "Fault",
    "Mismatch",
    "Mode",
    "NotChecked",
    "NotProtectedWarning",
    "Status",
    "call_checked",
    "checked",
    "memory_restored",
    "mode",
    "on_fault",
    "protected",
    "raise_on_fault",
    "record",
    "set_step",
    "share",
    "status",
    "unprotected",
]
