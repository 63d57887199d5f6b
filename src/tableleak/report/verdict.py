"""Why an audit gave its verdict, and what to do next."""

import math
from collections.abc import Iterator, Sequence

from tableleak.attacks.inside import Inside
from tableleak.auditing import Code, Finding, Standing, Verdict
from tableleak.auditing.checks import Trust, holdout_trust
from tableleak.auditing.figures import Assessment, CopyCount
from tableleak.auditing.findings import BOUNDED, CRITERIA, SEARCHES
from tableleak.report import criteria
from tableleak.report.explained import CheckReport
from tableleak.report.messages import Account, Message, Topic
from tableleak.report.words import (
    COPY_KINDS,
    REFIT,
    closeness,
    counted,
    counted_piece,
    extremes,
    group_name,
    interval,
    named,
    others,
    percent,
)

_REPAIR = Message("Repair the release with `tableleak protect`, and audit it again.", Topic.REPAIR)
_RETRAIN = Message(
    "Repair it with `tableleak protect`, or train the generator to overfit less.", Topic.REPAIR
)
_REMEDIES: dict[str, Topic] = {Code.CODING: Topic.LEAVE_OUT}
Sentences = Iterator[Message | str]


def explain_verdict(found: Assessment, checks: Sequence[CheckReport]) -> Account:
    caveats = [check.message for check in checks if not check.passed]
    remedies = [
        Message(check.remedy, _REMEDIES.get(check.name, Topic.OTHER))
        for check in checks
        if check.remedy and not check.passed
    ]
    if found.verdict is Verdict.PASS:
        filing = "File this result. It is evidence against these attacks, not a guarantee."
        return Account.of(_pass_reasons(found), [Message(filing, Topic.FILE)])
    if found.verdict is Verdict.LEAK:
        past = [finding for finding in found.findings if finding.standing is Standing.PAST]
        values = [*dict.fromkeys(f.columns[0] for f in _of(past, *_COPIES) if f.columns)]
        what = "a table from this generator" if found.refits else "this table"
        inside = [f.columns for f in _of(past, Code.AUC, Code.TPR) if f.concerns == Inside.name]
        leaking = [*values, *(name for columns in inside for name in columns)]
        removal = [_remove(leaking)] if leaking else []
        return Account.of(
            [*_leak_reasons(found, past, values), *caveats],
            [f"Do not release {what} as it is.", *removal, _RETRAIN, *remedies],
        )
    unclear = [finding for finding in found.findings if finding.standing is Standing.UNCLEAR]
    doubts = [told for finding in unclear if (told := _doubt(found, finding, bool(caveats)))]
    reasons: list[Message | str] = [*caveats]
    if signals := _signals(found):
        reasons.append(f"A significant signal shows in {signals}.")
    reasons += [reason for reason, _ in doubts]
    reasons += [*_open_bounds(found, unclear), *_supported(found, unclear)]
    advice = [*remedies, *(remedy for _, remedy in doubts)]
    if any(f.is_signal for f in found.findings) and _of(unclear, *BOUNDED):
        advice.append(_REPAIR)
    return Account.of(reasons, [*advice, *_more_people(found)])


_UNSOUND = {
    Code.SEEN,
    Code.INPUT_IGNORED,
    Code.SEED_IGNORED,
    Code.PEOPLE,
    Code.UNNAMED,
    Code.CODING,
}
_COPIES = (Code.COPIES, Code.COPY_GAP)
_TESTS = dict.fromkeys(_COPIES, "the copy count") | {
    **{code: code.value for code in CRITERIA},
    Code.ORDER: "the order of rows",
    Code.CLOSENESS: "the values that rows share",
    Code.KEPT: "columns that were passed through",
}


def _of(findings: Sequence[Finding], *codes: Code) -> list[Finding]:
    return [finding for finding in findings if finding.code in codes]


def _remove(columns: Sequence[str]) -> str:
    whole = [*dict.fromkeys(counted_piece(name)[0] for name in columns)]
    return f"Remove the values of {named(whole)} from the release, wherever they stand."


def _against_holdout(found: Assessment, count: CopyCount, unit: str) -> str:
    ours = f"{count.train_matched:,} distinct training {unit} ({percent(count.train_rate.value)})"
    if count.holdout_rate is None:
        return f"{ours}, far more than real {unit} match one another."
    theirs = "those left out" if found.refits else "the holdout's"
    return f"{ours}, against {percent(count.holdout_rate.value)} of {theirs}."


def _pass_reasons(found: Assessment) -> Iterator[str]:
    tolerance = found.settings.tolerance
    ran = [name for name, attack in found.attacks.items() if attack.auc and attack.has_auc_limit]
    which = f"all {len(ran)} attacks" if len(ran) > 3 else " and ".join(ran)
    yield (
        f"With {100 * found.settings.confidence:.3g}% confidence in each bound, {which} kept to "
        f"an AUC of {0.5 - tolerance.auc:.3g} to {0.5 + tolerance.auc:.3g}, and found at most "
        f"{percent(tolerance.tpr)} of the training rows at 1% false positives."
    )
    rates = (each.tpr_at_fpr["0.01"] for each in found.attacks.values() if not each.has_auc_limit)
    if informed := max(rates, key=lambda rate: rate.value, default=None):
        bounds = interval(informed, percent)
        yield f"The informed attacker found {percent(informed.value)} there ({bounds})."
    yield (
        f"{_release(found)} matches training rows no more than the tolerance allows over "
        f"{others(found)} rows."
    )
    if signals := _signals(found):
        yield f"A real signal, within the tolerance, shows in {signals}."
    if share := found.explanation.smallest_share_caught:
        yield (
            f"Had {percent(share)} of the release been verbatim copies, each of another training "
            "row, the audit would say leak."
        )


def _release(found: Assessment) -> str:
    return "A refit's release" if found.refits else "The release"


def _supported(found: Assessment, unclear: Sequence[Finding]) -> Iterator[str]:
    """Yield the bounds that hold, though they do not make a pass."""
    aucs, tprs = (_of(found.findings, code) for code in (Code.AUC, Code.TPR))
    codes, bounds = [finding.code for finding in unclear], []
    # With a holdout that differs, or that the generator saw, the attacks' bounds mean little.
    is_sound = holdout_trust(codes) is Trust.FULLY and not {*codes} & _UNSOUND
    if aucs and tprs and is_sound:
        auc, tpr = (max(f.estimate.high for f in each) for each in (aucs, tprs))
        which = "no attack but the informed one" if found.refits else "no attack"
        bounds.append(f"{which} has an AUC above {math.ceil(100 * min(auc, 1)) / 100:.2f}")
        bounds.append(f"none finds more than {percent(min(tpr, 1))} at 1% false positives")
    if exact := found.copies.get("exact"):
        bounds.append(f"at most {percent(exact.train_rate.high)} of training rows are copied whole")
    if bounds:
        yield f"What the data does support: {'; '.join(bounds)}."


def _signals(found: Assessment) -> str:
    significant = (f for f in found.findings if f.is_significant)
    names = (_TESTS.get(finding.code, finding.concerns) for finding in significant)
    return ", ".join(dict.fromkeys(names))


def _search_result(finding: Finding) -> str:
    """Return what a search for a few people, a group or a line-up of rows has found."""
    name, value = finding.concerns, finding.estimate.value
    if accused := finding.accused:
        over = " over all refits" if finding.of_refits else ""
        return (
            f"The {name} attack picks out {counted(accused.members, 'member')}{over} while "
            f"wrongly accusing {counted(accused.others, 'other')}: members about {value:.0f} "
            f"times as often as others, where the tolerance is {finding.limit:g}."
        )
    if finding.code is Code.GROUP:
        return (
            f"In {group_name(''.join(finding.columns), finding.group)}, which has "
            f"{counted(finding.members or 0, 'member')}, the {name} attack has an AUC of "
            f"{value:.2f} ({interval(finding.estimate)}); the tolerance for a group is "
            f"{finding.limit:.2f}."
        )
    if finding.code is Code.KEPT:
        return (
            f"The release has the training table's own values in {named(finding.columns, 12)}, "
            f"which tell its rows from others: AUC {value:.2f} ({interval(finding.estimate)})."
        )
    how = f"when the two are joined by its {name!r}" if name else "row for row"
    return (
        f"In {named(finding.columns)}, the release follows the training table {how}. Whoever knows "
        "a person's row can read their values off."
    )


def _leak_reasons(found: Assessment, past: list[Finding], values: list[str]) -> Sentences:
    for name in values:
        rates = _against_holdout(found, found.copied_values[name], "values")
        column, piece = counted_piece(name)
        how = f", in {piece}" if piece else ""
        yield f"{_release(found)} repeats training values of column {column!r}{how}: {rates}"
    most = 0  # The first way of matching is told, and any later one that finds many more rows.
    for way in (finding.concerns for finding in _of(past, *_COPIES) if not finding.columns):
        if (count := found.copies[way]).train_matched > 1.5 * most:
            most = count.train_matched
            rates = _against_holdout(found, count, "rows")
            yield f"{_release(found)} has {COPY_KINDS[way]} of {rates}"
    if aucs := _of(past, Code.AUC):
        # An attack that learns turns a gap round members into a high AUC, which hides the cause.
        learners = [name for name, each in found.attacks.items() if each.learns]
        plain = [finding for finding in aucs if finding.concerns not in learners]
        pool = plain if plain and all(finding.estimate.value < 0.5 for finding in plain) else aucs
        worst = max(pool, key=lambda finding: finding.excess(finding.estimate.value))
        name, auc = worst.concerns, worst.estimate.value
        also = f" The AUCs of {len(aucs)} attacks are past the tolerance." if len(aucs) > 1 else ""
        yield (
            f"The {name} attack tells training rows from {others(found)} rows: AUC {auc:.2f}, "
            f"where 0.50 is guessing.{also}"
            if auc > 0.5
            else f"Training rows are further from the release than {others(found)} rows ({name} "
            f"AUC {auc:.2f}). Deleting rows that match does this"
            + (
                "."
                if found.refits
                else ", and so does swapping the training table and the holdout."
            )
        )
    if tprs := _of(past, Code.TPR):
        worst = max(tprs, key=lambda finding: finding.estimate.value)
        yield (
            f"The {worst.concerns} attack picks out {percent(worst.estimate.value)} of the "
            "training rows while wrongly accusing at most 1% of other rows; the tolerance is "
            f"{percent(worst.limit)}."
        )
    yield from map(closeness, _of(past, Code.CLOSENESS))
    yield from (criteria.reason(f) for code in CRITERIA if (f := criteria.worst(_of(past, code))))
    tails, groups, orders, kept = (_of(past, code) for code in SEARCHES)
    if tails and not (most or tprs):
        yield _search_result(min(tails, key=lambda finding: (finding.p, -finding.estimate.low)))
    # Where everybody is exposed, so is every group.
    yield from map(_search_result, [*groups[: 1 if most or aucs else 3], *orders])
    if kept and not most:
        yield _search_result(kept[0])
        return
    searched = [f.columns for f in (*aucs, *tprs, *tails) if f.columns]
    if searched and not most:
        yield f"The values of {named(max(searched, key=len), 12)} are enough to give members away."
        return
    carriers = [signal.column for signal in found.explanation.columns if signal.bits.low > 0]
    if carriers and (most or aucs or tprs or tails):
        yield f"The strongest signal is in {named(carriers[:3])}."


def _doubt(
    found: Assessment, finding: Finding, has_caveats: bool
) -> tuple[Message | str, Message | str] | None:
    """Return the reason and the remedy of a finding that only rules out a pass."""
    name = finding.concerns
    match finding.code:
        case Code.FAILED_ATTACK:
            return (
                f"The {name} attack failed: {found.attacks[name].reason}.",
                f"Find out why {name} fails.",
            )
        case Code.NO_ATTACK if not has_caveats:
            why = next(attack.reason for attack in found.attacks.values())
            return f"No attack could run: {why}.", "Pass more rows, columns or attacks."
        case Code.COPIES | Code.LONE_COPIES | Code.BEYOND_CHANCE if finding.columns:
            count = found.copied_values[finding.columns[0]]
            column, piece = counted_piece(finding.columns[0])
            how = f", in {piece}" if piece else ""
            return (
                f"The release may repeat real values of {named([column])}{how}: it has "
                + _against_holdout(found, count, "values")
            ), _remove(finding.columns)
        case Code.LONE_COPIES:
            return (
                "No two real rows are the same, yet the release has verbatim copies of "
                f"{counted(int(finding.estimate.value), 'training row')}."
            ), _REPAIR
        case Code.COPY_GAP:
            rates = _against_holdout(found, found.copies[name], "rows")
            return (
                f"{_release(found)} has verbatim copies of {rates}"
                " That is more than chance, but the table has too many duplicates to show how much."
            ), _REPAIR
        case Code.BEYOND_CHANCE if finding is _of(found.findings, Code.BEYOND_CHANCE)[0]:
            count, whose = found.copies[name], others(found)
            seen = count.holdout_rate and count.holdout_rate.value > count.train_rate.value / 2
            return (
                f"{_release(found)} has {COPY_KINDS[name]} of {count.train_matched:,} training "
                f"and {count.holdout_matched:,} {whose} rows, more than real rows match one "
                "another."
            ), f"Make sure that the generator never saw the {whose} rows." if seen else _REPAIR
        case code if code in SEARCHES:
            unsure = "" if finding.is_significant else " That may be luck, after so many tests."
            return _search_result(finding) + unsure, _REPAIR
        case code if code in CRITERIA and finding is criteria.worst(_of(found.findings, code)):
            return (criteria.reason(finding), _REPAIR) if finding.is_signal else None
        case Code.EXTREMES:
            return extremes(finding), _REPAIR
        case Code.CLOSENESS:
            return closeness(finding), _REPAIR
        case Code.REPEATED_ROWS:
            return (
                f"The release repeats {counted(int(finding.estimate.value), 'training row')} far "
                "more often than the real table does."
            ), _REPAIR
    return None


def _more_people(found: Assessment) -> list[Message | str]:
    """Return the advice on how many people the attacks must see, if more would help."""
    if not (needed := found.rows_needed):
        return []
    settings, scored = found.settings, _sides(found)
    unit = "people" if settings.group else "rows"
    told = f"Audit again with about {needed:,} {unit} each in training table and holdout."
    again, refit = Message(told, Topic.TOO_FEW_PEOPLE), Message(REFIT, Topic.MORE_EVIDENCE)
    if settings.attacked_rows == settings.real_rows:
        return [again, refit]
    rows = math.ceil(2 * needed * settings.attacked_rows / sum(scored))
    told = f"The attacks saw a sample of the rows. Raise --max-rows to {rows:,}."
    sample = Message(told, Topic.MORE_EVIDENCE)
    smaller = min(found.inputs["train"].rows, found.inputs["holdout"].rows)
    return [sample] if 2 * smaller >= rows else [again, sample, refit]


def _sides(found: Assessment) -> tuple[int, int]:
    attacks = found.attacks.values()
    return max(each.members for each in attacks), max(each.others for each in attacks)


def _open_bounds(found: Assessment, unclear: list[Finding]) -> Sentences:
    """Yield the widest bound of each kind that reaches past its limit, if the holdout is sound."""
    if holdout_trust([finding.code for finding in unclear]) is not Trust.FULLY:
        return
    if needed := found.rows_needed:
        unit = "people" if found.settings.group else "rows"
        yield Message(
            f"There are too few {unit} to tell: about {needed:,} are needed in both the training "
            f"table and the holdout, and the smaller side had {min(_sides(found)):,}.",
            Topic.TOO_FEW_PEOPLE,
        )
    for code in BOUNDED:
        alike = [finding for finding in _of(unclear, code) if finding.concerns]
        if not (widest := max(alike, key=lambda finding: finding.reach, default=None)):
            continue
        name, bounds = widest.concerns, widest.estimate
        if code is Code.AUC:
            yield (
                f"The AUC of {name} may be anywhere from {bounds.low:.3f} to {bounds.high:.3f}; "
                f"the tolerance is {widest.floor:.3g} to {widest.limit:.3g}."
            )
        elif code is Code.TPR:
            yield (
                f"The {name} attack may find up to {percent(bounds.high)} of the training rows at "
                f"1% false positives; the tolerance is {percent(widest.limit)}."
            )
        elif code in CRITERIA:
            # With too few people for the attacks, there are too few for these as well.
            if not (widest.is_signal or _of(unclear, Code.AUC)):
                yield criteria.reason(widest)
        else:
            yield (
                f"Up to {percent(found.copies[name].train_rate.high)} of the training rows may "
                f"have {COPY_KINDS[name]} in the release, which would be past the tolerance."
            )
