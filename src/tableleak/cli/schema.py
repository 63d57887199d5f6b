"""`tableleak schema`."""

from typing import Annotated

import typer

from tableleak.cli import options


def schema(
    data: Annotated[str, typer.Argument(help="The real table, or linked tables' folder.")],
    *,
    group: options.Group = None,
    reading: options.Reading,
) -> None:
    """Print what each column is taken for, as a file to edit and pass with --schema."""
    from tableleak.schema.datasets import load_datasets
    from tableleak.schema.printing import schema_text

    print(schema_text(load_datasets({"train": data}, reading, group), reading))
