"""Stata, SPSS and SAS files are read for what they mean, and are written as they came."""

import datetime
import errno
import os

import numpy as np
import pandas as pd
import pyreadstat
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support import patients

import tableleak
from tableleak import InputError, Reading
from tableleak.io.clocks import clock_of
from tableleak.io.codebook import Variable
from tableleak.io.origin import origin_of
from tableleak.io.read import read_cells
from tableleak.io.write import write_table
from tableleak.schema import load_table, load_tables

NAMES = ["Жанна", "Ярослав"]
quick = settings(derandomize=True, max_examples=40, deadline=None, database=None)


def old_stata(path, names, encoding):
    """Save as Stata 13 did: in some encoding that the file does not state."""
    texts = [name.encode(encoding).decode("latin1") for name in names]
    table = pd.DataFrame({"name": texts, "kind": pd.Categorical(texts)})
    table.to_stata(path, version=117, write_index=False)
    return path


def stored(path):
    read = pyreadstat.read_dta if path.suffix == ".dta" else pyreadstat.read_sav
    return read(path, user_missing=True, disable_datetime_conversion=True, output_format="dict")


@pytest.mark.parametrize(
    ("names", "encoding", "option"),
    [
        (NAMES, "cp1251", "cp1251"),
        (NAMES, "utf-8", None),
        (["café", "Zoë"], "cp1252", None),
        (["café", "Zoë"], "latin-1", "latin-1"),
        (["김민준", "이서연"], "euc_kr", "train=euc_kr"),
    ],
)
def test_text_and_labels_of_old_files_are_decoded(names, encoding, option, tmp_path):
    cells = read_cells(old_stata(tmp_path / "t.dta", names, encoding), "train", option)
    assert cells.to_dict("list") == {"name": names, "kind": names}


def test_an_encoding_that_is_not_stated_is_asked_for(tmp_path):
    with pytest.raises(InputError, match="--encoding train=NAME"):
        read_cells(old_stata(tmp_path / "t.dta", NAMES, "cp1251"), "train")
    czech = old_stata(tmp_path / "t.dta", ["Dvořák"], "cp1250")
    release = pd.DataFrame({"name": ["Dvořák"], "kind": "a"})
    with pytest.raises(InputError, match="--encoding train=NAME"):
        load_tables({"train": czech, "synthetic": release})


@pytest.mark.parametrize("ending", ["dta", "sav"])
def test_a_stated_encoding_outranks_the_option(ending, tmp_path):
    getattr(pyreadstat, f"write_{ending}")(pd.DataFrame({"имя": NAMES}), tmp_path / f"t.{ending}")
    for option in ("cp1251", "train=cp1251"):
        assert read_cells(tmp_path / f"t.{ending}", "train", option)["имя"].tolist() == NAMES


def test_a_western_transport_file_and_a_cell_that_names_a_charset(tmp_path):
    pyreadstat.write_xport(pd.DataFrame({"shop": ["cafX"]}), path := tmp_path / "t.xpt")
    path.write_bytes(path.read_bytes().replace(b"cafX", b"caf\xe9"))
    assert read_cells(path, "train")["shop"].tolist() == ["café"]
    (tmp_path / "t.csv").write_text("a,b\ncharset=windows-1252,café\n", "utf-8")
    assert read_cells(tmp_path / "t.csv", "train")["b"].tolist() == ["café"]


@pytest.mark.parametrize(
    ("ending", "shown", "number", "cell"),
    [
        ("dta", "%tdDD/NN/CCYY", 21_915, datetime.date(2020, 1, 1)),
        ("dta", "%tcDDmonCCYY_HH:MM", -1_500, pd.Timestamp("1959-12-31 23:59:58.5")),
        ("dta", "%tcHH:MM", 58 * 3_600_000, pd.Timedelta(hours=58)),
        ("dta", "%tw", 51, datetime.date(1960, 12, 23)),
        ("dta", "%tm", -1, datetime.date(1959, 12, 1)),
        ("dta", "%tqCCYY!qq", 241, datetime.date(2020, 4, 1)),
        ("dta", "%th", 3, datetime.date(1961, 7, 1)),
        ("dta", "%ty", 2020, 2020),
        ("dta", "%td", 9e9, "no date (9000000000)"),
        ("sav", "MOYR8", 13_797_216_000, datetime.date(2020, 1, 1)),
        ("sav", "TIME11", 58 * 3_600, pd.Timedelta(hours=58)),
        ("xpt", "MONYY7", 21_915, datetime.date(2020, 1, 1)),
        ("xpt", "DTDATE9", 86_400, pd.Timestamp("1960-01-02")),
        ("xpt", "TIME8", 58 * 3_600, pd.Timedelta(hours=58)),
    ],
)
def test_a_format_says_what_a_number_counts(ending, shown, number, cell, tmp_path):
    write = getattr(pyreadstat, f"write_{ending.replace('xpt', 'xport')}")
    path = tmp_path / f"t.{ending}"
    write(pd.DataFrame({"x": [number, None], "n": 1.0}), path, variable_format={"x": shown})
    cells = read_cells(path, "train")
    assert cells["x"][0] == cell and pd.isna(cells["x"][1])
    for out in (tmp_path / "o.dta", tmp_path / "o.sav"):
        write_table(cells, out)
        assert str(read_cells(out, "train")["x"][0]) == str(cells["x"][0])
        if out.suffix == path.suffix:
            codes, about = stored(out)
            assert (codes["x"], about.original_variable_types["x"]) == ([number, None], shown)


@quick
@given(st.sampled_from(["%td", "%tc", "%tw", "%tm", "%tq", "%th"]), st.integers(-3_000, 15_000))
def test_every_count_of_time_comes_back(shown, number):
    clock = clock_of("Stata", shown)
    cell = clock.cells(np.array([float(number)]))[0]
    assert clock.numbers(np.array([np.datetime64(cell, "us")])).tolist() == [number]


@quick
@given(st.dictionaries(st.integers(0, 9), st.sampled_from(["no", "yes", "3", "7", " "])))
def test_codes_keep_apart_whatever_their_labels(labels):
    variable = Variable("x", "SPSS", "double", labels=tuple(labels.items()), missing=((7, 9),))
    words = [variable.word(code) for code in range(10)]
    assert len({word or str(code) for code, word in enumerate(words)}) == 10
    assert all(variable.code(word) == code for code, word in enumerate(words) if word)
    assert not any(word.isdigit() for word in words[7:])


def test_durations_match_their_text_in_another_table(tmp_path):
    table = pd.DataFrame({"stay": [208_800.0, 30_600], "n": [1, 2]})
    pyreadstat.write_sav(table, path := tmp_path / "t.sav", variable_format={"stay": "TIME11"})
    load_table(path).write(tmp_path / "o.csv")
    assert (tmp_path / "o.csv").read_text().split()[1:] == ["58:00:00,1.0", "08:30:00,2.0"]
    both = load_tables({"train": path, "synthetic": tmp_path / "o.csv"})
    assert both.aligned("synthetic")["stay"].tolist() == [208_800, 30_600]
    clock = load_tables({"train": pd.DataFrame({"stay": ["08:30"], "n": 1}), "holdout": path})
    assert clock.aligned("holdout")["stay"][1] == clock.aligned("train")["stay"][0]


def test_stata_missing_values_come_back_and_become_those_of_spss(tmp_path):
    codes = {"x": [1, "a", None, "b", 7], "day": [1.0, "c", None, 2.0, 3.0]}
    options = {
        "missing_user_values": {"x": ["a", "b"], "day": ["c"]},
        "variable_value_labels": {"x": {"a": "refused", "z": "nobody's", 2: "nobody's"}},
        "variable_format": {"day": "%td"},
    }
    options["missing_user_values"]["x"].append("z")
    pyreadstat.write_dta(pd.DataFrame(codes, dtype=object), path := tmp_path / "t.dta", **options)
    table = load_table(path)
    assert table.raw["x"].fillna("").tolist() == ["1", "refused", "", ".b", "7"]
    table.write(tmp_path / "o.dta")
    back, about = stored(tmp_path / "o.dta")
    assert back == codes and about.variable_value_labels == {"x": {"a": "refused"}}
    assert about.readstat_variable_types == {"x": "int32", "day": "double"}
    table.write(tmp_path / "o.sav")
    plain = pyreadstat.read_sav(tmp_path / "o.sav")[0]
    assert plain.isna().sum().tolist() == [3, 2] and plain["day"][0] == datetime.date(1960, 1, 2)
    assert read_cells(tmp_path / "o.sav", "train")["x"].equals(table.raw["x"])


@pytest.fixture(scope="module")
def survey(tmp_path_factory):
    rng, path = np.random.default_rng(0), tmp_path_factory.mktemp("survey") / "t.sav"
    hours = np.where(rng.random(600) < 0.3, rng.choice([97, 99], 600), rng.integers(0, 97, 600))
    table = patients(600, 0)[["age"]].assign(
        hours=hours,
        sex=rng.integers(1, 3, 600),
        stay=rng.integers(30, 80, 600) * 3_600,
    )
    pyreadstat.write_sav(
        table,
        path,
        variable_value_labels={"sex": {1: "f", 2: "m", 3: "Nobody"}, "hours": {99: "refused"}},
        missing_ranges={"hours": [{"lo": 97, "hi": 99}]},
        variable_format={"stay": "TIME11", "hours": "F2.0"},
        column_labels={"age": "Nobody"},
    )
    return path


def test_a_generated_table_keeps_codes_apart_from_measurements(survey, tmp_path):
    assert load_table(survey).frame["hours"].max() == 96
    generator = tableleak.make_generator("redraw").fit(survey, seed=0)
    release = generator.sample(600, seed=0)
    release.loc[0, "hours"] = "98"  # a made-up measurement that falls on a missing code
    generator.domain.write(release, out := tmp_path / "o.sav")
    codes, about = stored(out)
    assert about.variable_value_labels == {"sex": {1: "f", 2: "m"}, "hours": {99: "refused"}}
    assert about.missing_ranges == {"hours": [{"lo": 97, "hi": 99}]} and codes["hours"][0] != 98
    assert about.original_variable_types == stored(survey)[1].original_variable_types
    words = release["hours"].isin(["refused", "missing (97)"])
    assert np.isin(codes["hours"], [97, 98, 99]).tolist() == words.tolist()
    assert 0.2 < words.mean() < 0.4 and 50 < np.mean(codes["stay"]) / 3_600 < 60
    assert b"Nobody" not in out.read_bytes() and "Nobody" not in repr(
        origin_of(read_cells(survey, ""))
    )
    generator.domain.write(release, tmp_path / "o.dta")
    assert pd.read_stata(tmp_path / "o.dta")["sex"].tolist() == release["sex"].tolist()


@pytest.mark.parametrize("name", ["o.dta", "o.sav", "o.zsav"])
def test_a_csv_is_written_with_types_and_with_names_that_are_allowed(name, tmp_path):
    lines = ["blood pressure,blood_pressure,with,2nd,big", f"1.5,02134,31/01/2024,é,{2**62 + 1}"]
    (tmp_path / "t.csv").write_text("\n".join([*lines, ",10001,,<1,"]), "utf-8")
    load_table(tmp_path / "t.csv", reading=Reading({"big": "number"})).write(tmp_path / name)
    assert read_cells(tmp_path / name, "train").iloc[0].to_dict() == {
        "blood_pressure_2": 1.5,
        "blood_pressure": "02134",
        "with_": datetime.date(2024, 1, 31),
        "v2nd": "é",
        "big": str(2**62 + 1),
    }


def test_a_label_that_the_file_lacks_gets_a_code_of_its_own(survey, tmp_path):
    cells = read_cells(survey, "train").head(2)
    cells["sex"] = ["m", "made up"]
    write_table(cells, tmp_path / "o.sav")
    assert stored(tmp_path / "o.sav")[1].variable_value_labels["sex"] == {2: "m", 10: "made up"}


def test_what_a_format_cannot_hold_or_a_disk_did_not_take_is_refused(tmp_path, monkeypatch):
    with pytest.raises(InputError, match="label of over 120 bytes"):
        write_table(pd.DataFrame({"a": pd.Categorical(["é" * 61])}), tmp_path / "o.sav")
    whole = pyreadstat.write_dta

    def cut_short(frame, path, **options):
        whole(frame, path, **options)
        os.truncate(path, path.stat().st_size - 50)

    monkeypatch.setattr(pyreadstat, "write_dta", cut_short)
    with pytest.raises(InputError, match=os.strerror(errno.EIO)):
        write_table(pd.DataFrame({"a": pd.Categorical(["x", "y"])}), tmp_path / "o.dta")
    assert not list(tmp_path.iterdir())
