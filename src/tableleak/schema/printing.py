"""An inferred schema as a schema file. It holds the columns' names and none of their values."""

from collections.abc import Iterator

from tableleak.schema.column import Column, Kind
from tableleak.schema.datasets import Datasets
from tableleak.schema.file import FORMAT, SchemaFile
from tableleak.schema.linked import Joins
from tableleak.schema.reading import Reading


def schema_text(data: Datasets, reading: Reading) -> str:
    """Return TOML that reads the tables as they are read now, and leaves open what is open."""
    if data.joins:
        person: str | None = data.joins.key
    else:
        person = data.lone.group and data.lone.find(data.lone.group, "--group").name
    settings = {"person": person, "dates": reading.dates, "decimal": reading.decimal}
    rules = reading.file.rules
    lines = [
        "# Edit this, and pass it to any command with --schema.",
        f"# A kind is one of: {', '.join(Kind)}. A role may be left out.",
        f"format = {FORMAT}",
        *(f"{key} = {_quoted(value)}" for key, value in settings.items() if value),
        *(["one_row_each = true"] if reading.one_row_each else []),
        *([f"rules = [{', '.join(map(_quoted, rules))}]"] if rules else []),
    ]
    if data.joins:
        return "\n".join([*lines, *_sections(data, data.joins, reading.file)])
    entries = (_entry(column) for column in data.lone.schema if column.names)
    return "\n".join([*lines, "", "[columns]", *entries])


def _sections(data: Datasets, joins: Joins, file: SchemaFile) -> Iterator[str]:
    for name, cells in joins.cells.items():
        yield f"\n[tables.{_quoted(name)}]"
        if name not in data.tables:
            yield "lookup = true"
            continue
        if (link := joins.layout.links.get(name)) and name not in joins.layout.keys:
            pairs = zip(link.columns, link.keys, strict=True)
            listed = (f"{_quoted(own)} = {_quoted(f'{link.other}.{key}')}" for own, key in pairs)
            yield f"links = {{ {', '.join(listed)} }}"
        if name in file.tables and not file.tables[name].parent:
            yield "parent = false"
        yield f"[tables.{_quoted(name)}.columns]"
        own = (column for column in data.tables[name].schema if column.name in cells.columns)
        yield from map(_entry, own)


def _entry(column: Column) -> str:
    name = _quoted(column.name)
    keys = f'kind = "{column.kind}", role = "{column.role}"'
    keys += ", ignore = true" if column.left_out else ""
    if column.is_certain:
        return f"{name} = {{ {keys} }}" + (f"  # {column.why}" if column.why else "")
    return (
        f"\n# Does {name} name people? No release can pass until you say.\n"
        f"# It may, because {column.why}.\n"
        f"# If so, remove `certain` and put person = {name} above [columns].\n"
        '# If not, write { kind = "category" } or { kind = "number" }.\n'
        f"{name} = {{ {keys}, certain = false }}\n"
    )


def _quoted(text: str) -> str:
    """Spell a TOML string, with no character that a terminal would act on."""
    letters = (c if c.isprintable() and c not in '"\\' else f"\\U{ord(c):08x}" for c in text)
    return f'"{"".join(letters)}"'
