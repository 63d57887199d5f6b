"""Keeps the coefficients of the analyses that the user names.

The gate gives the real rows' mean influence on each coefficient, as it is estimated from proposals.
Tilting the proposals to that mean is a Newton step towards the real estimate, which further steps
mend. Rows of a drawn table are then swapped until it has that estimate itself.
"""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Self

import numpy as np

from tableleak.analysis import Analysis, Design, Family, Fit, fit
from tableleak.arrays import Floats, Ints
from tableleak.privacy import Gate, Rows
from tableleak.redraw.model.tilting import Tilt, clipped

# Shares of the budget: for the lengths of the rows' influence before a step, and for that step.
_STEPS = (0.0, 0.06), (0.03, 0.14), (0.07, 0.7)
_LEVELS = np.array(
    [0.3, 0.6, 0.8, 0.9, 0.96, 0.99]
)  # of the lengths, between which they are counted
_STEP_ERROR = 0.25  # how far off a step may be, of its length
_NOISE = 0.12  # in standard errors; less would change no conclusion
_COEFFICIENTS = 1.5  # of a usual term
_USUAL_BOUND = 2.0  # times the root of the number of coefficients
_COLLINEAR = 0.01  # added to each variance, so that coefficients which move together stay apart
_UNCLIPPED = 1e9
_DOUBT = 4  # times what clipping takes from proposals, since real rows may have longer tails
_CLOSE = 0.04  # standard errors, within which a drawn table has the estimate
_CANDIDATES = 200  # rows on each side, of which the best pair is swapped
_MOST_SWAPPED = 0.1  # of the rows


def affordable_noise(analyses: Sequence[Analysis], people: float) -> float:
    """Return the noise of a count at which these analyses' coefficients are as good as exact."""
    size = _COEFFICIENTS * sum(len(analysis.terms) for analysis in analyses)
    return float(_NOISE * np.sqrt(people / max(size, 1)) / _USUAL_BOUND)


@dataclass(frozen=True)
class Influence:
    """Each row's influence on some models' coefficients, on a scale that evens out the noise."""

    designs: Sequence[Design]
    fits: Sequence[Fit]
    turn: Floats

    @classmethod
    def of(cls, designs: Sequence[Design], pool: Rows, weights: Floats) -> Self:
        """Fit the models to a pool whose weights add up to 1."""
        fits = [fit(own.family, own(pool).weighted(weights)) for own in designs]
        size = sum(len(own.coefficients) for own in fits)
        plain = cls(designs, fits, np.eye(size))(pool)
        covariance = (plain.T * weights) @ plain
        spreads = np.sqrt(covariance.diagonal()) + 1e-300
        variances, axes = np.linalg.eigh(covariance / spreads / spreads[:, None])
        # Half a whitening gives the coefficients the least noise in all, in standard errors.
        return cls(designs, fits, axes / spreads[:, None] / (variances + _COLLINEAR) ** 0.25)

    def __call__(self, rows: Rows) -> Floats:
        with np.errstate(all="ignore"):
            each = [own.influence(x(rows)) for x, own in zip(self.designs, self.fits, strict=True)]
            return np.nan_to_num(np.hstack(each) @ self.turn, posinf=0, neginf=0)

    def distance(self, rows: Rows) -> Floats:
        """Return how far some rows' own coefficients are from these, on the same scale."""
        gaps = [
            fit(own.family, design(rows), own.coefficients).coefficients - own.coefficients
            for design, own in zip(self.designs, self.fits, strict=True)
        ]
        return np.asarray(np.concatenate(gaps) @ self.turn)


@dataclass(frozen=True)
class Lengths:
    """A factor for each band of the length of a row's influence.

    Proposals with residuals that no real row has would pull the estimate, unseen by a clipped sum.
    """

    influence: Influence
    edges: Floats
    factors: Floats

    @classmethod
    def measured(
        cls, gate: Gate, influence: Influence, pool: Rows, weights: Floats, people: float
    ) -> Self:
        """Return the factors that give a pool the real counts, for all of the gate's budget."""
        lengths = np.linalg.norm(influence(pool), axis=1)
        edges = np.quantile(lengths, _LEVELS, weights=weights, method="inverted_cdf")
        plain, size = cls(influence, edges, np.ones(0)), len(edges) + 1
        expected = people * np.bincount(plain.bands(pool), weights, size)
        counts = gate.counts(plain.bands, size, 1).clip(gate.sigma(1) / 4)
        trust = expected**2 / (expected**2 + gate.sigma(1) ** 2)
        return cls(influence, edges, 1 + trust * ((counts / expected.clip(1e-9)).clip(max=3) - 1))

    def bands(self, rows: Rows) -> Ints:
        lengths: Floats = np.linalg.norm(self.influence(rows), axis=1)
        return np.searchsorted(self.edges, lengths)

    def weights(self, pool: Rows, weights: Floats) -> Floats:
        weighed: Floats = weights * self.factors[self.bands(pool)]
        return weighed / float(weighed.sum())


@dataclass(frozen=True)
class Kept:
    """The weights that give proposals the real coefficients, and the models at those."""

    stages: tuple[Lengths | Tilt, ...]
    wanted: Influence

    def settled(self, pool: Rows, weights: Floats, places: Ints, rng: np.random.Generator) -> Ints:
        """Return some places in a pool, with a few swapped such that they have the coefficients."""
        places, influence = places.copy(), self.wanted(pool)
        spare = weights.astype(float)
        spare[places] = 0
        if not spare.any() or len(places) < 10 * influence.shape[1]:
            return places
        enough = _CLOSE**2 * len(places) * float(weights @ (influence**2).sum(1) / weights.sum())
        for _ in range(3):
            gap = len(places) * self.wanted.distance({n: own[places] for n, own in pool.items()})
            others = rng.choice(len(spare), 20 * _CANDIDATES, p=spare / spare.sum())
            for _ in range(int(_MOST_SWAPPED / 3 * len(places))):
                leaving = rng.integers(len(places), size=_CANDIDATES)
                coming = rng.choice(others, _CANDIDATES)
                without, new = gap - influence[places[leaving]], influence[coming]
                lengths = (without**2).sum(1)[:, None] + 2 * without @ new.T + (new**2).sum(1)
                lengths[:, spare[coming] == 0] = np.inf
                old, best = np.unravel_index(lengths.argmin(), lengths.shape)
                if gap @ gap < enough or not lengths[old, best] < gap @ gap:
                    break
                gap = without[old] + new[best]
                spare[places[leaving[old]]], spare[coming[best]] = weights[places[leaving[old]]], 0
                places[leaving[old]] = coming[best]
        return places


def fit_kept(
    gate: Gate, analyses: Sequence[Analysis], pool: Rows, weights: Floats, people: float
) -> Kept | None:
    """Return what keeps the analyses' coefficients, for all of the gate's budget."""
    designs: list[Design] = []
    for analysis in (own for own in analyses if set(own.names) <= set(pool)):
        with suppress(ValueError):  # noise may have left it without a column that varies
            designs += Design.each(analysis, pool)
    if not designs:
        return None
    stages, weights, doubt = list[Lengths | Tilt](), weights / weights.sum(), np.inf
    has_events = all(own.family in (Family.LOGISTIC, Family.COX) for own in designs)
    for counting, share in _STEPS:
        if counting:
            influence = Influence.of(designs, pool, weights)
            stages.append(Lengths.measured(gate.part(counting), influence, pool, weights, people))
            weights = stages[-1].weights(pool, weights)
        influence = Influence.of(designs, pool, weights)
        made = influence(pool)
        bound, error = _best_bound(made, weights, gate.sigma(share), people)
        # The pool's own estimate leaves its rows no mean influence, so the real mean is the step.
        gaps = gate.sums(influence, bound, share) / people
        if has_events:  # clipping falls on rare events, and so does it among proposals
            gaps -= weights @ clipped(made.copy(), bound)
        trust = 1 / (1 + error / doubt)
        doubt = trust * error + _STEP_ERROR**2 * max(0.0, float(gaps @ gaps) - error)
        tilt = Tilt.fitted(influence, _UNCLIPPED, made, weights, trust * gaps, ridge=0.003)
        stages.append(tilt)
        weights = tilt.weights(pool, weights).astype(float)
    return Kept(tuple(stages), Influence.of(designs, pool, weights))


def _best_bound(made: Floats, weights: Floats, sigma: float, people: float) -> tuple[float, float]:
    """Return the bound at which noise and clipping together err least, and that squared error."""
    lengths = np.linalg.norm(made, axis=1)
    bounds = max(float(np.sqrt(weights @ lengths**2)), 1e-9) * np.geomspace(0.5, 30, 40)
    cut = (lengths - bounds[:, None]).clip(0)
    bias = (cut * weights / lengths.clip(1e-300)) @ made
    lost = _DOUBT * cut**2 @ weights / people + (bias**2).sum(axis=1)
    errors = made.shape[1] * (bounds * sigma / people) ** 2 + lost
    return float(bounds[errors.argmin()]), float(errors.min())
