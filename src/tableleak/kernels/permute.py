"""Sums over random subsets of rows: the inner loop of a permutation test."""

import numpy as np

from tableleak.arrays import Floats, Ints
from tableleak.kernels.blocks import kernel, run_blocks
from tableleak.kernels.random import random_below, seeds


def subset_sums(weights: Floats, size: int, draws: int, rng: np.random.Generator) -> Floats:
    """Column sums of `weights` over each of `draws` uniformly random subsets of `size` rows."""
    starts = seeds(rng, draws)
    blocks = [starts[i : i + 50] for i in range(0, draws, 50)]
    return np.concatenate(run_blocks(_sums, blocks, np.ascontiguousarray(weights), size))


@kernel
def _sums(starts: Ints, weights: Floats, size: int) -> Floats:
    count, width = weights.shape
    sums = np.zeros((len(starts), width))
    state = np.empty(1, np.uint64)
    chosen = np.empty(size + 1, np.int64)
    for draw in range(len(starts)):
        state[0] = starts[draw]
        taken = 0
        for row in range(count):  # selection sampling, which reads the rows in order
            chosen[taken] = row
            taken += random_below(state, count - row) < size - taken
        total = sums[draw]
        for i in range(size):
            for c in range(width):
                total[c] += weights[chosen[i], c]
    return sums
