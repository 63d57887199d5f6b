"""What an analyst relies on: kept coefficients, limits, clocks, combinations and hierarchies."""

import uuid

import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import LinearRegression

from tableleak.defenses.notes import Event
from tableleak.defenses.redraw import Redraw
from tableleak.quality.comparison import QualityMeter
from tableleak.schema import Reading, load_table, load_tables

START = pd.Timestamp("2021-01-01")


def drawn(table, seed=0, kinds=(), **options):
    loaded, rng = load_table(table, reading=Reading(dict(kinds))), np.random.default_rng(seed)
    return Redraw(**options).fit(loaded, rng).draw(rng).to_pandas()


def after(count, unit="D", start=START):
    return start + pd.to_timedelta(count, unit)


def cohort(seed, rows=700):
    rng = np.random.default_rng(seed)
    table = pd.DataFrame(rng.normal(size=(rows, 4)).round(2), columns=[*"abcd"])
    table["arm"] = rng.choice(["drug", "placebo"], rows)
    line = 0.3 * table.a - 0.1 * table.b + 0.4 * table.c * (table.arm == "drug")
    until, seen = rng.exponential(np.exp(-line)), rng.uniform(0.5, 3, rows)
    return table.assign(
        score=(line + rng.normal(size=rows)).round(2),
        visits=rng.poisson(np.exp(0.5 + line)),
        time=np.minimum(until, seen).round(3),
        event=(until <= seen) * 1,
    )


@pytest.mark.parametrize("outcome", ["score", "event", "visits", "Surv(time, event)"])
def test_a_kept_analysis_is_within_half_a_standard_error(outcome):
    formula, off = f"{outcome} ~ arm * (a + b + c) + d + I(d^2)", []
    for seed in range(3):
        real = cohort(seed)
        tables = load_tables({"train": real, "synthetic": drawn(real, seed, keep=(formula,))})
        meter = QualityMeter(tables, keep=[formula])
        kept, *_ = meter.regressions(tables["synthetic"].frame)
        off += [abs(own.value - own.real) / own.real_error for own in kept.effects]
    assert np.mean(off) < 0.5


def test_a_rare_outcome_of_a_kept_analysis_is_not_taken_for_a_slip():
    rng = np.random.default_rng(0)
    group = rng.choice([*"abc"], 900)
    real = pd.DataFrame(
        {"group": group, "ill": rng.random(900) < np.where(group == "a", 0.025, 0.5)}
    )
    for seed in range(4):
        made = drawn(real, seed, keep=("ill ~ group",))
        assert 0 < made.ill[made.group == "a"].mean() < 0.07


def test_a_kept_analysis_of_a_survey_is_the_weighted_one():
    real = cohort(0, 1500)
    real["w"] = np.where(real.a > 0, 3.0, 1.0)
    real["score"] += (real.b * (real.a > 0)).round(2)
    made = drawn(real, keep=("lm(score ~ b + c, weights = w)",))
    ours, theirs = (LinearRegression().fit(t[["b", "c"]], t.score, t.w).coef_ for t in (made, real))
    assert ours == pytest.approx(theirs, abs=0.03)


@pytest.mark.parametrize(("unit", "decimals"), [(1, 0), (30.4375, 1)])
def test_nobody_is_followed_past_the_close(unit, decimals):
    rng = np.random.default_rng(1)
    entry, until = rng.integers(900, size=1200), rng.exponential(800, 1200) + 5
    real = pd.DataFrame({"entered": after(entry), "died": (until < 1200 - entry) * 1})
    real["followed"] = (np.minimum(until, 1200 - entry) / unit).round(decimals)
    made = drawn(real)
    ends = (made.entered - START).dt.days + made.followed * unit
    slack = unit * 10.0**-decimals * (decimals > 0)
    assert ends.max() <= 1200 + slack
    assert (ends[made.died == 0] >= 1200 - slack).mean() > 0.98
    assert made.died.mean() == pytest.approx(real.died.mean(), abs=0.04)


def test_a_later_time_keeps_its_opening_hours_and_days():
    rng = np.random.default_rng(2)
    day = pd.DatetimeIndex(rng.choice(pd.bdate_range(START, periods=500), 1500))
    slot = after(30 * rng.integers(18, 34, 1500), "min", day)
    made = drawn(pd.DataFrame({"asked": after(-rng.integers(2, 30, 1500), "D", day), "slot": slot}))
    assert made.slot.dt.hour.between(9, 16).all()
    assert (made.slot.dt.day_of_week < 5).all()
    assert (made.slot - made.asked).dt.days.between(0, 35).mean() > 0.99


@pytest.mark.parametrize("as_text", [True, False])
def test_office_hours_hold_in_summer_and_in_winter(as_text):
    rng = np.random.default_rng(3)
    local = after(24 * 60 * rng.integers(730, size=1200) + rng.integers(540, 1020, 1200), "min")
    times = local.tz_localize("Europe/Madrid")
    real = pd.DataFrame({"at": times.strftime("%Y-%m-%d %H:%M:%S%z") if as_text else times})
    cells = drawn(real.assign(minutes=rng.integers(1, 60, 1200)))["at"]
    made = pd.to_datetime(cells, utc=True).dt.tz_convert("Europe/Madrid")
    assert made.dt.hour.between(9, 16).all()
    assert not as_text or (cells == made.dt.strftime("%Y-%m-%d %H:%M:%S%z")).all()


def test_each_office_keeps_its_offset_and_a_flight_lands_after_it_leaves():
    rng = np.random.default_rng(4)
    hours, leaves = rng.choice([-4, 3, 9], 1500), after(rng.integers(10**5, size=1500), "min")

    def spelled(times, ahead):
        return after(ahead, "h", times).strftime("%Y-%m-%dT%H:%M") + [f"{h:+03}:00" for h in ahead]

    lands = spelled(after(rng.integers(200, 600, 1500), "min", leaves), rng.choice([-7, 0], 1500))
    office = [f"office {h + 4}" for h in hours]
    made = drawn(pd.DataFrame({"office": office, "leaves": spelled(leaves, hours), "lands": lands}))
    assert (made.leaves.str[-6:-3].astype(int) + 4 == made.office.str[7:].astype(int)).all()
    assert set(made.lands.str[-6:]) == {"-07:00", "+00:00"}
    assert (pd.to_datetime(made.lands, utc=True) > pd.to_datetime(made.leaves, utc=True)).all()


def test_only_real_combinations_of_three_labels_are_drawn():
    """Any two of the labels occur together, so no rule on a pair would do."""
    rng = np.random.default_rng(5)
    ward, day = rng.integers(5, size=(2, 2500))
    real = pd.DataFrame({"ward": ward, "day": day, "doctor": (ward + day) % 5}).map("L{}".format)
    made = drawn(real.assign(cost=rng.lognormal(4, 1, 2500).round(2)))[[*real]]
    assert set(made.itertuples(index=False)) == set(real.itertuples(index=False))
    assert made.value_counts(normalize=True).max() < 0.06


def test_a_rare_code_falls_back_on_a_real_one_of_its_group():
    rng = np.random.default_rng(6)
    shares = 1 / np.arange(2, 402)
    code = rng.permutation(400)[rng.choice(400, 6000, p=shares / shares.sum())]
    real = pd.DataFrame({"code": [f"c{n}" for n in code], "chapter": [f"k{n // 25}" for n in code]})
    made = drawn(real.assign(cost=rng.lognormal(5 + code // 25 / 10, 0.3).round()))
    assert made.code.isin(real.code).all()
    assert (made.code.str[1:].astype(int) // 25 == made.chapter.str[1:].astype(int)).mean() > 0.995
    before, now = (own.chapter.value_counts(normalize=True) for own in (real, made))
    assert before.sub(now, fill_value=0).abs().sum() / 2 < 0.06


def test_an_age_follows_from_two_dates():
    rng = np.random.default_rng(7)
    born, seen = after(-rng.integers(7000, 30000, 1200)), after(rng.integers(2000, size=1200))
    real = pd.DataFrame({"born": born, "seen": seen})

    def ages(t):
        return t.seen.dt.year - t.born.dt.year - (t.seen.dt.day_of_year < t.born.dt.day_of_year)

    made = drawn(real.assign(age=ages(real)))
    assert (made.age == ages(made)).mean() > 0.99


def test_a_column_that_is_a_constant_less_another_stays_so():
    rng = np.random.default_rng(7)
    real = pd.DataFrame({"born": rng.integers(1940, 2005, 1500), "pay": rng.lognormal(8, 1, 1500)})
    made = drawn(real.assign(age=2023 - real.born).round())
    assert (made.age + made.born == 2023).all()


def test_identifiers_fit_their_columns_and_avoid_the_real_ones_where_there_is_room():
    rng = np.random.default_rng(8)
    real = pd.DataFrame(
        {
            "patient": [f"K{n}" for n in rng.choice(np.arange(10**5, 10**6), 1000, replace=False)],
            "policy": [f"{n:07}" for n in rng.choice(50_000, 1000, replace=False)],
            "host": [".".join(map(str, [172, *rng.integers(256, size=3)])) for _ in range(1000)],
            "token": [str(uuid.UUID(bytes=rng.bytes(16), version=4)) for _ in range(1000)],
        }
    )
    made = drawn(real)
    assert made.patient.str.fullmatch(r"K\d{6}").all()
    assert made.policy.str.fullmatch(r"\d{7}").all()
    assert made.host.str.split(".", expand=True).astype(int).max(axis=None) < 256
    assert {uuid.UUID(own).version for own in made.token} == {4}
    assert all(made[name].is_unique and not made[name].isin(real[name]).any() for name in real)


def test_the_owner_is_told_of_identifiers_that_are_real_by_chance():
    numbers = np.random.default_rng(9).choice(np.arange(10**5, 10**6), 3000, replace=False)
    table = load_table(pd.DataFrame({"id": numbers}), reading=Reading({"id": "identifier"}))
    change = Redraw().apply(table, np.random.default_rng(0))
    (count,) = (note.count for note in change.notes if note.event is Event.IDENTIFIERS_MET)
    assert 0 < count == change.frame["id"].isin(table.frame["id"]).sum() < 30
    assert change.frame["id"].str.fullmatch(r"\d{6}").all()


def test_the_few_who_have_an_amount_are_not_lost_and_a_flag_gains_no_value():
    for seed in range(6):
        rng = np.random.default_rng(seed)
        real = pd.DataFrame(rng.random((1000, 12)) < 0.3, columns=[*"abcdefghijkl"]) * 1
        real["gain"] = rng.lognormal(8, 0.7, 1000).round() * (rng.random(1000) < 0.08)
        made = drawn(real, seed)
        assert (made.gain > 500).mean() == pytest.approx(0.08, abs=0.04)
        assert made.drop(columns="gain").isin([0, 1]).all(axis=None)
