"""What belongs to a table and what lies round it: titles, an index, empty rows and totals."""

import re
from collections import Counter
from collections.abc import Sequence

import numpy as np
import pandas as pd

from tableleak.errors import InputError
from tableleak.io.origin import Extra, noted
from tableleak.spelling.cells import BLANKS, Cells

INDEX = "index"
"""The name that an unnamed index gets if it holds more than row numbers."""
HEAD_ROWS = 100
"""The header is looked for among this many rows."""
_MOST_ROWS = 1e7

Rows = Sequence[Sequence[str]]


def find_header(head: Rows, where: str) -> tuple[int, list[str]]:
    """Return the header's place among a file's first rows, and the names of the columns.

    It is the first row that names nearly every column in use, for titles fill only a few.
    """
    filled = [{i for i, cell in enumerate(row) if cell.strip()} for row in head]
    width = usual_width([len(row) for row, cells in zip(head, filled, strict=True) if cells])
    used = set().union(*(c for row, c in zip(head, filled, strict=True) if len(row) == width))
    used -= {0} if len(used) > 1 else set()  # a saved index has no name
    top = next((i for i, cells in enumerate(filled) if len(cells & used) > 0.75 * len(used)), 0)
    names, evidence = list(head[top]), _header_evidence(head[top], head[top + 1 :])
    for place in (top, top - 1) if top and evidence <= 0 else (top,):
        if _leaves_out_row_names(head[place], head[place + 1 :], width):
            top, names = place, ["", *head[place]]
            evidence = _header_evidence(names, head[top + 1 :])
    if evidence < 0:
        raise InputError(
            f"The first row of {where} looks like data. Add a header row that names every column."
        )
    fields = (re.findall(r"[^,;|\t](?:[^,;|\t]|[,;] )*", "\t".join(row)) for row in head[:top])
    if sum(len(found) >= min(3, max(2, width)) for found in fields) >= 3:
        raise InputError(
            f"The {top} rows above the header of {where} look like rows of a table. Remove them, "
            "or save them with the same columns and separator as the rest."
        )
    return top, names


def _leaves_out_row_names(names: Sequence[str], body: Rows, width: int) -> bool:
    """Tell R's header, which is one cell short, from a title and from rows that end in a comma."""
    rows = [row for row in body if len(row) == width]
    return (
        len(names) == width - 1 > 1
        and all(name and name == name.strip() for name in names)
        and len({row[0] for row in rows}) == len(rows)
        and any(row[-1].strip() for row in rows)
    )


def usual_width(widths: Sequence[int]) -> int:
    return max(widths, key=lambda width: (widths.count(width), width), default=0)


def _header_evidence(names: Sequence[str], body: Rows) -> int:
    """Count the names that are unlike the cells below them, less those that are alike."""
    body = [row for row in body if len(row) == len(names) and row != names]
    numbers = pd.to_numeric(pd.Series(names), errors="coerce").dropna()
    steps = np.diff(numbers)
    is_series = (
        (numbers == numbers.index).all()  # as pandas names columns
        or (len(steps) > 0 and (steps == 1).all())
        or (len(steps) > 3 and (steps > 0).all())
    )
    return sum(
        _vote(name.strip(), [cell.strip() for cell in cells if cell.strip().lower() not in BLANKS])
        for place, (name, *cells) in enumerate(zip(names, *body, strict=True))
        if name.strip().lower() not in BLANKS and not (is_series and place in numbers.index)
    )


def _vote(name: str, cells: list[str]) -> int:
    """Return 1 if the name cannot well be a cell of this column, -1 if it is like one, else 0."""
    shape, shapes = _shape(name), Counter(map(_shape, cells))
    marked = sum(count for other, count in shapes.items() if re.search("[9@y]", other))
    if len(set(cells)) <= len(cells) / 3 and any("a" in other for other in shapes):
        return -1 if name in cells else 1
    if marked <= 0.8 * len(cells):
        return 0
    is_code = "a" in shape and "@" not in shape  # as `x1` is, above `P1001`
    if shape in shapes and (not is_code or len(name) in map(len, cells)):
        return -1 if re.search("[9@y]", shape) else 0
    return int("a" in shape)


def _shape(cell: str) -> str:
    """Return `@` for an address, `y` for a year, or else the cell with `a` and `9` for its runs."""
    if re.fullmatch(r"19\d\d|20[0-4]\d", cell):
        return "y"
    return "@" if "@" in cell else re.sub(r"\d+", "9", re.sub(r"[^\W\d]+", "a", cell))


def trim(frame: pd.DataFrame) -> pd.DataFrame:
    """Drop the rows that have nothing in them and a spreadsheet's totals row, and note it."""
    empty = frame.index if frame.shape[1] > 1 else frame.index[:0]
    for _, column in frame.items():
        cells = column if len(empty) == len(frame) else column.loc[empty]
        empty = empty[(cells.isna() | cells.isin(["", " "])).to_numpy()]
    frame = frame.drop(empty) if len(empty) else frame
    totals = min(frame.shape) > 1 and _ends_in_totals(frame)
    frame = frame.iloc[: len(frame) - totals].reset_index(drop=True)
    return noted(frame, {Extra.EMPTY_ROWS: len(empty), Extra.TOTALS: totals})


def _ends_in_totals(frame: pd.DataFrame) -> bool:
    """Tell whether the last row alone is called a total, and adds up or holds nothing else."""
    labels, last = frame.iloc[:, 0], frame.iloc[-1]
    if str(last.iat[0]).strip(" :").lower() not in ("total", "totals", "sum"):
        return False
    if (labels == last.iat[0]).sum() > 1:
        return False
    for _, column in frame.iloc[:, 1:].items():
        for mark in ".,":
            text = column.str.replace(rf"[^\d{mark}-]", "", regex=True).str.replace(",", ".")
            numbers = pd.to_numeric(text, errors="coerce")
            total, above = numbers.iat[-1], numbers.iloc[:-1]
            if (above.abs() > 0).sum() > 1 and total and np.isclose(total, above.sum(), 1e-3):
                return True
    return bool((last.iloc[1:] == "").all())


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
