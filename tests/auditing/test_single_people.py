"""Hits on single people's extremes, kept ratios, and people whom no column names."""

import numpy as np
import pandas as pd
import pytest
from support import doubts, patients

from tableleak import Reading, audit, split
from tableleak.auditing.extremes import exposed_extremes
from tableleak.auditing.pool import Pool
from tableleak.schema import Kind
from tableleak.schema.features import make_feature
from tableleak.schema.load import load_table
from tableleak.schema.recurrence import unnamed_people

FEW = {"attacks": "dcr", "explain": False}


def three(rows=800, seed=0):
    return [patients(rows, [seed, number]).drop(columns="ward") for number in range(3)]


def singled(train, holdout, release):
    real = pd.concat([train, holdout], ignore_index=True)
    features = [make_feature(name, Kind.NUMBER, [real[name], release[name]], 1) for name in real]
    rows = np.arange(len(real))
    pool = Pool(rows, rows < len(train), rows)
    return exposed_extremes(features, pool, len(real) + np.arange(len(release)))


@pytest.mark.parametrize("has_holdout", [True, False])
def test_one_real_extreme_rules_out_a_pass(has_holdout):
    train, holdout, release = three()
    release.loc[7, "income"] = train["income"].max()
    result = audit(train=train, holdout=holdout if has_holdout else None, synthetic=release, **FEW)
    (finding,) = (f for f in result.findings if f.code == "extremes")
    assert (result.verdict, finding.columns, finding.estimate.value) == (
        "inconclusive",
        ["income"],
        1,
    )
    assert "value of 1 person" in result.page().partition("Signature")[0]


def test_the_richest_few_with_a_little_noise_are_found():
    (train, holdout, release), rng = three(), np.random.default_rng(0)
    for table in (train, holdout):
        table.loc[:4, "income"] = rng.lognormal(15, 1, 5).round(2)
    release[:5] = train[:5].assign(income=(train["income"][:5] * rng.normal(1, 0.01, 5)).round(2))
    assert singled(train, holdout, release).people >= 4


@pytest.mark.parametrize(
    "change",
    [
        lambda t: t,
        lambda t: t.assign(twice=(2 * t["income"] + t["age"]).round(2)),
        lambda t: t.assign(income=np.log(t["income"].round(-3) + 1).round(7)),
        lambda t: t.assign(income=t["income"].mask(t["age"] > 60, t["income"].round(-3))),
    ],
    ids=["plain", "tied columns", "a hidden grid", "round amounts"],
)
def test_fresh_rows_seldom_hit_an_extreme(change):
    found = [singled(*map(change, three(400, seed))).people for seed in range(40)]
    assert np.count_nonzero(found) <= 1


@pytest.mark.parametrize("power", [1, -1], ids=["ratio", "product"])
def test_a_kept_ratio_or_product_is_a_leak(power):
    (train, holdout, release), rng = three(), np.random.default_rng(0)
    for table in (train, holdout):
        table["debt"] = ((table["income"] / 3e4) ** power * rng.lognormal(9, 0.6, 800)).round(2)
    kept = rng.permutation(train["debt"] / train["income"] ** power)
    release["debt"] = (kept * release["income"] ** power).round(2)
    result = audit(train=train, holdout=holdout, synthetic=release, attacks="columns")
    assert (result.verdict, {*result.attacks["columns"].columns}) == ("leak", {"debt", "income"})


def visits(people, rows, seed):
    rng = np.random.default_rng(seed)
    own = people.sample(rows, replace=True, random_state=seed, ignore_index=True)
    return own.assign(pulse=rng.integers(55, 110, rows), cost=rng.lognormal(5, 1, rows).round(2))


def constants(seed):
    return patients(150, seed).assign(sex=np.random.default_rng(seed).choice(["f", "m"], 150))


def test_unnamed_people_on_both_sides_are_asked_about():
    roles = ("train", "holdout", "synthetic")
    given = {role: visits(constants(0), 600, n) for n, role in enumerate(roles)}
    result = audit(**given, **FEW)
    assert "unnamed people" in doubts(result)
    assert "--one-row-each" in " ".join(result.advice)
    settled = audit(**given, **FEW, reading=Reading(one_row_each=True))
    assert "unnamed people" not in doubts(settled)


def test_unnamed_people_are_split_counted_and_left_out_together():
    table = visits(constants(0), 1200, 0)
    train, holdout, _ = split(table, holdout=0.5, reference=0)
    assert not {*train["income"]} & {*holdout["income"]}
    by_row = split(table, holdout=0.5, reference=0, one_row_each=True)
    assert {*by_row.train["income"]} & {*by_row.holdout["income"]}
    honest = audit(train=train, holdout=holdout, synthetic=visits(constants(1), 600, 1), **FEW)
    assert honest.attacks["dcr"].members == train["income"].nunique()
    assert honest.verdict != "leak"
    assert not doubts(honest) & {"unnamed people", "drift"}
    assert (
        audit(train=train, holdout=holdout, synthetic=visits(train, 600, 1), **FEW).verdict
        == "leak"
    )
    refitted = audit(train=table, generator=visits, refits=4, **FEW)
    assert (refitted.verdict, refitted.refits.people) == ("leak", table["income"].nunique())


def test_people_are_found_whose_only_own_value_is_one_amount():
    rng = np.random.default_rng(0)
    people = constants(0).drop(columns="bmi").assign(height=rng.integers(150, 190, 150))
    found = unnamed_people(load_table(visits(people, 1200, 0)))
    assert "income" in found.columns
    assert found.person.max() + 1 == pytest.approx(150, abs=2)
