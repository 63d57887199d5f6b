"""A changed table, given back in the types and spellings of the one that it was made from."""

import datetime
import os
from contextlib import suppress
from decimal import Decimal
from typing import Any

import numpy as np
import pandas as pd

from tableleak.arrays import Ints
from tableleak.io.origin import Origin, origin_of
from tableleak.schema import Kind, Table
from tableleak.spelling.cells import FEWEST, Cells
from tableleak.spelling.numbers import as_floats
from tableleak.spelling.styles import spell_dates, spell_numbers


def respell(frame: pd.DataFrame, table: Table, rng: np.random.Generator) -> pd.DataFrame:
    """Turn a frame that is typed like `table.frame` into one that is written like `table.raw`."""
    columns = {
        name: _respell(frame[name], table.raw[name], table.frame[name], kind, rng)
        for name, kind in table.kinds.items()
    }
    cells = pd.DataFrame(columns, copy=False)
    cells.attrs = {"origin": Origin(delimiter=origin_of(table.raw).delimiter)}
    return cells


def for_python(cells: pd.DataFrame, frame: pd.DataFrame, source: object) -> pd.DataFrame:
    """What to hand to a caller: a file's numbers as numbers, and a data frame's cells as they are.

    `frame` is `cells` typed. A number column with stray words in it stays text.
    """
    if isinstance(source, pd.DataFrame):
        cells = cells.rename(columns={str(name): name for name in source.columns})
        index = [name for name in cells.columns if name not in source.columns]
        own = [name if name in source.index.names else None for name in index]
        return cells.set_index(index).rename_axis(own) if index else cells
    if not isinstance(source, str | os.PathLike):
        return cells
    columns = {name: cells[name].infer_objects() for name in cells.columns}
    for name, column in columns.items():
        if isinstance(column.dtype, pd.StringDtype):
            typed, text = frame[name], Cells(column[frame[name].isna()])
            if typed.dtype.kind in "bif" and text.blank.all():
                columns[name] = typed if typed.hasnans else pd.Series(typed.to_numpy())
            else:
                columns[name] = column.mask(column == "")
    return pd.DataFrame(columns, copy=False)


def _respell(
    new: pd.Series, raw: pd.Series, typed: pd.Series, kind: Kind, rng: np.random.Generator
) -> pd.Series:
    if isinstance(raw.dtype, pd.CategoricalDtype):
        return _as_categorical(_respell(new, raw.astype(object), typed, kind, rng), raw)
    filled, known = new.notna().to_numpy(), typed.notna().to_numpy()
    values, examples = new[filled], (raw[known], typed[known])
    if not known.any() or not filled.any():
        spelled = values
    elif kind is Kind.DATE:
        spelled = _dates(values, *examples)
    elif kind is Kind.NUMBER and typed.dtype.kind != "b":
        spelled = _numbers(values, *examples)
    else:
        spelled = _labels(values, *examples)
    blanks = raw.iloc[_blank_rows(raw, ~known, int((~filled).sum()), rng)]
    if len(blanks) < (~filled).sum():
        blanks = raw.iloc[:0].reindex(range((~filled).sum()))
    parts = [part for part in (_cast(spelled, raw.dtype), blanks) if len(part)]
    place = np.argsort(np.argsort(~filled, kind="stable"))
    return pd.concat(parts, ignore_index=True).take(place).reset_index(drop=True)


def _blank_rows(raw: pd.Series, blank: Any, count: int, rng: np.random.Generator) -> Ints:
    """Rows whose markers (`?`, `unknown`) spell the new blanks. A rare `about 73` is a value."""
    rows = np.flatnonzero(blank)
    if len(rows):
        text = raw.iloc[rows].astype("str").fillna("")
        is_rare = text.map(text.value_counts()) < FEWEST
        rows = rows[~(is_rare & (text.str.contains(r"\d|@") | (text.str.len() > 20))).to_numpy()]
    return np.resize(rng.permutation(rows), count if len(rows) else 0)


def _cast(values: pd.Series, dtype: Any) -> pd.Series:
    """`values` as that type, unless they would not fit in it."""
    with suppress(ValueError, TypeError, OverflowError):
        cast: pd.Series = values.astype(dtype)
        if dtype.kind not in "iu" or (cast == values).all():
            return cast
    return values


def _cell_type(raw: pd.Series) -> type:
    """The commonest Python type among some cells."""
    found: type = pd.Series([type(cell) for cell in raw.iloc[:1000]]).value_counts().index[0]
    return found


def _numbers(new: pd.Series, raw: pd.Series, typed: pd.Series) -> pd.Series:
    cell = _cell_type(raw)
    if issubclass(cell, str):
        return spell_numbers(new, raw, typed)
    if issubclass(cell, datetime.timedelta):  # read as seconds
        return pd.Series(pd.to_timedelta(np.rint(as_floats(new) * 1e6), unit="us"))
    if issubclass(cell, Decimal):
        return spell_numbers(new, raw, typed).map(Decimal)
    return new.astype(float) if issubclass(cell, float | np.floating) else new


def _dates(new: pd.Series, raw: pd.Series, typed: pd.Series) -> pd.Series:
    cell = _cell_type(raw)
    if issubclass(cell, datetime.time):
        return pd.Series(pd.DatetimeIndex(new).time)
    if not issubclass(cell, datetime.date):
        return spell_dates(new, raw, typed)
    if not issubclass(cell, datetime.datetime):
        return pd.Series(pd.DatetimeIndex(new).date)
    first = pd.Timestamp(raw.iloc[0])
    clock = pd.DatetimeIndex(new)
    if first.tz and first.tz_convert(None).floor("us") == typed.iloc[0]:
        clock = clock.tz_localize("UTC").tz_convert(first.tz)
    elif first.tz:
        summer = np.ones(len(new), bool)
        clock = clock.tz_localize(first.tz, ambiguous=summer, nonexistent="shift_forward")
    return pd.Series(clock)


def _labels(new: pd.Series, raw: pd.Series, typed: pd.Series) -> pd.Series:
    """Each label as the first cell that held it, and made-up ones as numbers if the others are."""
    first = ~typed.duplicated().to_numpy()
    at = pd.Index(typed[first]).get_indexer(pd.Index(new))
    cells = raw[first].to_numpy(dtype=object)[at]
    made: Any = new[at < 0]
    if len(made) and issubclass(cell := _cell_type(raw), int | float | np.number):
        with suppress(ValueError):
            made = [float(x) if issubclass(cell, float | np.floating) else int(x) for x in made]
    cells[at < 0] = made
    return pd.Series(cells, dtype=object if raw.dtype.kind == "O" else None).infer_objects()


def _as_categorical(cells: pd.Series, raw: pd.Series) -> pd.Series:
    """The list of categories is stored with a table, so values that are gone must leave it too."""
    old, now = raw.cat.categories, pd.Index(cells.dropna().unique()).infer_objects()
    categories = old[old.isin(now) | ~old.isin(raw.dropna().unique())]
    if len(added := now[~now.isin(old)]):
        categories = categories.union(added)
    return cells.astype(pd.CategoricalDtype(categories, raw.cat.ordered))
