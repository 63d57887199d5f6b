"""Writing Stata and SPSS files."""

import errno
import re
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

import pandas as pd

from tableleak.errors import InputError
from tableleak.io.clocks import Program
from tableleak.io.coding import coded
from tableleak.io.origin import origin_of
from tableleak.io.sources import file_format
from tableleak.io.statistical import STATISTICAL, Coded, read_codes

_STATA_VERSION = 14  # the first with Unicode
_NAME_BYTES = {"Stata": 32, "SPSS": 64}
_LABEL_BYTES = {"Stata": 32_000, "SPSS": 120}
_CELL_BYTES = {"Stata": 2_000_000_000, "SPSS": 32_767}
_NOT_IN_NAMES = {"Stata": r"\W", "SPSS": r"[^\w.@#$]|\.$"}
_RESERVED = {
    "Stata": r"_(all|b|coef|cons|[nN]|pi|pred|rc|skip)|byte|double|float|if|int?|long|using|with"
    r"|str(L|\d+)",
    "SPSS": r"(?i)all|and|by|eq|[gl][et]|ne|not|or|to|with",
}


def write_statistical(frame: pd.DataFrame, path: Path) -> None:
    """Write the cells with the formats, labels and missing codes that their source gave them."""
    from pyreadstat import ReadstatError

    ending = file_format(path)
    program = STATISTICAL[ending][0]
    sources = {variable.name: variable for variable in origin_of(frame).variables}
    names = dict(zip(map(str, frame.columns), _names(frame.columns, program), strict=True))
    columns = []
    for name, column in frame.items():
        variable, codes = coded(column, sources.get(str(name)), program)
        _check(Coded(variable, codes), program)
        columns.append(Coded(replace(variable, name=names[str(name)]), codes))
    try:
        _write(columns, {new: old for old, new in names.items() if new != old}, path)
    except ReadstatError as error:  # whose messages are fixed sentences, and quote no cell
        if "write data" not in str(error):
            raise InputError(f"{program} cannot hold this table. {error}. Write CSV.") from None
    # The library misses some failed writes, so only the file itself shows a full disk.
    with suppress(Exception):
        back, _ = read_codes(path.read_bytes(), path, "utf-8", "the output")
        if [*map(_content, back)] == [*map(_content, columns)]:
            return
    raise OSError(errno.EIO, "")


def _content(column: Coded) -> tuple[list[Any], set[Any]]:
    """Return a column's codes and those with a label. Neither program keeps trailing spaces."""
    codes = [code.rstrip(" ") if isinstance(code, str) else code for code in column.codes]
    return codes, {code for code, label in column.variable.labels if label.strip()}


def _check(column: Coded, program: Program) -> None:
    variable, codes = column
    cells = [code.encode(errors="replace") for code in set(codes) if isinstance(code, str)]
    faults = {
        f"a label of over {_LABEL_BYTES[program]:,} bytes": any(
            len(label.encode()) > _LABEL_BYTES[program] for _, label in variable.labels
        ),
        f"a cell of over {_CELL_BYTES[program]:,} bytes": any(
            len(cell) > _CELL_BYTES[program] for cell in cells
        ),
        "a NUL character": any(b"\0" in cell for cell in cells),
        "a label for a fraction or a number of over 9 digits": program == "Stata"
        and any(not isinstance(c, str) and (c % 1 or abs(c) >= 2**31) for c, _ in variable.labels),
    }
    if fault := next((fault for fault, found in faults.items() if found), None):
        raise InputError(
            f"Column {variable.name!r} has {fault}, which {program} cannot hold. "
            "Write CSV or Parquet."
        )


def _names(given: Iterable[object], program: Program) -> list[str]:
    """Return names that the program allows. Those that it allows already stay as they are."""
    fold, names = str.casefold if program == "SPSS" else str, list(map(str, given))

    def allowed(name: str, ending: str = "") -> str:
        name = re.sub(_NOT_IN_NAMES[program], "_", name)
        starts_well = name[:1].isalpha() or (program == "Stata" and name.startswith("_"))
        name = name if starts_well else f"v{name}"
        name += "_" if re.fullmatch(_RESERVED[program], name) else ""
        return name.encode()[: _NAME_BYTES[program] - len(ending)].decode(errors="ignore") + ending

    taken: set[str] = set()
    for at in sorted(range(len(names)), key=lambda at: allowed(names[at]) != names[at]):
        choices = (allowed(names[at], f"_{n}" if n > 1 else "") for n in range(1, len(names) + 2))
        names[at] = next(name for name in choices if fold(name) not in taken)
        taken.add(fold(names[at]))
    return names


def _write(columns: list[Coded], titles: dict[str, Any], path: Path) -> None:
    import pyreadstat

    variables = [variable for variable, _ in columns]
    frame = pd.DataFrame({own.name: pd.Series(codes, dtype=object) for own, codes in columns})
    for own in variables:
        if not own.is_text and frame[own.name].isna().all():  # or it would be taken for text
            frame[own.name] = frame[own.name].astype(float)
    options: dict[str, Any] = {
        "column_labels": {name: title[:60] for name, title in titles.items()},
        "variable_value_labels": {own.name: dict(own.labels) for own in variables},
        "variable_format": {own.name: own.format for own in variables if own.format},
    }
    if file_format(path) == ".dta":
        letters = {
            own.name: sorted(code for code in set(codes) if isinstance(code, str))
            for own, codes in columns
            if not own.is_text
        }
        pyreadstat.write_dta(
            frame, path, version=_STATA_VERSION, missing_user_values=letters, **options
        )
        return
    ranges: dict[str, Any] = {
        own.name: [{"lo": low, "hi": high} for low, high in own.missing] for own in variables
    }
    pyreadstat.write_sav(
        frame,
        path,
        compress=file_format(path) == ".zsav",
        missing_ranges=ranges,
        variable_measure={own.name: own.measure for own in variables},
        **options,
    )
