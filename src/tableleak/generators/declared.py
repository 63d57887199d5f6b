"""A schema that its author declares public, for differentially private training."""

from dataclasses import replace

import numpy as np
import pandas as pd

from tableleak.generators.fields import Category, Coded, Date, Field, Number, Text
from tableleak.generators.schema import OTHER, Schema
from tableleak.schema import Kind
from tableleak.schema.file import Entry, SchemaSource, read_schema_file

_BLANK_SHARE = 0.1  # a guess, which training corrects
_STEPS = {"day": "D", "minute": "m", "second": "s"}


def read_schema(source: SchemaSource) -> Schema:
    """Return the fields that a public schema file declares."""
    file = read_schema_file(source, public=True)
    fields = (
        replace(_field(name, entry), blanks=_BLANK_SHARE * entry.blanks)
        for name, entry in file.columns.items()
        if not entry.ignore
    )
    return Schema(tuple(fields), file.rows or 0)


def _field(name: str, entry: Entry) -> Field:
    match entry.kind:
        case Kind.NUMBER:
            low, high = entry.ends()
            whole = "Int64" if max(-low, high) < 2**63 else "object"
            dtype = "float64" if entry.decimals else whole
            return Number(
                name=name, low=f"{low:f}", high=f"{high:f}", decimals=entry.decimals, dtype=dtype
            )
        case Kind.DATE:
            low, high = (end.isoformat() for end in entry.ends())
            return Date(name=name, low=low, high=high, step=_STEPS[entry.step])
        case Kind.CATEGORY:
            return Category(name=name, labels=entry.labels or ())
        case Kind.TEXT:
            alphabet = "".join(sorted(set(entry.alphabet)))
            return Text(name=name, alphabet=alphabet, length=entry.length or 0)
    return Category(name=name, labels=(OTHER,), specimens=("1",), unique=True)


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
