import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from sklearn.decomposition import PCA
from sklearn.metrics import roc_auc_score

from tableleak.attacks import Evidence, GenLRA
from tableleak.attacks.ablations import FlowDomias, FlowGenLRA, pca, vae
from tableleak.attacks.encodings import ordinal

pytest.importorskip("torch")


def rows(count, seed, width=4):
    return pd.DataFrame(np.random.default_rng(seed).normal(size=(count, width)))


def leak(count, width=4, mixed=True):
    """Evidence whose first `count` candidates are copied in the release."""
    real = rows(3 * count, 0, width)
    if mixed:
        real = real.assign(kind=np.resize(["a", "b", None], len(real)), constant=1)
    train, holdout, reference = (real[i * count : (i + 1) * count] for i in range(3))
    pool = pd.concat([train, holdout])
    return Evidence.from_tables(candidates=pool, synthetic=train, reference=reference)


def test_pca_agrees_with_scikit_learn():
    real = rows(200, 1, 3)
    real = real.assign(sum=real[0] + real[1], difference=real[1] - real[2])
    evidence = Evidence.from_tables(
        candidates=real[:50], synthetic=real[50:120], reference=real[120:]
    )
    plain = ordinal(evidence)
    expected = PCA(0.95).fit(np.vstack(plain[1:])).transform(plain.candidates)
    assert expected.shape[1] == 3
    np.testing.assert_allclose(np.abs(pca(evidence).candidates), np.abs(expected), atol=1e-4)


@pytest.mark.parametrize("encoding", [pca, vae])
def test_gen_lra_finds_copies_through_each_encoding(encoding):
    scores = GenLRA(k=1, bandwidth=0.3, encoding=encoding).score(leak(80))
    assert roc_auc_score(np.arange(160) < 80, scores) > 0.75


def test_the_vae_repeats_and_keeps_neighbours_near():
    first, again = leak(60, mixed=False), leak(60, mixed=False)
    np.testing.assert_array_equal(vae(first).candidates, vae(again).candidates)
    gaps = [np.linalg.norm(np.diff(e(first).candidates, axis=0), axis=1) for e in (vae, ordinal)]
    assert np.corrcoef(gaps)[0, 1] > 0.9


def test_the_flow_is_a_density_and_learns_a_curve():
    from tableleak.attacks.flow import Flow

    x, noise = rows(600, 2, 2).to_numpy().T
    data = np.column_stack([x, (x**2 - 1 + 0.3 * noise) / 1.45])
    flow = Flow(data[:400], flows=2, layers=2, hidden=6, steps=120, seed=0)
    axis = np.arange(-12, 12, 0.06)
    mesh = np.stack(np.meshgrid(axis, axis), axis=-1).reshape(-1, 2)
    logs = flow.log_density(np.vstack([data[400:], mesh]))
    assert np.exp(logs[200:]).sum() * 0.06**2 == pytest.approx(1, abs=0.02)
    assert logs[:200].mean() > -np.log(2 * np.pi * np.e) + 0.7  # well above the best normal


def test_flows_trained_side_by_side_equal_flows_trained_one_by_one():
    from tableleak.attacks.flow import Flow

    data = rows(60, 3, 3).to_numpy()
    flow = Flow(data[:40], flows=2, layers=1, hidden=3, steps=15, seed=0)
    extras, points = data[40:43], data[45:].reshape(3, 5, 3)
    together = flow.log_density_with(extras, points)
    known = flow.rows
    for extra, near, found in zip(extras, points, together, strict=True):
        flow.rows = known.new_tensor(np.vstack([data[:40], extra]))
        np.testing.assert_allclose(found, flow.log_density(near), atol=2e-3)


@pytest.mark.parametrize("attack", [FlowGenLRA(k=1, steps=30), FlowDomias(steps=60)])
def test_flow_attacks_score_rows_like_the_release_higher(attack):
    near, far = rows(60, 4, 2) * 0.3 + 1.5, rows(80, 5, 2)
    evidence = Evidence.from_tables(
        candidates=pd.concat([near[:15], far[:15]]), synthetic=near[15:], reference=far[15:]
    )
    assert roc_auc_score(np.arange(30) < 15, attack.score(evidence)) > 0.9


def test_torch_is_not_imported_until_it_is_needed():
    code = "import sys, tableleak.experiments; sys.exit('torch' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0
