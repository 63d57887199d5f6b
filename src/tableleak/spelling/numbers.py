"""Numbers as people spell them, read exactly."""

from decimal import Context, Decimal
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from tableleak.arrays import Floats
from tableleak.spelling.cells import PLAIN_NUMBER, Cells, matches, replace

EXACT_BELOW = 2.0**53
EXACT = Context(prec=2_000)
"""Arithmetic on decimals that loses no digit."""
_GROUPED = r"[+-]?[1-9]\d{{0,2}}(\{0}\d{{3}})+"


class Numbers:
    """A column's distinct cells, read as numbers."""

    def __init__(self, cells: Cells) -> None:
        self.cells = cells
        self.text = cells.text if cells.plain.all() else _undress(cells.text)
        self._values: dict[str, Floats] = {}

    def decimal_mark(self) -> str | None:
        """The mark that the column's own cells prove, if any: `1,5` does and `1,500` does not."""
        if not self.cells.from_text:
            return None
        if self.cells.plain.all():
            return "." if self._votes(".", ",", self.text[:200]) else None
        point, comma = self._votes(".", ",", self.text), self._votes(",", ".", self.text)
        if point == comma:
            return None
        mark = "." if point > comma else ","
        return mark if self.cells.share(~np.isnan(self.values(mark))) > 0.5 else None

    @staticmethod
    def _votes(mark: str, other: str, text: pa.Array) -> int:
        alone = matches(text, rf"[+-]?\d*\{mark}\d+(e[+-]?\d+)?")
        beside = matches(text, _GROUPED.format(other) + rf"(\{mark}\d+|\{other}\d{{3}})")
        return int((alone & ~matches(text, _GROUPED.format(mark)) | beside).sum())

    def may_group(self, mark: str) -> bool:
        """Whether some cell reads as thousands grouped by this mark."""
        possible = self.cells.from_text and (mark == "." or not self.cells.plain.all())
        return possible and bool(matches(self.text, _GROUPED.format(mark)).any())

    def _plain(self, mark: str) -> pa.Array:
        if not self.cells.from_text or (mark == "." and self.cells.plain.all()):
            return self.text
        other = "," if mark == "." else "."
        grouped = pa.array(matches(self.text, _GROUPED.format(other) + rf"(\{mark}\d*)?"))
        text = pc.if_else(grouped, pc.replace_substring(self.text, other, ""), self.text)
        return pc.replace_substring(text, mark, ".")

    def values(self, mark: str) -> Floats:
        """The value of each distinct cell; NaN for blanks, words and infinities."""
        if mark not in self._values:
            text = self._plain(mark)
            if text is not self.cells.spelling or not self.cells.plain.all():
                text = pc.if_else(pa.array(matches(text, PLAIN_NUMBER)), text, "nan")
            values = np.asarray(text.cast(pa.float64()))
            self._values[mark] = _narrow(np.where(np.isfinite(values), values, np.nan))
        return self._values[mark]

    def typed(self, mark: str) -> pd.Series:
        """The distinct cells as booleans, integers or floats, or decimals if those lose digits."""
        values = self.values(mark)
        known = ~np.isnan(values)
        if known.any() and len(values) < 20 and matches(self.cells.text, "true|false")[known].all():
            return pd.Series(values).astype("boolean")
        whole = bool((values[known] % 1 == 0).all()) and bool(known.any())
        huge = np.abs(values) >= EXACT_BELOW
        if not huge.any():
            return pd.Series(values).astype("Int64" if whole else "float64")
        text = self._plain(mark)
        if not matches(text, r"[+-]?[\d.]+")[huge].any():
            return pd.Series(values)
        exact = [Decimal(t) if k else None for t, k in zip(text.to_pylist(), known, strict=True)]
        if whole and all(x is None or (x == int(x) and abs(x) < 2**63) for x in exact):
            return pd.Series([None if x is None else int(x) for x in exact], dtype="Int64")
        return pd.Series(exact, dtype=object)


def _undress(text: pa.Array) -> pa.Array:
    """Without currency, units, spaces between thousands, and accountants' minuses."""
    text = replace(replace(text, "^true$", "1"), "^false$", "0")
    text = replace(text, r"^([-(]?)[$€£¥₹] ?| ?[$€£¥₹%]$", r"\1")
    units = pc.extract_regex(text, r"^[+-]?[\d.,]+ (?P<unit>[^\d ]\S{0,7})$").drop_null()
    if len(pc.unique(units.field("unit"))) == 1:  # "5 kg" beside "5 lb" must not lose its unit
        text = replace(text, r"^([+-]?[\d.,]+) [^\d ]\S{0,7}$", r"\1")
    spaced = pa.array(matches(text, r"[+-]?\d{1,3}([ ']\d{3})+([.,]\d+)?"))
    text = pc.if_else(spaced, replace(text, "[ ']", ""), text)
    in_lakhs = pa.array(matches(text, r"[+-]?\d\d?(,\d\d)+,\d{3}(\.\d+)?"))
    text = pc.if_else(in_lakhs, replace(text, ",", ""), text)
    return replace(text, r"^\(([\d.,]+)\)$|^([\d.,]+)-$", r"-\1\2")


def _narrow(values: Floats) -> Floats:
    """Undo a pass through float32, which turns 0.2 into 0.2000000029802322."""
    with np.errstate(over="ignore"):
        single = values.astype(np.float32)
        scaled = values * 1024  # binary fractions such as 1048576.125 are meant as they stand
    fits = np.abs(single - values) <= 2e-15 * np.abs(values)
    widened = fits & (np.nan_to_num(scaled) % 1 != 0)
    if not widened.any():
        return values
    # Large float32 values look like binary fractions, so a column of them is judged as a whole.
    fractional = np.nan_to_num(values) % 1 != 0
    if fits[fractional].all():
        widened = fractional
    values = values.copy()
    values[widened] = np.asarray(pa.array(single[widened]).cast(pa.string()).cast(pa.float64()))
    return values


def number_text(column: pd.Series) -> pd.Series:
    """Each number of a typed column as exact, plain decimal text, with no exponent."""
    codes, distinct = pd.factorize(column.astype("Int64") if column.dtype.kind == "b" else column)
    texts = [f"{Decimal(str(value + 0)):f}" for value in distinct]
    texts = [t.rstrip("0").rstrip(".") if "." in t else t for t in texts]
    return pd.Series(np.array([*texts, None], dtype=object)[codes], column.index, dtype="str")


def as_floats(column: pd.Series) -> Floats:
    """A typed number or date column as floats, with dates in seconds and NaN for blanks."""
    if column.dtype.kind == "M":
        column = (column - pd.Timestamp(0).as_unit("s")).dt.total_seconds()
    return column.to_numpy(dtype=np.float64, na_value=np.nan)


def from_floats(values: Floats, dtype: Any) -> pd.Series:
    """Return what `as_floats` gave, or other values like it, as a typed column."""
    if dtype.kind == "O":
        return pd.Series(
            [None if x != x else Decimal(repr(x)) for x in values.tolist()], dtype=object
        )
    if dtype.kind != "M":
        return pd.Series(np.rint(values) if dtype.kind in "iub" else values).astype(dtype)
    seconds = np.floor(values)
    micro = np.rint((values - seconds) * 1e6).astype("timedelta64[us]")
    return pd.Series(seconds.astype("datetime64[s]") + micro).astype(dtype)
