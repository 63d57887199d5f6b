import html
import json
from dataclasses import replace
from pathlib import Path

import pandas as pd
import pytest
from support import clinic, patients, run_cli

import tableleak
from tableleak.defenses.protocol import Change
from tableleak.defenses.redraw import Redraw
from tableleak.privacy import Guarantee, compose

QUICK = {"attacks": ["dcr", "copy-lr"]}
SEED = 918273645
STORED = Path(__file__).parents[1] / "report" / "stored"
FEW = {"attacks": "dcr", "refits": 4}


@pytest.fixture(scope="module")
def data():
    return clinic(1000, 0)


@pytest.fixture(scope="module")
def made(data):
    return tableleak.release(data, SEED, target="cost", **QUICK)


def test_a_table_comes_with_its_evidence(data, made):
    assert made.verdict == "pass"
    assert made.audit.refits.count == 24
    assert made.trials[made.final].verdict == "pass"
    pd.testing.assert_series_equal(made.table.dtypes, data.dtypes)
    assert len(made.table) == pytest.approx(len(data), rel=0.1)
    assert made.table.merge(data).empty
    assert made.quality["utility"].value > 0.7 * made.quality["utility"].real


def test_it_holds_up_against_rows_that_it_never_saw(data, made):
    again = tableleak.audit(
        train=data, holdout=clinic(1500, 1), synthetic=made.table, explain=False
    )
    assert again.verdict != "leak"


def test_the_result_opens_again_and_holds_no_seed(made, tmp_path, capsys):
    made.to_json(tmp_path / "made.json")
    opened = tableleak.Release.load(tmp_path / "made.json")
    assert (opened.verdict, opened.quality, opened.table) == (made.verdict, made.quality, None)
    assert run_cli("report", tmp_path / "made.json", "--html", tmp_path / "made.html") == 0
    assert "Every row was redrawn" in capsys.readouterr().out
    for name in ("made.json", "made.html"):
        assert str(SEED) not in (tmp_path / name).read_text()


def test_nothing_is_written_if_every_setting_leaks(data, tmp_path, monkeypatch):
    monkeypatch.setattr(Redraw, "apply", lambda self, table, rng, rows: Change(table.frame))
    data[:200].to_csv(tmp_path / "data.csv", index=False)
    out, stored = tmp_path / "out.csv", tmp_path / "result.json"
    options = "--out", out, "--json", stored, "--html", tmp_path / "result.html", "--refits", 4
    assert run_cli("release", tmp_path / "data.csv", *options) == 3
    assert not out.exists()
    assert json.loads(stored.read_text())["verdict"] == "leak"


def test_the_input_is_never_overwritten(data, tmp_path):
    data.to_csv(path := tmp_path / "data.csv", index=False)
    with pytest.raises(tableleak.InputError):
        tableleak.release(path, out=path)
    assert len(pd.read_csv(path)) == len(data)


@pytest.mark.parametrize(
    ("rows", "options", "fault"),
    [
        (10, {}, "25 different people"),
        (99, {"neighbours": 2}, "at least 10"),
        (99, {"target": "x"}, "not a column"),
        (99, {"epsilon": 0}, "above 0"),
        (99, {"epsilon": float("nan")}, "above 0"),
        (99, {"epsilon": 1, "neighbours": 50}, "one of them"),
        (99, {"rows": 0}, "1 or more"),
        (99, {"rows": 10**12}, "at most"),
        (99, {"after": STORED / "release-2.json"}, "no guarantee"),
        (99, {"after": [STORED / "audit-2.json"]}, "not a release result"),
    ],
)
def test_bad_input_is_refused(data, rows, options, fault):
    with pytest.raises(tableleak.InputError, match=fault):
        tableleak.release(data[:rows], **options)


def first_page(made):
    return html.unescape(made.page().partition("Signature")[0])


def test_the_guarantee_is_stated_with_what_lies_outside_it(made):
    assert made.guarantee == Guarantee.of(made.trials[made.final].setting["epsilon"])
    assert made.guarantee.epsilon <= 8
    assert tableleak.Release.from_dict(made.to_dict()).guarantee == made.guarantee
    for text in (first_page(made), " ".join(str(made).split())):
        assert f"epsilon {made.guarantee.epsilon:g} and delta 1e-06" in text
        assert "names, kinds and roles" in text and "nobody can guess that seed" in text


def test_without_a_seed_the_system_keys_the_noise():
    one, other = (tableleak.release(patients(200, 0), **FEW) for _ in range(2))
    assert not one.table.equals(other.table)
    assert not one.trials[0].setting["is_seeded"] and "that seed" not in first_page(one)


def test_the_command_fixes_epsilon_and_rows_and_takes_the_audits_options(tmp_path):
    patients(300, 0).to_csv(tmp_path / "data.csv", index=False)
    out, stored = tmp_path / "out.csv", tmp_path / "made.json"
    options = ["--epsilon", 1.5, "--rows", 777, "--known", "age,ward", "--sensitive", "bmi"]
    options += ["--attacks", "dcr", "--refits", 4, "--out", out, "--json", stored, "--seed", 0]
    assert run_cli("release", tmp_path / "data.csv", *options) in (0, 4)
    made = tableleak.Release.load(stored)
    assert (made.guarantee.epsilon, len(made.trials), len(pd.read_csv(out))) == (1.5, 1, 777)
    assert made.audit.settings.known == ["age", "ward"]


@pytest.fixture
def leaking_above(monkeypatch):
    """Let redraw hand on its rows at any epsilon above a bound."""
    apply = Redraw.apply

    def patch(bound):
        def leaking(self, table, rng, rows):
            return Change(table.frame) if self.epsilon > bound else apply(self, table, rng, rows)

        monkeypatch.setattr(Redraw, "apply", leaking)

    return patch


def test_a_failed_audit_lowers_epsilon_and_says_so_unless_it_was_fixed(leaking_above):
    leaking_above(4)
    made = tableleak.release(patients(300, 0), 0, **FEW)
    assert (made.trials[0].verdict, made.guarantee.epsilon) == ("leak", 4)
    assert "lowered after a failed audit" in first_page(made)
    assert "epsilon 8, the verdict was leak. A refit's release has verbatim" in made.failures[0]
    fixed = tableleak.release(patients(300, 0), 0, epsilon=8, **FEW)
    assert (fixed.verdict, fixed.table, fixed.guarantee, fixed.series) == ("leak", None, None, [])


def test_later_releases_add_up_and_none_counts_twice(tmp_path):
    data, options = patients(300, 0), {"epsilon": 1, "seed": 0, **FEW}
    first = tableleak.release(data, **options)
    first.to_json(tmp_path / "first.json")
    second = tableleak.release(data, after=tmp_path / "first.json", **options)
    third = tableleak.release(data, after=[second, first, tmp_path / "first.json"], **options)
    assert third.guarantee == compose([Guarantee.of(1)] * 3)
    assert 1 < second.guarantee.epsilon < third.guarantee.epsilon < 3
    assert "These 3 tables together" in first_page(third)
    assert not first.table.equals(second.table)  # Even one seed gives each its own noise.
    with pytest.raises(tableleak.InputError, match="never overwritten"):
        second.to_json(tmp_path / "first.json")


def test_the_refits_judge_the_earlier_tables_too(leaking_above):
    data = patients(300, 0)
    first = tableleak.release(data, 0, epsilon=2, **FEW)
    weak = replace(first, series=[replace(first.series[0], guarantee=Guarantee.of(50))])
    leaking_above(8)
    assert tableleak.release(data, 1, epsilon=2, after=first, **FEW).verdict != "leak"
    assert tableleak.release(data, 1, epsilon=2, after=weak, **FEW).verdict == "leak"


def test_rows_that_look_like_one_persons_are_asked_about(tmp_path, capsys):
    people = patients(300, 0)
    visits = people.loc[[0] * 30 + [*range(300)]].assign(pulse=patients(330, 1)["pulse"].array)
    visits.to_csv(path := tmp_path / "visits.csv", index=False)
    line = "release", path, "--out", tmp_path / "out.csv", "--attacks", "dcr", "--refits", 4
    assert run_cli(*line) == 2
    assert "--one-row-each" in capsys.readouterr().err
    assert run_cli(*line, "--one-row-each") != 2


@pytest.mark.parametrize("group", ["who", None])
def test_the_key_of_people_with_several_rows_cannot_be_ignored(data, group):
    visits = data.assign(who=[f"p{n // 2}@example.com" for n in range(len(data))])
    with pytest.raises(tableleak.InputError, match="whose each row is"):
        tableleak.release(visits, group=group, reading=tableleak.Reading(ignore=["who"]))


def test_rows_that_were_repeated_as_weights_hand_on_no_value():
    people = patients(600, 0)
    made = tableleak.release(people.loc[[*range(600), *[0, 1, 2] * 12]], 0, **FEW)
    assert not made.table["income"].isin(people["income"][:3]).any()


def test_rows_that_coincide_naturally_keep_their_share():
    ages = patients(900, 0)["age"].clip(upper=50)
    strata = ages // 10
    survey = pd.DataFrame({"stratum": "s" + strata.astype(str), "weight": 1_234.567891 * strata})
    survey = survey.assign(area=76.54321 * strata, age=ages)
    table = tableleak.release(survey, 0, **FEW).table
    assert len(table) == pytest.approx(900, rel=0.1)
    assert (table["stratum"] == "s5").mean() == pytest.approx((strata == 5).mean(), abs=0.06)
