"""A number or date column as plain floats, and back."""

import math
from collections import Counter
from decimal import Decimal
from typing import Any

import numpy as np
import pandas as pd

from tableleak.arrays import Floats
from tableleak.defenses.rules.base import DAY
from tableleak.schema.types import DateType, NumberType
from tableleak.spelling.cells import FEWEST
from tableleak.spelling.numbers import EXACT, EXACT_BELOW, as_floats, from_floats
from tableleak.spelling.precision import Precision


class Quantity:
    """A typed column of numbers. `parts` are what is redrawn, and `join` puts them together.

    Each part comes with its precision.
    """

    def __init__(self, column: pd.Series, values: Floats, precision: Precision) -> None:
        self.dtype, self.values, self.precision = column.dtype, values, precision
        self.parts = [(values, precision)]

    def join(self, parts: list[Floats]) -> Floats:
        return parts[0]

    def typed(self, values: Floats) -> pd.Series:
        return from_floats(values, self.dtype)


class DayAndTime(Quantity):
    """Dates, as a day and a time of day: smoothing them as one would erase the daily rhythm.

    Days are counted on the column's own calendar, so that working days, weeks and firsts of the
    month stay what they are.
    """

    def __init__(self, column: pd.Series) -> None:
        seconds = as_floats(column)
        super().__init__(column, seconds, Precision.of(seconds))
        days = np.floor(seconds / DAY)
        seen = np.unique(days[~np.isnan(days)]).astype(np.int64)
        self.calendar = np.arange(seen[0], seen[-1] + 1)
        self.calendar = self.calendar[np.isin(self.calendar % 7, seen % 7)]
        for after in (0, 1):
            if _starts_month(seen + after).all():
                self.calendar = self.calendar[_starts_month(self.calendar + after)]
        counted = np.where(np.isnan(days), np.nan, np.searchsorted(self.calendar, days))
        clock = np.round(seconds - days * DAY, 6)
        self.parts = [(part, Precision.of(part)) for part in (counted, clock)]

    def join(self, parts: list[Floats]) -> Floats:
        days = np.interp(np.rint(parts[0]), np.arange(len(self.calendar)), self.calendar)
        return np.clip(days * DAY + parts[1], np.nanmin(self.values), np.nanmax(self.values))


def _starts_month(days: Any) -> Any:
    dates = days.astype("datetime64[D]")
    return dates == dates.astype("datetime64[M]")


class LongNumber(Quantity):
    """Numbers with more digits than a float holds, measured from the smallest where that helps."""

    def __init__(self, column: pd.Series) -> None:
        cells = [None if pd.isna(x) else Decimal(str(x)) for x in column.astype(object)]
        counts = Counter(x for x in cells if x is not None)
        self.low, self.high = min(counts), max(counts)
        self.origin = self.low if self.high - self.low < EXACT_BELOW else Decimal(0)
        floats: dict[Decimal | None, float] = {None: np.nan}
        last = -math.inf
        for exact in sorted(counts):  # values that would share a float get the next one up
            own = float(EXACT.subtract(exact, self.origin))
            floats[exact] = last = max(own, math.nextafter(last, math.inf))
        values = np.array([floats[x] for x in cells])
        super().__init__(column, values, Precision.of(values))
        self.common = {floats[x]: x for x, count in counts.items() if count >= FEWEST}

    def _exact(self, value: float) -> Decimal | int:
        exact = self.common.get(value, EXACT.add(self.origin, Decimal(repr(value))))
        exact = min(max(exact, self.low), self.high)
        return exact if self.dtype.kind == "O" else int(exact)

    def typed(self, values: Floats) -> pd.Series:
        cells = [None if np.isnan(value) else self._exact(value) for value in values.tolist()]
        return pd.Series(cells, dtype=self.dtype)


def quantity(column: pd.Series, fitted: NumberType | DateType) -> Quantity:
    if isinstance(fitted, DateType) and column.notna().any():
        return DayAndTime(column)
    values = as_floats(column)
    if column.dtype.kind in "iO" and (np.abs(values) >= EXACT_BELOW).any():
        return LongNumber(column)
    return Quantity(
        column, values, fitted.precision if isinstance(fitted, NumberType) else Precision()
    )
