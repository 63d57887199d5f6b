import json

import numpy as np
import pandas as pd
import pytest
from scipy.spatial.distance import jensenshannon, pdist
from scipy.stats import linregress, spearmanr, wasserstein_distance
from sklearn.metrics.pairwise import rbf_kernel
from support import run_cli, saved

from tableleak.errors import InputError
from tableleak.quality import measure_quality


def people(seed, rows=400):
    rng = np.random.default_rng(seed)
    age, smoker = rng.integers(18, 80, rows), rng.random(rows) < 0.3
    cost = (50 * age + 2000 * smoker + rng.normal(0, 300, rows)).round(2)
    return pd.DataFrame(
        {
            "id": np.arange(rows) + seed * rows,
            "age": age,
            "smoker": np.where(smoker, "yes", "no"),
            "bmi": np.where(rng.random(rows) < 0.2, np.nan, rng.normal(27, 4, rows).round(1)),
            "band": np.array(["low", "middle", "high"])[np.digitize(cost, [2200, 3500])],
            "cost": cost,
        }
    )


def measure(synthetic, columns=slice(None), **options):
    train, holdout = people(0)[columns], people(1)[columns]
    return measure_quality(train=train, holdout=holdout, synthetic=synthetic[columns], **options)


def test_distances_agree_with_scipy_and_scikit_learn():
    columns = ["age", "cost"]
    release = people(2, 300).assign(age=lambda t: np.sort(t["age"]) + 5)
    quality = measure(release, columns)
    real, other = (t[columns].to_numpy() for t in (people(1), release))
    real, other = ((side - real.mean(axis=0)) / real.std(axis=0) for side in (real, other))

    distances = [wasserstein_distance(a, b) for a, b in zip(real.T, other.T, strict=True)]
    assert quality["wasserstein"].value == pytest.approx(np.mean(distances))
    error = abs(spearmanr(real).statistic - spearmanr(other).statistic)
    assert quality["correlation_error"].value == pytest.approx(error)
    gamma = 0.5 / np.median(pdist(real, "sqeuclidean"))
    means = [
        rbf_kernel(a, b, gamma).mean() for a, b in [(real, real), (other, other), (real, other)]
    ]
    assert quality["mmd"].value == pytest.approx(np.sqrt(means @ np.array([1, 1, -2])))


def test_jensen_shannon_counts_new_labels_and_blanks():
    real = pd.DataFrame({"a": ["x"] * 6 + ["y"] * 4, "n": [0, 1] * 5})
    other = pd.DataFrame({"a": ["X "] * 5 + ["z"] * 3 + [None] * 2, "n": [0] * 9 + [1]})
    quality = measure_quality(train=real, holdout=real, synthetic=other)
    expected = [jensenshannon([6, 4, 0, 0], [5, 0, 3, 2], 2), jensenshannon([5, 5], [9, 1], 2)]
    assert quality["jensen_shannon"].value == pytest.approx(np.mean(expected))


def test_the_holdout_is_at_no_distance_from_itself():
    quality = measure(people(1))
    for figure in map(quality.get, ["wasserstein", "mmd", "jensen_shannon", "correlation_error"]):
        assert figure.value == pytest.approx(0, abs=1e-6)
        assert figure.real > 0.005


@pytest.mark.parametrize(
    ("target", "metric", "chance"),
    [("cost", "R2", 0), ("Smoker", "AUC", 0.5), ("band", "AUC", 0.5)],
)
def test_utility_tells_real_ties_from_none(target, metric, chance):
    shuffled = people(2).apply(np.random.default_rng(0).permutation)
    honest, broken = (measure(release, target=target) for release in (people(2), shuffled))
    assert honest.metric == metric
    assert honest["utility"].value == pytest.approx(honest["utility"].real, abs=0.03)
    assert honest["utility"].value > 0.9
    assert broken["utility"].value < chance + 0.2
    assert broken["correlation_error"].value > 4 * broken["correlation_error"].real


def test_a_release_with_one_class_scores_chance():
    assert measure(people(2).assign(smoker="no"), target="smoker")["utility"].value == 0.5


def test_measures_that_do_not_apply_are_none():
    quality = measure(people(2), ["smoker"]).to_dict()
    assert json.loads(json.dumps(quality, allow_nan=False))["format"] == 1
    assert set(quality["measures"]["wasserstein"].values()) == {None}
    assert quality["measures"]["correlation_error"]["value"] is None


@pytest.mark.parametrize(("target", "cause"), [("weight", "not a column"), ("id", "identifier")])
def test_a_bad_target_is_refused(target, cause):
    with pytest.raises(InputError, match=cause):
        measure(people(2), target=target)


def test_trees_detect_broken_ties_and_no_fresh_rows():
    fresh = [measure(people(seed))["detection"].value for seed in range(2, 8)]
    assert np.mean(fresh) == pytest.approx(0.5, abs=0.03)
    assert measure(people(2).apply(np.random.default_rng(0).permutation))["detection"].value > 0.9


def test_a_persons_rows_do_not_give_fresh_people_away():
    parts = [people(seed, 150).loc[np.repeat(range(150), 5)] for seed in range(3)]
    tables = dict(zip(["train", "holdout", "synthetic"], parts, strict=True))
    assert measure_quality(**tables, group="id")["detection"].value < 0.62


def test_damage_is_traced_to_its_column_pair_and_rule():
    def with_total(table):
        return table.assign(total=(table.cost + 10 * table.age).round(2))

    train, holdout, release = (with_total(people(seed, 800)) for seed in range(3))
    release = release.assign(bmi=release.bmi + 3, smoker=release.smoker[::-1].to_numpy())
    release.loc[:199, "total"] += 1
    quality = measure_quality(train=train, holdout=holdout, synthetic=release)
    assert quality.columns[0].columns == ["bmi"]
    assert any(set(pair.columns) == {"smoker", "cost"} for pair in quality.pairs)
    (formula,) = (rule for rule in quality.rules if rule.kind == "formula")
    assert (set(formula.columns), formula.value, formula.real) == (
        {"age", "cost", "total"},
        0.25,
        0,
    )


def test_interval_overlap_agrees_with_scipy():
    release = people(2).assign(cost=lambda t: t.cost + 3 * t.age)
    fits = [linregress(t.age, t.cost) for t in (people(0), release)]
    ends = np.array(
        [[fit.slope - 1.96 * fit.stderr, fit.slope + 1.96 * fit.stderr] for fit in fits]
    )
    expected = np.mean((ends[:, 1].min() - ends[:, 0].max()) / np.diff(ends))
    found = measure(release, ["age", "cost"], target="cost")["interval_overlap"].value
    assert 0 < found == pytest.approx(expected)


def test_only_the_page_that_is_marked_sensitive_shows_real_values(tmp_path):
    tables = {"train": people(0), "holdout": people(1), "synthetic": people(2)}
    plain, shapes = tmp_path / "plain.html", tmp_path / "shapes.html"
    options = "--html", plain, "--json", tmp_path / "plain.json", "--distributions", shapes
    assert run_cli("quality", *saved(tables, tmp_path), *options) == 0
    assert "middle" not in plain.read_text() + (tmp_path / "plain.json").read_text()
    assert "middle" in shapes.read_text()
    assert "SENSITIVE" in shapes.read_text()
    assert shapes.stat().st_mode & 0o077 == 0
