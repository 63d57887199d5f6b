"""Writing tables: their cells and nothing else, in the format that the ending names."""

from collections.abc import Mapping
from contextlib import ExitStack
from pathlib import Path

import pandas as pd

from tableleak.errors import InputError
from tableleak.io.arrow import write_parquet
from tableleak.io.delimited import write_delimited
from tableleak.io.encoding import GUESS
from tableleak.io.files import FilePath, atomic_path
from tableleak.io.jsonl import write_json_lines
from tableleak.io.origin import origin_of
from tableleak.io.sources import file_format, shown
from tableleak.io.workbook import write_workbook

_DELIMITED = (".csv", ".tsv", ".txt")
_BINARY = {".parquet": write_parquet, ".pq": write_parquet, ".xlsx": write_workbook}
_WRITERS = _BINARY | {".jsonl": write_json_lines, ".ndjson": write_json_lines}


def check_table_path(path: FilePath) -> None:
    """Refuse, before any work, a name whose ending is no format that can be written."""
    ending, zipped = file_format(Path(path)), Path(path).suffix.lower() == ".gz"
    if ending not in (*_DELIMITED, *_WRITERS) or (zipped and ending in _BINARY):
        raise InputError(
            f"Cannot write {shown(path)}: name a file that ends in .csv, .tsv, .parquet, .xlsx "
            "or .jsonl."
        )


def write_table(frame: pd.DataFrame, path: FilePath, *, private: bool = False) -> None:
    """Write a table atomically.

    In CSV and TSV, text that a spreadsheet would run as a formula gets a leading apostrophe, which
    tableleak's reader looks past.
    """
    write_tables({Path(path): frame}, mode=0o600 if private else 0o666, escape=True)


def write_tables(frames: Mapping[Path, pd.DataFrame], *, mode: int, escape: bool) -> None:
    """Write all of the tables or, if one fails, none."""
    with ExitStack() as files:
        for path, frame in frames.items():
            check_table_path(path)
            scratch = files.enter_context(atomic_path(path, mode=mode))
            ending, origin = file_format(path), origin_of(frame)
            if ending in _DELIMITED:
                # Cells that came from a file with semicolons may have decimal commas.
                delimiter = "\t" if ending == ".tsv" else ";" if origin.delimiter == ";" else ","
                # Text goes back in the encoding that was guessed, so a wrong guess changes no byte.
                encoding = GUESS if origin.is_guessed else "utf-8"
                write_delimited(frame, scratch, delimiter, encoding, escape)
            elif frame.columns.has_duplicates:
                raise InputError(f"Cannot write {path}: two columns have one name. Rename one.")
            else:
                _WRITERS[ending](frame, scratch)
