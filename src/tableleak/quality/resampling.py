"""How distances between tables vary by chance, seen on small samples of their people.

Among real rows such a distance falls with the root of the numbers of people. So a few small samples
tell its limit for a table of any size.
"""

from collections.abc import Callable, Mapping

import numpy as np

from tableleak.arrays import Ints
from tableleak.quality import fidelity
from tableleak.quality.pairs import Pair

DISTANCES: tuple[Callable[[list[Pair]], float | None], ...] = (
    fidelity.wasserstein,
    fidelity.mmd,
    fidelity.jensen_shannon,
    fidelity.correlation_error,
)
_SAMPLES, _ROWS = 10, 500
_TWO_SIDED, _ONE_SIDED = 2.26, 1.92  # Student's quantiles for so few samples
_FEWEST_PEOPLE = 8


def margins_of_error(
    pairs: list[Pair], people: tuple[Ints, Ints], rng: np.random.Generator
) -> Mapping[str, float]:
    """Return half the width of each distance's 95% interval."""
    counts, sizes = np.array([own.max() + 1 for own in people]), np.array([*map(_size, people)])
    if counts.min() < _FEWEST_PEOPLE:
        return {}
    samples = []
    for _ in range(_SAMPLES):
        real, other = (
            np.flatnonzero(rng.permutation(own.max() + 1)[own] < size)
            for own, size in zip(people, sizes, strict=True)
        )
        samples.append([Pair(p.real[real], p.other[other], p.is_ordered) for p in pairs])
    scale = np.sqrt((1 / counts).sum() / (1 / sizes - 1 / counts).sum())
    return {
        name: float(_TWO_SIDED * scale * own.std(ddof=1)) for name, own in _each(samples).items()
    }


def limits(
    pairs: list[Pair], people: Ints, variance: float, rng: np.random.Generator
) -> Mapping[str, float]:
    """Return the distances that real rows seldom pass, from the pairs' real side.

    `variance` is the sum of one over the number of people, for each side that is a sample.
    """
    if people.max() + 1 < _FEWEST_PEOPLE:
        return {}
    size, samples = _size(people), []
    for _ in range(_SAMPLES):
        parts = rng.permutation(people.max() + 1)[people] // size
        samples.append([Pair(p.real[parts == 0], p.real[parts == 1], p.is_ordered) for p in pairs])
    scale = np.sqrt(variance * size / 2)
    return {
        name: float(scale * (own.mean() + _ONE_SIDED * own.std(ddof=1)))
        for name, own in _each(samples).items()
    }


def _size(people: Ints) -> int:
    """Return how many people a sample takes."""
    count = int(people.max()) + 1
    return max(1, min(count // 2, max(_ROWS * count // len(people), _FEWEST_PEOPLE)))


def _each(samples: list[list[Pair]]) -> dict[str, np.ndarray]:
    found = {f.__name__: [x for own in samples if (x := f(own)) is not None] for f in DISTANCES}
    return {name: np.minimum(own, 1e100) for name, own in found.items() if len(own) > 1}
