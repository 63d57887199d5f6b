"""Typed tables, and the schema that they share."""

import hashlib
import os
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Self

import numpy as np
import pandas as pd

from tableleak.arrays import Ints
from tableleak.errors import InputError
from tableleak.io.files import FilePath, atomic_path
from tableleak.io.origin import origin_of, with_origin
from tableleak.io.sources import file_format
from tableleak.io.write import DELIMITED, FIRST_DAYS, write_table
from tableleak.schema.column import TYPES, Column, Kind, LeftOut, Role
from tableleak.schema.parse import column_key
from tableleak.schema.reading import Reading
from tableleak.schema.rules import Stated
from tableleak.schema.types import AnyType, DateType, NumberType, refuse_nested
from tableleak.spelling.cells import is_blank


@dataclass(frozen=True, eq=False, repr=False)
class Table:
    """One table, in its own column order and spelling, without a saved index.

    `raw` has the cells as they were given, and `frame` their values, with NA for blanks.
    """

    frame: pd.DataFrame
    raw: pd.DataFrame
    columns: Mapping[str, Column]
    """The fitted columns, by this table's names for them and with its own types."""
    source: object = None
    """The path or the data frame that the table was read from."""
    saved_index: pd.Series | None = None
    """The row numbers that the file holds beside the table. They are never handed on."""
    group: str | None = None
    """The column that the user says names a person with several rows."""
    rules: tuple[Stated, ...] = ()
    """The rules that the schema file states."""
    one_row_each: bool = False
    """Whether the user says that no person has several rows."""

    @classmethod
    def of_values(cls, frame: pd.DataFrame, kinds: Mapping[str, Kind]) -> Self:
        """Return a table whose cells are typed values already."""
        roles = {Kind.IDENTIFIER: Role.PERSON, Kind.TEXT: Role.FREE_TEXT}
        columns = {
            n: Column(n, TYPES[kinds[n]](), roles.get(kinds[n], Role.MEASURE))
            for n in map(str, frame)
        }
        return cls(frame, frame, columns)

    def __len__(self) -> int:
        return len(self.frame)

    @cached_property
    def kinds(self) -> dict[str, Kind]:
        return {name: column.kind for name, column in self.columns.items()}

    @cached_property
    def types(self) -> dict[str, AnyType]:
        """Each column's type, with the spelling of its cells, which is learnt on first use."""
        return {n: c.type.learn(self.raw[n], self.frame[n]) for n, c in self.columns.items()}

    @property
    def fingerprint(self) -> str:
        """The SHA-256 of the file or, for a table passed in memory, of its typed cells."""
        if digest := origin_of(self.raw).sha256:
            return digest
        rows = pd.util.hash_pandas_object(self.frame, index=False).to_numpy()
        return hashlib.sha256(repr(list(self.frame)).encode() + rows.tobytes()).hexdigest()

    def without_ignored(self) -> Self:
        """Return the table without the columns that the user asked to ignore."""
        kept = {n: c for n, c in self.columns.items() if c.left_out is not LeftOut.IGNORED}
        if not kept:
            raise InputError("Every column is ignored, so there is nothing to work on.")
        if len(kept) == len(self.columns):
            return self
        raw = with_origin(self.raw[list(kept)], origin_of(self.raw), is_bare=False)
        return replace(self, frame=self.frame[list(kept)], raw=raw, columns=kept)

    def stray_words(self, name: str) -> pd.Series:
        """Return the cells of a column that are not blank and yet have no value, by row."""
        words = self.raw[name][self.frame[name].isna()].dropna()
        return words[~is_blank(words.astype("str"))]

    def take(self, rows: Ints) -> Self:
        """Return a table of some of the rows."""
        frame, raw = (x.iloc[rows].reset_index(drop=True) for x in (self.frame, self.raw))
        return replace(self, frame=frame, raw=self._changed(raw))

    def with_values(
        self, frame: pd.DataFrame, rng: np.random.Generator, words: Mapping[str, pd.Series] = {}
    ) -> Self:
        """Return a table of other values, typed like `frame`, and spelled as this one's are.

        `words` says, for some columns, which word stands in which of the rows without a value.
        """
        cells = {n: self._cells(n, frame[n], rng, words.get(n)) for n in self.columns}
        raw = pd.DataFrame(cells, copy=False)
        columns = {name: replace(c, type=self.types[name]) for name, c in self.columns.items()}
        return replace(self, frame=frame, raw=self._changed(raw), columns=columns)

    def _changed(self, raw: pd.DataFrame) -> pd.DataFrame:
        return with_origin(raw, origin_of(self.raw), sha256=None, is_bare=False, extras=())

    def _cells(
        self, name: str, values: pd.Series, rng: np.random.Generator, words: pd.Series | None
    ) -> pd.Series:
        raw, own, fitted = self.raw[name], self.frame[name], self.types[name]
        if values.equals(own) and not any(self.columns[name].strays.values()):
            return raw
        is_loose = raw.dtype == object or fitted.holder == "nested"
        if is_loose and not isinstance(fitted, NumberType | DateType):
            first = ~own.duplicated().to_numpy()  # such cells may be of any type, or of several
            if ((at := pd.Index(own[first]).get_indexer(pd.Index(values))) >= 0).all():
                return raw[first].take(at).reset_index(drop=True)
        if fitted.holder != "json":
            refuse_nested(name, fitted)
        return fitted.format(values, rng, raw.dtype, words)

    def to_pandas(self, *, keep_signs: bool = False) -> pd.DataFrame:
        """Return the cells, and nothing else that the source held, for a caller in Python.

        A data frame's cells come with their dtypes, labels and named index. A text file's numbers
        come as numbers, unless they have leading zeros, stray words or, with `keep_signs`, a
        currency or a unit.
        """
        cells, source = self._typed_cells(keep_signs), self.source
        if not isinstance(source, pd.DataFrame):
            return cells
        cells = cells.rename(columns={str(name): name for name in source.columns})
        index = [name for name in cells.columns if name not in source.columns]
        own = [name if name in source.index.names else None for name in index]
        return cells.set_index(index).rename_axis(own) if index else cells

    def _typed_cells(self, keep_signs: bool) -> pd.DataFrame:
        columns = {
            n: t.typed(self.raw[n], self.frame[n], keep_signs) for n, t in self.types.items()
        }
        return pd.DataFrame(columns, copy=False)

    def write(self, path: FilePath) -> str:
        """Write the cells and nothing else, in the format that the ending names.

        A table that is still all that its text file holds is copied byte for byte. Returns the
        SHA-256 of what was written, which a pipe could not be asked for.
        """
        ending = file_format(Path(path))
        if (content := self._own_file(Path(path))) is not None:
            with atomic_path(path) as scratch:
                scratch.write_bytes(content)
            return hashlib.sha256(content).hexdigest()
        if ending in DELIMITED:
            return write_table(self.raw, path)
        cells = self._typed_cells(keep_signs=True)
        for name, fitted in self.types.items() if ending in FIRST_DAYS else ():
            values = self.frame[name]
            is_date = isinstance(fitted, DateType) and fitted.is_plain_text(cells[name], values)
            if is_date and not (values < FIRST_DAYS[ending]).any():
                cells[name] = values
        return write_table(with_origin(cells, origin_of(self.raw)), path)

    def _own_file(self, path: Path) -> bytes | None:
        origin = origin_of(self.raw)
        if origin.is_bare and isinstance(self.source, str | os.PathLike):
            endings = {(file_format(p), p.suffix.lower()) for p in (path, Path(self.source))}
            with suppress(OSError):  # the file may have gone or changed since it was audited
                if len(endings) == 1 and Path(self.source).is_file():
                    content = Path(self.source).read_bytes()
                    return content if hashlib.sha256(content).hexdigest() == origin.sha256 else None
        return None


@dataclass(frozen=True, eq=False, repr=False)
class Tables(Mapping[str, Table]):
    """Tables by role, such as `train` and `synthetic`."""

    tables: Mapping[str, Table]
    schema: tuple[Column, ...]
    reading: Reading
    group: str | None
    """The column that names a person with several rows, as the user spelled it."""
    replace_release: Callable[[object, Mapping[str, str]], "Tables"]
    """What `with_release` calls. It holds the real tables as they were parsed."""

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
