"""One person, however odd, shows in nothing that redraw writes."""

import re

import numpy as np
import pandas as pd
import pytest
from support import patients

from tableleak.defenses.redraw import Redraw
from tableleak.privacy import Gate
from tableleak.privacy.budget import Allowance
from tableleak.privacy.people import PrivateRows
from tableleak.redraw.rules.combinations import Combinations
from tableleak.redraw.rules.limits import Limit
from tableleak.schema import load_table, load_tables


def days(start, offsets):
    return pd.Timestamp(start) + pd.to_timedelta(offsets, "D")


def clinic(people=700):
    """Visits with a key, an address, notes, limits, pairs, a formula, a lookup and a clock."""
    rng = np.random.default_rng(0)
    who = np.repeat(np.arange(people), rng.integers(1, 5, people))
    rows, ward = len(who), rng.integers(8, size=len(who))
    visit = pd.Series(who).groupby(who).cumcount() + 1
    fee, drugs = rng.gamma(5, 20, (2, rows)).round(2)
    table = {
        "patient": [f"P{n:05}" for n in who],
        "mail": [f"{'abcdefgh'[n % 8] * 3}{n + 100}@example.com" for n in who],
        "sex": rng.choice(["f", "m"], people)[who],
        "visit": visit.astype(str),
        "day": days("2020-01-01", rng.integers(400, size=people)[who] + 30 * visit).dt.strftime(
            "%d/%m/%Y"
        ),
        "ward": [f"ward {n}" for n in ward],
        "wing": [f"wing {n // 3}" for n in ward],
        "crp": np.where(
            rng.random(rows) < 0.25, "<0.5", rng.uniform(1, 9, rows).round(1).astype(str)
        ),
        "pressure": [f"{a}/{b}" for a, b in rng.integers((100, 60), (160, 99), (rows, 2))],
        "fee": [f"{x:.2f}" for x in fee],
        "drugs": [f"{x:.2f}" for x in drugs],
        "total": [f"${x:.2f}" for x in fee + drugs],
        "note": [f"seen at {n} hours and then sent home" for n in rng.permutation(rows)],
    }
    return pd.DataFrame(table)


def odd_person(rows):
    table = {
        "patient": "ZQ_9-x",
        "mail": "Okonkwo.Adaeze+9@secret.org",
        "sex": ["x", "f"] * (rows // 2),
        "visit": (-np.arange(rows) - 0.125).astype(str),
        "day": days("1871-01-01 03:04:05", np.arange(rows)).strftime("%Y-%m-%d %H:%M:%S"),
        "ward": "prison",
        "wing": "wing 0",
        "crp": [">9000", "n/a"] * (rows // 2),
        "pressure": "301.25x7 mmHg",
        "fee": "5123456.789",
        "drugs": "1.5e-07",
        "total": "($3)",
        "note": "Okonkwo was seen; again!",
    }
    return pd.DataFrame(table)


def fitted(table, path, seed, group=None):
    table.to_csv(path, index=False)
    loaded = load_tables({"train": path}, group=group)["train"]
    rng = np.random.default_rng(seed)
    redrawer = Redraw().fit(loaded, rng)
    redrawer.draw(rng).write(path)
    return redrawer, pd.read_csv(path, dtype=str, keep_default_na=False)


FORMS = {
    "patient": r"P\d{5,7}",
    "mail": r"[a-z]{3}\d{3,5}@example\.com",
    "sex": "[fm]",
    "visit": "[1-6]",
    "day": r"\d\d/\d\d/20(19|2[0-2])",
    "ward": r"ward \d",
    "wing": r"wing \d",
    "crp": r"<0\.5|1?\d\.\d",
    "pressure": r"\d{2,3}/\d{2,3}",
    "fee": r"\d{1,3}\.\d\d",
    "drugs": r"\d{1,3}\.\d\d",
    "total": r"\$\d{1,3}\.\d\d",
    "note": "",
}


@pytest.mark.parametrize(("rows", "seed"), [(0, 0), (2, 1), (2, 2), (120, 3), (120, 4)])
def test_no_format_shape_rule_or_length_switches(rows, seed, tmp_path):
    real = pd.concat([odd_person(rows), clinic()]) if rows else clinic()
    redrawer, made = fitted(real, tmp_path / "table.csv", seed, "patient")
    assert {
        name for name, form in FORMS.items() if not made[name].str.fullmatch(form).all()
    } == set()
    people = made.groupby("patient", sort=False)
    assert people.size().max() <= 6
    assert (people[["mail", "sex"]].nunique() == 1).all(axis=None)
    assert (made.visit.astype(int) == people.cumcount() + 1).all()
    assert (made.groupby("ward").wing.nunique() == 1).all()
    total = made.total.str[1:].astype(float)
    assert np.allclose(made.fee.astype(float) + made.drugs.astype(float), total)
    assert not re.search("Okonkwo|prison|9000", repr((redrawer.plan, redrawer.form.types)))


def trial(rows=900):
    """Times in a zone with summer time, a close, a combination of labels and a rare amount."""
    rng = np.random.default_rng(0)
    entry, until, (a, b) = (
        rng.integers(700, size=rows),
        rng.integers(1, 1500, rows),
        rng.integers(3, size=(2, rows)),
    )
    table = pd.DataFrame({"a": a, "b": b, "c": (a + b) % 3}).map("L{}".format)
    return table.assign(
        entered=days("2020-01-01", entry).tz_localize("Europe/Rome").astype(str),
        days=np.minimum(until, 800 - entry),
        event=(until < 800 - entry) * 1,
        cost=rng.lognormal(8, 1, rows).round() * (rng.random(rows) < 0.05),
    )


@pytest.mark.parametrize("has_histories", [True, False])
def test_every_query_treats_each_row_alone(monkeypatch, tmp_path, has_histories):
    """A query must give a row the same answer when the rows before it are gone."""
    ask, checked = PrivateRows.ask, []

    def same(whole, part):
        if isinstance(whole, dict):
            return all(same(whole[name], part[name]) for name in whole)
        if isinstance(whole, tuple):
            return all(map(same, whole, part))
        tail = np.asarray(whole)[len(whole) - len(part) :]
        if tail.dtype.kind == "f":
            return np.allclose(tail, part, rtol=1e-4, atol=1e-5, equal_nan=True)
        return pd.Series(tail.ravel()).equals(pd.Series(np.asarray(part).ravel()))

    def twice(self, query):
        whole = ask(self, query)
        for start in (len(self.people) * 9 // 10, len(self.people)):
            checked.append(same(whole, query({n: own[start:] for n, own in self.rows.items()})))
        return whole

    monkeypatch.setattr(PrivateRows, "ask", twice)
    if has_histories:
        fitted(pd.concat([odd_person(4), clinic()]), tmp_path / "table.csv", 0, "patient")
    else:
        keep = ("Surv(days, event) ~ a * log1p(cost) + strata(b)", "days ~ ns(entered, 3) + c")
        table = load_table(trial())
        plan = Redraw(30, keep=keep).fit(table, np.random.default_rng(0)).plan
        assert {Combinations, Limit} <= set(map(type, plan.rules.rules))
        assert plan.zoned[0].usual == "Europe/Berlin"
    assert len(checked) > 200 and all(checked)


def test_every_view_of_people_treats_each_person_alone(monkeypatch, tmp_path):
    """A person's new rows must be the same when the people before them are gone."""
    regroup, checked = Gate.regroup, []

    def twice(self, query, *rest):
        def checking(rows, people):
            (whole, places), half = query(rows, people), people.max(initial=0) // 2
            start = np.searchsorted(people, half)
            part, own = query({n: x[start:] for n, x in rows.items()}, people[start:] - half)
            checked.append(np.array_equal(places[places >= start] - start, own))
            for name, values in whole.items():
                ours, theirs = (pd.Series(x.ravel()) for x in (values[places >= start], part[name]))
                checked.append(ours.equals(theirs))
            return whole, places

        return regroup(self, checking, *rest)

    monkeypatch.setattr(Gate, "regroup", twice)
    fitted(pd.concat([odd_person(4), clinic()]), tmp_path / "table.csv", 0, "patient")
    assert len(checked) > 50 and all(checked)


def test_both_gates_together_keep_to_the_budget(monkeypatch, tmp_path):
    spend, costs = Allowance.spend, []

    def counting(self, share):
        cost = spend(self, share)
        costs.extend([cost] if self.parent is None else [])
        return cost

    monkeypatch.setattr(Allowance, "spend", counting)
    redrawer, _ = fitted(clinic(), tmp_path / "table.csv", 0, "patient")
    (rho, delta), count, promised = np.sum(costs, axis=0), len(costs), Redraw().guarantee
    assert 0.95 * promised.rho < rho <= promised.rho
    assert delta <= promised.threshold_delta
    redrawer.draw(np.random.default_rng(0), 50)
    assert len(costs) == count


def test_a_frequent_patients_name_and_the_outlines_of_notes_stay_in(tmp_path):
    rng = np.random.default_rng(0)
    who = np.repeat(np.arange(500), [40] + [1] * 499)
    notes = [f"Mr {'Okonkwo' if n == 0 else n}, seen; took {rng.integers(999)} of it." for n in who]
    real = patients(500, 0).iloc[who].assign(id=who, note=notes)
    _, made = fitted(real, tmp_path / "table.csv", 0, "id")
    assert set(made.note) == {""}
    assert str(real.income.iloc[0]) not in set(made.income)


def test_the_richest_person_and_one_sunday_open_nothing(tmp_path):
    seen = np.random.default_rng(0).choice(pd.bdate_range("2023-01-02", "2024-12-31"), 1000)
    real = patients(1000, 0).assign(seen=seen)
    real.loc[0, ["income", "seen"]] = 5_123_456.78, pd.Timestamp("2024-03-10")
    _, made = fitted(real, tmp_path / "table.csv", 0)
    assert made.income.astype(float).max() < 400_000
    assert pd.to_datetime(made.seen).dt.day_of_week.max() == 4


def test_no_row_has_the_first_or_the_last_time_stamp(tmp_path):
    rng = np.random.default_rng(0)
    start = pd.Timestamp("2024-03-01") + pd.to_timedelta(rng.integers(2_600_000, size=1000), "s")
    real = pd.DataFrame(
        {"start": start, "end": start + pd.to_timedelta(rng.integers(60, 4000, 1000), "s")}
    )
    _, made = fitted(real, tmp_path / "table.csv", 0)
    assert not made.isin({*map(str, real.min()), *map(str, real.max())}).any(axis=None)
    assert (made.end > made.start).all()
