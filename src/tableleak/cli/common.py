"""Progress, messages and exit statuses of the commands. Nothing heavy is imported here."""

import sys
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

import typer

from tableleak.progress import listening

if TYPE_CHECKING:
    from tableleak.report.result import Result

BAD_INPUT, UNFIT = 2, 5
EXIT_STATUS = {"pass": 0, "leak": 3, "inconclusive": 4}
_QUIET_SECONDS = 5


def tell(message: str) -> None:
    """Print a line for the user to standard error, as plain text."""
    print(message, file=sys.stderr, flush=True)


def present(result: "Result", json: Path | None, html: Path | None, details: bool = False) -> None:
    """Print a result's summary, and write the files that were asked for."""
    from tableleak.report.audit import AuditResult
    from tableleak.report.terminal import audit_details, show

    show(result.summary())
    if details and isinstance(result, AuditResult):
        show(audit_details(result))
    for path, write in ((json, result.to_json), (html, result.to_html)):
        if path:
            write(path)
            tell(f"Wrote {path}")


def finish(verdict: str, is_written: bool, out: Path, shortfalls: Sequence[str] = ()) -> None:
    """Say whether a table was written, and end the command with the status of its verdict."""
    if is_written:
        tell(f"Wrote {out}")
    else:
        tell(
            f"Wrote no table. {out} is from an earlier run." if out.exists() else "Wrote no table."
        )
    if verdict == "pass":
        fail_on(shortfalls)
    raise typer.Exit(EXIT_STATUS[verdict])


def fail_on(shortfalls: Sequence[str]) -> None:
    """End the command if a table's quality is under what `--fail-under` asks for."""
    if shortfalls:
        tell(" ".join(shortfalls))
        raise typer.Exit(UNFIT)


@contextmanager
def progress() -> Iterator[None]:
    """Show announced steps: as a live bar on a terminal, or else as a line every few seconds."""
    from rich.console import Console
    from rich.progress import BarColumn, Progress, SpinnerColumn, TextColumn, TimeElapsedColumn

    from tableleak.kernels.blocks import on_first_compile

    console = Console(stderr=True)
    columns = SpinnerColumn("line"), TextColumn("{task.description}", markup=False)
    bar = Progress(*columns, BarColumn(), TimeElapsedColumn(), console=console, transient=True)
    task, last = bar.add_task("Starting", total=1), time.monotonic()

    def show(step: str, done: float | None) -> None:
        nonlocal last
        bar.update(task, description=step, completed=done)
        if not console.is_terminal and time.monotonic() - last > _QUIET_SECONDS:
            last = time.monotonic()
            tell(f"{step}...")

    if console.is_terminal:
        bar.start()
    notice = "Compiling kernels for this processor. Later runs start at once."
    try:
        with listening(show), on_first_compile(lambda: tell(notice)):
            yield
    finally:
        if console.is_terminal:
            bar.stop()
