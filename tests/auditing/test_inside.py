"""Leaks inside text, identifiers and structured cells, and values in another form."""

import base64
import hashlib
import json
import uuid
import zlib

import numpy as np
import pytest
from support import doubts, patients

from tableleak import audit
from tableleak.auditing.disguises import Disguised
from tableleak.auditing.forms import has_another_form
from tableleak.report import plain

ROWS, ROLES = 300, ("train", "holdout", "synthetic")
INSIDE = {"attacks": "inside", "explain": False}


def words(rng, count=ROWS, length=7):
    return ["".join(own) for own in rng.choice(list("abdeghiklmnoprstu"), (count, length))]


VOCABULARY = words(np.random.default_rng(0), 80, 4)


def numbers(rng, count=ROWS):
    return [str(number) for number in rng.integers(10**9, 10**10, count)]


def notes(rng, inserts):
    around = rng.choice(VOCABULARY, (len(inserts), 2, 3))
    return [" ".join([*a, own, *b]) for (a, b), own in zip(around, inserts, strict=True)]


def names(rng):
    return [f"{a} {b}".title() for a, b in zip(words(rng, length=4), words(rng), strict=True)]


def points(places):
    return [f"POINT ({x:.5f} {y:.5f})" for x, y in places]


def records(rows):
    return [json.dumps({"kg": round(a, 3), "cm": round(b, 3)}) for a, b in rows.tolist()]


def places(rng):
    return rng.normal(50, 1, (ROWS, 2))


def as_they_are(values, rng):
    return values


KINDS = {
    "names in new notes": (names, lambda x, rng: notes(rng, x), lambda x, rng: notes(rng, x)),
    "last digits": (numbers, as_they_are, lambda x, rng: [f"******{own[-4:]}" for own in x]),
    "first digits": (numbers, as_they_are, lambda x, rng: [f"{own[:7]}123" for own in x]),
    "numbers moved up": (numbers, as_they_are, lambda x, rng: [str(int(n) + 87654321) for n in x]),
    "outlines": (
        names,
        as_they_are,
        lambda x, rng: [f"{own[0]}**{own[3:6]}*****{own[-1]}" for own in x],
    ),
    "points": (
        places,
        lambda x, rng: points(x),
        lambda x, rng: points(x + rng.normal(0, 1e-3, x.shape)),
    ),
    "records": (
        places,
        lambda x, rng: records(x),
        lambda x, rng: records(x + rng.normal(0, 2e-3, x.shape)),
    ),
}


def tables(kind, seed=0, leaks=True):
    rng, (draw, spell, hand_on) = np.random.default_rng(seed), KINDS[kind]
    ours, theirs, fresh = (draw(rng) for _ in ROLES)
    made = hand_on(ours, rng) if leaks else spell(fresh, rng)
    cells = spell(ours, rng), spell(theirs, rng), rng.permutation(made)
    return {
        role: patients(ROWS, [seed, n])[["age", "bmi"]].assign(x=cells[n])
        for n, role in enumerate(ROLES)
    }


@pytest.mark.parametrize("kind", KINDS)
def test_the_attack_finds_each_kind_and_names_its_column(kind):
    result = audit(**tables(kind), **INSIDE)
    assert result.verdict == "leak"
    assert (result.attacks["inside"].auc.value > 0.9, result.attacks["inside"].columns) == (
        True,
        ["x"],
    )
    assert "within" not in [point.standing for point in plain.points(result)][:4]


@pytest.mark.parametrize("kind", ["names in new notes", "first digits", "points"])
def test_with_no_holdout_the_counts_find_it(kind):
    assert audit(**tables(kind) | {"holdout": None}, **INSIDE).verdict == "leak"
    assert audit(**tables(kind, leaks=False) | {"holdout": None}, **INSIDE).verdict != "leak"


def test_honest_text_is_no_leak_and_its_scores_are_chance():
    found = [audit(**tables(k, seed, leaks=False), **INSIDE) for k in KINDS for seed in (1, 2)]
    assert not [
        result for result in found if result.verdict == "leak" or "coding" in doubts(result)
    ]
    aucs = [result.attacks["inside"].auc.value for result in found]
    assert np.mean(aucs) == pytest.approx(0.5, abs=0.025)


def test_one_real_number_in_a_new_note_rules_out_a_pass_and_is_not_quoted():
    rng, given = np.random.default_rng(0), tables("last digits")
    ours, theirs, fresh = (numbers(rng) for _ in ROLES)
    fresh[5] = f"({ours[9][:3]}) {ours[9][3:6]}-{ours[9][6:]}"
    for role, own in zip(ROLES, (ours, theirs, fresh), strict=True):
        given[role]["x"] = notes(rng, own)
    result = audit(**given, attacks="dcr")
    assert "lone copies" in doubts(result)
    assert result.copied_values["x (rare words)"].train_matched == 1
    assert ours[9][6:] not in str(result)


def test_an_amount_that_a_note_quotes_is_found():
    rng = np.random.default_rng(0)
    given = {role: patients(ROWS, n) for n, role in enumerate(ROLES)}
    for role, table in given.items():
        quoted = given["train"]["income"].map("{:.2f}".format)
        table["note"] = notes(rng, rng.permutation(quoted) if role == "synthetic" else words(rng))
    assert audit(**given, **INSIDE).attacks["inside"].columns == ["income"]


def test_refits_see_inside_too():
    def rewrite(train, rows, seed):
        rng, own = np.random.default_rng(seed), train["x"].str.extract(r"([A-Z].*[A-Z]\w+)")[0]
        return patients(rows, seed)[["age", "bmi"]].assign(x=notes(rng, rng.permutation(own)))

    result = audit(
        train=tables("names in new notes")["train"], generator=rewrite, refits=4, **INSIDE
    )
    assert (result.verdict, result.attacks["inside"].auc.value > 0.9) == ("leak", True)


DISGUISES = {
    "sha-256": lambda x: hashlib.sha256(x.encode()).hexdigest(),
    "md5 of the lower case, cut": lambda x: (
        hashlib.md5(x.lower().encode()).hexdigest()[:10].upper()
    ),
    "a digest in base64": lambda x: base64.b64encode(hashlib.sha1(x.encode()).digest()).decode(),
    "a line's digest in a sentence": lambda x: (
        "see " + hashlib.sha512(x.encode() + b"\n").hexdigest()
    ),
    "a digest after a prefix": lambda x: "user_" + hashlib.md5(x.encode()).hexdigest()[:10],
    "uuid": lambda x: str(uuid.uuid5(uuid.NAMESPACE_DNS, x)),
    "crc-32": lambda x: str(zlib.crc32(x.encode())),
    "base64": lambda x: base64.b64encode(x.encode()).decode(),
    "hexadecimal": lambda x: x.encode().hex(),
    "backwards": lambda x: x[::-1],
}


@pytest.mark.parametrize("name", DISGUISES)
def test_disguised_values_are_traced_to_their_rows_and_others_are_not(name):
    real = names(np.random.default_rng(0))
    sources = Disguised([[DISGUISES[name](value) for value in real[:100]]]).sources(real)
    assert (sources[:100] == np.arange(100)).mean() > 0.95
    assert (sources[100:] == -1).all()


def test_a_hash_is_a_leak_and_a_salted_one_is_no_pass():
    given = tables("outlines")
    for salt, verdict in (("", "leak"), ("pepper", "inconclusive")):
        given["synthetic"]["x"] = (salt + given["train"]["x"]).map(DISGUISES["sha-256"])
        result = audit(**given, attacks="dcr")
        assert (result.verdict, "coding" in doubts(result)) == (verdict, True)
        assert ("--ignore" in " ".join(result.advice)) == bool(salt)


def test_forms_are_told_apart():
    rng = np.random.default_rng(0)
    mails, prose = [f"{word}@example.org" for word in words(rng)], notes(rng, words(rng))
    hashed = [DISGUISES["sha-256"](mail) for mail in mails]
    for real, release in [
        (mails, [own[:12] for own in hashed]),
        (mails, mails[40:] + hashed[:40]),
        (numbers(rng), [own[:10] for own in hashed]),
        (names(rng), [f"{name[0]}. {name[5]}." for name in names(rng)]),
        (prose, [own.translate(str.maketrans("aeioubdg", "eioaudgb")) for own in prose]),
        (prose, [DISGUISES["base64"](own) for own in prose]),
    ]:
        assert has_another_form(real, release)
    for real, release in [
        (mails, [f"{word}.{word[:2]}7@mail.com" for word in words(rng)]),
        (mails, ["(removed)"] * ROWS),
        (numbers(rng), [f"{own[:3]}-{own[3:]}99" for own in numbers(rng)]),
        (prose, [f"Seen on day {n}: {own}!" for n, own in enumerate(notes(rng, words(rng)))]),
    ]:
        assert not has_another_form(real, release)


def test_numbers_that_differ_in_their_first_digit_and_one_more_do_not_match():
    given = tables("last digits")
    real = given["train"]["x"]
    given["synthetic"]["x"] = [
        f"{int(x[0]) % 9 + 1}{x[1:5]}{(int(x[5]) + 1) % 10}{x[6:]}" for x in real
    ]
    assert audit(**given, attacks="dcr").copied_values["x"].train_matched == 0


def test_made_up_numbers_are_no_leak_of_those_that_a_rule_handed_out():
    rng, rows = np.random.default_rng(0), 1500
    real = rng.permutation(rows) * 7919
    train, release = (
        patients(rows, n)[["age"]].assign(x=[f"user.{number}@example.org" for number in own])
        for n, own in enumerate((real, rng.integers(real.max(), size=rows)))
    )
    result = audit(train=train, synthetic=release, explain=False)
    assert not doubts(result) & {"copies", "beyond chance"}
