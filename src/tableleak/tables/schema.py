"""Several tables, checked at the door and typed by one schema."""

import hashlib
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from tableleak.errors import InputError
from tableleak.tables.cells import Cells
from tableleak.tables.kinds import Kind, infer_kind, is_long_integer
from tableleak.tables.parse import Parser, Reading, column_key
from tableleak.tables.read import read_cells

SYNTHETIC = "synthetic"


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
        if "sha256" in self.raw.attrs:
            return str(self.raw.attrs["sha256"])
        rows = pd.util.hash_pandas_object(self.frame, index=False).to_numpy()
        return hashlib.sha256(repr(list(self.frame)).encode() + rows.tobytes()).hexdigest()


@dataclass(frozen=True)
class Column:
    """A column of the schema. `names` has its spelling in each table that holds it."""

    name: str
    kind: Kind
    names: Mapping[str, str]
    left_out: str | None = None
    note: str | None = None


@dataclass(frozen=True, eq=False, repr=False)
class Tables(Mapping[str, Table]):
    """Tables by role, such as `train` and `synthetic`."""

    tables: Mapping[str, Table]
    schema: tuple[Column, ...]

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


def load_table(source: object, role: str = "input", reading: Reading | None = None) -> Table:
    """Read and type one table: a path, or a pandas, Polars or Arrow table."""
    return load_tables({role: source}, reading)[role]


def load_tables(
    sources: Mapping[str, object], reading: Reading | None = None, *, group: str | None = None
) -> Tables:
    """Read tables by role, and list all that is wrong with them in one error.

    The first table names the columns. Kinds are judged on all tables but `synthetic`, and a role
    whose source is None is passed over. A `group` column names people, so it is an identifier.
    """
    reading = reading or Reading()
    faults: list[str] = []
    parsers: dict[str, Parser] = {}
    for role, source in sources.items():
        try:
            if isinstance(source, Table):
                parsers[role] = Parser(source.raw, role, reading)
            elif source is not None:
                parsers[role] = Parser(read_cells(source, role, reading.encoding), role, reading)
        except InputError as error:
            faults.append(str(error))
    if faults:
        raise InputError(*faults)

    spellings = _match_columns(parsers)
    known = [next(iter(names.values())) for names in spellings]
    chosen = {column_position(known, n, "--column"): Kind(k) for n, k in reading.kinds.items()}
    if group is not None:
        chosen[column_position(known, group, "--group")] = Kind.IDENTIFIER
    ignored = {column_position(known, name, "--ignore") for name in _listed(reading.ignore)}
    first = next(iter(parsers.values()))
    wide = sum(is_long_integer(first.numbers(name)) for name in first.cells) > len(first.cells) / 2

    schema: list[Column] = []
    typed: dict[str, dict[str, tuple[pd.Series, Kind]]] = {role: {} for role in parsers}
    absent: dict[str, list[str]] = {role: [] for role in parsers}
    for position, (name, names) in enumerate(zip(known, spellings, strict=True)):
        kind = chosen.get(position) or _kind(name, names, parsers, wide)
        left_out = "you asked to ignore it" if position in ignored else None
        left_out = left_out or _why_left_out(kind, names, parsers)
        for role in parsers.keys() - names.keys() if left_out is None else ():
            absent[role].append(name)
        notes = []
        utc = kind is Kind.DATE and all(
            own in parsers[r].dates and parsers[r].dates[own].zoned for r, own in names.items()
        )
        for role, own in names.items():
            try:
                column, own_kind, note = _type(parsers[role], own, kind, utc, bool(left_out))
                typed[role][own] = column, own_kind
                notes += [note] if note else []
            except InputError as error:
                faults.append(str(error))
        schema.append(Column(name, kind, names, left_out, "; ".join(notes) or None))
    faults += [_absence(role, names, parsers) for role, names in absent.items() if names]
    for role, parser in parsers.items():
        if any(not _is_row_label(column) for column in parser.unnamed):
            faults.append(f"The {role} table has a column with no name. Name it, or drop it.")
        elif parser.unnamed:
            schema.append(Column(f"(index of {role})", Kind.IDENTIFIER, {}, "it is a saved index"))
    if faults:
        raise InputError(*faults)
    return Tables({r: _table(parsers[r].raw, typed[r]) for r in parsers}, tuple(schema))


def _table(raw: pd.DataFrame, typed: Mapping[str, tuple[pd.Series, Kind]]) -> Table:
    frame = pd.DataFrame({name: typed[name][0] for name in raw.columns}, raw.index, copy=False)
    return Table(frame, raw, {name: typed[name][1] for name in raw.columns})


def _listed(names: Iterable[str]) -> Iterable[str]:
    return [names] if isinstance(names, str) else names


def column_position(known: list[str], name: str, option: str) -> int:
    """Where the column is that the user named in an option."""
    keys = [column_key(other) for other in known]
    if column_key(name) not in keys:
        raise InputError(f"{option} names {name!r}, which is not a column. Check its spelling.")
    return known.index(name) if name in known else keys.index(column_key(name))


def _match_columns(parsers: Mapping[str, Parser]) -> list[dict[str, str]]:
    """Each column's name in each table. Names that only case tells apart must match exactly."""
    clashing: set[str] = set()
    for parser in parsers.values():
        keys = pd.Index([column_key(name) for name in parser.cells])
        clashing.update(keys[keys.duplicated()])
    columns: dict[str, dict[str, str]] = {}
    for role, parser in parsers.items():
        for name in parser.cells:
            key = column_key(name)
            columns.setdefault(name if key in clashing else key, {})[role] = name
    return list(columns.values())


def _kind(name: str, names: Mapping[str, str], parsers: Mapping[str, Parser], wide: bool) -> Kind:
    real = [(parsers[r], own) for r, own in names.items() if r != SYNTHETIC or len(names) == 1]
    cells = [parser.cells[own] for parser, own in real]
    return infer_kind(name, cells, [parser.numbers(own) for parser, own in real], wide)


def _why_left_out(
    kind: Kind, names: Mapping[str, str], parsers: Mapping[str, Parser]
) -> str | None:
    blank = {role for role, own in names.items() if parsers[role].cells[own].blank.all()}
    if len(parsers) == 1:
        return None
    if blank == names.keys():
        return "it is blank throughout"
    if SYNTHETIC in blank:
        return "it is blank throughout the release"
    if len(names) < len(parsers) and not kind.is_compared:
        if SYNTHETIC not in names:
            return "the release does not have it"
        if len(names) == 1 and _is_counter(parsers[SYNTHETIC].numbers(names[SYNTHETIC])):
            return "it only numbers the rows of the release"
    return None


def _is_counter(values: np.typing.NDArray[np.floating]) -> bool:
    return bool(values.min() in (0, 1) and np.ptp(values) < 2 * len(values))


def _is_row_label(column: pd.Series) -> bool:
    """Whether an unnamed column holds whole numbers, as a saved pandas or R index does."""
    return bool(Cells(column).plain.all() and (pd.to_numeric(column) % 1 == 0).all())


def _type(
    parser: Parser, name: str, kind: Kind, utc: bool, lenient: bool
) -> tuple[pd.Series, Kind, str | None]:
    """A column typed as its kind, with a note on stray words. One left out may stay text."""
    try:
        column, strays = parser.typed(name, kind, utc=utc)
        if strays > column.count():
            raise InputError(
                f"Column {name!r} holds {kind}s, but most of its cells in the {parser.role} table "
                f"are not {kind}s. Save it the same way in every table, or say what it is with "
                f"--column '{name}=category'."
            )
    except InputError:
        if not lenient:
            raise
        return parser.typed(name, Kind.CATEGORY, utc=False)[0], Kind.CATEGORY, None
    cells = "1 cell" if strays == 1 else f"{strays:,} cells"
    note = f"{cells} of the {parser.role} table held no {kind} and counted as blank"
    return column, kind, note if strays else None


def _absence(role: str, names: list[str], parsers: Mapping[str, Parser]) -> str:
    # A file without a header has cell values for names, and those are never repeated.
    first = next(iter(parsers.values()))
    for other, parser in parsers.items():
        shared = {column_key(n) for n in parser.cells} & {column_key(n) for n in first.cells}
        if len(shared) < min(len(parser.cells), len(first.cells)) / 2:
            return (
                f"The columns of the {other} table do not match those of the {first.role} table. "
                "Check that both are the right files and that each starts with a header row."
            )
    listed = ", ".join(map(repr, names[:8])) + (" and more" if len(names) > 8 else "")
    return (
        f"The {role} table has no column {listed}. Give every table the same columns, "
        f"or leave one out with --ignore {names[0]!r}."
    )
