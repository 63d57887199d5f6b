"""A schema that its author declares public, for differentially private training."""

import datetime
import string
import tomllib
from collections.abc import Mapping
from dataclasses import replace
from decimal import Decimal
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from tableleak.errors import InputError
from tableleak.generators.fields import Category, Coded, Date, Field, Number, Text
from tableleak.generators.schema import OTHER, Schema
from tableleak.io.files import FilePath
from tableleak.schema import Kind

FORMAT = 1
_KEYS = {
    Kind.NUMBER: "low and high, and may have decimals",
    Kind.DATE: "low and high, and may have step (day, minute or second)",
    Kind.CATEGORY: "labels, a list of distinct strings",
    Kind.TEXT: "length, and may have alphabet",
    Kind.IDENTIFIER: "no other key",
}
_BLANK_SHARE = 0.1  # a guess, which training corrects
_STEPS = {"day": "D", "minute": "m", "second": "s"}


def read_schema(source: FilePath | Mapping[str, Any]) -> Schema:
    """Read a TOML file, or a mapping of the same shape, and list all that is wrong with it."""
    if not isinstance(source, Mapping):
        try:
            source = tomllib.loads(Path(source).read_text("utf-8-sig"), parse_float=Decimal)
        except (OSError, ValueError) as error:
            raise InputError(f"Cannot read the schema {source}: {error}") from None
    rows, columns = source.get("rows"), source.get("columns")
    columns = columns if isinstance(columns, Mapping) else {}
    needs = {
        f"format = {FORMAT}": source.get("format") == FORMAT,
        "public = true, to declare that none of it was taken from the private rows": (
            source.get("public") is True
        ),
        "rows = N, a public estimate of the number of rows": type(rows) is int and rows > 1,
        "a [columns.NAME] table for each column": bool(columns),
    }
    faults = [f"The schema needs {need}." for need, met in needs.items() if not met]
    fields = []
    for name, keys in columns.items():
        kind = keys.get("kind") if isinstance(keys, Mapping) else None
        if kind not in tuple(Kind):
            faults.append(f"Column {name!r} of the schema needs a kind: {', '.join(Kind)}.")
            continue
        try:
            fields.append(_field(name, **keys))
        except (TypeError, ValueError, KeyError, ArithmeticError):
            faults.append(
                f"Column {name!r} of the schema is a {kind}: beside blanks (true or false), "
                f"it takes {_KEYS[Kind(kind)]}."
            )
    if faults:
        raise InputError(*faults)
    return Schema(tuple(fields), source["rows"])


def _field(name: str, kind: str, blanks: bool = False, **keys: Any) -> Field:
    _require(isinstance(blanks, bool))

    def number(low: object, high: object, decimals: int = 0) -> Field:
        ends = [Decimal(str(end)) for end in (low, high)]
        _require(ends[0] <= ends[1] and type(decimals) is int and 0 <= decimals <= 30)
        largest = int(max(map(abs, ends)))
        dtype = "float64" if decimals else "Int64" if largest < 2**63 else "object"
        low, high = (f"{end:f}" for end in ends)
        return Number(name=name, low=low, high=high, decimals=decimals, dtype=dtype)

    def date(low: object, high: object, step: str = "day") -> Field:
        first, last = (datetime.datetime.fromisoformat(str(end)) for end in (low, high))
        _require(first <= last and not first.tzinfo)
        low, high = first.isoformat(), last.isoformat()
        return Date(name=name, low=low, high=high, step=_STEPS[step])

    def category(labels: list[str]) -> Field:
        _require(isinstance(labels, list | tuple) and 0 < len(set(labels)) == len(labels))
        _require(all(isinstance(label, str) and label.strip() for label in labels))
        return Category(name=name, labels=tuple(labels))

    def text(length: int, alphabet: str = string.printable[:95]) -> Field:
        _require(type(length) is int and length > 0 and bool(alphabet))
        return Text(name=name, alphabet="".join(sorted(set(alphabet))), length=length)

    def identifier() -> Field:
        return Category(name=name, labels=(OTHER,), specimens=("1",), unique=True)

    makers: dict[str, Any] = {f.__name__: f for f in (number, date, category, text, identifier)}
    field: Field = makers[kind](**keys)
    return replace(field, blanks=_BLANK_SHARE * blanks)


def _require(condition: bool) -> None:
    if not condition:
        raise ValueError


def pseudo_cells(schema: Schema, rows: int, rng: np.random.Generator) -> pd.DataFrame:
    """Rows made from the schema alone: each cell on its own, uniformly from what it may hold."""

    def cell(field: Field) -> str:
        if rng.random() < field.blanks:
            return ""
        if isinstance(field, Text):
            return "".join(rng.choice(list(field.alphabet), rng.integers(field.length) + 1))
        assert isinstance(field, Coded)
        low, high = field.span
        return field.cell(low + int.from_bytes(rng.bytes(32)) % (high - low + 1))

    return pd.DataFrame({f.name: [cell(f) for _ in range(rows)] for f in schema.fields})
