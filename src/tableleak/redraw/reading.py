"""Puts a table behind the gate. Each cell is prepared from its own person's rows alone."""

from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from msgspec import structs
from numpy.typing import NDArray

from tableleak.arrays import Bools, Floats, Ints
from tableleak.io.values import to_json
from tableleak.privacy import Gate, Guarantee
from tableleak.redraw.model import Scale
from tableleak.redraw.zones import offsets_at
from tableleak.schema import Kind, Role, Table
from tableleak.schema.features import people as people_of
from tableleak.schema.histories import Signs, is_constant
from tableleak.schema.types import AnyType, DateType, RawColumn
from tableleak.spelling.numbers import EXACT_BELOW, as_floats, number_text
from tableleak.spelling.precision import significant_digits

SCALES = {Kind.NUMBER: Scale.NUMBER, Kind.DATE: Scale.DATE, Kind.CATEGORY: Scale.LABEL}
_RIVAL = 20  # a column that repeats for so many times fewer values than another is not the key
_DETAILED = 10  # rows whose numbers have so many digits between them are not equal by chance
_DATE_DIGITS = 4  # a date is one of some thousands of days


class GatedTable(NamedTuple):
    """A table's columns behind one gate. Free text is left out, and is never read."""

    gate: Gate
    markers: dict[str, str]
    """For a number or date, the column of its cells that no float holds: words and long numbers."""
    offsets: dict[str, str]
    """For times in UTC, the column of how far each cell's own clock was ahead."""


def find_people(table: Table) -> tuple[str | None, Ints | None]:
    """Return the column that names people and each row's person, if the table has such a column.

    Which column that is belongs to the columns' roles. Of several, the user's choice is taken, or
    else the one that often repeats and fixes most others.
    """
    names = [name for name, column in table.columns.items() if column.role is Role.PERSON]
    found = {
        name: people_of(table.frame[name])
        for name in ([table.group] if table.group in names else names)
    }
    repeats = {name: int((np.bincount(own) > 1).sum()) for name, own in found.items()}
    keys = [name for name in found if _RIVAL * repeats[name] >= max(repeats.values())]
    if len(keys) > 1 and any(repeats.values()):
        codes = [pd.factorize(own)[0].astype(float) for _, own in table.frame.items()]
        keys.sort(key=lambda key: -sum(is_constant(Signs.of(own, found[key])) for own in codes))
    return (keys[0], found[keys[0]]) if keys else (None, None)


def identifiers_gate(
    table: Table, people: Ints | None, guarantee: Guarantee, rng: np.random.Generator | None
) -> Gate:
    """Return a gate to the table's identifiers."""
    named = (name for name, column in table.columns.items() if column.role.is_made_up)
    return Gate.over({name: _labels(table.frame[name]) for name in named}, people, guarantee, rng)


def values_gate(
    table: Table,
    people: Ints | None,
    types: dict[str, AnyType],
    guarantee: Guarantee,
    rng: np.random.Generator | None,
    *,
    merges_copies: bool = False,
) -> GatedTable:
    """Return a gate to the table's values. Of identifiers, it has only which are equal."""
    rows: dict[str, NDArray[Any]] = {}
    markers: dict[str, str] = {}
    for name, kind in table.kinds.items():
        if kind is Kind.CATEGORY:
            is_nested = types[name].holder == "nested"
            rows[name] = _as_json(table, name) if is_nested else _labels(table.frame[name])
        elif kind.is_compared:
            rows[name] = as_floats(table.frame[name])
            if table.raw[name].dtype.kind not in "bmM":
                markers[name] = _unused(f"{name} (marker)", [*table.columns, *markers.values()])
                rows[markers[name]] = _markers(table, name)
    offsets = {}
    for name, own in ((n, x) for n, x in types.items() if isinstance(x, DateType) and x.utc):
        offsets[name] = _unused(f"{name} (ahead)", [*table.columns, *rows])
        rows[offsets[name]] = _offsets(table.raw[name], rows[name], own)
    kept = ~_later_copies(table, rows, people) if merges_copies and rows else slice(None)
    for name in (name for name, kind in table.kinds.items() if kind is Kind.IDENTIFIER):
        codes = pd.factorize(table.frame[name])[0]
        rows[name] = np.where(codes < 0, np.nan, codes)
    rows = {name: own[kept] for name, own in rows.items()} or {"": np.zeros(len(table))}
    gate = Gate.over(rows, None if people is None else people[kept], guarantee, rng)
    return GatedTable(gate, markers, offsets)


def _offsets(cells: pd.Series, instants: Floats, fitted: DateType) -> Floats:
    if fitted.holder == "text" and cells.dtype.kind != "M":
        clocks = structs.replace(fitted, utc=False).parse(RawColumn(cells))
        return np.nan_to_num(as_floats(clocks) - instants).round()
    return offsets_at(fitted.zone or "UTC", instants)


def _labels(column: pd.Series) -> NDArray[Any]:
    return np.where(column.isna(), np.array(None), column.to_numpy(object))


def _as_json(table: Table, name: str) -> NDArray[Any]:
    """Return lists and records as text that can be read back."""
    cells = zip(table.raw[name].tolist(), table.frame[name].notna(), strict=True)
    return np.array([_json(cell) if is_filled else None for cell, is_filled in cells], object)


def _json(cell: object) -> str | None:
    try:
        return to_json(cell).decode()
    except (TypeError, ValueError, OverflowError, RecursionError):
        return None


def _markers(table: Table, name: str) -> NDArray[Any]:
    cells = np.full(len(table), None, object)
    is_marked = (table.frame[name].isna() & table.raw[name].notna()).to_numpy()
    cells[is_marked] = [str(cell) or None for cell in table.raw[name][is_marked].tolist()]
    if table.kinds[name] is Kind.NUMBER:
        is_long = np.abs(as_floats(table.frame[name])) >= EXACT_BELOW
        cells[is_long] = number_text(table.frame[name][is_long]).tolist()
    return cells


def _unused(name: str, taken: list[str]) -> str:
    while name in taken:
        name += "*"
    return name


def _later_copies(table: Table, rows: dict[str, NDArray[Any]], people: Ints | None) -> Bools:
    """Tell which people of a single, detailed row have the same row as an earlier such person.

    Leaving those out is sound. Whether a row is detailed rests on that row alone, so adding a
    person adds one person to those who are kept, or changes nothing.
    """
    digits = np.zeros(len(table))
    for name, kind in table.kinds.items():
        if kind is Kind.NUMBER:
            digits += np.where(np.abs(rows[name]) > 0, significant_digits(rows[name]), 0)
        elif kind is Kind.DATE:
            digits += np.where(np.isnan(rows[name]), 0, _DATE_DIGITS)
    counts = digits >= _DETAILED
    if people is not None:
        counts &= np.bincount(people)[people] == 1
    is_copy = np.zeros(len(table), bool)
    is_copy[counts] = pd.DataFrame({n: own[counts] for n, own in rows.items()}).duplicated()
    return is_copy
