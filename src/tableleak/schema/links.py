"""How each of several tables joins the people: by their key, or through another table."""

from collections.abc import Iterator, Mapping, Sequence
from functools import reduce
from itertools import combinations
from typing import NamedTuple

import numpy as np
import pandas as pd

from tableleak.arrays import Ints
from tableleak.errors import InputError
from tableleak.schema.features import label_codes
from tableleak.schema.file import TableEntry
from tableleak.schema.parse import column_key
from tableleak.schema.table import column_position
from tableleak.spelling.cells import label_keys

Frames = Mapping[str, pd.DataFrame]

_NEARLY_ALL = 0.95
_LOOKED_AT = 2_000
_MOST_SHARED = 6  # columns that two tables have in common, among which a key of several is sought
_CROWD = 10  # people for each row, at which a table is nobody's own


class Link(NamedTuple):
    """A table's `columns` hold the values of the `keys` of table `other`, which has people."""

    columns: tuple[str, ...]
    other: str
    keys: tuple[str, ...]
    is_owned: bool = False
    """Whether the other table points at this one, as a patient's row does at an address."""


class Layout(NamedTuple):
    keys: dict[str, str]
    """The tables that have the people's key, with their name for it."""
    links: dict[str, Link]
    """How the other tables join, each after the one that it joins through."""
    lookups: list[str]
    """The tables that belong to nobody."""
    seconds: dict[str, list[Link]]
    """The further links by which a row names somebody else, as a transfer does its receiver."""
    codes: dict[str, list[str]]
    """The columns that point at a lookup table. They are labels, however they are spelled."""


def key_cells(frame: pd.DataFrame, columns: Sequence[str]) -> pd.Series:
    """Return a key as one column. It is blank where any of its parts is."""
    if len(columns) == 1:
        return frame[columns[0]]
    parts = []
    for name in columns:
        codes, labels = label_keys(frame[name])
        own = pd.Series(labels, dtype="str").take(codes).reset_index(drop=True)
        parts.append(own.mask(own == ""))
    return reduce(lambda first, second: first + "|" + second, parts)


def link_places(frames: Frames, name: str, link: Link) -> Ints:
    """Return the row of the other table that each row points at, or -1."""
    return places(key_cells(frames[name], link.columns), key_cells(frames[link.other], link.keys))


def find_column(frame: pd.DataFrame, name: str) -> str | None:
    return next((own for own in frame.columns if column_key(own) == column_key(name)), None)


def places(wanted: pd.Series, keys: pd.Series) -> Ints:
    """Return the first row of `keys` that has each wanted value, or -1. A blank matches nothing."""
    codes, blank = label_codes(pd.concat([keys.astype("str"), wanted.astype("str")]))
    first = np.full(codes.max() + 1, -1)
    first[codes[: len(keys)][::-1]] = np.arange(len(keys))[::-1]
    return np.where(blank[len(keys) :], -1, first[codes[len(keys) :]])


def repeats(keys: pd.Series) -> int:
    """Count the rows whose key an earlier row has."""
    codes, blank = label_codes(keys)
    return int((~blank).sum() - len(np.unique(codes[~blank])))


def find_layout(
    train: Frames, holdout: Frames, group: str, declared: Mapping[str, TableEntry]
) -> Layout:
    """Work out the links from the training tables. What the schema declares comes first."""
    said = {name: declared.get(name, TableEntry()) for name in train}
    lookups = [name for name in train if said[name].lookup]
    keys = {
        name: own
        for name, frame in train.items()
        if name not in lookups
        and (own := next((c for c in frame.columns if _names(group, name, c)), None))
    }
    if not keys:
        raise InputError(f"--group names {group!r}, which is a column of no table.")
    people = {name: train[name][own] for name, own in keys.items()}
    links: dict[str, Link] = {}
    if parent := _parent(people, said):
        others = (name for name in keys if name != parent)
        links = {name: Link((keys[name],), parent, (keys[parent],)) for name in others}

    while rest := [name for name in train if name not in people and name not in lookups]:
        for name in rest:
            found = (
                _declared(name, said[name], train, people)
                if said[name].links
                else _inferred(name, train, people)
            )
            if link := next(found, None):
                at = link_places(train, name, link)
                links[name], people[name] = link, people[link.other].take(at).where(at >= 0)
                break
        else:
            lookups += _lookups(rest, train, holdout, people)
    seconds = {name: _seconds(name, said[name], train, people, keys, links) for name in people}
    codes = {
        name: [column for lookup in lookups for column, _ in _pointers(name, lookup, train)]
        for name in people
    }
    return Layout(keys, links, lookups, seconds, codes)


def _seconds(
    name: str,
    entry: TableEntry,
    train: Frames,
    people: Mapping[str, pd.Series],
    keys: Mapping[str, str],
    links: Mapping[str, Link],
) -> list[Link]:
    """Return a table's other links to people: those declared, and columns full of their keys."""
    found = [link for link in _declared(name, entry, train, people) if not link.is_owned]
    for other in (other for other in keys if other not in links and _is_key(people[other])):
        for column in train[name].columns:
            cells = train[name][column].dropna()
            # Small whole numbers are found among any keys that count, so they need the name too.
            is_number = cells.head(_LOOKED_AT).astype("str").str.fullmatch(r"[\d.]{0,4}").any()
            if len(cells) and (not is_number or column_key(keys[other]) in column_key(column)):
                some = places(cells.head(_LOOKED_AT), people[other])
                found += [Link((column,), other, (keys[other],))] * int(
                    np.mean(some >= 0) > _NEARLY_ALL
                )
    first = {(keys.get(name),), links[name].columns if name in links else ()}
    return [*{link.columns: link for link in found if link.columns not in first}.values()]


def _names(pointer: str, table: str, column: str) -> bool:
    """Tell whether `visit_id` means this column: one of that name, or `id` in `visits`."""
    pointer, table, column = map(column_key, (pointer, table, column))
    return pointer == column or pointer in (table + column, table.removesuffix("s") + column)


def _is_key(cells: pd.Series) -> bool:
    return repeats(cells) <= (1 - _NEARLY_ALL) * len(cells) + (len(cells) >= 10)


def _parent(people: Mapping[str, pd.Series], said: Mapping[str, TableEntry]) -> str | None:
    """Return the table with one row for everybody, if there is one."""
    everyone = pd.concat([cells.astype("str") for cells in people.values()]).drop_duplicates()
    shares = {
        name: (np.mean(places(everyone, cells) >= 0), -repeats(cells))
        for name, cells in people.items()
        if said[name].parent and _is_key(cells)
    }
    best = max(shares, key=shares.__getitem__, default=None)
    return best if best and shares[best][0] > 0.5 and len(people) > 1 else None


def _declared(
    name: str, entry: TableEntry, train: Frames, people: Mapping[str, pd.Series]
) -> Iterator[Link]:
    """Yield the declared links. Columns that name different keys of one table may form one."""
    pointers: dict[str, list[tuple[str, str]]] = {}
    for column, target in entry.links.items():
        other, _, key = target.rpartition(".")
        if other not in train:
            raise InputError(
                f"The schema links {name!r} to {target!r}. Write that as table.column."
            )
        own, key = (
            train[table].columns[column_position(list(train[table].columns), c, "--schema")]
            for table, c in ((name, column), (other, key))
        )
        if other in people:
            pointers.setdefault(other, []).append((own, key))
    for other, pairs in pointers.items():
        parts = [(own, key) for own, key in pairs if not _is_key(train[other][key])]
        if len({key for _, key in parts}) > 1:
            columns, keys = zip(*parts, strict=True)
            yield Link(columns, other, keys, not _is_key(key_cells(train[other], keys)))
            pairs = [pair for pair in pairs if pair not in parts]
        yield from (Link((own,), other, (key,), (own, key) in parts) for own, key in pairs)


def _pointers(source: str, target: str, train: Frames) -> Iterator[tuple[str, str]]:
    """Yield the columns of one table that point at a key of another, with that key."""
    for column in train[source].columns:
        for key in train[target].columns:
            if column_key(column) != "id" and _names(column, target, key):
                cells, keys = train[source][column].dropna(), train[target][key]
                if _is_key(keys) and len(cells) and np.mean(places(cells, keys) >= 0) > 0.5:
                    yield column, key


def _sharers(
    name: str, train: Frames, people: Mapping[str, pd.Series]
) -> Iterator[tuple[Link, Ints]]:
    """Yield each link that points at a table, with how many people point at each of its rows."""
    for other, person in people.items():
        for column, key in _pointers(other, name, train):
            pairs = pd.DataFrame({"row": places(train[other][column], train[name][key])})
            pairs = pairs.assign(person=person.to_numpy()).query("row >= 0").drop_duplicates()
            yield (
                Link((key,), other, (column,), is_owned=True),
                pairs["row"].value_counts().to_numpy(),
            )


def _inferred(name: str, train: Frames, people: Mapping[str, pd.Series]) -> Iterator[Link]:
    for other in people:
        yield from (Link((column,), other, (key,)) for column, key in _pointers(name, other, train))
    for link, counts in _sharers(name, train, people):
        if counts.max() == 1 and len(counts) > 0.5 * len(train[name]):
            yield link
    for other in people:
        shared = [(own, key) for own in train[name] if (key := find_column(train[other], str(own)))]
        for pairs in (x for size in (2, 3) for x in combinations(shared[:_MOST_SHARED], size)):
            link = Link(tuple(str(own) for own, _ in pairs), other, tuple(key for _, key in pairs))
            is_key = not repeats(key_cells(train[other], link.keys))
            if is_key and np.mean(link_places(train, name, link) >= 0) > _NEARLY_ALL:
                yield link


def _lookups(
    names: list[str], train: Frames, holdout: Frames, people: Mapping[str, pd.Series]
) -> list[str]:
    """Return the tables that join nobody, or refuse any that may be somebody's all the same."""
    unclear = []
    for name in names:
        sharers = [counts.mean() for _, counts in _sharers(name, train, people)]
        is_used = bool(sharers) or any(
            next(_pointers(n, name, train), 0) for n in names if n != name
        )
        if name in holdout:
            is_shared = train[name].astype("str").equals(holdout[name].astype("str"))
            is_lookup = is_shared or max(sharers, default=0) >= _CROWD
        else:
            is_lookup = is_used
        if not is_lookup:
            unclear.append(
                f"Cannot tell whose rows the table {name!r} holds. In a --schema file, under "
                f'[tables.{name}], give it links = {{ column = "table.column" }}, or lookup = true '
                "if it belongs to nobody."
            )
    if unclear:
        raise InputError(*unclear)
    return names
