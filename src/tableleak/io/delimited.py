"""CSV, TSV and their kin, parsed by Arrow."""

import csv
import re
from collections.abc import Callable
from functools import partial, reduce
from pathlib import Path
from typing import Any

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from tableleak.errors import InputError
from tableleak.io import limits
from tableleak.io.header import HEAD_ROWS, find_header, is_saved_index, trim, usual_width
from tableleak.io.origin import Extra, noted, origin_of
from tableleak.io.values import as_text
from tableleak.spelling.cells import FORMULA_START

_NO_DELIMITER = "\x1f"
_UNLIKELY_WIDTH = limits.MAX_COLUMNS + 13
_END = "\0"  # NULs are taken out of the text, so this cell can only be the one that is appended


def read_delimited(text: str, where: str) -> pd.DataFrame:
    has_nuls, data = "\0" in text, text.replace("\0", "").encode()
    if not re.search(rb"\S", data):
        return pd.DataFrame()
    lines = data.count(b"\n") + (data.count(b"\r") - data.count(b"\r\n") if b"\r" in data else 0)
    limits.check_size(where, rows=lines - 1)
    delimiter, head = _head(data, where)
    limits.check_size(where, columns=max((width for _, width in head), default=_UNLIKELY_WIDTH))
    cells = _cells(head, delimiter)
    top, names = find_header(cells, where)
    start = 0
    for row, _ in head[: top + 1]:
        start = data.index(row, start) + len(row)
    skipped = []

    def on_ragged(row: Any) -> str:
        skipped.append(row)
        return "error" if row.text.strip(delimiter + ' \t"`\x1a') else "skip"

    body = b"".join((memoryview(data)[start:], b"\n", delimiter.join(_END * len(names)).encode()))
    try:
        table = _parse(body, delimiter, len(names), on_ragged)
    except pa.ArrowInvalid:
        if not skipped:
            raise
        raise InputError(
            f"Row {top + 1 + skipped[-1].number} of {where} has {skipped[-1].actual_columns} cells "
            f"under a header of {len(names)}. Look for a stray quote or separator, a note below "
            "the table, or a column that the header does not name."
        ) from None
    if not len(table) or table[0][-1].as_py() != _END or table[-1][-1].as_py() != _END:
        row_number = top + 1 + len(table)
        raise InputError(f"Row {row_number} of {where} has a quote that is never closed. Close it.")
    table = table.slice(0, len(table) - 1)
    if lines + (data[-1] not in b"\r\n") > top + 1 + len(table):  # some row may span lines
        _check_quotes(table, cells, top, delimiter, where)
    frame = trim(table.to_pandas().set_axis(names, axis=1))
    frame = noted(frame, {Extra.LINES_ABOVE: top, Extra.NULS: has_nuls, Extra.EMPTY_ROWS: skipped})
    is_bare = not origin_of(frame).extras and not any(map(is_saved_index, names))
    return noted(frame, delimiter=delimiter, is_bare=is_bare)


def _parse(data: bytes, delimiter: str, width: int, on_ragged: Callable[[Any], str]) -> pa.Table:
    names = [str(position) for position in range(width)]
    kept = names[:1] if width == _UNLIKELY_WIDTH else names  # whose rows are only counted
    parse = partial(
        pyarrow.csv.read_csv,
        parse_options=pyarrow.csv.ParseOptions(
            delimiter=delimiter, newlines_in_values=True, invalid_row_handler=on_ragged
        ),
        convert_options=pyarrow.csv.ConvertOptions(
            column_types=dict.fromkeys(kept, pa.large_string()), include_columns=kept
        ),
    )
    blocks = partial(pyarrow.csv.ReadOptions, column_names=names, use_threads=False)
    try:
        return parse(pa.BufferReader(data), blocks(block_size=1 << 24))
    except pa.ArrowInvalid as error:
        if "straddl" not in str(error):  # after a stray quote, a row may be longer than a block
            raise
        return parse(pa.BufferReader(data), blocks(block_size=min(len(data), 2**31 - 2)))


def _cells(head: list[tuple[bytes, int]], delimiter: str) -> list[list[str]]:
    """Return the cells of rows whose widths differ. Arrow parses one width at a time."""
    parsed = {}
    for width in {width for _, width in head}:
        rows = b"".join(row + b"\n" for row, own in head if own == width)
        table = _parse(rows, delimiter, width, lambda _: "error")
        parsed[width] = zip(*table.to_pydict().values(), strict=True)
    return [list(next(parsed[width])) for _, width in head]


def _head(data: bytes, where: str) -> tuple[str, list[tuple[bytes, int]]]:
    """Return the delimiter that gives most of the first rows one width, and those with theirs."""
    lines = data[:4_000_000].decode(errors="ignore").encode().splitlines(keepends=True)
    sample = b"".join(lines[: 5 * HEAD_ROWS]) + b"\n"
    heads: dict[str, list[tuple[bytes, int]]] = {}

    def keep(row: Any) -> str:
        heads[delimiter].append((row.text.removesuffix("\n").encode(), row.actual_columns))
        return "skip"

    def agreement(delimiter: str) -> tuple[float, int]:
        widths = [width for _, width in heads[delimiter][:HEAD_ROWS]]
        width = usual_width(widths)
        return (widths.count(width) / len(widths), width) if width > 1 else (0, 0)

    for delimiter in _NO_DELIMITER + "\t;|,":
        heads[delimiter] = []
        # Arrow hands over the rows of another width than it was told, and no table is this wide.
        if len(_parse(sample, delimiter, _UNLIKELY_WIDTH, keep)) > len(heads[delimiter]):
            limits.check_size(where, columns=_UNLIKELY_WIDTH)
    best = max(heads, key=agreement)
    return best, heads[best][:HEAD_ROWS]


def _check_quotes(
    table: pa.Table, head: list[list[str]], top: int, delimiter: str, where: str
) -> None:
    """Refuse a row that two stray quotes made of several, each as wide as the table."""
    spans = reduce(pc.or_, (pc.match_substring_regex(c, "[\r\n]") for c in table.columns))
    places = pc.indices_nonzero(spans).to_pylist()
    rows = zip(*(column.filter(spans).to_pylist() for column in table.columns), strict=True)
    numbered = zip((top + 1 + place for place in places), rows, strict=True)
    # The commas of prose have a space after them, and separators do only in some files.
    is_spaced = any(cell.startswith(" ") for row in head[top : top + 9] for cell in row[1:2])
    separator = re.compile(re.escape(delimiter) + ("" if is_spaced else r"(?! [^\W\d])"))
    for place, row in (*enumerate(head[: top + 1]), *numbered):
        lines = [line for line in re.split("[\r\n]", delimiter.join(row)) if line.strip()]
        whole = [len(separator.findall(line)) >= table.num_columns - 1 for line in lines]
        if sum(whole) > max(1, len(whole) / 2) and ((whole[0] and whole[-1]) or sum(whole) > 20):
            raise InputError(
                f"Row {place + 1} of {where} has a quote that swallows what looks like "
                f"{sum(whole) - 1:,} more of its rows. Close or remove it. If the cell is meant "
                "so, save the table as Parquet or xlsx."
            )


def write_delimited(
    frame: pd.DataFrame, path: Path, delimiter: str, encoding: str, escape: bool
) -> None:
    def spell(column: pd.Series) -> pd.Series:
        return _escaped(as_text(column)) if escape else as_text(column)

    header = spell(pd.Series(frame.columns))
    text = {i: spell(c) if c.dtype.kind in "OSUVm" else c for i, (_, c) in enumerate(frame.items())}
    # Python leaves a lone carriage return unquoted, and other delimiters could pass for this one.
    risky = "[\r" + "\t;|,".replace(delimiter, "") + "]"
    words = [header, *(column for column in text.values() if column.dtype.kind == "O")]
    is_risky = header.str.contains(risky).any() or any(c.str.contains("\r").any() for c in words)
    quoting: Any = csv.QUOTE_NONNUMERIC if is_risky else csv.QUOTE_MINIMAL
    pd.DataFrame(text).to_csv(
        path, sep=delimiter, index=False, header=list(header), quoting=quoting, encoding=encoding
    )


def _escaped(text: pd.Series) -> pd.Series:
    """Put an apostrophe before what a spreadsheet would run. Amounts and phone numbers cannot."""
    harmless = text.str.fullmatch(
        r"[+-]+|[+-][$€£¥₹]?[\d.,() -]+([eE][+-]?\d+| ?[%$€£¥₹]| [^\W\d]+)?"
    )
    return text.mask(text.str.match(FORMULA_START) & ~harmless, "'" + text)
