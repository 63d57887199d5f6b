"""A table's rules together: how they are checked and how they are kept."""

from collections.abc import Collection, Mapping

import numpy as np
import pandas as pd
from msgspec import Struct

from tableleak.arrays import Bools, Floats
from tableleak.redraw.rules.base import Columns, coded_labels
from tableleak.redraw.rules.combinations import Combinations
from tableleak.redraw.rules.derived import OneHot, Remainder
from tableleak.redraw.rules.formulas import Formula
from tableleak.redraw.rules.limits import Limit
from tableleak.redraw.rules.listed import Listed
from tableleak.redraw.rules.orderings import Ordering
from tableleak.redraw.rules.pairs import Allowed
from tableleak.redraw.rules.places import Place
from tableleak.spelling.numbers import as_floats, from_floats

AnyRule = OneHot | Listed | Allowed | Place | Remainder | Formula | Ordering | Combinations | Limit
Ranges = Mapping[str, tuple[float, float]]
_KINDS: dict[type, str] = {
    OneHot: "one-hot group",
    Listed: "known values",
    Allowed: "allowed pairs",
    Combinations: "allowed combinations",
    Limit: "limit",
    Formula: "formula",
    Ordering: "ordering",
}
_PASSES = 3


class Rulebook(Struct, frozen=True):
    """Rules in the order in which to apply them, and the labels that their codes stand for."""

    rules: tuple[AnyRule, ...] = ()
    labels: dict[str, tuple[str, ...]] = {}

    @property
    def names(self) -> list[str]:
        """The columns that some rule concerns."""
        helpers = (
            rule.helper for rule in self.rules if isinstance(rule, OneHot | Limit) and rule.helper
        )
        return list(dict.fromkeys([*helpers, *(n for rule in self.rules for n in rule.names)]))

    def among(self, names: Collection[str]) -> "Rulebook":
        """Return the rules that concern no other columns than these."""
        rules = tuple(rule for rule in self.rules if set(rule.names) <= set(names))
        return Rulebook(rules, {name: own for name, own in self.labels.items() if name in names})

    def around(self, fixed: Collection[str]) -> "Rulebook":
        """Return the rules such that a pair is mended in whichever column is not `fixed`."""
        rules = tuple(
            rule.reversed()
            if isinstance(rule, Allowed) and rule.column in fixed and rule.key not in fixed
            else rule
            for rule in self.rules
        )
        return Rulebook(rules, self.labels)

    def code(self, column: pd.Series, name: str) -> Floats:
        """Return a typed column as the floats that rules work on."""
        if name not in self.labels:
            return as_floats(column).copy()
        return coded_labels(column, self.labels[name])

    def violations(self, frame: pd.DataFrame) -> dict[tuple[str, tuple[str, ...]], float]:
        """Return the share of a typed frame's rows that break each rule, by its kind and columns.

        The rules from one column to another and back count as one.
        """
        columns = {name: self.code(frame[name], name) for name in self.names}
        found: dict[tuple[str, frozenset[str]], tuple[tuple[str, ...], Bools]] = {}
        for rule in self.rules:
            key, broken = (_KINDS[type(rule)], frozenset(rule.names)), rule.broken(columns)
            names, before = found.get(key, (rule.names, broken))
            found[key] = names, before | broken
        return {(kind, names): float(rows.mean()) for (kind, _), (names, rows) in found.items()}

    def mend(
        self,
        columns: Columns,
        ranges: Ranges,
        rng: np.random.Generator,
        fixed: Collection[str] = (),
    ) -> Bools:
        """Mend the columns in place but for the `fixed` ones, and tell which rows are still unfit.

        Those break a rule, or were given a number outside its column's range.
        """
        count = len(next(iter(columns.values())))
        unfit, given = np.ones(count, bool), {name: columns[name].copy() for name in self.names}
        for _ in range(_PASSES):
            rows = np.flatnonzero(unfit)
            # Later passes see only the unfit rows, and some sound ones to take cells from.
            rows = np.append(rows, np.flatnonzero(~unfit)[: max(2_000, len(rows))])
            part = {name: columns[name][rows] for name in self.names}
            settled = {name: np.full(len(rows), name in fixed) for name in part}
            for rule in self.rules:
                rule.mend(part, settled, rng)
            faults = [rule.barred(part) for rule in self.rules]
            for name in ranges.keys() & part.keys():
                is_outside = (part[name] < ranges[name][0]) | (part[name] > ranges[name][1])
                faults.append(is_outside & (part[name] != given[name][rows]))
            taken = unfit[rows]
            for name, values in part.items():
                columns[name][rows[taken]] = values[taken]
            unfit[rows[taken]] = np.any([np.zeros(len(rows), bool), *faults], axis=0)[taken]
            if not unfit.any():
                break
        return unfit

    def keep(
        self,
        frame: pd.DataFrame,
        ranges: Ranges,
        rng: np.random.Generator,
        fixed: Collection[str] = (),
    ) -> pd.DataFrame:
        """Return a typed frame that keeps the rules, with its `fixed` columns as they were.

        A row that cannot be mended takes the ruled cells of a sound one, unless some are fixed.
        """
        if not self.rules:
            return frame
        before = {name: self.code(frame[name], name) for name in self.names}
        after = {name: values.copy() for name, values in before.items()}
        unfit = self.mend(after, ranges, rng, fixed)
        has_donors = not fixed and not unfit.all()
        donors = rng.choice(np.flatnonzero(~unfit), unfit.sum()) if has_donors else None
        kept = frame.copy()
        for name, values in after.items():
            values[unfit] = before[name][unfit]
            changed = (values != before[name]) & ~(np.isnan(values) & np.isnan(before[name]))
            if name in self.labels:
                changed &= values != -1  # a rare label has no text to give
                names = np.array([*self.labels[name], None], dtype=object)
                new = pd.Series(names[np.nan_to_num(values, nan=-1).astype(int)], dtype="str")
            else:
                new = from_floats(values, frame[name].dtype)
            kept[name] = frame[name].mask(changed, new.set_axis(frame.index))
            if donors is not None:
                rows = np.arange(len(frame))
                rows[unfit] = donors
                kept[name] = kept[name].take(rows).set_axis(frame.index)
        return kept
