"""The simulated generator of the Gen-LRA paper, whose leak has a known strength and scale."""

from dataclasses import dataclass
from typing import Annotated, Self

import numpy as np
import pandas as pd
from msgspec import Meta

from tableleak.generators.options import NonNegative
from tableleak.io.files import FilePath
from tableleak.schema import Table, load_table
from tableleak.schema.types import NumberType
from tableleak.spelling.numbers import as_floats


@dataclass
class Overfit:
    """With chance `epsilon`, a training row plus normal noise of `rho` standard deviations.

    Every other row has independent columns: normal numbers, and labels at their frequencies.
    The normals take each column's mean and deviation or, if `standard`, the paper's 0 and 1.
    """

    epsilon: Annotated[float, Meta(ge=0, le=1, description="a chance from 0 to 1")] = 0.5
    rho: NonNegative = 1.0
    standard: bool = False

    def fit(self, train: Table | pd.DataFrame | FilePath, *, seed: int | None = None) -> Self:
        self._train = train if isinstance(train, Table) else load_table(train, "train")
        return self

    def sample(self, rows: int, *, seed: int | None = None) -> pd.DataFrame:
        rng, count = np.random.default_rng(seed), len(self._train)
        copied, sources = rng.random(rows) < self.epsilon, rng.integers(count, size=rows)
        columns = {}
        for name, column in self._train.frame.items():
            chosen = np.where(copied, sources, rng.integers(count, size=rows))
            drawn = column.iloc[chosen].reset_index(drop=True)
            fitted = self._train.types[str(name)]
            if isinstance(fitted, NumberType) and column.nunique() > 2:
                real, start = as_floats(column), as_floats(drawn)
                mean, scale = (0, 1) if self.standard else (np.nanmean(real), np.nanstd(real))
                noise = scale * rng.normal(size=rows)
                values = np.where(copied | np.isnan(start), start + self.rho * noise, mean + noise)
                drawn = pd.Series(values.round(fitted.precision.meant))
            columns[name] = drawn
        return pd.DataFrame(columns)
