"""Single people: synthetic rows that hit the highest or lowest values that only one person has.

A handful of people is too few for any test on labels. So each hit is set against how densely real
and synthetic values lie round it, which can rule out a pass and cannot prove a leak.
"""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy import special

from tableleak.arrays import Floats, Ints
from tableleak.auditing.findings import Check, Code
from tableleak.auditing.matching import row_keys
from tableleak.auditing.pool import Pool
from tableleak.auditing.pooling import OFTEN, habitual
from tableleak.auditing.protocol import Ledger, Test
from tableleak.auditing.views import TableView
from tableleak.schema.features import Feature

_OUTERMOST = 12  # distinct values at each end of a column
_FEWEST_VALUES = 50
_NEIGHBOURS = 3  # values that show how densely a tail is filled
_TIES = 3  # tied values that show how coarse a column is
_NEAR = 0.5  # the chance of a hit up to which the row's other columns are compared too
_TWIN = 0.01  # of the people may be as near in the other columns as a twin is
_GLANCE, _MOST_ROWS, _MOST_COLUMNS = 100, 10_000, 40
_LEVEL = 0.003  # of each count of hits, by chances that are cautious themselves


class Singled(NamedTuple):
    people: int
    columns: list[str]


class Extremes(Test[TableView, Singled]):
    view = TableView

    def observe(self, view: TableView) -> Singled:
        if not view.features:
            return Singled(0, [])
        return exposed_extremes(view.features, view.pool, view.synthetic)

    def judge(self, seen: Sequence[Singled], level: float, ledger: Ledger) -> Iterator[Check]:
        if people := int(np.quantile([each.people for each in seen], 1 - OFTEN, method="lower")):
            columns = [each.columns for each in seen]
            yield Check(Code.EXTREMES, people, columns=habitual(columns) or max(columns, key=len))


def exposed_extremes(features: Sequence[Feature], pool: Pool, synthetic: Ints) -> Singled:
    """Return how many members are hit more closely than chance and the non-members explain."""
    others = _OtherColumns(features, pool)
    ends = [
        (places, chances, np.full(len(places), column))
        for column, feature in enumerate(features)
        for places, chances in _column_chances(feature, pool, synthetic, others)
    ]
    if not ends:
        return Singled(0, [])
    places, chances, columns = map(np.concatenate, zip(*ends, strict=True))
    order = np.argsort(chances, kind="stable")
    places, chances, columns = places[order], chances[order], columns[order]
    is_member, is_first = pool.is_member[places], ~pd.Index(pool.person[places]).duplicated()
    ours, theirs = chances[is_member & is_first][:_OUTERMOST], chances[~is_member & is_first]
    rates = np.maximum(ours, theirs.searchsorted(ours, "right") / max((~is_member).sum(), 1))
    p_values = special.bdtrc(np.arange(len(ours)), int(is_member.sum()), np.minimum(rates, 1))
    if p_values.min(initial=1) > _LEVEL:
        return Singled(0, [])
    count = int(p_values.argmin()) + 1
    hit = dict.fromkeys(columns[is_member & is_first][:count].tolist())
    return Singled(count, [features[column].name for column in hit])


def _column_chances(
    feature: Feature, pool: Pool, synthetic: Ints, others: "_OtherColumns"
) -> Iterator[tuple[Ints, Floats]]:
    """Yield for each end the rows with a value of their own, and the chance of so close a hit."""
    if feature.units is None or len(feature.units) < _FEWEST_VALUES:
        return
    places: Ints = np.flatnonzero(~feature.blank[pool.rows])
    codes, filled = feature.codes[pool.rows[places]], synthetic[~feature.blank[synthetic]]
    if len(pool.first_rows) < len(pool):
        once = ~pd.Index(codes * len(pool) + pool.person[places]).duplicated()
        places, codes = places[once], codes[once]
    present, holders, places = _distinct(codes, places)
    made, _, rows = _distinct(feature.codes[filled], filled)
    if len(present) < _FEWEST_VALUES or len(made) <= _NEIGHBOURS:
        return
    ratio = len(filled) / len(codes)
    for step in (1, -1):
        values, counts = feature.units[present][::step], holders[::step]
        outer, owners = values[:_OUTERMOST], places[::step][:_OUTERMOST]
        nearest, gaps = _nearest(feature.units[made], outer)
        real_gaps = np.sort(np.abs(values[: 2 * _OUTERMOST] - outer[:, None]))[:, _NEIGHBOURS]
        density = _NEIGHBOURS * np.maximum(ratio / real_gaps, 1 / gaps[:, _NEIGHBOURS])
        grain = np.maximum(_roundness(outer), _coarseness(values, counts))
        chances = (gaps[:, 0] + grain / 2) * density
        is_own = counts[:_OUTERMOST] == 1
        for at in np.flatnonzero(is_own & (chances < _NEAR)):
            row = rows[nearest[at]]
            both = chances[at] * (rest := others.chance(feature, owners[at], row, owners))
            # The product of two chances is small more often than either is.
            chances[at] = 2 * min(chances[at], both * (1 + np.log(_NEAR / both)))
            # Where real rows have twins, so may a synthetic row be one by chance.
            chances[at] = max(chances[at], ratio * others.twins * (rest < _TWIN))
        twins = ratio * np.mean(counts[: 3 * _OUTERMOST] > 1)
        yield owners[is_own], np.clip(chances[is_own], min(twins, 1), 1)


def _distinct(codes: Ints, rows: Ints) -> tuple[Ints, Ints, Ints]:
    """Return the codes in rising order, how often each occurs, and one of the rows with each."""
    counts = np.bincount(codes)
    present, holder = np.flatnonzero(counts), np.zeros(len(counts), np.int64)
    holder[codes] = rows
    return present, counts[present], holder[present]


def _nearest(made: Floats, values: Floats) -> tuple[Ints, Floats]:
    """Return the place of the nearest of some rising values, and the gaps to the nearest few."""
    around = made.searchsorted(values)[:, None] + np.arange(-_NEIGHBOURS - 1, _NEIGHBOURS + 1)
    gaps = np.abs(made.take(around, mode="clip") - values[:, None])
    gaps[(around < 0) | (around >= len(made))] = np.inf
    return around[np.arange(len(values)), gaps.argmin(axis=1)], np.sort(gaps)


def _roundness(units: Floats) -> Floats:
    """Return the largest power of ten that divides each value, since anybody may hit 50,000."""
    powers = 10.0 ** np.arange(16)
    steps: Floats = np.where(units[:, None] % powers == 0, powers, 1).max(axis=1)
    return steps


def _coarseness(values: Floats, counts: Ints) -> float:
    """Return the step of a grid on which real values would tie as soon as they do."""
    tied = np.flatnonzero(counts > 1)
    last = max(_OUTERMOST, tied[_TIES - 1] if len(tied) >= _TIES else len(values) - 1)
    spacing = np.abs(np.diff(values[last // 2 : last + 1]))
    return float(2 * (1 + min(len(tied), _TIES)) / last * np.median(spacing))


class _OtherColumns:
    """Tells how near a synthetic row comes to a real one in all columns but one."""

    def __init__(self, features: Sequence[Feature], pool: Pool) -> None:
        self.features = sorted(features, key=lambda f: -f.codes.max())[:_MOST_COLUMNS]
        self.pool, self.sample = pool, pool.first_rows[:_MOST_ROWS]
        keys = row_keys(features, len(features[0].codes))[pool.rows[pool.first_rows]]
        self.twins = float(pd.Index(keys).duplicated(keep=False).mean())
        self.is_ordered = np.array([f.is_ordered for f in self.features])
        self.placed, self.shares = np.zeros((2, len(features[0].codes), len(self.features)), "f")
        for column, feature in enumerate(self.features):
            counts = np.bincount(feature.codes[pool.rows], minlength=feature.codes.max() + 1) + 1e-3
            self.placed[:, column] = ((np.cumsum(counts) - counts / 2) / len(pool))[feature.codes]
            self.shares[:, column] = (counts / len(pool))[feature.codes]

    def chance(self, without: Feature, place: int, synthetic: int, alike: Ints) -> float:
        """Return the share of people who are as near to the pool's row `place` as a synthetic one.

        It is raised as far as the rows `alike`, which are as extreme, are nearer than most.
        """
        pool, used = self.pool, np.array([f is not without for f in self.features])
        own = pool.rows[place]

        def apart(rows: Ints) -> Floats:
            gaps = np.abs(self.placed[rows] - self.placed[own])
            gaps = np.where(self.is_ordered, 2 * gaps, gaps > 0) + self.shares[own]
            logs: Floats = np.log(np.minimum(gaps, 1)) @ used
            return logs

        bar = apart(np.array([synthetic]))[0] + 1e-4
        if (apart(pool.rows[self.sample[:_GLANCE]]) <= bar).sum() > 1:
            return 1.0
        usual, near = (
            np.sort(apart(pool.rows[rows[pool.person[rows] != pool.person[place]]]))
            for rows in (self.sample, alike)
        )
        if len(near) < 2:
            return 1.0
        share, second = (usual.searchsorted([bar, near[1]], "right") + 1) / (len(usual) + 1)
        return float(min(1, share * max(1, 2 / len(near) / second)))
