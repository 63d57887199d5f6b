"""Finds the columns that never exceed others, and the flags that exclude one another."""

from collections.abc import Callable, Iterator, Sequence
from itertools import permutations
from typing import TypeVar

import numpy as np
from msgspec.structs import replace

from tableleak.arrays import Bools, Floats
from tableleak.privacy import Rows
from tableleak.redraw.discovery.inquiry import Inquiry
from tableleak.redraw.rules import Columns
from tableleak.redraw.rules.base import SLIPS, SUPPORT, Rule, whole_days
from tableleak.redraw.rules.derived import OneHot
from tableleak.redraw.rules.orderings import Ordering
from tableleak.redraw.study import SIGMAS

R = TypeVar("R", bound=Rule)

_MOST_CANDIDATES, _MOST_CHECKED = 400, 16
_NEARBY = 25  # columns on either side that one is compared with
_SCREEN_SHARE, _CHECK_SHARE, _DETAIL_SHARE = 0.01, 0.012, 0.006
_SCREEN_ERROR, _CHECK_ERROR, _DETAIL_ERROR = 0.03, 0.004, 0.02  # of the people
_ORDERING_SLIPS = 0.01  # a looser bar would take a mere tendency for a rule
_TELLING = 4  # chance must break a rule this many times as often as it may be broken
_EVEN = 0.6  # a column that mostly exceeds another by chance is not its lower bound
_MOST_PARTS = 5
_TIGHT, _TIGHT_SHARE = 0.35, 0.85  # so many gaps are within that share of the upper one's spread


def find_orderings(inquiry: Inquiry) -> list[Ordering]:
    """Return the orderings that hold, though the columns' ranges do not ensure them."""
    return _holding(inquiry, [*_pairs(inquiry), *_totals(inquiry)], _ORDERING_SLIPS)


def with_details(inquiry: Inquiry, rules: Sequence[Ordering]) -> list[tuple[Ordering, float]]:
    """Return orderings, strict where no row is level, each with the share of its tight gaps.

    That share is 0 unless the gap varies far less than the upper column, as a ride's length does.
    """
    reach = [_TIGHT * _spread(inquiry.study.filled(rule.upper)) for rule in rules]

    def flags(columns: Columns) -> Iterator[Bools]:
        for rule, most in zip(rules, reach, strict=True):
            gap = rule.gap(columns)
            yield from (gap == 0, gap > most)

    if not (found := _totals_of(inquiry, flags, len(rules), _DETAIL_ERROR, _DETAIL_SHARE)):
        return [(rule, 0.0) for rule in rules]
    (level, wide), noise, details = found[0].reshape(-1, 2).T, found[1], []
    for at, rule in enumerate(rules):
        known = inquiry.scaled(~np.isnan(rule.gap(inquiry.study.sample))) + 1e-9
        is_strict = level[at] <= min(SIGMAS * noise + 0.5, 2 * SLIPS * known)
        tight = 1 - float(wide[at]) / known
        own = replace(rule, strict=rule.strict or bool(is_strict))
        details.append((own, tight if tight >= _TIGHT_SHARE else 0.0))
    return details


def _spread(values: Floats) -> float:
    """Return the standard deviation of a normal law with the same quartiles."""
    return float(np.ptp(np.quantile(values, [0.25, 0.75]))) / 1.35


def is_by_day(inquiry: Inquiry, lower: str, upper: str) -> bool:
    """Tell whether, of two columns of dates, only the lower has a time of day."""
    if upper not in inquiry.dates:
        return False
    timed = [(own > whole_days(own)).any() for own in map(inquiry.study.filled, (lower, upper))]
    return bool(timed[0] and not timed[1])


def flags_of(inquiry: Inquiry) -> list[str]:
    """Return the columns that hold only zeros and ones."""
    return [name for name in inquiry.numbers if np.isin(inquiry.study.filled(name), (0, 1)).all()]


def find_one_hots(inquiry: Inquiry, flags: Sequence[str]) -> list[OneHot]:
    """Return groups of flags that exclude one another. Such flags stand side by side."""
    shares = {name: float(inquiry.study.filled(name).mean()) for name in flags}
    runs = []
    for first in range(len(flags)):
        totals = np.cumsum([shares[name] for name in flags[first:]])
        ends = first + 1 + np.flatnonzero(totals <= 1.15)  # noise may take the shares past 1
        runs += [OneHot(tuple(flags[first:end]), False) for end in ends[1:]]
    # A group that fills every row comes first, and of two such the shorter.
    runs.sort(key=lambda rule: abs(1 - sum(map(shares.__getitem__, rule.flags))))
    groups: list[OneHot] = []
    for rule in _holding(inquiry, runs, SLIPS):
        if not any(set(rule.flags) & set(other.flags) for other in groups):
            full = replace(rule, is_full=True)
            may_fill = sum(map(shares.__getitem__, rule.flags)) >= 0.85
            groups.append(full if may_fill and inquiry.confirms(full) else rule)
    return groups


def _pairs(inquiry: Inquiry) -> list[Ordering]:
    """Return the pairs that chance would put out of order, but not mostly, the nearest first."""
    pairs = [
        (0, Ordering((a,), b, False, is_by_day(inquiry, a, b)))
        for a, b in permutations(inquiry.dates, 2)
    ]
    flags = flags_of(inquiry)
    names = [name for name in inquiry.numbers if name not in flags]
    for at, upper in enumerate(names):
        near = range(max(0, at - _NEARBY), min(len(names), at + _NEARBY + 1))
        pairs += [(abs(i - at), Ordering((names[i],), upper)) for i in near if i != at]
    rules = (rule for _, rule in sorted(pairs, key=lambda pair: pair[0]))
    return [rule for rule in rules if inquiry.chance(rule) <= _EVEN * inquiry.people]


def _totals(inquiry: Inquiry) -> Iterator[Ordering]:
    """Yield the amounts that may cover the sum of those right before them, or right after."""
    values = {name: inquiry.study.filled(name) for name in inquiry.numbers}
    names = [name for name, own in values.items() if own.min() >= 0 and own.max() > 1]
    for at, upper in enumerate(names):
        for side in (names[:at][::-1], names[at + 1 :]):
            for count in range(2, min(len(side), _MOST_PARTS) + 1):
                parts = sorted(side[:count], key=lambda name: -values[name].mean())
                if 0.5 <= sum(values[n].mean() for n in parts) / values[upper].mean() <= 1.15:
                    yield Ordering(tuple(parts), upper)


def _holding(inquiry: Inquiry, rules: Sequence[R], slips: float) -> list[R]:
    """Return the rules that hardly anybody breaks. A rough count of all precedes a fine one."""
    if not (share := inquiry.study.share(_CHECK_ERROR * inquiry.people, _CHECK_SHARE)):
        return []
    least = _TELLING * max(slips * inquiry.people, inquiry.gate.sigma(share), SUPPORT / 2)
    chances = {
        at: chance for at, rule in enumerate(rules) if (chance := inquiry.chance(rule)) >= least
    }
    places = list(chances)[:_MOST_CANDIDATES]

    def breaches(columns: Columns) -> Iterator[Bools]:
        return (rules[at].broken(columns) for at in places)

    if len(places) > 3:
        usual = sum(chances[at] for at in places) / inquiry.people
        if not (rough := _totals_of(inquiry, breaches, usual, _SCREEN_ERROR, _SCREEN_SHARE)):
            return []
        counts = dict(zip(places, rough[0].tolist(), strict=True))
        places = [at for at in places if counts[at] <= slips * inquiry.people + 2.5 * rough[1]]
        places = sorted(sorted(places, key=lambda at: counts[at] - chances[at])[:_MOST_CHECKED])
    # Those that are left are seldom broken, but whoever breaks one often breaks several.
    usual = 1 + len(places) / 4
    if not places or not (fine := _totals_of(inquiry, breaches, usual, _CHECK_ERROR, _CHECK_SHARE)):
        return []
    kept, noise, allowed = [], fine[1], slips * inquiry.people
    for at, count in zip(places, fine[0], strict=True):
        # Two dates that are nearly always in order are meant to be. Two measurements need not be.
        is_dated = rules[at].names[0] in inquiry.dates
        slack = (
            (SIGMAS + 1) * noise if is_dated else min(SIGMAS * noise, SLIPS / 2 * inquiry.people)
        )
        if count <= min(allowed + slack, chances[at] / _TELLING):
            kept.append(rules[at])
    return kept


def _totals_of(
    inquiry: Inquiry,
    flags: Callable[[Columns], Iterator[Bools]],
    usual: float,
    error: float,
    most: float,
) -> tuple[Floats, float] | None:
    """Return noisy counts of flags, of which a row has a `usual` number set, and their noise."""
    bound = float(np.sqrt(max(usual, 1)))
    if not usual or not (share := inquiry.study.share(error * inquiry.people / bound, most)):
        return None

    def vectors(rows: Rows) -> Floats:
        return np.array(list(flags(dict(rows))), float).T

    return inquiry.gate.sums(vectors, bound, share), bound * inquiry.gate.sigma(share)
