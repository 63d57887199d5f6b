import numpy as np
import pandas as pd
import pytest
from support import run_cli

from tableleak import audit, split
from tableleak.schema import Kind, Reading
from tableleak.schema.datasets import load_datasets


def shop(seed=0, people=300):
    """Each branch numbers its own orders, and a tenth of the orders are guests'."""
    rng = np.random.default_rng(seed)
    keys = np.array([f"C{n}" for n in rng.choice(np.arange(10**5, 10**6), people, replace=False)])
    buyers = pd.Series(rng.choice(keys, 2 * people)).mask(rng.random(2 * people) < 0.1)
    orders = pd.DataFrame({"customer": buyers, "branch": rng.choice([*"nsw"], 2 * people)})
    orders["number"] = orders.groupby("branch").cumcount() + 1
    lines = orders.loc[orders.index.repeat(2), ["branch", "number"]].reset_index(drop=True)
    return {
        "customers": pd.DataFrame({"customer": keys, "age": rng.integers(18, 90, people)}),
        "orders": orders.assign(total=rng.lognormal(4, 1, 2 * people).round(2)),
        "lines": lines.assign(price=rng.lognormal(3, 1, 4 * people).round(2)),
    }


DECLARED = {"lines": {"links": {"branch": "orders.branch", "number": "orders.number"}}}


@pytest.mark.parametrize("schema", [None, {"format": 2, "tables": DECLARED}])
def test_lines_follow_their_order_by_two_columns_and_guests_are_kept(schema):
    whole = shop()
    parts = split(whole, group="customer", schema=schema)
    assert all(sum(len(part[name]) for part in parts) == len(own) for name, own in whole.items())
    assert all(len(part["lines"].merge(part["orders"])) == len(part["lines"]) for part in parts)
    assert all(part["orders"].customer.isna().any() for part in parts)


def test_such_tables_are_audited():
    train, holdout, _ = split(shop(), group="customer", holdout=0.5, reference=0)
    real = {"train": train, "holdout": holdout, "group": "customer", "attacks": "dcr"}
    assert audit(**real, synthetic=train).verdict == "leak"
    assert audit(**real, synthetic=shop(1, 150)).verdict != "leak"


def test_no_part_names_another_parts_people(tmp_path, capsys):
    rng, people = np.random.default_rng(0), shop()["customers"]
    senders, receivers = rng.choice(people.customer, (2, 900))
    bank = {
        "customers": people.assign(referrer=rng.choice(people.customer, 300)),
        "transfers": pd.DataFrame({"customer": senders, "receiver": receivers})
        .rename_axis("transfer")
        .reset_index(),
        "fees": pd.DataFrame({"transfer": range(900), "fee": rng.integers(9, size=900)}),
    }
    parts = split(bank, group="customer")
    for part in parts:
        own = part["customers"].customer
        assert part["transfers"].receiver.isin(own).all()
        assert part["customers"].referrer.dropna().isin(own).all()
        assert sorted(part["fees"].transfer) == sorted(part["transfers"].transfer)
    assert sum(len(part["customers"]) for part in parts) == 300
    both = np.isin([senders, receivers], parts.train["customers"].customer).all(axis=0)
    assert len(parts.train["transfers"]) == both.sum()
    (tmp_path / "bank").mkdir()
    for name, table in bank.items():
        table.to_csv(tmp_path / "bank" / f"{name}.csv", index=False)
    assert run_cli("split", tmp_path / "bank", "--group", "customer", "--out", tmp_path / "p") == 0
    assert "'transfers.receiver'" in capsys.readouterr().out


def test_a_column_that_points_at_a_lookup_table_is_a_category():
    rng, people = np.random.default_rng(0), shop()["customers"]
    clubs = pd.DataFrame({"club": [f"G{n}" for n in rng.choice(10**6, 60)], "fee": range(60)})
    members = {"customer": rng.choice(people.customer, 900), "club": rng.choice(clubs.club, 900)}
    train = {"customers": people, "clubs": clubs, "memberships": pd.DataFrame(members)}
    data = load_datasets({"train": train}, Reading(), "customer")
    assert data.tables["memberships"]["train"].kinds["club"] is Kind.CATEGORY
