"""The words for an audit of linked tables."""

from collections.abc import Iterator, Mapping
from dataclasses import replace

from tableleak.auditing import Code, Verdict
from tableleak.auditing.figures import A, Assessment, with_findings
from tableleak.report import words
from tableleak.report.explained import CheckReport, Explained
from tableleak.report.messages import Account, Message, Topic, without
from tableleak.report.refits import explain_refits
from tableleak.report.verdict import explain_verdict

_NO_REPAIR = "Train the generator to overfit less. Linked tables cannot be repaired as a whole."
_MOST_REASONS = 2  # of each view, for a leak


def whole_people(found: A) -> A:
    """Return the part of a result that is about people across all tables."""
    findings = [
        finding
        for finding in found.findings
        if not finding.table and finding.code is not Code.EPSILON
    ]
    attacks = {name: attack for name, attack in found.attacks.items() if "/" not in name}
    return with_findings(replace(found, attacks=attacks), findings)


def describe_links(found: Assessment) -> Iterator[CheckReport]:
    """Yield what was left out, and which links of the release are broken. None blocks a pass."""
    for name in found.lookups:
        yield CheckReport(
            "lookup", True, f"The table {name!r} belongs to nobody, and was left out."
        )
    for finding in found.findings:
        rows = words.counted(int(finding.estimate.value), "row")
        told = {
            Code.ORPHANS: f"has orphans: {rows} whose key matches nothing",
            Code.REPEATED_KEYS: f"has repeated keys, in {rows}",
        }.get(finding.code)
        if told:
            message = f"The release's table {finding.table!r} {told}. They were audited too."
            yield CheckReport(finding.code.value, True, message)


def explain_linked(found: Assessment, tables: Mapping[str, Explained]) -> Account:
    """Tell of the views whose verdict is the whole's."""
    explain = explain_refits if found.refits else explain_verdict
    if found.verdict is Verdict.PASS:
        scope = f"This holds for {_listed(list(tables))}, and for people across them."
        account = explain(found, [])
        return Account.of([scope, *account.why], account.next_steps)
    alike = {name: each for name, each in tables.items() if each.verdict is found.verdict}
    views = {f"In {name!r}: ": Account(each.why, each.next_steps) for name, each in alike.items()}
    people = whole_people(found)
    if people.findings and people.verdict is found.verdict:
        views = {"Across the tables: ": explain(people, []), **views}
    is_leak, why, next_steps = found.verdict is Verdict.LEAK, list[Message](), list[Message]()
    if is_leak and alike:
        why.append(Message(f"The leak shows in {_listed(list(alike))}."))
    # Each view has its own figure of the people that it needs, and the whole needs more than any.
    replaced = [Topic.TOO_FEW_PEOPLE] if found.rows_needed else []
    for lead, account in views.items():
        own = without(account.why, Topic.LOOSER_POLICY, *replaced)
        why += [message.after(lead) for message in own[: _MOST_REASONS if is_leak else None]]
        next_steps += without(account.next_steps, Topic.TOO_FEW_PEOPLE)
    if needed := found.rows_needed:
        told = f"There are too few people to tell: about {needed:,} are needed."
        why.insert(0, Message(told, Topic.TOO_FEW_PEOPLE))
        told = f"Audit again with about {needed:,} people in each part."
        next_steps.append(Message(told, Topic.TOO_FEW_PEOPLE))
    return Account.of(why, (_NO_REPAIR if m.topic is Topic.REPAIR else m for m in next_steps))


def _listed(names: list[str]) -> str:
    return f"the {'tables' if len(names) > 1 else 'table'} {', '.join(map(repr, names))}"


def overview(result: Explained) -> Iterator[list[str]]:
    """Yield a line for whole people and for each table: its verdict and its strongest figures."""
    for name, view in {"Whole people": whole_people(result), **result.tables}.items():
        aucs = {own: attack.auc.value for own, attack in view.attacks.items() if attack.auc}
        best = max(aucs, key=aucs.__getitem__, default=None)
        tpr = max((view.attacks[own].tpr_at_fpr["0.01"].value for own in aucs), default=0)
        figures = [f"{aucs[best]:.3f} ({best})", words.percent(tpr)] if best else ["-", "-"]
        copied = f"{view.copies['exact'].train_matched:,}" if view.copies else "-"
        yield [name, view.verdict.value, *figures, copied]


def notes(result: Explained) -> list[str]:
    """Return what else is worth knowing of the links and of each table."""
    told = [check.message for check in result.checks]
    for name, each in result.tables.items():
        own = [*words.input_notes(each, with_identifiers=False), *words.sample_note(each)]
        told += [f"In {name!r}: {line}" for line in own]
    return told
