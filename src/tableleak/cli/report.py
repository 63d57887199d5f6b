"""`tableleak report`."""

from pathlib import Path
from typing import Annotated, Any

import typer

import tableleak
from tableleak.cli import common, options


def report(
    result: Annotated[Path, typer.Argument(help="What --json wrote.", readable=False)],
    html: options.Html = None,
) -> None:
    """Show a saved result of audit, protect or release again, or turn it into an HTML report."""
    from tableleak.io.files import check_outputs, read_json

    check_outputs([html], [result])
    stored = read_json(result)
    kind: Any = tableleak.Repair if "outcome" in stored else tableleak.AuditResult
    kind = tableleak.Release if "audit" in stored else kind
    common.present(kind.from_dict(stored), None, html)
