"""The Digit Modifier of "When Tables Leak" (algorithm 1): flip digits at random, large values most.

It is here to compare with. It breaks ranges and the ties between columns, and it leaves labels,
dates and identifiers as they are.
"""

from decimal import Decimal
from typing import Literal

import numpy as np
import pandas as pd

from tableleak.defenses.spelling import for_python, respell
from tableleak.errors import InputError
from tableleak.schema import Kind, Reading, Table, load_table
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
    rng = secret_rng(seed)
    loaded = load_table(table, "synthetic", reading)
    frame = flip_digits(loaded, p_min, p_max, rule, rng)
    return for_python(respell(frame, loaded, rng), frame, table)


def flip_digits(
    table: Table, p_min: float, p_max: float, rule: Rule, rng: np.random.Generator
) -> pd.DataFrame:
    """As `modify_digits`, but typed like `table.frame`."""
    if not 0 <= p_min < p_max <= 1:
        raise InputError("The Digit Modifier needs 0 <= p_min < p_max <= 1.")
    if rule not in ("random", "increment"):
        raise InputError("The digit rule must be 'random' or 'increment'.")
    frame = table.frame.copy()
    for name, kind in table.kinds.items():
        if kind is Kind.NUMBER and frame[name].dtype.kind != "b" and frame[name].notna().any():
            column = frame[name].dropna()
            sizes = np.abs(as_floats(column))
            chances = p_min + (p_max - p_min) * sizes / (sizes.max() or 1)
            texts = number_text(column).tolist()
            letters = np.frombuffer(" ".join([*texts, ""]).encode(), np.uint8).copy()
            flipped = rng.random(len(letters)) < np.repeat(chances, [len(t) + 1 for t in texts])
            flipped &= letters >= ord("0")  # the sign, the point and the space come before it
            steps = rng.integers(1, 10, flipped.sum()) if rule == "random" else 1
            letters[flipped] = ord("0") + (letters[flipped] - ord("0") + steps) % 10
            frame[name] = _read(letters.tobytes().decode().split(), column)
    return frame


def _read(texts: list[str], like: pd.Series) -> pd.Series:
    if like.dtype.kind == "f":
        return pd.Series(np.array(texts, float), like.index)
    if like.dtype.kind == "i" and max(map(abs, whole := list(map(int, texts)))) < 2**63:
        return pd.Series(whole, like.index, dtype="Int64")
    return pd.Series(list(map(Decimal, texts)), like.index, dtype=object)
