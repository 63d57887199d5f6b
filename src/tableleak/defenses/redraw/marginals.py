"""One column's distribution, smoothed until no rare value is left in it."""

from itertools import pairwise

import numpy as np
from msgspec.structs import replace
from scipy.special import rel_entr

from tableleak.arrays import Floats, Ints
from tableleak.defenses.rules.base import SUPPORT
from tableleak.defenses.rules.masses import find_masses, nearest, sentinels
from tableleak.spelling.cells import FEWEST
from tableleak.spelling.precision import Precision

_FACTORS = np.unique(np.outer(10 ** np.arange(12), [2, 5, 10, 25]))
_ROUNDNESSES = 3
_FEWEST_ROUND = 20
_EVIDENCE = 12  # the log of the odds against so many round values by chance
_STRAYS = 1.2  # the Kolmogorov distance, times the root of the rows, at which a bin is split
_NARROWEST = 5  # rows in the outermost bin
# Densities exp(rate * x) from 0 to 1, and their means. A steeper one would heap values on an edge.
_RATES = np.linspace(-15, 15, 300)
_MEANS = 1 / -np.expm1(-_RATES) - 1 / _RATES


class Marginal:
    """A column's range, precision and point masses, with a smooth curve between the masses.

    `values` are all of the column's, and set the shares. `counted` leaves out rows that a generator
    merely repeated, and sets the shape. A point mass takes `common` rows at the very least.
    `whole` is the precision of all the values.
    """

    def __init__(
        self, values: Floats, counted: Floats, whole: Precision, size: int, common: int
    ) -> None:
        values, counted = values[~np.isnan(values)], counted[~np.isnan(counted)]
        # Attacks feed on detail here more than on anything else that redraw keeps.
        total = len(counted)
        wide = max(min(max(3 * size, int(7 * np.sqrt(total))), total // 4), _NARROWEST)
        widths = max(min(size // 4, total // 25), _NARROWEST), wide
        self.masses, is_scale = find_masses(counted, whole, common, wide)
        is_sentinel = np.isin(counted, sentinels(*np.unique(counted, return_counts=True)))
        rest = np.sort(counted[~np.isin(counted, self.masses) & ~is_sentinel])
        self.curves: list[_Curve] = []
        self.moved = 0
        """How many of the values are rare ones of a scale, which give way to common ones."""
        if is_scale or len(rest) < (_NARROWEST if len(self.masses) else FEWEST):
            self.moved = int((~np.isin(values, self.masses)).sum())
            rows = np.bincount(nearest(self.masses, values), minlength=len(self.masses)).tolist()
        else:
            values = np.sort(values)
            # Each counted value stands for its share of the rows that repeat it.
            times = _count(values, rest) / _count(rest, rest)
            grid = Precision.of(rest) if len(np.unique(rest)) >= 10 else whole
            # The curve would reach out to the furthest people, so strong settings stop short.
            trimmed = min(size // 100, total // 200, len(rest) // 4)
            rest = rest.clip(rest[trimmed], rest[-1 - trimmed])
            for part, own in _by_roundness(rest, np.arange(len(rest)), grid):
                self.curves.append(_Curve(rest[part], times[part], self.masses, own, *widths))
            held = _count(values, self.masses)
            rows = [*held.tolist(), *(curve.rows for curve in self.curves)]
        self.is_empty = not len(self.masses) and not self.curves
        self.shares = np.cumsum(rows) / max(1, sum(rows))

    def sample(self, count: int, offsets: Floats) -> Floats:
        """`count` values in rising order, one from each slice of the distribution.

        `offsets`, from 0 to 1, say where in its slice each is taken. A column of one or two values
        has nothing to hide them among, and gives NaN.
        """
        if self.is_empty:
            return np.full(count, np.nan)
        rows = np.diff(np.rint(self.shares * count).astype(np.int64), prepend=0)
        parts = [np.repeat(self.masses, rows[: len(self.masses)])]
        for curve, n in zip(self.curves, rows[len(self.masses) :], strict=True):
            parts.append(curve.quantiles((np.arange(n) + offsets[:n]) / max(n, 1)))
        return np.sort(np.concatenate(parts))


def _count(values: Floats, wanted: Floats) -> Ints:
    """Count how often some sorted values hold each wanted one."""
    return values.searchsorted(wanted, "right") - values.searchsorted(wanted)


def _by_roundness(
    values: Floats, rows: Ints, grid: Precision, depth: int = _ROUNDNESSES
) -> list[tuple[Ints, Precision]]:
    """Part sorted values by the grid that they were rounded to, as incomes are to thousands."""
    if not grid.exact or not depth or len(rows) < 2 * _FEWEST_ROUND:
        return [(rows, grid)]
    steps = np.rint(grid.steps(values[rows]))
    factors = _FACTORS[: np.searchsorted(_FACTORS, np.ptp(steps) / 5)]
    shares = np.array([np.mean(steps % factor == 0) for factor in factors])
    evidence = len(rows) * (rel_entr(shares, 1 / factors) + rel_entr(1 - shares, 1 - 1 / factors))
    evidence[(shares - 1 / factors) * len(rows) < _FEWEST_ROUND] = 0
    if evidence.max(initial=0) < _EVIDENCE:
        return [(rows, grid)]
    factor = int(factors[evidence.argmax()])
    is_round = steps % factor == 0
    coarse = replace(grid, multiple=grid.multiple * factor)
    while coarse.multiple % 10 == 0:
        coarse = replace(coarse, decimals=coarse.decimals - 1, multiple=coarse.multiple // 10)
    if (~is_round).sum() < SUPPORT:
        return _by_roundness(values, rows, coarse, depth - 1)
    # The finer part has its share of round values too.
    at = np.flatnonzero(is_round)
    is_round[at[np.linspace(0, len(at) - 1, (~is_round).sum() // (factor - 1)).astype(int)]] = False
    parts = (rows[is_round], coarse), (rows[~is_round], grid)
    return [part for own, step in parts for part in _by_roundness(values, own, step, depth - 1)]


class _Curve:
    """A quantile function that knows only the edges, the shares and the means of some bins.

    Within a bin it is the flattest density with that mean, which is an exponential one.
    """

    def __init__(
        self,
        counted: Floats,
        times: Floats,
        masses: Floats,
        grid: Precision,
        narrow: int,
        wide: int,
    ) -> None:
        self.grid, self.rows = grid, float(times.sum())
        # The point masses are cut out of the axis, so that nothing smooth lands on them.
        holes = grid.steps(masses) if grid.exact else np.empty(0)
        holes = np.rint(holes[np.abs(holes - np.rint(holes)) < 1e-6])
        self.holes = holes - np.arange(len(holes))
        steps = grid.steps(counted)
        steps = steps - np.searchsorted(holes, steps)
        self.low, self.high = counted[0], counted[-1]

        bounds = _refined(_bins(len(counted), wide, narrow), steps, narrow, float(grid.exact))
        inner = steps[bounds[1:-1] - 1] / 2 + steps[bounds[1:-1]] / 2
        self.edges = np.concatenate([steps[:1], inner, steps[-1:]])
        self.levels = np.append(0, np.cumsum(times))[bounds] / self.rows
        means = np.add.reduceat(steps, bounds[:-1]) / np.diff(bounds)
        widths = np.diff(self.edges)
        centre = np.divide(means - self.edges[:-1], widths, where=widths > 0, out=widths * 0 + 0.5)
        self.rates = np.interp(centre, _MEANS, _RATES)
        self.rates[self.rates == 0] = 1e-9

    def quantiles(self, levels: Floats) -> Floats:
        at = np.minimum(np.searchsorted(self.levels, levels, "right"), len(self.rates)) - 1
        within = (levels - self.levels[at]) / np.diff(self.levels)[at]
        curved = np.log1p(within * np.expm1(self.rates[at])) / self.rates[at]
        steps = self.edges[at] + curved * np.diff(self.edges)[at]
        if self.grid.exact:
            steps = np.rint(steps)
            steps += np.searchsorted(self.holes, steps, "right")
        return np.clip(self.grid.values(steps), self.low, self.high)


def _refined(bounds: Ints, steps: Floats, narrowest: int, tick: float) -> Ints:
    """Split the bins whose values stray further from their curve than chance would take them."""
    cuts, pending = bounds.tolist(), list(pairwise(bounds.tolist()))
    while pending:
        start, stop = pending.pop()
        own, count = steps[start:stop], stop - start
        width = own[-1] - own[0]
        if count < 2 * narrowest or not width > tick:
            continue
        within = (own - own[0] + tick / 2) / (width + tick)
        rate = np.interp(within.mean(), _MEANS, _RATES) or 1e-9
        middles = (own.searchsorted(own) + own.searchsorted(own, "right")) / 2 / count
        strays = np.abs(np.expm1(rate * within) / np.expm1(rate) - middles)
        cut = narrowest + int(strays[narrowest : count - narrowest + 1].argmax())
        if strays[cut] * np.sqrt(count) > _STRAYS:
            cuts.append(start + cut)
            pending += [(start, start + cut), (start + cut, stop)]
    return np.sort(cuts)


def _bins(count: int, widest: int, narrowest: int) -> Ints:
    """Bounds of bins that grow fourfold from each end, up to `widest`."""
    tail, width = [0], narrowest
    while width < widest and 2 * (tail[-1] + width) + width <= count:
        tail.append(tail[-1] + width)
        width *= 4
    inside = count - 2 * tail[-1]
    middle = np.linspace(tail[-1], count - tail[-1], max(1, inside // widest) + 1).round()
    return np.unique(np.concatenate([tail, middle, count - np.array(tail)]).astype(np.int64))
