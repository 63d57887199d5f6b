"""Fragments against their definitions, and the numbers inside cells."""

import re
import unicodedata

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tableleak.attacks.fragments import Cut, fragments, stumps
from tableleak.attacks.structure import numeric_parts

QUICK = settings(max_examples=60, derandomize=True, deadline=None)


def keys(cells, cut=None):
    found = fragments(cells)
    found = found if cut is None else found.keep(found.cut == cut)
    return [{*found.keys[found.owner == row].tolist()} for row in range(len(cells))]


def plain_words(cell):
    """Return the words, the numbers, and the runs of those that no space parts."""
    text = "".join(c for c in unicodedata.normalize("NFKD", cell.lower()) if c != "\u0301")
    runs = [*text.split(), *re.findall(r"\d+(?:[ -]{1,2}\d+)*", text)]
    return {re.sub("[ -]", "", run) for run in (*re.findall(r"[a-z]+|\d+", text), *runs)} - {""}


@QUICK
@given(st.lists(st.text("abA\u00e9e01 -", max_size=9), min_size=2, max_size=5))
def test_cells_share_as_many_words_as_their_definition_says(cells):
    found, plain = keys(cells, Cut.WORD), [*map(plain_words, cells)]
    assert [[len(a & b) for a in found] for b in found] == [
        [len(a & b) for a in plain] for b in plain
    ]


@QUICK
@given(st.lists(st.text(max_size=80), max_size=4), st.text(max_size=80))
def test_any_text_is_cut_alike_wherever_it_stands(others, cell):
    assert keys([*others, cell])[-1] == keys([cell, *others])[0]
    assert {*stumps([*others, cell]).owner.tolist()} <= {*range(len(others) + 1)}
    numeric_parts("x", [cell] * 6, [cell] * 6)


@pytest.mark.parametrize(
    ("cut", "real", "changed", "other"),
    [
        (Cut.PAIR, "Anna Berg", "BERG, anna", "Anna Borg"),
        (Cut.TAIL, "123456789", "***-**-6789", "123456780"),
        (Cut.LETTERS, "4417 1234", "4321 7144", "4417 1235"),
        (Cut.PATTERN, "90210-3399", "12342-5511", "90210-3398"),
        (Cut.INITIALS, "Anna Berg", "A*** B***", "A*** B****"),
        (Cut.OUTLINE, "Anna Berg", "A**a B**g", "A**a B**h"),
    ],
)
def test_each_cut_outlasts_its_kind_of_change(cut, real, changed, other):
    own, (_, kept, unlike) = keys([real], cut)[0], keys([real, changed, other])
    assert own & kept
    assert not own <= unlike


def test_the_numbers_of_records_are_paired_by_key_and_else_by_order():
    real = [f'{{"a": {n}.5, "b": [-{n}, 1e3]}}' for n in range(10)]
    turned = [f'{{"b": [-{n}, 1e3], "a": {n}.5}}' for n in range(10)]
    for release in (turned, [f"POINT ({n}.5 -{n} 1000)" for n in range(10)]):
        parts = numeric_parts("x", real, release)
        assert [part.name for part in parts] == ["x (part 1)", "x (part 2)", "x (part 3)"]
        assert [part.values[13] for part in parts] == [3.5, -3, 1000]
        assert all(np.array_equal(*np.split(part.codes, 2)) for part in parts)
    assert not numeric_parts("x", ["555-0100"] * 10, ["555-0100"] * 10)
