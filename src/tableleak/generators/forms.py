"""Columns whose form is part of their meaning: `01234`, `31%`, a time of day, a duration."""

import datetime
import re
from typing import NamedTuple

import pandas as pd

from tableleak.schema import Kind
from tableleak.spelling.numbers import as_floats, number_text
from tableleak.spelling.styles import spell_numbers

_SPECIMENS = 50
_DRESSED = r"0\d+|.*[%$€£¥₹].*|[+-]?[\d.,]+ [^\d ]\S*"
_PATTERNS = {
    r"\d{8}": "%Y%m%d",
    r"\d\d?:\d\d( ?[ap]m)?": "%H:%M",
    r"\d\d?:\d\d:[\d.]+( ?[ap]m)?": "%H:%M:%S",
}


class Form(NamedTuple):
    """`kind` is `duration`, `time`, `date`, `whole date`, `dressed`, or a strftime pattern."""

    kind: str
    specimens: tuple[str, ...] = ()
    values: tuple[str, ...] = ()
    """Dressed numbers, and the same as plain text."""

    def apply(self, column: pd.Series) -> pd.Series:
        filled = column.dropna()
        if self.kind == "duration":
            return pd.Series(pd.to_timedelta(as_floats(column), unit="s"))
        if self.kind == "dressed":
            examples = pd.Series(self.specimens), pd.Series(self.values).astype(float)
            return spell_numbers(filled, *examples).set_axis(filled.index).reindex(column.index)
        clock = pd.DatetimeIndex(filled)
        if self.kind in ("time", "date"):
            return pd.Series(getattr(clock, self.kind), filled.index).reindex(column.index)
        pattern = "%Y%m%d" if self.kind == "whole date" else self.kind
        text = pd.Series(clock.strftime(pattern), filled.index, "str").reindex(column.index)
        if self.kind != "whole date":
            return text
        return text.astype("Int64") if column.hasnans else text.astype("int64")


def learn_form(kind: Kind, raw: pd.Series, typed: pd.Series, shown: pd.Series) -> Form | None:
    """The form of a real column, if it has one. Specimens spell only the values `shown`."""
    raw, typed = raw[typed.notna()], typed.dropna()
    if raw.empty or shown.empty or kind not in (Kind.NUMBER, Kind.DATE):
        return None
    first = raw.iloc[0]
    if isinstance(first, datetime.timedelta):
        return Form("duration")
    if isinstance(first, datetime.time) or type(first) is datetime.date:
        return Form(type(first).__name__)
    if not isinstance(first, str):
        return Form("whole date") if kind is Kind.DATE and raw.dtype.kind in "iuf" else None
    if kind is Kind.DATE:
        fitting = (
            p for shape, p in _PATTERNS.items() if re.fullmatch(shape, first.strip().lower())
        )
        return next(map(Form, fitting), None)
    if not raw.astype("str").str.strip().str.fullmatch(_DRESSED).any():
        return None
    values = shown.sort_values().iloc[:: 1 + len(shown) // _SPECIMENS]
    return Form("dressed", tuple(spell_numbers(values, raw, typed)), tuple(number_text(values)))
