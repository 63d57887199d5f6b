"""The strengths at which each method is tried. They are fixed before any repair is audited."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from tableleak.defenses.digits import Rule, flip_digits
from tableleak.defenses.redraw import Redrawer
from tableleak.errors import InputError
from tableleak.tables import Table

_FEWEST_NEIGHBOURS = 10


@dataclass(frozen=True)
class Redraw:
    neighbours: int
    blur: float = 0.0

    def apply(self, table: Table, rng: np.random.Generator) -> tuple[pd.DataFrame, list[str]]:
        """The typed table, and notes on what it does not keep."""
        redrawer = Redrawer(table, self.neighbours, self.blur, rng)
        return redrawer.release(rng), redrawer.notes()

    def __str__(self) -> str:
        return f"{self.neighbours:,} neighbours" + (f", blur {self.blur:g}" if self.blur else "")


@dataclass(frozen=True)
class Digits:
    p_min: float
    p_max: float
    rule: Rule

    def apply(self, table: Table, rng: np.random.Generator) -> tuple[pd.DataFrame, list[str]]:
        note = "Only numbers were changed, and they may now lie outside their ranges."
        return flip_digits(table, self.p_min, self.p_max, self.rule, rng), [note]

    def __str__(self) -> str:
        return f"{self.p_min:.0%} to {self.p_max:.0%} of digits"


Setting = Redraw | Digits


def ladders(method: str, rows: int, neighbours: int | None, rule: Rule) -> list[list[Setting]]:
    """Ever stronger ladders for a release of so many rows, each from strongest to weakest."""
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
    first = neighbours or min(max(rows // 10, 50), 250)
    halved = [first >> n for n in range(5) if first >> n >= _FEWEST_NEIGHBOURS]
    return [
        [Redraw(size) for size in halved],
        [Redraw(3 * first), Redraw(2 * first)],
        [Redraw(4 * first, 0.5), Redraw(4 * first, 0.25)],
        [Redraw(6 * first, 0.9), Redraw(6 * first, 0.7)],
    ]
