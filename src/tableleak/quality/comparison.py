"""A release against the holdout, beside what as many real rows achieve."""

from collections.abc import Iterator, Mapping
from dataclasses import asdict, dataclass
from functools import cached_property
from typing import Any

import pandas as pd

from tableleak.errors import InputError
from tableleak.quality import fidelity, utility
from tableleak.quality.pairs import Pair
from tableleak.schema import Column, Tables
from tableleak.schema.features import make_feature
from tableleak.seeds import seeded

FORMAT = 1
_ROWS = 50_000


@dataclass(frozen=True)
class Measure:
    """A release's figure, and that of the training rows in its place. None if it does not apply."""

    value: float | None
    real: float | None


@dataclass(frozen=True)
class Quality(Mapping[str, Measure]):
    """Measures by name.

    Lower is better for `wasserstein`, `mmd`, `jensen_shannon` and `correlation_error`. With a
    target there is `utility` too, where higher is better: the `metric` of a `model` on the holdout.
    """

    measures: Mapping[str, Measure]
    target: str | None = None
    metric: str | None = None
    model: str | None = None
    format: int = FORMAT

    def __getitem__(self, name: str) -> Measure:
        return self.measures[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self.measures)

    def __len__(self) -> int:
        return len(self.measures)

    def to_dict(self) -> dict[str, Any]:
        return asdict(self)


class QualityMeter:
    """Measures several versions of one release against the same real rows."""

    def __init__(self, tables: Tables, target: str | None = None, seed: int = 0) -> None:
        self.tables, self.seed = tables, seed
        self.columns = [column for column in tables.columns if column.kind.is_compared]
        self.holdout = self._sample(tables["holdout"].frame, _ROWS)
        self.target = None if target is None else tables.find(target, "--target")
        if self.target is not None:
            name, kind = self.target.name, self.target.kind
            if self.target not in self.columns:
                why = self.target.left_out or f"it was taken for {kind}, not a number or a category"
                raise InputError(f"--target {name!r} cannot be predicted: {why}.")
            if len(self.columns) < 2:
                raise InputError(f"--target {name!r} has no other column to be predicted from.")
            pair = self._pair(self.target, self.holdout, "holdout")
            if pd.Series(pair.real).nunique() < 2:
                raise InputError(f"--target {name!r} does not vary in the holdout. Name another.")
            self.metric = "AUC" if utility.is_classification(pair) else "R2"

    def measure(self, frame: pd.DataFrame) -> Quality:
        """Measure a frame that is typed like the release's."""
        values = self._figures(self._sample(frame, _ROWS), "synthetic")
        measures = {name: Measure(value, self._real[name]) for name, value in values.items()}
        if self.target is None:
            return Quality(measures)
        return Quality(measures, self.target.name, self.metric, utility.model_name())

    @cached_property
    def _real(self) -> dict[str, float | None]:
        rows = min(_ROWS, len(self.tables["synthetic"]))
        return self._figures(self._sample(self.tables["train"].frame, rows), "train")

    def _sample(self, frame: pd.DataFrame, rows: int) -> pd.DataFrame:
        return frame.iloc[seeded(self.seed).permutation(len(frame))[:rows]]

    def _pair(self, column: Column, frame: pd.DataFrame, role: str) -> Pair:
        parts = [self.holdout[column.names["holdout"]], frame[column.names[role]]]
        return Pair.of(make_feature(column.name, column.kind, parts, 1), len(self.holdout))

    def _figures(self, frame: pd.DataFrame, role: str) -> dict[str, float | None]:
        pairs = {column.name: self._pair(column, frame, role) for column in self.columns}
        measures = (
            fidelity.wasserstein,
            fidelity.mmd,
            fidelity.jensen_shannon,
            fidelity.correlation_error,
        )
        figures = {f.__name__: f(list(pairs.values())) if pairs else None for f in measures}
        if self.target is not None:
            target = pairs.pop(self.target.name)
            figures["utility"] = utility.utility(list(pairs.values()), target)
        return figures
