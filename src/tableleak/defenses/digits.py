"""The Digit Modifier of "When Tables Leak" (algorithm 1): flip digits at random, large values most.

It is here to compare with. It breaks ranges and the ties between columns, and it leaves labels,
dates and identifiers as they are.
"""

from dataclasses import dataclass, replace
from typing import Literal

import numpy as np
import pandas as pd

from tableleak.defenses.notes import Event, Note
from tableleak.defenses.protocol import Change
from tableleak.defenses.redraw import Identifiers
from tableleak.errors import InputError
from tableleak.schema import Kind, Reading, Table, load_table
from tableleak.schema.types import NumberType, RawColumn
from tableleak.seeds import secret_rng
from tableleak.spelling.numbers import as_floats, number_text

Rule = Literal["random", "increment"]


def modify_digits(
    table: object,
    *,
    p_min: float = 0.0,
    p_max: float = 0.3,
    rule: Rule = "random",
    seed: int | None = None,
    reading: Reading | None = None,
) -> pd.DataFrame:
    """Flip digits of a table's numbers, and return it in the types that it came in.

    A digit flips with a chance from `p_min`, at zero, to `p_max`, at the column's largest size. It
    becomes any other digit or, by the rule `increment` of the paper's appendix B, the next one.
    """
    method, rng = DigitModifier(p_min, p_max, rule), secret_rng(seed)
    loaded = load_table(table, "synthetic", reading).without_ignored()
    return loaded.with_values(method.flip(loaded, rng), rng).to_pandas()


@dataclass(frozen=True)
class DigitModifier:
    """The method at one strength, as `modify_digits` describes it."""

    p_min: float = 0.0
    p_max: float = 0.3
    rule: Rule = "random"

    def __post_init__(self) -> None:
        if not 0 <= self.p_min < self.p_max <= 1:
            raise InputError("The Digit Modifier needs 0 <= p_min < p_max <= 1.")
        if self.rule not in ("random", "increment"):
            raise InputError("The digit rule (--digit-rule) must be 'random' or 'increment'.")

    def apply(self, table: Table, rng: np.random.Generator) -> Change:
        """Flip digits and, as every repair does, make up the values that name people."""
        change = Identifiers().apply(replace(table, frame=self.flip(table, rng)), rng)
        return Change(change.frame, [Note(Event.NUMBERS_ONLY), *change.notes])

    def flip(self, table: Table, rng: np.random.Generator) -> pd.DataFrame:
        """Return the table's values with digits of their numbers flipped."""
        frame = table.frame.copy()
        for name, kind in table.kinds.items():
            column = frame[name]
            is_number = kind is Kind.NUMBER and column.dtype.kind != "b"
            if is_number and (filled := column.notna()).any():
                flipped = NumberType().parse(RawColumn(self._flipped(column[filled], rng)))
                frame[name] = flipped.set_axis(column.index[filled])
        return frame

    def _flipped(self, numbers: pd.Series, rng: np.random.Generator) -> pd.Series:
        sizes, texts = np.abs(as_floats(numbers)), number_text(numbers).tolist()
        chances = self.p_min + (self.p_max - self.p_min) * sizes / (sizes.max() or 1)
        letters = np.frombuffer(" ".join([*texts, ""]).encode(), np.uint8).copy()
        flipped = rng.random(len(letters)) < np.repeat(chances, [len(t) + 1 for t in texts])
        flipped &= letters >= ord("0")  # the sign, the point and the space come before it
        steps = rng.integers(1, 10, flipped.sum()) if self.rule == "random" else 1
        letters[flipped] = ord("0") + (letters[flipped] - ord("0") + steps) % 10
        return pd.Series(letters.tobytes().decode().split(), dtype="str")

    def __str__(self) -> str:
        return f"{self.p_min:.0%} to {self.p_max:.0%} of digits"
