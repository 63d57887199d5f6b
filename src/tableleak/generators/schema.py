"""A generator's picture of a table: its fields, learnt from rows."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, replace
from decimal import Decimal
from typing import Any, Self

import numpy as np
import pandas as pd

from tableleak.defenses.redraw.identifiers import Lookalikes, fresh_identifiers
from tableleak.defenses.redraw.rules import Ordering, find_orderings, keep_orderings
from tableleak.generators.fields import CLOCKS, Category, Date, Field, Number, Text
from tableleak.generators.forms import Form, learn_form
from tableleak.schema import Kind, Table
from tableleak.spelling.cells import Cells
from tableleak.spelling.dates import Dates
from tableleak.spelling.numbers import as_floats, number_text

OTHER = "(other)"
_FIELDS = {kind.__name__: kind for kind in (Category, Date, Number, Text)}
_LEVELS = 16  # so few numbers, each seen five times on average, are a scale
_SPECIMENS = 500


@dataclass(frozen=True)
class Schema:
    fields: tuple[Field, ...]
    rows: int
    """The size of the training table, and of a release unless another is asked for."""
    orderings: tuple[Ordering, ...] = ()
    forms: tuple[tuple[str, Form], ...] = ()

    @property
    def names(self) -> list[str]:
        return [field.name for field in self.fields]

    def cells(self, frame: pd.DataFrame) -> pd.DataFrame:
        """Typed rows as cells."""
        return pd.DataFrame({field.name: field.cells(frame[field.name]) for field in self.fields})

    def table(self, cells: pd.DataFrame, rng: np.random.Generator) -> pd.DataFrame:
        """A whole release from its cells: typed, in order, and with its made-up values."""
        cells = cells.reset_index(drop=True).astype("str")
        columns = {f.name: f.typed(_make_up(f, cells[f.name], rng)) for f in self.fields}
        ordered = {name for rule in self.orderings for name in (rule.lower, rule.upper)}
        before = {name: _floats(columns[name]) for name in ordered}
        after = {name: values.copy() for name, values in before.items()}
        keep_orderings(after, list(self.orderings), rng)
        for name in ordered:  # each mended value is one that another row holds
            order = np.argsort(before[name])
            donors = order[np.searchsorted(before[name][order], after[name])]
            rows = np.where(after[name] == before[name], cells.index, donors)
            columns[name] = columns[name].take(rows).set_axis(cells.index)
        return pd.DataFrame(
            columns | {name: form.apply(columns[name]) for name, form in self.forms}
        )

    def to_dict(self) -> dict[str, Any]:
        fields = [{"type": type(field).__name__, **asdict(field)} for field in self.fields]
        forms = {"forms": self.forms} if self.forms else {}
        return {"fields": fields, "rows": self.rows, "orderings": self.orderings, **forms}

    @classmethod
    def from_dict(cls, stored: Mapping[str, Any]) -> Self:
        fields = []
        for field in stored["fields"]:
            values: dict[str, Any] = {
                key: tuple(value) if isinstance(value, list) else value
                for key, value in field.items()
            }
            fields.append(_FIELDS[values.pop("type")](**values))
        orderings = tuple(Ordering(*rule) for rule in stored["orderings"])
        forms = (
            (name, Form(kind, *map(tuple, rest))) for name, (kind, *rest) in stored.get("forms", ())
        )
        return cls(tuple(fields), stored["rows"], orderings, tuple(forms))


def learn_schema(
    table: Table, redrawn: Sequence[pd.DataFrame] = (), max_decimals: int | None = None
) -> Schema:
    """The schema of a table or, given `redrawn` copies of it, of those.

    Ranges and labels then come from the copies, so that a value that redrawing withholds is not
    in the vocabulary either.
    """
    frame = pd.concat(redrawn, ignore_index=True) if redrawn else table.frame
    fields, forms = [], []
    for name, kind in table.kinds.items():
        column, raw = frame[name].dropna(), table.raw[name]
        if form := learn_form(kind, raw, table.frame[name], column):
            forms.append((name, form))
        field: Field
        if column.empty:
            field = Category(name=name, labels=(), dtype=str(column.dtype))
        elif kind is Kind.NUMBER:
            field = _number(name, column, raw, max_decimals)
            if column.nunique() <= min(_LEVELS, len(table) / 5):
                field = replace(field, levels=_levels(field, column))
        elif kind is Kind.DATE:
            field = _date(name, column, raw)
        else:
            field = _strings(name, kind, column, table.frame[name] if redrawn else None)
            if raw.dtype.kind in "iufO":
                field = replace(field, dtype=str(raw.dtype))
        fields.append(replace(field, blanks=1 - len(column) / len(frame)))
    orderings = [
        rule
        for kind in ((Kind.NUMBER, Kind.DATE) if redrawn else ())
        for rule in find_orderings(
            {name: as_floats(table.frame[name]) for name, own in table.kinds.items() if own is kind}
        )
    ]
    return Schema(tuple(fields), len(table), tuple(orderings), tuple(forms))


def _number(name: str, column: pd.Series, raw: pd.Series, max_decimals: int | None) -> Number:
    texts = number_text(column.drop_duplicates())
    decimals = int(texts.str.partition(".")[2].str.len().max())
    low, high = number_text(pd.Series([column.min(), column.max()], dtype=column.dtype))
    field = Number(
        name=name,
        low=low,
        high=high,
        decimals=decimals if max_decimals is None else min(decimals, max_decimals),
        dtype=str(raw.dtype if raw.dtype.kind in "biuf" else column.dtype),
    )
    significant = int(texts.str.replace(r"\D", "", regex=True).str.strip("0").str.len().max())
    return (
        replace(field, significant=significant) if len(field.radices) > significant + 8 else field
    )


def _levels(field: Number, column: pd.Series) -> tuple[str, ...]:
    cells = {field.cell(field.code(cell)) for cell in field.cells(column.drop_duplicates())}
    return tuple(sorted(cells, key=Decimal))


def _date(name: str, column: pd.Series, raw: pd.Series) -> Date:
    times = column.to_numpy().astype("datetime64[us]")
    step = next(s for s, (size, _) in CLOCKS.items() if not (times.astype(np.int64) % size).any())
    zone = getattr(raw.dtype, "tz", None) or ("UTC" if Dates(Cells(raw)).zoned else None)
    plain = isinstance(raw.dtype, np.dtype) and raw.dtype.kind == "M"
    return Date(
        name=name,
        low=str(times.min()),
        high=str(times.max()),
        step=step,
        zone=str(zone) if zone else None,
        dtype=str(raw.dtype if plain else times.dtype),
    )


def _strings(name: str, kind: Kind, column: pd.Series, real: pd.Series | None) -> Field:
    if real is None and kind is not Kind.CATEGORY:
        alphabet = "".join(sorted(set("".join(column))))
        return Text(name=name, alphabet=alphabet, length=int(column.str.len().max()))
    distinct, unique = column.drop_duplicates(), kind is Kind.IDENTIFIER
    made_up = ~distinct.isin(distinct if real is None else real) | unique
    labels = sorted(distinct[~made_up])
    if made_up.any():
        labels.append(OTHER + "*" * (OTHER in labels))
    specimens = tuple(distinct[made_up].head(_SPECIMENS))
    return Category(name=name, labels=tuple(labels), specimens=specimens, unique=unique)


def _make_up(field: Field, cells: pd.Series, rng: np.random.Generator) -> pd.Series:
    if not isinstance(field, Category) or not field.specimens:
        return cells
    cells, open_ = cells.copy(), cells == field.labels[-1]
    specimens, count = pd.Series(field.specimens, dtype="str"), int(open_.sum())
    if field.unique:
        cells[open_] = fresh_identifiers(specimens, rng, count).to_numpy()
    else:
        cells[open_] = Lookalikes(specimens, unique=False).make(count, rng)
    return cells


def _floats(column: pd.Series) -> Any:
    zoned = isinstance(column.dtype, pd.DatetimeTZDtype)
    return as_floats(column.dt.tz_convert(None) if zoned else column)
