"""No row may change how another is read, or the privacy budget would mean nothing."""

import json
from collections import Counter
from contextlib import suppress

import pandas as pd
import pyreadstat
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tableleak.errors import InputError
from tableleak.generators.declared import read_schema
from tableleak.generators.private_rows import private_cells
from tableleak.io.known import known_delimited
from tableleak.schema import Reading

COLUMNS = {
    "job": {"kind": "category", "labels": ["café", "clerk", "1.0", "True"], "blanks": True},
    "pay": {"kind": "number", "low": 0, "high": 9999, "decimals": 3, "blanks": True},
    "born": {"kind": "date", "low": "1900-01-01", "high": "2025-12-31", "blanks": True},
}
SCHEMA = {"format": 1, "public": True, "rows": 200, "columns": COLUMNS}
ROW = ["café", "1.5", "1955-02-01"]


def read(source, **options):
    reading = Reading(schema=SCHEMA, **options)
    return private_cells(source, read_schema(SCHEMA), reading).to_numpy().tolist()


@pytest.fixture
def saved(tmp_path):
    def save(data, name="train.csv"):
        (tmp_path / name).write_bytes(data if isinstance(data, bytes) else data.encode())
        return tmp_path / name

    return save


@pytest.mark.parametrize(
    ("usual", "odd", "options"),
    [
        ("café;1.5;1955-02-01".encode(), b"cl\xe9rk;1;1990-01-01", {}),
        ("café;1.5;1955-02-01".encode("cp1252"), "café;1;1990-01-01".encode(), {}),
        ("café;1.5;1955-02-01".encode(), b"\xff\x81;1;1990-01-01", {"encoding": "utf-8"}),
        (b"clerk;1.500;1955-02-01", b"clerk;2,25;1990-01-01", {}),
        (b"clerk;1,500;1955-02-01", b"clerk;2.25;1990-01-01", {"decimal": ","}),
        (b"clerk;5 kg;1955-02-01", b"clerk;5 lb;1990-01-01", {}),
        (b"clerk;1;01/02/1955", b"clerk;1;01/31/1990", {"dates": "dmy"}),
        (b"clerk;1;01/02/55", b"clerk;1;01/02/99", {"dates": "dmy"}),
        (b"clerk;1;19550201", b"clerk;1;unknown", {}),
        (b"clerk;1;1955-02-01", b"clerk;1;01/02/1990", {}),
        (b"clerk;1;1955-02-01", b"clerk;1;1990-01-01;more", {}),
        (b"clerk;1;1955-02-01", b"clerk;1e999;9999-99-99", {}),
    ],
    ids=[
        *("a legacy byte", "some UTF-8", "no such byte", "a decimal comma", "a decimal point"),
        *("a unit", "month first", "a century", "a word", "an unclear date", "ragged", "too far"),
    ],
)
def test_one_row_of_a_file_changes_no_other(saved, usual, odd, options):
    header, rows = b"job;pay;born\n", (usual + b"\n") * 199
    alone = read(saved(header + rows), **options)
    assert len(alone) == 199 and all(alone[0]) and alone[0][2] == "1955-02-01"
    assert read(saved(header + rows + odd + b"\n"), **options)[:199] == alone
    assert read(saved(header + odd + b"\n" + rows), **options)[-199:] == alone


ROWS = st.sampled_from(["clerk,1,", 'clerk,1,5"', '"clerk",2,"a\nb"', '"clerk,3",4,"\n"'])


@settings(derandomize=True, max_examples=300, deadline=None, database=None)
@given(st.lists(ROWS, max_size=5), st.text('a,"', max_size=7), st.integers(0, 5))
def test_a_row_with_any_quotes_takes_no_other_with_it(rows, odd, place):
    def cells(rows):
        text = "\n".join(["job,pay,born", *rows, ""])
        return Counter(map(tuple, known_delimited(text.encode(), None, COLUMNS, "").to_numpy()))

    with suppress(InputError):
        before, after = cells(rows), cells([*rows[:place], odd, *rows[place:]])
        assert before <= after and after.total() <= before.total() + 1


def test_the_last_row_is_not_taken_for_the_total_of_the_others(saved):
    rows = "job,pay,born\nclerk,1,\nclerk,2,\n"
    assert read(saved(rows + "total,3,\n"))[-1] == ["total", "3", ""]


@pytest.mark.parametrize(
    ("text", "encoding", "options"),
    [
        ("Staff\n\n,job,pay,born\n0,café,1.50,1955-02-01\n,,,\n", "utf-8-sig", {}),
        ("job\tpay\tborn\r\ncafé\t$1.50\t1 Feb 1955\r\n", "utf-16", {}),
        ("job;pay;born\ncafé;1,5 €;01.02.55\n", "cp1252", {}),
        ('born,job,x,pay\n2/1/1955,"café","a\nb",1.5', "utf-8", {"dates": "mdy", "ignore": ["x"]}),
        ("job|pay|born\ncafé|15e-1|1955-01-31T23:30-02:00\n", "cp437", {"encoding": "cp437"}),
    ],
)
def test_the_usual_spellings_are_read(saved, text, encoding, options):
    assert read(saved(text.encode(encoding)), **options) == [ROW]


def test_a_row_of_json_lines_changes_no_other(saved):
    usual = json.dumps(dict(zip(COLUMNS, ROW, strict=True))) + "\n"
    odd = '{"job": "\\ud800", "pay": [1], "new": 1}\n{"job": \n\n'
    assert read(saved(usual + odd + usual, "t.jsonl")) == [ROW, ["?", "", ""], ROW]


@pytest.mark.parametrize("ending", ["xlsx", "parquet", None])
def test_typed_cells_are_read_whatever_type_their_column_has(tmp_path, ending):
    real = pd.DataFrame({"job": [1, 1], "pay": [0.2, 7], "born": pd.Timestamp("1955-02-01")})
    gappy = pd.concat([real, pd.DataFrame({"pay": [1.0]})]).set_axis(["a", "b", "c"])
    expected = [["True", "0.2", "1955-02-01"], ["True", "7", "1955-02-01"]]
    for source in (real, gappy):
        if ending:
            write = source.to_excel if ending == "xlsx" else source.to_parquet
            write(source := tmp_path / f"t.{ending}")
        assert read(source)[:2] == expected


def test_a_value_label_does_not_depend_on_the_codes_of_other_rows(tmp_path):
    def first(codes):
        real = pd.DataFrame({"job": codes, "pay": 1.0, "born": "1955-02-01"})
        labels = {"job": {1: "clerk", 2: "clerk", 3: "café"}}
        pyreadstat.write_sav(real, tmp_path / "t.sav", variable_value_labels=labels)
        return read(tmp_path / "t.sav")[0]

    assert first([1.0, 3.0]) == first([1.0, 3.0, 2.0])


def test_a_cell_of_an_old_stata_file_is_decoded_by_its_own_bytes(tmp_path):
    jobs = ["café", "café".encode().decode("latin1")]
    real = pd.DataFrame({"job": jobs, "pay": 1.5, "born": "1955-02-01"})
    real.to_stata(tmp_path / "t.dta", version=117, write_index=False)
    assert read(tmp_path / "t.dta") == [ROW, ROW]


def test_the_notice_counts_the_rows_and_quotes_none(saved, caplog):
    read(saved("job;pay;born\nclerk;1;\npilot;1;\nclerk;7,777;\nclerk;1\n"))
    assert (
        "on 1 of the rows" in caplog.text
        and "pilot" not in caplog.text
        and "777" not in caplog.text
    )
    assert all(part in caplog.text for part in ("'job' has a label", "--decimal", "the header"))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("job,pay,born\nclerk,1,31/01/1990\n", "No row .* 'born' cannot be read without --dates"),
        ("job,pay,born\n1,clerk,1,1990-01-01\n", "No row .* do not match the header"),
        ('job,pay,born\n"pilot,1,\nclerk,1,\n', "stray quote"),
        ('job,pay,born\nclerk,1,\n"pilot,1,\nclerk,1,\nclerk",1,\n', "stray quote"),
        ("pilot,1,\nclerk,1,\n", "No header"),
        ("job,pay\npilot,1\n", "'born', which is not a column"),
        ("job,pay,born,more\npilot,1,,\n", "'more' is in only one"),
        ("job,pay,born,pay\npilot,1,,\n", "two columns called 'pay'"),
        ("job,pay,born\n", "no rows"),
    ],
)
def test_a_table_that_cannot_be_trained_on_is_refused(saved, text, message):
    with pytest.raises(InputError, match=message) as caught:
        read(saved(text))
    assert "pilot" not in str(caught.value)
