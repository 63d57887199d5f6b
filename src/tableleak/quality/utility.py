"""Train on synthetic rows, test on real ones."""

from importlib.util import find_spec

import numpy as np

from tableleak.arrays import Floats
from tableleak.quality.pairs import Pair, matrices
from tableleak.stats.roc import Roc

_TREES, _DEPTH, _RATE = 100, 4, 0.1
_CLASSES = 10  # the commonest classes are scored
_FEW_VALUES = 5  # a number column with no more values than this names classes


def model_name() -> str:
    return "XGBoost" if find_spec("xgboost") else "scikit-learn's gradient boosting"


def is_classification(target: Pair) -> bool:
    return (
        not target.is_ordered or len(np.unique(target.real[~np.isnan(target.real)])) <= _FEW_VALUES
    )


def utility(features: list[Pair], target: Pair) -> float:
    """R2 for a number. For classes, the mean AUC of each of the commonest against the rest."""
    test, train = (side.clip(-1e9, 1e9).astype(np.float32) for side in matrices(features))
    truth, given = target.standardised()
    test, truth = test[~np.isnan(truth)], truth[~np.isnan(truth)]
    train, given = train[~np.isnan(given)], given[~np.isnan(given)]
    if not is_classification(target):
        errors = _predict(train, given.clip(-1e9, 1e9), test, classes=False) - truth
        return float(1 - np.mean(errors**2) / truth.var())
    classes, counts = np.unique(truth, return_counts=True)
    if target.is_ordered:  # a release may have rounded the values that name the classes
        given = classes[np.searchsorted((classes[1:] + classes[:-1]) / 2, given)]
    scored = classes[np.argsort(-counts, kind="stable")][: 1 if len(classes) == 2 else _CLASSES]
    areas = []
    for name in scored:
        scores = _predict(train, (given == name) * 1.0, test, classes=True)
        areas.append(Roc(scores[truth == name], scores[truth != name]).auc().value)
    return float(np.mean(areas))


def _predict(train: Floats, given: Floats, test: Floats, *, classes: bool) -> Floats:
    if len(np.unique(given)) < 2:
        return np.full(len(test), given[0] if len(given) else 0.0)
    if find_spec("xgboost"):
        import xgboost

        objective = "binary:logistic" if classes else "reg:squarederror"
        settings = {"objective": objective, "max_depth": _DEPTH, "eta": _RATE}
        # Threads cost more than they save on a small table.
        settings |= {"nthread": 1} if train.size < 1e6 else {}
        booster = xgboost.train(settings, xgboost.DMatrix(train, given), _TREES)
        return np.asarray(booster.inplace_predict(test))
    from sklearn.ensemble import HistGradientBoostingClassifier, HistGradientBoostingRegressor

    kind = HistGradientBoostingClassifier if classes else HistGradientBoostingRegressor
    model = kind(
        max_iter=_TREES,
        max_depth=_DEPTH,
        learning_rate=_RATE,
        early_stopping=False,
        min_samples_leaf=5,
    )
    is_known = ~np.isnan(train).all(axis=0)
    model.fit(np.where(is_known, train, 0), given)
    return np.asarray(model.decision_function(test) if classes else model.predict(test))
