"""Each method's hits on training rows, set against those on rows that the generator never saw."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple, Self

import numpy as np

from tableleak.arrays import Bools
from tableleak.auditing.checks import Trust
from tableleak.auditing.criteria.methods import OTHER_UNIQUES, Attempt, attempt_all
from tableleak.auditing.disclosure import attribute_disclosure, mean_disclosure
from tableleak.auditing.figures import Disclosure
from tableleak.auditing.findings import (
    ALPHA,
    CRITERIA,
    SUSPECT,
    Check,
    Code,
    Finding,
    Hits,
    Standing,
    Tolerance,
    adjusted,
    worst_standing,
)
from tableleak.auditing.protocol import Ledger, Test
from tableleak.auditing.views import TableView
from tableleak.errors import InputError
from tableleak.progress import announce
from tableleak.seeds import seeded
from tableleak.stats.exact import top_p_value
from tableleak.stats.intervals import difference, proportion
from tableleak.stats.recurrence import error_factor

_MOST_SUSPECTS = 8  # classes that are listed for a criterion; the worst come first
_MOST_SETS = 3  # of other columns, likewise
_SURE = 3  # standard errors by which the hits on a copied table may fall short


class Tried(NamedTuple):
    is_member: Bools
    attempts: list[Attempt]
    disclosure: list[Disclosure]


class Criteria(Test[TableView, Tried]):
    """Tests each method's hits hypergeometrically. Each criterion has a third of the share."""

    view = TableView
    share = 0.08

    def observe(self, view: TableView) -> Tried | None:
        told, seed = view.real.knowledge, view.real.seed
        features = {feature.name: feature for feature in view.features}
        declared = [] if "sensitive" in told.assumed else told.sensitive
        if unfit := [name for name in declared if name not in features]:
            raise InputError(
                f"--sensitive needs a number, category or date in use; {unfit[0]!r} is not one."
            )
        if view.setup is None:
            return None
        announce("Singling out, linking and inferring")
        given = [f for f in view.features if "known" in told.assumed or f.name in told.known]
        disclosure, models = [], {}
        for name in declared:
            rows = view.pool, view.synthetic
            found, models[name] = attribute_disclosure(features[name], given, *rows, seed)
            disclosure.append(found)
        pool, rng = view.setup.pool, seeded(seed)
        attempts = attempt_all(view.features, told, pool, view.synthetic, models, view.labels, rng)
        return Tried(pool.member_people, attempts, disclosure)

    def judge(
        self, seen: Sequence[Tried], level: float, ledger: Ledger
    ) -> Iterator[Finding | Check]:
        by_column = zip(*(each.disclosure for each in seen), strict=True)
        disclosure = [mean_disclosure(runs) for runs in by_column]
        ledger.explanation = replace(ledger.explanation, disclosure=disclosure)
        if ledger.trust is Trust.FULLY:
            yield from _findings(seen, ledger.tolerance, level / len(CRITERIA))


def _findings(
    seen: Sequence[Tried], tolerance: Tolerance, level: float
) -> Iterator[Finding | Check]:
    """Yield each criterion's findings, which have this level.

    A criterion that the training table itself would not fail is not cleared, and gets a note.
    """
    alike: dict[tuple[object, ...], list[tuple[Attempt, Bools]]] = {}
    for run in seen:
        for attempt in run.attempts:
            alike.setdefault(attempt[:4], []).append((attempt, run.is_member))
    counted = [each for same in alike.values() if (each := _Counted.of(same))]
    for code in CRITERIA:
        own = [each for each in counted if each.first.code is code]
        # The other sets of columns are many, so together they have half of the level.
        sizes = Counter(each.is_search for each in own)
        levels = [level / len(sizes) / sizes[each.is_search] for each in own]
        pairs = [*zip(own, levels, strict=True)]
        found = [*_telling(each.finding(tolerance, share) for each, share in pairs)]
        at_worst = (each.at_worst(tolerance, share) for each, share in pairs)
        if worst_standing(found) is not Standing.WITHIN or Standing.PAST in at_worst:
            yield from found
        else:
            yield Check(Code.UNTESTABLE, 1, code.value, is_note=True)


def _telling(found: Iterable[Finding]) -> Iterator[Finding]:
    """Yield the findings over all people, the suspect parts and the most telling of each column."""
    best: dict[tuple[tuple[str, ...], str], Finding] = {}
    for finding in sorted(found, key=_weakness):
        best.setdefault((tuple(finding.columns), finding.group), finding)
    suspects, sets, columns = 0, 0, set()
    for (column, group), finding in best.items():
        is_suspect = (finding.p or 0) <= SUSPECT
        if finding.concerns == OTHER_UNIQUES:
            sets += 1
            is_listed = sets <= (_MOST_SETS if is_suspect else 1)
        elif group:
            suspects += is_suspect
            is_listed = (is_suspect and suspects <= _MOST_SUSPECTS) or column not in columns
            columns.add(column)
        else:
            is_listed = True
        if is_listed:
            yield finding


class _Counted(NamedTuple):
    """One method's hits over all runs."""

    first: Attempt
    hits: Hits
    widening: float
    """Of the interval, since people recur from run to run."""
    runs: int
    copied: Bools

    @classmethod
    def of(cls, same: Sequence[tuple[Attempt, Bools]]) -> Self | None:
        attempts, is_member = [each for each, _ in same], np.array([own for _, own in same])
        tried, hit = np.array([a.tried for a in attempts]), np.array([a.hit for a in attempts])
        ours, theirs = tried & is_member, tried & ~is_member
        hits = Hits(*(int(x.sum()) for x in (hit & ours, ours, hit & theirs, theirs)))
        if not (hits.members and hits.others):
            return None
        copied = np.concatenate([each.at_worst for each in attempts])
        return cls(attempts[0], hits, error_factor(1.0 * hit, ours, theirs), len(same), copied)

    @property
    def is_search(self) -> bool:
        return self.first.method == OTHER_UNIQUES

    def finding(self, tolerance: Tolerance, level: float) -> Finding:
        """Return the gap. That of a part or of a search must be bounded only if it is suspect."""
        first, (hits, count, false, others) = self.first, self.hits
        gap = difference(proportion(hits, count), proportion(false, others))
        p = adjusted(top_p_value(hits, false, count, others) if gap.value > 0 else 1.0, level)
        widest = tolerance.group_gap if first.group else tolerance.gap
        # However few the hits, members may not have them far more often than others do.
        limit = min(widest, (tolerance.tail_ratio - 1) * (false + 1) / others)
        if first.code is Code.INFERENCE:  # Its gap counts as a share of what was left to gain.
            limit = min(limit, widest * (1 - false / others))
        margin: float | None = widest - limit
        if p > SUSPECT and (first.group or self.is_search):
            margin = None
        elif p <= SUSPECT and first.code is Code.INFERENCE and gap.value > limit:
            margin = 0.0
        return Finding(
            first.code,
            gap.stretched(self.widening, -1, 1),
            limit,
            p,
            first.method,
            [*first.columns],
            margin=margin,
            group=first.group,
            people=[round(number / self.runs) for number in self.hits],
        )

    def at_worst(self, tolerance: Tolerance, level: float) -> Standing | None:
        """Return the standing that a release which is the training table would surely reach."""
        if not len(self.copied):
            return None
        rate = self.copied.mean()
        least = max(0, rate - _SURE * (2 * rate * (1 - rate) / len(self.copied)) ** 0.5)
        hits = self.hits._replace(members_hit=int(least * self.hits.members))
        return self._replace(hits=hits).finding(tolerance, level).standing


def _weakness(finding: Finding) -> tuple[bool, bool, float]:
    is_past = (finding.p or 0) <= ALPHA and finding.estimate.value > finding.limit
    is_open = finding.margin is not None and finding.reach > finding.margin
    return not is_past, not is_open, -finding.estimate.low
