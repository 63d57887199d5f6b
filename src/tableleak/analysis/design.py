"""From an analysis and rows to a model's matrix.

Levels, knots and scales are learnt once, from some rows. Any row is then coded on its own.
"""

import ast
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from itertools import product
from types import EllipsisType
from typing import NamedTuple, Self

import numpy as np
import pandas as pd

from tableleak.analysis.expressions import Values, as_numbers, evaluate
from tableleak.analysis.formulas import Analysis
from tableleak.analysis.models import Cases, Family
from tableleak.arrays import Floats, Ints

Columns = Mapping[str, Values]

MOST_COEFFICIENTS = 100
_MOST_DEGREE = 10
_TWO_VALUED = 0.99  # of an outcome's rows; noise may have given a made-up one a third value
_LOW_COUNT = 10  # whole numbers with a higher median are seldom analysed as counts
_DEPENDENT = 1e-10  # of a column's variance is left by the earlier ones, at most, if they settle it


class Factor(NamedTuple):
    """One part of a term: a number, a curve of it, or a flag for each label."""

    titles: list[str]
    code: Callable[[Columns], Floats]
    """Returns a column for each title, with NaN in the rows that have no value."""


@dataclass(frozen=True)
class Design:
    """Turns rows into the cases of one model."""

    analysis: Analysis
    family: Family
    outcome: Callable[[Columns], Floats]
    terms: tuple[tuple[Factor, ...], ...]
    offsets: tuple[ast.expr, ...]
    strata: tuple[Factor, ...]
    span: tuple[float, float] = (0.0, 0.0)
    """The first and the last time of a Cox model."""
    places: Ints | EllipsisType = ...
    """The terms' columns that the earlier ones do not settle."""
    centres: Floats | float = 0.0
    spreads: Floats | float = 1.0

    @classmethod
    def each(cls, analysis: Analysis, rows: Columns) -> list[Self]:
        """Return the models that an analysis may mean, or raise a `ValueError` that says why not.

        A formula alone does not tell a Poisson model of counts from a linear one, so it means both.
        """
        columns = analysis.columns(rows)
        outcome, families = _outcome(analysis, columns)
        terms, offsets, strata = [], [], []
        for term in analysis.terms:
            match [_node(factor) for factor in term]:
                case [ast.Call(ast.Name("offset"), [inner], [])]:
                    offsets.append(inner)
                case [ast.Call(ast.Name("strata"), inners, [])] if Family.COX in families:
                    strata += [_flags("", inner, columns) for inner in inners]
                case nodes:
                    terms.append(tuple(_factor(analysis, node, columns) for node in nodes))
        if Family.COX in families and () not in terms:
            terms.insert(0, ())
        parts = outcome, tuple(terms), tuple(offsets), tuple(strata)
        return [cls(analysis, family, *parts)._scaled(rows) for family in families]

    @property
    def titles(self) -> list[str]:
        """Each coefficient's name, which is empty for the intercept. It shows no label."""
        each = (product(*(factor.titles for factor in term)) for term in self.terms)
        return list(np.array([" : ".join(x) for own in each for x in own], object)[self.places])

    def __call__(self, rows: Columns) -> Cases:
        """Return a case for each row. One that lacks a value has no weight."""
        columns = self.analysis.columns(rows)
        count = len(next(iter(columns.values())))
        x = np.hstack([_crossed(term, columns, count) for term in self.terms])
        is_whole, x = np.isfinite(x).all(axis=1), (x[:, self.places] - self.centres) / self.spreads
        offset = sum((as_numbers(evaluate(own, columns)) for own in self.offsets), np.zeros(count))
        weight = _numbers(self.analysis.weight or "1", columns)
        y, times = self.outcome(columns), self._times(columns, count)
        is_whole &= np.isfinite(y + offset + weight + times.sum(axis=0)) & (weight > 0)
        is_whole &= times[0] < times[1]
        y, offset, weight, start, stop = np.where(is_whole, [y, offset, weight, *times], 0)
        return Cases(np.where(is_whole[:, None], x, 0), y, weight, offset, start, stop)

    def _times(self, columns: Columns, count: int) -> Floats:
        """Return when each row enters and leaves. Strata follow one another, and so never meet."""
        if self.family is not Family.COX:
            return np.array([np.zeros(count), np.ones(count)])
        (low, high), times = self.span, [_numbers(x, columns) for x in self.analysis.outcomes[:-1]]
        start = times[0].clip(low - 1, high) if len(times) == 2 else np.full(count, low - 1)
        flags = _crossed(self.strata, columns, count)
        stratum = flags @ np.arange(flags.shape[1])
        own = np.array([start, times[-1].clip(low, high + 1)]) - low
        return np.asarray(own + stratum * (high - low + 3))

    def _scaled(self, rows: Columns) -> Self:
        """Return the design with the columns that can be estimated, each on a scale near 1."""
        if len(self.titles) > 3 * MOST_COEFFICIENTS:
            raise ValueError(f"it has more than {MOST_COEFFICIENTS} coefficients")
        design = self
        if self.family is Family.COX:
            stops = _known(_numbers(self.analysis.outcomes[-2], self.analysis.columns(rows)))
            design = replace(self, span=(float(stops.min()), float(stops.max())))
        cases = design(rows)
        if (cases.weight > 0).sum() <= len(self.titles):
            raise ValueError("too few rows have all of its values")
        x, has_intercept = cases.x[cases.weight > 0], () in self.terms
        centres = x.mean(axis=0) * has_intercept * (np.array(self.titles) != "")
        spreads = np.sqrt(((x - centres) ** 2).mean(axis=0))
        varies = spreads > 1e-12 * np.abs(centres)
        places = independent((x - centres) / np.where(varies, spreads, np.inf))
        places = places[int(self.family is Family.COX) :]  # its hazard stands for the intercept
        if len(places) > MOST_COEFFICIENTS:
            raise ValueError(f"it has more than {MOST_COEFFICIENTS} coefficients")
        if not len(places):
            raise ValueError("none of its terms varies")
        return replace(design, places=places, centres=centres[places], spreads=spreads[places])


def _outcome(
    analysis: Analysis, columns: Columns
) -> tuple[Callable[[Columns], Floats], list[Family]]:
    """Return what gives each row's outcome or event, and the families that suit it."""
    node = _node(analysis.outcomes[-1])
    values = evaluate(node, columns)
    shares = pd.Series(values).value_counts(normalize=True)
    is_two_valued = len(shares) > 1 and shares.iloc[:2].sum() >= _TWO_VALUED
    needs_two = analysis.family in (Family.LOGISTIC, Family.COX) or values.dtype == object
    if is_two_valued and (needs_two or analysis.family is None):
        levels = sorted(shares.index[:2])
        return lambda own: _flagged(evaluate(node, own), levels)[:, 1], [
            analysis.family or Family.LOGISTIC
        ]
    if needs_two and not (analysis.family is Family.COX and list(shares.index) == [1]):
        raise ValueError("its outcome or event must have two values. Pick one, as in `status == 2`")
    known, families = _known(values), [analysis.family or Family.LINEAR]
    is_count = known.min() >= 0 and not (known % 1).any()
    has_offset = any(factor.startswith("offset(") for term in analysis.terms for factor in term)
    if analysis.family is None and is_count and (has_offset or np.median(known) <= _LOW_COUNT):
        families = [Family.POISSON] if has_offset else [Family.POISSON, Family.LINEAR]
    if analysis.family is Family.POISSON and known.min() < 0:
        raise ValueError("a Poisson model's outcome cannot be negative")
    return lambda own: as_numbers(evaluate(node, own)), families


def _factor(analysis: Analysis, node: ast.expr, columns: Columns) -> Factor:
    title = analysis.spelled(ast.unparse(node))
    match node:
        case ast.Call(ast.Name("factor" | "as_factor" | "C"), [inner], []):
            return _flags(title, inner, columns)
        case ast.Call(ast.Name("cut"), [inner, ast.Call(ast.Name("c"), cuts, [])], []):
            edges = np.sort([as_numbers(evaluate(cut, columns))[0] for cut in cuts])
            bands = np.arange(1, len(edges))
            return _labelled(
                title, lambda own: np.searchsorted(edges, as_numbers(evaluate(inner, own))), bands
            )
        case ast.Call(ast.Name("scale"), [inner], []):
            known = _known(evaluate(inner, columns))
            return _curve([title], inner, lambda x: [(x - known.mean()) / known.std(ddof=1)])
        case ast.Call(ast.Name("poly" | "ns" | "bs" as kind), [inner, *sizes], keywords):
            sizes += [own.value for own in keywords if own.arg in ("degree", "df")]
            size = sizes[0].value if sizes and isinstance(sizes[0], ast.Constant) else None
            if not isinstance(size, int) or not 1 <= size <= _MOST_DEGREE:
                raise ValueError(f"`{kind}` needs a degree or `df` from 1 to {_MOST_DEGREE}")
            titles = [f"{title} [part {part}]" for part in range(1, size + 1)]
            return _curve(titles, inner, _basis(kind, size, _known(evaluate(inner, columns))))
    if evaluate(node, columns).dtype == object:
        return _flags(title, node, columns)
    return _curve([title], node, lambda x: [x])


def _basis(kind: str, size: int, known: Floats) -> Callable[[Floats], list[Floats]]:
    """Return the functions that span a polynomial, a cubic spline or a natural one."""
    centre, spread = known.mean(), known.std() or 1.0
    count = {"poly": 2, "bs": max(size - 1, 2), "ns": size + 1}[kind]
    knots = (np.quantile(known, np.linspace(0, 1, count)) - centre) / spread

    def functions(values: Floats) -> list[Floats]:
        x = (values - centre) / spread
        cubes = [(x - knot).clip(0) ** 3 for knot in knots]
        if kind == "ns":
            bends = [(cubes[k] - cubes[-1]) / max(knots[-1] - knots[k], 1e-9) for k in range(count)]
            return [x, *(bend - bends[-2] for bend in bends[:-2])]
        powers = size if kind == "poly" else min(size, 3)
        return [*(x**power for power in range(1, powers + 1)), *cubes[1:-1]]

    return functions


def _curve(titles: list[str], node: ast.expr, parts: Callable[[Floats], list[Floats]]) -> Factor:
    return Factor(titles, lambda own: np.column_stack(parts(as_numbers(evaluate(node, own)))))


def _flags(title: str, node: ast.expr, columns: Columns) -> Factor:
    levels = sorted(pd.Series(evaluate(node, columns)).dropna().unique(), key=_alphabetical)
    if not 0 < len(levels) <= MOST_COEFFICIENTS:
        raise ValueError(f"a factor needs from 1 to {MOST_COEFFICIENTS} labels")
    return _labelled(title, lambda own: evaluate(node, own), np.array(levels, object))


def _alphabetical(level: object) -> tuple[float, str]:
    return (0.0, level.casefold()) if isinstance(level, str) else (float(level), "")  # type: ignore[arg-type]


def _labelled(title: str, values: Callable[[Columns], Values], levels: Values) -> Factor:
    """Return a flag for each level. The first comes last, so it is the one that others settle."""
    titles = [f"{title} [label {place + 1} of {len(levels)}]" for place in range(len(levels))]
    order = [*levels[1:], *levels[:1]]
    return Factor([*titles[1:], *titles[:1]], lambda own: _flagged(values(own), order))


def _flagged(values: Values, levels: list[object]) -> Floats:
    places = pd.Index(levels, dtype=object).get_indexer(pd.Index(values, dtype=object))
    return np.where(places[:, None] < 0, np.nan, places[:, None] == np.arange(len(levels)))


def _crossed(factors: tuple[Factor, ...], columns: Columns, count: int) -> Floats:
    crossed = np.ones((count, 1))
    for own in (factor.code(columns) for factor in factors):
        crossed = (crossed[:, :, None] * own[:, None]).reshape(count, crossed.shape[1] * len(own.T))
    return crossed


def independent(x: Floats, least: float = _DEPENDENT) -> Ints:
    """Return the columns that are no weighted sum of earlier ones, but for the `least` variance."""
    left, places = x.T @ x / len(x), []
    for place in range(len(left)):
        if left[place, place] > least:
            places.append(place)
            left = left - np.outer(left[place], left[place]) / left[place, place]
    return np.array(places, np.int64)


def _node(expression: str) -> ast.expr:
    return ast.parse(expression, mode="eval").body


def _numbers(expression: str, columns: Columns) -> Floats:
    return as_numbers(evaluate(_node(expression), columns))


def _known(values: Values) -> Floats:
    numbers = as_numbers(values)
    if not np.isfinite(numbers).any():
        raise ValueError("it computes with a column that holds no numbers")
    return numbers[np.isfinite(numbers)]
