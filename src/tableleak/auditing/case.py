"""The tables of one audit: stacked, coded, checked, and with the labels kept apart."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pandas as pd

from tableleak.attacks.evidence import consecutive, stack
from tableleak.auditing import checks
from tableleak.auditing.findings import Check, ColumnUse
from tableleak.auditing.identifiers import (
    is_drawn_from_a_range,
    is_row_counter,
    loose_text,
    match_values,
)
from tableleak.auditing.matching import Matches, row_keys
from tableleak.auditing.pool import Pool
from tableleak.errors import InputError
from tableleak.tables import Column, Kind, Tables
from tableleak.tables.features import Feature
from tableleak.tables.schema import IGNORED
from tableleak.tables.splitting import people


class _Sought(NamedTuple):
    """Values to look for in the release: a column's own, or the stray words among them."""

    name: str
    column: Column
    strays: bool


class Case:
    def __init__(self, tables: Tables, group: Column | None, rng: np.random.Generator) -> None:
        if not tables.columns:
            raise InputError("No column is left to compare. Check --ignore, and for blank tables.")
        self.tables, self.group = tables, group
        self.real = real = [role for role in ("train", "holdout") if role in tables]
        stacked = pd.concat([_joinable(tables.aligned(role)) for role in real], ignore_index=True)
        self.order = rng.permutation(len(stacked))
        """Each pool row's place in the training table followed by the holdout."""
        self.cells = stacked.take(self.order)
        self.features = stack(tables, self.cells)
        sizes = [len(stacked), len(tables["synthetic"]), len(tables.get("reference", ()))]
        rows, self.synthetic, self.reference = consecutive(sizes)
        if group and (missing := [role for role in real if role not in group.names]):
            raise InputError(f"The {missing[0]} table has no column {group.name!r} for --group.")
        person = self.order if group is None else people(self._real_cells(group))
        self.pool = Pool(rows, self.order < len(tables["train"]), pd.factorize(person)[0])
        self.keys = row_keys(self.features) if self.features else np.arange(sum(sizes))
        self.counters = {column.name for column in tables.columns if self._only_counts(column)}
        self.identifiers = [
            found for column in tables.schema for found in self._identifying(column)
        ]
        self.checks: list[Check] = []
        self.drifted: list[str] = []
        self._check()

    def _cells(self, column: Column, role: str, strays: bool = False) -> pd.Series:
        if role not in column.names:
            return pd.Series([], dtype="str")
        table, name = self.tables[role], column.names[role]
        if strays:
            return table.raw[name].astype("str").where(table.frame[name].isna())
        return table.frame[name]

    def _real_cells(self, column: Column, strays: bool = False) -> pd.Series:
        cells: pd.Series = pd.concat([self._cells(column, role, strays) for role in self.real])
        return cells.take(self.order)

    def _only_counts(self, column: Column) -> bool:
        if column.kind is not Kind.IDENTIFIER:
            return False
        train, holdout, release = (
            self._cells(column, r) for r in ("train", "holdout", "synthetic")
        )
        if is_row_counter(train) or is_row_counter(release):
            return True
        return len(holdout) > 0 and is_drawn_from_a_range(train, holdout, release)

    def _identifying(self, column: Column) -> list[_Sought]:
        """Which of a column's values to look for in the release, which need not have the column."""
        if column.name in self.counters or column.left_out == IGNORED:
            return []
        if any(role not in column.names for role in self.real):
            return []
        # Words among numbers or dates may name their rows. They are counted apart from the
        # numbers, whose chance matches would hide them.
        found = [_Sought(column.name, column, True)] if column.strays.get("train", 0) >= 3 else []
        if self._singles_out(column):
            found.append(_Sought(column.name + " (numbers)" * bool(found), column, False))
        return found

    def _singles_out(self, column: Column) -> bool:
        if column.kind is not Kind.NUMBER or column.left_out:
            return not column.kind.is_compared
        # Long whole numbers single a row out, even if they are amounts.
        cells = self._cells(column, "train").dropna()
        distinct = cells.drop_duplicates() if cells.dtype.kind == "i" else cells[:0]
        return bool(len(distinct) > max(12, 0.9 * len(cells)) and distinct.abs().median() >= 1e6)

    def _check(self) -> None:
        pool = self.pool
        if len(self.reference):
            keys = self.keys[np.concatenate([pool.rows, self.reference])]
            if checks.overlaps(keys, np.arange(len(keys)) < len(pool)):
                message = (
                    "The reference overlaps the training table or the holdout, and was not used."
                )
                self.checks.append(Check("reference", True, message))
                self.reference = self.reference[:0]
        if pool.has_holdout:
            check, self.pool = checks.check_overlap(pool, self.keys[pool.rows], bool(self.group))
            self.checks.append(check)
            if check.passed and not self.group:
                self.checks += checks.check_people(self.tables)
        else:
            message = "Without a holdout only copies can be counted, and no release can pass."
            self.checks.append(Check("holdout", False, message, checks.SPLIT_AGAIN))
        if self.pool.has_holdout:
            check, self.drifted = checks.check_drift(self.features, self.pool, self.keys)
            if len(self.drifted) > len(self.features) / 2:
                check, self.drifted = replace(check, name="drift everywhere"), []
            self.checks.append(check)
        self.checks.append(
            checks.check_release(self.tables, self.features, self.pool.rows, self.synthetic)
        )

    def match_identifiers(self) -> dict[str, Matches]:
        if not self.identifiers:
            return {}
        elsewhere = loose_text(self.tables["synthetic"])
        return {
            name: match_values(
                self._real_cells(column, strays).take(self.pool.rows),
                self._cells(column, "synthetic", strays),
                elsewhere,
                column.kind,
            )
            for name, column, strays in self.identifiers
        }

    def feature(self, name: str, option: str) -> Feature:
        column = self.tables.find(name, option)
        for feature in self.features:
            if feature.name == column.name:
                return feature
        raise InputError(f"{option} needs a number, category or date in use; {name!r} is not one.")

    def column_uses(self) -> list[ColumnUse]:
        def use(column: Column) -> str:
            if column.left_out:
                return f"left out: {column.left_out}"
            if column.name in self.counters:
                return "left out: it only numbers the rows"
            if not column.kind.is_compared:
                return "left out of distances; checked for copied values"
            if column.name in self.drifted:
                return "left out of the attacks, since it drifted; used to count copies"
            return "used"

        return [ColumnUse(c.name, c.kind.value, use(c), c.note) for c in self.tables.schema]


def _joinable(frame: pd.DataFrame) -> pd.DataFrame:
    """With true and false as 1 and 0, as another table may have them."""
    return frame.astype({name: "Int64" for name, kind in frame.dtypes.items() if kind.kind == "b"})
