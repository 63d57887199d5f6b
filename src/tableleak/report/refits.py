"""What refits showed of a generator, and what of the release that was given."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace

from tableleak.auditing import Code, Finding, Standing, Verdict
from tableleak.auditing.figures import Assessment, Explanation, Refits
from tableleak.auditing.findings import BOUNDED
from tableleak.report.explained import CheckReport
from tableleak.report.messages import Account, Message, Topic
from tableleak.report.verdict import explain_verdict
from tableleak.report.words import in_columns, named

_OF_THE_GENERATOR = {
    Verdict.PASS: "kept within the tolerance",
    Verdict.LEAK: "leaks",
    Verdict.INCONCLUSIVE: "could be neither cleared nor shown to leak",
}
_OF_THE_RELEASE = {
    Verdict.PASS: (
        "The release shows no leak of its own, and is no closer to its training rows than the "
        "refits' releases are to theirs."
    ),
    Verdict.LEAK: "The release itself leaks.",
    Verdict.INCONCLUSIVE: "The refits cannot speak for the release that was given.",
    None: "No release was given, so this is a verdict on the generator and on no particular table.",
}


def explain_refits(found: Assessment, checks: Sequence[CheckReport]) -> Account:
    """Tell of the generator and of the release, first of the one that settles the verdict."""
    refits = found.refits
    assert refits
    parts = [
        (refits.verdict, _of_generator(found, refits, [c for c in checks if c.of_refits])),
        (
            refits.release or found.verdict,
            _of_release(found, refits, [c for c in checks if not c.of_refits]),
        ),
    ]
    parts.sort(key=lambda part: part[0] is not found.verdict)
    advised = (
        own for verdict, own in parts if verdict is not Verdict.PASS or verdict is found.verdict
    )
    why = (message for _, account in parts for message in account.why)
    return Account.of(why, (message for account in advised for message in account.next_steps))


def _heading(text: str, verdict: Verdict | None) -> Message:
    return Message(text, Topic.UNDECIDED if verdict is Verdict.INCONCLUSIVE else Topic.OTHER)


def _of_generator(found: Assessment, refits: Refits, checks: Sequence[CheckReport]) -> Account:
    generator = replace(
        found,
        verdict=refits.verdict,
        findings=[finding for finding in found.findings if finding.of_refits],
        copies=refits.copies,
        copied_values=refits.copied_values,
    )
    why, next_steps = explain_verdict(generator, checks)
    told = (
        f"The generator {_OF_THE_GENERATOR[refits.verdict]} in {refits.count} refits, each on four "
        f"fifths of {refits.people:,} {'people' if found.settings.group else 'different rows'}."
    )
    more = _more_refits(generator, refits.count)
    return Account.of([_heading(told, refits.verdict), *why], [*next_steps, *more])


def _of_release(found: Assessment, refits: Refits, checks: Sequence[CheckReport]) -> Account:
    heading = _heading(_OF_THE_RELEASE[refits.release], refits.release)
    if refits.is_ours and refits.release is Verdict.PASS:
        heading = Message("The table shows no leak of its own, and was made as the refits' were.")
    if refits.release is None and found.verdict is Verdict.PASS:
        advice = "Pass the table that you will release with --synthetic, to judge it too."
        return Account.of([heading], [advice])
    if refits.release is None or refits.release is Verdict.PASS:
        return Account([heading], [])
    ours = [finding for finding in found.findings if not finding.of_refits]
    release = replace(
        found, verdict=refits.release, findings=ours, explanation=Explanation(), refits=None
    )
    why, next_steps = explain_verdict(release, checks)
    doubts = [_not_its_own(finding) for finding in ours if finding.code is Code.PROVENANCE]
    remedies = [_SAME_GENERATOR] if doubts else []
    return Account.of([heading, *doubts, *why], [*remedies, *next_steps])


_NOT_MADE = "So this generator does not seem to have made it."
_SAME_GENERATOR = (
    "Pass the generator that made this release, with the same settings and all later steps."
)


def _not_its_own(finding: Finding) -> str:
    if finding.concerns == "blank":
        return f"The release has values in {named(finding.columns)}, and the refits have none."
    if finding.concerns == "histories":
        return "The release joins its rows into people, and the refits' releases do not."
    where = in_columns(finding.columns)
    if finding.concerns == "unlike":
        return f"The release is unlike the refits' releases{where}. {_NOT_MADE}"
    how = {
        "copies": f"it has more copies{where}",
        "margins": f"it repeats their counts more exactly{where}",
        "columns": f"it repeats their values{where}",
        "group": f"it lies nearer to a group of people{where}",
    }.get(finding.concerns, f"the {finding.concerns} attack scores them higher")
    return (
        "The release is closer to its training rows than the refits' releases are to theirs: "
        f"{how}. {_NOT_MADE}"
    )


def _more_refits(found: Assessment, count: int) -> Iterator[Message]:
    """Yield how many refits would narrow the open bounds enough, if their estimates are within."""
    unclear = [f for f in found.findings if f.standing is not Standing.WITHIN]
    room = [(f.margin or 0) - f.excess(f.estimate.value) for f in unclear]
    is_wide = all(f.code in BOUNDED and f.p is not None for f in unclear)
    if not unclear or not is_wide or min(room) <= 0:
        return
    informed = [name for name, attack in found.attacks.items() if not attack.has_auc_limit]
    if any(f.is_significant and f.concerns not in informed for f in unclear):
        return
    widths = (f.reach - f.excess(f.estimate.value) for f in unclear)
    factor = min(4.0, max(2.0, *((w / r) ** 2 for w, r in zip(widths, room, strict=True))))
    told = (
        f"Audit once more with --refits {math.ceil(factor * count)}, which narrows the "
        "bounds. Do not try until it passes: such a pass would be luck."
    )
    yield Message(told, Topic.MORE_EVIDENCE)
