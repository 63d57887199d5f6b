"""Cells as Python values, for the formats that are read or written one cell at a time."""

import datetime
import math
from typing import Any

import msgspec
import numpy as np
import pandas as pd
import pyarrow as pa

from tableleak.spelling.durations import duration_text

_DTYPES = {"integer": "Int64", "floating": "float64", "string": "str", "boolean": "boolean"}
to_json = msgspec.json.Encoder(enc_hook=lambda cell: _plain(cell), decimal_format="number").encode


def with_dtype(column: pd.Series) -> pd.Series:
    """Give a column of Python values the dtype that they share. Blanks make no integer a float."""
    dtype: Any = _DTYPES.get(pd.api.types.infer_dtype(column))
    return column.astype(dtype) if dtype and column.dtype == object else column.infer_objects()


def python_values(column: pd.Series) -> list[Any]:
    """Return a column's cells with None for blanks, and text for bytes and infinities."""
    is_arrow = isinstance(column.dtype, pd.ArrowDtype)
    cells = pa.array(column).to_pylist() if is_arrow else column.astype(object)
    return [
        None if blank else cell.hex() if isinstance(cell, bytes) else _finite(cell)
        for cell, blank in zip(cells, column.isna(), strict=True)
    ]


def as_text(column: pd.Series) -> pd.Series:
    """Return a column as text, with lists and records as JSON."""
    if isinstance(column.dtype, pd.StringDtype):
        return column.astype("str")
    return pd.Series(map(cell_text, python_values(column)), column.index, "str")


def cell_text(cell: object) -> str | None:
    if isinstance(cell, list | dict | np.ndarray):
        return to_json(cell).decode()
    if isinstance(cell, datetime.timedelta):
        return duration_text(cell.total_seconds())
    return None if cell is None else str(cell)


def _finite(cell: object) -> object:
    return str(cell) if isinstance(cell, float) and math.isinf(cell) else cell


def _plain(cell: object) -> object:
    return cell.tolist() if isinstance(cell, np.ndarray | np.generic) else str(cell)
