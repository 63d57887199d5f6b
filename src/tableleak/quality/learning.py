"""Boosted trees on a table's columns, which need no library beyond our own kernels."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from tableleak.arrays import Bytes, Ints
from tableleak.kernels.boosting import BINS, Growth, boost, even_bins
from tableleak.quality.pairs import Pair
from tableleak.quality.result import Measure
from tableleak.stats.roc import Roc

_DETECTOR = Growth(
    trees=150, depth=5, rate=0.1, ridge=1.0, least_gain=0.0, tried=40, least_weight=1.0
)
_FOLDS = 3
_SHARED = 1.3  # times the error of an AUC of shuffled labels, since the folds share their rows
_DETECTED_ROWS = 25_000


def signals(pairs: list[Pair], labels: int) -> Iterator[Bytes]:
    """Yield the bins of the real rows followed by the others, with flags for common labels."""
    for pair in pairs:
        values = np.append(pair.real, pair.other)
        if pair.is_ordered:
            yield even_bins(values, values)
            continue
        yield np.nan_to_num(values.clip(max=BINS - 2), nan=BINS - 1).astype(np.uint8)
        count = int(np.nanmax(values, initial=0)) + 1
        yield from ((values == n).astype(np.uint8) for n in range(min(labels, count) * (count > 2)))


def detection(pairs: list[Pair], people: tuple[Ints, Ints], tested: int | None = None) -> Measure:
    """Return the AUC with which trees tell the other rows from the real ones, over three folds.

    `people` numbers the person of each side's rows. A person's rows stay in one fold. Real rows
    beyond the `tested` first ones are only learnt from.
    """
    pairs = [Pair(p.real[:_DETECTED_ROWS], p.other[:_DETECTED_ROWS], p.is_ordered) for p in pairs]
    sides = [pd.factorize(side[:_DETECTED_ROWS])[0] for side in people]
    counts = np.array([sides[0][:tested].max() + 1, sides[1].max() + 1])
    if counts.min() <= 2 * _FOLDS:
        return Measure(None, None)
    # People are dealt out in turn, so that each fold has some of the tested ones.
    folds = np.concatenate([side % _FOLDS for side in sides])
    is_other = np.arange(len(folds)) >= len(sides[0])
    is_tested = np.arange(len(folds)) < len(sides[0][:tested])
    bins = np.array([*signals(pairs, 4), *(x for pair in pairs for x in _heaps(pair))])
    areas = []
    for fold in range(_FOLDS):
        known, start = np.flatnonzero(folds != fold), np.zeros(len(folds))
        odds = boost(bins, known, is_other[known] * 1.0, start, _DETECTOR, fold)
        areas.append(
            Roc(odds[is_other & (folds == fold)], odds[is_tested & (folds == fold)]).auc().value
        )
    value, chance = float(np.mean(areas)), _SHARED * float(np.sqrt((1 / counts).sum() / 12))
    reach = 1.96 * chance * 2 * float(np.sqrt(value * (1 - value) + chance**2))
    return Measure(value, None, max(value - reach, 0), min(value + reach, 1), 0.5 + 1.645 * chance)


def _heaps(pair: Pair) -> Iterator[Bytes]:
    """Yield how common each cell's exact value is, which bins of the values would blur."""
    codes = pd.factorize(np.append(pair.real, pair.other), use_na_sentinel=False)[0]
    counts = np.bincount(codes)[codes].astype(float)
    if pair.is_ordered and codes.max() >= BINS and counts.max() >= 10:
        yield even_bins(counts.clip(5), counts.clip(5))
