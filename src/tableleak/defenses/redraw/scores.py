"""The space in which rows are grouped and drawn."""

import numpy as np
import pandas as pd
from scipy.special import ndtri

from tableleak.arrays import Floats

_LINEAR_SHARE = 0.7
_LEAST_WEIGHT = 0.3
_SAMPLE = 5_000


def normal_scores(values: Floats) -> Floats:
    """Scores in the order of the values, with a spread of about 1, and NaN for blanks.

    Part is the value itself, without its extremes: that keeps linear ties, and the gaps that set a
    small cluster apart. Part is the normal score of its rank, which spreads out a skewed heap.
    """
    column = pd.Series(values)
    if not column.max() > column.min():
        return values * 0
    by_rank = pd.Series(ndtri((column.rank() - 0.5) / column.count()))
    inner = column.clip(*column.quantile([0.02, 0.98])) / column.abs().max()
    linear = (inner - inner.mean()) / (inner.std() + 1e-300) if inner.max() > inner.min() else 0
    scores = (1 - _LINEAR_SHARE) * by_rank + _LINEAR_SHARE * by_rank.std() * linear
    scaled: Floats = ((scores - scores.mean()) / max(0.5, scores.std())).to_numpy()
    return scaled


def relevance(points: Floats, owners: list[str]) -> Floats:
    """A weight for each axis: its strongest correlation with an axis of another column.

    Grouping by a column that has no tie to the others would keep only the rows' accidents.
    """
    sample = points[:: 1 + len(points) // _SAMPLE].astype(np.float64)
    sample -= sample.mean(axis=0)
    sample /= np.linalg.norm(sample, axis=0) + 1e-12
    owner = pd.factorize(np.array(owners, dtype=object))[0]
    ties = np.where(owner[:, None] == owner, 0, np.abs(sample.T @ sample))
    weights: Floats = ties.max(axis=0, initial=_LEAST_WEIGHT).astype(np.float32)
    return weights
