"""Rules on the pairs of values that two columns may hold.

One rule serves lookups (a postcode has one state), allowed pairs (a ward has its procedures), and
zeros and blanks that follow from another column (no payment without a claim, and none missing).
"""

from collections.abc import Collection

import numpy as np

from tableleak.arrays import Bools, Floats, Ints
from tableleak.redraw.rules.base import Columns, Rule, Settled

BLANK, OTHER = 0, 1


def states(values: Floats, levels: Collection[float]) -> Ints:
    """Return each cell's state: `BLANK`, `OTHER`, or 2 and up for the sorted `levels`."""
    known = np.append(np.asarray(levels, float), np.inf)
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

    @property
    def is_lookup(self) -> bool:
        """Whether each key has one value."""
        return all(len(allowed) == 1 and allowed != (BLANK,) for _, allowed, _ in self.entries)

    def downwards(self) -> "Allowed":
        """Return the rule that a group allows only the codes that are known to be its own."""
        groups: dict[int, list[int]] = {state + 2: [] for state in range(len(self.levels))}
        for key, (state,), _ in self.entries:
            groups.setdefault(state, []).append(key)
        # A group without a known code allows only what is never drawn.
        blank = () if any(key == BLANK for key, _, _ in self.entries) else (BLANK,)
        entries = tuple(
            (state, (*blank, *(keys or [OTHER])), 0.0) for state, keys in groups.items()
        )
        return Allowed(self.column, self.key, self.levels, self.key_levels, entries)

    def reversed(self) -> "Allowed":
        """Return the same rule, such that mending changes the key and not the column."""
        keys = range(len(self.key_levels) + 2)
        ruled = {state: allowed for state, allowed, _ in self.entries}
        rate, entries = max((rate for _, _, rate in self.entries), default=0.0), []
        for state in range(len(self.levels) + 2):
            allowed = tuple(key for key in keys if key not in ruled or state in ruled[key])
            if 0 < len(allowed) < len(keys):
                entries.append((state, allowed, rate))
        return Allowed(self.column, self.key, self.levels, self.key_levels, tuple(entries))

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
