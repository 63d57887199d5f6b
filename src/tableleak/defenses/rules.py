"""Rules that hold in every row of a table, and that new rows must keep."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from tableleak.arrays import Bools, Floats, Ints

_GLANCE = 200  # rows looked at first, which is enough to dismiss nearly every pair of columns
_SUPPORT = 10  # a rule that fewer rows bear out is chance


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
    """The label in `key` settles the cell in `column`, as a town settles its country."""

    key: str
    column: str
    rows: Ints
    """For each label of the key, a row that has it."""


def find_lookups(keys: Mapping[str, Ints], columns: Mapping[str, Ints]) -> list[Lookup]:
    """Which `columns` are settled by one of `keys`, in an order in which they can be applied.

    Both hold codes from 0 up; in a key, -1 marks a row to pass over.
    """
    variety = {name: int(codes.max()) for name, codes in columns.items()}
    names = sorted(columns, key=lambda name: (-variety[name], name not in keys))
    found: dict[str, Lookup] = {}
    for position, key in enumerate(names):
        if key not in keys or len(used := np.flatnonzero(keys[key] >= 0)) < _SUPPORT:
            continue
        rows = np.zeros(keys[key].max() + 1, np.int64)
        rows[keys[key][used]] = used
        twins = rows[keys[key][used]]
        for name in names[position + 1 :]:
            codes = columns[name]
            same = (codes[used[:n]] == codes[twins[:n]] for n in (_GLANCE, len(used)))
            if all(part.all() for part in same) and np.ptp(codes[used]) > 0:
                found.pop(name, None)  # the nearest link of a chain wins
                found[name] = Lookup(key, name, rows)
    return list(found.values())
