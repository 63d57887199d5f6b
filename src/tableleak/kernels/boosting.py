"""Gradient-boosted trees for two classes or for a number, which score their queries as they grow.

Signals are cut into bins once. Trees grow level by level on histograms, and no tree is stored.
"""

from typing import NamedTuple

import numpy as np
from scipy.special import expit

from tableleak.arrays import Bools, Bytes, Floats, Ints
from tableleak.kernels.blocks import kernel
from tableleak.kernels.random import random_below

BINS = 48


class Growth(NamedTuple):
    trees: int
    depth: int
    rate: float
    ridge: float
    """Added to each leaf's curvature, so that a leaf of few rows says little."""
    least_gain: float
    """The rise in log likelihood that a split must bring. It keeps the trees from fitting noise."""
    tried: int
    """How many random signals a tree may split on."""
    least_weight: float = 0.0
    """The curvature that each side of a split must have. With a squared loss, that counts rows."""
    free_levels: int = 0
    """The top levels, which split at any gain, to find interactions where margins agree."""
    is_squared: bool = False
    """Whether the labels are numbers, which are learnt by least squares."""


def to_bins(signals: Floats) -> Bytes:
    """Return each column's values as bins, as a row. Bins narrow towards both tails."""
    places = (expit(np.linspace(-5, 5, BINS - 1)) * len(signals)).astype(np.int64)
    return np.array([np.sort(x)[places].searchsorted(x) for x in signals.T], np.uint8)


def even_bins(values: Floats, sample: Floats) -> Bytes:
    """Return values as bins that hold equal shares of a sample. Blanks have the last bin."""
    known = np.sort(sample[~np.isnan(sample)])
    edges = np.unique(
        known[np.arange(1, BINS - 1) * len(known) // (BINS - 1)] if len(known) else []
    )
    return np.where(np.isnan(values), BINS - 1, edges.searchsorted(values)).astype(np.uint8)


@kernel
def boost(
    bins: Bytes, known: Ints, labels: Bools | Floats, start: Floats, growth: Growth, seed: int
) -> Floats:
    """Return every row's log odds, from `start` on, after learning the `labels` of rows `known`."""
    width, count = bins.shape
    odds = start.copy()
    state = np.full(1, seed, np.uint64)
    learning = np.empty((width, len(known)), np.uint8)
    for signal in range(width):
        for i in range(len(known)):
            learning[signal, i] = bins[signal, known[i]]
    slopes = np.empty((len(known), 2), np.float32)
    node, places = np.empty(count, np.int32), np.empty(len(known), np.int32)
    order = np.arange(width)
    for _ in range(growth.trees):
        for i in range(len(known)):
            if growth.is_squared:
                slopes[i, 0], slopes[i, 1] = labels[i] - odds[known[i]], 1
                continue
            chance = 1 / (1 + np.exp(-odds[known[i]]))
            slopes[i, 0], slopes[i, 1] = labels[i] - chance, chance * (1 - chance)
        for i in range(min(growth.tried, width)):
            other = i + random_below(state, width - i)
            order[i], order[other] = order[other], order[i]
        node[:] = 0
        for level in range(growth.depth):
            for i in range(len(known)):
                places[i] = node[known[i]] * BINS
            signals, cuts = _best_splits(
                learning, order[: growth.tried], places, slopes, 1 << level, growth
            )
            if level == 0 and cuts[0] == BINS:
                break
            for row in range(count):
                node[row] = 2 * node[row] + (bins[signals[node[row]], row] > cuts[node[row]])
        sums = np.zeros((1 << growth.depth, 2))
        for i in range(len(known)):
            sums[node[known[i]], 0] += slopes[i, 0]
            sums[node[known[i]], 1] += slopes[i, 1]
        for row in range(count):
            odds[row] += growth.rate * sums[node[row], 0] / (sums[node[row], 1] + growth.ridge)
    return odds


@kernel
def _best_splits(
    learning: Bytes, tried: Ints, places: Ints, slopes: Floats, nodes: int, growth: Growth
) -> tuple[Ints, Ints]:
    """Return each node's signal and its last bin on the left, which is `BINS` for no split."""
    signals, cuts = np.zeros(nodes, np.int64), np.full(nodes, BINS)
    best = np.full(nodes, 2 * growth.least_gain * (nodes >= 1 << growth.free_levels))
    sums = np.empty((nodes * BINS, 2), np.float32)
    for signal in tried:
        sums[:] = 0
        own = learning[signal]
        for i in range(len(places)):
            cell = np.uint32(places[i] + own[i])
            sums[cell, 0] += slopes[i, 0]
            sums[cell, 1] += slopes[i, 1]
        for node in range(nodes):
            slope = curve = left = left_curve = 0.0
            for at in range(node * BINS, (node + 1) * BINS):
                slope, curve = slope + sums[at, 0], curve + sums[at, 1]
            whole = slope**2 / (curve + growth.ridge)
            for cut in range(BINS - 1):
                left += sums[node * BINS + cut, 0]
                left_curve += sums[node * BINS + cut, 1]
                if min(left_curve, curve - left_curve) < growth.least_weight - 1e-3:
                    continue
                gain = left**2 / (left_curve + growth.ridge) - whole
                gain += (slope - left) ** 2 / (curve - left_curve + growth.ridge)
                if gain > best[node]:
                    best[node], signals[node], cuts[node] = gain, signal, cut
    return signals, cuts
