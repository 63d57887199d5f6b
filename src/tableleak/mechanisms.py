"""The one way to make a table: a mechanism takes a dataset, and gives the cells of another."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
import pandas as pd

from tableleak.defenses.notes import Event, Note, left_behind, respelled
from tableleak.defenses.protocol import Defense
from tableleak.defenses.redraw import Redraw
from tableleak.schema import Table
from tableleak.schema.datasets import LONE, Dataset, Datasets

Seed = int | np.random.Generator
"""A source of noise, or the number that starts one."""
_MADE_UP = (Event.NEW_IDENTIFIERS, Event.NEW_PEOPLE, Event.NEW_LABELS)


class Made(NamedTuple):
    """What a mechanism made."""

    tables: Mapping[str, Table | pd.DataFrame]
    """The cells as they would be written, by the names of the dataset's tables."""
    notes: Sequence[Note] = ()
    """What they do not keep."""

    @property
    def table(self) -> Table:
        """The one typed table that a defense made."""
        table = self.tables[LONE]
        assert isinstance(table, Table)
        return table

    def beside(self, real: Datasets) -> Datasets:
        """Return the real tables with these cells as their release, ready to be audited."""
        # Made-up labels cannot be compared with real ones, so they are checked for copies, as text.
        as_text = (str(note.column) for note in self.notes if note.event is Event.NEW_LABELS)
        release = real.with_release(self.tables, dict.fromkeys(as_text, "text"))
        made_up = (str(note.column) for note in self.notes if note.event in _MADE_UP)
        return replace(release, made_up=frozenset(made_up))


class Mechanism(ABC):
    """A generator, or a defense at one strength. A report calls it by its `str`."""

    identity: str | None = None
    """What tells it from others, if its refits are slow enough to be kept for a later run."""
    is_parallel = True
    """Whether several runs may go on at once, unless the user says otherwise."""

    @abstractmethod
    def __call__(self, data: Dataset, size: int, rng: Seed) -> Made:
        """Learn from `data` afresh, and make so many rows or, of linked tables, people.

        Any fault is an `InputError` that quotes no cell.
        """

    def stop(self) -> None:
        """End the runs that are still going on, where that can be done."""
        return


@dataclass(frozen=True)
class Defended(Mechanism):
    """A defense as a mechanism. With none, the table is handed on as it is."""

    defense: Defense | None

    def __call__(self, data: Dataset, size: int | None, rng: Seed) -> Made:
        """Only redraw can make another number of rows. With no `size`, it takes a noisy count."""
        given, rng = data.tables[LONE], np.random.default_rng(rng)
        table, notes = given.without_ignored(), left_behind(given)
        if self.defense is None:
            return Made({LONE: table}, notes)
        if isinstance(self.defense, Redraw):
            change = self.defense.apply(table, rng, size)
        else:
            change = self.defense.apply(table, rng)
            notes += respelled(table)
        return Made({LONE: change.as_table(table, rng)}, [*notes, *change.notes])

    def __str__(self) -> str:
        return str(self.defense or "as it was")
