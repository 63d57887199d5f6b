"""Reading a table whose column names are known beforehand, so that no row bears on another.

The other readers judge the encoding, the separator, the header and a totals row from all rows.
These judge nothing from a row but that row itself. A row that cannot be split into its cells is
left out, and noted in the table's origin.
"""

import csv
import io
import json
import re
from collections.abc import Collection, Sequence
from contextlib import suppress

import pandas as pd

from tableleak.errors import InputError
from tableleak.io.encoding import decode_alone, marked_encoding
from tableleak.io.header import HEAD_ROWS, is_saved_index
from tableleak.io.limits import check_size
from tableleak.io.origin import Extra, noted
from tableleak.io.workbook import sheet_rows

Names = Collection[str]


def known_delimited(data: bytes, encoding: str | None, names: Names, where: str) -> pd.DataFrame:
    """Read CSV and its kin, with the separator by which a line names the columns."""
    lines = _lines(data, encoding, where)
    try:
        for top in range(min(HEAD_ROWS, len(lines))):
            for delimiter in ",;\t|":
                header = next(csv.reader(lines[top : top + HEAD_ROWS], delimiter=delimiter))
                if _is_header(header, names):
                    header, *rows = _records(lines[top:], delimiter, len(header))
                    return noted(_frame(header, rows), delimiter=delimiter)
    except csv.Error:
        raise InputError(
            f"There is a stray quote in {where}, or a cell whose lines could be rows, so its rows "
            "cannot be told apart. Remove it, or save the table as Parquet."
        ) from None
    raise _no_header(names, where)


def _records(lines: list[str], delimiter: str, width: int) -> list[list[str]]:
    """Return the cells of each row, unless some row's quote may have taken in another row.

    A row may span lines only if none of its later lines could be a row itself, and if every quote
    of the file is in its proper place, so that none can pair with another row's.
    """
    reader, records, start = csv.reader(lines, delimiter=delimiter, strict=True), [], 0
    for record in reader:
        if any(line.count(delimiter) >= width - 1 for line in lines[start + 1 : reader.line_num]):
            raise csv.Error
        records.append(record)
        start = reader.line_num
    ends = re.escape(delimiter) + r"\r\n"
    cell = rf'(?:"(?:[^"]|"")*+"|[^"{ends}]*+)'
    if len(records) < len(lines) and not re.fullmatch(
        f"{cell}(?:[{ends}]{cell})*+", "".join(lines)
    ):
        raise csv.Error
    return records


def known_json_lines(data: bytes, encoding: str | None, names: Names, where: str) -> pd.DataFrame:
    """Read the named keys of each line. A key that a line lacks is a blank."""

    def cells(line: str) -> list[object]:
        with suppress(ValueError, AttributeError, RecursionError):
            record = json.loads(line)
            return [record.get(name) for name in names] if record else []
        return [line] * (len(names) + 1)

    return _frame(list(names), [cells(line) for line in _lines(data, encoding, where)])


def known_workbook(data: bytes, names: Names, where: str) -> pd.DataFrame:
    """Read the one sheet that has a row which names the columns."""
    tables = []
    for rows in sheet_rows(data, where):
        tops = (top for top, row in enumerate(rows[:HEAD_ROWS]) if _is_header(row, names))
        if (top := next(tops, None)) is not None:
            tables.append(_frame([str(cell) for cell in rows[top]], rows[top + 1 :]))
    if len(tables) > 1:
        raise InputError(f"Several sheets of {where} hold tables. Save the right one on its own.")
    if not tables:
        raise _no_header(names, where)
    return tables[0]


def _lines(data: bytes, encoding: str | None, where: str) -> list[str]:
    """Decode as the user or the file's first bytes say, or else each line by its own bytes."""
    encoding = encoding or marked_encoding(data)
    if encoding:
        text = data.decode(encoding, "replace").removeprefix("\ufeff")
    else:
        text = "".join(decode_alone(line, None) for line in data.splitlines(keepends=True))
    lines = io.StringIO(text.replace("\0", ""), newline="").readlines()
    check_size(where, rows=len(lines) - 1)
    return lines


def _is_header(row: Sequence[object], names: Names) -> bool:
    return len({str(cell) for cell in row}.intersection(names)) > len(names) / 2


def _no_header(names: Names, where: str) -> InputError:
    some = ", ".join(map(repr, list(names)[:8]))
    return InputError(f"No header in {where} has the schema's columns, such as {some}.")


def _frame(header: list[str], rows: Sequence[Sequence[object]]) -> pd.DataFrame:
    """Return the named columns of the rows that are as wide as the header and hold something."""
    width = len(header)
    filled = [row for row in rows if any(map(_is_filled, row)) or len(row) == width == 1]
    whole = [row[:width] for row in filled if len(row) >= width and not any(row[width:])]
    frame = pd.DataFrame(whole, columns=pd.Index(header), dtype=object)
    named = frame.loc[:, [not is_saved_index(name) for name in header]]
    return noted(named, {Extra.BROKEN_ROWS: len(whole) < len(filled)})


def _is_filled(cell: object) -> bool:
    return cell is not None and bool(str(cell).strip())
