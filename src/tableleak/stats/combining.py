"""One score for each person from the scores of their rows."""

import numpy as np
from scipy import special

from tableleak.arrays import Floats, Ints
from tableleak.stats.roc import ranks


def by_person(scores: Floats, person: Ints) -> Floats:
    """Return how surprising each person's scores are, for a person with so many rows.

    Several high scores add up by Fisher's method, and one very high score counts by Sidak's. Rows
    of one person tend to score alike, so they count as fewer. `person` runs from 0 without gaps.
    """
    sizes = np.bincount(person)
    if len(sizes) == len(scores):
        return scores[np.argsort(person)]
    surprise = -np.log1p(-ranks(scores))
    centred = surprise - surprise.mean()
    products = (np.bincount(person, centred) ** 2 - np.bincount(person, centred**2)) / sizes
    alike = np.clip(products.sum() / (sizes - 1).sum() / (centred.var() + 1e-12), 0, 1)
    effective = sizes / (1 + (sizes - 1) * alike)
    added = special.gammaincc(effective, effective * np.bincount(person, surprise) / sizes)
    highest = np.zeros(len(sizes))
    np.maximum.at(highest, person, surprise)
    alone = -np.expm1(sizes ** (1 - alike**2) * np.log1p(-np.exp(-highest)))
    combined: Floats = -np.log(np.minimum(added, alone) + 1e-300)
    return combined
