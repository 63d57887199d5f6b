"""Finds sums, differences, ratios and products of columns that a release repeats, without labels.

Shifting each person's dates keeps the length of their stay, and dealing out an amount anew keeps
its total. No column shows such a leak alone.
"""

from collections.abc import Iterator, Sequence
from functools import cache
from itertools import islice

import numpy as np

from tableleak.arrays import Bools, Floats, Ints
from tableleak.attacks.units import nearest_places
from tableleak.schema import Kind
from tableleak.schema.features import Feature

_FEWEST_VALUES = 30
_ASKED = 5_000  # synthetic rows
_CELLS, _FEWEST_TRIED, _MOST_KEPT = 4e6, 60, 8
_PAIR_CELLS = 2e6
_CLEAR = 3.5  # standard errors

Terms = dict[int, int]
"""Some columns' places, each with its sign."""


def repeated_sums(
    features: Sequence[Feature], real: Ints, synthetic: Ints
) -> list[tuple[list[int], Floats]]:
    """Return the columns of each such sum, and its value in every stacked row."""
    found = []
    for kind in (Kind.NUMBER, Kind.DATE):
        usable = [
            at for at, f in enumerate(features) if f.kind is kind and f.codes.max() > _FEWEST_VALUES
        ]
        most = max(_FEWEST_TRIED, int(_CELLS / (len(real) + min(len(synthetic), _ASKED))))
        for terms in islice(_candidates(usable, adds=kind is Kind.NUMBER), most):
            ours, theirs = (_sum(features, terms, rows) for rows in (real, synthetic[:_ASKED]))
            if (z := _excess(ours, theirs)) > _CLEAR:
                found.append((z, terms))
    found.sort(key=lambda each: -each[0])
    return [([*terms], _sum(features, terms, slice(None))) for _, terms in found[:_MOST_KEPT]]


def _candidates(columns: list[int], *, adds: bool) -> Iterator[Terms]:
    """Yield the total of all columns, and then pairs and runs, from the closest together on."""
    if adds and len(columns) > 2:
        yield dict.fromkeys(columns, 1)
    for apart in range(1, len(columns)):
        for first, last in enumerate(range(apart, len(columns))):
            yield {columns[last]: 1, columns[first]: -1}
            if adds:
                yield {columns[first]: 1, columns[last]: 1}
            if adds and 1 < apart < len(columns) - 1:
                yield dict.fromkeys(columns[first : last + 1], 1)


def _sum(features: Sequence[Feature], terms: Terms, rows: Ints | slice) -> Floats:
    """Return a sum in whole steps of its finest column."""
    step = min(features[at].step * 10.0 ** -features[at].decimals for at in terms)
    with np.errstate(all="ignore"):
        total: Floats = np.rint(
            sum(s * features[at].values[rows] for at, s in terms.items()) / step
        )
    return total


def _excess(real: Floats, synthetic: Floats) -> float:
    """Return by how many standard errors more synthetic than real rows match other real ones."""
    known = np.append(np.sort(real[::2][np.isfinite(real[::2])]), np.nan)
    ours, theirs = (
        known.take(known.searchsorted(values), mode="clip") == values
        for values in map(np.sort, (synthetic, real[1::2][:_ASKED]))
    )
    return _lead(ours, theirs) if len(ours) and len(theirs) else 0.0


def _lead(ours: Bools, theirs: Bools) -> float:
    share = (ours.sum() + theirs.sum() + 1) / (len(ours) + len(theirs) + 2)
    error = (share * (1 - share) * (1 / len(ours) + 1 / len(theirs))) ** 0.5
    return float((ours.mean() - theirs.mean()) / error)


def repeated_ratios(
    features: Sequence[Feature], real: Ints, synthetic: Ints
) -> list[tuple[list[int], Floats, float]]:
    """Return the columns of each such ratio or product, its log in every stacked row, and a reach.

    Rounding moves a ratio a little, so values agree within the reach. A tenth of the real values
    have another that near.
    """
    usable = [
        at
        for at, f in enumerate(features)
        if f.kind is Kind.NUMBER and f.codes.max() > _FEWEST_VALUES
    ]
    most = max(_FEWEST_TRIED, int(_PAIR_CELLS / (min(len(real), 2 * _ASKED) + _ASKED)))
    pairs = (terms for terms in _candidates(usable, adds=True) if len(terms) == 2)
    with np.errstate(all="ignore"):
        logs = cache(lambda at: np.log(np.abs(features[at].values)))
        found = []
        for terms in islice(pairs, most):
            (first, a), (second, b) = terms.items()
            ours, theirs = (
                a * logs(first)[rows] + b * logs(second)[rows]
                for rows in (real[: 2 * _ASKED], synthetic[:_ASKED])
            )
            z, reach = _near_excess(ours[np.isfinite(ours)], theirs[np.isfinite(theirs)])
            if z > _CLEAR:
                found.append((z, [*terms], a * logs(first) + b * logs(second), reach))
    found.sort(key=lambda each: -each[0])
    return [each[1:] for each in found[: _MOST_KEPT // 2]]


def _near_excess(real: Floats, synthetic: Floats) -> tuple[float, float]:
    """Return by how many standard errors more synthetic than real values lie near real ones."""
    if min(len(real), len(synthetic)) < _FEWEST_VALUES:
        return 0.0, 0.0
    known = np.sort(real[::2])
    ours, theirs = (
        np.abs(known[nearest_places(known, values)] - values)
        for values in map(np.sort, (synthetic, real[1::2]))
    )
    reach = float(np.partition(theirs, len(theirs) // 10)[len(theirs) // 10]) + 1e-12
    return _lead(ours <= reach, theirs <= reach), reach
