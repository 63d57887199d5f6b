"""Which real rows the release matches: in full, in all but one column, or very closely."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from tableleak.arrays import Bools, Floats, Ints
from tableleak.attacks.encodings import category_count, mixed
from tableleak.attacks.evidence import Evidence, Parts
from tableleak.auditing.rounding import codings
from tableleak.kernels.kdtree import build_tree
from tableleak.kernels.neighbours import nearest_squares
from tableleak.schema.features import Feature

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
    times: Ints | None = None
    """How many synthetic rows match, where that was counted."""
    is_telling: bool = True
    """False where a lone match may well be chance, even if no real rows coincide."""

    @property
    def matched(self) -> Bools:
        return self.source >= 0

    @property
    def unmatched(self) -> "Matches":
        """The same real rows, of which a release matches none."""
        return replace(self, source=np.full(len(self.source), -1), times=None)

    @staticmethod
    def joined(ways: Sequence["Matches"]) -> "Matches":
        """Return the matches of several runs, one after another."""
        parts = zip(*((way.source, way.coincides, way.weight) for way in ways), strict=True)
        source, coincides, weight = map(np.concatenate, parts)
        return Matches(source, coincides, weight)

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


def row_keys(features: Sequence[Feature], rows: int) -> Ints:
    """Return a 64-bit hash of each stacked row. With no column, no two rows are equal."""
    hashes = [hashed(feature.codes, c) for c, feature in enumerate(features)]
    return _total(hashes) if hashes else np.arange(rows)


def match_rows(
    features: Sequence[Feature], keys: Ints, real: Ints, synthetic: Ints
) -> dict[str, Matches]:
    """All ways of matching whole rows, by the names that they have in a result.

    `keys` are the features' `row_keys`.
    """
    exact = near = match_keys(keys[real], keys[synthetic])
    for columns in codings(features, real, synthetic):
        hashes = [(hashed(v[real], c), hashed(v[synthetic], c)) for c, v in enumerate(columns)]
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
        "close": match_closely(features, keys, real, synthetic),
        "rare_exact": replace(exact, weight=1.0 * (odd & ~exact.coincides)),
        "rare_near": replace(near, weight=1.0 * (odd & ~near.coincides)),
    }


def hashed(values: Floats | Ints, column: int) -> Ints:
    bits = np.nan_to_num(values + 0.0, nan=np.inf).view(np.uint64)
    return pd.util.hash_array(pd.util.hash_array(bits) + np.uint64(column + 1))


def _total(hashes: Sequence[Ints]) -> Ints:
    total: Ints = sum(hashes[1:], hashes[0])
    return total


def match_closely(features: Sequence[Feature], keys: Ints, real: Ints, synthetic: Ints) -> Matches:
    """Rows that a synthetic row is far nearer to than to any other distinct real row."""
    keys = pd.factorize(keys[real])[0]
    _, first, counts = np.unique(keys, return_index=True, return_counts=True)
    source, coincides = np.full(len(first), -1), counts > 1
    times = np.zeros(len(first), np.int64)
    if len(first) > 2:
        evidence = Evidence(features, Parts(real[first], synthetic, real[:0]))
        ours, theirs = (build_tree(rows, category_count(evidence)) for rows in mixed(evidence)[:2])
        squares, ids = nearest_squares(theirs, ours, 2)
        hits = np.flatnonzero(squares[:, 0] < _CLOSE**2 * squares[:, 1])[::-1]
        source[ids[hits, 0]] = hits
        times += np.bincount(ids[hits, 0], minlength=len(first))
        squares = nearest_squares(ours, ours, 3)[0]
        coincides |= squares[:, 1] < _CLOSE**2 * squares[:, 2]
    return Matches(source[keys], coincides[keys], 1 / counts[keys], times[keys])
