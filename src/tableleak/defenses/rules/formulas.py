"""Sums, products and ratios that a table's numbers obey.

A sum is a direction in which the rows do not vary, and a product is such a direction among their
logarithms. The rows that lie furthest out are set aside, so that a few slips hide no formula.
"""

from collections.abc import Iterator, Mapping, Sequence

import numpy as np
from msgspec.structs import replace

from tableleak.arrays import Bools, Floats
from tableleak.defenses.rules.base import SLIPS, SUPPORT, Columns, Rule, Settled, in_order
from tableleak.spelling.precision import Precision

_STUDIED = 2_000
_WIDEST = 120
_MOST_TERMS = 30
_TRIMMED = 0.1
_RIDGE = 1e-10
_THIN = 0.01  # the share of its variance that the other columns may leave of a formula's column


class Formula(Rule, frozen=True):
    """`target` is a constant plus weighted columns, or a constant times their powers."""

    target: str
    terms: tuple[tuple[str, float], ...]
    constant: float
    is_product: bool
    precision: Precision
    slack: float
    """How far rounding may take the target from the formula's value."""

    @property
    def names(self) -> tuple[str, ...]:
        return *(name for name, _ in self.terms), self.target

    def value(self, columns: Columns) -> Floats:
        """Return what the target should be, and NaN where the formula gives no number."""
        with np.errstate(all="ignore"):
            if self.is_product:
                value = self.constant * np.prod([columns[n] ** w for n, w in self.terms], axis=0)
            else:
                value = self.constant + np.sum([columns[n] * w for n, w in self.terms], axis=0)
        return np.where(np.isfinite(value), value, np.nan)

    def broken(self, columns: Columns) -> Bools:
        return np.asarray(np.abs(columns[self.target] - self.value(columns)) > self.slack)

    def mend(self, columns: Columns, settled: Settled, rng: np.random.Generator) -> None:
        """Compute the target. Where that is settled, a sum is made up by its last free term."""
        value, own = self.value(columns), columns[self.target]
        rows = ~np.isnan(value + own) & ~settled[self.target]
        own[rows] = self.precision.nearest(value[rows])
        for name, weight in () if self.is_product else reversed(self.terms):
            rows = self.broken(columns) & ~settled[name]
            if abs(weight) == 1 and rows.any():
                grid = Precision.of(columns[name])
                new = columns[name] + (own - self.value(columns)) / weight
                rows &= np.abs(grid.nearest(new) - new) <= self.slack
                columns[name][rows] = grid.nearest(new[rows])
                settled[name][rows] = True


def step(precision: Precision) -> float:
    """Return the distance between a column's neighbouring values."""
    return precision.multiple * 10.0**-precision.decimals if precision.exact else 0.0


def rounding_slack(values: Floats, precision: Precision) -> float:
    """Return how far a value that was computed and then rounded may lie from the exact one."""
    return step(precision) / 2 + 1e-6 * float(np.nanstd(values)) + 1e-12


def find_formulas(
    columns: Columns, grids: Mapping[str, Precision], known: Sequence[Formula] = ()
) -> list[Formula]:
    """Return the `known` formulas and all others among the columns, in an order to apply them."""
    sample = {name: own[:_STUDIED] for name, own in columns.items()}
    found = list(known)
    for is_product in (False, True):
        with np.errstate(all="ignore"):
            space = {
                n: np.log(np.where(x > 0, x, np.nan)) if is_product else x
                for n, x in sample.items()
            }
        for names in _filled_together(space):
            matrix = _central(np.column_stack([space[name] for name in names]))
            alike = [formula.target for formula in found if formula.is_product == is_product]
            free = [at for at, name in enumerate(names) if name not in alike]
            free = [at for at in free if np.ptp(matrix[:, at])]
            for tied in _thin_sets(matrix, free):
                fits = (_fit(at, tied, matrix, names, sample, grids, is_product) for at in tied)
                for formula in sorted(filter(None, fits), key=lambda f: _rank(f, sample)):
                    wider = {f.target: f for f in (*found, _completed(formula, sample))}
                    if len(ordered := in_order(wider)) > len(found):
                        found = ordered
                        free.remove(names.index(formula.target))
                        break
    return found


def _rank(formula: Formula, columns: Columns) -> tuple[bool, float]:
    """Prefer a target that is exact, and then the one that spreads over the most steps."""
    own = columns[formula.target]
    is_loose = formula.slack > rounding_slack(own, formula.precision)
    # Of two times that spread alike, the later follows from the earlier.
    is_last = max(formula.names, key=lambda name: np.nanmean(columns[name])) == formula.target
    steps = float(np.nanstd(own)) / max(step(formula.precision), 1e-9)
    return is_loose, -steps * (1.1 if is_last else 1)


def _filled_together(columns: Columns) -> Iterator[list[str]]:
    """Yield sets of columns that enough rows have in full, until each column has been in one."""
    filled = {n: ~np.isnan(x) for n, x in columns.items() if len(np.unique(x[~np.isnan(x)])) > 2}
    names = sorted(filled, key=lambda name: -filled[name].sum())[:_WIDEST]
    left = list(names)
    for _ in range(SUPPORT):
        if not left:
            return
        chosen, rows = [left[0]], filled[left[0]]
        for name in (name for name in names if name != left[0]):
            both = rows & filled[name]
            if both.sum() >= max(3 * SUPPORT, 3 * len(chosen), filled[left[0]].sum() / 5):
                chosen, rows = [*chosen, name], both
        left = [name for name in left if name not in chosen]
        if len(chosen) > 1:
            yield chosen


def _central(matrix: Floats) -> Floats:
    """Return the full rows but those furthest out, by their own covariance."""
    matrix = matrix[~np.isnan(matrix).any(axis=1)]
    unit = matrix / (np.abs(matrix).max(axis=0) + 1e-300)
    unit = (unit - unit.mean(axis=0)) / (unit.std(axis=0) + 1e-300)
    kept = np.arange(len(unit))
    for _ in range(8):
        centred = unit - unit[kept].mean(axis=0)
        inverse = np.linalg.inv(np.cov(unit[kept].T) + 1e-8 * np.eye(unit.shape[1]))
        distances = ((centred @ inverse) * centred).sum(axis=1)
        kept = np.argsort(distances)[: len(unit) - int(_TRIMMED * len(unit))]
    return matrix[kept]


def _thin_sets(matrix: Floats, free: list[int]) -> Iterator[list[int]]:
    """Yield smallest sets of columns that one of them follows from. `free` may shrink meanwhile."""
    unit = matrix / (np.abs(matrix).max(axis=0) + 1e-300)
    unit = (unit - unit.mean(axis=0)) / (unit.std(axis=0) + 1e-300)
    ties = unit.T @ unit / len(unit) + _RIDGE * np.eye(unit.shape[1])
    seen = set()
    for column in sorted(free, key=lambda at: -np.ptp(matrix[:, at])):
        if column not in free:
            continue
        tied = [column, *(at for at in free if at != column)]
        inverse = np.linalg.inv(ties[np.ix_(tied, tied)])
        limit = 2 / inverse[0, 0] + 100 * _RIDGE
        while limit < 2 * _THIN and len(tied) > 2:
            without = inverse[0, 0] - inverse[0, 1:] ** 2 / np.diag(inverse)[1:]
            if without.max() * limit < 1:
                break
            del tied[1 + int(without.argmax())]
            inverse = np.linalg.inv(ties[np.ix_(tied, tied)])
        if limit < 2 * _THIN and len(tied) <= _MOST_TERMS and frozenset(tied) not in seen:
            seen.add(frozenset(tied))
            yield tied


def _fit(
    at: int,
    tied: list[int],
    matrix: Floats,
    names: list[str],
    columns: Columns,
    grids: Mapping[str, Precision],
    is_product: bool,
) -> Formula | None:
    """Return the formula for one of some tied columns, with the roundest weights that work."""
    target, others = names[at], [other for other in tied if other != at]
    centred = matrix - matrix.mean(axis=0)
    sizes = centred[:, others].std(axis=0)
    weights = np.linalg.lstsq(centred[:, others] / sizes, centred[:, at], rcond=None)[0] / sizes
    own, grid = columns[target], grids[target]
    exact = rounding_slack(own, grid)
    loose = exact + sum(
        abs(w) * step(grids[names[o]]) / 2 for o, w in zip(others, weights, strict=True)
    )
    is_fine = not is_product and bool(loose < np.nanstd(own) / 20)
    for slack in (exact, *[loose] * is_fine):
        for digits in (1, 2) if is_product else (1, 2, 3, 4, 6, 9):
            rounded = np.array([_round(weight, digits) for weight in weights.tolist()])
            rest = float(np.median(matrix[:, at] - matrix[:, others] @ rounded))
            rest = float(np.exp(min(rest, 700))) if is_product else rest
            # The finest term comes last, since it is the first to make up a settled sum.
            terms = sorted(
                zip((names[o] for o in others), rounded.tolist(), strict=True),
                key=lambda term: len(np.unique(columns[term[0]])),
            )
            for constant in (float(is_product), *(_round(rest, n) for n in (1, 2, 3, 4, 6, 12))):
                formula = Formula(target, tuple(terms), constant, is_product, grid, float(slack))
                if _holds(formula if is_product else _completed(formula, columns, 0.8), columns):
                    return formula
    return None


def _round(number: float, digits: int) -> float:
    """Round a number or its reciprocal, whichever comes closer, as for 0.2 and for 1/60."""
    if not number:
        return 0.0
    ways = float(f"{number:.{digits}g}"), 1 / float(f"{1 / number:.{digits}g}")
    return min(ways, key=lambda way: abs(way - number) * (1 if way == ways[0] else 2))


def _holds(formula: Formula, columns: Columns) -> bool:
    """Tell whether a formula holds in nearly all rows, also where its target is unusual."""
    own, broken = columns[formula.target], formula.broken(columns)
    known = ~np.isnan(own + formula.value(columns))
    if known.sum() < SUPPORT or broken.sum() > SLIPS * known.sum():
        return False
    telling = known & (own != np.median(own[known]))
    return bool(telling.sum() >= 2 * SUPPORT and broken[telling].mean() <= 3 * SLIPS)


def _completed(formula: Formula, columns: Columns, least: float = 0.0) -> Formula:
    """Add the terms that are zero in most rows, such as a late fee, to a sum that mostly holds."""
    broken = formula.broken(columns)
    if formula.is_product or not broken.any() or 1 - broken.mean() < least:
        return formula
    rest = columns[formula.target] - formula.value(columns)
    for name, own in columns.items():
        for sign in () if name in formula.names else (1.0, -1.0):
            if (
                ~(np.abs(rest - sign * own) <= formula.slack) & ~np.isnan(rest)
            ).sum() < broken.sum():
                return _completed(replace(formula, terms=((name, sign), *formula.terms)), columns)
    return formula
