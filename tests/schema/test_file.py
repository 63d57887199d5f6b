"""The schema file settles what the columns are, for every command."""

import tomllib
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from support import honest, patients, run_cli, saved

from tableleak import InputError, Reading, audit, split
from tableleak.defenses.redraw import redraw
from tableleak.schema import load_tables
from tableleak.schema.datasets import load_datasets
from tableleak.schema.file import read_schema_file

STORED = Path(__file__).parent / "stored" / "schema-2.toml"


def with_people(rows=1500):
    """Tables of an audit in which the same hundred people have many rows each."""
    rng = np.random.default_rng(0)
    names = np.array(["".join(row) for row in rng.choice(list("abcdefgh"), (100, 8))])
    born = pd.Timestamp("1940-01-01") + pd.to_timedelta(rng.integers(22_000, size=100), "D")
    return {
        role: table.assign(who=names[pick], born=born[pick])
        for role, table in honest(rows).items()
        for pick in [rng.integers(100, size=rows)]
    }


def described(tables):
    return [(c.name, c.kind, c.role, c.is_certain, bool(c.left_out)) for c in tables.schema]


def printed(capsys, *arguments):
    assert run_cli("schema", *arguments) == 0
    return capsys.readouterr().out


def test_a_printed_schema_holds_no_cell_and_settles_nothing_until_it_is_edited(tmp_path, capsys):
    tables, path = with_people(), tmp_path / "schema.toml"
    command = ["audit", *saved(tables, tmp_path), "--attacks", "dcr", "--schema", path]
    text = printed(capsys, tmp_path / "train.csv")
    assert 'Does "who" name people?' in text and "own date in 'born'" in text
    assert not any(cell in text for cell in {*tables["train"]["who"], *tables["train"]["ward"]})
    path.write_text(text)
    assert run_cli(*command) == 4
    assert "name people?" in capsys.readouterr().out
    assert run_cli(*command, "--column", "who=category") == 0
    path.write_text(text.replace('"identifier", role = "person", certain = false', '"category"'))
    assert run_cli(*command) == 0


def test_a_printed_schema_reads_back_with_its_options_and_any_header(tmp_path, capsys):
    names = {"age": 'a "b"\\\n\x1b[2J', "sex": "\u6027\u522b # = [x]"}
    table = with_people(300)["train"].rename(columns=names).assign(n=range(300))
    table.to_csv(tmp_path / "t.csv", index=False)
    options = "--group", "WHO", "--ignore", "cost", "--dates", "dmy", "--column", "bmi=category"
    text = printed(capsys, tmp_path / "t.csv", *options)
    assert "\x1b" not in text
    reading = Reading({"bmi": "category"}, ["cost"], "dmy")
    expected = load_tables({"train": table}, reading, group="who")
    again = load_tables({"train": table}, Reading(schema=tomllib.loads(text)))
    assert described(again) == described(expected)
    assert (again.group, again.reading.dates) == ("who", "dmy")


def test_the_person_of_a_schema_keeps_rows_together_in_a_split(tmp_path):
    with_people()["train"].to_csv(tmp_path / "all.csv", index=False)
    path = tmp_path / "schema.toml"
    path.write_text('format = 2\nperson = "who"\n[columns]\nwho = { kind = "identifier" }')
    assert run_cli("split", tmp_path / "all.csv", "--out", tmp_path, "--schema", path) == 0
    train, holdout = (pd.read_csv(tmp_path / f"{name}.csv") for name in ("train", "holdout"))
    assert not set(train["who"]) & set(holdout["who"])
    release = honest(300)["synthetic"].assign(born="1950-01-01")
    result = audit(
        train=train, holdout=holdout, synthetic=release, reading=Reading(schema=path), attacks="dcr"
    )
    assert result.attacks["dcr"].members == train["who"].nunique()


def test_a_redraw_hands_on_no_label_that_may_name_people():
    table = with_people(600)["train"]
    assert not set(redraw(table, seed=0)["who"]) & set(table["who"])


def test_no_declared_role_excuses_copied_identifiers():
    tables, numbers = honest(), np.random.default_rng(0).permutation(800) + 1
    tables["train"]["n"] = tables["synthetic"]["n"] = numbers[:400]
    tables["holdout"]["n"] = numbers[400:]
    schema = {"format": 2, "columns": {"n": {"kind": "identifier", "role": "row number"}}}
    assert audit(**tables, reading=Reading(schema=schema), attacks="dcr").verdict == "leak"


def test_stored_files_of_both_formats_open_whole():
    cells = {"id": "p7", "line": "4", "nurse": "x", "zip": "2134", "pay": "1,250"}
    table = pd.DataFrame([cells | {"hired": "01/05/2020", "tag": "ab", "secret": "s"}] * 2)
    tables = load_tables({"train": table}, Reading(schema=STORED))
    assert [column.role for column in tables.schema] == [
        *("person", "row number", "person", "code", "measure", "measure", "free text", "free text")
    ]
    assert [c.name for c in tables.schema if c.left_out or not c.is_certain] == ["nurse", "secret"]
    row = tables["train"].frame.iloc[0]
    assert (tables.group, row["pay"], row["hired"].month) == ("id", 1.25, 5)
    assert read_schema_file(STORED, public=True).columns["pay"].ends() == (-5, 99.5)
    first = read_schema_file(STORED.parents[2] / "generators/stored/schema-1.toml", public=True)
    assert (first.rows, first.columns["job"].labels) == (100, ("clerk", "nurse"))


def test_all_faults_are_listed_by_column():
    columns = {
        "a": {"kind": "number", "low": 5, "high": 1},
        "b": {"kind": "colour"},
        "c": {"kind": "number", "role": "person"},
        "d": {"kind": "category", "certain": False},
        "e": {"kind": "text", "lenght": 3},
        "f": "number",
        "fine": {"kind": "date"},
    }
    with pytest.raises(InputError) as caught:
        Reading(schema={"format": 3, "persons": "a", "columns": columns})
    first, second, *rest = str(caught.value).splitlines()
    assert "`format`" in first and "`persons`" in second
    assert [line.split()[1] for line in rest] == [repr(name) for name in "abcdef"]


def test_a_name_that_is_no_column_is_refused():
    schema = {"format": 2, "person": "whom", "columns": {"agee": {"kind": "number"}}}
    with pytest.raises(InputError, match=r"(?s)'agee'.*'whom'"):
        audit(**honest(50), reading=Reading(schema=schema))


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_column_is_ignored_without_a_kind_and_whatever_kind_it_is_given(encoding, tmp_path):
    (path := tmp_path / "s.toml").write_text("format = 2\ncolumns.bmi.ignore = true", encoding)
    for kinds in ({}, {"bmi": "category"}):
        table = load_tables({"train": patients(30, 0)}, Reading(kinds, schema=path))["train"]
        assert "bmi" not in table.without_ignored().columns


def test_a_section_is_refused_for_one_table():
    schema = {"format": 2, "tables": {"patients": {"columns": {"bmi": {"ignore": True}}}}}
    for use in (
        lambda table: load_tables({"train": table}, Reading(schema=schema)),
        lambda table: split(table, schema=schema),
    ):
        with pytest.raises(InputError, match=r"\[tables.patients\]"):
            use(patients(30, 0))


def linked():
    people = patients(60, 0).assign(patient_id=range(60))
    visits = pd.DataFrame({"visit_id": range(120), "patient_id": [*range(60)] * 2, "cost": 1.5})
    labs = pd.DataFrame({"visit_id": range(120), "low": 1.5, "high": 2.5})
    wards = pd.DataFrame({"ward": list("abcdefgh"), "beds": 9})
    return {"patients": people, "visits": visits, "labs": labs, "wards": wards}


def test_rules_alone_are_a_schema_and_reach_the_table_that_has_their_columns():
    reading = Reading(schema={"format": 2, "rules": ["low <= high"]})
    data = load_datasets({"train": linked()}, reading, "patient_id")
    assert [name for name, own in data.tables.items() if own["train"].rules] == ["labs"]


@pytest.mark.parametrize(
    "settings",
    [
        {"rules": ["age <= cost"]},
        {"columns": {"agee": {"ignore": True}}},
        {"tables": {"wards": {"columns": {"beds": {"ignore": True}}}}},
    ],
)
def test_a_setting_that_applies_to_no_linked_table_is_refused(settings):
    with pytest.raises(InputError, match="schema"):
        load_datasets({"train": linked()}, Reading(schema={"format": 2, **settings}), "patient_id")


def test_the_printed_schema_of_a_folder_reads_back(tmp_path, capsys):
    for name, table in linked().items():
        table.to_csv(tmp_path / f"{name}.csv", index=False)
    text = printed(capsys, tmp_path, "--group", "patient_id", "--ignore", "cost")
    expected = load_datasets({"train": tmp_path}, Reading(ignore=["cost"]), "patient_id")
    again = load_datasets({"train": tmp_path}, Reading(schema=tomllib.loads(text)), None)
    assert again.joins.layout == expected.joins.layout and again.lookups == ["wards"]
    assert [*map(described, again.tables.values())] == [*map(described, expected.tables.values())]
