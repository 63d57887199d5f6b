"""Whether the release's rows are closer to some real rows than other real rows are.

This needs no labels. Against the training rows, it stands in for the attacks where there is no
holdout. Against a holdout, it shows a generator that has seen those rows too.
"""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy import special

from tableleak.arrays import Floats, Ints
from tableleak.attacks import Evidence, Parts
from tableleak.attacks.encodings import category_count, mixed
from tableleak.auditing.findings import Code, Family, Finding
from tableleak.auditing.pool import Pool
from tableleak.kernels.neighbours import nearest
from tableleak.kernels.shared_values import best_matches
from tableleak.schema.features import Feature
from tableleak.stats.intervals import proportion
from tableleak.stats.roc import Roc

SHARED, NEAR = "shared values", "distance"
_FEWEST, _MOST_QUERIES, _MOST_HOLDERS = 20, 10_000, 1_000
_TAILS = (0.01, 0.05, 0.2)
_LEVEL, _MOST_MATCHES = 0.003, 4
_PAIRED = 2  # Rows that are each other's best match, or stem from one row, count as one trial.
_LIMITS = {Code.CLOSENESS: (0.6, 4.0), Code.SEEN: (0.54, 2.5)}
"""The AUC and the ratio in the tail that a generator's liking for typical rows does not reach."""


class Closeness(NamedTuple):
    """How close each synthetic row and each real one comes to its best match, by each measure."""

    synthetic: dict[str, Floats]
    real: dict[str, Floats]


def measure_closeness(
    features: Sequence[Feature], keys: Ints, pool: Pool, synthetic: Ints, rng: np.random.Generator
) -> Closeness | None:
    """Match rows to the pool's holdout or, without one, to its other training rows.

    Each person and each distinct row takes part once. Verbatim copies are counted elsewhere.
    """
    real, is_member = pool.rows[pool.first_rows], pool.member_people
    once = ~pd.Index(keys[real]).duplicated()
    targets = real[once & (is_member ^ pool.has_holdout)]
    # Neither kind of row may equal somebody else's, or one kind would hold the rarer rows.
    holders = pd.Series(pool.person).groupby(keys[pool.rows]).transform("nunique").to_numpy()
    chosen = np.flatnonzero((holders[pool.first_rows] == 1)[once & is_member])[:_MOST_QUERIES]
    others = real[once & is_member][chosen]
    is_new = ~pd.Index(keys[synthetic]).duplicated() & ~np.isin(keys[synthetic], keys[pool.rows])
    people = int(np.ceil(len(synthetic) * len(real) / len(pool)))
    made = rng.permutation(synthetic[is_new])[: min(people, _MOST_QUERIES)]
    if not features or min(len(targets), len(others), len(made)) < _FEWEST:
        return None
    own = np.full(len(made) + len(others), -1)
    if not pool.has_holdout:
        own[len(made) :] = chosen
    queries = np.concatenate([made, others])
    found = Closeness({}, {})
    for name, measure in ((SHARED, _shared_rarity), (NEAR, _nearness)):
        scores, matches = measure(features, queries, targets, own)
        # A heap of rows at one real row, as at a sentinel or a limit, speaks of one person at most.
        places = pd.Series(matches[: len(made)]).groupby(matches[: len(made)]).cumcount().to_numpy()
        is_surplus = places >= _MOST_MATCHES * max(1, len(made) / len(targets))
        found.synthetic[name] = np.where(is_surplus, scores.min(), scores[: len(made)])
        found.real[name] = scores[len(made) :]
    return found


def _shared_rarity(
    features: Sequence[Feature], queries: Ints, targets: Ints, own: Ints
) -> tuple[Floats, Ints]:
    """Match each query to a target other than its `own`, by the rarity of the cells they share."""
    starts = np.cumsum([0, *(feature.codes.max() + 1 for feature in features)])
    rows = np.concatenate([queries, targets])
    codes = (np.column_stack([f.codes[rows] for f in features]) + starts[:-1]).astype(np.int32)
    counted = np.append(own < 0, np.ones(len(targets), bool))
    counts = np.bincount(codes[counted].ravel(), minlength=starts[-1])
    weights = -np.log(np.maximum(counts, 1) / counted.sum()) * (counts <= _MOST_HOLDERS)
    return best_matches(codes[: len(queries)], codes[len(queries) :], weights, own)


def _nearness(
    features: Sequence[Feature], queries: Ints, targets: Ints, own: Ints
) -> tuple[Floats, Ints]:
    """Return how much nearer each query is to one target than to the next few, and that target."""
    evidence = Evidence(features, Parts(targets, queries, targets[:0]))
    real, asked, _ = mixed(evidence)
    lengths, matches = (
        np.where((own >= 0)[:, None], found[:, 1:], found[:, :-1])
        for found in nearest(asked, real, 4, category_count(evidence))
    )
    return np.log((lengths[:, 1:].mean(axis=1) + 1e-6) / (lengths[:, 0] + 1e-6)), matches[:, 0]


def closeness_findings(measured: Sequence[Closeness | None], code: Code) -> Iterator[Finding]:
    """Yield the clearest sign that releases are too close, if there is one.

    Several releases are matched to the same people, so together they count as much as one does.
    """
    if not (samples := [each for each in measured if each]):
        return
    (auc_limit, ratio_limit), found = _LIMITS[code], []
    for name in (SHARED, NEAR):
        made, real = (np.concatenate([each[side][name] for each in samples]) for side in (0, 1))
        ours, theirs = (len(scores) / len(samples) / _PAIRED for scores in (made, real))
        # Typical rows are near to real ones whatever made them, so distances tell only in the tail.
        if name == SHARED and (auc := Roc(made, real).auc()).value > auc_limit:
            p = special.ndtr((0.5 - auc.value) / ((1 / ours + 1 / theirs) / 12) ** 0.5)
            found.append(Finding(code, auc, auc_limit, float(p), name))
        for bar in np.quantile(np.concatenate([made, real]), 1 - np.array(_TAILS)):
            hits, false = (made > bar).mean() * ours, (real > bar).mean() * theirs
            if hits / ours > (limit := ratio_limit * false / theirs):
                p = special.betainc(hits, false + 1, ours / (ours + theirs))
                rows = [round(_PAIRED * hits), round(_PAIRED * false * ours / theirs)]
                rate = proportion(hits, ours)
                found.append(Finding(code, rate, float(limit), float(p), name, people=rows))
    tests = 1 + 2 * len(_TAILS)
    clear = [f for f in found if f.p is not None and tests * f.p <= _LEVEL]
    if best := min(clear, key=lambda f: (f.concerns != SHARED, f.p), default=None):
        # With no holdout, the attacks' share of the false alarms is free for this test.
        proves = code is Code.CLOSENESS and best.concerns == SHARED
        p = Family.ATTACKS.adjusted(tests * (best.p or 0.0)) if proves else None
        yield Finding(code, best.estimate, best.limit, p, best.concerns, people=best.people)
