"""What belongs to a table and what lies round it: titles, an index, empty rows and totals."""

import re
from collections.abc import Sequence

import numpy as np
import pandas as pd

from tableleak.errors import InputError
from tableleak.spelling.cells import Cells
from tableleak.spelling.dates import Dates

INDEX = "index"
"""The name that an unnamed index gets if it holds more than row numbers."""
_MOST_ROWS = 1e7


def header_row(head: Sequence[Sequence[str]]) -> int:
    """The first row that names nearly every column in use; titles above it fill only a few."""
    filled = [{i for i, cell in enumerate(row) if cell.strip()} for row in head]
    widths = [len(row) for row, cells in zip(head, filled, strict=True) if cells]
    width = max(reversed(widths), key=widths.count, default=0)
    used = set().union(
        *(cells for row, cells in zip(head, filled, strict=True) if len(row) == width)
    )
    used -= {0} if len(used) > 1 else set()  # a saved index has no name
    return next((i for i, cells in enumerate(filled) if len(cells & used) > 0.75 * len(used)), 0)


def trim(frame: pd.DataFrame, where: str) -> pd.DataFrame:
    """A file's table without rows that have nothing in them, or a spreadsheet's totals row."""
    if frame.shape[1] < 2:
        return frame.reset_index(drop=True)
    empty = frame.index
    for _, column in frame.items():
        cells = column if len(empty) == len(frame) else column.loc[empty]
        empty = empty[(cells.isna() | cells.isin(["", " ", "-"])).to_numpy()]
    frame = frame.drop(empty) if len(empty) else frame
    if len(frame) > 1 and _ends_in_totals(frame):
        frame = frame.iloc[:-1]
    if len(frame) and _header_is_a_row(frame.head(200)):
        raise InputError(f"The first row of {where} looks like data. Add a header row above it.")
    return frame.reset_index(drop=True)


def _ends_in_totals(frame: pd.DataFrame) -> bool:
    if str(frame.iat[-1, 0]).strip(" :").lower() not in ("total", "totals", "sum"):
        return False
    for _, column in frame.iloc[:, 1:].items():
        numbers = pd.to_numeric(column, errors="coerce")
        adds_up = numbers.iat[-1] and np.isclose(numbers.iat[-1], numbers.iloc[:-1].sum(), 1e-3)
        if adds_up or (column.iat[-1] == "" and (column.iloc[:-1] != "").all()):
            return True
    return False


def _header_is_a_row(frame: pd.DataFrame) -> bool:
    """Whether many names are like the cells below them. Rising ones, such as years, are names."""
    names = pd.Series(frame.columns, dtype="str")
    numbers = pd.to_numeric(names, errors="coerce")
    steps = np.diff(numbers.dropna())
    rise = len(steps) > 0 and (steps > 0).all()
    header = Cells(names)
    dated = Dates(header).shaped[header.codes]
    alike = 0
    for place, (name, column) in enumerate(frame.items()):
        if dated[place]:
            alike += Dates(Cells(column)).shaped.mean() > 0.5
        elif np.isfinite(numbers.iat[place]):
            alike += not rise
        else:
            alike += bool(name) and (column == name).sum() > 1
    return alike >= max(2, len(names) / 3)


def is_saved_index(name: str) -> bool:
    return bool(re.fullmatch(r"\s*(unnamed: ?\d+(\.\d+)?|__index_level_\d+__)?\s*", name.lower()))


def holds_row_numbers(values: "pd.Series | pd.Index") -> bool:
    """Whether these are blank or small whole numbers, as a pandas or R index has."""
    cells = Cells(pd.Series(values))
    if not cells.plain[~cells.blank].all():
        return False
    numbers = np.asarray(cells.text.filter(~cells.blank).cast("float64"))
    return bool(((numbers % 1 == 0) & (numbers < _MOST_ROWS)).all())


def index_as_columns(frame: pd.DataFrame) -> pd.DataFrame:
    """Whatever an index holds beyond row numbers is released with the table, so it is a column."""
    columns = []
    for level, name in enumerate(frame.index.names):
        values = pd.Series(frame.index.get_level_values(level))
        if name is not None and name not in frame.columns:
            columns.append(values)
        elif name is not None and values.equals(frame[name].reset_index(drop=True)):
            continue
        elif name is not None or not holds_row_numbers(values):
            columns.append(values.rename(INDEX))
    frame = frame.reset_index(drop=True)
    return pd.concat([*columns, frame], axis=1) if columns else frame
