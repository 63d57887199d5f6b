"""`tableleak split`."""

import math
import operator
from functools import reduce
from pathlib import Path
from typing import Annotated

import typer

from tableleak.cli import options
from tableleak.cli.options import option
from tableleak.errors import InputError

_NEEDED = 1_900


def split(
    data: Annotated[
        str, typer.Argument(help="A file, a database's address, or linked tables' folder.")
    ],
    out: Annotated[Path, option(None, "The folder for the three tables.", metavar="DIR")],
    holdout: Annotated[float, option(None, "The holdout's share.", metavar="X")] = 0.2,
    reference: Annotated[float, option(None, "The reference's share.", metavar="X")] = 0.1,
    group: options.Group = None,
    seed: options.Seed = 0,
    overwrite: Annotated[bool, option(None, "Replace an earlier split.", "--overwrite")] = False,
    schema: options.Schema = None,
    encoding: options.Encoding = None,
    one_row_each: options.OneRowEach = False,
) -> None:
    """Split real rows into train, holdout and reference, before training a generator."""
    from tableleak import splitting
    from tableleak.io.files import check_outputs
    from tableleak.io.origin import origin_of
    from tableleak.io.read import read_cells
    from tableleak.io.sources import all_files, linked_sources
    from tableleak.io.write import write_tables
    from tableleak.schema.file import read_schema_file
    from tableleak.schema.linked import read_linked

    linked, encodings = linked_sources(data), ",".join(encoding or ())
    paths = {
        (part, name): out / ((f"{part}/{name}" if linked else part) + _ending(str(source)))
        for part in splitting.Split._fields
        for name, source in (linked or {"": data}).items()
    }
    earlier = [
        path
        for part in splitting.Split._fields
        for ending in (".csv", ".parquet")
        for path in sorted(out.glob(f"{part}/[!.]*{ending}" if linked else part + ending))
    ]
    check_outputs(dict.fromkeys([*paths.values(), *earlier]), [data, schema])
    if earlier and not overwrite:
        raise InputError(
            f"{earlier[0]} exists, and may be the only record of what a generator saw. "
            "Choose another folder, or pass --overwrite."
        )
    if linked is None:
        cells = {"": read_cells(data, "input", encodings)}
    else:
        cells = read_linked(data, "input", encodings)
    shares = options.given(holdout=holdout, reference=reference, group=group, seed=seed)
    parts = splitting.split(
        cells if linked else cells[""], **shares, schema=schema, one_row_each=one_row_each
    )
    filled = {}
    for (part, name), path in paths.items():
        rows = getattr(parts, part)[name] if linked else getattr(parts, part)
        rows.attrs = cells[name].attrs
        if len(rows) and (reference or part != "reference"):
            filled[path] = rows
    modes = [file.stat().st_mode for file in all_files([data])] or [0o600]
    write_tables(filled, mode=reduce(operator.and_, modes), escape=False)
    for path in earlier:
        if not any(map(path.samefile, filled)):
            path.unlink()
    for (_, name), path in paths.items():
        if path in filled:
            whole = ", a lookup table that belongs to nobody" * (
                len(filled[path]) == len(cells[name])
            )
            print(f"{path}: {len(filled[path]):,} rows{whole}")
    if linked and (shared := splitting.shared_columns(cells, group, schema)):
        print(
            f"Rows name a second person in {', '.join(map(repr, shared))}. Where that is somebody "
            "of another part, the row was left out, or the key was blanked in a person's own row."
        )
    if extras := dict.fromkeys(e for own in cells.values() for e in origin_of(own).extras):
        print(f"Left out, as no part of a table: {', '.join(extras)}.")
    train = out / "train" if linked else paths["train", ""]
    print(f"Train the generator on {train} alone, then run `tableleak audit`.")
    key = group or (read_schema_file(schema).person if schema else None)
    sizes = [splitting.count_people(part, key) for part in parts]
    if min(sizes[:2]) < _NEEDED:
        print(_too_small(sizes, "people" if key else "rows"))


def _too_small(sizes: list[int], unit: str) -> str:
    """Return why no release can pass with parts of these sizes, and what to do about it."""
    told = (
        f"These parts are too small for a pass, which needs about {_NEEDED:,} {unit} in both the "
        f"training table and the holdout; the smaller has {min(sizes[:2]):,}."
    )
    refit = "on the whole table, and audit with `--generator`, which needs no holdout."
    # The margin is for a split by person, which meets its shares only on average.
    share = math.ceil(103 * _NEEDED / sum(sizes)) / 100
    if share > 0.5:
        return f"{told} Rather train {refit}"
    again = f"--holdout {share:g} --reference 0 --overwrite"
    return f"{told} Split again with `{again}`, or train {refit}"


def _ending(source: str) -> str:
    from tableleak.io.read import declares_types

    return ".parquet" if declares_types(source) else ".csv"
