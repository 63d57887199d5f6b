"""Several tables, checked at the door and typed by one schema."""

import shlex
from collections.abc import Iterable, Mapping
from dataclasses import replace
from functools import partial

import pandas as pd

from tableleak.errors import InputError
from tableleak.io.encoding import check_encodings
from tableleak.io.header import INDEX, holds_row_numbers
from tableleak.io.origin import origin_of
from tableleak.io.read import read_cells
from tableleak.schema.column import Column, Kind, LeftOut, Role
from tableleak.schema.file import Entry
from tableleak.schema.parse import Parser, column_key
from tableleak.schema.reading import Reading
from tableleak.schema.roles import Inferred, Profile, infer_roles
from tableleak.schema.table import Table, Tables, column_position
from tableleak.schema.types import LabelType

SYNTHETIC = "synthetic"

_Judged = dict[tuple[tuple[str, str], ...], list[Inferred]]
"""The roles of the real tables' columns, by those columns' names and declared kinds."""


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
    return _fit(_parse(sources, reading), reading, group, {})


def with_release(tables: Tables, release: object, kinds: Mapping[str, str] = {}) -> Tables:
    """Return the same real tables with another release. `kinds` overrides some columns' kinds.

    A real column is typed again only if the release changes how it must be read.
    """
    return tables.replace_release(release, kinds)


def _parse(sources: Mapping[str, object], reading: Reading) -> dict[str, Parser]:
    faults, parsers = [], {}
    for role, source in sources.items():
        try:
            if isinstance(source, Table):
                parsers[role] = Parser(source.raw, role, reading, source.source)
            elif source is not None:
                cells = read_cells(source, role, reading.encoding)
                parsers[role] = Parser(cells, role, reading, source)
        except InputError as error:
            faults.append(str(error))
    if faults:
        raise InputError(*faults)
    return parsers


def _refit(
    parsers: Mapping[str, Parser],
    reading: Reading,
    group: str | None,
    judged: _Judged,
    release: object,
    kinds: Mapping[str, str],
) -> Tables:
    reading = replace(reading, kinds={**reading.kinds, **kinds})
    parsers = {**parsers, **_parse({SYNTHETIC: release}, reading)}
    # A repair drops an ignored column, which perhaps no other table had.
    held = {column_key(name) for parser in parsers.values() for name in parser.cells}
    ignore = [name for name in _listed(reading.ignore) if column_key(name) in held]
    return _fit(parsers, replace(reading, ignore=ignore), group, judged)


def _fit(
    parsers: Mapping[str, Parser], reading: Reading, group: str | None, judged: _Judged
) -> Tables:
    """Match the tables' columns, give each a role and a type, and read its values."""
    check_encodings({role: parser.raw for role, parser in parsers.items()})
    spellings = _match_columns(parsers)
    _check_headers(spellings, parsers)
    known = [next(iter(names.values())) for names in spellings]
    chosen, person = _declared(known, reading, group, "train" in parsers)
    ignored = {column_position(known, name, "--ignore") for name in _listed(reading.ignore)}
    ignored |= {position for position, entry in chosen.items() if entry.ignore}
    profiles = [
        _profile(name, names, parsers, chosen.get(position))
        for position, (name, names) in enumerate(zip(known, spellings, strict=True))
    ]
    inferred = _infer(profiles, judged)

    faults: list[str] = []
    unusable: dict[str, None] = {}
    schema: list[Column] = []
    typed: dict[str, dict[str, tuple[Column, pd.Series]]] = {role: {} for role in parsers}
    absent: dict[str, list[str]] = {role: [] for role in parsers}
    for position, (name, names) in enumerate(zip(known, spellings, strict=True)):
        kind, purpose, is_certain, why = inferred[position]
        left_out = LeftOut.IGNORED if position in ignored else None
        left_out = left_out or _why_left_out(kind, purpose, names, parsers)
        for role in parsers.keys() - names.keys() if left_out is None else ():
            absent[role].append(name)
            unusable[name] = None
        strays: dict[str, int] = {}
        peers = [(parsers[role], own) for role, own in names.items()]
        for parser, own in peers:
            try:
                fitted = parser.fit(own, kind, peers)
                if _is_mostly_words(parser, own, *parser.parse(own, fitted)):
                    unusable |= {} if left_out else {name: None}
                    raise InputError(
                        f"Column {own!r} holds {kind}s, but most of its cells in the "
                        f"{parser.role} table are not {kind}s."
                    )
            except InputError as error:
                faults += [] if left_out else [str(error)]  # a column left out may stay text
                fitted = parser.fit(own, Kind.CATEGORY, peers)
            values, strays[parser.role] = parser.parse(own, fitted)
            column = Column(name, fitted, purpose, names, left_out, is_certain, strays, why)
            typed[parser.role][own] = column, values
        schema.append(typed[peers[0][0].role][name][0])
    faults += [
        f"The {r} table has no column {_some(names)}." for r, names in absent.items() if names
    ]
    if unusable:
        options = " ".join(f"--ignore {shlex.quote(name)}" for name in unusable)
        faults.append(f"Give every table the same columns, or leave these out with: {options}")
    if faults:
        raise InputError(*faults)
    schema += [
        Column(f"(index of {role})", LabelType(), Role.ROW_NUMBER, left_out=LeftOut.SAVED_INDEX)
        for role, parser in parsers.items()
        if parser.saved_index is not None
    ]
    tables = {role: _table(parser, typed[role], person) for role, parser in parsers.items()}
    refit = partial(_refit, parsers, reading, group, judged)
    return Tables(tables, tuple(schema), reading, person, refit)


def _declared(
    known: list[str], reading: Reading, group: str | None, is_whole: bool
) -> tuple[dict[int, Entry], str | None]:
    """Return what the user says of each column, by position, and the column that names people.

    Only tables that are `is_whole` must have every column of the schema file: a release need not.
    """
    keys, file = set(map(column_key, known)), reading.file
    file.refuse_tables()
    ruled = dict.fromkeys(name for rule in file.stated for name in rule.names)
    absent = [n for n in (*file.columns, file.person, *ruled) if n and column_key(n) not in keys]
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
        chosen[position] = Entry(Kind(kind), role, ignore=bool(stated and stated.ignore))
    if group is not None:
        position = column_position(known, group, "--group")
        if position in chosen and chosen[position].ignore:
            raise InputError(
                f"The schema ignores {group!r}, which says whose each row is. Remove `ignore`: "
                "a table that tableleak makes has made-up values there."
            )
        chosen[position] = Entry(Kind.IDENTIFIER, Role.PERSON)
    return chosen, group


def _infer(profiles: list[Profile], judged: _Judged) -> list[Inferred]:
    """Judge the real tables' columns once, and apart from them any that only the release has."""
    real = [profile for profile in profiles if SYNTHETIC not in profile.cells]
    others = [profile for profile in profiles if SYNTHETIC in profile.cells]
    key = tuple((profile.name, repr(profile.declared)) for profile in real)
    if key not in judged:
        judged[key] = infer_roles(real) if real else []
    found = iter(judged[key]), iter(infer_roles(others) if others else [])
    return [next(found[SYNTHETIC in profile.cells]) for profile in profiles]


def _table(
    parser: Parser, typed: Mapping[str, tuple[Column, pd.Series]], group: str | None
) -> Table:
    frame = pd.DataFrame({name: typed[name][1] for name in parser.cells}, copy=False)
    columns = {name: typed[name][0] for name in parser.cells}
    key = next((name for name in columns if column_key(name) == column_key(group or "")), None)
    said = parser.reading.file.stated, parser.reading.one_row_each
    return Table(frame, parser.raw, columns, parser.source, parser.saved_index, key, *said)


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
    return Profile(name, cells, numbers, declared if declared and declared.kind else None, labelled)


def _why_left_out(
    kind: Kind, purpose: Role, names: Mapping[str, str], parsers: Mapping[str, Parser]
) -> LeftOut | None:
    blank = {role for role, own in names.items() if parsers[role].cells[own].blank.all()}
    if len(parsers) == 1:
        return None
    if blank == names.keys():
        return LeftOut.BLANK
    if SYNTHETIC in blank:
        return LeftOut.BLANK_IN_RELEASE
    if parsers.keys() - names.keys() == {SYNTHETIC} and _may_be_a_key(kind, names, parsers):
        return LeftOut.NOT_IN_RELEASE
    if len(names) == len(parsers) or (kind.is_compared and INDEX not in names.values()):
        return None
    if SYNTHETIC not in names:
        return LeftOut.NOT_IN_RELEASE
    is_index = names[SYNTHETIC] == INDEX and holds_row_numbers(parsers[SYNTHETIC].raw[INDEX])
    numbered = is_index or purpose is Role.ROW_NUMBER
    return LeftOut.NUMBERS_THE_RELEASE if numbered and len(names) == 1 else None


def _may_be_a_key(kind: Kind, names: Mapping[str, str], parsers: Mapping[str, Parser]) -> bool:
    """Tell whether a column has many labels or whole numbers, as the keys that releases drop do."""
    role, name = next(iter(names.items()))
    cells, numbers = parsers[role].cells[name], parsers[role].numbers(name)
    is_whole = kind is Kind.NUMBER and not (numbers % 1 > 0).any()
    is_varied = len(cells.counts) > max(50, 0.05 * len(cells.codes))
    return is_varied and (is_whole or kind is Kind.CATEGORY)


def _is_mostly_words(parser: Parser, name: str, values: pd.Series, strays: int) -> bool:
    """A marker such as `<0.1` may fill most of a column, but many different words may not."""
    if not strays or strays <= values.count():
        return False
    return bool(2 * values.nunique() < (~parser.cells[name].blank).sum())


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
