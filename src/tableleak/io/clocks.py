"""How Stata, SPSS and SAS count time. A column is a number there, and its format gives the unit."""

import re
from typing import Any, Literal, NamedTuple

import numpy as np
import pandas as pd

from tableleak.arrays import Floats

Program = Literal["Stata", "SPSS", "SAS"]
Meaning = Literal["date", "time", "duration"]

_SECOND, _DAY = 10**6, 86_400 * 10**6
_EPOCHS = {"Stata": "1960-01-01", "SAS": "1960-01-01", "SPSS": "1582-10-14"}
_YEARS = np.array(["0001-01-01", "9999-12-31T23:59:59.999999"], "datetime64[us]")
_WEEKS = 52  # in each of Stata's years, whose last week takes the days that are left


class TimeUnit(NamedTuple):
    """What the numbers of one format count."""

    meaning: Meaning
    tick: int = 0
    """The microseconds in one unit, if they are always as many."""
    periods: int = 0
    """Otherwise, the units in a year."""
    epoch: str = _EPOCHS["Stata"]

    def cells(self, numbers: Floats) -> pd.Series:
        """Return dates, timestamps or durations. What is outside the years 1 to 9999 is blank."""
        is_known = np.abs(numbers) < (10_000 * self.periods or 10_000 * 366 * _DAY / self.tick)
        numbers, epoch = np.where(is_known, numbers, 0), np.datetime64(self.epoch, "us")
        if self.periods:
            years, rest = np.divmod(np.floor(numbers).astype(np.int64), self.periods)
            starts = epoch.astype("datetime64[Y]") + years
            is_weekly = self.periods == _WEEKS
            steps = (7 * rest, "D") if is_weekly else (12 // self.periods * rest, "M")
            times = (starts + steps[0].astype(f"timedelta64[{steps[1]}]")).astype(epoch.dtype)
        else:
            wholes, parts = np.divmod(numbers, 1)
            micro = wholes.astype(np.int64) * self.tick + np.rint(parts * self.tick).astype(int)
            if self.meaning == "duration":
                return pd.Series(micro.astype("timedelta64[us]")).where(is_known)
            times = epoch + micro
        is_known &= (_YEARS[0] <= times) & (times <= _YEARS[1])
        if self.meaning == "time":
            return pd.Series(times).where(is_known)
        return pd.Series(np.where(is_known, times.astype("datetime64[D]").astype(object), np.nan))

    def numbers(self, values: Any) -> Floats:
        """Return the numbers of an array of times or durations. A date gives its period's."""
        if self.meaning == "duration":
            return np.asarray(values / np.timedelta64(self.tick, "us"))
        epoch = np.datetime64(self.epoch, "us")
        values = values.astype("datetime64[D]") if self.meaning == "date" else values
        if not self.periods:
            wholes, parts = np.divmod((values - epoch).astype(np.int64), self.tick)
            return np.asarray(wholes + parts / self.tick)
        starts = values.astype("datetime64[Y]")
        if self.periods == _WEEKS:
            rest = np.minimum((values - starts).astype(int) // 7, _WEEKS - 1)
        else:
            rest = (values.astype("datetime64[M]") - starts).astype(int) // (12 // self.periods)
        years = (starts - epoch.astype(starts.dtype)).astype(int)
        return np.asarray(years * self.periods + rest, float)


_WIDTH = r"\d*\.?\d*"
_FORMATS: dict[Program, dict[str, TimeUnit]] = {
    "Stata": {
        r"%-?t?d.*": TimeUnit("date", _DAY),
        r"%-?t[cC](HH|Hh|hH|hh|MM|mm|SS|ss|\.s+|[aA]\.?[mM]\.?|[:_.])+": TimeUnit(
            "duration", 1_000
        ),
        r"%-?t[cC].*": TimeUnit("time", 1_000),
        r"%-?tw.*": TimeUnit("date", periods=_WEEKS),
        r"%-?tm.*": TimeUnit("date", periods=12),
        r"%-?tq.*": TimeUnit("date", periods=4),
        r"%-?th.*": TimeUnit("date", periods=2),
    },
    "SPSS": {
        f"([AEJS]?DATE|QYR|MOYR|WKYR){_WIDTH}": TimeUnit("date", _SECOND),
        f"(DATETIME|YMDHMS){_WIDTH}": TimeUnit("time", _SECOND),
        f"[DM]?TIME{_WIDTH}": TimeUnit("duration", _SECOND),
    },
    "SAS": {
        "(DATE|DAY|DOWNAME|JUL(DAY|IAN)|MON(NAME|TH|YY)|QTRR?|YEAR|YYMON|(YY)?WEEK[UVW]|WEEKDAY"
        "|(WEEK|WORD)DAT[EX]|(DDMMYY|MMDDYY|MMYY|YYMM|YYMMDD|YYQR?)[BCDNPS]?|([BE]|IS)8601DA"
        f"|NLDATE[A-Z]*|EURDF(DD|DE|DN|DWN|MN|MY|WDX|WKX)|MINGUO|NENGO){_WIDTH}": TimeUnit(
            "date", _DAY
        ),
        "(DATETIME|DATEAMPM|MDYAMPM|DT(DATE|MONYY|WKDATX|YEAR|YYQC)|([BE]|IS)8601(D[NTXZ]|LX)"
        f"|NLDATM[A-Z]*|EURDFDT){_WIDTH}": TimeUnit("time", _SECOND),
        f"(TIME(AMPM)?|TOD|HHMM|HOUR|MMSS|([BE]|IS)8601(T[MXZ]|LZ)|NLTIM(E|AP)){_WIDTH}": TimeUnit(
            "duration", _SECOND
        ),
    },
}
USUAL_FORMATS: dict[Program, dict[Meaning, str]] = {
    "Stata": {"date": "%td", "time": "%tc", "duration": "%tcHH:MM:SS"},
    "SPSS": {"date": "DATE11", "time": "DATETIME20", "duration": "TIME11"},
}


def clock_of(program: Program, display_format: str) -> TimeUnit | None:
    """Return what a format counts, or None if it shows plain numbers."""
    name = display_format if program == "Stata" else display_format.upper()
    found = (own for pattern, own in _FORMATS[program].items() if re.fullmatch(pattern, name))
    clock = next(found, None)
    return clock._replace(epoch=_EPOCHS[program]) if clock else None
