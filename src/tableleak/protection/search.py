"""Which setting to release, such that trying several does not bring a pass by luck.

A ladder is tested in its fixed order, strongest first, and a weaker setting is taken only if it and
every one before it passed. A lucky pass then needs luck at one particular setting, the first that
is past the tolerance, so it is no likelier than in a single audit (a fixed-sequence test).

An audit that merely cannot tell is never a reason to try again, in either direction. Only evidence
of a leak at the top of a ladder leads on to a stronger ladder. The untouched release and each
ladder are chances all the same, so they share out one risk of 5% that a bound is wrong.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from enum import IntEnum
from typing import Generic, TypeVar

from tableleak.auditing import Assessment, Verdict
from tableleak.auditing.options import CONFIDENCE

T = TypeVar("T")

RISK = 0.05
_FIRST_LADDER = 0.015  # of that risk after an untouched release, since most repairs end there


class Grade(IntEnum):
    LEAK = 0
    SIGNS = 1
    """Inconclusive, with signs of a leak that a stronger setting could remove."""
    QUIET = 2
    """Inconclusive for want of rows, or of a holdout that can be trusted."""
    PASS = 3


def confidence(ladders: Sequence[Sequence[T]], setting: T, has_untouched: bool = True) -> float:
    """Return the confidence that a pass needs. What is tried first needs that of any audit."""
    risks = [1 - CONFIDENCE, _FIRST_LADDER] if has_untouched else [1 - CONFIDENCE]
    chances = [[setting], *ladders] if has_untouched else ladders
    place = max(place for place, ladder in enumerate(chances) if setting in ladder)
    if place < len(risks):
        return 1 - risks[place]
    return 1 - (RISK - sum(risks)) / (len(chances) - len(risks))


def grade(found: Assessment) -> Grade:
    if found.verdict is not Verdict.INCONCLUSIVE:
        return Grade.PASS if found.verdict is Verdict.PASS else Grade.LEAK
    return Grade.SIGNS if any(finding.is_signal for finding in found.findings) else Grade.QUIET


@dataclass(frozen=True)
class Search(Generic[T]):
    """Every audit in the order of testing, and the setting to release unless it leaks."""

    audits: dict[T, Assessment]
    chosen: T

    @property
    def audit(self) -> Assessment:
        return self.audits[self.chosen]

    @property
    def final(self) -> int:
        return list(self.audits).index(self.chosen)


def search(
    ladders: Sequence[Sequence[T]],
    judge: Callable[[T, float], Assessment],
    untouched: T | None = None,
    *,
    heeds_signs: bool = True,
) -> Search[T]:
    """Find the weakest setting that passes. `judge` audits one at a one-sided confidence.

    The ladders are ever stronger, and each runs from strong to weak. An `untouched` setting is
    tried before them, and kept if it passes. Unless the search `heeds_signs`, only a leak leads to
    a stronger ladder.
    """
    audits: dict[T, Assessment] = {}

    def test(setting: T) -> Grade:
        audits[setting] = judge(setting, confidence(ladders, setting, untouched is not None))
        found = grade(audits[setting])
        return Grade.QUIET if found is Grade.SIGNS and not heeds_signs else found

    if untouched is not None and (test(untouched) is Grade.PASS or not ladders):
        return Search(audits, untouched)
    return Search(audits, choose(ladders, test))


def choose(ladders: Sequence[Sequence[T]], test: Callable[[T], Grade]) -> T:
    """Return the setting to release or, if even the strongest leaks, that one."""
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
