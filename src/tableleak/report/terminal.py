"""An audit result for the terminal. Nothing from the user is read as markup."""

import io
from collections.abc import Iterable, Iterator, Mapping
from typing import TYPE_CHECKING

from rich import box
from rich.console import Console, Group, RenderableType
from rich.table import Table
from rich.text import Text

from tableleak.auditing.figures import CopyCount
from tableleak.report import linked, words
from tableleak.report.words import interval, percent

if TYPE_CHECKING:
    from tableleak.report.results import AuditResult

COLOURS = {"leak": "red", "pass": "green", "inconclusive": "yellow"}
_STANDINGS = {"past": "red", "within": "green", "unclear": "yellow"}


def show(summary: RenderableType) -> None:
    Console(highlight=False).print(summary)


def plain_text(summary: RenderableType) -> str:
    output = io.StringIO()
    Console(file=output, width=100).print(summary)
    return output.getvalue()


def audit_summary(result: "AuditResult") -> RenderableType:
    if result.tables:
        return _linked_summary(result)
    parts = [verdict_summary(result)]
    if any(attack.status != "skipped" for attack in result.attacks.values()):
        parts += [Text(), _attacks(result)]
    for whose, others, copies, _ in words.copy_tables(result):
        parts += [Text(), _copies(whose, others, copies)] if copies else []
    notes = [*_exposure(result), *words.input_notes(result), *words.method_notes(result)]
    notes += [check.message for check in result.checks if check.name in ("reference", "repeats")]
    return Group(*parts, bullets("Also", notes))


def _linked_summary(result: "AuditResult") -> RenderableType:
    grid = table("View", "Verdict", "Highest AUC", "Highest TPR at 1% FPR", "Rows copied")
    for line in linked.overview(result):
        grid.add_row(*(Text(cell, COLOURS.get(cell, "")) for cell in line))
    return Group(verdict_summary(result), Text(), grid, bullets("Also", linked.notes(result)))


def verdict_summary(result: "AuditResult") -> RenderableType:
    """The verdict, why, and what to do next."""
    verdict = result.verdict
    label = Text(verdict.upper(), f"bold {COLOURS[verdict]}")
    return Group(
        Text.assemble(label, ": ", words.headline(result)),
        bullets("Why", result.reasons),
        bullets("What to do next", result.advice),
    )


def bullets(title: str, lines: Iterable[str]) -> RenderableType:
    grid = Table.grid()
    grid.add_column()
    grid.add_column(overflow="fold")
    for line in lines:
        grid.add_row("  - ", Text(line))
    return Group(Text(f"\n{title}", "bold"), grid) if grid.rows else Group()


def table(*headers: str) -> Table:
    return Table(
        *headers, box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, padding=(0, 1, 0, 0)
    )


def _attacks(result: "AuditResult") -> RenderableType:
    grid, coarse = table("Attack", "AUC (95% interval)", "TPR at 1% FPR", "Tolerance"), False
    for name, attack in result.attacks.items():
        if attack.auc is None:
            grid.add_row(Text(name), Text(f"{attack.status}: {attack.reason}"))
            continue
        auc, tpr = attack.auc, attack.tpr_at_fpr["0.01"]
        coarse |= not tpr.resolved
        standing = words.standing(result, name)
        grid.add_row(
            Text(name),
            f"{auc.value:.3f} ({interval(auc)})",
            f"{percent(tpr.value)} ({interval(tpr, percent)}){'' if tpr.resolved else '*'}",
            Text(standing, _STANDINGS[standing]),
        )
    key = (
        "An AUC of 0.5 is guessing. TPR at 1% FPR is the share of training rows that an attack "
        "finds while wrongly accusing 1% of other rows; guessing finds 1%."
    )
    key += " * The holdout is too small to resolve this rate." * coarse
    return Group(grid, Text(key, "dim"))


def _copies(whose: str, others: str, copies: Mapping[str, CopyCount]) -> RenderableType:
    grid = table(f"Matched by {whose}", "Training rows", f"{others.capitalize()} rows")
    for kind in ("exact", "near", "close"):
        title, count = words.COPY_ROWS[kind], copies[kind]
        sides = (count.train_matched, count.train_rate), (count.holdout_matched, count.holdout_rate)
        grid.add_row(title, *(f"{n:,} ({percent(r.value)})" if r else "-" for n, r in sides))
    return grid


def _exposure(result: "AuditResult") -> Iterator[str]:
    explanation = result.explanation
    if small := words.small_groups(result):
        more = f", and {len(small) - 4} more kinds" if len(small) > 4 else ""
        yield f"Too small to examine: {', '.join(small[:4])}{more}."
    if explanation.epsilon_lower_bound:
        yield f"A claim of differential privacy {words.epsilon_claim(result)}."
    for found in explanation.disclosure:
        yield (
            f"A model fitted on the release gets {found.column!r} ({found.hit}) for "
            f"{percent(found.train.value)} of training rows and "
            f"{percent(found.holdout.value)} of {words.others(result)} rows: a gap of "
            f"{words.points(found.gap.value)} points "
            f"({interval(found.gap, words.points)})."
        )
