"""The formulas that a table's margins make plausible. Nothing here reads a row.

The mean of a sum is the sum of the means, and so it is for the logarithms of a product. That
leaves a small share of all formulas, and the simplest ones among nearby columns come first.
"""

import math
from collections.abc import Iterator, Mapping
from functools import cache
from itertools import combinations, permutations, product
from typing import NamedTuple

import numpy as np

from tableleak.arrays import Floats
from tableleak.redraw.rules.base import DAY

_NEARBY = 11  # columns whose every small subset may make up a total
_FACTORS = 9  # nearby columns whose pairs may make up a product
_LONGEST_RUN = 40  # columns side by side that may make up a total
_KEPT = 40  # candidates of one kind for each column, so that time grows in step with the columns
_SUM_ERROR, _LOG_ERROR = 0.06, 0.1  # by which noisy means commonly miss a formula
_ERRORS = 5  # a formula that misses by more of these is no candidate
_SPREADS = 0.25  # by which the logarithms of proportional columns may differ in spread
_REACH = 3  # by which noisy means may miss a constant
_FAHRENHEIT = 1.8
_WHOLES = (1.0, 100.0)  # what shares add up to
UNITS = (1.0, 60.0, 3600.0, *(DAY * days for days in (1.0, 7.0, 30.4375, 365.25)))
"""The units that a duration may have, in seconds."""
_ROUNDINGS = (0.0, -0.499999, 0.499999)  # to the nearest step, down and up
_FACTORS_OF_NOTE = (2.0, 7.0, 12.0, 24.0, 52.0, 60.0, 703.0, 3600.0)
_CONVERSIONS = (2.54, 30.48, 2.20462, 1.609344, 3.28084, 365.25, 18.0, 88.4)


class Candidate(NamedTuple):
    """`target` is a constant plus weighted terms, or a constant times their powers."""

    cost: float
    """About minus the logarithm of its plausibility."""
    target: str
    terms: tuple[tuple[str, float], ...]
    constant: float = 0.0
    is_product: bool = False


def sums(values: Mapping[str, Floats]) -> Iterator[Candidate]:
    """Yield the likeliest sums among columns, of which some made-up values are given."""
    names = list(values)
    means = np.array([own.mean() for own in values.values()])
    sizes = np.array([np.abs(own).mean() for own in values.values()]) + 1e-300
    for at, target in enumerate(names):
        nearby = _nearest(at, len(names), _NEARBY)
        weights = np.zeros((len(_subsets(len(nearby))), len(names)))
        weights[:, nearby] = _subsets(len(nearby))
        costs = np.abs(weights) @ (0.5 * np.log(2 + np.abs(np.arange(len(names)) - at)))
        costs += (weights < 0).sum(axis=1)
        runs = _runs(at, len(names))
        weights, costs = np.vstack([weights, runs]), np.append(costs, np.ones(len(runs)))
        averages = 0.0, runs / runs.sum(axis=1, keepdims=True), 2
        for constant, own, prior in (
            (0.0, weights, costs),
            averages,
            *((w, -runs, 2) for w in _WHOLES),
        ):
            scale = (np.abs(own) @ sizes + sizes[at]) / 2
            errors = np.abs(own @ means + constant - means[at]) / scale / _SUM_ERROR
            for row in np.argsort(errors + prior)[: 2 * _KEPT]:
                if errors[row] <= _ERRORS:
                    terms = tuple((names[i], float(own[row, i])) for i in np.flatnonzero(own[row]))
                    yield Candidate(float((errors + prior)[row]), target, terms, constant)


def weighted_sums(values: Mapping[str, Floats]) -> Iterator[Candidate]:
    """Yield the columns that may be another plus a short multiple of a third."""
    names, means = list(values), {name: float(own.mean()) for name, own in values.items()}
    for at, target in enumerate(names):
        nearby, found = [names[i] for i in _nearest(at, len(names), _FACTORS - 2)], []
        for base, name in permutations(nearby, 2):
            rest, error = means[target] - means[base], _SUM_ERROR * abs(means[target])
            if error and abs(rest) > error and means[name]:
                for digits in (1, 2):
                    weights = (
                        float(f"{(rest + x * error / 2) / means[name]:.{digits}g}")
                        for x in range(-2, 3)
                    )
                    for weight in sorted(set(weights) - {0.0, 1.0, -1.0}):
                        cost = 2.0 * digits + 1 + abs(rest - weight * means[name]) / error
                        found.append(Candidate(cost, target, ((name, weight), (base, 1.0))))
        yield from sorted(found)[: 2 * _KEPT]


def shifts(values: Mapping[str, Floats]) -> Iterator[Candidate]:
    """Yield the columns that may be a whole number plus or less another, as a year of birth is."""
    names = list(values)
    for at, target in enumerate(names):
        own = values[target]
        for name in (names[i] for i in _nearest(at, len(names), _NEARBY)):
            for weight in (1.0, -1.0, _FAHRENHEIT):
                other = weight * values[name]
                if own.std() > _REACH and abs(other.std() / own.std() - 1) < _SPREADS / 2:
                    middle = round(float(own.mean() - other.mean()))
                    for step in range(-_REACH, _REACH + 1):
                        yield Candidate(
                            6.0 + abs(step), target, ((name, weight),), float(middle + step)
                        )


def later_times(dates: Mapping[str, Floats], numbers: Mapping[str, Floats]) -> Iterator[Candidate]:
    """Yield the dates that may be another date plus a duration."""
    for target, start in permutations(dates, 2):
        apart, spread = dates[target].mean() - dates[start].mean(), dates[target].std() + 1e-300
        found = (
            Candidate(abs(apart - unit * own.mean()) / spread / _LOG_ERROR, target, terms)
            for name, own in numbers.items()
            for unit in UNITS[:5]
            if np.ptp(own) and (terms := ((name, unit), (start, 1.0)))
        )
        yield from (own for own in sorted(found)[:_KEPT] if own.cost <= _ERRORS)


def durations(
    dates: Mapping[str, Floats], numbers: Mapping[str, Floats], steps: Mapping[str, float]
) -> Iterator[Candidate]:
    """Yield the numbers that may be the time between two dates, rounded as an age is."""
    for (first, last), (target, own) in product(permutations(dates, 2), numbers.items()):
        apart = dates[last].mean() - dates[first].mean()
        finest = min(np.diff(np.unique(dates[x])).min(initial=DAY) for x in (first, last))
        for unit in (unit for unit in UNITS if unit * steps[target] > finest):
            spread = max(dates[first].std(), dates[last].std(), unit * steps[target])
            error = abs(apart - unit * own.mean()) / spread / _LOG_ERROR
            for constant in (
                _ROUNDINGS if error <= _ERRORS and unit * own.std() < 3 * spread else ()
            ):
                terms = (first, -1 / unit), (last, 1 / unit)
                yield Candidate(error, target, terms, constant * steps[target])


def products(values: Mapping[str, Floats]) -> Iterator[Candidate]:
    """Yield the likeliest products, ratios and multiples among columns."""
    logs = {name: np.log(np.abs(own[own != 0])) for name, own in values.items()}
    logs = {name: own for name, own in logs.items() if len(np.unique(own.round(9))) > 1}
    names, means = list(logs), {name: float(own.mean()) for name, own in logs.items()}
    for at, target in enumerate(names):
        nearby = [names[i] for i in _nearest(at, len(names), _FACTORS)]
        shapes = [((a, 1.0), (b, 1.0)) for a, b in combinations(nearby, 2)]
        shapes += [((a, 1.0), (b, -p)) for a, b in permutations(nearby, 2) for p in (1.0, 2.0)]
        shapes += [((a, 1.0), (b, 2.0)) for a, b in permutations(nearby[:4], 2)]
        triples = [tuple((name, 1.0) for name in own) for own in combinations(nearby[:5], 3)]
        found = []
        for terms in (*shapes, *triples):
            rest = means[target] - sum(power * means[name] for name, power in terms)
            apart = sum(0.5 * math.log(2 + nearby.index(name)) for name, _ in terms)
            for constant, prior in _round_constants(rest):
                if (error := abs(rest - math.log(constant)) / _LOG_ERROR) <= _ERRORS:
                    found.append(Candidate(error + prior + apart, target, terms, constant, True))
        yield from sorted(found)[:_KEPT]
        for name in nearby[:4]:
            if abs(math.log(logs[target].std() / logs[name].std())) <= _SPREADS:
                yield from _multiples(target, name, means[target] - means[name])


def _multiples(target: str, name: str, rest: float) -> Iterator[Candidate]:
    """Yield a column as another times a short constant, such as a rate of tax, or a unit's."""
    power = 10.0 ** math.floor(np.clip(rest / math.log(10), -30, 30))
    short = [
        float(f"{digits * power / 100:.3g}") for digits in (*range(101, 130), *range(80, 1100, 10))
    ]
    units = [*_FACTORS_OF_NOTE, *_CONVERSIONS]
    for constant in {*short, *units, *(1 / unit for unit in units)} - {1.0}:
        if (error := abs(rest - math.log(constant)) / _LOG_ERROR) <= 1:
            yield Candidate(3 + error, target, ((name, 1.0),), constant, True)


def _round_constants(logarithm: float) -> list[tuple[float, float]]:
    """Return the constants that a product may have, each with a cost."""
    power = round(float(np.clip(logarithm / math.log(10), -30, 30)))
    factor = min(_FACTORS_OF_NOTE, key=lambda own: abs(abs(logarithm) - math.log(own)))
    return [(10.0**power, 1.0 if power else 0.0), (factor if logarithm > 0 else 1 / factor, 2.0)]


def _nearest(at: int, count: int, most: int) -> list[int]:
    """Return the places of the columns nearest to one, the earlier of two first."""
    around = range(max(0, at - most), min(count, at + most + 1))
    return sorted((i for i in around if i != at), key=lambda i: abs(i - at))[:most]


@cache
def _subsets(count: int) -> Floats:
    """Return the weights of up to four columns added up, and of two less a third."""
    unit = np.eye(count)
    added = (own for size in range(1, 5) for own in combinations(range(count), size))
    rows = [unit[list(own)].sum(axis=0) for own in added]
    for first, second in combinations(range(count), 2):
        others = (i for i in range(count) if i not in (first, second))
        rows += [unit[first] + unit[second] - unit[i] for i in others]
    return np.array(rows).reshape(len(rows), count)


def _runs(at: int, count: int) -> Floats:
    """Return the weights of each run of columns that ends just before one, or starts just after."""
    places = np.arange(count) - at
    lengths = np.arange(1, _LONGEST_RUN + 1)[:, None]
    before = (places < 0) & (places >= -lengths[lengths[:, 0] <= at])
    after = (places > 0) & (places <= lengths[lengths[:, 0] < count - at])
    return np.vstack([before, after]).astype(float)
