"""All that a generator's table may hold, and how it is spelled, as learnt from rows."""

from collections.abc import Mapping
from dataclasses import replace as evolve
from decimal import Decimal

import numpy as np
import pandas as pd
from msgspec import Struct
from msgspec.structs import replace

from tableleak.generators.fields import (
    CLOCKS,
    AnyField,
    Category,
    Date,
    Field,
    Number,
    Ranged,
    Text,
)
from tableleak.io.files import FilePath
from tableleak.io.origin import Origin, origin_of, with_origin
from tableleak.redraw.identifiers import fresh_identifiers
from tableleak.redraw.plan import Plan
from tableleak.redraw.redrawer import Redrawer
from tableleak.redraw.rules import Rulebook
from tableleak.redraw.rules.listed import Listed
from tableleak.redraw.rules.orderings import Ordering
from tableleak.schema import Column, Kind, Table
from tableleak.schema.types import DateType, NumberType, RawColumn, refuse_nested
from tableleak.spelling.numbers import as_floats, number_text
from tableleak.spelling.precision import Precision, common_step

OTHER = "(other)"
_LEVELS = 16  # so few numbers, each seen five times on average, are a scale
_CODES = 1_000
_SPECIMENS = 500


class Domain(Struct, frozen=True):
    fields: tuple[AnyField, ...]
    rows: int
    """The size of the training table, and of a release unless another is asked for."""
    orderings: tuple[tuple[str, str, bool], ...] = ()
    """The only rules that a model of format 1 has: a lower column, an upper one, and if strict."""
    origin: Origin = Origin()
    """The separator, encoding and codes to write with, and nothing else of the training file."""
    plan: Plan = Plan()
    """The rules that rows must keep, and how they become a table without the helper fields."""

    @property
    def names(self) -> list[str]:
        return [field.name for field in self.fields]

    @property
    def _written(self) -> list[AnyField]:
        return [field for field in self.fields if field.name in (self.plan.names or self.names)]

    def cells(self, frame: pd.DataFrame) -> pd.DataFrame:
        """Typed rows as cells."""
        return pd.DataFrame({field.name: field.cells(frame[field.name]) for field in self.fields})

    def release(self, cells: pd.DataFrame, rng: np.random.Generator) -> pd.DataFrame:
        """Return a whole release from its cells, with its made-up values, spelled for a caller."""
        cells = cells.reset_index(drop=True).astype("str")
        columns = {f.name: f.values(_make_up(f, cells[f.name], rng)) for f in self.fields}
        ends = (f for f in self.fields if isinstance(f, Ranged))
        limits = {f.name: as_floats(f.values(pd.Series([f.low, f.high]))) for f in ends}
        ranges = {name: (low, high) for name, (low, high) in limits.items()}
        older = Rulebook(tuple(Ordering((a,), b, strict) for a, b, strict in self.orderings))
        rows = (older if older.rules else self.plan.rules).keep(pd.DataFrame(columns), ranges, rng)
        rows = self.plan.finish(rows, ranges, rng)
        words = {name: rows[helper] for name, helper in self.plan.words.items()}
        columns = {field.name: rows[field.name] for field in self._written}
        raw = {
            f.name: f.type.format(columns[f.name], rng, words=words.get(f.name))
            for f in self._written
        }
        raw |= self.plan.with_offsets(rows, raw, {f.name: f.type for f in self._written})
        return self._table(columns, raw).to_pandas(keep_signs=True)

    def write(self, release: pd.DataFrame, path: FilePath) -> None:
        """Write a release, and give its numbers the spelling that a text file's had."""
        raw, rng = {f.name: release[f.name] for f in self._written}, np.random.default_rng(0)
        for field in self._written:
            if field.type.holder == "text" and raw[field.name].dtype.kind in "bif":
                raw[field.name] = field.type.format(raw[field.name], rng)
        values = {
            field.name: field.type.parse(RawColumn(raw[field.name])) for field in self._written
        }
        self._table(values, raw).write(path)

    def _table(self, values: dict[str, pd.Series], raw: dict[str, pd.Series]) -> Table:
        cells = with_origin(pd.DataFrame(raw), self.origin)
        columns = {
            field.name: Column(field.name, field.type, field.role) for field in self._written
        }
        return Table(pd.DataFrame(values), cells, columns)


def learn_domain(table: Table, max_decimals: int | None = None) -> Domain:
    """Return the domain of a table's own rows."""
    columns = {name: evolve(own, type=table.types[name]) for name, own in table.columns.items()}
    scale = min(_LEVELS, len(table) // 5)
    fields = [
        _field(name, own, table.frame[name], max_decimals, scale) for name, own in columns.items()
    ]
    return Domain(tuple(fields), len(table), origin=_origin(table))


def redrawn_domain(
    redrawer: Redrawer, made: pd.DataFrame, rows: int, max_decimals: int | None = None
) -> Domain:
    """Return the domain of some `made` rows of a redrawer. It reads nothing of the real table.

    A value that redraw withholds is then not in the vocabulary either.
    """
    fields = _redrawn_fields(redrawer, redrawer.columns, made, max_decimals)
    return Domain(fields, rows, origin=_origin(redrawer.form), plan=redrawer.plan)


def drawn_domain(redrawer: Redrawer, made: Table, max_decimals: int | None = None) -> Domain:
    """Return the domain of a finished table of a redrawer, whose columns real rows have too."""
    fields = _redrawn_fields(redrawer, made.columns, made.frame, max_decimals)
    plan = Plan(rules=redrawer.rules)
    return Domain(fields, redrawer.rows, origin=_origin(redrawer.form), plan=plan)


def _redrawn_fields(
    redrawer: Redrawer, columns: Mapping[str, Column], made: pd.DataFrame, max_decimals: int | None
) -> tuple[AnyField, ...]:
    rules = redrawer.plan.rules.rules
    listed = [rule.column for rule in rules if isinstance(rule, Listed) and not rule.within]
    fields = []
    for name, column in columns.items():
        levels, is_made_up = _CODES if name in listed else _LEVELS, name in redrawer.makers
        fields.append(_field(name, column, made[name], max_decimals, levels, is_made_up))
    return tuple(fields)


def _origin(table: Table) -> Origin:
    read = origin_of(table.raw)
    return Origin(delimiter=read.delimiter, is_guessed=read.is_guessed, variables=read.variables)


def _field(
    name: str,
    column: Column,
    cells: pd.Series,
    max_decimals: int | None,
    levels: int,
    is_made_up: bool = False,
) -> AnyField:
    """Return the field of a column's values. A number with so few `levels` keeps to them."""
    values, fitted = cells.dropna(), column.type
    refuse_nested(name, fitted)
    if fitted.ranking and not column.kind.is_compared:  # a person may have many rows
        fitted = replace(fitted, ranking=())
    field: AnyField
    if values.empty:
        field = Category(name=name, labels=())
    elif isinstance(fitted, NumberType):
        field = _number(name, fitted, values, max_decimals, levels)
        fitted = field.type
    elif isinstance(fitted, DateType):
        field = _date(name, values)
    elif is_made_up:
        field = Category(name=name, labels=(OTHER,), specimens=tuple(values.head(_SPECIMENS)))
    elif column.kind is Kind.CATEGORY:
        field = Category(name=name, labels=tuple(sorted(values.drop_duplicates())))
    else:
        alphabet = "".join(sorted(set("".join(values))))
        field = Text(name=name, alphabet=alphabet, length=int(values.str.len().max()))
    return replace(field, blanks=1 - len(values) / len(cells), type=fitted, role=column.role)


def _number(
    name: str, fitted: NumberType, values: pd.Series, max_decimals: int | None, levels: int
) -> Number:
    precision = Precision.to_write(values)
    if max_decimals is not None:
        precision = replace(precision, decimals=min(precision.decimals, max_decimals))
    low, high = number_text(pd.Series([values.min(), values.max()], dtype=values.dtype))
    field = Number(name=name, type=replace(fitted, precision=precision), low=low, high=high)
    if len(field.radices) > precision.digits + 8:
        field = replace(field, significant=precision.digits)
    if values.nunique() > levels:
        return field
    cells = {field.cell(field.code(cell)) for cell in field.cells(values.drop_duplicates())}
    return replace(field, levels=tuple(sorted(cells, key=Decimal)))


def _date(name: str, values: pd.Series) -> Date:
    times = values.to_numpy().astype("datetime64[us]")
    steps = {size: step for step, (size, _) in CLOCKS.items()}
    step = steps[common_step(times.astype(np.int64), steps, 1)]
    return Date(name=name, low=str(times.min()), high=str(times.max()), step=step)


def _make_up(field: Field, cells: pd.Series, rng: np.random.Generator) -> pd.Series:
    if not isinstance(field, Category) or not field.specimens:
        return cells
    # As objects, since pandas 3.0 cannot set every cell of a text column through a mask.
    cells, open_ = cells.astype(object), cells == field.labels[-1]
    specimens, count = pd.Series(field.specimens, dtype="str"), int(open_.sum())
    if field.role.is_made_up:
        cells[open_] = fresh_identifiers(specimens, rng, count, field.role).to_numpy()
    else:  # the specimens are made up themselves, and codes may repeat
        cells[open_] = rng.choice(np.array(field.specimens, object), count)
    return cells.astype("str")
