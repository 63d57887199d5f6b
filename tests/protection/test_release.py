import json

import pandas as pd
import pytest
from support import clinic, run_cli

import tableleak
from tableleak.defenses.protocol import Change
from tableleak.defenses.redraw import Redraw

QUICK = {"attacks": ["dcr", "copy-lr"]}
SEED = 918273645


@pytest.fixture(scope="module")
def data():
    return clinic(1000, 0)


@pytest.fixture(scope="module")
def made(data):
    return tableleak.release(data, SEED, target="cost", **QUICK)


def test_a_table_comes_with_its_evidence(data, made):
    assert made.verdict == "pass"
    assert made.audit.refits.count == 24
    assert made.trials[made.final].verdict == "pass"
    pd.testing.assert_series_equal(made.table.dtypes, data.dtypes)
    assert len(made.table) == len(data)
    assert made.table.merge(data).empty
    assert made.quality["utility"].value > 0.7 * made.quality["utility"].real


def test_it_holds_up_against_rows_that_it_never_saw(data, made):
    again = tableleak.audit(
        train=data, holdout=clinic(1500, 1), synthetic=made.table, explain=False
    )
    assert again.verdict != "leak"


def test_the_result_opens_again_and_holds_no_seed(made, tmp_path, capsys):
    made.to_json(tmp_path / "made.json")
    opened = tableleak.Release.load(tmp_path / "made.json")
    assert (opened.verdict, opened.quality, opened.table) == (made.verdict, made.quality, None)
    assert run_cli("report", tmp_path / "made.json", "--html", tmp_path / "made.html") == 0
    assert "Every row was redrawn" in capsys.readouterr().out
    for name in ("made.json", "made.html"):
        assert str(SEED) not in (tmp_path / name).read_text()


def test_nothing_is_written_if_every_setting_leaks(data, tmp_path, monkeypatch):
    monkeypatch.setattr(Redraw, "apply", lambda self, table, rng: Change(table.frame))
    data[:200].to_csv(tmp_path / "data.csv", index=False)
    out, stored = tmp_path / "out.csv", tmp_path / "result.json"
    options = "--out", out, "--json", stored, "--html", tmp_path / "result.html", "--refits", 4
    assert run_cli("release", tmp_path / "data.csv", *options) == 3
    assert not out.exists()
    assert json.loads(stored.read_text())["verdict"] == "leak"


def test_the_input_is_never_overwritten(data, tmp_path):
    data.to_csv(path := tmp_path / "data.csv", index=False)
    with pytest.raises(tableleak.InputError):
        tableleak.release(path, out=path)
    assert len(pd.read_csv(path)) == len(data)


@pytest.mark.parametrize(
    ("rows", "options", "fault"),
    [
        (10, {}, "25 different people"),
        (99, {"neighbours": 2}, "at least 10"),
        (99, {"target": "x"}, "not a column"),
    ],
)
def test_bad_input_is_refused(data, rows, options, fault):
    with pytest.raises(tableleak.InputError, match=fault):
        tableleak.release(data[:rows], **options)
