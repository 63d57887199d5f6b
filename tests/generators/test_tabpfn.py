"""The adapter's own work, round a stand-in for TabPFN. These tests do not run TabPFN."""

import os
import sys
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest

torch = pytest.importorskip("torch")

from tableleak.errors import InputError  # noqa: E402
from tableleak.generators import make_generator  # noqa: E402


class Echo:
    """Gives back the rows that it was fitted on."""

    def __init__(self, classifier, regressor):
        self.versions, self.calls = [classifier, regressor], []

    def set_categorical_features(self, features):
        self.categorical = features

    def fit(self, rows):
        self.rows = rows

    def generate_synthetic_data(self, n_samples, t, n_permutations):
        self.calls.append((tuple(self.rows.shape), self.rows.dtype, t, n_permutations))
        return self.rows[:n_samples].nan_to_num()


@pytest.fixture(autouse=True)
def stand_in(monkeypatch):
    estimator = SimpleNamespace(create_default_for_version=lambda version, device: version)
    modules = {
        "tabpfn": SimpleNamespace(TabPFNClassifier=estimator, TabPFNRegressor=estimator),
        "tabpfn.constants": SimpleNamespace(ModelVersion=SimpleNamespace(V2="v2")),
        "tabpfn_extensions.unsupervised": SimpleNamespace(TabPFNUnsupervisedModel=Echo),
    }
    for name, module in modules.items():
        monkeypatch.setitem(sys.modules, name, module)
    monkeypatch.setenv("TABPFN_DISABLE_TELEMETRY", "0")
    monkeypatch.setenv("USE_TABPFN_LOCAL", "false")


def test_it_asks_for_v2_on_this_computer_without_telemetry():
    assert make_generator("tabpfn").model.versions == ["v2", "v2"]
    assert (
        os.environ["TABPFN_DISABLE_TELEMETRY"] == "1" and os.environ["USE_TABPFN_LOCAL"] == "true"
    )


def test_batches_of_200_go_without_constant_columns_and_come_back_whole():
    rng = np.random.default_rng(0)
    real = pd.DataFrame({"x": np.arange(400) / 4 - 9, "same": 7, "job": rng.choice([*"abc"], 400)})
    real["gap"] = np.where(rng.random(400) < 0.3, np.nan, rng.normal(size=400).round(2))
    generator = make_generator("tabpfn", plain=True).fit(real, seed=0)
    made = generator.sample(400, seed=0)
    assert generator.model.calls == [((200, 4), torch.float32, 1.0, 3)] * 2
    assert generator.model.categorical == [1, 3]
    pd.testing.assert_frame_equal(made.sort_values("x", ignore_index=True), real)
    assert len(generator.sample(450, seed=0)) == 450


def test_by_default_it_is_shown_no_real_row(people):
    made = make_generator("tabpfn").fit(people, seed=0).sample(120, seed=0)
    assert len(made.merge(people)) < 5


def test_without_tabpfn_the_error_says_what_to_install(monkeypatch):
    monkeypatch.setitem(sys.modules, "tabpfn", None)
    with pytest.raises(InputError, match=r"\.\[tabpfn\]"):
        make_generator("tabpfn")


def test_bad_options_are_named_together():
    with pytest.raises(InputError, match=r"(?s)batch_size takes.*permutations takes"):
        make_generator("tabpfn", batch_size=1, permutations="3")
