"""`tableleak report`."""

from pathlib import Path
from typing import Annotated

import typer

from tableleak.cli import common


def report(
    result: Annotated[Path, typer.Argument(help="What --json wrote.", readable=False)],
    html: common.Html = None,
) -> None:
    """Show a saved result of audit or protect again, or turn it into an HTML report."""
    from rich.console import Console

    from tableleak.auditing import AuditResult
    from tableleak.io.files import check_outputs, read_json, write_text
    from tableleak.report.page import audit_page
    from tableleak.report.repair import repair_page, repair_summary
    from tableleak.report.terminal import audit_summary

    check_outputs([html], [result])
    stored = read_json(result)
    if "outcome" in stored:
        stored |= {
            k: AuditResult.from_dict(stored.get(k, {})).to_dict() for k in ("before", "after")
        }
        summary, page = repair_summary(stored), repair_page(stored)
    else:
        stored = AuditResult.from_dict(stored).to_dict()
        summary, page = audit_summary(stored), audit_page(stored)
    Console(highlight=False).print(summary)
    if html:
        write_text(html, page)
        common.tell(f"Wrote {html}")
