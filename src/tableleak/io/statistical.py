"""Reading Stata, SPSS and SAS files."""

import io
import re
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from tableleak.io.clocks import Program
from tableleak.io.codebook import Code, Variable
from tableleak.io.encoding import GUESS, decode_alone, stated_or_named
from tableleak.io.limits import check_size
from tableleak.io.origin import Extra, noted
from tableleak.io.sources import file_format

STATISTICAL: dict[str, tuple[Program, str]] = {
    ".dta": ("Stata", "read_dta"),
    ".sav": ("SPSS", "read_sav"),
    ".zsav": ("SPSS", "read_sav"),
    ".por": ("SPSS", "read_por"),
    ".sas7bdat": ("SAS", "read_sas7bdat"),
    ".xpt": ("SAS", "read_xport"),
}
_BYTES = "iso-8859-1"  # in which each byte is one character, so that Python can decode the text
_UNICODE_STATA = re.compile(rb"<stata_dta><header><release>(?!117)")


class Coded(NamedTuple):
    """A column as its file stores it, with None for blanks."""

    variable: Variable
    codes: list[Any]


def read_statistical(
    data: bytes, path: Path, option: str | None, role: str, where: str, row_by_row: bool = False
) -> pd.DataFrame:
    """Read a file with dates for its counts of time, and words for its labels and missing codes.

    `option` is that of `--encoding`. With `row_by_row`, no cell bears on how another is decoded.
    """
    ending = file_format(path)
    columns, has_notes = read_codes(data, path, _BYTES, where)
    encoding, is_guessed = None, False
    if ending != ".por":  # which has a table of its own characters, and comes decoded
        texts = {text: text.encode(_BYTES) for own in columns for text in _texts(own)}
        # Row by row, only the file's declarations may be judged together.
        judged = b"" if row_by_row else b"\n".join(texts.values())
        encoding, is_open = stated_or_named(judged, _stated(data, ending), option, role, where)
        is_guessed, fixed = is_open and encoding == GUESS, None if is_open else encoding
        decoded = {
            text: decode_alone(own, fixed) if row_by_row else own.decode(encoding)
            for text, own in texts.items()
            if not text.isascii()
        }
        columns = [_translated(own, decoded) for own in columns] if decoded else columns
    frame = pd.DataFrame({own.variable.name: _cells(*own) for own in columns})
    held = [
        (own.name, {code for code, _ in own.labels}, set(codes) - {None})
        for own, codes in columns
        if own.labels
    ]
    return noted(
        frame,
        {Extra.METADATA: has_notes, Extra.CATEGORIES: any(a - b for _, a, b in held)},
        labelled=tuple(name for name, labelled, codes in held if codes <= labelled),
        encoding=encoding,
        is_guessed=is_guessed,
        variables=tuple(own.variable for own in columns),
    )


def read_codes(data: bytes, path: Path, encoding: str, where: str) -> tuple[list[Coded], bool]:
    """Return a file's columns as they are stored, and whether it also has notes or titles."""
    import pyreadstat

    ending = file_format(path)
    program, read = STATISTICAL[ending][0], _reader(ending)
    options: dict[str, Any] = {} if ending == ".por" else {"encoding": encoding}
    _, about = read(io.BytesIO(data), metadataonly=True, **options)
    check_size(where, about.number_rows or 0, about.number_columns)
    options |= {} if ending in (".por", ".xpt") else {"user_missing": True}
    # In a data frame, the library leaves stray memory for each blank that follows an `.a`.
    codes, about = read(
        io.BytesIO(data), output_format="dict", disable_datetime_conversion=True, **options
    )
    labels = about.variable_value_labels
    if ending == ".sas7bdat" and (catalog := path.with_suffix(".sas7bcat")).exists():
        formats = pyreadstat.read_sas7bcat(catalog, encoding=encoding)[1].value_labels
        labels = {name: formats[f] for name, f in about.variable_to_label.items() if f in formats}
    columns = []
    for name, own in codes.items():
        variable = Variable(
            name,
            program,
            about.readstat_variable_types[name],
            about.original_variable_types[name] or "",
            about.variable_measure[name],
            tuple(labels.get(name, {}).items()),
            tuple((ends["lo"], ends["hi"]) for ends in about.missing_ranges.get(name, ())),
        )
        columns.append(Coded(variable, list(own)))
    return columns, bool(about.notes or about.file_label or any(about.column_labels))


def _reader(ending: str) -> Any:
    import pyreadstat

    return getattr(pyreadstat, STATISTICAL[ending][1])


def _stated(data: bytes, ending: str) -> str | None:
    """Return the encoding that a file states. Stata before version 14 and `.xpt` state none."""
    from pyreadstat import ReadstatError

    if ending in (".dta", ".xpt"):
        return "utf-8" if _UNICODE_STATA.match(data) else None
    with suppress(ReadstatError, UnicodeError):  # its own labels refute what it states
        stated: str | None = _reader(ending)(io.BytesIO(data), metadataonly=True)[1].file_encoding
        return stated
    return None


def _texts(column: Coded) -> Iterator[str]:
    variable, codes = column
    yield variable.name
    declared = (part for pair in (*variable.labels, *variable.missing) for part in pair)
    cells = dict.fromkeys(codes) if variable.is_text else ()
    yield from (text for text in (*declared, *cells) if isinstance(text, str))


def _translated(column: Coded, decoded: dict[str, str]) -> Coded:
    own, codes = column
    new: Callable[[Any], Any] = lambda text: decoded.get(text, text)  # noqa: E731
    labels, missing = (tuple((new(a), new(b)) for a, b in x) for x in (own.labels, own.missing))
    variable = replace(own, name=new(own.name), labels=labels, missing=missing)
    return Coded(variable, list(map(new, codes)) if own.is_text else codes)


def _cells(variable: Variable, codes: list[Any]) -> pd.Series:
    """Return a column's values, with words among them wherever its codes stand for some."""
    places, distinct = pd.factorize(np.array(codes, object))
    known: list[Code] = distinct.tolist()
    values = _values(variable, [*known, None])
    is_declared = variable.labels or variable.missing
    words = {
        at: word
        for at, code in enumerate(known)
        if (is_declared or isinstance(code, str)) and (word := variable.word(code))
    }
    if variable.clock:
        lost = (int(at) for at in np.flatnonzero(values.iloc[:-1].isna()))
        words = {at: variable.no_date(known[at]) for at in lost} | words
    if variable.labels and not variable.clock:
        values = values.astype("str")
        values = values if variable.is_text else values.str.removesuffix(".0")
    if words:
        dtype = "str" if values.dtype == "str" else object
        cells = (float(str(x)) for x in values.array) if values.dtype == np.float32 else values
        values = pd.Series([words.get(at, x) for at, x in enumerate(cells)], dtype=dtype)
    return values.take(places).reset_index(drop=True)


def _values(variable: Variable, codes: list[Any]) -> pd.Series:
    if variable.is_text:
        return pd.Series(codes, dtype="str")
    numbers = np.array([None if isinstance(code, str) else code for code in codes], float)
    if variable.clock:
        return variable.clock.cells(numbers)
    dtype: Any = {"float": "float32", "double": "float64"}.get(variable.storage, "Int64")
    return pd.Series(numbers).astype(dtype)
