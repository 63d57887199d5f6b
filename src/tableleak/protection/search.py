"""Which setting to release, such that trying several does not bring a pass by luck.

A ladder is tested in its fixed order, strongest first, and a weaker setting is taken only if it and
every one before it passed. A lucky pass then needs luck at one particular setting, the first that
is past the tolerance, so it is no likelier than in a single audit (a fixed-sequence test).

An audit that merely cannot tell is never a reason to try again, in either direction. Only evidence
of a leak at the top of a ladder leads on to a stronger ladder. That is a second chance all the
same, so there a pass must hold at 99.5% confidence, and adds little to the audit's own 5%.
"""

from collections.abc import Callable, Sequence
from dataclasses import replace
from enum import IntEnum
from typing import TypeVar

from tableleak.auditing import AuditResult, Verdict
from tableleak.auditing.findings import unexplained_copies
from tableleak.auditing.verdict import holdout_is_sound
from tableleak.stats.intervals import z_score

T = TypeVar("T")

WIDENING = z_score(0.99) / z_score(0.9)
"""From a one-sided 95% bound to a one-sided 99.5% bound."""


class Grade(IntEnum):
    LEAK = 0
    SIGNS = 1
    """Inconclusive, with signs of a leak that a stronger setting could remove."""
    QUIET = 2
    """Inconclusive for want of rows, or of a holdout that can be trusted."""
    PASS = 3


def grade(result: AuditResult) -> Grade:
    if result.verdict is not Verdict.INCONCLUSIVE:
        return Grade.PASS if result.verdict is Verdict.PASS else Grade.LEAK
    if unexplained_copies(result.copies):
        return Grade.SIGNS
    if not holdout_is_sound(result.checks):  # members stand out then, whatever is done
        return Grade.QUIET
    attacks, settings = result.attacks.values(), result.settings
    p_values = [p for attack in attacks for p in (attack.auc_p, attack.tail_p)]
    p_values += [count.p for count in result.copies.values()]
    lowest = max((attack.auc_bounds.low for attack in attacks if attack.auc_bounds), default=0)
    significant = any(p is not None and p <= settings.alpha for p in p_values)
    return Grade.SIGNS if significant or lowest > 0.5 + settings.tolerance.auc else Grade.QUIET


def after_a_miss(result: AuditResult) -> AuditResult:
    """An audit on a later ladder, where a narrow pass is no pass."""
    tolerance, is_narrow = result.settings.tolerance, False
    for attack in result.attacks.values():
        if (auc := attack.auc_bounds) and attack.tpr_bound is not None:
            tpr = attack.tpr_at_fpr["0.01"].value
            reach = (auc.value + WIDENING * (bound - auc.value) for bound in (auc.low, auc.high))
            is_narrow |= max(abs(bound - 0.5) for bound in reach) > tolerance.auc
            is_narrow |= tpr + WIDENING * (attack.tpr_bound - tpr) > tolerance.tpr
    if result.verdict is not Verdict.PASS or not is_narrow:
        return result
    reason = (
        "Every attack is within the tolerance at 95% confidence, but not at the 99.5% that is "
        "asked for once a weaker setting has failed."
    )
    advice = "Audit the changed release on real rows that took no part in this repair."
    return replace(result, verdict=Verdict.INCONCLUSIVE, reasons=[reason], advice=[advice])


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
