"""Where a table came from, and what its file held beside it."""

from dataclasses import dataclass, field, replace
from enum import StrEnum
from typing import Any, Self

import pandas as pd

from tableleak.io.codebook import Variable


class Extra(StrEnum):
    """Something in a file that is no part of its table. It is never audited and never written."""

    LINES_ABOVE = "lines above the header"
    TOTALS = "a totals row"
    SHEETS = "other sheets"
    CATEGORIES = "unused categories"
    METADATA = "metadata"
    EMPTY_ROWS = "empty rows"
    NULS = "NUL characters"
    TABLES = "other tables"
    BROKEN_ROWS = "rows that do not match the header"


@dataclass(frozen=True)
class Origin:
    sha256: str | None = None
    encoding: str | None = None
    delimiter: str | None = None
    extras: tuple[Extra, ...] = ()
    is_bare: bool = False
    """Whether the file is plain text that holds nothing but the header and the cells read."""
    labelled: tuple[str, ...] = ()
    """The columns that the file declares to hold labels, even if those look like numbers."""
    is_guessed: bool = False
    """Whether the text was taken for Windows-1252, which nothing in a file can prove."""
    variables: tuple[Variable, ...] = field(default=(), repr=False)
    """What a Stata, SPSS or SAS file declares of its columns, so that they can be written alike."""

    def __deepcopy__(self, memo: object) -> Self:
        return self  # pandas copies a frame's origin with each of its columns


def origin_of(cells: pd.DataFrame) -> Origin:
    """Return the origin that `read_cells` gave a table."""
    origin = cells.attrs.get("origin")
    if isinstance(origin, dict):  # as `split` leaves it, so that pandas can save the parts
        return Origin(delimiter=origin.get("delimiter"))
    return origin if isinstance(origin, Origin) else Origin()


def with_origin(cells: pd.DataFrame, origin: Origin, **changes: Any) -> pd.DataFrame:
    """Give a new frame of cells the origin of those that it was made from."""
    cells.attrs = {"origin": replace(origin, **changes)}
    return cells


def noted(
    cells: pd.DataFrame, extras: dict[Extra, Any] | None = None, **facts: Any
) -> pd.DataFrame:
    """Add to a table's origin some facts, and the extras that map to something true."""
    origin = origin_of(cells)
    found = tuple(e for e in Extra if e in origin.extras or (extras or {}).get(e))
    return with_origin(cells, origin, extras=found, **facts)
