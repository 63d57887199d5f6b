"""The precision of numbers and times, by which columns are compared, redrawn and generated."""

from collections.abc import Iterable
from typing import Self

import numpy as np
import pandas as pd
from msgspec import Struct

from tableleak.arrays import Floats, Ints
from tableleak.spelling.numbers import EXACT_BELOW, number_text

_MEANT_DIGITS = 12  # a fraction with more was computed, not recorded
_COMPUTED_DIGITS = 6  # computed values are compared to a millionth of their spread
_NEARLY_ALL = 0.98  # a generator's few slips do not set a column's precision
_SAMPLE = 20_000


def scaled(values: Floats, decimals: int | Ints) -> Floats:
    """Values in units of their last decimal place, not yet rounded."""
    with np.errstate(over="ignore", invalid="ignore"):
        result: Floats = values * 10.0 ** np.maximum(decimals, 0) / 10.0 ** np.maximum(-decimals, 0)
    return result


def magnitude(values: Floats) -> Ints:
    """The place of the leading digit: 2 for 123, -1 for 0.5, and 0 for zero or a blank."""
    sizes = np.abs(np.nan_to_num(values))
    return np.floor(np.log10(np.where(sizes > 1e-290, sizes, 1))).astype(np.int64)


def significant_digits(values: Floats) -> Ints:
    """How many digits each value needs, past which only floating-point error is left."""
    mantissa = scaled(values, -magnitude(values))
    digits = np.full(len(values), 17)
    for count in range(_MEANT_DIGITS, 0, -1):
        shifted = mantissa * 10.0 ** (count - 1)
        digits[np.abs(shifted - np.rint(shifted)) <= 4e-15 * np.abs(shifted)] = count
    return digits


def decimal_places(values: Floats, digits: Ints) -> Ints:
    """The decimals of values with so many digits; negative for whole ones that end in zeros."""
    places = digits - 1 - magnitude(values)
    return np.where(values % 1 == 0, np.minimum(places, 0), places)


def distinct_sample(values: Floats) -> Floats:
    """The distinct values but zero, thinned evenly where there are very many."""
    distinct = np.unique(values[~np.isnan(values) & (values != 0)])
    return distinct[:: 1 + len(distinct) // _SAMPLE]


def usual(counts: Ints) -> int:
    """The count that nine values in ten stay within."""
    return int(np.quantile(counts, 0.9, method="higher"))


class Precision(Struct, frozen=True):
    """The precision of some numbers, as plain data that holds none of them."""

    decimals: int = 0
    """The decimals that nearly all values stay within; negative for tens and hundreds."""
    multiple: int = 1
    """The step, in units of the last decimal: 5 for steps of 0.005."""
    digits: int = 17
    """The most significant digits that a value has."""
    exact: bool = True
    """Whether floats can count the values in steps."""
    meant: int = 0
    """The decimals that tell values apart, without the noise of those that were computed."""
    usual: int | None = None
    """The decimals of nine values in ten, or None if there is no value but zero."""
    is_sure: bool = False
    """Whether the values are too many to be all round by chance."""

    @classmethod
    def of(cls, values: Floats) -> Self:
        sample = distinct_sample(values)
        if not len(sample):
            return cls()
        digits = significant_digits(sample)
        places = decimal_places(sample, digits)
        decimals = int(np.quantile(places, _NEARLY_ALL, method="higher"))
        units = np.rint(scaled(sample, decimals))
        exact = bool(np.abs(units).max() < EXACT_BELOW) and abs(decimals) <= 22
        return cls(
            decimals=decimals,
            multiple=_multiple(units.astype(np.int64)) if exact and len(sample) >= 8 else 1,
            digits=int(digits.max()),
            exact=exact,
            meant=_meant_decimals(sample, digits, places),
            usual=usual(places),
            is_sure=len(sample) >= 10,
        )

    @classmethod
    def to_write(cls, numbers: pd.Series) -> Self:
        """Return the decimals and digits that write every number of a typed column in full."""
        texts = number_text(numbers.drop_duplicates())
        fractions = texts.str.partition(".")[2]
        digits = texts.str.replace(r"\D", "", regex=True).str.strip("0")
        return cls(decimals=int(fractions.str.len().max()), digits=int(digits.str.len().max()))

    def steps(self, values: Floats) -> Floats:
        """Return values counted in steps, and not rounded."""
        return scaled(values, self.decimals) / self.multiple if self.exact else values

    def values(self, steps: Floats) -> Floats:
        """Return the nearest values that have this precision."""
        if self.exact:
            steps = scaled(np.rint(steps) * self.multiple, -self.decimals)
        if self.multiple == 1 and self.digits < 15:
            places = self.digits - 1 - magnitude(steps)
            places = np.minimum(places, self.decimals) if self.exact else places
            steps = scaled(np.rint(scaled(steps, places)), -places)
        return steps + 0.0

    def nearest(self, values: Floats) -> Floats:
        return self.values(self.steps(values))

    def decimals_beside(self, release: "Precision") -> int:
        """Return the decimals of these real values, or the release's where it has fewer."""
        if (
            self.usual is None
            or release.usual is None
            or release.usual >= min(self.usual, self.meant)
        ):
            return self.meant
        return release.usual if release.is_sure else max(release.usual, 0)


def _multiple(units: Ints) -> int:
    steps, counts = np.unique(np.gcd(units[1:], units[:-1]), return_counts=True)
    likely = steps[np.argsort(-counts)[:8]]
    return common_step(units, sorted(likely[likely > 0], reverse=True), _NEARLY_ALL)


def _meant_decimals(sample: Floats, digits: Ints, places: Ints) -> int:
    computed = (digits > _MEANT_DIGITS) & (sample % 1 != 0)
    decimals = 0 if computed.mean() > 0.5 else max(0, int(places[~computed].max()))
    if len(long := sample[computed]):
        spread = np.ptp(np.quantile(long, [0.25, 0.75])) or abs(long[0])
        decimals = max(decimals, _COMPUTED_DIGITS - 1 - int(magnitude(np.array([spread]))[0]))
    return min(decimals, 30)


def common_step(values: Floats | Ints, steps: Iterable[int], share: float) -> int:
    """Return the first of the steps that divides that share of the values, or else 1."""
    return int(next((s for s in steps if len(values) and np.mean(values % s == 0) >= share), 1))
