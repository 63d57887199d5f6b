"""An audit result for the terminal. Nothing from the user is read as markup."""

import io
from collections.abc import Iterable, Iterator, Mapping

from rich import box
from rich.console import Console, Group, RenderableType
from rich.table import Table
from rich.text import Text

from tableleak.auditing.figures import CopyCount
from tableleak.auditing.findings import Code
from tableleak.report import criteria, linked, plain, words
from tableleak.report.explained import Explained
from tableleak.report.messages import Topic, texts, without
from tableleak.report.words import interval, percent

COLOURS = {"leak": "red", "pass": "green", "inconclusive": "yellow"}
_STANDINGS = {"past": "red", "within": "green", "unclear": "yellow"}


def show(summary: RenderableType) -> None:
    Console(highlight=False, markup=False, emoji=False).print(summary)


def plain_text(summary: RenderableType) -> str:
    output = io.StringIO()
    Console(file=output, width=100, markup=False, emoji=False).print(summary)
    return output.getvalue()


def audit_summary(result: Explained) -> RenderableType:
    """Return the verdict, each criterion in a sentence, and what to do next."""
    grid = Table.grid(padding=(0, 2))
    grid.add_column(no_wrap=True)
    grid.add_column(overflow="fold")
    for point in plain.points(result):
        standing = Text(
            plain.STANDINGS[point.standing], _STANDINGS.get(point.standing or "", "dim")
        )
        grid.add_row(Text.assemble((point.title, "bold"), "\n", standing), Text(point.sentence))
    notes = [*plain.assumed(result)][:2] if result.settings.known else []
    notes += [criteria.SCOPE] if result.settings.known else []
    notes += linked.notes(result) if result.tables else _notes(result)
    return Group(
        verdict_line(result.verdict, result, words.headline(result)),
        Text(),
        grid,
        bullets("Why", texts(without(result.why, Topic.CRITERION))),
        bullets("What to do next", texts(result.next_steps)),
        bullets("Also", notes),
    )


def _notes(result: Explained) -> list[str]:
    noted = ("reference", Code.REPEATS, Code.UNNAMED)
    checks = (check.message for check in result.checks if check.passed and check.name in noted)
    told = [*words.input_notes(result), *words.sample_note(result), *checks]
    if small := words.small_groups(result):
        more = f", and {len(small) - 4} more kinds" if len(small) > 4 else ""
        told.append(f"Too small to examine: {', '.join(small[:4])}{more}.")
    return told


def audit_details(result: Explained) -> RenderableType:
    """Return the table of attacks and the other figures, which follow the summary on request."""
    parts: list[RenderableType] = []
    if result.tables:
        grid = table("View", "Verdict", "Highest AUC", "Highest TPR at 1% FPR", "Rows copied")
        for line in linked.overview(result):
            grid.add_row(*(Text(cell, COLOURS.get(cell, "")) for cell in line))
        parts += [Text(), grid]
    if any(attack.status != "skipped" for attack in result.attacks.values()):
        parts += [Text(), _attacks(result)]
    for whose, others, copies, _ in words.copy_tables(result):
        parts += [Text(), _copies(whose, others, copies)] if copies else []
    return Group(*parts, bullets("Method", [*_exposure(result), *words.method_notes(result)]))


def verdict_line(verdict: str, audit: Explained, headline: str) -> Text:
    """Return a verdict with its headline, and with a warning if the audit's limits are loose."""
    label = Text(words.verdict(verdict.upper(), audit), f"bold {COLOURS[verdict]}")
    return Text.assemble(label, ": ", headline)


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


def _attacks(result: Explained) -> RenderableType:
    grid, coarse = table("Attack", "AUC (95% interval)", "TPR at 1% FPR", "Tolerance"), False
    for name, attack in result.attacks.items():
        if attack.auc is None:
            grid.add_row(Text(name), Text(f"{attack.status}: {attack.reason}"))
            continue
        auc, tpr = attack.auc, attack.tpr_at_fpr["0.01"]
        coarse |= not tpr.resolved
        standing, why = words.standing(result, name), words.grounds(result, name)
        grid.add_row(
            Text(name),
            f"{auc.value:.3f} ({interval(auc)})",
            f"{percent(tpr.value)} ({interval(tpr, percent)}){'' if tpr.resolved else '*'}",
            Text.assemble((standing, _STANDINGS[standing]), f": {why}" if why else ""),
        )
    key = (
        "An AUC of 0.5 is guessing. TPR at 1% FPR is the share of training rows that an attack "
        "finds while wrongly accusing 1% of other rows; guessing finds 1%."
    )
    if coarse:
        key += " * The holdout is too small to resolve this rate."
    return Group(grid, Text(key, "dim"))


def _copies(whose: str, others: str, copies: Mapping[str, CopyCount]) -> RenderableType:
    grid = table(f"Matched by {whose}", "Training rows", f"{others.capitalize()} rows")
    for kind in ("exact", "near", "close"):
        title, count = words.COPY_ROWS[kind], copies[kind]
        sides = (count.train_matched, count.train_rate), (count.holdout_matched, count.holdout_rate)
        grid.add_row(title, *(f"{n:,} ({percent(r.value)})" if r else "-" for n, r in sides))
    return grid


def _exposure(result: Explained) -> Iterator[str]:
    explanation = result.explanation
    if explanation.epsilon_lower_bound and not result.claim:
        yield f"A claim of differential privacy {words.epsilon_claim(result)}."
    for found in explanation.disclosure:
        yield (
            f"A model fitted on the release gets {found.column!r} ({found.hit}) for "
            f"{percent(found.train.value)} of training rows and "
            f"{percent(found.holdout.value)} of {words.others(result)} rows: a gap of "
            f"{words.points(found.gap.value)} points "
            f"({interval(found.gap, words.points)})."
        )
