"""One assessment from the ledgers of all views: of a release, of refits, or of both."""

import hashlib
import math
from collections.abc import Mapping
from dataclasses import asdict, replace

import numpy as np
import pandas as pd

from tableleak.attacks import ATTACKS
from tableleak.auditing.checks import Trust, holdout_trust
from tableleak.auditing.figures import (
    Assessment,
    AuditSettings,
    Explanation,
    Input,
    Refits,
    with_findings,
)
from tableleak.auditing.findings import ALPHA, BOUNDED, Finding, Standing, Verdict
from tableleak.auditing.identifiers import row_counters
from tableleak.auditing.people import real_people
from tableleak.auditing.policy import read_policy
from tableleak.auditing.protocol import Ledger
from tableleak.auditing.real import RealRows
from tableleak.auditing.refits.risk import mean_ranks, risk_scores
from tableleak.auditing.refits.running import Refitted
from tableleak.auditing.registry import PEOPLE, ViewName
from tableleak.auditing.runs import Run
from tableleak.io.origin import origin_of
from tableleak.io.sources import source_name
from tableleak.quality.result import mean_measures
from tableleak.schema import Table, Tables
from tableleak.schema.datasets import LONE
from tableleak.stats.intervals import z_score
from tableleak.stats.permutation import PERMUTATIONS

Ledgers = Mapping[ViewName, Ledger]


def assess(
    run: Run, ours: Ledgers, refits: Refitted | None, theirs: Ledgers, confidence: float
) -> Assessment:
    """Join what was found of the release of `run`, in `ours`, with what refits showed."""
    tables = {}
    for name in run.real:
        own = _table(run, name, ours.get(name), refits, theirs.get(name), confidence)
        tables[name] = _decided(own, _findings(ours.get(name), theirs.get(name)))
    across, attacks = _findings(ours.get(PEOPLE), theirs.get(PEOPLE)), {}
    if people := (theirs if refits else ours).get(PEOPLE):
        attacks, scored = people.attacks, refits.runs[0] if refits else run
        sheet = mean_ranks(people.scores) if refits and people.scores else people.sheet
        if sheet is not None and run.explain:
            tables = _with_people(tables, sheet, scored)
    whole = tables[LONE] if LONE in tables else _joined(tables, run.release.lookups)
    first, second = (whole.attacks, attacks) if LONE in tables else (attacks, whole.attacks)
    if refits and whole.refits:
        whole = replace(whole, refits=replace(whole.refits, people=refits.plan.train.people))
    return _decided(replace(whole, attacks=first | second), [*whole.findings, *across])


def _findings(ours: Ledger | None, theirs: Ledger | None) -> list[Finding]:
    of_refits = [replace(finding, of_refits=True) for finding in theirs.findings] if theirs else []
    return [*of_refits, *(ours.findings if ours else ())]


def _table(
    run: Run,
    name: str,
    ours: Ledger | None,
    refits: Refitted | None,
    theirs: Ledger | None,
    confidence: float,
) -> Assessment:
    """Return one table's figures. Its attacks are the refits', and its copies the release's."""
    attacked, matched = theirs or ours, ours or theirs
    assert attacked and matched
    tables = (refits.runs[0] if refits and not ours else run).release.tables[name]
    real, sheet, summary = run.real[name], matched.sheet, None
    if refits and theirs:
        real = refits.plan.real[name]
        people, pending = len(real.pool.first_rows), Verdict.INCONCLUSIVE
        counts = theirs.copies, theirs.copied_values
        release = pending if ours else None
        summary = Refits(refits.generator, len(refits.runs), people, pending, *counts, release)
        summary = replace(summary, is_ours=refits.is_ours)
        if run.explain and theirs.scores and theirs.traces:
            risks = risk_scores(theirs.scores, refits.plan.train.person[name], real.order)
            copies = ["train_row", "synthetic_row", "copy"]
            sheet = risks if sheet is None else sheet[copies].merge(risks, how="right")
    return Assessment(
        verdict=Verdict.INCONCLUSIVE,
        attacks=attacked.attacks,
        copies=matched.copies,
        copied_values=matched.copied_values,
        explanation=attacked.explanation,
        rows_needed=None,
        inputs={role: _input(table) for role, table in run.release.tables[name].items()},
        settings=_settings(real, tables, attacked, confidence),
        refits=summary,
        likeness=matched.likeness,
        scores=sheet,
        schema=tables.schema,
        counters=sorted(row_counters(tables)),
    )


def _with_people(
    tables: Mapping[str, Assessment], sheet: pd.DataFrame, run: Run
) -> dict[str, Assessment]:
    """Add to each training row's scores those of its person, which `sheet` has by number."""
    joined = {}
    for name, person in real_people(run).items():
        found, rows = tables[name], np.argsort(run.real[name].order)
        if found.scores is not None:
            own = sheet.reindex(person[rows[: len(found.scores)]]).reset_index(drop=True)
            found = replace(found, scores=found.scores.join(own))
        joined[name] = found
    return joined


def _joined(tables: Mapping[str, Assessment], lookups: list[str]) -> Assessment:
    """Return one assessment of several linked tables."""
    first, settings = next(iter(tables.values())), {t: own.settings for t, own in tables.items()}
    sheets = {name: found.scores for name, found in tables.items() if found.scores is not None}
    sheet = pd.concat(sheets, names=["table"]).reset_index(0) if sheets else None
    return Assessment(
        verdict=Verdict.INCONCLUSIVE,
        findings=[replace(f, table=name) for name, own in tables.items() for f in own.findings],
        attacks={f"{t}/{n}": each for t, own in tables.items() for n, each in own.attacks.items()},
        copies={},
        copied_values={},
        explanation=Explanation(),
        rows_needed=None,
        inputs={role: _joined_input(tables, role) for role in first.inputs},
        settings=replace(
            first.settings,
            real_rows=sum(own.real_rows for own in settings.values()),
            attacked_rows=sum(own.attacked_rows for own in settings.values()),
            reading={},
            known=[f"{t}.{column}" for t, own in settings.items() for column in own.known],
            sensitive=[f"{t}.{column}" for t, own in settings.items() for column in own.sensitive],
            assumed=[*dict.fromkeys(each for own in settings.values() for each in own.assumed)],
        ),
        lookups=lookups,
        refits=first.refits and replace(first.refits, copies={}, copied_values={}),
        likeness=mean_measures([found.likeness for found in tables.values()]),
        scores=None if sheet is None else sheet.reset_index(drop=True),
        tables={name: replace(found, scores=None) for name, found in tables.items()},
    )


def _decided(found: Assessment, findings: list[Finding]) -> Assessment:
    found = with_findings(found, findings)
    return replace(found, rows_needed=None if found.refits else _people_needed(found))


def _people_needed(found: Assessment) -> int | None:
    """Return how many people a side let nine honest releases in ten pass, if more would help."""
    findings, tolerance = found.findings, found.settings.tolerance
    ran = [attack for attack in found.attacks.values() if attack.auc]
    is_short = any(f.code in BOUNDED and f.standing is Standing.UNCLEAR for f in findings)
    trust = holdout_trust([f.code for f in findings if f.standing is not Standing.WITHIN])
    if not is_short or trust is not Trust.FULLY or not ran:
        return None
    if any(f.is_signal or f.standing is Standing.PAST for f in findings):
        return None  # A signal does not go away with more people.
    # An AUC's variance is about 1 / (5 n). Its bound takes 2 errors, and bad luck some more.
    for_auc = ((2 + z_score(1 - 0.1 / len(ran))) / tolerance.auc) ** 2 / 5
    for_tpr = 0.45 / (tolerance.tpr - 0.01) ** 2 + 25 / (tolerance.tpr - 0.01)
    smaller = min(max(each.members for each in ran), max(each.others for each in ran))
    needed = max(for_auc, for_tpr, 1.5 * smaller)
    step = 10 ** (int(math.log10(needed)) - 1)
    return int(math.ceil(needed / step) * step)


def _settings(real: RealRows, tables: Tables, ledger: Ledger, confidence: float) -> AuditSettings:
    policy, scores = read_policy(real.options.get("policy")), ledger.scores
    is_set_aside = scores is not None and scores.aside.any()
    return AuditSettings(
        seed=int(real.seed),
        tolerance=real.tolerance,
        alpha=ALPHA,
        permutations=PERMUTATIONS,
        group=tables.group,
        reference="given" if real.has_reference else "set aside" if is_set_aside else "none",
        real_rows=len(real.pool),
        attacked_rows=len(scores.pool) // scores.runs if scores else 0,
        reading={k: str(value) for k, value in asdict(tables.reading).items() if value},
        confidence=confidence,
        policy=policy.name,
        title=policy.title,
        author=policy.author,
        usual_attacks=[*ATTACKS],
        **real.knowledge._asdict(),
    )


def _input(table: Table) -> Input:
    origin, name = origin_of(table.raw), source_name(table.source)
    return Input(len(table), table.fingerprint, origin.encoding, list(origin.extras), name)


def _joined_input(tables: Mapping[str, Assessment], role: str) -> Input:
    """Return all rows of one part, with a fingerprint of its tables' fingerprints."""
    inputs = [tables[name].inputs[role] for name in sorted(tables)]
    digest = hashlib.sha256("".join(each.sha256 for each in inputs).encode()).hexdigest()
    names = ", ".join(each.name for each in inputs if each.name)
    return Input(sum(each.rows for each in inputs), digest, name=names or None)
