"""Rules that hold in every row of a table, and that new rows must keep."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from tableleak.arrays import Bools, Floats, Ints

_GLANCE = 200  # rows looked at first, which is enough to dismiss nearly every pair of columns
_SUPPORT = 10  # a rule that fewer rows bear out is chance
_CHANCE = 1e-4


class Ordering(NamedTuple):
    """`lower` never exceeds `upper`; if `strict`, it never equals it either."""

    lower: str
    upper: str
    strict: bool

    def broken(self, columns: Mapping[str, Floats]) -> Bools:
        exceeds = np.greater_equal if self.strict else np.greater
        return exceeds(columns[self.lower], columns[self.upper])


def find_orderings(columns: Mapping[str, Floats]) -> list[Ordering]:
    """The orderings that the columns' ranges do not already ensure, from the lowest column up."""
    names = [name for name, values in columns.items() if not np.isnan(values).all()]
    names.sort(key=lambda name: float(np.nanmean(columns[name])))
    glance = np.array([columns[name][:_GLANCE] for name in names])
    least = [np.nanmin(columns[name]) for name in names]
    found: dict[tuple[int, int], Ordering] = {}
    for i, lower in enumerate(names):
        overlaps = np.less_equal(least, np.nanmax(columns[lower]))
        for j in np.flatnonzero(~(glance[i] > glance).any(axis=1) & overlaps).tolist():
            gap = columns[names[j]] - columns[lower]
            gap = gap[~np.isnan(gap)]
            if i != j and (j, i) not in found and len(gap) >= _SUPPORT and gap.min() >= 0:
                found[i, j] = Ordering(lower, names[j], bool(gap.min() > 0))
    return list(found.values())


def keep_orderings(
    columns: dict[str, Floats], orderings: list[Ordering], rng: np.random.Generator
) -> None:
    """Mend the rows that break an ordering, with values that their columns already hold."""
    for rule in orderings:
        _move(columns, rule, rule.upper, rule.lower, 1)
    for rule in reversed(orderings):
        _move(columns, rule, rule.lower, rule.upper, -1)
    if not orderings:
        return
    broken = np.any([rule.broken(columns) for rule in orderings], axis=0)
    if broken.any() and not broken.all():  # no value fits: take another new row's
        others = rng.choice(np.flatnonzero(~broken), broken.sum())
        for name in {name for rule in orderings for name in (rule.lower, rule.upper)}:
            columns[name][broken] = columns[name][others]


def _move(columns: dict[str, Floats], rule: Ordering, moved: str, fixed: str, sign: int) -> None:
    rows = rule.broken(columns)
    if rows.any():
        held = np.sort(sign * columns[moved][~np.isnan(columns[moved])])
        at = np.searchsorted(held, sign * columns[fixed][rows], "right" if rule.strict else "left")
        columns[moved][rows] = sign * held[np.minimum(at, len(held) - 1)]


class Lookup(NamedTuple):
    """Labels of `key` settle the cell in `column`: a town its country, or cash a tip of zero."""

    key: str
    column: str
    rows: Ints
    """For each label of the key, a row that has it, or -1 if that label settles nothing."""


def find_lookups(keys: Mapping[str, Ints], columns: Mapping[str, Ints]) -> list[Lookup]:
    """What the labels of `keys` settle among `columns`, in an order in which to apply it.

    Both hold codes from 0 up; in a key, -1 marks a row to pass over.
    """
    shares = {name: np.bincount(codes) / len(codes) for name, codes in columns.items()}
    names = sorted(columns, key=lambda name: (-len(shares[name]), name not in keys))
    partial: list[Lookup] = []
    whole: dict[str, Lookup] = {}
    for key in (name for name in names if name in keys and (keys[name] >= 0).sum() >= _SUPPORT):
        used = np.flatnonzero(keys[key] >= 0)
        labels = keys[key][used]
        counts = np.bincount(labels)
        rows = np.zeros(len(counts), np.int64)
        rows[labels] = used
        for name in (name for name in names if name != key):
            codes, settled = columns[name], counts > 0
            for part in (slice(10 * _GLANCE), slice(None)):
                if settled.any():
                    settled[labels[part][codes[used[part]] != codes[rows][labels[part]]]] = False
            if settled.all() and names.index(name) > names.index(key) and np.ptp(codes[rows]):
                whole.pop(name, None)  # the nearest link of a chain wins
                whole[name] = Lookup(key, name, rows)
                continue
            settled &= (counts >= _SUPPORT) & (shares[name][codes[rows]] ** counts < _CHANCE)
            if settled.any():
                partial.append(Lookup(key, name, np.where(settled, rows, -1)))
    return [*partial, *whole.values()]
