"""Workbooks: xlsx, xls and ods are read, and xlsx is written."""

import datetime
import io
import re
import zipfile
from contextlib import suppress
from decimal import Decimal
from pathlib import Path
from typing import Any

import pandas as pd

from tableleak.errors import InputError
from tableleak.io.header import HEAD_ROWS, find_header, trim
from tableleak.io.limits import check_size, check_unpacked
from tableleak.io.origin import Extra, noted
from tableleak.io.values import cell_text, python_values

_FILLED_CELL = re.compile(rb'<(?:\w+:)?c\s[^>]*?\br=["\']([A-Z]+)(\d+)[^>]*(?<!/)>')
_MOST_SPARSE_CELLS = 5_000_000
_MOST_CHARACTERS = 32_767
_FIRST_DAY = "1900-03-01"  # Excel counts the days before it wrongly, or not at all


def read_workbook(data: bytes, where: str) -> pd.DataFrame:
    from python_calamine import CalamineError, SheetVisibleEnum

    parts = _check_archive(data, where) if zipfile.is_zipfile(io.BytesIO(data)) else []
    try:
        file = pd.ExcelFile(io.BytesIO(data), engine="calamine")
    except CalamineError:
        if "content.xml" not in parts:
            raise
        raise InputError(  # the library has this limit, and one error for both
            f"Cannot read {where}: it is damaged, or a sheet reaches past the limit of "
            "100,000,000 cells. Delete stray cells."
        ) from None
    with file:
        sheets = pd.read_excel(file, None, header=None, dtype=object, na_filter=False)
        book: Any = file.book
        hidden = {s.name for s in book.sheets_metadata if s.visible != SheetVisibleEnum.Visible}
    filled = sorted((name for name in sheets if sheets[name].size), key=lambda n: sheets[n].size)
    if not filled:
        return pd.DataFrame()
    *others, grid = (sheets[name].astype(str).fillna("") for name in filled)
    check_size(where, *grid.shape)
    top, names = find_header(grid.head(HEAD_ROWS).to_numpy().tolist(), where)
    if (others and filled[-1] in hidden) or any(
        sheet.size * 10 > grid.size
        or min(sheet.shape) >= 3
        or len(sheet) > 30
        or sheet.shape[1] == grid.shape[1] > 2
        or list(sheet.iloc[0]) == names
        for sheet in others
    ):
        raise InputError(
            f"Several sheets of {where} hold tables{', hidden ones too' if hidden else ''}. "
            "Save the right one on its own."
        )
    extras = {
        Extra.SHEETS: others,
        Extra.LINES_ABOVE: (grid.head(top) != "").any(axis=None),
        Extra.METADATA: re.search("(?i)comments|pivotCache|externalLink|drawing", " ".join(parts)),
    }
    return noted(trim(grid.iloc[top + 1 :].set_axis(names, axis=1)), extras)


def sheet_rows(data: bytes, where: str) -> list[list[list[Any]]]:
    """Return the values in every sheet, row by row."""
    from python_calamine import CalamineWorkbook

    if zipfile.is_zipfile(io.BytesIO(data)):
        _check_archive(data, where)
    book = CalamineWorkbook.from_filelike(io.BytesIO(data))
    return [book.get_sheet_by_name(name).to_python() for name in book.sheet_names]


def _check_archive(data: bytes, where: str) -> list[str]:
    """Return the names of a workbook's parts, unless its sheets would not fit in memory."""
    from openpyxl.utils import column_index_from_string

    with zipfile.ZipFile(io.BytesIO(data)) as archive:
        check_unpacked(where, len(data), sum(part.file_size for part in archive.infolist()))
        for name in (name for name in archive.namelist() if "worksheets/" in name):
            count, rows, letters = 0, 0, set()
            for cell in _FILLED_CELL.finditer(archive.read(name)):
                count, rows = count + 1, max(rows, int(cell[2]))
                letters.add(cell[1].decode())
            columns = max(map(column_index_from_string, letters), default=0)
            if rows * columns > max(_MOST_SPARSE_CELLS, 50 * count):
                raise InputError(
                    f"A sheet of {where} reaches to row {rows:,} and column {columns:,}. The limit "
                    f"for a nearly empty sheet is {_MOST_SPARSE_CELLS:,} cells. Delete stray cells."
                )
        return archive.namelist()


def write_workbook(frame: pd.DataFrame, path: Path) -> None:
    from openpyxl import Workbook
    from openpyxl.cell import WriteOnlyCell

    def cell(value: Any) -> object:
        if not isinstance(value, tuple):
            return value
        typed = WriteOnlyCell(sheet, value[0])
        typed.data_type = value[1]
        return typed

    if len(frame) >= 2**20:
        raise InputError("A sheet holds at most 1,048,575 rows. Write CSV or Parquet.")
    columns = [[_stored(v) for v in (name, *python_values(c))] for name, c in frame.items()]
    book = Workbook(write_only=True)
    sheet = book.create_sheet()
    try:
        for row in zip(*columns, strict=True):
            sheet.append([cell(value) for value in row])
        sheet.close()
    except BaseException:
        # Left open, the sheet's temporary file would fail again when it is collected.
        with suppress(Exception):
            sheet.close()
        with suppress(Exception):
            sheet._writer.close()
        raise
    book.save(content := io.BytesIO())
    path.write_bytes(content.getbuffer())


def _stored(value: Any) -> object:
    """Return a value that a sheet holds exactly, or else its text with the type of cell to use."""
    if value is None or isinstance(value, bool):
        return value
    if isinstance(value, float) or (isinstance(value, int | Decimal) and len(str(value)) <= 15):
        return str(value), "n"  # openpyxl would round to 16 digits
    text = str(cell_text(value))
    is_time = isinstance(value, datetime.date | datetime.time)
    if is_time and re.fullmatch(r"[\d-]{10}|([\d-]{10} )?[\d:]{8}", text):
        return value if isinstance(value, datetime.time) or text >= _FIRST_DAY else (text, "s")
    lost_in_xml = r"\r|_(?=x[\dA-Fa-f]{4}_)" if text.strip() else r"[ \t\r\n]"
    text = re.sub(lost_in_xml, lambda found: f"_x{ord(found[0]):04X}_", text)
    if len(text) > _MOST_CHARACTERS or re.search("[\0-\x08\x0b-\x1f\ufffe\uffff]", text):
        raise InputError(
            f"A sheet cannot hold control characters, or a cell of over {_MOST_CHARACTERS:,} "
            "characters. Write CSV or Parquet."
        )
    return text, "s"
