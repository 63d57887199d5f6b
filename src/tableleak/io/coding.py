"""From a column's cells to the codes, labels and format that Stata or SPSS stores for it."""

import datetime
import itertools
import math
import re
import string
from dataclasses import replace
from decimal import Decimal
from typing import Any

import numpy as np
import pandas as pd

from tableleak.errors import InputError
from tableleak.io.clocks import USUAL_FORMATS, Meaning, Program
from tableleak.io.codebook import Code, Variable
from tableleak.io.statistical import Coded
from tableleak.io.values import as_text
from tableleak.spelling.cells import PLAIN_NUMBER

_LARGEST_WHOLE = 2_147_483_620  # Stata keeps the numbers above it for missing values
_LARGEST = 8e307


def coded(column: pd.Series, source: Variable | None, program: Program) -> Coded:
    """Return a column as `program` stores it, with only those labels that its cells hold.

    `source` is what the file that the cells were read from declared of them, if anything.
    """
    if isinstance(column.dtype, pd.ArrowDtype) and column.dtype.type in (list, dict):
        column = as_text(column)
    name, (places, distinct) = str(column.name), _distinct(column)
    source = source or _plain_variable(name, column, program)
    codes = [source.code(cell) if isinstance(cell, str) else None for cell in distinct]
    if not source.is_text:
        values = {at: _value(distinct[at], source) for at, own in enumerate(codes) if own is None}
        words = {at: str(distinct[at]) for at, value in values.items() if value is None}
        if source.labels or not words:
            return _numbers(source, program, codes, values, words, places)
        source, codes = Variable(name, program, "string"), [None] * len(codes)
    texts = as_text(pd.Series(distinct, dtype=object)).tolist()
    if program != source.program:  # whose labels and missing values for text are its own
        source, codes = Variable(name, program, "string"), [None] * len(codes)
    codes = [text if code is None else code for code, text in zip(codes, texts, strict=True)]
    # A text format's width would tell the length of the longest real cell.
    variable = replace(source, format="", labels=_held(source, codes))
    return Coded(variable, np.array([*codes, ""], object)[places].tolist())


def _distinct(column: pd.Series) -> tuple[Any, list[Any]]:
    try:
        places, distinct = pd.factorize(column)
    except TypeError:  # lists and records
        places, distinct = pd.factorize(as_text(column))
    is_single = str(distinct.dtype).lower() == "float32"
    return places, [float(str(np.float32(x))) for x in distinct] if is_single else list(distinct)


def _plain_variable(name: str, column: pd.Series, program: Program) -> Variable:
    """Return what to declare of a column that came from another kind of file."""
    if isinstance(column.dtype, pd.CategoricalDtype) and column.cat.categories.dtype == "str":
        labels = tuple(enumerate(column.cat.remove_unused_categories().cat.categories, 1))
        measure = "ordinal" if column.cat.ordered else "nominal"
        return Variable(name, program, "int32", measure=measure, labels=labels)
    filled = pd.Series(column.dropna().astype(object))
    kind = pd.api.types.infer_dtype(filled)
    meanings: dict[str, Meaning] = {"date": "date", "time": "duration", "timedelta": "duration"}
    if kind == "datetime":
        is_daily = all(cell.time() == datetime.time() for cell in filled.drop_duplicates())
        meanings[kind] = "date" if is_daily else "time"
    if kind in meanings:
        return Variable(name, program, "double", USUAL_FORMATS[program][meanings[kind]])
    if kind in ("integer", "boolean"):
        return Variable(name, program, "int32", "F8.0" if program == "SPSS" else "")
    is_number = kind in ("floating", "mixed-integer-float", "decimal", "empty")
    return Variable(name, program, "double" if is_number else "string")


def _value(cell: Any, source: Variable) -> Any:
    """Return a cell as a number, a time or a duration, or None if none holds it exactly."""
    if source.clock is None:
        if isinstance(cell, str) and re.fullmatch(PLAIN_NUMBER, cell):
            return float(cell)
        if not isinstance(cell, int | float | Decimal | np.number | np.bool_):
            return None
        is_exact = not isinstance(cell, int | Decimal | np.integer) or (
            Decimal(repr(float(cell))) == Decimal(int(cell) if isinstance(cell, int) else str(cell))
        )
        return float(cell) if is_exact and abs(float(cell)) < _LARGEST else None
    if getattr(cell, "tzinfo", None):
        return None
    if source.clock.meaning != "duration":
        return np.datetime64(cell, "us") if isinstance(cell, datetime.date) else None
    cell = pd.Timedelta(str(cell)) if isinstance(cell, datetime.time) else cell
    return np.timedelta64(cell, "us") if isinstance(cell, datetime.timedelta) else None


def _numbers(
    source: Variable,
    program: Program,
    codes: list[Any],
    values: dict[int, Any],
    words: dict[int, str],
    places: Any,
) -> Coded:
    """Finish a numeric column, some of whose distinct cells have `codes` from its source.

    The others are `values`, or else `words` that the source has no code for.
    """
    variable = replace(source, labels=_held(source, codes))
    if program != source.program:
        shown = USUAL_FORMATS[program][source.clock.meaning] if source.clock else ""
        variable, codes = _for_another_program(variable, codes, program)
        variable = replace(variable, format=shown)
    measured = [at for at in values if at not in words]
    numbers = np.array([values[at] for at in measured])
    numbers = variable.clock.numbers(numbers) if variable.clock and measured else numbers
    if program == source.program or not source.clock:
        numbers = _apart(numbers, source)
    for at, number in zip(measured, numbers.tolist(), strict=True):
        codes[at] = number
    if program == "SPSS" and program != source.program:
        variable, codes = _with_missing_numbers(variable, codes)
    # New codes start at a round number, which does not tell how many labels the source has.
    spare = _spare(variable, [*codes, *(code for code, _ in source.labels)])
    for at in words:
        codes[at] = next(spare)
    labels = (*variable.labels, *((codes[at], word) for at, word in words.items()))
    is_whole = source.storage.startswith("int") and all(
        isinstance(code, str) or (code % 1 == 0 and abs(code) <= _LARGEST_WHOLE) for code in codes
    )
    number_type = int if is_whole else float
    cells = [code if isinstance(code, str) else number_type(code) for code in codes]
    labels = tuple((c if isinstance(c, str) else number_type(c), text) for c, text in labels)
    variable = replace(variable, storage="int32" if is_whole else "double", labels=labels)
    return Coded(variable, np.array([*cells, None], object)[places].tolist())


def _held(variable: Variable, codes: list[Any]) -> tuple[tuple[Code, str], ...]:
    held = set(codes)
    return tuple(pair for pair in variable.labels if pair[0] in held)


def _apart(numbers: Any, source: Variable) -> Any:
    """Move each made-up measurement that fell on a code to the nearest one that did not."""
    if not source.labels and not source.missing:
        return numbers
    labelled = {code for code, label in source.labels if label.strip()}
    is_taken = np.array([x in labelled or source.is_missing(x) for x in numbers.tolist()], bool)
    if is_taken.all():
        return numbers
    free = numbers[~is_taken]
    numbers[is_taken] = [free[np.abs(free - x).argmin()] for x in numbers[is_taken]]
    return numbers


def _for_another_program(
    variable: Variable, codes: list[Any], program: Program
) -> tuple[Variable, list[Any]]:
    """Give each missing code one of Stata's letters, and keep its text as the label.

    Every code among dates counts as missing, since the other program would read it as another day.
    """
    held = {code for code in codes if code is not None}
    missing = sorted(
        (code for code in held if variable.clock or variable.is_missing(code)), key=str
    )
    if len(missing) > len(string.ascii_lowercase):
        raise InputError(f"Column {variable.name!r} has over 26 missing codes. Write CSV.")
    letters = dict(zip(missing, string.ascii_lowercase, strict=False))
    # R takes dates with any label for plain numbers, so a letter among them gets no new one.
    told = (code for code in missing if not (variable.clock and isinstance(code, str)))
    labels = dict(variable.labels) | {c: variable.word(c) or variable.no_date(c) for c in told}
    pairs = tuple((letters.get(code, code), label) for code, label in labels.items())
    other = replace(variable, program=program, labels=pairs, missing=())
    return other, [letters.get(code, code) for code in codes]


def _with_missing_numbers(variable: Variable, codes: list[Any]) -> tuple[Variable, list[Any]]:
    """Give each of Stata's letters a number above all others, which SPSS is told is missing."""
    letters = sorted(code for code in codes if isinstance(code, str))
    numbers: dict[Code, Code] = dict(zip(letters, _spare(variable, codes), strict=False))
    labels = tuple((numbers.get(code, code), label) for code, label in variable.labels)
    missing = ((numbers[letters[0]], numbers[letters[-1]]),) if letters else ()
    return replace(variable, labels=labels, missing=missing), [numbers.get(c, c) for c in codes]


def _spare(variable: Variable, codes: list[Any]) -> "itertools.count[int]":
    """Count from a power of ten beyond all codes, on a side where no missing range is open."""
    ends = [float(end) for pair in variable.missing for end in pair]
    numbers = (abs(x) for x in (*codes, *ends) if isinstance(x, int | float) and abs(x) < _LARGEST)
    first = 10 ** (1 + int(math.log10(max(max(numbers, default=1), 1))))
    return (
        itertools.count(-first, -1) if max(ends, default=0) >= _LARGEST else itertools.count(first)
    )
