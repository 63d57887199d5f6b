"""Checks that the holdout can be compared with the training rows at all."""

from collections.abc import Collection, Iterator, Sequence
from enum import IntEnum

import numpy as np
import pandas as pd
from scipy import special

from tableleak.arrays import Bools, Floats, Ints
from tableleak.auditing.findings import Check, Code
from tableleak.auditing.identifiers import people_on_both_sides
from tableleak.auditing.pool import Pool
from tableleak.schema import LeftOut, Tables
from tableleak.schema.features import Feature
from tableleak.stats.roc import ranks

# How often each check may fail for a split that was made at random.
_OVERLAP_LEVEL, _DRIFT_LEVEL, _PAIRS_LEVEL = 0.001, 0.01, 0.003
_SMALLEST_OVERLAP = 0.005  # of the smaller side; less hides no leak that the tolerances forbid
_SMALLEST_DRIFT = 0.02  # of the rows; less cannot carry an attack past its tolerance
_SMALLEST_PAIR_DRIFT = (
    0.06  # in a correlation, which moves about three times as far for as many rows
)
_COMMONEST = 0.8  # of the rows; products of rarer values have tails too heavy for the normal curve
_FEWEST_FOR_PAIRS = 50  # rows a side, under which a correlation's error is not normal either
_FEWEST_EXPECTED = 5  # rows in a bin, by the usual rule for Pearson's test
_EDGES = (0.01, 0.025, 0.05, 0.1, 0.2, 0.35, 0.5, 0.65, 0.8, 0.9, 0.95, 0.975, 0.99)


class Trust(IntEnum):
    """How far the holdout can stand for people whom the generator never saw."""

    NONE = 0
    PARTLY = 1
    """Members may stand out from an honest release too, so only clear copying proves a leak."""
    FULLY = 2


def holdout_trust(failed: Collection[str]) -> Trust:
    """Return the trust that is left after the checks with these codes have failed."""
    if Code.HOLDOUT in failed or Code.DRIFT_EVERYWHERE in failed:
        return Trust.NONE
    return Trust.PARTLY if Code.OVERLAP in failed or Code.DRIFT in failed else Trust.FULLY


def _kept_apart(keys: Ints, side: Bools, share: float) -> tuple[Ints, Bools, Floats]:
    """For each key that repeats: its count, whether it is all on one side, and that chance."""
    keys = pd.factorize(keys)[0]
    counts, inside = np.bincount(keys), np.bincount(keys, side)
    counts, inside = counts[counts > 1], inside[counts > 1]
    return counts, (inside == 0) | (inside == counts), share**counts + (1 - share) ** counts


def overlaps(keys: Ints, side: Bools) -> bool:
    """Whether equal rows lie on both sides more often than a random split would put them there."""
    _, apart, chances = _kept_apart(keys, side, side.mean())
    if chances.sum() - apart.sum() < _SMALLEST_OVERLAP * min(side.sum(), (~side).sum()):
        return False
    return bool(special.bdtr(apart.sum(), len(chances), chances.mean()) < _OVERLAP_LEVEL)


def check_overlap(pool: Pool, keys: Ints, grouped: bool) -> tuple[Check, Pool]:
    """Count the holdout rows that the generator saw, and return the pool without them."""
    unit, known = "people", np.isin(pool.person, pool.person[pool.is_member]) & ~pool.is_member
    if not (grouped and known.any()):
        unit, known = "rows", np.isin(keys, keys[pool.is_member]) & ~pool.is_member
        known &= overlaps(keys, pool.is_member)
    return Check(Code.OVERLAP, int(known.sum()), unit), pool.keep(~known)


def check_roles(tables: Tables, sides: Sequence[Ints] = ()) -> Iterator[Check]:
    """Yield the columns that may name people whom the split and the audit take for rows."""
    unsure = [c.name for c in tables.schema if not c.is_certain and c.left_out != LeftOut.IGNORED]
    yield from (Check(Code.ROLE, 1, columns=[name]) for name in unsure)
    # A holdout of other rows of the same people says nothing about people left out.
    for column in people_on_both_sides(tables, sides) if tables.group is None else ():
        if column.name not in unsure:
            yield Check(Code.PEOPLE, 1, columns=[column.name])


def drifted_columns(features: Sequence[Feature], pool: Pool, keys: Ints) -> list[str]:
    """Return the columns in which the holdout is not like the training rows."""
    rows, side = pool.rows[pool.first_rows], pool.member_people
    # Duplicate rows that were kept on one side are no drift.
    once = ~pd.Index(keys[rows]).duplicated()
    share = side[once].mean()
    p_values = {
        f.name: [
            *_drift_p_values(f, rows, side),
            apart_p_value(f.codes[rows[once]], side[once], share),
        ]
        for f in features
    }
    level = _DRIFT_LEVEL / max(1, sum(map(len, p_values.values())))
    drifted = {name for name, own in p_values.items() if min(own) < level}
    drifted |= _drifted_together([f for f in features if f.name not in drifted], rows, side)
    return [name for name in p_values if name in drifted]


def _drifted_together(features: Sequence[Feature], rows: Ints, side: Bools) -> set[str]:
    """Return the columns of each pair whose correlation differs between the two sides."""
    varied = [f for f in features if np.bincount(f.codes[rows]).max() < _COMMONEST * len(rows)]
    if len(varied) < 2 or min(side.sum(), (~side).sum()) < _FEWEST_FOR_PAIRS:
        return set()
    placed = np.column_stack([ranks(f.codes[rows]) for f in varied]).astype(np.float32)
    placed = (placed - placed.mean(axis=0)) / placed.std(axis=0)
    ours, theirs = (placed[s].T @ placed[s] / s.sum() for s in (side, ~side))
    mean = side.mean() * ours + (1 - side.mean()) * theirs
    variance = (placed**2).T @ placed**2 / len(rows) - mean**2
    error = np.sqrt(np.maximum(variance, 1e-9) * (1 / side.sum() + 1 / (~side).sum()))
    bar = -special.ndtri(_PAIRS_LEVEL / (len(varied) * (len(varied) - 1)))
    differs = np.triu(np.abs(ours - theirs) > np.maximum(bar * error, _SMALLEST_PAIR_DRIFT), 1)
    return {varied[i].name for i in np.flatnonzero((differs | differs.T).any(axis=0))}


def _drift_p_values(feature: Feature, rows: Ints, side: Bools) -> list[float]:
    codes = feature.codes[rows]
    if feature.units is None:
        return [_bin_test(codes, side)]
    placed = ranks(codes)
    bins = np.where(feature.blank[rows], len(_EDGES) + 1, np.digitize(placed, _EDGES))
    last_digit = np.nan_to_num(feature.units[codes] % 10).astype(np.int64)  # another precision
    return [_rank_test(placed, side), _bin_test(bins, side), _bin_test(last_digit, side)]


def apart_p_value(codes: Ints, side: Bools, share: float) -> float:
    """Test whether each side has values of its own, as when the holdout's fall off the usual grid.

    `share` is the chance that a row is on the marked side.
    """
    counts, apart, chances = _kept_apart(codes, side, share)
    if counts @ (apart - chances) <= _SMALLEST_DRIFT * len(codes):
        return 1.0
    return float(special.bdtrc(apart.sum() - 1, len(chances), chances.mean()))


def _rank_test(placed: Floats, side: Bools) -> float:
    gap = abs(placed[side].mean() - placed[~side].mean())
    error = placed.std() * (1 / side.sum() + 1 / (~side).sum()) ** 0.5
    return float(2 * special.ndtr(-gap / error)) if gap > _SMALLEST_DRIFT else 1.0


def _bin_test(bins: Ints, side: Bools) -> float:
    """Pearson's test, with the bins that are too small for it taken together."""
    least = _FEWEST_EXPECTED / min(side.mean(), 1 - side.mean())
    bins = np.where(np.bincount(bins)[bins] < least, 0, bins + 1)
    total, inside = np.bincount(bins), np.bincount(bins, side)
    total, inside, share = total[total >= least], inside[total >= least], side.mean()
    moved = np.abs(inside / side.sum() - (total - inside) / (~side).sum()).sum() / 2
    if len(total) < 2 or moved <= _SMALLEST_DRIFT:
        return 1.0
    statistic = ((inside - total * share) ** 2 / (total * share * (1 - share))).sum()
    return float(special.chdtrc(len(total) - 1, statistic))
