"""A column's type: how its cells are read as values, and how other values are written like them.

A type is plain data that can be stored, and it holds no value that only a row or two have. Reading
settles what `parse` needs. `learn` adds precision and spelling, which an audit never pays for.
"""

import datetime
import json
from contextlib import suppress
from decimal import Decimal
from functools import cached_property
from typing import Any, Self

import numpy as np
import pandas as pd
import pyarrow.compute as pc
from msgspec import Struct
from msgspec.structs import replace

from tableleak.errors import InputError
from tableleak.io.values import with_dtype
from tableleak.spelling.cells import BLANKS, FEWEST, Cells, is_filler
from tableleak.spelling.dates import CENTURY, Dates
from tableleak.spelling.durations import duration_text, read_durations
from tableleak.spelling.numbers import Numbers, as_floats
from tableleak.spelling.precision import Precision
from tableleak.spelling.styles import ISO, Layout, NumberStyle, commonest, date_layouts, write_dates

_STUDIED = 300
_MOST_MARKERS = 12
# The Python types that a cell may have, each with the way to make one from a label's text.
_HOLDERS: dict[str, tuple[Any, Any]] = {
    "bool": (bool | np.bool_, lambda text: text.lower() == "true"),
    "int": (int | np.integer, int),
    "float": (float | np.floating, float),
    "decimal": (Decimal, Decimal),
    "duration": (datetime.timedelta, lambda text: pd.Timedelta(float(text), "s")),
    "datetime": (datetime.datetime, pd.Timestamp),
    "date": (datetime.date, datetime.date.fromisoformat),
    "time": (datetime.time, datetime.time.fromisoformat),
    "bytes": (bytes, bytes.fromhex),
    "nested": (list | tuple | dict | set | np.ndarray, None),
    "json": ((), json.loads),  # lists and records that were drawn as their JSON text
    "text": (object, None),
}


class RawColumn:
    """A column's distinct cells, which are read as numbers or as dates at most once."""

    def __init__(self, column: pd.Series) -> None:
        self.column, self.cells = column, Cells(column)

    @cached_property
    def numbers(self) -> Numbers:
        return Numbers(self.cells)

    @cached_property
    def dates(self) -> Dates:
        return Dates(self.cells)


class ColumnType(Struct, frozen=True, kw_only=True, tag=True, omit_defaults=True):
    """What all types share: how a cell is held, and how a blank is marked."""

    is_untyped: bool = False
    """Whether the cells come from a file that gives its columns no types, such as CSV."""
    holder: str = "text"
    """The Python type of a filled cell, such as `int`, `decimal` or `date`."""
    dtype: str | None = None
    """The pandas type of the cells. It is None until the spelling has been learnt."""
    ranking: tuple[str, ...] | None = None
    """The common categories of an ordered categorical, from the lowest up."""
    blanks: tuple[tuple[str | int | float | None, int], ...] = ()
    """The cells that stand where there is no value, such as `?` or `<0.5`, with their counts."""

    def parse(self, raw: RawColumn) -> pd.Series:
        """Return the value of each cell, and NA where it has none."""
        return self._values(raw).take(raw.cells.codes).reset_index(drop=True)

    def learn(self, raw: pd.Series, values: pd.Series) -> Self:
        """Return this type with the spelling of the cells `raw`, which it read as `values`."""
        if self.dtype is not None:
            return self
        known, ranking = values.notna().to_numpy(), None
        if isinstance(raw.dtype, pd.CategoricalDtype) and raw.dtype.ordered:
            counts = raw.value_counts(sort=False)
            ranking = tuple(str(label) for label in counts.index[counts >= FEWEST])
        cell = commonest(map(type, raw[known].iloc[:_STUDIED]), str)
        holder = next(name for name, (types, _) in _HOLDERS.items() if issubclass(cell, types))
        blanks = _markers(raw[~known])
        learnt = replace(self, holder=holder, dtype=str(raw.dtype), ranking=ranking, blanks=blanks)
        return learnt._studied(raw[known], values[known]) if known.any() else learnt

    def format(
        self,
        values: pd.Series,
        rng: np.random.Generator,
        dtype: Any = None,
        words: pd.Series | None = None,
    ) -> pd.Series:
        """Return values as cells. Blanks get their `words`, or else markers at random by share.

        Pass the `dtype` itself where it is at hand, since pandas cannot make every one by name.
        """
        is_categorical = self.dtype == "category"
        dtype = "object" if is_categorical else dtype or self.dtype or "str"
        filled = values.notna().to_numpy()
        cells = self._cells(values[filled]) if filled.any() else pd.Series(dtype=object)
        cells = _cast(cells, dtype).set_axis(np.flatnonzero(filled))
        unsaid = self.blanks if words is None else self.without_words().blanks
        markers, counts = zip(*unsaid or [(None, 1)], strict=True)
        if not filled.all() and (markers != (None,) or words is not None or cells.dtype == object):
            cells = cells.astype(object).reindex(range(len(filled)))
            shuffled = rng.permutation(np.repeat(np.array(markers, object), counts))
            cells[~filled] = np.resize(shuffled, (~filled).sum())
            if words is not None:
                cells = cells.mask(~filled & words.notna().to_numpy(), words.to_numpy())
            cells = _cast(cells, dtype)
        cells = cells.reindex(range(len(filled)))
        return self._categorical(cells) if is_categorical else cells

    def typed(self, raw: pd.Series, values: pd.Series, keep_signs: bool) -> pd.Series:
        """Return cells in the dtype that they would have had, if their file could declare one.

        Numbers stay text where that would lose leading zeros, words, digits or signs to be kept.
        """
        if not self.is_untyped:
            return raw
        return raw.mask(raw == "") if raw.dtype == "str" else with_dtype(raw)

    def _is_just_text(self, raw: pd.Series, values: pd.Series) -> bool:
        """Tell whether the cells are text only by their file's format, and none holds a word."""
        if not self.is_untyped or self.dtype != "str":
            return False
        markers = [*raw[values.isna()].dropna().unique(), *(marker for marker, _ in self.blanks)]
        return all(map(_is_silent, markers))

    def without_words(self) -> Self:
        """Return this type with only the blank markers that say nothing, as `?` does."""
        return replace(self, blanks=tuple(pair for pair in self.blanks if _is_silent(pair[0])))

    def _categorical(self, cells: pd.Series) -> pd.Series:
        cells = cells.infer_objects().astype("category")
        place = {label: at for at, label in enumerate(self.ranking or ())}
        order = sorted(cells.cat.categories, key=lambda label: place.get(str(label), len(place)))
        return cells.cat.reorder_categories(order, ordered=self.ranking is not None)

    def _values(self, raw: RawColumn) -> pd.Series:
        """Return the value of each distinct cell."""
        text = pd.Series(raw.cells.spelling, dtype="str")
        return text.where(np.asarray(pc.utf8_length(raw.cells.text)) > 0)

    def _studied(self, raw: pd.Series, values: pd.Series) -> Self:
        """Return this type with whatever else the filled cells show."""
        return self

    def _cells(self, values: pd.Series) -> pd.Series:
        """Return filled values as cells."""
        if make := _HOLDERS[self.holder][1]:
            with suppress(ValueError, ArithmeticError):  # a made-up label may be no such thing
                cells = pd.Series([make(text) for text in values.tolist()], dtype=object)
                return cells if self.dtype == "object" else cells.infer_objects()
        return values


class LabelType(ColumnType, frozen=True, kw_only=True):
    """Labels, whose values are their text as it stands."""


class TextType(ColumnType, frozen=True, kw_only=True):
    """Words and sentences, which are searched for copied passages and never compared."""


class NumberType(ColumnType, frozen=True, kw_only=True):
    """Numbers. Values are float64, Int64, boolean or, where those lose digits, Decimal."""

    mark: str = "."
    style: NumberStyle = NumberStyle()
    precision: Precision = Precision()
    words: tuple[str, str] | None = None
    """How a column of truth values writes false and true."""
    is_duration: bool = False
    """Whether the numbers are seconds, which text gives as `58:00:00`."""

    def typed(self, raw: pd.Series, values: pd.Series, keep_signs: bool) -> pd.Series:
        is_dressed = self.style.width > 1 or (keep_signs and self.style.plus != ("", ""))
        is_dressed |= self.is_duration
        if is_dressed or values.dtype.kind not in "bif" or not self._is_just_text(raw, values):
            return super().typed(raw, values, keep_signs)
        return values if values.hasnans else pd.Series(values.to_numpy())

    def _values(self, raw: RawColumn) -> pd.Series:
        numbers = raw.numbers.typed(self.mark)
        if not self.is_duration or not raw.cells.from_text:
            return numbers
        seconds = pd.Series(read_durations(pd.Series(raw.cells.text, dtype="str")))
        return seconds.fillna(pd.Series(as_floats(numbers)))

    def _studied(self, raw: pd.Series, values: pd.Series) -> Self:
        learnt = replace(self, precision=Precision.of(as_floats(values)))
        if self.holder not in ("text", "decimal"):
            return replace(learnt, is_duration=False)
        cells, examples = _examples(raw, values)
        if self.is_duration and any(":" in cell for cell in cells):
            return learnt
        learnt = replace(learnt, is_duration=False)
        if values.dtype.kind == "b":
            said = {"false": "false", "true": "true"} | {cell.lower(): cell for cell in cells}
            return replace(learnt, words=(said["false"], said["true"]))
        return replace(learnt, style=NumberStyle.learn(cells, as_floats(examples), self.mark))

    def _cells(self, values: pd.Series) -> pd.Series:
        if self.words:
            return pd.Series(np.where(as_floats(values) != 0, self.words[1], self.words[0]))
        if self.holder == "text" and self.is_duration:
            return pd.Series(map(duration_text, as_floats(values)), dtype="str")
        if self.holder == "text":
            return self.style.write(values, self.mark)
        if self.holder == "decimal":
            return self.style.write(values, ".").map(Decimal)
        if self.holder == "duration":
            return pd.Series(pd.to_timedelta(np.rint(as_floats(values) * 1e6), unit="us"))
        return values if self.holder == "int" else values.astype(np.dtype(self.holder))


class DateType(ColumnType, frozen=True, kw_only=True):
    """Dates and times. Values are datetime64 without a zone."""

    order: str | None = None
    """`dmy` or `mdy`, for dates that end in the year."""
    century: int = CENTURY
    """The first of the hundred years that two digits stand for."""
    utc: bool = False
    """Whether values are in UTC, and not as the clock read on the spot."""
    layout: Layout = ISO
    zone: str | None = None
    """The time zone of cells that are timestamps."""

    def is_plain_text(self, raw: pd.Series, values: pd.Series) -> bool:
        """Tell whether the cells are text that loses nothing as dates without a zone."""
        return "year:4" in self.layout and not self.utc and self._is_just_text(raw, values)

    def parse(self, raw: RawColumn) -> pd.Series:
        if self.utc and isinstance(raw.column.dtype, pd.DatetimeTZDtype):
            # As text, the zones of the 1800s would lose the seconds of their offsets.
            return pd.Series(pd.DatetimeIndex(raw.column).tz_convert(None).as_unit("us").to_numpy())
        return super().parse(raw)

    def _values(self, raw: RawColumn) -> pd.Series:
        return raw.dates.typed(self.order, self.century, utc=self.utc)

    def _studied(self, raw: pd.Series, values: pd.Series) -> Self:
        if self.holder == "datetime":
            return replace(self, zone=_zone_name(pd.Timestamp(raw.iloc[0])))
        if self.holder in ("date", "time", "duration"):
            return self
        cells, examples = _examples(raw, values)
        for layout in date_layouts(cells, examples, self.utc):
            if self.parse(RawColumn(write_dates(examples, layout, self.utc))).equals(examples):
                return replace(self, layout=layout)
        return replace(self, layout=(*ISO, "Z") if self.utc else ISO)

    def _cells(self, values: pd.Series) -> pd.Series:
        clock = pd.DatetimeIndex(values)
        if self.holder in ("date", "time"):
            return pd.Series(getattr(clock, self.holder))
        if self.holder == "duration":
            return pd.Series(clock - pd.Timestamp(0).as_unit("s"))
        if self.holder != "datetime":
            text = write_dates(values, self.layout, self.utc)
            return text if self.holder == "text" else text.astype(np.dtype(self.holder))
        if self.zone and self.utc:
            return pd.Series(clock.tz_localize("UTC").tz_convert(self.zone))
        summer = np.ones(len(values), bool)
        return pd.Series(clock.tz_localize(self.zone, summer, nonexistent="shift_forward"))


AnyType = NumberType | DateType | LabelType | TextType


def refuse_nested(name: str, column: ColumnType) -> None:
    """Refuse to write new values into a column whose cells are lists or records."""
    if column.holder in ("nested", "json"):
        raise InputError(
            f"Column {name!r} holds lists or records, and no new ones can be made. Give each "
            f"part a column of its own, or leave it out with --ignore {name!r}."
        )


def _is_silent(marker: object) -> bool:
    return str(marker).strip().lower() in BLANKS


def _markers(cells: pd.Series) -> tuple[tuple[Any, int], ...]:
    """Count the cells that hold no value, but for words that may be somebody's own.

    Those are the rare ones, such as `about 73`, and nearly all where there are many different ones.
    """
    counts = cells.astype(object).value_counts()
    is_common = counts.to_numpy() >= FEWEST
    if is_common.sum() > _MOST_MARKERS:
        is_common &= is_filler(counts.to_numpy())
    kept = [
        (cell.item() if isinstance(cell, np.generic) else cell, int(count))
        for (cell, count), common in zip(counts.items(), is_common, strict=True)
        if isinstance(cell, str | int | float | np.number) and (common or _is_silent(cell))
    ]
    return (*kept, (None, missing)) if (missing := int(cells.isna().sum())) else tuple(kept)


def _examples(raw: pd.Series, values: pd.Series) -> tuple[list[str], pd.Series]:
    """Return some cells with their values, from the smallest to the largest."""
    order = np.argsort(as_floats(values))
    rows = order[np.linspace(0, len(order) - 1, min(len(order), _STUDIED)).astype(int)]
    return [str(cell).strip() for cell in raw.iloc[rows]], values.iloc[rows].reset_index(drop=True)


def _zone_name(time: pd.Timestamp) -> str | None:
    """Return a name for a timestamp's zone, or its offset if pandas knows it by none."""
    with suppress(KeyError, ValueError):
        return str(time.tz_convert(str(time.tz)).tz) if time.tz else None
    return time.isoformat()[-6:]


def _cast(cells: pd.Series, dtype: Any) -> pd.Series:
    """Return cells as that type, unless they would not fit in it."""
    with suppress(ValueError, TypeError, OverflowError, NotImplementedError):
        cast: pd.Series = cells.astype(dtype)
        if cast.dtype.kind not in "iub" or (cast.dropna() == cells.dropna()).all():
            return cast
    return cells
