"""Lengths of time, which are compared as seconds and written as hours, minutes and seconds."""

import datetime

import numpy as np
import pandas as pd

from tableleak.arrays import Floats


def holds_durations(column: pd.Series) -> bool:
    """Tell whether any cell is a duration. Words for missing values may stand among them."""
    if column.dtype != object:
        return column.dtype.kind == "m"
    is_mixed = pd.api.types.infer_dtype(column) in ("timedelta", "mixed")
    return is_mixed and any(isinstance(cell, datetime.timedelta) for cell in column.array)


def in_seconds(column: pd.Series) -> pd.Series:
    """Return a column with a number of seconds in place of each duration."""
    if column.dtype.kind == "m":
        return pd.Series(column.dt.total_seconds())
    return column.map(lambda x: x.total_seconds() if isinstance(x, datetime.timedelta) else x)


def read_durations(text: pd.Series) -> Floats:
    """Return the seconds of cells such as `58:00:00` and `2 days 10:00`, and NaN for others."""
    text = text.str.replace(r"^([^:]*\d:\d\d)$", r"\1:00", regex=True)
    is_shaped = text.str.fullmatch(r"-?(\d+ days?,? \+?)?\d+:[0-5]\d:[0-5]\d(\.\d+)?|-?\d+ days?")
    durations = pd.to_timedelta(text.where(is_shaped), errors="coerce")
    return np.asarray(durations.dt.total_seconds())


def duration_text(seconds: float) -> str:
    """Return so many seconds as `58:00:00`, with a fraction only if there is one."""
    minutes, micro = divmod(round(abs(seconds) * 1e6), 60 * 10**6)
    text = f"{'-' * (seconds < 0)}{minutes // 60:02}:{minutes % 60:02}:{micro / 1e6:09.6f}"
    return text.rstrip("0").rstrip(".")
