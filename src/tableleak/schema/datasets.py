"""Datasets: tables with their people. One table is a dataset of one."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Self

import numpy as np
import pandas as pd

from tableleak.arrays import Bools, Ints
from tableleak.errors import InputError
from tableleak.io.sources import linked_sources
from tableleak.schema.features import people
from tableleak.schema.linked import Joins, load_linked, training_tables, with_linked_release
from tableleak.schema.load import load_tables, with_release
from tableleak.schema.reading import Reading
from tableleak.schema.table import Table, Tables

LONE = ""
"""The name of a table that is not one of several."""


@dataclass(frozen=True, eq=False)
class Dataset:
    """The tables of one role, such as the training data or a release."""

    tables: Mapping[str, Table]
    person: Mapping[str, Ints] = field(default_factory=dict)
    """The person of each row, numbered across the tables. A lookup table has no entry."""

    @classmethod
    def of(cls, table: Table) -> Self:
        """Return one table as a dataset. Without a group column, each row is a person."""
        person = np.arange(len(table)) if table.group is None else people(table.frame[table.group])
        return cls({LONE: table}, {LONE: person})

    @property
    def is_linked(self) -> bool:
        return LONE not in self.tables

    @property
    def people(self) -> int:
        return len(np.unique(np.concatenate([*self.person.values()])))

    @property
    def size(self) -> int:
        """Its rows or, for linked tables, its people. A generator is asked for so many."""
        return self.people if self.is_linked else len(self.tables[LONE])

    def take(self, members: Bools) -> Self:
        """Return all rows of some people, who keep their numbers, and the lookup tables whole."""
        rows = {name: np.flatnonzero(members[own]) for name, own in self.person.items()}
        taken = {name: self.tables[name].take(own) for name, own in rows.items()}
        person = {name: self.person[name][own] for name, own in rows.items()}
        return type(self)({**self.tables, **taken}, person)


@dataclass(frozen=True, eq=False)
class Datasets:
    """Datasets by role. Each table is typed by one schema in all of them."""

    tables: Mapping[str, Tables]
    """The tables that hold people's rows, by name."""
    joins: Joins | None = None
    made_up: frozenset[str] = frozenset()
    """The columns of the release whose values tableleak itself has invented."""

    def __contains__(self, role: str) -> bool:
        return all(role in own for own in self.tables.values())

    def __getitem__(self, role: str) -> Dataset:
        if self.joins is None:
            return Dataset.of(self.tables[LONE][role])
        tables = {name: own[role] for name, own in self.tables.items()}
        if role == "train":
            tables = training_tables(self.tables, self.joins)
        return Dataset(tables, number_people(self.keys(role)))

    @property
    def lone(self) -> Tables:
        """The one table in each role, where tables are not linked."""
        return self.tables[LONE]

    @property
    def lookups(self) -> list[str]:
        """The tables that belong to nobody."""
        return self.joins.layout.lookups if self.joins else []

    def keys(self, role: str) -> dict[str, pd.Series]:
        """Return the key of each row's person by table, or nothing if no column holds one."""
        if self.joins is not None:
            return {name: self.joins.joined[role].people[name] for name in self.tables}
        if (tables := self.lone).group is None:
            return {}
        key = tables.find(tables.group, "--group")
        is_keyed = key.left_out is None and role in key.names
        return {LONE: tables[role].frame[key.names[role]]} if is_keyed else {}

    def with_release(self, cells: Mapping[str, object], kinds: Mapping[str, str] = {}) -> Self:
        """Return the same real tables with another release. `kinds` overrides columns' kinds."""
        if self.joins is None:
            return type(self)({LONE: with_release(self.lone, cells[LONE], kinds)})
        frames = {name: own for name, own in cells.items() if isinstance(own, pd.DataFrame)}
        return type(self)(*with_linked_release(self.tables, self.joins, frames))


def load_datasets(sources: Mapping[str, object], reading: Reading, group: str | None) -> Datasets:
    """Read each role's table or, from a folder or a dict, its linked tables."""
    if linked_sources(sources["train"]) is not None:
        return Datasets(*load_linked(sources, reading, group))
    if any(linked_sources(source) is not None for source in sources.values()):
        raise InputError("The training table is one table, but another part is linked tables.")
    return Datasets({LONE: load_tables(sources, reading, group=group)})


def number_people(keys: Mapping[str, pd.Series]) -> dict[str, Ints]:
    """Return a number from 0 up for each row's person, which is the same in every table."""
    ends = np.cumsum([len(own) for own in keys.values()])
    return dict(zip(keys, np.split(people(pd.concat(keys.values())), ends[:-1]), strict=True))
