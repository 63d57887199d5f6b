"""Random generators from the seeds that users give."""

import numpy as np

from tableleak.errors import InputError


def seeded(seed: int) -> np.random.Generator:
    """Return the generator for a seed that may be published, such as an audit's."""
    if not isinstance(seed, int | np.integer) or seed < 0:
        raise InputError("The seed must be a whole number, 0 or more.")
    return np.random.default_rng(seed)


def secret_rng(seed: int | None) -> np.random.Generator:
    """Return a generator for noise. The operating system seeds it unless a seed is given."""
    return np.random.default_rng() if seed is None else seeded(seed)
