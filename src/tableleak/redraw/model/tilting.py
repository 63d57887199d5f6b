"""Weights for proposed rows under which some statistics have the means that they have in real rows.

The gate gives the real rows' noisy means. The proposals' statistics are clipped in the same way, so
clipping brings no bias. Each proposal then weighs the exponential of a weighted sum of its
statistics, which is the least change that meets the means.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from tableleak.arrays import Floats
from tableleak.privacy import Gate, Rows

_UNCLIPPED = 0.75  # the share of proposals whose statistics are within the bound
_TRUST = 0.8  # of the James-Stein factor, by which a gap that is mostly noise is left alone
_STEPS = 6
_LONGEST_STEP = 0.5  # the standard deviation that one step may add to the log weights
_LOG_FACTORS = -4, 1.3  # bound a tilt, or a few odd proposals would take all the weight
_ROWS_EACH = 10  # proposals for each statistic, from which a pool is fitted afresh
_MOST_CELLS = 12_000_000  # of statistics in memory at a time


@dataclass(frozen=True)
class Tilt:
    """The wanted means of some statistics, which are clipped together to the length `bound`."""

    statistics: Callable[[Rows], Floats]
    bound: float
    wanted: Floats
    ridge: float
    """Keeps the slopes finite where noise has put the means beyond any pool's reach."""
    inverse: Floats
    """Of the statistics' covariance."""
    slopes: Floats

    @classmethod
    def fitted(
        cls,
        statistics: Callable[[Rows], Floats],
        bound: float,
        made: Floats,
        weights: Floats,
        wanted: Floats,
        ridge: float,
    ) -> Self:
        """Return the tilt of a pool with these clipped statistics, whose weights add up to 1."""
        some = slice(_ROWS_EACH * 2 * len(wanted) + 2000)
        centred = made[some] - weights @ made
        covariance = (centred.T * weights[some]) @ centred / weights[some].sum()
        inverse = np.linalg.inv(covariance + (ridge + 0.02) * np.eye(len(wanted)))
        tilt = cls(statistics, bound, wanted, ridge, inverse, np.zeros(len(wanted)))
        return replace(tilt, slopes=tilt._solved(made, weights))

    def weights(self, pool: Rows, weights: Floats) -> Floats:
        """Return a pool's weights, tilted such that this very pool has the wanted means."""
        parts = []
        for places in np.array_split(
            np.arange(len(weights)), 1 + len(weights) * len(self.wanted) // _MOST_CELLS
        ):
            made = clipped(self.statistics({name: pool[name][places] for name in pool}), self.bound)
            own = weights[places] / weights[places].sum()
            slopes = (
                self._solved(made, own)
                if len(made) > _ROWS_EACH * len(self.wanted)
                else self.slopes
            )
            parts.append(_tilted(made, own, slopes) * weights[places].sum())
        return np.concatenate(parts)

    def _solved(self, made: Floats, weights: Floats) -> Floats:
        """Return the slopes for these statistics, by damped Newton steps."""
        slopes, damping, before = self.slopes.copy(), 1.0, np.inf
        for _ in range(_STEPS):
            missing = self.wanted - _tilted(made, weights, slopes) @ made - self.ridge * slopes
            step = self.inverse @ missing
            length = np.sqrt(max(float(step @ missing), 1e-30))
            damping, before = damping / 2 if length > before else damping, length
            slopes += damping * step * min(1, _LONGEST_STEP / length)
        return slopes


def fit_tilt(
    gate: Gate,
    statistics: Callable[[Rows], Floats],
    pool: Rows,
    weights: Floats,
    people: float,
    spare: Callable[[Floats, float], Floats] | None = None,
) -> Tilt:
    """Return the tilt of a weighted pool, for all of the gate's budget.

    `statistics` gives each row a vector, whose entries should be about uncorrelated with a variance
    of 1. The pool moves towards the noisy means as far as their gap is more than noise. `spare`
    may then leave out some of the gaps. It gets them and their error, as if nothing were clipped.
    """
    made, weights = statistics(pool), (weights / weights.sum()).astype(np.float32)
    lengths = np.linalg.norm(made, axis=1) + 1e-6
    bound = float(np.quantile(lengths, _UNCLIPPED, weights=weights, method="inverted_cdf")) + 1e-6
    made = clipped(made, bound)
    noise, means = bound * gate.sigma(1) / people, weights @ made
    gaps = gate.sums(statistics, bound, 1) / people - means
    kept = float(np.average(np.minimum(bound / lengths, 1), weights=weights * lengths**2))
    # Noise that is small beside the rows' own chance is left as it is, so that nothing shrinks.
    excess = max(0.0, noise**2 - kept**2 / people)
    trust = np.clip(1 - _TRUST * excess / np.mean(gaps**2), 0, 1)
    error = float(np.sqrt(1 / people + trust * (noise / kept) ** 2))
    wanted = means + (kept * spare(trust * gaps / kept, error) if spare else trust * gaps)
    return Tilt.fitted(statistics, bound, made, weights, wanted, ridge=noise + 0.005)


def _tilted(made: Floats, weights: Floats, slopes: Floats) -> Floats:
    logs = made @ slopes.astype(np.float32)
    tilted = weights * np.exp((logs - weights @ logs).clip(*_LOG_FACTORS))
    return np.asarray(tilted / tilted.sum(), np.float32)


def clipped(vectors: Floats, bound: float) -> Floats:
    """Shorten vectors in place, as the gate does."""
    lengths = np.sqrt(np.einsum("ij,ij->i", vectors, vectors))
    vectors *= (bound / np.maximum(lengths, bound))[:, None]
    return vectors
