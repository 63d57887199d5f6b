import json
import subprocess
import sys

import pandas as pd
import pytest
from support import clinic, honest, run_cli, saved, with_copies

import tableleak
from tableleak.io.files import atomic_path


@pytest.mark.parametrize(
    ("tables", "status"), [(honest(1500), 0), (with_copies(honest(), 0.2), 3), (honest(20), 4)]
)
def test_the_status_is_the_verdict(tables, status, tmp_path, capsys):
    result, page = tmp_path / "out/r.json", tmp_path / "r.html"
    assert run_cli("audit", *saved(tables, tmp_path), "--json", result, "--html", page) == status
    stored, shown = json.loads(result.read_text()), capsys.readouterr().out
    assert shown.startswith(stored["verdict"].upper())
    assert list(stored["attacks"]["levatt"]["tpr_at_fpr"]) == ["0", "0.001", "0.01", "0.1"]
    assert run_cli("report", result, "--html", tmp_path / "again.html") == 0
    assert (tmp_path / "again.html").read_bytes() == page.read_bytes()


@pytest.mark.parametrize(
    ("extra", "message"),
    [
        (["--attacks", "dcr,nope"], "no attack 'nope'"),
        (["--reference", "nowhere.csv"], "reference table (nowhere.csv)"),
        (["--reference", "narrow.csv"], "reference table has no column 'bmi'"),
        (["--json", "train.csv"], "never overwritten"),
        (["--json", "a", "--html", "a"], "two outputs"),
        (["--scores", "s.png"], "ends in .csv"),
        (["--column", "bmi"], "NAME=KIND"),
        (["--column", "bmi=colour"], "Choose from"),
        (["--group", "nobody"], "not a column"),
        (["--seed", "-1"], "seed"),
        (["--synthetic", "train.csv"], "--synthetic was given twice"),
        (["--auc-tolerance", "0.7"], "tolerance"),
    ],
)
def test_bad_input(extra, message, tmp_path, capsys, monkeypatch):
    monkeypatch.chdir(tmp_path)
    options = saved(honest(30), tmp_path)
    clinic(30, 0).drop(columns="bmi").to_csv("narrow.csv", index=False)
    before = {path: path.read_bytes() for path in tmp_path.iterdir()}
    assert run_cli("audit", *options, *extra) == 2
    assert message in capsys.readouterr().err
    assert {path: path.read_bytes() for path in tmp_path.iterdir()} == before


def test_a_crash_is_no_verdict_and_quotes_nothing(tmp_path, capsys, monkeypatch):
    monkeypatch.setattr("tableleak.api.audit", lambda **_: float("SECRET".lower()))
    assert run_cli("audit", *saved(honest(9), tmp_path)) == 1
    assert "secret" not in capsys.readouterr().err


def test_scores_are_private_and_marked(tmp_path):
    path = tmp_path / "scores.csv"
    run_cli("audit", *saved(with_copies(honest(), 0.1), tmp_path), "--scores", path)
    scores = pd.read_csv(path)
    assert path.stat().st_mode & 0o777 == 0o600
    assert scores["sensitive"].str.startswith("SENSITIVE").all()
    assert scores["train_row"].tolist() == list(range(1, 401))
    assert scores["synthetic_row"][:40].tolist() == list(range(1, 41))


@pytest.mark.parametrize("method", ["to_scores", "to_json", "to_html"])
def test_a_result_is_never_written_over_an_input(method, tmp_path):
    paths = dict(zip(honest(), saved(honest(60), tmp_path)[1::2], strict=True))
    before, result = paths["train"].read_bytes(), tableleak.audit(**paths, attacks="dcr")
    with pytest.raises(tableleak.InputError, match="never overwritten"):
        getattr(result, method)(tmp_path / "train.csv")
    assert paths["train"].read_bytes() == before


def test_an_interrupted_write_leaves_the_old_file(tmp_path):
    (tmp_path / "a").write_text("old")
    with pytest.raises(KeyboardInterrupt), atomic_path(tmp_path / "a") as scratch:
        scratch.write_text("half")
        raise KeyboardInterrupt
    assert [path.read_text() for path in tmp_path.iterdir()] == ["old"]


def test_split_keeps_every_cell_and_an_earlier_split(tmp_path):
    lines = [f"{i:04},1.50,NA,+44 20 7946,-$3.10,-7.6%" for i in range(100)]
    (tmp_path / "d.csv").write_text("\n".join(["a,b,c,d,e,f", *lines]))
    command = ["split", tmp_path / "d.csv", "--out", tmp_path]
    assert run_cli(*command) == 0
    parts = [
        (tmp_path / f"{n}.csv").read_text().splitlines()[1:]
        for n in ("train", "holdout", "reference")
    ]
    assert list(map(len, parts)) == [70, 20, 10]
    assert sorted(line for part in parts for line in part) == lines
    assert run_cli(*command, "--seed", 1) == 2
    assert run_cli(*command, "--seed", 1, "--overwrite") == 0


def test_demo(tmp_path, capsys):
    assert run_cli("demo", "--out", tmp_path / "demo") == 0
    shown = capsys.readouterr().out
    assert 0 < shown.index("simulated") < shown.index("PASS") < shown.index("LEAK")
    assert json.loads((tmp_path / "demo/repaired.json").read_text())["outcome"] == "repaired"
    assert run_cli("report", tmp_path / "demo/repaired.json", "--html", tmp_path / "r.html") == 0
    assert (tmp_path / "r.html").read_bytes() == (tmp_path / "demo/repaired.html").read_bytes()
    saved(honest(9), tmp_path)
    assert run_cli("demo", "--out", tmp_path) == 2


@pytest.mark.parametrize(
    ("code", "unwanted"),
    [
        ("import tableleak.cli", "numpy pandas numba"),
        (
            "import tableleak, tableleak.demo as d, numpy as n;"
            "t = [d.simulate_clinic(50, n.random.default_rng(i)) for i in range(3)];"
            "tableleak.audit(train=t[0], holdout=t[1], synthetic=t[2])._repr_html_()",
            "torch transformers dask distributed xgboost sklearn",
        ),
    ],
)
def test_light_imports(code, unwanted):
    command = [sys.executable, "-c", f"{code}; import sys; print(*sys.modules)"]
    loaded = subprocess.run(command, capture_output=True, text=True, check=True).stdout.split()
    assert not set(unwanted.split()) & set(loaded)


def test_a_cluster_gives_the_same_scores():
    distributed = pytest.importorskip("distributed")
    tables = with_copies(honest(200), 0.1)
    options = {
        "host": "127.0.0.1",
        "dashboard_address": None,
        "n_workers": 2,
        "threads_per_worker": 1,
    }
    with distributed.LocalCluster(**options) as cluster, distributed.Client(cluster) as client:
        spread = tableleak.audit(**tables, scheduler=cluster.scheduler_address)
        assert min(client.run(lambda dask_worker: dask_worker.state.executed_count).values()) > 0
    local = tableleak.audit(**tables)
    assert spread == local
    pd.testing.assert_frame_equal(spread.scores, local.scores)
