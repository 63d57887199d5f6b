"""The one model of a column."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from enum import StrEnum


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


class Role(StrEnum):
    """What a column's values are for."""

    MEASURE = "measure"
    """They describe the row: an amount, a date or a label."""
    CODE = "code"
    """They come from a list that many people share, such as postcodes, however they are spelled."""
    PERSON = "person"
    """They name somebody, or something that is one person's own."""
    ROW_NUMBER = "row number"
    FREE_TEXT = "free text"


@dataclass(frozen=True)
class Column:
    """A column of the schema. `names` has its spelling in each table that holds it."""

    name: str
    kind: Kind
    role: Role
    names: Mapping[str, str]
    left_out: str | None = None
    is_certain: bool = True
    """False where the labels may name people and the data cannot tell. The user must settle it."""
    strays: Mapping[str, int] = field(default_factory=dict)
    """How many filled cells of each table could not be read as the kind, and count as blank."""
    why: str = ""
    """Why the column has its kind and role, where that is not plain. It quotes no cell."""

    @property
    def note(self) -> str | None:
        counts = [
            f"{count:,} cell{'s' * (count > 1)} of the {role} table"
            for role, count in self.strays.items()
            if count
        ]
        return (
            f"{' and '.join(counts)} held no {self.kind} and counted as blank" if counts else None
        )
