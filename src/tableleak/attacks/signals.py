"""What the learned attack knows of each candidate. No label goes into any of it."""

from typing import NamedTuple

import numpy as np
from scipy import special

from tableleak.arrays import Floats
from tableleak.attacks.distance import distances
from tableleak.attacks.encodings import ranked
from tableleak.attacks.evidence import Evidence, cached
from tableleak.kernels.neighbours import nearest
from tableleak.kernels.pairs import log_gap_products

_SYNTHETIC, _REAL = 6, 12  # neighbours
_BLANK = 5.0
_MOST_COLUMNS = 24


class Signals(NamedTuple):
    """Each part has a row for each candidate."""

    release: Floats
    """How the release lies round the row."""
    own: Floats
    """The row's values and how real rows lie round it. The release plays no part in these."""


@cached
def signals(evidence: Evidence) -> Signals:
    """Measure each candidate's surroundings in plain units, normal scores and numbers alone."""
    rows, categories = ranked(evidence)
    rows, numbers = rows.copy(), rows.shape[1] - categories
    # Diffusion models and copulas add their noise to normal scores, so copies are round in those.
    placed = rows[:, :numbers] / 12**0.5
    rows[:, :numbers] = np.where(placed > 1, _BLANK, special.ndtri(placed.clip(1e-4, 1 - 1e-4)))
    real, synthetic = rows[evidence.rows.candidates], rows[evidence.rows.synthetic]
    # A wide table shows the columns with the most values, since those say most about a row.
    shown = np.argsort([-len(np.unique(column)) for column in real.T])[:_MOST_COLUMNS]
    plain = distances(evidence, "synthetic"), distances(evidence, "candidates")[:, 1:]
    pairs, release, own = [(_log(plain[0]), _log(plain[1]))], [], [real[:, shown]]
    for width in dict.fromkeys([rows.shape[1], numbers or rows.shape[1]]):
        ours, theirs, codes = real[:, :width], synthetic[:, :width], width - numbers
        to_release, made = nearest(ours, theirs, _SYNTHETIC, codes)
        to_real, others = nearest(ours, ours, _REAL + 1, codes)
        products = log_gap_products(real, synthetic, made, categories)
        usual = log_gap_products(real, real, others, categories)[:, 1:]
        pairs += [(_log(to_release), _log(to_real[:, 1:])), (np.sort(products), np.sort(usual))]
        best = made[np.arange(len(made)), products.argmin(axis=1)]
        release.append(np.abs(real - synthetic[best])[:, shown])
    for near, usual in pairs:
        typical = usual.mean(axis=1, keepdims=True)
        release += [near[:, :2], near[:, :3] - typical, near[:, -1:] - typical]
        release += [near[:, :1] - usual[:, :1], near[:, :1] - near[:, -1:]]
        own += [usual[:, :1], typical]
    return Signals(np.hstack(release), np.hstack(own))


def _log(lengths: Floats) -> Floats:
    logs: Floats = np.log(lengths + 1e-4)
    return logs
