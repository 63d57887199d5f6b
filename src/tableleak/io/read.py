"""From a file, a database or a data frame to a grid of cells under a header."""

import gzip
import hashlib
import io
import os
from pathlib import Path

import pandas as pd
import pyarrow as pa

from tableleak.errors import InputError
from tableleak.io.arrow import from_arrow, read_feather, read_parquet, without_unused_categories
from tableleak.io.delimited import read_delimited
from tableleak.io.encoding import GUESS, decode, named_encoding
from tableleak.io.header import index_as_columns
from tableleak.io.jsonl import read_json_lines
from tableleak.io.known import Names, known_delimited, known_json_lines, known_workbook
from tableleak.io.limits import check_size, check_unpacked
from tableleak.io.origin import Extra, Origin, noted, origin_of
from tableleak.io.sources import database, shown
from tableleak.io.sources import file_format as file_format
from tableleak.io.statistical import STATISTICAL, read_statistical
from tableleak.io.workbook import read_workbook

MAX_CELL_LENGTH = 100_000

_ARROW = {".parquet": read_parquet, ".pq": read_parquet}
_ARROW |= dict.fromkeys((".feather", ".arrow", ".arrows", ".ipc"), read_feather)
_WORKBOOKS = (".xlsx", ".xlsm", ".xls", ".ods")
_JSON_LINES = (".jsonl", ".ndjson", ".json")


def read_cells(
    source: object, role: str, encoding: str | None = None, names: Names = ()
) -> pd.DataFrame:
    """Return a table's cells as they were given. `origin_of` tells what else its file held.

    `encoding` is a name, or names for some roles, as in `train=cp1251,holdout=cp1251`. Given the
    `names` of its columns, a file is read so that no row bears on how another is read.
    """
    where = f"the {role} table"
    named_encoding(encoding, role)  # refuses a wrong name, whatever the source is
    if isinstance(source, str | os.PathLike):
        where += f" ({shown(source)})"
        if found := database(source):
            from tableleak.io.database import read_database

            frame = read_database(found, where)
        else:
            frame = _read_file(Path(source), encoding, role, where, names)
    elif isinstance(source, pd.DataFrame):
        frame = index_as_columns(source)
        frame.attrs = {"origin": Origin(delimiter=origin_of(source).delimiter)}
        noted(frame, {Extra.METADATA: source.attrs.keys() - {"origin"}})
    elif hasattr(source, "__arrow_c_stream__") and len(getattr(source, "shape", "..")) == 2:
        frame = from_arrow(pa.table(source))
    else:
        raise InputError(
            f"The {role} table is a {type(source).__name__}. "
            "Pass a path, a database's address, or a pandas, Polars or Arrow table."
        )
    check_size(where, *frame.shape)
    if frame.empty and Extra.BROKEN_ROWS not in origin_of(frame).extras:
        raise InputError(f"The {role} table has no rows. Check that it was saved in full.")
    return without_unused_categories(frame.set_axis([str(n) for n in frame.columns], axis=1))


def declares_types(source: str | os.PathLike[str]) -> bool:
    """Tell whether a source gives each column a type, which CSV could not keep."""
    return bool(database(source)) or file_format(Path(source)) in (*_ARROW, *STATISTICAL)


def _read_file(path: Path, option: str | None, role: str, where: str, names: Names) -> pd.DataFrame:
    encoding = named_encoding(option, role)
    try:
        data = path.read_bytes()
    except OSError as error:
        raise InputError(f"Cannot open {where}: {error.strerror}. Check the path.") from None
    digest, ending = hashlib.sha256(data).hexdigest(), file_format(path)
    is_packed = path.suffix.lower() == ".gz"
    try:
        data = _unpack(data, where) if is_packed else data
        if ending in _ARROW:
            frame = _ARROW[ending](data, where)
        elif ending in _WORKBOOKS:
            frame = known_workbook(data, names, where) if names else read_workbook(data, where)
        elif ending in STATISTICAL:
            frame = read_statistical(data, path, option, role, where, row_by_row=bool(names))
        elif names:
            known = known_json_lines if ending in _JSON_LINES else known_delimited
            frame = known(data, encoding, names, where)
        else:
            text, used = decode(data, encoding, role, where)
            read = read_json_lines if ending in _JSON_LINES else read_delimited
            frame = noted(
                read(text, where), encoding=used, is_guessed=used == GUESS and not encoding
            )
    except InputError:
        raise
    except MemoryError:
        raise InputError(f"There is too little memory for {where}. Work in parts.") from None
    except Exception:  # Readers quote the cells that they choke on, so no message is passed on.
        raise InputError(
            f"Cannot read {where}: it is damaged, or is not what its ending says. "
            "Save it again, as CSV or Parquet if this goes on."
        ) from None
    # A gzip file has room for a name and a comment.
    return noted(frame, sha256=digest, is_bare=origin_of(frame).is_bare and not is_packed)


def _unpack(data: bytes, where: str) -> bytes:
    with gzip.open(io.BytesIO(data)) as packed, io.BytesIO() as plain:
        while plain.write(packed.read(1 << 24)):
            check_unpacked(where, len(data), plain.tell())
        return plain.getvalue()
