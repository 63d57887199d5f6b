"""From a file or a data frame to a grid of cells under a header."""

import csv
import gzip
import hashlib
import io
import itertools
import json
import os
import re
import zipfile
from dataclasses import replace
from pathlib import Path
from typing import Any

import pandas as pd
import pyarrow as pa
import pyarrow.csv

from tableleak.errors import InputError
from tableleak.io.header import header_row, index_as_columns, trim
from tableleak.io.origin import Origin, origin_of

MAX_COLUMNS = 1_000
MAX_ROWS = 20_000_000
MAX_CELL_LENGTH = 100_000

_ENCODINGS = ("ascii", "utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "cp1252")
_HEAD_ROWS = 60
_FORMATS = "CSV, TSV, Parquet, xlsx or JSON Lines"


def read_cells(source: object, role: str, encoding: str | None = None) -> pd.DataFrame:
    """The cells of a table as they were given, without titles, empty rows or a totals row."""
    if isinstance(source, str | os.PathLike):
        where = f"the {role} table ({source})"
        try:
            data = Path(source).read_bytes()
        except OSError as error:
            raise InputError(f"Cannot open {where}: {error.strerror}. Check the path.") from None
        frame = _parse(data, Path(source), role, where, encoding)
        frame.attrs["origin"] = replace(origin_of(frame), sha256=hashlib.sha256(data).hexdigest())
    elif isinstance(source, pd.DataFrame):
        frame = index_as_columns(source)
        frame.attrs = {"origin": Origin(delimiter=origin_of(source).delimiter)}
    elif hasattr(source, "__arrow_c_stream__") and len(getattr(source, "shape", "..")) == 2:
        frame = _from_arrow(pa.table(source))
    else:
        raise InputError(
            f"The {role} table is a {type(source).__name__}. "
            "Pass a path, or a pandas, Polars or Arrow table."
        )
    _check_size(role, *frame.shape)
    frame = frame.set_axis([str(name) for name in frame.columns], axis=1)
    if frame.empty:
        raise InputError(f"The {role} table has no rows. Check that it was saved in full.")
    return frame


def file_format(path: Path) -> str:
    """The ending that names a file's format, such as `.csv` for `a.CSV.gz`."""
    return Path(path.name.lower().removesuffix(".gz")).suffix


def _check_size(role: str, rows: int, columns: int) -> None:
    for count, limit, unit in ((rows, MAX_ROWS, "rows"), (columns, MAX_COLUMNS, "columns")):
        if count > limit:
            raise InputError(
                f"The {role} table has {count:,} {unit}; the limit is {limit:,}. Work in parts."
            )


def _parse(data: bytes, path: Path, role: str, where: str, encoding: str | None) -> pd.DataFrame:
    ending = file_format(path)
    # Readers quote the cells that they choke on, so their messages are not passed on.
    try:
        if path.suffix.lower() == ".gz":
            data = gzip.decompress(data)
        if ending in (".parquet", ".pq"):
            return _read_parquet(data)
        if ending in (".xlsx", ".xlsm", ".xls", ".ods"):
            return trim(_read_workbook(data, where), where)
        text = _decode(data, encoding)
        _check_size(role, text.count("\n") - 1, 0)
        if ending in (".jsonl", ".ndjson", ".json"):
            return _read_json_lines(text, where)
        return trim(_read_delimited(text, role, where), where)
    except InputError:
        raise
    except (UnicodeError, LookupError):
        raise InputError(
            f"Cannot decode {where}. Save it as UTF-8, or name its encoding with --encoding."
        ) from None
    except (ValueError, OSError, EOFError, csv.Error, zipfile.BadZipFile, pa.ArrowException):
        raise InputError(
            f"Cannot read {where}: it is damaged, or is not what its ending says. "
            f"Save it again as {_FORMATS}."
        ) from None


def _decode(data: bytes, encoding: str | None) -> str:
    import chardet

    encoding = (
        encoding
        or chardet.detect(data, max_bytes=len(data) + 1, include_encodings=_ENCODINGS)["encoding"]
    )
    return data.decode(encoding or "utf-8")


def _from_arrow(table: pa.Table) -> pd.DataFrame:
    # Nullable integers, or one blank would turn 19-digit numbers into floats.
    integers = {pa.int64(): pd.Int64Dtype(), pa.uint64(): pd.UInt64Dtype()}
    frame: pd.DataFrame = table.to_pandas(types_mapper=integers.get)
    return index_as_columns(frame)


def _read_parquet(data: bytes) -> pd.DataFrame:
    from pyarrow.parquet import ParquetFile

    return _from_arrow(ParquetFile(pa.BufferReader(data)).read())


def _read_workbook(data: bytes, where: str) -> pd.DataFrame:
    from python_calamine import CalamineError

    try:
        sheets = pd.read_excel(
            io.BytesIO(data), None, header=None, dtype=object, na_filter=False, engine="calamine"
        )
    except CalamineError:
        raise ValueError from None
    *others, grid = sorted(sheets.values(), key=lambda sheet: sheet.size)
    if any(
        sheet.size * 10 > grid.size or min(sheet.shape) >= 3 or len(sheet) > 30 for sheet in others
    ):
        raise InputError(f"Several sheets of {where} hold tables. Save the right one on its own.")
    if grid.empty:
        return grid
    head = grid.head(_HEAD_ROWS).astype(str).to_numpy().tolist()
    top = header_row(head)
    return grid.iloc[top + 1 :].set_axis(head[top], axis=1).astype(str)


def _read_json_lines(text: str, where: str) -> pd.DataFrame:
    records = []
    for number, line in enumerate(io.StringIO(text, newline=None), start=1):
        try:
            record = json.loads(line.strip() or "{}")
        except ValueError:
            record = None
        if not isinstance(record, dict):
            raise InputError(
                f"Line {number} of {where} is not a JSON object. JSON Lines has one object a line."
            )
        records += [record] if record else []
    return pd.DataFrame(records, dtype=object)


def _read_delimited(text: str, role: str, where: str) -> pd.DataFrame:
    import clevercsv

    text = text.replace("\0", "")
    if not text.strip():
        return pd.DataFrame()
    start = io.StringIO(text[:4_000_000], newline=None)
    sample = re.sub(r"[\\']", "", "".join(itertools.islice(start, _HEAD_ROWS))[:50_000])
    dialect = clevercsv.Detector().detect(sample, delimiters=[",", ";", "\t", "|"])
    delimiter = (dialect and dialect.delimiter) or "\x1f"
    start.seek(0)
    lines = (line[:MAX_CELL_LENGTH] for line in start)
    head = list(itertools.islice(csv.reader(lines, delimiter=delimiter), _HEAD_ROWS))
    top = header_row(head)
    names = [str(position) for position in range(len(head[top]))]
    _check_size(role, 0, len(names))

    def ragged(row: Any) -> str:
        if row.number <= top or not row.text.strip(delimiter + ' \t"`'):
            return "skip"
        faults.append(
            f"Row {row.number} of {where} has {row.actual_columns} cells under a header of "
            f"{len(names)}. Look for a stray quote or separator, a note below the table, or a "
            "column that the header does not name."
        )
        return "error"

    faults: list[str] = []
    try:
        table = pyarrow.csv.read_csv(
            pa.BufferReader(text.encode()),
            pyarrow.csv.ReadOptions(column_names=names, use_threads=False, block_size=1 << 24),
            pyarrow.csv.ParseOptions(
                delimiter=delimiter, newlines_in_values=True, invalid_row_handler=ragged
            ),
            pyarrow.csv.ConvertOptions(column_types=dict.fromkeys(names, pa.string())),
        )
    except pa.ArrowInvalid:
        if faults:
            raise InputError(faults[0]) from None
        raise
    above = sum(len(row) == len(names) for row in head[: top + 1])
    frame: pd.DataFrame = table.slice(above).to_pandas().set_axis(head[top], axis=1)
    frame.attrs["origin"] = Origin(delimiter=delimiter)
    return frame
