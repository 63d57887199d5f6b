"""The `tableleak` command: arguments in, exit status out."""

import io
import signal
import sys
import traceback

import typer

from tableleak.cli.audit import audit
from tableleak.cli.benchmark import benchmark
from tableleak.cli.common import BAD_INPUT, tell
from tableleak.cli.compare import compare
from tableleak.cli.demo import demo
from tableleak.cli.generate import generate
from tableleak.cli.options import Command, with_groups
from tableleak.cli.protect import protect, quality
from tableleak.cli.release import release
from tableleak.cli.report import report
from tableleak.cli.schema import schema
from tableleak.cli.split import split
from tableleak.errors import InputError
from tableleak.version import __version__

app = typer.Typer(add_completion=False, no_args_is_help=True, pretty_exceptions_enable=False)
for _command in (
    demo,
    release,
    schema,
    split,
    audit,
    compare,
    protect,
    quality,
    report,
    generate,
    benchmark,
):
    app.command(cls=Command)(with_groups(_command))


def _show_version(wanted: bool) -> None:
    if wanted:
        print(f"tableleak {__version__}")
        raise typer.Exit


@app.callback()
def _options(
    version: bool = typer.Option(False, "--version", callback=_show_version, help="Show it."),
) -> None:
    """Test a synthetic table for leaks of its training rows, repair it, and test it again.

    Exit status: 0 pass, 2 bad input or usage, 3 leak, 4 inconclusive, 1 unexpected failure.
    """


def main() -> None:
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="backslashreplace")
    for ending in (getattr(signal, name, signal.SIGTERM) for name in ("SIGTERM", "SIGHUP")):
        if signal.getsignal(ending) != signal.SIG_IGN:  # as under nohup
            signal.signal(ending, signal.default_int_handler)  # so that scratch files are removed
    try:
        app(prog_name="tableleak")
    except InputError as error:
        tell(f"Error: {error}")
        sys.exit(BAD_INPUT)
    except Exception as error:
        traceback.print_tb(error.__traceback__)
        tell(
            f"Unexpected {type(error).__name__}: this is a fault in tableleak, and no verdict. "
            "Its message is withheld, since it may quote your data."
        )
        sys.exit(1)
