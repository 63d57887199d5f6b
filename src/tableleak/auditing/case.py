"""The tables of one audit: stacked, coded, checked, and with the labels kept apart."""

from dataclasses import replace

import numpy as np
import pandas as pd

from tableleak.attacks.evidence import consecutive, stack
from tableleak.auditing import checks
from tableleak.auditing.findings import Check, ColumnUse
from tableleak.auditing.identifiers import real_cells, row_counters
from tableleak.auditing.matching import row_keys
from tableleak.auditing.pool import Pool
from tableleak.errors import InputError
from tableleak.schema import Column, Tables
from tableleak.schema.features import Feature
from tableleak.splitting import people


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
        person = self.order if group is None else people(real_cells(tables, group).take(self.order))
        self.pool = Pool(rows, self.order < len(tables["train"]), pd.factorize(person)[0])
        self.keys = row_keys(self.features) if self.features else np.arange(sum(sizes))
        self.counters = row_counters(tables)
        self.checks: list[Check] = []
        self.drifted: list[str] = []
        self._check()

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
