"""Canaries: made-up people with one odd cell each, who are put into a generator's rows by lot.

A claim of differential privacy holds for every table, so the generator is given a small one in
which each canary stands out. A fair coin decides for each canary in each run whether it is there.
"""

from collections.abc import Iterator, Sequence
from enum import StrEnum
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from tableleak.arrays import Bools, Floats, Ints
from tableleak.auditing.options import AuditOptions
from tableleak.auditing.refits.workers import cores, run_all
from tableleak.errors import InputError
from tableleak.mechanisms import Mechanism
from tableleak.schema import Kind, Table, Tables
from tableleak.schema.datasets import LONE, Dataset, Datasets
from tableleak.schema.features import label_codes
from tableleak.spelling.numbers import as_floats

_ROWS, _MOST_CANARIES = 300, 12
_ASKED = 5  # times the rows that the generator is given, so that sampling hides no canary
_TRIALS, _FEWEST_RUNS, _MOST_RUNS = 200, 30, 48  # canaries times runs, and runs, of one kind
_FAR = 10  # times a column's range
_CENTURY = 100 * 365 * 86_400
_KEPT, _RARE = (0.35, 0.65), (0.02, 0.98)  # quantiles


class Oddity(StrEnum):
    """What makes a canary stand out."""

    RANGE = "values outside the range"
    LABEL = "new labels"
    RARE = "rare values"
    """They are real ones, which the table was cleared of. Only noise can hide those."""


class Canary(NamedTuple):
    column: str
    value: Any
    edge: float | None = None
    """For a number or a date, the nearest value that the other rows have."""


class Planted(NamedTuple):
    """One kind of canary. Arrays have a row for each run and a column for each canary."""

    oddity: Oddity
    is_in: Bools
    counts: Floats
    """The synthetic rows with the canary's label, or nearer to its value than to the others'."""
    reaches: Floats
    """How far the release reaches towards the canary's value, as a share of the way."""
    alike: Floats
    """The synthetic rows that are near the canary's value, and are odd in no other column."""


def plant_canaries(
    data: Datasets, generator: Mechanism, options: AuditOptions, rng: np.random.Generator
) -> dict[Oddity, Planted | None]:
    """Run the generator on each kind of canary that the table allows. None is for one it fails on.

    A generator with a public range or public labels may well refuse rows that lie outside them.
    """
    train = data["train"]
    table, person = train.tables[LONE], train.person[LONE]
    people = rng.permutation(np.unique(person, return_index=True)[1])
    most = min(_MOST_CANARIES, len(people) // 3)
    rows = table.take(people[: _ROWS + most])
    threads = options.get("workers") or (cores() if generator.is_parallel else 1)
    planted: dict[Oddity, Planted | None] = {}
    for oddity in Oddity:
        frame, canaries = _design(oddity, rows, len(rows) - most, rng)
        if not (canaries := [canaries[at] for at in rng.permutation(len(canaries))[:most]]):
            continue
        runs = int(np.clip(_TRIALS // len(canaries), _FEWEST_RUNS, _MOST_RUNS))
        is_in, first = rng.random((runs, len(canaries))) < 0.5, len(rows) - most
        try:
            whole = _with_canaries(rows, frame, canaries, first, rng)
            parts = (whole.take(np.r_[:first, first + np.flatnonzero(own)]) for own in is_in)
            jobs = {
                run: partial(
                    generator, _shuffled(part, rng), _ASKED * first, int(rng.integers(2**31))
                )
                for run, part in enumerate(parts)
            }
            done = run_all(f"Planting {oddity}", jobs, threads, options.get("scheduler"))
            seen = {run: _traces(made.beside(data), canaries) for run, made in done}
        except InputError:
            planted[oddity] = None
        else:
            planted[oddity] = Planted(oddity, is_in, *np.stack([seen[run] for run in jobs], axis=1))
        finally:
            generator.stop()
    return planted


def _shuffled(table: Table, rng: np.random.Generator) -> Dataset:
    return Dataset.of(table.take(rng.permutation(len(table))))


def _design(
    oddity: Oddity, rows: Table, first: int, rng: np.random.Generator
) -> tuple[pd.DataFrame, list[Canary]]:
    """Return the values of the rows, and all canaries that would stand out among the `first`."""
    frame, canaries = rows.frame.copy(), list[Canary]()
    for name, column in rows.columns.items():
        values = frame[name]
        if column.left_out or column.kind is Kind.IDENTIFIER or not values[:first].count():
            continue
        is_ordered = column.kind in (Kind.NUMBER, Kind.DATE) and values.dtype.kind in "ifM"
        if oddity is Oddity.RANGE and is_ordered:
            canaries += _outside(name, values[:first].dropna())
        elif oddity is Oddity.LABEL and column.kind in (Kind.CATEGORY, Kind.TEXT):
            is_coded = values.dropna().str.isdecimal().all()
            numbers = rng.choice(9 * 10**7, _MOST_CANARIES, replace=False) + 10**7
            canaries += [Canary(name, str(n) if is_coded else f"canary{n}") for n in numbers]
        elif oddity is Oddity.RARE and column.kind.is_compared:
            is_kept, own = (_rare_values if is_ordered else _rare_labels)(name, values)
            if len(stand_ins := np.flatnonzero(is_kept & values.notna().to_numpy())):
                taken = np.where(
                    is_kept, np.arange(len(values)), rng.choice(stand_ins, len(values))
                )
                frame[name], canaries = values.take(taken).array, canaries + own
    return frame, canaries


def _outside(name: str, values: pd.Series) -> Iterator[Canary]:
    """Yield a value far above a column's and one far below, unless that would change its sign."""
    numbers, is_date = as_floats(values), values.dtype.kind == "M"
    least, most = float(numbers.min()), float(numbers.max())
    way = min(_FAR * (most - least) or 1, _CENTURY if is_date else np.inf)
    low = least - way if is_date or least < 0 else max(least - way, least / _FAR)
    for edge, value in ((most, most + way), (least, low)):
        value = np.ceil(value) if values.dtype.kind == "i" else value
        if is_date:
            yield Canary(name, pd.Timestamp(value, unit="s").normalize(), edge)
        elif value != edge and abs(value) < 2**62:
            yield Canary(name, int(value) if values.dtype.kind == "i" else value, edge)


def _rare_values(name: str, values: pd.Series) -> tuple[Bools, list[Canary]]:
    """Return which rows lie in the middle of a column, and a real value from each end."""
    numbers = as_floats(values)
    low, high, *ends = np.nanquantile(numbers, [*_KEPT, *_RARE], method="nearest")
    high = low if high == ends[1] else high
    canaries = [
        Canary(name, values.iloc[int(np.argmax(numbers == end))], float(edge))
        for edge, end in zip((low, high), ends, strict=True)
        if edge != end
    ]
    return ~((numbers < low) | (numbers > high)), canaries


def _rare_labels(name: str, values: pd.Series) -> tuple[Bools, list[Canary]]:
    """Return which rows have the commoner half of a column's labels, and the next few labels."""
    labels = values.value_counts().index
    rare = labels[max(1, len(labels) // 2) :]
    return ~values.isin(rare).to_numpy(), [Canary(name, label) for label in rare[:3]]


def _with_canaries(
    rows: Table,
    frame: pd.DataFrame,
    canaries: Sequence[Canary],
    first: int,
    rng: np.random.Generator,
) -> Table:
    """Return the rows from `first` on as canaries. Each is a usual row but for its odd cell."""
    usual: Ints = np.r_[:first, rng.integers(first, size=len(frame) - first)]
    for name in (name for name, kind in rows.kinds.items() if kind.is_compared):
        frame[name] = frame[name].take(usual).array
    for row, canary in enumerate(canaries, first):
        frame.loc[row, canary.column] = canary.value
    return rows.with_values(frame, rng)


def _traces(release: Datasets, canaries: Sequence[Canary]) -> Floats:
    """Return what a release shows of each canary, in the order of the fields of `Planted`."""
    shares = np.array([_shares_of_the_way(release.lone, canary) for canary in canaries])
    columns = np.array([canary.column for canary in canaries])
    is_odd = shares > 0.5
    is_alone = (columns[:, None] != columns) @ is_odd == 0
    is_alike = is_odd & is_alone & (shares < 1.5)
    return np.array([is_odd.sum(axis=1), shares.max(axis=1), is_alike.sum(axis=1)], float)


def _shares_of_the_way(tables: Tables, canary: Canary) -> Floats:
    """Return how far each synthetic row goes from the other rows to a canary, which is at 1."""
    if (column := tables.find(canary.column, "--epsilon")).left_out:
        return np.zeros(len(tables["synthetic"]))
    values = tables["synthetic"].frame[column.names["synthetic"]]
    if canary.edge is not None:
        way = as_floats(pd.Series([canary.value]))[0] - canary.edge
        shares: Floats = np.nan_to_num((as_floats(values) - canary.edge) / way).clip(0, 2)
        return shares
    if column.kind is Kind.TEXT:
        return np.asarray(values.str.contains(canary.value, regex=False, na=False), float)
    codes = label_codes(
        pd.concat([values.astype(object), pd.Series([canary.value], dtype=object)])
    )[0]
    return np.asarray(codes[:-1] == codes[-1], float)
