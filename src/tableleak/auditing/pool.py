"""The shuffled real rows, with the labels that attacks never see."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from tableleak.arrays import Bools, Floats, Ints
from tableleak.stats.combining import by_person


@dataclass(frozen=True, eq=False)
class Pool:
    rows: Ints
    """Places in the stacked columns."""
    is_member: Bools
    person: Ints
    """From 0 up. Without a group column, each row is a person."""
    refit: Ints | None = None
    """Each person's refit, where those of several are pooled. Labels are permuted within one."""

    def __len__(self) -> int:
        return len(self.rows)

    def keep(self, chosen: Bools) -> "Pool":
        return Pool(self.rows[chosen], self.is_member[chosen], pd.factorize(self.person[chosen])[0])

    @cached_property
    def first_rows(self) -> Ints:
        """One row of each person."""
        return np.unique(self.person, return_index=True)[1]

    @cached_property
    def member_people(self) -> Bools:
        return self.is_member[self.first_rows]

    @property
    def has_holdout(self) -> bool:
        return not self.is_member.all()

    def combined(self, scores: Floats) -> Floats:
        """Return each person's score, in which the evidence of their rows adds up."""
        return by_person(scores, self.person)

    def mean(self, values: Floats) -> Floats:
        return np.bincount(self.person, values) / np.bincount(self.person)

    def some_rows(self, rng: np.random.Generator, most: int) -> Bools:
        """Mark random rows, up to the same number of everybody's: one, or all that fit `most`."""
        order = np.lexsort((rng.random(len(self)), self.person))
        place = np.empty(len(self), np.int64)
        place[order] = np.arange(len(self)) - self.person[order].searchsorted(self.person[order])
        return place < max(1, int(np.cumsum(np.bincount(place)).searchsorted(most, "right")))

    def some_people(self, rng: np.random.Generator, *, members: int, others: int) -> Bools:
        """The rows of so many random people of each side.

        Taking the first ones would not do: a row's place in the pool would then tell its label.
        """
        chosen = np.zeros(len(self.member_people), dtype=bool)
        for side, count in ((self.member_people, members), (~self.member_people, others)):
            chosen[rng.permutation(np.flatnonzero(side))[:count]] = True
        return chosen[self.person]
