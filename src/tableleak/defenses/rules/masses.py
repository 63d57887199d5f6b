"""The values that a column of numbers heaps on: scales, codes, zeros, caps and sentinels."""

from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.special import pdtrc

from tableleak.arrays import Bools, Floats, Ints
from tableleak.defenses.rules.base import SUPPORT, Columns, Rule, Settled
from tableleak.spelling.cells import FEWEST
from tableleak.spelling.precision import Precision

_SCALE_POINTS = 20  # a column with no more values than this may be a scale, or codes
_COVERED = 0.9
_SENTINELS = [s * (10.0**n - k) for n in range(1, 10) for k in (1, 2, 3) for s in (1, -1)] + [-1, 0]
_AROUND = 5


class Masses(NamedTuple):
    values: Floats
    is_whole: bool
    """Whether the column takes these values alone, but for a few rare ones."""


def find_masses(counted: Floats, grid: Precision, common: int, wide: float = np.inf) -> Masses:
    """Find the masses among one value for each person. Any `wide` people make a mass."""
    distinct, counts = np.unique(counted[~np.isnan(counted)], return_counts=True)
    is_common = counts >= common
    is_covered = counts[is_common].sum() >= _COVERED * counts.sum()
    if len(distinct) <= _SCALE_POINTS and is_covered:
        # Counts, unlike codes, run on from zero into a tail of rare values.
        is_count = np.array_equal(distinct[:3], [0, 1, 2]) and not (np.diff(distinct) > 50).any()
        has_tail = counts[distinct > distinct[is_common].max(initial=0)].sum() >= SUPPORT / 2
        return Masses(distinct[is_common], not (is_count and has_tail))
    if len(distinct) < 2:
        return Masses(distinct[:0], False)
    steps = grid.steps(distinct)
    chosen = _stand_out(steps, counts, grid.exact, common, wide)
    chosen |= is_common & np.isin(distinct, sentinels(distinct, counts))
    # A generator repeats some values by chance. Codes and round amounts repeat as a rule.
    others = counts < counts.max()
    if counts[others & (counts >= SUPPORT)].sum() >= counts[others].sum() / 4:
        # A few finer values leave no holes between the others.
        busy = Precision.of(distinct[counts >= SUPPORT])
        steps = busy.steps(distinct) if busy.is_sure and busy.exact and grid.exact else steps
        holes = _beside_holes(steps, counts) if grid.exact else np.ones(len(steps), bool)
        # A list stays a list where a strong setting must lose some of its codes.
        is_listed = counts[counts >= FEWEST].sum() >= _COVERED * counts.sum()
        is_listed &= counts[is_common].sum() >= counts.sum() / 2
        if is_listed and _is_sparse(steps, counts, grid.exact):
            return Masses(distinct[is_common], True)
        chosen |= holes & (counts >= max(common, 5))
        if is_covered and chosen.sum() >= 5:  # so many heaps leave no smooth curve between them
            chosen |= counts >= max(common, SUPPORT)
    return Masses(distinct[chosen], False)


def _stand_out(steps: Floats, counts: Ints, is_exact: bool, common: int, wide: float) -> Bools:
    """Tell which values are frequent, and not merely the steps of a smooth distribution."""
    frequent: Bools = counts >= max(SUPPORT, common, np.sqrt(counts.sum()) / 2)
    if frequent.any():
        around = pd.Series(counts).rolling(7, center=True, min_periods=1).median().to_numpy()
        gaps = np.diff(steps, prepend=-np.inf, append=np.inf)
        alone = (np.minimum(gaps[1:], gaps[:-1]) > 2) | (not is_exact)
        frequent &= alone | (counts >= 3 * around) | (counts >= min(wide, counts.sum() / 10))
    return frequent


def _beside_holes(steps: Floats, counts: Ints) -> Bools:
    """Tell which values have far more rows than the steps of the grid around them."""
    at = np.arange(len(steps))
    first, last = (at - _AROUND).clip(0), (at + _AROUND).clip(max=len(steps) - 1)
    running = np.append(0, np.cumsum(counts))
    rate = (running[last + 1] - running[first]) / (steps[last] - steps[first] + 1)
    return np.asarray((counts >= 3 * rate) & (pdtrc(counts - 1, rate) < 1e-6))


def _is_sparse(steps: Floats, counts: Ints, is_exact: bool) -> bool:
    """Tell whether many steps of the grid are empty, though they lie between frequent values."""
    gaps = np.diff(steps)[np.minimum(counts[1:], counts[:-1]) >= SUPPORT]
    if len(gaps) < 2 or gaps.max() <= 3 * np.median(gaps):  # even gaps are those of a unit
        return False
    return not is_exact or bool((gaps - 1).clip(0).sum() > len(gaps) / 2)


def sentinels(distinct: Floats, counts: Ints) -> Floats:
    """Return the values such as 9999 that lie further from the others' bulk than that is wide."""
    others = ~np.isin(distinct, _SENTINELS)
    if counts[others].sum() < SUPPORT:
        return distinct[:0]
    low, high = np.quantile(np.repeat(distinct[others], counts[others]), [0.01, 0.99])
    is_far: Bools = (distinct < 2 * low - high) | (distinct > 2 * high - low)
    return distinct[is_far & ~others]


class Listed(Rule, frozen=True):
    """A number is one of some `values`, such as codes or a sentinel, or lies `within` a range."""

    column: str
    values: tuple[float, ...]
    within: tuple[float, float] | None = None

    @property
    def names(self) -> tuple[str, ...]:
        return (self.column,)

    def broken(self, columns: Columns) -> Bools:
        own = columns[self.column]
        low, high = self.within or (np.inf, np.inf)
        return np.asarray(((own < low) | (own > high)) & ~np.isin(own, self.values))

    def mend(self, columns: Columns, settled: Settled, rng: np.random.Generator) -> None:
        own, is_broken = columns[self.column], self.broken(columns)
        rows = is_broken & ~settled[self.column]
        usual = own[~is_broken & ~np.isnan(own) & ~np.isin(own, self.values)]
        if len(usual):
            own[rows] = rng.choice(usual, rows.sum())
        else:
            own[rows] = np.take(self.values, nearest(np.array(self.values), own[rows]))


def nearest(levels: Floats, values: Floats) -> Ints:
    """Return the place of each value's nearest among some sorted levels."""
    halfway = np.nextafter(levels[1:] / 2 + levels[:-1] / 2, -np.inf)
    return np.searchsorted(np.maximum(halfway, levels[:-1]), values)


def find_listed(name: str, values: Floats, masses: Masses) -> Listed | None:
    """Return the rule of a column of codes, or of one with a sentinel far from its other values."""
    if masses.is_whole:
        is_even = len(np.unique(np.diff(masses.values).round(9))) < 2  # as a range would ensure
        return None if is_even else Listed(name, tuple(masses.values.tolist()))
    rest = values[~np.isnan(values) & ~np.isin(values, masses.values)]
    if len(rest) < SUPPORT:
        return None
    low, high = np.quantile(rest, [0.01, 0.99]).tolist()
    low, high = 2 * low - high, 2 * high - low
    apart = masses.values[(masses.values < low) | (masses.values > high)]
    if not len(apart) or ((rest < low) | (rest > high)).sum() >= FEWEST:
        return None
    return Listed(name, tuple(apart.tolist()), (low, high))
