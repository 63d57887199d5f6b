"""Leaks that an average over whole rows hides: in few columns, in few people, or in disguise."""

import numpy as np
import pandas as pd
import pytest
from support import clinic, honest, run_cli, saved

from tableleak import InputError, Tolerance, audit, protect, score
from tableleak.attacks import Columns, Evidence, Learned
from tableleak.attacks.learning import FOLDS, Folds

MEASURES = ["bmi", "systolic", "creatinine", "cost"]


@pytest.fixture(scope="module")
def tables():
    return honest(2000)


def made(draw, seed=0):
    rng = np.random.default_rng(seed)
    return {role: pd.DataFrame(draw(rng)).add_prefix("x") for role in honest(1)}


def released(tables, *parts, **options):
    release = pd.concat(parts).sample(frac=1, random_state=0).reset_index(drop=True)
    return audit(**tables | {"synthetic": release}, explain=False, **options)


def past(result, code):
    return [f for f in result.findings if f.code == code and f.standing == "past"]


def noisy(rows, size):
    noise = np.random.default_rng(0).normal(0, size, (len(rows), len(MEASURES)))
    return rows.assign(**(rows[MEASURES] + noise * clinic(999, 0)[MEASURES].std().values).round(3))


def test_a_few_answers_among_many_are_found_and_named():
    tables = made(lambda rng: rng.integers(5, size=(1200, 40)))
    kept = tables["train"].iloc[:, 3:9]
    result = released(tables, tables["synthetic"].assign(**kept)[:1100])
    assert result.attacks["columns"].auc.value > 0.9
    assert result.attacks["learned"].auc.value > 0.9
    assert set(result.attacks["columns"].columns) == set(kept)
    assert result.verdict == "leak"
    assert "'x3'" in result.reasons[-1]


def test_a_few_noisy_columns_on_another_scale_are_found():
    tables = made(lambda rng: rng.normal(size=(1200, 25)).round(3))
    blurred = tables["train"].iloc[:, :3] + np.random.default_rng(1).normal(0, 0.02, (1200, 3))
    result = released(tables, tables["synthetic"].assign(**np.sinh(blurred).round(3)))
    assert past(result, "auc")
    assert {"x0", "x1", "x2"} <= set(result.attacks["columns"].columns)


def test_a_total_that_was_dealt_out_anew_is_found():
    tables = made(lambda rng: rng.lognormal(7, 0.5, (1000, 4)).round(2))
    rest = tables["train"].sum(axis=1) - tables["synthetic"].iloc[:, 1:].sum(axis=1)
    result = released(tables, tables["synthetic"].assign(x0=rest.round(2)), attacks="columns")
    assert past(result, "auc")
    assert set(result.attacks["columns"].columns) == {"x0", "x1", "x2", "x3"}


def test_shifted_dates_that_keep_each_stay_are_found():
    def stays(rng):
        start = pd.Timestamp("2020-01-01") + pd.to_timedelta(rng.integers(10**8, size=1000), "s")
        end = start + pd.to_timedelta(rng.integers(10**6, size=1000), "s")
        return {"in": start, "age": rng.integers(20, 90, 1000), "out": end}

    tables = made(stays)
    release = tables["synthetic"]
    release["xout"] = release["xin"] + (tables["train"]["xout"] - tables["train"]["xin"])
    result = released(tables, release, attacks="columns")
    assert past(result, "auc")
    assert set(result.attacks["columns"].columns) == {"xin", "xout"}


def test_flags_that_were_passed_through_are_found():
    tables = made(lambda rng: rng.integers(2, size=(1000, 120)))
    kept = tables["train"].iloc[:, 50:61]
    result = released(tables, tables["synthetic"].assign(**kept), attacks="dcr")
    assert set(past(result, "kept columns")[0].columns) == set(kept)


def test_a_release_with_the_training_tables_class_counts_passes(tables):
    result = released(
        tables, tables["synthetic"].assign(ward=tables["train"]["ward"]), attacks="dcr"
    )
    assert result.verdict == "pass"


def test_a_few_people_in_a_few_columns_are_found():
    tables = made(lambda rng: rng.normal(size=(1500, 40)).round(2))
    release = tables["synthetic"].copy()
    release.iloc[:28, :5] = tables["train"].iloc[:28, :5]
    (found,) = past(released(tables, release, attacks="rare-values"), "tail")
    assert found.accused.members >= 25 > 3 > found.accused.others
    assert found.columns == [f"x{n}" for n in range(5)]


@pytest.mark.parametrize("change", [lambda x: 1.3 * x, np.log, lambda x: x**2 + 50])
def test_a_rising_change_of_scale_hides_nothing(change):
    tables = made(lambda rng: rng.lognormal(3, 0.5, (600, 6)).round(3))
    result = released(tables, change(tables["train"]).round(4), attacks="rank-lr")
    assert result.verdict == "leak"
    assert result.attacks["rank-lr"].auc.value > 0.95


@pytest.mark.parametrize("change", [lambda x: 1.3 * x, lambda x: x + 4.56, lambda x: 1.2 * x - 9])
def test_one_resampled_column_in_another_unit_is_found(change):
    tables = made(lambda rng: rng.lognormal(5, 0.5, (1000, 3)).round(3))
    drawn = np.random.default_rng(0).choice(tables["train"]["x1"], 1000)
    result = released(
        tables, tables["synthetic"].assign(x1=change(drawn).round(3)), attacks="columns"
    )
    assert result.attacks["columns"].auc.value > 0.7
    assert result.attacks["columns"].columns == ["x1"]


def test_exchanged_labels_hide_nothing():
    tables = made(lambda rng: rng.choice([*"abc"], (600, 14), p=[0.6, 0.3, 0.1]))
    exchanged = tables["train"].map({"a": "c", "b": "a", "c": "b"}.get)
    assert released(tables, exchanged, attacks="rank-lr").verdict == "leak"


def test_rows_between_neighbours_give_their_ends_away():
    tables = made(lambda rng: rng.normal(size=(600, 4)).round(4))
    rows, rng = tables["train"].to_numpy(), np.random.default_rng(0)
    near = np.linalg.norm(rows[:, None] - rows, axis=2).argsort(axis=1)
    other, share = (
        rows[near[np.arange(600), rng.integers(1, 4, 600)]],
        rng.uniform(0.3, 0.7, (600, 1)),
    )
    between = pd.DataFrame(share * rows + (1 - share) * other).add_prefix("x").round(4)
    attacks = released(tables, between, attacks="lines,dcr").attacks
    assert attacks["lines"].auc.value > 0.95 > attacks["dcr"].auc.value


@pytest.fixture(scope="module")
def with_a_rare_class(tables):
    rng = np.random.default_rng(0)
    tables = {role: t.assign(disease=rng.random(2000) < 0.012) for role, t in tables.items()}
    tables = {
        role: t.replace({"disease": {True: "rare", False: "no"}}) for role, t in tables.items()
    }
    train, fresh = tables["train"], tables["synthetic"]
    parts = fresh[fresh["disease"] == "no"], noisy(train[train["disease"] == "rare"], 0.3)
    return tables | {
        "synthetic": pd.concat(parts).sample(frac=1, random_state=0, ignore_index=True)
    }


def test_a_rare_class_counts_and_is_named_only_on_request(with_a_rare_class):
    quiet = audit(**with_a_rare_class, explain=False)
    assert quiet.verdict == "leak"
    assert past(quiet, "group")[0].columns == ["disease"]
    assert "'rare'" not in str(quiet) + str(quiet.to_dict())
    told = audit(**with_a_rare_class, show_labels=True)
    assert "the group 'rare' of column 'disease'" in " ".join(told.reasons)
    assert told.findings[:5] == quiet.findings[:5]


def test_a_repair_does_not_hand_a_leaking_group_back_unchanged(with_a_rare_class):
    assert protect(**with_a_rare_class, attacks="near-lr", seed=0).outcome != "unchanged"


def test_outliers_count():
    tables = made(lambda rng: rng.standard_t(2, (1500, 6)).round(3))
    far = tables["train"].loc[tables["train"].abs().max(axis=1).nlargest(30).index]
    blurred = far + np.random.default_rng(0).normal(0, 1, far.shape).round(3)
    result = released(tables, tables["synthetic"], blurred, attacks="near-lr")
    assert any("most unusual" in finding.group for finding in past(result, "group"))


def test_a_named_group_counts(tables, tmp_path, capsys):
    def inside(table):
        return (table["age"] >= 66) & (table["ward"] == "surgery") & (table["sex"] == "male")

    train, fresh = tables["train"], tables["synthetic"]
    release = pd.concat([fresh[~inside(fresh)], noisy(train[inside(train)], 0.4)])
    options = saved(tables | {"synthetic": release.sample(frac=1, random_state=0)}, tmp_path)
    name = "age >= 66 & Ward = Surgery & sex != female"
    assert run_cli("audit", *options, "--attacks", "near-lr", "--subgroup", name) == 3
    assert name in " ".join(capsys.readouterr().out.split())


@pytest.mark.parametrize("name", ["age", "age > old", "ward < surgery", "ward = moon", "hat = 1"])
def test_a_subgroup_that_makes_no_sense_is_refused(name):
    with pytest.raises(InputError, match="subgroup"):
        audit(**honest(50), subgroups=name)


def test_groups_that_are_too_small_are_listed_and_do_not_block_a_pass(tables):
    odd = {r: t.assign(ward=t["ward"].mask(t.index < 4, "burns")) for r, t in tables.items()}
    result = audit(**odd, attacks="near-lr")
    assert result.verdict == "pass"
    assert "1 group of 'ward' (4 members)" in " ".join(str(result).split())


def test_one_row_repeated_many_times_rules_out_a_pass():
    rows = clinic(3000, 0).sample(6000, replace=True, random_state=0, ignore_index=True)
    tables = {"train": rows[:2000], "holdout": rows[2000:4000]}
    result = released(tables, rows[4000:], rows.iloc[[0] * 60], attacks="dcr")
    assert result.verdict == "inconclusive"
    assert "far more often" in result.reasons[0]
    assert result.rows_needed is None


@pytest.mark.parametrize("how", ["place", "backwards", "after other rows", "id", "index", "file"])
def test_columns_that_line_up_with_the_training_table_leak(how, tmp_path):
    tables = honest(600)
    if how == "id":
        tables["train"]["id"], tables["holdout"]["id"] = range(1, 601), range(601, 1201)
    release = tables["synthetic"].assign(**tables["train"].filter(["sex", "id"]))
    if how == "after other rows":
        release = pd.concat([clinic(77, 9), release], ignore_index=True)
    elif how == "backwards":
        release = release[::-1].reset_index(drop=True)
    elif how != "place":
        release = release.sample(frac=1, random_state=0, ignore_index=how == "id")
    if how == "file":
        release.to_csv(release := tmp_path / "release.csv")
    result = audit(**tables | {"synthetic": release}, attacks="dcr", explain=False)
    assert result.verdict == "leak"
    assert past(result, "order")[0].columns == ["sex"]


@pytest.mark.parametrize("seed", range(3))
def test_tables_that_are_sorted_or_patterned_alike_do_not_line_up(seed):
    rng = np.random.default_rng(seed)

    def arranged(table):
        visits = np.concatenate([np.arange(n) for n in rng.integers(2, 6, 300)])[:600]
        ordered = table.sort_values(["ward", "cost"], ignore_index=True)
        return ordered.assign(arm=np.arange(600) % 3, visit=visits)

    tables = {role: arranged(table) for role, table in honest(600, seed).items()}
    assert not [f for f in audit(**tables, attacks="dcr").findings if f.code == "order"]


@pytest.mark.parametrize("attack", [Columns(), Learned()], ids=lambda attack: attack.name)
def test_no_score_depends_on_the_labels_that_it_is_tested_on(attack):
    tables, rng = honest(300), np.random.default_rng(0)
    release = noisy(tables["train"], 0.1)
    candidates = pd.concat([tables["train"], tables["holdout"]], ignore_index=True)
    evidence = Evidence.from_tables(candidates=candidates, synthetic=release)
    labels, fold = np.arange(600) < 300, rng.integers(FOLDS, size=600)
    fit = attack.cross_fit(evidence, Folds(labels, fold))
    for changed, part in ((fold == 2, "scores"), (fold % 2 == 1, "by_half")):
        other = attack.cross_fit(evidence, Folds(labels ^ changed, fold))
        assert (getattr(other, part)[changed] == getattr(fit, part)[changed]).all()
        assert (getattr(other, part) != getattr(fit, part)).any()
    with pytest.raises(InputError, match="only an audit"):
        score(attack, candidates=candidates, synthetic=release)


def test_a_slight_drift_in_many_columns_teaches_the_learned_attack_nothing():
    aucs = []
    for seed in range(3):
        tables = made(lambda rng: rng.normal(size=(1500, 24)).round(3), seed)
        tables["holdout"] = (tables["holdout"] + 0.05).round(3)  # an AUC of 0.57, to who knows it
        result = audit(**tables, attacks="learned", explain=False)
        assert result.verdict != "leak"
        aucs.append(result.attacks["learned"].auc.value)
    assert np.mean(aucs) < 0.53


def test_a_holdout_whose_columns_go_together_otherwise_has_drifted():
    tables = made(lambda rng: rng.normal(size=(1500, 6)).round(3))
    holdout = tables["holdout"]
    holdout["x1"] = (0.8 * holdout["x1"] + 0.6 * holdout["x0"]).round(3)
    result = audit(**tables, attacks="logan")
    assert result.verdict == "inconclusive"
    assert "drifted from the training table in columns 'x0', 'x1'" in result.reasons[0]


def test_an_inconclusive_signal_is_told_and_more_rows_are_not_asked_for():
    tables = made(lambda rng: rng.normal(size=(2000, 10)).round(3))
    release = 0.8 * tables["train"] + 0.6 * tables["synthetic"]
    auc = released(tables, release, attacks="near-lr").attacks["near-lr"].auc
    loose = Tolerance(auc=auc.value - 0.5 + 0.005, tpr=0.9)
    result = released(tables, release, attacks="near-lr", tolerance=loose)
    assert (result.verdict, result.rows_needed) == ("inconclusive", None)
    assert "A significant signal shows in near-lr" in result.reasons[1]
    assert "tableleak protect" in result.advice[0]
    assert "rows" not in " ".join(result.advice)


def test_no_printed_interval_of_a_pass_crosses_its_limit():
    draws = (made(lambda rng: rng.normal(size=(800, 3)).round(4), seed) for seed in range(25))
    results = [audit(**own, attacks="dcr", explain=False) for own in draws]
    passed = [result.attacks["dcr"] for result in results if result.verdict == "pass"]
    assert 5 < len(passed) < 25
    assert all(0.45 <= each.auc.low < each.auc.high <= 0.55 for each in passed)
    assert all(each.tpr_at_fpr["0.01"].high <= 0.05 for each in passed)


def test_advice_on_rows_allows_for_a_sample_and_counts_people(tables):
    sampled = audit(**honest(3000), attacks="dcr", max_rows=300)
    assert sampled.advice == [
        f"The attacks saw a sample of the rows. Raise --max-rows to {2 * sampled.rows_needed:,}."
    ]
    people = {r: t.assign(who=[f"{r}{n // 10}" for n in range(2000)]) for r, t in tables.items()}
    grouped = audit(**people, group="who", attacks="dcr")
    assert f"{grouped.rows_needed:,} people" in grouped.advice[0]
    assert "the smaller side had 200" in grouped.reasons[0]
    copied = audit(**people | {"synthetic": tables["train"]}, group="who", attacks="dcr")
    assert "refutes no claim about single rows" in " ".join(copied.details().split())


def test_an_honest_release_of_a_coarse_table_has_not_seen_the_holdout():
    rng = np.random.default_rng(0)
    roles = ("train", "holdout", "synthetic")
    tables = {role: pd.DataFrame(rng.poisson(1.2, (2500, 5))) for role in roles}
    assert audit(**tables, attacks="dcr").verdict == "pass"
