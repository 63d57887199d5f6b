"""How lone rows, with their helper columns, become a table."""

from collections.abc import Mapping

import numpy as np
import pandas as pd
from msgspec import Struct

from tableleak.redraw.composites import NumberPair, drawn_words
from tableleak.redraw.histories.assembly import HistoryPlan
from tableleak.redraw.rules import Ranges, Rulebook
from tableleak.redraw.zones import Zoned, as_instants, spelled
from tableleak.schema.types import AnyType, DateType


class Plan(Struct, frozen=True):
    """Plain data, so that a saved generator can hold it."""

    names: tuple[str, ...] = ()
    """The table's own columns. All others are helpers."""
    pairs: tuple[NumberPair, ...] = ()
    words: dict[str, str] = {}
    """The helper column that holds a column's words for no value."""
    history: HistoryPlan | None = None
    rules: Rulebook = Rulebook()
    """The rules by which lone rows are drawn. They use the helpers."""
    across: Rulebook = Rulebook()
    """The rules that must hold again once the rows have been given to people."""
    zoned: tuple[Zoned, ...] = ()
    """The times that lone rows have on their local clock, and a table has in UTC."""

    def finish(self, rows: pd.DataFrame, ranges: Ranges, rng: np.random.Generator) -> pd.DataFrame:
        """Return lone rows, which keep `rules`, as a table. Its helper columns are still there."""
        made = rows.copy()
        if self.history:
            made = self.history.assemble(rows, rng)
            for name in self.history.row_numbers:
                made[name] = rows[name]
            made = self.across.keep(made, ranges, rng, self.history.fixed)
        for name in self.words.values():
            made[name] = drawn_words(made[name], rng)
        for pair in self.pairs:
            made[pair.name] = pair.joined(made)
        for name, instants in as_instants(self.zoned, made).items():
            made[name] = instants
        return made

    def with_offsets(
        self,
        rows: pd.DataFrame,
        cells: Mapping[str, pd.Series] | pd.DataFrame,
        types: Mapping[str, AnyType],
    ) -> dict[str, pd.Series]:
        """Return the cells of finished rows' zoned times again, each with its own row's offset."""
        return {
            own.name: spelled(own, rows, cells[own.name], fitted.layout)
            for own in self.zoned
            if isinstance(fitted := types[own.name], DateType) and fitted.holder == "text"
        }
