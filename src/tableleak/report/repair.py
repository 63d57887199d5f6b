"""A repair, for the terminal and as a page."""

from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, NamedTuple

from rich.console import Group, RenderableType
from rich.text import Text

from tableleak.quality import Quality
from tableleak.report import words
from tableleak.report.page import render
from tableleak.report.quality import QUALITY_KEY, Line, damage_lines, grid, quality_lines, sections
from tableleak.report.terminal import bullets, verdict_line

if TYPE_CHECKING:
    from tableleak.report.results import Repair, Trial

HEADLINES = {
    "unchanged": "The release passes as it is, so it needed no repair.",
    "repaired": "The repaired release passes the audit.",
    "unproven": "The changed release shows no leak, but this audit cannot rule one out.",
    "failed": "Even the strongest setting still leaks, so there is no table.",
}


def advice(repair: "Repair") -> list[str]:
    once = "Release only this version. Several repairs of one table together give more away."
    if repair.outcome == "failed":
        digits = repair.method == "digits"
        return [
            "Do not release this table.",
            *["Try the default method, redraw, which changes every kind of column."] * digits,
            "Train the generator to overfit less, or drop the columns that carry the leak.",
        ]
    # The audit's own advice to repair the release has been followed.
    rest = [line for line in repair.after.advice if "tableleak protect" not in line]
    if repair.outcome == "unproven":
        again = "Do not run this again until it passes: such a pass would be luck."
        return ["Do not count this as a pass.", *rest, again, once]
    return [*rest, *[once] * (repair.outcome == "repaired")]


def changes(repair: "Repair") -> list[str]:
    if repair.outcome in ("unchanged", "failed"):
        return repair.notes
    done = {"redraw": "Redraw", "digits": "The Digit Modifier"}[repair.method]
    why = {
        "repaired": "That is the last setting to pass, going from strong to weak.",
        "unproven": "A weaker setting is taken only after a pass.",
    }
    label = repair.trials[repair.final].label
    return [f"{done} was applied: {label}. {why[repair.outcome]}", *repair.notes]


def _qualities(repair: "Repair") -> list[Quality]:
    return [x for at in sorted({0, repair.final}) if (x := repair.trials[at].quality)]


def risk_lines(trials: Sequence["Trial"]) -> Iterator[Line]:
    yield Line("Verdict", [trial.verdict for trial in trials])
    if any(trial.auc for trial in trials):
        aucs = [f"{t.auc.value:.3f} ({t.attack})" if t.auc else "-" for t in trials]
        yield Line("Highest AUC", aucs)
        yield Line("Highest TPR at 1% FPR", [words.percent(t.tpr or 0) for t in trials])
    if all(trial.copies is not None for trial in trials):
        yield Line("Training rows copied", [f"{trial.copies:,}" for trial in trials])


def compared(repair: "Repair") -> tuple[list[str], list[Line]]:
    """Headers and lines for the release as it was and as it is."""
    trials = [repair.trials[i] for i in sorted({0, repair.final})]
    lines = [*risk_lines(trials)]
    if qualities := _qualities(repair):
        lines += quality_lines(qualities)
    after = "Strongest setting" if repair.outcome == "failed" else "After"
    return ["Before", after] if len(trials) == 2 else ["Release"], lines


def repair_summary(repair: "Repair") -> RenderableType:
    headers, lines = compared(repair)
    return Group(
        verdict_line(repair.verdict, repair.after, HEADLINES[repair.outcome]),
        bullets("What was done", changes(repair)),
        bullets("Why this verdict", repair.reasons),
        bullets("What to do next", advice(repair)),
        Text(),
        grid(headers, [*lines, *damage_lines(_qualities(repair))]),
    )


class Plot(NamedTuple):
    """Each trial's cost, across, against its highest AUC."""

    title: str
    costs: list[float]
    real: float


def plots(trials: Sequence["Trial"]) -> Iterator[Plot]:
    qualities = [trial.quality for trial in trials if trial.auc and trial.quality]
    if len(qualities) < max(2, len(trials)):
        return
    for (name, first), line in zip(qualities[0].items(), quality_lines(qualities), strict=True):
        costs = [value for quality in qualities if (value := quality[name].value) is not None]
        is_known = len(costs) == len(qualities) and name in (
            "detection",
            "correlation_error",
            "utility",
        )
        if is_known and first.real is not None:
            yield Plot(line.title, costs, first.real)


def repair_page(repair: "Repair") -> str:
    headers, lines = compared(repair)
    return render(
        "repair.html",
        repair=repair,
        headline=HEADLINES[repair.outcome],
        changes=changes(repair),
        advice=advice(repair),
        headers=headers,
        lines=lines,
        quality_key=QUALITY_KEY,
        sections=sections(_qualities(repair)),
        plots=list(plots(repair.trials)),
    )
