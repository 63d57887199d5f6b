"""What a column is taken for, judged on the real tables together."""

import re
from collections.abc import Sequence
from enum import StrEnum

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from tableleak.arrays import Floats
from tableleak.tables.cells import Cells
from tableleak.tables.dates import Dates


class Kind(StrEnum):
    NUMBER = "number"
    CATEGORY = "category"
    DATE = "date"
    IDENTIFIER = "identifier"
    TEXT = "text"

    @property
    def is_compared(self) -> bool:
        """Whether the column enters distances. The others are only checked for copied values."""
        return self not in (Kind.IDENTIFIER, Kind.TEXT)


_ID_WORDS = {
    *("id", "uid", "uuid", "guid", "key", "index", "idx", "serial", "account", "acct", "iban"),
    *("ssn", "mrn", "phone", "mobile", "passport", "email", "mail"),
}
_FEW_VALUES = 12


def infer_kind(name: str, columns: Sequence[Cells], numbers: Sequence[Floats], wide: bool) -> Kind:
    """`numbers` has each table's distinct cells as floats.

    `wide` says that most of the table's columns are long whole numbers, which then are
    measurements and not account numbers.
    """
    counts = np.concatenate([cells.counts[~cells.blank] for cells in columns])
    values = np.concatenate([n[~c.blank] for c, n in zip(columns, numbers, strict=True)])
    if not len(counts):
        return Kind.NUMBER
    words = np.isnan(values)
    strays = counts[words].sum()
    if len(np.unique(values[~words])) <= _FEW_VALUES:  # "1, 2, 3+" is a scale, with no stray in it
        numeric = strays <= (counts.sum() > 2)
    else:
        numeric = strays <= 0.05 * counts.sum() or words.mean() <= 0.1
    unique = [cells.share(cells.counts == 1) for cells in columns if not cells.blank.all()]
    hinted = is_named_like_an_identifier(name)
    if numeric:
        known = values[~words]
        if len(known) < 8 or (known % 1 != 0).any():
            return Kind.NUMBER
        if min(unique) >= 0.95:
            identifies = (
                hinted or _is_dense(numbers, min(unique)) or (is_long_integer(known) and not wide)
            )
        else:
            identifies = hinted and _names_people(len(np.unique(known)), counts.sum())
        return Kind.IDENTIFIER if identifies else Kind.NUMBER
    if np.mean([cells.share(Dates(cells).shaped) for cells in columns]) > 0.5:
        return Kind.DATE
    text = pa.concat_arrays([cells.text.filter(~cells.blank) for cells in columns])
    distinct = len(pc.unique(text))
    # An overlap between the tables must not make names look like a repeating category.
    variety = max(distinct / counts.sum(), min(unique) if counts.sum() >= 100 else 0)
    spaces = pc.mean(pc.count_substring(text, " ")).as_py()
    if spaces >= 4 and distinct > 50 and variety > 0.2:
        return Kind.TEXT
    personal = hinted or pc.mean(pc.match_substring_regex(text, r"\w@\w")).as_py() > 0.5
    if (distinct > _FEW_VALUES and variety >= 0.9) or (
        personal and _names_people(distinct, counts.sum())
    ):
        return Kind.TEXT if spaces >= 1 and not personal else Kind.IDENTIFIER
    return Kind.CATEGORY


def is_long_integer(values: Floats) -> bool:
    """Whether these are whole numbers that all have the same length, of seven digits or more."""
    values = values[~np.isnan(values)]
    if not len(values) or values.min() < 1e6 or (values % 1 != 0).any():
        return False
    return bool(np.floor(np.log10(values.min())) == np.floor(np.log10(values.max())))


def _names_people(distinct: int, cells: int) -> bool:
    """Whether a repeating key has too many values to be a category such as a region."""
    return distinct > 50 and distinct >= 0.05 * cells


def _is_dense(numbers: Sequence[Floats], unique: float) -> bool:
    """Whether measurements this close together would have collided many times over."""
    tables = [known for table in numbers if len(known := table[~np.isnan(table)])]
    expected = sum(len(known) ** 2 / (2 * np.ptp(known) + 2) for known in tables)
    return bool(expected >= max(8, 5 * (1 - unique) * sum(map(len, tables))))


def is_named_like_an_identifier(name: str) -> bool:
    words = re.findall(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])", name)
    while len(words) > 1 and words[-1].lower() in ("number", "no", "nr", "num", "address"):
        words.pop()
    return bool(words) and words[-1].lower() in _ID_WORDS
