import numba
import numpy as np
import pytest
from scipy.special import logsumexp
from scipy.stats import gaussian_kde

from tableleak.kernels.density import GaussianKde
from tableleak.kernels.forest import forest_probability
from tableleak.kernels.kdtree import build_tree
from tableleak.kernels.neighbours import count_within, nearest

SHAPES = [(1, 1, 1, 0), (70, 33, 3, 0), (200, 900, 2, 2), (130, 500, 0, 5), (65, 300, 40, 3)]


def points(rng, count, numbers, categories):
    """Halves and small codes: exact in single precision, and full of ties and duplicates."""
    columns = [rng.integers(-4, 5, (count, numbers)) / 2, rng.integers(0, 3, (count, categories))]
    return np.hstack(columns)


def slow_squares(queries, rows, categories):
    def one_hot(table):
        cut = table.shape[1] - categories
        return np.hstack([table[:, :cut], *(table[:, cut:] == code for code in range(3))])

    return ((one_hot(queries)[:, None] - one_hot(rows)) ** 2).sum(axis=2)


@pytest.mark.parametrize(("n", "m", "numbers", "categories"), SHAPES)
def test_neighbours_and_counts_equal_the_full_matrix(n, m, numbers, categories):
    rng = np.random.default_rng(n)
    queries, rows = points(rng, n, numbers, categories), points(rng, m, numbers, categories)
    squares = slow_squares(queries, rows, categories)
    for k in (1, 7, 50):
        distances, ids = nearest(queries, rows, k, categories)
        assert (ids == np.argsort(squares, axis=1, kind="stable")[:, :k]).all()
        assert np.allclose(distances**2, np.sort(squares, axis=1)[:, :k])
    for limit in (0, 2, np.median(squares)):
        counts = count_within(build_tree(queries, categories), build_tree(rows, categories), limit)
        assert (counts == (squares <= limit).sum(axis=1)).all()


@pytest.mark.parametrize("columns", [1, 4, 60])
def test_density_equals_scipy_far_into_the_tail(columns):
    rng = np.random.default_rng(columns)
    rows = rng.normal(size=(700, columns)) + rng.normal(size=(700, 1))
    queries = rng.normal(size=(150, columns)) * np.geomspace(0.1, 40, 150)[:, None]
    expected = gaussian_kde(rows.T, "silverman").logpdf(queries.T)
    assert expected.min() < -1000
    assert np.allclose(GaussianKde(rows).log_density(queries), expected, rtol=1e-5, atol=1e-4)


def test_density_of_constant_and_doubled_columns_is_finite():
    x = np.random.default_rng(0).normal(size=(90, 1))
    rows = np.hstack([x, 2 * x, 0 * x])
    kde = GaussianKde(rows)
    squares = ((kde.whiten(rows + 0.1)[:, None] - kde.whiten(rows)) ** 2).sum(axis=2)
    assert np.allclose(kde.log_kernel_sum(rows + 0.1), logsumexp(-squares / 2, axis=1), rtol=1e-4)


def test_forest_learns_numbers_and_categories_and_splits_ties_evenly():
    rng = np.random.default_rng(0)
    rows = np.column_stack([rng.normal(size=(2400, 3)), rng.integers(0, 6, 2400)])
    label = (rows[:, 0] > 0) ^ (rows[:, 3] == 2)
    known, truth = rows[400:], label[400:]
    guess = forest_probability(rows[:400], known[truth], known[~truth], 1, 50, 0)
    assert np.mean((guess > 0.5) == label[:400]) > 0.95
    same = np.ones((4, 2))
    assert forest_probability(same, same[:1], same[:3], 0, 8, 0).tolist() == [0.25] * 4


def test_threads_change_nothing(monkeypatch):
    queries, rows = np.random.default_rng(0).normal(size=(2, 900, 4))

    def run(threads):
        monkeypatch.setattr(numba.config, "NUMBA_NUM_THREADS", threads)
        forest = forest_probability(queries, rows[:400], rows[400:], 0, 12, 0)
        return np.c_[*nearest(queries, rows, 3), GaussianKde(rows).log_density(queries), forest]

    assert (run(1) == run(3)).all()
