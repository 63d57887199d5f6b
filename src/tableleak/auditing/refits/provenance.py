"""Whether a given release is closer to its training rows than the refits' releases are to theirs.

If it is, that generator did not make it, and the refits say nothing about it.
"""

from collections.abc import Iterator, Sequence

import numpy as np
from scipy import special

from tableleak.arrays import Bools, Floats
from tableleak.auditing.findings import Code, Finding
from tableleak.auditing.refits.margins import Values, cells, common_columns, margins
from tableleak.auditing.refits.scoring import Refit, Traces

_LEVEL = 0.03
"""The chance of doubting a release that the generator did make."""
_TAILS = (0.002, 0.01, 0.05)
_MARGINS = ((1, 12), (1, 0), (2, 4), (2, 12))  # Each has its width and bins, or 0 for exact values.
_MOST_MARGINS = 5_000
_NEAREST = (1, 4, 16, _MOST_MARGINS)

_Test = tuple[float, str, list[str]]
"""A p-value, what was compared, and any columns."""


def provenance_findings(given: Traces, refits: Sequence[Refit]) -> Iterator[Finding]:
    """Yield a fault for the clearest way in which the given release is the closer."""
    names = common_columns([refit.traces.values for refit in refits])
    if extra := [name for name in given.values.codes if name not in names]:
        yield Finding.counting(Code.PROVENANCE, 1, "blank", extra)
        return
    if any(given.scores.keys() - refit.traces.scores.keys() for refit in refits):
        yield Finding.counting(Code.PROVENANCE, 1, "histories")
        return
    families = [[*tests(given, refits)] for tests in (_copies, _scores, _margins)]
    adjusted = [(p * len(tests), a, b) for tests in families for p, a, b in tests]
    p, what, columns = min(adjusted)
    if p * len(families) <= _LEVEL:
        yield Finding.counting(Code.PROVENANCE, 1, what, columns)


def _copies(given: Traces, refits: Sequence[Refit]) -> Iterator[_Test]:
    for way in ("exact", "near", "close"):
        hits = [r.traces.matches[way].matched[r.pool.is_member] for r in refits]
        # A release with more rows matches more of them.
        more = given.values.synthetic / np.mean([r.traces.values.synthetic for r in refits])
        yield _more_often(given.matches[way].matched, hits, max(1.0, float(more))), "copies", []


def _scores(given: Traces, refits: Sequence[Refit]) -> Iterator[_Test]:
    members = [refit.attacked.member_people for refit in refits]
    for name in given.scores:
        scores = np.array([each.scores[name] for each in (given, *(r.traces for r in refits))])
        scores -= scores.mean(axis=0)
        ours, theirs = scores[0], [row[own] for row, own in zip(scores[1:], members, strict=True)]
        yield _higher(ours.mean(), np.array([row.mean() for row in theirs])), name, []
        for bar in np.quantile(np.concatenate([ours, *theirs]), 1 - np.array(_TAILS)):
            yield _more_often(ours > bar, [row > bar for row in theirs]), name, []


def _margins(given: Traces, refits: Sequence[Refit]) -> Iterator[_Test]:
    """Test whether some margins are truer to the training rows, as columns passed through are."""
    releases = [given.values, *(refit.traces.values for refit in refits)]
    members = [np.ones(given.values.real, bool), *(refit.pool.is_member for refit in refits)]
    names = common_columns(releases)
    for width, bins in _MARGINS:
        if not len(chosen := margins(len(names), width, _MOST_MARGINS)):
            continue
        pairs = zip(releases, members, strict=True)
        gaps = np.array([_gaps(values, own, names, bins, chosen) for values, own in pairs])
        # Each release is set against all the others, so that the given one is treated like any.
        count = len(gaps) - 1
        centre = (gaps.sum(axis=0) - gaps) / count
        spread = ((gaps**2).sum(axis=0) - gaps**2) / count - centre**2
        nearness = (centre - gaps) / np.sqrt(np.maximum(spread, 1))
        rising = np.sort(nearness, axis=1)
        for size in {min(size, len(chosen)) for size in _NEAREST}:
            means = rising[:, -size:].mean(axis=1)
            nearest = chosen[np.argsort(-nearness[0])[: size if size < len(chosen) else 0]]
            columns = [names[column] for column in dict.fromkeys(nearest.ravel().tolist())]
            yield _higher(means[0], means[1:], 0.6 / size**0.25 * (size < 5)), "margins", columns


def _gaps(
    values: Values, is_member: Bools, names: list[str], bins: int, chosen: np.ndarray
) -> Floats:
    """Return Pearson's statistic between release and members in each margin, as a normal score."""
    binned = values.binned(names, bins)
    rows = np.flatnonzero(is_member), np.arange(values.real, binned.shape[1])
    (ours, theirs), gaps = map(len, rows), []
    for found, size in cells(binned, chosen):
        real, made = (
            np.bincount(found[:, own].ravel(), minlength=len(found) * size).reshape(-1, size)
            for own in rows
        )
        squares = (real * theirs - made * ours) ** 2.0 / (
            ours * theirs * np.maximum(real + made, 1)
        )
        freedom = np.maximum((real + made > 0).sum(axis=1) - 1, 1)
        gaps.append((np.cbrt(squares.sum(axis=1) / freedom) - 1) * np.sqrt(4.5 * freedom))
    return np.concatenate(gaps)


def _higher(value: float, others: Floats, least_spread: float = 0.0) -> float:
    """Return the chance that one more draw like the others is at least so high."""
    error = max(float(others.std(ddof=1)), least_spread, 1e-9) * (1 + 1 / len(others)) ** 0.5
    return float(special.stdtr(len(others) - 1, (others.mean() - value) / error))


def _more_often(ours: Bools, theirs: Sequence[Bools], allowance: float = 1.0) -> float:
    """Return the chance of so many hits, allowing for how the refits differ among themselves."""
    counts, trials = np.array([each.sum() for each in theirs]), sum(map(len, theirs))
    if not ours.any():
        return 1.0
    dispersion = max(1.0, counts.var(ddof=1) / max(counts.mean(), 1e-9))
    share = allowance * len(ours) / (allowance * len(ours) + trials)
    return float(special.betainc(ours.sum() / dispersion, counts.sum() / dispersion + 1, share))
