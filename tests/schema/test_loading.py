import shlex

import numpy as np
import pandas as pd
import pytest
from support import clinic

from tableleak import InputError, Reading, audit
from tableleak.schema import load, load_tables, with_release
from tableleak.schema.types import ColumnType


def births(first, years):
    days = np.random.default_rng(0).integers(0, years * 365, 300)
    return pd.DataFrame({"born": pd.Timestamp(first, 1, 1) + pd.to_timedelta(days, "D")})


def written(table, layout):
    return table.assign(born=table["born"].dt.strftime(layout))


@pytest.mark.parametrize("layout", ["%d/%m/%y", "%m-%d-%y 00:00", "%d-%b-%y", "%B %d, %y"])
@pytest.mark.parametrize("first", [1880, 1935, 2010])
def test_years_of_two_digits_take_their_century_from_the_other_table(layout, first):
    full = births(first, 90)
    for roles in (("train", "synthetic"), ("synthetic", "train")):
        tables = load_tables(dict(zip(roles, (full, written(full, layout)), strict=True)))
        assert tables["train"].frame.equals(tables["synthetic"].frame)


def test_years_of_two_digits_alone_stay_together():
    full = births(1935, 70)
    read = load_tables({"train": written(full, "%d/%m/%y")})["train"].frame
    assert (read["born"] == full["born"]).all()


def test_years_of_two_digits_are_refused_beside_over_a_century():
    full = births(1900, 120)
    with pytest.raises(InputError, match=r"'born' of the synthetic table.*four digits"):
        load_tables({"train": full, "synthetic": written(full, "%d/%m/%y")})


def test_the_advice_on_absent_and_masked_columns_leads_to_a_verdict_in_one_step():
    extra = {f"extra {n}": np.arange(200) % (n + 2) for n in range(10)}
    train, holdout, release = (clinic(200, seed).assign(**extra) for seed in range(3))
    tables = {
        "train": train,
        "holdout": holdout.drop(columns="age"),
        "synthetic": release.drop(columns=list(extra)).assign(cost="[MASKED]"),
    }
    with pytest.raises(InputError) as error:
        audit(**tables)
    words = shlex.split(str(error.value).rpartition(": ")[2])
    assert set(words[::2]) == {"--ignore"}
    assert set(words[1::2]) == {"age", "cost", *extra}
    result = audit(**tables, attacks="dcr", reading=Reading(ignore=words[1::2]))
    assert result.verdict in ("pass", "inconclusive")


def test_another_release_costs_no_work_on_the_real_tables(monkeypatch):
    real = {"train": clinic(200, 0), "holdout": clinic(210, 1)}
    tables, release = load_tables(real | {"synthetic": clinic(50, 2)}), clinic(60, 3)
    afresh = load_tables(real | {"synthetic": release})
    parse, rows = ColumnType.parse, set()
    monkeypatch.setattr(
        ColumnType, "parse", lambda t, raw: rows.add(len(raw.cells.codes)) or parse(t, raw)
    )
    monkeypatch.setattr(load, "infer_roles", None)
    again = with_release(tables, release)
    assert rows == {60}
    assert again.schema == afresh.schema
    assert all(again[role].frame.equals(afresh[role].frame) for role in afresh)


def test_real_times_are_read_again_if_the_release_has_no_zone():
    times = written(births(2001, 9), "%Y-%m-%d 12:00:00+02:00")
    tables = load_tables({"train": times, "synthetic": times})
    assert set(tables["train"].frame["born"].dt.hour) == {10}
    again = with_release(tables, written(births(2001, 9), "%Y-%m-%d 12:00:00"))
    assert again["train"].frame.equals(again["synthetic"].frame)
