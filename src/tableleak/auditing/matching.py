"""Which real rows the release matches: in full, in all but one column, or very closely."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from tableleak.arrays import Bools, Floats, Ints
from tableleak.attacks.encodings import category_count, mixed
from tableleak.attacks.evidence import Evidence, Parts
from tableleak.kernels.neighbours import nearest_squares
from tableleak.kernels.space import arrange
from tableleak.tables import Kind
from tableleak.tables.features import Feature
from tableleak.tables.precision import distinct_sample, magnitude, scaled, significant_digits, usual

_CLOSE = 0.25  # of the distance to the next real row


@dataclass(frozen=True, eq=False)
class Matches:
    """One way of matching, worked out without labels. Arrays have one entry a pool row."""

    source: Ints
    """A synthetic row that matches, or -1."""
    coincides: Bools
    """Whether another real row matches in the same way."""
    weight: Floats
    """One over the row's number of duplicates, so that sums count distinct rows; 0 to omit it."""

    @property
    def matched(self) -> Bools:
        return self.source >= 0

    def __or__(self, other: "Matches") -> "Matches":
        source = np.where(self.matched, self.source, other.source)
        return Matches(source, self.coincides | other.coincides, self.weight)


def match_keys(real: Ints, synthetic: Ints) -> Matches:
    keys, distinct = pd.factorize(real)
    found = pd.Index(distinct).get_indexer(pd.Index(synthetic))
    source = np.full(len(distinct) + 1, -1)
    source[found[::-1]] = np.arange(len(found))[::-1]
    counts = np.bincount(keys)[keys]
    return Matches(source[keys], counts > 1, 1 / counts)


def row_keys(features: Sequence[Feature]) -> Ints:
    """A 64-bit hash of each stacked row."""
    return _total([_hashed(feature.codes, c) for c, feature in enumerate(features)])


def match_rows(features: Sequence[Feature], real: Ints, synthetic: Ints) -> dict[str, Matches]:
    """All ways of matching whole rows, by the names that they have in a result."""
    exact = near = match_keys(*(row_keys(features)[rows] for rows in (real, synthetic)))
    for columns in _codings(features, real, synthetic):
        hashes = [(_hashed(v[real], c), _hashed(v[synthetic], c)) for c, v in enumerate(columns)]
        ours, theirs = (_total(side) for side in zip(*hashes, strict=True))
        exact |= match_keys(ours, theirs)
        for one, other in hashes:
            near |= match_keys(ours - one, theirs - other)
    # In a coarse table most rows are matched by chance, and copies only show among the odd ones.
    surprise = np.array([-np.log(np.bincount(f.codes[real])[f.codes[real]]) for f in features])
    oddness = surprise.sum(axis=0) - surprise.max(axis=0)
    odd = oddness >= np.median(oddness)
    return {
        "exact": exact,
        "near": near,
        "close": _close(features, real, synthetic),
        "rare_exact": replace(exact, weight=1.0 * (odd & ~exact.coincides)),
        "rare_near": replace(near, weight=1.0 * (odd & ~near.coincides)),
    }


def _hashed(values: Floats | Ints, column: int) -> Ints:
    bits = np.nan_to_num(values + 0.0, nan=np.inf).view(np.uint64)
    return pd.util.hash_array(pd.util.hash_array(bits) + np.uint64(column + 1))


def _total(hashes: Sequence[Ints]) -> Ints:
    total: Ints = sum(hashes[1:], hashes[0])
    return total


def _codings(
    features: Sequence[Feature], real: Ints, synthetic: Ints
) -> Iterator[list[Floats | Ints]]:
    """The columns' codes, and then their values under each other rounding that would differ.

    A release with fewer digits does not say how it was rounded, and a copy must match under any.
    """
    yield [feature.codes for feature in features]

    def units(feature: Feature, values: Floats) -> Floats:
        return (
            values / feature.step if feature.kind is Kind.DATE else scaled(values, feature.decimals)
        )

    def cut(nudge: float) -> Callable[[Feature], Floats]:
        return lambda f: np.trunc(units(f, f.values) + np.sign(f.values) * (nudge + 1e-7))

    def as_printed(feature: Feature) -> Floats:  # ties go the way that the binary value leans
        return np.rint(units(feature, feature.values.astype(np.longdouble))).astype(np.float64)

    def in_float32(feature: Feature) -> Floats:
        with np.errstate(over="ignore"):
            return feature.values.astype(np.float32).astype(np.float64)

    def to_significant(feature: Feature) -> Floats:
        places = digits[feature.name] - 1 - magnitude(feature.values)
        return scaled(np.rint(scaled(feature.values, places)), -places)

    floats = [f for f in features if f.units is not None and f.exact is None]
    rounded = [
        f for f in floats if np.nanmax(np.abs(np.r_[0, _offsets(units(f, f.values[real]))])) > 1e-6
    ]
    digits = {f.name: n for f in floats if (n := _fewer_digits(f, real, synthetic))}
    shorter = [f for f in floats if f.name in digits]
    single = [f for f in shorter if 7 <= digits[f.name] <= 9]
    rules = [(cut(0.5), rounded), (cut(0), rounded), (as_printed, rounded)]
    for rule, chosen in [*rules, (to_significant, shorter), (in_float32, single)]:
        if chosen:
            yield [rule(f) if f in chosen else f.codes for f in features]


def _offsets(units: Floats) -> Floats:
    return units - np.rint(units)


def _fewer_digits(feature: Feature, real: Ints, synthetic: Ints) -> int | None:
    """The release's significant digits in a number column, if the real rows have more."""
    ours, theirs = (distinct_sample(feature.values[rows]) for rows in (real, synthetic))
    if feature.kind is Kind.DATE or min(len(ours), len(theirs)) < 10:
        return None
    digits = usual(significant_digits(theirs))
    return digits if digits < usual(significant_digits(ours)) else None


def _close(features: Sequence[Feature], real: Ints, synthetic: Ints) -> Matches:
    """Rows that a synthetic row is far nearer to than to any other distinct real row."""
    keys = pd.factorize(row_keys(features)[real])[0]
    _, first, counts = np.unique(keys, return_index=True, return_counts=True)
    source, coincides = np.full(len(first), -1), counts > 1
    if len(first) > 2:
        evidence = Evidence(features, Parts(real[first], synthetic, real[:0]))
        ours, theirs = (arrange(rows, category_count(evidence)) for rows in mixed(evidence)[:2])
        squares, ids = nearest_squares(theirs, ours, 2)
        hits = np.flatnonzero(squares[:, 0] < _CLOSE**2 * squares[:, 1])[::-1]
        source[ids[hits, 0]] = hits
        squares = nearest_squares(ours, ours, 3)[0]
        coincides |= squares[:, 1] < _CLOSE**2 * squares[:, 2]
    return Matches(source[keys], coincides[keys], 1 / counts[keys])
