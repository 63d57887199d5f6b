"""Audits whose split is not the one assumed: none, a late one, repeated rows, or a small one."""

import numpy as np
import pandas as pd
from support import doubts, patients, run_cli

from tableleak import audit, split

QUICK = {"attacks": "dcr,near-lr", "explain": False}


def spliced(table, seed):
    """Join the first columns of some rows to the last of others, as trees do."""
    first, second = (
        table.sample(frac=1, random_state=s, ignore_index=True) for s in (seed, seed + 1)
    )
    return first.assign(**second[["age", "ward"]])


def test_with_no_holdout_copied_cells_are_a_leak_and_fresh_rows_are_not():
    train = patients(500, 0)
    result = audit(train=train, synthetic=spliced(train, 0), **QUICK)
    assert result.verdict == "leak"
    assert "share rare values with a training row" in " ".join(result.reasons)
    for seed in range(1, 21):
        result = audit(train=patients(300, -seed % 99), synthetic=patients(300, seed), **QUICK)
        assert "closeness" not in doubts(result)
    assert result.verdict == "inconclusive"
    assert result.reasons[-1].startswith("What the data does support: at most 1.2% of training")
    assert "--generator" in result.advice[0]


def test_a_split_made_after_training_does_not_pass():
    whole = patients(2_000, 0)
    result = audit(train=whole[:1_500], holdout=whole[1_500:], synthetic=spliced(whole, 0), **QUICK)
    assert "seen" in doubts(result)
    own = audit(
        train=whole[:1_500], holdout=whole[1_500:], synthetic=spliced(whole[:1_500], 0), **QUICK
    )
    assert "seen" not in doubts(own)


def test_rows_repeated_as_weights_count_once():
    train, holdout, release = (patients(1_800, seed) for seed in range(3))
    weighted = train.loc[train.index.repeat(np.random.default_rng(0).integers(1, 6, len(train)))]
    result = audit(train=weighted, holdout=holdout, synthetic=release, attacks="dcr")
    assert result.verdict == "pass"
    assert result.attacks["dcr"].members == 1_800
    assert list(result.scores["train_row"]) == list(range(1, len(weighted) + 1))
    assert (result.scores.groupby(weighted.index.to_numpy())["dcr"].nunique() == 1).all()
    copied = pd.concat([train[:150], release[150:]])
    assert audit(train=weighted, holdout=holdout, synthetic=copied, **QUICK).verdict == "leak"


def test_rows_that_are_equal_by_chance_are_all_kept():
    train, holdout, release = (patients(600, seed)[["age", "ward"]] for seed in range(3))
    result = audit(train=train, holdout=holdout, synthetic=release, **QUICK)
    assert result.attacks["dcr"].members == 600


def test_too_few_rows_get_their_bounds_and_the_advice_to_refit():
    train, holdout, release = (patients(200, seed) for seed in range(3))
    result = audit(train=train, holdout=holdout, synthetic=release, **QUICK)
    highest = max(attack.auc.high for attack in result.attacks.values())
    assert f"no attack has an AUC above {np.ceil(100 * highest) / 100:.2f}" in result.reasons[-1]
    assert "--generator" in " ".join(result.advice)


def test_a_person_stays_in_one_part_across_tables_and_months():
    keys = np.random.default_rng(0).choice(10**6, 3_000, replace=False)
    january = pd.DataFrame({"id": keys[:2_000].repeat(2), "x": 1})
    later = pd.DataFrame({"id": [f"{key:08d}" for key in keys[::-1]], "y": 2})
    before, after = (split(table, group="id", seed=3) for table in (january, later))
    for first, second, share in zip(before, after, (0.7, 0.2, 0.1), strict=True):
        assert set(first["id"]) <= set(second["id"].astype(int))
        assert abs(len(second) / 3_000 - share) < 0.03
    assert set(split(january, group="id", seed=4).holdout["id"]) != set(before.holdout["id"])


def test_split_says_what_to_do_about_small_parts(tmp_path, capsys):
    for people, advice in (
        (500, "Rather train on the whole"),
        (6_000, "--holdout 0.33 --reference 0"),
    ):
        table = pd.DataFrame({"id": np.arange(people).repeat(3), "x": 1})
        table.to_csv(path := tmp_path / f"{people}.csv", index=False)
        assert run_cli("split", path, "--out", tmp_path / str(people), "--group", "id") == 0
        assert advice in capsys.readouterr().out


def test_a_heap_of_rows_at_a_sentinel_is_no_leak():
    train, release = patients(1_000, 0), patients(1_000, 1)
    train.loc[:49], release.loc[:49, ["age", "bmi", "pulse"]] = [-9, -9, -9, -9, "a"], -9
    assert "closeness" not in doubts(audit(train=train, synthetic=release, **QUICK))
