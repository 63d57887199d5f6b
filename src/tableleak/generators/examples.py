"""The rows that a generator is shown: redrawn each time, unless plain ones are asked for."""

import math
from collections.abc import Iterator
from typing import Self

import numpy as np
import pandas as pd

from tableleak.defenses.redraw import Redrawer
from tableleak.errors import InputError
from tableleak.generators.schema import learn_schema
from tableleak.schema import Reading, Table, load_tables
from tableleak.seeds import secret_rng

_STUDIED_ROWS = 5_000
# More than a repair starts from: these rows are the real ones, and a model sees many draws of them.
_NEIGHBOURS = 150


def training_table(train: object, reading: Reading | None) -> Table:
    """The table without the columns that `reading` ignores."""
    if isinstance(train, Table) and reading in (None, Reading()):
        return train
    tables = load_tables({"train": train}, reading)
    table, ignored = tables["train"], {column.name for column in tables.schema if column.left_out}
    kinds = {name: kind for name, kind in table.kinds.items() if name not in ignored}
    if not kinds:
        raise InputError("Every column is ignored, so there is nothing to generate.")
    return Table(table.frame[list(kinds)], table.raw[list(kinds)], kinds)


def check_request(rows: int, seed: int | None) -> np.random.Generator:
    """Check the arguments of `sample`, and return its source of randomness."""
    if not isinstance(rows, int | np.integer) or rows < 1:
        raise InputError("The number of rows must be a whole number, 1 or more.")
    return secret_rng(seed)


def _redrawer(table: Table, rng: np.random.Generator) -> Redrawer:
    return Redrawer(table, _NEIGHBOURS, rng=rng)


class Examples:
    """A table's schema, and its rows as cells. `held_out` rows are kept out of every draw."""

    def __init__(
        self,
        table: Table,
        rng: np.random.Generator,
        *,
        plain: bool,
        held_out: int = 0,
        max_decimals: int | None = None,
    ) -> None:
        order = rng.permutation(len(table))
        kept = np.sort(order[held_out:])
        frame, raw = (x.iloc[kept].reset_index(drop=True) for x in (table.frame, table.raw))
        self._frame = frame
        self._redrawer = None if plain else _redrawer(Table(frame, raw, table.kinds), rng)
        copies = []
        if not plain:
            # Labels, ranges and row numbers are judged on all rows, held out or not.
            whole = _redrawer(table, rng) if held_out or not self._redrawer else self._redrawer
            copies = [whole.draw(rng) for _ in range(min(10, 1 + _STUDIED_ROWS // len(table)))]
        self.schema = learn_schema(table, copies, max_decimals)
        self.held_out = self.schema.cells(table.frame.iloc[order[:held_out]])

    def __len__(self) -> int:
        return len(self._frame)

    def draw(self, rng: np.random.Generator) -> pd.DataFrame:
        return self.schema.cells(self._redrawer.draw(rng) if self._redrawer else self._frame)

    def batches(self, size: int, rng: np.random.Generator) -> Iterator[pd.DataFrame]:
        """Shuffled batches of up to `size` rows, from one draw after another, without end."""
        while True:
            cells = self.draw(rng)
            for rows in np.array_split(rng.permutation(len(cells)), math.ceil(len(cells) / size)):
                yield cells.iloc[rows]


class ShownExamples:
    """A generator that trains nothing: its model is shown batches of rows as it samples."""

    def __init__(self, plain: bool, batch_size: int, reading: Reading | None) -> None:
        self.plain, self.batch_size, self.reading = plain, batch_size, reading
        self.examples: Examples | None = None

    def fit(self, train: object, *, seed: int | None = None) -> Self:
        """Study the table. The model is shown nothing before `sample`."""
        rng = secret_rng(seed)
        self.examples = Examples(training_table(train, self.reading), rng, plain=self.plain)
        self.schema = self.examples.schema
        return self

    def _begin(
        self, rows: int, seed: int | None
    ) -> tuple[Iterator[pd.DataFrame], np.random.Generator]:
        """The batches for one call of `sample`, and its source of randomness."""
        if self.examples is None:
            raise InputError("The generator has no rows to show yet. Call fit first.")
        rng = check_request(rows, seed)
        return self.examples.batches(self.batch_size, rng), rng
