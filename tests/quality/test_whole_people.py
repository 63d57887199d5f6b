import numpy as np
import pandas as pd

from tableleak.quality import measure_quality
from tableleak.report.quality import findings


def clinic(seed, people=400):
    """A weight hardly changes between visits, states come in order, and a fee follows income."""
    rng = np.random.default_rng(seed)
    keys = [f"P{n}" for n in rng.choice(np.arange(10**6, 10**7), people, replace=False)]
    patients = pd.DataFrame({"patient": keys, "income": rng.lognormal(10, 0.5, people).round()})
    who, step = np.repeat(np.arange(people), 3), np.tile(np.arange(3), people)
    visits = {
        "patient": patients.patient.to_numpy()[who],
        "day": pd.Timestamp("2022-01-01")
        + pd.to_timedelta(rng.integers(700, size=people)[who] + step, "D"),
        "state": np.array(["seen", "treated", "home"])[step],
        "kg": (rng.normal(78, 14, people)[who] + rng.normal(size=len(who))).round(1),
        "fee": (patients.income.to_numpy()[who] / 200 * rng.lognormal(0, 0.1, len(who))).round(2),
    }
    return {"patients": patients, "visits": pd.DataFrame(visits)}


def test_histories_without_memory_or_order_are_named():
    train, holdout, fresh = (clinic(seed)["visits"] for seed in range(3))

    def measure(release):
        return measure_quality(train=train, holdout=holdout, synthetic=release, group="patient")

    honest = measure(fresh.sample(frac=1, random_state=0))
    assert honest.uses["people"].score > 0.95
    assert honest["person_detection"].value < 0.58
    for name in ("kg", "state"):
        broken = measure(fresh.assign(**{name: np.random.default_rng(0).permutation(fresh[name])}))
        assert broken["detection"].value < 0.6 < 0.9 < broken["person_detection"].value
        assert "following people" in broken.fitness.partition("not fit")[2]
        assert any(f"{name} (" in line for line in findings(broken))


def test_children_that_are_dealt_to_other_parents_are_named():
    real, fresh = {"train": clinic(0), "holdout": clinic(1), "group": "patient"}, clinic(2)
    keys = fresh["patients"].patient
    dealt = fresh["visits"].patient.map(dict(zip(keys, keys[::-1], strict=True)))
    honest = measure_quality(**real, synthetic=fresh)
    broken = measure_quality(
        **real, synthetic=fresh | {"visits": fresh["visits"].assign(patient=dealt)}
    )
    assert honest["visits/detection"].value < 0.6
    assert honest["person_detection"].value < 0.58 < 0.75 < broken["person_detection"].value
    assert set(broken.people[0].columns) == {"patients.income", "visits.fee (a person's mean)"}
