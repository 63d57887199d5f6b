"""What the user says about the tables."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property

from tableleak.errors import InputError
from tableleak.schema.column import Kind
from tableleak.schema.file import SchemaFile, SchemaSource, read_schema_file


@dataclass(frozen=True)
class Reading:
    """How to read the tables, where the defaults are wrong or a file is ambiguous."""

    kinds: Mapping[str, str] = field(default_factory=dict)
    """Column name to `number`, `category`, `date`, `identifier` or `text`."""
    ignore: Sequence[str] = ()
    """Columns to leave out."""
    dates: str | None = None
    """`dmy` or `mdy`, for tables whose own dates do not tell."""
    decimal: str | None = None
    """`.` or `,`, for tables whose own numbers do not tell."""
    encoding: str | None = None
    """For text files that are not in UTF-8, UTF-16 or Windows-1252."""
    schema: SchemaSource | None = None
    """A schema file, as `tableleak schema` prints it. The other options outrank it."""
    one_row_each: bool = False
    """No person has several rows, so rows that agree are not taken for one person's."""

    def __post_init__(self) -> None:
        choices = [("--dates", self.dates, ("dmy", "mdy")), ("--decimal", self.decimal, (".", ","))]
        for option, value, allowed in choices:
            if value is not None and value not in allowed:
                raise InputError(f"{option} takes '{allowed[0]}' or '{allowed[1]}'.")
        for name, kind in self.kinds.items():
            if kind not in tuple(Kind):
                raise InputError(
                    f"Column {name!r} cannot be read as {kind!r}. Choose from: {', '.join(Kind)}."
                )
        for name in ("dates", "decimal", "one_row_each"):
            object.__setattr__(self, name, getattr(self, name) or getattr(self.file, name))

    @cached_property
    def file(self) -> SchemaFile:
        """What the schema file says, which is nothing if there is none."""
        return SchemaFile() if self.schema is None else read_schema_file(self.schema)
