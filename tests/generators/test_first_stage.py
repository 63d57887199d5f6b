"""Private training that starts on redrawn rows, and where its guarantee is stated."""

import numpy as np
import pandas as pd
import pytest

pytest.importorskip("torch")

from opacus.accountants.analysis.rdp import compute_rdp, get_privacy_spent
from support import patients

import tableleak
from tableleak import InputError
from tableleak.experiments.grid import Choice
from tableleak.experiments.plan import Draw
from tableleak.experiments.protocols import deal
from tableleak.experiments.releases import draw_releases
from tableleak.generators import first_stage, make_generator
from tableleak.generators.language import LanguageGenerator
from tableleak.generators.private import PrivateTrainer, plan_budget, redraw_guarantee
from tableleak.generators.redrawn import RedrawGenerator
from tableleak.generators.settings import LanguageSettings
from tableleak.schema import load_table

QUICK = {"layers": 1, "width": 16, "epochs": 1, "epsilon": 8, "device": "cpu"}
COLUMNS = {
    "low": {"kind": "number", "low": 0, "high": 9},
    "high": {"kind": "number", "low": 0, "high": 9},
    "tag": {"kind": "text", "length": 1, "alphabet": "ab"},
}
SCHEMA = {"format": 2, "public": True, "rows": 200, "columns": COLUMNS}
REAL = pd.DataFrame({"low": [2, 3, 4, 5] * 50, "high": [3, 7, 4, 6] * 50, "tag": "a"})


@pytest.fixture(autouse=True)
def short_first_stage(monkeypatch):
    monkeypatch.setattr(first_stage, "_REDRAWN_ROWS", 3_000)


@pytest.fixture
def trained_on(monkeypatch):
    """The cells that DP-SGD is given."""
    seen, run = [], PrivateTrainer.run

    def spy(trainer, *arguments):
        seen.append(trainer.draw(None))
        run(trainer, *arguments)

    monkeypatch.setattr(PrivateTrainer, "run", spy)
    return seen


def test_it_needs_no_schema_keeps_an_effect_and_shows_nobodys_own_values(trained_on):
    rng = np.random.default_rng(0)
    arm = rng.choice(["drug", "none"], 1_000)
    cured = rng.random(1_000) < np.where(arm == "drug", 0.8, 0.2)
    real = pd.DataFrame({"arm": arm, "cured": cured, "age": rng.integers(20, 60, 1_000)})
    real.loc[0, ["arm", "age"]] = "Ann's own", 777
    generator = make_generator(**QUICK).fit(real, seed=0)
    made = generator.sample(2_000, seed=0)
    shares = made.groupby("arm")["cured"].mean()
    assert shares["drug"] - shares["none"] > 0.45 and made["age"].max() < 100
    assert "Ann" not in repr(generator.domain) and generator.domain.rows != 1_000
    assert len(trained_on[0]) == 1_000 and set(trained_on[0]["arm"]) == {"drug", "none"}
    told = " ".join(generator.scope.sentences(generator.budget, 2_000))
    assert all(part in told for part in ("epsilon 8", "(one row)", "without noise", "a seed"))


def test_a_person_gives_one_row_to_the_second_stage(trained_on):
    real = patients(600, 0)[["age"]].assign(who=np.arange(600) // 3)
    generator = make_generator(**QUICK, group="who").fit(real, seed=0)
    assert len(trained_on[0]) == 200 and generator.budget["sample_rate"] == 1 / 2
    assert "'who'" in " ".join(generator.scope.sentences(generator.budget, 1))
    for ignoring in (
        {"reading": tableleak.Reading(ignore=["who"])},
        {"schema": {"format": 2, "columns": {"who": {"ignore": True}}}},
    ):
        with pytest.raises(InputError, match="ignore"):
            make_generator(**QUICK, group="who", **ignoring).fit(real)


def test_a_backbone_learns_redrawn_rows_first_too(backbones, monkeypatch):
    monkeypatch.setattr(first_stage, "_BACKBONES_ROWS", 200)
    options = {"backbone": backbones["gpt2"], "epochs": 1, "learning_rate": 0.01}
    real = pd.DataFrame({"age": [3, 4] * 100, "job": "clerk"})
    generator = make_generator("text", **options, epsilon=8).fit(real, seed=0)
    assert generator.sample(10, seed=0)["age"].isin([3, 4]).all() and generator.budget["redraw_rho"]


def test_a_public_schema_keeps_its_domain_and_gets_its_rules_kept():
    schema = SCHEMA | {"rules": ["low <= high"]}
    with pytest.raises(InputError, match="keeps no rules"):
        make_generator(**QUICK, schema=schema)
    with pytest.raises(InputError, match="public = true"):  # or its ranges would go unused
        make_generator(**QUICK, schema=SCHEMA | {"public": False})
    generator = make_generator(**QUICK, schema=schema, pretrain="redraw").fit(REAL, seed=0)
    made = generator.sample(300, seed=0)
    assert (made["low"] <= made["high"]).all() and made["low"].between(2, 5).mean() > 0.9
    assert set(made["tag"]) == {"a", "b"} and generator.budget["redraw_rho"] > 0
    assert "without noise" not in " ".join(generator.scope.sentences(generator.budget, 300))


@pytest.mark.parametrize("epsilon", [0.3, 1, 8, 50])
def test_both_stages_together_keep_to_the_budget(epsilon):
    settings = LanguageSettings(epsilon=epsilon, epochs=10, batch_size=128, pretrain="redraw")
    budget, first = plan_budget(settings, 3_000), redraw_guarantee(settings)
    orders = np.array([1.25, 1.5, 1.75, 2.5, 3.5, *range(2, 130)])
    second = compute_rdp(
        q=budget.sample_rate, noise_multiplier=budget.noise, steps=budget.steps, orders=orders
    )
    delta = budget.delta - first.threshold_delta
    spent, _ = get_privacy_spent(orders=orders, rdp=second + first.rho * orders, delta=delta)
    assert 0.95 * epsilon < spent <= epsilon == budget.epsilon


def test_no_guarantee_is_stated_for_a_table_that_was_read_as_a_whole():
    generator = make_generator(**QUICK, schema=SCHEMA)
    assert generator.fit(REAL).budget and generator.fit(load_table(REAL)).budget is None


def test_a_grids_seed_does_not_key_private_training(monkeypatch, tmp_path):
    seeds = []
    monkeypatch.setattr(LanguageGenerator, "fit", lambda _, train, seed: seeds.append(seed))
    sample = deal(load_table(REAL), "low", "equal", None, 0)
    for options in ({"epsilon": 8, "schema": SCHEMA}, {}):
        draw_releases(Choice("g", "digits", options), tmp_path, sample, 0, {"k": Draw("k", 9, {})})
    assert seeds[0] is None and seeds[1] is not None


def test_the_release_that_protect_makes_has_a_seed_that_cannot_be_guessed(monkeypatch):
    seeds, real = [], patients(200, 0)

    def fit(generator, train, *, seed):
        seeds.append(seed)
        if len(train) == len(real):
            raise InputError("That is the release.")
        return generator

    monkeypatch.setattr(RedrawGenerator, "fit", fit)
    monkeypatch.setattr(RedrawGenerator, "sample", lambda _, rows, seed: patients(rows, seed))
    with pytest.raises(InputError, match="That is the release"):
        tableleak.protect(train=real, generator="redraw", refits=4)
    assert seeds[-1] > 2**80
