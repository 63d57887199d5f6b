"""The model of lone rows: propose them, mend them by the rules, and pick the likeliest."""

from collections.abc import Collection
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tableleak.privacy import Gate
from tableleak.redraw.model import Aims, Scale, Sieve, fit_joint, fit_sieve, pick, pool_size
from tableleak.redraw.model.keeping import fit_kept
from tableleak.redraw.rules import Rulebook
from tableleak.redraw.rules.base import coded_labels
from tableleak.redraw.study import Study

Pool = dict[str, NDArray[Any]]

_JOINT_SHARE = 0.45  # of what is left goes to the regressions, and the rest to the sieve
_PROPOSED = 10  # rows for each that is picked, while that fits in `_MOST_CELLS`
_MOST_CELLS = 4_000_000
_FEWEST_FIT = 0.2  # where rules leave fewer proposals sound, the ranges are too tight


class RowModel:
    """Spends the rest of a study's budget, and keeps no gate: drawing from it costs nothing.

    A column that the rules compute is left out of the regressions, unless it has blanks to place.
    The gate `keeping` has the budget of the analyses that are to be kept.
    """

    def __init__(
        self,
        study: Study,
        rules: Rulebook,
        computed: Collection[str],
        aims: Aims,
        keeping: Gate | None,
    ) -> None:
        gate, rng = study.gate, study.rng
        self.rules = rules
        self.margins = {name: study.margins[name] for name in study.named(*Scale)}
        self.ranges = {name: study.limits(name) for name in study.named(Scale.NUMBER, Scale.DATE)}
        # A term that makes up a settled sum may be far out, as what is repaid of a closed loan is.
        self._bounds = {
            name: (low, high) if name in computed else (0.0 if low >= 0 else -np.inf, np.inf)
            for name, (low, high) in self.ranges.items()
        }
        self._alone = {
            name: own
            for name, own in study.margins.items()
            if name not in self.margins or (name in computed and not own.blank_share)
        }
        drawn = {name: own for name, own in self.margins.items() if name not in self._alone}
        self._joint = fit_joint(gate.part(_JOINT_SHARE * gate.left), drawn, study.people, rng, aims)
        self._sieve, self._kept = Sieve(), None
        if not self.margins:
            return
        pool = self._propose(pool_size(study.people, len(self.margins)), 0.0, rng)
        self._sieve = fit_sieve(gate.part(gate.left), self.margins, pool, study.people, rng, aims)
        if keeping:
            weights = self._sieve.weights(pool)
            self._kept = fit_kept(keeping, aims.analyses, pool, weights, study.people)
        if self._kept:
            self._sieve = Sieve((*self._sieve.stages, *self._kept.stages))

    def draw(
        self, count: int, rng: np.random.Generator, blur: float = 0.0, sizes: str | None = None
    ) -> Pool:
        """Return rows in random order.

        The model is of people. With the column of their `sizes`, it gives each as many chances as
        they have rows. `blur` is the share of cells that are swapped between rows.
        """
        if not self.margins:
            return {name: own.draw(count, rng) for name, own in self._alone.items()}
        batch = max(_MOST_CELLS // _PROPOSED // len(self.margins), 10_000)
        parts = [
            self._batch(min(batch, count - done), rng, blur, sizes)
            for done in range(0, count, batch)
        ]
        rows = {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}
        for name in self.ranges.keys() - set(self.rules.names):
            rows[name] = self.margins[name].apart(rows[name])
        return rows

    def _batch(self, count: int, rng: np.random.Generator, blur: float, sizes: str | None) -> Pool:
        pool = self._propose(max(_PROPOSED * count, 1_000), blur, rng)
        weights = self._sieve.weights(pool) ** (1 - blur)
        if sizes:
            # The lengths of histories keep their margin, from which the number of rows was taken.
            lengths = np.nan_to_num(pool[sizes], nan=1).clip(1)
            kinds = np.unique(lengths, return_inverse=True)[1]
            usual = np.bincount(kinds, weights) / np.bincount(kinds)
            weights = weights / np.maximum(usual[kinds], 1e-12) * lengths
        places = pick(weights, count, rng, pool, self.margins)
        if self._kept and not (blur or sizes):
            places = self._kept.settled(pool, weights, places, rng)
        return {name: own[places] for name, own in pool.items()}

    def _propose(self, count: int, blur: float, rng: np.random.Generator) -> Pool:
        """Return up to `count` rows that keep the rules."""
        pool = self._joint.propose(count, rng)
        pool |= {name: own.draw(count, rng) for name, own in self._alone.items()}
        for own in pool.values() if blur else ():
            swapped = np.flatnonzero(rng.random(count) < blur)
            own[swapped] = own[rng.permutation(swapped)]
        if not self.rules.rules:
            return pool
        labels = self.rules.labels
        for ranges in (self._bounds, {}):
            coded = {
                name: coded_labels(pool[name], labels[name])
                if name in labels
                else pool[name].copy()
                for name in self.rules.names
            }
            is_fit = ~self.rules.mend(coded, ranges, rng)
            if is_fit.mean() >= _FEWEST_FIT:
                break
        pool |= coded
        for name, known in labels.items():
            pool[name] = np.array([*known, None], object)[
                np.nan_to_num(coded[name], nan=-1).astype(int)
            ]
        # Rules that contradict one another leave no row sound, and the notes then say so.
        return {name: own[is_fit] for name, own in pool.items()} if is_fit.mean() > 0.01 else pool
