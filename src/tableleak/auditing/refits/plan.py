"""How many refits there are, and whom each one trains on. Both are fixed before any is run."""

import math
from typing import NamedTuple

import numpy as np
import pandas as pd

from tableleak.arrays import Bools, Ints
from tableleak.attacks.evidence import stack
from tableleak.auditing.findings import Tolerance
from tableleak.auditing.pool import Pool
from tableleak.auditing.prepared import PreparedAudit
from tableleak.auditing.repeats import is_repeat
from tableleak.errors import InputError
from tableleak.schema import Tables

SHARE = 0.8
FEWEST_PEOPLE, FEWEST_REFITS = 25, 4
_TRIALS = 9_600  # people times refits, with which fresh rows pass at the default AUC tolerance
_USUAL, _MOST = 16, 200
_LARGE = 4_000  # people, from which on fewer refits do


class Part(NamedTuple):
    """One run of the generator."""

    is_member: Bools
    """Whether it trains on each person."""
    rows: Ints
    """Those people's rows of the training table, in that table's order."""
    size: int
    """How many rows it is to make."""
    seed: int


class People(NamedTuple):
    pool: Pool
    """The rows to score. A row that the table repeats is there once."""
    of_row: Ints
    """The person of each row of the training table."""

    @property
    def number(self) -> int:
        return len(self.pool.first_rows)

    @property
    def effective(self) -> float:
        """How many people with equally many rows would settle a share of the rows as well."""
        return float(len(self.pool) ** 2 / (np.bincount(self.pool.person) ** 2).sum())


def find_people(real: PreparedAudit, tables: Tables) -> People:
    """Tell who is drawn together: a person's rows or, with no group, a row and its repeats.

    A row that was left out must not have a twin that was trained on.
    """
    pool, person = real.pool, real.pool.person
    if tables.group is None:
        repeats = is_repeat(stack(tables, real.roles, real.order), real.keys, pool.rows)
        _, first, keys = np.unique(real.keys, return_index=True, return_inverse=True)
        person = pd.factorize(np.where(repeats, first[keys], pool.rows))[0]
        pool = pool.keep(~repeats)
    return People(pool, person[np.argsort(real.order)])


def refit_count(people: int, tolerance: Tolerance) -> int:
    """Return how many refits bound the attacks tightly enough, and inform the informed attacker."""
    usual = Tolerance()
    finer = max(usual.auc / tolerance.auc, (usual.tpr - 0.01) / (tolerance.tpr - 0.01), 1)
    least = max(_USUAL // 2, min(_USUAL, math.ceil(_USUAL * _LARGE / people)))
    return min(_MOST, max(least, math.ceil(_TRIALS * finer**2 / people)))


def draw_parts(people: People, count: int, multiple: float, rng: np.random.Generator) -> list[Part]:
    """Draw independent parts, each to yield `multiple` synthetic rows for a training row."""
    check_plan(people.number, count)
    parts = []
    for _ in range(count):
        is_member = rng.permutation(people.number) < round(SHARE * people.number)
        parts.append(make_part(people, is_member, multiple, int(rng.integers(2**31))))
    return parts


def make_part(people: People, is_member: Bools, multiple: float, seed: int) -> Part:
    rows = np.flatnonzero(is_member[people.of_row])
    return Part(is_member, rows, max(1, round(multiple * len(rows))), seed)


def check_plan(people: int, count: int) -> None:
    if not isinstance(count, int | np.integer) or count < FEWEST_REFITS:
        raise InputError(f"--refits must be a whole number, {FEWEST_REFITS} or more.")
    if people < FEWEST_PEOPLE:
        raise InputError(
            f"Refitting needs {FEWEST_PEOPLE} different people or more, and the training table has "
            f"{people}."
        )
