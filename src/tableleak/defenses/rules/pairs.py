"""Rules on the pairs of values that two columns may hold.

One rule serves lookups (a postcode has one state), allowed pairs (a ward has its procedures), and
zeros and blanks that follow from another column (no payment without a claim, and none missing).
"""

from collections.abc import Collection, Iterator, Mapping
from itertools import permutations

import numpy as np

from tableleak.arrays import Bools, Floats, Ints
from tableleak.defenses.rules.base import SLIPS, SUPPORT, Columns, Rule, Settled
from tableleak.spelling.cells import FEWEST

BLANK, OTHER = 0, 1
_MOST_CELLS = 20_000_000
_SHORT = 10  # a pair is missing if it has this many times fewer rows than chance would give it
_CLOSED = 0.3  # the share of rows that chance would put in the missing pairs of a closed list


def states(values: Floats, levels: Collection[float]) -> Ints:
    """Return each cell's state: `BLANK`, `OTHER`, or 2 and up for the sorted `levels`."""
    known = np.append(np.asarray(levels, float), np.inf)
    if np.array_equal(known[:-1], np.arange(len(known) - 1)):  # codes need no search
        at = np.nan_to_num(values).clip(0, len(known) - 1).astype(np.int64)
    else:
        at = np.searchsorted(known, values).clip(max=len(known) - 1)
    return np.where(known[at] == values, at + 2, ~np.isnan(values))


class Allowed(Rule, frozen=True):
    """Some states of `key` allow only some states of `column`."""

    key: str
    column: str
    key_levels: tuple[float, ...]
    levels: tuple[float, ...]
    entries: tuple[tuple[int, tuple[int, ...], float], ...]
    """A state of the key, the states that it allows, and the share of its rows that are exceptions.

    Nothing tells a generator's slips from true exceptions, so their share is kept.
    """

    @property
    def names(self) -> tuple[str, ...]:
        return self.key, self.column

    def _check(self, columns: Columns) -> tuple[Ints, Bools, Floats]:
        """Return each row's key and whether it is broken, and each key's share of exceptions."""
        allows = np.ones((len(self.key_levels) + 2, len(self.levels) + 2), bool)
        rates = np.zeros(len(allows))
        for state, allowed, rate in self.entries:
            allows[state], rates[state] = False, rate
            allows[state, list(allowed)] = True
        keys = states(columns[self.key], self.key_levels)
        return keys, ~allows[keys, states(columns[self.column], self.levels)], rates

    def broken(self, columns: Columns) -> Bools:
        return self._check(columns)[1]

    def barred(self, columns: Columns) -> Bools:
        keys, broken, rates = self._check(columns)
        return np.asarray(broken & (rates[keys] == 0))

    def mend(self, columns: Columns, settled: Settled, rng: np.random.Generator) -> None:
        """Give a broken row the cell of a sound one with its key, or else an allowed value."""
        keys, broken, rates = self._check(columns)
        own, size = columns[self.column], len(rates)
        fallback, is_single = np.full(size, np.inf), np.zeros(size, bool)
        for state, allowed, _ in self.entries:
            fallback[state] = (np.nan, np.inf, *self.levels)[allowed[-1]]
            is_single[state] = len(allowed) == 1 and allowed != (OTHER,)
        rows = np.flatnonzero(broken & ~settled[self.column])
        if len(rows):
            total, wrong = (np.bincount(each, minlength=size) for each in (keys, keys[rows]))
            spared = rates * total / wrong.clip(1)
            rows = rows[rng.random(len(rows)) >= spared[keys[rows]]]
            sound = np.flatnonzero(~broken & (wrong[keys] > 0))
            sound = np.append(sound[np.argsort(keys[sound], kind="stable")], 0)
            counts = np.bincount(keys[sound[:-1]], minlength=size)
            at = (np.cumsum(counts) - counts)[keys[rows]]
            donors = sound[at + (rng.random(len(rows)) * counts[keys[rows]]).astype(np.int64)]
            new = np.where(counts[keys[rows]] > 0, own[donors], fallback[keys[rows]])
            rows, new = rows[~np.isinf(new)], new[~np.isinf(new)]
            own[rows], broken[rows] = new, False
        settled[self.column][is_single[keys] & ~broken] = True


def find_allowed(
    columns: Columns, levels: Mapping[str, Floats], stated: Collection[tuple[str, ...]] = ()
) -> Iterator[Allowed]:
    """Yield the rules among the columns' `levels`, with those of the finest keys first.

    A `stated` pair of a key and a column is a lookup, whatever share of the rows bear it out.
    """
    coded = {name: states(columns[name], own) for name, own in levels.items()}
    names = [name for name, own in coded.items() if np.ptp(own)]
    names.sort(key=lambda name: -len(levels[name]))
    for key, name in permutations(names, 2):
        shape = len(levels[key]) + 2, len(levels[name]) + 2
        if shape[0] * shape[1] > _MOST_CELLS:
            continue
        cells = np.bincount(coded[key] * shape[1] + coded[name], minlength=shape[0] * shape[1])
        counts = cells.reshape(shape)
        allows, rates = _commonest(counts) if (key, name) in stated else _allowed(counts)
        ruled = np.flatnonzero(allows.any(axis=1) & (~allows & counts.any(axis=0)).any(axis=1))
        if len(ruled):
            entries = tuple(
                (state, tuple(np.flatnonzero(allows[state]).tolist()), float(rates[state]))
                for state in ruled.tolist()
            )
            ours, theirs = (tuple(levels[each].tolist()) for each in (key, name))
            yield Allowed(key, name, ours, theirs, entries)


def _commonest(counts: Ints) -> tuple[Bools, Floats]:
    allows = (np.arange(counts.shape[1]) == counts.argmax(axis=1)[:, None]) & (counts >= FEWEST)
    allows[OTHER] = False
    return allows, np.zeros(len(counts))


def _allowed(counts: Ints) -> tuple[Bools, Floats]:
    """Return the pairs that a table of counts allows, and each key's share of exceptions."""
    rows = counts.sum(axis=1)
    expected = np.outer(rows, counts.sum(axis=0) / rows.sum())
    is_slip = (counts <= SLIPS * rows[:, None]) & (counts * _SHORT <= expected)
    seen = (counts >= FEWEST) & ~is_slip
    used = seen.any(axis=1)
    # Rare values of a key may hide any pair, so only a blank or a common one closes a list.
    used[OTHER] &= rows[OTHER] > rows.sum() / 10
    outside, total = ~seen & used[:, None], rows[used].sum()
    slips, chance = counts[outside].sum(), expected[outside].sum()
    is_lookup = (seen[np.arange(len(seen)) != OTHER].sum(axis=1) <= 1).all()
    needed = _SHORT * slips if is_lookup else _CLOSED * total
    if slips <= SLIPS * total and chance >= max(needed, 2 * SUPPORT):
        rate = slips / total if slips >= FEWEST else 0.0
        return seen & used[:, None], np.full(len(rows), rate)
    allows = ~(is_slip & (expected >= SUPPORT))
    stray = rows - counts.max(axis=1)
    chance = np.where(counts < counts.max(axis=1, keepdims=True), expected, 0).sum(axis=1)
    is_settled = (stray <= SLIPS * rows) & (chance >= np.maximum(SUPPORT, _SHORT * stray))
    allows[is_settled] = (
        _commonest(counts)[0][is_settled] | (seen & (stray == 0)[:, None])[is_settled]
    )
    slips = (counts * ~allows).sum(axis=1)
    allows[slips > SLIPS * rows] = True
    return allows, np.where(slips >= FEWEST, slips / rows.clip(1), 0.0)
