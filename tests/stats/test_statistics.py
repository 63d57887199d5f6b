import numpy as np
import pytest
from scipy.special import ndtr, ndtri
from sklearn.metrics import roc_auc_score, roc_curve

from tableleak.kernels.permute import subset_sums
from tableleak.stats.epsilon import epsilon_lower_bound
from tableleak.stats.permutation import adjusted_p_values, rank_weights, tail_weights
from tableleak.stats.roc import Roc


@pytest.mark.parametrize("levels", [1, 2, 7, 10**6])
def test_figures_equal_scikit_learn_with_ties(levels):
    rng = np.random.default_rng(levels)
    labels = rng.random(900) < 0.3
    scores = np.floor(levels * ndtr(rng.normal(size=900) + labels))
    roc, (fprs, tprs, _) = (
        Roc(scores[labels], scores[~labels]),
        roc_curve(labels, scores, drop_intermediate=False),
    )
    assert roc.auc().value == pytest.approx(roc_auc_score(labels, scores))
    for fpr in (0, 0.001, 0.01, 0.1):
        rate = roc.tpr(fpr)
        assert rate.value == pytest.approx(tprs[fprs <= fpr].max())
        assert rate.low <= rate.value <= rate.high
        assert rate.resolved == (fpr != 0.001)


@pytest.mark.parametrize(
    ("members", "others", "shift"), [(30, 30, 0), (800, 150, 1), (300, 900, 2.5)]
)
def test_intervals_cover(members, others, shift):
    rng, covered = np.random.default_rng(0), []
    for _ in range(400):
        roc = Roc(rng.normal(shift, 1, members), rng.normal(0, 1, others))
        truths = [(roc.auc(), ndtr(shift / 2**0.5))]
        truths += [(roc.tpr(fpr), ndtr(shift + ndtri(fpr))) for fpr in (0.01, 0.1)]
        covered.append([found.low <= truth <= found.high for found, truth in truths])
    assert np.mean(covered, axis=0).min() >= 0.925


def test_subsets_are_uniform():
    draws = subset_sums(2.0 ** np.arange(5)[:, None], 2, 20_000, np.random.default_rng(0))
    subsets, counts = np.unique(draws, return_counts=True)
    assert [int(subset).bit_count() for subset in subsets] == [2] * 10
    assert np.abs(counts - 2000).max() < 170


def statistics(scores):
    return np.column_stack([w for s in scores for w in (*rank_weights(s), tail_weights(s, 0.05))])


@pytest.mark.parametrize("members", [60, 100])
def test_false_alarms_over_many_statistics(members):
    rng, least = np.random.default_rng(members), []
    for _ in range(1000):
        scores = (rng.normal(size=120) + rng.normal(size=(5, 120))).round()
        least.append(adjusted_p_values(statistics(scores), np.arange(120) < members, rng).min())
    assert np.mean(np.array(least) <= 0.01) <= 0.02
    assert 0.02 <= np.mean(np.array(least) <= 0.05) <= 0.07


def test_a_rare_count_is_found_among_many_noisy_statistics():
    rng = np.random.default_rng(0)
    weights = np.column_stack([np.arange(2000) < 20, statistics(rng.normal(size=(13, 2000)))])
    p = adjusted_p_values(weights, np.arange(2000) < 1000, rng)
    assert p[0] <= 0.001 < p[1:].min()


@pytest.mark.parametrize("epsilon", [0, 1, 3])
def test_epsilon_stays_below_that_of_randomised_response(epsilon):
    rng, labels = np.random.default_rng(epsilon), np.arange(1000) < 500
    answers = labels ^ (rng.random((400, 1000)) < 1 / (1 + np.exp(epsilon)))
    bounds = np.array([epsilon_lower_bound([1.0 * a], labels, rng) for a in answers])
    assert np.mean(bounds > epsilon) <= 0.05
    assert bounds.mean() >= 0.6 * epsilon


def test_epsilon_of_a_perfect_attack_exceeds_4():
    rng, labels = np.random.default_rng(0), np.arange(1000) < 500
    for scores in (1.0 * labels, 3.0 * labels + rng.random(1000)):
        assert epsilon_lower_bound([rng.random(1000), scores], labels, rng) > 4
