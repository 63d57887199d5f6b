"""Each way of attacking one person, as a hit or a miss that does not rest on any label."""

from collections.abc import Iterator, Mapping, Sequence
from itertools import product
from typing import NamedTuple

import numpy as np
import pandas as pd

from tableleak.arrays import Bools, Floats, Ints
from tableleak.attacks import Evidence, Parts
from tableleak.attacks.encodings import ranked
from tableleak.auditing.criteria.uniques import replicated_uniques
from tableleak.auditing.disclosure import closeness_of
from tableleak.auditing.findings import Code
from tableleak.auditing.groups import column_groupings
from tableleak.auditing.knowledge import Knowledge, combinations
from tableleak.auditing.pool import Pool
from tableleak.kernels.neighbours import nearest
from tableleak.schema.features import Feature

UNIQUES, LINKAGE, CAP, DISCO, MODEL = (
    "replicated uniques",
    "record linkage",
    "CAP",
    "DiSCO",
    "model",
)
OTHER_UNIQUES = "uniques in other columns"
UNIQUE_PEOPLE = "unique in the known columns"
ANSWERED = "given one answer"
_NEAREST = 3  # real rows; a link is right if the person's is one of them
_TRIED_COPIES = 300  # members whose links are followed in a release that is the training table
_MOST_CLASSES = 40  # of a column; each costs the others significance
_FIFTHS, _TWENTIETHS = 5, 20  # bands; of finer ones than fifths, only the outermost say more


class Attempt(NamedTuple):
    """One method's result for each person, from one random row of theirs."""

    code: Code
    method: str
    columns: tuple[str, ...]
    group: str
    """The class of the column, or other part of the people, that was tried. Empty for all."""
    tried: Bools
    hit: Bools
    at_worst: Bools
    """The hits on some of the members, had the release been the training table itself.
    It is empty where that was not tried."""


def attempt_all(
    features: Sequence[Feature],
    told: Knowledge,
    pool: Pool,
    synthetic: Ints,
    models: Mapping[str, Bools],
    labels: pd.DataFrame | None,
    rng: np.random.Generator,
) -> list[Attempt]:
    """Try every method. `models` has, for each stacked row, whether a fitted model was right.

    Classes are named by their labels only if `labels` is given.
    """
    known = [f for f in features if f.name in told.known]
    rest = [f for f in features if f.name not in told.known]
    rows, synthetic = pool.rows[pool.first_rows], rng.permutation(synthetic)
    members, copied = pool.member_people, rng.permutation(pool.rows[pool.is_member])
    everyone, found = np.ones(len(rows), bool), []

    def lookups(given: Sequence[Feature]) -> tuple[_Lookup, _Lookup]:
        """Return the lookups in the release, and those of members in the training table."""
        return _Lookup(given, rows, synthetic, rng), _Lookup(given, rows[members], copied, rng)

    usual = lookups(known) if known else None
    if usual:
        is_unique = usual[0].is_unique
        hit, alone = is_unique & (usual[0].matches > 0), is_unique[members]
        for group, tried in (("", everyone), (UNIQUE_PEOPLE, is_unique)):
            worst = alone[tried[members]]
            found.append(Attempt(Code.SINGLING_OUT, UNIQUES, (), group, tried, hit, worst))
    # An attacker who was declared knows no other column, but may use only some of theirs.
    usable = features if "known" in told.assumed else known
    for names, is_unique, is_matched in replicated_uniques(usable, rows, synthetic):
        if {*names} != {*told.known}:
            hits = is_unique & is_matched, is_unique[members]
            found.append(Attempt(Code.SINGLING_OUT, OTHER_UNIQUES, names, "", everyone, *hits))
    if usual and rest:
        hits = (
            usual[0].links_back(rest, rows, len(rows)),
            usual[1].links_back(rest, rows, _TRIED_COPIES),
        )
        found.append(Attempt(Code.LINKABILITY, LINKAGE, (), "", everyone, *hits))
    for target in (f for f in rest if f.name in told.sensitive):
        # For a declared column and no declared attacker, the worst case is one who knows the rest.
        others = [f for f in features if f is not target and told.assumed == ["known"]]
        if not (own := lookups(others) if others else usual):
            continue
        scale, column = closeness_of(target, rows), (target.name,)
        is_right, worst = (lookup.is_right(*scale) for lookup in own)
        # Having an answer at all shows membership. Only its being right is an inference.
        is_answered = own[0].has_one_answer(*scale)
        answered = is_answered, is_answered & is_right, worst[:0]
        found.append(Attempt(Code.INFERENCE, DISCO, column, ANSWERED, *answered))
        methods = {CAP: is_right}
        methods |= {MODEL: models[target.name][rows]} if target.name in models else {}
        parts = [("", everyone), *_classes(target, rows, labels)]
        for (name, inside), (method, hit) in product(parts, methods.items()):
            hits = hit & inside, worst[inside[members] & (method == CAP)]
            found.append(Attempt(Code.INFERENCE, method, column, name, inside, *hits))
    return found


class _Lookup:
    """Each real row's synthetic rows with the same values in the known columns."""

    def __init__(
        self, known: Sequence[Feature], rows: Ints, synthetic: Ints, rng: np.random.Generator
    ) -> None:
        self.rows = rows
        cells = combinations(known, np.concatenate([rows, synthetic]))
        self.cells, made = np.split(cells, [len(rows)])
        order = np.argsort(made, kind="stable")
        self.made, self.synthetic = made[order], synthetic[order]
        self.is_unique: Bools = np.bincount(self.cells)[self.cells] == 1
        self.first = self.made.searchsorted(self.cells)
        self.matches = self.made.searchsorted(self.cells, "right") - self.first
        drawn = self.first + (rng.random(len(rows)) * self.matches).astype(np.int64)
        self.linked: Ints = self.synthetic[np.minimum(drawn, len(synthetic) - 1)]
        """A random one of those rows or, where there is none, the nearest in those columns."""
        if (lost := self.matches == 0).any():
            self.linked[lost] = _nearest(known, rows[lost], synthetic, 1, (rows, synthetic))[:, 0]

    def links_back(self, rest: Sequence[Feature], real: Ints, count: int) -> Bools:
        """Tell for the first rows whether their linked row points back at them in other columns."""
        sources = _nearest(rest, self.linked[:count], real, _NEAREST, (real, self.synthetic))
        is_found: Bools = (sources == self.rows[:count, None]).any(axis=1)
        return is_found

    def is_right(self, placed: Floats, near: float) -> Bools:
        """Tell whose value the linked row has, on a scale on which `near` is close enough."""
        is_near: Bools = np.abs(placed[self.linked] - placed[self.rows]) <= near
        return is_near

    def has_one_answer(self, placed: Floats, near: float) -> Bools:
        starts = np.flatnonzero(np.diff(self.made, prepend=-1))
        answers = placed[self.synthetic]
        spread = np.maximum.reduceat(answers, starts) - np.minimum.reduceat(answers, starts)
        agree: Bools = spread.take(starts.searchsorted(self.first), mode="clip") <= near
        return agree & (self.matches > 0)


def _nearest(
    features: Sequence[Feature], queries: Ints, among: Ints, count: int, scales: tuple[Ints, Ints]
) -> Ints:
    """Return the nearest stacked rows by rank. `scales` are the real and the synthetic rows."""
    placed, categories = ranked(Evidence(features, Parts(*scales, among[:0])))
    return among[nearest(placed[queries], placed[among], count, categories)[1]]


def _classes(
    target: Feature, rows: Ints, labels: pd.DataFrame | None
) -> Iterator[tuple[str, Bools]]:
    """Yield a column's labels or, for a number, its fifths and its two outermost twentieths."""
    for grouping in column_groupings(target, rows, None if labels is None else labels[target.name]):
        count = int(grouping.groups.max()) + 1
        numbers = range(min(count, _MOST_CLASSES))
        if grouping.are_bands and count > _FIFTHS:
            numbers = range(0, count, count - 1) if count <= _TWENTIETHS else range(0)
        yield from ((grouping.name(number), grouping.groups == number) for number in numbers)
