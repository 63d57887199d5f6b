"""The distribution of each column, in real rows and in a release. These do hold real values."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import pandas as pd

from tableleak.schema import Kind, Tables
from tableleak.spelling.numbers import as_floats

_BINS, _LABELS = 24, 12


class Shape(NamedTuple):
    column: str
    real: list[float]
    release: list[float]
    axis: str
    """What the bins stand for, from left to right."""


def shapes(tables: Tables) -> Iterator[Shape]:
    """Yield a histogram of each column of the training table, with the release's beside it."""
    for column in (column for column in tables.columns if column.kind.is_compared):
        sides = [tables[role].frame[column.names[role]].dropna() for role in ("train", "synthetic")]
        if not all(map(len, sides)):
            continue
        if column.kind is Kind.CATEGORY:
            labels = sides[0].value_counts().index[:_LABELS]
            shares = [s.value_counts(normalize=True).reindex(labels, fill_value=0) for s in sides]
            yield Shape(column.name, shares[0].tolist(), shares[1].tolist(), ", ".join(labels))
            continue
        real, other = map(as_floats, sides)
        low, high = np.quantile(real, [0.005, 0.995], method="nearest")
        bins = min(_BINS, len(np.unique(real.clip(low, high))))
        counts = [
            np.histogram(x.clip(low, high), bins, (low, high))[0] / len(x) for x in (real, other)
        ]
        is_date = column.kind is Kind.DATE
        ends = (
            f"{pd.Timestamp(x, unit='s'):%Y-%m-%d}" if is_date else f"{x:.6g}" for x in (low, high)
        )
        yield Shape(column.name, counts[0].tolist(), counts[1].tolist(), " to ".join(ends))
