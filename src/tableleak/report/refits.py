"""What refits showed of a generator, and what of the release that was given."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace

from tableleak.auditing import Code, Finding, Standing, Verdict
from tableleak.auditing.figures import Explanation, Figures, Refits
from tableleak.auditing.limits import BOUNDED
from tableleak.auditing.options import INFORMED
from tableleak.report.checks import Check
from tableleak.report.verdict import explain_verdict
from tableleak.report.words import named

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


def explain_refits(found: Figures, checks: Sequence[Check]) -> tuple[list[str], list[str]]:
    """Return the reasons and the advice: first of the part that settles the verdict."""
    refits = found.refits
    assert refits
    theirs, ours = ([f for f in found.findings if f.of_refits is side] for side in (True, False))
    generator = replace(
        found,
        verdict=refits.verdict,
        findings=theirs,
        copies=refits.copies,
        copied_values=refits.copied_values,
    )
    reasons, advice = explain_verdict(generator, [check for check in checks if check.of_refits])
    told = (
        f"The generator {_OF_THE_GENERATOR[refits.verdict]} in {refits.count} refits, each on four "
        f"fifths of {refits.people:,} {'people' if found.settings.group else 'different rows'}."
    )
    parts = [(refits.verdict, [told, *reasons], [*advice, *_more_refits(refits, theirs)])]
    reasons, advice = [_OF_THE_RELEASE[refits.release]], []
    if refits.release is None and found.verdict is Verdict.PASS:
        advice.append("Pass the table that you will release with --synthetic, to judge it too.")
    elif refits.release not in (None, Verdict.PASS):
        release = replace(
            found, verdict=refits.release, findings=ours, explanation=Explanation(), refits=None
        )
        own = explain_verdict(release, [check for check in checks if not check.of_refits])
        doubts = [_not_its_own(finding) for finding in ours if finding.code is Code.PROVENANCE]
        reasons += [*doubts, *own[0]]
        advice += [*[_SAME_GENERATOR] * bool(doubts), *own[1]]
    parts.append((refits.release or found.verdict, reasons, advice))
    parts.sort(key=lambda part: part[0] is not found.verdict)
    remedies = (
        line
        for verdict, _, lines in parts
        if verdict is not Verdict.PASS or verdict is found.verdict
        for line in lines
    )
    return [line for _, lines, _ in parts for line in lines], [*dict.fromkeys(remedies)]


_NOT_MADE = "So this generator does not seem to have made it."
_SAME_GENERATOR = (
    "Pass the generator that made this release, with the same settings and all later steps."
)


def _not_its_own(finding: Finding) -> str:
    if finding.concerns == "blank":
        return f"The release has values in {named(finding.columns)}, and the refits have none."
    if finding.concerns == "histories":
        return "The release joins its rows into people, and the refits' releases do not."
    where = f" in {named(finding.columns)}" * bool(finding.columns)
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


def _more_refits(refits: Refits, findings: Sequence[Finding]) -> Iterator[str]:
    """Yield how many refits would narrow the open bounds enough, if their estimates are within."""
    unclear = [f for f in findings if f.standing is not Standing.WITHIN]
    room = [(f.margin or 0) - f.excess(f.estimate.value) for f in unclear]
    is_wide = all(f.code in BOUNDED and f.p is not None for f in unclear)
    if not unclear or not is_wide or min(room) <= 0:
        return
    if any(f.is_significant and f.concerns != INFORMED for f in unclear):
        return
    widths = (f.reach - f.excess(f.estimate.value) for f in unclear)
    factor = min(4.0, max(2.0, *((w / r) ** 2 for w, r in zip(widths, room, strict=True))))
    yield (
        f"Audit once more with --refits {math.ceil(factor * refits.count)}, which narrows the "
        "bounds. Do not try until it passes: such a pass would be luck."
    )
