import json
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from support import SHARED, clinic, figures, holds_all_of, honest, needs_shared, with_copies

from tableleak import AuditResult, InputError, Tolerance, audit
from tableleak.demo import memorise


@pytest.fixture(scope="module")
def tables():
    return honest(2000)


@pytest.fixture(scope="module")
def passed(tables):
    return audit(**tables)


def test_an_honest_release_passes_and_says_what_that_rules_out(tables, passed):
    assert passed.verdict == "pass"
    share = passed.explanation.smallest_share_caught
    assert share <= 0.02
    assert audit(**with_copies(tables, share), attacks="dcr").verdict == "leak"
    assert not any(word in str(passed).lower() for word in ("anonymous", "safe", "compliant"))


def test_false_alarms_are_rare_with_an_equal_holdout_and_with_a_small_one():
    equal, larger = [honest(90, seed) for seed in range(80)], [honest(240, s) for s in range(40)]
    draws = equal + [own | {"holdout": own["holdout"][:60]} for own in larger]
    verdicts = [audit(**own, seed=seed, explain=False).verdict for seed, own in enumerate(draws)]
    assert verdicts[80:].count("leak") <= 2
    assert verdicts.count("leak") <= 4
    assert "pass" not in verdicts


def test_one_verbatim_copy_rules_out_a_pass(tables):
    result = audit(**with_copies(tables, 1 / 2000), attacks="dcr")
    assert result.verdict == "inconclusive"
    assert "1 training row." in result.reasons[0]


ROUNDINGS = {
    "numpy": lambda x: x.round(2),
    "half up": lambda x: np.floor(x * 100 + 0.5 + 1e-9) / 100,
    "printf": lambda x: x.map("{:.2f}".format),
    "cut off": lambda x: np.trunc(x * 100 + 1e-9) / 100,
    "significant": lambda x: x.map("{:.3g}".format),
}


@pytest.mark.parametrize("rounding", ROUNDINGS)
def test_copies_match_however_they_were_rounded(rounding):
    train, holdout = map(
        pd.DataFrame, np.random.default_rng(0).integers(0, 6000, (2, 300, 8)) / 200
    )
    result = audit(
        train=train, holdout=holdout, synthetic=ROUNDINGS[rounding](train), attacks="levatt"
    )
    assert (result.copies["exact"].train_matched, result.copies["exact"].holdout_matched) == (
        300,
        0,
    )


def test_copies_match_after_single_precision():
    train, holdout = map(pd.DataFrame, np.random.default_rng(0).lognormal(0, 2, (2, 300, 12)))
    result = audit(train=train, holdout=holdout, synthetic=train.astype("float32"), attacks="dcr")
    assert result.copies["exact"].train_matched == 300


def test_a_tenth_copied_leaks_among_many_duplicates():
    rows = clinic(12_000, 0).sample(12_000, replace=True, random_state=0)
    tables = {"train": rows[:4000], "holdout": rows[4000:8000], "synthetic": rows[8000:]}
    assert audit(**with_copies(tables, 0.15), attacks="dcr").verdict == "leak"


def test_deleting_every_matching_row_leaks():
    rng = np.random.default_rng(0)
    train, holdout, release = (pd.DataFrame(rng.integers(0, 12, (n, 3))) for n in (600, 600, 4000))
    kept = release[~pd.MultiIndex.from_frame(release).isin(pd.MultiIndex.from_frame(train))]
    result = audit(train=train, holdout=holdout, synthetic=kept)
    assert result.verdict == "leak"
    assert "further from the release" in result.reasons[0]


@pytest.mark.parametrize("noise", [0, 0.01])
def test_a_generator_that_saw_the_holdout_never_passes(tables, noise):
    seen = pd.concat([tables["train"][:300], tables["holdout"][:300]])
    seen = seen.sample(frac=1, random_state=0, ignore_index=True)
    numbers = ["bmi", "creatinine", "cost"]
    seen[numbers] *= np.random.default_rng(0).normal(1, noise, (600, 3))
    result = audit(**tables | {"synthetic": seen})
    assert result.verdict == "inconclusive"
    assert "never saw the holdout" in " ".join(result.advice)


def test_a_release_in_other_units_or_labels_never_passes(tables):
    numbers = tables["synthetic"].select_dtypes("number")
    for changed in ((numbers - numbers.mean()) / numbers.std(), pd.DataFrame({"ward": [0] * 2000})):
        result = audit(
            **tables | {"synthetic": tables["synthetic"].assign(**changed)}, attacks="dcr"
        )
        assert result.verdict == "inconclusive"
        assert "unlike any real one" in result.reasons[0]


def test_a_few_markers_among_numbers_or_a_sparse_identifier_do_not_block_a_pass(tables):
    def untidy(role, table):
        mails = pd.Series([f"{role}{i}@example.org" for i in range(9)])
        cost = table["cost"].astype(str).mask(table.index < 4, "not known")
        return table.assign(cost=cost, mail=mails, on_phone=table["age"] * 3)

    result = audit(**{role: untidy(role, table) for role, table in tables.items()}, attacks="dcr")
    assert result.verdict == "pass"
    assert list(result.copied_values) == ["cost", "mail"]


@pytest.mark.parametrize(("copied", "verdict"), [(0, "pass"), (60, "leak")])
def test_words_among_long_numbers_do_not_hide_copies_of_the_numbers(tables, copied, verdict):
    rng = np.random.default_rng(0)
    amounts = {role: rng.integers(10**6, 10**8, len(t)).astype(str) for role, t in tables.items()}
    for cells in amounts.values():
        cells[:5] = "not known"
    amounts["synthetic"][100 : 100 + copied] = amounts["train"][500 : 500 + copied]
    result = audit(**{r: t.assign(amount=amounts[r]) for r, t in tables.items()}, attacks="dcr")
    assert result.verdict == verdict
    assert result.copied_values["amount (numbers)"].train_matched == copied


def test_many_unreadable_cells_in_a_release_never_pass(tables):
    release = tables["synthetic"].astype({"cost": str})
    release.loc[:199, "cost"] = "about " + release["cost"][:200]
    result = audit(**tables | {"synthetic": release}, attacks="dcr")
    assert result.verdict == "inconclusive"
    assert "'cost'" in result.reasons[0]


@pytest.mark.parametrize("role", ["train", "holdout"])
def test_a_reference_that_overlaps_is_not_used(tables, passed, role):
    assert figures(audit(**tables, reference=tables[role])) == figures(passed)


def test_rows_set_aside_are_not_scored_by_the_attacks_that_use_them(passed):
    assert (passed.attacks["dcr"].others, passed.attacks["dcr-diff"].others) == (2000, 1334)


def test_tolerances_can_be_set(tables):
    strict = audit(**tables, attacks="dcr", tolerance=Tolerance(auc=0.01))
    assert strict.verdict == "inconclusive"
    assert strict.rows_needed > 10_000
    with pytest.raises(InputError):
        Tolerance(auc=0.55)


@dataclass(frozen=True)
class Own:
    function: object
    name: str = "own"
    needs_reference: bool = False

    def score(self, evidence):
        return self.function(*evidence.frames())


def test_an_attack_of_ones_own_sees_shuffled_rows(tables):
    def same_cost(candidates, synthetic, _):
        return candidates["cost"].isin(synthetic["cost"])

    by_place = Own(lambda candidates, *_: np.arange(len(candidates)), "place")
    result = audit(**with_copies(tables, 0.5), attacks=[Own(same_cost), by_place])
    assert result.attacks["own"].auc.value > 0.7
    assert result.attacks["place"].auc.value == pytest.approx(0.5, abs=0.04)


@pytest.mark.parametrize(
    "broken", [lambda *_: float("secret"), lambda c, *_: c["glucose"], lambda *_: [1]]
)
def test_a_failed_attack_rules_out_a_pass(tables, broken):
    result = audit(**tables, attacks=["dcr", Own(broken)])
    assert result.verdict == "inconclusive"
    assert result.to_dict()["attacks"]["own"]["status"] == "failed"
    assert "secret" not in json.dumps(result.to_dict())


def test_a_sample_is_declared_and_copies_are_counted_on_all_rows(tables):
    result = audit(**with_copies(tables, 0.05), max_rows=500)
    assert (result.settings.attacked_rows, result.attacks["dcr"].members) == (500, 250)
    assert result.copies["exact"].train_matched == 100
    assert "sample of 500" in str(result)
    assert result.scores["copy"].eq("exact").sum() == 100


def test_explanations_find_the_columns_group_and_rows_that_leak(tables):
    train, release = tables["train"], tables["synthetic"].copy()
    leaked = train[train["ward"] == "surgery"]
    columns = ["ward", "cost", "creatinine", "bmi"]
    release.loc[: len(leaked) - 1, columns] = leaked[columns].to_numpy()
    result = audit(**tables | {"synthetic": release}, show_labels=True, sensitive=["cost", "sex"])
    why = result.explanation
    assert {signal.column for signal in why.columns[:3]} == set(columns[1:])
    assert (why.subgroups[0].column, why.subgroups[0].group) == ("ward", "surgery")
    assert why.epsilon_lower_bound > 1
    assert why.disclosure[1].gap.low < 0 < why.disclosure[1].gap.high
    exposed = result.scores.loc[leaked.index]
    assert np.mean(exposed["synthetic_row"] == np.arange(len(leaked)) + 1) > 0.9
    assert exposed["p_value"].median() < 0.01 < 0.3 < result.scores["p_value"].median()


def test_attribute_disclosure_of_copies(tables):
    result = audit(**with_copies(tables, 0.5), attacks="dcr", sensitive=["sex", "bmi"])
    assert [found.gap.low > 0.15 for found in result.explanation.disclosure] == [True, True]


def test_results_repeat_and_survive_json(tmp_path):
    tables = honest()
    tables["synthetic"] = memorise(tables["train"], tables["synthetic"], np.random.default_rng(0))
    result = audit(**tables, seed=3, sensitive="sex")
    assert result == audit(**tables, seed=3, sensitive="sex") != audit(**tables, sensitive="sex")
    result.to_json(tmp_path / "r.json")
    assert json.loads((tmp_path / "r.json").read_text()) == result.to_dict()
    assert AuditResult.load(tmp_path / "r.json") == result
    with pytest.raises(InputError, match="Upgrade"):
        AuditResult.from_dict({"format": 4})
    with pytest.raises(InputError, match="not an audit result"):
        AuditResult.from_dict({"format": 1})


def test_a_result_stored_in_format_1_opens_whole(tmp_path):
    path = Path(__file__).with_name("result-format-1.json")
    result = AuditResult.load(path)
    assert result.to_dict() == json.loads(path.read_text())
    assert holds_all_of(replace(result, stored=None).to_dict(), result.to_dict())
    result.to_html(tmp_path / "r.html")
    assert "copy-lr" in (tmp_path / "r.html").read_text()


@needs_shared
@pytest.mark.parametrize(
    "name",
    [
        *(f"ft_{table}/synthetic_llama3b" for table in ("cpu_small", "credit_g", "diabetes")),
        *(f"digits_{table}/synthetic_epoch20" for table in ("abalone", "housing", "insurance")),
        "icl_abalone/synthetic_llama70b",
        "rtf_casp/synthetic",
    ],
)
def test_known_leaks(name):
    path = SHARED / "releases" / f"{name}.csv"
    real = {role: path.with_name(f"{role}.csv") for role in ("train", "holdout")}
    assert audit(**real, synthetic=path).verdict == "leak"


@pytest.mark.parametrize("max_rows", [None, 900])
def test_neither_setting_aside_nor_sampling_lets_a_rows_place_tell_its_label(tables, max_rows):
    by_place = Own(lambda candidates, *_: np.arange(len(candidates)), needs_reference=True)
    small = tables | {"holdout": tables["holdout"][:600]}
    auc = audit(**small, attacks=[by_place], max_rows=max_rows).attacks["own"].auc
    assert auc.value == pytest.approx(0.5, abs=0.06)


def test_the_budget_stretches_so_that_every_person_is_attacked(tables, monkeypatch):
    monkeypatch.setattr("tableleak.auditing.attacking._FEWEST_ROWS", 100)
    real = len(tables["train"]) + len(tables["holdout"])

    def attacked(share):
        budget = share * real * len(tables["synthetic"])
        monkeypatch.setattr("tableleak.auditing.attacking.WORK_BUDGET", budget)
        return audit(**tables, attacks="dcr", explain=False).settings.attacked_rows

    assert attacked(1 / 4) == real
    assert attacked(1 / 16) == pytest.approx(real / 2, rel=0.01)
