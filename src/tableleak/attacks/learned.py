"""The learned attack: boosted trees on many signals, which learn membership from other rows."""

from dataclasses import dataclass
from functools import partial
from typing import ClassVar, NamedTuple

import numpy as np
from scipy.special import logit

from tableleak.arrays import Bools, Bytes, Floats
from tableleak.attacks.columns import search_columns
from tableleak.attacks.copy_lr import CopyLR
from tableleak.attacks.ensemble import discriminant
from tableleak.attacks.evidence import Attack, Evidence
from tableleak.attacks.learning import FOLDS, CrossFit, Folds, Learner
from tableleak.attacks.levatt import LevAtt
from tableleak.attacks.lines import Lines
from tableleak.attacks.linkage import Linker, NearLR
from tableleak.attacks.rank_lr import RankLR
from tableleak.attacks.rare_values import RareValues
from tableleak.attacks.signals import Signals, signals
from tableleak.attacks.uses import Use
from tableleak.kernels.blocks import in_threads
from tableleak.kernels.boosting import Growth, boost, to_bins

_GROWTH = Growth(trees=160, depth=5, rate=0.06, ridge=50.0, least_gain=2.0, tried=20)
_BLIND = Growth(trees=40, depth=2, rate=0.25, ridge=20.0, least_gain=3.0, tried=32)
_DOUBT = 2.0  # standard errors of an attack's lead that earn it no weight
_CLEAR = 4.5  # standard errors; with no signal as strong, trees would only fit noise

PARTS: tuple[tuple[Attack, float], ...] = (
    (CopyLR(), 1.5),
    (NearLR(), 1.0),
    (RankLR(), 1.0),
    (LevAtt(), 0.0),
    (Lines(), 0.0),
    (RareValues(), 0.0),
)


@dataclass(frozen=True)
class Learned(Learner):
    """Starts from a weighted sum of other attacks, and adds what trees can show to be missing.

    `parts` are those attacks, each with its head start in standard errors.
    """

    parts: tuple[tuple[Attack, float], ...] = PARTS
    name: str = "learned"
    summary: ClassVar[str] = "many signals, weighed on other rows"
    uses: ClassVar[Use] = Use.GROUPS | Use.LEAD

    def cross_fit(self, evidence: Evidence, folds: Folds) -> CrossFit:
        known, scores = Bins.of(signals(evidence)), self.part_scores(evidence)
        starts = np.array([*(start for _, start in self.parts), 0])
        found = (each.scores * each.is_clear for each in search_columns(evidence, folds))
        models = [Model(known, np.column_stack([scores, own]), starts) for own in found]
        tested = [folds.fold == fold for fold in range(FOLDS)] + [folds.half == h for h in (0, 1)]

        def fit(number: int) -> Floats:
            rows = tested[number]
            own = models[number % 2].scores(~rows, folds.is_member, evidence.seed + number)
            return np.where(rows, (own - own.mean()) / (own.std() + 1e-12), 0)

        fits = in_threads(fit, range(len(tested)))
        return CrossFit(np.sum(fits[:FOLDS], axis=0), np.sum(fits[FOLDS:], axis=0), [])

    def part_scores(self, evidence: Evidence) -> Floats:
        """Return a column of scores for each part."""
        scores = ((attack, attack.score(evidence)) for attack, _ in self.parts)
        return np.column_stack([np.log1p(x) if isinstance(a, Linker) else x for a, x in scores])


class Bins(NamedTuple):
    """Signals as the trees take them, one a row."""

    release: Bytes
    own: Bytes

    @classmethod
    def of(cls, found: Signals) -> "Bins":
        return cls(to_bins(found.release), to_bins(found.own))


class Model:
    """Some rows' signals and attack scores, ready to be learnt from."""

    def __init__(self, known: Bins, attacks: Floats, head_starts: Floats) -> None:
        self.known, self.head_starts = known, head_starts
        self.attacks = (attacks - attacks.mean(axis=0)) / (attacks.std(axis=0) + 1e-9)
        self.bins = np.vstack([to_bins(attacks), *known])

    def scores(self, is_known: Bools, is_member: Bools, seed: int) -> Floats:
        """Return every row's score, after learning the labels of the known rows alone."""
        rows = np.flatnonzero(is_known)
        labels = is_member[rows]
        if labels.all() or not labels.any():
            return np.zeros(len(is_known))
        ahead = leads(self.attacks[rows].T, labels)
        weights = discriminant(self.attacks, np.maximum(ahead - _DOUBT, 0), self.head_starts)
        summed: Floats = self.attacks @ weights
        (lead,) = leads(summed[None, rows], labels)
        if max(lead, np.abs(leads(self.known.release[:, rows], labels)).max()) < _CLEAR:
            return summed
        # What trees learn without the release is drift. It is held fixed, and is not in the score.
        grow = partial(boost, known=rows, labels=labels, seed=seed % 2**32)
        even = np.full(len(is_known), logit(labels.mean()))
        drift = grow(self.known.own, start=even, growth=_BLIND)
        slope = max(lead, 1) / (len(rows) * labels.var()) ** 0.5 / (summed.std() + 1e-9)
        result: Floats = grow(self.bins, start=drift + slope * summed, growth=_GROWTH) - drift
        return result


def leads(signals: Floats | Bytes, labels: Bools) -> Floats:
    """Return by how many standard errors each row of signals is higher for members."""
    centred = (labels - labels.mean()) / (len(labels) * labels.var()) ** 0.5
    ahead: Floats = (signals * centred).sum(axis=1) / (signals.std(axis=1) + 1e-9)
    return ahead
