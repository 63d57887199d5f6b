"""Where a table came from, and what its file held beside it. None of this is a cell value."""

from dataclasses import dataclass
from enum import StrEnum

import pandas as pd


class Extra(StrEnum):
    """Something in a file that is no part of its table. It is never audited and never written."""

    LINES_ABOVE = "lines above the header"
    TOTALS = "a totals row"
    SHEETS = "other sheets"
    CATEGORIES = "unused categories"
    METADATA = "metadata"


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


def origin_of(cells: pd.DataFrame) -> Origin:
    """Return the origin that `read_cells` gave a table."""
    origin: Origin = cells.attrs.get("origin", Origin())
    return origin
