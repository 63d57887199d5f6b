"""What a repair did not hand on, in words."""

from collections.abc import Sequence

from tableleak.defenses.notes import Event, Note
from tableleak.io.origin import Extra

_IF_MEASURED = (
    "If it holds measurements, give each a number column of its own, or set its kind with --column."
)
_IF_ONE_MEASURED = _IF_MEASURED.replace("If it", "If one")
_SENTENCES = {
    Event.NUMBERS_ONLY: (
        "Labels and dates were not changed, and numbers may now lie outside their ranges."
    ),
    Event.NEW_IDENTIFIERS: "Column {column!r} has made-up identifiers. " + _IF_MEASURED,
    Event.IDENTIFIERS_MET: (
        "Column {column!r} has little room for made-up identifiers, and {count:,} of them are real "
        "ones by chance. Their rows have nothing to do with those people."
    ),
    Event.NEW_PEOPLE: (
        "Column {column!r} names made-up people. Each keeps their constants and the order of their "
        "times. Other columns follow a person only roughly, and the longest histories are cut."
    ),
    Event.NEW_ROW_NUMBERS: "Column {column!r} numbers the rows afresh.",
    Event.TEXT_BLANKED: (
        "Column {column!r} is free text, and is now blank. If its cells are labels that many "
        "people share, pass `--column '{column}=category'`."
    ),
    Event.NEW_LABELS: (
        "Column {column!r} has made-up codes, since few people share any real one. " + _IF_MEASURED
    ),
    Event.LABELS_LOST: "Column {column!r} lost its rarest labels: {count:,} of them.",
    Event.VALUES_MOVED: (
        "Column {column!r} has a narrower range, since too few people are near its ends. "
        "{count:,} of its cells lay outside it."
    ),
    Event.BLANKS_FILLED: (
        "Column {column!r} now has a value in every row, since too few people lacked one. "
        "{count:,} of its cells were blank or held a word."
    ),
    Event.RULE_BROKEN: "A rule on {columns} is now broken in more rows than it was: {count:,}.",
    Event.COLUMN_BLANKED: "Column {column!r} had too few values to hide, and is now blank.",
    Event.COLUMN_DROPPED: "Column {column!r} was dropped: it is ignored, so it was not audited.",
    Event.INDEX_DROPPED: "The release's saved index was dropped.",
    Event.WORDS_BLANKED: (
        "Column {column!r} lost its rare stray words, in {count:,} of its cells. The column's "
        "usual marks for no value stand in for them."
    ),
    Event.WORDS_MOVED: (
        "Column {column!r} had common words in place of a value, in {count:,} of its cells. They "
        "stand in about as many of the new rows."
    ),
}
_OF_SEVERAL = {
    Event.NEW_IDENTIFIERS: "Columns {columns} have made-up identifiers. " + _IF_ONE_MEASURED,
    Event.NEW_ROW_NUMBERS: "Columns {columns} number the rows afresh.",
    Event.TEXT_BLANKED: (
        "Columns {columns} are free text, and are now blank. If one holds labels that many people "
        "share, give it the kind category with --column."
    ),
    Event.NEW_LABELS: (
        "Columns {columns} have made-up codes, since few people share any real one. "
        + _IF_ONE_MEASURED
    ),
    Event.LABELS_LOST: "Columns lost their rarest labels, so many each: {counts}.",
    Event.VALUES_MOVED: (
        "Columns have narrower ranges, since too few people are near their ends. So many cells lay "
        "outside: {counts}."
    ),
    Event.BLANKS_FILLED: (
        "Columns now have a value in every row, since too few people lacked one. So many cells "
        "were blank or held a word: {counts}."
    ),
    Event.COLUMN_BLANKED: "Columns {columns} had too few values to hide, and are now blank.",
    Event.COLUMN_DROPPED: "Columns {columns} were dropped: they are ignored, so were not audited.",
    Event.WORDS_BLANKED: (
        "Columns lost their rare stray words, for which their usual marks for no value stand in. "
        "So many cells had one: {counts}."
    ),
    Event.WORDS_MOVED: (
        "Columns had common words in place of a value, which stand in about as many of the new "
        "rows. So many cells had one: {counts}."
    ),
}


def describe_notes(notes: Sequence[Note]) -> list[str]:
    """Return a sentence for each kind of note, and then how to audit columns of made-up labels."""
    kinds: dict[object, list[Note]] = {}
    for note in notes:
        kinds.setdefault(note.event if note.event in _OF_SEVERAL else note, []).append(note)
    as_text = (note.column for note in notes if note.event is Event.NEW_LABELS)
    advice = [f"To audit the table yourself, pass `--column '{name}=text'`." for name in as_text]
    return [*map(_sentence, kinds.values()), *advice]


def _sentence(notes: Sequence[Note]) -> str:
    note = notes[0]
    if isinstance(note.event, Extra):
        return f"The release's file also held {note.event}. Only its table is handed on."
    if len(notes) > 1 and note.event in _OF_SEVERAL:
        columns = ", ".join(repr(own.column) for own in notes)
        counts = ", ".join(f"{own.column!r} {own.count:,}" for own in notes)
        return _OF_SEVERAL[note.event].format(columns=columns, counts=counts)
    columns = ", ".join(map(repr, (*note.others, note.column)))
    return _SENTENCES[note.event].format(column=note.column, columns=columns, count=note.count)
