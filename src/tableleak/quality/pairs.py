"""The real rows and the rows to judge, as two sides of the features that an audit makes."""

from dataclasses import dataclass

import numpy as np

from tableleak.arrays import Floats
from tableleak.schema.features import Feature

LABELS = 30
"""Labels beyond this many are taken together, so that memory does not grow with their number."""


@dataclass(frozen=True, eq=False, repr=False)
class Pair:
    """A column of the real rows and of the rows to judge. Labels are codes; blanks are NaN."""

    real: Floats
    other: Floats
    is_ordered: bool

    @classmethod
    def of(cls, feature: Feature, real: int) -> "Pair":
        """Split a feature whose first `real` rows are the real ones."""
        values, codes = feature.values, feature.codes
        if not feature.is_ordered:
            # From the commonest real label down, so that the real side is alike against any table.
            counts = np.bincount(codes[:real], minlength=codes.max() + 1)
            first = np.unique(codes, return_index=True)[1]
            values = np.where(
                feature.blank, np.nan, np.argsort(np.lexsort((first, -counts)))[codes]
            )
        return cls(values[:real], values[real:], feature.is_ordered)

    def standardised(self) -> tuple[Floats, Floats]:
        """Both sides in standard deviations of the real one, from its mean."""
        known = self.real[~np.isnan(self.real)]
        mean, spread = (known.mean(), known.std()) if len(known) else (0.0, 1.0)
        spread = spread if spread > 1e-12 * abs(mean) else abs(mean) or 1.0
        return (self.real - mean) / spread, (self.other - mean) / spread

    def matrices(self, labels: int = LABELS) -> tuple[Floats, Floats]:
        """Both sides as matrices: standardised, or a column for each of the commonest labels."""
        if self.is_ordered:
            real, other = self.standardised()
            return real[:, None], other[:, None]
        kept = np.arange(min(labels, int(np.nanmax(self.real, initial=0)) + 1))
        return (self.real[:, None] == kept) * 1.0, (self.other[:, None] == kept) * 1.0


def matrices(
    pairs: list[Pair], labels: int = LABELS, *, has_baseline: bool = False
) -> tuple[Floats, Floats]:
    """Return all columns' matrices side by side. A baseline is a commonest label with no column."""
    first = [int(has_baseline and not pair.is_ordered) for pair in pairs]
    sides = ([x[:, n:] for x in p.matrices(labels + n)] for p, n in zip(pairs, first, strict=True))
    real, other = zip(*sides, strict=True)
    return np.hstack(real), np.hstack(other)
