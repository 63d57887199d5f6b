"""The schema file, in which a user says what the columns are. It is TOML."""

import string
import tomllib
from collections.abc import Mapping
from contextlib import suppress
from datetime import datetime
from decimal import Decimal
from pathlib import Path
from typing import Annotated, Any, Literal

import msgspec
from msgspec import Meta, Struct

from tableleak.errors import InputError
from tableleak.io.encoding import marked_encoding
from tableleak.io.files import FilePath
from tableleak.schema.column import Kind, Role
from tableleak.schema.rules import Stated, parse_rule

FORMAT = 2
SchemaSource = FilePath | Mapping[str, Any]
_ROLES = {
    Kind.NUMBER: (Role.MEASURE, Role.WEIGHT),
    Kind.DATE: (Role.MEASURE,),
    Kind.CATEGORY: (Role.MEASURE, Role.CODE),
    Kind.IDENTIFIER: (Role.PERSON, Role.ROW_NUMBER),
    Kind.TEXT: (Role.FREE_TEXT,),
}
_PUBLIC_KEYS = {
    Kind.NUMBER: ("low", "high"),
    Kind.DATE: ("low", "high"),
    Kind.CATEGORY: ("labels",),
    Kind.TEXT: ("length",),
}


class Entry(Struct, frozen=True, forbid_unknown_fields=True):
    """What the user says about one column. The keys from `blanks` on serve private training."""

    kind: Kind | None = None
    """Only a column that is ignored may go without one."""
    role: Role | None = None
    certain: bool = True
    ignore: bool = False
    blanks: bool = False
    low: Any = None
    high: Any = None
    decimals: Annotated[int, Meta(ge=0, le=30)] = 0
    step: Literal["day", "minute", "second"] = "day"
    labels: tuple[Annotated[str, Meta(pattern=r"\S")], ...] | None = None
    length: Annotated[int, Meta(gt=0)] | None = None
    alphabet: Annotated[str, Meta(min_length=1)] = string.printable[:95]

    def __post_init__(self) -> None:
        if self.kind is None:
            if not self.ignore or self.role:
                raise ValueError("it needs a `kind`, or else `ignore = true` alone")
        elif self.role not in (None, *_ROLES[self.kind]):
            roles = " or ".join(repr(str(role)) for role in _ROLES[self.kind])
            raise ValueError(f"the kind {self.kind} takes the role {roles}, or no role")
        if not self.certain and self.kind is not Kind.IDENTIFIER:
            raise ValueError("only an identifier can be uncertain, so remove `certain`")
        if self.labels is not None and not 0 < len(set(self.labels)) == len(self.labels):
            raise ValueError("`labels` must list some labels, each once")
        if self.low is not None and self.high is not None:
            self.ends()

    def ends(self) -> tuple[Any, Any]:
        """Return `low` and `high`, as times for a date and as decimals otherwise."""
        read = datetime.fromisoformat if self.kind is Kind.DATE else Decimal
        with suppress(ValueError, TypeError, ArithmeticError):
            ends: tuple[Any, Any] = read(str(self.low)), read(str(self.high))
            plain = (
                not ends[0].tzinfo if self.kind is Kind.DATE else all(map(Decimal.is_finite, ends))
            )
            if plain and ends[0] <= ends[1]:
                return ends
        what = "dates without a time zone" if self.kind is Kind.DATE else "numbers"
        raise ValueError(f"`low` and `high` must be {what}, with `low` the smaller")


class TableEntry(Struct, frozen=True, forbid_unknown_fields=True):
    """What the user says about one of several linked tables."""

    columns: dict[str, Entry] = {}
    links: dict[str, str] = {}
    """A column of this table, and the `table.column` whose values it holds."""
    lookup: bool = False
    parent: bool = True
    """False for a table that need not have exactly one row for everybody."""

    def __post_init__(self) -> None:
        if self.lookup and (self.columns or self.links):
            raise ValueError("a lookup table is handed on whole, so it takes no columns or links")


class SchemaFile(Struct, frozen=True, forbid_unknown_fields=True):
    """A whole file. Format 1 has a subset of the keys of format 2, so one shape reads both."""

    format: Literal[1, 2] = 2
    columns: dict[str, Entry] = {}
    tables: dict[str, TableEntry] = {}
    person: str | None = None
    one_row_each: bool = False
    dates: Literal["dmy", "mdy"] | None = None
    decimal: Literal[".", ","] | None = None
    public: bool = False
    rows: Annotated[int, Meta(gt=1)] | None = None
    rules: tuple[str, ...] = ()

    def __post_init__(self) -> None:
        for number, rule in enumerate(self.rules, 1):
            try:
                parse_rule(rule)
            except ValueError as error:
                raise ValueError(f"rule {number} cannot be read, as {error}") from None

    @property
    def stated(self) -> tuple[Stated, ...]:
        return tuple(map(parse_rule, self.rules))

    @property
    def has_public_keys(self) -> bool:
        """Whether it has any key that only a public schema takes."""
        keys = {key for own in _PUBLIC_KEYS.values() for key in own}
        declared = (getattr(entry, key) for entry in self.columns.values() for key in keys)
        return self.public or any(value is not None for value in (self.rows, *declared))

    def refuse_tables(self) -> None:
        """Refuse sections for linked tables where one table is given, and none would apply."""
        if self.tables:
            raise InputError(
                f"The schema has a section [tables.{min(self.tables)}], which is for linked "
                "tables, but one table was given. Put that table's columns under [columns], and "
                "remove the sections."
            )


def read_schema_file(source: SchemaSource, *, public: bool = False) -> SchemaFile:
    """Read a file, or a mapping of the same shape, and list all that is wrong with it.

    With `public`, it must also declare all that private training needs.
    """
    if not isinstance(source, Mapping):
        try:
            data = Path(source).read_bytes()
            text = data.decode(marked_encoding(data) or "utf-8").removeprefix("\ufeff")
            source = tomllib.loads(text, parse_float=Decimal)
        except (OSError, ValueError) as error:
            raise InputError(f"Cannot read the schema {source}: {error}") from None
    columns = source.get("columns")
    columns = columns if isinstance(columns, Mapping) else {}
    needs = {
        f"format = {FORMAT}": "format" in source,
        "a [columns] table": bool(
            columns or (not public and source.keys() - {"format", "columns"})
        ),
    }
    if public:
        declared = source.get("public") is True
        needs["public = true, to declare that none of it was taken from the private rows"] = (
            declared
        )
        needs["rows = N, a public estimate of the number of rows"] = "rows" in source
    faults = [f"The schema needs {need}." for need, met in needs.items() if not met]
    for key in source:
        if key != "columns":
            _convert({key: source[key]}, SchemaFile, "The schema", faults)
    for name, keys in columns.items():
        where = f"Column {name!r} of the schema"
        entry = _convert(keys, Entry, where, faults)
        if public and entry and entry.kind and not entry.ignore:
            lacking = [k for k in _PUBLIC_KEYS.get(entry.kind, ()) if getattr(entry, k) is None]
            if lacking:
                faults.append(f"{where} needs {' and '.join(lacking)} for private training.")
    if faults:
        raise InputError(*faults)
    return msgspec.convert(source, SchemaFile)


def _convert(keys: object, shape: type, where: str, faults: list[str]) -> Any:
    try:
        return msgspec.convert(keys, shape)
    except msgspec.ValidationError as error:
        fault = str(error).replace(" - at `$.", " for `").replace("enum value", "value")
        choices = {"`kind`": ", ".join(Kind), "`role`": ", ".join(Role), "`format`": "1, 2"}
        known = next((f" Choose from: {v}." for k, v in choices.items() if fault.endswith(k)), "")
        faults.append(f"{where} is wrong: {fault[0].lower()}{fault[1:]}.{known}")
        return None
