"""Two tables' columns, coded alike."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from tableleak.arrays import Floats
from tableleak.schema import Kind
from tableleak.schema.features import label_codes
from tableleak.spelling.numbers import as_floats

LABELS = 30
"""Labels beyond this many are taken together, so that memory does not grow with their number."""


@dataclass(frozen=True, eq=False, repr=False)
class Pair:
    """A column of the real rows and of the rows to judge. Labels are codes; blanks are NaN."""

    real: Floats
    other: Floats
    is_ordered: bool

    @classmethod
    def of(cls, kind: Kind, real: pd.Series, other: pd.Series) -> "Pair":
        if kind is not Kind.CATEGORY:
            return cls(as_floats(real), as_floats(other), True)
        codes, blank = label_codes(pd.concat([real, other], ignore_index=True))
        # From the commonest real label down, so that the real side is the same against any table.
        counts = np.bincount(codes[: len(real)], minlength=codes.max() + 1)
        first = np.unique(codes, return_index=True)[1]
        values = np.where(blank, np.nan, np.argsort(np.lexsort((first, -counts)))[codes])
        return cls(values[: len(real)], values[len(real) :], False)

    def standardised(self) -> tuple[Floats, Floats]:
        """Both sides in standard deviations of the real one, from its mean."""
        known = self.real[~np.isnan(self.real)]
        mean, spread = (known.mean(), known.std()) if len(known) else (0.0, 1.0)
        spread = spread if spread > 1e-12 * abs(mean) else abs(mean) or 1.0
        return (self.real - mean) / spread, (self.other - mean) / spread

    def features(self, labels: int = LABELS) -> tuple[Floats, Floats]:
        """Both sides as matrices: standardised, or a column for each of the commonest labels."""
        if self.is_ordered:
            real, other = self.standardised()
            return real[:, None], other[:, None]
        kept = np.arange(min(labels, int(np.nanmax(self.real, initial=0)) + 1))
        return (self.real[:, None] == kept) * 1.0, (self.other[:, None] == kept) * 1.0


def matrices(pairs: list[Pair], labels: int = LABELS) -> tuple[Floats, Floats]:
    real, other = zip(*(pair.features(labels) for pair in pairs), strict=True)
    return np.hstack(real), np.hstack(other)
