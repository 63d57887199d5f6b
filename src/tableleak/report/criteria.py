"""Singling out, linkability and inference, each as a sentence that counts people."""

from collections.abc import Iterable

from tableleak.auditing.criteria.methods import DISCO
from tableleak.auditing.findings import Code, Finding, Standing
from tableleak.report.messages import Message, Topic
from tableleak.report.words import named, percent, points

SCOPE = (
    "For the three criteria we measure the gap to people whom the generator never saw. The Article "
    "29 Working Party's inference is wider: it also covers what the release reveals of anybody."
)
_ORDER = (Standing.PAST, Standing.UNCLEAR, Standing.WITHIN)


def worst(findings: Iterable[Finding]) -> Finding | None:
    """Return the finding that says most against a release. A part of the people must stand out."""

    def rank(f: Finding) -> tuple[int, bool, bool, float]:
        is_part = f.margin is None
        return _ORDER.index(f.standing), is_part, not f.is_significant, -f.estimate.low

    return min(findings, key=rank, default=None)


def sentence(finding: Finding) -> str:
    """Return what one method achieved for people in the training data, and for others."""
    hits, members, _, _ = finding.hits
    some = f"{hits:,} of the {members:,} people in the training data"
    if finding.code is Code.SINGLING_OUT:
        columns = named(finding.columns, 6) if finding.columns else "the known columns"
        told = f"Some people are the only one with their values in {columns}. The release shows "
        told += "such values for " + some + (" who are like that" if finding.group else "")
    elif finding.code is Code.LINKABILITY:
        told = (
            "An attacker can try to join what they know of a person to the rest of that person's "
            f"record. With the release, that works for {some}"
        )
    else:
        if finding.concerns == DISCO:
            some += " for whom it gives only one answer"
        elif finding.group:
            some += f" in the group {finding.group!r}"
        told = (
            f"An attacker can use the release to guess a person's {finding.columns[0]!r}. The "
            f"guess is right for {some}"
        )
    return f"{told}. {_comparison(finding)}"


def _comparison(finding: Finding) -> str:
    """Return both rates and their gap, rounded so that they add up as they are printed."""
    gap, rate = finding.estimate, finding.hits.members_hit / max(finding.hits.members, 1)
    digits = 2 if max(rate, rate - gap.value) < 0.01 else 1
    # Over refits the counts are rounded means, so the others' rate is taken from the gap.
    ours, theirs = (round(100 * min(max(x, 0), 1), digits) for x in (rate, rate - gap.value))
    low, high = min(100 * gap.low, ours - theirs), max(100 * gap.high, ours - theirs)
    told = (
        f"That is {ours:.{digits}f}%, against {theirs:.{digits}f}% of people whom the generator "
        f"never saw: a gap of {ours - theirs:z.{digits}f} points (likely {low:z.{digits}f} to "
        f"{high:z.{digits}f})"
    )
    if finding.code is Code.INFERENCE and ours > theirs:
        told += f", or {percent((ours - theirs) / (100 - theirs))} of what was left to gain"
    return told + "."


def reason(finding: Finding) -> Message:
    """Return the sentence with its criterion and its tolerance, as a reason for a verdict."""
    limit = finding.limit
    if finding.standing is not Standing.PAST:
        limit += finding.margin or 0
    told = (
        f"{finding.code.capitalize()}: {sentence(finding)} The tolerance is {points(limit)} points."
    )
    return Message(told, Topic.CRITERION)
