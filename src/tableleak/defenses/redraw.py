"""Redraw: replace every row with a new one, drawn from a group of rows like it.

It reads only the table that it repairs. Numbers are drawn as normal scores, from the mean and the
covariance of the group, and come back through a smoothed quantile function. Labels are drawn by
their shares in the group, and rare ones never. Identifiers and free text are made up.
"""

import numpy as np
import pandas as pd
from scipy.special import ndtri

from tableleak.arrays import Bools, Floats, Ints
from tableleak.defenses.identifiers import fresh_identifiers
from tableleak.defenses.labels import Labels
from tableleak.defenses.marginals import FEWEST, Grid, Marginal
from tableleak.defenses.neighbourhoods import Neighbourhoods
from tableleak.defenses.quantities import LongNumber, Moment, quantity
from tableleak.defenses.rules import Ordering, find_lookups, find_orderings, keep_orderings
from tableleak.errors import InputError
from tableleak.tables import Kind, Table

NEIGHBOURS = 30
_TIGHT = 0.2  # a column follows another if their gap varies by less than this share of its spread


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
        self.common = max(FEWEST, min(neighbours // 8, len(self.pool) // 50))

        ordered = [n for n in kinds if kinds[n] in (Kind.NUMBER, Kind.DATE)]
        self.identifiers = [n for n in kinds if kinds[n] is Kind.IDENTIFIER]
        self.quantities = {name: quantity(self.frame[name]) for name in ordered}
        self.labels = {
            name: Labels(self.frame[name], self.pool, self.common, kinds[name] is Kind.TEXT)
            for name in kinds
            if kinds[name] in (Kind.CATEGORY, Kind.TEXT)
        }
        self.parts = {n: [self._smooth(p) for p in q.parts] for n, q in self.quantities.items()}
        self.orderings = [rule for dates in (False, True) for rule in self._orderings(dates)]
        self.gaps = self._gaps()
        keys = {n: labels.keys for n, labels in self.labels.items() if n in codes}
        self.lookups = find_lookups(keys, {name: each + 1 for name, each in codes.items()})
        blanks = {name: self.frame[name].isna().to_numpy() for name in [*ordered, *self.labels]}
        self.blanks = {name: int(blank.sum()) for name, blank in blanks.items() if blank.any()}

        # The columns of `scores`, in the order in which `draw` takes them.
        values = [part for q in self.quantities.values() for part in q.parts]
        values += [self._gap(rule) for rule in self.gaps]
        columns = [_normal_scores(part[self.pool]) for part in values]
        columns += [2.0 * blanks[name][self.pool] for name in self.blanks]
        self.scores = _stack(columns, len(self.pool), np.float32)
        self.codes = _stack(
            [x.codes[self.pool] for x in self.labels.values()], len(self.pool), np.int32
        )
        self.blur = np.repeat([blur, 0.0, blur], [len(values), len(self.blanks), len(self.labels)])
        places = [
            np.nan_to_num(self.scores),
            *(x.places(rng)[self.pool] for x in self.labels.values()),
        ]
        self.groups = Neighbourhoods(np.hstack(places), neighbours, rng)

    def _smooth(self, values: Floats) -> Marginal:
        return Marginal(values, values[self.pool], self.size, self.common)

    def _orderings(self, dates: bool) -> list[Ordering]:
        alike = {n: q for n, q in self.quantities.items() if isinstance(q, Moment) == dates}
        return find_orderings(
            {n: q.values for n, q in alike.items() if not isinstance(q, LongNumber)}
        )

    def _gap(self, rule: Ordering) -> Floats:
        lower, upper = (self.quantities[name].values for name in (rule.lower, rule.upper))
        return upper - lower

    def _gaps(self) -> dict[Ordering, tuple[Marginal, Grid]]:
        """Orderings so tight that the gap is what matters, as the length of a taxi ride does."""
        tightest: dict[str, Ordering] = {}
        for rule in sorted(self.orderings, key=lambda rule: -float(np.nanstd(self._gap(rule)))):
            upper = self.quantities[rule.upper]
            is_free = isinstance(upper, Moment) or not len(self.parts[rule.upper][0].masses)
            if np.nanstd(self._gap(rule)) <= is_free * _TIGHT * np.nanstd(upper.values):
                tightest[rule.upper] = rule
        gaps = {}
        for rule in (rule for rule in self.orderings if rule in tightest.values()):
            grid = Grid(self.quantities[rule.upper].values)
            gaps[rule] = self._smooth(grid.values(grid.steps(self._gap(rule)))), grid
        return gaps

    def draw(self, rng: np.random.Generator) -> pd.DataFrame:
        """A new table, typed like `table.frame`. Row i is drawn from around row i."""
        rows = len(self.frame)
        scores, codes = self.groups.draw(self.homes, self.scores, self.codes, self.blur, rng)
        # All columns break ties and pick quantiles alike, so those that agree go on agreeing.
        scores += 1e-9 * rng.random((rows, 1))
        offsets = rng.random(rows)
        filled = {name: np.ones(rows, bool) for name in [*self.quantities, *self.labels]}
        for (name, count), score in zip(
            self.blanks.items(), scores.T[scores.shape[1] - len(self.blanks) :], strict=True
        ):
            filled[name][np.argsort(-score)[:count]] = False
        unused = iter(scores.T)

        def by_rank(marginal: Marginal, where: Bools) -> Floats:
            values, chosen = np.full(rows, np.nan), np.flatnonzero(where)
            values[chosen[np.argsort(next(unused)[chosen])]] = marginal.sample(len(chosen), offsets)
            return values

        numbers = {
            name: self.quantities[name].join([by_rank(part, filled[name]) for part in parts])
            for name, parts in self.parts.items()
        }
        for (lower, upper, _), (marginal, grid) in self.gaps.items():
            total = numbers[lower] + by_rank(marginal, filled[lower] & filled[upper])
            real = self.quantities[upper].values
            fits = (total >= np.nanmin(real)) & (total <= np.nanmax(real))
            numbers[upper][fits] = grid.values(grid.steps(total[fits]))
        labels = {
            name: np.where(filled[name], each.complete(drawn, rng), -1)
            for (name, each), drawn in zip(self.labels.items(), codes.T, strict=True)
        }
        self._look_up(labels, numbers)
        keep_orderings(numbers, self.orderings, rng)

        columns = {name: self.quantities[name].typed(values) for name, values in numbers.items()}
        columns |= {name: self.labels[name].typed(each, rng) for name, each in labels.items()}
        columns |= {name: fresh_identifiers(self.frame[name], rng) for name in self.identifiers}
        return pd.DataFrame({name: columns[name] for name in self.frame.columns}, copy=False)

    def _look_up(self, labels: dict[str, Ints], numbers: dict[str, Floats]) -> None:
        for key, name, rows in self.lookups:
            known = (labels[key] >= 0) & (labels[key] != self.labels[key].made_up)
            like = rows[labels[key][known]]
            if name in labels:
                labels[name][known] = self.labels[name].codes[like]
            else:
                numbers[name][known] = self.quantities[name].values[like]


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


def _normal_scores(values: Floats) -> Floats:
    ranks = pd.Series(values).rank()
    scores = pd.Series(ndtri((ranks - 0.5) / max(1, ranks.count())))
    return ((scores - scores.mean()) / max(0.5, scores.std())).to_numpy()


def _stack(columns: list[Floats] | list[Ints], rows: int, dtype: type) -> np.ndarray:
    return np.ascontiguousarray(np.array(columns, dtype).reshape(len(columns), rows).T)
