"""What is known of one column alone, and how its values map to states and scores and back."""

from dataclasses import dataclass, field
from enum import StrEnum
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy.special import ndtr, ndtri

from tableleak.arrays import Bools, Floats, Ints
from tableleak.redraw.model.calendars import Calendar
from tableleak.redraw.model.curves import Curve
from tableleak.redraw.model.digits import Digits

UNKNOWN = -1
"""The state of a value that is never drawn, such as a rare label."""

_STRAY_REPEATS = 0.02  # of the rows; a column that repeats more often is no key
_MANY_LOST = 0.05
_FURTHEST = 3.2  # of scores; a value beyond the curve's ends has this one


class Scale(StrEnum):
    NUMBER = "number"
    DATE = "date"
    LABEL = "label"


@dataclass(frozen=True)
class Body:
    """The part of a column that has too many values for each to be a state.

    It is a curve, with heaps on single values. A score is a value's rank in it, made normal.
    """

    grid: Digits | Calendar
    curve: Curve
    heaps: Floats
    heap_counts: Floats

    @cached_property
    def _heap_starts(self) -> Floats:
        """The people below each heap."""
        before = self.heap_counts.cumsum() - self.heap_counts
        starts: Floats = self.curve.below(self.grid.positions(self.heaps)) + before
        return starts

    @property
    def total(self) -> float:
        return self.curve.total + float(self.heap_counts.sum())

    def scores(self, values: Floats, within: Floats | float = 0.5) -> Floats:
        """Return normal scores. `within`, from 0 to 1, places each among the equal values."""
        positions = self.grid.positions(values) + self.grid.grain * (within - 0.5)
        sums = np.append(0, self.heap_counts.cumsum())
        first, after = (sums[np.searchsorted(self.heaps, values, x)] for x in ("left", "right"))
        below = self.curve.below(positions) + first + within * (after - first)
        scores: Floats = ndtri((below / self.total).clip(0, 1)).clip(-_FURTHEST, _FURTHEST)
        return scores

    def values(self, scores: Floats, rng: np.random.Generator) -> Floats:
        below = ndtr(scores).clip(1e-9, 1 - 1e-9) * self.total
        passed = np.searchsorted(self._heap_starts, below, "right")
        sums = np.append(0, self.heap_counts.cumsum())
        levels = (below - sums[passed]) / max(self.curve.total, 1e-9)
        values = self.grid.values(self.curve.quantiles(levels.clip(1e-9, 1 - 1e-9)), rng)
        on_heap = below < np.append(0, self._heap_starts + self.heap_counts)[passed]
        values[on_heap] = self.heaps[passed[on_heap] - 1]
        return values


@dataclass(frozen=True)
class Margin:
    """A column's states: one for each of its `points`, then one for its `body`, then the blank.

    Points are labels, or numbers that many people hold. A state that is never drawn has no share.
    """

    scale: Scale
    points: NDArray[Any] = field(default_factory=lambda: np.zeros(0))
    shares: Floats = field(default_factory=lambda: np.array([0.0, 1.0]))
    body: Body | None = None
    lost_share: float = 0.0
    """About how many of the rows have a value that was too rare to learn."""

    @property
    def is_empty(self) -> bool:
        """Whether nothing could be learnt, so that the column is drawn blank."""
        return not len(self.points) and self.body is None

    @property
    def has_rare_labels(self) -> bool:
        """Whether many rows have labels that are too rare to draw, as in a long list of codes."""
        return self.scale is Scale.LABEL and self.lost_share > _MANY_LOST

    @property
    def body_state(self) -> int:
        return len(self.points)

    @property
    def blank_share(self) -> float:
        return float(self.shares[-1])

    @property
    def labels(self) -> NDArray[Any]:
        return self.points if self.scale is Scale.LABEL else np.zeros(0, object)

    @property
    def heaps(self) -> Floats:
        """The exact numbers or dates that are drawn more often than their neighbours."""
        if self.scale is Scale.LABEL:
            return np.zeros(0)
        return np.union1d(self.points, self.body.heaps) if self.body else self.points

    @property
    def low(self) -> float:
        """About the least number or date that is drawn, or NaN."""
        return float(self._ends.min()) if len(self._ends) else np.nan

    @property
    def high(self) -> float:
        return float(self._ends.max()) if len(self._ends) else np.nan

    @cached_property
    def _ends(self) -> Floats:
        if self.body is None:
            return self.heaps
        ends = self.body.values(np.array([-9.0, 9.0]), np.random.default_rng(0))
        return np.append(self.heaps, ends)

    @cached_property
    def _index(self) -> pd.Index:
        index: pd.Index = pd.Index(self.points, dtype=object)
        return index

    def snap(self, values: Floats) -> Floats:
        """Return the nearest numbers or dates on the column's steps. Its range plays no part."""
        if self.body:
            return np.where(np.isin(values, self.heaps), values, self.body.grid.snap(values))
        if self.is_empty:
            return values
        return np.where(np.isnan(values), np.nan, self.points[self._nearest(values)])

    def apart(self, values: Floats) -> Floats:
        """Return drawn whole numbers without repeats, if they have so few that they may be keys."""
        if self.scale is not Scale.NUMBER or not self.body or len(self.heaps):
            return values
        is_repeat = pd.Series(values).duplicated().to_numpy() & ~np.isnan(values)
        if not 0 < is_repeat.mean() < _STRAY_REPEATS or (values % 1 > 0).any():
            return values
        order, moved = np.argsort(values), values.copy()
        steps = np.arange(len(values)) * np.gcd.reduce(
            np.nan_to_num(values).clip(-1e18, 1e18).astype(np.int64)
        )
        moved[order] = np.maximum.accumulate(values[order] - steps) + steps
        return moved

    def misses(self, values: Floats) -> Bools:
        """Tell which numbers or dates are far from all that are drawn, as a blank may be."""
        is_far = np.isfinite(values) & ~np.isin(values, self.heaps)
        if self.body and self.body.curve.total:
            (low, high), positions = (
                self.body.curve.edges[[0, -1]],
                self.body.grid.positions(values),
            )
            is_far &= np.abs(positions - (low + high) / 2) > high - low
        return np.asarray(is_far | (np.isnan(values) & (not self.blank_share)))

    def states(self, values: NDArray[Any]) -> Ints:
        """Return each value's state, which depends on that value alone."""
        if self.scale is Scale.LABEL:  # coding the few distinct labels is far quicker
            codes, distinct = pd.factorize(values)
            blank = len(self.shares) - 1 if self.blank_share else UNKNOWN
            return np.append(self._index.get_indexer(pd.Index(distinct, dtype=object)), blank)[
                codes
            ]
        is_blank: Bools = np.isnan(values)
        if not len(self.points):
            states = np.full(len(values), self.body_state if self.body else UNKNOWN)
        else:
            states = self._nearest(values)
            if self.body:
                states = np.where(self.points[states] == values, states, self.body_state)
        return np.where(is_blank, len(self.shares) - 1 if self.blank_share else UNKNOWN, states)

    def scores(self, values: NDArray[Any], within: Floats | float = 0.5) -> Floats:
        """Return each value's score within the body, which means nothing in another state."""
        if self.body is None:
            return np.zeros(len(values))
        return np.nan_to_num(self.body.scores(values, within))

    def values(self, states: Ints, scores: Floats, rng: np.random.Generator) -> NDArray[Any]:
        """Return the values that have these states and, within the body, these scores."""
        if self.scale is Scale.LABEL:
            labels: NDArray[Any] = np.array([*self.points, None, None], object)[states]
            return labels
        values: Floats = np.append(self.points, [np.nan, np.nan])[states]
        if self.body:
            inside = states == self.body_state
            values[inside] = self.body.values(scores[inside], rng)
        return values

    def draw(self, count: int, rng: np.random.Generator) -> NDArray[Any]:
        """Return values of this column alone."""
        states = rng.choice(len(self.shares), count, p=self.shares)
        return self.values(states, rng.standard_normal(count), rng)

    def _nearest(self, values: Floats) -> Ints:
        return np.searchsorted(self.points[:-1] / 2 + self.points[1:] / 2, values)
