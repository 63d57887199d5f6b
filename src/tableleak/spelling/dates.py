"""Dates as people spell them."""

from functools import cached_property

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from tableleak.arrays import Ints
from tableleak.spelling.cells import Cells, matches, replace
from tableleak.spelling.durations import duration_text

CENTURY = 1969
"""Where nothing tells more, two digits stand for the hundred years from this one on."""
_MONTH = r"(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\.?"
_TIME = r"([ t,]+\d\d?:\d\d(:\d\d(\.\d+)?)?( ?[ap]m)?( ?(z|utc|[+-]\d\d(:?\d\d)?))?)?"
_ZONE = r"(:\d\d(?:\.\d+)?) ?(?:z|utc|[+-]\d\d(?::?\d\d)?)$"
_YEAR_FIRST = r"\d{4}[-/.]\d\d?[-/.]\d\d?"
_YEAR_LAST = r"[0-3]?\d[-/][0-3]?\d[-/]\d\d(\d\d)?|\d\d?\.\d\d?\.\d{4}|[0-3]\d\.[01]\d\.\d\d"
_CLOCK = r"([01]?\d|2[0-3]):[0-5]\d(:[0-5]\d(\.\d+)?)?( ?[ap]m)?"
_NAMED = rf"(\w+, )?(\d\d?[-. ]*{_MONTH}[-, ]*|{_MONTH} \d\d?,? )\d\d(\d\d)?"
_COMPACT = r"(1[89]|20|99)\d\d(0[1-9]|1[0-2])(0[1-9]|[12]\d|3[01])"
_ABOVE_12 = r"(1[3-9]|2\d|3[01])"
_BEFORE_YEAR = rf"\d\d?[-/.]\d\d?[-/.]|(?:\w+, )?(?:\d\d?[-. ]*{_MONTH}[-, ]*|{_MONTH} \d\d?,? )"


class Dates:
    """A column's distinct cells, read as dates."""

    def __init__(self, cells: Cells) -> None:
        text = cells.text
        if cells.from_durations:  # which SPSS and SAS also keep times of day in
            own = zip(text.to_pylist(), cells.plain, strict=True)
            text = pa.array(
                [duration_text(float(x)) if plain else x for x, plain in own], text.type
            )
        self.text = replace(text, f"^({_CLOCK})$", r"1970-01-01 \1")  # a time of day alone
        if matches(self.text, _COMPACT)[~cells.blank].all():
            self.text = replace(self.text, r"^(\d{4})(\d\d)(\d\d)$", r"\1-\2-\3")
        self.shaped = matches(self.text, f"({_YEAR_FIRST}|{_YEAR_LAST}|{_NAMED}){_TIME}")
        self.zoned = bool(self.shaped.any() and matches(self.text, f".*{_ZONE}").any())

    def _year_last(self) -> pa.Array:
        return self.text.filter(matches(self.text, f"({_YEAR_LAST}){_TIME}"))

    def orders(self) -> set[str]:
        """The orders that the cells prove: `dmy` for 31/01/2024, `mdy` for 01/31/2024."""
        text = self._year_last()
        proofs = {"dmy": rf"{_ABOVE_12}\D.*", "mdy": rf"\d+\D{_ABOVE_12}\D.*"}
        found = {order for order, proof in proofs.items() if matches(text, proof).any()}
        return found or ({"dmy"} if matches(text, r"\d+\..*").any() else set())

    def needs_order(self) -> bool:
        return len(self._year_last()) > 0

    @cached_property
    def short_years(self) -> Ints:
        """The year of each date that gives it in two digits."""
        return self._years(rf"^(?:{_BEFORE_YEAR})(?P<year>\d\d)(?:$|\D)")

    @cached_property
    def full_years(self) -> Ints:
        return self._years(rf"^(?:{_BEFORE_YEAR})?(?P<year>\d{{4}})")

    def _years(self, pattern: str) -> Ints:
        found = pc.extract_regex(self.text.filter(self.shaped), pattern).drop_null()
        return np.asarray(found.field("year").cast(pa.int64()))

    def typed(self, order: str | None, century: int | None = None, *, utc: bool) -> pd.Series:
        """The distinct cells as timestamps: in UTC, or else as the clock read on the spot."""
        text = self.text if utc else replace(self.text, _ZONE, r"\1")
        century = century_of(self.short_years) if century is None else century
        years = century + (np.unique(self.short_years) - century) % 100
        for hundreds in np.unique(years // 100):
            ends = "|".join(f"{year % 100:02}" for year in years[years // 100 == hundreds])
            text = replace(text, rf"^({_BEFORE_YEAR})({ends})($|\D)", rf"\1{hundreds:02}\2\3")
        swap = r"\3-\2-\1" if order == "dmy" else r"\3-\1-\2"
        text = replace(text, r"^(\d\d?)[-/.](\d\d?)[-/.](\d{4})", swap)
        cells = pd.Series(pc.utf8_upper(text), dtype="str").where(self.shaped)
        times = pd.to_datetime(cells, format="ISO8601", errors="coerce", utc=True).dt.as_unit("us")
        year_first = matches(text, f"{_YEAR_FIRST}.*")
        for day_first, group in ((False, year_first), (order == "dmy", ~year_first)):
            if (rest := times.isna().to_numpy() & self.shaped & group).any():
                times[rest] = pd.to_datetime(
                    cells[rest], format="mixed", dayfirst=day_first, errors="coerce", utc=True
                ).dt.as_unit("us")
        return pd.Series(np.asarray(times.dt.tz_localize(None)))


def century_of(short_years: Ints) -> int:
    """Return the first of the hundred years in which some two-digit years lie closest together."""
    if not len(short_years):
        return CENTURY
    years = np.unique(CENTURY + (short_years - CENTURY) % 100)
    gaps = np.diff(years, append=years[0] + 100)
    widest = len(gaps) - 1 - int(gaps[::-1].argmax())
    return int(years[widest] + (gaps[widest] + 1) // 2 - 100)
