"""Singling out in whichever columns an attacker may know, and not only in the assumed ones."""

from collections.abc import Iterator, Sequence
from itertools import combinations, islice

import numpy as np
import pandas as pd

from tableleak.arrays import Bools, Ints
from tableleak.auditing.matching import hashed
from tableleak.schema.features import Feature

_MOST_ALONE, _MOST_PAIRS = 24, 15  # sets of columns; each costs the others significance
_SIZES = (3, 4, 6, 9, 14, 20)


def replicated_uniques(
    features: Sequence[Feature], rows: Ints, synthetic: Ints
) -> Iterator[tuple[tuple[str, ...], Bools, Bools]]:
    """Yield sets of columns, with the `rows` that are unique in them and those that are matched.

    The sets are single columns and pairs, the finest first; the finest and the coarsest few; and
    all columns together. They are chosen by the real rows alone.
    """
    stacked = np.concatenate([rows, synthetic])
    finest = sorted(features, key=lambda f: -np.count_nonzero(np.bincount(f.codes[rows])))
    hashes = [hashed(feature.codes[stacked], place) for place, feature in enumerate(finest)]
    for places in _sets(len(finest)):
        codes = pd.factorize(sum((hashes[place] for place in places[1:]), hashes[places[0]]))[0]
        ours, theirs = codes[: len(rows)], codes[len(rows) :]
        if (is_unique := np.bincount(ours)[ours] == 1).any():
            is_matched = np.bincount(theirs, minlength=len(codes))[ours] > 0
            yield tuple(finest[place].name for place in places), is_unique, is_matched


def _sets(count: int) -> list[tuple[int, ...]]:
    places = tuple(range(count))
    alone = [(place,) for place in places[:_MOST_ALONE]]
    pairs = sorted(combinations(places[:_MOST_PAIRS], 2), key=max)
    runs = [run for size in _SIZES for run in (places[:size], places[-size:])]
    return [*dict.fromkeys([places, *alone, *islice(pairs, _MOST_PAIRS), *runs])] if count else []
