"""`tableleak compare`."""

from typing import Annotated, Any

import typer

import tableleak
from tableleak.cli import common, options


def compare(
    releases: Annotated[list[str], typer.Argument(help="Two or more.", metavar="RELEASE...")],
    *,
    train: options.Train,
    holdout: options.Holdout = None,
    reference: options.Reference = None,
    target: options.Target = None,
    seed: options.Seed = 0,
    json: options.Json = None,
    html: options.Html = None,
    judging: options.Judging,
) -> None:
    """Judge several releases side by side, and together. Exits with the worst verdict's status."""
    from tableleak.io.files import check_outputs

    real: dict[str, Any] = {"train": train, "holdout": holdout, "reference": reference}
    check_outputs([json, html], [*releases, *real.values(), *options.setting_files(judging)])
    with common.progress():
        result = tableleak.compare(releases, **real, target=target, seed=seed, **judging)
    common.present(result, json, html)
    raise typer.Exit(common.EXIT_STATUS[result.verdict])
