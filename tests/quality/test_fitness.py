"""Quality names each way in which a release can mislead, and clears fresh real rows."""

import json

import numpy as np
import pandas as pd
import pytest
from support import run_cli, saved

from tableleak.quality import measure_quality
from tableleak.quality.comparison import QualityMeter
from tableleak.report.quality import findings
from tableleak.schema import load_table, load_tables

START, COX = pd.Timestamp("2020-01-01"), "Surv(days, event) ~ arm + age"


def trial(seed, rows=1000, effect=0.9, contrast=0.42):
    rng = np.random.default_rng(seed)
    entry, (is_treated, is_devout) = rng.integers(1000, size=rows), rng.random((2, rows)) < 0.5
    until = np.ceil(rng.exponential(700 * np.exp(effect * is_treated)))
    entered = START + pd.to_timedelta(entry, "D")
    return pd.DataFrame(
        {
            "key": [f"AB-{n}" for n in rng.choice(np.arange(10**5, 10**6), rows, replace=False)],
            "entered": entered,
            "days": np.minimum(until, 1300 - entry),
            "event": (until <= 1300 - entry) * 1,
            "arm": np.where(is_treated, "verum", "sham"),
            "age": rng.integers(40, 85, rows),
            "faith": np.where(is_devout, "devout", "secular"),
            "agrees": (rng.random(rows) < 0.1 + contrast * is_devout) * 1,
            "spent": rng.lognormal(4, 1, rows).round(2) * (rng.random(rows) > 0.4),
            "called": START
            + pd.to_timedelta(24 * rng.integers(300, size=rows) + rng.integers(9, 17, rows), "h"),
        }
    )


@pytest.fixture(scope="module")
def measure():
    tables = load_tables({"train": trial(0), "holdout": trial(1), "synthetic": trial(2)})
    meter = QualityMeter(tables, keep=[COX])
    return lambda release: meter.measure(load_table(release).frame)


def test_fresh_rows_are_fit_for_everything_and_every_measure_has_its_bounds(measure):
    for seed in (2, 3, 4):
        quality = measure(trial(seed))
        assert "not fit" not in quality.fitness
        assert set(quality.uses) == {"columns", "pairs", "kept", "regressions", "rules"}
        assert all(own.low <= own.value <= own.high and own.limit for own in quality.values())
    assert measure(trial(0))["effect_size"].value == pytest.approx(1)


def shifted(table, name, by):
    return table.assign(**{name: table[name] + by})


@pytest.mark.parametrize(
    ("release", "use", "words"),
    [
        (trial(2, effect=0.2), "kept", ["arm", "Surv"]),
        (trial(2, contrast=0.18), "regressions", ["'faith'", "'agrees'"]),
        (trial(2, 1700).query("spent > 0"), "columns", ["'spent'"]),
        (trial(2).assign(entered=trial(3).entered), "rules", ["'entered', 'days' (limit)"]),
        (shifted(trial(2), "called", pd.Timedelta("5h")), "columns", ["called (time of day)"]),
        (shifted(trial(2), "age", 900 * (np.arange(1000) < 8)), "columns", ["mean of 'age'"]),
        (trial(2, 8), "columns", ["would have to move"]),
        (shifted(trial(2), "key", "00"), "rules", ["'key' (form of identifiers)"]),
    ],
)
def test_a_planted_failure_is_named(measure, release, use, words):
    quality = measure(release)
    assert quality.uses[use].purpose in quality.fitness.partition("not fit")[2]
    assert any(all(word in line for word in words) for line in findings(quality))


def linear(rng, rows=400, slopes=(0.5, 0.3, 0.2, 0, 0, 0)):
    table = pd.DataFrame(rng.normal(size=(rows, len(slopes))), columns=[*"abcdef"])
    return table.assign(y=table @ slopes + rng.normal(size=rows))


def test_a_column_that_the_release_leaves_blank_is_named():
    train = linear(np.random.default_rng(0))
    quality = measure_quality(train=train, synthetic=train.assign(a=np.nan), keep="y ~ a + b")
    assert quality.uses["columns"].score == 0
    assert "'a'" in quality.uses["columns"].faults[0]
    assert quality.uses["kept"].score < 0.5


def test_effects_at_half_their_size_read_as_that():
    rng = np.random.default_rng(0)
    train, weak = linear(rng, 4000), linear(rng, 4000, (0.25, 0.15, 0.1, 0, 0, 0))
    quality = measure_quality(train=train, synthetic=weak, target="y")
    assert quality["effect_size"].low < 0.5 < quality["effect_size"].high < 0.65
    assert quality.uses["regressions"].score < 0.7


@pytest.mark.parametrize(("noise", "rows"), [(0.0, 4000), (0.1, 400)])
def test_widened_intervals_cover_the_truth(noise, rows):
    """A release has more rows than its source, or noise in its slopes. Half of them are null."""
    rng, truth, plain, widened = (
        np.random.default_rng(0),
        np.array([0.5, 0.3, 0.2, 0, 0, 0]),
        [],
        [],
    )
    for _ in range(25):
        train = linear(rng)
        slopes = np.linalg.lstsq(train[[*"abcdef"]], train.y)[0] + rng.normal(0, noise, 6)
        tables = load_tables({"train": train, "synthetic": linear(rng, rows, slopes)})
        (found,) = QualityMeter(tables, "y").regressions(tables["synthetic"].frame)
        scale = train.y.std() / train[[*"abcdef"]].std()
        off = np.array([(own.value, own.error) for own in found.effects]).T * scale.to_numpy()
        plain += [*(np.abs(off[0] - truth) < 1.96 * off[1])]
        widened += [*(np.abs(off[0] - truth) < 1.96 * found.widen * off[1])]
    assert np.mean(plain) < 0.7
    assert 0.9 < np.mean(widened) < 0.995


def test_a_small_holdout_does_not_flatter_the_release():
    rng = np.random.default_rng(0)
    train, unseen, release = (linear(rng, 1500) for _ in range(3))
    release["b"] = release.b.abs() * np.sign(release.a * rng.normal(1.2, 1, 1500))
    small, large = (
        QualityMeter(load_tables({"train": train, "holdout": own, "synthetic": release}))
        for own in (unseen[:200], unseen)
    )
    few, many = (own.test_models(release)["detection"].value for own in (small, large))
    assert few > many - 0.03 > 0.6


def test_fail_under_sets_the_exit_status_and_no_label_is_shown(tmp_path, capsys):
    tables = saved({"train": trial(0), "synthetic": trial(2, contrast=0)}, tmp_path)
    page, result = tmp_path / "quality.html", tmp_path / "quality.json"
    options = *tables, "--keep", COX, "--html", page, "--json", result
    assert run_cli("quality", *options, "--fail-under", "0.9") == 5
    assert "regressions in general" in capsys.readouterr().err
    assert json.loads(result.read_text())["uses"]["regressions"]["score"] < 0.9
    assert "arm [label 2 of 2]" in page.read_text()
    assert not any(word in page.read_text() + result.read_text() for word in ("verum", "sham"))
    assert run_cli("quality", *options, "--fail-under", "kept=0.9") == 0
    assert run_cli("quality", *tables, "--fail-under", "kept=0.9") == 5
    assert run_cli("quality", *tables, "--fail-under", "most") == 2
