"""Singling out, linkability and inference, and the policy that says whom to test them for."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from tableleak import InputError, Tolerance, audit
from tableleak.auditing.criteria.methods import attempt_all
from tableleak.auditing.findings import CRITERIA
from tableleak.auditing.knowledge import Knowledge
from tableleak.auditing.pool import Pool
from tableleak.report import criteria, plain
from tableleak.schema import Kind
from tableleak.schema.features import make_feature

KNOWN, ROLES = ["age", "sex", "district"], ("train", "holdout", "synthetic")
FEW = {"attacks": "dcr", "explain": False}
DECLARED = FEW | {"known": KNOWN, "sensitive": "diagnosis"}


def patients(rows, seed, districts=40):
    rng = np.random.default_rng(seed)
    smoker = rng.random(rows) < 0.3
    usual = rng.choice(["asthma", "gout", "none", "kuru"], rows, p=[0.3, 0.3, 0.39, 0.01])
    return pd.DataFrame(
        {
            "age": rng.integers(18, 90, rows),
            "sex": rng.choice(["female", "male"], rows),
            "district": rng.integers(districts, size=rows),
            "smoker": smoker,
            "diagnosis": np.where(rng.random(rows) < 0.8 * smoker, "cancer", usual),
            **{name: rng.normal(100, 15, rows).round(2) for name in ("pulse", "iron", "salt")},
        }
    )


def fresh(rows=2500, seed=0, **options):
    return {role: patients(rows, [seed, n], **options) for n, role in enumerate(ROLES)}


def keeping(tables, columns, rows=slice(None)):
    """A release in which these columns of some training rows stay together."""
    release = tables["synthetic"].copy()
    release.loc[rows, columns] = tables["train"].loc[rows, columns]
    return tables | {"synthetic": release.sample(frac=1, random_state=0, ignore_index=True)}


def past(result):
    return {f.code for f in result.findings if f.code in CRITERIA and f.standing == "past"}


@pytest.mark.parametrize(
    ("kept", "expected"),
    [
        (KNOWN, {"singling out"}),
        ([*KNOWN, "diagnosis"], {"singling out", "inference"}),
        ([*KNOWN, "pulse", "iron", "salt"], {"singling out", "linkability"}),
        (["pulse", "iron", "salt", "diagnosis"], set()),
    ],
)
def test_each_leak_falls_under_its_own_criterion(kept, expected):
    result = audit(**keeping(fresh(), kept), **DECLARED)
    assert result.verdict == "leak"
    assert past(result) == expected
    assert (result.attacks["known"].auc.low > 0.6) == bool(expected)


def test_a_true_link_in_the_population_is_no_leak():
    result = audit(**fresh(), **FEW, known="smoker, age", sensitive="diagnosis")
    assert result.verdict == "pass"
    assert result.explanation.disclosure[0].holdout.value > 0.4


@pytest.mark.parametrize("known", [(), KNOWN])
def test_a_rare_class_is_found_and_is_named_only_on_request(known):
    tables = fresh(6000, districts=100)
    tables = keeping(tables, [*tables["train"]], tables["train"]["diagnosis"] == "kuru")
    hidden, shown = (
        audit(**tables, **DECLARED | {"known": known}, show_labels=show) for show in (False, True)
    )
    assert [f.group for f in shown.findings if f.code == "inference" and f.standing == "past"] == [
        "kuru"
    ]
    assert "inference" in past(hidden)
    assert "kuru" not in str(hidden) + hidden.page() + str(hidden.to_dict())


def test_refits_show_the_criterion_too():
    def generator(train, rows, seed):
        made = patients(rows, seed).assign(**train[[*KNOWN, "diagnosis"]])
        return made.sample(frac=1, random_state=seed, ignore_index=True)

    result = audit(train=patients(300, 0), generator=generator, refits=6, **DECLARED)
    assert past(result) == {"singling out", "inference"}


def test_honest_releases_are_seldom_even_suspect():
    found = (audit(**fresh(300, seed, districts=3), **FEW).findings for seed in range(60))
    lowest = [min(f.p for f in findings if f.code in CRITERIA) for findings in found]
    assert min(lowest) > 0.01
    assert sum(p < 1 for p in lowest) <= 10  # Their share of the level allows 8%.


def test_lookups_equal_their_definitions():
    table = pd.DataFrame(np.random.default_rng(0).integers(6, size=(260, 3)), columns=[*"abc"])
    real, made = table[:200], table[200:]
    features = [make_feature(c, Kind.NUMBER, [real[c], made[c]], 1) for c in table]
    rows, told = np.arange(200), Knowledge(["a", "b"], ["c"], [])
    pool, rng = Pool(rows, rows < 100, rows), np.random.default_rng(0)
    outcomes = attempt_all(features, told, pool, np.arange(200, 260), {}, None, rng)
    hits = {each.method: each.hit for each in outcomes if each.group in ("", "given one answer")}
    for row, (a, b, c) in enumerate(real.to_numpy()):
        answers = set(made["c"][(made["a"] == a) & (made["b"] == b)])
        is_unique = ((real["a"] == a) & (real["b"] == b)).sum() == 1
        assert hits["replicated uniques"][row] == (is_unique and bool(answers))
        assert hits["DiSCO"][row] == (answers == {c})
        assert not answers or hits["DiSCO"][row] <= hits["CAP"][row] <= (c in answers)


def test_the_defaults_are_named_and_ignore_the_order_of_columns():
    tables = fresh(500)
    result = audit(**tables, **FEW)
    turned = audit(**{role: table.iloc[:, ::-1] for role, table in tables.items()}, **FEW)
    assert (
        result.settings.known == turned.settings.known == ["sex", "smoker", "diagnosis", "district"]
    )
    assert "by default" in str(result)


def test_a_policy_is_applied_and_a_looser_one_is_said_everywhere(tmp_path):
    path = tmp_path / "loose.toml"
    path.write_text(
        'title = "<b>Ward</b>"\nknown = ["AGE"]\nsubgroups = ["age > 80"]\n[tolerance]\nauc = 0.2\n'
        "tpr = 0.3",
        encoding="utf-8-sig",
    )
    result = audit(**fresh(700), **FEW, policy=path, known="sex")
    assert (result.verdict, result.settings.known) == ("pass", ["sex", "age"])
    title = result.page().split("</title>")[0]
    for text in (str(result).split(":")[0], repr(result), title, result.to_dict()["reasons"][0]):
        assert "under a looser policy" in text
    assert "&lt;b&gt;Ward" in result.page()
    with pytest.raises(InputError, match="input"):
        result.to_json(path)


@pytest.mark.parametrize(("name", "is_looser"), [("public", False), ("partner", True)])
def test_the_example_policies(name, is_looser):
    policy = Path(__file__).parents[2] / "examples" / "policies" / f"{name}.toml"
    result = audit(**fresh(100), **FEW, policy=policy)
    assert ("looser" in str(result)) == is_looser
    assert "(suggested)" in result.page()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"known": "age,shoe"}, "--known names 'shoe'"),
        ({"known": "age", "sensitive": "age"}, "both known and sensitive"),
        ({"policy": {"knwon": ["age"]}}, "unknown field `knwon`"),
        ({"policy": {"tolerance": {"auc": 2}}}, "AUC tolerance"),
        ({"policy": {"tolerance": {}}, "tolerance": Tolerance()}, "policy sets the tolerances"),
        ({"policy": "missing.toml"}, "Cannot read the policy"),
    ],
)
def test_bad_options_are_refused(options, message):
    with pytest.raises(InputError, match=message):
        audit(**fresh(50), **options)


def standings(result):
    return {point.title: point.standing for point in plain.points(result)}


def test_singling_out_is_tried_beyond_the_coarsest_columns():
    result = audit(**keeping(fresh(600), ["pulse", "iron"]), **FEW)
    worst = criteria.worst(f for f in result.findings if f.code == "singling out")
    assert (worst.standing, {*worst.columns}) == ("past", {"pulse", "iron"})


def test_inference_counts_its_gap_as_a_share_of_what_was_left_to_gain():
    tables, rng = fresh(1500), np.random.default_rng(0)
    for table in tables.values():
        table["diagnosis"] = rng.random(1500) < 0.04
    known = ["pulse", "iron"]
    result = audit(
        **keeping(tables, [*known, "diagnosis"]), **FEW, known=known, sensitive="diagnosis"
    )
    (overall,) = (f for f in result.findings if f.code == "inference" and not f.group)
    assert (overall.standing, overall.estimate.value < Tolerance().gap) == ("past", True)
    assert "100% of what was left to gain" in criteria.sentence(overall)


def test_a_criterion_that_could_not_have_failed_is_not_examined_and_blocks_no_pass():
    tables = {role: table[["sex", "smoker", "diagnosis"]] for role, table in fresh().items()}
    for release in ("train", "synthetic"):
        result = audit(**tables | {"synthetic": tables[release]}, **FEW)
        assert [*standings(result).values()][:3] == [None] * 3
        assert "could not have failed" in result.page().partition("Signature")[0]
    assert result.verdict == "pass"
    assert [*standings(audit(**fresh(), **FEW)).values()][:3] == ["within"] * 3
