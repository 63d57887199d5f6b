"""The verdict, as a pure function of the findings."""

import math
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from tableleak.auditing.checks import named
from tableleak.auditing.findings import (
    ALPHA,
    AttackResult,
    Check,
    CopyCount,
    Findings,
    Tolerance,
    Verdict,
    unexplained_copies,
)
from tableleak.report.words import COPY_KINDS, percent
from tableleak.stats.intervals import difference

_HOLDOUT_CHECKS = ("overlap", "drift", "drift everywhere", "holdout")
_UNEXPLAINED = {"exact": 0.05, "near": 0.01, "close": 0.001}
"""How unlikely matches of each kind must be, by the real rows' own habits, to rule out a pass."""


class Decision(NamedTuple):
    verdict: Verdict
    reasons: list[str]
    advice: list[str]
    rows_needed: int | None = None


def holdout_is_sound(checks: Sequence[Check]) -> bool:
    """If it is not, members may stand out even from an honest release."""
    return all(check.passed for check in checks if check.name in _HOLDOUT_CHECKS)


def decide(findings: Findings, tolerance: Tolerance) -> Decision:
    failed = [check for check in findings.checks if not check.passed]
    sound = holdout_is_sound(findings.checks)
    caveats = [check.message for check in failed]
    remedies = list(dict.fromkeys(check.remedy for check in failed if check.remedy))
    values = list(_leaking_values(findings, tolerance, sound))
    leaks = [*_copy_leaks(findings, tolerance, sound), *_attack_leaks(findings, tolerance, sound)]
    if leaks or values:
        advice = ["Do not release this table as it is."]
        if values:
            advice.append(
                f"Remove the values of {named(values)} from the release, wherever they stand."
            )
        advice.append("Repair it with `tableleak protect`, or train the generator to overfit less.")
        told = [
            f"The release repeats training values of column {name!r}: "
            + _against_holdout(findings.copied_values[name], "values")
            for name in values
        ]
        carriers = [s.column for s in findings.explanation.columns if s.bits.low > 0][:3]
        where = [f"The strongest signal is in {named(carriers)}."] if leaks and carriers else []
        return Decision(Verdict.LEAK, told + leaks + where + caveats, advice + remedies)

    doubts = list(_doubts(findings, tolerance))
    bounds, rows = _open_bounds(findings, tolerance) if sound else ([], None)
    if failed or doubts or bounds:
        reasons = caveats + [reason for reason, _ in doubts] + bounds
        advice = [*remedies, *dict.fromkeys(remedy for _, remedy in doubts)]
        if rows:
            advice.append(
                f"Audit again with about {rows:,} rows each in training table and holdout."
            )
        return Decision(Verdict.INCONCLUSIVE, reasons, advice, rows)

    ran = [name for name, attack in findings.attacks.items() if attack.status == "ran"]
    which = f"all {len(ran)} attacks" if len(ran) > 3 else " and ".join(ran)
    reasons = [
        f"With 95% confidence for each, {which} stayed within an AUC of {0.5 - tolerance.auc:.2f} "
        f"to {0.5 + tolerance.auc:.2f}, and found at most {percent(tolerance.tpr)} of the training "
        "rows at 1% false positives.",
        "The release matches training rows no more than the tolerance allows over holdout rows.",
    ]
    faint = [
        n
        for n in ran
        if min(findings.attacks[n].auc_p or 1, findings.attacks[n].tail_p or 1) <= ALPHA
    ]
    faint += ["the copy count"] * any((c.p or 1) <= ALPHA for c in findings.copies.values())
    if faint:
        reasons.append(f"A real signal, within the tolerance, shows in {', '.join(faint)}.")
    if share := findings.explanation.smallest_share_caught:
        reasons.append(
            f"Had {percent(share)} of the release been copies, the audit would say leak."
        )
    return Decision(
        Verdict.PASS,
        reasons,
        ["File this result. It is evidence against these attacks, not a guarantee."],
    )


def _copies_leak(
    count: CopyCount, tolerance: Tolerance, sound: bool, verbatim: bool = True
) -> bool:
    beyond_chance = count.chance_p <= ALPHA / 4
    if count.holdout_rate is None or count.p is None:
        return beyond_chance
    past = count.train_rate.value > tolerance.copies * count.holdout_rate.value
    # Where many real rows are duplicates, twice the holdout's rate would let a tenth be copied.
    past |= verbatim and count.train_rate.value - count.holdout_rate.value > tolerance.tpr
    return count.p <= ALPHA and past and (sound or beyond_chance)


def _against_holdout(count: CopyCount, unit: str) -> str:
    ours = f"{count.train_matched:,} distinct training {unit} ({percent(count.train_rate.value)})"
    if count.holdout_rate is None:
        return f"{ours}, far more than real {unit} match one another."
    return f"{ours}, against {percent(count.holdout_rate.value)} of the holdout's."


def _leaking_values(findings: Findings, tolerance: Tolerance, sound: bool) -> Iterator[str]:
    return (n for n, c in findings.copied_values.items() if _copies_leak(c, tolerance, sound))


def _copy_leaks(findings: Findings, tolerance: Tolerance, sound: bool) -> Iterator[str]:
    """The first way of matching that leaks, and any later one that finds many more rows."""
    # Rows on a full grid, each there once, never coincide, yet any generator must hit them.
    near, exact = findings.copies.get("near"), findings.copies.get("exact")
    crowded = (
        near and exact and near.coinciding > max(near.train_matched / 2, 10 * exact.coinciding)
    )
    most = 0
    for kind, count in findings.copies.items():
        unproven = kind.startswith("rare") or (crowded and count.holdout_rate is None)
        found = _copies_leak(count, tolerance, sound, "exact" in kind) and (sound or not unproven)
        if found and count.train_matched > 1.5 * most:
            most = count.train_matched
            yield f"The release has {COPY_KINDS[kind]} of {_against_holdout(count, 'rows')}"


def _attack_leaks(findings: Findings, tolerance: Tolerance, sound: bool) -> Iterator[str]:
    """The strongest attack on average and the strongest in the tail, of those that leak."""
    aucs, tprs = {}, {}
    blind = any(c.name == "drift everywhere" for c in findings.checks)
    for name, attack in findings.attacks.items():
        if attack.auc is None or attack.auc_p is None or attack.tail_p is None or blind:
            continue
        tpr = attack.tpr_at_fpr["0.01"]
        if sound and attack.auc_p <= ALPHA and abs(attack.auc.value - 0.5) > tolerance.auc:
            aucs[name] = attack.auc.value
        past = tpr.value > tolerance.tpr if sound else tpr.low > 2 * tolerance.tpr
        if attack.tail_p <= ALPHA and past:
            tprs[name] = tpr.value
    if aucs:
        name = max(aucs, key=lambda name: abs(aucs[name] - 0.5))
        also = f" The AUCs of {len(aucs)} attacks are past the tolerance." if len(aucs) > 1 else ""
        yield (
            f"The {name} attack tells training rows from holdout rows: AUC {aucs[name]:.2f}, "
            f"where 0.50 is guessing.{also}"
            if aucs[name] > 0.5
            else f"Training rows are further from the release than holdout rows ({name} AUC "
            f"{aucs[name]:.2f}). Deleting rows that match does this, and so does swapping the "
            "training table and the holdout."
        )
    if tprs:
        name = max(tprs, key=lambda name: tprs[name])
        yield (
            f"The {name} attack picks out {percent(tprs[name])} of the training rows while wrongly "
            f"accusing at most 1% of other rows; the tolerance is {percent(tolerance.tpr)}."
        )


def _doubts(findings: Findings, tolerance: Tolerance) -> Iterator[tuple[str, str]]:
    """What rules out a pass without proving a leak, each with its remedy."""
    repair = "Repair the release with `tableleak protect`, and audit it again."
    for name, attack in findings.attacks.items():
        if attack.status == "failed":
            yield f"The {name} attack failed: {attack.reason}.", f"Find out why {name} fails."
    if not any(attack.status == "ran" for attack in findings.attacks.values()):
        why = next((a.reason for a in findings.attacks.values() if a.status == "skipped"), None)
        if why and all(check.passed for check in findings.checks):
            yield f"No attack could run: {why}.", "Pass more rows, columns or attacks."
    if copied := unexplained_copies(findings.copies):
        yield (
            f"No two real rows are the same, yet the release has verbatim copies of "
            f"{copied:,} training row{'s' if copied > 1 else ''}.",
            repair,
        )
    exact = findings.copies.get("exact")
    significant = exact and exact.p is not None and exact.p <= ALPHA
    if significant and exact and exact.holdout_rate:
        gap = difference(exact.train_rate, exact.holdout_rate)
        if gap.high > tolerance.tpr:
            yield (
                f"The release has verbatim copies of {_against_holdout(exact, 'rows')} That is "
                "more than chance, in a table with too many duplicates to show by how much.",
                repair,
            )
    for kind, level in _UNEXPLAINED.items():
        if (count := findings.copies.get(kind)) and count.pooled_chance_p <= level:
            seen = count.holdout_rate and count.holdout_rate.value > count.train_rate.value / 2
            yield (
                f"The release has {COPY_KINDS[kind]} of {count.train_matched:,} training and "
                f"{count.holdout_matched:,} holdout rows, more than real rows match one another.",
                "Make sure that the generator never saw the holdout." if seen else repair,
            )
            break
    for name, count in findings.copied_values.items():
        only_ours = count.train_matched and not (count.holdout_matched or count.coinciding)
        tolerated = tolerance.copies * count.holdout_rate.value if count.holdout_rate else 1
        excess = count.train_rate.value > tolerated and (count.excess_bound or 0) > tolerance.tpr
        if only_ours or excess or count.pooled_chance_p <= ALPHA:
            yield (
                f"The release may repeat real values of column {name!r}: it has "
                + _against_holdout(count, "values"),
                f"Remove the values of column {name!r} from the release, wherever they stand.",
            )
    for disclosure in findings.explanation.disclosure:
        if disclosure.gap.low > tolerance.auc:
            yield (
                f"A model fitted on the release predicts {disclosure.column!r} for "
                f"{percent(disclosure.train.value)} of training rows, but only for "
                f"{percent(disclosure.holdout.value)} of holdout rows.",
                repair,
            )


def _open_bounds(findings: Findings, tolerance: Tolerance) -> tuple[list[str], int | None]:
    """The widest bound of each kind that reaches past its tolerance, and the rows to close all."""
    ran = {name: attack for name, attack in findings.attacks.items() if attack.status == "ran"}
    aucs = {name: b for name, attack in ran.items() if (b := attack.auc_bounds)}
    tprs = {name: attack.tpr_bound or 0 for name, attack in ran.items()}
    reasons = []
    if aucs:
        name = max(aucs, key=lambda name: max(aucs[name].high - 0.5, 0.5 - aucs[name].low))
        if max(aucs[name].high - 0.5, 0.5 - aucs[name].low) > tolerance.auc:
            reasons.append(
                f"The AUC of {name} may be anywhere from {aucs[name].low:.3f} to "
                f"{aucs[name].high:.3f}; the tolerance is {0.5 - tolerance.auc:.2f} to "
                f"{0.5 + tolerance.auc:.2f}."
            )
        name = max(tprs, key=lambda name: tprs[name])
        if tprs[name] > tolerance.tpr:
            reasons.append(
                f"The {name} attack may find up to {percent(tprs[name])} of the training rows at "
                f"1% false positives; the tolerance is {percent(tolerance.tpr)}."
            )
    for kind in _UNEXPLAINED:
        count = findings.copies.get(kind)
        if count and (count.excess_bound or 0) > tolerance.copy_margin:
            reasons.append(
                f"Up to {percent(count.train_rate.high)} of the training rows may have "
                f"{COPY_KINDS[kind]} in the release, which would be past the tolerance."
            )
            break
    if not reasons or not ran:
        return reasons, None
    rows = max(_rows_needed(attack, tolerance) for attack in ran.values())
    rows = round(rows, 1 - int(math.log10(rows)))
    smaller = min(max(a.members for a in ran.values()), max(a.others for a in ran.values()))
    lead = (
        f"There are too few rows to tell: about {rows:,} are needed in both the training table and "
        f"the holdout, {rows - smaller:,} more than the smaller has."
    )
    return [lead, *reasons], rows


def _rows_needed(attack: AttackResult, tolerance: Tolerance) -> int:
    """Rows a side at which the AUC's bound should clear the tolerance, and half as many again.

    An AUC's variance is about 1 / (6 n). The bound takes 1.64 errors and the luck of the worst of
    the attacks about 2.4 more. A deviation that is already significant is taken to stay.
    """
    real = attack.auc and attack.auc_p and attack.auc_p <= ALPHA
    room = tolerance.auc - (abs(attack.auc.value - 0.5) if real and attack.auc else 0)
    for_auc = (4 / max(room, tolerance.auc / 4)) ** 2 / 6
    for_tpr = 0.3 / (tolerance.tpr - 0.01) ** 2 + 20 / (tolerance.tpr - 0.01)
    return math.ceil(max(for_auc, for_tpr, 1.5 * min(attack.members, attack.others)))
