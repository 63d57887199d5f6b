import numpy as np
import pandas as pd
import pytest
from support import honest

from tableleak import Tolerance, audit
from tableleak.auditing import Audit
from tableleak.auditing.options import read_data
from tableleak.defenses.redraw import Redraw
from tableleak.protection.search import RISK, Grade, choose, confidence
from tableleak.protection.settings import ladders
from tableleak.schema import load_table
from tableleak.stats.intervals import z_score

LADDERS = [["c", "b", "a"], ["e", "d"], ["g", "f"]]
GRADES = {"L": Grade.LEAK, "S": Grade.SIGNS, "Q": Grade.QUIET, "P": Grade.PASS}


@pytest.mark.parametrize(
    ("grades", "chosen", "tried"),
    [
        ("PPPPPPP", "a", "cba"),
        ("LPPPPPP", "b", "cba"),
        ("PQPPPPP", "c", "cb"),  # a pass after a miss is luck
        ("PPQPPPP", "c", "c"),  # an audit that cannot tell leads neither up nor down
        ("PPLPPPP", "d", "ced"),
        ("LLSQQPP", "e", "ce"),
        ("LLLLLQP", "g", "cegf"),
        ("LLLSSSS", "e", "ceg"),
        ("LLSLLLL", "g", "ceg"),
    ],
)
def test_the_order_of_testing(grades, chosen, tried):
    order = []

    def test(setting):
        order.append(setting)
        return GRADES[grades["abcdefg".index(setting)]]

    assert choose(LADDERS, test) == chosen
    assert "".join(order) == tried


@pytest.mark.parametrize("step", [0.001, 0.01])
@pytest.mark.parametrize("last_past", range(8))
def test_a_setting_past_the_tolerance_seldom_passes(step, last_past):
    """One attack, on 1,000 rows a side, with errors that are independent between the settings.

    Setting 0 is the release as it was.
    """
    rng, error, runs = np.random.default_rng(0), 0.013, 3000
    steps = [[3, 2, 1], [5, 4], [7, 6]]
    truth = 0.55 + step * (last_past - np.arange(8))
    margins = error * np.array([z_score(2 * confidence(steps, s or None) - 1) for s in range(8)])
    lucky = 0
    for seen in truth + rng.normal(0, error, (runs, 8)):
        conditions = [seen + margins <= 0.55, seen > 0.55, seen - 2.9 * error > 0.5]
        grades = np.select(conditions, [Grade.PASS, Grade.LEAK, Grade.SIGNS], Grade.QUIET)
        setting = 0 if grades[0] == Grade.PASS else choose(steps, lambda s, g=grades: Grade(g[s]))
        lucky += grades[setting] == Grade.PASS and setting <= last_past
    assert lucky / runs <= RISK


def test_all_chances_of_a_repair_share_one_risk():
    firsts = [None, *(ladder[0] for ladder in LADDERS)]
    assert sum(1 - confidence(LADDERS, setting) for setting in firsts) == pytest.approx(RISK)


def test_without_an_untouched_release_the_ladders_share_that_risk():
    risks = [1 - confidence(LADDERS, ladder[0], has_untouched=False) for ladder in LADDERS]
    assert (risks[0], sum(risks)) == pytest.approx((0.025, RISK))


def test_a_narrow_pass_does_not_count_on_a_later_ladder():
    def verdicts(auc):
        data = read_data(honest(800), {})
        judge = Audit(data, {"attacks": "dcr", "tolerance": Tolerance(auc, 0.2)}).judge
        return judge(data).verdict, judge(data, confidence=0.995).verdict

    bounds = audit(**honest(800), attacks="dcr").attacks["dcr"].auc_bounds
    assert verdicts(0.2) == ("pass", "pass")
    assert verdicts(max(bounds.high - 0.5, 0.5 - bounds.low) + 0.001) == ("pass", "inconclusive")


@pytest.mark.parametrize("rows", [20, 1_000, 10_000])
def test_each_ladder_runs_from_strong_to_weak_above_the_one_before(rows):
    release = load_table(pd.DataFrame({"x": np.zeros(rows)}))
    rising = [
        s
        for ladder in ladders("redraw", release, None, "random", Redraw())
        for s in reversed(ladder)
    ]
    strengths = [(-setting.epsilon, setting.blur) for setting in rising]
    assert strengths == sorted(set(strengths))
