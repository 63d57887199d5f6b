"""The numbers inside cells such as points, lists and records, each as a column of its own."""

import re
from collections import Counter
from collections.abc import Sequence

import numpy as np
import pandas as pd

from tableleak.schema import Kind
from tableleak.schema.features import Feature, make_feature

_TOKEN = re.compile(r"([^\W\d_]+)|((?<![\w.])-)?(\d{1,15}(?:\.\d+)?(?:[eE][+-]?\d{1,2}\b)?)")
_STRUCTURE = re.compile(
    r"\d\.\d|[\[({=,;|]|^\D{0,8}\d{5,15}$"
)  # or one long number, as an account's
_STUDIED = 500  # cells
_USUAL = 0.2  # of the cells with numbers must have a part, or it is too seldom there to be compared
_MOST_PARTS, _LONGEST = 24, 4_000

Place = tuple[str, int]
"""The word that last stood before a number, and how many numbers followed that word before."""


def numeric_parts(name: str, real: Sequence[str], synthetic: Sequence[str]) -> list[Feature]:
    """Return the numbers that many cells have in the same place, over real and synthetic rows.

    Places go by the words before the numbers, so the keys of a record may come in any order. If
    the release has other words, they go by order alone. No name of a part quotes a cell.
    """
    for by_words in (True, False):
        ours, theirs = (_usual_places(cells, by_words) for cells in (real, synthetic))
        places = [place for place in ours if place in theirs][:_MOST_PARTS]
        if places:
            break
    else:
        return []
    sides = [[_numbers(cell, by_words) for cell in cells] for cells in (real, synthetic)]
    return [
        make_feature(
            f"{name} (part {number})",
            Kind.NUMBER,
            [pd.Series([cell.get(place, np.nan) for cell in side], dtype=float) for side in sides],
            1,
        )
        for number, place in enumerate(places, 1)
    ]


def _usual_places(cells: Sequence[str], by_words: bool) -> list[Place]:
    filled = [cell for cell in cells if cell]
    studied = filled[:: 1 + len(filled) // _STUDIED]
    found = [_numbers(cell, by_words) for cell in studied if _STRUCTURE.search(cell)]
    counts = Counter(place for numbers in found for place in numbers)
    least = max(_USUAL * sum(map(bool, found)), _USUAL**2 * len(studied), 5)
    return [place for place, count in counts.most_common() if count >= least]


def _numbers(cell: str, by_words: bool) -> dict[Place, float]:
    numbers, counts, last = {}, Counter[str](), ""
    for word, sign, digits in _TOKEN.findall(cell[:_LONGEST]):
        if digits:
            numbers[last, counts[last]] = float(sign + digits)
            counts[last] += 1
        elif by_words:
            last = word.lower()
    return numbers
