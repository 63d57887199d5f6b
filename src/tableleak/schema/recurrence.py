"""Finds rows that are probably one person's, though no column is known to name people.

A split and an audit keep such rows together. A release asks the user instead, since grouping rows
by looking at the others would read them past the gate.
"""

import math
from typing import NamedTuple

import numpy as np
import pandas as pd

from tableleak.arrays import Bools, Ints
from tableleak.errors import InputError
from tableleak.schema.column import Kind, Role
from tableleak.schema.features import joint_codes
from tableleak.schema.table import Table
from tableleak.spelling.cells import is_filler
from tableleak.spelling.numbers import as_floats
from tableleak.spelling.precision import significant_digits

_FEWEST_ROWS = 4  # a smaller group is as likely a slip or a coincidence
_CROWD = 15  # rows of one person, from which the gate could take a value of theirs for common
_MOST_ROWS = 0.25  # with this share of the rows in smaller groups, a row is no person either
_MANY_VALUES = 50  # a column with fewer has no value that singles anybody out
_PRECISE = 6  # significant digits; shorter numbers, such as fares, repeat naturally
_SHORT, _VARIED = 4, 0.85  # but not with so many digits, where that share of values occur once
_REGULAR = 0.5  # of the steps between a calendar's days are the least one
_NEARLY_ALL = 0.9
_SURPRISE = 100  # a group's other traits must fit no more than one in so many of the others
_HEAPED = 10  # times the rows that independent columns would put on one set of values
_TIED = 0.7  # columns with this rank correlation may be computed from one another
_EVIDENCE = 10  # sets of rows that agree, before a column is taken to follow from others
_STUDIED = 20  # groups of each column, from the largest down


def refuse_unnamed_people(table: Table) -> None:
    """Raise an `InputError` if rare values recur together, and nobody has said whose rows they are.

    `--group` settles it, and so does `one_row_each`.
    """
    if table.group is not None or table.one_row_each or not (names := recurring_columns(table)):
        return
    raise InputError(
        f"Rare values of {', '.join(map(repr, names[:8]))} recur together, as those of a person "
        "with several rows do, and such a person would not be protected. Name the column that "
        "says whose each row is with --group, and add one if there is none. If each row really is "
        "a different person, pass --one-row-each."
    )


class Unnamed(NamedTuple):
    """People whom no column names."""

    columns: list[str]
    person: Ints
    """Each row's person, from 0 up."""


def unnamed_people(table: Table) -> Unnamed | None:
    """Return whose each row seems to be, if people have several and nobody has said so.

    Rows that are equal throughout are repeats of one row, and no sign of a history.
    """
    if table.group is not None or table.one_row_each:
        return None
    compared = [name for name, kind in table.kinds.items() if kind.is_compared]
    if len(compared) < 2:
        return None
    is_first = ~table.frame[compared].duplicated().to_numpy()
    distinct = table if is_first.all() else table.take(np.flatnonzero(is_first))
    if not (names := recurring_columns(distinct)):
        return None
    rows = _Recurrences(table)
    # Rows without any value that singles somebody out, such as those with zeros, stay apart.
    is_marked = np.zeros(len(table), bool)
    for name in (name for name in names if name in rows.fine):
        counts = np.bincount(rows.codes[name] + 1)[1:]
        is_marked |= np.append(~is_filler(counts) | rows.is_precise(name), False)[rows.codes[name]]
    joint = joint_codes(*(rows.codes[name] for name in names))
    return Unnamed(names, pd.factorize(np.where(is_marked, joint, -1 - np.arange(len(table))))[0])


def recurring_columns(table: Table) -> list[str]:
    """Return the columns in which rows that look like one person's agree, if those rows matter.

    They matter if one group is large, or if many rows are in groups that have a trait such as a
    sex or a birth date. Rows that coincide naturally are no group: theirs are short values, such as
    zeros, or follow from other columns, as an instalment does, or from a label, as a town's
    coordinates do.
    """
    rows = _Recurrences(table)
    for anchor in rows.fine:
        counts = np.bincount(rows.codes[anchor] + 1)[1:]
        values = np.flatnonzero((counts >= _FEWEST_ROWS) & rows.is_precise(anchor))
        largest = values[np.argsort(-counts[values])[:_STUDIED]]
        groups = [(counts[x], rows.traits(anchor, rows.codes[anchor] == x)) for x in largest]
        found = [(count, traits) for count, traits in groups if traits]
        personal = [traits for _, traits in found if any(map(rows.is_personal, traits))]
        if found and found[0][0] >= _CROWD:
            return found[0][1]
        if len(personal) > len(groups) / 2 and counts[values].sum() >= _MOST_ROWS * len(table):
            return personal[0]
    return []


class _Recurrences:
    """A table's columns as codes, with -1 for a blank."""

    def __init__(self, table: Table) -> None:
        self.table = table
        coded = {name: pd.factorize(column) for name, column in table.frame.items()}
        self.values = {str(name): pd.Series(own[1]) for name, own in coded.items()}
        self.codes = {n: coded[n][0] for n, kind in table.kinds.items() if kind.is_compared}
        self.keys = [coded[n][0] for n, own in table.columns.items() if own.role is Role.PERSON]
        many = (name for name in self.codes if len(self.values[name]) >= _MANY_VALUES)
        self.fine = [name for name in many if table.kinds[name] is not Kind.CATEGORY]

    def is_precise(self, name: str) -> Bools:
        """Tell which of a column's distinct values are too detailed to recur by themselves."""
        values = as_floats(self.values[name])
        if self.table.kinds[name] is Kind.DATE:  # the days of a calendar are nobody's own
            gaps = np.diff(np.sort(values))
            return np.full(len(values), np.mean(gaps < 1.5 * gaps.min()) < _REGULAR)
        is_varied = np.mean(np.bincount(self.codes[name] + 1)[1:] == 1) >= _VARIED
        return significant_digits(values) >= (_SHORT if is_varied else _PRECISE)

    def is_personal(self, name: str) -> bool:
        return self.table.kinds[name] is Kind.DATE or len(self.values[name]) == 2

    def traits(self, anchor: str, group: Bools) -> list[str]:
        """Return the columns in which the rows with one value agree, if they may be a person's."""
        if any(own[group][0] >= 0 and not np.ptp(own[group]) for own in self.keys):
            return []  # the table names this person
        heads = np.unique(self.codes[anchor], return_index=True)[1]
        shares, own_values = {}, []
        for name, codes in self.codes.items():
            usual = np.bincount(codes[group] + 1).argmax() - 1
            if name != anchor and usual >= 0 and np.mean(codes[group] == usual) >= _NEARLY_ALL:
                shares[name] = max(int((codes[heads] == usual).sum()), 1) / len(heads)
                if group.sum() >= _NEARLY_ALL * (codes == usual).sum():
                    own_values.append(name)
        is_labelled = any(self.table.kinds[name] is Kind.CATEGORY for name in own_values)
        if is_labelled or math.prod(shares.values()) > 1 / _SURPRISE:
            return []
        shared = [name for name in shares if name not in own_values]
        is_apart = any(not self._are_tied(anchor, name) for name in own_values)
        if not is_apart and (own_values or self._follows(anchor, shared)):
            return []
        return [name for name in self.codes if name == anchor or shares.get(name, 1) < _NEARLY_ALL]

    def _are_tied(self, first: str, second: str) -> bool:
        ranks = [pd.Series(as_floats(self.table.frame[name])).rank() for name in (first, second)]
        return not abs(ranks[0].corr(ranks[1])) < _TIED

    def _follows(self, name: str, others: list[str]) -> bool:
        """Tell whether rows that agree in some columns mostly agree in another too.

        Large groups are the ones in question, so only the small ones count as evidence. Nothing
        follows from columns that agree far too often themselves, as everybody's constants do.
        """
        joint = joint_codes(*(self.codes[other] for other in others))
        sizes = np.bincount(joint)
        expected = np.full(len(joint), float(len(joint)))
        for own in (self.codes[other] + 1 for other in others):
            expected *= np.bincount(own)[own] / len(joint)
        is_heaped = sizes[joint] >= np.maximum(_FEWEST_ROWS, _HEAPED * expected)
        if is_heaped.mean() >= 2 * _MOST_ROWS and any(map(self.is_personal, others)):
            return False
        variants = pd.Series(self.codes[name]).groupby(joint).nunique().to_numpy()
        evidence = variants[(sizes > 1) & (sizes < _CROWD)] == 1
        return len(evidence) >= _EVIDENCE and bool(evidence.mean() >= 1 / 2)
