"""Test a synthetic table for leaks of its training rows, repair it, and test it again."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from tableleak.errors import InputError
from tableleak.version import __version__

if TYPE_CHECKING:
    from tableleak.attacks import score
    from tableleak.auditing import AuditResult, Tolerance, Verdict, audit
    from tableleak.protection import protect
    from tableleak.tables import Reading, split

# Imported on first use, so that `tableleak --help` does not wait for pandas and Numba.
_HOMES = {
    "AuditResult": "auditing",
    "Reading": "tables",
    "Tolerance": "auditing",
    "Verdict": "auditing",
    "audit": "auditing",
    "protect": "protection",
    "score": "attacks",
    "split": "tables",
}
__all__ = [
    "AuditResult",
    "InputError",
    "Reading",
    "Tolerance",
    "Verdict",
    "__version__",
    "audit",
    "protect",
    "score",
    "split",
]


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'tableleak' has no attribute {name!r}")
    return getattr(import_module(f"tableleak.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
