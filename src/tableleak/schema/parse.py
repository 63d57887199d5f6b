"""One table's columns, from cells to typed values."""

import os
import re
import unicodedata
from collections.abc import Sequence

import numpy as np
import pandas as pd
import pyarrow.compute as pc

from tableleak.arrays import Floats
from tableleak.errors import InputError
from tableleak.io.header import INDEX, holds_row_numbers, is_saved_index
from tableleak.io.origin import origin_of, with_origin
from tableleak.io.read import MAX_CELL_LENGTH, declares_types
from tableleak.schema.column import TYPES, Kind
from tableleak.schema.reading import Reading
from tableleak.schema.types import AnyType, DateType, NumberType, RawColumn
from tableleak.spelling.dates import CENTURY, century_of


def column_key(name: str) -> str:
    """What is left of a column's name without letter case and word separators."""
    name = unicodedata.normalize("NFKC", name).casefold().strip().lstrip("'").strip('"')
    return re.sub(r"[\s_\ufeff]+|(?<=[a-z])[-.](?=[a-z])", "", name)


class Parser:
    """Reads the columns of one table. What one column proves about spelling holds for the rest."""

    def __init__(self, raw: pd.DataFrame, role: str, reading: Reading, source: object) -> None:
        self.role, self.reading, self.source = role, reading, source
        origin = origin_of(raw)
        self.is_untyped = isinstance(source, str | os.PathLike) and not declares_types(source)
        names = list(raw.columns)
        if is_saved_index(names[0]) and not holds_row_numbers(raw.iloc[:, 0]):
            raw = raw.set_axis([INDEX, *names[1:]], axis=1)
        unnamed = np.array([is_saved_index(name) for name in raw.columns])
        if not all(holds_row_numbers(column) for _, column in raw.loc[:, unnamed].items()):
            raise InputError(f"The {role} table has a column with no name. Name it, or drop it.")
        self.saved_index = raw.iloc[:, 0] if unnamed[0] else None
        is_bare = origin.is_bare and not unnamed.any()
        self.raw = with_origin(raw.loc[:, ~unnamed], origin, is_bare=is_bare)
        if self.raw.columns.has_duplicates:  # not quoted: without a header, names are cell values
            twice = self.raw.columns[self.raw.columns.duplicated()][0]
            first, second, *_ = np.flatnonzero(raw.columns == twice) + 1
            raise InputError(
                f"Columns {first} and {second} of the {role} table have the same name. "
                "Rename one, or add a header row if there is none."
            )
        self.columns = {name: RawColumn(self.raw[name]) for name in self.raw.columns}
        self.cells = {name: column.cells for name, column in self.columns.items()}
        for name, cells in self.cells.items():
            if pc.max(pc.utf8_length(cells.spelling)).as_py() > MAX_CELL_LENGTH:
                raise InputError(
                    f"Column {name!r} of the {role} table has a cell of over {MAX_CELL_LENGTH:,} "
                    "characters. Look for a quote that is never closed, or drop the column."
                )
        self._marks = {name: c.numbers.decimal_mark() for name, c in self.columns.items()}
        proven = set(self._marks.values()) - {None}
        shared = proven.pop() if len(proven) == 1 else None
        self._usual_mark = shared or ("." if origin.delimiter == "," else None)
        self._orders: dict[str, str | None] = {}
        self._parsed: dict[tuple[str, AnyType], tuple[pd.Series, int]] = {}

    def _mark(self, name: str) -> str | None:
        return self._marks[name] or self.reading.decimal or self._usual_mark

    def numbers(self, name: str) -> Floats:
        """The column's distinct cells as floats."""
        return self.columns[name].numbers.values(self._mark(name) or ".")

    def fit(self, name: str, kind: Kind, peers: Sequence[tuple["Parser", str]]) -> AnyType:
        """Return the type that reads a column as that kind. `peers` is the column in each table."""
        if kind is Kind.NUMBER:
            self._check_mark(name, peers)
            return NumberType(
                is_untyped=self.is_untyped,
                mark=self._mark(name) or ".",
                is_duration=any(parser.cells[own].from_durations for parser, own in peers),
            )
        if kind is not Kind.DATE:
            return TYPES[kind](is_untyped=self.is_untyped)
        if name not in self._orders:
            self._orders[name] = self._order(name)
        return DateType(
            is_untyped=self.is_untyped,
            order=self._orders[name],
            century=self._century(name, peers),
            utc=all(parser.columns[own].dates.zoned for parser, own in peers),
        )

    def parse(self, name: str, fitted: AnyType) -> tuple[pd.Series, int]:
        """Return a column's values, and how many filled cells have none. Both are kept."""
        if (name, fitted) not in self._parsed:
            values, cells = fitted.parse(self.columns[name]), self.cells[name]
            strays = ~cells.blank[cells.codes[values.isna().to_numpy()]]
            self._parsed[name, fitted] = values, int(strays.sum())
        return self._parsed[name, fitted]

    def _check_mark(self, name: str, peers: Sequence[tuple["Parser", str]]) -> None:
        if self._mark(name):
            return
        # Beside a table of whole numbers that go into the thousands, `1.234` may be one too.
        known = (values[~np.isnan(values)] for values in (p.numbers(own) for p, own in peers))
        thousands = any((v >= 1000).any() and (v % 1 == 0).all() for v in known)
        for sign, what in ((",", "commas"), (".", "points"))[: 1 + thousands]:
            if self.columns[name].numbers.may_group(sign):
                raise InputError(
                    f"Column {name!r} of the {self.role} table has {what} that may mark decimals "
                    "or thousands. Name the decimal mark with --decimal ',' or --decimal '.'."
                )

    def _order(self, name: str) -> str | None:
        dates = self.columns[name].dates
        orders = dates.orders()
        if len(orders) == 2:
            raise InputError(
                f"Column {name!r} of the {self.role} table has the day first in some dates and "
                "the month first in others. Save them all as 2024-01-31 or, if they are no dates, "
                f"pass --column '{name}=category'."
            )
        if not orders and dates.needs_order():
            others = (c.dates.orders() for c in self.columns.values() if not c.cells.plain.all())
            orders = {self.reading.dates} if self.reading.dates else set().union(*others)
            if len(orders) != 1:
                raise InputError(
                    f"In column {name!r} of the {self.role} table, day and month cannot be told "
                    "apart. Say which comes first with --dates dmy or --dates mdy."
                )
        return next(iter(orders), None)

    def _century(self, name: str, peers: Sequence[tuple["Parser", str]]) -> int:
        """Place years of two digits among the first table's that have four, or else together."""
        own, tables = self.columns[name].dates, [p.columns[other].dates for p, other in peers]
        if not len(own.short_years):
            return CENTURY
        full = [t.full_years for t in tables if len(t.full_years) > len(t.short_years)]
        if not full:
            return century_of(next(t.short_years for t in tables if len(t.short_years)))
        for years in (np.concatenate(full), full[0]):
            if np.ptp(years) < 100:
                return int(years.min() - (99 - np.ptp(years)) // 2)
        if len(own.short_years) >= len(own.full_years):
            raise InputError(
                f"Column {name!r} of the {self.role} table has years of two digits, and another "
                "table's dates span over a century. Save the years with four digits, or leave "
                f"the column out with --ignore {name!r}."
            )
        return int(np.median(own.full_years)) - 50
