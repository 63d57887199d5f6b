"""How each of several tables joins the people: by their key, or through another table."""

from collections.abc import Iterator, Mapping
from typing import NamedTuple

import numpy as np
import pandas as pd

from tableleak.arrays import Ints
from tableleak.errors import InputError
from tableleak.schema.features import label_codes
from tableleak.schema.file import TableEntry
from tableleak.schema.parse import column_key
from tableleak.schema.table import column_position

Frames = Mapping[str, pd.DataFrame]

_NEARLY_ALL = 0.95
_CROWD = 10  # people for each row, at which a table is nobody's own


class Link(NamedTuple):
    """A table's `column` holds the values of column `key` in table `other`, which has people."""

    column: str
    other: str
    key: str
    is_owned: bool = False
    """Whether the other table points at this one, as a patient's row does at an address."""


class Layout(NamedTuple):
    keys: dict[str, str]
    """The tables that have the people's key, with their name for it."""
    links: dict[str, Link]
    """How the other tables join, each after the one that it joins through."""
    lookups: list[str]
    """The tables that belong to nobody."""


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
        links = {name: Link(keys[name], parent, keys[parent]) for name in others}

    while rest := [name for name in train if name not in people and name not in lookups]:
        for name in rest:
            found = (
                _declared(name, said[name], train, people)
                if said[name].links
                else _inferred(name, train, people)
            )
            if link := next(found, None):
                at = places(train[name][link.column], train[link.other][link.key])
                links[name], people[name] = link, people[link.other].take(at).where(at >= 0)
                break
        else:
            lookups += _lookups(rest, train, holdout, people)
    return Layout(keys, links, lookups)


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
            yield Link(own, other, key, is_owned=not _is_key(train[other][key]))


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
            yield Link(key, other, column, is_owned=True), pairs["row"].value_counts().to_numpy()


def _inferred(name: str, train: Frames, people: Mapping[str, pd.Series]) -> Iterator[Link]:
    for other in people:
        yield from (Link(column, other, key) for column, key in _pointers(name, other, train))
    for link, counts in _sharers(name, train, people):
        if counts.max() == 1 and len(counts) > 0.5 * len(train[name]):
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
