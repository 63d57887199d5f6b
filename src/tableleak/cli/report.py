"""`tableleak report`."""

from pathlib import Path
from typing import Annotated

import typer

import tableleak
from tableleak.cli import common, options


def report(
    result: Annotated[Path, typer.Argument(help="What --json wrote.", readable=False)],
    html: options.Html = None,
    details: options.Details = False,
) -> None:
    """Show a saved result again, or turn it into an HTML report."""
    from tableleak.io.files import check_outputs, read_json

    check_outputs([html], [result])
    stored = read_json(result)
    marks = {"outcome": "Repair", "audit": "Release", "releases": "Comparison"}
    kind = getattr(tableleak, next((marks[key] for key in marks if key in stored), "AuditResult"))
    common.present(kind.from_dict(stored), None, html, details)
