"""Finds the unit in which a release repeats a column's values, without any label.

Ranks undo a change of scale only where several columns go together. One column alone, or a few of
the rows, shows in how the values themselves are spaced.
"""

from collections.abc import Iterator

import numpy as np
from scipy import fft

from tableleak.arrays import Floats, Ints

_FEWEST_VALUES = 100
_BINS_A_VALUE, _MOST_BINS = 16, 2**19
_ENDS = 10  # real values at each end that the release's own extreme may be
_CLEAR = 6.5  # standard errors


def converted(real: Floats, synthetic: Floats) -> Iterator[Floats]:
    """Yield the synthetic values in each other unit in which many of them fall on real ones."""
    ours, theirs = (np.unique(values[~np.isnan(values)]) for values in (real, synthetic))
    if min(len(ours), len(theirs)) < _FEWEST_VALUES:
        return
    if shift := _common_gap(ours, theirs):
        yield synthetic - shift
    sizes = [np.log(np.abs(values[values != 0])) for values in (ours, theirs)]
    if log_factor := _common_gap(*sizes):
        yield synthetic / np.exp(log_factor)
    elif not shift and (line := _line_through_ends(ours, theirs)):
        yield line[0] * synthetic + line[1]


def nearest_places(known: Floats, values: Floats) -> Ints:
    """Return the place of the nearest of some rising values."""
    return np.searchsorted(known[1:] / 2 + known[:-1] / 2, values)


def _common_gap(ours: Floats, theirs: Floats) -> float:
    """Return the one difference that far more pairs of values have than those near it, or 0."""
    size = min(_MOST_BINS, 1 << (_BINS_A_VALUE * len(ours)).bit_length() - 1)
    lows, highs = np.array([np.quantile(values, [0.02, 0.98]) for values in (ours, theirs)]).T
    width = (highs - lows).max() / size
    if not 0 < width < np.inf:
        return 0.0
    spectra = []
    for values, low in zip((ours, theirs), lows, strict=True):
        bins = ((values[(values >= low) & (values < low + size * width)] - low) / width).astype(int)
        spectra.append(fft.rfft(np.bincount(bins).astype(np.float32), 2 * size))
    pairs = fft.irfft(np.conj(spectra[0]) * spectra[1])
    pairs = pairs + np.roll(pairs, -1)  # a difference falls into one of two bins
    peak = int(np.argmax(pairs - np.roll(pairs, 3) / 2 - np.roll(pairs, -3) / 2))
    around = pairs[(peak + np.r_[-200:-2, 3:200]) % len(pairs)]
    if pairs[peak] - around.mean() < _CLEAR * (around.std() + 1):
        return 0.0
    later = (pairs[(peak + 1) % len(pairs)] - around.mean()) - (pairs[peak - 1] - around.mean())
    lag = (peak + size) % len(pairs) - size + 0.5 + later / (pairs[peak] - around.mean()) / 2
    gap = float(lag * width + lows[1] - lows[0])
    return gap if abs(gap) > 2 * width else 0.0


def _line_through_ends(ours: Floats, theirs: Floats) -> tuple[float, float] | None:
    """Return the slope and offset of a line from the release's ends to real ones, if one fits."""
    low, high = (each.ravel() for each in np.meshgrid(ours[:_ENDS], ours[-_ENDS:]))
    slopes = (high - low) / (theirs[-1] - theirs[0])
    tried = low[:, None] + slopes[:, None] * (theirs[1 : -1 : 1 + len(theirs) // 300] - theirs[0])
    after = np.clip(ours.searchsorted(tried), 1, len(ours) - 1)
    within = (tried - ours[after - 1]) / (ours[after] - ours[after - 1])
    misses = np.minimum(within, 1 - within).mean(axis=1)  # a quarter, for values that fall anywhere
    best = int(misses.argmin())
    if (0.25 - misses[best]) * (48 * tried.shape[1]) ** 0.5 < _CLEAR:
        return None
    return float(slopes[best]), float(low[best] - slopes[best] * theirs[0])
