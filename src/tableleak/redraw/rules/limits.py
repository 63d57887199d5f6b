"""The rule that a date plus a duration never passes one day, such as the close of a trial."""

import numpy as np

from tableleak.arrays import Bools, Floats
from tableleak.redraw.rules.base import Columns, Rule, Settled
from tableleak.redraw.rules.formulas import step
from tableleak.spelling.precision import Precision


class Limit(Rule, frozen=True):
    """`start` plus so many `unit`s of seconds is at most `close`, give or take their rounding."""

    start: str
    duration: str
    unit: float
    close: float
    precision: Precision
    helper: str = ""
    """A flag for the rows that end at the close, if many do."""

    @property
    def names(self) -> tuple[str, ...]:
        return self.start, self.duration

    @property
    def slack(self) -> float:
        """How far from the close a row may end that was rounded to end there."""
        return 0.999 * self.unit * step(self.precision) + 1.0

    def ends(self, columns: Columns) -> Floats:
        return columns[self.start] + self.unit * columns[self.duration]

    def is_at_close(self, columns: Columns) -> Bools:
        return self.ends(columns) > self.close - self.slack

    def broken(self, columns: Columns) -> Bools:
        return self.ends(columns) > self.close + self.slack

    def mend(self, columns: Columns, settled: Settled, rng: np.random.Generator) -> None:
        """Make flagged rows end at the close. One that passes it takes a shorter row's duration."""
        own, room = columns[self.duration], (self.close - columns[self.start]) / self.unit
        is_flagged = columns[self.helper] == 1 if self.helper else np.zeros(len(own), bool)
        is_free = ~settled[self.duration] & (room > 0) & ~np.isnan(own)
        own[is_free & is_flagged] = self.precision.nearest(room[is_free & is_flagged])
        usual = np.sort(own[~is_flagged & ~np.isnan(own)])
        rows = np.flatnonzero(is_free & ~is_flagged & (own > room))
        shorter = np.searchsorted(usual, room[rows])
        rows, shorter = rows[shorter > 0], shorter[shorter > 0]
        own[rows] = usual[rng.integers(shorter)]
