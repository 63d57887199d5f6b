"""How many refits there are, and whom each one trains on. Both are fixed before any is run."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
import pandas as pd

from tableleak.arrays import Bools, Ints
from tableleak.attacks.evidence import stack
from tableleak.auditing.attacking import row_budget
from tableleak.auditing.checks import check_roles
from tableleak.auditing.findings import Code, Tolerance
from tableleak.auditing.options import REFIT_SHARE, AuditOptions
from tableleak.auditing.real import RealRows, prepare_real
from tableleak.auditing.repeats import is_repeat, repeats_note
from tableleak.auditing.runs import Run
from tableleak.errors import InputError
from tableleak.schema.datasets import LONE, Dataset, Datasets
from tableleak.schema.features import Feature
from tableleak.seeds import seeded

_FEWEST_PEOPLE = 25  # so that a refit leaves out five
_FEWEST_REFITS = 4  # fewer say next to nothing of how refits differ
_FEWEST_ON_A_SIDE = 2  # people of each table, for a variance
_TRIALS = 9_600  # people times refits, with which fresh rows pass at the default AUC tolerance
_USUAL, _MOST = 16, 200
_LARGE = 4_000  # people, from which on fewer refits do
_CHEAP, _CHEAP_UP_TO = 24, 1_000  # so many refits where they cost little, up to so many people


class Part(NamedTuple):
    """What one refit is given."""

    is_member: Bools
    """Whether it trains on each person."""
    data: Dataset
    size: int
    """How much it is to make: rows or, of linked tables, people."""
    seed: int


@dataclass(frozen=True, eq=False)
class RefitPlan:
    """Independent random parts of the people of the training data."""

    data: Datasets
    train: Dataset
    """The training data, in which a row and its repeats are one person."""
    real: Mapping[str, RealRows]
    """The training rows alone, all as members."""
    parts: list[Part]
    options: AuditOptions
    usual_refits: int
    """How many parts there would be by default."""

    def run(self, number: int, release: Datasets, generated: Datasets | None) -> Run:
        """Return a refit as a run, with the people whom it left out as its holdout."""
        part, labelled = self.parts[number], {}
        for name, real in self.real.items():
            is_member = part.is_member[self.train.person[name][real.order]]
            pool, given = (replace(p, is_member=is_member[p.rows]) for p in (real.pool, real.given))
            labelled[name] = replace(real, pool=pool, given=given, rng=seeded(part.seed + 1))
        return Run(labelled, release, number, generated)


def plan_refits(
    data: Datasets, options: AuditOptions, seed: int = 0, *, are_cheap: bool = False
) -> RefitPlan:
    """Draw the parts. Each is to yield as much for its size as the release has for all rows."""
    if (workers := options.get("workers")) is not None and not _is_count(workers, 1):
        raise InputError("--workers must be a whole number, 1 or more.")
    real = prepare_real(data, options, seed, ["train"])
    features = {name: stack(data.tables[name], ["train"], own.order) for name, own in real.items()}
    train, first = data["train"], next(iter(real.values()))
    if not train.is_linked:
        real[LONE], person = _without_repeats(first, features[LONE], data.lone.group)
        train = replace(train, person={LONE: person})
    fewest = _fewest_people(train, features)
    usual = _refit_count(fewest, first.tolerance, are_cheap)
    if (count := options.get("refits")) is None:
        count = usual
    if not _is_count(count, _FEWEST_REFITS):
        raise InputError(f"--refits must be a whole number, {_FEWEST_REFITS} or more.")
    multiple = data["synthetic"].size / train.size if "synthetic" in data else 1.0
    parts = [_draw_part(train, multiple, first.rng) for _ in range(count)]
    for name, own in real.items():
        tables, is_member = data.tables[name], parts[0].is_member[train.person[name]]
        size = len(tables.get("synthetic", tables["train"]))
        most = options.get("max_rows") or row_budget(features[name], size)
        attacked = own.pool.some_rows(own.rng, most)
        attacked &= own.pool.some_people(own.rng, members=most, others=0)
        checks = check_roles(tables, [np.flatnonzero(is_member), np.flatnonzero(~is_member)])
        notes = repeats_note(len(own.order) - len(own.pool))
        notes += [check for check in own.checks if check.code is Code.UNNAMED]
        real[name] = replace(own, attacked=attacked, checks=[*checks, *notes])
    return RefitPlan(data, train, real, parts, options, usual)


def _is_count(number: object, least: int) -> bool:
    return isinstance(number, int | np.integer) and bool(number >= least)


def _without_repeats(
    real: RealRows, features: list[Feature], group: str | None
) -> tuple[RealRows, Ints]:
    """Tell who is drawn together: a person's rows or, with no group, a row and its repeats.

    A row that was left out must not have a twin that was trained on. The second part has the
    person of each row of the training table.
    """
    pool, person = real.pool, real.pool.person
    if group is None and len(pool.first_rows) == len(pool):
        repeats = is_repeat(features, real.keys, pool.rows)
        _, first, keys = np.unique(real.keys, return_index=True, return_inverse=True)
        person = pd.factorize(np.where(repeats, first[keys], pool.rows))[0]
        pool = pool.keep(~repeats)
    return replace(real, pool=pool), person[np.argsort(real.order)]


def _fewest_people(train: Dataset, features: Mapping[str, list[Feature]]) -> int:
    """Return how many people the smallest table has, once each is known to be fit for refits."""
    sizes = {name: len(np.unique(person)) for name, person in train.person.items()}
    for name, size in sizes.items():
        table = f"the table {name!r}" if name else "the training table"
        if size < _FEWEST_PEOPLE:
            raise InputError(
                f"Refitting needs {_FEWEST_PEOPLE} different people or more, and {table} has "
                f"{size}."
            )
        if not features[name]:
            raise InputError(
                f"Refitting needs a column of numbers, categories or dates in {table}."
            )
    return min(sizes.values())


def _refit_count(people: int, tolerance: Tolerance, are_cheap: bool) -> int:
    """Return how many refits bound the attacks tightly enough, and inform the informed attacker."""
    usual = Tolerance()
    finer = max(usual.auc / tolerance.auc, (usual.tpr - 0.01) / (tolerance.tpr - 0.01), 1)
    least = max(_USUAL // 2, min(_USUAL, math.ceil(_USUAL * _LARGE / people)))
    if are_cheap:
        least = max(least, min(_CHEAP, _CHEAP * _CHEAP_UP_TO // people))
    return min(_MOST, max(least, math.ceil(_TRIALS * finer**2 / people)))


def _draw_part(train: Dataset, multiple: float, rng: np.random.Generator) -> Part:
    """Draw a part in which every table has people on both sides."""
    count, tables = train.people, [np.unique(person) for person in train.person.values()]
    while True:
        is_member = rng.permutation(count) < round(REFIT_SHARE * count)
        if all(
            np.bincount(is_member[own], minlength=2).min() >= _FEWEST_ON_A_SIDE for own in tables
        ):
            data = train.take(is_member)
            return Part(
                is_member, data, max(1, round(multiple * data.size)), int(rng.integers(2**31))
            )
