"""Claims of differential privacy, tested by canaries and by the attacks."""

from functools import partial

import numpy as np
import pandas as pd
import pytest
from scipy import special
from support import honest, run_cli, saved, with_copies

from tableleak import AuditResult, InputError, audit
from tableleak.auditing.claims import Claim, judge_claim
from tableleak.auditing.refits.canaries import Oddity, Planted
from tableleak.stats.guesses import Guesses, least_refutable

WARDS, FEW = list("abcd"), {"attacks": "dcr", "explain": False}
RNG = np.random.default_rng(0)
TABLE = pd.DataFrame({"age": RNG.integers(18, 90, 60), "ward": RNG.choice(WARDS, 60)})


def histogram(train, rows, seed, scale=1.0, fault=None):
    rng = np.random.default_rng(seed)
    wards = sorted({*train["ward"]}) if fault == "labels" else WARDS
    if fault == "refuses" and not train["ward"].isin(wards).all():
        raise ValueError
    train = train[train["ward"].isin(wards)]
    edges = np.linspace(*(train["age"].agg(["min", "max"]) if fault == "range" else (18, 89)), 9)
    cells = np.digitize(train["age"], edges[1:-1]) + 8 * pd.Index(wards).get_indexer(train["ward"])
    counts = np.bincount(cells, minlength=8 * len(wards))
    noisy = (counts + rng.laplace(0, scale, len(counts))).clip(0)
    ward, band = np.divmod(rng.choice(len(noisy), rows, p=noisy / noisy.sum()), 8)
    ages = rng.uniform(edges[band], edges[band + 1]).round()
    return pd.DataFrame({"age": ages, "ward": np.array(wards)[ward]})


def audited(**faults):
    return audit(train=TABLE, generator=partial(histogram, **faults), refits=4, epsilon=1, **FEW)


def claim_of(result):
    (finding,) = (f for f in result.findings if f.code == "epsilon")
    return finding


@pytest.mark.parametrize(
    ("faults", "oddity"),
    [
        ({"scale": 0}, Oddity.RARE),
        ({"fault": "range"}, Oddity.RANGE),
        ({"fault": "labels"}, Oddity.LABEL),
    ],
)
def test_a_false_claim_is_a_leak_and_its_cause_is_named(faults, oddity):
    result = audited(**faults)
    finding = claim_of(result)
    assert (result.verdict, finding.standing, finding.concerns) == ("leak", "past", oddity)
    assert 1 < result.claim.lower_bound <= result.claim.highest_bound
    assert "epsilon 1 is false" in result.reasons[0]
    assert "epsilon 1 is false" in result.page().partition("Signature")[0]


def test_a_true_claim_stands_and_the_report_says_what_went_untested():
    result = audited(fault="refuses")
    assert (claim_of(result).standing, result.claim.refused) == ("within", [Oddity.LABEL])
    assert result.claim.lower_bound < 1 < result.claim.unseen_up_to
    opened = AuditResult.from_dict(result.to_dict())
    assert "would probably go unseen" in opened.page().partition("Signature")[0]
    assert "failed on new labels" in opened.page()


@pytest.mark.parametrize(("epsilon", "fewest", "most"), [(1, 0, 4), (2.5, 95, 100)])
def test_the_sharpest_mechanism_at_its_claim_is_refuted_no_more_than_the_level(
    epsilon, fewest, most
):
    """Randomised response shows each canary as clearly as its epsilon allows."""
    rng, refuted = np.random.default_rng(0), 0
    for _ in range(100):
        is_in = rng.random((30, 12)) < 0.5
        shown = 1.0 * (is_in == (rng.random(is_in.shape) < special.expit(epsilon)))
        claim = Claim(1, {Oddity.RARE: Planted(Oddity.RARE, is_in, shown, shown, shown)})
        refuted += judge_claim(claim, [], 0.05)[1].lower_bound > 1
    assert fewest <= refuted <= most


def test_the_bound_and_the_p_value_agree_and_few_guesses_refute_nothing():
    for guesses in (Guesses(90, 100), Guesses(400, 410, 0.8)):
        assert guesses.p_value(guesses.bound(0.01)) == pytest.approx(0.01)
    assert least_refutable([Guesses(10, 10)], 1, 0.01) is None
    assert (
        1 < least_refutable([Guesses(0, 900)], 1, 0.01) < least_refutable([Guesses(0, 90)], 1, 0.01)
    )


def test_with_a_holdout_the_attacks_test_the_claim(tmp_path, capsys):
    tables = with_copies(honest(), 0.5)
    assert run_cli("audit", *saved(tables, tmp_path), "--attacks", "dcr", "--epsilon", 1) == 3
    assert "epsilon 1 is false" in " ".join(capsys.readouterr().out.split())
    assert claim_of(audit(**honest(), epsilon=0.1, **FEW)).standing == "within"
    assert "however false" in audit(**tables, epsilon=9, **FEW).page()


@pytest.mark.parametrize(
    "change", [{"epsilon": 0}, {"epsilon": float("nan")}, {"epsilon": "1"}, {"holdout": None}]
)
def test_a_claim_that_cannot_be_tested_is_refused(change):
    with pytest.raises(InputError, match="--epsilon"):
        audit(**honest(30) | {"epsilon": 1} | change)
