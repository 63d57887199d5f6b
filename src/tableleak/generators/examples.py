"""The rows that a generator is shown: redrawn each time, unless plain ones are asked for."""

import math
from collections.abc import Iterator
from typing import Self

import numpy as np
import pandas as pd

from tableleak.defenses.redraw import Redrawer
from tableleak.errors import InputError
from tableleak.generators.domain import learn_domain
from tableleak.schema import Reading, Table, load_table
from tableleak.seeds import secret_rng

_STUDIED_ROWS = 5_000
# More than a repair starts from: these rows are the real ones, and a model sees many draws of them.
_NEIGHBOURS = 150


def training_table(train: object, reading: Reading | None) -> Table:
    """The table without the columns that `reading` ignores."""
    if isinstance(train, Table) and reading in (None, Reading()):
        return train.without_ignored()
    return load_table(train, "train", reading).without_ignored()


def check_request(rows: int, seed: int | None) -> np.random.Generator:
    """Check the arguments of `sample`, and return its source of randomness."""
    if not isinstance(rows, int | np.integer) or rows < 1:
        raise InputError("The number of rows must be a whole number, 1 or more.")
    return secret_rng(seed)


class Examples:
    """A table's domain, and its rows as cells. `held_out` rows are kept out of every draw."""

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
        kept = table.take(np.sort(order[held_out:]))
        self._frame = kept.frame
        self._redrawer = None if plain else Redrawer(kept, _NEIGHBOURS, rng=rng)
        copies = []
        if self._redrawer:
            # Labels, ranges and row numbers are judged on all rows, held out or not.
            whole = Redrawer(table, _NEIGHBOURS, rng=rng) if held_out else self._redrawer
            copies = [whole.draw(rng) for _ in range(min(10, 1 + _STUDIED_ROWS // len(table)))]
        self.domain = learn_domain(table, copies, max_decimals)
        self.held_out = self.domain.cells(table.frame.iloc[order[:held_out]])

    def __len__(self) -> int:
        return len(self._frame)

    def draw(self, rng: np.random.Generator) -> pd.DataFrame:
        return self.domain.cells(self._redrawer.draw(rng) if self._redrawer else self._frame)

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
        self.domain = self.examples.domain
        return self

    def _begin(
        self, rows: int, seed: int | None
    ) -> tuple[Iterator[pd.DataFrame], np.random.Generator]:
        """The batches for one call of `sample`, and its source of randomness."""
        if self.examples is None:
            raise InputError("The generator has no rows to show yet. Call fit first.")
        rng = check_request(rows, seed)
        return self.examples.batches(self.batch_size, rng), rng
