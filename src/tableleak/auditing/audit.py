"""The audit: of a release, of a generator by its refits, or of both."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from tableleak.auditing.assessing import assess
from tableleak.auditing.checks import Trust
from tableleak.auditing.claims import CLAIM_SHARE, Claim, judge_claim
from tableleak.auditing.figures import Assessment, with_findings
from tableleak.auditing.findings import ALPHA, BOUNDED, CRITERIA, Check, Code, Finding, Standing
from tableleak.auditing.options import CONFIDENCE, AuditOptions
from tableleak.auditing.protocol import Ledger, Test
from tableleak.auditing.real import prepare_real
from tableleak.auditing.refits.provenance import provenance_checks
from tableleak.auditing.refits.running import Refitted
from tableleak.auditing.refits.workers import cores, run_all
from tableleak.auditing.registry import (
    PEOPLE,
    ViewName,
    judge_view,
    make_views,
    observe,
    observe_run,
    view_names,
)
from tableleak.auditing.runs import Run
from tableleak.auditing.traces import trace_sample
from tableleak.auditing.views import View
from tableleak.kernels.blocks import cluster
from tableleak.progress import announce
from tableleak.schema.datasets import Datasets
from tableleak.seeds import seeded

Ledgers = dict[ViewName, Ledger]


class Audit:
    """Prepares the real rows of `data` once, and then judges any number of releases."""

    def __init__(self, data: Datasets, options: AuditOptions, seed: int = 0) -> None:
        self.options, self.seed = options, seed
        self.real = prepare_real(data, options, seed)
        self.tolerance = next(iter(self.real.values())).tolerance

    def judge(
        self,
        data: Datasets,
        refits: Refitted | None = None,
        *,
        confidence: float = CONFIDENCE,
        explain: bool = True,
        claim: Claim | None = None,
    ) -> Assessment:
        """Judge the release of `data` if it has one, and the refits of what made it if any.

        A pass must hold at this one-sided `confidence`. `explain` never changes the verdict.
        """
        explain = explain and self.options.get("explain", True)
        run = Run(self.real, data, explain=explain)
        # Two audits are two chances of a false alarm, so each has half of the level.
        level = ALPHA / 2 if refits and "synthetic" in data else ALPHA
        level *= 1 - CLAIM_SHARE if claim else 1
        theirs: Ledgers = {}
        ours: Ledgers = {}
        if refits:
            runs = [replace(each, explain=explain) for each in refits.runs]
            theirs = self._judge_refits(runs, level, confidence)
        if "synthetic" in data:
            with cluster(self.options.get("scheduler")):
                ours = self._judge_release(run, level, confidence, theirs)
        if refits and ours:
            for ledger in ours.values():
                ledger.findings = [each for each in ledger.findings if not _is_settled(each)]
            if not refits.is_ours:
                self._check_provenance(Run(refits.plan.real, data), ours, theirs)
        found = assess(run, ours, refits, theirs, confidence)
        if claim is None:
            return found
        finding, tested = judge_claim(claim, ours.values(), CLAIM_SHARE * ALPHA)
        findings = [*found.findings, replace(finding, of_refits=bool(refits))]
        return with_findings(replace(found, claim=tested), findings)

    def _judge_release(self, run: Run, level: float, confidence: float, refits: Ledgers) -> Ledgers:
        """Judge one run. Each test observes it in its turn, so nothing is kept for later."""
        # Whole people are only ever attacked, which takes non-members.
        is_attacked = all(real.pool.has_holdout for real in run.real.values())
        names = [name for name in view_names(run) if is_attacked or name is not PEOPLE]
        ledgers = {}
        for name, (_, view) in zip(names, make_views(run), strict=False):
            by_chance = dict(refits[name].by_chance) if name in refits else {}
            ledger = Ledger(self.tolerance, level / len(names), view.trust, 1, view.rng, by_chance)
            ledgers[name] = judge_view(partial(_observed_now, view), ledger, confidence)
        return ledgers

    def _judge_refits(self, runs: Sequence[Run], level: float, confidence: float) -> Ledgers:
        jobs = {number: partial(observe_run, run) for number, run in enumerate(runs)}
        where = self.options.get("workers") or cores(), self.options.get("scheduler")
        seen = dict(sorted(run_all("Attacking the refits", jobs, *where)))
        names, ledgers = dict.fromkeys(name for each in seen.values() for name in each), {}
        for name in names:
            rng = np.random.default_rng([self.seed, len(runs)])
            ledger = Ledger(self.tolerance, level / len(names), Trust.FULLY, len(runs), rng)
            own = [each[name] for each in seen.values() if name in each]
            ledgers[name] = judge_view(partial(_observed_before, own), ledger, confidence)
        return ledgers

    def _check_provenance(self, given: Run, ours: Ledgers, theirs: Ledgers) -> None:
        """The refits give the bounds that a release cannot, but only if their generator made it."""
        announce("Setting the release against the refits")
        share = 1 / len(view_names(given))
        for name, view in make_views(given):
            checks = [Check(Code.PROVENANCE, 1, "histories")]
            if name in theirs and (refits := theirs[name]).traces:
                own = trace_sample(view, max(each.values.synthetic for each in refits.traces))
                checks = [*provenance_checks(own, refits, share, seeded(self.seed))]
            ledger = ours.setdefault(name, Ledger(self.tolerance, 0, view.trust, 1, view.rng))
            ledger.findings += [check.as_finding() for check in checks]


def _observed_now(view: View, test: Test[Any, Any]) -> list[Any]:
    return [observe(test, view)]


def _observed_before(runs: Sequence[Mapping[type, Any]], test: Test[Any, Any]) -> list[Any]:
    return [run[type(test)] for run in runs]


def _is_settled(finding: Finding) -> bool:
    """Tell whether the refits answer a doubt that a release's own audit leaves."""
    is_wide = finding.code in BOUNDED and finding.standing is Standing.UNCLEAR
    is_measured = finding.code in CRITERIA or not finding.columns
    is_bounded_by_refits = is_wide and is_measured and not finding.is_signal
    return finding.code in (Code.HOLDOUT, Code.NO_ATTACK) or is_bounded_by_refits
