"""The attack that sees inside text, identifiers and cells with structure."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import ClassVar, NamedTuple

import numpy as np
import pandas as pd
from scipy import special

from tableleak.arrays import Floats, Ints
from tableleak.attacks.evidence import Evidence, Parts
from tableleak.attacks.fragments import Cut, Fragments
from tableleak.attacks.learned import leads
from tableleak.attacks.learning import CrossFit, Folds, Learner
from tableleak.attacks.linkage import NearLR
from tableleak.attacks.rank_lr import RankLR
from tableleak.attacks.units import converted, nearest_places
from tableleak.attacks.uses import Use
from tableleak.kernels.shared_values import best_matches
from tableleak.schema.features import Feature

_RAREST = 48  # of a row's fragments that the release has go into its best match
_MOST_HOLDERS = 300  # synthetic rows; a commoner fragment says little, and costs much time
_FEWEST = 8  # rows with a sort of fragment
_LUCK = 0.2  # how often some useless signal may earn a weight, which is then a small one
_CLEAR = 4.5  # standard errors, from which on a column is named


class Worded(NamedTuple):
    """One real column, and what the release has that may give its values away."""

    name: str
    real: Fragments
    """They are owned by stacked rows."""
    own: Fragments
    """Those of the release's column of that name, owned by rows of the release."""
    elsewhere: Fragments
    """Those of the release's other columns."""
    parts: Sequence[Feature] = ()
    """The numbers within its cells."""


@dataclass(frozen=True, eq=False)
class Inside(Learner):
    """Scores a row by the fragments of its cells that the release has, and by their numbers.

    There is a signal for each sort of fragment of each column, for the best match among the
    synthetic rows, and for nearness in the numbers, also after a shift or a change of scale. The
    other half of the people weighs them.
    """

    texts: Sequence[Worded]
    name: str = "inside"
    summary: ClassVar[str] = "words, parts and outlines of text and identifiers"
    uses: ClassVar[Use] = Use.GROUPS

    def cross_fit(self, evidence: Evidence, folds: Folds) -> CrossFit:
        found = [(t.name, *signal) for t in self.texts for signal in _signals(t, evidence)]
        found = [each for each in found if np.ptp(each[1])]
        scores, named = np.zeros(len(folds.fold)), dict[str, None]()
        if not found:
            return CrossFit(scores, scores, [])
        names, rows, starts = zip(*found, strict=True)
        signals = np.array([(own - own.mean()) / own.std() for own in rows], np.float32)
        doubt = -special.ndtri(_LUCK / 2 / len(signals))
        for half in (0, 1):
            labels = folds.is_member[~(tested := folds.half == half)]
            has_both = labels.any() and not labels.all()
            z = leads(signals[:, ~tested], labels) if has_both else np.zeros(len(signals))
            # A release that avoids the members' values gives them away too.
            weights = np.sign(z) * np.maximum(np.abs(z) - doubt, 0) ** 2 + np.array(starts)
            own = weights @ signals
            scores[tested] = own[tested] / (own.std() + 1e-12)
            named |= {name: None for name, lead in zip(names, z, strict=True) if abs(lead) > _CLEAR}
        return CrossFit(scores, scores, [*named])


def _signals(text: Worded, evidence: Evidence) -> Iterator[tuple[Floats, float]]:
    """Yield each signal of one column, with the weight that it has before any label is seen."""
    candidates, synthetic, _ = evidence.rows
    real = text.real.of(candidates)
    for released, start in ((text.own, 1.0), (text.elsewhere, 0.5)):
        if not (len(real.keys) and len(released.keys)):
            continue
        shared = _Shared(real, released, len(candidates), len(synthetic))
        yield from ((signal, 0.0) for signal in shared.by_sort())
        yield shared.best_match(), start
        if released is text.own:
            yield shared.best_match(evidence), 0.0
    for part in text.parts:
        ours, theirs = part.values[candidates], part.values[synthetic]
        yield from ((_nearness(ours, values), 0.0) for values in converted(ours, theirs))
    if text.parts:
        # A set of real rows as a reference would have to have the parts too.
        rows = Parts(candidates, synthetic, candidates[:0])
        alone = Evidence(text.parts, rows)
        yield np.log1p(NearLR().score(alone)), 1.0
        yield np.log1p(RankLR().score(alone)), 0.0
        known = len(text.parts[0].codes)
        others = [_first_rows(feature, known) for feature in evidence.features]
        yield np.log1p(RankLR().score(Evidence([*text.parts, *others], rows))), 0.0


def _nearness(real: Floats, synthetic: Floats) -> Floats:
    """Return how many synthetic values have each real one as their nearest, up to two."""
    known, made = np.unique(real[~np.isnan(real)]), synthetic[~np.isnan(synthetic)]
    counts = np.bincount(nearest_places(known, made), minlength=len(known))
    return np.where(np.isnan(real), 0.0, np.minimum(counts, 2)[nearest_places(known, real)])


def _first_rows(feature: Feature, count: int) -> Feature:
    return replace(
        feature,
        codes=feature.codes[:count],
        blank=feature.blank[:count],
        values=feature.values[:count],
    )


class _Shared:
    """The fragments of the candidates, each with its holders among them and in the release."""

    def __init__(self, real: Fragments, released: Fragments, rows: int, made: int) -> None:
        self.real, self.rows, self.made = real, rows, made
        self.codes, distinct = pd.factorize(real.keys)
        found = pd.Index(distinct).get_indexer(pd.Index(released.keys))
        self.found, self.finder = found[found >= 0], released.owner[found >= 0]
        self.ours = np.bincount(self.codes)
        self.theirs = np.bincount(self.found, minlength=len(distinct))

    def by_sort(self) -> Iterator[Floats]:
        """Yield how much more of a row's fragments the release has than is usual for their sort."""
        ours, theirs = self.ours[self.codes], self.theirs[self.codes]
        shares = np.minimum(theirs / ours, -(-self.made // self.rows))
        kinds = 3 * self.real.sort.astype(np.int64) + np.minimum(ours, 3) - 1
        shares -= (np.bincount(kinds, shares) / np.maximum(np.bincount(kinds), 1))[kinds]
        is_met = np.bincount(self.real.sort, theirs > 0) >= _FEWEST
        order = np.argsort(self.real.sort, kind="stable")
        ends = np.cumsum(np.bincount(self.real.sort))
        for own, is_used in zip(np.split(order, ends[:-1]), is_met, strict=True):
            if is_used:
                yield np.bincount(self.real.owner[own], shares[own], self.rows).astype(np.float64)

    def best_match(self, evidence: Evidence | None = None) -> Floats:
        """Return the rarity of what a row shares with one synthetic row.

        With the `evidence`, equal values in the table's other columns count too.
        """
        weights = np.log((self.rows + self.made) / (self.ours + self.theirs))
        weights *= (self.theirs > 0) & (self.theirs <= _MOST_HOLDERS)
        # The middles of a cell overlap, so together they would count its letters many times.
        weights[self.codes[self.real.cut == Cut.MIDDLE]] /= 3
        ours = _rarest(self.codes, self.real.owner, weights, self.rows)
        theirs = _rarest(self.found, self.finder, weights, self.made)
        weights = np.append(weights, 0)
        for feature in evidence.features if evidence else ():
            assert evidence
            real, made, _ = evidence.split(feature.codes.astype(np.int32))
            counts = np.bincount(np.append(real, made))
            ours, theirs = (
                np.column_stack([side, own + len(weights)])
                for side, own in ((ours, real), (theirs, made))
            )
            rarity = np.log((self.rows + self.made) / np.maximum(counts, 1))
            weights = np.append(weights, rarity * (counts <= 3 * _MOST_HOLDERS))
        return best_matches(ours, theirs, weights)[0]


def _rarest(codes: Ints, owner: Ints, weights: Floats, rows: int) -> Ints:
    """Return a matrix of each row's weightiest codes, filled up with one past the last code."""
    codes, owner = codes[weights[codes] > 0], owner[weights[codes] > 0]
    order = np.lexsort((-weights[codes], owner))
    codes, owner = codes[order], owner[order]
    place = np.arange(len(owner)) - owner.searchsorted(owner)
    width = min(_RAREST, 1 + place.max(initial=0))
    matrix = np.full((rows, width), len(weights), np.int32)
    matrix[owner[place < width], place[place < width]] = codes[place < width]
    return matrix
