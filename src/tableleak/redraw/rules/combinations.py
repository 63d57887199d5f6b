"""The rule that three or more columns hold only some combinations of their values."""

import numpy as np

from tableleak.arrays import Bools, Floats, Ints
from tableleak.redraw.rules.base import Columns, Rule, Settled
from tableleak.redraw.rules.pairs import states

_KEEPING = 3.0  # the log odds that each cell which stays adds to a combination
_RAKINGS = 12


class Combinations(Rule, frozen=True):
    """A carrier flies only some routes, and two ends together fix the distance."""

    columns: tuple[str, ...]
    levels: tuple[tuple[float, ...], ...]
    allowed: tuple[tuple[int, ...], ...]
    """A state of each column, which is blank or one of its levels."""
    counts: tuple[float, ...]

    @property
    def names(self) -> tuple[str, ...]:
        return self.columns

    def cells(self, columns: Columns) -> Ints:
        """Return each row's place among the allowed combinations, or -1."""
        own, allowed = self._codes(self._states(columns)), self._codes(np.array(self.allowed).T)
        order = np.argsort(allowed)
        places = order[np.searchsorted(allowed, own, sorter=order).clip(max=len(order) - 1)]
        return np.where(allowed[places] == own, places, -1)

    def broken(self, columns: Columns) -> Bools:
        return self.cells(columns) < 0

    def mend(self, columns: Columns, settled: Settled, rng: np.random.Generator) -> None:
        """Give broken rows combinations like their own, such that each gets about its share."""
        cells, allowed = self.cells(columns), np.array(self.allowed)
        if not len(rows := np.flatnonzero(cells < 0)):
            return
        own = self._states(columns)[:, rows]
        _, first, kinds = np.unique(self._codes(own), return_index=True, return_inverse=True)
        odds: Floats = np.exp(_KEEPING * (own.T[first, None] == allowed).sum(axis=2))
        due = np.array(self.counts) * len(cells) / sum(self.counts)
        due = np.maximum(due - np.bincount(cells[cells >= 0], minlength=len(due)), 0.05 * due)
        for _ in range(_RAKINGS):
            odds *= due / (np.bincount(kinds) @ odds)
            odds /= odds.sum(axis=1, keepdims=True)
        chosen = np.searchsorted(odds.cumsum(), kinds + rng.random(len(rows)))
        chosen = (chosen - kinds * len(allowed)).clip(0, len(allowed) - 1)
        for name, levels, new in zip(self.columns, self.levels, allowed[chosen].T, strict=True):
            is_free = ~settled[name][rows]
            columns[name][rows[is_free]] = np.array([np.nan, np.nan, *levels])[new[is_free]]

    def _states(self, columns: Columns) -> Ints:
        pairs = zip(self.columns, self.levels, strict=True)
        return np.array([states(columns[name], levels) for name, levels in pairs])

    def _codes(self, found: Ints) -> Ints:
        return np.asarray(np.ravel_multi_index(tuple(found), [len(x) + 2 for x in self.levels]))
