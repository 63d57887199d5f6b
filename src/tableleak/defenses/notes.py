"""What a repair does not hand on. A note holds no cell value, and `report.notes` words it."""

from dataclasses import dataclass
from enum import Enum, auto

from tableleak.io.origin import Extra, origin_of
from tableleak.schema import LeftOut, Table


class Event(Enum):
    NUMBERS_ONLY = auto()
    NEW_IDENTIFIERS = auto()
    IDENTIFIERS_MET = auto()
    NEW_PEOPLE = auto()
    NEW_ROW_NUMBERS = auto()
    TEXT_BLANKED = auto()
    NEW_LABELS = auto()
    """The column now mostly holds made-up labels, which can only be audited as text."""
    LABELS_LOST = auto()
    VALUES_MOVED = auto()
    BLANKS_FILLED = auto()
    RULE_BROKEN = auto()
    COLUMN_BLANKED = auto()
    COLUMN_DROPPED = auto()
    INDEX_DROPPED = auto()
    WORDS_BLANKED = auto()
    WORDS_MOVED = auto()


@dataclass(frozen=True)
class Note:
    event: Event | Extra
    """What happened, or what the file held beside its table."""
    column: str | None = None
    count: int = 0
    others: tuple[str, ...] = ()
    """Further columns that it concerns."""


def left_behind(table: Table) -> list[Note]:
    """Return what a table's source holds and no repair writes, even one that changes no cell."""
    ignored = (name for name, c in table.columns.items() if c.left_out is LeftOut.IGNORED)
    notes = [Note(Event.COLUMN_DROPPED, name) for name in ignored]
    notes += [] if table.saved_index is None else [Note(Event.INDEX_DROPPED)]
    return notes + [Note(extra) for extra in origin_of(table.raw).extras]


def respelled(table: Table) -> list[Note]:
    """Return what becomes of a table's stray words when `with_values` spells it again."""
    notes = []
    for name, fitted in table.types.items():
        is_kept = table.stray_words(name).isin([marker for marker, _ in fitted.blanks])
        notes.append(Note(Event.WORDS_BLANKED, name, int((~is_kept).sum())))
        notes.append(Note(Event.WORDS_MOVED, name, int(is_kept.sum())))
    return [note for note in notes if note.count]
