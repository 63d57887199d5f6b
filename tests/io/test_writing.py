"""What is written is what was given, and goes only where it may."""

import datetime
import errno
import hashlib
import os
import sqlite3
import threading
from decimal import Decimal

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pyarrow import feather
from support import clinic, run_cli

from tableleak import InputError, split
from tableleak.io.files import atomic_path, check_outputs, write_text
from tableleak.io.read import read_cells
from tableleak.io.write import write_table, write_tables
from tableleak.schema import load_table

ODD = ["+ve", "@ann", "=1+1", "'=1", "-", "02134", "1.50", "NA", "", "_x0041_", "Total", "a\r\nb"]
# A cell with both separators and line breaks may look like swallowed rows, and is then refused.
CELLS = st.sampled_from(ODD) | st.one_of(
    st.text(marks + " \"'\\ab1é中", max_size=5) for marks in (",;|\t", "\r\n")
)
TABLES = st.lists(st.tuples(CELLS, CELLS), min_size=5, max_size=12).map(
    lambda rows: pd.DataFrame(rows, columns=["a", "b"]).assign(n=[f"{n}" for n in range(len(rows))])
)
quick = settings(derandomize=True, max_examples=25, deadline=None, database=None)


@quick
@given(TABLES, st.sampled_from(",;\t"))
def test_split_keeps_every_cell(tmp_path_factory, table, delimiter):
    folder = tmp_path_factory.mktemp("split")
    table.to_csv(folder / "t.csv", index=False, sep=delimiter, quoting=1)
    assert run_cli("split", folder / "t.csv", "--out", folder / "parts") == 0
    options = {"dtype": str, "na_filter": False, "sep": delimiter.replace("\t", ",")}
    parts = pd.concat(pd.read_csv(path, **options) for path in (folder / "parts").iterdir())
    assert sorted(parts.to_numpy().tolist()) == sorted(table.to_numpy().tolist())


@pytest.mark.parametrize("name", ["t.csv", "t.tsv.gz", "t.jsonl", "t.parquet", "t.xlsx"])
@quick
@given(TABLES)
def test_written_cells_read_back(tmp_path_factory, name, table):
    path = tmp_path_factory.mktemp("write") / name
    write_tables({path: table}, mode=0o600, escape=False)
    assert read_cells(path, "train").to_dict("list") == table.to_dict("list")


def test_formulas_stay_text(tmp_path):
    write_table(pd.DataFrame({"=a": ["=1+1", "-5"]}), tmp_path / "t.csv")
    assert (tmp_path / "t.csv").read_text().split() == ["'=a", "'=1+1", "-5"]


TYPED = pa.table(
    {
        "small": pa.array([1, None], pa.int8()),
        "long": pa.array([2**63 + 1, None], pa.uint64()),
        "flag": [True, None],
        "single": pa.array([0.5, None], pa.float32()),
        "day": [datetime.date(1850, 3, 14), None],
        "money": pa.array([Decimal("1.50"), None], pa.decimal128(10, 2)),
        "list": [[2**62 + 1, None], None],
        "record": [{"a": 1, "b": "x"}, {"a": None, "b": "y"}],
        "map": pa.array([[("k", 1)], []], pa.map_(pa.string(), pa.int32())),
    }
)


def test_parquet_types_come_back(tmp_path):
    pq.write_table(TYPED, tmp_path / "in.parquet")
    cells = read_cells(tmp_path / "in.parquet", "train")
    write_table(cells, tmp_path / "out.parquet")
    assert pq.read_table(tmp_path / "out.parquet").equals(pq.read_table(tmp_path / "in.parquet"))
    assert len(pd.read_parquet(tmp_path / "out.parquet")) == 2
    write_table(cells, tmp_path / "out.jsonl")
    assert f'"money":1.50,"list":[{2**62 + 1},null]' in (tmp_path / "out.jsonl").read_text()


def test_no_unused_category_or_note_is_written(tmp_path):
    table = pd.DataFrame({"who": pd.Categorical(["a"], ["a", "secret"])})
    table.attrs["note"] = "secret"
    write_table(table, tmp_path / "t.parquet")
    back = pd.read_parquet(tmp_path / "t.parquet")
    assert list(back["who"].cat.categories) == ["a"] and not back.attrs


def test_a_sheet_holds_values_exactly_or_refuses(tmp_path):
    days = [pd.Timestamp("1850-03-14"), pd.Timestamp("1950-03-14")]
    table = pd.DataFrame({"day": days, "x": [0.1 + 0.2, float("inf")], "n": [10**18 + 1, 7]})
    write_table(table, tmp_path / "t.xlsx")
    assert read_cells(tmp_path / "t.xlsx", "train").equals(table.map(str))
    with pytest.raises(InputError, match="32,767"):
        write_table(pd.DataFrame({"a": ["x" * 40_000]}), tmp_path / "long.xlsx")
    assert not (tmp_path / "long.xlsx").exists()


def test_outputs_are_checked_by_where_they_lead(tmp_path):
    (source := tmp_path / "t.csv").write_text("a")
    (tmp_path / "soft").symlink_to(source)
    (tmp_path / "hard").hardlink_to(source)
    for name in ("new/../t.csv", "soft", "hard"):
        with pytest.raises(InputError, match="is an input"):
            check_outputs([tmp_path / name], [str(source)])
    for name in ("t.csv/under/out.csv", "x" * 300):
        with pytest.raises(InputError, match="Cannot write"):
            check_outputs([tmp_path / name], [])


def test_a_link_a_pipe_and_a_narrow_mode_stay(tmp_path):
    file, link, pipe = (tmp_path / name for name in ("file", "link", "pipe"))
    file.touch(0o600)
    link.symlink_to(file)
    os.mkfifo(pipe)
    reader = os.open(pipe, os.O_RDONLY | os.O_NONBLOCK)
    check_outputs([link, pipe], [])
    write_text(link, "one")
    write_text(pipe, "two")
    assert link.is_symlink() and file.read_text() == "one" and file.stat().st_mode & 0o77 == 0
    assert pipe.is_fifo() and os.read(reader, 9) == b"two"
    os.close(reader)


def test_parts_keep_the_mode_and_hold_only_their_own_categories(tmp_path):
    table = pd.DataFrame({"who": pd.Categorical([f"p{n}" for n in range(50)])})
    table.to_parquet(tmp_path / "t.parquet")
    (tmp_path / "t.parquet").chmod(0o600)
    assert run_cli("split", tmp_path / "t.parquet", "--out", tmp_path / "parts") == 0
    paths = list((tmp_path / "parts").iterdir())
    assert [path.stat().st_mode & 0o777 for path in paths] == [0o600] * 3
    for part in (*map(pd.read_parquet, paths), *split(table)):
        assert set(part["who"].cat.categories) == set(part["who"])


def test_parts_keep_their_bytes_when_the_encoding_is_a_guess(tmp_path):
    (tmp_path / "t.csv").write_text("n,town\n" + "1,Plzeň\n" * 10, "cp1250")
    assert run_cli("split", tmp_path / "t.csv", "--out", tmp_path) == 0
    assert (tmp_path / "train.csv").read_text("cp1250").count("Plzeň") == 7


def test_a_full_disk_leaves_the_earlier_split_whole(tmp_path, monkeypatch):
    clinic(50, 0).to_csv(tmp_path / "t.csv", index=False)
    command = ["split", tmp_path / "t.csv", "--out", tmp_path, "--overwrite"]
    assert run_cli(*command) == 0
    before, to_csv = {path: path.read_bytes() for path in tmp_path.iterdir()}, pd.DataFrame.to_csv

    def fill_up(frame, path, **options):
        to_csv(frame, path, **options)
        if "reference" in path.name:
            raise OSError(errno.ENOSPC, "full")

    monkeypatch.setattr(pd.DataFrame, "to_csv", fill_up)
    assert run_cli(*command, "--seed", 1) == 2
    assert {path: path.read_bytes() for path in tmp_path.iterdir()} == before


@pytest.mark.filterwarnings("ignore:Feather V1")
def test_feather_keeps_its_types_and_is_read_in_every_form(tmp_path):
    write_table(read_cells(TYPED, "train"), tmp_path / "t.feather")
    assert feather.read_table(tmp_path / "t.feather").equals(TYPED)
    plain = TYPED.select(["small", "flag"])
    feather.write_feather(plain, tmp_path / "first.feather", version=1)
    with pa.ipc.new_stream(tmp_path / "stream.arrow", plain.schema) as stream:
        stream.write(plain)
    for name in ("first.feather", "stream.arrow"):
        assert read_cells(tmp_path / name, "train").equals(read_cells(plain, "train"))


def test_sqlite_holds_every_cell_exactly(tmp_path):
    write_table(read_cells(TYPED, "train").assign(zip="02134"), tmp_path / "t.sqlite")
    first, second = sqlite3.connect(tmp_path / "t.sqlite").execute("SELECT * FROM data")
    assert first[:6] == (1, str(2**63 + 1), "True", 0.5, "1850-03-14", "1.50")
    assert second[:7] == (None,) * 7 and second[-1] == "02134"
    assert [path.name for path in tmp_path.iterdir()] == ["t.sqlite"]


def test_a_table_that_goes_into_a_pipe_is_not_read_back_for_its_digest(tmp_path):
    os.mkfifo(pipe := tmp_path / "o.csv")
    received = []
    (reader := threading.Thread(target=lambda: received.append(pipe.read_bytes()))).start()
    digest = load_table(clinic(20, 0)).write(pipe)
    reader.join()
    assert digest == hashlib.sha256(received[0]).hexdigest()


@quick
@given(st.integers(5, 3_000), st.integers(1, 3_000), st.integers(0, 99))
def test_appended_rows_move_no_earlier_row(rows, more, seed):
    table = pd.DataFrame({"n": range(rows + more)})
    for before, after in zip(split(table[:rows], seed=seed), split(table, seed=seed), strict=True):
        assert before["n"].tolist() == after["n"][after["n"] < rows].tolist()


def test_a_new_split_of_linked_tables_leaves_none_of_the_old(tmp_path):
    (source := tmp_path / "all").mkdir()
    (source / "notes").mkdir()
    (source / "Thumbs.db").write_bytes(b"x")
    for name in ("patients", "visits"):
        clinic(50, 0).assign(id=range(50)).to_csv(source / f"{name}.csv", index=False)
    command = ["split", source, "--out", tmp_path / "parts", "--group", "id", "--overwrite"]
    assert run_cli(*command) == 0
    (source / "visits.csv").rename(source / "stays.csv")
    assert run_cli(*command, "--reference", 0) == 0
    found = {f"{path.parent.name}/{path.stem}" for path in tmp_path.glob("parts/*/*")}
    assert found == {f"{a}/{b}" for a in ("train", "holdout") for b in ("patients", "stays")}


def test_what_a_killed_run_left_is_removed_and_a_running_one_keeps_its_own(tmp_path):
    with atomic_path(tmp_path / "a.csv") as scratch:
        left = scratch.with_name(scratch.name.replace("a.csv", "b.csv"))
        left.write_text("real rows")
        check_outputs([tmp_path / "c.csv"], [])
        assert list(tmp_path.iterdir()) == [scratch]
