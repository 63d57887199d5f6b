"""The audit of a generator by its refits, and of a release by what they show."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import cached_property, partial
from types import TracebackType
from typing import Self

import numba
import numpy as np
from scipy import special

from tableleak.attacks import Evidence, Parts
from tableleak.attacks.evidence import stack
from tableleak.auditing import limits
from tableleak.auditing.attacking import Scored, row_budget
from tableleak.auditing.checks import Trust, check_roles
from tableleak.auditing.closeness import closeness_findings
from tableleak.auditing.figures import Assessment, Explanation, Refits
from tableleak.auditing.findings import CRITERIA, Code, Finding, Standing, decide
from tableleak.auditing.groups import Grouping, groupings
from tableleak.auditing.identifiers import row_counters
from tableleak.auditing.options import CONFIDENCE, INFORMED
from tableleak.auditing.prepared import PreparedAudit
from tableleak.auditing.refits.checkpoint import Checkpoint
from tableleak.auditing.refits.informed import informed_scores
from tableleak.auditing.refits.margins import Values
from tableleak.auditing.refits.plan import Part, draw_parts, find_people, refit_count
from tableleak.auditing.refits.pooling import Pooled
from tableleak.auditing.refits.provenance import provenance_findings
from tableleak.auditing.refits.response import input_findings, seed_findings
from tableleak.auditing.refits.risk import risk_scores
from tableleak.auditing.refits.running import Checked, Generator, Made, checked, make_releases
from tableleak.auditing.refits.scoring import Kin, Refit, score_refit, trace_release
from tableleak.auditing.refits.workers import run_all
from tableleak.auditing.release import describe_inputs, describe_settings
from tableleak.auditing.repeats import repeats_note
from tableleak.auditing.tails import tail_findings
from tableleak.auditing.views import among_views, history_keys
from tableleak.errors import InputError
from tableleak.progress import announce
from tableleak.schema import Tables
from tableleak.seeds import seeded

_BY_CHANCE = 0.02

Change = Callable[[Tables], Tables]
"""Gives the same real tables with a changed release, as a repair at one setting does."""


class RefitAudit:
    """Runs the generator once for each part, and judges those releases any number of times.

    Use it in a `with` block. If that ends in an error, the releases made so far are kept for the
    next run, and otherwise they are removed.
    """

    views = 1
    """How many tables of the same people share the false-alarm rate."""

    def __init__(self, tables: Tables, prepared: PreparedAudit, generator: Generator) -> None:
        self.tables, self.prepared, self.generator = tables, prepared, generator
        self.options, self.tolerance = prepared.options, prepared.tolerance
        self.threads = self.options.get("workers")
        if self.threads is not None and not (isinstance(self.threads, int) and self.threads > 0):
            raise InputError("--workers must be a whole number, 1 or more.")
        self.real = real = PreparedAudit(tables, self.options, prepared.seed, roles=["train"])
        self.people = find_people(real, tables)
        real.pool = self.people.pool
        self.size = len(tables.get("synthetic", tables["train"]))
        self.parts = self._plan(self.size / len(tables["train"]))
        self.features = stack(tables, real.roles, real.order)
        if not self.features:
            raise InputError("Refitting needs a column of numbers, categories or dates.")
        most = self.options.get("max_rows") or row_budget(self.features, self.size)
        self.attacked = real.pool.some_rows(real.rng, most)
        self.attacked &= real.pool.some_people(real.rng, members=most, others=0)
        identity = [(part.size, part.seed, part.rows.tobytes()) for part in self.parts]
        self.checkpoint = Checkpoint(tables["train"].fingerprint, generator.identity, identity)
        self._releases: list[Tables] = []
        self._response: list[Finding] | None = None

    def _plan(self, multiple: float) -> list[Part]:
        count = self.options.get("refits")
        count = refit_count(self.people.number, self.tolerance) if count is None else count
        return draw_parts(self.people, count, multiple, self.real.rng)

    def _kin(self, tables: Tables, number: int | None) -> dict[str, Kin]:
        """Return the tables that make up whole people, in a refit or in the given release."""
        made = history_keys(tables, self.real.pool)
        return {} if made is None else {"": Kin(self.real, tables, made)}

    def run(
        self, jobs: Sequence[Callable[[], Made]], check: Callable[[int, Made], Checked]
    ) -> list[Checked]:
        """Run the generator's jobs, and return their releases as `check` gives them."""
        threads = self.threads or (_cores() if self.generator.is_parallel else 1)
        where = self.checkpoint, threads, self.options.get("scheduler")
        return make_releases(self.generator, dict(enumerate(jobs)), check, *where)

    def __enter__(self) -> Self:
        return self

    def __exit__(
        self, kind: object, error: BaseException | None, traceback: TracebackType | None
    ) -> None:
        if error is None:
            self.checkpoint.remove()
        elif isinstance(error, InputError) and not self.checkpoint.is_empty:
            raise InputError(
                str(error),
                f"The refits that ended are kept in {self.checkpoint.folder}, which only you can "
                "read. Run the same audit again to go on, or remove that folder.",
            ) from None

    @property
    def releases(self) -> list[Tables]:
        """The real tables with each refit's release. The generator runs on first use."""
        if not self._releases:
            train, parts = self.tables["train"], self.parts
            jobs = [partial(self.generator, train.take(p.rows), p.size, p.seed) for p in parts]
            self._releases = self.run(
                jobs, lambda n, made: checked(self.tables, made, parts[n].size)
            )
        return self._releases

    def make_release(self, seed: int) -> Tables:
        """Return the real tables with a release that the generator makes from all training rows."""
        announce("Making the release")
        try:
            release = self.generator(self.tables["train"], self.size, seed)
        finally:
            self.generator.stop()
        return checked(self.tables, release, self.size)

    def judge(
        self,
        tables: Tables,
        *,
        confidence: float = CONFIDENCE,
        explain: bool = True,
        change: Change | None = None,
    ) -> Assessment:
        """Judge the generator, followed by any `change`, and the release of `tables` if it has one.

        That release must have had the same change.
        """
        explain = explain and self.options.get("explain", True)
        own = None
        if "synthetic" in tables:
            own = self.prepared.judge(tables, confidence=confidence, explain=explain)
        return self.assess(tables, own, confidence, explain, change)

    def assess(
        self,
        tables: Tables,
        own: Assessment | None,
        confidence: float,
        explain: bool,
        change: Change | None = None,
    ) -> Assessment:
        """Judge the refits, and add the release's `own` audit if there is one."""
        releases = self.releases if change is None else [*map(change, self.releases)]
        refits = self._score(releases, explain)
        found = self._pool(releases[0], refits, confidence, explain)
        found = replace(found, inputs=describe_inputs(tables))
        return found if own is None else self._with_release(found, own, tables, refits)

    def _score(self, releases: Sequence[Tables], explain: bool) -> list[Refit]:
        jobs = {
            number: partial(
                score_refit,
                self.real,
                tables,
                part,
                self.attacked,
                explain,
                self._kin(tables, number),
            )
            for number, (tables, part) in enumerate(zip(releases, self.parts, strict=True))
        }
        where = self.threads or _cores(), self.options.get("scheduler")
        scored = dict(run_all("Attacking the refits", jobs, *where))
        return [scored[number] for number in jobs]

    def _pool(
        self, first: Tables, refits: Sequence[Refit], confidence: float, explain: bool
    ) -> Assessment:
        rng, tolerance = np.random.default_rng([self.real.seed, len(refits)]), self.tolerance
        pooled = Pooled(refits, tolerance, rng)
        announce("Setting each person against the other refits")
        scored: dict[str, Scored] = pooled.scored | {
            INFORMED: informed_scores(refits, self.attacked, rng)
        }
        results = pooled.attacks(scored, self.views) | pooled.unscored
        attacks = {name: results[name] for name in (*(a.name for a in self.real.attacks), *results)}
        announce("Working out who and what leaks")
        (copies, values), groups = pooled.copies(self.views), pooled.groups(self._groupings)
        disclosure = [*pooled.disclosure()]
        matched = limits.copy_findings(copies, tolerance, Trust.FULLY)
        is_lone = not copies["exact"].holdout_matched
        measured = limits.attack_findings(attacks, tolerance, Trust.FULLY)
        findings = [
            *self._checks(refits),
            *pooled.single_findings(),
            *limits.value_findings(values, tolerance, Trust.FULLY),
            *(f for f in matched if f.code is not Code.LONE_COPIES or is_lone),
            # Any useful model of a small table moves the informed attacker's AUC.
            *(f for f in measured if (f.code, f.concerns) != (Code.AUC, INFORMED)),
            *tail_findings(scored, pooled.is_member, tolerance),
            *groups.findings,
            *limits.disclosure_findings(disclosure, tolerance),
            *pooled.criteria(),
        ]
        findings = [replace(f, of_refits=True) for f in limits.at_confidence(findings, confidence)]
        verdict, attacked = decide(findings), refits[0].attacked
        set_aside = bool(refits[0].aside.any())
        return Assessment(
            verdict=verdict,
            findings=findings,
            attacks=attacks,
            copies=copies,
            copied_values=values,
            explanation=Explanation(
                INFORMED,
                pooled.columns(),
                groups.exposed,
                disclosure=disclosure,
                small_groups=groups.too_small,
            ),
            rows_needed=None,
            inputs={},
            settings=describe_settings(self.real, first, set_aside, len(attacked), confidence),
            scores=risk_scores(self.people, self.attacked, scored, refits) if explain else None,
            schema=first.schema,
            counters=row_counters(first),
            refits=Refits(
                self.generator.name, len(refits), self.people.number, verdict, copies, values
            ),
        )

    def _checks(self, refits: Sequence[Refit]) -> Iterator[Finding]:
        part, real = self.parts[0], self.real
        left_out = np.flatnonzero(~part.is_member[self.people.of_row])
        yield from check_roles(self.tables, [part.rows, left_out])
        yield from repeats_note(len(real.order) - len(real.pool))
        yield from seed_findings(refits[0].traces.values, refits[1].traces.values)
        yield from closeness_findings([refit.closeness for refit in refits], Code.SEEN)
        # A change could blur what the generator's own releases show, so those are looked at.
        if self._response is None:
            members = [refit.pool.is_member for refit in refits]
            values = [self._values(tables) for tables in self.releases]
            self._response = [*input_findings(values, members, self.people.effective)]
        yield from self._response

    def _values(self, tables: Tables) -> Values:
        real, made = self.real, np.arange(len(tables["synthetic"]))
        features = stack(tables, real.roles, real.order)
        return Values.of(features, real.pool.rows, len(real.order) + made)

    @cached_property
    def _groupings(self) -> list[Grouping]:
        pool, labels = self.real.pool.keep(self.attacked), None
        if self.options.get("show_labels"):
            labels = self.tables.aligned("train").take(self.real.order)
        evidence = Evidence(self.features, Parts(pool.rows, pool.rows, pool.rows[:0]))
        return [*groupings(evidence, pool.first_rows, self.real.named, labels)]

    def _with_release(
        self, found: Assessment, own: Assessment, tables: Tables, refits: Sequence[Refit]
    ) -> Assessment:
        """Add a release's own audit. The refits stand in for the bounds that it cannot give."""
        announce("Setting the release against the refits")
        size = max(refit.traces.values.synthetic for refit in refits)
        given = trace_release(self.real, tables, self.attacked, size, self._kin(tables, None))
        # Two audits are two chances of a false alarm, so each has half of the level.
        found, own = (replace(among_views(each, 2), rows_needed=None) for each in (found, own))
        assert found.refits
        theirs, more = found.findings, given.values.synthetic / size
        ours = [f for f in own.findings if not (is_settled(f) or _is_by_chance(f, found, more))]
        ours += provenance_findings(
            given, refits, self._groupings, self.tolerance, seeded(self.real.seed), self.views
        )
        scores = found.scores
        if scores is not None and own.scores is not None:
            scores = own.scores[["train_row", "synthetic_row", "copy"]].merge(scores, how="right")
        return replace(
            found,
            verdict=decide([*theirs, *ours]),
            findings=[*theirs, *ours],
            copies=own.copies,
            copied_values=own.copied_values,
            likeness=own.likeness,
            scores=scores,
            schema=own.schema,
            counters=own.counters,
            refits=replace(found.refits, verdict=decide(theirs), release=decide(ours)),
        )


def _is_by_chance(finding: Finding, refits: Assessment, more: float) -> bool:
    """Tell whether chance explains the few copies in a release with `more` times a refit's rows.

    Chance does make copies in a table if refits match rows that they left out.
    """
    if finding.code is not Code.LONE_COPIES or finding.standing is Standing.WITHIN:
        return False
    names = finding.columns
    count = refits.copied_values.get(names[0]) if names else refits.copies["exact"]
    if not (count and count.holdout_matched):
        return False
    expected = more * count.train_rate.value * refits.settings.real_rows
    return bool(special.pdtrc(finding.estimate.value - 1, expected) > _BY_CHANCE)


def is_settled(finding: Finding) -> bool:
    """Tell whether the refits answer a doubt that a release's own audit leaves."""
    is_wide = finding.code in limits.BOUNDED and finding.standing is Standing.UNCLEAR
    is_measured = finding.code in CRITERIA or not finding.columns
    is_bounded_by_refits = is_wide and is_measured and not finding.is_signal
    return finding.code in (Code.HOLDOUT, Code.NO_ATTACK) or is_bounded_by_refits


def _cores() -> int:
    return int(numba.config.NUMBA_NUM_THREADS)
