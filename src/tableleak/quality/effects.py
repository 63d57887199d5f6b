"""The same regressions in the real table and in a release, and what their differences mean."""

from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array
from scipy.special import ndtr, ndtri

from tableleak.analysis import Analysis, Cases, Design, Family, fit
from tableleak.analysis.design import independent
from tableleak.arrays import Floats, Ints
from tableleak.privacy import Rows
from tableleak.quality.pairs import Pair
from tableleak.quality.result import CLEAR, Effect, Measure, RegressionPair

_OUTCOMES, _COLUMNS = 20, 60
_LABELS = 4  # of a category get a term of their own, beside its commonest
_FEWEST_IN_LABEL = 10
_FEWEST_PEOPLE = 500
_SETTLED = 1e-4  # of an outcome's variance is all that a formula or a lookup leaves
_RESAMPLES = 200
_TOLERANCE = 0.25  # of an effect's size, by which it may always be off
_FALSE_FAULTS = 0.05  # of the honest tables have an effect past its limit
_COVERAGE = 0.95
_FACTORS = np.concatenate([np.arange(10, 50) / 10, np.arange(5, 101)])


class CasePair(NamedTuple):
    """One regression's cases in the real table and in another."""

    title: str
    is_kept: bool
    family: Family
    terms: list[str]
    """The intercept's is empty."""
    units: Floats
    """What divides a coefficient, to put it in its term's own unit."""
    real: Cases
    other: Cases


class Side(NamedTuple):
    """All models' coefficients in one table."""

    values: Floats
    errors: Floats
    plain_errors: Floats
    """Those that the model itself gives, as an analyst's program would print them."""
    jitter: Floats
    """How far each of some resamples of the table's people would move them."""


def counted(release: Ints, real: Ints) -> int:
    """Return the people of the resamples that set a release's limits. A tiny one earns no slack."""
    return int(max(release.max() + 1, min(real.max() + 1, _FEWEST_PEOPLE)))


def kept_models(analyses: Sequence[Analysis], real: Rows, other: Rows) -> Iterator[CasePair]:
    for analysis in analyses:
        for design in Design.each(analysis, real):
            title, units = f"`{analysis.text}` ({design.family})", np.asarray(design.spreads)
            yield CasePair(
                title, True, design.family, design.titles, units, design(real), design(other)
            )


def plain_models(
    pairs: Mapping[str, Pair], target: str | None, weight: str | None
) -> Iterator[CasePair]:
    """Yield a linear regression on the other columns, for the target or else for each column."""
    names = sorted((name for name in pairs if name != weight), key=lambda name: name != target)
    weights = [pairs[weight].real, pairs[weight].other] if weight else [np.ones(1)] * 2
    parts = {name: _terms(name, pairs[name]) for name in names[:_COLUMNS]}
    for name in names[: 1 if target else _OUTCOMES] if len(names) > 1 else ():
        titles, *sides = zip(*(own for other, own in parts.items() if other != name), strict=True)
        terms = ["", *(title for own in titles for title in own)]
        inputs = [np.column_stack([np.ones(len(own[0])), *own]) for own in sides]
        real, other = map(_linear, inputs, pairs[name].matrices(1), weights)
        known = np.column_stack([real.x, real.y])[real.weight > 0]
        places = independent(known, _SETTLED) if len(known) > 2 * len(terms) else np.zeros(0, int)
        if len(places) > 2 and places[-1] == len(terms):  # the others do not settle the outcome
            real, other = (own._replace(x=own.x[:, places[:-1]]) for own in (real, other))
            title = f"the regression of {name!r}" + " [commonest label]" * (
                not pairs[name].is_ordered
            )
            used = [terms[place] for place in places[:-1]]
            yield CasePair(title, False, Family.LINEAR, used, np.ones(len(used)), real, other)


def _linear(x: Floats, outcome: Floats, weights: Floats) -> Cases:
    y = outcome[:, 0]
    return Cases(x, np.nan_to_num(y).clip(-1e4, 1e4), np.nan_to_num(weights).clip(0) * ~np.isnan(y))


def _terms(name: str, pair: Pair) -> tuple[list[str], Floats, Floats]:
    """Return a column's terms, and their values on both sides. Blanks stand at the real mean."""
    real, other = (np.nan_to_num(x).clip(-1e4, 1e4) for x in pair.matrices(1 + _LABELS))
    if pair.is_ordered:
        return [repr(name)], real, other
    places = 1 + np.flatnonzero(real.sum(axis=0)[1:] >= _FEWEST_IN_LABEL)
    return (
        [f"{name!r} [rank {at + 1} of its labels]" for at in places],
        real[:, places],
        other[:, places],
    )


class Effects:
    """The coefficients of some models on both sides. `people` numbers the person of each row."""

    def __init__(
        self, models: Sequence[CasePair], people: tuple[Ints, Ints], rng: np.random.Generator
    ) -> None:
        self.models = [own for own in models if any(own.terms)]
        self.real, self.other = (self._side(at, own, rng) for at, own in enumerate(people))
        self.scale = float(np.sqrt((people[0].max() + 1) / counted(people[1], people[0])))
        """How much more real rows would vary, if they were as many as the other side's."""

    def _side(self, at: int, people: Ints, rng: np.random.Generator) -> Side:
        shape, rows = (people.max() + 1, len(people)), np.arange(len(people))
        adding = csr_array((np.ones(len(people)), (people, rows)), shape)
        signs = rng.integers(2, size=(_RESAMPLES, shape[0]), dtype=np.int8) * np.float32(2) - 1
        parts = [np.zeros((3 + _RESAMPLES, 0))]
        for model in self.models:
            found = fit(model.family, (model.real, model.other)[at])
            influence, plain = adding @ found.influence(found.cases), found.errors()
            errors = np.maximum(plain, np.sqrt((influence**2).sum(axis=0)))
            figures = np.vstack(
                [found.coefficients, errors, plain, signs @ influence.astype(np.float32)]
            )
            parts.append((figures / model.units)[:, np.array(model.terms) != ""])
        joined = np.nan_to_num(np.hstack(parts), posinf=1e100, neginf=-1e100)
        return Side(joined[0], joined[1].clip(1e-300), joined[2].clip(1e-300), joined[3:])

    def size(self) -> Measure:
        """Return the mean share of their size that the real table's clear effects keep."""
        real, other = self.real, self.other

        def kept(before: Floats, after: Floats) -> Floats:
            is_clear = np.abs(before) > CLEAR * real.errors
            shares = (after / np.where(is_clear, before, np.inf)).clip(-1, 3)
            return np.asarray(shares.sum(axis=-1) / is_clear.sum(axis=-1).clip(1))

        if not (np.abs(real.values) > CLEAR * real.errors).any():
            return Measure(None, None)
        low, high = np.quantile(kept(real.values, other.values + other.jitter), [0.025, 0.975])
        honest = kept(real.values + real.jitter, real.values + self.scale * real.jitter[::-1])
        value, limit = float(kept(real.values, other.values)), np.quantile(honest, 0.025)
        return Measure(
            value, 1.0, min(float(low), value), max(float(high), value), min(float(limit), 1.0)
        )

    def overlap(self) -> Measure:
        """Return how far the 95% intervals overlap on average (Karr and others, 2006)."""
        real, other = self.real, self.other

        def mean(gaps: Floats, errors: Floats) -> Floats:
            ours, theirs = 1.96 * real.plain_errors, 1.96 * errors
            shared = (ours + theirs - np.abs(gaps)).clip(0, 2 * np.minimum(ours, theirs))
            return np.asarray((shared / ours + shared / theirs).mean(axis=-1) / 4)

        if not len(real.values):
            return Measure(None, None)
        gaps = other.values - real.values
        value, spread = (
            float(mean(gaps, other.plain_errors)),
            mean(gaps + other.jitter, other.plain_errors).std(),
        )
        honest = mean(real.jitter + self.scale * real.jitter[::-1], self.scale * real.plain_errors)
        low, high = np.clip([value - 1.96 * spread, value + 1.96 * spread], 0, 1).tolist()
        return Measure(value, float(honest.mean()), low, high, float(np.quantile(honest, 0.05)))

    def regressions(self) -> tuple[list[RegressionPair], float | None]:
        """Return each model's effects, and the factor for an analysis that was not kept."""
        real, other, found = self.real, self.other, []
        owners = np.repeat(
            np.arange(len(self.models)), [sum(map(bool, x.terms)) for x in self.models]
        )
        is_kept = np.array([own.is_kept for own in self.models], bool)[owners]
        tests = np.where(is_kept, is_kept.sum(), (~is_kept).sum())
        chance = -ndtri(_FALSE_FAULTS / 2 / tests) * real.errors * np.hypot(1, self.scale)
        limits = np.maximum(chance, _TOLERANCE * np.abs(real.values))
        figures = np.column_stack([real.values, real.errors, other.values, other.errors, limits])
        for place, model in enumerate(self.models):
            rows = zip(filter(None, model.terms), figures[owners == place].tolist(), strict=True)
            effects = [Effect(term, *own) for term, own in rows]
            found.append(
                RegressionPair(model.title, model.is_kept, effects, self._widen(owners == place))
            )
        return found, self._widen(~is_kept) if not is_kept.all() else None

    def _widen(self, places: np.ndarray) -> float:
        """Return the least factor with which intervals would cover the truth, on average.

        The truth lies around the real table's estimate, by that estimate's own error.
        """
        # An outcome that the release holds constant has no interval, and misleads nobody.
        is_estimated = self.other.plain_errors > 0.01 * self.real.plain_errors
        places = places & is_estimated if (places & is_estimated).any() else places
        gaps, errors = (self.other.values - self.real.values)[places], self.real.errors[places]
        reach = 1.96 * _FACTORS[:, None] * self.other.plain_errors[places]
        with np.errstate(over="ignore"):
            covered = (ndtr((reach - gaps) / errors) - ndtr((-reach - gaps) / errors)).mean(axis=1)
        return float(_FACTORS[min((covered < _COVERAGE - 1e-3).sum(), len(_FACTORS) - 1)])
