"""Whatever a column's spelling, values that it formats are parsed back as they were."""

import datetime
from decimal import Decimal

import msgspec
import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tableleak.schema import Reading, load_table
from tableleak.schema.types import AnyType, RawColumn
from tableleak.spelling.numbers import number_text

quick = settings(derandomize=True, max_examples=12, deadline=None, database=None)
RNG = np.random.default_rng(0)
EUROPEAN = str.maketrans(",.", ".,")
AMOUNTS = [Decimal(int(n)).scaleb(-2) for n in RNG.integers(-(10**8), 10**8, 60)]
TIMES = pd.Series(pd.to_datetime(RNG.integers(0, 1.6e15, 60), unit="us"))


def fitted(cells, kind):
    """The type of some cells, as it comes back from storage."""
    table = load_table(pd.DataFrame({"x": cells}), reading=Reading({"x": kind}))
    return msgspec.json.decode(msgspec.json.encode(table.types["x"]), type=AnyType)


def through(column, values):
    cells = column.format(values, np.random.default_rng(0))
    assert str(cells.dtype) == column.dtype
    return column.parse(RawColumn(cells))


def some(values):
    return st.lists(st.none() | values, min_size=1, max_size=8)


NUMBERS = {
    "plain": str,
    "decimal comma": lambda x: str(x).replace(".", ","),
    "grouped": lambda x: f"{x:,}",
    "points and euros": lambda x: f"{x:,} €".translate(EUROPEAN),
    "spaces": lambda x: f"{x:,}".replace(",", "\xa0"),
    "apostrophes": lambda x: f"{x:,}".replace(",", "'"),
    "dollars": lambda x: f"{'-' * (x < 0)}${abs(x):,}",
    "brackets": lambda x: f"({-x})" if x < 0 else str(x),
    "minus last": lambda x: f"{-x}-" if x < 0 else str(x),
    "signed": lambda x: f"{x:+}",
    "percent": lambda x: f"{x}%",
    "unit": lambda x: f"{x} kg",
    "padded": lambda x: f"{abs(x):012}",
    "exponents": lambda x: f"{x:e}",
    "Decimal": lambda x: x,
}


@pytest.mark.parametrize("name", NUMBERS)
def test_numbers_come_back_with_every_digit(name):
    column = fitted([*map(NUMBERS[name], AMOUNTS), None], "number")

    @quick
    @given(some(st.decimals(-(10**12), 10**12, places=3)) | some(st.integers(-(10**25), 10**25)))
    def check(numbers):
        values = pd.Series([x if x is None else Decimal(x) for x in numbers], dtype=object)
        assert number_text(through(column, values)).equals(number_text(values))

    check()


@pytest.mark.parametrize(
    ("cells", "strategy"),
    [
        (pd.Series([1.5, None]), st.integers(-(10**9), 10**9).map(lambda n: n / 1000)),
        (pd.Series([1.5], dtype="float32"), st.integers(-9999, 9999).map(lambda n: n / 10)),
        (pd.Series([1, None], dtype="Int64"), st.integers(-(2**63) + 1, 2**63 - 1)),
        (pd.Series([1, None], dtype="UInt8"), st.integers(0, 255)),
        (pd.Series([1, None], dtype="int32[pyarrow]"), st.integers(-(2**31), 2**31 - 1)),
        (pd.Series([True, None], dtype="boolean"), st.integers(0, 1)),
        (pd.Series(["TRUE", "FALSE", "?"]), st.integers(0, 1)),
        (pd.Series(pd.to_timedelta([5], "min")).dt.as_unit("us"), st.integers(-(10**9), 10**9)),
    ],
    ids=lambda value: str(getattr(value, "dtype", "")),
)
def test_typed_numbers_come_back(cells, strategy):
    column = fitted(cells, "number")

    @quick
    @given(some(strategy))
    def check(numbers):
        values = pd.Series(pd.array(numbers, "Float64" if cells.dtype.kind == "f" else "Int64"))
        assert number_text(through(column, values)).equals(number_text(values))

    check()


ZONED = TIMES.dt.tz_localize("UTC").dt.tz_convert("Europe/Paris")
DATES = {
    layout: (TIMES.dt.strftime(layout), step)
    for step, layouts in {
        "D": [
            "%Y-%m-%d",
            "%d/%m/%Y",
            "%m/%d/%y",
            "%d-%b-%y",
            "%B %d, %Y",
            "%a, %d %b %Y",
            "%Y%m%d",
        ],
        "min": ["%d.%m.%Y %H:%M", "%m/%d/%Y %I:%M %p"],
        "s": ["%Y-%m-%dT%H:%M:%SZ", "%Y-%m-%dT%H:%M:%S+05:30", "%Y-%m-%d %H:%M:%S-0330"],
        "us": ["%Y-%m-%d %H:%M:%S.%f"],
    }.items()
    for layout in layouts
} | {
    "whole numbers": (TIMES.dt.strftime("%Y%m%d").astype("Int64"), "D"),
    "date": (TIMES.dt.date, "D"),
    "timestamp": (TIMES, "us"),
    "zoned": (ZONED, "us"),
    "summer and winter": (ZONED.dt.floor("s", ambiguous=True).astype(str), "s"),
    "mostly days": (TIMES.dt.strftime("%Y-%m-%d %H:%M").mask(TIMES.index > 5, "2001-02-13"), "min"),
}


@pytest.mark.parametrize("name", DATES)
def test_dates_come_back(name):
    cells, step = DATES[name]
    column = fitted(cells, "date")
    first = column.century if "%y" in name else 1800
    ends = datetime.datetime(first, 1, 1), datetime.datetime(first + 99, 12, 31)

    @quick
    @given(some(st.datetimes(*ends)))
    def check(times):
        values = pd.Series(times, dtype="datetime64[us]").dt.floor(step)
        assert through(column, values).equals(values)

    check()


@pytest.mark.parametrize("cells", [TIMES.dt.strftime("%H:%M:%S"), TIMES.dt.floor("s").dt.time])
def test_times_of_day_come_back(cells):
    column = fitted(cells, "date")

    @quick
    @given(some(st.integers(0, 86_399)))
    def check(seconds):
        values = pd.Series(pd.to_datetime(seconds, unit="s")).dt.as_unit("us")
        assert through(column, values).equals(values)

    check()


WORDS = st.text(st.characters(codec="utf-8", categories=["L", "N", "P", "Zs"])).filter(str.strip)


@pytest.mark.parametrize(
    ("cells", "kind", "strategy"),
    [
        (pd.Series(["a", "", "b"]), "category", WORDS),
        (pd.Series(["a", None], dtype=object), "text", WORDS),
        (pd.Series(["a", "b"], dtype="category"), "category", WORDS),
        (pd.Series(["02134"], dtype="string"), "identifier", st.from_regex(r"\A0[0-9]{4}\Z")),
        (pd.Series([7], dtype="Int64"), "identifier", st.integers(0, 2**62).map(str)),
        (pd.Series([7.0]), "category", st.integers(0, 2**40).map(str)),
        (pd.Series([True], dtype="boolean"), "category", st.sampled_from(["true", "false"])),
        (pd.Series([b"\xff"]), "category", st.binary(min_size=1).map(bytes.hex)),
        (TIMES.dt.date, "category", st.dates().map(str)),
    ],
    ids=lambda value: str(getattr(value, "dtype", "")),
)
def test_labels_and_text_come_back(cells, kind, strategy):
    column = fitted(cells, kind)

    @quick
    @given(some(strategy))
    def check(labels):
        values = pd.Series(labels, dtype="str")
        assert through(column, values).equals(values)

    check()


def test_a_type_holds_no_rare_value():
    cells = [*(f"{x} kg" for x in AMOUNTS), "Okonkwo", "about 73", *["<0.5"] * 3]
    stored = msgspec.json.encode(fitted(cells, "number")).decode()
    assert "<0.5" in stored
    assert not any(str(value) in stored for value in ("Okonkwo", 73, *AMOUNTS))


def test_the_words_of_people_with_several_rows_are_no_markers():
    cells = [*map(str, AMOUNTS * 9), *[f"ask p{n}" for n in range(20)] * 4, *["refused"] * 30]
    assert fitted(cells, "number").blanks == (("refused", 30),)


def test_a_numbers_type_keeps_its_precision():
    prices = (np.random.default_rng(0).integers(1, 2000, 200) * 0.005).round(3)
    precision = load_table(pd.DataFrame({"price": prices})).types["price"].precision
    assert (precision.decimals, precision.multiple, precision.digits) == (3, 5, 4)
    assert precision.nearest(np.array([1.2341, 0.0081])).tolist() == [1.235, 0.01]
