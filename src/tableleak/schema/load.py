"""Several tables, checked at the door and typed by one schema."""

from collections.abc import Iterable, Mapping
from dataclasses import replace

import numpy as np
import pandas as pd

from tableleak.errors import InputError
from tableleak.io.header import INDEX, holds_row_numbers
from tableleak.io.origin import origin_of
from tableleak.io.read import read_cells
from tableleak.schema.column import Column, Kind, Role
from tableleak.schema.file import Entry
from tableleak.schema.parse import Hints, Parser, column_key
from tableleak.schema.reading import Reading
from tableleak.schema.roles import Profile, infer_roles
from tableleak.schema.table import Table, Tables, column_position

SYNTHETIC = "synthetic"
IGNORED = "you asked to ignore it"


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
    _check_headers(spellings, parsers)
    known = [next(iter(names.values())) for names in spellings]
    chosen, group = _declared(known, reading, group, "train" in parsers)
    ignored = {column_position(known, name, "--ignore") for name in _listed(reading.ignore)}
    ignored |= {position for position, entry in chosen.items() if entry.ignore}
    profiles = [
        _profile(name, names, parsers, chosen.get(position))
        for position, (name, names) in enumerate(zip(known, spellings, strict=True))
    ]
    inferred = infer_roles(profiles)

    schema: list[Column] = []
    typed: dict[str, dict[str, tuple[pd.Series, Kind]]] = {role: {} for role in parsers}
    absent: dict[str, list[str]] = {role: [] for role in parsers}
    for position, (name, names) in enumerate(zip(known, spellings, strict=True)):
        kind, purpose, is_certain, why = inferred[position]
        left_out = IGNORED if position in ignored else None
        left_out = left_out or _why_left_out(kind, purpose, names, parsers)
        for role in parsers.keys() - names.keys() if left_out is None else ():
            absent[role].append(name)
        strays = {}
        hints = _hints(kind, [(parsers[role], own) for role, own in names.items()])
        for role, own in names.items():
            try:
                column, own_kind, strays[role] = _type(
                    parsers[role], own, kind, hints, bool(left_out)
                )
                typed[role][own] = column, own_kind
            except InputError as error:
                faults.append(str(error))
        schema.append(Column(name, kind, purpose, names, left_out, is_certain, strays, why))
    faults += [_absence(role, names) for role, names in absent.items() if names]
    for role, parser in parsers.items():
        if parser.has_saved_index:
            schema.append(
                Column(
                    f"(index of {role})",
                    Kind.IDENTIFIER,
                    Role.ROW_NUMBER,
                    {},
                    "it is a saved index",
                )
            )
    if faults:
        raise InputError(*faults)
    return Tables(
        {r: _table(parsers[r].raw, typed[r]) for r in parsers}, tuple(schema), reading, group
    )


def with_release(tables: Tables, release: object, kinds: Mapping[str, str] = {}) -> Tables:
    """Return the same real tables with another release. `kinds` overrides some columns' kinds."""
    reading = replace(tables.reading, kinds={**tables.reading.kinds, **kinds})
    return load_tables({**tables, SYNTHETIC: release}, reading, group=tables.group)


def _declared(
    known: list[str], reading: Reading, group: str | None, is_whole: bool
) -> tuple[dict[int, Entry], str | None]:
    """Return what the user says of each column, by position, and the column that names people.

    Only tables that are `is_whole` must have every column of the schema file: a release need not.
    """
    keys, file = set(map(column_key, known)), reading.file
    absent = [n for n in (*file.columns, file.person) if n and column_key(n) not in keys]
    if absent and is_whole:
        raise InputError(*(f"The schema names {name!r}, which is not a column." for name in absent))
    chosen = {
        column_position(known, name, "--schema"): entry
        for name, entry in file.columns.items()
        if name not in absent
    }
    if group is None and file.person and file.person not in absent:
        own = [k for n, k in reading.kinds.items() if column_key(n) == column_key(file.person)]
        group = file.person if own in ([], [Kind.IDENTIFIER]) else None
    for name, kind in reading.kinds.items():
        position = column_position(known, name, "--column")
        stated = chosen.get(position)
        role = stated.role if stated and stated.kind == kind else None
        chosen[position] = Entry(Kind(kind), role)
    if group is not None:
        chosen[column_position(known, group, "--group")] = Entry(Kind.IDENTIFIER, Role.PERSON)
    return chosen, group


def _table(raw: pd.DataFrame, typed: Mapping[str, tuple[pd.Series, Kind]]) -> Table:
    frame = pd.DataFrame({name: typed[name][0] for name in raw.columns}, raw.index, copy=False)
    return Table(frame, raw, {name: typed[name][1] for name in raw.columns})


def _listed(names: Iterable[str]) -> Iterable[str]:
    return [names] if isinstance(names, str) else names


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


def _profile(
    name: str, names: Mapping[str, str], parsers: Mapping[str, Parser], declared: Entry | None
) -> Profile:
    real = {r: own for r, own in names.items() if r != SYNTHETIC or len(names) == 1}
    cells = {role: parsers[role].cells[own] for role, own in real.items()}
    numbers = {role: parsers[role].numbers(own) for role, own in real.items()}
    labelled = any(own in origin_of(parsers[role].raw).labelled for role, own in real.items())
    return Profile(name, cells, numbers, declared, labelled)


def _why_left_out(
    kind: Kind, purpose: Role, names: Mapping[str, str], parsers: Mapping[str, Parser]
) -> str | None:
    blank = {role for role, own in names.items() if parsers[role].cells[own].blank.all()}
    if len(parsers) == 1:
        return None
    if blank == names.keys():
        return "it is blank throughout"
    if SYNTHETIC in blank:
        return "it is blank throughout the release"
    if len(names) == len(parsers) or (kind.is_compared and INDEX not in names.values()):
        return None
    if SYNTHETIC not in names:
        return "the release does not have it"
    is_index = names[SYNTHETIC] == INDEX and holds_row_numbers(parsers[SYNTHETIC].raw[INDEX])
    numbered = is_index or purpose is Role.ROW_NUMBER
    return "it only numbers the rows of the release" if numbered and len(names) == 1 else None


def _hints(kind: Kind, columns: list[tuple[Parser, str]]) -> Hints:
    if kind is Kind.DATE:
        return Hints(utc=all(own in p.dates and p.dates[own].zoned for p, own in columns))
    known = (values[~np.isnan(values)] for values in (p.numbers(own) for p, own in columns))
    return Hints(thousands=any((v >= 1000).any() and (v % 1 == 0).all() for v in known))


def _type(
    parser: Parser, name: str, kind: Kind, hints: Hints, lenient: bool
) -> tuple[pd.Series, Kind, int]:
    """A column typed as its kind, and its number of stray words. One left out may stay text."""
    try:
        column, strays = parser.typed(name, kind, hints)
        # A marker such as "<0.1" may fill most of a column, but not many different words.
        variety = (~parser.cells[name].blank).sum()
        if strays > column.count() and 2 * column.nunique() < variety:
            raise InputError(
                f"Column {name!r} holds {kind}s, but most of its cells in the {parser.role} table "
                f"are not {kind}s. Save it the same way in every table, or say what it is with "
                f"--column '{name}=category'."
            )
    except InputError:
        if not lenient:
            raise
        return parser.typed(name, Kind.CATEGORY, hints)[0], Kind.CATEGORY, 0
    return column, kind, strays


def _check_headers(spellings: list[dict[str, str]], parsers: Mapping[str, Parser]) -> None:
    """Refuse a table that shares few names with the rest.

    Without a header its names are cell values, so only those that two tables have are repeated.
    """
    agreed = [names for names in spellings if len(names) > 1]
    narrowest = min(len(parser.cells) for parser in parsers.values())
    odd = min(reversed(list(parsers)), key=lambda role: sum(role in names for names in agreed))
    if len(parsers) > 1 and sum(odd in names for names in agreed) < narrowest / 2:
        lacking = [next(iter(names.values())) for names in agreed if odd not in names]
        raise InputError(
            f"The columns of the {odd} table do not match the others'"
            + (f": it has no column {_some(lacking)}" if lacking else "")
            + ". Check that the files are the right ones and that each starts with a header row."
        )


def _some(names: list[str]) -> str:
    return ", ".join(map(repr, names[:8])) + (" and more" if len(names) > 8 else "")


def _absence(role: str, names: list[str]) -> str:
    return (
        f"The {role} table has no column {_some(names)}. Give every table the same columns, "
        f"or leave one out with --ignore {names[0]!r}."
    )
