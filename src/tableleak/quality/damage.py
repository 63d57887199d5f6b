"""Where a table differs from real rows: by column, by pair of columns and by rule."""

from collections.abc import Iterator, Mapping, Sequence
from itertools import combinations

import numpy as np
import pandas as pd
from scipy.special import ndtri

from tableleak.arrays import Floats, Ints
from tableleak.quality.fidelity import binned
from tableleak.quality.pairs import Pair
from tableleak.quality.result import Damage
from tableleak.redraw.exact import find_rules
from tableleak.schema import Role, Tables
from tableleak.spelling.numbers import as_floats

_PAIR_BINS = 5
_PAIRED_COLUMNS, _WORST_PAIRS = 60, 10
_RESAMPLES = 30
_FALSE_FAULTS = 0.05  # of the honest tables have a column past its limit, and as many a pair
_DAY = 86_400

Cells = dict[tuple[str, ...], tuple[Ints, Ints]]


def parts_of_dates(name: str, real: pd.Series, other: pd.Series) -> dict[str, Pair]:
    """Return a column's weekdays and, if either side has any, its times of day."""
    (days, times), (other_days, other_times) = (
        np.divmod(as_floats(x), _DAY) for x in (real, other)
    )
    parts = {f"{name} (weekday)": Pair(days % 7, other_days % 7, False)}
    if (times > 0).any() or (other_times > 0).any():
        parts[f"{name} (time of day)"] = Pair(times // 10_800, other_times // 10_800, False)
    return parts


def _cells(pairs: Mapping[str, Pair]) -> Cells:
    """Return both sides' cells in each column, and in each pair of them."""
    found: Cells = {(name,): binned(own) for name, own in pairs.items()}
    coarse = {n: binned(pairs[n], _PAIR_BINS, 2 * _PAIR_BINS) for n in [*pairs][:_PAIRED_COLUMNS]}
    for names in combinations(coarse, 2):
        real, other = (
            a * 4 * _PAIR_BINS + b for a, b in zip(coarse[names[0]], coarse[names[1]], strict=True)
        )
        found[names] = real, other
    return found


def _shares(real: Ints, other: Ints) -> tuple[Floats, Floats]:
    size = max(real.max(), other.max()) + 1
    return np.bincount(real, minlength=size) / len(real), np.bincount(other, minlength=size) / len(
        other
    )


def _distance(first: Floats, second: Floats) -> Floats:
    """Return the share of the rows that would have to change cells for two tables to agree."""
    return np.asarray(np.abs(first - second).sum(axis=-1) / 2)


def by_column(
    ours: Mapping[str, Pair],
    real: Mapping[str, Pair],
    sizes: Sequence[int],
    rng: np.random.Generator,
) -> tuple[list[Damage], list[Damage]]:
    """Return all columns and the worst pairs, from the most damaged down.

    `real` has real rows in the release's place, and `sizes` the people of the sides to resample.
    """
    found: dict[int, list[Damage]] = {1: [], 2: []}
    real = {n: real.get(n, Pair(own.real, own.real, own.is_ordered)) for n, own in ours.items()}
    cells, baseline = _cells(ours), _cells(real)
    tests = np.bincount([len(names) for names in cells])
    for names, own in cells.items():
        honest = _shares(*baseline[names])
        shares = (honest[0] + honest[1])[honest[0] + honest[1] > 0] / 2
        samples = [rng.multinomial(size, shares, _RESAMPLES) / size for size in sizes]
        chance = _distance(samples[0], samples[-1] if len(samples) > 1 else shares)
        limit = chance.mean() - ndtri(_FALSE_FAULTS / tests[len(names)]) * chance.std()
        figures = _distance(*_shares(*own)), _distance(*honest), limit
        kind = "column" if len(names) == 1 else "pair"
        found[len(names)].append(Damage(kind, [*names], *map(float, figures)))
    columns, pairs = (worst_first(own) for own in found.values())
    return columns, pairs[:_WORST_PAIRS]


def means(pairs: Mapping[str, Pair], sizes: Sequence[int]) -> list[Damage]:
    """Return how far each mean is off, in real standard deviations. Bins miss a few wild values."""
    sides = {name: own.standardised() for name, own in pairs.items() if own.is_ordered}
    error, found = float(np.sqrt(sum(1 / size for size in sizes))), []
    for name, (real, other) in sides.items():
        if not (np.isnan(real).all() or np.isnan(other).all()):
            chance = error / float(np.sqrt(np.mean(~np.isnan(real))))
            limit = -float(ndtri(_FALSE_FAULTS / 2 / len(sides))) * chance
            off = abs(float(np.nanmean(other.clip(-1e6, 1e6))))
            found.append(Damage("mean", [name], off, chance * float(np.sqrt(2 / np.pi)), limit))
    return worst_first(found)


def worst_first(found: Sequence[Damage]) -> list[Damage]:
    return sorted(found, key=lambda own: (-own.shortfall, -own.excess))


class RuleMeter:
    """Finds the training table's rules, and counts the rows of any release that break them."""

    def __init__(self, tables: Tables) -> None:
        self.train = tables["train"].frame
        used = (c.names for c in tables.columns if c.kind.is_compared)
        self.names = {names["synthetic"]: names["train"] for names in used}
        self.keys = {
            c.names["synthetic"]: c.names["train"] for c in tables.columns if c.role is Role.PERSON
        }
        self.book = find_rules(tables["train"]).among(self.names.values())
        self.real = self.book.violations(self.train)

    def measure(self, frame: pd.DataFrame) -> list[Damage]:
        shares = self.book.violations(frame[list(self.names)].rename(columns=self.names))
        found = [(kind, [*names], x, self.real[kind, names]) for (kind, names), x in shares.items()]
        for name, own in self.keys.items():
            misfits = _misfits(self.train[own].dropna(), frame[name].dropna())
            found += [(kind, [own], share, real) for kind, share, real in misfits]
        error = np.sqrt(1 / len(frame) + 1 / len(self.train))
        return worst_first(
            [Damage(*own, own[3] + float(2 * error * np.sqrt(own[3]))) for own in found]
        )


def _misfits(real: pd.Series, made: pd.Series) -> Iterator[tuple[str, float, float]]:
    """Yield the shares of made-up identifiers that would not fit their column, and of real ones."""
    if len(real) < 2 or made.empty:
        return

    def unlike(cells: pd.Series, known: pd.Series) -> float:
        signs = [own.str.replace(r"[^\W_]+", "", regex=True) for own in (cells, known)]
        lengths = known.str.len()
        # Plain numbers of several lengths are stored as integers, which hold nine digits.
        is_integer = lengths.nunique() > 1 and known.str.fullmatch(r"0|[1-9]\d*").all()
        longest = max(lengths.max(), 9) if is_integer else lengths.max()
        fits = signs[0].isin(signs[1]) & cells.str.len().between(lengths.min(), longest)
        return float(1 - fits.mean())

    yield "form of identifiers", unlike(made, real), unlike(real[::2], real[1::2])
    if real.is_unique:
        yield "unique identifiers", float(made.duplicated().mean()), 0.0
