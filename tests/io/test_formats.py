"""Typed formats and workbooks: what they declare, what else they hold, and their limits."""

import gzip
import json

import openpyxl
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pyreadstat
import pytest
from support import clinic

from tableleak import InputError
from tableleak.io import limits
from tableleak.io.origin import Extra, origin_of
from tableleak.io.read import read_cells

PEOPLE = pd.DataFrame(
    {"zip": ["02134", "10001", "02134"], "ward": [1.0, 2.0, None], "age": [31.0, 99.0, 40.5]}
)


@pytest.mark.parametrize("ending", ["dta", "sav"])
def test_value_labels_replace_their_codes(ending, tmp_path):
    labels = {"ward": {1: "10", 2: "20", 3: "30"}, "age": {99: "refused"}}
    write = getattr(pyreadstat, f"write_{ending}")
    write(PEOPLE, tmp_path / f"t.{ending}", variable_value_labels=labels)
    cells = read_cells(tmp_path / f"t.{ending}", "train")
    assert cells.fillna("").to_dict("list") == {
        "zip": ["02134", "10001", "02134"],
        "ward": ["10", "20", ""],
        "age": ["31", "refused", "40.5"],
    }
    assert origin_of(cells).labelled == ("ward",)
    assert Extra.CATEGORIES in origin_of(cells).extras


@pytest.mark.parametrize(
    ("name", "write"),
    [
        ("t.xpt", pyreadstat.write_xport),
        ("t.dta", lambda table, path: table.to_stata(path, write_index=False)),
        ("t.zsav", lambda table, path: pyreadstat.write_sav(table, path, compress=True)),
        ("t.feather", pd.DataFrame.to_feather),
    ],
)
def test_declared_types_are_kept(name, write, tmp_path):
    table = PEOPLE.assign(seen=pd.to_datetime(["1950-03-14 08:30", "2024-01-31 00:00", None]))
    write(table, tmp_path / name)
    cells = read_cells(tmp_path / name, "train")
    assert cells["seen"].dtype.kind == "M"
    pd.testing.assert_frame_equal(cells, table, check_dtype=False)
    (tmp_path / name).write_bytes(b"secret")
    with pytest.raises(InputError, match="damaged"):
        read_cells(tmp_path / name, "train")


@pytest.mark.parametrize("ending", ["parquet", "feather"])
def test_unused_categories_and_metadata_are_named_and_dropped(ending, tmp_path):
    table = pd.DataFrame({"who": pd.Categorical(["a", "b"], ["a", "b", "secret"])})
    getattr(table[["who"]].astype(str), f"to_{ending}")(tmp_path / f"plain.{ending}")
    assert not origin_of(read_cells(tmp_path / f"plain.{ending}", "train")).extras
    table.attrs["example"] = "secret"
    getattr(table, f"to_{ending}")(tmp_path / f"t.{ending}")
    for source in (tmp_path / f"t.{ending}", table):
        cells = read_cells(source, "train")
        assert origin_of(cells).extras == (Extra.CATEGORIES, Extra.METADATA)
        assert "secret" not in repr((cells["who"].cat.categories, cells.attrs))
    assert len(table["who"].cat.categories) == 3 and table.attrs == {"example": "secret"}


def workbook(path, second, state="visible", hide="second"):
    with pd.ExcelWriter(path) as book:
        clinic(200, 0).to_excel(book, sheet_name="first", index=False)
        second.to_excel(book, sheet_name="second", index=False)
        book.sheets[hide].sheet_state = state
        book.book.active = int(hide == "first")
    return path


@pytest.mark.parametrize("state", ["visible", "hidden", "veryHidden"])
def test_a_sheet_of_notes_is_named_and_more_rows_are_refused(state, tmp_path):
    cells = read_cells(workbook(tmp_path / "t.xlsx", PEOPLE[["zip"]], state), "train")
    assert len(cells) == 200 and origin_of(cells).extras == (Extra.SHEETS,)
    with pytest.raises(InputError, match="Several sheets"):
        read_cells(workbook(tmp_path / "t.xlsx", clinic(1, 1), state), "train")


def test_a_hidden_sheet_is_not_read_in_place_of_the_visible_one(tmp_path):
    with pytest.raises(InputError, match="hidden"):
        read_cells(workbook(tmp_path / "t.xlsx", PEOPLE[["zip"]], "hidden", "first"), "train")


def test_a_json_key_cannot_shadow_another(tmp_path):
    (tmp_path / "t.jsonl").write_text('{"a": 1}\n{"a": "secret", "a": 2}\n')
    with pytest.raises(InputError, match=r"Line 2 .* twice"):
        read_cells(tmp_path / "t.jsonl", "train")


def test_small_files_of_huge_tables_are_refused_before_they_are_unpacked(tmp_path, monkeypatch):
    monkeypatch.setattr(limits, "ALWAYS_UNPACKED", 10**6)
    monkeypatch.setattr(limits, "MAX_ROWS", 50_000)
    (tmp_path / "t.csv.gz").write_bytes(gzip.compress(b"1" * 10**7))
    (tmp_path / "t.jsonl").write_text("\n".join(json.dumps({n: 1}) for n in range(30_000)))
    pq.write_table(pa.table({"a": pa.nulls(60_000, pa.int8())}), tmp_path / "t.parquet")
    pd.DataFrame({"a": range(60_000)}).to_feather(tmp_path / "t.feather")
    book = openpyxl.Workbook()
    book.active["A1"] = book.active["XFD1048576"] = 1
    book.save(tmp_path / "t.xlsx")
    for path in tmp_path.iterdir():
        with pytest.raises(InputError, match=r"[Tt]he limit"):
            read_cells(path, "train")
