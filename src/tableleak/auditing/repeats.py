"""Training rows that were repeated, as weights or by oversampling, and so are one person each."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pandas as pd
from scipy import special

from tableleak.arrays import Bools, Ints
from tableleak.auditing.findings import Code, Finding
from tableleak.auditing.pool import Pool
from tableleak.schema.features import Feature

_LEVEL = 0.001
_CHANCE = 0.05


def without_repeats(pool: Pool, keys: Ints) -> Pool:
    """Return the pool with each side's equal rows taken once, if the training table repeats rows.

    It does if more rows have all their twins in it than a random split would leave there.
    """
    keys = pd.factorize(keys[pool.rows])[0]
    counts, inside = np.bincount(keys), np.bincount(keys, pool.is_member)
    counts, inside = counts[counts > 1], inside[counts > 1]
    if not (together := inside == counts).any():
        return pool
    share = pool.is_member.mean()
    many = special.bdtrc(together.sum() - 1, len(counts), (share**counts).mean())
    often = len(counts) * share ** counts[together].max()
    if 2 * min(many, often) >= _LEVEL:
        return pool
    return pool.keep(~pd.Index(2 * keys + pool.is_member).duplicated())


def is_repeat(features: Sequence[Feature], keys: Ints, rows: Ints) -> Bools:
    """Mark each row that repeats an earlier one, where its values are too rare to meet by chance.

    This serves where no holdout shows how often different people have equal rows.
    """
    keys = pd.factorize(keys[rows])[0]
    twins = np.bincount(keys)[keys] - 1
    expected = np.full(len(rows), float(len(rows)))
    for codes in (feature.codes[rows] for feature in features):
        expected *= (np.bincount(codes)[codes] - twins) / (len(rows) - twins)
    is_unlikely = special.pdtrc(np.maximum(twins - 1, 0), expected) < _CHANCE
    marked: Bools = is_unlikely & pd.Index(keys).duplicated()
    return marked


def repeats_note(count: int) -> list[Finding]:
    """Return the finding that so many rows were taken for repeats, which is no fault."""
    return [replace(Finding.counting(Code.REPEATS, count), margin=None)] * bool(count)


def with_repeats(sheet: pd.DataFrame, given: Pool, keys: Ints, order: Ints) -> pd.DataFrame:
    """Return row scores in which each repeat has the line of the row that stood for it."""
    rows = given.rows[given.is_member]
    if len(rows) == len(sheet):
        return sheet
    own = keys[np.argsort(order)[sheet["train_row"].to_numpy() - 1]]
    first = ~pd.Index(own).duplicated()
    repeats = rows[~np.isin(order[rows] + 1, sheet["train_row"])]
    lines = sheet[first].iloc[pd.Index(own[first]).get_indexer(pd.Index(keys[repeats]))]
    both = pd.concat([sheet, lines.assign(train_row=order[repeats] + 1)])
    return both.sort_values("train_row").reset_index(drop=True)
