"""Splitting real rows before a generator is trained."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from tableleak.arrays import Ints
from tableleak.errors import InputError
from tableleak.io.arrow import without_unused_categories
from tableleak.io.origin import origin_of
from tableleak.io.read import read_cells
from tableleak.schema.features import label_codes
from tableleak.schema.file import SchemaSource, read_schema_file
from tableleak.schema.table import column_position
from tableleak.seeds import seeded


class Split(NamedTuple):
    train: pd.DataFrame
    holdout: pd.DataFrame
    reference: pd.DataFrame


def split(
    data: object,
    *,
    holdout: float = 0.2,
    reference: float = 0.1,
    group: str | None = None,
    seed: int = 0,
    encoding: str | None = None,
    schema: SchemaSource | None = None,
) -> Split:
    """Deal a table's rows at random into train, holdout and reference, with cells unchanged.

    `holdout` and `reference` are shares of the rows or, with `group`, of the people named in that
    column, whose rows stay together. A `schema` file's person is the default for `group`.
    """
    if not (holdout > 0 and reference >= 0 and holdout + reference < 1):
        raise InputError("The holdout and reference shares must be positive and add up to under 1.")
    if schema is not None:
        group = group or read_schema_file(schema).person
    raw = read_cells(data, "input", encoding)
    units: Ints = np.arange(len(raw))
    if group is not None:
        units = people(raw.iloc[:, column_position(list(raw.columns), group, "--group")])
    count = int(units.max()) + 1
    place = seeded(seed).permutation(count)[units]
    part = np.digitize(place, [round(holdout * count), round((holdout + reference) * count)])
    if not (part == 0).any() or not (part == 2).any():
        raise InputError(f"{count} {'people' if group else 'rows'} are too few to split.")
    parts = [without_unused_categories(raw[part == n].reset_index(drop=True)) for n in (2, 0, 1)]
    delimiter = origin_of(raw).delimiter
    for cells in parts:
        cells.attrs = {"origin": {"delimiter": delimiter}} if delimiter else {}
    return Split(*parts)


def people(column: pd.Series) -> Ints:
    """A number from 0 up for each person. A row with no name counts as a person of its own."""
    codes, blank = label_codes(column)
    return pd.factorize(np.where(blank, -1 - np.arange(len(codes)), codes))[0]
