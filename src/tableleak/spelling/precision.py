"""The precision at which a number column is compared: the coarser of the tables' own."""

import numpy as np

from tableleak.arrays import Floats, Ints

_MEANT_DIGITS = 12  # a fraction with more was computed, not recorded
_COMPUTED_DIGITS = 6  # computed values are compared to a millionth of their spread
_SAMPLE = 20_000
_TIME_STEPS = (86_400, 3_600, 60)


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


def common_decimals(real: Floats, release: Floats) -> int:
    """The real rows' decimals, or the release's where it was rounded to fewer."""
    real, release = distinct_sample(real), distinct_sample(release)
    if not len(real):
        return 0
    places = decimal_places(real)
    computed = (significant_digits(real) > _MEANT_DIGITS) & (real % 1 != 0)
    decimals = 0 if computed.mean() > 0.5 else max(0, int(places[~computed].max()))
    if computed.any():
        spread = np.ptp(np.quantile(real[computed], [0.25, 0.75])) or abs(real[computed][0])
        decimals = max(decimals, _COMPUTED_DIGITS - 1 - int(magnitude(np.array([spread]))[0]))
    if len(release) and (own := usual(decimal_places(release))) < min(usual(places), decimals):
        # A handful of values may all be round by chance.
        decimals = own if len(release) >= 10 else max(own, 0)
    return min(decimals, 30)


def common_time_step(real: Floats, release: Floats) -> int:
    """The coarser of the tables' time steps in seconds: a day, an hour, a minute or a second."""

    def step(seconds: Floats) -> int:
        known = distinct_sample(seconds)
        fits = (s for s in _TIME_STEPS if len(known) and np.mean(known % s == 0) >= 0.9)
        return next(fits, 1)

    return max(step(real), step(release))
