"""Inputs on which audits are apt to go wrong without a word."""

import csv
import tracemalloc
from decimal import Decimal

import numpy as np
import pandas as pd
import pytest
from support import clinic, figures, honest, run_cli, saved, with_copies

from tableleak import InputError, Reading, audit, split


def each(tables, change):
    return {role: change(table) for role, table in tables.items()}


def use(result, name):
    return next(column.use for column in result.columns if column.name == name)


def all_ran(result):
    return {attack.status for attack in result.attacks.values()} == {"ran"}


def test_one_coding_for_all_tables():
    tables = with_copies(honest(), 0.1)
    tables["synthetic"] = tables["synthetic"].replace({"surgery": "dental"})
    renamed = each(tables, lambda t: t.replace({"general": "z", "dental": "a", "male": "b"}))
    result = audit(**tables)
    assert all_ran(result)
    assert figures(result) == figures(audit(**renamed))


def test_blanks_everywhere():
    rng = np.random.default_rng(0)
    tables = each(honest(), lambda t: t.mask(rng.random(t.shape) < 0.3).assign(empty=np.nan))
    result = audit(**with_copies(tables, 0.2))
    assert all_ran(result)
    assert (result.attacks["dcr"].members, result.attacks["dcr"].others) == (400, 400)
    assert result.copies["exact"].train_matched >= 80
    assert "blank" in use(result, "empty")


def test_constant_doubled_and_category_only_columns():
    assert all_ran(audit(**each(honest(), lambda t: t.assign(one=1, twice=2 * t["bmi"]))))
    assert all_ran(audit(**each(honest(), lambda t: t[["sex", "ward", "smoker"]])))


@pytest.mark.parametrize("role", ["train", "holdout", "synthetic"])
def test_dtypes_change_nothing(role):
    tables = each(with_copies(honest(), 0.1), lambda t: t.assign(smoker=t["smoker"] == "yes"))
    expected = audit(**tables)
    assert {column.use for column in expected.columns} == {"used"}
    for dtypes in (
        {"age": float, "days_in_care": str, "smoker": int, "sex": "category", "bmi": "float32"},
        {
            "age": "int32",
            "days_in_care": "category",
            "smoker": str,
            "ward": object,
            "cost": "string",
        },
    ):
        assert figures(audit(**tables | {role: tables[role].astype(dtypes)})) == figures(expected)
    widened = tables[role].astype({"bmi": "float32"}).astype({"bmi": float})
    assert figures(audit(**tables | {role: widened})) == figures(expected)


@pytest.mark.parametrize("role", ["train", "synthetic"])
def test_order_and_case_change_nothing(role):
    tables = with_copies(honest(), 0.1)
    changed = tables[role].replace({"male": "Male "}).rename(columns=str.upper).iloc[:, ::-1]
    assert figures(audit(**tables | {role: changed})) == figures(audit(**tables))


def test_dates_as_text_give_the_same_result_or_a_question():
    rng, start = np.random.default_rng(0), pd.Timestamp("2024-01-01")
    tables = each(
        honest(), lambda t: t.assign(seen=start + pd.to_timedelta(rng.integers(0, 300, 400), "D"))
    )
    tables = with_copies(tables, 0.1)

    def as_text(tables):
        release = tables["synthetic"]
        return tables | {"synthetic": release.assign(seen=release["seen"].dt.strftime("%d/%m/%Y"))}

    assert figures(audit(**as_text(tables))) == figures(audit(**tables))
    early = each(tables, lambda t: t[t["seen"].dt.day <= 12])
    with pytest.raises(InputError, match=r"'seen' of the synthetic table, day and month"):
        audit(**as_text(early))
    assert figures(audit(**as_text(early), reading=Reading(dates="dmy"))) == figures(audit(**early))


@pytest.mark.parametrize("shared", [1200, 1500])
def test_an_overlapping_holdout_never_passes(shared):
    tables = honest(1500)
    tables["holdout"] = pd.concat([tables["train"][:shared], tables["holdout"][shared:]])
    result = audit(**tables)
    assert result.verdict == "inconclusive"
    assert "overlaps" in result.reasons[0]
    assert audit(**with_copies(tables, 0.3)).verdict == "leak"


def test_natural_duplicates_are_no_fault():
    rows = clinic(3000, 0).sample(6000, replace=True, random_state=0)
    result = audit(train=rows[:2000], holdout=rows[2000:4000], synthetic=rows[4000:])
    assert result.copies["exact"].holdout_matched > 300
    assert result.verdict == "pass"


@pytest.mark.parametrize(
    "columns", [["systolic"], ["cost"], ["age", "bmi", "systolic", "glucose", "creatinine", "cost"]]
)
def test_drift_is_named_and_is_no_leak_but_hides_none(columns):
    tables = honest(1500)
    tables["holdout"][columns] = tables["holdout"][columns] * 1.15
    result = audit(**tables)
    assert result.verdict == "inconclusive"
    assert "drifted" in result.reasons[0]
    assert repr(columns[0]) in result.reasons[0]
    assert audit(**with_copies(tables, 0.1)).verdict == "leak"


def test_drift_in_the_few_cells_that_are_not_zero():
    rng = np.random.default_rng(0)
    amounts = rng.integers(100, 9000, 25)
    tables = each(
        honest(1500), lambda t: t.assign(gain=rng.choice(amounts, 1500) * (rng.random(1500) < 0.07))
    )
    tables["holdout"]["gain"] = (tables["holdout"]["gain"] * 1.15).round()
    assert "drifted from the training table in column 'gain'" in audit(**tables).reasons[0]


def test_a_small_holdout_shows_copies():
    tables = with_copies(honest(1000), 0.1)
    result = audit(**tables | {"holdout": tables["holdout"][:250]})
    assert result.verdict == "leak"
    assert result.copies["exact"].train_rate.value == pytest.approx(0.1)


def test_twenty_rows_are_too_few_and_the_result_says_how_many_it_takes():
    result = audit(**honest(20))
    assert result.verdict == "inconclusive"
    assert 500 < result.rows_needed < 3000
    assert f"{result.rows_needed:,}" in result.reasons[0]


def test_copies_with_a_far_cell():
    tables = with_copies(honest(1000), 0.05)
    for row, column in enumerate(["age", "bmi", "systolic", "creatinine", "cost"] * 10):
        tables["synthetic"].loc[row, column] = 10**6
    result = audit(**tables)
    assert result.verdict == "leak"
    assert (result.copies["exact"].train_matched, result.copies["near"].train_matched) == (0, 50)


def test_near_copies_in_a_hundred_columns():
    train, holdout, noise = map(pd.DataFrame, np.random.default_rng(0).normal(size=(3, 300, 100)))
    result = audit(
        train=train, holdout=holdout, synthetic=train + noise / 10, attacks="gen-lra,domias"
    )
    assert min(attack.auc.value for attack in result.attacks.values()) > 0.95


def test_fifty_thousand_codes_stay_sparse():
    rng = np.random.default_rng(0)
    tables = each(honest(25_000), lambda t: t[["age"]].assign(code=rng.integers(0, 70_000, len(t))))
    tables = each(tables, lambda t: t.assign(code="c" + t["code"].astype(str)))
    tables["synthetic"] = tables["synthetic"][:500]
    audit(**honest(30))
    tracemalloc.start()
    result = audit(**tables, reading=Reading({"code": "category"}), max_rows=10_000)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert all_ran(result)
    assert peak < 200e6


def test_awkward_numbers_stay_distinct():
    big = 1234567890123456789
    values = ["-0.5", "-0.25", "0.5", "0.002", "0.003", big, big + 1, "12.34", "43.21"]
    table = pd.DataFrame({"x": [Decimal(value) for value in values]})
    result = audit(train=table, holdout=table + 1000, synthetic=table[1::2], attacks="levatt")
    assert result.scores["copy"].eq("exact").tolist() == [False, True] * 4 + [False]
    assert (result.scores["levatt"] == 0).tolist() == [False, True] * 4 + [False]


def test_hostile_text_stays_text(tmp_path, capsys):
    names = {"sex": '<script>alert("x")</script>', "ward": "=1+1", "age": "[red]a\nb\x1b[2J"}
    cells = {"male": "<img src=x>", "general": "=2+2", "surgery": 'a "b"\nc'}
    tables = each(with_copies(honest(), 0.5), lambda t: t.replace(cells).rename(columns=names))
    options = [*saved(tables, tmp_path), "--html", tmp_path / "r.html", "--show-labels"]
    assert run_cli("audit", *options, "--ignore", names["age"]) == 3
    page, shown = (tmp_path / "r.html").read_text(), capsys.readouterr().out
    assert "&lt;script&gt;" in page and "<script" not in page and "<img" not in page
    assert "[red]" in shown and "\x1b" not in shown
    assert run_cli("split", tmp_path / "train.csv", "--out", tmp_path / "parts") == 0
    with (tmp_path / "parts/train.csv").open(newline="") as file:
        written = {cell for row in csv.reader(file) for cell in row}
    assert {"=1+1", "=2+2", cells["surgery"]} <= written


def people(count, seed, first=0):
    """Five visits each, alike in all but the cost."""
    rows = (
        clinic(count, seed).assign(person=np.arange(count) + first).loc[np.arange(count).repeat(5)]
    )
    return rows.assign(cost=clinic(5 * count, [seed, 1])["cost"].to_numpy())


def test_people_are_split_scored_and_permuted_together():
    verdicts = []
    for seed in range(25):
        train, holdout, _ = split(people(160, seed), holdout=0.5, reference=0, group="person")
        assert not set(train["person"]) & set(holdout["person"])
        # One attack on distances, one that links and one that learns from folds of people.
        options = {"group": "person", "attacks": "dcr,near-lr,columns", "explain": False}
        result = audit(train=train, holdout=holdout, synthetic=people(80, 99 + seed), **options)
        verdicts.append(result.verdict)
    assert verdicts.count("leak") <= 1
    assert result.attacks["dcr"].members == train["person"].nunique()
    copied = train.drop(columns="person")
    assert audit(train=train, holdout=holdout, synthetic=copied, group="person").verdict == "leak"


@pytest.mark.parametrize("group", [None, "patient_id"])
def test_people_on_both_sides_never_pass(group):
    rows = people(1000, 0, 10**6).rename(columns={"person": "patient_id"})
    train, holdout, _ = split(rows, holdout=0.5, reference=0)
    result = audit(
        train=train,
        holdout=holdout,
        synthetic=clinic(500, 5).assign(patient_id=range(500)),
        group=group,
    )
    assert result.verdict == "inconclusive"
    assert "people" in result.reasons[0]


def test_without_a_holdout_only_copies_are_counted():
    tables = honest(1000) | {"holdout": None}
    result = audit(**tables)
    assert result.verdict == "inconclusive"
    assert "tableleak split" in result.advice[0]
    assert audit(**with_copies(tables, 0.05)).verdict == "leak"


def test_without_a_holdout_a_full_grid_is_no_leak():
    grid = pd.DataFrame(np.indices([4] * 5).reshape(5, -1).T)
    train, release = grid.sample(600, random_state=0), grid.sample(600, random_state=1)
    assert audit(train=train, synthetic=release).verdict == "inconclusive"
