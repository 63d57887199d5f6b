"""`tableleak release`."""

from pathlib import Path
from typing import Annotated

import typer

import tableleak
from tableleak.cli import common, options
from tableleak.cli.options import option


def release(
    data: Annotated[str, typer.Argument(help="The sensitive table.", metavar="DATA")],
    *,
    out: Annotated[Path, option(None, "Where to write the synthetic table.", metavar="FILE")],
    epsilon: Annotated[
        float | None, option("Strength", "The privacy budget (8, or less if need be).", metavar="E")
    ] = None,
    rows: Annotated[
        int | None, option(None, "How many rows to draw (about as many).", metavar="N")
    ] = None,
    after: Annotated[
        list[Path] | None,
        option(None, "An earlier release of these people. Repeatable.", metavar="EARLIER.json"),
    ] = None,
    keep: options.Keep = None,
    target: options.Target = None,
    fail_under: options.FailUnder = None,
    json: options.Json = None,
    html: options.Html = None,
    seed: options.SecretSeed = None,
    neighbours: Annotated[
        int | None, option("Strength", "Where redraw starts; more is stronger (100).", metavar="N")
    ] = None,
    judging: options.Judging,
) -> None:
    """Make a differentially private synthetic table, and test it. Exits as protect does."""
    from tableleak.io.files import check_outputs
    from tableleak.quality.fitness import read_bars, shortfalls

    least = read_bars(fail_under or ())
    check_outputs([out, json, html], [data, *options.setting_files(judging), *(after or ())])
    own = options.given(
        epsilon=epsilon, rows=rows, keep=keep, after=after, target=target, neighbours=neighbours
    )
    with common.progress():
        made = tableleak.release(data, seed=seed, out=out, **own, **judging)
    common.present(made, json, html)
    common.finish(made.verdict, made.table is not None, out, shortfalls(made.quality, least))
