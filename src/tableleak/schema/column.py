"""The one model of a column."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from enum import StrEnum

from tableleak.schema.types import AnyType, DateType, LabelType, NumberType, TextType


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


TYPES: dict[Kind, type[AnyType]] = {
    Kind.NUMBER: NumberType,
    Kind.CATEGORY: LabelType,
    Kind.DATE: DateType,
    Kind.IDENTIFIER: LabelType,
    Kind.TEXT: TextType,
}


class Role(StrEnum):
    """What a column's values are for."""

    MEASURE = "measure"
    """They describe the row: an amount, a date or a label."""
    CODE = "code"
    """They come from a list that many people share, such as postcodes, however they are spelled."""
    WEIGHT = "weight"
    """They say how many people of a population a survey's row stands for."""
    PERSON = "person"
    """They name somebody, or something that is one person's own."""
    ROW_NUMBER = "row number"
    FREE_TEXT = "free text"

    @property
    def is_made_up(self) -> bool:
        """Whether repairs and generators invent the values, and learn nothing from them."""
        return self in (Role.PERSON, Role.ROW_NUMBER)


class LeftOut(StrEnum):
    """Why a column is not tested."""

    IGNORED = "you asked to ignore it"
    BLANK = "it is blank throughout"
    BLANK_IN_RELEASE = "it is blank throughout the release"
    NOT_IN_RELEASE = "the release does not have it"
    NUMBERS_THE_RELEASE = "it only numbers the rows of the release"
    SAVED_INDEX = "it is a saved index"


@dataclass(frozen=True)
class Column:
    """A fitted column. `names` has its spelling in each table that holds it."""

    name: str
    type: AnyType
    """How the cells are read. In `Tables.schema`, it is the type of the first table's cells."""
    role: Role
    names: Mapping[str, str] = field(default_factory=dict)
    left_out: LeftOut | None = None
    is_certain: bool = True
    """False where the labels may name people and the data cannot tell. The user must settle it."""
    strays: Mapping[str, int] = field(default_factory=dict)
    """How many filled cells of each table could not be read as the kind, and count as blank."""
    why: str = ""
    """Why the column has its kind and role, where that is not plain. It quotes no cell."""

    @property
    def kind(self) -> Kind:
        """The users' word for the type and the role together."""
        if isinstance(self.type, LabelType) and self.role.is_made_up:
            return Kind.IDENTIFIER
        return next(kind for kind in Kind if isinstance(self.type, TYPES[kind]))
