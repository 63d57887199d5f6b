"""Redraw: replace every row with a new one, drawn from a group of rows like it.

It reads only the table that it repairs. Numbers are drawn as normal scores, from the mean and the
covariance of the group, and come back through a smoothed quantile function. Labels are drawn by
their shares in the group, and rare ones never. Identifiers and free text are made up.
"""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from tableleak.arrays import Bools, Floats, Ints
from tableleak.defenses.notes import Event, Note
from tableleak.defenses.protocol import Change
from tableleak.defenses.redraw.identifiers import fresh_identifiers
from tableleak.defenses.redraw.labels import Labels
from tableleak.defenses.redraw.marginals import Marginal
from tableleak.defenses.redraw.neighbourhoods import Neighbourhoods
from tableleak.defenses.redraw.quantities import DayAndTime, LongNumber, quantity
from tableleak.defenses.redraw.rules import Ordering, find_lookups, find_orderings, keep_orderings
from tableleak.defenses.redraw.scores import match_moments, normal_scores, relevance
from tableleak.errors import InputError
from tableleak.schema import Kind, Reading, Role, Table, load_table
from tableleak.schema.types import DateType, NumberType
from tableleak.seeds import secret_rng
from tableleak.spelling.cells import FEWEST
from tableleak.spelling.precision import Precision

NEIGHBOURS = 30
_ROWS_AN_AXIS = 10
_TIGHT = 0.2  # a column follows another if their gap varies by less than this share of its spread

_Slot = tuple[str, int]  # a column, and the number of one of its parts or else one of these:
_GAP, _BLANK = -1, -2


def redraw(
    table: object,
    *,
    neighbours: int = NEIGHBOURS,
    blur: float = 0.0,
    seed: int | None = None,
    reading: Reading | None = None,
) -> pd.DataFrame:
    """Redraw a table (a path or a data frame) once, and return it in the types that it came in.

    This does not test the result; `tableleak.protect` chooses the strength, and does. Without a
    `seed`, the noise comes from the operating system.
    """
    rng, loaded = secret_rng(seed), load_table(table, "synthetic", reading).without_ignored()
    return loaded.with_values(Redraw(neighbours, blur).apply(loaded, rng).frame, rng).to_pandas()


@dataclass(frozen=True)
class Redraw:
    """Redraw at one strength, as `Redrawer` describes it."""

    neighbours: int = NEIGHBOURS
    blur: float = 0.0

    def apply(self, table: Table, rng: np.random.Generator) -> Change:
        """Draw in random order, or a row's number would tell whom it was drawn from around."""
        redrawer = Redrawer(table, self.neighbours, self.blur, rng)
        drawn = redrawer.draw(rng)
        shuffled = drawn.iloc[rng.permutation(len(drawn))].reset_index(drop=True)
        for name in (n for n, role in redrawer.identifiers.items() if role is Role.ROW_NUMBER):
            shuffled[name] = drawn[name]
        return Change(shuffled, list(redrawer.notes()))

    def __str__(self) -> str:
        return f"{self.neighbours:,} neighbours" + (f", blur {self.blur:g}" if self.blur else "")


class Redrawer:
    """Finds a table's groups of similar rows once, and draws new tables from them.

    Each group has at least `neighbours` rows: more of them hide more, and keep less detail. `blur`,
    from 0 to 1, also loosens the ties between columns within a group. `rng` settles the groups.
    """

    def __init__(
        self,
        table: Table,
        neighbours: int = NEIGHBOURS,
        blur: float = 0.0,
        rng: np.random.Generator | None = None,
    ) -> None:
        if neighbours < 5:
            raise InputError("Redraw needs 5 or more neighbours.")
        if not 0 <= blur <= 1:
            raise InputError("The blur must be from 0 to 1.")
        if len(table) < 5:
            raise InputError(f"{len(table)} rows are too few to redraw. It takes 5 or more.")
        rng = rng or np.random.default_rng(0)
        self.frame, kinds = table.frame.reset_index(drop=True), table.kinds
        codes = {n: pd.factorize(self.frame[n])[0] for n in kinds if kinds[n].is_compared}
        self.pool, self.homes = _without_repeats(list(codes.values()), len(table))
        self.size = neighbours
        self.common = max(FEWEST, min(neighbours // 20, len(self.pool) // 50))

        ordered = {n: t for n, t in table.types.items() if isinstance(t, NumberType | DateType)}
        self.identifiers = {n: c.role for n, c in table.columns.items() if c.role.is_made_up}
        self.quantities = {n: quantity(self.frame[n], fitted) for n, fitted in ordered.items()}
        self.labels = {
            name: Labels(self.frame[name], self.pool, self.common, kinds[name] is Kind.TEXT)
            for name in kinds
            if name not in ordered and name not in self.identifiers
        }
        self.parts = {n: [self._smooth(*p) for p in q.parts] for n, q in self.quantities.items()}
        self.orderings = [rule for dates in (False, True) for rule in self._orderings(dates)]
        self.gaps = self._gaps()
        keys = {n: each.keys[self.pool] for n, each in self.labels.items() if n in codes}
        self.lookups = find_lookups(keys, {n: each[self.pool] + 1 for n, each in codes.items()})
        blanks = {name: self.frame[name].isna().to_numpy() for name in [*ordered, *self.labels]}
        self.blanks = {name: int(blank.sum()) for name, blank in blanks.items() if blank.any()}

        scores: dict[_Slot, Floats] = {}
        for name, each in self.quantities.items():
            for i, (part, _) in enumerate(each.parts):
                scores[name, i] = normal_scores(part[self.pool])
        scores |= {
            (rule.upper, _GAP): normal_scores(self._gap(rule)[self.pool]) for rule in self.gaps
        }
        scores |= {(name, _BLANK): 2.0 * blanks[name][self.pool] for name in self.blanks}
        self.slots = list(scores)
        self.scores = self._stack(list(scores.values()), np.float32)
        self.codes = self._stack([x.codes[self.pool] for x in self.labels.values()], np.int32)
        self.blur = blur * np.array([s[1] != _BLANK for s in scores] + [1.0] * len(self.labels))
        self.axes = {name: each.axes(rng) for name, each in self.labels.items()}
        owners = [slot[0] for slot in self.slots] + [n for n, a in self.axes.items() for _ in a.T]
        points = np.hstack([np.nan_to_num(self.scores), self._places(self.codes.T, len(self.pool))])
        self.groups = Neighbourhoods(points * relevance(points, owners), neighbours, rng)
        # With few rows a column, an exact covariance would itself tell who is in the table.
        self.matches_moments = not blur and len(self.pool) >= _ROWS_AN_AXIS * len(owners)

    def _places(self, codes: Iterable[Ints], rows: int) -> Floats:
        places = (axes[each] for axes, each in zip(self.axes.values(), codes, strict=True))
        return np.hstack([np.empty((rows, 0), np.float32), *places])

    def _stack(self, columns: list[Any], dtype: type) -> Any:
        return np.array(columns, dtype).reshape(len(columns), len(self.pool)).T.copy()

    def _smooth(self, values: Floats, precision: Precision) -> Marginal:
        return Marginal(values, values[self.pool], precision, self.size, self.common)

    def _orderings(self, dates: bool) -> list[Ordering]:
        alike = {n: q for n, q in self.quantities.items() if isinstance(q, DayAndTime) == dates}
        return find_orderings(
            {n: q.values for n, q in alike.items() if not isinstance(q, LongNumber)}
        )

    def _gap(self, rule: Ordering) -> Floats:
        lower, upper = (self.quantities[name].values for name in (rule.lower, rule.upper))
        return upper - lower

    def _gaps(self) -> dict[Ordering, Marginal]:
        """Orderings so tight that the gap is what matters, as the length of a taxi ride does."""
        tightest: dict[str, Ordering] = {}
        for rule in sorted(self.orderings, key=lambda rule: -float(np.nanstd(self._gap(rule)))):
            upper = self.quantities[rule.upper]
            is_free = isinstance(upper, DayAndTime) or not len(self.parts[rule.upper][0].masses)
            if np.nanstd(self._gap(rule)) <= is_free * _TIGHT * np.nanstd(upper.values):
                tightest[rule.upper] = rule
        gaps = {}
        for rule in (rule for rule in self.orderings if rule in tightest.values()):
            gap = self.quantities[rule.upper].precision.nearest(self._gap(rule))
            gaps[rule] = self._smooth(gap, Precision.of(gap))
        return gaps

    def draw(self, rng: np.random.Generator) -> pd.DataFrame:
        """A new table, typed like `table.frame`. Row i is drawn from around row i."""
        drawn, codes = self.groups.draw(self.homes, self.scores, self.codes, self.blur, rng)
        if self.matches_moments:
            new, old = (
                self._places(each.T, len(drawn)) for each in (codes, self.codes[self.homes])
            )
            drawn = match_moments(drawn, new, self.scores[self.homes], old)
        # All columns break ties alike, so those that agree go on agreeing.
        ties = 1e-9 * rng.random(len(self.frame))
        scores = dict(zip(self.slots, drawn.T + ties, strict=True))
        labels = {
            name: each.balance(
                codes[:, j], self._filled(name, scores), partial(self._again, j, rng), rng
            )
            for j, (name, each) in enumerate(self.labels.items())
        }

        def blanked() -> dict[str, Ints]:
            return {n: np.where(self._filled(n, scores), each, -1) for n, each in labels.items()}

        # A cell that a label settles is first ranked where it belongs, which keeps the shares.
        for name, rows, like in self._settled(blanked()):
            for column, slot in enumerate(self.slots):
                if slot[0] == name:
                    own = np.nan_to_num(self.scores[:, column])
                    beyond = 1.0 * (own[like] == own.max()) - (own[like] == own.min())
                    scores[slot][rows] = own[like] + 10 * beyond + ties[rows]
        labels, numbers = blanked(), self._numbers(scores, rng)
        for name, rows, like in self._settled(labels):
            if name in labels:
                labels[name][rows] = self.labels[name].codes[self.pool[like]]
            else:
                numbers[name][rows] = self.quantities[name].values[self.pool[like]]
        keep_orderings(numbers, self.orderings, rng)

        columns = {name: self.quantities[name].typed(values) for name, values in numbers.items()}
        columns |= {name: self.labels[name].typed(each, rng) for name, each in labels.items()}
        for name, role in self.identifiers.items():
            columns[name] = fresh_identifiers(self.frame[name], rng, role=role)
        return pd.DataFrame({name: columns[name] for name in self.frame.columns}, copy=False)

    def notes(self) -> Iterator[Note]:
        """Yield what a draw does not keep."""
        for name, role in self.identifiers.items():
            yield Note(
                Event.NEW_IDENTIFIERS if role is Role.PERSON else Event.NEW_ROW_NUMBERS, name
            )
        for name, labels in self.labels.items():
            if labels.maker:
                yield Note(Event.NEW_LABELS if labels.maker.unique else Event.NEW_TEXT, name)
            elif labels.rare:
                yield Note(Event.LABELS_LOST, name, labels.rare)
        for name, parts in self.parts.items():
            if parts[0].is_empty and (count := int(self.frame[name].count())):
                yield Note(Event.COLUMN_BLANKED, name, count)

    def _again(self, column: int, rng: np.random.Generator, rows: Ints) -> Ints:
        """A second draw of one column of labels, for some rows."""
        alone = self.scores[:, :0].copy(), self.codes[:, [column]].copy(), np.zeros(1)
        return self.groups.draw(self.homes[rows], *alone, rng)[1][:, 0]

    def _filled(self, name: str, scores: dict[_Slot, Floats]) -> Bools:
        filled = np.ones(len(self.frame), bool)
        if name in self.blanks:
            filled[np.argsort(-scores[name, _BLANK])[: self.blanks[name]]] = False
        return filled

    def _settled(self, labels: dict[str, Ints]) -> Iterator[tuple[str, Bools, Ints]]:
        """For each lookup: its column, the new rows that it settles, and pool rows like them."""
        for key, name, rows in self.lookups:
            # Made-up labels and blanks settle nothing.
            like = np.append(rows, [-1, -1])[labels[key]]
            yield name, like >= 0, like[like >= 0]

    def _numbers(self, scores: dict[_Slot, Floats], rng: np.random.Generator) -> dict[str, Floats]:
        """Each column's smoothed values, dealt to the rows in the order of their scores."""
        offsets = rng.random(len(self.frame))
        filled = {name: self._filled(name, scores) for name in self.quantities}

        def deal(marginal: Marginal, slot: _Slot, where: Bools) -> Floats:
            values, rows = np.full(len(where), np.nan), np.flatnonzero(where)
            values[rows[np.argsort(scores[slot][rows])]] = marginal.sample(len(rows), offsets)
            return values

        numbers = {}
        for name, marginals in self.parts.items():
            parts = [deal(each, (name, i), filled[name]) for i, each in enumerate(marginals)]
            numbers[name] = self.quantities[name].join(parts)
        for (lower, upper, _), marginal in self.gaps.items():
            total = numbers[lower] + deal(marginal, (upper, _GAP), filled[lower] & filled[upper])
            real = self.quantities[upper].values
            fits = (total >= np.nanmin(real)) & (total <= np.nanmax(real))
            numbers[upper][fits] = self.quantities[upper].precision.nearest(total[fits])
        return numbers


def _without_repeats(columns: list[Ints], rows: int) -> tuple[Ints, Ints]:
    """The rows that count, and each row's place among them.

    A row that a generator repeats must not pass for a crowd, so it counts once. In a table so
    coarse that chance explains the repeat, every copy counts.
    """
    kind = np.zeros(rows, np.int64)
    for codes in columns:
        kind = pd.factorize(kind * (codes.max() + 2) + codes + 1)[0]
    first = np.unique(kind, return_index=True)[1]
    expected = np.full(len(first), float(len(first)))
    for codes in columns:
        expected *= np.bincount(codes[first] + 1)[codes[first] + 1] / len(first)
    stands_for = np.where(expected[kind] < 0.05, first[kind], np.arange(rows))
    return np.unique(stands_for, return_inverse=True)
