"""The tail of a curve, which goes on from its upper quantiles as a generalised Pareto law would.

A histogram only counts the people beyond its last edge. Where they really are plays no part, so
the furthest person cannot stretch the range.
"""

import numpy as np
from scipy.special import boxcox

from tableleak.arrays import Floats
from tableleak.redraw.model.asking import CLEAR, bar
from tableleak.redraw.model.curves import FEW_VALUES, Curve

_THINNEST = 0.7  # errors; the fewest people that a smooth column's tail is given
_LONG = 1e5
_QUIET = 2  # noise below which a tail that does not show is not there
_DEEPEST = 0.55  # of all people lie above the lowest of the quantiles that shape a tail
_SHAPES = -1.0, 0.35  # the shape of an even density, and of the longest tail that is allowed
_EVEN = -0.8  # a shape below this is taken for an even density
_LEVELS = np.array([0.6, 0.3, 0.12, 0.03])  # of a tail's people would lie above its edges
_SHARES = np.array([0.4, 0.3, 0.19, 0.11])  # of them are in its cells; the last takes the rest
_NEXT_VALUE = np.array([0.6, 0.8, 1.0, 1.2])  # edges that are not rounded back to the last value


def with_tail(curve: Curve, beyond: Floats, sigma: float, walls: Floats) -> Curve:
    """Return the curve with the people of the cells `beyond` it. The tail crosses no wall."""
    count, end = float(beyond.sum()), curve.edges[-1]
    is_few_values = curve.is_whole and curve.widths.sum() <= FEW_VALUES
    if is_few_values:
        # Counts trail off into a tail. A flag or a short scale seldom has one.
        trails_off = len(curve.counts) > 3 and curve.counts[-1] < curve.counts.max() / 2
        if count < bar(sigma * np.sqrt(len(beyond)), CLEAR + (-0.7 if trails_off else 1.2)):
            return curve
    if sigma < _QUIET and count < bar(sigma, 1):
        return curve
    count = max(count, _THINNEST * sigma)
    reach, shoulder, edge = _continued(curve, count)
    ends = end + (np.maximum(reach, _NEXT_VALUE) if is_few_values else reach)
    rooms = walls - (0.5 if curve.is_whole else 0)
    limit = rooms[rooms >= end].min(initial=np.inf)
    if curve.counts[curve.edges[:-1] >= edge].sum() + count < bar(sigma, CLEAR):
        limit = min(limit, edge)
    limit = min(limit, _end_of_digits(curve, ends[-1]))
    edges, counts = np.append(curve.edges, ends), np.append(curve.counts, count * _SHARES)
    if limit < ends[-1]:
        start = shoulder if limit < end else end
        squeezed = start + (edges - start) * ((limit - start) / (ends[-1] - start))
        edges = np.where(edges > start, squeezed, edges)
    tidy = curve.tidied(edges)
    below = np.interp(tidy, edges, np.append(0, counts.cumsum()))
    below[[0, -1]] = 0, counts.sum()
    return Curve(tidy, np.diff(below), curve.is_whole)


def _end_of_digits(curve: Curve, reach: float) -> float:
    """Return the power of ten at which evenly spread long numbers stop, as serial ones do."""
    first, *_, last = knots = curve.quantiles(np.linspace(0.02, 0.92, 5))
    size = 10.0 ** (np.ceil if last > 0 else np.floor)(np.log10(abs(last) + 0.5))
    wall = size - 0.5 if last > 0 else 0.5 - size
    is_even = np.diff(knots).max() < 1.5 * np.diff(knots).min()
    is_near = last + 0.05 * (last - first) < wall < reach
    return float(wall) if curve.is_whole and size >= _LONG and is_even and is_near else np.inf


def _continued(curve: Curve, count: float) -> tuple[Floats, float, float]:
    """Return how far the tail's edges reach, the last quantile that shapes it, and a hard edge.

    An even density ends at an edge, which the last cell may overlap. Any other has none.
    """
    outside, (start, end) = count / (curve.total + count), np.array(curve.stretches())[:, -1]
    ratio = float(np.clip((_DEEPEST / outside) ** (1 / 3), 1.2, 3.5))
    levels = (1 - outside * ratio ** np.arange(3, 0, -1)) / (1 - outside)
    knots = np.append(curve.quantiles(levels.clip(1e-6, 1)), curve.edges[-1])
    gaps = np.minimum(np.diff(knots), 2 * (end - start)) + 1e-9 * (end - start)
    inner, outer = np.log(gaps[1:] / gaps[:-1]) / np.log(ratio)
    shape = float(np.clip((inner + min(outer, inner + 0.5)) / 2, *_SHAPES))
    reach = -gaps[-1] * boxcox(_LEVELS, -shape) / boxcox(ratio, -shape)
    is_even = inner < _EVEN and knots[0] >= start
    return reach, knots[2], knots[2] + 1.25 * gaps[1] / (ratio - 1) if is_even else np.inf
