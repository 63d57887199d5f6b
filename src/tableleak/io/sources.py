"""What the name of a source points to: a file, or a table or query in a database."""

import os
import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from urllib.parse import unquote, unquote_plus

from tableleak.errors import InputError

_NO_TABLES = (".md", ".toml", ".html", ".pdf", ".sas7bcat")
_LEFT_BY_WINDOWS = ("thumbs.db", "ehthumbs.db", "desktop.ini")
_URL = re.compile(r"[a-z][\w+:]+:/", re.IGNORECASE)
_SQLITE = re.compile(r"sqlite3?(?:\+\w+)?:/{0,3}(.*)|(.*\.(?:sqlite3?|db3?))", re.IGNORECASE)
# A query with spaces in it was typed as it is meant, and runs to the end.
_CHOICE = re.compile(r"[?&](query)=(.*\s.*)|[?&](query|table)=([^&]*)|#([^#@]*)$", re.DOTALL)


@dataclass(frozen=True)
class Database:
    url: str = field(repr=False)
    file: Path | None
    """The file, if the database is SQLite."""
    table: str | None
    query: str | None


def database(source: str | os.PathLike[str]) -> Database | None:
    """Return the database that a source names, or None if it names an ordinary file."""
    url, chosen = os.fspath(source), dict[str, str]()
    if not os.path.exists(url) and (found := _CHOICE.search(url)):  # noqa: PTH110 (never raises)
        typed, encoded = found[2], found[4]
        value = typed or (unquote(found[5]) if encoded is None else unquote_plus(encoded))
        chosen[found[1] or found[3] or "table"] = value
        before, after = url[: found.start()], url[found.end() :]
        url = before + (after if "?" in before else after.replace("&", "?", 1))
    sqlite = _SQLITE.fullmatch(url)
    if not sqlite and not _URL.match(url):
        return None
    file = Path((sqlite[1] or "").partition("?")[0] or sqlite[2] or "") if sqlite else None
    return Database(url, file, chosen.get("table"), chosen.get("query"))


def local_file(source: object) -> Path | None:
    """Return the existing file that a source is read from, if there is one."""
    if not isinstance(source, str | os.PathLike):
        return None
    file = found.file if (found := database(source)) else Path(source)
    return file if file and os.path.exists(file) else None  # noqa: PTH110


def shown(source: str | os.PathLike[str]) -> str:
    """Name a source for a message, without any part that may be a password or a cell value."""
    found = database(source)
    name = str(found.file or "") if found else os.fspath(source)
    may_be_secret = re.search(r"(?i):.*@|(password|pwd) *=", name) and not local_file(source)
    return "a database" if may_be_secret or not name else name


def source_name(source: object) -> str | None:
    """Return a file's name without its folders, for a report. A data frame has none."""
    return Path(shown(source)).name if isinstance(source, str | os.PathLike) else None


def file_format(path: Path) -> str:
    """Return the ending that names a file's format, such as `.csv` for `a.CSV.gz`."""
    return Path(path.name.lower().removesuffix(".gz")).suffix


def linked_sources(source: object) -> dict[str, object] | None:
    """Return the tables of a dict or a folder by name, or None if the source is one table."""
    if isinstance(source, Mapping):
        return {str(name): table for name, table in source.items()}
    if not isinstance(source, str | os.PathLike) or not os.path.isdir(source):  # noqa: PTH112
        return None
    tables: dict[str, object] = {}
    for path in sorted(Path(source).iterdir()):
        is_clutter = path.name.startswith((".", "~$")) or path.name.lower() in _LEFT_BY_WINDOWS
        # A folder with a table's ending, as Spark writes one, is refused and never passed over.
        if is_clutter or file_format(path) in _NO_TABLES or (path.is_dir() and not path.suffix):
            continue
        name = Path(path.stem if path.suffix.lower() == ".gz" else path.name).stem
        if tables.setdefault(name, path) is not path:
            raise InputError(f"Two files in {source} hold the table {name!r}. Remove one.")
    return tables


def all_files(sources: Iterable[object]) -> list[Path]:
    """Return the existing files that some sources are read from, those of linked tables too."""
    each = (own for one in sources for own in (linked_sources(one) or {"": one}).values())
    return [file for file in map(local_file, each) if file]
