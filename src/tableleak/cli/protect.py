"""`tableleak protect` and `tableleak quality`."""

from pathlib import Path
from typing import Annotated, Literal

import typer

from tableleak.cli import common
from tableleak.cli.common import option

Target = Annotated[str | None, option(None, "Measure utility on this column.", metavar="COLUMN")]


def protect(
    *,
    train: common.Train,
    holdout: common.Holdout = None,
    synthetic: common.Synthetic,
    reference: common.Reference = None,
    out: Annotated[Path, option(None, "Where to write the repaired release.", metavar="FILE")],
    method: Annotated[
        Literal["redraw", "digits"], option(None, "Redraw rows, or flip digits.")
    ] = "redraw",
    target: Target = None,
    json: common.Json = None,
    html: common.Html = None,
    seed: Annotated[
        int | None, option(None, "Of the noise; keep it secret. Random by default.", metavar="N")
    ] = None,
    attacks: common.Attacks = None,
    group: common.Group = None,
    neighbours: Annotated[
        int | None, option("Strength", "Where redraw starts (50 to 250, by size).", metavar="N")
    ] = None,
    digit_rule: Annotated[
        Literal["random", "increment"], option("Strength", "What a flipped digit becomes.")
    ] = "random",
    columns: common.Columns = None,
    ignore: common.Ignore = None,
    dates: common.Dates = None,
    decimal: common.DecimalMark = None,
    encoding: common.Encoding = None,
    auc_tolerance: common.AucTolerance = None,
    tpr_tolerance: common.TprTolerance = None,
    copy_tolerance: common.CopyTolerance = None,
    max_rows: common.MaxRows = None,
) -> None:
    """Repair a release and audit it again. Exits with the status of that audit."""
    from rich.console import Console

    from tableleak import protection
    from tableleak.io.files import check_outputs
    from tableleak.report.repair import repair_summary

    check_outputs([out, json, html], [train, holdout, synthetic, reference])
    with common.progress():
        repair = protection.protect(
            train=train,
            holdout=holdout,
            synthetic=synthetic,
            reference=reference,
            seed=seed,
            out=out,
            method=method,
            target=target,
            neighbours=neighbours,
            digit_rule=digit_rule,
            attacks=attacks,
            reading=common.make_reading(columns, ignore, dates, decimal, encoding),
            tolerance=common.make_tolerance(auc_tolerance, tpr_tolerance, copy_tolerance),
            group=group,
            max_rows=max_rows,
        )
    Console(highlight=False).print(repair_summary(repair.to_dict()))
    if repair.table is not None:
        common.tell(f"Wrote {out}")
    else:
        common.tell(f"Wrote no table.{f' {out} is from an earlier run.' * out.exists()}")
    for path, write in ((json, repair.to_json), (html, repair.to_html)):
        if path:
            write(path)
            common.tell(f"Wrote {path}")
    raise typer.Exit(common.EXIT_STATUS[repair.verdict])


def quality(
    *,
    train: common.Train,
    holdout: Annotated[Path, option(None, "Real rows that it did not see.", metavar="FILE")],
    synthetic: common.Synthetic,
    target: Target = None,
    json: common.Json = None,
    seed: common.Seed = 0,
    columns: common.Columns = None,
    ignore: common.Ignore = None,
    dates: common.Dates = None,
    decimal: common.DecimalMark = None,
    encoding: common.Encoding = None,
) -> None:
    """Measure a release's fidelity and utility, beside what real rows achieve."""
    from rich.console import Console

    from tableleak.io.files import check_outputs, write_json
    from tableleak.quality import measure_quality
    from tableleak.report.repair import quality_summary

    check_outputs([json], [train, holdout, synthetic])
    measured = measure_quality(
        train=train,
        holdout=holdout,
        synthetic=synthetic,
        target=target,
        seed=seed,
        reading=common.make_reading(columns, ignore, dates, decimal, encoding),
    ).to_dict()
    Console(highlight=False).print(quality_summary(measured))
    if json:
        write_json(json, measured)
        common.tell(f"Wrote {json}")
