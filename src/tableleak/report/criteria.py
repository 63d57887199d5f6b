"""Singling out, linkability and inference, each as a sentence that counts people."""

from collections.abc import Iterable

from tableleak.auditing.criteria.methods import CAP, DISCO, MODEL
from tableleak.auditing.findings import Code, Finding, Standing
from tableleak.report.messages import Message, Topic
from tableleak.report.words import interval, percent, points

_HOW = {CAP: "a lookup", DISCO: "a lookup", MODEL: "a fitted model"}
_ORDER = (Standing.PAST, Standing.UNCLEAR, Standing.WITHIN)


def worst(findings: Iterable[Finding]) -> Finding | None:
    """Return the finding that says most against a release. A part of the people must stand out."""

    def rank(f: Finding) -> tuple[int, bool, bool, float]:
        is_part = f.margin is None
        return _ORDER.index(f.standing), is_part, not f.is_significant, -f.estimate.low

    return min(findings, key=rank, default=None)


def sentence(finding: Finding) -> str:
    """Return what one method achieved for people in the training data, and for others."""
    hits, members, false, others = finding.hits
    some = f"{hits:,} of {members:,} people in the training data"
    if finding.code is Code.SINGLING_OUT:
        whose = (
            " who are unique in the known columns" if finding.group else ", and nobody else has it"
        )
        told = f"The release has the combination of known values of {some}{whose}"
    elif finding.code is Code.LINKABILITY:
        told = f"For {some}, the known values lead to a row whose other values point back at them"
    else:
        if finding.concerns == DISCO:
            some += " whose known values lead to only one answer"
        elif finding.group:
            some += f" whose class is {finding.group!r}"
        told = f"For {some}, {_HOW[finding.concerns]} gets {finding.columns[0]!r} right"
    return (
        f"{told}. That is {percent(hits / max(members, 1))}, against "
        f"{percent(false / max(others, 1))} of people whom the generator never saw: a gap of "
        f"{points(finding.estimate.value)} points ({interval(finding.estimate, points)})."
    )


def reason(finding: Finding) -> Message:
    """Return the sentence with its criterion and its tolerance, as a reason for a verdict."""
    limit = finding.limit
    if finding.standing is not Standing.PAST:
        limit += finding.margin or 0
    told = (
        f"{finding.code.capitalize()}: {sentence(finding)} The tolerance is {points(limit)} points."
    )
    return Message(told, Topic.CRITERION)
