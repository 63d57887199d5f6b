"""`tableleak audit`."""

from pathlib import Path
from typing import Annotated

import typer

from tableleak.cli import common
from tableleak.cli.common import option


def audit(
    *,
    train: common.Train,
    holdout: common.Holdout = None,
    synthetic: common.Synthetic,
    reference: common.Reference = None,
    attacks: common.Attacks = None,
    seed: common.Seed = 0,
    json: common.Json = None,
    html: common.Html = None,
    scores: Annotated[
        Path | None, option(None, "Write each training row's scores (sensitive).", metavar="FILE")
    ] = None,
    group: common.Group = None,
    sensitive: Annotated[
        list[str] | None,
        option(None, "Test a column for attribute disclosure. Repeatable.", metavar="COLUMN"),
    ] = None,
    show_labels: Annotated[
        bool, option(None, "Name exposed subgroups by their real labels.", "--show-labels")
    ] = False,
    columns: common.Columns = None,
    ignore: common.Ignore = None,
    dates: common.Dates = None,
    decimal: common.DecimalMark = None,
    encoding: common.Encoding = None,
    auc_tolerance: common.AucTolerance = None,
    tpr_tolerance: common.TprTolerance = None,
    copy_tolerance: common.CopyTolerance = None,
    max_rows: common.MaxRows = None,
    scheduler: Annotated[
        str | None, option("Large tables", "Run on this Dask cluster.", metavar="ADDRESS")
    ] = None,
) -> None:
    """Test a release for leaks. Exits with 0 for pass, 3 for leak and 4 for inconclusive."""
    from tableleak import auditing
    from tableleak.io.files import check_outputs
    from tableleak.io.write import check_table_path
    from tableleak.report.terminal import print_audit

    check_outputs([json, html, scores], [train, holdout, synthetic, reference])
    if scores:
        check_table_path(scores)
    with common.progress():
        result = auditing.audit(
            train=train,
            holdout=holdout,
            synthetic=synthetic,
            reference=reference,
            attacks=attacks,
            seed=seed,
            reading=common.make_reading(columns, ignore, dates, decimal, encoding),
            tolerance=common.make_tolerance(auc_tolerance, tpr_tolerance, copy_tolerance),
            group=group,
            sensitive=sensitive or (),
            show_labels=show_labels,
            max_rows=max_rows,
            scheduler=scheduler,
        )
    print_audit(result.to_dict())
    for path, write in ((json, result.to_json), (html, result.to_html), (scores, result.to_scores)):
        if path:
            write(path)
            warning = ", which shows who is exposed: keep it with the real data" * (path is scores)
            common.tell(f"Wrote {path}{warning}")
    raise typer.Exit(common.EXIT_STATUS[result.verdict])
