"""What redraw did not keep of a table, for its owner.

These notes compare a finished model with the real rows, so they are outside the guarantee. Nothing
that is drawn depends on them.
"""

from collections.abc import Iterator

from tableleak.defenses.notes import Event, Note
from tableleak.redraw.redrawer import Redrawer
from tableleak.schema import Kind, Role, Table
from tableleak.spelling.numbers import as_floats

_NOTABLE = 0.01  # of the rows; a smaller change is within what any sample shows


def losses(table: Table, redrawer: Redrawer) -> Iterator[Note]:
    """Yield what a model does not keep of each column of the table that it was fitted on."""
    history = redrawer.plan.history
    for name, column in table.columns.items():
        if history and name == history.key:
            yield Note(Event.NEW_PEOPLE, name)
        elif column.role is Role.PERSON:
            yield Note(Event.NEW_IDENTIFIERS, name)
        elif column.role is Role.ROW_NUMBER:
            yield Note(Event.NEW_ROW_NUMBERS, name)
        elif column.kind is Kind.TEXT:
            yield Note(Event.TEXT_BLANKED, name)
        elif name in redrawer.makers:
            yield Note(Event.NEW_LABELS, name)
        elif name in redrawer.margins:
            yield from (note for note in _lost_values(table, redrawer, name) if note.count)


def _lost_values(table: Table, redrawer: Redrawer, name: str) -> Iterator[Note]:
    column, margin, history = table.frame[name], redrawer.margins[name], redrawer.plan.history
    if margin.is_empty:
        yield Note(Event.COLUMN_BLANKED, name, int(column.count()))
    elif table.kinds[name] is Kind.CATEGORY:
        yield Note(Event.LABELS_LOST, name, column.nunique() - len(margin.labels))
    elif not history or name not in history.restarted:
        values, (low, high) = as_floats(column), redrawer.model.ranges[name]
        if (outside := int(((values < low) | (values > high)).sum())) > _NOTABLE * len(table):
            yield Note(Event.VALUES_MOVED, name, outside)
    if not margin.is_empty and not margin.blank_share:
        yield Note(Event.BLANKS_FILLED, name, int(column.isna().sum()))
    elif any(table.columns[name].strays.values()):
        kept = [marker for marker, _ in redrawer.form.types[name].blanks]
        is_kept = table.stray_words(name).astype("str").isin(kept)
        yield Note(Event.WORDS_BLANKED, name, int((~is_kept).sum()))
        yield Note(Event.WORDS_MOVED, name, int(is_kept.sum()))


def broken_rules(table: Table, made: Table, redrawer: Redrawer) -> Iterator[Note]:
    """Yield the rules that a drawn table breaks notably more often than the real one."""
    before, after = map(redrawer.rules.violations, (table.frame, made.frame))
    for (kind, names), share in after.items():
        if share > before[kind, names] + _NOTABLE:
            yield Note(Event.RULE_BROKEN, names[-1], round(share * len(made)), names[:-1])


def chance_meetings(table: Table, made: Table) -> Iterator[Note]:
    """Yield the columns in which made-up identifiers happen to be real ones."""
    for name in (name for name, column in table.columns.items() if column.role is Role.PERSON):
        if count := int(made.frame[name].dropna().drop_duplicates().isin(table.frame[name]).sum()):
            yield Note(Event.IDENTIFIERS_MET, name, count)
