"""Options, progress and exit statuses that the commands share. Nothing heavy is imported here."""

import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from tableleak.errors import InputError
from tableleak.progress import listening

if TYPE_CHECKING:
    from tableleak.auditing import Tolerance
    from tableleak.schema import Reading

BAD_INPUT = 2
EXIT_STATUS = {"pass": 0, "leak": 3, "inconclusive": 4}
_QUIET_SECONDS = 5


def option(panel: str | None, text: str, *names: str, metavar: str | None = None) -> Any:
    return typer.Option(*names, help=text, metavar=metavar, rich_help_panel=panel, readable=False)


def _file(text: str, *names: str) -> Any:
    return option(None, text, *names, metavar="FILE")


Train = Annotated[Path, _file("The real rows that the generator saw.")]
Holdout = Annotated[Path | None, _file("Real rows that it did not see.")]
Synthetic = Annotated[Path, _file("The release.")]
Reference = Annotated[Path | None, _file("More unseen real rows, for the attacker to hold.")]
Json = Annotated[Path | None, _file("Write the result as JSON.", "--json")]
Html = Annotated[Path | None, _file("Write a report as one HTML file.")]
Seed = Annotated[int, option(None, "The same seed gives the same result.", metavar="N")]
Attacks = Annotated[str | None, option(None, "Only these attacks.", metavar="A,B")]
MaxRows = Annotated[
    int | None, option("Large tables", "The most real rows to attack.", metavar="N")
]
Group = Annotated[
    str | None, option(None, "The column that names a person with several rows.", metavar="COLUMN")
]

Columns = Annotated[
    list[str] | None,
    option(
        "Reading",
        "Take a column for a number, category, date, identifier or text. Repeatable.",
        "--column",
        metavar="NAME=KIND",
    ),
]
Ignore = Annotated[
    list[str] | None, option("Reading", "Leave a column out. Repeatable.", metavar="COLUMN")
]
Dates = Annotated[
    str | None, option("Reading", "Day or month first, where dates do not tell.", metavar="dmy|mdy")
]
DecimalMark = Annotated[
    str | None, option("Reading", "The decimal mark, where numbers do not tell.", metavar=".|,")
]
Encoding = Annotated[
    str | None, option("Reading", "For text not in UTF-8, UTF-16 or Windows-1252.", metavar="NAME")
]

AucTolerance = Annotated[
    float | None, option("Tolerances", "An AUC's distance from 0.5 (0.05).", metavar="X")
]
TprTolerance = Annotated[
    float | None, option("Tolerances", "The TPR at 1% FPR (0.05).", metavar="X")
]
CopyTolerance = Annotated[
    float | None, option("Tolerances", "Copies, as a multiple of the holdout's (2).", metavar="X")
]


def make_reading(
    columns: list[str] | None = None,
    ignore: list[str] | None = None,
    dates: str | None = None,
    decimal: str | None = None,
    encoding: str | None = None,
) -> "Reading":
    from tableleak.schema import Reading

    if any("=" not in column for column in columns or ()):
        raise InputError("--column takes NAME=KIND, as in --column zip=category.")
    pairs = (column.rpartition("=") for column in columns or ())
    kinds = {name: kind.strip().lower() for name, _, kind in pairs}
    return Reading(kinds, ignore or (), dates, decimal, encoding)


def make_tolerance(auc: float | None, tpr: float | None, copies: float | None) -> "Tolerance":
    from tableleak.auditing import Tolerance

    given = {"auc": auc, "tpr": tpr, "copies": copies}
    return Tolerance(**{name: value for name, value in given.items() if value is not None})


def tell(message: str) -> None:
    """Print a line for the user to standard error, as plain text."""
    print(message, file=sys.stderr, flush=True)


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
