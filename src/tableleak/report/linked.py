"""The words for an audit of linked tables."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import TYPE_CHECKING

from tableleak.auditing import Code, Verdict
from tableleak.auditing.figures import F, Figures, with_findings
from tableleak.report import words
from tableleak.report.checks import Check
from tableleak.report.refits import explain_refits
from tableleak.report.verdict import explain_verdict

if TYPE_CHECKING:
    from tableleak.report.results import AuditResult

_NO_REPAIR = "Train the generator to overfit less. Linked tables cannot be repaired as a whole."


def whole_people(found: F) -> F:
    """Return the part of a result that is about people across all tables."""
    findings = [finding for finding in found.findings if not finding.table]
    attacks = {name: attack for name, attack in found.attacks.items() if "/" not in name}
    return with_findings(replace(found, attacks=attacks), findings)


def describe_links(found: Figures) -> Iterator[Check]:
    """Yield what was left out, and which links of the release are broken. None blocks a pass."""
    for name in found.lookups:
        yield Check("lookup", True, f"The table {name!r} belongs to nobody, and was left out.")
    for finding in found.findings:
        rows = words.counted(int(finding.estimate.value), "row")
        told = {
            Code.ORPHANS: f"has orphans: {rows} whose key matches nothing",
            Code.REPEATED_KEYS: f"has repeated keys, in {rows}",
        }.get(finding.code)
        if told:
            message = f"The release's table {finding.concerns!r} {told}. They were audited too."
            yield Check(finding.code.value, True, message)


def explain_linked(
    found: Figures, tables: Mapping[str, "AuditResult"]
) -> tuple[list[str], list[str]]:
    """Return the reasons and the advice, from the views whose verdict is the whole's."""
    explain = explain_refits if found.refits else explain_verdict
    if found.verdict is Verdict.PASS:
        reasons, advice = explain(found, [])
        return [
            f"This holds for {_listed(list(tables))}, and for people across them.",
            *reasons,
        ], advice
    alike = {name: each for name, each in tables.items() if each.verdict is found.verdict}
    reasons = [f"The leak shows in {_listed(list(alike))}."] * (
        found.verdict is Verdict.LEAK and bool(alike)
    )
    advice, told = list[str](), 2 if found.verdict is Verdict.LEAK else None
    people = whole_people(found)
    if people.attacks and people.verdict is found.verdict:
        own, advice = explain(people, [])
        reasons += [f"Across the tables: {line}" for line in own[:told]]
    for name, each in alike.items():
        reasons += [f"In {name!r}: {line}" for line in _own(each.reasons)[:told]]
        advice += each.advice
    if found.rows_needed:  # Each view has its own figure, and the whole needs more than any.
        reasons = [line for line in reasons if "There are too few" not in line]
        reasons.insert(
            0, f"There are too few people to tell: about {found.rows_needed:,} are needed."
        )
    advice = [line for line in advice if not line.startswith("Audit again with about")]
    if found.rows_needed:
        advice.append(f"Audit again with about {found.rows_needed:,} people in each part.")
    return reasons, [*dict.fromkeys(_NO_REPAIR if "tableleak protect" in x else x for x in advice)]


def _own(reasons: list[str]) -> list[str]:
    return [line for line in reasons if words.LOOSER not in line]


def _listed(names: list[str]) -> str:
    return f"the table{'s' * (len(names) > 1)} {', '.join(map(repr, names))}"


def overview(result: "AuditResult") -> Iterator[list[str]]:
    """Yield a line for whole people and for each table: its verdict and its strongest figures."""
    for name, view in {"Whole people": whole_people(result), **result.tables}.items():
        aucs = {own: attack.auc.value for own, attack in view.attacks.items() if attack.auc}
        best = max(aucs, key=aucs.__getitem__, default=None)
        tpr = max((view.attacks[own].tpr_at_fpr["0.01"].value for own in aucs), default=0)
        figures = [f"{aucs[best]:.3f} ({best})", words.percent(tpr)] if best else ["-", "-"]
        copied = f"{view.copies['exact'].train_matched:,}" if view.copies else "-"
        yield [name, view.verdict.value, *figures, copied]


def notes(result: "AuditResult") -> list[str]:
    """Return what else is worth knowing of the links and of each table."""
    told = [check.message for check in result.checks]
    for name, each in result.tables.items():
        own = [*words.input_notes(each), *words.sample_note(each)]
        told += [f"In {name!r}: {line}" for line in own if "(identifier)" not in line]
    return told
