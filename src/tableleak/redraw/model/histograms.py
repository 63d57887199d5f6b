"""Reading a curve off noisy histograms, without taking noise for people.

No bound is given. The first histogram has public cells that cover every magnitude, and each later
one has its edges at the quantiles of the one before.
"""

from itertools import pairwise

import numpy as np
from scipy.ndimage import binary_propagation

from tableleak.arrays import Bools, Floats
from tableleak.redraw.model.asking import CLEAR, bar
from tableleak.redraw.model.curves import PADDED, STEEP, Curve
from tableleak.redraw.model.tails import with_tail

_ALONE, _BESIDE = 4.0, 1.7  # errors by which a public cell must stand out: alone, or beside one
_APART = 4.6  # errors for a whole value that lies apart from the others
_LIKELY = 1.5  # errors for a cell within a smooth stretch
_TOGETHER = 2.7  # errors for the cells of a gap together
_SURE = 6  # errors, from which even a very wide cell is believed
_NOTABLE = 0.035  # a value next to a scale takes fewer errors, if it has this share of the people


def located(edges: Floats, counts: Floats, sigma: float, is_whole: bool) -> Curve | None:
    """Return the public cells that clearly hold people, if any do. `counts` is by `cells_of`."""
    counts = counts[1:-1]
    is_one = (edges[:-1] == 0.5) & (edges[1:] == 1.5)  # far likelier than any other cell
    is_clear = counts > np.where(is_one, bar(sigma, CLEAR - 0.5), bar(sigma, _ALONE))
    is_held = binary_propagation(is_clear, mask=counts > bar(sigma, _BESIDE))
    return _trimmed(edges, np.where(is_held, counts, 0), is_whole)


def refined(
    before: Curve, edges: Floats, counts: Floats, sigma: float, walls: Floats
) -> Curve | None:
    """Return the curve that a further histogram shows. `counts` is by `cells_of`.

    A tail does not cross any of the `walls`, such as zero.
    """
    inner, widths = counts[1:-1], np.diff(edges)
    if before.is_whole and widths.sum() <= PADDED and widths.max() < 1.5:
        is_held = _held_values(inner, sigma, edges[:-1] == 0.5)
    elif inner.sum() < 2 * sigma * np.sqrt(len(inner)) and inner.max() < bar(sigma, _ALONE):
        return None
    else:
        is_held = _held_cells(inner, sigma, is_smooth=np.diff(before.below(edges)) > 0)
        _drop_doubtful_end(is_held, inner, widths, sigma)
        _drop_doubtful_end(is_held[::-1], inner[::-1], widths[::-1], sigma)
        inner = _with_thin_gaps(is_held, inner, widths, sigma)
    if (curve := _trimmed(edges, np.where(is_held, inner, 0), before.is_whole)) is None:
        return None
    first, last = np.flatnonzero(is_held)[[0, -1]]
    curve = with_tail(curve, counts[last + 2 :], sigma, walls)
    return with_tail(curve.mirrored(), counts[first::-1], sigma, -walls).mirrored()


def _held_cells(counts: Floats, sigma: float, is_smooth: Bools) -> Bools:
    """Return which cells hold people. A weak one between two others is thin rather than empty."""
    is_held = counts > np.where(is_smooth, bar(sigma, _LIKELY), bar(sigma, CLEAR))
    is_between = np.append(False, is_held[:-1]) & np.append(is_held[1:], False)
    found: Bools = is_held | (is_between & (counts > np.where(is_smooth, 0, bar(sigma, _LIKELY))))
    return found


def _held_values(counts: Floats, sigma: float, is_first: Bools) -> Bools:
    """Return which of a few whole values are held. Much noise would hide the ends of a scale.

    `is_first` marks the value 1, which is far likelier than any other.
    """
    is_held = _held_cells(counts, sigma, is_smooth=np.zeros(len(counts), bool))
    # Noise has many cells in which to invent a value, but few next to the real ones.
    is_sure = is_held & ((counts > bar(sigma, _APART)) | is_first)
    is_held = binary_propagation(is_sure, mask=is_held)
    if is_sure.sum() < 2 and is_held.sum() < 3:
        return np.asarray(is_sure)
    is_likely = counts > max(bar(sigma, _LIKELY + 0.5), _NOTABLE * counts.sum())
    found: Bools = binary_propagation(is_held, mask=is_held | is_likely)
    return found


def _with_thin_gaps(is_held: Bools, counts: Floats, widths: Floats, sigma: float) -> Floats:
    """Hold the gaps whose cells stand out only together, and spread their people evenly."""
    counts, held = counts.copy(), np.flatnonzero(is_held)
    for gap in (slice(a + 1, b) for a, b in pairwise(held) if b > a + 2):
        if (total := counts[gap].sum()) > bar(sigma * np.sqrt(len(counts[gap])), _TOGETHER):
            counts[gap], is_held[gap] = total * widths[gap] / widths[gap].sum(), True
    return counts


def _drop_doubtful_end(is_held: Bools, counts: Floats, widths: Floats, sigma: float) -> None:
    """Leave the last cells to the tail, if their people are more likely next to the others.

    That is so for a weak cell that is far thinner than the one before, or lies beyond a gap, and
    for a small cell that is far wider than the one before.
    """
    held = np.flatnonzero(is_held)
    for last, before in zip(held[:1:-1], held[-2::-1], strict=False):
        is_apart = last > before + 1
        is_thin = STEEP * counts[last] / widths[last] < counts[before] / widths[before]
        is_weak = counts[last] < bar(sigma, CLEAR) and (is_thin or is_apart)
        is_wide = widths[last] > 2 * STEEP * widths[before] and counts[last] < _SURE * sigma
        if not (is_weak or (is_wide and not is_apart)):
            return
        is_held[last] = False


def _trimmed(edges: Floats, counts: Floats, is_whole: bool) -> Curve | None:
    if not len(held := np.flatnonzero(counts)):
        return None
    return Curve(edges[held[0] : held[-1] + 2], counts[held[0] : held[-1] + 1], is_whole)
