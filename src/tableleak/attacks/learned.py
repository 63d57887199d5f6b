"""The learned attack: boosted trees on many signals, which learn membership from other rows."""

from dataclasses import dataclass
from functools import partial

import numpy as np
from scipy.special import logit

from tableleak.arrays import Bools, Bytes, Floats
from tableleak.attacks.columns import search_columns
from tableleak.attacks.ensemble import discriminant
from tableleak.attacks.evidence import Evidence
from tableleak.attacks.learning import FOLDS, CrossFit, Folds, Learner
from tableleak.attacks.signals import Signals, signals
from tableleak.kernels.blocks import in_threads
from tableleak.kernels.boosting import Growth, boost, to_bins

_HEAD_START = np.array([1.5, 1.0, 1.0, 0.0, 0.0, 0.0, 0.0])  # of each attack, in standard errors
_GROWTH = Growth(trees=120, depth=5, rate=0.08, ridge=20.0, least_gain=3.0, tried=24)
_BLIND = Growth(trees=40, depth=2, rate=0.25, ridge=20.0, least_gain=3.0, tried=32)


@dataclass(frozen=True)
class Learned(Learner):
    """Starts from a weighted sum of other attacks, and adds what trees can show to be missing."""

    name: str = "learned"

    def cross_fit(self, evidence: Evidence, folds: Folds) -> CrossFit:
        known = signals(evidence)
        found = search_columns(evidence, folds)
        models = [Model(known, each.scores * each.is_clear) for each in found]
        tested = [folds.fold == fold for fold in range(FOLDS)] + [folds.half == h for h in (0, 1)]

        def fit(number: int) -> Floats:
            rows = tested[number]
            own = models[number % 2].scores(~rows, folds.is_member, evidence.seed + number)
            return np.where(rows, own - own.mean(), 0)

        parts = in_threads(fit, range(len(tested)))
        return CrossFit(np.sum(parts[:FOLDS], axis=0), np.sum(parts[FOLDS:], axis=0), [])


class Model:
    """The signals of some rows, with one more attack's scores, ready to be learnt from."""

    def __init__(self, known: Signals, further: Floats) -> None:
        attacks = np.column_stack([known.attacks, further])
        self.attacks = (attacks - attacks.mean(axis=0)) / (attacks.std(axis=0) + 1e-9)
        self.own: Bytes = to_bins(known.own)
        self.bins = np.vstack([to_bins(np.hstack([attacks, known.release])), self.own])

    def scores(self, is_known: Bools, is_member: Bools, seed: int) -> Floats:
        """Return every row's score, after learning the labels of the known rows alone."""
        rows = np.flatnonzero(is_known)
        labels = is_member[rows]
        if labels.all() or not labels.any():
            return np.zeros(len(is_known))
        # What trees learn without the release is drift. It is held fixed, and is not in the score.
        grow = partial(boost, known=rows, labels=labels, seed=seed % 2**32)
        drift = grow(self.own, start=np.full(len(is_known), logit(labels.mean())), growth=_BLIND)
        attacks = self.attacks[rows]
        gaps = attacks[labels].mean(axis=0) - attacks[~labels].mean(axis=0)
        error = (1 / labels.sum() + 1 / (~labels).sum()) ** 0.5
        weights = discriminant(self.attacks, gaps / error, _HEAD_START)
        summed = self.attacks @ weights
        start = drift + summed * max(gaps @ weights, error) / (summed.var() + 1e-9)
        result: Floats = grow(self.bins, start=start, growth=_GROWTH) - drift
        return result
