"""What an attacker has: the release, rows to judge, perhaps a reference table, and no labels."""

from collections.abc import Callable, Hashable, Sequence
from functools import wraps
from typing import Any, Concatenate, Generic, NamedTuple, ParamSpec, Protocol, TypeVar

import numpy as np
import pandas as pd

from tableleak.arrays import Floats, Ints
from tableleak.errors import InputError
from tableleak.schema import Column, Kind, Reading, Tables, load_tables
from tableleak.schema.features import Feature, make_feature

T = TypeVar("T")
P = ParamSpec("P")


class Parts(NamedTuple, Generic[T]):
    """One thing for each of the attacker's tables. With no reference, that part has no rows."""

    candidates: T
    synthetic: T
    reference: T


class Evidence:
    """Coded columns, and which of their rows are the candidates, the release and the reference.

    Encodings and kernel passes are kept here once made, so that all attacks share them.
    """

    def __init__(
        self,
        features: Sequence[Feature],
        rows: Parts[Ints],
        seed: int = 0,
        unsure: Sequence[Feature] = (),
    ) -> None:
        self.features, self.rows, self.seed = tuple(features), rows, seed
        self.unsure = tuple(unsure)
        """Numbers that may name people. Ranks take them for measures, and nothing else does."""
        self.cache: dict[Hashable, Any] = {}

    @classmethod
    def from_tables(
        cls,
        *,
        candidates: object,
        synthetic: object,
        reference: object = None,
        seed: int = 0,
        reading: Reading | None = None,
    ) -> "Evidence":
        """Evidence from paths or data frames. Scores come in the candidates' order."""
        sources = {"candidate": candidates, "synthetic": synthetic, "reference": reference}
        tables = load_tables(sources, reading)
        features = stack(tables, ["candidate"])
        if not features:
            raise InputError("No column holds numbers, categories or dates to compare.")
        rows = consecutive([len(tables.get(role, ())) for role in sources])
        return cls(features, rows, seed, stack(tables, ["candidate"], unsure=True))

    @property
    def size(self) -> int:
        """The number of stacked rows."""
        return len(self.features[0].codes)

    def split(self, stacked: Any) -> Parts[Any]:
        """An array with one entry a stacked row, cut into the three tables."""
        return Parts(*(stacked[rows] for rows in self.rows))

    def frames(self) -> Parts[pd.DataFrame]:
        """The tables for an attack of your own: floats (dates in seconds) and category codes."""
        columns = {
            f.name: f.values if f.is_ordered else pd.Categorical(f.codes) for f in self.features
        }
        stacked = pd.DataFrame(columns)
        return Parts(*(stacked.iloc[rows].reset_index(drop=True) for rows in self.rows))


class Attack(Protocol):
    """Anything with these three members can be passed to an audit."""

    @property
    def name(self) -> str: ...

    @property
    def needs_reference(self) -> bool: ...

    def score(self, evidence: Evidence) -> Floats:
        """One finite score a candidate; higher means more likely a training row."""
        ...


def cached(
    function: Callable[Concatenate[Evidence, P], T],
) -> Callable[Concatenate[Evidence, P], T]:
    """Work a function of the evidence out once for each set of arguments."""

    @wraps(function)
    def once(evidence: Evidence, /, *args: P.args, **kwargs: P.kwargs) -> T:
        key = (function, args, tuple(kwargs.items()))
        if key not in evidence.cache:
            evidence.cache[key] = function(evidence, *args, **kwargs)
        result: T = evidence.cache[key]
        return result

    return once


def stack(
    tables: Tables, roles: Sequence[str], order: Ints | None = None, *, unsure: bool = False
) -> list[Feature]:
    """Code the compared columns over the candidates, then the release, then any reference.

    The candidates are the tables `roles`, one after another, and then taken in `order`. With
    `unsure`, code the columns of numbers that may name people or may measure something instead.
    """

    def parts(column: Column) -> list[pd.Series]:
        cells = {role: tables[role].frame[column.names[role]] for role in tables}
        # Another table may have true and false as 1 and 0.
        joinable = (
            c.astype("Int64") if c.dtype.kind == "b" else c for c in map(cells.__getitem__, roles)
        )
        pool = pd.concat(joinable, ignore_index=True)
        own = [pool if order is None else pool.take(order), cells.get("synthetic", pool[:0])]
        return own + [cells[role] for role in cells.keys() & {"reference"}]

    if not unsure:
        compared = (column for column in tables.columns if column.kind.is_compared)
        return [make_feature(c.name, c.kind, parts(c), 1) for c in compared]
    numbers = {
        column.name: [pd.to_numeric(part, errors="coerce").astype(float) for part in parts(column)]
        for column in tables.columns
        if not column.is_certain and len(column.names) == len(tables)
    }
    return [
        make_feature(name, Kind.NUMBER, own, 1)
        for name, own in numbers.items()
        if own[0].count() and own[1].count()
    ]


def consecutive(sizes: Sequence[int]) -> Parts[Ints]:
    """The row numbers of three tables stacked one after another."""
    return Parts(*np.split(np.arange(sum(sizes)), np.cumsum(sizes[:2])))
