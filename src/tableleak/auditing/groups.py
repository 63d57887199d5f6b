"""Groups of people that an audit looks at: labels, bands of numbers, outliers and named ones."""

import operator
import re
from collections.abc import Callable, Iterator, Mapping
from typing import NamedTuple

import numpy as np
import pandas as pd

from tableleak.arrays import Bools, Floats, Ints
from tableleak.attacks import Evidence
from tableleak.attacks.distance import distances
from tableleak.auditing.identifiers import real_cells
from tableleak.errors import InputError
from tableleak.schema import Kind, Tables
from tableleak.schema.features import Feature, label_codes
from tableleak.spelling.numbers import as_floats
from tableleak.stats.roc import ranks

_FEW_VALUES = 25  # a number with no more values than this has a group for each
_RARE = 25  # people; labels that fewer hold are also taken together
_OUTLIERS = (0.005, 0.01, 0.02, 0.05, 0.1)
_SIGNS = {
    "<=": operator.le,
    ">=": operator.ge,
    "!=": operator.ne,
    "==": operator.eq,
    "=": operator.eq,
    "<": operator.lt,
    ">": operator.gt,
}


class Grouping(NamedTuple):
    """One way of putting people into groups, made without labels."""

    column: str | None
    groups: Ints
    """Each person's group from 0 up, or -1 for none."""
    name: Callable[[int], str]
    are_bands: bool = False


def groupings(
    evidence: Evidence, people: Ints, named: Mapping[str, Bools], labels: pd.DataFrame | None
) -> Iterator[Grouping]:
    """Yield all groupings. `people` has one candidate for each person.

    `named` and `labels` have an entry for each real row. Groups are named by their labels only if
    `labels` is given.
    """
    rows = evidence.rows.candidates[people]
    for feature in evidence.features:
        yield from column_groupings(feature, rows, None if labels is None else labels[feature.name])
    lonely = ranks(distances(evidence, "candidates").mean(axis=1)[people])
    for share in _OUTLIERS:
        yield _one(None, lonely > 1 - share, f"the most unusual {100 * share:g}% of rows")
    yield from (_one(None, inside[rows], name) for name, inside in named.items())


def _one(column: str | None, inside: Bools, name: str) -> Grouping:
    return Grouping(column, inside - 1, lambda _: name)


def column_groupings(feature: Feature, rows: Ints, labels: pd.Series | None) -> Iterator[Grouping]:
    """Yield the groupings by one column, of the people whose stacked rows are `rows`."""
    codes, blank = feature.codes[rows], feature.blank[rows]
    present, first, counts = np.unique(codes[~blank], return_index=True, return_counts=True)
    if blank.any():
        yield _one(feature.name, blank, "blank")
    if feature.is_ordered and len(present) > _FEW_VALUES:
        placed: Floats = np.full(len(rows), -1.0)
        placed[~blank] = ranks(codes[~blank])
        for width in (20, 5, 1):
            bands = np.where(blank, -1, placed * 100 // width).astype(np.int64)
            bands = np.where(np.isin(bands, (0, 99)) | (width > 1), bands, -1)
            yield Grouping(feature.name, bands, _band_namer(width), are_bands=True)
    elif len(present):
        common = np.argsort(-counts, kind="stable")
        places = np.argsort(common)[np.minimum(present.searchsorted(codes), len(present) - 1)]

        def name(place: int) -> str:
            if labels is not None:
                return str(labels.iloc[rows[~blank][first[common[place]]]])
            return f"the value in place {place + 1} by frequency"

        yield Grouping(feature.name, np.where(blank, -1, places), name)
        if (counts < _RARE).sum() > 1:
            yield _one(feature.name, ~blank & (counts[common][places] < _RARE), "all rare values")


def _band_namer(width: int) -> Callable[[int], str]:
    return lambda band: f"percentiles {band * width} to {(band + 1) * width}"


def _conditions(text: str) -> Iterator[list[str]]:
    for condition in text.split("&"):
        parts = re.fullmatch(rf"(.+?)({'|'.join(_SIGNS)})(.*)", condition, re.DOTALL)
        if not parts:
            raise InputError("--subgroup takes conditions such as 'age >= 80 & ward = surgery'.")
        yield [part.strip() for part in parts.groups()]


def condition_columns(text: str) -> list[str]:
    return [name for name, _, _ in _conditions(text)]


def named_group(tables: Tables, text: str) -> Bools:
    """Return which real rows meet conditions such as `age >= 80 & ward = surgery`."""
    met = []
    for name, sign, value in _conditions(text):
        column = tables.find(name, "--subgroup")
        cells, compare = real_cells(tables, column), _SIGNS[sign]
        if column.kind in (Kind.NUMBER, Kind.DATE):
            truth = {"true": "1", "false": "0"}.get(value.lower(), value)
            try:
                bar = (
                    float(truth) if column.kind is Kind.NUMBER else pd.Timestamp(value).timestamp()
                )
            except ValueError:
                raise InputError(
                    f"--subgroup must compare {name!r} with a {column.kind}."
                ) from None
            met.append(compare(as_floats(cells), bar))
        elif compare in (operator.eq, operator.ne):
            codes = label_codes(pd.concat([cells, pd.Series([value.strip("'\"")])]))[0]
            met.append(compare(codes[:-1], codes[-1]))
        else:
            raise InputError(f"--subgroup can compare the labels of {name!r} only with = or !=.")
    inside: Bools = np.all(met, axis=0)
    if not inside.any():
        raise InputError(f"No real row is in the subgroup {text!r}. Check its spelling.")
    return inside
