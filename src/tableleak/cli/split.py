"""`tableleak split`."""

from pathlib import Path
from typing import Annotated

import typer

from tableleak.cli import options
from tableleak.cli.options import option
from tableleak.errors import InputError


def split(
    data: Annotated[str, typer.Argument(help="The real table: a file or a database's address.")],
    out: Annotated[Path, option(None, "The folder for the three tables.", metavar="DIR")],
    holdout: Annotated[float, option(None, "The holdout's share.", metavar="X")] = 0.2,
    reference: Annotated[float, option(None, "The reference's share.", metavar="X")] = 0.1,
    group: options.Group = None,
    seed: options.Seed = 0,
    overwrite: Annotated[bool, option(None, "Replace an earlier split.", "--overwrite")] = False,
    schema: options.Schema = None,
    encoding: options.Encoding = None,
) -> None:
    """Split real rows into train, holdout and reference, before training a generator."""
    from tableleak import splitting
    from tableleak.io.files import check_outputs
    from tableleak.io.origin import origin_of
    from tableleak.io.read import declares_types, read_cells
    from tableleak.io.sources import local_file
    from tableleak.io.write import write_tables

    ending = ".parquet" if declares_types(data) else ".csv"
    paths = [out / f"{name}{ending}" for name in splitting.Split._fields]
    check_outputs(paths, [data, schema])
    if not overwrite and (taken := next((path for path in paths if path.exists()), None)):
        raise InputError(
            f"{taken} exists, and may be the only record of what a generator saw. "
            "Choose another folder, or pass --overwrite."
        )
    cells = read_cells(data, "input", ",".join(encoding or ()))
    parts = splitting.split(
        cells, holdout=holdout, reference=reference, group=group, seed=seed, schema=schema
    )
    for part in parts:
        part.attrs = cells.attrs
    filled = {path: part for path, part in zip(paths, parts, strict=True) if len(part)}
    mode = file.stat().st_mode if (file := local_file(data)) else 0o600
    write_tables(filled, mode=mode, escape=False)
    for path in paths:
        if path in filled:
            print(f"{path}: {len(filled[path]):,} rows")
        else:
            path.unlink(missing_ok=True)
    if extras := origin_of(cells).extras:
        print(f"Left out, as no part of the table: {', '.join(extras)}.")
    print(f"Train the generator on {paths[0]} alone, then run `tableleak audit`.")
    if len(parts.holdout) < 1_100:
        print("A pass needs about 1,100 rows in the holdout; a leak can show with fewer.")
