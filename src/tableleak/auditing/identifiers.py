"""Which columns hold values that could give a person away, and which only number the rows."""

from collections.abc import Iterator, Sequence

import numpy as np
import pandas as pd
from scipy import special

from tableleak.arrays import Ints
from tableleak.auditing.disguises import Disguised
from tableleak.auditing.matching import Matches
from tableleak.auditing.values import loose_text, match_values, released_cells
from tableleak.schema import Column, Kind, LeftOut, Tables
from tableleak.schema.counters import counts_rows, serial_numbers
from tableleak.schema.features import people
from tableleak.spelling.cells import Cells, is_filler

_REAL = ("train", "holdout")
_INTERLEAVED = 0.05  # of the holdout's numbers; with more among the training ones, it shows chance
_AVOIDS_GAPS = 0.01  # the level at which a release's numbers are too seldom in the gaps for chance
_SPARSE = 0.05  # of a range; where fewer numbers are real, made-up ones would hardly ever hit them
_FULL, _ENOUGH_NUMBERS = 0.9, 50  # a fuller range has too few gaps to test, as do fewer numbers
_SHARED = 0.2  # of the holdout's values; more on both sides are the same people, and not slips
_FEWEST_WORDS = 3  # among a column's numbers; fewer are typing errors, and no way of naming rows
_OWN_LABELS, _MANY_LABELS = 0.5, 50  # with so many labels for each row, and in all, one names a row
_OWN_NUMBERS, _MANY_NUMBERS = 0.9, 12  # the same for whole numbers, which differ more by nature
_LONG_NUMBER = 1e3  # smaller ones are counts, which any release hits


def row_counters(tables: Tables) -> set[str]:
    """Return the identifiers whose values in the release are made-up numbers, which cannot leak.

    The values decide this. No role that the user declares makes a column exempt.
    """
    return {c.name for c in tables.columns if c.kind is Kind.IDENTIFIER and _is_made_up(tables, c)}


def _is_made_up(tables: Tables, column: Column) -> bool:
    """Tell whether the release counts its rows, or draws numbers from the training rows' range.

    Where numbers were handed out in order and the holdout's come later, the holdout cannot show
    how often a made-up number is right. The gaps between the training numbers show it instead.
    """
    train, holdout, release = (_cells(tables, column, r) for r in (*_REAL, "synthetic"))
    if counts_rows(Cells(release)):
        return True
    ours, made = np.unique(serial_numbers(Cells(train))), serial_numbers(Cells(release), 0)
    theirs = serial_numbers(Cells(holdout), 0) if len(holdout) else ours[:0]
    if len(ours) < 2 or ((ours[0] < theirs) & (theirs < ours[-1])).sum() > _INTERLEAVED * len(
        theirs
    ):
        return False
    step = np.gcd.reduce(np.concatenate([ours, theirs]) - ours[0])
    inside = np.unique(made[(ours[0] <= made) & (made <= ours[-1])])
    density = len(ours) / (np.ptp(ours) // step + 1)
    avoids_gaps = (
        special.bdtrc(np.isin(inside, ours).sum() - 1, len(inside), density) <= _AVOIDS_GAPS
    )
    if avoids_gaps or density <= _SPARSE:
        return False
    # With hardly a gap to go by, numbers must start as anybody's would, or rise down the release.
    rises = len(made) > 2 and (np.diff(made) > 0).all()
    return bool(ours[0] <= 1 or rises or (density < _FULL and len(inside) >= _ENOUGH_NUMBERS))


def people_on_both_sides(tables: Tables, sides: Sequence[Ints] = ()) -> Iterator[Column]:
    """Yield the identifiers of which many values are in both the training table and the holdout.

    Two lists of training rows may be given as the `sides` in their place.
    """
    for column in tables.schema:
        if column.kind is not Kind.IDENTIFIER or not {*_REAL[: 1 if sides else 2]} <= {
            *column.names
        }:
            continue
        train, named = _cells(tables, column, "train"), people(real_cells(tables, column))
        ours, theirs = [named[rows] for rows in sides] or np.split(named, [len(train)])
        filler = is_filler(np.bincount(ours, minlength=theirs.max() + 1))
        shared = np.isin(theirs, ours) & ~filler[theirs]
        if shared.mean() > _SHARED and not (train.is_unique and counts_rows(Cells(train))):
            yield column


def match_identifiers(tables: Tables, rows: Ints) -> dict[str, Matches]:
    """Look for each column's identifying values in the release, which need not have the column.

    `rows` are the real rows to match, as places in the training table followed by the holdout.
    """
    counters, sought = row_counters(tables), {}
    for column in tables.schema:
        absent = any(role in tables and role not in column.names for role in _REAL)
        if column.left_out is LeftOut.IGNORED or absent:
            continue
        # Real identifiers that the release has replaced by a counter may still stand elsewhere.
        if column.name in counters and counts_rows(Cells(_cells(tables, column, "train"))):
            continue
        # Words among numbers or dates may name their rows. They are counted apart from the
        # numbers, whose chance matches would hide them.
        if has_words := column.strays.get("train", 0) >= _FEWEST_WORDS:
            sought[column.name] = column, True
        if _singles_out(tables, column):
            sought[f"{column.name} (numbers)" if has_words else column.name] = column, False
    numbered = {c.names["synthetic"] for c in tables.columns if c.name in counters}
    if not sought:
        return {}
    elsewhere = loose_text(tables["synthetic"], numbered)
    disguised = Disguised(released_cells(tables["synthetic"], numbered).values())
    return {
        name: match_values(
            real_cells(tables, column, strays).take(rows),
            _cells(tables, column, "synthetic", strays)[: 0 if name in counters else None],
            elsewhere,
            disguised,
            column.kind,
        )
        for name, (column, strays) in sought.items()
    }


def real_cells(tables: Tables, column: Column, strays: bool = False) -> pd.Series:
    """Return a column of the training table followed by the holdout's, or only its stray words."""
    cells: pd.Series = pd.concat([_cells(tables, column, r, strays) for r in _REAL if r in tables])
    return cells


def _cells(tables: Tables, column: Column, role: str, strays: bool = False) -> pd.Series:
    if role not in column.names:
        return pd.Series([], dtype="str")
    table, name = tables[role], column.names[role]
    if strays:
        return table.raw[name].astype("str").where(table.frame[name].isna())
    return table.frame[name]


def _singles_out(tables: Tables, column: Column) -> bool:
    """Tell whether a value points to one row, as even an amount or a label may."""
    if not column.kind.is_compared or column.left_out:
        return not column.kind.is_compared
    cells = _cells(tables, column, "train").dropna()
    if column.kind is not Kind.CATEGORY and cells.dtype.kind != "i":
        return False
    counts = cells.value_counts()
    counts = counts[~is_filler(counts.to_numpy())]
    if column.kind is Kind.CATEGORY:
        return bool(len(counts) > max(_MANY_LABELS, _OWN_LABELS * counts.sum()))
    return bool(
        len(counts) > max(_MANY_NUMBERS, _OWN_NUMBERS * counts.sum())
        and np.median(np.abs(counts.index)) >= _LONG_NUMBER
    )
