"""Whether the generator uses what it is given: its training rows, and its seed.

Refits say nothing of a generator that has kept a model of the whole table, for it treats those who
were left out as it treats the rest.
"""

from collections.abc import Iterator, Sequence

import numpy as np
from scipy import special

from tableleak.arrays import Bools, Floats
from tableleak.auditing.findings import Code, Finding
from tableleak.auditing.order import agreement
from tableleak.auditing.refits.margins import Values, common_columns
from tableleak.stats.intervals import mean

_LEVEL = 0.001
_BINS = (4, 10)
_MOST_COLUMNS, _MOST_ROWS = 100, 20_000
_FOLLOWS = 0.5  # A generator that is true to a margin of the table has a slope of 1 there.


def input_findings(
    releases: Sequence[Values], is_member: Sequence[Bools], people: int
) -> Iterator[Finding]:
    """Yield a fault if the releases do not follow their parts, and are no other real rows either.

    `is_member` marks each refit's training rows. Only rows that owe nothing to the table can be
    unlike their part, and yet as far from the table as a second sample would be.
    """
    names, real = common_columns(releases)[:_MOST_COLUMNS], releases[0].real
    made = np.mean([each.synthetic for each in releases])
    slope, too_near, too_far = None, 1.0, 1.0
    for bins in _BINS if names else ():
        table = releases[0].binned(names, bins)[:, :real]
        shares = _shares(table, bins)
        scale = np.divide(1, np.sqrt(shares), out=np.zeros_like(shares), where=shares * real >= 3)
        theirs = np.array([_shares(each.binned(names, bins)[:, real:], bins) for each in releases])
        if slope is None:
            parts = np.array([_shares(table[:, members], bins) for members in is_member])
            ours, moved = ((x - x.mean(axis=0)) * scale for x in (parts, theirs))
            slope = mean((ours * moved).sum(axis=1) / ((ours**2).sum(axis=1) + 1e-12), 0.99)
        # The distance is a weighted sum of squares, which is matched to a chi-square by moments.
        marks = (table.T[:_MOST_ROWS, :, None] == np.arange(bins + 1)).reshape(-1, len(shares))
        centred = ((marks - shares) * scale).astype(np.float32)
        covariance = centred.T @ centred / len(centred)
        total, squares = float(np.trace(covariance)), float((covariance**2).sum())
        if total > 0:
            distance = (((theirs.mean(axis=0) - shares) * scale) ** 2).sum() * total / squares
            freedom, spread = total**2 / squares, (1 + real / made) / people
            too_near = min(too_near, special.chdtr(freedom, distance * real))
            too_far = min(too_far, special.chdtrc(freedom, distance / spread))
    if slope is not None and slope.high < _FOLLOWS:
        if too_near < _LEVEL:
            yield Finding.counting(Code.INPUT_IGNORED, 1, "table")
        elif too_far < _LEVEL and slope.low <= 0:
            yield Finding.counting(Code.INPUT_IGNORED, 1, "other")


def _shares(binned: np.ndarray, bins: int) -> Floats:
    counts = [np.bincount(codes, minlength=bins + 1) for codes in binned]
    result: Floats = np.concatenate(counts) / binned.shape[1]
    return result


def seed_findings(first: Values, second: Values) -> Iterator[Finding]:
    """Yield a fault if two releases rise and fall together, row for row."""
    names = common_columns([first, second])
    for name in names:
        ours, theirs = (each.binned([name], 64)[0, each.real :] for each in (first, second))
        share, p = agreement(*(np.sign(np.diff(codes[:_MOST_ROWS])) for codes in (ours, theirs)))
        if share > 0.5 and p * len(names) < _LEVEL:
            yield Finding.counting(Code.SEED_IGNORED, 1)
            return
