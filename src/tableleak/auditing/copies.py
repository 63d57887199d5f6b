"""Counting matches against the holdout, and against how often real rows coincide."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple, Self

import numpy as np
import pandas as pd
from scipy import special

from tableleak.arrays import Bools, Floats, Ints
from tableleak.auditing.figures import CopyCount
from tableleak.auditing.findings import Tolerance, adjusted
from tableleak.auditing.matching import Matches
from tableleak.auditing.pool import Pool
from tableleak.schema.features import Feature
from tableleak.stats.intervals import Estimate, difference, proportion
from tableleak.stats.permutation import adjusted_p_values, strength

_PLANTED_SHARES = (0.0001, 0.0002, 0.0005, 0.001, 0.002, 0.005, 0.01, 0.02, 0.05, 0.1, 0.2, 0.5, 1)
_PLANTINGS, _CAUGHT = 10, 9
_FAR_MORE = 10  # times a row's real share; resampling alone does not repeat a row so often
_REPEAT_LEVEL = 0.005  # how often chance may make some row look repeated
_FEWEST_PAIRS = 10  # fewer that agree in all columns but one may be a record that was entered twice


class MatchRate(NamedTuple):
    """How many real rows were matched, in so many pairs of a real and a synthetic row."""

    matches: float = 0.0
    pairs: float = 0.0

    @classmethod
    def of(cls, way: Matches, side: Bools, release_rows: int) -> Self:
        weights = way.weight[side]
        return cls(float(weights @ way.matched[side]), float(weights.sum()) * release_rows)

    @classmethod
    def total(cls, rates: Iterable["MatchRate"]) -> Self:
        return cls(*map(sum, zip(*rates, strict=True)))


def coincidence(features: Sequence[Feature], rows: Ints) -> float:
    """Return the chance that two people have equal rows, though it may be too small to be seen.

    It is the chance that they agree in the most varied column, times that for all the others.
    """

    def equal_pairs(codes: Ints) -> float:
        counts = np.unique(codes, return_counts=True)[1].astype(float)
        return float(counts @ (counts - 1) / 2)

    if len(features) < 2:
        return 0.0
    finest, *others = sorted((feature.codes[rows] for feature in features), key=equal_pairs)
    joined = pd.DataFrame(np.column_stack(others)).groupby([*range(len(others))]).ngroup()
    agreeing, pairs = equal_pairs(joined.to_numpy()), len(rows) * (len(rows) - 1) / 2
    return agreeing * equal_pairs(finest) / pairs**2 if agreeing >= _FEWEST_PAIRS else 0.0


def copy_p_values(
    ways: Sequence[Matches], pool: Pool, level: float, rng: np.random.Generator
) -> Sequence[float | None]:
    """Return each way's adjusted p-value against the non-members, if there are any."""
    if not (pool.has_holdout and ways):
        return [None] * len(ways)
    weights = np.column_stack([pool.mean(way.weight * way.matched) for way in ways])
    found = adjusted_p_values(weights, pool.member_people, rng, level, pool.refit)
    return [adjusted(p, level) for p in found]


def _rate(hits: Floats, weight: Floats, side: Bools) -> Estimate:
    """A weighted rate, with the interval of as many plain trials as are equally precise (Kish)."""
    total = weight[side].sum()
    if not total:
        return proportion(0, 0)
    trials = total**2 / (weight[side] ** 2).sum()
    return proportion(min(1.0, hits[side].sum() / total) * trials, trials)


def count_matches(
    way: Matches, pool: Pool, release_rows: int, tolerance: Tolerance, p: float | None
) -> CopyCount:
    """Return the figures of one way of matching, whose p-value has been worked out."""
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
    ours = _rate(hits, weight, members)
    theirs = _rate(hits, weight, ~members) if pool.has_holdout else None
    return CopyCount(
        train_matched=distinct(pool.is_member),
        train_rate=ours,
        holdout_matched=distinct(~pool.is_member),
        holdout_rate=theirs,
        p=p,
        excess_bound=difference(ours, theirs, tolerance.copies).high if theirs else None,
        coinciding=int(way.coincides.sum()),
        chance_p=chance(pool.is_member, tolerance.copies),
        pooled_chance_p=chance(everyone, 1) if crowded else 1.0,
    )


def repeated_rows(close: Matches, pool: Pool, release_rows: int) -> int:
    """Count the distinct training rows that the release has far more often than real rows do."""
    if close.times is None:
        return 0
    real, made = np.rint(1 / close.weight).astype(np.int64), close.times
    is_often = made / release_rows > _FAR_MORE * real / len(pool)
    chances = special.bdtrc(made - 1, made + real, release_rows / (release_rows + len(pool)))
    is_repeated = is_often & (chances < _REPEAT_LEVEL / close.weight.sum()) & pool.is_member
    return len(np.unique(close.source[is_repeated]))


def smallest_share_caught(
    ways: Sequence[Matches],
    keys: Ints,
    pool: Pool,
    release_rows: int,
    level: float,
    tolerance: Tolerance,
    rng: np.random.Generator,
) -> float | None:
    """The smallest share of the release that is a leak in 9 of 10 plantings of verbatim copies.

    Planted rows are judged by the exact counts `ways` alone, each at this `level`. Bonferroni's
    is stricter than the audit's own. Equal rows of the pool have equal `keys`.
    """
    keys = np.unique(keys, return_inverse=True)[1]
    critical = -special.ndtri(level)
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
        if count > 0 and caught(count) and sum(caught(count) for _ in range(_PLANTINGS)) >= _CAUGHT:
            return float(share)
    return None
