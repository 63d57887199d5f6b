"""Random integers inside kernels, from a state that the caller owns."""

import numpy as np

from tableleak.arrays import Ints
from tableleak.kernels.blocks import inline


def seeds(rng: np.random.Generator, count: int) -> Ints:
    return rng.integers(0, 2**64, count, dtype=np.uint64)


@inline
def random_below(state: Ints, limit: int) -> int:
    """A random integer under `limit`, by the SplitMix64 generator."""
    state[0] += np.uint64(0x9E3779B97F4A7C15)
    bits = (state[0] ^ (state[0] >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    bits = (bits ^ (bits >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return int(np.int64(bits >> np.uint64(28)) * limit >> 36)
