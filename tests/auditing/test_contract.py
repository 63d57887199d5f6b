"""Every registered test, in every mode of the audit, and what a new attack takes."""

import pickle
from dataclasses import dataclass, replace
from functools import cache
from typing import ClassVar

import numpy as np
import pandas as pd
import pytest
from support import patients

from tableleak import AuditResult, attacks, audit
from tableleak.attacks.uses import Use
from tableleak.auditing import Code, Finding, registry
from tableleak.auditing.findings import ALPHA, Check
from tableleak.auditing.people import PeopleView
from tableleak.report import plain

PEOPLE = 120


def linked(count, seed):
    people = patients(count, seed).assign(id=np.arange(count) + 1_000 * seed)
    owners = people["id"].repeat(1 + np.arange(count) % 3).to_numpy()
    cost = np.random.default_rng([1, seed]).lognormal(5, 1, len(owners)).round(2)
    return {"people": people, "visits": pd.DataFrame({"id": owners, "cost": cost})}


SHAPES = {
    "rows": (patients, {}),
    "histories": (lambda *own: pd.merge(*linked(*own).values()), {"group": "id"}),
    "linked": (linked, {"group": "id"}),
}
EVIDENCE = ("holdout", "nothing", "refits", "refits and release", "all")
MODES = [(shape, evidence) for shape in SHAPES for evidence in EVIDENCE]


def copying(train, size, seed):
    """Hand on every column, which each test should be able to observe."""
    if isinstance(train, dict):
        return train
    return train.sample(frac=1, random_state=seed).reset_index(drop=True)


@cache
def audited(shape, evidence):
    """Return the result, and each test's views, observations, level and findings."""
    make, options = SHAPES[shape]
    given = {"train": make(PEOPLE, 1), "attacks": "near-lr,columns"}
    if evidence != "refits":
        given["synthetic"] = copying(given["train"], 0, 0)
    if evidence in ("holdout", "all"):
        given["holdout"] = make(PEOPLE, 2)
    if evidence not in ("holdout", "nothing"):
        given |= {"generator": copying, "refits": 4}
    calls = {type(test): {"views": set(), "judged": []} for test in registry.TESTS}

    def recording(test):
        class Recording(type(test)):
            def observe(self, view):
                if (seen := test.observe(view)) is not None:
                    calls[type(test)]["views"].add(type(view))
                return seen

            def judge(self, seen, level, ledger):
                found = [*test.judge(seen, level, ledger)]
                calls[type(test)]["judged"].append((seen, level, ledger, found))
                return found

        return Recording()

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(registry, "TESTS", [*map(recording, registry.TESTS)])
        return audit(**given, **options), calls


NEEDS_OTHERS = {"Tails", "Groups", "KeptColumns", "Criteria"}
OF_PEOPLE = {"Membership", "Tails", "Groups"}


@pytest.mark.parametrize("test", registry.TESTS, ids=lambda test: type(test).__name__)
@pytest.mark.parametrize(("shape", "evidence"), MODES)
def test_each_test_keeps_the_contract(shape, evidence, test):
    result, calls = audited(shape, evidence)
    name, own = type(test).__name__, calls[type(test)]
    is_idle = {
        "Response": not result.refits,
        "Closeness": None,  # It takes no part where every synthetic row is a verbatim copy.
    }.get(name, evidence == "nothing" and name in NEEDS_OTHERS)
    assert is_idle is None or bool(own["judged"]) != is_idle
    if name in OF_PEOPLE:
        assert (PeopleView in own["views"]) == (shape != "rows" and evidence != "nothing")
    assert sum(level for _, level, _, _ in own["judged"]) <= ALPHA * test.share * (1 + 1e-9)
    for seen, _, ledger, found in own["judged"]:
        assert 1 <= len(seen) <= ledger.runs
        if name != "Groups":  # Its namers are closures, which only a cluster's pickler takes.
            pickle.dumps(seen)
        for each in found:
            assert isinstance(each, Finding | Check)
            if isinstance(each, Finding):
                assert each.estimate.low <= each.estimate.value <= each.estimate.high
                assert each.p is None or 0 <= each.p <= 1
                assert len(each.people) in (0, 4)


@pytest.mark.parametrize(("shape", "evidence"), MODES)
def test_each_mode_finds_the_copies_and_can_be_stored_and_shown(shape, evidence):
    result, _ = audited(shape, evidence)
    # With nobody to compare, rows that differ from their person's others in one column may be
    # points of a grid, which any generator hits.
    is_open = (shape, evidence) == ("histories", "nothing")
    assert result.verdict == ("inconclusive" if is_open else "leak")
    opened = AuditResult.from_dict(result.to_dict())
    assert (opened.findings, opened.page(), str(opened)) == (
        result.findings,
        result.page(),
        str(result),
    )


@pytest.mark.parametrize("evidence", ["holdout", "refits"])
@pytest.mark.parametrize("shape", ["histories", "linked"])
def test_whole_people_are_tested_within_groups(shape, evidence):
    groups = (f for f in audited(shape, evidence)[0].findings if f.code == "group")
    assert any(finding.concerns.startswith("person-") for finding in groups)


def test_the_tests_share_out_one_level():
    assert sum(test.share for test in registry.TESTS) == pytest.approx(1)


def test_explaining_changes_no_finding_about_whole_people():
    tables = {
        role: linked(PEOPLE, n) for n, role in enumerate(("train", "holdout", "synthetic"), 1)
    }
    full, bare = (audit(**tables, group="id", explain=flag) for flag in (True, False))
    assert full.findings == bare.findings


@dataclass(frozen=True)
class SameIncome:
    name: str = "same-income"
    summary: ClassVar[str] = "an equal income"
    needs_reference: ClassVar[bool] = False
    uses: ClassVar[Use] = Use.GROUPS | Use.PEOPLE | Use.TRACES

    def score(self, evidence):
        candidates, synthetic, _ = evidence.frames()
        return 1.0 * candidates["income"].isin(synthetic["income"]).to_numpy()


def test_a_registered_attack_is_used_wherever_it_says_and_old_results_do_not_miss_it(monkeypatch):
    make, options = SHAPES["histories"]
    before = audit(train=make(60, 1), holdout=make(60, 2), synthetic=make(60, 3), **options)
    monkeypatch.setitem(attacks.ATTACKS, "same-income", SameIncome())
    assert "usual attacks" not in AuditResult.from_dict(before.to_dict()).page()
    result = audit(train=make(PEOPLE, 1), generator=copying, refits=4, **options)
    assert result.attacks["same-income"].auc.value == result.attacks["person-same-income"].auc.value
    assert "an equal income" in result.page()
    assert "person-same-income" in result.scores


NOTES = {"repeats", "orphans", "repeated keys", "untestable"}


@pytest.mark.parametrize("code", sorted({*Code} - NOTES - {"epsilon"}))  # A claim has its own line.
def test_whatever_can_block_a_pass_has_a_place_on_the_first_page(code):
    topics = [own for codes in plain._TOPICS.values() for own in codes]
    assert [*topics, *plain._OBSTACLES].count(code) == 1


def test_a_failed_check_is_on_the_first_page():
    result = replace(audited("rows", "holdout")[0], findings=[Check(Code.ROLE, 1).as_finding()])
    assert "a column may name people" in result.page().partition("Signature")[0]
