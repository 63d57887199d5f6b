"""What the learned attack knows of each candidate. No label goes into any of it."""

from typing import Any, NamedTuple

import numpy as np

from tableleak.arrays import Floats
from tableleak.attacks.distance import distances
from tableleak.attacks.encodings import ranked
from tableleak.attacks.evidence import Evidence, cached
from tableleak.kernels.neighbours import nearest
from tableleak.kernels.pairs import log_gap_products

_NEIGHBOURS = 5
_MOST_COLUMNS = 24


class Signals(NamedTuple):
    """Each part has a row for each candidate."""

    release: Floats
    """How the release lies round the row."""
    own: Floats
    """The row's values and how real rows lie round it. The release plays no part in these."""


@cached
def signals(evidence: Evidence) -> Signals:
    rows, categories = ranked(evidence)
    real, synthetic = rows[evidence.rows.candidates], rows[evidence.rows.synthetic]
    to_release, theirs = nearest(real, synthetic, _NEIGHBOURS, categories)
    to_real, ours = (_others(x) for x in nearest(real, real, _NEIGHBOURS + 1, categories))
    products = (
        np.sort(log_gap_products(real, table, np.ascontiguousarray(lists), categories), axis=1)
        for table, lists in ((synthetic, theirs), (real, ours))
    )
    plain = distances(evidence, "synthetic"), _others(distances(evidence, "candidates"))
    # A wide table shows the columns with the most values, since those say most about a row.
    shown = np.argsort([-len(np.unique(column)) for column in real.T])[:_MOST_COLUMNS]
    gaps = np.abs(real[:, None, shown] - synthetic[:, shown][theirs])
    release, own = [gaps[:, 0], gaps.min(axis=1)], [real[:, shown]]
    for near, usual in (map(_log, (to_release, to_real)), map(_log, plain), products):
        near, usual = near[:, :_NEIGHBOURS], usual[:, :_NEIGHBOURS]
        typical = usual.mean(axis=1, keepdims=True)
        release += [near[:, :2], near[:, :3] - typical, near[:, -1:] - typical]
        release += [near[:, :1] - usual[:, :1], near[:, :1] - near[:, -1:]]
        own += [usual[:, :1], typical]
    return Signals(np.hstack(release), np.hstack(own))


def _others(neighbours: Any) -> Any:
    """Return a table's neighbours within itself, but for the first: the row or its twin."""
    return neighbours[:, 1:]


def _log(lengths: Floats) -> Floats:
    logs: Floats = np.log(lengths + 1e-4)
    return logs
