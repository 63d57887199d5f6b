"""`tableleak protect` and `tableleak quality`."""

from pathlib import Path
from typing import Annotated, Literal

import tableleak
from tableleak.cli import common, options
from tableleak.cli.options import option


def protect(
    *,
    tables: options.Tables,
    out: Annotated[Path, option(None, "Where to write the repaired release.", metavar="FILE")],
    method: Annotated[
        Literal["redraw", "digits"], option(None, "Redraw rows, or flip digits.")
    ] = "redraw",
    keep: options.Keep = None,
    target: options.Target = None,
    json: options.Json = None,
    html: options.Html = None,
    seed: options.SecretSeed = None,
    neighbours: Annotated[
        int | None, option("Strength", "Where redraw starts; more is stronger.", metavar="N")
    ] = None,
    digit_rule: Annotated[
        Literal["random", "increment"], option("Strength", "What a flipped digit becomes.")
    ] = "random",
    judging: options.Judging,
    generator: options.Refitting,
) -> None:
    """Repair a release and audit it again. Exits with the status of that audit."""
    from tableleak.io.files import check_outputs

    check_outputs([out, json, html], [*tables.values(), *options.setting_files(judging)])
    own = options.given(
        method=method, keep=keep, target=target, neighbours=neighbours, digit_rule=digit_rule
    )
    with common.progress():
        repair = tableleak.protect(**tables, seed=seed, out=out, **own, **judging, **generator)
    common.present(repair, json, html)
    common.finish(repair.verdict, repair.table is not None, out)


def quality(
    *,
    train: options.Train,
    holdout: options.Holdout = None,
    synthetic: options.Synthetic,
    keep: options.Keep = None,
    target: options.Target = None,
    json: options.Json = None,
    html: options.Html = None,
    fail_under: options.FailUnder = None,
    distributions: Annotated[
        Path | None,
        option(None, "A page that also plots the real columns (sensitive).", metavar="FILE"),
    ] = None,
    seed: options.Seed = 0,
    group: options.Group = None,
    reading: options.Reading,
) -> None:
    """Measure a release's fidelity and utility, beside what real rows achieve."""
    from tableleak.io.files import atomic_path, check_outputs, write_json, write_text
    from tableleak.quality.fitness import read_bars, shortfalls
    from tableleak.quality.shapes import shapes
    from tableleak.report.quality import quality_page, quality_summary
    from tableleak.report.terminal import show
    from tableleak.schema import load_tables

    least = read_bars(fail_under or ())
    check_outputs([json, html, distributions], [train, holdout, synthetic, reading.schema])
    measured = tableleak.measure_quality(
        train=train,
        holdout=holdout,
        synthetic=synthetic,
        target=target,
        keep=keep or (),
        seed=seed,
        reading=reading,
        group=group,
    )
    show(quality_summary(measured))
    if json:
        write_json(json, measured.to_dict())
        common.tell(f"Wrote {json}")
    if html:
        write_text(html, quality_page(measured))
        common.tell(f"Wrote {html}")
    if distributions:
        tables = load_tables({"train": train, "synthetic": synthetic}, reading, group=group)
        with atomic_path(distributions, private=True) as scratch:
            scratch.write_text(quality_page(measured, list(shapes(tables))), encoding="utf-8")
        common.tell(f"Wrote {distributions}, which shows real values: keep it with the real rows")
    common.fail_on(shortfalls(measured, least))
