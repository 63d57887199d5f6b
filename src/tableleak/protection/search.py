"""Which setting to release, such that trying several does not bring a pass by luck.

A ladder is tested in its fixed order, strongest first, and a weaker setting is taken only if it and
every one before it passed. A lucky pass then needs luck at one particular setting, the first that
is past the tolerance, so it is no likelier than in a single audit (a fixed-sequence test).

An audit that merely cannot tell is never a reason to try again, in either direction. Only evidence
of a leak at the top of a ladder leads on to a stronger ladder. That is a second chance all the
same, so there a pass must hold at 99.5% confidence, and adds little to the audit's own 5%.
"""

from collections.abc import Callable, Sequence
from enum import IntEnum
from typing import TypeVar

from tableleak.auditing import Assessment, Code, Standing, Verdict

T = TypeVar("T")

LATER_CONFIDENCE = 0.995
"""The confidence that a pass needs on every ladder but the first."""


class Grade(IntEnum):
    LEAK = 0
    SIGNS = 1
    """Inconclusive, with signs of a leak that a stronger setting could remove."""
    QUIET = 2
    """Inconclusive for want of rows, or of a holdout that can be trusted."""
    PASS = 3


def grade(found: Assessment) -> Grade:
    if found.verdict is not Verdict.INCONCLUSIVE:
        return Grade.PASS if found.verdict is Verdict.PASS else Grade.LEAK
    for finding in found.findings:
        is_over = finding.p is not None and finding.estimate.low > finding.limit
        is_copied = finding.code is Code.LONE_COPIES and finding.standing is Standing.UNCLEAR
        if finding.is_significant or is_over or is_copied:
            return Grade.SIGNS
    return Grade.QUIET


def choose(ladders: Sequence[Sequence[T]], test: Callable[[T], Grade]) -> T:
    """The setting to release or, if even the strongest leaks, that one."""
    doubtful = []
    for top, *weaker in ladders:
        found = test(top)
        if found is Grade.QUIET:
            return top
        if found is Grade.PASS:
            for setting in weaker:
                if test(setting) is not Grade.PASS:
                    break
                top = setting
            return top
        doubtful += [top] if found is Grade.SIGNS else []
    # Signs that outlast every setting are not the repair's doing, so more noise would only cost.
    return doubtful[0] if found is Grade.SIGNS else top
