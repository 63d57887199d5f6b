"""The rows that a generator is shown: redrawn each time, unless plain ones are asked for."""

import math
from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import ClassVar, Self

import numpy as np
import pandas as pd

from tableleak.defenses.redraw import Redrawer
from tableleak.errors import InputError
from tableleak.generators import IncompleteError
from tableleak.generators.domain import learn_domain
from tableleak.generators.options import Count, check_options
from tableleak.progress import announce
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


@dataclass(kw_only=True, eq=False, repr=False)
class ShownExamples(ABC):
    """A generator that trains nothing: its model is shown batches of rows as it samples."""

    _stage: ClassVar[str] = "Sampling"
    plain: bool = False
    batch_size: Count
    reading: Reading | None = None

    def __post_init__(self) -> None:
        check_options({k: v for k, v in vars(self).items() if k != "reading"}, type(self))
        self.examples: Examples | None = None

    def fit(self, train: object, *, seed: int | None = None) -> Self:
        """Study the table. The model is shown nothing before `sample`."""
        rng = secret_rng(seed)
        self.examples = Examples(training_table(train, self.reading), rng, plain=self.plain)
        self.domain = self.examples.domain
        return self

    def sample(self, rows: int, *, seed: int | None = None) -> pd.DataFrame:
        """The seed settles what the model is shown. What a server makes of that is up to it."""
        if self.examples is None:
            raise InputError("The generator has no rows to show yet. Call fit first.")
        return self._sample(self.examples, rows, check_request(rows, seed))

    def _sample(self, examples: Examples, rows: int, rng: np.random.Generator) -> pd.DataFrame:
        batches = examples.batches(self.batch_size, rng)
        made: list[Sequence[str]] = []
        try:
            while len(made) < rows:
                announce(self._stage, len(made) / rows)
                batch = next(batches)
                made.extend(self._imitate(batch, min(len(batch), rows - len(made))))
        except InputError as error:
            if not made:
                raise
            so_far = self.domain.release(pd.DataFrame(made, columns=self.domain.names), rng)
            raise IncompleteError(str(error), so_far) from None
        return self.domain.release(pd.DataFrame(made, columns=self.domain.names), rng)

    @abstractmethod
    def _imitate(self, batch: pd.DataFrame, wanted: int) -> Iterator[Sequence[str]]:
        """Yield the cells of at least one row like the batch, and of `wanted` at most."""
