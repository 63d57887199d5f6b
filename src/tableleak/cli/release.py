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
    group: options.Group = None,
    target: options.Target = None,
    json: options.Json = None,
    html: options.Html = None,
    seed: options.SecretSeed = None,
    neighbours: Annotated[
        int | None, option("Strength", "Where redraw starts (by the table's size).", metavar="N")
    ] = None,
    refits: Annotated[
        int | None, option("Strength", "How often each strength is tested.", metavar="N")
    ] = None,
    reading: options.Reading,
    policy: options.Policy = None,
    tolerance: options.Tolerance,
) -> None:
    """Make a synthetic table from a sensitive one, and test it. Exits as protect does."""
    from tableleak.io.files import check_outputs

    check_outputs([out, json, html], [data, reading.schema, policy])
    own = options.given(group=group, target=target, neighbours=neighbours, refits=refits)
    with common.progress():
        made = tableleak.release(
            data, seed=seed, out=out, reading=reading, policy=policy, tolerance=tolerance, **own
        )
    common.present(made, json, html)
    common.finish(made.verdict, made.table is not None, out)
