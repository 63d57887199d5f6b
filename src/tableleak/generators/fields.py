"""What each column may hold, and its values as exact text and as whole numbers.

A cell is text: a plain decimal, an ISO date or a label, and "" for a blank. A field's code for a
cell is a whole number that rises with the value.
"""

import re
from bisect import bisect_left
from decimal import Decimal
from functools import cached_property
from math import isinf, prod

import numpy as np
import pandas as pd
from msgspec import Struct

from tableleak.schema import Role
from tableleak.schema.types import AnyType, LabelType, NumberType, RawColumn
from tableleak.spelling.cells import PLAIN_NUMBER
from tableleak.spelling.numbers import EXACT, number_text

# Each time step in microseconds, with the radices that spell the time of day in it.
CLOCKS = {
    "D": (86_400_000_000, ()),
    "m": (60_000_000, (24, 6, 10)),
    "s": (1_000_000, (24, 6, 10, 6, 10)),
    "ms": (1_000, (24, 6, 10, 6, 10, *[10] * 3)),
    "us": (1, (24, 6, 10, 6, 10, *[10] * 6)),
}
_ONE_TOKEN_LABELS = 256


class Field(Struct, frozen=True, kw_only=True, dict=True, tag=True, tag_field="kind"):
    """A column's type and role, with the values that a generator may give it."""

    name: str
    blanks: float = 0.0
    """The share of blank cells. At 0, none is generated."""
    type: AnyType = LabelType(dtype="str")
    role: Role = Role.MEASURE

    def cells(self, column: pd.Series) -> pd.Series:
        """A typed column as cells."""
        return column.astype("str").fillna("")

    def values(self, cells: pd.Series) -> pd.Series:
        """Cells as a typed column. Their spelling is the plainest that the type can have."""
        return type(self.type)().parse(RawColumn(cells))

    def read(self, text: str, *, bounded: bool = True) -> str | None:
        """The cell that a model's text stands for, or None if the column cannot hold it."""
        if not text.strip():
            return "" if self.blanks else None
        try:
            return self._read(text.strip(), bounded)
        except (ValueError, TypeError, ArithmeticError):
            return None

    def _read(self, text: str, bounded: bool) -> str | None:
        raise NotImplementedError

    @property
    def longest(self) -> int:
        """The most bytes that a cell takes."""
        raise NotImplementedError


class Numbered(Field, frozen=True, kw_only=True):
    """A field whose values are numbered."""

    def code(self, cell: str) -> int | None:
        raise NotImplementedError

    def cell(self, code: int) -> str:
        raise NotImplementedError

    @property
    def span(self) -> tuple[int, int]:
        """The lowest code and the highest."""
        raise NotImplementedError

    @property
    def radices(self) -> tuple[int, ...]:
        """How many symbols each digit of a code has, from the leading one on."""
        return (10,) * len(str(max(map(abs, self.span))))

    def _read(self, text: str, bounded: bool) -> str | None:
        code = self.code(text)
        if code is None or (bounded and not self.span[0] <= code <= self.span[1]):
            return None
        return self.cell(code)


class Ranged(Numbered, frozen=True, kw_only=True):
    """A field whose values lie between two cells."""

    low: str
    high: str

    def code(self, cell: str) -> int:
        raise NotImplementedError

    @cached_property
    def span(self) -> tuple[int, int]:
        return self.code(self.low), self.code(self.high)


class Number(Ranged, frozen=True, kw_only=True):
    type: NumberType
    significant: int = 0
    """If set, a code is an exponent and this many digits: for very small beside very large."""
    levels: tuple[str, ...] = ()
    """If set, the few values of a scale, in rising order; a code is a position among them."""

    @cached_property
    def decimals(self) -> int:
        return self.type.precision.decimals

    def cells(self, column: pd.Series) -> pd.Series:
        return number_text(column).fillna("")

    def _read(self, text: str, bounded: bool) -> str | None:
        text = {"true": "1", "false": "0"}.get(text.lower(), text.lower())
        if not re.fullmatch(PLAIN_NUMBER, text):
            return None
        if Decimal(self.low) <= Decimal(text) <= Decimal(self.high):
            return self.cell(self.code(text))
        if bounded or self.levels or isinf(float(text)):
            return None
        cell = self.cell(self.code(text))
        cells = self.type.format(self.values(pd.Series([cell])), np.random.default_rng(0))
        return cell if cells.dtype == self.type.dtype else None  # as 300 is not, in a byte

    @cached_property
    def _levels(self) -> list[Decimal]:
        return [Decimal(level) for level in self.levels]

    def code(self, cell: str) -> int:
        value = Decimal(cell)
        if self.levels:
            above = min(bisect_left(self._levels, value), len(self.levels) - 1)
            return min(max(above - 1, 0), above, key=lambda i: abs(self._levels[i] - value))
        code = int(EXACT.to_integral_value(value.scaleb(self.decimals, EXACT)))
        if not self.significant:
            return code
        dropped = max(0, len(str(abs(code))) - self.significant)
        size: int = dropped * 10**self.significant + abs(code) // 10**dropped
        return size if code > 0 else -size

    def cell(self, code: int) -> str:
        if self.levels:
            return self.levels[code]
        if self.significant:
            dropped, digits = divmod(abs(code), 10**self.significant)
            # Leading zeros would break the order of codes, and with it the column's range.
            digits = max(digits, 10 ** (self.significant - 1)) if dropped else digits
            code = digits * 10**dropped * (1 if code > 0 else -1)
        return f"{Decimal(code).scaleb(-self.decimals, EXACT).normalize(EXACT):f}"

    @property
    def radices(self) -> tuple[int, ...]:
        return (len(self.levels),) if self.levels else super().radices

    @property
    def longest(self) -> int:
        return max(len(end.partition(".")[0]) for end in (self.low, self.high)) + 1 + self.decimals


class Date(Ranged, frozen=True, kw_only=True):
    step: str = "D"

    def cells(self, column: pd.Series) -> pd.Series:
        text = column.to_numpy().astype(f"datetime64[{self.step}]").astype(str)
        return pd.Series(text, column.index, dtype="str").mask(column.isna(), "")

    def _read(self, text: str, bounded: bool) -> str | None:
        shaped = re.fullmatch(r"\d{4}-\d\d-\d\d([T ][\d:.]+)?", text)
        return super()._read(text, bounded) if shaped else None

    @cached_property
    def _origin(self) -> int:
        """Midnight of the first day, in steps."""
        days = int(np.datetime64(self.low).astype("datetime64[D]").astype(np.int64))
        return days * prod(CLOCKS[self.step][1])

    def code(self, cell: str) -> int:
        return (
            int(np.datetime64(cell, "us").astype(np.int64)) // CLOCKS[self.step][0] - self._origin
        )

    def cell(self, code: int) -> str:
        return str(np.int64(code + self._origin).astype(f"datetime64[{self.step}]"))

    @property
    def radices(self) -> tuple[int, ...]:
        clock = CLOCKS[self.step][1]
        return (*[10] * len(str(self.span[1] // prod(clock))), *clock)

    @property
    def longest(self) -> int:
        return len(self.cell(0))


class Category(Numbered, frozen=True, kw_only=True):
    labels: tuple[str, ...]
    specimens: tuple[str, ...] = ()
    """If set, the last label stands for any other value, and is replaced by one like these."""

    def cells(self, column: pd.Series) -> pd.Series:
        cells = super().cells(column)
        if not self.specimens:
            return cells
        return cells.where(cells.isin(["", *self.labels]), self.labels[-1])

    @cached_property
    def _codes(self) -> dict[str, int]:
        loose = {label.strip(): code for code, label in enumerate(self.labels)}
        return loose | {label: code for code, label in enumerate(self.labels)}

    def code(self, cell: str) -> int | None:
        return self._codes.get(cell)

    def cell(self, code: int) -> str:
        return self.labels[code]

    @property
    def span(self) -> tuple[int, int]:
        return 0, len(self.labels) - 1

    @property
    def radices(self) -> tuple[int, ...]:
        count = max(1, len(self.labels))
        return (count,) if count <= _ONE_TOKEN_LABELS else super().radices

    @property
    def longest(self) -> int:
        return max((len(label.encode()) for label in self.labels), default=0)


class Text(Field, frozen=True, kw_only=True):
    """Spelled out, a character at a time."""

    alphabet: str
    length: int

    def _read(self, text: str, bounded: bool) -> str | None:
        return text

    @property
    def longest(self) -> int:
        return self.length * max(len(letter.encode()) for letter in self.alphabet)


AnyField = Number | Date | Category | Text
