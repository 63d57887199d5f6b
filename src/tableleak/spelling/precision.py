"""The precision of numbers and times, by which columns are compared, redrawn and generated."""

from collections.abc import Iterable
from functools import cached_property

import numpy as np

from tableleak.arrays import Floats, Ints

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


def decimal_places(values: Floats) -> Ints:
    """The decimals that each value needs; negative for whole numbers that end in zeros."""
    places = significant_digits(values) - 1 - magnitude(values)
    return np.where(values % 1 == 0, np.minimum(places, 0), places)


def distinct_sample(values: Floats) -> Floats:
    """The distinct values but zero, thinned evenly where there are very many."""
    distinct = np.unique(values[~np.isnan(values) & (values != 0)])
    return distinct[:: 1 + len(distinct) // _SAMPLE]


def usual(counts: Ints) -> int:
    """The count that nine values in ten stay within."""
    return int(np.quantile(counts, 0.9, method="higher"))


class Precision:
    """The precision of some numbers: decimals, a step such as 0.005, and significant digits."""

    def __init__(self, values: Floats) -> None:
        self.sample = distinct_sample(values)
        self.places = decimal_places(self.sample)
        known = self.places if len(self.sample) else np.zeros(1)
        self.decimals = int(np.quantile(known, _NEARLY_ALL, method="higher"))
        self._units = np.rint(scaled(self.sample, self.decimals))
        self.exact = bool(np.abs(self._units).max(initial=0) < 2**53) and abs(self.decimals) <= 22

    @cached_property
    def digits(self) -> Ints:
        return significant_digits(self.sample) if len(self.sample) else np.array([17])

    @cached_property
    def multiple(self) -> int:
        """The step, in units of the last decimal."""
        if not self.exact or len(self.sample) < 8:
            return 1
        whole = self._units.astype(np.int64)
        steps, counts = np.unique(np.gcd(whole[1:], whole[:-1]), return_counts=True)
        likely = steps[np.argsort(-counts)[:8]]
        return common_step(whole, sorted(likely[likely > 0], reverse=True), _NEARLY_ALL)

    def steps(self, values: Floats) -> Floats:
        """Return values counted in steps, and not rounded."""
        return scaled(values, self.decimals) / self.multiple if self.exact else values

    def values(self, steps: Floats) -> Floats:
        """Return the nearest values that have this precision."""
        if self.exact:
            steps = scaled(np.rint(steps) * self.multiple, -self.decimals)
        if self.multiple == 1 and (digits := int(self.digits.max())) < 15:
            places = digits - 1 - magnitude(steps)
            places = np.minimum(places, self.decimals) if self.exact else places
            steps = scaled(np.rint(scaled(steps, places)), -places)
        return steps + 0.0

    def decimals_beside(self, release: "Precision") -> int:
        """Return the decimals of these real values, or the release's where it has fewer."""
        if not len(self.sample):
            return 0
        computed = (self.digits > _MEANT_DIGITS) & (self.sample % 1 != 0)
        decimals = 0 if computed.mean() > 0.5 else max(0, int(self.places[~computed].max()))
        if len(long := self.sample[computed]):
            spread = np.ptp(np.quantile(long, [0.25, 0.75])) or abs(long[0])
            decimals = max(decimals, _COMPUTED_DIGITS - 1 - int(magnitude(np.array([spread]))[0]))
        if len(release.sample) and (own := usual(release.places)) < min(
            usual(self.places), decimals
        ):
            # A handful of values may all be round by chance.
            decimals = own if len(release.sample) >= 10 else max(own, 0)
        return min(decimals, 30)


def common_step(values: Floats | Ints, steps: Iterable[int], share: float) -> int:
    """Return the first of the steps that divides that share of the values, or else 1."""
    return int(next((s for s in steps if len(values) and np.mean(values % s == 0) >= share), 1))
