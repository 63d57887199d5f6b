"""Finds the sets of three or more columns that hold few of their possible combinations.

A noisy choice finds the three columns whose counts the rules so far explain worst. If they hold
few combinations, those act as one key, and further columns join them in the same way.
"""

from collections.abc import Iterator, Mapping, Sequence
from itertools import combinations
from typing import NamedTuple

import numpy as np

from tableleak.arrays import Floats, Ints
from tableleak.privacy import Rows
from tableleak.redraw.discovery.inquiry import Inquiry
from tableleak.redraw.discovery.levels import is_covered
from tableleak.redraw.rules.combinations import Combinations
from tableleak.redraw.rules.pairs import OTHER, Allowed, states
from tableleak.redraw.study import SAMPLE, SIGMAS
from tableleak.spelling.cells import FEWEST

_FEWEST_LEVELS, _MOST_NEARBY = 3, 12
_MOST_CANDIDATES, _MOST_CELLS, _MOST_COLUMNS, _MOST_RULES = 40, 50_000, 6, 3
_CHOICE_SHARE, _CHOICE_ERROR = 0.002, 0.03
_TABLE_SHARE, _TABLE_ERROR = 0.015, 0.001
_SPARSE = 0.5  # how far counts must be from chance, beyond sampling, where 2 is the most
_CLEAR = 3.5  # standard deviations by which a cell must stand out
_SLIPS = 0.015  # a thin tail of rare combinations is a tendency, which the model keeps better
_TELLING = 0.01  # of the people must break it under the earlier rules, and ...
_BY_CHANCE = 0.35  # ... this share, if the columns had nothing to do with one another


class Widened(NamedTuple):
    """The combinations of a rule, crossed with the states of one more column."""

    base: Combinations
    column: str
    levels: Floats

    @property
    def size(self) -> int:
        return len(self.base.allowed) * (len(self.levels) + 2)

    def cells(self, rows: Rows) -> Ints:
        keys, own = self.base.cells(dict(rows)), states(rows[self.column], self.levels)
        return np.where((keys >= 0) & (own != OTHER), keys * (len(self.levels) + 2) + own, -1)

    def rule(self, counts: Floats, is_held: np.ndarray) -> Combinations:
        places = (divmod(int(cell), len(self.levels) + 2) for cell in np.flatnonzero(is_held))
        return Combinations(
            (*self.base.columns, self.column),
            (*self.base.levels, tuple(self.levels.tolist())),
            tuple((*self.base.allowed[key], state) for key, state in places),
            tuple(counts[is_held].tolist()),
        )


def find_combinations(
    inquiry: Inquiry, levels: Mapping[str, Floats], pairs: Sequence[Allowed]
) -> Iterator[Combinations]:
    """Yield the rules, which share no column. `pairs` are the rules that are known already."""
    free = [
        name
        for name in inquiry.names
        if name not in inquiry.misfits
        and len(levels[name]) >= 2
        and is_covered(inquiry.study.filled(name), levels[name])
    ]
    for _ in range(_MOST_RULES):
        rule, found = None, _sparsest(inquiry, _triples(inquiry, levels, free, pairs))
        while found:
            rule, free = found, [name for name in free if name not in found.columns]
            wider = [Widened(rule, name, levels[name]) for name in free[:_MOST_CANDIDATES]]
            found = _sparsest(inquiry, wider) if len(rule.columns) < _MOST_COLUMNS else None
        if rule is None:
            return
        if inquiry.chance(rule) >= _TELLING * inquiry.people:
            yield rule


def _triples(
    inquiry: Inquiry, levels: Mapping[str, Floats], names: list[str], pairs: Sequence[Allowed]
) -> list[Widened]:
    """Return sets of three columns, the nearest first, each as a pair and a further column.

    A pair with a rule comes first in its set, so that what the rule explains is expected.
    """
    found, ruled = list[Widened](), {frozenset(rule.names): rule for rule in pairs}
    nearby = (range(at + 1, min(len(names), at + _MOST_NEARBY)) for at in range(len(names)))
    triples = ((at, *two) for at, others in enumerate(nearby) for two in combinations(others, 2))
    for places in sorted(triples, key=lambda own: own[2] - own[0]):
        three = sorted((names[at] for at in places), key=lambda name: len(levels[name]))
        known = [ruled[two] for two in map(frozenset, combinations(three, 2)) if two in ruled]
        size = np.prod([len(levels[name]) + 2 for name in three])
        is_plain = len(levels[three[1]]) < _FEWEST_LEVELS or any(x.is_lookup for x in known)
        if len(found) == _MOST_CANDIDATES:
            break
        if is_plain or size > _MOST_CELLS:
            continue
        pair = known[0].names if known else (three[0], three[1])
        rows = inquiry.sample if known else inquiry.study.sample
        first, second = (states(rows[name], levels[name]) for name in pair)
        width = len(levels[pair[1]]) + 2
        counts = np.bincount((first * width + second)[(first != OTHER) & (second != OTHER)])
        held, counts = np.column_stack(np.divmod(np.flatnonzero(counts), width)), counts[counts > 0]
        both = tuple(tuple(levels[name].tolist()) for name in pair)
        people = tuple((counts * inquiry.people / SAMPLE).tolist())
        base = Combinations(pair, both, tuple(map(tuple, held.tolist())), people)
        (last,) = set(three) - set(pair)
        found += [Widened(base, last, levels[last])] if len(held) else []
    return found


def _sparsest(inquiry: Inquiry, candidates: list[Widened]) -> Combinations | None:
    """Return the rule of the candidate that is furthest from chance, if it has one."""
    share = inquiry.study.share(_CHOICE_ERROR * inquiry.people, _CHOICE_SHARE)
    if not share or not (candidates := [own for own in candidates if own.size <= _MOST_CELLS]):
        return None
    expected = [_expected(inquiry, own) for own in candidates]
    sampling = [np.minimum(2 * x, np.sqrt(2 / np.pi * x)).sum() for x in expected]
    margin = inquiry.gate.sigma(share) * (np.log(len(candidates)) + 1)
    starts = np.append(-np.array(sampling) - _SPARSE * inquiry.people - margin, 0)
    queries = [*(own.cells for own in candidates), lambda rows: candidates[0].cells(rows) * 0 - 1]
    at = inquiry.gate.choose_misfit(queries, [*expected, np.zeros(1)], share, starts)
    share = inquiry.study.share(_TABLE_ERROR * inquiry.people, _TABLE_SHARE)
    if at == len(candidates) or not share:
        return None
    chosen, noise = candidates[at], inquiry.gate.sigma(share)
    counts = inquiry.gate.counts(chosen.cells, chosen.size, share)
    # Among thousands of empty cells, noise alone takes a few past any lower bar.
    bar = max(_CLEAR, np.sqrt(2 * np.log(10 * (1 + (expected[at] > 0).sum())))) * noise
    is_held = (counts > max(bar, FEWEST - 0.5)) & (expected[at] > 0)
    is_telling = expected[at][is_held].sum() <= (1 - _BY_CHANCE) * inquiry.people
    if not is_telling or counts[is_held].sum() < 0.85 * inquiry.people:
        return None
    rule = chosen.rule(counts, is_held)
    found = inquiry.breaches(rule)
    return rule if found and found[0] <= _SLIPS * inquiry.people + SIGMAS * found[1] else None


def _expected(inquiry: Inquiry, candidate: Widened) -> Floats:
    """Return each cell's people, if the further column had nothing to do with the others."""
    found = states(inquiry.study.sample[candidate.column], candidate.levels)
    shares = np.bincount(found[found != OTHER], minlength=len(candidate.levels) + 2) / SAMPLE
    return np.outer(candidate.base.counts, shares).ravel()
