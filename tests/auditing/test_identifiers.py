"""Copied identifiers and text are found, and counters are no leak."""

import numpy as np
import pytest
from support import honest, with_copies

from tableleak import InputError, audit


def each(tables, change):
    return {role: change(table) for role, table in tables.items()}


def use(result, name):
    return next(column.use for column in result.columns if column.name == name)


def numbered(tables, name, spell, starts):
    return {
        role: table.assign(**{name: [spell(start + i) for i in range(len(table))]})
        for (role, table), start in zip(tables.items(), starts, strict=True)
    }


@pytest.mark.parametrize("spell", [int, "P{:05}".format, lambda i: f"{i * 2654435761 % 2**32:x}"])
def test_copied_rows_are_found_under_fresh_identifiers(spell):
    result = audit(**numbered(with_copies(honest(), 1), "ref", spell, (1, 401, 5001)))
    assert result.verdict == "leak"
    assert result.copies["exact"].train_matched == 400
    assert use(result, "ref").startswith("left out")


@pytest.mark.parametrize("spell", [int, "row-{}".format])
def test_a_row_counter_is_no_leak(spell):
    result = audit(**numbered(honest(1500), "n", spell, (1, 1501, 1)))
    assert result.verdict == "pass"
    assert "numbers the rows" in use(result, "n")


@pytest.mark.parametrize(
    ("name", "spell"),
    [
        ("contact", "user{}@example.org".format),
        ("account", lambda i: 100_000 + i),
        ("x", lambda i: 10**9 + i * 2654435761 % 10**9),
        ("remark", "seen on ward {0} with a cough for {0} days and no fever".format),
    ],
)
def test_repeated_identifiers_and_text_leak(name, spell):
    result = audit(**numbered(honest(), name, spell, (1, 401, 1)))
    assert result.verdict == "leak"
    assert repr(name) in result.reasons[0]


def test_a_passage_inside_other_text_leaks_and_one_address_rules_out_a_pass():
    rng, tables = np.random.default_rng(0), honest(1500)
    notes = each(
        tables,
        lambda t: t.assign(note=[" ".join(map(str, rng.integers(0, 99, 12))) for _ in t.index]),
    )
    notes["synthetic"].loc[:49, "note"] = "Note: " + notes["train"]["note"][:50].str[3:]
    assert audit(**notes, attacks="dcr").copied_values["note"].train_matched == 50
    mails = numbered(tables, "mail", "u{}@example.org".format, (0, 5000, 1499))
    result = audit(**mails, attacks="dcr")
    assert result.verdict == "inconclusive"
    assert "'mail'" in result.reasons[0]


def accounts(tables):
    rng = np.random.default_rng(0)
    return each(tables, lambda t: t.assign(x=rng.integers(10**9, 10**10, len(t)).astype(str)))


@pytest.mark.parametrize("filler", ["0", "unknown", ""])
def test_a_filler_in_most_cells_hides_no_identifier(filler):
    rng = np.random.default_rng(1)
    tables = each(
        accounts(honest()), lambda t: t.assign(x=t["x"].mask(rng.random(400) < 0.8, filler))
    )
    assert audit(**tables, attacks="dcr").copied_values["x"].train_matched == 0
    tables["synthetic"]["x"] = tables["train"]["x"]
    assert "values of column 'x'" in audit(**tables, attacks="dcr").reasons[0]


@pytest.mark.parametrize(
    "hide",
    [
        lambda release, x: release.assign(x=x.astype(int).map("{:,}".format)),
        lambda release, x: release.assign(x="+0" + x),
        lambda release, x: release.assign(x="+1" + x),
        lambda release, x: release.assign(x="P" + x),
        lambda release, x: release.assign(cost=x.astype(float)),
        lambda release, x: release.assign(ward="billed to " + x),
        lambda release, x: release.drop(columns="x").assign(sex=x),
    ],
)
def test_identifiers_are_found_respelled_or_in_another_column(hide):
    tables = accounts(honest())
    result = audit(
        **tables | {"synthetic": hide(tables["synthetic"], tables["train"]["x"])}, attacks="dcr"
    )
    assert result.copied_values["x"].train_matched == 400


def test_addresses_are_found_among_numbers_and_under_another_domain():
    tables = numbered(honest(), "mail", "person{}@example.org".format, (0, 400, 800))
    moved = tables["train"]["mail"].str.replace(".org", ".com")
    release = tables["synthetic"].assign(mail=moved)
    assert audit(**tables | {"synthetic": release}, attacks="dcr").verdict == "leak"
    tables = each(
        tables, lambda t: t.assign(cost=t["cost"].astype(str).mask(t.index < 15, t.pop("mail")))
    )
    assert audit(**tables, attacks="dcr").verdict != "leak"
    tables["synthetic"].loc[:14, "cost"] = tables["train"]["cost"][:15]
    assert "values of column 'cost'" in audit(**tables, attacks="dcr").reasons[0]


def test_an_index_that_holds_identifiers_is_a_column(tmp_path):
    tables = each(accounts(honest()), lambda t: t.set_index("x").rename_axis(None))
    tables["synthetic"].index = tables["train"].index
    tables["synthetic"].to_csv(tmp_path / "s.csv")
    tables["synthetic"].to_parquet(tmp_path / "s.parquet")
    for release in (tables["synthetic"], tmp_path / "s.csv", tmp_path / "s.parquet"):
        assert audit(**tables | {"synthetic": release}, attacks="dcr").verdict == "leak"
    plain = accounts(honest())
    with pytest.raises(InputError, match="no column 'index'"):
        audit(**plain | {"synthetic": plain["synthetic"].set_index(plain["train"]["x"])})
    with pytest.raises(InputError, match="no column 'index'"):
        audit(**honest() | {"synthetic": tables["synthetic"]})


def test_random_numbers_in_the_range_of_a_counter_with_gaps_are_no_leak():
    rng, tables = np.random.default_rng(0), honest()
    for role, first in (("train", 1), ("holdout", 501), ("synthetic", 1)):
        tables[role]["id"] = first + rng.permutation(500)[:400]
    assert audit(**tables, attacks="dcr").verdict != "leak"
    tables["synthetic"]["id"] = tables["train"]["id"]
    assert audit(**tables, attacks="dcr").verdict == "leak"
