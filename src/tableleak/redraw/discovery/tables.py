"""Finds lookups, allowed pairs, and the numbers that a label places.

Such a pair of columns has a table of counts that is mostly empty. A noisy choice finds the table
that is furthest from what chance would give, and only that one is counted.
"""

from collections.abc import Callable, Iterator, Mapping

import numpy as np

from tableleak.arrays import Bools, Floats, Ints
from tableleak.privacy import Rows
from tableleak.redraw.discovery.centres import Centres, find_centres
from tableleak.redraw.discovery.crossings import (
    Crossing,
    expected_counts,
    needed_sigma,
    noisy_counts,
)
from tableleak.redraw.discovery.inquiry import Inquiry
from tableleak.redraw.discovery.levels import is_covered
from tableleak.redraw.model import Scale
from tableleak.redraw.rules.base import SLIPS, SUPPORT
from tableleak.redraw.rules.pairs import OTHER, Allowed
from tableleak.redraw.study import SIGMAS, share_for
from tableleak.spelling.cells import FEWEST

_MOST_TABLES, _MOST_CELLS = 300, 200_000  # they bound the time that a choice takes
_CHOICE_SHARE, _CHOICE_ERROR = 0.003, 0.03
_TABLE_SHARE = 0.03
_FEWEST_KEYS = 3  # a rule on fewer is an implication, and is found as one
_BINS = 16
# How far a table must be from chance. One with a single cell for each key is nearly 2 away.
_SPARSE, _CONCENTRATED = 0.65, 1.3
_CLEAR = 3.0  # standard deviations by which a cell must stand out, since most cells are empty
_TELLING = 0.1  # of the people must break a rule by chance, or it would add little
# The search ends after so many tables with no rule, or once those have cost this share.
_MOST_MISSES, _MOST_WASTED = 8, 0.045
_LEAD = 2.0  # standard deviations by which a key's cell must lead, to be sure
_MISPLACED = 0.01  # of the people may have a key that is not sure, before it is counted again
_CHEAP = 0.008  # of the budget may go to a second count for fewer people than that
_SINGLE = 0.9  # a table in which so many keys have one cell is a lookup


def find_tables(
    inquiry: Inquiry, levels: Mapping[str, Floats], settled: list[set[str]], computed: set[str]
) -> Iterator[Allowed | Centres]:
    """Yield the rules of sparse tables, but for pairs within a `settled` set of columns."""
    crossings = [
        own
        for own in _crossings(inquiry, levels, computed)
        if not any({own.key, own.column} <= names for names in settled)
    ][:_MOST_TABLES]
    expected = [expected_counts(inquiry, own) for own in crossings]
    bars = np.array([_bar(own, counts) for own, counts in zip(crossings, expected, strict=True)])
    left, misses, wasted = list(range(len(crossings))), 0, 0.0
    while left and misses < _MOST_MISSES and wasted < _MOST_WASTED:
        before = inquiry.gate.left
        at = _sparsest(
            inquiry, [crossings[i] for i in left], [expected[i] for i in left], bars[left]
        )
        if at is None:
            return
        chosen = crossings[left.pop(at)]
        found = _allowed(inquiry, chosen) if chosen.edges is None else find_centres(inquiry, chosen)
        if found is None:
            misses, wasted = misses + 1, wasted + before - inquiry.gate.left
            left = [i for i in left if not inquiry.misfits & set(crossings[i][:2])]
            continue
        yield found
        if isinstance(found, Centres) or found.is_lookup:  # the column then needs no other key
            left = [i for i in left if crossings[i].column != chosen.column]


def _sparsest(
    inquiry: Inquiry, crossings: list[Crossing], expected: list[Floats], bars: Floats
) -> int | None:
    """Return the place of the table that is furthest past its bar, or None if none is past it."""
    if not (share := inquiry.study.share(_CHOICE_ERROR * inquiry.people, _CHOICE_SHARE)):
        return None

    def no_table(rows: Rows) -> Ints:
        return np.full(len(rows[crossings[0].key]), -1)

    margin = max(SUPPORT, inquiry.gate.sigma(share) * (np.log(len(crossings)) + 1))
    queries: list[Callable[[Rows], Ints]] = [*(own.cells for own in crossings), no_table]
    starts = np.append(-bars - margin, 0)
    at = inquiry.gate.choose_misfit(queries, [*expected, np.zeros(1)], share, starts)
    return at if at < len(crossings) else None


def stated_lookup(inquiry: Inquiry, crossing: Crossing) -> Allowed:
    """Return the rule that each key has its commonest value, however many rows have another.

    A number that has too few common values gives each key the middle of its fullest bin.
    """
    values, levels = inquiry.study.filled(crossing.column), crossing.levels
    if not is_covered(values, levels):
        middles = (np.arange(_BINS) + 0.5) / _BINS
        levels = np.unique(np.quantile(values, middles, method="nearest"))
        crossing = crossing._replace(edges=levels[1:] / 2 + levels[:-1] / 2)
    share = share_for(inquiry.gate, needed_sigma(inquiry, crossing), _TABLE_SHARE)
    is_drawn = expected_counts(inquiry, crossing).reshape(crossing.shape) > 0
    counts = inquiry.gate.counts(crossing.cells, is_drawn.size, min(share, inquiry.gate.left / 10))
    if crossing.edges is None:
        is_drawn[:, OTHER] = False
    best = np.where(is_drawn, counts.reshape(crossing.shape), -np.inf).argmax(axis=1)
    best += 0 if crossing.edges is None else OTHER + 1  # from a bin to the state of its middle
    keys = np.flatnonzero(is_drawn.any(axis=1)).tolist()
    entries = tuple((key, (int(best[key]),), 0.0) for key in keys)
    return _rule(crossing._replace(levels=levels), entries)


def _crossings(
    inquiry: Inquiry, levels: Mapping[str, Floats], computed: set[str]
) -> list[Crossing]:
    """Return the pairs whose table could be sparse, the nearest columns first."""
    study, found = inquiry.study, []
    listed = [name for name in inquiry.names if is_covered(study.filled(name), levels[name])]
    place = {name: at for at, name in enumerate(inquiry.names)}
    # Of two columns, the one with more levels is the key, or else the earlier.
    rank = {name: (len(levels[name]), -place[name]) for name in inquiry.names}
    free = set(inquiry.numbers) - {*listed, *computed}
    for key in (name for name in listed if len(levels[name]) >= _FEWEST_KEYS):
        for name in inquiry.names:
            apart = abs(place[key] - place[name])
            crossing = Crossing(key, name, levels[key], levels[name])
            if name in listed and rank[key] > rank[name] and np.prod(crossing.shape) <= _MOST_CELLS:
                found.append((apart, crossing))
            elif name in free and study.scales[key] is Scale.LABEL:
                edges = np.unique(np.quantile(study.filled(name), np.arange(1, _BINS) / _BINS))
                if len(edges) >= _BINS - 2:
                    found.append((apart, crossing._replace(edges=edges)))
    return [crossing for _, crossing in sorted(found, key=lambda pair: pair[0])]


def _bar(crossing: Crossing, expected: Floats) -> float:
    """Return the distance from the expected counts that a table must pass."""
    by_chance = np.minimum(
        2 * expected * np.exp(-expected.clip(max=0.5)), np.sqrt(2 * expected / np.pi)
    )
    shares = expected.reshape(crossing.shape).sum(axis=0) / max(expected.sum(), 1e-9)
    # A lookup's distance is twice the chance that two rows differ in its column. Half must show.
    sparse = float(np.clip(1 - shares @ shares, _SPARSE / 3, _SPARSE))
    least = sparse if crossing.edges is None else _CONCENTRATED
    return float(max(least * expected.sum(), by_chance.sum() + sparse / 2 * expected.sum()))


def _allowed(inquiry: Inquiry, crossing: Crossing) -> Allowed | None:
    if not (counted := noisy_counts(inquiry, crossing, _TABLE_SHARE)):
        return None
    allows = _held(*counted)
    held = counted[0][allows].sum()
    if _is_single(allows) and held > _SINGLE * expected_counts(inquiry, crossing).sum():
        allows = _surer(inquiry, crossing, *counted)
    keys = np.flatnonzero(allows.any(axis=1)).tolist()
    entries = tuple((key, tuple(np.flatnonzero(allows[key]).tolist()), 0.0) for key in keys)
    rule = _rule(crossing, entries)
    chance = inquiry.chance(rule)
    if chance < _TELLING * inquiry.people or not (found := inquiry.breaches(rule)):
        return None
    count, noise = found
    if count > SLIPS * inquiry.people + SIGMAS * noise:
        return None
    # Nothing tells slips from true exceptions, so their share is kept where it is clear.
    rate = count / inquiry.people if count > max(_CLEAR * noise, FEWEST - 0.5) else 0.0
    return _rule(crossing, tuple((key, allowed, rate) for key, allowed, _ in entries))


def _held(counts: Floats, noise: float) -> Bools:
    """Tell which cells of a noisy table hold people."""
    fullest, is_held = counts.max(axis=1, keepdims=True), counts > FEWEST - 0.5
    is_seen = is_held & (counts >= _CLEAR * noise) & (counts >= SLIPS * fullest)
    is_fullest = is_held & (counts == fullest) & (counts > noise)
    if _is_single(is_fullest | is_seen):  # a second cell is then likely noise
        is_seen &= counts > 1.5 * _CLEAR * noise
    return np.asarray(is_fullest | is_seen)


def _is_single(allows: Bools) -> bool:
    cells = allows.sum(axis=1)
    return bool((cells == 1).sum() >= _SINGLE * (cells > 0).sum())


def _surer(inquiry: Inquiry, crossing: Crossing, counts: Floats, noise: float) -> Bools:
    """Return a lookup's cells, after a second count if noise may have misplaced its rarer keys."""

    def is_doubtful() -> Bools:
        second, first = np.sort(counts, axis=1)[:, -2:].T
        return np.asarray(first - second < _LEAD * noise)

    sizes = expected_counts(inquiry, crossing).reshape(crossing.shape).sum(axis=1)
    doubtful = sizes[is_doubtful() & (sizes > 0)]
    most = 2 * _TABLE_SHARE if doubtful.sum() > _MISPLACED * inquiry.people else _CHEAP
    wanted = min(noise / 1.5, doubtful.min(initial=np.inf) / (3 * _LEAD))
    is_worth = len(doubtful) and inquiry.gate.sigma(most) < noise
    if is_worth and (share := inquiry.study.share(wanted, most)):
        again, its = (
            inquiry.gate.counts(crossing.cells, counts.size, share),
            inquiry.gate.sigma(share),
        )
        trust = noise**2 / (noise**2 + its**2)
        counts = np.where(counts == 0, 0, counts + trust * (again.reshape(counts.shape) - counts))
        noise *= float(np.sqrt(1 - trust))
    # A long list does without a code whose group is not sure.
    is_dropped = is_doubtful() & inquiry.study.margins[crossing.key].has_rare_labels
    return _held(counts, noise) & ~is_dropped[:, None]


def _rule(crossing: Crossing, entries: tuple[tuple[int, tuple[int, ...], float], ...]) -> Allowed:
    key_levels, levels = (tuple(own.tolist()) for own in (crossing.key_levels, crossing.levels))
    return Allowed(crossing.key, crossing.column, key_levels, levels, entries)
