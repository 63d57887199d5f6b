"""Finds the sums, products and ratios that nearly everybody's numbers obey."""

import math
from collections.abc import Sequence
from itertools import chain

import numpy as np
from scipy.sparse import csr_array

from tableleak.arrays import Floats
from tableleak.privacy import Rows
from tableleak.redraw.discovery.candidates import (
    Candidate,
    durations,
    later_times,
    products,
    shifts,
    sums,
    weighted_sums,
)
from tableleak.redraw.discovery.inquiry import Inquiry
from tableleak.redraw.model.asking import sampled
from tableleak.redraw.rules.base import SUPPORT, in_order
from tableleak.redraw.rules.formulas import Formula, step

_MOST_CANDIDATES, _MOST_VOTERS = 2_500, 2_000  # they bound the time that the votes take
_CHOICE_SHARE, _CHOICE_ERROR = 0.008, 0.015
_TERM_ERROR = 0.005  # of the people, so that a term which one in fifty has is seen
_ABSTAINS = 0.75  # the vote of a row that neither bears a formula out nor breaks it
_BY_CHANCE = 0.3  # a formula that holds in more of the made-up rows than this tells nothing
_CHANCE_ROWS = 100
_FINE = 10  # steps that a product's spread must span, or rounding alone would make it hold
_MOST_MISSES = 2  # candidates that fail their check, after which the rest are worse still


def slack_of(inquiry: Inquiry, candidate: Candidate) -> float:
    """Return how far rounding may take a target from its formula's value."""
    grid, spread = inquiry.grids[candidate.target], inquiry.spreads[candidate.target]
    if candidate.is_product or candidate.target in inquiry.dates:
        return 0.999 * step(grid) + 1e-6 * spread + 1e-12
    # Whole numbers are taken as exact. Terms with decimals may each have been rounded.
    own = (min(step(grid), 1.0) / 2 if grid.exact else 0.0) + 1e-6 * spread + 1e-12
    steps = (abs(weight) * step(inquiry.grids[name]) for name, weight in candidate.terms)
    loose = own + sum(each / 2 for each in steps if each < 1)
    return loose if loose < spread / 50 else own


class _Votes:
    """Each row's vote for each candidate, and last for having none."""

    def __init__(self, inquiry: Inquiry, candidates: Sequence[Candidate]) -> None:
        self.names = list(inquiry.grids)
        place = {name: at for at, name in enumerate(self.names)}
        # The logarithms follow the values, so that a product is a weighted sum too.
        entries = [
            (row, place[name] + (len(place) if own.is_product else 0), weight)
            for row, own in enumerate(candidates)
            for name, weight in own.terms
        ]
        rows, columns, weights = zip(*entries, strict=True)
        self.weights = csr_array((weights, (rows, columns)), (len(candidates), 2 * len(place)))
        self.targets = np.array([place[own.target] for own in candidates])
        self.is_product = np.array([own.is_product for own in candidates])
        self.constants = np.array([[own.constant] for own in candidates])
        self.slacks = np.array([[slack_of(inquiry, own)] for own in candidates])

    def __call__(self, rows: Rows) -> Floats:
        values = np.array([rows[name] for name in self.names])
        with np.errstate(all="ignore"):
            logs = np.log(np.where(values == 0, np.nan, np.abs(values)))
            computed, targets = self.weights @ np.vstack([values, logs]), values[self.targets]
            by_logs = self.is_product
            computed[by_logs] = np.exp(computed[by_logs]) * self.constants[by_logs]
            computed[~by_logs] += self.constants[~by_logs]
            targets[by_logs] = np.abs(targets[by_logs])
            off = np.abs(computed - targets)
        votes = np.full((len(off) + 1, values.shape[1]), _ABSTAINS, np.float32)
        votes[:-1][(off <= self.slacks) & (targets != 0)] = 1
        votes[:-1][off > self.slacks] = 0
        return votes.T


def find_formulas(inquiry: Inquiry, known: Sequence[Formula]) -> list[Formula]:
    """Return the `known` formulas and those that are found, in an order to apply them."""
    found, misses = list(known), 0
    gate, rate = sampled(inquiry.gate, inquiry.people, _MOST_VOTERS)
    voters = rate * inquiry.people
    share = inquiry.study.share(_CHOICE_ERROR * voters, _CHOICE_SHARE)
    if not share or not (candidates := _candidates(inquiry)):
        return found
    noise = gate.sigma(share) / 2
    margin = max(SUPPORT * (1 - _ABSTAINS), noise * (math.log(len(candidates)) + 1))
    if margin > (1 - _ABSTAINS) * voters:  # not even a formula that everybody obeys would show
        return found
    choose = gate.ballot(_Votes(inquiry, candidates))
    # Of two that hold alike, the shorter is preferred, and a product to its inverse, a ratio.
    further = np.array([max(0, len(own.terms) - 2) for own in candidates])
    starts = -margin - (2.5 * noise + 0.1) * further
    is_ratio = np.array([own.is_product and min(w for _, w in own.terms) < 0 for own in candidates])
    starts[is_ratio] -= 5 * noise + 0.01 * voters
    tried = [set(formula.names) for formula in found]
    while misses < _MOST_MISSES and inquiry.study.share(_CHOICE_ERROR * voters, _CHOICE_SHARE):
        for at, own in enumerate(candidates):
            if any(names <= {own.target, *dict(own.terms)} for names in tried):
                starts[at] = -2 * voters - 100 * noise
        if (chosen := choose(share, np.append(starts, 0))) == len(candidates):
            break
        candidate = _completed(inquiry, candidates[chosen])
        tried = [{candidates[chosen].target, *dict(candidates[chosen].terms)}]
        if not (formula := _placed(inquiry, candidate, found)):
            continue
        if inquiry.confirms(formula):
            found = in_order({rule.target: rule for rule in (*found, formula)})
        else:
            misses += 1
    return found


def _candidates(inquiry: Inquiry) -> list[Candidate]:
    """Return the most plausible formulas, but for those that hold by chance."""
    study = inquiry.study
    numbers = {name: study.filled(name) for name in inquiry.numbers}
    dates = {name: study.filled(name) for name in inquiry.dates}
    varied = {name for name in inquiry.grids if len(np.unique(study.filled(name))) > 2}
    steps = {name: step(inquiry.grids[name]) for name in numbers}
    fine = {n for n, own in numbers.items() if own.std() >= _FINE * step(inquiry.grids[n])}
    with np.errstate(all="ignore"):
        kinds = sums(numbers), weighted_sums(numbers), shifts(numbers), products(numbers)
        found = sorted(chain(*kinds, later_times(dates, numbers), durations(dates, numbers, steps)))
    usable = (x for x in found if x.target in varied and (x.target in fine or not x.is_product))
    kept = list({own[1:]: own for own in usable}.values())[:_MOST_CANDIDATES]
    if not kept:
        return []
    votes = _Votes(inquiry, kept)({name: own[:_CHANCE_ROWS] for name, own in study.sample.items()})
    by_chance = (votes == 1).mean(axis=0)[:-1]
    return [own for own, share in zip(kept, by_chance, strict=True) if share <= _BY_CHANCE]


def _completed(inquiry: Inquiry, candidate: Candidate) -> Candidate:
    """Return a sum with one more term that is mostly zero, such as a late fee, if it needs one."""
    used = {candidate.target, *dict(candidate.terms)}
    rare = [
        n for n in inquiry.numbers if n not in used and np.mean(inquiry.study.filled(n) == 0) > 0.5
    ]
    share = inquiry.study.share(_TERM_ERROR * inquiry.people, _CHOICE_SHARE)
    if candidate.is_product or not rare or not share:
        return candidate
    wider = [
        candidate._replace(terms=((n, sign), *candidate.terms))
        for n in rare
        for sign in (1.0, -1.0)
    ]
    lead = inquiry.gate.sigma(share) / 2 * (math.log(len(wider)) + 3) + 1
    starts = np.array([0, *np.full(len(wider), -lead), -inquiry.people])
    options = [candidate, *wider, candidate]  # the last stands for the vote for having none
    return options[inquiry.gate.choose(_Votes(inquiry, options[:-1]), share, starts)]


def _placed(inquiry: Inquiry, candidate: Candidate, found: Sequence[Formula]) -> Formula | None:
    """Return a candidate as the formula for a column that the others do not settle yet.

    Any term of a sum can be computed from the rest. The finest is, so round amounts stay round.
    """
    _, target, terms, constant, is_product = candidate
    weights = {target: -1.0, **dict(terms)}

    def steps(name: str) -> float:
        own = inquiry.study.filled(name)
        variety = len(np.unique(own)) ** 2 * float(own.std()) / max(step(inquiry.grids[name]), 1e-9)
        return 2 * variety if name == target else variety

    is_fixed = is_product or target in inquiry.dates
    plain = (name for name, weight in weights.items() if abs(weight) == 1)
    for name in [target] if is_fixed else sorted(plain, key=steps, reverse=True):
        others = [(other, -w / weights[name]) for other, w in weights.items() if other != name]
        others.sort(key=lambda term: steps(term[0]))  # the finest term makes up a settled sum
        own = constant if is_product else -constant / weights[name]
        grid, slack = inquiry.grids[name], slack_of(inquiry, candidate)
        formula = Formula(name, tuple(others), own + 0.0, is_product, grid, slack)
        wider = {rule.target: rule for rule in (*found, formula)}
        if steps(name) and len(in_order(wider)) > len(found) and not _follows(formula, found):
            return formula
    return None


def _follows(formula: Formula, found: Sequence[Formula]) -> bool:
    """Tell whether a sum is merely some of the earlier sums together."""
    rules = [rule for rule in (*found, formula) if rule.is_product == formula.is_product]
    names = list({name: None for rule in rules for name in rule.names})
    weights = [{rule.target: -1.0, **dict(rule.terms)} for rule in rules]
    matrix = np.array([[own.get(name, 0.0) for name in names] for own in weights])
    return bool(np.linalg.matrix_rank(matrix) < len(rules))
