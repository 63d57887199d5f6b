"""Train on synthetic rows, test on real ones."""

from collections.abc import Callable

import numpy as np

from tableleak.arrays import Bools, Floats, Ints
from tableleak.kernels.boosting import Growth, boost
from tableleak.quality.learning import signals
from tableleak.quality.pairs import LABELS, Pair
from tableleak.stats.roc import Roc

MODEL = "tableleak's boosted trees"
_GROWTH = Growth(
    trees=100, depth=4, rate=0.1, ridge=1.0, least_gain=0.0, tried=1_000, least_weight=1.0
)
_HALVES = 20
_CLASSES = 10  # the commonest classes are scored
_FEW_VALUES = 5  # a number column with no more values than this names classes


def is_classification(target: Pair) -> bool:
    return (
        not target.is_ordered or len(np.unique(target.real[~np.isnan(target.real)])) <= _FEW_VALUES
    )


def rmse(r2: float, truth: Floats) -> float:
    """Return the root mean squared error, in the target's units, of a model with this R2."""
    return float(np.sqrt(max(0, 1 - r2)) * np.nanstd(truth))


def utility(
    features: list[Pair], target: Pair, people: Ints, rng: np.random.Generator
) -> tuple[float, float]:
    """Return a model's score on the real rows, and its error as halves of their people show it.

    The score is R2 for a number. For classes, it is the mean AUC of the commonest against the rest.
    """
    score, own = _scorer(features, target), people[~np.isnan(target.real)]
    halves = [score((rng.random(people.max() + 1) < 0.5)[own]) for _ in range(_HALVES)]
    spread = np.std([x for x in halves if np.isfinite(x)] or [0])
    return score(np.ones(len(own), bool)), float(spread)


def _scorer(features: list[Pair], target: Pair) -> Callable[[Bools], float]:
    """Train a model, and return what scores it on some of the real rows that have a target."""
    bins = np.array(list(signals(features, LABELS)))
    truth, given = target.standardised()
    tested, known = np.flatnonzero(~np.isnan(truth)), len(truth) + np.flatnonzero(~np.isnan(given))
    truth, given = truth[tested], given[~np.isnan(given)]

    def predict(labels: Floats, *, is_squared: bool) -> Floats:
        start = np.full(bins.shape[1], labels.mean() if is_squared and len(labels) else 0.0)
        if len(np.unique(labels)) < 2:
            return start[tested]
        return boost(bins, known, labels, start, _GROWTH._replace(is_squared=is_squared), 0)[tested]

    if not is_classification(target):
        errors = predict(given.clip(-1e9, 1e9), is_squared=True) - truth
        return lambda rows: (
            float(1 - np.mean(errors[rows] ** 2) / truth[rows].var())
            if len(set(truth[rows])) > 1
            else np.nan
        )
    classes, counts = np.unique(truth, return_counts=True)
    if target.is_ordered:  # a release may have rounded the values that name the classes
        given = classes[np.searchsorted((classes[1:] + classes[:-1]) / 2, given)]
    scored = classes[np.argsort(-counts, kind="stable")][: 1 if len(classes) == 2 else _CLASSES]
    scores = [(predict((given == name) * 1.0, is_squared=False), truth == name) for name in scored]

    def mean_area(rows: Bools) -> float:
        sides = ((own[rows & is_its], own[rows & ~is_its]) for own, is_its in scores)
        areas = [Roc(*own).auc().value for own in sides if all(map(len, own))]
        return float(np.mean(areas)) if areas else np.nan

    return mean_area
