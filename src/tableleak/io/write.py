"""Writing tables."""

import csv
import json
from pathlib import Path
from typing import Any

import pandas as pd
import pyarrow as pa

from tableleak.errors import InputError
from tableleak.io.files import FilePath, atomic_path
from tableleak.io.origin import origin_of
from tableleak.io.read import file_format
from tableleak.spelling.cells import FORMULA_START

_TEXT = (".csv", ".tsv", ".txt", ".jsonl", ".ndjson")
_BINARY = (".parquet", ".pq", ".xlsx")


def check_table_path(path: FilePath) -> None:
    """Refuse, before any work, a name whose ending is no format that can be written."""
    ending, zipped = file_format(Path(path)), Path(path).suffix.lower() == ".gz"
    if ending not in _TEXT and (zipped or ending not in _BINARY):
        raise InputError(f"Cannot write {path}: end it in .csv, .tsv, .parquet, .xlsx or .jsonl.")


def write_table(frame: pd.DataFrame, path: FilePath, *, private: bool = False) -> None:
    """Write a table atomically, in the format that its ending names.

    In CSV and TSV, text that a spreadsheet would run as a formula gets a leading apostrophe, which
    tableleak's reader looks past.
    """
    check_table_path(path)
    ending = file_format(Path(path))
    with atomic_path(path, private=private) as scratch:
        if ending in (".parquet", ".pq"):
            _write_parquet(frame, scratch)
        elif ending == ".xlsx":
            _write_workbook(frame, scratch)
        elif ending == ".tsv":
            _write_delimited(frame, scratch, "\t")
        elif ending in (".csv", ".txt"):
            # Cells that came from a file with semicolons may have decimal commas.
            _write_delimited(frame, scratch, ";" if origin_of(frame).delimiter == ";" else ",")
        else:
            _write_json_lines(frame, scratch)


def _write_parquet(frame: pd.DataFrame, path: Path) -> None:
    try:
        frame.to_parquet(path, index=False)
    except pa.ArrowException:  # a column that mixes numbers and words has no Parquet type
        mixed = {name: str for name, dtype in frame.dtypes.items() if dtype.kind == "O"}
        frame.astype(mixed).to_parquet(path, index=False)


def _write_delimited(frame: pd.DataFrame, path: Path, delimiter: str) -> None:
    header = _as_text(pd.Series(frame.columns)).tolist()
    text = {i: _as_text(c) if c.dtype.kind == "O" else c for i, (_, c) in enumerate(frame.items())}
    returns = any(c.dtype.kind == "O" and c.str.contains("\r").any() for c in text.values())
    quoting: Any = csv.QUOTE_NONNUMERIC if returns else csv.QUOTE_MINIMAL
    pd.DataFrame(text).to_csv(path, sep=delimiter, index=False, header=header, quoting=quoting)


def _as_text(column: pd.Series) -> pd.Series:
    text = column.astype(str)
    # Amounts and phone numbers can run nothing, and must reach a generator as they were.
    harmless = text.str.fullmatch(
        r"[+-]+|[+-][$€£¥₹]?[\d.,() -]+([eE][+-]?\d+| ?[%$€£¥₹]| [^\W\d]+)?"
    )
    return text.mask(text.str.match(FORMULA_START) & ~harmless, "'" + text)


def _records(frame: pd.DataFrame) -> list[list[object]]:
    rows: list[list[object]] = frame.astype(object).where(frame.notna(), None).to_numpy().tolist()
    return rows


def _write_json_lines(frame: pd.DataFrame, path: Path) -> None:
    with pa.output_stream(str(path)) as stream:  # compresses by the ending
        for row in _records(frame):
            line = json.dumps(dict(zip(frame.columns, row, strict=True)), default=str)
            stream.write(f"{line}\n".encode())


def _write_workbook(frame: pd.DataFrame, path: Path) -> None:
    from openpyxl import Workbook
    from openpyxl.cell import WriteOnlyCell
    from openpyxl.utils.exceptions import IllegalCharacterError

    def cell(value: object) -> object:
        if not isinstance(value, str | float) and len(str(value).lstrip("-")) > 15:
            value = value if isinstance(value, pd.Timestamp) and not value.tz else str(value)
        if not isinstance(value, str):
            return value
        text = WriteOnlyCell(sheet, value)
        text.data_type = "s"
        return text

    if len(frame) >= 2**20:
        raise InputError("A sheet holds at most 1,048,575 rows. Write CSV or Parquet.")
    book = Workbook(write_only=True)
    sheet = book.create_sheet()
    try:
        header: list[object] = list(frame.columns)
        for row in [header, *_records(frame)]:
            sheet.append([cell(value) for value in row])
    except IllegalCharacterError:
        raise InputError("A sheet cannot hold control characters. Write CSV or Parquet.") from None
    book.save(path)
