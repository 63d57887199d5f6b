"""People with several rows: a table is taken apart into lone rows, and new rows are put together.

Each lone row also says how many rows its person has, and when their history begins and ends.
"""

from collections.abc import Mapping

import numpy as np
import pandas as pd
from msgspec import Struct

from tableleak.arrays import Floats, Ints
from tableleak.defenses.redraw.clocks import Clock, Steps, find_clock
from tableleak.defenses.redraw.coded import capped
from tableleak.defenses.redraw.scores import normal_scores
from tableleak.errors import InputError
from tableleak.schema import Column, Kind, Role, Table
from tableleak.schema.types import NumberType
from tableleak.spelling.cells import is_blank
from tableleak.spelling.numbers import as_floats

_CONSTANT = 0.05  # a constant changes between a person's rows this much less often than by chance
_FLAGGED = 6


class History(Struct, frozen=True):
    """How a person's rows hang together. It holds no value of anybody."""

    key: str
    count: str
    """The helper column with the person's number of rows."""
    constants: tuple[str, ...]
    patchy: tuple[str, ...]
    """The constants that a person has in only some of their rows."""
    evened: tuple[str, ...]
    """The constants that did change in a few people, which is taken for a slip."""
    ties: dict[str, float]
    """For each other column, how alike a person's rows are in it, from 0 to 1."""
    clock: Clock | None
    row_numbers: tuple[str, ...]

    @property
    def fixed(self) -> tuple[str, ...]:
        """The columns that no rule may change in one row alone."""
        return *self.constants, *(self.clock.names if self.clock else ())

    def assemble(self, rows: pd.DataFrame, rng: np.random.Generator) -> pd.DataFrame:
        """Deal lone rows to new people like them, and return each person's rows in their order."""
        leaders, counts = _leaders(as_floats(rows[self.count]), rng)
        person = np.repeat(np.arange(len(counts)), counts)
        points = self._points(rows, rng)
        dealt = _matched(points[leaders[person]], points, person)
        if self.clock:
            dealt = dealt[np.lexsort((as_floats(rows[self.clock.name])[dealt], person))]
        own, led = (rows.iloc[at].reset_index(drop=True) for at in (dealt, leaders[person]))
        whole = own.assign(**{name: led[name] for name in self.constants})
        for name in self.patchy:
            first = own[name].groupby(person).transform("first")
            whole[name] = led[name].fillna(first).mask(own[name].isna())
        return self.clock.wind(whole, person) if self.clock else whole

    def _points(self, rows: pd.DataFrame, rng: np.random.Generator) -> Floats:
        """Place the rows so that those which could be one person's lie close together."""
        axes = {name: _axes(rows[name]) for name in (*self.ties, *self.constants)}
        varying = np.hstack([np.empty((len(rows), 0)), *(axes[name] for name in self.ties)])
        points = [np.zeros((len(rows), 1))]
        for name, own in axes.items():
            if name in self.ties:
                tie = self.ties[name]
                noise = np.sqrt(1 - tie) * rng.standard_normal(own.shape)
                points.append(tie * (np.sqrt(tie) * own + noise))
            else:  # a constant matters as far as it bears on what varies
                points.append(own * np.abs(own.T @ varying / len(rows)).max(axis=1, initial=0))
        return np.hstack(points)


def _axes(column: pd.Series) -> Floats:
    """Return a column as scores with a spread of 1, one for each of the commonest labels."""
    if column.dtype == "str":
        counts = column.value_counts().head(_FLAGGED)
        values = [(column == label).to_numpy() * 1.0 for label in counts.index[counts > 2]]
    else:
        values = [normal_scores(as_floats(column))]
    axes = np.nan_to_num(np.array(values).reshape(-1, len(column)).T)
    return np.asarray((axes - axes.mean(axis=0)) / (axes.std(axis=0) + 1e-9))


def _leaders(wanted: Floats, rng: np.random.Generator) -> tuple[Ints, Ints]:
    """Return a row for each new person, which gives them their constants, and their row counts."""
    wanted = np.nan_to_num(wanted).clip(1)
    order = np.lexsort((rng.random(len(wanted)), -wanted))
    sizes, starts = wanted[order].astype(np.int64).tolist(), [0]
    while starts[-1] < len(order):
        middle = min(starts[-1] + sizes[starts[-1]] // 2, len(order) - 1)
        starts.append(min(starts[-1] + sizes[middle], len(order)))
    counts = np.diff(starts)
    shuffled = rng.permutation(len(counts))
    return order[starts[:-1] + rng.integers(counts)][shuffled], counts[shuffled]


def _matched(seats: Floats, rows: Floats, person: Ints) -> Ints:
    """Return a different row for each seat, by halving both along their widest axis in turn."""
    dealt = np.empty(len(rows), np.int64)
    pending = [(np.arange(len(rows)), np.arange(len(rows)))]
    while pending:
        ours, theirs = pending.pop()
        if person[ours[0]] == person[ours[-1]]:
            dealt[ours] = theirs
            continue
        axis = int(rows[theirs].var(axis=0).argmax())
        ours = ours[np.lexsort((person[ours], seats[ours, axis]))]
        theirs = theirs[np.argsort(rows[theirs, axis], kind="stable")]
        cuts = np.flatnonzero(np.diff(person[ours])) + 1
        cut = cuts[np.abs(cuts - len(ours) / 2).argmin()]
        pending += [(ours[:cut], theirs[:cut]), (ours[cut:], theirs[cut:])]
    return dealt


def find_people(table: Table) -> tuple[str, Ints] | None:
    """Return the column that names people with several rows, and a number for each row's person.

    Of several such columns, the user's choice is taken, or else the one that fixes most others.
    """
    found = {}
    for name in (name for name, column in table.columns.items() if column.role is Role.PERSON):
        column = table.frame[name]
        blank = column.isna().to_numpy() | is_blank(column)
        people = pd.factorize(np.where(blank, -1 - np.arange(len(blank)), pd.factorize(column)[0]))[
            0
        ]
        if people.max() + 1 < len(people):
            found[name] = people

    def rank(name: str) -> tuple[bool, int]:
        changes = _changes(table.frame, Steps(found[name]))
        return name == table.group, sum(change <= _CONSTANT for change in changes.values())

    if not found:
        return None
    key = max(found, key=rank) if len(found) > 1 else next(iter(found))
    return key, found[key]


def _changes(frame: pd.DataFrame, steps: Steps) -> Mapping[str, float]:
    """Return how often each column changes between a person's rows, as a share of chance."""
    changes = {}
    for name in map(str, frame):
        codes = pd.factorize(frame[name])[0]
        before, after = codes[steps.before], codes[steps.after]
        weights = steps.weights * (np.minimum(before, after) >= 0)
        shares = np.bincount(codes + 1, 1 / steps.counts[steps.people], minlength=2)[1:]
        chance = 1 - (shares @ shares) / max(shares.sum() ** 2, 1e-300)
        changed = weights @ (before != after) / weights.sum() if weights.any() else 1.0
        changes[name] = float(changed) / max(float(chance), 1e-9)
    return changes


def take_apart(table: Table, key: str, people: Ints) -> tuple[Table, History]:
    """Return the table with the helper columns that make each row stand alone, and its history."""
    if people.max() + 1 < 5:
        raise InputError(
            f"Column {key!r} names {people.max() + 1} people, and redrawing takes 5 or more. If it "
            f"names no people, pass --column '{key}=category'."
        )
    steps = Steps(people)
    changes = _changes(table.frame, steps)
    constants = [name for name, change in changes.items() if change <= _CONSTANT or name == key]
    varying = {n: k for n, k in table.kinds.items() if n not in constants and k.is_compared}
    evened = tuple(name for name in constants if changes[name] > 0 and name != key)
    blank = {name: table.frame[name].isna().to_numpy() for name in constants}
    patchy = [n for n, own in blank.items() if (own[steps.before] != own[steps.after]).any()]
    ordered = [name for name, kind in varying.items() if kind is not Kind.CATEGORY]
    table, clock = find_clock(table, ordered, steps)
    ties = {}
    for name in (name for name in varying if not clock or name not in clock.names):
        if name in ordered:
            scores = np.nan_to_num(normal_scores(as_floats(table.frame[name])))
            tie = (
                scores[steps.before]
                @ scores[steps.after]
                / ((scores[steps.after] ** 2).sum() + 1e-9)
            )
        else:
            tie = 1 - changes[name]
        ties[name] = round(float(np.clip(tie, 0, 1)), 2)
    counts = pd.Series(capped(steps.counts)[people], dtype=float)
    table, count = table.with_column(Column(f"{key} (rows)", NumberType(), Role.MEASURE), counts)
    constants += [count, *(clock.constants if clock else ())]
    numbered = tuple(name for name, c in table.columns.items() if c.role is Role.ROW_NUMBER)
    return table, History(
        key, count, tuple(constants), tuple(patchy), evened, ties, clock, numbered
    )
