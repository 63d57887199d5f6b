"""`tableleak audit`."""

from pathlib import Path
from typing import Annotated

import typer

import tableleak
from tableleak.cli import common, options


def audit(
    *,
    tables: options.Tables,
    seed: options.Seed = 0,
    epsilon: Annotated[
        float | None,
        options.option(None, "Test the generator's claim of differential privacy.", metavar="E"),
    ] = None,
    json: options.Json = None,
    html: options.Html = None,
    scores: Annotated[
        Path | None,
        options.option(None, "Write each training row's scores (sensitive).", metavar="FILE"),
    ] = None,
    details: options.Details = False,
    judging: options.Judging,
    generator: options.Refitting,
) -> None:
    """Test a release for leaks. Exits with 0 for pass, 3 for leak and 4 for inconclusive."""
    from tableleak.io.files import check_outputs
    from tableleak.io.write import check_table_path

    check_outputs([json, html, scores], [*tables.values(), *options.setting_files(judging)])
    if scores:
        check_table_path(scores)
    with common.progress():
        result = tableleak.audit(**tables, seed=seed, epsilon=epsilon, **judging, **generator)
    common.present(result, json, html, details)
    if scores:
        result.to_scores(scores)
        common.tell(f"Wrote {scores}, which shows who is exposed: keep it with the real data")
    raise typer.Exit(common.EXIT_STATUS[result.verdict])
