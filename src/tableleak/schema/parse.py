"""One table's columns, from cells to typed values."""

import re
import unicodedata
from functools import cached_property
from typing import NamedTuple

import numpy as np
import pandas as pd
import pyarrow.compute as pc

from tableleak.arrays import Floats
from tableleak.errors import InputError
from tableleak.io.header import INDEX, holds_row_numbers, is_saved_index
from tableleak.io.origin import origin_of
from tableleak.io.read import MAX_CELL_LENGTH
from tableleak.schema.column import Kind
from tableleak.schema.reading import Reading
from tableleak.spelling.cells import Cells
from tableleak.spelling.dates import Dates
from tableleak.spelling.numbers import Numbers


def column_key(name: str) -> str:
    """What is left of a column's name without letter case and word separators."""
    name = unicodedata.normalize("NFKC", name).casefold().strip().lstrip("'").strip('"')
    return re.sub(r"[\s_\ufeff]+|(?<=[a-z])[-.](?=[a-z])", "", name)


class Hints(NamedTuple):
    """What the other tables say about a column."""

    utc: bool = False
    """Every table gives time zones, so times can be compared in UTC."""
    thousands: bool = False
    """Some table has only whole numbers, into the thousands, so `1.234` may be one."""


class Parser:
    """Reads the columns of one table. What one column proves about spelling holds for the rest."""

    def __init__(self, raw: pd.DataFrame, role: str, reading: Reading) -> None:
        self.role, self.reading = role, reading
        names = list(raw.columns)
        if is_saved_index(names[0]) and not holds_row_numbers(raw.iloc[:, 0]):
            raw = raw.set_axis([INDEX, *names[1:]], axis=1)
        unnamed = np.array([is_saved_index(name) for name in raw.columns])
        if not all(holds_row_numbers(column) for _, column in raw.loc[:, unnamed].items()):
            raise InputError(f"The {role} table has a column with no name. Name it, or drop it.")
        self.has_saved_index = bool(unnamed[0])
        self.raw = raw.loc[:, ~unnamed]
        if self.raw.columns.has_duplicates:  # not quoted: without a header, names are cell values
            twice = self.raw.columns[self.raw.columns.duplicated()][0]
            first, second, *_ = np.flatnonzero(raw.columns == twice) + 1
            raise InputError(
                f"Columns {first} and {second} of the {role} table have the same name. "
                "Rename one, or add a header row if there is none."
            )
        self.cells = {name: Cells(self.raw[name]) for name in self.raw.columns}
        for name, cells in self.cells.items():
            if pc.max(pc.utf8_length(cells.spelling)).as_py() > MAX_CELL_LENGTH:
                raise InputError(
                    f"Column {name!r} of the {role} table has a cell of over {MAX_CELL_LENGTH:,} "
                    "characters. Look for a quote that is never closed, or drop the column."
                )
        self._numbers = {name: Numbers(cells) for name, cells in self.cells.items()}
        self._marks = {name: numbers.decimal_mark() for name, numbers in self._numbers.items()}
        proven = set(self._marks.values()) - {None}
        shared = proven.pop() if len(proven) == 1 else None
        self._usual_mark = shared or ("." if origin_of(self.raw).delimiter == "," else None)

    def _mark(self, name: str) -> str | None:
        return self._marks[name] or self.reading.decimal or self._usual_mark

    def numbers(self, name: str) -> Floats:
        """The column's distinct cells as floats."""
        return self._numbers[name].values(self._mark(name) or ".")

    @cached_property
    def dates(self) -> dict[str, Dates]:
        return {name: Dates(cells) for name, cells in self.cells.items() if not cells.plain.all()}

    def typed(self, name: str, kind: Kind, hints: Hints) -> tuple[pd.Series, int]:
        """The column as that kind, and how many filled cells could not be read so."""
        cells = self.cells[name]
        if kind is Kind.NUMBER:
            distinct = self._as_numbers(name, hints.thousands)
        elif kind is Kind.DATE:
            distinct = self._as_dates(name, hints.utc)
        else:
            distinct = pd.Series(cells.spelling, dtype="str")
            distinct = distinct.where(np.asarray(pc.utf8_length(cells.text)) > 0)
        strays = int(cells.counts[distinct.isna().to_numpy() & ~cells.blank].sum())
        return distinct.take(cells.codes).reset_index(drop=True), strays

    def _as_numbers(self, name: str, thousands: bool) -> pd.Series:
        mark, numbers = self._mark(name), self._numbers[name]
        for sign, what in ((",", "commas"), (".", "points"))[: 1 + thousands]:
            if mark is None and numbers.may_group(sign):
                raise InputError(
                    f"Column {name!r} of the {self.role} table has {what} that may mark decimals "
                    "or thousands. Name the decimal mark with --decimal ',' or --decimal '.'."
                )
        return numbers.typed(mark or ".")

    def _as_dates(self, name: str, utc: bool) -> pd.Series:
        dates = self.dates.get(name) or Dates(self.cells[name])
        orders = dates.orders()
        if len(orders) == 2:
            raise InputError(
                f"Column {name!r} of the {self.role} table has the day first in some dates and "
                "the month first in others. Save them all as 2024-01-31 or, if they are no dates, "
                f"pass --column '{name}=category'."
            )
        if not orders and dates.needs_order():
            proven = set().union(*(other.orders() for other in self.dates.values()))
            orders = {self.reading.dates} if self.reading.dates else proven
            if len(orders) != 1:
                raise InputError(
                    f"In column {name!r} of the {self.role} table, day and month cannot be told "
                    "apart. Say which comes first with --dates dmy or --dates mdy."
                )
        return dates.typed(next(iter(orders), None), utc=utc)
