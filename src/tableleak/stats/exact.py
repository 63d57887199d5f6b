"""One-sided tests of one list of scores, exact if the labels are exchangeable. None is adjusted."""

import numpy as np
from scipy import special

from tableleak.arrays import Bools, Floats, Ints
from tableleak.kernels.rank_sums import share_of_orders

_SMALL = 40  # people on the smaller side, up to which the normal curve is far too cautious


def log_choose(total: Floats | Ints | int, chosen: Floats | Ints | int) -> Floats:
    result: Floats = -np.log1p(total) - special.betaln(np.subtract(total, chosen) + 1, chosen + 1)
    return result


def wins_p_values(members: Floats, others: Floats, wins: Floats) -> Floats:
    """Return the Mann-Whitney p-value for each count of pairs that members win, without ties."""
    pairs = members * others
    z = (wins - 0.5 - pairs / 2) / np.sqrt(np.maximum(pairs * (members + others + 1) / 12, 1e-9))
    p_values: Floats = special.ndtr(-z)
    fewer, more = np.minimum(members, others), np.maximum(members, others)
    for i in np.flatnonzero((z > 2.5) & (fewer <= _SMALL) & (pairs < 1e6)):
        p_values[i] = share_of_orders(int(fewer[i]), int(more[i]), int(pairs[i] - wins[i]))
    return p_values


def top_counts(scores: Floats, is_member: Bools, sizes: Ints) -> tuple[Ints, Ints]:
    """Count the members and the others who score at least as high as those in these places."""
    bars = np.sort(scores)[::-1][np.minimum(sizes, len(scores)) - 1]
    ours, theirs = (np.sort(scores[side]) for side in (is_member, ~is_member))
    return len(ours) - ours.searchsorted(bars), len(theirs) - theirs.searchsorted(bars)


def top_p_value(hits: int, false: int, members: int, others: int) -> float:
    """Return the chance that `hits + false` random people include no more than `false` others."""
    accused = hits + false
    counts = np.arange(max(0, accused - members), false + 1)
    ways = log_choose(others, counts) + log_choose(members, accused - counts)
    return float(min(1.0, np.exp(ways - log_choose(members + others, accused)).sum()))
