import gzip
import re
from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from support import SHARED, clinic, figures, needs_shared

import tableleak
from tableleak import InputError, Reading
from tableleak.defenses.redraw import redraw
from tableleak.io import read
from tableleak.io.write import write_table
from tableleak.schema import load_table, load_tables
from tableleak.spelling.numbers import number_text


def csv(frame, **options):
    return frame.to_csv(**{"index": False, **options})


def dated(frame, pattern):
    dates = [c for c in frame if frame[c].astype(str).str.match(r"\d{4}-\d\d-\d\d ").all()]
    return frame.assign(**{c: pd.to_datetime(frame[c]).dt.strftime(pattern) for c in dates})


def gappy(frame):
    lines = csv(frame).splitlines()
    return "\n".join([*lines[:3], "", "   ", "," * (frame.shape[1] - 1), *lines[3:], "", ""])


TEXT = {
    "a.tsv": lambda f: csv(f, sep="\t").encode(),
    "a.CSV.gz": lambda f: gzip.compress(csv(f).encode()),
    "a.tsv.gz": lambda f: gzip.compress(csv(f, sep="\t").encode()),
    "a.jsonl": lambda f: f.to_json(orient="records", lines=True).encode(),
    "semicolons.csv": lambda f: csv(f, sep=";", decimal=",").encode(),
    "bom.csv": lambda f: csv(f, lineterminator="\r\n").encode("utf-8-sig"),
    "windows.csv": lambda f: csv(f).encode("cp1252"),
    "utf16.txt": lambda f: csv(f, sep="\t").encode("utf-16"),
    "title.csv": lambda f: ("Export, March\n\n" + csv(f)).encode(),
    "padded-title.csv": lambda f: ("Export" + "," * (f.shape[1] - 1) + "\n" + csv(f)).encode(),
    "sep.csv": lambda f: ("sep=;\n" + csv(f, sep=";")).encode(),
    "gaps.csv": lambda f: gappy(f).encode(),
    "index.csv": lambda f: csv(f, index=True).encode(),
    "quoted.csv": lambda f: csv(f, quoting=1, na_rep="NA").encode(),
    "day-first.csv": lambda f: csv(dated(f, "%d/%m/%Y %H:%M:%S")).encode(),
    "american.csv": lambda f: csv(dated(f, "%m/%d/%y %I:%M:%S %p")).encode(),
    "named-month.csv": lambda f: csv(dated(f, "%d %b %Y %H:%M:%S")).encode(),
    "iso.csv": lambda f: csv(dated(f, "%Y-%m-%dT%H:%M:%SZ")).encode(),
}


def every_form(frame, folder):
    for name, encode in TEXT.items():
        (folder / name).write_bytes(encode(frame))
        yield folder / name
    frame.to_parquet(folder / "a.parquet")
    frame.to_excel(folder / "a.xlsx", startrow=2)
    yield from (folder / "a.parquet", folder / "a.xlsx")
    yield from (pl.from_pandas(frame), pa.Table.from_pandas(frame))


def visits(rows=360):
    seconds = np.random.default_rng(0).integers(0, 3e7, rows)
    seen = (pd.Timestamp("2023-01-01") + pd.to_timedelta(seconds, "s")).astype(str)
    return clinic(rows, 0).replace({"general": "Zürich, café"}).assign(seen=seen)


@pytest.mark.parametrize(
    "name",
    ["visits", *(pytest.param(n, marks=needs_shared) for n in ("taxis", "titanic", "adult"))],
)
def test_every_way_of_saving_gives_the_same_audit(name, tmp_path):
    table = visits() if name == "visits" else pd.read_csv(SHARED / f"real/{name}.csv", nrows=360)
    table = table.sample(frac=1, random_state=0)
    tables = {"train": table[:120], "holdout": table[120:240], "synthetic": table[240:]}
    options = {"attacks": "levatt,dcr,copy-lr", "explain": False}
    clean = figures(tableleak.audit(**tables, **options))
    for role in ("synthetic", "train"):
        for form in every_form(tables[role], tmp_path):
            assert figures(tableleak.audit(**tables | {role: form}, **options)) == clean, form


def read_text(text, tmp_path, **reading):
    (tmp_path / "t.csv").write_text(text, encoding="utf-8")
    return load_table(tmp_path / "t.csv", reading=Reading(**reading))


@pytest.mark.parametrize(
    "cells",
    [
        ["1,234.5", "-2", "1,000,000"],
        ["1.234,5", "-2", "1.000.000"],
        ["1 234,5", "\u22122", "1\u00a0000\u00a0000"],
        ["$1,234.50", "($2.00)", "$1,000,000.00"],
        ["1,234.50", "-2", "10,00,000"],
        ["1.2345E3", "2-", "1e+06"],
    ],
)
def test_spellings_of_numbers(cells, tmp_path):
    table = read_text("x;y\n" + "".join(f"{cell};a\n" for cell in cells), tmp_path)
    assert table.frame["x"].tolist() == [1234.5, -2, 1e6]


def test_ambiguous_commas_ask_for_the_mark(tmp_path):
    text = "x;y\n1,234;a\n5,678;b\n"
    with pytest.raises(InputError, match=r"'x'.*--decimal"):
        read_text(text, tmp_path)
    assert read_text(text, tmp_path, decimal=",").frame["x"].tolist() == [1.234, 5.678]


def test_points_are_ambiguous_beside_a_table_of_large_whole_numbers(tmp_path):
    (tmp_path / "t.csv").write_text("x;y\n77.516;a\n512;b\n")
    sources = {"train": pd.DataFrame({"x": [77516, 3], "y": "a"}), "holdout": tmp_path / "t.csv"}
    with pytest.raises(InputError, match=r"'x'.*points.*--decimal"):
        load_tables(sources)
    assert load_tables(sources, Reading(decimal=","))["holdout"].frame["x"].tolist() == [77516, 512]


def test_numbers_survive_text_exactly():
    rng = np.random.default_rng(0)
    for _ in range(30):
        digits = rng.integers(1, 20, 25)
        wholes = [int(rng.integers(-9, 9)) * 10 ** int(d - 1) + 1 for d in digits]
        numbers = [Decimal(w) if abs(w) > 1e9 else Decimal(w).scaleb(-3) for w in wholes]
        table = load_table(pd.DataFrame({"x": map(str, numbers)}), reading=Reading({"x": "number"}))
        assert list(map(Decimal, number_text(table.frame["x"]))) == numbers


def test_a_stray_word_is_noted_and_leaves_a_number_column():
    table = clinic(50, 0).astype({"bmi": object})
    table.loc[3, "bmi"] = "refused"
    column = load_tables({"train": table}).find("bmi", "")
    assert column.kind == "number"
    assert "1 cell of the train table" in column.note
    assert "refused" not in column.note


def test_durations_bytes_and_a_common_marker():
    rng = np.random.default_rng(0)
    level = np.where(rng.random(200) < 0.6, "<0.1", rng.random(200).round(3).astype(str))
    waits, blobs = pd.to_timedelta(rng.integers(0, 99, 200), "s"), [b"\xff", b"\xfe"] * 100
    kinds = load_table(pd.DataFrame({"level": level, "wait": waits, "blob": blobs})).kinds
    assert list(kinds.values()) == ["number", "number", "category"]


def test_measurements_that_look_like_identifiers_stay_measurements_through_a_redraw():
    rng, rows = np.random.default_rng(0), 300
    times = pd.Series(pd.to_datetime(rng.integers(1.6e9, 1.7e9, rows), unit="s"))
    table = pd.DataFrame(
        {
            "price": (1e7 + rng.lognormal(15, 0.6, rows)).astype(int),
            "epoch": times.astype("int64"),
            "born": (times - pd.to_timedelta(rng.integers(0, 2e4, rows), "D")).dt.strftime(
                "%Y%m%d"
            ),
            "air_index": rng.integers(0, 400, rows),
            "fee": [f"{fee:.2f} EUR" for fee in rng.uniform(1, 900, rows)],
            "clock": times.dt.strftime("%H:%M:%S"),
            "sas": times.dt.strftime("%d%b%Y"),
            "until": times.dt.strftime("%Y-%m-%d").mask(rng.random(rows) < 0.3, "9999-12-31"),
        }
    )
    before, drawn = load_table(table), redraw(table, seed=0)
    assert list(before.kinds.values()) == ["number"] * 2 + ["date"] + ["number"] * 2 + ["date"] * 3
    after = load_table(drawn)
    assert after.kinds == before.kinds
    assert after.frame.notna().all().all()
    assert (after.frame.max() <= before.frame.max()).all()
    patterns = {"fee": r"[\d.]+ EUR", "clock": r"\d\d:\d\d:\d\d", "born": r"\d{8}"}
    assert all(drawn[name].str.fullmatch(pattern).all() for name, pattern in patterns.items())
    whole = redraw(table.astype({"born": int}), seed=0)["born"]
    assert whole.dtype == int and pd.to_datetime(whole.astype(str), format="%Y%m%d").notna().all()


def test_a_totals_row_is_dropped_only_if_it_is_one(tmp_path):
    rows = "brand,litres,town\nShell,5,a\nEsso,7,b\n"
    assert len(read_text(rows + "Total,12,\n", tmp_path)) == 2
    assert len(read_text(rows + "Total,9,c\n", tmp_path)) == 3


def test_years_can_be_names_and_a_second_table_in_a_workbook_is_refused(tmp_path):
    assert len(read_text("2019,2020,2021\n1,2,3\n", tmp_path)) == 1
    with pd.ExcelWriter(tmp_path / "t.xlsx") as book:
        clinic(200, 0).to_excel(book, sheet_name="release")
        clinic(5, 1).to_excel(book, sheet_name="seeds")
    with pytest.raises(InputError, match="Several sheets"):
        load_table(tmp_path / "t.xlsx")


def test_kinds_and_their_override():
    rng = np.random.default_rng(0)
    table = visits(200).assign(
        row=range(200),
        scale=rng.choice(["1", "2", "3+"], 200),
        account=rng.integers(10**9, 10**10, 200),
        mail=[f"p{i}@example.org" for i in rng.integers(0, 150, 200)],
        note=[" ".join(rng.choice(list("abcdefgh"), 9)) for _ in range(200)],
    )
    kinds = load_table(table, reading=Reading({"Days in care": "category"})).kinds
    expected = {"cost": "number", "scale": "category", "days_in_care": "category", "seen": "date"}
    expected |= {"row": "identifier", "account": "identifier", "mail": "identifier", "note": "text"}
    assert {name: kinds[name] for name in expected} == expected


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("t.csv", b"", "has no rows"),
        ("t.csv", b"a,b\n", "has no rows"),
        ("t.csv", b"a,a\n1,secret\n", "Columns 1 and 2 .* same name"),
        ("t.csv", b"a,b\n1,2\n1,2\n3,secret,5\n1,2\n", "Row 4 "),
        ("t.csv", b"a,b\n1,secret" + b"x" * 200_000 + b"\n1,2\n", "100,000 characters"),
        ("t.csv", b"d\n31/01/2024\n01/31/2024\n", "day first in some"),
        ("t.csv", b"secret,1970-01-02,54\nb,1980-01-02,31\n", "looks like data"),
        ("t.parquet", b"secret", "damaged"),
        ("t.xlsx", b"secret", "damaged"),
        ("t.csv.gz", b"secret", "damaged"),
        ("t.jsonl", b'{"a": 1}\n{"a": secret}\n', "Line 2 "),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_bad_files_name_the_cause_and_no_cell(name, content, message, tmp_path):
    (tmp_path / name).write_bytes(content)
    with pytest.raises(InputError, match=message) as error:
        load_table(tmp_path / name, "train")
    assert "train table" in str(error.value)
    assert "secret" not in str(error.value)


def test_limits(monkeypatch, tmp_path):
    with pytest.raises(InputError, match="1,001 columns; the limit is 1,000"):
        load_table(pd.DataFrame(np.zeros((2, 1001))))
    monkeypatch.setattr(read, "MAX_ROWS", 5)
    with pytest.raises(InputError, match="rows; the limit is 5"):
        read_text("a,b\n" + "1,2\n" * 9, tmp_path)


def test_all_faults_are_listed_together(tmp_path):
    with pytest.raises(InputError, match=r"(?s)train table.*holdout table has no rows"):
        load_tables({"train": tmp_path / "none.csv", "holdout": pd.DataFrame({"a": []})})


def test_a_file_without_a_header_is_not_quoted(tmp_path):
    table = clinic(30, 0)
    table.to_csv(tmp_path / "t.csv", header=False, index=False)
    for order in (["train", "holdout"], ["holdout", "train"]):
        with pytest.raises(InputError, match="header row") as error:
            load_tables(dict(zip(order, [tmp_path / "t.csv", table], strict=True)))
        assert not re.search(r"male|\d\.\d", str(error.value))


@pytest.mark.parametrize(
    "name", ["a.csv", "a.tsv.gz", "a.parquet", "a.xlsx", "a.jsonl", "a.jsonl.gz"]
)
def test_written_tables_read_back(name, tmp_path):
    rng = np.random.default_rng(0)
    odd = ['say "hi"', "two\nlines", "a,b;c", "=1+1", "-x", "@home", "<script>", "é", "it's"]
    frame = visits(60).assign(
        **{"=odd": rng.choice(odd, 60), "long": 10**18 + rng.integers(0, 9, 60)}
    )
    table = load_table(frame)
    write_table(table.frame, tmp_path / name)
    both = load_tables({"train": table, "holdout": tmp_path / name})
    back = both.aligned("holdout")
    back["=odd"] = back["=odd"].str.lstrip("'")
    pd.testing.assert_frame_equal(back, both.aligned("train"))
    assert [path.name for path in tmp_path.iterdir()] == [name]
