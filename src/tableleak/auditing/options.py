"""The options of an audit, declared once for every function that audits."""

from collections.abc import Iterable, Sequence
from typing import TypedDict

from tableleak.attacks import Attack
from tableleak.auditing.findings import Tolerance
from tableleak.errors import InputError

CONFIDENCE = 0.975
"""The one-sided confidence of the bounds that an audit's pass rests on: those of 95% intervals."""
INFORMED = "informed"
"""The attack that every audit by refits adds to the others."""


class AuditOptions(TypedDict, total=False):
    """How to judge a release. `tableleak.audit` says what each option means."""

    attacks: str | Iterable[str | Attack] | None
    tolerance: Tolerance | None
    sensitive: str | Sequence[str]
    subgroups: str | Sequence[str]
    show_labels: bool
    explain: bool
    max_rows: int | None
    scheduler: str | None
    refits: int | None
    workers: int | None


def chosen_attacks(options: AuditOptions) -> list[str | Attack] | None:
    """Return the attacks that were asked for. Refits run the informed one in any case."""
    if (wanted := options.get("attacks")) is None:
        return None
    named = [*(wanted.split(",") if isinstance(wanted, str) else wanted)]
    others = [a for a in named if not (isinstance(a, str) and a.strip().lower() == INFORMED)]
    if len(others) < len(named) and options.get("generator") is None:
        raise InputError("The informed attacker needs refits. Pass --generator.")
    return others or (None if named else [])


def listed(names: str | Sequence[str]) -> Sequence[str]:
    return [names] if isinstance(names, str) else names
