"""One column of one table, as the text of its distinct cells.

Every source goes through text, so `7`, `7.0` and `"7"` cannot be read differently.
"""

from contextlib import suppress
from functools import cached_property

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from tableleak.arrays import Bools, Ints
from tableleak.spelling.durations import holds_durations, in_seconds

# What pandas, R, SQL, spreadsheets and the UCI tables write for "no value", in lower case.
BLANKS = (
    *("", "-", "--", ".", "?", "\\n", "na", "n/a", "n.a.", "nan", "-nan", "nat", "<na>"),
    *("none", "null", "#n/a", "#na", "#div/0!", "#value!", "#ref!", "#num!", "#name?", "#null!"),
)
FEWEST = 3
"""A value that fewer rows hold is rare at any strength."""
PLAIN_NUMBER = r"[+-]?(\d+\.?\d*|\.\d+)(e[+-]?\d{1,3})?"
UNSPACED = r"[\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}\p{Tibetan}]"
"""A letter of a script that puts no spaces between words."""
FORMULA_START = r"[=+\-@\t\r]"


def matches(text: pa.Array, pattern: str) -> Bools:
    return np.asarray(pc.match_substring_regex(text, f"^(?:{pattern})$"), dtype=bool)


def replace(text: pa.Array, pattern: str, replacement: str) -> pa.Array:
    return pc.replace_substring_regex(text, pattern, replacement)


def is_blank(text: pd.Series) -> Bools:
    """Which cells of some text are one of the usual ways to write "no value"."""
    return np.asarray(text.str.strip().str.lower().isin(BLANKS))


def is_filler(counts: Ints) -> Bools:
    """Which of a column's values, by their counts, are far too common to name anyone."""
    usual = np.quantile(counts[counts > 0], 0.5, method="lower") if counts.any() else 1
    return counts >= max(5 * usual, 0.05 * counts.sum())


class Cells:
    """`spelling[codes]` is the column. All other arrays have one entry a distinct cell."""

    def __init__(self, column: pd.Series) -> None:
        self.from_durations = holds_durations(column)
        self.from_text = column.dtype.kind not in "biufM" and not self.from_durations
        column = in_seconds(column) if self.from_durations else column
        encoded = _to_arrow(column).dictionary_encode(null_encoding="encode")
        self.codes: Ints = np.asarray(encoded.indices)
        self.counts: Ints = np.bincount(self.codes)
        distinct = encoded.dictionary
        if pa.types.is_floating(distinct.type):
            with suppress(pa.ArrowInvalid):  # whole numbers are spelled without an exponent
                distinct = distinct.cast(pa.int64())
        self.spelling: pa.Array = distinct.cast(pa.large_string()).fill_null("")

    def share(self, chosen: Bools) -> float:
        """The share of the filled cells whose value is among the chosen."""
        filled = ~self.blank
        return float(self.counts[chosen & filled].sum() / max(1, self.counts[filled].sum()))

    @cached_property
    def plain(self) -> Bools:
        """Which cells are numbers just as they stand."""
        return matches(self.spelling, PLAIN_NUMBER)

    @cached_property
    def text(self) -> pa.Array:
        return self.spelling if self.plain.all() else tidy(self.spelling)

    @property
    def telling(self) -> Bools:
        """The cells that are neither blank nor a filler, such as "no comment"."""
        return ~self.blank & ~is_filler(self.counts * ~self.blank)

    @cached_property
    def blank(self) -> Bools:
        return np.asarray(pc.is_in(self.text, pa.array(BLANKS)), dtype=bool)


def tidy(text: pa.Array) -> pa.Array:
    """Text without the differences that saving and typing bring: case, spacing, Unicode form."""
    if not pc.all(pc.string_is_ascii(text)).as_py():
        text = pa.array(pd.Series(text, dtype=object).str.normalize("NFKC"), pa.large_string())
        text = replace(replace(text, "[\u2018\u2019]", "'"), "[\u2010-\u2014\u2212]", "-")
    text = replace(pc.utf8_trim_whitespace(pc.utf8_lower(text)), r"\s\s+|[\t\r\n]", " ")
    return replace(text, f"^'({FORMULA_START})", r"\1")


def label_keys(column: pd.Series) -> tuple[Ints, pa.Array]:
    """A column's codes and their keys. Equal labels have equal keys, and a blank has ""."""
    cells = Cells(column)
    keys = replace(cells.text, r"^([+-]?\d+)\.0*$|^(.*[^.])\.$", r"\1\2")
    keys = replace(replace(keys, "^true$", "1"), "^false$", "0")
    keys = replace(replace(keys, r"^0+(\d+(\.\d+)?)$", r"\1"), r"^(\d+\.\d*[1-9])0+$", r"\1")
    return cells.codes, pc.if_else(pa.array(cells.blank), "", keys)


def _to_arrow(column: pd.Series) -> pa.Array:
    if column.dtype == object and pd.api.types.infer_dtype(column) == "bytes":
        column = column.map(bytes.hex, na_action="ignore")
    dtype = column.dtype
    if dtype.kind not in "biufM" or dtype == np.float16 or isinstance(dtype, pd.SparseDtype):
        column = column.astype(str)
    array = pa.array(column, from_pandas=True)
    return array.combine_chunks() if isinstance(array, pa.ChunkedArray) else array
