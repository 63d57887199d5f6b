"""Where a defense's noise comes from."""

import numpy as np

from tableleak.tables.splitting import generator


def noise(seed: int | None) -> np.random.Generator:
    """Seeded by the operating system unless a seed is given: whoever knows it knows the noise."""
    return np.random.default_rng() if seed is None else generator(seed)
