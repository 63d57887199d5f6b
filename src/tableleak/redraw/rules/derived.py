"""Columns that are drawn by way of a helper column, because drawing them directly breaks them."""

import numpy as np

from tableleak.arrays import Bools, Floats
from tableleak.redraw.rules.base import DAY, Columns, Rule, Settled
from tableleak.redraw.rules.orderings import Ordering
from tableleak.spelling.precision import Precision


class OneHot(Rule, frozen=True):
    """At most one of some columns of zeros and ones is set, and exactly one if `is_full`."""

    flags: tuple[str, ...]
    is_full: bool
    helper: str = ""
    """A column of labels that says which flag is set."""
    order: tuple[int, ...] = ()
    """The flag of each of the helper's labels, where one past the last flag means none."""

    @property
    def names(self) -> tuple[str, ...]:
        return self.flags

    def broken(self, columns: Columns) -> Bools:
        total = np.sum([columns[name] for name in self.flags], axis=0)
        return np.asarray((total > 1) | (total < self.is_full))

    def choices(self, columns: Columns) -> Floats:
        """Return the flag that each row has set, and NaN where that is not clear."""
        flags = np.array([columns[name] for name in self.flags])
        chosen = np.where(flags.sum(axis=0) > 0, flags.argmax(axis=0), len(flags))
        return np.where(self.broken(columns) | np.isnan(flags).any(axis=0), np.nan, chosen)

    def mend(self, columns: Columns, settled: Settled, rng: np.random.Generator) -> None:
        if not self.order:
            return
        codes = columns[self.helper]
        known = codes[codes >= 0]
        rows = ~(codes >= 0) & self.broken(columns)
        codes[rows] = rng.choice(known, rows.sum()) if len(known) else 0
        rows = (codes >= 0) & ~np.all([settled[name] for name in self.flags], axis=0)
        chosen = np.take(self.order, codes[rows].astype(np.int64))
        for at, name in enumerate(self.flags):
            columns[name][rows], settled[name][rows] = chosen == at, True


class Remainder(Rule, frozen=True):
    """An ordering so tight that its gap is what matters, as the length of a taxi ride does."""

    ordering: Ordering
    helper: str
    precision: Precision
    unit: float = 1.0
    """What the helper counts in: 86,400 where it holds days."""
    keeps_time: bool = False
    """Whether the gap settles only the day, and the upper column keeps its own time."""
    closed: tuple[int, ...] = ()
    """The weekdays, counted from Thursday, on which the upper column never falls."""

    @property
    def names(self) -> tuple[str, ...]:
        return self.helper, *self.ordering.names

    def broken(self, columns: Columns) -> Bools:
        return self.ordering.broken(columns)

    def barred(self, columns: Columns) -> Bools:
        weekdays = columns[self.ordering.upper] // DAY % 7
        return self.broken(columns) | np.isin(weekdays, self.closed)

    def mend(self, columns: Columns, settled: Settled, rng: np.random.Generator) -> None:
        floor = self.ordering.floor(columns)
        total = floor + self.unit * columns[self.helper]
        if self.keeps_time:
            times = columns[self.ordering.upper] % DAY
            total = np.rint((total - times) / DAY) * DAY + times
            total[total < floor] += DAY
        set_cells(columns, settled, self.ordering.upper, total, self.precision)


def set_cells(
    columns: Columns, settled: Settled, name: str, values: Floats, grid: Precision
) -> None:
    """Give a column these values, in the rows where it is neither blank nor settled."""
    rows = ~np.isnan(values + columns[name]) & ~settled[name]
    columns[name][rows] = grid.nearest(values[rows])
