"""One column's distribution, smoothed until no rare value is left in it."""

import numpy as np
import pandas as pd

from tableleak.arrays import Bools, Floats, Ints
from tableleak.spelling.cells import FEWEST
from tableleak.spelling.precision import Precision, decimal_places, significant_digits

_SCALE_POINTS = 20  # a column with no more values than this may be a scale, or codes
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
        distinct, counts = np.unique(counted, return_counts=True)
        is_scale = len(distinct) <= _SCALE_POINTS
        is_scale &= counts[counts >= common].sum() >= 0.9 * len(counted)
        # Attacks feed on detail here more than on anything else that redraw keeps.
        total = len(counted)
        wide = max(min(max(3 * size, int(7 * np.sqrt(total))), total // 4), _NARROWEST)
        widths = max(min(size // 4, total // 25), _NARROWEST), wide
        self.masses = distinct[
            counts >= common if is_scale else _are_masses(distinct, counts, whole, common, wide)
        ]
        rest = np.sort(counted[~np.isin(counted, self.masses)])
        self.curves: list[_Curve] = []
        if is_scale or len(rest) < (_NARROWEST if len(self.masses) else FEWEST):
            halfway = np.nextafter(self.masses[1:] / 2 + self.masses[:-1] / 2, -np.inf)
            nearest = np.searchsorted(np.maximum(halfway, self.masses[:-1]), values)
            rows = np.bincount(nearest, minlength=len(self.masses)).tolist()
        else:
            values = np.sort(values)
            for part in _by_precision(rest):
                grid = Precision.of(part) if len(np.unique(part)) >= 10 else whole
                repeated = values[np.isin(values, part)]
                self.curves.append(_Curve(part, repeated, self.masses, grid, *widths))
            held = values.searchsorted(self.masses, "right") - values.searchsorted(self.masses)
            rows = [*held.tolist(), *(curve.rows for curve in self.curves)]
        self.is_empty = not len(self.masses) and not self.curves
        self.shares = np.cumsum(rows) / max(1, len(values))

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


def _are_masses(distinct: Floats, counts: Ints, grid: Precision, common: int, wide: int) -> Bools:
    """Which values are frequent, and not merely the steps of a smooth distribution on a grid."""
    frequent: Bools = counts >= max(10, common, np.sqrt(counts.sum()) / 2)
    if frequent.any():
        around = pd.Series(counts).rolling(7, center=True, min_periods=1).median().to_numpy()
        gaps = np.diff(grid.steps(distinct), prepend=-np.inf, append=np.inf)
        alone = (np.minimum(gaps[1:], gaps[:-1]) > 2) | (not grid.exact)
        frequent &= alone | (counts >= 3 * around) | (counts >= min(wide, counts.sum() / 10))
    return frequent


def _by_precision(values: Floats) -> list[Floats]:
    """Round and other values apart, as with ages that are whole but for a few infants'."""
    distinct, places = np.unique(values, return_inverse=True)
    places = np.maximum(decimal_places(distinct, significant_digits(distinct)), 0)[places]
    is_round = places <= np.quantile(places, 0.7, method="higher")
    parts = [values[is_round], values[~is_round]]
    is_heaped = len(np.unique(parts[0])) < 0.8 * len(parts[0])
    return parts if is_heaped and len(parts[1]) >= 10 else [values]


class _Curve:
    """A quantile function that knows only the edges, the shares and the means of some bins.

    Within a bin it is the flattest density with that mean, which is an exponential one.
    """

    def __init__(
        self,
        counted: Floats,
        values: Floats,
        masses: Floats,
        grid: Precision,
        narrow: int,
        wide: int,
    ) -> None:
        self.grid, self.rows = grid, len(values)
        # The point masses are cut out of the axis, so that nothing smooth lands on them.
        holes = grid.steps(masses) if grid.exact else np.empty(0)
        holes = np.rint(holes[np.abs(holes - np.rint(holes)) < 1e-6])
        self.holes = holes - np.arange(len(holes))
        steps = grid.steps(counted)
        steps = steps - np.searchsorted(holes, steps)
        self.low, self.high = counted[0], counted[-1]

        bounds = _bins(len(counted), wide, narrow)
        inner = steps[bounds[1:-1] - 1] / 2 + steps[bounds[1:-1]] / 2
        self.edges = np.concatenate([steps[:1], inner, steps[-1:]])
        first, after = (values.searchsorted(counted, side) for side in ("left", "right"))
        ties = counted.searchsorted(counted, "right") - counted.searchsorted(counted)
        self.levels = np.append(0, np.cumsum((after - first) / ties))[bounds] / len(values)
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


def _bins(count: int, widest: int, narrowest: int) -> Ints:
    """Bounds of bins that grow fourfold from each end, up to `widest`."""
    tail, width = [0], narrowest
    while width < widest and 2 * (tail[-1] + width) + width <= count:
        tail.append(tail[-1] + width)
        width *= 4
    inside = count - 2 * tail[-1]
    middle = np.linspace(tail[-1], count - tail[-1], max(1, inside // widest) + 1).round()
    return np.unique(np.concatenate([tail, middle, count - np.array(tail)]).astype(np.int64))
