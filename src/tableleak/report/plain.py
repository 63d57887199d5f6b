"""An audit in plain words, for the first page and the terminal. It names no attack."""

import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from tableleak.attacks.inside import Inside
from tableleak.auditing.criteria.methods import OTHER_UNIQUES
from tableleak.auditing.findings import CRITERIA, Code, Finding, Standing, worst_standing
from tableleak.report import claims, criteria, words
from tableleak.report.explained import Explained
from tableleak.report.messages import Topic, without
from tableleak.report.words import counted, named, percent

STANDINGS = {
    Standing.PAST: "past the tolerance",
    Standing.WITHIN: "within the tolerance",
    Standing.UNCLEAR: "unclear",
    None: "not examined",
}
ROLES = {
    "synthetic": "Release",
    "train": "Training data",
    "holdout": "Holdout",
    "reference": "Reference",
}
_MEMBERSHIP = (Code.AUC, Code.TPR, Code.TAIL, Code.GROUP, Code.KEPT, Code.CLOSENESS)
_COPIES = (Code.COPIES, Code.COPY_GAP, Code.LONE_COPIES, Code.REPEATED_ROWS, Code.BEYOND_CHANCE)
_TOPICS: dict[str, tuple[Code, ...]] = {
    **{code.capitalize(): (code,) for code in CRITERIA},
    "Membership": _MEMBERSHIP,
    "Copies": (*_COPIES, Code.ORDER, Code.EXTREMES),
}
_OBSTACLES = {
    Code.HOLDOUT: "there is no holdout",
    Code.OVERLAP: "the holdout overlaps the training data",
    Code.PEOPLE: "the same people may be on both sides",
    Code.ROLE: "a column may name people",
    Code.UNNAMED: "some people seem to have several rows",
    Code.DRIFT: "the holdout differs from the training data",
    Code.DRIFT_EVERYWHERE: "the holdout differs from the training data",
    Code.CODING: "the release has values in another form, which cannot be compared",
    Code.SEEN: "the generator seems to have seen those who were left out",
    Code.FAILED_ATTACK: "an attack failed",
    Code.NO_ATTACK: "no attack could run",
    Code.INPUT_IGNORED: "the generator does not follow the rows that it is given",
    Code.SEED_IGNORED: "the generator makes the same draws every time",
    Code.PROVENANCE: "this generator does not seem to have made the release",
    Code.DISCLOSURE: "a model predicts a sensitive column better for the training data",
}
"""What can block a pass without belonging to one of the topics."""
_MOST_GROUPS = 3
_MOST_LISTED = 24  # columns; more are listed at the end of the report
_STEPS = {
    "leak": "Do not release it as it is.",
    "inconclusive": "Do not release it on this evidence.",
}


class Point(NamedTuple):
    title: str
    standing: Standing | None
    sentence: str


def points(result: Explained) -> Iterator[Point]:
    """Yield the three criteria, membership and copies, and then all else that bears on a pass."""
    failed = (f.code for f in result.findings if f.standing is not Standing.WITHIN)
    obstacles = dict.fromkeys(_OBSTACLES[code] for code in failed if code in _OBSTACLES)
    has_others = result.refits or "holdout" in result.inputs
    for title, codes in _TOPICS.items():
        own = [finding for finding in result.findings if finding.code in codes]
        if not (worst := criteria.worst(own)):
            yield Point(title, None, _why_not(result, codes[0]))
            continue
        view, standing = result.tables.get(worst.table, result), worst_standing(own)
        if title == "Copies":
            told = _copies(view, worst)
        else:
            told = _membership(view, worst) if title == "Membership" else criteria.sentence(worst)
        if standing is Standing.WITHIN and worst.code in CRITERIA and _leaks_elsewhere(result):
            standing = Standing.UNCLEAR
            told += " This leaves out the text, identifiers or single people named below."
        # A figure that rests on inputs which failed a check clears nothing.
        if standing is Standing.WITHIN and (obstacles or not has_others):
            standing = Standing.UNCLEAR
        yield Point(title, standing, _where(worst) + told)
    if result.claim:
        yield Point("Privacy claim", claims.standing(result), claims.sentence(result))
    if obstacles:
        yield Point("Checks", Standing.UNCLEAR, f"These rule out a pass: {'; '.join(obstacles)}.")


def _leaks_elsewhere(result: Explained) -> bool:
    """Tell whether something shows that the methods of the three criteria do not look at."""
    return any(
        f.code is Code.EXTREMES or f.concerns == Inside.name or (f.code in _COPIES and f.columns)
        for f in result.findings
        if f.standing is not Standing.WITHIN and (f.is_signal or f.p is None)
    )


def _where(finding: Finding) -> str:
    places = [repr(finding.table)] if finding.table else []
    if finding.of_refits:
        places.append("a trial run of the generator")
    return f"In {', in '.join(places)}: " if places else ""


def _why_not(result: Explained, code: Code) -> str:
    if not result.settings.known and result.format == 1:
        return "The version that made this result did not test it."
    if "holdout" not in result.inputs and not result.refits:
        return "This needs real rows that the generator never saw, or a generator to run again."
    if any(f.code is Code.UNTESTABLE and f.concerns == code for f in result.findings):
        return (
            "On this table the test could not have failed, even if the release were the training "
            "data itself. So it clears nothing."
        )
    if any(not check.passed for each in _views(result) for check in each.checks):
        return "The inputs failed a check, so the comparison would mislead."
    return "The table has too few columns that can be compared."


def _views(result: Explained) -> Sequence[Explained]:
    return [*result.tables.values()] or [result]


def _membership(view: Explained, worst: Finding) -> str:
    ran = {name: attack for name, attack in view.attacks.items() if attack.auc}
    told = []
    if best := max(ran.values(), key=lambda a: a.tpr_at_fpr["0.01"].value, default=None):
        people = best.members // (view.refits.count if view.refits else 1)
        found = round(best.tpr_at_fpr["0.01"].value * people)
        told.append(
            f"The strongest attack picks out {found:,} of {people:,} people as being in the "
            f"training data ({percent(found / max(people, 1))}), while wrongly accusing 1% of "
            "others."
        )
    if worst.concerns == Inside.name and worst.code is not Code.GROUP and worst.columns:
        told.append(f"They are given away by what is written in {named(worst.columns, 3)}.")
    is_told = any(f.code is Code.TPR and f.standing is Standing.PAST for f in view.findings)
    if worst.standing is Standing.WITHIN or worst.code is Code.TPR or is_told:
        return " ".join(told)
    value, may = worst.estimate.value, "may " if worst.standing is Standing.UNCLEAR else ""
    if worst.code is Code.AUC:
        bounds = words.interval(worst.estimate, percent)
        told.append(
            f"Shown one person from the training data and one other, an attack tells them apart "
            f"{percent(value)} of the time ({bounds}), where guessing gives 50%."
        )
    elif accused := worst.accused:
        over = ", over all trial runs" if worst.of_refits else ""
        told = [
            f"An attack picks out {accused.members:,} people as being in the training "
            f"data, while wrongly accusing {accused.others:,}{over}."
        ]
    elif worst.code is Code.GROUP:
        told.append(f"The people of one group {may}stand out.")
    elif worst.code is Code.KEPT:
        told.append(f"The real values of {named(worst.columns, 3)} {may}have been passed through.")
    else:
        told.append("Synthetic rows are closer to the training rows than other real rows are.")
    return " ".join(told)


def _copies(view: Explained, worst: Finding) -> str:
    is_fault = worst.standing is not Standing.WITHIN
    if is_fault and worst.code is Code.ORDER:
        return f"In {named(worst.columns, 3)}, the release follows the training table row for row."
    if is_fault and worst.code is Code.REPEATED_ROWS:
        return f"The release has {counted(int(worst.estimate.value), 'training row')} many times."
    if worst.code is Code.EXTREMES:
        return words.extremes(worst)
    source = view.refits if view.refits and worst.of_refits else view
    if worst.columns and (is_fault or not source.copies):
        count, unit = source.copied_values[worst.columns[0]], "value"
        column, piece = words.counted_piece(worst.columns[0])
        how = f"of {named([column])}" + (f", in {piece}" if piece else "")
    else:
        faults = (f.concerns for f in view.findings if f.standing is worst.standing and is_fault)
        way = next((each for each in faults if each in source.copies), "exact")
        count, unit, how = source.copies[way], "row", words.COPY_ROWS[way].lower()
    if count is source.copies.get("exact") and not (count.train_matched or count.holdout_matched):
        return "The release has no verbatim copy of a real row."
    told = f"The release repeats {counted(count.train_matched, f'training {unit}')} {how}"
    if count.holdout_rate is None:
        return f"{told} ({percent(count.train_rate.value)})."
    return (
        f"{told}. That is {percent(count.train_rate.value)}, against "
        f"{percent(count.holdout_rate.value)} of those that the generator never saw."
    )


def exposed_groups(result: Explained) -> list[str]:
    """Return the groups of people whose membership shows most."""
    groups = sorted(
        (f for f in result.findings if f.code is Code.GROUP), key=lambda f: -f.estimate.low
    )
    told = [
        f"In {words.group_name(''.join(f.columns), f.group)}, with {f.members:,} people, an "
        f"attack tells who was in the training data {percent(f.estimate.value)} of the time, where "
        "guessing gives 50%."
        for f in groups[:_MOST_GROUPS]
    ]
    is_examined = any(each.explanation.leading_attack for each in _views(result))
    return told or ["No group stands out." if is_examined else "None is reported."]


def usefulness(result: Explained) -> str:
    """Return how like the training data the release is, beside how like it other real rows are."""
    told = []
    topics = {"jensen_shannon": "the columns' distributions", "correlation_error": "correlations"}
    for name, topic in topics.items():
        if (measure := result.likeness.get(name)) and measure.value is not None:
            real = "" if measure.real is None else f" (the holdout's: {measure.real:.2f})"
            told.append(f"{topic} by {measure.value:.2f}{real}")
    if not told:
        return "It was not measured."
    return (
        f"The release differs from the training data in {', and in '.join(told)}, where 0 is "
        "no difference. Whether that serves a purpose is for its users to judge."
    )


def assumed(result: Explained) -> Iterator[str]:
    """Yield what the verdict takes for granted."""
    settings = result.settings
    default = dict.fromkeys(settings.assumed, " (by default, as none were declared)")
    if settings.known:
        known = _all_of(settings.known) + default.get("known", "")
        wider = " Singling out is also tried on other columns." if _is_searched(result) else ""
        yield f"For the three criteria, the attacker knows a person's {known}.{wider}"
    if settings.sensitive:
        wanted = _all_of(settings.sensitive) + default.get("sensitive", "")
        rest = ", knowing all other columns" if settings.assumed == ["known"] else ""
        yield f"They want to learn {wanted}{rest}."
    yield ("For membership and copies, the attacker has a person's whole record. " + _who(result))
    if refits := result.refits:
        yield f"The generator had {refits.count} trial runs, each on four fifths of the people."
    elif "holdout" in result.inputs:
        yield "The holdout is real rows that were set aside at random, unseen by the generator."


def _is_searched(result: Explained) -> bool:
    is_tried = any(finding.concerns == OTHER_UNIQUES for finding in result.findings)
    return is_tried and "known" in result.settings.assumed


def _who(result: Explained) -> str:
    if group := result.settings.group:
        return f"{group!r} names a person."
    for finding in result.findings:
        if finding.code is Code.UNNAMED and finding.standing is Standing.WITHIN:
            return f"Rows that agree in {_all_of(finding.columns)} are one person."
    return "One row is one person."


def _all_of(columns: Sequence[str]) -> str:
    """Name every column or, where they would not fit on the page, say where they are named."""
    if len(columns) > _MOST_LISTED:
        return f"{len(columns)} columns, which the end of the report lists"
    return named(columns, len(columns))


def not_examined(result: Explained) -> Iterator[str]:
    """Yield what the verdict does not cover."""
    views = _views(result)
    yield "Other releases of the same people, stronger attacks, and what is true of whole groups."
    if left := [c.name for each in views for c in each.columns if c.is_ignored]:
        yield f"The {_all_of(left)}, left out on request."
    if any(c.kind in ("text", "identifier") and not c.is_ignored for v in views for c in v.columns):
        yield "The meaning of text, and identifiers under a secret key that keeps their form."
    if result.lookups:
        yield f"{counted(len(result.lookups), 'lookup table')}, holding nobody's rows."
    if small := sum(each.count for view in views for each in view.explanation.small_groups):
        yield f"{counted(small, 'group')} of too few people."
    usual = result.settings.usual_attacks
    if missing := [name for name in usual if name not in views[0].attacks]:
        yield f"{len(missing)} of the {len(usual)} usual attacks, left out on request."
    if 0 < result.settings.attacked_rows < result.settings.real_rows:
        yield "The real rows outside a random sample, except for copies."


def cause(result: Explained) -> str:
    """Return the first reason for a verdict that says more than the verdict does."""
    telling = without(result.why, Topic.UNDECIDED, Topic.LOOSER_POLICY)
    return telling[0].text if telling else ""


def next_step(result: Explained) -> str:
    """Return the one thing that the verdict asks of the reader, with its cause if it is open."""
    step = _STEPS.get(result.verdict, "")
    if result.verdict != "inconclusive":
        return step
    if needed := result.rows_needed:
        return (
            f"{step} There are too few people to tell: about {needed:,} are needed, both in the "
            "training data and in the holdout."
        )
    return f"{step} The lines marked unclear say what is open."


def brief(text: str) -> str:
    """Shorten the quoted names in a text, so that long ones cannot crowd the page."""
    quoted = r"(?<!\w)'([^']*)'"
    return re.sub(
        quoted, lambda m: m[0] if len(m[1]) <= 32 else f"'{m[1][:20]}…{m[1][-10:]}'", text
    )
