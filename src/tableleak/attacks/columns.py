"""A search for the few columns whose values, exact or noisy, give members away."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import lru_cache
from typing import ClassVar, NamedTuple

import numpy as np

from tableleak.arrays import Bools, Floats, Ints
from tableleak.attacks.encodings import column_ranks
from tableleak.attacks.evidence import Evidence, cached
from tableleak.attacks.learning import CrossFit, Folds, Learner
from tableleak.attacks.rank_lr import RankLR
from tableleak.attacks.sums import repeated_ratios, repeated_sums
from tableleak.attacks.units import converted, nearest_places
from tableleak.attacks.uses import Use
from tableleak.kernels.blocks import in_threads, run_blocks
from tableleak.kernels.cells import (
    Partition,
    cell_scores,
    extension_strengths,
    one_cell,
    refine,
    side_by_side,
)
from tableleak.schema.features import Feature
from tableleak.stats.roc import ranks

_BANDS = (5, 16, 64)
_BEAM = 24
_DEEPEST = 24
_PATIENCE = 3  # columns added without a gain
_VISITS = 6e8  # of a cell of the table, in the pass over pairs of columns
_CLEAR = 5.0  # a z-score that the search does not reach by luck
_FURTHER = 3.5  # what a further set of columns must add
_MOST_SETS = 24

Views = tuple[int, ...]
"""A set of columns, each at one coarseness, as places in the list of views."""


class Found(NamedTuple):
    scores: Floats
    columns: list[int]
    is_clear: bool


@dataclass(frozen=True)
class Columns(Learner):
    """Scores a row by the release's share of the rows that agree with it in some columns.

    A beam search picks the columns, each exact or in bands, on the other half of the people.
    """

    name: str = "columns"
    summary: ClassVar[str] = "a search for a few telling columns"
    uses: ClassVar[Use] = Use.GROUPS | Use.PEOPLE

    def cross_fit(self, evidence: Evidence, folds: Folds) -> CrossFit:
        scores, found = np.zeros(len(folds.fold)), search_columns(evidence, folds)
        for half, each in enumerate(found):
            if (rows := folds.half == half).any():
                scores[rows] = ranks(each.scores[rows])
        either = [c for each in found if each.is_clear for c in each.columns]
        chosen = [c for c in found[0].columns if c in found[1].columns] or either
        return CrossFit(scores, scores, [evidence.features[c].name for c in dict.fromkeys(chosen)])


@cached
def search_columns(evidence: Evidence, folds: Folds) -> list[Found]:
    """Return, for each half, what the labels of the other half found."""
    search = _Search(evidence, folds)
    found = [search.run(1 - half) for half in (0, 1)]
    search.cells.cache_clear()
    return found


class _Search:
    def __init__(self, evidence: Evidence, folds: Folds) -> None:
        self.evidence, self.folds = evidence, folds
        self.sizes = len(evidence.rows.candidates), len(evidence.rows.synthetic)
        self.codes, self.sources = _views(evidence)
        self.owners = np.array([own[0] for own in self.sources])
        kinds = np.append(2 * folds.half + folds.is_member, np.full(self.sizes[1], 4))
        self.kinds = kinds.astype(np.uint8)
        grouped = side_by_side(self.codes)
        self.shared = grouped, int(grouped.max()) + 1, self.kinds
        self.strengths: dict[Views, Floats] = {}
        self.origins: dict[Views, tuple[Views, int]] = {}
        """The set that each one grew from, and the view that it added."""
        self.cells = lru_cache(4 * _BEAM)(self._find_cells)

    def run(self, half: int) -> Found:
        known = self.folds.half == half
        sets = self._beam(half)
        scores, chosen, z = self._combine(sets, known)
        columns = [*dict.fromkeys(c for views in chosen for v in views for c in self.sources[v])]
        if z > _CLEAR:  # Distances in the columns found may do better than bands.
            features = [self.evidence.features[c] for c in columns]
            near = RankLR().score(Evidence(features, self.evidence.rows))
            scores = max(scores, near, key=lambda own: self._strength(ranks(own), known))
        return Found(scores, columns, z > _CLEAR)

    def _find_cells(self, views: Views) -> Partition:
        if not views:
            return one_cell(sum(self.sizes))
        parent, view = self.origins[views]
        return refine(self.cells(parent), self.codes[view], self.sizes[0])

    def _beam(self, half: int) -> list[Views]:
        """Return the strongest sets of each size, the strongest of all first."""
        found: dict[Views, float] = {}
        parents: list[Views] = [()]
        best, best_size = -np.inf, 0
        for size in range(1, _DEEPEST + 1):
            new = [views for views in parents if views not in self.strengths]
            for views, each in zip(
                new,
                run_blocks(extension_strengths, in_threads(self.cells, new), *self.shared),
                strict=True,
            ):
                self.strengths[views] = each[: len(self.codes)]
            z = np.array([self.strengths[views][:, half] for views in parents])
            for row, views in enumerate(parents):
                z[row, np.isin(self.owners, self.owners[list(views)])] = -np.inf
            width = max(_BEAM, int(_VISITS / self.codes.size)) if size == 1 else _BEAM
            level: dict[Views, float] = {}
            for place in np.argsort(-z, axis=None, kind="stable")[: size * width].tolist():
                row, view = divmod(place, z.shape[1])
                if len(level) < width and np.isfinite(z[row, view]):
                    views = tuple(sorted((*parents[row], view)))
                    level.setdefault(views, z[row, view])
                    self.origins.setdefault(views, (parents[row], view))
            parents = list(level)
            found |= {views: level[views] for views in parents[: 2 * _BEAM]}
            if level and level[parents[0]] > best:
                best, best_size = level[parents[0]], size
            if not level or size - best_size >= _PATIENCE:
                break
        # Of sets that do about equally well, the largest names the most columns that leak.
        return sorted(found, key=lambda views: -found[views] * (1 + 0.002 * len(views)))

    def _combine(self, sets: list[Views], known: Bools) -> tuple[Floats, list[Views], float]:
        """Add up the first set's scores and those of the sets that tell something more."""
        rising = sorted(sets, key=len)  # so that each finds its origin's cells at hand
        made = in_threads(lambda views: cell_scores(self.cells(views), *self.sizes), rising)
        scores = np.array([made[rising.index(views)] for views in sets], np.float32)
        scores -= scores.mean(axis=1, keepdims=True)
        rest, signs = scores[:, known].astype(np.float64), self._signs(known)
        chosen, first = [0], self._strength(scores[0], known)
        while len(chosen) < _MOST_SETS:
            last = rest[chosen[-1]] / (np.linalg.norm(rest[chosen[-1]]) + 1e-9)
            rest -= np.outer(rest @ last, last)
            gains = rest @ signs / (np.linalg.norm(rest, axis=1) + 1e-3)
            # Where a few columns explain much, a slight gain is not worth naming more.
            if gains.max() < max(_FURTHER, first / 4):
                break
            chosen.append(int(gains.argmax()))
        weights = np.ones(1)
        if len(chosen) > 1:
            weights = np.linalg.lstsq(scores[chosen][:, known].T, signs)[0].clip(0)
        return weights @ scores[chosen], [sets[i] for i in chosen], first

    def _signs(self, known: Bools) -> Floats:
        labels = self.folds.is_member[known].astype(np.float64)
        signs: Floats = (labels - labels.mean()) / (labels.std() or 1) if len(labels) else labels
        return signs

    def _strength(self, scores: Floats, known: Bools) -> float:
        centred = scores[known] - scores.mean()
        return float(centred @ self._signs(known) / (np.linalg.norm(centred) + 1e-9))


def _views(evidence: Evidence) -> tuple[Ints, list[list[int]]]:
    """Return every column's codes at every coarseness, and the columns behind each such view."""
    rows = np.concatenate([evidence.rows.candidates, evidence.rows.synthetic])
    found = in_threads(lambda feature: _column_views(evidence, feature, rows), evidence.features)
    views = [view for own in found for view in own]
    sources = [[number] for number, own in enumerate(found) for _ in own]
    for columns, total in repeated_sums(evidence.features, *evidence.rows[:2]):
        views.append(np.unique(total[rows], return_inverse=True)[1])
        sources.append(columns)
    for columns, logs, reach in repeated_ratios(evidence.features, *evidence.rows[:2]):
        own = _near_codes(logs[rows], len(evidence.rows.candidates), reach)
        views, sources = views + own, sources + [columns] * len(own)
    return np.array(views, np.int32), sources


def _near_codes(values: Floats, real: int, reach: float) -> list[Ints]:
    """Return codes by which a value agrees with the nearest real one: always, and within reach."""
    values = np.where(np.isfinite(values), values.round(12), np.nan)
    known = np.unique(values[:real][~np.isnan(values[:real])])
    places = nearest_places(known, values)
    gaps = np.abs(known[places] - values)
    return [np.where(gaps <= most, places, len(known)) for most in (np.inf, reach)]


def _column_views(evidence: Evidence, feature: Feature, rows: Ints) -> list[Ints]:
    codes, real = (
        np.unique(feature.codes[rows], return_inverse=True)[1],
        len(evidence.rows.candidates),
    )
    own: list[Ints] = [codes]
    for placed in (placed[rows] for placed in column_ranks(evidence, feature)):
        if not feature.is_ordered:
            own.append(np.unique(placed, return_inverse=True)[1])
            continue
        # Bands also serve where the release is finer than the real rows, or on another scale.
        values = np.count_nonzero(np.bincount(codes[:real]))
        bands = [(placed * count).astype(np.int64) for count in _BANDS if count < 3 * values]
        own += [np.cumsum(np.bincount(each) > 0)[each] - 1 for each in bands]
    if feature.is_ordered:
        own += _in_other_units(*np.split(feature.values[rows], [real]))
    return [*{each.astype(np.int32).tobytes(): each for each in own}.values()]


def _in_other_units(real: Floats, synthetic: Floats) -> Iterator[Ints]:
    """Yield codes by which a synthetic value agrees with the nearest real one in that unit."""
    for values in converted(real, synthetic):
        both, known = np.append(real, values), np.unique(real[~np.isnan(real)])
        yield np.where(np.isnan(both), len(known), nearest_places(known, both))
