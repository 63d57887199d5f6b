"""Each measured figure, set against its tolerance as a finding."""

import math
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace

from tableleak.auditing.checks import Trust, holdout_trust
from tableleak.auditing.figures import AttackResult, CopyCount, Disclosure
from tableleak.auditing.findings import ALPHA, CRITERIA, Code, Finding, Standing, Tolerance
from tableleak.auditing.options import CONFIDENCE
from tableleak.stats.intervals import Estimate, difference, z_score

BOUNDED = (Code.AUC, Code.TPR, Code.COPIES, *CRITERIA)
"""The findings that a pass must bound, and that more rows make clearer."""
_UNEXPLAINED = {"exact": 0.05, "near": 0.01, "close": 0.001}
"""How unlikely matches of each kind must be, by the real rows' own habits, to rule out a pass."""


def attack_findings(
    attacks: Mapping[str, AttackResult], tolerance: Tolerance, trust: Trust
) -> Iterator[Finding]:
    """Yield each attack's AUC and TPR. A p-value is withheld where the holdout cannot bear it."""
    for name, attack in attacks.items():
        if attack.status == "failed":
            yield Finding.counting(Code.FAILED_ATTACK, 1, name)
        if attack.auc_bounds is None or attack.tpr_bound is None:
            continue
        p = attack.auc_p if trust is Trust.FULLY else None
        limit, floor = 0.5 + tolerance.auc, 0.5 - tolerance.auc
        yield Finding(Code.AUC, attack.auc_bounds, limit, p, name, attack.columns, floor)
        tpr = attack.tpr_at_fpr["0.01"]
        is_clear = trust is Trust.PARTLY and tpr.low > 2 * tolerance.tpr
        p = attack.tail_p if trust is Trust.FULLY or is_clear else None
        bounds = Estimate(tpr.value, tpr.low, attack.tpr_bound)
        yield Finding(Code.TPR, bounds, tolerance.tpr, p, name, attack.columns)
    if not any(attack.status == "ran" for attack in attacks.values()):
        yield Finding.counting(Code.NO_ATTACK, 1)


def copy_findings(
    copies: Mapping[str, CopyCount], tolerance: Tolerance, trust: Trust
) -> Iterator[Finding]:
    """Yield what the counts of matched rows show."""
    if not copies:
        return
    exact, near = copies["exact"], copies["near"]
    # Rows on a full grid, each there once, never coincide, yet any generator must hit them.
    is_grid = near.coinciding > max(near.train_matched / 2, 10 * exact.coinciding)
    for way, count in copies.items():
        is_bounded = way in _UNEXPLAINED
        is_unproven = not is_bounded or (is_grid and count.holdout_rate is None)
        for found in _matches(count, tolerance, trust, is_verbatim="exact" in way):
            p = found.p if trust is Trust.FULLY or not is_unproven else None
            yield replace(found, concerns=way, p=p, margin=found.margin if is_bounded else None)
    yield Finding.counting(Code.LONE_COPIES, 0 if exact.coinciding else exact.train_matched)
    for way, level in _UNEXPLAINED.items():
        if (count := copies[way]).pooled_chance_p <= level:
            matched = count.train_matched + count.holdout_matched
            yield Finding.counting(Code.BEYOND_CHANCE, matched, way)


def value_findings(
    values: Mapping[str, CopyCount], tolerance: Tolerance, trust: Trust
) -> Iterator[Finding]:
    """Yield what the counts of repeated identifiers and text show, by column."""
    for name, count in values.items():
        excess, *gap = _matches(count, tolerance, trust, is_verbatim=True)
        is_over = count.holdout_rate is not None and excess.estimate.value > 0
        yield replace(excess, columns=[name], margin=tolerance.tpr if is_over else None)
        yield from (replace(found, columns=[name], margin=None) for found in gap)
        if count.train_matched and not (count.holdout_matched or count.coinciding):
            yield Finding.counting(Code.LONE_COPIES, count.train_matched, columns=[name])
        if count.pooled_chance_p <= ALPHA:
            matched = count.train_matched + count.holdout_matched
            yield Finding.counting(Code.BEYOND_CHANCE, matched, columns=[name])


def _matches(
    count: CopyCount, tolerance: Tolerance, trust: Trust, *, is_verbatim: bool
) -> Iterator[Finding]:
    by_chance = min(1.0, 4 * count.chance_p)
    if count.holdout_rate is None or count.p is None:
        yield Finding(Code.COPIES, count.train_rate, p=by_chance, margin=None)
        return
    p = count.p if trust is Trust.FULLY else max(count.p, by_chance)
    excess = difference(count.train_rate, count.holdout_rate, tolerance.copies)
    yield Finding(Code.COPIES, excess, p=p, margin=tolerance.copy_margin)
    if is_verbatim:
        # Where many real rows are duplicates, twice the holdout's rate would let a tenth be copied.
        gap = difference(count.train_rate, count.holdout_rate)
        yield Finding(Code.COPY_GAP, gap, tolerance.tpr, p, margin=0 if count.p <= ALPHA else None)


def disclosure_findings(found: Iterable[Disclosure], tolerance: Tolerance) -> Iterator[Finding]:
    """Yield each sensitive column's gap. It rules out a pass once it is clearly too large."""
    for each in found:
        margin = each.gap.high - each.gap.low
        yield Finding(
            Code.DISCLOSURE, each.gap, tolerance.auc, columns=[each.column], margin=margin
        )


def at_confidence(findings: Iterable[Finding], confidence: float) -> list[Finding]:
    """Return findings with the bounds that a pass rests on at another one-sided confidence."""
    stretch = z_score(2 * confidence - 1) / z_score(2 * CONFIDENCE - 1)
    return [f.stretched(stretch) if f.code in BOUNDED else f for f in findings]


def people_needed(
    findings: Sequence[Finding], smaller: int, tolerance: Tolerance, attacks: int
) -> int | None:
    """Return how many people a side would let nine honest releases in ten pass, if more would help.

    `smaller` is how many the smaller side has. A signal does not go away with more people.
    """
    is_short = any(f.code in BOUNDED and f.standing is Standing.UNCLEAR for f in findings)
    trust = holdout_trust([f.code for f in findings if f.standing is not Standing.WITHIN])
    if not is_short or trust is not Trust.FULLY or not attacks:
        return None
    if any(f.is_signal or f.standing is Standing.PAST for f in findings):
        return None
    # An AUC's variance is about 1 / (5 n). Its bound takes 2 errors, and bad luck some more.
    for_auc = ((2 + z_score(1 - 0.1 / attacks)) / tolerance.auc) ** 2 / 5
    for_tpr = 0.45 / (tolerance.tpr - 0.01) ** 2 + 25 / (tolerance.tpr - 0.01)
    needed = max(for_auc, for_tpr, 1.5 * smaller)
    step = 10 ** (int(math.log10(needed)) - 1)
    return int(math.ceil(needed / step) * step)
