"""Cells that hold more than a value: pairs such as `120/80`, and words such as `<0.5`."""

import re
from dataclasses import replace

import numpy as np
import pandas as pd
from msgspec import Struct

from tableleak.defenses.rules.base import SLIPS
from tableleak.schema import Column, Kind, Role, Table
from tableleak.schema.types import LabelType, NumberType
from tableleak.spelling.cells import is_blank, is_filler

_NUMBER = r"(0|[1-9]\d{0,5})(?:\.(\d{1,6}))?"
_PAIR = re.compile(rf"^{_NUMBER}(\s*[/x:]\s*){_NUMBER}(\s?[^\W\d]*)$")
_NO_WORD = "(blank)"
_FEW = 20  # so few different pairs are labels, as `1/2` and `3/4` are


class Pair(Struct, frozen=True):
    """A column whose cells are two numbers, which are drawn as helper columns of their own."""

    name: str
    parts: tuple[str, str]
    decimals: tuple[int, int]
    between: str
    unit: str

    def joined(self, frame: pd.DataFrame) -> pd.Series:
        """Return the cells. Where a number is missing, they are the column's own few labels."""
        first, second = (
            frame[name].map(f"{{:.{decimals}f}}".format, na_action="ignore").astype("str")
            for name, decimals in zip(self.parts, self.decimals, strict=True)
        )
        return (first + self.between + second + self.unit).fillna(frame[self.name])


def split_pairs(table: Table) -> tuple[Table, tuple[Pair, ...]]:
    """Return the table with each column of pairs as two of numbers, and how to join them again."""
    pairs = []
    for name in [name for name, kind in table.kinds.items() if kind is Kind.CATEGORY]:
        cells = table.frame[name]
        if cells.nunique() <= _FEW or not cells.dropna().head(20).str.match(_PAIR).any():
            continue
        found, counts = cells.str.extract(_PAIR), cells.value_counts()
        between, unit = (str(found[at].mode()[0]) for at in (2, 5))
        is_pair = (found[2] == between) & (found[5] == unit)
        is_filled = ~cells.isin(counts.index[is_filler(counts.to_numpy())]) & ~is_blank(cells)
        if (~is_pair & is_filled & cells.notna()).sum() > SLIPS * is_pair.sum():
            continue
        parts, decimals = [], []
        for at, place in ((0, "first"), (3, "second")):
            fraction = found[at + 1].fillna("")
            numbers = (found[at] + "." + fraction).where(is_pair).astype(float)
            helper = Column(f"{name} ({place} number)", NumberType(), Role.MEASURE)
            table, part = table.with_column(helper, numbers)
            parts.append(part)
            decimals.append(int(fraction.str.len()[is_pair].quantile(0.9, interpolation="higher")))
        table = replace(
            table,
            frame=table.frame.assign(**{name: cells.mask(is_pair | (is_filled & cells.notna()))}),
        )
        pairs.append(Pair(name, (parts[0], parts[1]), (decimals[0], decimals[1]), between, unit))
    return table, tuple(pairs)


def split_words(table: Table) -> tuple[Table, dict[str, str]]:
    """Give a helper column of labels to each column that has words in place of some values.

    `<0.5`, `>200` and a blank then each stay with the rows that they belong to.
    """
    helpers = {}
    for name, fitted in list(table.types.items()):
        words = table.stray_words(name) if fitted != fitted.without_words() else pd.Series()
        if len(words := words[words.isin([marker for marker, _ in fitted.blanks])]):
            labels = words.astype("str").reindex(table.frame.index)
            labels = labels.mask(labels.isna() & table.frame[name].isna(), _NO_WORD)
            helper = Column(f"{name} (word)", LabelType(), Role.MEASURE)
            table, helpers[name] = table.with_column(helper, labels)
    return table, helpers


def drawn_words(labels: pd.Series, rng: np.random.Generator) -> pd.Series:
    """Return a word, or none, for each row. A row without a label takes that of another row."""
    if len(known := labels.dropna()):
        labels = labels.fillna(pd.Series(rng.choice(known.to_numpy(), len(labels)), labels.index))
    return labels.mask(labels == _NO_WORD)
