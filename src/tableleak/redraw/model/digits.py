"""The digits of a column of numbers: its step, its significant digits and its round amounts."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from tableleak.arrays import Bools, Floats, Ints
from tableleak.privacy import Gate
from tableleak.redraw.model.asking import bar, count_values, look_share
from tableleak.spelling.precision import decimal_places, magnitude, scaled, significant_digits

SMALL = 10
"""Flags, scales and counts up to this are so common that they are looked for first."""

# Each step divides the next: none, then 1e-12, 5e-12, 1e-11 and so on up to 5e12.
_DECIMALS = 12
_STEPS = np.array([0.0, *(m * 10.0**k for k in range(-_DECIMALS, _DECIMALS + 1) for m in (1, 5))])
_ZERO, _BLANK = len(_STEPS), len(_STEPS) + 1
_WHOLE = 1 + 2 * _DECIMALS
_ALL_DIGITS = 17
_MULTIPLES = np.array([1, 2, 3, 4, 5, 6, 7, 8, 12, 15, 20, 24, 25, 30, 60])
_SLIPS = 0.02  # the share of values that may have more digits than the column is given
_CLEAR, _BESIDE = 4.3, 2.8  # errors for a finer step: any, or the next one down


@dataclass(frozen=True)
class Digits:
    """Maps numbers to positions, which count steps, and back."""

    rung: int = _WHOLE
    """The step's place among the public steps. At 0 there is none, and positions are values."""
    significant: int = _ALL_DIGITS
    multiple: int = 1
    """A number of steps that divides all values, such as 5 for quarters in steps of 0.05."""
    roundings: tuple[tuple[int, float], ...] = ()
    """Coarser rungs, each with the share of values on the rung below that move up to it."""

    @property
    def is_whole(self) -> bool:
        return self.rung > 0

    @property
    def grain(self) -> float:
        """The width of one value among positions."""
        return float(self.is_whole)

    @property
    def public_edges(self) -> Floats:
        """Cells that cover every position which a table is likely to hold."""
        if self.is_whole:
            sizes = np.concatenate([[0, 1, 2, 4, 8], 4.0 ** np.arange(2, 26)]) + 0.5
            return np.concatenate([-sizes[::-1], sizes])
        far = 16.0 ** np.arange(12, 75)
        sizes = np.concatenate([1 / far[::-1], 4.0 ** np.arange(-22, 23), far])
        return np.concatenate([-sizes[::-1], [0], sizes])

    def positions(self, values: Floats) -> Floats:
        return np.rint(_in_steps(values, self.rung)) if self.is_whole else values

    def snap(self, values: Floats) -> Floats:
        """Return the nearest values that have these digits."""
        if self.is_whole:
            steps = np.rint(_in_steps(values, self.rung) / self.multiple) * self.multiple
            values = _of_steps(steps, self.rung)
        if self.significant < _ALL_DIGITS:
            places = self.significant - 1 - magnitude(values)
            values = scaled(np.rint(scaled(values, places)), -places)
        return values + 0.0

    def values(self, positions: Floats, rng: np.random.Generator) -> Floats:
        """Return numbers at these positions, of which as many are round as in the column."""
        values = self.snap(_of_steps(positions, self.rung) if self.is_whole else positions)
        for rung, share in self.roundings:
            moves = _may_move(values, rung) & (rng.random(len(values)) < share)
            steps = _in_steps(values[moves], rung) + rng.uniform(-1e-6, 1e-6, moves.sum())
            values[moves] = _of_steps(np.rint(steps), rung)
        return values

    def with_habits(self, gate: Gate, name: str, positions: Floats, people: float) -> Self:
        """Return these digits with what a closer look shows: how round the values are.

        The gate's column holds `people` values, and made-up `positions` are spread as they are.
        """
        rng, digits = np.random.default_rng(0), self
        counts, sigma = count_values(gate, name, rungs, _ZERO, 0.45)
        is_clear = counts > bar(sigma, _BESIDE)
        rounder = np.where(is_clear, counts, 0)[::-1].cumsum()[::-1] / people
        chance = rungs(digits.values(positions, rng))
        spread = np.ptp(self.values(np.quantile(positions, [0.05, 0.95]), rng))
        rounder[spread < _STEPS] = 0  # rounding to so coarse a step would move values far
        excess = rounder - np.array([(chance >= rung).mean() for rung in range(_ZERO)])
        notable = max(_SLIPS, 3 * sigma / people, 1.5 / np.sqrt(people))
        if excess[self.rung + 1 :].max(initial=0) < notable:
            return digits._with_multiple(gate, name, people)
        lengths, sigma = count_values(gate, name, _lengths, _ALL_DIGITS + 1, 0.3)
        if len(held := np.flatnonzero(lengths > max(bar(sigma, _BESIDE), _SLIPS * people))):
            longer = np.mean(_lengths(digits.values(positions, rng)) > held[-1])
            is_limit = lengths[held[-1]] > people / 2 and longer > 0.1
            digits = replace(digits, significant=int(held[-1])) if is_limit else digits
        digits = digits._with_multiple(gate, name, people)
        for rung in range(self.rung + 1, _ZERO):
            if rounder[rung] < notable:
                break
            made = digits.values(positions, rng)
            missing, movable = rounder[rung] - (rungs(made) >= rung).mean(), _may_move(made, rung)
            if missing > notable and movable.any():
                share = min(1.0, float(missing / movable.mean()))
                digits = replace(digits, roundings=(*digits.roundings, (rung, share)))
        return digits

    def _with_multiple(self, gate: Gate, name: str, people: float) -> Self:
        """Choose the likeliest multiple of the step, and keep it if nearly all values agree."""
        share = gate.left / 2
        if not self.is_whole or gate.sigma(share) > people / 15:
            return self

        def divides(values: Floats) -> Floats:
            with np.errstate(invalid="ignore"):
                votes: Floats = (self.positions(values)[:, None] % _MULTIPLES == 0) * 1.0
            return votes

        starts = people * (1 - 1 / _MULTIPLES) / 2
        best = gate.choose(lambda rows: divides(rows[name]), share, starts)
        if best == 0:
            return self
        counts, sigma = count_values(
            gate, name, lambda x: np.where(np.isnan(x), -1, divides(x)[:, best] > 0), 2, share
        )
        holds = counts[0] < max(2 * sigma, _SLIPS * people)
        return replace(self, multiple=int(_MULTIPLES[best])) if holds else self


def fit_digits(gate: Gate, name: str, people: float) -> tuple[Digits, float, bool]:
    """Return a column's step, and about how many people have a value other than zero.

    The third result is whether those values seem all to be whole numbers from 1 to `SMALL`.
    """

    def cells(values: Floats) -> Ints:
        return np.where(np.isin(values, np.arange(1, SMALL + 1)), _BLANK + 1, rungs(values))

    share = look_share(gate, people)
    counts, sigma = count_values(gate, name, cells, _BLANK + 2, share)
    present = max(people - counts[_ZERO:-1].clip(0).sum(), sigma)
    if look_share(gate, present) > 2 * share and counts[-1] < present - sigma:
        counts, sigma = count_values(gate, name, cells, _BLANK + 2, look_share(gate, present))
    errors = _CLEAR if counts[-1] > counts[:_ZERO].max() else _CLEAR - 1
    is_clear = counts[:_ZERO].max() > bar(sigma, errors) or counts[_WHOLE] > bar(sigma, 2)
    if not is_clear and counts[-1] > max(present - 3 * sigma, 2 * sigma):
        return Digits(), present, True
    counts[_WHOLE] += counts[-1] if counts[-1] > bar(sigma, _BESIDE) else 0
    held = np.flatnonzero(counts[:_ZERO] > max(bar(sigma, _CLEAR), _SLIPS * present))
    if not len(held):
        is_likely = counts[:_ZERO] > max(bar(sigma, _BESIDE), present / 3)
        held = np.flatnonzero(
            is_likely & (counts[:_ZERO] >= counts[_WHOLE]) & (counts[-1] < 2 * sigma)
        )
    rung = int(held[0]) if len(held) else _WHOLE
    while rung > 1 and counts[rung - 1] > max(bar(sigma, _BESIDE), _SLIPS * present):
        rung -= 1
    return Digits(rung), present, False


def rungs(values: Floats) -> Ints:
    """Return the coarsest public step that divides each value. Zeros and blanks come after."""
    known = np.nan_to_num(values)
    digits = significant_digits(known)
    places = decimal_places(known, digits)
    with np.errstate(invalid="ignore"):
        ends_in_five = np.rint(scaled(known, places)) % 5 == 0
    found = np.minimum(1 + 2 * (_DECIMALS - places) + ends_in_five, _ZERO - 1)
    is_computed = (places > _DECIMALS) | ((digits == _ALL_DIGITS) & (known % 1 != 0))
    found = np.where(digits == _ALL_DIGITS, _WHOLE, found)
    found = np.where(is_computed | (np.abs(known) > 1e15), 0, found)
    return np.where(np.isnan(values), _BLANK, np.where(known == 0, _ZERO, found))


def _lengths(values: Floats) -> Ints:
    return np.where(np.isnan(values), -1, significant_digits(np.nan_to_num(values)))


def _may_move(values: Floats, rung: int) -> Bools:
    """Whether each value is on the rung just below, and large enough not to round to zero."""
    may: Bools = (rungs(values) == rung - 1) & (np.abs(values) > _STEPS[rung] / 2)
    return may


def _in_steps(values: Floats, rung: int) -> Floats:
    return scaled(values, _DECIMALS - (rung - 1) // 2) / (1 if rung % 2 else 5)


def _of_steps(steps: Floats, rung: int) -> Floats:
    return scaled(steps * (1 if rung % 2 else 5), (rung - 1) // 2 - _DECIMALS)
