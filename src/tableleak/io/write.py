"""Writing tables: their cells and nothing else, in the format that the ending names."""

import hashlib
from collections.abc import Mapping
from contextlib import ExitStack
from pathlib import Path

import pandas as pd

from tableleak.errors import InputError
from tableleak.io.arrow import write_feather, write_parquet
from tableleak.io.delimited import write_delimited
from tableleak.io.encoding import GUESS
from tableleak.io.files import FilePath, atomic_path
from tableleak.io.jsonl import write_json_lines
from tableleak.io.origin import origin_of
from tableleak.io.sources import file_format, shown
from tableleak.io.statistical_output import write_statistical
from tableleak.io.workbook import write_workbook

DELIMITED = (".csv", ".tsv", ".txt")
FIRST_DAYS = {".xlsx": "1900-03-01", ".dta": "0100-01-01", ".sav": "1582-10-15"}
"""The formats in which dates that came as text are written as dates, each with its first day."""
FIRST_DAYS[".zsav"] = FIRST_DAYS[".sav"]


def _write_database(frame: pd.DataFrame, path: Path) -> None:
    from tableleak.io.database import write_database

    write_database({"data": frame}, path)


_BINARY = {
    **dict.fromkeys((".parquet", ".pq"), write_parquet),
    **dict.fromkeys((".feather", ".arrow", ".ipc"), write_feather),
    **dict.fromkeys((".dta", ".sav", ".zsav"), write_statistical),
    **dict.fromkeys((".sqlite", ".sqlite3", ".db", ".db3"), _write_database),
    ".xlsx": write_workbook,
}
_WRITERS = _BINARY | {".jsonl": write_json_lines, ".ndjson": write_json_lines}


def check_table_path(path: FilePath) -> None:
    """Refuse, before any work, a name whose ending is no format that can be written."""
    ending, zipped = file_format(Path(path)), Path(path).suffix.lower() == ".gz"
    if ending not in (*DELIMITED, *_WRITERS) or (zipped and ending in _BINARY):
        raise InputError(
            f"Cannot write {shown(path)}: name a file that ends in .csv, .tsv, .parquet, .feather, "
            ".xlsx, .jsonl, .dta, .sav or .sqlite."
        )


def write_table(frame: pd.DataFrame, path: FilePath, *, private: bool = False) -> str:
    """Write a table atomically, and return the SHA-256 of its file.

    In CSV and TSV, text that a spreadsheet would run as a formula gets a leading apostrophe, which
    tableleak's reader looks past.
    """
    return write_tables({Path(path): frame}, mode=0o600 if private else 0o666, escape=True)[0]


def write_tables(frames: Mapping[Path, pd.DataFrame], *, mode: int, escape: bool) -> list[str]:
    """Write all of the tables or, if one fails, none. Return the SHA-256 of each file."""
    digests = []
    with ExitStack() as files:
        for path, frame in frames.items():
            check_table_path(path)
            scratch = files.enter_context(atomic_path(path, mode=mode))
            ending, origin = file_format(path), origin_of(frame)
            if ending in DELIMITED:
                # Cells that came from a file with semicolons may have decimal commas.
                delimiter = "\t" if ending == ".tsv" else ";" if origin.delimiter == ";" else ","
                # Text goes back in the encoding that was guessed, so a wrong guess changes no byte.
                encoding = GUESS if origin.is_guessed and not origin.variables else "utf-8"
                write_delimited(frame, scratch, delimiter, encoding, escape)
            elif frame.columns.has_duplicates:
                raise InputError(f"Cannot write {path}: two columns have one name. Rename one.")
            else:
                _WRITERS[ending](frame, scratch)
            with scratch.open("rb") as file:
                digests.append(hashlib.file_digest(file, "sha256").hexdigest())
    return digests
