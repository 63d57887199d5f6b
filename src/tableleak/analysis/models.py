"""Linear, logistic, Poisson and Cox regression by Newton's method, with each row's influence."""

from collections.abc import Callable
from dataclasses import dataclass
from enum import StrEnum
from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array
from scipy.special import expit

from tableleak.arrays import Floats, Ints

_MOST_STEPS = 30
_RIDGE = 1e-6  # keeps a coefficient finite where a term separates the outcomes
_LARGEST_LOG = 50


class Family(StrEnum):
    LINEAR = "linear"
    LOGISTIC = "logistic"
    POISSON = "Poisson"
    COX = "Cox"


class Cases(NamedTuple):
    """What a model reads of each row. In a Cox model, `y` is the event at the time `stop`."""

    x: Floats
    y: Floats
    weight: Floats
    offset: Floats | float = 0.0
    start: Floats = np.zeros(0)
    stop: Floats = np.zeros(0)

    def weighted(self, factors: Floats) -> "Cases":
        return self._replace(weight=self.weight * factors)


class _Point(NamedTuple):
    """The likelihood around some coefficients."""

    likelihood: float
    information: Floats
    scores: Callable[[Cases], Floats]
    """Gives what each row of any cases adds to the gradient, before it is weighed."""


@dataclass(frozen=True)
class Fit:
    family: Family
    cases: Cases
    coefficients: Floats
    inverse: Floats
    """Of the information."""
    scores: Callable[[Cases], Floats]

    def influence(self, cases: Cases) -> Floats:
        """Return how far each row would move the coefficients, if it were added to the fit."""
        return (self.scores(cases) * cases.weight[:, None]) @ self.inverse

    def errors(self) -> Floats:
        """Return the standard errors that the model itself gives, for weights of any scale."""
        cases, total = self.cases, float(self.cases.weight.sum()) or 1.0
        variances = self.inverse.diagonal() * (cases.weight @ cases.weight) / total
        if self.family is Family.LINEAR:
            residuals = cases.y - cases.offset - cases.x @ self.coefficients
            rows = np.count_nonzero(cases.weight)
            variances *= cases.weight @ residuals**2 / total * rows / max(rows - len(variances), 1)
        return np.asarray(np.sqrt(variances.clip(0)))


def fit(family: Family, cases: Cases, start: Floats | None = None) -> Fit:
    """Return the maximum of the likelihood. A Cox model breaks ties by Breslow's rule."""

    def around(coefficients: Floats) -> _Point:
        own = _cox if family is Family.COX else lambda *x: _generalised(family, *x)
        return own(cases, coefficients)

    size, total = cases.x.shape[1], float(cases.weight.sum()) or 1.0
    ridge = np.eye(size) * _RIDGE * total * (1e-4 if family is Family.LINEAR else 1)
    coefficients: Floats = np.zeros(size) if start is None else start
    point = around(coefficients)
    for _ in range(1 if family is Family.LINEAR else _MOST_STEPS):
        gradient = cases.weight @ point.scores(cases) - ridge @ coefficients
        step = np.linalg.solve(point.information + ridge, gradient)
        if family is not Family.LINEAR and step @ gradient < 1e-11 * total:
            break
        for _ in range(_MOST_STEPS):
            if (further := around(coefficients + step)).likelihood >= point.likelihood:
                coefficients, point = coefficients + step, further
                break
            step /= 2
        else:
            break
    return Fit(family, cases, coefficients, np.linalg.inv(point.information + ridge), point.scores)


def _generalised(family: Family, cases: Cases, coefficients: Floats) -> _Point:
    def means(own: Cases) -> tuple[Floats, Floats]:
        line = own.x @ coefficients + own.offset
        if family is Family.LINEAR:
            return line, line
        line = line.clip(-_LARGEST_LOG, _LARGEST_LOG)
        return line, expit(line) if family is Family.LOGISTIC else np.exp(line)

    line, mean = means(cases)
    variances: Floats
    if family is Family.LINEAR:
        terms, variances = -((cases.y - line) ** 2) / 2, np.ones(len(line))
    elif family is Family.LOGISTIC:
        terms, variances = cases.y * line - np.logaddexp(0, line), mean * (1 - mean)
    else:
        terms, variances = cases.y * line - mean, mean
    information = (cases.x.T * (cases.weight * variances)) @ cases.x
    return _Point(
        float(cases.weight @ terms),
        information,
        lambda own: own.x * (own.y - means(own)[1])[:, None],
    )


def _cox(cases: Cases, coefficients: Floats) -> _Point:
    """Return the partial likelihood. A row's score is set against these cases' risk sets."""
    times = np.unique(cases.stop[(cases.y > 0) & (cases.weight > 0)])

    def risks(own: Cases) -> tuple[Floats, Ints, Ints]:
        """Return each row's risk, and the times of events before it enters and until it leaves."""
        line = (own.x @ coefficients + own.offset).clip(-_LARGEST_LOG, _LARGEST_LOG)
        return np.exp(line), *(np.searchsorted(times, x, "right") for x in (own.start, own.stop))  # type: ignore[return-value]

    risk, first, last = risks(cases)
    changes = _adding(last, len(times) + 1) - _adding(first, len(times) + 1)
    weighted = np.column_stack([np.ones(len(risk)), cases.x]) * (cases.weight * risk)[:, None]
    at_risk = (changes @ weighted)[:0:-1].cumsum(axis=0)[::-1]
    totals = at_risk[:, 0].clip(1e-300)
    events = np.bincount(last, cases.weight * cases.y, len(times) + 1)[1:]
    # Each of these starts with a zero, which stands for the time before the first event.
    means = np.pad(at_risk[:, 1:] / totals[:, None], ((1, 0), (0, 0)))
    jumps = np.append(0, events / totals)
    hazard, drift = jumps.cumsum(), (means * jumps[:, None]).cumsum(axis=0)

    def scores(own: Cases) -> Floats:
        risk, first, last = risks(own)
        expected = own.x * (hazard[last] - hazard[first])[:, None] - (drift[last] - drift[first])
        return np.asarray(own.y[:, None] * (own.x - means[last]) - risk[:, None] * expected)

    exposure = cases.weight * risk * (hazard[last] - hazard[first])
    information = (cases.x.T * exposure) @ cases.x - (means[1:].T * events) @ means[1:]
    likelihood = (cases.weight * cases.y) @ np.log(risk) - events @ np.log(totals)
    return _Point(float(likelihood), information, scores)


def _adding(places: Ints, size: int) -> csr_array:
    """Return the matrix that adds each row to its place."""
    return csr_array((np.ones(len(places)), (places, np.arange(len(places)))), (size, len(places)))
