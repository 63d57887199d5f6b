"""Whole people: each is summed up in one row, so that histories and ties across tables show."""

from collections.abc import Collection, Iterator, Mapping
from dataclasses import replace

import numpy as np
import pandas as pd

from tableleak.arrays import Floats, Ints
from tableleak.quality import damage, learning
from tableleak.quality.pairs import Pair
from tableleak.quality.result import Measure, Quality
from tableleak.schema.histories import Signs, is_constant, time_columns

Summaries = dict[str, Pair]
"""Columns with a row for each person, on the real side and on the other."""

_MOST_PEOPLE, _WORST = 20_000, 10


def summaries(
    pairs: Mapping[str, Pair],
    dates: Collection[str],
    people: tuple[Ints, Ints],
    counts: tuple[int, int],
) -> Summaries:
    """Sum up one table's rows, which are in filed order. `counts` has each side's people."""
    signs = {name: Signs.of(own.real, people[0]) for name, own in pairs.items()}
    varying = {name: own for name, own in signs.items() if not is_constant(own)}
    times = time_columns({n: own for n, own in varying.items() if pairs[n].is_ordered}, dates)
    sides = []
    for at, (person, count) in enumerate(zip(people, counts, strict=True)):
        rows = pd.DataFrame({n: (x.real, x.other)[at] for n, x in pairs.items()}, index=person)
        rows = rows.sort_values(times[0], kind="stable") if times else rows
        found = {("rows", True): np.bincount(person, minlength=count) * 1.0}
        for name, pair in pairs.items():
            for title, is_ordered, own in _parts(rows[name], pair.is_ordered, name in varying):
                found[name + title, is_ordered] = own.reindex(range(count)).to_numpy(float)
        sides.append(found)
    return {key[0]: Pair(sides[0][key], sides[1][key], key[1]) for key in sides[0]}


def _parts(
    cells: pd.Series, is_ordered: bool, varies: bool
) -> Iterator[tuple[str, bool, pd.Series]]:
    """Yield what sums up a column for each person, with a title and whether it is ordered."""
    own = cells.groupby(level=0)
    if not varies:
        yield "", is_ordered, own.first()
        yield " (values of a person)", True, own.nunique()
    elif is_ordered:
        yield " (a person's mean)", True, own.mean()
        yield " (change from row to row)", True, own.diff().abs().groupby(level=0).mean()
        yield " (change from first to last)", True, own.last() - own.first()
    else:
        yield " (first)", False, own.first()
        yield " (last)", False, own.last()
        yield " (repeats)", True, own.count() - own.nunique()
        yield " (rows with the commonest)", True, (cells == 0).groupby(level=0).sum()


def with_people(
    quality: Quality, ours: Summaries, real: Summaries | None, rng: np.random.Generator
) -> Quality:
    """Return a quality with how far a release's people are from real ones.

    `real` has the training people in the release's place. Without it, they are the real side.
    """
    # A summary that is the same for everybody would only crowd out the others.
    ours = {name: own for name, own in ours.items() if _varies(np.append(own.real, own.other))}
    if not ours:
        return quality
    ours, real = _sampled(ours, rng), real and _sampled({name: real[name] for name in ours}, rng)
    first = next(iter(ours.values()))
    sizes = [len(first.real), len(first.other)] if real else [len(first.other)]
    columns, pairs = damage.by_column(ours, real or {}, sizes, rng)
    quality = replace(quality, people=damage.worst_first([*columns[:_WORST], *pairs]))
    if not real:
        return quality
    found = replace(_detection(ours), real=_detection(real).value)
    return replace(quality, measures={**quality, "person_detection": found})


def _varies(values: Floats) -> bool:
    return len(np.unique(values)) > 1


def _sampled(found: Summaries, rng: np.random.Generator) -> Summaries:
    first = next(iter(found.values()))
    real, other = (rng.permutation(len(own))[:_MOST_PEOPLE] for own in (first.real, first.other))
    return {name: Pair(x.real[real], x.other[other], x.is_ordered) for name, x in found.items()}


def _detection(found: Summaries) -> Measure:
    first = next(iter(found.values()))
    people = np.arange(len(first.real)), np.arange(len(first.other))
    return learning.detection([*found.values()], people)
