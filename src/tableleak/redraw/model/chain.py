"""The joint model: each column is drawn given the earlier ones, by a regression of its own."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.special import ndtr, ndtri

from tableleak.arrays import Bools, Floats, Ints
from tableleak.privacy import Gate, Rows
from tableleak.redraw.model.aims import Aims
from tableleak.redraw.model.asking import sampled
from tableleak.redraw.model.features import Features
from tableleak.redraw.model.loglinear import LogLinear, draw_states
from tableleak.redraw.model.margin import Margin
from tableleak.redraw.model.regression import PooledMeans, Regression
from tableleak.redraw.model.sparing import bars_for
from tableleak.redraw.model.trends import Trend, extended, fit_trend

_BANDS = np.concatenate([[-np.inf], np.linspace(-2.2, 2.2, 12), [np.inf]])  # of normal residuals
_BAND_SHARES = np.diff(ndtr(_BANDS))
_BAND_MEANS = -np.diff(np.exp(-(_BANDS**2) / 2)) / np.sqrt(2 * np.pi) / _BAND_SHARES
_KNOTS = np.linspace(-2.6, 2.6, 14)
_MAIN_PEOPLE = 65  # times the noise; a rarer state has a term only where the rows call for one
_MAIN_SHARES = 0.015, 0.12  # the least and the most that this comes to
_MOST_MAIN = 200  # terms that a model starts with
_NOISIEST = 0.22  # the error of a correlation, beyond which a term is chosen before it is measured
_TREND_NOISE = 0.12  # the same error, beyond which a column has no trend
_DISTRUST = 1.3  # widens the error of a trend, which rests on a fit with other weights
_FAVOURED = 4  # times its own share of the budget that a favoured column gets
_MOST_CELLS = 12_000_000  # of real rows' features
_BLOCK = 8192  # rows drawn at a time


@dataclass(frozen=True)
class ChainLink:
    """One column of the chain. Its model has a state for each of the margin's, then the bands."""

    name: str
    margin: Margin
    features: Features
    model: LogLinear
    trend: Trend
    quantiles: Floats
    """The drawn scores at the knots of a normal scale, by which the margin is restored."""

    def draw(self, earlier: Floats, rng: np.random.Generator) -> tuple[Ints, Floats]:
        """Return a state and a score for each row of the earlier columns' features."""
        states = draw_states(self.model.chances(self.model.inputs(earlier)), rng)
        if self.margin.body is None:
            return states, np.zeros(len(states))
        bands = (states - len(self.margin.shares)).clip(0)
        levels = ndtr(_BANDS)[bands] + _BAND_SHARES[bands] * rng.random(len(states))
        scores = self.trend.scores(earlier, ndtri(levels.clip(1e-5, 1 - 1e-5)))
        states = np.where(states < len(self.margin.shares), states, self.margin.body_state)
        return states, extended(scores, self.quantiles, _KNOTS).clip(-3.2, 3.2)


@dataclass(frozen=True)
class Joint:
    """A fitted chain. It holds no row, and drawing from it costs no budget."""

    links: tuple[ChainLink, ...]

    def propose(self, count: int, rng: np.random.Generator) -> dict[str, NDArray[Any]]:
        """Return so many independent rows."""
        sizes = np.diff([*range(0, max(count, 1), _BLOCK), count])
        blocks = [self._block(int(size), rng) for size in sizes]
        return {x.name: np.concatenate([own[x.name] for own in blocks]) for x in self.links}

    def _block(self, count: int, rng: np.random.Generator) -> dict[str, NDArray[Any]]:
        width = sum(len(link.features.is_main) for link in self.links)
        made, start, columns = np.zeros((count, width), np.float32, "F"), 0, {}
        for link in self.links:
            states, scores = link.draw(made, rng)
            columns[link.name] = link.margin.values(states, scores, rng)
            own = _features(link, columns[link.name], states, scores)
            made[:, start : start + own.shape[1]], start = own, start + own.shape[1]
        return columns


def fit_joint(
    gate: Gate,
    margins: Mapping[str, Margin],
    people: float,
    rng: np.random.Generator,
    aims: Aims,
) -> Joint:
    """Return the chain of these columns, for nearly all of the gate's budget.

    The favoured columns are drawn last, given all others, and get more of the budget.
    """
    names = sorted(margins, key=lambda name: name in aims.favoured)
    people = max(people, 1)
    main_share = float(np.clip(_MAIN_PEOPLE * gate.sigma(1) / people, *_MAIN_SHARES))
    links = [_alone(name, margins[name], people, main_share) for name in names]
    sizes = [len(link.features.is_main) for link in links]
    if np.count_nonzero(sizes) < 2:
        return Joint(tuple(links))
    most = max(_MOST_CELLS / sum(sizes), 3000 * np.sqrt(len(links)) * gate.sigma(1), 3000)
    gate, rate = sampled(gate, people, most)
    people, coded = people * rate, _coded(gate, links)
    is_main = np.concatenate([link.features.is_main for link in links])
    variances = np.concatenate([link.features.variances for link in links])
    owners, starts = np.repeat(np.arange(len(links)), sizes), np.cumsum([0, *sizes])
    needs = np.array([_need(x, is_main[:at], aims) for x, at in zip(links, starts, strict=False)])
    bar = 0.8 * bars_for(np.ones(1 + is_main.sum() ** 2 // 2), people)[0] * aims.is_sparing
    made = np.zeros((int(np.clip(2 * people, 2500, 8000)), sum(sizes)), np.float32, "F")
    for place, (link, start) in enumerate(zip(links, starts, strict=False)):
        if needs[place]:
            own = _column(coded.part(coded.left * needs[place] / needs[place:].sum()), place, start)
            its_bar = 0 if link.name in aims.favoured else bar
            earlier = Regression(own, made[:, :start], owners[:start], people, rng, its_bar)
            links[place] = link = _fitted(link, earlier, (is_main * variances)[:start])
        states, scores = link.draw(made, rng)
        values = link.margin.values(states, scores, rng)
        made[:, start : starts[place + 1]] = _features(link, values, states, scores)
    return Joint(tuple(links))


def _features(link: ChainLink, values: NDArray[Any], states: Ints, scores: Floats) -> Floats:
    """Return the features of drawn values, with equal values alike as they are in real rows."""
    body = link.margin.body
    if body and (len(body.heaps) or body.curve.widths.sum() < 300 * body.grid.grain):
        scores = link.margin.scores(values)
    return link.features(states, scores)


def _alone(name: str, margin: Margin, people: float, main_share: float) -> ChainLink:
    """Return the link of a column that depends on no other."""
    features, shares = Features.of(margin, people, main_share), margin.shares.copy()
    states, scores = np.arange(len(shares)), np.zeros(len(shares))
    if margin.body:
        shares = np.append(shares, shares[margin.body_state] * _BAND_SHARES)
        shares[margin.body_state] = 0
        states = np.append(states, np.full(len(_BAND_MEANS), margin.body_state))
        scores = np.append(scores, _BAND_MEANS)
    model = LogLinear.without_terms(features(states, scores), shares)
    return ChainLink(name, margin, features, model, Trend(), _KNOTS)


def _need(link: ChainLink, earlier_is_main: Bools, aims: Aims) -> float:
    """Return a column's claim on the budget, which grows with its number of terms."""
    if not len(earlier_is_main) or not len(link.features.is_main):
        return 0.0
    terms = np.clip(link.features.is_main.sum() * earlier_is_main.sum(), 1, _MOST_MAIN)
    return float(terms**0.5 * (_FAVOURED if link.name in aims.favoured else 1))


def _coded(gate: Gate, links: list[ChainLink]) -> Gate:
    """Return a gate to the real rows' features, states and scores."""
    uniforms = "\0within"

    def code(rows: Rows) -> Rows:
        features, states, scores = [], [], []
        for link, within in zip(links, rows[uniforms].T, strict=True):
            values = rows[link.name]
            states.append(link.margin.states(values))
            features.append(link.features(states[-1], link.margin.scores(values)))
            is_inside = states[-1] == link.margin.body_state
            scores.append(np.where(is_inside, link.margin.scores(values, within), np.nan))
        coded = {"states": np.column_stack(states), "scores": np.column_stack(scores)}
        return {"features": np.asfortranarray(np.hstack(features)), **coded}

    return gate.with_uniforms(uniforms, len(links)).derive(code)


def _column(coded: Gate, place: int, start: int) -> Gate:
    """Return a gate to one column's states and scores, beside the earlier columns' features."""
    return coded.derive(
        lambda rows: {
            "features": rows["features"][:, :start],
            "states": rows["states"][:, place],
            "scores": rows["scores"][:, place],
        }
    )


def _fitted(link: ChainLink, earlier: Regression, importance: Floats) -> ChainLink:
    """Return the link with its regression. Only main features have an `importance` above 0."""
    gate, made, margin = earlier.gate, earlier.made, link.margin
    terms = _main_terms(link.features, importance, earlier.people / gate.sigma(1))
    model, trend = link.model.with_terms(terms, made), link.trend
    known = PooledMeans(np.zeros((0, 0)), np.zeros(0))
    inside, lines = earlier.people * margin.shares[margin.body_state], terms[terms[:, 0] == 0, 1]
    is_whole_scale = (
        margin.body
        and link.features.scored is not None
        and not link.features.has_scores[: margin.body_state].any()
    )
    if (
        is_whole_scale
        and len(lines)
        and 4 * np.sqrt(len(lines)) * gate.sigma(1) < _TREND_NOISE * inside
    ):
        trend = fit_trend(gate, lines, made, inside)
        first = model.only(np.arange(len(lines)))
        means, noise = np.zeros(len(lines)), trend.noise * _DISTRUST
        if not trend.is_close:  # the bands can hold a loose tie, and then the line is but evidence
            means = first.inputs(made) @ trend.line(made) / len(made) * inside / earlier.people
            trend = Trend()
        known.add(means, np.linalg.inv(first.root(first.inputs(made))), noise)

    def banded(rows: Rows) -> Rows:
        residuals = trend.residuals(rows["features"], np.nan_to_num(rows["scores"]))
        bands = len(margin.shares) + np.searchsorted(_BANDS[1:-1], residuals)
        states = np.where(rows["states"] == margin.body_state, bands, rows["states"])
        return {"features": rows["features"], "states": states}

    model = replace(earlier, gate=gate.part(gate.left).derive(banded)).fit(model, known)
    link = replace(link, model=model, trend=trend)
    if not len(trend.inputs):
        return link
    draws = [link.draw(made, earlier.rng) for _ in range(2)]
    scores = np.concatenate([own[states == margin.body_state] for states, own in draws])
    if len(scores) < 100:
        return link
    return replace(link, quantiles=np.quantile(scores, ndtr(_KNOTS)) + 1e-6 * _KNOTS)


def _main_terms(features: Features, importance: Floats, precision: float) -> Ints:
    """Return the terms that tie a column's main features to the earlier ones', if affordable.

    They come in the order of the column's features, so the straight line's terms are the first.
    """
    weights = np.outer(features.is_main * features.variances, importance)
    most, wanted = (
        int(min(_MOST_MAIN, (_NOISIEST * precision / 2) ** 2)),
        int(np.count_nonzero(weights)),
    )
    count = min(wanted, most) if wanted <= 2 * most else 0
    places = np.sort(np.argsort(-weights, axis=None, kind="stable")[:count])
    return np.column_stack([*np.unravel_index(places, weights.shape), np.full(count, -1)])
