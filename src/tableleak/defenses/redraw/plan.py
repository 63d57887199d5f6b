"""How a table is taken apart into plain, lone rows, and how new ones become a table again."""

import numpy as np
import pandas as pd
from msgspec import Struct

from tableleak.arrays import Ints
from tableleak.defenses.redraw.composites import Pair, drawn_words, split_pairs, split_words
from tableleak.defenses.redraw.histories import History, find_people, take_apart
from tableleak.defenses.rules import Ranges, Rulebook
from tableleak.schema import Table


class Plan(Struct, frozen=True):
    """Plain data, so that a saved generator can hold it."""

    names: tuple[str, ...] = ()
    """The table's own columns. All others are helpers."""
    pairs: tuple[Pair, ...] = ()
    words: dict[str, str] = {}
    """The helper column that holds a column's words for no value."""
    history: History | None = None
    rules: Rulebook = Rulebook()
    """The rules by which lone rows are drawn. They use the helpers."""
    across: Rulebook = Rulebook()
    """The rules that must hold again once the rows have been dealt to people."""

    def finish(self, rows: pd.DataFrame, ranges: Ranges, rng: np.random.Generator) -> pd.DataFrame:
        """Return lone rows, which keep `rules`, as a table. Its helper columns are still there."""
        if self.history:
            numbered = rows[list(self.history.row_numbers)]
            rows = self.history.assemble(rows, rng).assign(**numbered)
            rows = self.across.keep(rows, ranges, rng, self.history.fixed)
        rows = rows.assign(**{name: drawn_words(rows[name], rng) for name in self.words.values()})
        return rows.assign(**{pair.name: pair.joined(rows) for pair in self.pairs})


def take_table_apart(table: Table) -> tuple[Table, Ints | None, Plan]:
    """Return a table as plain, lone rows, each row's person, and a plan without rules."""
    names = tuple(table.columns)
    table, words = split_words(table)
    table, pairs = split_pairs(table)
    key, people = find_people(table) or (None, None)
    history = None
    if key is not None and people is not None:
        table, history = take_apart(table, key, people)
    return table, people, Plan(names, pairs, words, history)
