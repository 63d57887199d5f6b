"""What a private model learns from before it sees a real row, and the rows that it sees then.

DP-2Stage starts on uniform rows from a public schema, which cost nothing. Rows of the private
redraw cost part of the budget and teach far more, and their labels and ranges need no schema.
"""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from msgspec import structs

from tableleak.defenses.losses import losses
from tableleak.defenses.notes import Note, left_behind
from tableleak.generators.declared import pseudo_cells
from tableleak.generators.domain import Domain, drawn_domain
from tableleak.generators.fields import Category, Date, Field, Number
from tableleak.generators.settings import LanguageSettings
from tableleak.privacy import Guarantee
from tableleak.redraw.plan import Plan
from tableleak.redraw.reading import find_people
from tableleak.redraw.redrawer import Redrawer
from tableleak.schema import Kind, Reading, Table

_UNIFORM_ROWS = 1_000
_REDRAWN_ROWS, _BACKBONES_ROWS = 30_000, 2_000
_FROM_SCRATCH: dict[str, Any] = {"batch_size": 64, "learning_rate": 0.005}


@dataclass(frozen=True)
class FirstStage:
    """Made-up rows to train on. Nothing here but the notes tells more than its budget allows."""

    title: str
    domain: Domain
    people: int
    """A public or noisy number of the rows that the second stage trains on."""
    draw: Callable[[np.random.Generator], pd.DataFrame]
    rows: int
    settings: LanguageSettings
    notes: list[Note] = field(default_factory=list)


def uniform_stage(domain: Domain, settings: LanguageSettings) -> FirstStage:
    rows = min(_UNIFORM_ROWS, domain.rows)
    own = replace(settings, epochs=2, batch_size=16)
    draw = partial(pseudo_cells, domain, rows)
    return FirstStage("Learning the schema", domain, domain.rows, draw, rows, own)


def redrawn_stage(
    table: Table,
    declared: Domain | None,
    guarantee: Guarantee,
    settings: LanguageSettings,
    rng: np.random.Generator,
    is_seeded: bool,
) -> FirstStage:
    """Spend `guarantee` on a redraw of the table. Its rows give the domain, if none is declared."""
    key = find_people(table)[0]
    redrawer = Redrawer(table, guarantee, rng, is_seeded=is_seeded)
    rows = _BACKBONES_ROWS if settings.backbone else _REDRAWN_ROWS
    made = redrawer.draw(rng, rows)
    if declared:
        domain = structs.replace(declared, plan=Plan(rules=redrawer.rules))
        people, notes = declared.rows, []
    else:
        domain = drawn_domain(redrawer, made, settings.max_decimals)
        share = 1 - made.frame[key].dropna().duplicated().sum() / len(made) if key else 1
        people = max(2, round(share * redrawer.rows))
        notes = [*left_behind(table), *losses(table, redrawer)]
    cells = held_cells(made.frame, domain, rng)
    own = replace(settings, epsilon=None, delta=None, pretrain=None, epochs=2)
    own = replace(own, batch_size=8) if settings.backbone else replace(own, **_FROM_SCRATCH)
    return FirstStage("Learning redrawn rows", domain, people, lambda _: cells, rows, own, notes)


def declared_table(cells: pd.DataFrame, domain: Domain, reading: Reading) -> Table:
    """Return the numbers, dates and labels of rows that a public schema has read, as a table."""
    types = {Number: Kind.NUMBER, Date: Kind.DATE, Category: Kind.CATEGORY}
    fields = [own for own in domain.fields if type(own) in types and not own.role.is_made_up]
    frame = pd.DataFrame({own.name: _values(own, cells[own.name]) for own in fields})
    table = Table.of_values(frame, {own.name: types[type(own)] for own in fields})
    return replace(table, rules=reading.file.stated)


def _values(own: Field, cells: pd.Series) -> pd.Series:
    """Return numbers as floats, so that no one row settles whether a column's are whole."""
    return cells.mask(cells == "").astype(float) if isinstance(own, Number) else own.values(cells)


def one_row_each(table: Table, rng: np.random.Generator) -> pd.DataFrame:
    """Return a random row of each person, so that what bounds a row bounds a person."""
    if (people := find_people(table)[1]) is None:
        return table.frame
    order = rng.permutation(len(table))
    return table.frame.iloc[np.sort(order[np.unique(people[order], return_index=True)[1]])]


def held_cells(frame: pd.DataFrame, domain: Domain, rng: np.random.Generator) -> pd.DataFrame:
    """Return typed rows as cells, with a made-up one for each that the domain cannot hold."""
    columns = {}
    for own in domain.fields:
        blank = pd.Series("", range(len(frame)), "str")
        cells = own.cells(frame[own.name].reset_index(drop=True)) if own.name in frame else blank
        is_unfit = (cells == "") & (not own.blanks or own.name not in frame)
        if isinstance(own, Category):
            is_unfit |= ~cells.isin(["", *own.labels])
        if is_unfit.any():
            spare = pseudo_cells(Domain((own,), 0), int(is_unfit.sum()), rng)[own.name]
            cells = cells.astype(object)
            cells[is_unfit] = spare.to_numpy()
        columns[own.name] = cells.astype("str")
    return pd.DataFrame(columns)
