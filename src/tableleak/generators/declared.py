"""A schema that its author declares public, for differentially private training."""

import numpy as np
import pandas as pd
from msgspec.structs import replace

from tableleak.generators.domain import OTHER, Domain
from tableleak.generators.fields import AnyField, Category, Date, Field, Number, Numbered, Text
from tableleak.schema import Kind, Role
from tableleak.schema.file import Entry, SchemaSource, read_schema_file
from tableleak.schema.types import DateType, NumberType
from tableleak.spelling.precision import Precision

_BLANK_SHARE = 0.1  # a guess, which training corrects
_STEPS = {"day": "D", "minute": "m", "second": "s"}


def read_schema(source: SchemaSource) -> Domain:
    """Return the fields that a public schema file declares."""
    file = read_schema_file(source, public=True)
    file.refuse_tables()
    fields = (
        replace(_field(name, entry), blanks=_BLANK_SHARE * entry.blanks)
        for name, entry in file.columns.items()
        if not entry.ignore
    )
    return Domain(tuple(fields), file.rows or 0)


def _field(name: str, entry: Entry) -> AnyField:
    match entry.kind:
        case Kind.NUMBER:
            low, high = entry.ends()
            whole = "Int64" if max(-low, high) < 2**63 else "object"
            dtype = "float64" if entry.decimals else whole
            holder = "decimal" if dtype == "object" else "int"
            plain = NumberType(holder=holder, dtype=dtype, precision=Precision(entry.decimals))
            return Number(name=name, type=plain, low=f"{low:f}", high=f"{high:f}")
        case Kind.DATE:
            low, high = (end.isoformat() for end in entry.ends())
            times = DateType(holder="datetime", dtype="datetime64[us]")
            return Date(name=name, type=times, low=low, high=high, step=_STEPS[entry.step])
        case Kind.CATEGORY:
            return Category(name=name, labels=entry.labels or ())
        case Kind.TEXT:
            alphabet = "".join(sorted(set(entry.alphabet)))
            return Text(name=name, alphabet=alphabet, length=entry.length or 0)
    return Category(name=name, labels=(OTHER,), specimens=("1",), role=Role.ROW_NUMBER)


def pseudo_cells(domain: Domain, rows: int, rng: np.random.Generator) -> pd.DataFrame:
    """Rows made from the schema alone: each cell on its own, uniformly from what it may hold."""

    def cell(field: Field) -> str:
        if rng.random() < field.blanks:
            return ""
        if isinstance(field, Text):
            return "".join(rng.choice(list(field.alphabet), rng.integers(field.length) + 1))
        assert isinstance(field, Numbered)
        low, high = field.span
        return field.cell(low + int.from_bytes(rng.bytes(32)) % (high - low + 1))

    return pd.DataFrame({f.name: [cell(f) for _ in range(rows)] for f in domain.fields})
