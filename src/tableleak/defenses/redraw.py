"""Redraw as a defense: it replaces every row, with a guarantee for every person."""

import math
from dataclasses import dataclass

import numpy as np
import pandas as pd

from tableleak.defenses.losses import broken_rules, chance_meetings, losses
from tableleak.defenses.notes import Event, Note
from tableleak.defenses.protocol import Change
from tableleak.errors import InputError
from tableleak.privacy import Guarantee
from tableleak.redraw.identifiers import fresh_identifiers
from tableleak.redraw.redrawer import Redrawer
from tableleak.schema import Reading, Role, Table, load_table
from tableleak.seeds import secret_rng

EPSILON = 8.0
"""The default budget."""
NEIGHBOURS = 100
"""The number of neighbours that stands for the default budget."""
_FEWEST_NEIGHBOURS = 5


def epsilon_for(neighbours: int) -> float:
    """Return the epsilon that a number of neighbours stands for. Four times as many halve it."""
    if not neighbours >= _FEWEST_NEIGHBOURS:
        raise InputError(f"Redraw needs {_FEWEST_NEIGHBOURS} or more neighbours.")
    return EPSILON * math.sqrt(NEIGHBOURS / neighbours)


def chosen_epsilon(epsilon: float | None, neighbours: int | None) -> float:
    """Return the budget that a user set in either way, or the default."""
    if epsilon is not None and neighbours is not None:
        raise InputError("Epsilon and neighbours both set redraw's strength. Give one of them.")
    if neighbours is not None:
        return epsilon_for(neighbours)
    return EPSILON if epsilon is None else epsilon


def redraw(
    table: object,
    *,
    epsilon: float | None = None,
    neighbours: int | None = None,
    blur: float = 0.0,
    seed: int | None = None,
    reading: Reading | None = None,
) -> pd.DataFrame:
    """Redraw a table (a path or a data frame) once, and return it in the types that it came in.

    The result has exactly as many rows, so that number is outside the guarantee. It is not tested;
    `tableleak.protect` and `tableleak.release` do that. Without a `seed`, the noise comes from the
    operating system.
    """
    budget, rng = chosen_epsilon(epsilon, neighbours), secret_rng(seed)
    method = Redraw(budget, blur, merges_copies=True, is_seeded=seed is not None)
    loaded = load_table(table, "synthetic", reading).without_ignored()
    return method.apply(loaded, rng, len(loaded)).as_table(loaded, rng).to_pandas()


@dataclass(frozen=True)
class Redraw:
    """Redraw at one strength."""

    epsilon: float = EPSILON
    blur: float = 0.0
    """The share of cells that are swapped between new rows, which loosens the ties of columns."""
    merges_copies: bool = False
    """Whether detailed rows that are equal count once, as those that a generator repeats should."""
    is_seeded: bool = True
    """Whether the generator given to `apply` keys the noise. Else the operating system does."""
    target: str | None = None
    """The column whose ties to the others matter most."""
    keep: tuple[str, ...] = ()
    """The formulas of the analyses that new rows must reproduce."""

    def __post_init__(self) -> None:
        Guarantee.of(self.epsilon)  # refuses a bad epsilon before any work is done
        if not 0 <= self.blur <= 1:
            raise InputError("The blur must be from 0 to 1.")

    @property
    def guarantee(self) -> Guarantee:
        return Guarantee.of(self.epsilon)

    def fit(self, table: Table, rng: np.random.Generator) -> Redrawer:
        """Spend the budget on a model, from which any number of tables can be drawn."""
        return Redrawer(
            table,
            self.guarantee,
            rng,
            is_seeded=self.is_seeded,
            merges_copies=self.merges_copies,
            target=self.target,
            keep=self.keep,
        )

    def apply(self, table: Table, rng: np.random.Generator, rows: int | None = None) -> Change:
        """Fit and draw once. Without `rows`, it draws the table's number, give or take."""
        redrawer = self.fit(table, rng)
        made = redrawer.draw(rng, rows, self.blur)
        notes = [*losses(table, redrawer), *broken_rules(table, made, redrawer)]
        notes += chance_meetings(table, made)
        return Change(made.frame, notes, table=made)

    def __str__(self) -> str:
        strength = f"epsilon {self.epsilon:.3g}"
        return f"{strength}, blur {self.blur:g}" if self.blur else strength


@dataclass(frozen=True)
class Identifiers:
    """Makes up every person's values and nothing else, for a release that leaks nothing else."""

    def apply(self, table: Table, rng: np.random.Generator) -> Change:
        people = [name for name, column in table.columns.items() if column.role is Role.PERSON]
        frame = table.frame.copy()
        for name in people:
            frame[name] = fresh_identifiers(frame[name], rng)
        return Change(frame, [Note(Event.NEW_IDENTIFIERS, name) for name in people])

    def __str__(self) -> str:
        return "identifiers only"
