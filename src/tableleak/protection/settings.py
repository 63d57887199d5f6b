"""The strengths at which each method is tried. They are fixed before any repair is audited."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pandas as pd

from tableleak.defenses.digits import Rule, flip_digits
from tableleak.defenses.redraw import Redrawer
from tableleak.defenses.redraw.identifiers import counts_from, fresh_identifiers, made_up_note
from tableleak.errors import InputError
from tableleak.schema import Kind, Table

_FEWEST_NEIGHBOURS = 10
_QUICK_ROWS = 5_000  # past this, audits are slow enough to skip every other setting


class Change(NamedTuple):
    frame: pd.DataFrame
    """Typed like the release."""
    notes: list[str]
    """What it does not keep."""
    made_up: list[str]
    """Columns of labels that now mostly hold made-up text."""


@dataclass(frozen=True)
class Redraw:
    neighbours: int
    blur: float = 0.0

    def apply(self, table: Table, rng: np.random.Generator) -> Change:
        redrawer = Redrawer(table, self.neighbours, self.blur, rng)
        labels = redrawer.labels.items()
        made_up = [n for n, each in labels if each.maker and table.kinds[n] is Kind.CATEGORY]
        return Change(redrawer.release(rng), redrawer.notes(), made_up)

    def __str__(self) -> str:
        return f"{self.neighbours:,} neighbours" + (f", blur {self.blur:g}" if self.blur else "")


@dataclass(frozen=True)
class Identifiers:
    """The weakest redraw, for a release that leaks nothing else."""

    columns: tuple[str, ...]

    def apply(self, table: Table, rng: np.random.Generator) -> Change:
        frame = table.frame.copy()
        for name in self.columns:
            frame[name] = fresh_identifiers(frame[name], rng)
        return Change(frame, [made_up_note(n, "identifiers") for n in self.columns], [])

    def __str__(self) -> str:
        return "identifiers only"


@dataclass(frozen=True)
class Digits:
    p_min: float
    p_max: float
    rule: Rule

    def apply(self, table: Table, rng: np.random.Generator) -> Change:
        note = "Only numbers were changed, and they may now lie outside their ranges."
        return Change(flip_digits(table, self.p_min, self.p_max, self.rule, rng), [note], [])

    def __str__(self) -> str:
        return f"{self.p_min:.0%} to {self.p_max:.0%} of digits"


Setting = Redraw | Identifiers | Digits


def ladders(method: str, release: Table, neighbours: int | None, rule: Rule) -> list[list[Setting]]:
    """Ever stronger ladders for a release, each from strongest to weakest."""
    if rule not in ("random", "increment"):
        raise InputError("--digit-rule takes 'random' or 'increment'.")
    if method == "digits":
        if neighbours is not None:
            raise InputError("--neighbours is for --method redraw. Leave one of them out.")
        chances = (0.3, 0.15, 0.06), (0.6, 0.45), (0.9, 0.75)
        return [[Digits(round(p * p, 3), p, rule) for p in ladder] for ladder in chances]
    if method != "redraw":
        raise InputError(f"There is no method {method!r}. Choose from: redraw, digits.")
    if rule != "random":
        raise InputError("--digit-rule is for --method digits. Leave one of them out.")
    if neighbours is not None and neighbours < _FEWEST_NEIGHBOURS:
        raise InputError(f"--neighbours must be at least {_FEWEST_NEIGHBOURS}.")
    first = neighbours or min(max(len(release) // 10, 50), 250)
    steps = range(0, 5, 1 if len(release) <= _QUICK_ROWS else 2)
    halved = [first >> n for n in steps if first >> n >= _FEWEST_NEIGHBOURS]
    named = [name for name, kind in release.kinds.items() if kind is Kind.IDENTIFIER]
    named = [name for name in named if counts_from(release.frame[name]) is None]
    return [
        [*map(Redraw, halved), *([Identifiers(tuple(named))] if named else [])],
        [Redraw(3 * first), Redraw(2 * first)],
        [Redraw(4 * first, 0.5), Redraw(4 * first, 0.25)],
        [Redraw(6 * first, 0.9), Redraw(6 * first, 0.7)],
    ]
