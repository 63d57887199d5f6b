"""Writing new numbers and dates the way a column writes its own."""

import calendar
import re
from collections import Counter
from collections.abc import Callable, Iterable
from typing import Any, TypeVar

import numpy as np
import pandas as pd

from tableleak.spelling.numbers import as_floats, number_text

T = TypeVar("T")

_STUDIED = 300
_NUMBER = re.compile(r"([^\d.,]*)([\d.,' \xa0\u202f]*\d)(\D*)")
_MARKS = [(m, g) for g in ("", *",. '\xa0\u202f") for m in ".," if g != m]
_ZONE = re.compile(r"(.*:\d\d(?:\.\d+)?)( ?(?:z|utc|([+-])(\d\d):?(\d\d)?))", re.IGNORECASE)
_TOKEN = re.compile(r"\d+|[a-zA-Z]+|[^\da-zA-Z]+")


def _examples(text: pd.Series, typed: pd.Series) -> tuple[list[str], pd.Series]:
    """Some cells with their values, from the smallest to the largest."""
    order = np.argsort(as_floats(typed))
    rows = order[np.linspace(0, len(order) - 1, min(len(order), _STUDIED)).astype(int)]
    return [str(cell).strip() for cell in text.iloc[rows]], typed.iloc[rows]


def _commonest(items: Iterable[T], default: T) -> T:
    return next((item for item, _ in Counter(items).most_common(1)), default)


def spell_numbers(new: pd.Series, text: pd.Series, typed: pd.Series) -> pd.Series:
    """`new` with the marks, padding, currency and minus with which `text` spells `typed`."""
    cells, values = _examples(text, typed)
    matches = zip(map(_NUMBER.fullmatch, cells), as_floats(values), strict=True)
    known = [(m[1], m[2], m[3], value) for m, value in matches if m]

    def plain(body: str, marks: tuple[str, str]) -> str:
        return body.replace(marks[1], "").replace(marks[0], ".")

    def reads(marks: tuple[str, str]) -> int:
        read = pd.to_numeric(pd.Series([plain(x[1], marks) for x in known]), errors="coerce")
        return int(np.isclose(read, [abs(x[3]) for x in known], 1e-6, 0).sum())

    mark, group = marks = max(_MARKS, key=reads)
    halves = [plain(x[1], marks).partition(".") for x in known]
    decimals = int(np.quantile([len(h[2]) for h in halves] or [0], 0.005, method="lower"))
    width = _commonest((len(h[0]) for h in halves if re.match(r"0\d", h[0])), 1)
    plus = _commonest(((x[0], x[2]) for x in known if x[3] >= 0), ("", ""))
    minus = _commonest(((x[0], x[2]) for x in known if x[3] < 0), ("-" + plus[0], plus[1]))

    def spell(number: str) -> str:
        before, after = minus if number[0] == "-" else plus
        whole, _, fraction = number.lstrip("-").partition(".")
        whole = f"{int(whole):,}".replace(",", group) if group else whole.zfill(width)
        fraction = fraction.ljust(decimals, "0")
        return f"{before}{whole}{mark if fraction else ''}{fraction}{after}"

    codes, distinct = pd.factorize(new)
    spelled = [spell(number) for number in number_text(pd.Series(distinct)).tolist()]
    return pd.Series(spelled, dtype="str").take(codes)


_Field = Callable[[pd.DatetimeIndex], Any]


def _field(part: _Field, spell: Callable[[int], str]) -> _Field:
    def write(times: pd.DatetimeIndex) -> Any:
        codes, distinct = pd.factorize(np.asarray(part(times)))
        return np.array([spell(int(x)) for x in distinct], dtype=object)[codes]

    return write


def _digits(part: _Field, *widths: int) -> list[_Field]:
    return [_field(part, f"{{:0{width}}}".format) for width in widths]


def _names(part: _Field, names: Iterable[str]) -> list[_Field]:
    spellings = [[name[:cut] for name in names] for cut in (3, None)]
    cases = (str.title, str.upper, str.lower)
    return [_field(part, list(map(case, s)).__getitem__) for s in spellings for case in cases]


def _fraction(width: int) -> _Field:
    return _field(lambda t: t.microsecond, lambda micro: f"{micro:06}000"[:width])


_FIELDS = [
    _digits(lambda t: t.year, 4) + _digits(lambda t: t.year % 100, 2),
    _digits(lambda t: t.month, 2, 1) + _names(lambda t: t.month, calendar.month_name),
    _digits(lambda t: t.day, 2, 1),
    _digits(lambda t: t.hour, 2, 1) + _digits(lambda t: (t.hour + 11) % 12 + 1, 2, 1),
    _digits(lambda t: t.minute, 2),
    _digits(lambda t: t.second, 2),
    [_fraction(width) for width in range(1, 10)],
    _names(lambda t: t.hour // 12, ["am", "pm"]),
    _names(lambda t: t.day_of_week, calendar.day_name),
]


def spell_dates(new: pd.Series, text: pd.Series, typed: pd.Series) -> pd.Series:
    """`new` in the layout in which `text` spells `typed`; in ISO 8601 if there is no one layout."""
    cells, times = _examples(text, typed)
    if all(re.fullmatch(r"\d{8}(\.0)?", cell) for cell in cells):
        compact = pd.Series(pd.DatetimeIndex(new).strftime("%Y%m%d"), dtype="str")
        return compact if isinstance(text.iloc[0], str) else compact.astype(int)
    zones = [_ZONE.fullmatch(cell) for cell in cells]
    tokens = [_TOKEN.findall(z[1] if z else cell) for z, cell in zip(zones, cells, strict=True)]
    layouts = [(len(t), z[2] if z else "") for t, z in zip(tokens, zones, strict=True)]
    count, suffix = layout = _commonest(layouts, (0, ""))
    rows = [row for row, other in enumerate(layouts) if other == layout]
    grid = np.array([tokens[row] for row in rows], dtype=object).reshape(len(rows), count)
    # Times with a zone were read either as the clock showed them or in UTC.
    shifts = [pd.Timedelta(0).as_unit("s")]  # nanoseconds would not reach the year 9999
    if rows and (zone := zones[rows[0]]) and zone[3]:
        shifts.append(pd.Timedelta(f"{zone[3]}{zone[4]}:{zone[5] or '00'}:00").as_unit("s"))
    for shift in shifts:
        if pieces := _layout(grid, pd.DatetimeIndex(times.iloc[rows] + shift)):
            clock = pd.DatetimeIndex(new + shift)
            spelled = np.full(len(new), "", dtype=object)
            for piece in [*pieces, suffix]:
                spelled += piece if isinstance(piece, str) else piece(clock)
            return pd.Series(spelled, dtype="str")
    return new.astype("str")


def _layout(grid: Any, times: pd.DatetimeIndex) -> list[_Field | str]:
    """For each column of tokens, the field that it shows or the text that it repeats."""
    unused = [[(field, field(times)) for field in fields] for fields in _FIELDS]
    pieces: list[_Field | str] = []
    for tokens in grid.T:
        fits = [
            (np.mean(shown == tokens), -kind, field)
            for kind, fields in enumerate(unused)
            for field, shown in fields
        ]
        share, kind, field = max(fits, key=lambda fit: fit[:2], default=(0, 0, _fraction(1)))
        literal = _commonest(tokens, "")
        if share >= 0.9:
            pieces.append(field)
            unused[-kind] = []
        elif np.mean(tokens == literal) >= 0.9 and not literal.isdigit():
            pieces.append(literal)
        else:
            return []
    return pieces
