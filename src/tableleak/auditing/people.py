"""Whole people: one row of summaries for each, and the attacks on those and on their histories."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from typing import ClassVar, NamedTuple

import numpy as np
import pandas as pd

from tableleak.arrays import Floats, Ints
from tableleak.attacks import Attack, Columns, Evidence, Learned, NearLR, RankLR
from tableleak.attacks.history import History, Rows
from tableleak.auditing import limits
from tableleak.auditing.attacking import WORK_BUDGET, AttackSetup, run_attacks, set_up
from tableleak.auditing.checks import Trust
from tableleak.auditing.figures import AttackResult
from tableleak.auditing.findings import Finding
from tableleak.auditing.groups import groupings
from tableleak.auditing.identifiers import real_cells
from tableleak.auditing.matching import row_keys
from tableleak.auditing.pool import Pool
from tableleak.auditing.release import ReleaseAudit
from tableleak.auditing.subgroups import examine_groups
from tableleak.auditing.tails import tail_findings
from tableleak.schema import Kind
from tableleak.schema.features import Feature, make_feature
from tableleak.splitting import people

PREFIX = "person-"
_CONSTANT = 0.95  # of the people with several rows have one value
_SHARES = 4  # labels of a column whose shares of a person's rows are summed up
_ADDED = ("copy-lr", "near-lr", "rank-lr")


class PeopleTests(NamedTuple):
    findings: list[Finding]
    attacks: dict[str, AttackResult]
    scores: dict[str, pd.DataFrame]
    """For each table, the scores of each training row's person."""


@dataclass(frozen=True, eq=False)
class _Known:
    """Scores that were worked out for every person from one table's rows."""

    name: str
    scores: Floats
    needs_reference: ClassVar[bool] = False

    def score(self, evidence: Evidence) -> Floats:
        return self.scores[evidence.rows.candidates]


def set_up_people(
    audits: Mapping[str, ReleaseAudit], made: Mapping[str, pd.Series], most: int | None = None
) -> tuple[list[Attack], AttackSetup, dict[str, Ints]]:
    """Return the attacks on whole people, what they are given, and each stacked row's person."""
    first = next(iter(audits.values()))
    rng = first.rng
    persons, pool = _number_people(audits, made, rng)
    count = int(max(own.max() for own in persons.values())) + 1
    synthetic = np.arange(len(pool), count)
    summaries: list[Feature] = []
    histories: list[Rows] = []
    parts: list[Attack] = []
    for table, audit in audits.items():
        prefix, person = f"{table}." * bool(table), persons[table]
        rows = np.flatnonzero(person >= 0)
        rows = rows[_time_order(audit, rows)]
        constant = [f for f in audit.attacked if _is_constant(f, audit.pool)]
        varying = [f for f in audit.attacked if f not in constant]
        for name, kind, values in _summaries(constant, varying, rows, person[rows], count):
            sides = [pd.Series(side) for side in np.split(values, [len(pool)])]
            summaries.append(make_feature(prefix + name, kind, sides, 1))
        heads = rows[np.unique(person[rows], return_index=True)[1]]
        histories += [
            Rows(f, own, person[own]) for f, own in ((constant, heads), (varying, rows)) if f
        ]
        parts += _known_scores(audit, person, count)

    history = History(histories)
    attacks: list[Attack] = [history]
    if first.options.get("attacks") is None:
        learned = Learned(
            ((history, 1.5), (NearLR(), 0.5), (RankLR(), 0.5), *((p, 0.3) for p in parts))
        )
        attacks += [NearLR(), RankLR(), Columns(), learned]
    most = most or first.options.get("max_rows") or int(WORK_BUDGET / len(synthetic))
    keys, seed = row_keys(summaries, count), first.real.seed
    setup = set_up(summaries, keys, pool, synthetic, synthetic[:0], attacks, most, seed, rng)
    return attacks, setup, persons


def examine_people(
    audits: Mapping[str, ReleaseAudit], made: Mapping[str, pd.Series]
) -> PeopleTests:
    """Attack whole people, given each table's finished audit and its synthetic rows' keys."""
    first = next(iter(audits.values()))
    rng, tolerance = first.rng, first.tolerance
    attacks, setup, persons = set_up_people(audits, made)
    results, scored = run_attacks(attacks, setup, rng, first.views)
    trust = min(audit.trust for audit in audits.values())
    findings = list(limits.attack_findings(results, tolerance, trust))
    if scored and trust is Trust.FULLY:
        is_member = setup.pool.member_people
        groups = list(groupings(setup.evidence, setup.pool.first_rows, {}, None))
        findings += tail_findings(scored, is_member, tolerance)
        findings += examine_groups(groups, scored, is_member, tolerance, rng).findings
    sheet = pd.DataFrame({PREFIX + n: each.rows for n, each in scored.items()}, setup.pool.rows)
    trains = {
        table: np.argsort(a.real.order)[: len(a.tables["train"])] for table, a in audits.items()
    }
    return PeopleTests(
        [replace(f, concerns=PREFIX + f.concerns) for f in findings if f.concerns],
        {PREFIX + name: result for name, result in results.items()},
        {t: sheet.reindex(persons[t][rows]).reset_index(drop=True) for t, rows in trains.items()},
    )


def _number_people(
    audits: Mapping[str, ReleaseAudit], made: Mapping[str, pd.Series], rng: np.random.Generator
) -> tuple[dict[str, Ints], Pool]:
    """Return the person of every stacked row of each table, or -1, and the pool of real people.

    Real people are numbered at random, so that no number tells a label. Synthetic ones follow.
    """
    real = []
    for audit in audits.values():
        column = audit.tables.find(audit.tables.group or "", "--group")
        real.append(real_cells(audit.tables, column).take(audit.real.order[audit.pool.rows]))
    ours, theirs = (people(pd.concat(cells)) for cells in (real, [made[t] for t in audits]))
    ours = rng.permutation(ours.max() + 1)[ours]
    is_member = np.zeros(ours.max() + 1, bool)
    persons = {}
    for table, audit in audits.items():
        persons[table] = np.full(len(audit.keys), -1)
        persons[table][audit.pool.rows], ours = np.split(ours, [len(audit.pool)])
        persons[table][audit.synthetic], theirs = np.split(theirs, [len(audit.synthetic)])
        persons[table][audit.synthetic] += len(is_member)
        is_member[persons[table][audit.pool.rows[audit.pool.is_member]]] = True
    numbers = np.arange(len(is_member))
    return persons, Pool(numbers, is_member, numbers)


def _is_constant(feature: Feature, pool: Pool) -> bool:
    codes = feature.codes[pool.rows]
    changes = np.bincount(pool.person, codes != codes[pool.first_rows][pool.person]) > 0
    return bool(changes.sum() <= (1 - _CONSTANT) * (np.bincount(pool.person) > 1).sum())


def _time_order(audit: ReleaseAudit, rows: Ints) -> Ints:
    """Return the order of some stacked rows: by the first date that varies, or as filed."""
    places = np.append(audit.real.order, np.arange(len(audit.real.order), len(audit.keys)))[rows]
    dates = (f for f in audit.attacked if f.kind is Kind.DATE and not _is_constant(f, audit.pool))
    time = next(dates, None)
    return np.argsort(places) if time is None else np.lexsort((places, time.codes[rows]))


def _summaries(
    constant: list[Feature], varying: list[Feature], rows: Ints, person: Ints, count: int
) -> Iterator[tuple[str, Kind, Floats]]:
    """Yield the name, the kind and each person's value of every summary of one table."""
    sizes = np.bincount(person, minlength=count)
    if sizes.min() < sizes.max():
        yield "(number of rows)", Kind.NUMBER, sizes.astype(np.float64)
    for feature in constant:
        values = np.full(count, np.nan)
        values[person[::-1]] = feature.values[rows[::-1]]
        yield feature.name, Kind.NUMBER if feature.is_ordered else Kind.CATEGORY, values
    for feature in varying:
        if feature.is_ordered:
            own = pd.Series(feature.values[rows]).groupby(person)
            found = {"mean": own.mean(), "range": own.max() - own.min()}
        else:
            labels = range(min(_SHARES, feature.codes.max()))
            shares = (
                pd.Series(feature.codes[rows] == code).groupby(person).mean() for code in labels
            )
            found = {f"share of value {code + 1}": each for code, each in enumerate(shares)}
        for name, each in found.items():
            yield f"{feature.name} ({name})", Kind.NUMBER, each.reindex(range(count)).to_numpy()


def _known_scores(audit: ReleaseAudit, person: Ints, count: int) -> Iterator[Attack]:
    """Yield a table's scores by person, for the attacks that know no label."""
    for name in _ADDED:
        if audit.setup and name in audit.scored:
            own, pool = audit.scored[name].by_person, audit.setup.pool
            own = np.log1p(own) if len(own) == len(pool) else own
            scores = np.full(count, np.median(own))
            scores[person[pool.rows[pool.first_rows]]] = own
            yield _Known(name, scores)
