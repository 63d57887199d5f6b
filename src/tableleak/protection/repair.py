"""A repair: the release at one setting after another, each judged by the same prepared audit."""

from collections.abc import Callable, Sequence

import numpy as np

from tableleak.auditing import Assessment, Audit, Verdict
from tableleak.auditing.refits.running import Refitted
from tableleak.defenses.digits import Rule
from tableleak.defenses.redraw import Redraw
from tableleak.errors import InputError
from tableleak.mechanisms import Defended, Made
from tableleak.progress import announce
from tableleak.protection.search import confidence, search
from tableleak.protection.settings import ladders
from tableleak.quality import QualityMeter
from tableleak.report.audit import AuditResult
from tableleak.report.notes import describe_notes
from tableleak.report.repair import Outcome, Repair
from tableleak.report.trials import Trial
from tableleak.schema import Table, Tables
from tableleak.schema.analyses import checked_formulas
from tableleak.schema.datasets import Datasets

_SMALL = 200_000  # cells in all tables, up to which settings are run just to plot the trade-off

Wording = Callable[[Assessment], AuditResult]
"""Puts an assessment into words, with the files that no method of it may overwrite."""


def holdout_meter(
    tables: Tables, target: str | None, keep: Sequence[str] = ()
) -> QualityMeter | None:
    """Return what measures a release against the holdout, if there is one."""
    if "holdout" not in tables and target is not None:
        raise InputError("Utility is measured on the holdout. Pass one, or leave out --target.")
    return QualityMeter(tables, target, keep=keep) if "holdout" in tables else None


def repair_release(
    data: Datasets,
    audit: Audit,
    refits: Refitted | None,
    rng: np.random.Generator,
    worded: Wording,
    *,
    method: str,
    keep: str | Sequence[str],
    target: str | None,
    neighbours: int | None,
    digit_rule: Rule,
    is_seeded: bool,
) -> tuple[Repair, Table | None]:
    """Change the release as little as a pass allows. The real rows only judge the changes."""
    release, kept = data["synthetic"], data.lone["synthetic"].without_ignored()
    formulas = checked_formulas(kept, keep)
    meter = holdout_meter(data.lone, target, formulas)
    steered = target and data.lone.find(target, "--target").names["synthetic"]
    redraw = Redraw(merges_copies=True, is_seeded=is_seeded, target=steered, keep=formulas)
    settings = ladders(method, kept, neighbours, digit_rule, redraw)
    mechanisms = [[*map(Defended, ladder)] for ladder in settings]
    trials: dict[Defended, Trial] = {}
    drafts: dict[Defended, Made] = {}

    def judge(mechanism: Defended, level: float, counted: bool = True) -> Assessment:
        if mechanism.defense:
            announce(f"Repairing with {mechanism}")
        made, judged, changed = mechanism(release, release.size, rng), data, refits
        if mechanism.defense:
            judged, changed = made.beside(data), refits and refits.repaired(mechanism, rng)
        found = audit.judge(judged, changed, confidence=level, explain=counted)
        announce("Measuring quality")
        quality = meter.measure(made.table.frame) if meter else None
        trials[mechanism] = Trial.of(str(mechanism), found, quality, mechanism.defense, counted)
        if counted and found.verdict is not Verdict.LEAK:
            drafts[mechanism] = made
        return found

    done = search(mechanisms, judge, untouched := Defended(None))
    if done.final and not refits and sum(each.frame.size for each in data.lone.values()) <= _SMALL:
        for other in (other for other in mechanisms[0] if other not in trials):
            judge(other, confidence(mechanisms, other), counted=False)
    after, made = worded(done.audit), drafts.get(done.chosen)
    outcomes = {
        Verdict.PASS: Outcome.REPAIRED if done.final else Outcome.UNCHANGED,
        Verdict.INCONCLUSIVE: Outcome.UNPROVEN,
        Verdict.LEAK: Outcome.FAILED,
    }
    repair = Repair(
        verdict=after.verdict,
        reasons=after.reasons,
        outcome=outcomes[after.verdict],
        method=method,
        notes=describe_notes(made.notes) if made else [],
        trials=[*trials.values()],
        final=done.final,
        before=worded(done.audits[untouched]),
        after=after,
        table=made.table.to_pandas() if made else None,
        sources=after.sources,
    )
    return repair, made.table if made else None
