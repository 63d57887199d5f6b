import json
import shutil
import sys
from pathlib import Path
from urllib.error import URLError

import numpy as np
import pandas as pd
import pytest
from sklearn import datasets
from sklearn.metrics import roc_auc_score
from sklearn.metrics.pairwise import rbf_kernel
from sklearn.utils import Bunch

from tableleak import audit
from tableleak.errors import InputError
from tableleak.experiments import cells, measures, summaries
from tableleak.experiments.overview import release_table
from tableleak.experiments.protocols import Sample
from tableleak.experiments.store import Store
from tableleak.progress import listening
from tableleak.quality.fidelity import synthcity_mmd
from tableleak.quality.pairs import Pair
from tableleak.schema import Kind

TABLE = "tables = [{ gaussian = 240, columns = 6 }]\n"
COPIES = 'generators = [{ name = "overfit", epsilon = 1, rho = 0 }]\n'
BASE = 'protocol = "equal"\nquality = false\nverdict = false\nattacks = ["dcr"]\n'
ECHO = """
import sys
open("calls", "a").write("x")
header, *rows = open(sys.argv[1]).readlines()
open(sys.argv[2], "w").writelines([header, *rows * 5])
"""


@pytest.fixture
def echo(tmp_path):
    """A generator that repeats its training rows, and counts its calls in a file."""
    (tmp_path / "echo.py").write_text(ECHO)
    command = json.dumps([sys.executable, "echo.py", "{train}", "{out}"])
    return f"[[generators]]\ncommand = {command}\n"


def calls(folder):
    return len((folder / "calls").read_text())


def real_rows(rows=150, seed=0):
    rng = np.random.default_rng(seed)
    x = rng.normal(size=rows).round(3)
    kind = rng.choice(["a", "b", None], rows)
    return pd.DataFrame({"kind": kind, "z": rng.normal(size=rows).round(3), "x": x, "y": 2 * x})


def test_every_axis_is_crossed_and_a_known_leak_is_measured(run):
    done = run(
        TABLE
        + """
        protocol = "equal"
        sizes = [70, "all"]
        multiples = [1, 5]
        seeds = [0, 1]
        defenses = ["none", "redraw"]
        attacks = ["levatt", { name = "gen-lra", k = [1, 3] }]
        quality = false
        verdict = false
        generators = [{ name = "overfit", epsilon = [0, 1], rho = 0 }]
        """,
    )
    results = done.results
    pd.testing.assert_frame_equal(pd.read_parquet(done.table_path), results)
    assert len(results) == done.computed == 2**5 * 3
    assert (results["status"] == "ran").all()
    assert set(results["train_rows"]) == {70, 80}
    assert (results["synthetic_rows"] == results["train_rows"] * results["multiple"]).all()
    auc = results.query("attack == 'levatt'").groupby(["generator_epsilon", "defense", "multiple"])
    auc = auc["auc"].mean()
    # A row is among m times as many draws with chance 1 - exp(-m), and is otherwise a coin toss.
    assert auc[1, "none", 1] == pytest.approx(1 - np.exp(-1) / 2, abs=0.05)
    assert auc[1, "none", 5] > 0.98
    assert auc[0, "none"].mean() == pytest.approx(0.5, abs=0.06)
    assert auc[1, "redraw", 5] < 0.7


def test_the_figures_are_those_of_the_scores():
    class Fixed:
        def score(self, evidence):
            return scores

    rng = np.random.default_rng(0)
    member = rng.permutation(400) < 200
    scores = (rng.normal(size=400) + member).round(1)
    record = cells._attack(Fixed(), None, member)
    assert record["auc"] == pytest.approx(roc_auc_score(member, scores))
    for fpr in (0, 0.001, 0.01, 0.1):
        bars = [bar for bar in scores if (scores[~member] > bar).mean() <= fpr]
        assert record[f"tpr_at_{fpr}"] == (scores[member] > min(bars)).mean()


def test_a_new_attack_defense_or_label_retrains_nothing(run, echo, tmp_path):
    first = run(BASE + TABLE + echo)
    wider = BASE.replace('["dcr"]', '["mc", "dcr"]') + 'defenses = ["none", "digits"]\n'
    second = run(wider + TABLE + echo + 'label = "renamed"\ntimeout = 99')
    assert (first.computed, second.computed, calls(tmp_path)) == (1, 3, 1)
    assert set(second.results["generator"]) == {"renamed"}
    assert sys.platform == "win32" or all(
        path.stat().st_mode & 0o077 == 0 for path in (tmp_path / "out/releases").iterdir()
    )


def test_changed_data_or_code_is_not_answered_from_the_store(run, echo, tmp_path):
    grid = BASE + 'tables = ["t.csv"]\n' + echo
    real_rows().to_csv(tmp_path / "t.csv", index=False)
    assert [run(grid).computed, run(grid).computed] == [1, 0]
    real_rows(seed=1).to_csv(tmp_path / "t.csv", index=False)
    assert run(grid).computed == 1
    (tmp_path / "echo.py").write_text(ECHO + "# another version")
    assert run(grid).computed == 1
    assert calls(tmp_path) == 3


def test_a_cell_does_not_depend_on_the_rest_of_its_grid(run):
    start = TABLE + COPIES + 'protocol = "levatt"\nverdict = false\n'
    alone = run(start + 'attacks = ["logan"]\ndefenses = ["redraw"]', out="a").results
    wider = 'attacks = ["dcr", "logan"]\ndefenses = ["none", "redraw"]\nmultiples = [2, 1]'
    among = run(start + wider, out="b").results
    assert alone["status"].item() == "ran"
    pd.testing.assert_frame_equal(among.tail(1).reset_index(drop=True), alone)
    assert list(among["members"][:2]) == [48, 24]  # logan's reference comes out of the holdout


def test_progress_counts_every_cell_once_also_on_resuming(run):
    for seeds in ([0], [0, 1, 2]):
        steps = []
        with listening(lambda *step, steps=steps: steps.append(step)):
            run(f"seeds = {seeds}\n" + BASE + TABLE + COPIES)
        assert [done for _, done in steps] == [(i + 1) / len(seeds) for i in seeds]


def test_damaged_files_are_made_again(run, tmp_path):
    grid = BASE + TABLE + COPIES
    whole = run(grid).results
    for path in (tmp_path / "out").glob("*/*"):
        path.write_bytes(path.read_bytes()[:30])
    pd.testing.assert_frame_equal(run(grid).results, whole)


def test_failures_are_recorded_stop_nothing_and_are_tried_again(run, echo, tmp_path):
    (tmp_path / "echo.py").write_text("import os; os.path.exists('mended') or exit()" + ECHO)
    grid = (
        BASE
        + "tables = [{ gaussian = 240 }, { gaussian = 9 }]\n"
        + 'defenses = ["none", { name = "tlp", tendency = 2 }]\n'
        + '[[generators]]\nname = "overfit"\n'
        + echo
    )
    done = run(grid)
    assert list(done.results["status"]) == ["ran", "skipped", *["failed"] * 6]
    for reason in ("needs logits", "without writing a table", "9 rows are too few"):
        assert done.results["reason"].str.contains(reason).any()
        assert reason in done.page_path.read_text()
    (tmp_path / "mended").touch()
    assert run(grid, retry=False).computed == 0
    assert list(run(grid).results["status"][:4]) == ["ran", "skipped", "ran", "ran"]


def test_a_crash_in_one_attack_spares_the_others_and_quotes_no_cell(run, monkeypatch):
    def crash(self, evidence):
        raise ValueError("could not convert 'Jane Doe'")

    monkeypatch.setattr("tableleak.attacks.Dcr.score", crash)
    done = run(BASE.replace('["dcr"]', '["dcr", "mc"]') + TABLE + COPIES)
    assert list(done.results["status"]) == ["failed", "ran"]
    assert done.results["reason"][0].startswith("ValueError in crash (test_benchmark.py")
    assert not any(b"Jane" in p.read_bytes() for p in done.table_path.parent.rglob("*.*"))


def test_quality_and_the_page(run, tmp_path):
    real_rows(300).to_csv(tmp_path / "t.csv", index=False)
    done = run(
        """
        title = "<script>alert(1)</script>"
        protocol = "equal"
        seeds = [0, 1]
        verdict = false
        attacks = ["dcr", "levatt"]
        tables = [{ path = "t.csv", label = "<b>" }]
        generators = [{ name = "overfit", epsilon = [0, 1], rho = 0, label = "<i>$ {epsilon}" }]
        """
    )
    means = done.results.groupby("generator_epsilon")[["utility", "correlation_error"]].mean()
    assert means["utility"][0] < 0.2 < 0.9 < means["utility"][1]
    assert means["correlation_error"][0] > means["correlation_error"][1]
    page = done.page_path.read_text()
    assert "&lt;i&gt;$ 1" in page
    assert not any(tag in page for tag in ("<script>", "<b>", "<i>"))
    dcr = done.results.query("attack == 'dcr'")["auc"]
    assert f"{dcr.mean():.3f} ({dcr.std():.3f})" in page
    for part in ("Top 1", "Top 3", "Mean rank", "Correlation", "Utility (R2)", "svg"):
        assert part in page


def test_releases_made_elsewhere(run, tmp_path):
    train = real_rows()
    frames = {"train": train, "holdout": real_rows(60, 1), "honest": real_rows(seed=2)}
    for name, frame in (frames | {"copy": train.iloc[:, ::-1].rename(columns=str.upper)}).items():
        frame.to_csv(tmp_path / f"{name}.csv", index=False)
    results = run(
        """
        attacks = ["dcr"]
        verdict = false
        [[releases]]
        train = "train.csv"
        holdout = "holdout.csv"
        synthetic = ["copy.csv", "honest.csv"]
        [[releases]]
        train = "train.csv"
        holdout = "holdout.csv"
        synthetic = "copy.csv"
        rows = [20, 9999]
        label = "{rows} rows"
        """
    ).results.set_index("generator")
    cut, results = results[2:], results[:2]
    assert cut["synthetic_rows"]["20 rows"] == 20 and cut["auc"]["20 rows"] < 0.8
    assert "has only" in cut["reason"]["9999 rows"]
    assert list(results["quality_status"]) == ["ran", "ran"]
    assert list(results["members"]) == [60, 60]
    assert results["auc"]["copy"] == 1
    assert results["auc"]["honest"] == pytest.approx(0.5, abs=0.15)


def test_releases_are_summarised_apart_with_the_audits_verdict(run, tmp_path):
    frames = {"train": real_rows(), "holdout": real_rows(seed=1), "a/s": real_rows()}
    frames["b/s"] = real_rows(seed=2)
    for name, frame in frames.items():
        (tmp_path / name).parent.mkdir(exist_ok=True)
        frame.to_csv(tmp_path / f"{name}.csv", index=False)
    entry = '[[releases]]\ntable = "t"\ntrain = "train.csv"\nholdout = "holdout.csv"\n'
    done = run(
        'quality = false\nattacks = ["dcr", "dpi"]\n'
        + f'{entry}synthetic = "a/s.csv"\nlabel = "copy"\n'
        + f'{entry}synthetic = "b/s.csv"\nlabel = "honest"\n'
    )
    honest = audit(train=frames["train"], holdout=frames["holdout"], synthetic=frames["b/s"])
    assert honest.verdict != "leak"
    assert list(done.results["verdict"]) == ["leak"] * 2 + [honest.verdict] * 2
    highest = max(attack.auc.value for attack in honest.attacks.values() if attack.auc)
    assert done.results["audit_auc"].iloc[-1] == pytest.approx(highest)
    shown = release_table(done.results).loc["t"]
    assert shown.loc["copy"].tolist() == ["dcr", "1.000", "1.000", "leak"]
    assert shown.loc["honest", "Verdict"] == honest.verdict
    assert '<td class="figure">leak</td>' in done.page_path.read_text()


def test_a_shared_holdout_scores_every_attack_on_as_many_rows(run):
    grid = BASE.replace("equal", "levatt").replace('["dcr"]', '["dcr", "dpi"]') + TABLE + COPIES
    assert list(run("share_holdout = true\n" + grid).results["members"]) == [24, 24]


def test_the_papers_measures_are_against_the_training_rows_and_in_the_targets_units():
    train, holdout = (real_rows(seed=seed).drop(columns="kind") for seed in (0, 1))
    sample = Sample(train, holdout, None, dict.fromkeys(train, Kind.NUMBER), "y")
    copy = measures.quality(sample, train, 0)
    assert copy["wasserstein"] > 0.05 and copy["mmd"] > 0.02
    for name in ("train_wasserstein", "train_mmd", "synthcity_mmd"):
        assert copy[name] == pytest.approx(0, abs=1e-6)
    assert copy["rmse"] == pytest.approx(copy["rmse_real"]) and copy["rmse"] < 0.3
    constant = measures.quality(sample, train.assign(y=5.0), 0)
    assert constant["rmse"] == pytest.approx(np.sqrt(np.mean((holdout["y"] - 5) ** 2)))


def test_synthcitys_mmd_is_blind_where_rows_are_far_apart():
    def measured(real, other):
        return synthcity_mmd([Pair(a, b, True) for a, b in zip(real.T, other.T, strict=True)])

    rng = np.random.default_rng(0)
    real, fresh, noise = *rng.normal(size=(2, 200, 5)), rng.uniform(-4, 4, (200, 5))
    means = [
        rbf_kernel(a, b, gamma=1).mean() for a, b in [(real,) * 2, (noise,) * 2, (real, noise)]
    ]
    assert measured(real, noise) == pytest.approx(means[0] + means[1] - 2 * means[2])
    for other in (fresh, noise):
        assert measured(100 * real, 100 * other) == pytest.approx(2 / 200)


def test_openml_tables_come_through_scikit_learn(run, monkeypatch):
    def fetch_openml(*, data_id, as_frame):
        if data_id != 31:
            raise URLError("no route")
        frame = real_rows()
        frame.insert(0, "grade", pd.Categorical((np.arange(150) % 20).astype(str)))
        return Bunch(frame=frame, target_names=["grade"])

    monkeypatch.setattr(datasets, "fetch_openml", fetch_openml)
    results = run('tables = [31, 32]\nverdict = false\nattacks = ["dcr"]\n' + COPIES).results
    assert list(results["table"]) == ["openml-31", "openml-32"]
    assert list(results["status"]) == ["ran", "failed"]
    assert results["utility_metric"][0] == "AUC"  # OpenML's target, kept as a category
    assert "Cannot fetch OpenML table 32" in results["reason"][1]


def test_a_language_model_is_trained_once_for_every_tendency(run, monkeypatch):
    pytest.importorskip("transformers")
    from tableleak.generators.language import DigitsGenerator

    fits, fit = [], DigitsGenerator.fit
    monkeypatch.setattr(DigitsGenerator, "fit", lambda *a, **k: fits.append(1) or fit(*a, **k))
    done = run(
        BASE
        + """
        tables = [{ gaussian = 90, columns = 2, decimals = 1 }]
        defenses = ["none", { name = "tlp", tendency = 20 }]
        generators = [{ name = "digits", plain = true, epochs = 5, layers = 1, width = 16 }]
        """
    )
    assert list(done.results["status"]) == ["ran", "ran"]
    assert len(fits) == 1
    assert len({path.read_bytes() for path in done.table_path.parent.glob("releases/*")}) == 2


def test_a_store_of_format_1_opens_and_spares_training(run, tmp_path, monkeypatch):
    shutil.copytree(Path(__file__).parent / "stored", tmp_path, dirs_exist_ok=True)
    before = pd.read_parquet(tmp_path / "out/results.parquet")
    (cell,) = (tmp_path / "out/cells").iterdir()
    assert before.attrs["format"] == 1
    assert Store(tmp_path / "out").cell(cell.stem)["auc"] == before["auc"].item()
    monkeypatch.delattr("tableleak.experiments.overfit.Overfit.fit")
    after = run((tmp_path / "grid.toml").read_text().replace('"dcr"', '"dcr", "mc"')).results
    assert list(after["status"]) == ["ran", "ran"]
    assert list(after.columns[: before.columns.get_loc("quality_reason") + 1]) == list(before)
    assert after.attrs["format"] == 2 and after["verdict"].notna().all()
    assert summaries.releases(before)["auc"].item() == after["auc"][0]


def test_a_store_of_another_format_is_left_alone(run, tmp_path):
    (tmp_path / "out").mkdir()
    (tmp_path / "out/store.json").write_text('{"format": 2}')
    with pytest.raises(InputError, match="format 1"):
        run(BASE + TABLE + COPIES)
    assert [path.name for path in (tmp_path / "out").iterdir()] == ["store.json"]


def test_an_input_is_never_overwritten(run, tmp_path):
    real_rows().to_parquet(tmp_path / "results.parquet")
    with pytest.raises(InputError, match="is an input"):
        run(BASE + 'tables = ["results.parquet"]\n' + COPIES, out=".")
