"""Rules that one column is at least another, or at least the sum of several."""

from collections.abc import Collection, Iterator

import numpy as np

from tableleak.arrays import Bools, Floats
from tableleak.defenses.rules.base import SLIPS, SUPPORT, Columns, Rule, Settled, whole_days

_GLANCE = 200  # rows looked at first, which is enough to dismiss nearly every pair of columns
_MOST_PARTS = 8


class Ordering(Rule, frozen=True):
    """The sum of `lower` never exceeds `upper`; if `strict`, it never equals it either."""

    lower: tuple[str, ...]
    upper: str
    strict: bool = False
    by_day: bool = False
    """Whether a time is set against a date, so that only its day counts."""

    @property
    def names(self) -> tuple[str, ...]:
        return *self.lower, self.upper

    def floor(self, columns: Columns) -> Floats:
        """Return the least that `upper` may be in each row."""
        total: Floats = np.sum([columns[name] for name in self.lower], axis=0)
        return whole_days(total) if self.by_day else total

    def gap(self, columns: Columns) -> Floats:
        """Return how far `upper` lies above its floor, without the error of adding floats."""
        upper, floor = columns[self.upper], self.floor(columns)
        is_level = np.abs(upper - floor) <= (len(self.lower) > 1) * 1e-12 * np.abs(upper)
        return np.where(is_level, 0, upper - floor)

    def broken(self, columns: Columns) -> Bools:
        return self.gap(columns) <= 0 if self.strict else self.gap(columns) < 0

    def mend(self, columns: Columns, settled: Settled, rng: np.random.Generator) -> None:
        """Raise the upper cell or else lower the other, to the nearest value of its column."""
        upper, lower = columns[self.upper], columns[self.lower[0]]
        self._move(upper, self.floor(columns), self.broken(columns) & ~settled[self.upper], 1)
        rows = self.broken(columns) & ~settled[self.lower[0]]
        self._move(
            lower, upper - self.floor(columns) + lower if self.lower[1:] else upper, rows, -1
        )

    def _move(self, moved: Floats, bound: Floats, rows: Bools, sign: int) -> None:
        if rows.any():
            held = np.sort(sign * moved[~np.isnan(moved)])
            at = np.searchsorted(held, sign * bound[rows], "right" if self.strict else "left")
            moved[rows] = sign * held[np.minimum(at, len(held) - 1)]


def is_by_day(columns: Columns, lower: str, upper: str) -> bool:
    """Tell whether, of two columns of dates, only the lower has a time of day."""
    timed = [(columns[name] > whole_days(columns[name])).any() for name in (lower, upper)]
    return bool(timed[0] and not timed[1])


def find_orderings(columns: Columns, *, dates: bool) -> Iterator[Ordering]:
    """Yield the orderings that the columns' ranges do not ensure, from the lowest column up."""
    names = [name for name, values in columns.items() if not np.isnan(values).all()]
    names.sort(key=lambda name: float(np.nanmean(columns[name])))
    glance = np.array([columns[name][:_GLANCE] for name in names])
    glance = whole_days(glance) if dates else glance
    found = set()
    for i, lower in enumerate(names):
        for j in np.flatnonzero((glance[i] > glance).mean(axis=1) <= 3 * SLIPS).tolist():
            if i == j or (j, i) in found:
                continue
            rule = Ordering((lower,), names[j])
            if dates and is_by_day(columns, lower, names[j]):
                is_before = Ordering((lower,), names[j], strict=True).broken(columns).any()
                rule = Ordering((lower,), names[j], by_day=bool(is_before))
            if _holds(rule, columns):
                found.add((i, j))
                yield Ordering(
                    rule.lower, rule.upper, not (rule.gap(columns) == 0).any(), rule.by_day
                )


def _holds(rule: Ordering, columns: Columns) -> bool:
    """Tell whether chance would break an ordering, and only a generator's slips do.

    A tail that merely crosses zero thins out slowly. A rule has many rows right at its edge.
    """
    gap = rule.gap(columns)
    known = ~np.isnan(gap)
    gap, upper = gap[known], np.sort(columns[rule.upper][known])
    slips = int((gap < 0).sum())
    if len(gap) < SUPPORT or slips > SLIPS * len(gap):
        return False
    chance = np.searchsorted(upper, rule.floor(columns)[known]).sum() / len(gap)
    if not slips:
        return bool(chance >= min(1, len(gap) / 1000))
    if min(len(np.unique(columns[name][known])) for name in rule.names) <= SUPPORT:
        return False  # among so few values, every row is at the edge
    at_edge = ((gap >= 0) & (gap <= -np.median(gap[gap < 0]))).sum()
    return bool(chance >= SUPPORT * slips and at_edge >= 4 * slips + 5)


def with_parts(rule: Ordering, columns: Columns, amounts: Collection[str]) -> Ordering:
    """Return an ordering with all the further `amounts` that its upper column covers too."""
    while len(rule.lower) < _MOST_PARTS:
        wider = [Ordering((*rule.lower, n), rule.upper) for n in amounts if n not in rule.names]
        known = (~np.isnan(rule.gap(columns))).sum()
        spreads = {
            other: float(np.nanvar(gap))
            for other in wider
            if ((gap := other.gap(columns)) >= 0).sum() >= (1 - SLIPS) * known
        }
        best = min(spreads, key=spreads.__getitem__, default=None)
        if (
            not best
            or spreads[best] > 0.8 * np.nanvar(rule.gap(columns))
            or not _holds(best, columns)
        ):
            break
        rule = best
    return rule
