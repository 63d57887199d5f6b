"""One verdict over several views of the same people: each table's rows, and whole people."""

import hashlib
from collections.abc import Iterable, Mapping
from dataclasses import replace

import pandas as pd

from tableleak.auditing.figures import Assessment, AttackResult, Explanation, Input
from tableleak.auditing.findings import CRITERIA, SEARCHES, SUSPECT, Code, Finding, decide
from tableleak.auditing.limits import at_confidence, people_needed
from tableleak.auditing.people import examine_people
from tableleak.auditing.pool import Pool
from tableleak.auditing.release import ReleaseAudit
from tableleak.quality.likeness import mean_likeness
from tableleak.schema import Tables
from tableleak.schema.linked import LinkedTables
from tableleak.stats.intervals import Estimate


def history_keys(tables: Tables, pool: Pool) -> pd.Series | None:
    """Return each synthetic row's person, if the release names them and people have histories."""
    if tables.group is None or len(pool.first_rows) == len(pool):
        return None
    key = tables.find(tables.group, "--group")
    is_keyed = key.left_out is None and "synthetic" in key.names
    return tables["synthetic"].frame[key.names["synthetic"]] if is_keyed else None


def assess_histories(audit: ReleaseAudit, confidence: float) -> Assessment:
    """Judge one table's rows, and its people as wholes."""
    found = among_views(audit.assess(confidence), audit.views)
    made = history_keys(audit.tables, audit.pool)
    assert made is not None
    tested = examine_people({"": audit}, {"": made})
    own = at_confidence(_shared(tested.findings, audit.views), confidence)
    found = replace(
        found,
        attacks=found.attacks | _shared_attacks(tested.attacks, audit.views),
        scores=None if found.scores is None else found.scores.join(tested.scores[""]),
    )
    return _decided(found, [*found.findings, *own])


def assess_linked(
    linked: LinkedTables, audits: Mapping[str, ReleaseAudit], confidence: float
) -> Assessment:
    """Judge each table, and the people across all of them."""
    release = linked.joined["synthetic"]
    tables = {name: among_views(a.assess(confidence), a.views) for name, a in audits.items()}
    views, findings, attacks = next(iter(audits.values())).views, [], {}
    for name, broken in release.broken.items():
        for code, count in zip((Code.ORPHANS, Code.REPEATED_KEYS), broken, strict=True):
            found = Finding(code, Estimate(count, count, count), margin=None, concerns=name)
            findings += [found] * bool(count)
    if all(audit.pool.has_holdout for audit in audits.values()):
        tested = examine_people(audits, release.people)
        findings += at_confidence(_shared(tested.findings, views), confidence)
        attacks = _shared_attacks(tested.attacks, views)
        for name, own in tables.items():
            if own.scores is not None:
                tables[name] = replace(own, scores=own.scores.join(tested.scores[name]))
    return join_tables(tables, findings, attacks, linked.lookups)


def join_tables(
    tables: Mapping[str, Assessment],
    across: Iterable[Finding],
    of_people: Mapping[str, AttackResult],
    lookups: list[str],
) -> Assessment:
    """Return one assessment of several tables, with what was found `across` them."""
    first = next(iter(tables.values()))
    findings = [replace(f, table=name) for name, found in tables.items() for f in found.findings]
    attacks = {
        f"{t}/{name}": each for t, found in tables.items() for name, each in found.attacks.items()
    }
    sheets = {name: found.scores for name, found in tables.items() if found.scores is not None}
    whole = replace(
        first,
        attacks={**of_people, **attacks},
        copies={},
        copied_values={},
        explanation=Explanation(),
        inputs={role: _input(tables, role) for role in first.inputs},
        settings=replace(
            first.settings,
            real_rows=sum(found.settings.real_rows for found in tables.values()),
            attacked_rows=sum(found.settings.attacked_rows for found in tables.values()),
            reading={},
            known=[f"{t}.{c}" for t, found in tables.items() for c in found.settings.known],
            sensitive=[f"{t}.{c}" for t, found in tables.items() for c in found.settings.sensitive],
            assumed=[
                *dict.fromkeys(a for found in tables.values() for a in found.settings.assumed)
            ],
        ),
        scores=pd.concat(sheets, names=["table"]).reset_index(0).reset_index(drop=True)
        if sheets
        else None,
        likeness=mean_likeness([found.likeness for found in tables.values()]),
        schema=(),
        parts={name: replace(found, scores=None) for name, found in tables.items()},
        lookups=lookups,
    )
    return _decided(whole, [*findings, *across])


def _input(tables: Mapping[str, Assessment], role: str) -> Input:
    """Return all rows of one part, with a fingerprint of its tables' fingerprints."""
    inputs = [tables[name].inputs[role] for name in sorted(tables)]
    digest = hashlib.sha256("".join(each.sha256 for each in inputs).encode()).hexdigest()
    names = ", ".join(each.name for each in inputs if each.name)
    return Input(sum(each.rows for each in inputs), digest, name=names or None)


def _adjusted(p: float | None, views: int) -> float | None:
    return None if p is None else min(1.0, p * views)


def _shared(findings: Iterable[Finding], views: int) -> list[Finding]:
    """Adjust one view's findings for all views. A search's find may then be suspect no more."""
    adjusted = (replace(finding, p=_adjusted(finding.p, views)) for finding in findings)
    kept = (f for f in adjusted if f.code not in SEARCHES or (f.p or 0) <= SUSPECT)
    return [
        replace(f, margin=None) if f.code in CRITERIA and f.group and (f.p or 0) > SUSPECT else f
        for f in kept
    ]


def _shared_attacks(attacks: Mapping[str, AttackResult], views: int) -> dict[str, AttackResult]:
    return {
        name: replace(a, auc_p=_adjusted(a.auc_p, views), tail_p=_adjusted(a.tail_p, views))
        for name, a in attacks.items()
    }


def among_views(found: Assessment, views: int) -> Assessment:
    """Return one view's assessment, with every p-value adjusted for all views."""
    copies, values = (
        {name: replace(count, p=_adjusted(count.p, views)) for name, count in counts.items()}
        for counts in (found.copies, found.copied_values)
    )
    findings = _shared(found.findings, views)
    groups = {("".join(f.columns), f.group) for f in findings if f.code is Code.GROUP}
    exposed = [each for each in found.explanation.subgroups if (each.column, each.group) in groups]
    found = replace(
        found,
        attacks=_shared_attacks(found.attacks, views),
        copies=copies,
        copied_values=values,
        explanation=replace(found.explanation, subgroups=exposed),
    )
    return _decided(found, findings)


def _decided(found: Assessment, findings: list[Finding]) -> Assessment:
    ran = [attack for attack in found.attacks.values() if attack.auc]
    smaller = min(max((a.members for a in ran), default=0), max((a.others for a in ran), default=0))
    needed = people_needed(findings, smaller, found.settings.tolerance, len(ran))
    return replace(found, verdict=decide(findings), findings=findings, rows_needed=needed)
