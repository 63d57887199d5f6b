"""A lower bound on the epsilon of differential privacy."""

from collections.abc import Sequence

import numpy as np

from tableleak.arrays import Bools, Floats
from tableleak.stats.intervals import beta_quantile

_CHOOSING_SHARE = 0.4


def epsilon_lower_bound(
    scores: Sequence[Floats],
    is_member: Bools,
    rng: np.random.Generator,
    delta: float = 1e-5,
    level: float = 0.95,
) -> float:
    """The epsilon below which these attacks refute a claim of (epsilon, delta) privacy.

    The attack, its direction and its threshold are chosen on one part of the rows, and its error
    rates get Clopper-Pearson bounds on the rest. Rows are taken as independent trials. A bound of 0
    confirms nothing: it only says that these attacks found nothing.
    """
    choosing = np.zeros(len(is_member), dtype=bool)
    for side in (np.flatnonzero(is_member), np.flatnonzero(~is_member)):
        choosing[rng.permutation(side)[: int(_CHOOSING_SHARE * len(side))]] = True
    if not (choosing & is_member).any() or not (choosing & ~is_member).any():
        return 0.0

    def bounds(values: Floats, positive: Bools, rows: Bools, bars: Floats) -> Floats:
        hit, false = np.sort(values[rows & positive]), np.sort(values[rows & ~positive])
        hits = len(hit) - np.searchsorted(hit, bars, "right").astype(np.float64)
        alarms = len(false) - np.searchsorted(false, bars, "right").astype(np.float64)
        tpr = beta_quantile(hits, len(hit) - hits + 1, (1 - level) / 2)
        fpr = beta_quantile(alarms + 1, len(false) - alarms, (1 + level) / 2)
        result: Floats = np.log(np.maximum(tpr - delta, 1e-300) / fpr)
        return result

    choices = []
    for values in (sign * each for each in scores for sign in (1, -1)):
        for positive in (is_member, ~is_member):
            false, hit = np.sort(values[choosing & ~positive]), np.sort(values[choosing & positive])
            edges = np.unique(false[-np.geomspace(1, len(false), 16).astype(np.int64)])
            # Midway to the next score above, so that a clean gap is still clean on fresh rows.
            following = hit[np.minimum(np.searchsorted(hit, edges, "right"), len(hit) - 1)]
            bars = (edges + np.maximum(edges, following)) / 2
            found = bounds(values, positive, choosing, bars)
            choices.append((found.max(), values, positive, bars[[found.argmax()]]))
    _, values, positive, bar = max(choices, key=lambda choice: choice[0])
    return max(0.0, float(bounds(values, positive, ~choosing, bar)[0]))
