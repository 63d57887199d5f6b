"""Linked tables, from a folder or a dict: read, joined to their people, and typed one by one."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import msgspec
import numpy as np
import pandas as pd

from tableleak.arrays import Bools
from tableleak.errors import InputError
from tableleak.io.origin import origin_of, with_origin
from tableleak.io.read import read_cells
from tableleak.io.sources import linked_sources
from tableleak.schema.features import label_codes
from tableleak.schema.file import FORMAT, SchemaFile, TableEntry
from tableleak.schema.links import (
    Frames,
    Layout,
    find_column,
    find_layout,
    key_cells,
    places,
    repeats,
)
from tableleak.schema.load import SYNTHETIC, load_tables, with_release
from tableleak.schema.parse import column_key
from tableleak.schema.reading import Reading
from tableleak.schema.rules import parse_rule
from tableleak.schema.table import Table, Tables

_JOINED = "joined"  # stands in for a release's foreign keys, which their own table answers for


class BrokenLinks(NamedTuple):
    """How many rows of one table point at nothing, and how many repeat its key."""

    orphans: int = 0
    repeated: int = 0


class Joined(NamedTuple):
    people: dict[str, pd.Series]
    """Each table's person by row. A row that joins nobody has a blank, or its own key."""
    found: dict[str, pd.Series]
    """For each table with a link, which of its rows the link holds for."""
    broken: dict[str, BrokenLinks]


@dataclass(frozen=True)
class Joins:
    """How the rows of linked tables join their people."""

    key: str
    """The column that names a person."""
    layout: Layout
    joined: dict[str, Joined]
    """What the links give in each role."""
    cells: Frames
    """The training tables as they were read, with the lookups."""


def read_linked(source: object, role: str, encoding: str | None) -> dict[str, pd.DataFrame]:
    """Return the cells of each table of a folder or a dict."""
    sources = linked_sources(source)
    if sources is None:
        raise InputError(f"The {role} table is one table, but the others are linked tables.")
    if not sources:
        raise InputError(f"There is no {role} table in the folder or dict that was given.")
    frames, faults = {}, []
    for name, own in sources.items():
        try:
            frames[name] = read_cells(own, role, encoding)
        except InputError as error:
            faults.append(f"In {name!r}: {error}")
    if faults:
        raise InputError(*faults)
    return frames


def person_key(group: str | None, reading: Reading) -> str:
    if not (key := group or reading.file.person):
        raise InputError("Linked tables need --group, the key that names a person.")
    return key


def join_people(frames: Frames, layout: Layout, role: str) -> Joined:
    """Follow the links. In real tables, each must hold for every row that has a key."""

    def cells(table: str, names: Sequence[str]) -> pd.Series:
        found = {name: find_column(frames[table], name) for name in names}
        for name in (name for name, own in found.items() if own is None):
            raise InputError(f"The {role} table {table!r} lacks the key column {name!r}.")
        return key_cells(frames[table], [str(own) for own in found.values()])

    def named(table: str, people: pd.Series, is_nobodys: Bools) -> pd.Series:
        """Give a row that names nobody, as a guest's order does, a person of its own."""
        own = [f"(no key) {role} {table} {row}" for row in np.flatnonzero(is_nobodys)]
        people = people.reset_index(drop=True).astype(object) if own else people
        if own:
            people[is_nobodys] = own
        return people

    keyed = {name: cells(name, [key]) for name, key in layout.keys.items()}
    joined = Joined({n: named(n, own, label_codes(own)[1]) for n, own in keyed.items()}, {}, {})
    faults = []
    for name, link in layout.links.items():
        own, keys = cells(name, link.columns), cells(link.other, link.keys)
        at, is_blank = places(own, keys), label_codes(own)[1]
        joined.found[name] = pd.Series(at >= 0)
        if name not in layout.keys:
            people = joined.people[link.other].take(at).where(at >= 0)
            joined.people[name] = named(name, people, is_blank)
        holder, key, twice = (
            (name, link.columns, own) if link.is_owned else (link.other, link.keys, keys)
        )
        if orphans := int(((at < 0) & ~is_blank).sum()):
            joined.broken[name] = joined.broken.get(name, BrokenLinks())._replace(orphans=orphans)
            faults.append(
                f"The {role} table {name!r} has orphan rows: in {orphans:,} of them, "
                f"{_listed(link.columns)} matches no row of {link.other!r}. Remove them, or add "
                "those rows."
            )
        if count := repeats(twice):
            joined.broken[holder] = joined.broken.get(holder, BrokenLinks())._replace(
                repeated=count
            )
            faults.append(
                f"The {role} table {holder!r} has repeated keys: {count:,} of its rows have the "
                f"{_listed(key)} of an earlier row. Give each row a key of its own."
            )
    if faults and role != SYNTHETIC:
        raise InputError(*faults)
    return joined


def _listed(names: Sequence[str]) -> str:
    return " and ".join(map(repr, names))


def load_linked(
    sources: Mapping[str, object], reading: Reading, group: str | None
) -> tuple[dict[str, Tables], Joins]:
    """Read by role the tables that hold people's rows. Tables of the same name are paired."""
    key, given = person_key(group, reading), {r: s for r, s in sources.items() if s is not None}
    frames = {role: read_linked(source, role, reading.encoding) for role, source in given.items()}
    train = frames["train"]
    if unknown := reading.file.tables.keys() - train.keys():
        raise InputError(f"The schema names the table {min(unknown)!r}, which is not there.")
    layout = find_layout(train, frames.get("holdout", {}), key, reading.file.tables)
    names = [name for name in train if name not in layout.lookups]
    faults = [
        f"The table {name!r} is missing from the {lacking} tables. Each part needs the same tables."
        for role, own in frames.items()
        for lacking, absent in ((role, set(names) - set(own)), ("train", set(own) - set(train)))
        for name in sorted(absent)
    ]
    if faults:
        raise InputError(*faults)
    joined = {role: join_people(own, layout, role) for role, own in frames.items()}
    for option, named in (("--column", reading.kinds), ("--ignore", reading.ignore)):
        check_named(named, option, train)
    _check_schema(reading.file, {name: train[name] for name in names})

    tables = {}
    for name in names:
        parts = {}
        for role, own in frames.items():
            raw = _with_person(own[name], name, key, layout, joined[role], role == SYNTHETIC)
            parts[role] = Table(raw, raw, {}, (linked_sources(given[role]) or {})[name])
        try:
            own_reading = _reading(reading, name, train[name], layout)
            tables[name] = load_tables(parts, own_reading, group=key)
        except InputError as error:
            faults += [f"In {name!r}: {line}" for line in str(error).splitlines()]
    if faults:
        raise InputError(*faults)
    return tables, Joins(key, layout, joined, train)


def with_linked_release(
    tables: Mapping[str, Tables], joins: Joins, frames: Frames
) -> tuple[dict[str, Tables], Joins]:
    """Return the same real tables with the release whose cells are `frames`."""
    if absent := tables.keys() - frames.keys():
        raise InputError(f"The table {min(absent)!r} is missing.")
    joined = join_people(frames, joins.layout, SYNTHETIC)
    cells = {n: _with_person(frames[n], n, joins.key, joins.layout, joined, True) for n in tables}
    changed = {name: with_release(own, cells[name]) for name, own in tables.items()}
    return changed, replace(joins, joined=joins.joined | {SYNTHETIC: joined})


def training_tables(tables: Mapping[str, Tables], joins: Joins) -> dict[str, Table]:
    """Return the training tables as a generator gets them, with lookups and no added column."""
    handed = {}
    for name, cells in joins.cells.items():
        if name in tables:
            own = tables[name]["train"]
            kept = {n: column for n, column in own.columns.items() if n in cells.columns}
            raw = with_origin(own.raw[list(kept)], origin_of(own.raw))
            handed[name] = replace(own, frame=own.frame[list(kept)], raw=raw, columns=kept)
        else:
            handed[name] = load_tables({"train": cells}, Reading())["train"]
    return handed


def _with_person(
    frame: pd.DataFrame, name: str, key: str, layout: Layout, joined: Joined, is_release: bool
) -> pd.DataFrame:
    cells, link = frame.copy(deep=False), layout.links.get(name)
    if find_column(frame, key) is None:
        cells[key] = _JOINED if is_release else joined.people[name].array
    is_single = link and not link.is_owned and len(link.columns) == 1
    if is_release and link and is_single and (own := find_column(frame, link.columns[0])):
        cells[own] = np.where(joined.found[name], _JOINED, frame[own].astype("str"))
    return with_origin(cells, origin_of(frame))


def own_name(named: str, table: str, frame: pd.DataFrame) -> str | None:
    """Return a table's column that an option means by `column` or by `table.column`."""
    prefix, dot, rest = named.partition(".")
    is_own = dot and column_key(prefix) == column_key(table)
    return find_column(frame, named) or (find_column(frame, rest) if is_own else None)


def check_named(named: Sequence[str] | Mapping[str, str], option: str, frames: Frames) -> None:
    for name in [named] if isinstance(named, str) else named:
        if not any(own_name(name, table, frame) for table, frame in frames.items()):
            raise InputError(f"{option} names {name!r}, which is a column of no table.")


def _has_columns(frame: pd.DataFrame, rule: str) -> bool:
    return all(find_column(frame, name) for name in parse_rule(rule).names)


def _check_schema(file: SchemaFile, frames: Frames) -> None:
    """Refuse the settings that apply to none of the tables that hold people's rows."""
    faults = [
        f"The schema names {name!r}, which is a column of no table of people."
        for name in file.columns
        if not any(own_name(name, table, frame) for table, frame in frames.items())
    ]
    faults += [
        f"The schema has columns for {name!r}, which is a lookup table and is handed on whole."
        for name, entry in file.tables.items()
        if entry.columns and name not in frames
    ]
    faults += [
        f"No one table has all the columns of rule {number} of the schema."
        for number, rule in enumerate(file.rules, 1)
        if not any(_has_columns(frame, rule) for frame in frames.values())
    ]
    if faults:
        raise InputError(*faults)


def _is_undeclared(column: str, table: str, reading: Reading) -> bool:
    said = [*reading.file.columns, *reading.file.tables.get(table, TableEntry()).columns]
    return not {column_key(column), column_key(f"{table}.{column}")} & set(map(column_key, said))


def _reading(reading: Reading, name: str, frame: pd.DataFrame, layout: Layout) -> Reading:
    """Return what the user says of one table. Its keys are identifiers."""
    keys = [link.keys for link in layout.links.values() if link.other == name]
    keys += [link.columns for link in (layout.links.get(name), *layout.seconds[name]) if link]
    # The parts of a key of several columns, such as a branch and a number, mean something too.
    kinds = {
        column: "category" for column in layout.codes[name] if _is_undeclared(column, name, reading)
    }
    kinds |= {own[0]: "identifier" for own in keys if len(own) == 1}
    kinds |= {layout.keys[name]: "identifier"} if name in layout.keys else {}
    kinds |= {own: k for n, k in reading.kinds.items() if (own := own_name(n, name, frame))}
    ignore = [reading.ignore] if isinstance(reading.ignore, str) else reading.ignore
    columns = {own: e for n, e in reading.file.columns.items() if (own := own_name(n, name, frame))}
    columns |= reading.file.tables.get(name, TableEntry()).columns
    rules = [text for text in reading.file.rules if _has_columns(frame, text)]
    schema = {"format": FORMAT, "columns": msgspec.to_builtins(columns), "rules": rules}
    ignored = [own for n in ignore if (own := own_name(n, name, frame))]
    return replace(reading, kinds=kinds, ignore=ignored, schema=schema)
