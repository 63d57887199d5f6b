"""Redraw as a generator: the rows that the others are shown, with no model in between."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from tableleak.errors import InputError
from tableleak.generators.examples import Examples, ShownExamples
from tableleak.generators.options import Count
from tableleak.schema import Table


@dataclass(kw_only=True, eq=False, repr=False)
class RedrawGenerator(ShownExamples):
    """Draws from groups of `neighbours` people. `tableleak.release` chooses that by testing."""

    batch_size: Count = 10**9
    neighbours: Count | None = None

    def _study(self, table: Table, rng: np.random.Generator) -> Examples:
        if self.plain:
            raise InputError("Redraw with --plain would hand on the real rows. Leave it out.")
        return Examples(table, rng, plain=False, neighbours=self.neighbours, sieve=True)

    def _imitate(self, batch: pd.DataFrame, wanted: int) -> Iterator[Sequence[str]]:
        return batch.head(wanted).itertuples(index=False, name=None)
