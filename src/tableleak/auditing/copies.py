"""Counting matches against the holdout, and against how often real rows coincide."""

from collections.abc import Sequence

import numpy as np
from scipy import special

from tableleak.arrays import Bools, Floats, Ints
from tableleak.auditing.figures import CopyCount
from tableleak.auditing.findings import ALPHA, Tolerance
from tableleak.auditing.matching import Matches
from tableleak.auditing.pool import Pool
from tableleak.stats.intervals import Estimate, difference, proportion
from tableleak.stats.permutation import adjusted_p_values, strength

FAMILIES = 2
"""Copies are tested on all rows and attacks on theirs, each family at half the level."""

_PLANTED_SHARES = (0.0001, 0.0002, 0.0005, 0.001, 0.002, 0.005, 0.01, 0.02, 0.05, 0.1, 0.2, 0.5, 1)
_PLANTINGS = 10


def count_copies(
    ways: Sequence[Matches],
    pool: Pool,
    release_rows: int,
    tolerance: Tolerance,
    rng: np.random.Generator,
) -> list[CopyCount]:
    p_values: list[float | None] = [None] * len(ways)
    if pool.has_holdout and ways:
        weights = np.column_stack([pool.mean(way.weight * way.matched) for way in ways])
        adjusted = adjusted_p_values(weights, pool.member_people, rng)
        p_values = np.minimum(1, FAMILIES * adjusted).tolist()
    pairs = zip(ways, p_values, strict=True)
    return [_count(way, pool, release_rows, tolerance, p) for way, p in pairs]


def _rate(hits: Floats, weight: Floats, side: Bools, level: float = 0.95) -> Estimate:
    """A weighted rate, with the interval of as many plain trials as would be equally precise."""
    total = weight[side].sum()
    if not total:
        return proportion(0, 0)
    trials = total**2 / (weight[side] ** 2).sum()
    return proportion(min(1.0, hits[side].sum() / total) * trials, trials, level)


def _count(
    way: Matches, pool: Pool, release_rows: int, tolerance: Tolerance, p: float | None
) -> CopyCount:
    hits, weight, members = (
        pool.mean(way.weight * way.matched),
        pool.mean(way.weight),
        pool.member_people,
    )
    counted = way.matched & (way.weight > 0)

    def distinct(side: Bools) -> int:
        return int(np.ceil(way.weight[counted & side].sum() - 1e-9))

    def chance(side: Bools, factor: float) -> float:
        """An honest synthetic row matches a real one as often as a real row matches another."""
        copies = len(np.unique(way.source[counted & side]))
        pairs = int(np.ceil(way.coincides[side].sum() / 2))
        share = factor * release_rows / (factor * release_rows + side.sum() / 2)
        return float(special.bdtrc(copies - 1, copies + pairs, share)) if copies else 1.0

    everyone = np.ones(len(pool), dtype=bool)
    expected = way.coincides.mean() * release_rows
    crowded = len(np.unique(way.source[counted])) > tolerance.copies * expected
    excess = None
    if pool.has_holdout:
        bounds = _rate(hits, weight, members, 0.9), _rate(hits, weight, ~members, 0.9)
        excess = difference(*bounds, tolerance.copies).high
    return CopyCount(
        train_matched=distinct(pool.is_member),
        train_rate=_rate(hits, weight, members),
        holdout_matched=distinct(~pool.is_member),
        holdout_rate=_rate(hits, weight, ~members) if pool.has_holdout else None,
        p=p,
        excess_bound=excess,
        coinciding=int(way.coincides.sum()),
        chance_p=chance(pool.is_member, tolerance.copies),
        pooled_chance_p=chance(everyone, 1) if crowded else 1.0,
    )


def smallest_share_caught(
    ways: Sequence[Matches],
    keys: Ints,
    pool: Pool,
    release_rows: int,
    tests: int,
    tolerance: Tolerance,
    rng: np.random.Generator,
) -> float | None:
    """The smallest share of the release that is a leak in 9 of 10 plantings of verbatim copies.

    Planted rows are judged by the exact counts `ways` alone, at Bonferroni's level for `tests`
    tests, which is stricter than the audit's. Equal rows of the pool have equal `keys`.
    """
    keys = np.unique(keys, return_inverse=True)[1]
    critical = -special.ndtri(ALPHA / FAMILIES / tests)
    members, train = pool.member_people, np.flatnonzero(pool.is_member)
    weights = [pool.mean(way.weight) for way in ways]

    # Copies that the release has already are part of the share.
    exact = ways[0].weight * ways[0].matched
    present = max(0, round(exact[train].sum() - exact[~pool.is_member].mean() * len(train)))

    def caught(count: int) -> bool:
        planted = np.zeros(len(keys), dtype=bool)
        planted[keys[rng.choice(train, min(count, len(train)), replace=False)]] = True
        for way, weight in zip(ways, weights, strict=True):
            hits = pool.mean(way.weight * (way.matched | planted[keys]))
            ours, theirs = (hits[s].sum() / max(weight[s].sum(), 1e-9) for s in (members, ~members))
            z = strength(hits[:, None], hits[members].sum(keepdims=True), int(members.sum()))
            if z[0] > critical and ours > tolerance.copies * theirs:
                return True
        return False

    for share in _PLANTED_SHARES:
        count = int(share * release_rows) - present
        if count > 0 and caught(count) and sum(caught(count) for _ in range(_PLANTINGS)) >= 9:
            return float(share)
    return None
