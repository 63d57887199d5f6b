"""A release's quality, for the terminal and as a page."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from rich.console import Group, RenderableType
from rich.text import Text

from tableleak.quality import Quality
from tableleak.quality.fitness import FIT
from tableleak.quality.result import Damage, Effect
from tableleak.quality.shapes import Shape
from tableleak.report import words
from tableleak.report.page import render
from tableleak.report.terminal import COLOURS, bullets, table

MEASURES = {
    "wasserstein": "Wasserstein distance",
    "mmd": "MMD",
    "jensen_shannon": "Jensen-Shannon distance",
    "correlation_error": "Correlation error",
    "rows_per_person": "Distance in rows per person",
    "detection": "Detection AUC",
    "person_detection": "Detection AUC for whole people",
    "interval_overlap": "Overlap of regression intervals",
    "effect_size": "Size that clear effects keep",
}
QUALITY_KEY = (
    "Distances are to real rows, and lower is better. A detection AUC of 0.5 means that boosted "
    "trees cannot tell the table from unseen rows. An overlap or a size of 1 means that "
    "regressions give the real table's answers. Utility is that of a model trained on the "
    "table and tested on unseen rows. Real rows show what another sample of the same people "
    "achieves, and the limit is the worst that such samples commonly do."
)
_MOVED = "the share of rows that would have to move for the table to match real ones"
_SECTIONS = {
    "columns": ("Columns", f"For each column, {_MOVED}."),
    "pairs": ("The worst pairs of columns", f"For two columns together, {_MOVED}."),
    "people": ("Whole people", f"With one row for each person, {_MOVED}."),
    "rules": ("Rules", "The share of rows that break each rule of the training table."),
}
_NOTABLE = 0.01  # of the rows, beyond what real rows show
_SHOWN, _SHOWN_EFFECTS = 3, 40


class Line(NamedTuple):
    """One figure for each of some versions of a release, and for real rows."""

    title: str
    figures: list[str]
    real: str = ""
    interval: str = ""
    """Of the last version's figure."""
    limit: str = ""


class Bar(NamedTuple):
    """One share for each of some versions of a release, and for real rows."""

    title: str
    shares: list[float | None]
    real: float


class Coefficients(NamedTuple):
    """Some effects, each with a title, its real and its released figure, and a remark."""

    title: str
    key: str
    rows: list[tuple[str, str, str, str]]


class Section(NamedTuple):
    title: str
    key: str
    bars: list[Bar]


def _figure(value: float | None) -> str:
    return "-" if value is None else words.decimal(value) if abs(value) < 1e4 else f"{value:.1e}"


def quality_lines(qualities: list[Quality]) -> Iterator[Line]:
    first = qualities[0]
    utility = f"Utility: {first.metric} for {first.target!r}"
    for name, measure in first.measures.items():
        figures = [_figure(quality.measures[name].value) for quality in qualities]
        owner, _, own = name.rpartition("/")
        title = (f"{owner}: " if owner else "") + MEASURES.get(own, utility)
        last = qualities[-1].measures[name]
        interval = "" if last.low is None else f"{_figure(last.low)} to {_figure(last.high)}"
        limit = "" if last.limit is None else _figure(last.limit)
        yield Line(title, figures, _figure(measure.real), interval, limit)


def _title(damage: Damage) -> str:
    names = ", ".join(damage.columns)
    return names if damage.kind in ("column", "pair") else f"{damage.kind}: {names}"


def sections(qualities: Sequence[Quality]) -> list[Section]:
    """Return the columns, pairs and rules of the last version, worst first, beside the others'."""
    found = []
    for name, (title, key) in _SECTIONS.items() if qualities else ():
        shares = [{_title(x): x.value for x in getattr(each, name)} for each in qualities]
        last: list[Damage] = getattr(qualities[-1], name)
        if bars := [Bar(_title(x), [own.get(_title(x)) for own in shares], x.real) for x in last]:
            found.append(Section(title, key, bars))
    return found


def damage_lines(qualities: Sequence[Quality]) -> Iterator[Line]:
    """Yield the few columns, pairs and rules that stand out in any version."""
    for section in sections(qualities):
        factor = (
            1 if section.title == "Rules" else 2
        )  # distances are never zero, and vary by chance
        worst = (
            b for b in section.bars if max(x or 0 for x in b.shares) > factor * b.real + _NOTABLE
        )
        for bar, _ in zip(worst, range(_SHOWN), strict=False):
            figures = ["-" if x is None else words.percent(x) for x in bar.shares]
            what = "Broken" if factor == 1 else "Distance in"
            yield Line(f"{what} {bar.title}", figures, words.percent(bar.real))


def _effect_row(title: str, effect: Effect) -> tuple[str, str, str, str]:
    real, made = (
        f"{value:.3g} ± {1.96 * error:.2g}"
        for value, error in ((effect.real, effect.real_error), (effect.value, effect.error))
    )
    remark = "changed" if effect.shortfall else "no longer significant" if effect.is_lost else ""
    return title, real, made, remark


def coefficients(quality: Quality) -> list[Coefficients]:
    """Return each kept analysis in full, and then the other regressions' most telling effects."""
    found, others = [], []
    for own in quality.regressions:
        if own.is_kept:
            rows = [_effect_row(effect.term, effect) for effect in own.effects]
            found.append(Coefficients(own.title, f"Widen its intervals {own.widen:g}-fold.", rows))
        else:
            others += [(own.title, x) for x in own.effects if x.is_clear or x.shortfall]
    others.sort(key=lambda pair: (-pair[1].shortfall, -pair[1].is_lost))
    if others:
        key = (
            "These are linear regressions on all other columns, with numbers in standard "
            f"deviations. Of {len(others):,} clear or changed effects, the worst come first."
        )
        rows = [_effect_row(f"{x.term} in {title}", x) for title, x in others[:_SHOWN_EFFECTS]]
        found.append(Coefficients("Other regressions", key, rows))
    return found


def findings(quality: Quality) -> list[str]:
    """Return what keeps a table from its uses, and what an analyst must allow for."""
    lines = [fault for use in quality.uses.values() if use.score < FIT for fault in use.faults]
    clear = [(own, x) for own in quality.regressions for x in own.effects if x.is_clear]
    if lost := [f"{x.term} in {own.title}" for own, x in clear if x.is_lost]:
        lines.append(
            f"An analyst would miss {len(lost):,} of the {len(clear):,} clear effects, "
            f"{'such as' if len(lost) > 2 else 'namely'} that of {' and that of '.join(lost[:2])}."
        )
    kept = [own for own in quality.regressions if own.is_kept]
    lines += [f"Widen the intervals of {own.title} {own.widen:g}-fold." for own in kept]
    if quality.widen:
        whose = "any other regression" if kept else "any regression"
        lines.append(
            f"Widen the intervals of {whose} {quality.widen:g}-fold. Otherwise noise will pass for "
            "effects."
        )
    return lines


def fitness_summary(quality: Quality) -> RenderableType:
    """Return what a table is fit for. A result from before that was judged has nothing to say."""
    scores = ", ".join(f"{name} {use.score:.2f}" for name, use in quality.uses.items())
    lines = [quality.fitness, *findings(quality), f"Scores, from 0 to 1: {scores}."]
    return bullets("What it is fit for", lines) if quality.uses else Group()


def grid(headers: list[str], lines: list[Line]) -> RenderableType:
    made, has_real = table("", *headers), any(line.real for line in lines)
    has_limits = len(headers) == 1 and any(line.limit for line in lines)
    titles = ["95% interval", "Real rows", "Limit"] if has_limits else ["Real rows"] * has_real
    for title in titles:
        made.add_column(title)
    for line in lines:
        rest = [line.interval, line.real, line.limit] if has_limits else [line.real] * has_real
        made.add_row(*(Text(x, COLOURS.get(x, "")) for x in (line.title, *line.figures, *rest)))
    return Group(made, *([Text(QUALITY_KEY, "dim")] if has_real else []))


def quality_summary(quality: Quality) -> RenderableType:
    parts = [fitness_summary(quality)]
    for own in coefficients(quality)[: sum(each.is_kept for each in quality.regressions)]:
        made = table("Coefficient ± 95%", "Real", "Release", "")
        for row in own.rows:
            made.add_row(*map(Text, row))
        parts += [Text(), Text(own.title, "bold"), made]
    return Group(*parts, Text(), grid(["Release"], [*quality_lines([quality])]))


def quality_parts(quality: Quality) -> dict[str, object]:
    """Return what the template of one table's quality shows."""
    return {
        "quality": quality,
        "findings": findings(quality),
        "lines": list(quality_lines([quality])),
        "key": QUALITY_KEY,
        "coefficients": coefficients(quality),
        "sections": sections([quality]),
    }


def quality_page(quality: Quality, shapes: Sequence[Shape] = ()) -> str:
    """Return the page of a release's quality. With `shapes` it shows real values, and says so."""
    return render("quality.html", told=quality_parts(quality), shapes=shapes)
