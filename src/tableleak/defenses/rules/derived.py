"""Columns that are drawn by way of a helper column, because drawing them directly breaks them."""

from collections.abc import Iterator, Mapping

import numpy as np
import pandas as pd

from tableleak.arrays import Bools, Floats, Ints
from tableleak.defenses.rules.base import SLIPS, SUPPORT, Columns, Rule, Settled
from tableleak.defenses.rules.orderings import Ordering
from tableleak.defenses.rules.pairs import OTHER, states
from tableleak.spelling.cells import FEWEST
from tableleak.spelling.precision import Precision

_TIGHT = 0.2  # a column follows another if what is left varies by less than this share of it
_FAR = 2.0  # a rare class lies apart if its centre is this many spreads from the others'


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


def find_one_hots(columns: Columns) -> Iterator[OneHot]:
    """Yield groups of flags that exclude one another. Such flags mostly stand side by side."""
    flags = {n: x == 1 for n, x in columns.items() if set(np.unique(x[~np.isnan(x)])) == {0, 1}}
    left = list(flags)
    while left:
        group, taken, slips, chance = [left[0]], flags[left[0]], 0, 0.0
        known = ~np.isnan(columns[left[0]])
        for name in left[1:]:
            both, expected = (taken & flags[name]).sum(), taken.mean() * flags[name].sum()
            is_next = left.index(name) == left.index(group[-1]) + 1
            is_full = taken[known].mean() >= 1 - SLIPS
            if both <= min(expected / 5, SLIPS * len(taken)) and (
                is_next or (expected >= SUPPORT and not is_full)
            ):
                group, taken = [*group, name], taken | flags[name]
                slips, chance = slips + both, chance + expected
        is_group = chance >= max(SUPPORT, SUPPORT * slips) and slips <= SLIPS * len(taken)
        is_full = bool(taken[known].mean() >= 1 - SLIPS)
        is_group &= slips < FEWEST or (is_full and len(group) > 2)  # else they may be exceptions
        if is_group:
            yield OneHot(tuple(group), is_full)
        left = [name for name in left[1:] if not (is_group and name in group)]


class Remainder(Rule, frozen=True):
    """An ordering so tight that its gap is what matters, as the length of a taxi ride does."""

    ordering: Ordering
    helper: str
    precision: Precision

    @property
    def names(self) -> tuple[str, ...]:
        return self.helper, *self.ordering.names

    def broken(self, columns: Columns) -> Bools:
        return self.ordering.broken(columns)

    def mend(self, columns: Columns, settled: Settled, rng: np.random.Generator) -> None:
        total = self.ordering.floor(columns) + columns[self.helper]
        _set(columns, settled, self.ordering.upper, total, self.precision)


def is_tight(rule: Ordering, columns: Columns) -> bool:
    """Tell whether an ordering's gap varies far less than its upper column."""
    gap = rule.gap(columns)
    return bool(np.nanstd(gap[gap >= 0]) <= _TIGHT * np.nanstd(columns[rule.upper]))


class Place(Rule, frozen=True):
    """A number that a label places: a point in its ward, or a lab value in a rare disease."""

    key: str
    column: str
    key_levels: tuple[float, ...]
    centres: tuple[float, ...]
    """A centre for each state of the key. It holds noise, which hides a small class's members."""
    spreads: tuple[float, ...]
    helper: str
    """A column of the distances from the centres, in spreads."""
    precision: Precision

    @property
    def names(self) -> tuple[str, ...]:
        return self.helper, self.key, self.column

    def broken(self, columns: Columns) -> Bools:
        return np.zeros(len(columns[self.key]), bool)

    def mend(self, columns: Columns, settled: Settled, rng: np.random.Generator) -> None:
        keys = states(columns[self.key], self.key_levels)
        values = np.take(self.centres, keys) + np.take(self.spreads, keys) * columns[self.helper]
        _set(columns, settled, self.column, values, self.precision)


def _set(columns: Columns, settled: Settled, name: str, values: Floats, grid: Precision) -> None:
    rows = ~np.isnan(values + columns[name]) & ~settled[name]
    columns[name][rows] = grid.nearest(values[rows])


def find_place(
    values: Floats, keys: Mapping[str, Ints], levels: Mapping[str, Floats], size: int
) -> tuple[str, Floats, Floats, Ints] | None:
    """Return the key that places a number best, with each state's centre, spread and count.

    `keys` hold states. One qualifies if it leaves little of the number's spread, or if a class of
    under `size` rows, which no group of that size can follow, lies far from the other rows.
    """
    column = pd.Series(values)
    middle, whole = column.median(), _spread(column - column.median())
    best, found = 0.0, None
    for key, codes in keys.items() if whole > 0 else ():
        groups = column.groupby(codes)
        every = np.arange(len(levels[key]) + 2)
        counts = groups.count().reindex(every, fill_value=0).to_numpy()
        centres = groups.median().reindex(every).fillna(middle).to_numpy()
        apart = column - centres[codes]
        within = _spread(apart[counts[codes] >= SUPPORT])
        spreads = (1.48 * apart.abs().groupby(codes).median()).reindex(every).to_numpy()
        placed = counts >= SUPPORT / 2
        if not 0 < within <= _TIGHT * whole:
            placed = (counts >= SUPPORT) & (counts < min(2 * size, len(values) / 4))
            placed &= np.abs(centres - middle) >= _FAR * np.maximum(whole, spreads / 2)
            within = whole
        placed[OTHER] = False
        score = float((counts * placed) @ np.log1p(np.abs(centres - middle) / within))
        if score > best:
            # A spread of its own needs strong evidence, and is only known to a factor of 1.4.
            halves = np.rint(2 * np.log2(np.nan_to_num(spreads / within).clip(1 / 64, 64)))
            is_own = placed & (np.abs(halves) * np.sqrt(counts) >= 12)
            spreads = np.where(placed, within * 2 ** (halves * is_own / 2), whole)
            best, found = score, (key, np.where(placed, centres, middle), spreads, counts * placed)
    return found


def _spread(deviations: pd.Series) -> float:
    """Return the standard deviation that a normal law with the same middle 80% would have."""
    return float(deviations.abs().quantile(0.8)) / 1.28 if deviations.count() else 0.0
