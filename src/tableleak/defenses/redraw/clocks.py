"""The time in a person's history, and the columns that move with it."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pandas as pd
from msgspec import Struct, structs

from tableleak.arrays import Bools, Floats, Ints
from tableleak.defenses.redraw.quantities import DayAndTime
from tableleak.defenses.rules.base import DAY, SLIPS, SUPPORT, Columns, whole_days
from tableleak.defenses.rules.formulas import step
from tableleak.defenses.rules.masses import find_masses, nearest
from tableleak.schema import Column, Kind, Role, Table
from tableleak.schema.types import NumberType
from tableleak.spelling.cells import FEWEST
from tableleak.spelling.numbers import EXACT_BELOW, as_floats, from_floats
from tableleak.spelling.precision import Precision


class Steps:
    """The pairs of rows that follow each other in a history, by `times` or in the table."""

    def __init__(self, people: Ints, times: Floats | None = None) -> None:
        self.people, self.counts = people, np.bincount(people)
        order = np.lexsort((np.arange(len(people)) if times is None else times, people))
        is_same = people[order[1:]] == people[order[:-1]]
        self.before, self.after = order[:-1][is_same], order[1:][is_same]
        self.weights = 1 / (self.counts[people[self.after]] - 1)
        """A weight for each pair, by which all people count alike."""
        self.firsts = order[np.cumsum(self.counts) - self.counts][people]
        """For each row, the first of its person's."""

    def of(self, values: Floats) -> Floats:
        return np.asarray(values[self.after] - values[self.before])

    def share(self, chosen: Bools) -> float:
        return float(self.weights @ chosen / self.weights.sum())

    def rise(self, values: Floats) -> bool:
        """Tell whether a column often rises within a history, and hardly ever falls."""
        up, down = self.share(self.of(values) > 0), self.share(self.of(values) < 0)
        return down <= SLIPS * up and up * self.weights.sum() >= SUPPORT / 2


class Follower(Struct, frozen=True):
    """A column that rises in a history.

    With a `slope`, it is its first value plus so much for each unit of the clock, as an age is, or
    for each row if it `counts`. A lone row then holds the first value. Without one, it is sorted.
    """

    name: str
    slope: float | None = None
    counts: bool = False
    precision: Precision = Precision()
    limits: tuple[float, float] = (0.0, 0.0)


class Clock(Struct, frozen=True):
    """The column that orders a history."""

    name: str
    precision: Precision
    limits: tuple[float, float]
    ticks: tuple[float, ...] = ()
    """The values that the clock takes, if they are listed: a scale, or the days of a calendar."""
    is_daily: bool = False
    """Whether ticks are days, to which each row adds a time of day of its own."""
    least: float = 0.0
    """The least step, in ticks."""
    is_regular: bool = False
    """Whether every step is the least."""
    helpers: tuple[str, ...] = ()
    """The columns of a history's first time, of its last, and of each row's step."""
    followers: tuple[Follower, ...] = ()
    dates: tuple[tuple[str, bool, float, float], ...] = ()
    """Other dates, which keep their distance from the clock: whether in days, and their limits."""

    @property
    def constants(self) -> tuple[str, ...]:
        return *self.helpers[:2], *(f.name for f in self.followers if f.slope is not None)

    @property
    def names(self) -> tuple[str, ...]:
        return self.name, *(follower.name for follower in self.followers)

    def count(self, values: Floats) -> Floats:
        """Return values of the clock in ticks."""
        if not self.ticks:
            return self.precision.steps(values)
        at = nearest(np.array(self.ticks), whole_days(values) if self.is_daily else values)
        return np.where(np.isnan(values), np.nan, at)

    def wind(self, rows: pd.DataFrame, person: Ints) -> pd.DataFrame:
        """Return rows, which stand together by person, with times that run from first to last."""
        old, place = as_floats(rows[self.name]), rows.groupby(person).cumcount().to_numpy()
        steps = np.bincount(person)[person] - 1
        low, high = self.count(np.array(self.limits))
        first, last = (
            np.nan_to_num(self.count(as_floats(rows[n])), nan=low) for n in self.helpers[:2]
        )
        spare = (last - first - self.least * steps).clip(0) * (steps > 0) * (not self.is_regular)
        first = np.minimum(first, high - spare - self.least * steps).clip(low)
        pace = pd.Series(
            (np.nan_to_num(as_floats(rows[self.helpers[2]])) - self.least).clip(1e-9) * (place > 0)
        )
        gone = (pace.groupby(person).cumsum() / pace.groupby(person).transform("sum")).fillna(0)
        ticks = np.minimum(first + self.least * place + spare * gone.to_numpy(), high)
        if self.ticks:
            new = np.take(self.ticks, np.rint(ticks).astype(np.int64))
            new += np.nan_to_num(old - whole_days(old)) * self.is_daily
        else:
            new = self.precision.values(ticks)
        new = new[np.lexsort((new, person))].clip(*self.limits)
        elapsed = new - new[np.arange(len(new)) - place]
        moved = {self.name: np.where(np.isnan(old), np.nan, new)}
        for name, is_whole, earliest, latest in self.dates:
            shift = whole_days(new) - whole_days(old) if is_whole else new - old
            moved[name] = (as_floats(rows[name]) + np.nan_to_num(shift)).clip(earliest, latest)
        for each in self.followers:
            own = as_floats(rows[each.name]).copy()
            if each.slope is None:
                known = ~np.isnan(own)
                own[known] = own[known][np.lexsort((own[known], person[known]))]
            else:
                own += each.slope * (place if each.counts else elapsed)
                own = each.precision.nearest(own).clip(*each.limits)
            moved[each.name] = own
        return rows.assign(**{n: from_floats(x, rows[n].dtype) for n, x in moved.items()})


def find_clock(table: Table, names: Sequence[str], steps: Steps) -> tuple[Table, Clock | None]:
    """Return the table with the helpers of its clock, which is one of some varying columns."""
    values = {name: as_floats(table.frame[name]) for name in names}
    values = {n: x for n, x in values.items() if 0 < np.nanmax(np.abs(x), initial=0) < EXACT_BELOW}
    dates = [name for name in values if table.kinds[name] is Kind.DATE]
    if (name := _choose(values, dates, steps)) is None:
        return table, None
    column, times = table.frame[name], values.pop(name)
    steps = Steps(steps.people, times)
    clock = _measured(name, column, steps)
    pace = np.full(len(times), np.nan)
    pace[steps.before] = pace[steps.after] = steps.of(clock.count(times))
    pace[np.isnan(pace)] = np.nanmedian(pace)
    ends = (column.groupby(steps.people).transform(end) for end in ("min", "max"))
    helpers = []
    for suffix, cells in zip(("first", "last", "step"), (*ends, pd.Series(pace)), strict=True):
        fitted = NumberType() if suffix == "step" else table.columns[name].type
        table, helper = table.with_column(Column(f"{name} ({suffix})", fitted, Role.MEASURE), cells)
        helpers.append(helper)
    rising = (n for n, own in values.items() if n not in dates and steps.rise(own))
    followers = tuple(_follower(n, values[n], times, steps) for n in rising)
    starts = {
        each.name: table.frame[each.name].take(steps.firsts).set_axis(table.frame.index)
        for each in followers
        if each.slope is not None
    }
    shifted = tuple(
        (n, not (own > whole_days(own)).any(), *_limits(own))
        for n, own in values.items()
        if n in dates and name in dates
    )
    clock = structs.replace(clock, helpers=tuple(helpers), followers=followers, dates=shifted)
    return replace(table, frame=table.frame.assign(**starts)), clock


def _choose(values: Columns, dates: Sequence[str], steps: Steps) -> str | None:
    """Return a date, a number that rises down each person's rows, or one that nobody has twice."""
    ranks = {}
    for name, own in values.items():
        rises, paces = steps.rise(own), steps.of(own)
        is_filled = np.isnan(own).mean() <= 0.1 and not np.isnan(paces).all()
        if is_filled and (name in dates or rises or _never_repeats(own, steps)):
            stalls, counts = steps.share(paces == 0) > 0.5, bool(np.ptp(paces) == 0)
            # Of dates the earliest leads, and of numbers the one that people begin most alike in.
            starts = np.nanmean(own) if name in dates else len(np.unique(own[steps.firsts]))
            ranks[name] = name not in dates, not rises, stalls, counts, starts
    return min(ranks, key=ranks.__getitem__, default=None)


def _measured(name: str, column: pd.Series, steps: Steps) -> Clock:
    """Return a column as a clock: the values that it takes, and the steps that it makes."""
    times = as_floats(column)
    clock = Clock(name, Precision.of(times), _limits(times))
    if column.dtype.kind != "M":
        once = pd.DataFrame({"person": steps.people, "time": times}).drop_duplicates()
        masses = find_masses(once["time"].to_numpy(), clock.precision, FEWEST)
        clock = structs.replace(clock, ticks=tuple(masses.values.tolist()) * masses.is_whole)
    elif steps.share(steps.of(whole_days(times)) > 0) > 0.5:
        days = DayAndTime(column).calendar * float(DAY)
        clock = structs.replace(clock, ticks=tuple(days.tolist()), is_daily=True)
    paces = steps.of(clock.count(times))
    usual = float(np.nanmedian(paces))
    if steps.share(np.abs(paces - usual) > 1e-6) <= SLIPS:
        return structs.replace(clock, least=usual, is_regular=True)
    is_strict = steps.share(paces == 0) <= SLIPS and (clock.ticks or clock.precision.exact)
    return structs.replace(clock, least=float(bool(is_strict)))


def _limits(values: Floats) -> tuple[float, float]:
    return float(np.nanmin(values)), float(np.nanmax(values))


def _never_repeats(values: Floats, steps: Steps) -> bool:
    """Tell whether no person has a value twice, though chance would often bring that about."""
    shares = pd.Series(values).value_counts(normalize=True).to_numpy()
    chance = (shares @ shares) * len(steps.after)
    return bool(chance >= 2 * SUPPORT + 30 * (Steps(steps.people, values).of(values) == 0).sum())


def _follower(name: str, values: Floats, times: Floats, steps: Steps) -> Follower:
    grid, rises = Precision.of(values), steps.of(values)
    gone = values - values[steps.firsts]
    if steps.share(rises != np.nanmedian(rises)) <= SLIPS:
        return Follower(name, float(np.nanmedian(rises)), True, grid, _limits(values))
    elapsed = times - times[steps.firsts]
    known = ~np.isnan(gone + elapsed)
    slope = float(gone[known] @ elapsed[known] / (elapsed[known] @ elapsed[known] + 1e-300))
    near = np.abs(gone - slope * elapsed)[steps.after] <= 1.001 * step(grid) + 1e-6 * np.nanstd(
        values
    )
    if steps.share(near) >= 1 - 2 * SLIPS and steps.share(rises > 0) > 0.2:
        return Follower(name, slope, False, grid, _limits(values))
    return Follower(name)
