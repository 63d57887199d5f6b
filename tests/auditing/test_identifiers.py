"""Copied identifiers and text are found, and counters are no leak."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support import figures, honest, with_copies

from tableleak import InputError, audit


def each(tables, change):
    return {role: change(table) for role, table in tables.items()}


def use(result, name):
    return next(column.use for column in result.columns if column.name == name)


def quick(tables):
    return audit(**tables, attacks="dcr", explain=False)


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


@pytest.mark.parametrize("start", [1, 70_000_001])
@pytest.mark.parametrize("spell", [int, "row-{}".format, "ACCT{}0".format])
def test_a_row_counter_is_no_leak(spell, start):
    result = quick(numbered(honest(1500), "account", spell, (start, start + 1500, start)))
    assert result.verdict == "pass"
    assert "numbers the rows" in use(result, "account")


@pytest.mark.parametrize(
    ("name", "spell"),
    [
        ("contact", "user{}@example.org".format),
        ("account", lambda i: 100_000 + i * 7919 % 400 + i // 401 * 400),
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


NARROW = each(honest(200), lambda table: table[["age", "cost"]])
SPELLINGS = [int, "{:09}".format, "P-{}".format, "u{}@example.org".format, "{:x}z".format]
HEADERS = st.sampled_from(["account", "patient_id", "phone", "index", "Nr", "\u59d3\u540d"])


@settings(max_examples=25, derandomize=True, deadline=None)
@given(
    header=HEADERS | st.text("abcxyz_", min_size=3, max_size=8).map("c{}".format),
    spell=st.sampled_from(SPELLINGS),
    start=st.sampled_from([1, 4_000, 100_000, 7_000_000_000]),
    room=st.sampled_from([1, 3, 1_000]),
    order=st.sampled_from(["dealt", "later", "counted"]),
)
def test_copied_identifiers_get_one_verdict_under_any_header(header, spell, start, room, order):
    """The holdout's numbers are dealt at random, or come later, or all count up the rows."""
    rng = np.random.default_rng(0)
    numbers = start + rng.choice(400 * room, 400, replace=False)
    if order != "dealt":
        numbers = np.sort(numbers).reshape(2, -1)
        numbers = (numbers if order == "counted" else rng.permuted(numbers, axis=1)).ravel()
    values = [spell(number) for number in numbers.tolist()]
    parts = {"train": values[:200], "holdout": values[200:], "synthetic": values[:200]}
    verdicts = {
        quick({r: table.assign(**{name: parts[r]}) for r, table in NARROW.items()}).verdict
        for name in (header, "x")
    }
    assert len(verdicts) == 1
    is_a_counter = room == 1 and (order == "counted" or (order == "later" and start == 1))
    assert is_a_counter or verdicts == {"leak"}


def test_a_small_holdout_does_not_make_copied_numbers_a_counter():
    tables, numbers = honest(1000), np.random.default_rng(0).permutation(1050) + 1
    tables["holdout"] = tables["holdout"][:50].assign(n=numbers[1000:])
    tables["train"]["n"] = tables["synthetic"]["n"] = np.sort(numbers[:1000])
    assert "values of column 'n'" in quick(tables).reasons[0]


def test_a_counter_in_the_release_hides_no_identifier():
    tables = accounts(honest())
    counted = tables["synthetic"].assign(x=np.arange(400).astype(str))
    assert quick(tables | {"synthetic": counted}).verdict != "leak"
    moved = counted.assign(ward=tables["train"]["x"])
    assert quick(tables | {"synthetic": moved}).copied_values["x"].train_matched == 400
    counted.loc[:11, "x"] = tables["train"]["x"][:12]
    assert quick(tables | {"synthetic": counted}).copied_values["x"].train_matched == 12


def spelled(tables, letters, length):
    rng = np.random.default_rng(0)
    return each(
        tables, lambda t: t.assign(x=["".join(r) for r in rng.choice(letters, (len(t), length))])
    )


HAN = [chr(0x4E00 + i) for i in range(800)]


@pytest.mark.parametrize(
    ("letters", "length", "change"),
    [
        (HAN, 60, lambda x: x.str[:-1]),
        (HAN, 60, lambda x: HAN[0] + x.str[20:40]),
        (list("0123456789abcdef"), 16, lambda x: x.str[:5] + "g" + x.str[6:]),
        (list("123456789"), 12, lambda x: x.str[:-1] + "0"),
        (list("abcdefghijklm"), 14, lambda x: x.str[:3] + x.str[4:]),
        (list("abcdefghijklm"), 14, lambda x: "z" + x),
    ],
)
def test_changed_text_and_identifiers_are_found(letters, length, change):
    tables = spelled(honest(), letters, length)
    assert quick(tables).copied_values["x"].train_matched == 0
    tables["synthetic"]["x"] = change(tables["train"]["x"])
    result = quick(tables)
    assert (result.verdict, result.copied_values["x"].train_matched) == ("leak", 400)


def test_labels_that_most_rows_have_to_themselves_are_looked_for():
    tables = each(spelled(honest(), list("abcdefgh"), 7), lambda t: t.assign(x=t["x"][:330]))
    tables = each(tables, lambda t: t.fillna({"x": t["x"].shift(330)}))
    tables["synthetic"]["x"] = tables["train"]["x"]
    assert quick(tables).copied_values["x"].train_matched == 330


@pytest.mark.parametrize("role", ["train", "holdout", "synthetic"])
def test_codes_give_one_result_with_or_without_their_zeros(role):
    rng = np.random.default_rng(0)
    codes = {"zip": ["02134", "00501", "10001"], "icd": ["008.45", "042", "250.00", "786.50"]}
    tables = each(honest(), lambda t: t.assign(**{n: rng.choice(c, 400) for n, c in codes.items()}))
    tables = with_copies(tables, 0.1)
    bare = tables[role].astype({"zip": int, "icd": float})
    assert figures(quick(tables | {role: bare})) == figures(quick(tables))


@pytest.mark.parametrize("is_copied", [False, True])
def test_with_no_holdout_the_gaps_tell_made_up_numbers_from_real_ones(is_copied):
    rng, tables = np.random.default_rng(0), honest(600)
    real, drawn = (rng.choice(1500, 600, replace=False) + 5000 for _ in range(2))
    for role, numbers in (
        ("train", real),
        ("synthetic", rng.permutation(real) if is_copied else drawn),
    ):
        tables[role]["key"] = [f"P{number}" for number in numbers]
    assert (audit(**tables | {"holdout": None}).verdict == "leak") == is_copied
