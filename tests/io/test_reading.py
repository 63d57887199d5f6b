import gzip
import re

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from support import SHARED, clinic, figures, needs_shared

import tableleak
from tableleak import InputError, Reading
from tableleak.io import limits
from tableleak.io.write import write_table
from tableleak.schema import load_table, load_tables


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
    folder.mkdir()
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
    releases, trains = ([*every_form(tables[r], tmp_path / r)] for r in ("synthetic", "train"))
    # Each form is read in both roles, beside another form and a clean holdout.
    for release, train in zip(releases, [*trains[7:], *trains[:7]], strict=True):
        result = tableleak.audit(**tables | {"synthetic": release, "train": train}, **options)
        assert figures(result) == clean, (release, train)


def read_text(text, tmp_path, **reading):
    (tmp_path / "t.csv").write_text(text, encoding="utf-8")
    return load_table(tmp_path / "t.csv", reading=Reading(**reading))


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
    with pytest.raises(InputError, match=r"columns .* 1,001, where the limit is 1,000"):
        load_table(pd.DataFrame(np.zeros((2, 1001))))
    monkeypatch.setattr(limits, "MAX_ROWS", 5)
    with pytest.raises(InputError, match=r"too many rows .* the limit is 5"):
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
