"""Typed tables, and the schema that they share."""

import hashlib
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property

import pandas as pd

from tableleak.errors import InputError
from tableleak.io.origin import origin_of
from tableleak.schema.column import Column, Kind
from tableleak.schema.parse import column_key
from tableleak.schema.reading import Reading


@dataclass(frozen=True, eq=False, repr=False)
class Table:
    """One table, in its own column order and spelling, without a saved index.

    In `frame`, numbers are float64, Int64, boolean or (where those lose digits) Decimal; dates are
    datetime64; the other kinds are str; blanks are NA. `raw` has the same cells as they were given.
    """

    frame: pd.DataFrame
    raw: pd.DataFrame
    kinds: Mapping[str, Kind]

    def __len__(self) -> int:
        return len(self.frame)

    @property
    def fingerprint(self) -> str:
        """The SHA-256 of the file or, for a table passed in memory, of its typed cells."""
        if digest := origin_of(self.raw).sha256:
            return digest
        rows = pd.util.hash_pandas_object(self.frame, index=False).to_numpy()
        return hashlib.sha256(repr(list(self.frame)).encode() + rows.tobytes()).hexdigest()


@dataclass(frozen=True, eq=False, repr=False)
class Tables(Mapping[str, Table]):
    """Tables by role, such as `train` and `synthetic`."""

    tables: Mapping[str, Table]
    schema: tuple[Column, ...]
    reading: Reading
    group: str | None
    """The column that names a person with several rows, as the user spelled it."""

    def __getitem__(self, role: str) -> Table:
        return self.tables[role]

    def __iter__(self) -> Iterator[str]:
        return iter(self.tables)

    def __len__(self) -> int:
        return len(self.tables)

    @cached_property
    def columns(self) -> tuple[Column, ...]:
        """The columns in use, in an order that does not depend on any table's."""
        used = (column for column in self.schema if column.left_out is None)
        return tuple(sorted(used, key=lambda column: (column_key(column.name), column.name)))

    def aligned(self, role: str) -> pd.DataFrame:
        """A table's typed cells for `columns`, under the schema's names."""
        frame = self[role].frame
        return pd.DataFrame({c.name: frame[c.names[role]] for c in self.columns}, copy=False)

    def find(self, name: str, option: str) -> Column:
        return self.schema[column_position([column.name for column in self.schema], name, option)]


def column_position(known: list[str], name: str, option: str) -> int:
    """Where the column is that the user named in an option."""
    keys = [column_key(other) for other in known]
    if column_key(name) not in keys:
        raise InputError(f"{option} names {name!r}, which is not a column. Check its spelling.")
    return known.index(name) if name in known else keys.index(column_key(name))
