"""`tableleak benchmark`."""

from pathlib import Path
from typing import Annotated

import typer

from tableleak.cli import common, options
from tableleak.cli.options import option
from tableleak.errors import InputError

_REASONS_SHOWN, _RELEASES_SHOWN = 5, 40


def benchmark(
    grid: Annotated[Path, typer.Argument(help="The grid, a TOML file.", readable=False)],
    out: Annotated[
        Path, option(None, "The folder for results. A run resumes from it.", metavar="DIR")
    ],
    scheduler: options.Scheduler = None,
    workers: Annotated[
        int | None, option(None, "Local worker processes (one a core).", metavar="N")
    ] = None,
    data: Annotated[
        Path | None, option(None, "Where the tables are, if not beside the grid.", metavar="DIR")
    ] = None,
    retry: Annotated[bool, option(None, "Run cells again that failed before.")] = True,
) -> None:
    """Run every generator, defense and attack of a grid on every table, and summarise them."""
    import tableleak
    from tableleak.experiments.overview import release_table

    with common.progress():
        done = tableleak.benchmark(
            grid, out=out, scheduler=scheduler, workers=workers, data=data, retry=retry
        )
    results = done.results
    counts = ", ".join(f"{n:,} {status}" for status, n in results["status"].value_counts().items())
    print(f"Attacks: {counts}. Cells computed in this run: {done.computed:,}.")
    reasons = results["reason"].fillna(results["quality_reason"]).fillna(results["verdict_reason"])
    for reason, count in reasons.value_counts().head(_REASONS_SHOWN).items():
        print(f"  {count:,} x {reason}")
    any_ran = (results["status"] == "ran").any()
    if any_ran:
        releases = release_table(results).reset_index()
        print(f"\n{releases.head(_RELEASES_SHOWN).to_string(index=False)}\n")
        if len(releases) > _RELEASES_SHOWN:
            print(f"The summaries have {len(releases) - _RELEASES_SHOWN:,} more.")
    if results.filter(["generator_epsilon", "defense_epsilon"]).notna().any(axis=None):
        print("An epsilon here is a setting. No table of a grid has a privacy guarantee.")
    print(f"Every figure: {done.table_path}\nSummaries: {done.page_path}")
    if not any_ran:
        raise InputError("No attack ran. The reasons are above.")
