"""The model of plain columns as a whole: margins, the chain, the sieve and the pick."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tableleak.kernels.halving import halve
from tableleak.privacy import Gate, Guarantee
from tableleak.privacy.people import PrivateRows
from tableleak.redraw.model import (
    Aims,
    Scale,
    Sieve,
    fit_joint,
    fit_margins,
    fit_sieve,
    pick,
    pool_size,
)


def redrawn(rows, epsilon=8.0, seed=0, *, count=None, sieved=True, dates=(), is_sparing=False):
    rng, size = np.random.default_rng(seed), len(next(iter(rows.values())))
    scales = {x: Scale.LABEL if own.dtype == object else Scale.NUMBER for x, own in rows.items()}
    scales |= dict.fromkeys(dates, Scale.DATE)
    gate = Gate.over(rows, None, Guarantee.of(epsilon), rng)
    people = gate.counts(lambda own: np.zeros(len(own[min(own)]), int), 1, 0.01)[0]
    margins = fit_margins(gate.part(0.3), scales, people)
    joint = fit_joint(gate.part(0.35), margins, people, rng, Aims(is_sparing=is_sparing))
    pool = joint.propose(pool_size(min(people, 2 * size), len(rows)), rng)
    sieve = Sieve()
    if sieved:
        sieve = fit_sieve(
            gate.part(gate.left), margins, pool, people, rng, Aims(is_sparing=is_sparing)
        )
    places = pick(sieve.weights(pool), count or size, rng, pool, margins)
    return pd.DataFrame(
        {name: pd.Series(pool[name][places], dtype=rows[name].dtype) for name in rows}
    )


def trial(rng, size=1000):
    arm, age = rng.integers(3, size=size), rng.normal(60, 10, size).round()
    smokes = (rng.random(size) < 0.3) * 1.0
    outcome = 0.4 * (arm == 1) + 0.03 * age - 0.5 * smokes + rng.normal(size=size)
    arms = np.array(["control", "drug", "other"], object)[arm]
    return {"arm": arms, "age": age, "smokes": smokes, "outcome": outcome.round(2)}


def effects(table):
    inputs = [np.ones(len(table)), table["arm"] == "drug", table["age"], table["smokes"]]
    return np.linalg.lstsq(np.column_stack(inputs).astype(float), table["outcome"])[0][1:]


@pytest.mark.parametrize(("sieved", "is_sparing"), [(False, False), (True, False), (True, True)])
def test_effects_keep_their_size_on_average(sieved, is_sparing):
    ratios = []
    for seed in range(20):
        rows = trial(np.random.default_rng(seed))
        ratios.append(
            effects(redrawn(rows, seed=seed, sieved=sieved, is_sparing=is_sparing))
            / effects(pd.DataFrame(rows))
        )
    assert np.mean(ratios, axis=0) == pytest.approx(1, abs=0.1)


def test_a_small_table_hands_on_few_of_the_ties_that_chance_made():
    values = np.random.default_rng(0).normal(size=(16, 1000))
    values[9] += values[2] / 2
    rows, real = {f"c{k}": own for k, own in enumerate(values)}, np.corrcoef(values)
    is_chance = np.tril(np.abs(real) < 0.2)
    sparing, plain = (redrawn(rows, is_sparing=x).corr().to_numpy() for x in (True, False))
    slopes = [np.polyfit(real[is_chance], made[is_chance], 1)[0] for made in (sparing, plain)]
    assert slopes[0] < 0.55 and slopes[1] > 0.8
    assert sparing[9, 2] == pytest.approx(real[9, 2], abs=0.07)


def test_a_close_tie_stays_close():
    rng = np.random.default_rng(0)
    length = rng.normal(50, 10, 1500)
    rows = {"length": length.round(2), "width": (length + rng.normal(0, 1, 1500)).round(2)}
    made = redrawn(rows)
    assert np.quantile(abs(made.width - made.length), 0.5) == pytest.approx(0.67, abs=0.3)


def test_a_tie_without_any_correlation_is_found():
    rng = np.random.default_rng(0)
    a, b = rng.normal(size=(2, 2000))
    made = redrawn({"a": a, "b": b, "same": np.where(a * b > 0, "yes", "no").astype(object)})
    assert np.mean((made.a * made.b > 0) == (made.same == "yes")) > 0.85


def test_rows_that_coincide_count_as_often_as_they_occur():
    rng = np.random.default_rng(0)
    visits = np.where(rng.random(1000) < 0.4, 0, rng.geometric(0.25, 1000)) * 1.0
    made = redrawn({"visits": visits, "fees": (visits * rng.lognormal(4, 0.6, 1000)).round(2)})
    assert np.mean((made.visits == 0) & (made.fees == 0)) == pytest.approx(
        np.mean(visits == 0), abs=0.03
    )


def test_the_strong_ties_of_a_wide_table_are_found():
    rng = np.random.default_rng(0)
    values = rng.normal(size=(40, 2000))
    values[30] += 2 * values[7]
    made = redrawn({f"c{k}": own.round(2) for k, own in enumerate(values)})
    assert made.notna().all(axis=None) and made.c30.corr(made.c7) == pytest.approx(0.89, abs=0.1)


def test_a_seed_settles_the_table():
    rows = trial(np.random.default_rng(0), 400)
    assert redrawn(rows, seed=1).equals(redrawn(rows, seed=1))
    assert not redrawn(rows, seed=1).equals(redrawn(rows, seed=2))


ODD = st.lists(st.floats() | st.integers(-3, 12).map(float), min_size=1, max_size=5)


@pytest.mark.filterwarnings("error")
@settings(max_examples=40, deadline=None, derandomize=True)
@given(
    ODD, st.sampled_from([0, 1, 25, 300]), st.sampled_from([0.01, 1, 8, 1e5]), st.integers(0, 99)
)
def test_no_values_and_no_budget_make_it_fail(values, size, epsilon, seed):
    rng = np.random.default_rng(seed)
    with np.errstate(all="ignore"):
        spread = rng.choice(values, size) * rng.lognormal(size=size)
    rows = {
        "few": rng.choice(values, size),
        "many": spread,
        "date": rng.choice(values, size),
        "blank": np.full(size, np.nan),
        "label": rng.choice(np.array(["a", "b", None], object), size),
    }
    made = redrawn(rows, epsilon, seed, count=50, dates=["date"], is_sparing=seed % 2)
    assert len(made) == 50 and not np.isinf(made.drop(columns="label")).any(axis=None)


def test_every_query_reads_each_row_on_its_own(monkeypatch):
    """The guarantee needs it, and the gate cannot enforce it. So each query is put twice."""
    ask, asked = PrivateRows.ask, []

    def parts(answer):
        return (
            answer.values()
            if isinstance(answer, dict)
            else answer
            if isinstance(answer, tuple)
            else [answer]
        )

    def checked(self, query):
        answer, some = ask(self, query), np.arange(len(self.people))[::-7]
        again = query({name: own[some] for name, own in self.rows.items()})
        for whole, part in zip(parts(answer), parts(again), strict=True):
            if whole.dtype.kind == "f":
                np.testing.assert_allclose(whole[some], part, rtol=1e-3, atol=1e-3)
            else:
                assert np.array_equal(whole[some], part)
        asked.append(query)
        return answer

    monkeypatch.setattr(PrivateRows, "ask", checked)
    rng = np.random.default_rng(0)
    rows = trial(rng) | {
        "seen": 1.7e9 + 60.0 * rng.integers(500_000, size=1000),
        "paid": rng.choice([0, np.nan, 1], 1000) * rng.integers(1, 3000, 1000) * 100,
        "job": np.array([f"j{k}" for k in rng.zipf(1.5, 1000)], object),
    }
    redrawn(rows, dates=["seen"])
    assert len(asked) > 500


def test_a_row_is_picked_as_often_as_its_weight_says():
    rng, weights = np.random.default_rng(0), np.append([0, 1000.0], np.tile([1.0, 3.0], 100))
    pool = {"x": rng.normal(size=len(weights))}
    margins = fit_margins(Gate.over(pool, None, Guarantee.of(1e4), rng), {"x": Scale.NUMBER}, 202)
    picks = [pick(weights, 21, rng, pool, margins) for _ in range(300)]
    assert all(len(set(own)) == 21 for own in picks)
    shares = np.bincount(np.concatenate(picks), minlength=len(weights)) / 300
    assert list(shares[:2]) == [0, 1]
    assert (shares[2::2].mean(), shares[3::2].mean()) == pytest.approx((0.05, 0.15), abs=0.01)


def test_balanced_rows_stray_less_from_their_pool_than_random_ones():
    rng = np.random.default_rng(0)
    pool = trial(rng, 10_000)
    scales = dict.fromkeys(pool, Scale.NUMBER) | {"arm": Scale.LABEL}
    margins = fit_margins(Gate.over(pool, None, Guarantee.of(8), rng), scales, 10_000)
    table, weights = pd.DataFrame(pool), np.ones(10_000)

    def straying(*given):
        found = [effects(table.take(pick(weights, 500, rng, *given))) for _ in range(30)]
        return np.std(found, axis=0)

    assert (straying(pool, margins) < straying() / 2).all()


def test_halving_agrees_with_its_obvious_twin():
    rng = np.random.default_rng(0)
    features, ties = rng.integers(-1, 2, (200, 3)) * 1.0, rng.random(100) < 0.5
    surplus, expected = np.diag([3.0, -2, 0]), []
    found = halve(features, surplus.copy(), ties)
    for first, second, tie in zip(features[::2], features[1::2], ties, strict=True):
        gap = np.outer(first, first) - np.outer(second, second)
        lengths = np.square(surplus + gap).sum(), np.square(surplus - gap).sum()
        expected.append(tie if lengths[0] == lengths[1] else lengths[1] < lengths[0])
        surplus += -gap if expected[-1] else gap
    assert list(found) == expected
