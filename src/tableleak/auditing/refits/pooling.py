"""The evidence of all refits, as that of one audit in which each person counts once a refit."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cached_property

import numpy as np

from tableleak.arrays import Bools, Floats
from tableleak.auditing.attacking import Scored, judge_scores
from tableleak.auditing.copies import count_copies, count_matches
from tableleak.auditing.criteria import criterion_findings
from tableleak.auditing.figures import AttackResult, ColumnSignal, CopyCount, Disclosure
from tableleak.auditing.findings import SUSPECT, Code, Finding, Tolerance
from tableleak.auditing.groups import Grouping
from tableleak.auditing.matching import Matches
from tableleak.auditing.pool import Pool
from tableleak.auditing.refits.scoring import Refit
from tableleak.auditing.subgroups import GroupTests, examine_groups
from tableleak.stats.intervals import Estimate, difference, mean
from tableleak.stats.recurrence import error_factor
from tableleak.stats.roc import ranks

_OFTEN = 0.25  # of the refits; what fewer show is not the generator's habit


class Pooled:
    """Arrays of scores have each refit's people one after another."""

    def __init__(self, refits: Sequence[Refit], tolerance: Tolerance, rng: np.random.Generator):
        self.refits, self.tolerance, self.rng = refits, tolerance, rng
        self.attacked = _joined([refit.attacked for refit in refits])
        self.is_member = self.attacked.member_people

    @cached_property
    def unscored(self) -> dict[str, AttackResult]:
        """The attacks that did not run in some refit."""
        partly = AttackResult("failed", "it could run on only some of the refits")
        names = (name for refit in self.refits for name in refit.scored if name not in self.scored)
        told = {name: why for refit in self.refits for name, why in refit.unscored.items()}
        return dict.fromkeys(names, partly) | told

    @cached_property
    def scored(self) -> dict[str, Scored]:
        names = [n for n in self.refits[0].scored if all(n in r.scored for r in self.refits)]
        return {name: _ranked([refit.scored[name] for refit in self.refits]) for name in names}

    def attacks(self, scored: Mapping[str, Scored], views: int = 1) -> dict[str, AttackResult]:
        """Measure and test the attacks, with bounds that allow for people who recur."""
        aside = np.concatenate([refit.aside for refit in self.refits])
        results = judge_scores(scored, self.attacked, aside, self.rng, views)
        return {name: self._widened(results[name], scored[name]) for name in scored}

    def _widened(self, result: AttackResult, scored: Scored) -> AttackResult:
        assert result.auc
        scores, judged = scored.by_person, scored.judged
        auc = result.auc.stretched(self._factor(ranks(scores), judged), 0, 1)
        others, rates = scores[judged & ~self.is_member], {}
        for fpr, rate in result.tpr_at_fpr.items():
            accused = scores > np.quantile(others, 1 - float(fpr))
            rates[fpr] = rate.stretched(self._factor(1.0 * accused, judged), 0, 1)
        bound = rates["0.01"].high
        return replace(result, auc=auc, auc_bounds=auc, tpr_at_fpr=rates, tpr_bound=bound)

    def _factor(self, values: Floats, judged: Bools) -> float:
        shape, members = (len(self.refits), -1), self.is_member
        ours, theirs = ((judged & side).reshape(shape) for side in (members, ~members))
        return error_factor(values.reshape(shape), ours, theirs)

    def groups(self, groupings: Sequence[Grouping]) -> GroupTests:
        """Test each group over all refits. Its people are counted as in one refit."""
        count = len(self.refits)
        tiled = [each._replace(groups=np.tile(each.groups, count)) for each in groupings]
        tests = examine_groups(tiled, self.scored, self.is_member, self.tolerance, self.rng)
        findings, exposed = [], []
        for finding, group in zip(tests.findings, tests.exposed, strict=True):
            inside = next(
                each.groups == number
                for each in tiled
                for number in range(
                    each.groups.max() + 1 if (each.column or "") == group.column else 0
                )
                if each.name(number) == group.group
            )
            factor = self._factor(self.scored[finding.concerns].by_person, inside)
            auc, members = finding.estimate.stretched(factor, 0, 1), int(inside.sum()) // count
            findings.append(replace(finding, estimate=auc, people=[members, 0]))
            exposed.append(replace(group, auc=auc, members=members))
        share = count * self.is_member.mean()
        small = [
            replace(g, members=max(g.count, round(g.members / share))) for g in tests.too_small
        ]
        return GroupTests(findings, exposed, small)

    def copies(self, views: int = 1) -> tuple[dict[str, CopyCount], dict[str, CopyCount]]:
        """Return the counts of matched rows and of matched values, as means over the refits."""
        rows = _by_name([refit.traces.matches for refit in self.refits])
        values = _by_name([refit.traces.copied_values for refit in self.refits])
        ways, pool = [*rows.values(), *values.values()], _joined([r.pool for r in self.refits])
        joined = [
            Matches(*(np.concatenate([getattr(m, part) for m in way]) for part in _MATCH_PARTS))
            for way in ways
        ]
        size = sum(refit.traces.values.synthetic for refit in self.refits)
        pooled = count_copies(joined, pool, size, self.tolerance, self.rng, views)
        counts = [self._mean_count(*pair) for pair in zip(pooled, ways, strict=True)]
        return dict(zip(rows, counts, strict=False)), dict(
            zip(values, counts[len(rows) :], strict=True)
        )

    def _mean_count(self, pooled: CopyCount, way: Sequence[Matches]) -> CopyCount:
        assert pooled.holdout_rate
        pairs, count = [*zip(way, self.refits, strict=True)], len(way)
        # The real rows coincide alike in every refit, so chance is judged in a typical one.
        single = [
            count_matches(m, r.pool, r.traces.values.synthetic, self.tolerance, None)
            for m, r in pairs
        ]
        hits = np.array([r.pool.mean(m.weight * m.matched) for m, r in pairs])
        members = np.array([refit.pool.member_people for refit in self.refits])
        factor = error_factor(hits, members, ~members, self.tolerance.copies)
        ours, theirs = (r.stretched(factor, 0, 1) for r in (pooled.train_rate, pooled.holdout_rate))
        return replace(
            pooled,
            train_matched=int(pooled.train_matched / count + 1 - _OFTEN),
            holdout_matched=-(-pooled.holdout_matched // count),
            train_rate=ours,
            holdout_rate=theirs,
            excess_bound=difference(ours, theirs, self.tolerance.copies).high,
            coinciding=max(each.coinciding for each in single),
            chance_p=float(np.median([each.chance_p for each in single])),
            pooled_chance_p=float(np.median([each.pooled_chance_p for each in single])),
        )

    def single_findings(self) -> Iterator[Finding]:
        """Yield what refits show each on its own: the clearest search, and habitual faults."""
        count, found = len(self.refits), [f for refit in self.refits for f in refit.findings]
        for code in (Code.ORDER, Code.KEPT):
            best = min((f for f in found if f.code is code), key=lambda f: f.p or 0, default=None)
            if best and (p := count * (best.p or 0)) <= SUSPECT:
                yield replace(best, p=p)
        foreign = _habitual([f.columns for f in found if f.code is Code.CODING], count)
        yield Finding.counting(Code.CODING, len(foreign), columns=foreign)
        repeated = [f.estimate.value for f in found if f.code is Code.REPEATED_ROWS]
        yield Finding.counting(Code.REPEATED_ROWS, int(np.quantile(repeated, 1 - _OFTEN)))

    def columns(self) -> list[ColumnSignal]:
        """Return each column's mean signal, the strongest first."""
        bits: dict[str, list[float]] = {}
        for signal in (signal for refit in self.refits for signal in refit.columns):
            bits.setdefault(signal.column, []).append(signal.bits.value)
        level = 1 - 0.05 / max(len(bits), 1)
        signals = [ColumnSignal(name, mean(np.array(own), level)) for name, own in bits.items()]
        return sorted(signals, key=lambda signal: -signal.bits.value)

    def criteria(self) -> Iterator[Finding]:
        members = [refit.attacked.member_people for refit in self.refits]
        return criterion_findings([r.outcomes for r in self.refits], members, self.tolerance)

    def disclosure(self) -> Iterator[Disclosure]:
        for each in zip(*(refit.disclosure for refit in self.refits), strict=True):
            sides = ([d.train for d in each], [d.holdout for d in each])
            # The people are the same throughout, so a rate is no surer than in one refit.
            train, holdout = (_average(estimates) for estimates in sides)
            gap = mean(np.array([d.gap.value for d in each]))
            yield replace(each[0], train=train, holdout=holdout, gap=gap)


_MATCH_PARTS = ("source", "coincides", "weight")


def _average(estimates: Sequence[Estimate]) -> Estimate:
    return Estimate(*np.mean([(e.value, e.low, e.high) for e in estimates], axis=0).tolist())


def _habitual(lists: Sequence[Sequence[str]], count: int) -> list[str]:
    names = [name for each in lists for name in each]
    return [name for name in dict.fromkeys(names) if names.count(name) > _OFTEN * count]


def _joined(pools: Sequence[Pool]) -> Pool:
    people = len(pools[0].first_rows)
    return Pool(
        np.concatenate([pool.rows for pool in pools]),
        np.concatenate([pool.is_member for pool in pools]),
        np.concatenate([pool.person + number * people for number, pool in enumerate(pools)]),
        np.repeat(np.arange(len(pools)), people),
    )


def _by_name(found: Sequence[Mapping[str, Matches]]) -> dict[str, list[Matches]]:
    """Return each way's matches in every refit. Where one did not look, it matched nothing."""
    ways = {name: way for each in found for name, way in each.items()}
    empty = {name: replace(way, source=np.full(len(way.source), -1)) for name, way in ways.items()}
    return {name: [each.get(name, empty[name]) for each in found] for name in ways}


def _ranked(each: Sequence[Scored]) -> Scored:
    """Join one attack's scores, as ranks within each refit, which are on one scale."""
    everyone = [np.ones(len(scored.by_person), bool) for scored in each]
    by_person = _within_refits([scored.by_person for scored in each], everyone)
    judged = np.concatenate([scored.judged for scored in each])
    tests = [(by_person, judged)]
    if each[0].learns:
        halves = (zip(*half, strict=True) for half in zip(*(s.tests for s in each), strict=True))
        tests = [(_within_refits(own, tested), np.concatenate(tested)) for own, tested in halves]
    rows = np.concatenate([scored.rows for scored in each])
    return Scored(rows, by_person, judged, tests, _habitual([s.columns for s in each], len(each)))


def _within_refits(scores: Sequence[Floats], tested: Sequence[Bools]) -> Floats:
    """Return the tested people's ranks within their refits. The scores order equal ranks."""
    pairs = [own[chosen] for own, chosen in zip(scores, tested, strict=True)]
    placed = np.zeros(sum(map(len, scores)))
    fine = 1e-7 * ranks(np.concatenate(pairs))
    placed[np.concatenate(tested)] = np.concatenate([ranks(own) for own in pairs]) + fine
    return placed
