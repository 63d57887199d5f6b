"""Columns of the release that line up with the training table's, by place or by row number.

Whoever knows a person's place in the training table could read such a column off the release.
"""

from collections.abc import Collection, Iterator, Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy import special

from tableleak.arrays import Floats, Ints
from tableleak.auditing.findings import SUSPECT, Code, Family, Finding, Tolerance
from tableleak.io.header import INDEX
from tableleak.schema import Table, Tables
from tableleak.schema.column import LeftOut
from tableleak.schema.features import Feature
from tableleak.stats.intervals import Estimate

PLACE = ""
"""The name of the line-ups that need no row numbers."""
_MOST_ROWS = 100_000


class Lineup(NamedTuple):
    """Training rows and synthetic rows, in the order to compare them in."""

    name: str
    train: Ints
    synthetic: Ints


def lineups(tables: Tables, counters: Collection[str]) -> Iterator[Lineup]:
    """Yield the ways of pairing rows: by place, and by each set of row numbers in the release."""
    train, release = tables["train"], tables["synthetic"]
    places = np.arange(len(train))
    yield from (Lineup(PLACE, rows, np.arange(len(release))) for rows in (places, places[::-1]))
    keys = [(INDEX, _index(release), _index(train))]
    for column in tables.schema:
        if column.name in counters or column.left_out is LeftOut.NUMBERS_THE_RELEASE:
            ours = train.frame.get(column.names.get("train"), _index(train))
            keys.append((column.name, release.frame[column.names["synthetic"]], ours))
    for name, theirs, ours in keys:
        if theirs is None:
            continue
        numbers = _numbers(theirs)
        if not (np.diff(numbers) == 1).all():
            yield Lineup(name, places, np.argsort(numbers, kind="stable"))
        if ours is not None:
            _, *rows = np.intersect1d(_numbers(ours), numbers, return_indices=True)
            # An index that is shared only in part numbers a population that both were drawn from.
            is_shared = name != INDEX or len(rows[0]) >= 0.9 * min(len(train), len(release))
            if is_shared and not np.array_equal(rows[0], rows[1]):
                yield Lineup(name, rows[0], rows[1])


def _index(table: Table) -> pd.Series | None:
    """Return a file's saved index, or the one that a data frame would be saved with."""
    if isinstance(table.source, pd.DataFrame) and table.source.index.dtype.kind in "iu":
        return table.source.index.to_series() if len(table.source) == len(table) else None
    return table.saved_index


def _numbers(keys: pd.Series) -> Floats:
    return keys.astype("str").str.extract(r"(\d+)")[0].astype(float).to_numpy()


def order_findings(
    features: Sequence[Feature], pairings: Sequence[Lineup], tolerance: Tolerance
) -> Iterator[Finding]:
    """Yield a finding for each line-up in which some columns rise and fall together.

    Their rows are places in the stacked columns.
    """
    tests = len(features) * len(pairings)
    for name, train, synthetic in pairings:
        found = {}
        for feature in features:
            ours, theirs = (feature.codes[rows[:_MOST_ROWS]] for rows in (train, synthetic))
            share, p = agreement(np.sign(np.diff(ours)), np.sign(np.diff(theirs)))
            if (p := Family.ORDER.adjusted(tests * p)) <= SUSPECT:
                found[feature.name] = p, share
        if found:
            p, share = min(found.values())
            yield Finding(
                Code.ORDER, Estimate(share, share, share), tolerance.tpr, p, name, [*found]
            )


def agreement(ours: Ints, theirs: Ints) -> tuple[float, float]:
    """Return the share of two series of steps that agree at one shift alone, with its p-value.

    Tables that are both sorted, or both follow a pattern, agree at other shifts as well.
    """
    if not (ours.any() and theirs.any()):
        return 0.0, 1.0
    size = 1 << (len(ours) + len(theirs)).bit_length()
    spectrum = np.conj(np.fft.rfft(ours, size)) * np.fft.rfft(theirs, size)
    sums: Floats = np.abs(np.fft.irfft(spectrum, size))
    peak = int(sums.argmax())
    rival = np.delete(sums, np.arange(peak - 1, peak + 2) % size).max(initial=0)
    shift = peak if peak < len(theirs) else peak - size
    ours, theirs = ours[max(0, -shift) :], theirs[max(0, shift) :]
    products = ours[: len(theirs)] * theirs[: len(ours)]
    # Every other step compares rows of its own, so in shuffled rows its sign is a coin's toss.
    tosses = products[::2][products[::2] != 0]
    by_signs = 2 * special.bdtr(min((tosses > 0).sum(), (tosses < 0).sum()), len(tosses), 0.5)
    by_shifts = special.ndtr((rival - sums[peak]) / max(1, np.abs(products).sum()) ** 0.5)
    share = (sums[peak] - rival) / max(1, np.abs(ours[: len(theirs)]).sum())
    return float(share), float(max(by_signs * (2 * size if shift else 2), by_shifts))
