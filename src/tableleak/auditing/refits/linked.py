"""Refits of a generator of linked tables. Each run has all rows of four fifths of the people."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np
import pandas as pd

from tableleak.arrays import Bools, Ints
from tableleak.auditing.figures import Assessment, with_findings
from tableleak.auditing.linked import PreparedLinks
from tableleak.auditing.options import CONFIDENCE
from tableleak.auditing.people import PREFIX
from tableleak.auditing.refits.audit import RefitAudit, is_settled
from tableleak.auditing.refits.checkpoint import Checkpoint
from tableleak.auditing.refits.plan import (
    FEWEST_PEOPLE,
    SHARE,
    Part,
    check_plan,
    make_part,
    refit_count,
)
from tableleak.auditing.refits.running import FEWEST, Generator
from tableleak.auditing.refits.scoring import Kin, Refit, labelled
from tableleak.auditing.views import among_views, join_tables
from tableleak.errors import InputError
from tableleak.schema import Table, Tables
from tableleak.schema.linked import LinkedTables, training_tables, with_linked_release
from tableleak.seeds import seeded
from tableleak.splitting import people

_FEWEST_ON_A_SIDE = 2


class _Cells(NamedTuple):
    """One run's release."""

    tables: dict[str, pd.DataFrame]

    def equals(self, other: "_Cells") -> bool:
        ours, theirs = self.tables, other.tables
        return ours.keys() == theirs.keys() and all(ours[n].equals(theirs[n]) for n in ours)


def _run(generator: Generator, train: Mapping[str, Table], count: int, seed: int) -> _Cells:
    return _Cells(generator.linked(train, count, seed))


def _count_people(linked: LinkedTables, role: str) -> int:
    return int(pd.concat(linked.joined[role].people.values()).astype("str").nunique())


class LinkedRefits:
    """Judges each table by the same runs of the generator, and whole people across the tables."""

    def __init__(self, linked: LinkedTables, prepared: PreparedLinks, generator: Generator) -> None:
        self.linked, self.prepared, self.generator = linked, prepared, generator
        keys = linked.joined["train"].people
        ends = np.cumsum([len(keys[name]) for name in linked.tables])
        numbers = people(pd.concat(keys[name] for name in linked.tables))
        self.persons = dict(zip(linked.tables, np.split(numbers, ends[:-1]), strict=True))
        """The person of each training row, by table."""
        sizes = {name: len(np.unique(own)) for name, own in self.persons.items()}
        if few := [name for name, size in sizes.items() if size < FEWEST_PEOPLE]:
            raise InputError(
                f"Refitting needs {FEWEST_PEOPLE} people or more in each table, and {few[0]!r} has "
                f"{sizes[few[0]]}."
            )
        self.root = max(sizes, key=sizes.__getitem__)
        """The table with the most people, whose refits hold the attacks on whole people."""
        self.draws = self._draw(min(sizes.values()), int(numbers.max()) + 1)
        self.tables = {name: _TableRefits(self, name) for name in linked.tables}
        self.releases: list[LinkedTables] = []

    def _draw(self, fewest: int, count: int) -> list[tuple[Bools, int]]:
        """Return each run's members and seed. Every table has people on both sides."""
        first = next(iter(self.prepared.tables.values()))
        rng, runs = seeded(first.seed), first.options.get("refits")
        runs = refit_count(fewest, first.tolerance) if runs is None else runs
        check_plan(count, runs)
        tables = [np.unique(own) for own in self.persons.values()]
        draws: list[tuple[Bools, int]] = []
        while len(draws) < runs:
            is_member = rng.permutation(count) < round(SHARE * count)
            sides = (np.bincount(is_member[own], minlength=2).min() for own in tables)
            if min(sides) >= _FEWEST_ON_A_SIDE:
                draws.append((is_member, int(rng.integers(2**31))))
        return draws

    def judge(self) -> Assessment:
        """Run the generator, and judge it together with any release that was given."""
        linked, root = self.linked, self.tables[self.root]
        real = [linked.tables[name]["train"].fingerprint for name in linked.tables]
        own = self.prepared.judge(linked) if "synthetic" in linked.joined else None
        train, multiple = training_tables(linked), 1.0
        if own is not None:
            multiple = _count_people(linked, "synthetic") / _count_people(linked, "train")
        size = max(1, round(multiple * self.draws[0][0].sum()))
        plan = [(is_member.tobytes(), seed) for is_member, seed in self.draws]
        root.checkpoint = Checkpoint(real, self.generator.identity, size, plan)
        jobs = [
            partial(_run, self.generator, self._handed(train, is_member), size, seed)
            for is_member, seed in self.draws
        ]
        with root:
            self.releases = root.run(jobs, lambda _, made: self._checked(made, size))
            explain = root.options.get("explain", True)
            found = {
                name: table.assess(table.tables, own and own.parts[name], CONFIDENCE, explain)
                for name, table in self.tables.items()
            }
        return self._join(found, own)

    def _handed(self, train: Mapping[str, Table], is_member: Bools) -> dict[str, Table]:
        rows = {name: np.flatnonzero(is_member[own]) for name, own in self.persons.items()}
        return {name: t.take(rows[name]) if name in rows else t for name, t in train.items()}

    def _checked(self, made: _Cells, size: int) -> LinkedTables:
        try:
            release = with_linked_release(self.linked, made.tables)
        except InputError as error:
            raise InputError(
                "The generator made tables that cannot be audited.", str(error)
            ) from None
        if (count := _count_people(release, "synthetic")) < FEWEST * size:
            raise InputError(f"The generator made {count:,} of the {size:,} people asked for.")
        return release

    def _join(self, found: dict[str, Assessment], own: Assessment | None) -> Assessment:
        """Take what concerns whole people out of the root table, and give one verdict."""
        root = found[self.root]
        across = [f for f in root.findings if f.concerns.startswith(PREFIX)]
        attacks = {n: each for n, each in root.attacks.items() if n.startswith(PREFIX)}
        found[self.root] = with_findings(
            replace(root, attacks={n: a for n, a in root.attacks.items() if n not in attacks}),
            [f for f in root.findings if not f.concerns.startswith(PREFIX)],
        )
        if own is not None:
            halved = among_views(own, 2).findings
            across += [f for f in halved if not f.table and not is_settled(f)]
        whole = join_tables(found, across, attacks, self.linked.lookups)
        assert root.refits
        refits = replace(root.refits, people=len(self.draws[0][0]), copies={}, copied_values={})
        return with_findings(replace(whole, refits=refits), whole.findings)


class _TableRefits(RefitAudit):
    """One table's share of the refits."""

    def __init__(self, whole: LinkedRefits, name: str) -> None:
        self.whole, self.name, self.views = whole, name, len(whole.linked.tables)
        try:
            super().__init__(
                whole.linked.tables[name], whole.prepared.tables[name], whole.generator
            )
        except InputError as error:
            raise InputError(f"In {name!r}: {error}") from None

    def _plan(self, multiple: float) -> list[Part]:
        persons: Ints = np.empty(self.people.number, np.int64)
        persons[self.people.of_row] = self.whole.persons[self.name]
        return [
            make_part(self.people, is_member[persons], multiple, seed)
            for is_member, seed in self.whole.draws
        ]

    @property
    def releases(self) -> list[Tables]:
        return [release.tables[self.name] for release in self.whole.releases]

    def _kin(self, tables: Tables, number: int | None) -> dict[str, Kin]:
        if self.name != self.whole.root:
            return {}
        release = self.whole.linked if number is None else self.whole.releases[number]
        return {
            name: Kin(
                table.real if number is None else labelled(table.real, table.parts[number]),
                release.tables[name],
                release.joined["synthetic"].people[name],
            )
            for name, table in {self.name: self, **self.whole.tables}.items()
        }

    def _pool(
        self, first: Tables, refits: Sequence[Refit], confidence: float, explain: bool
    ) -> Assessment:
        """Keep the other tables from this one's informed attacker, to tell which of them leaks."""
        alone = []
        for refit in refits:
            scores = {n: s for n, s in refit.traces.scores.items() if not n.startswith(PREFIX)}
            alone.append(replace(refit, traces=replace(refit.traces, scores=scores)))
        found = among_views(super()._pool(first, alone, confidence, explain), self.views)
        return with_findings(found, found.findings)
