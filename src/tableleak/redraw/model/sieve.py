"""A private sieve: weights for proposed rows, which mend what the joint model misses.

Factors for cells come first, and catch bends, clusters and interactions. A tilt comes last, and
sets the means and covariances that regressions read.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import partial
from typing import Protocol

import numpy as np

from tableleak.arrays import Floats
from tableleak.privacy import Gate, Rows
from tableleak.redraw.model.aims import Aims
from tableleak.redraw.model.asking import sampled, totals
from tableleak.redraw.model.crossings import fit_factors
from tableleak.redraw.model.margin import Margin
from tableleak.redraw.model.moments import Moments, count_inputs
from tableleak.redraw.model.tilting import fit_tilt

_TILTING = 0.45  # the share of the budget that measures the moments
_NOISIEST = 2.5  # about the standard errors of noise that a moment may have
_MOST_INPUTS = 24  # values and flags; their products are some 300 statistics for each proposal
_TILTED = 16_000  # proposals that a tilt is fitted on
_MOST_PEOPLE = 30_000  # more would add time, and little else unless the noise is large
_PROPOSALS = 14  # for each person
_MOST_CELLS = 1_800_000  # of the pool
_MOST_RAKED = 2
_FEWEST_PROPOSALS = 100


def pool_size(people: float, columns: int) -> int:
    """Return the number of proposals that a sieve should be fitted on."""
    most = max(_MOST_CELLS // max(columns, 1), 10_000)
    return int(np.clip(_PROPOSALS * people, 2_000, most))


class Stage(Protocol):
    def weights(self, pool: Rows, weights: Floats) -> Floats:
        """Return a pool's weights after one more stage."""
        ...


@dataclass(frozen=True)
class Sieve:
    """Weighs any pool of proposals. It holds no row, and using it costs no budget."""

    stages: tuple[Stage, ...] = ()

    def weights(self, pool: Rows) -> Floats:
        """Return how much each proposal should count."""
        weights: Floats = np.ones(len(next(iter(pool.values()), ())))
        for stage in self.stages if len(weights) else ():
            weights = stage.weights(pool, weights)
        return weights


@dataclass(frozen=True)
class Raking:
    """Gives each label, large heap and blank its share again, which a tilt knows less well."""

    margins: Mapping[str, Margin]

    def weights(self, pool: Rows, weights: Floats) -> Floats:
        for name, margin in self.margins.items():
            if margin.shares.max() < 1:
                states = margin.states(pool[name]) % (len(margin.shares) + 1)
                held = totals(states, weights / weights.sum(), len(margin.shares) + 1)
                factors = np.append(margin.shares, held[-1]) / held.clip(1e-12)
                weights = weights * factors.clip(1 / _MOST_RAKED, _MOST_RAKED)[states]
        return weights


def fit_sieve(
    gate: Gate,
    margins: Mapping[str, Margin],
    pool: Rows,
    people: float,
    rng: np.random.Generator,
    aims: Aims,
) -> Sieve:
    """Return a sieve for proposals like those of the pool, for all of the gate's budget."""
    if people < 1 or len(next(iter(pool.values()), ())) < _FEWEST_PROPOSALS:
        return Sieve()
    gate, rate = sampled(gate, people, max(_MOST_PEOPLE, 5000 * gate.sigma(1)))
    people, (numbers, flags) = people * rate, count_inputs(margins)
    most = min(int(_NOISIEST * np.sqrt(people) / gate.sigma(_TILTING)), _MOST_INPUTS)
    is_tilted = numbers <= most and min(numbers + flags, most) > 1
    counting = gate.part(1 - _TILTING if is_tilted else 1)
    factors = fit_factors(counting, margins, pool, people, rng, aims.is_sparing)
    sieve = Sieve((factors,) if factors else ())
    if not is_tilted:
        return sieve
    seen = {name: pool[name][:_TILTED] for name in margins}
    weights = sieve.weights(seen)
    moments = Moments.of(margins, seen, weights, most)
    spare = partial(moments.spared, people=people, aims=aims) if aims.is_sparing else None
    tilt = fit_tilt(gate.part(gate.left), moments, seen, weights, people, spare)
    return Sieve((*sieve.stages, tilt, Raking(margins)))
