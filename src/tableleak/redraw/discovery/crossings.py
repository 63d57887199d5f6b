"""The table of counts of two columns, as chance would have it and as the gate gives it."""

from typing import NamedTuple

import numpy as np

from tableleak.arrays import Floats, Ints
from tableleak.privacy import Rows
from tableleak.redraw.discovery.inquiry import Inquiry
from tableleak.redraw.rules.pairs import OTHER, states
from tableleak.redraw.study import SAMPLE

_MISFIT = 0.25  # of the people, by which the counts of a column may differ from its margin
_CELLS_OF_A_KEY = 15  # noise is this part of a key's people, so a cell with a fifth of them shows


class Crossing(NamedTuple):
    """The states of a key against those of a column, or against its bins if it has `edges`."""

    key: str
    column: str
    key_levels: Floats
    levels: Floats
    edges: Floats | None = None

    @property
    def shape(self) -> tuple[int, int]:
        return len(self.key_levels) + 2, len(self.levels) + 2 if self.edges is None else len(
            self.edges
        ) + 1

    def cells(self, rows: Rows) -> Ints:
        """Return each row's cell, or -1 where it has a value that is never drawn."""
        keys, own = states(rows[self.key], self.key_levels), rows[self.column]
        if self.edges is None:
            found = states(own, self.levels)
            is_counted = (found != OTHER) | (own != -1)
        else:
            found, is_counted = np.searchsorted(self.edges, own), ~np.isnan(own)
        return np.where(is_counted & (keys != OTHER), keys * self.shape[1] + found, -1)


def expected_counts(inquiry: Inquiry, crossing: Crossing) -> Floats:
    """Return the people in each cell if the two columns had nothing to do with each other."""
    cells = crossing.cells(inquiry.study.sample)
    counts = np.bincount(cells[cells >= 0], minlength=int(np.prod(crossing.shape))).reshape(
        crossing.shape
    )
    margins = (inquiry.study.margins[name] for name in (crossing.key, crossing.column))
    kept = np.prod([1 - own.lost_share for own in margins if len(own.labels)])
    scale = kept * inquiry.people / SAMPLE / max(counts.sum(), 1)
    return np.asarray(np.outer(counts.sum(axis=1), counts.sum(axis=0)).ravel() * scale)


def needed_sigma(inquiry: Inquiry, crossing: Crossing) -> float:
    """Return the noise at which a cell with a fifth of a usual key's people still stands out."""
    return inquiry.people / max(len(crossing.key_levels), 1) / _CELLS_OF_A_KEY


def noisy_counts(inquiry: Inquiry, crossing: Crossing, most: float) -> tuple[Floats, float] | None:
    """Return the table and its noise, for at `most` that share, unless none can be spared."""
    if not (share := inquiry.study.share(needed_sigma(inquiry, crossing), most)):
        return None
    counts = inquiry.gate.counts(crossing.cells, int(np.prod(crossing.shape)), share)
    counts, noise = counts.reshape(crossing.shape), inquiry.gate.sigma(share)
    expected = expected_counts(inquiry, crossing).reshape(crossing.shape)
    for axis, name in ((1, crossing.key), (0, crossing.column)):
        gaps = (counts - expected).sum(axis=axis)
        excess = np.abs(gaps).sum() - len(gaps) * noise * np.sqrt(counts.shape[axis])
        if excess > _MISFIT * inquiry.people:
            inquiry.misfits.add(name)
    return np.where(expected > 0, counts, 0), noise
