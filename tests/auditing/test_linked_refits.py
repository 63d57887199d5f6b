"""Refits of a generator of linked tables."""

import sys

import numpy as np
import pandas as pd
import pytest
from support import run_cli

from tableleak import AuditResult, InputError, audit

FEW = {"attacks": "near-lr,dcr", "group": "customer", "refits": 6}


def shop(count, seed):
    rng = np.random.default_rng(seed)
    customers = pd.DataFrame(
        {
            "customer": np.arange(count) + 1,
            "age": rng.normal(45, 12, count).round(1),
            "income": rng.normal(900, 200, count).round(1),
        }
    )
    owners = customers["customer"].repeat(rng.poisson(3, count)).to_numpy()
    orders = pd.DataFrame(
        {
            "customer": owners,
            "price": rng.normal(50, 9, len(owners)).round(3),
            "weight": rng.normal(20, 3, len(owners)).round(3),
            "rate": rng.choice(["low", "full"], len(owners)),
        }
    )
    tax = pd.DataFrame({"rate": ["low", "full"], "percent": [7, 19]})
    return {"customers": customers, "orders": orders, "tax": tax}


def fitted(train, count, seed):
    """Draw each column from a normal law that is fitted to it."""
    made = shop(count, seed)
    for name in ("customers", "orders"):
        for column in made[name].columns[1:3]:
            own, real = made[name][column], train[name][column]
            made[name][column] = ((own - own.mean()) / own.std() * real.std() + real.mean()).round(
                3
            )
    return made


def leaky(table):
    def generator(train, count, seed):
        made = fitted(train, count, seed)
        size = len(made[table]) // 5
        made[table].iloc[:size, 1:3] = (
            train[table].iloc[:, 1:3].sample(size, random_state=seed).values
        )
        return made

    return generator


def test_each_run_gets_all_rows_of_the_same_people_and_the_lookups():
    train, seen = shop(100, 0), []

    def generator(own, count, seed):
        seen.append(own)
        assert count == 80
        return fitted(own, count, seed)

    assert audit(train=train, generator=generator, **FEW).verdict != "leak"
    assert len({tuple(own["customers"]["customer"]) for own in seen}) == 6
    for own in seen:
        orders = train["orders"][train["orders"]["customer"].isin(own["customers"]["customer"])]
        pd.testing.assert_frame_equal(own["orders"], orders.reset_index(drop=True))
        pd.testing.assert_frame_equal(own["tax"], train["tax"])


@pytest.mark.parametrize("table", ["customers", "orders"])
def test_the_table_that_the_generator_leaks_is_named(table, tmp_path):
    result = audit(train=shop(200, 0), generator=leaky(table), **FEW)
    assert [name for name, own in result.tables.items() if own.verdict == "leak"] == [table]
    assert result.verdict == result.refits.verdict == "leak"
    result.to_json(tmp_path / "audit.json")
    assert AuditResult.load(tmp_path / "audit.json").page() == result.page()


def test_a_sound_generator_passes_but_not_with_the_release_of_another():
    train, options = shop(600, 1), FEW | {"generator": fitted, "refits": None}
    result = audit(train=train, synthetic=fitted(train, 600, 5), **options)
    assert result.verdict == result.refits.release == "pass"
    assert "person-history" in result.attacks
    options |= {"refits": 4}
    other = audit(train=train, synthetic=leaky("orders")(train, 600, 5), **options)
    assert other.refits.release != "pass"


def test_a_command_reads_a_folder_and_writes_one(tmp_path, capsys):
    (tmp_path / "train").mkdir()
    for name, table in shop(100, 0).items():
        table.to_csv(tmp_path / "train" / f"{name}.csv", index=False)
    script = tmp_path / "copy_all.py"
    script.write_text("import shutil, sys\nshutil.copytree(*sys.argv[1:], dirs_exist_ok=True)")
    command = f"{sys.executable} {script} {{train}} {{out}}"
    words = ["--group", "customer", "--refits", "4", "--attacks", "dcr", "--generator", command]
    assert run_cli("audit", "--train", tmp_path / "train", *words) == 3
    assert "'customers', 'orders'" in capsys.readouterr().out


@pytest.mark.parametrize(
    ("generator", "message"),
    [
        (lambda train, count, seed: train["orders"], "no dict"),
        (lambda train, count, seed: {"orders": train["orders"]}, "'customers' is missing"),
        (lambda train, count, seed: shop(10, seed), "10 of the 80 people"),
        ("digits", "makes one table"),
    ],
)
def test_an_unfit_generator_is_told_why(generator, message):
    with pytest.raises(InputError, match=message):
        audit(train=shop(100, 0), generator=generator, **FEW)
