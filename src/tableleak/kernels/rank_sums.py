"""The Mann-Whitney statistic within many groups at once, and its exact distribution."""

import numpy as np

from tableleak.arrays import Bools, Floats, Ints
from tableleak.kernels.blocks import kernel


@kernel
def group_wins(groups: Ints, count: int, rising: Ints, is_member: Bools) -> Floats:
    """Return each group's members, its others, and the pairs of them in which the member wins.

    `groups` has a row for each way of grouping the people, with -1 for those in no group. `rising`
    lists the people from the lowest score up.
    """
    totals = np.zeros((3, count + 1))
    for own in groups:
        for person in rising:
            if is_member[person]:
                totals[0, own[person]] += 1
                totals[2, own[person]] += totals[1, own[person]]
            else:
                totals[1, own[person]] += 1
    return totals[:, :count]


@kernel
def share_of_orders(fewer: int, more: int, losses: int) -> float:
    """Return the share of all orders of two samples in which one loses at most so many pairs."""
    counts = np.zeros(losses + 1)  # the coefficients of a Gaussian binomial, over their total
    counts[0] = 1
    for i in range(1, fewer + 1):
        for k in range(losses, more + i - 1, -1):
            counts[k] -= counts[k - more - i]
        for k in range(i, losses + 1):
            counts[k] += counts[k - i]
        counts *= i / (more + i)
    return float(counts.sum())
