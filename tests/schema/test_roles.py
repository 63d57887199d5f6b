"""A column's role follows from its values: how few rows hold each, and what each fixes."""

import numpy as np
import pandas as pd
import pytest

from tableleak import Reading
from tableleak.schema import Role, load_tables
from tableleak.schema.roles import Profile, infer_roles
from tableleak.spelling.cells import Cells

ROWS = 2400
LATIN, CYRILLIC = "abcdefghiklmnoprstu", "\u0431\u0432\u0433\u0434\u0436\u0437\u0438\u043b\u043c"
HAN = [chr(0x4E00 + i) for i in range(400)]


def words(length=7, letters=LATIN):
    return lambda rng, n: ["".join(row).title() for row in rng.choice(list(letters), (n, length))]


def full_names(letters=LATIN):
    return lambda rng, n: np.char.add(
        np.char.add(words(5, letters)(rng, n), " "), words(7, letters)(rng, n)
    )


def serial(form, start=1):
    return lambda rng, n: [form.format(start + i) for i in range(n)]


def digits(low, high, form="{}"):
    return lambda rng, n: [form.format(x) for x in low + rng.choice(high - low, n, replace=False)]


def one_of(count):
    return lambda rng, n: rng.choice(words()(rng, count), n)


def amount(mean, spread, decimals):
    return lambda rng, n: rng.normal(mean, spread, n).round(decimals)


def dates(first="1940-01-01", days=22_000):
    return lambda rng, n: pd.Timestamp(first) + pd.to_timedelta(rng.integers(days, size=n), "D")


def calendar(step, form=None):
    days = pd.date_range("2019-01-01", periods=400, freq=step)
    return lambda rng, n: days[:n].strftime(form) if form else days[:n]


def sex(rng, n):
    return rng.permutation(np.arange(n) % 2).astype(bool)


def age(rng, n):
    return rng.integers(18, 90, n)


def population(rng, n):
    return rng.lognormal(10, 1.2, n).astype(int)


def suffixed(make, end):
    return lambda rng, n: np.char.add(make(rng, n), end)


PLACE = {"lat": amount(48, 2, 4), "lon": amount(11, 3, 4), "population": population}
PRICE = amount(60, 15, 2)


def tables(count, key, fixed, seed=0):
    """Two tables whose column `key` has `count` values, each with its own cells of `fixed`."""
    rng = np.random.default_rng(seed)
    things = pd.DataFrame({name: make(rng, count) for name, make in {"key": key, **fixed}.items()})
    return {
        role: things.sample(ROWS, replace=True, random_state=rng)
        .reset_index(drop=True)
        .assign(cost=rng.lognormal(5, 1, ROWS).round(2), ward=rng.choice(list("NSEW"), ROWS))
        for role in ("train", "holdout")
    }


def people(sources, **options):
    schema = load_tables(sources, **options).schema
    return {column.name: column.is_certain for column in schema if column.role is Role.PERSON}


SHARED_BY_MANY = {
    "first names": (40, words(4), {}),
    "first names with a sex": (300, words(5), {"sex": sex}),
    "towns in states": (200, words(), {"state": one_of(12)}),
    "villages in states": (900, words(), {"state": one_of(12)}),
    "numbered towns in states": (200, serial("Town {}"), {"state": one_of(12)}),
    "towns of two words": (60, full_names(), {"state": one_of(12)}),
    "Chinese towns": (200, words(3, HAN), {"state": one_of(12)}),
    "towns on the map": (200, words(), PLACE),
    "towns on the map in states": (600, words(), {"state": one_of(12), **PLACE}),
    "towns on the coast or not": (60, words(), {"state": one_of(9), "coast": sex, **PLACE}),
    "towns with a population": (200, words(), {"population": population}),
    "postcodes": (800, digits(1000, 20_000, "{:05}"), {}),
    "postcodes in states": (300, digits(10_000, 99_000), {"state": one_of(12)}),
    "products with prices": (60, serial("SKU-{:04}"), {"price": PRICE}),
    "products on shelves": (300, serial("SKU-{:08}"), {"price": PRICE, "shelf": one_of(9)}),
    "products of brands": (80, full_names(), {"shelf": one_of(6), "brand": one_of(9)}),
    "hospitals with addresses": (
        150,
        suffixed(words(), " Hospital"),
        {"address": suffixed(words(), " Road 1"), "beds": population},
    ),
    "diagnoses with descriptions": (
        150,
        lambda rng, n: [f"{'EIJK'[i % 4]}{10 + i // 10}.{i % 10}" for i in range(n)],
        {"description": suffixed(words(), "itis")},
    ),
    "weeks": (200, calendar("W", "%Y-W%U"), {"start": calendar("W")}),
    "months": (48, calendar("MS", "%b %Y"), {"end": calendar("ME")}),
    "periods": (48, calendar("MS", "%Y%m"), {"start": calendar("MS")}),
    "trading days": (300, serial("{}"), {"day": calendar("B")}),
    "hours": (400, calendar("h", "%Y%m%d%H"), {}),
    "bands of income": (20, lambda rng, n: [f"{i}0000-{i}9999" for i in range(1, n + 1)], {}),
    "round amounts": (60, lambda rng, n: 10**8 + 10**7 * np.arange(n), {}),
    "scores with bands": (
        400,
        serial("{}"),
        {"passed": lambda rng, n: np.arange(n) > 180, "grade": lambda rng, n: np.arange(n) // 70},
    ),
}
MAY_NAME_PEOPLE = {
    "names with birth dates": (200, full_names(), {"born": dates()}),
    "surnames with birth dates": (40, words(), {"born": dates()}),
    "five people": (5, words(), {"born": dates()}),
    "pupils of one year": (100, words(), {"born": dates("2015-09-01", 365)}),
    "numbers with birth dates": (60, serial("{}"), {"born": dates()}),
    "padded numbers with birth dates": (60, serial("{:06}"), {"born": dates()}),
    "stations with opening dates": (80, words(), {"opened": dates("1900-01-01")}),
    "names alone": (200, full_names(), {}),
    "Russian names": (200, full_names(CYRILLIC), {}),
    "Chinese names": (200, words(3, HAN), {}),
    "names with incomes": (200, full_names(), {"income": population}),
    "names with regions": (200, full_names(), {"region": one_of(5)}),
    "keys alone": (200, serial("P{:04}"), {}),
    "handles with three rows": (900, words(), {}),
    "numbers with a sex": (400, serial("{}"), {"sex": sex}),
    "numbers with a height": (400, digits(100_000, 999_000), {"height": amount(170, 9, 1)}),
    "numbers with many rows": (40, serial("{}"), {"sex": sex, "age": age, "home": one_of(5)}),
    "surnames with a sex and an age": (50, words(), {"sex": sex, "age": age}),
    "surnames in one sex": (400, words(), {"age": age, "school": one_of(4)}),
    "ten keys with a sex and an age": (10, serial("S{:02}"), {"sex": sex, "age": age}),
    "ten social security numbers": (10, digits(10**8, 10**9, "{:011_}"), {}),
    "phone numbers": (30, digits(10**9, 10**10), {"home": one_of(5)}),
    "insurance numbers": (30, digits(10**5, 10**6, "QQ{}C"), {}),
    "hashes": (30, digits(2**59, 2**60, "{:x}"), {}),
}


@pytest.mark.parametrize("seed", range(2))
@pytest.mark.parametrize("case", SHARED_BY_MANY)
def test_a_label_that_many_share_is_no_person(case, seed):
    assert people(tables(*SHARED_BY_MANY[case], seed)) == {}


@pytest.mark.parametrize("seed", range(2))
@pytest.mark.parametrize("case", MAY_NAME_PEOPLE)
def test_a_label_that_may_name_people_is_an_uncertain_identifier(case, seed):
    assert people(tables(*MAY_NAME_PEOPLE[case], seed)) == {"key": False}


def test_some_wrong_or_blank_birth_dates_hide_no_person():
    sources = tables(60, words(), {"born": dates()})
    born = sources["train"]["born"]
    sources["train"]["born"] = born.mask(born.index % 10 == 0, born.shift()).mask(born.index < 900)
    assert people(sources) == {"key": False}


def test_amounts_that_repeat_by_chance_are_no_people():
    amounts = np.random.default_rng(0).integers(100_000, 1_000_000, 20_000)
    assert people({"train": pd.DataFrame({"x": amounts})}) == {}


def test_the_long_tail_of_a_skewed_list_of_codes_is_no_people():
    codes = pd.DataFrame(np.random.default_rng(0).zipf(1.8, (ROWS, 5)).clip(max=300))
    assert people({"train": codes.map("E{}".format)}) == {}


def test_an_amount_that_is_mostly_zero_is_no_person_whatever_it_fixes():
    rng = np.random.default_rng(0)
    bracket = rng.integers(0, 30, ROWS)
    table = pd.DataFrame({"loss": 1400 + 37 * bracket, "wed": bracket % 2, "job": bracket % 3})
    table.loc[200:, "loss"] = 0
    assert people({"train": table.astype({"wed": str, "job": str})}) == {}


def test_a_count_of_days_is_no_person():
    table = tables(300, words(), {"born": dates()})["train"].drop(columns="key")
    table["days"] = (table["born"] - pd.Timestamp("1930-01-01")).dt.days
    assert people({"train": table}) == {}


def test_the_user_settles_a_column_and_what_it_fixes_stays_a_measure():
    fixed = {"born": dates(), "sex": sex, "income": population, "name": full_names()}
    sources = tables(200, serial("P{}"), fixed)
    assert people(sources) == {"key": False, "name": False}
    assert people(sources, group="key") == {"key": True, "name": True}
    assert people(sources, reading=Reading({"key": "category"})) == {"name": False}
    assert people(sources, reading=Reading({"key": "category", "name": "category"})) == {}


def test_a_key_is_told_from_the_income_that_goes_with_it():
    sources = tables(200, serial("{}"), {"born": dates(), "income": digits(20_000, 90_000)})
    assert people({role: table.iloc[:, ::-1] for role, table in sources.items()}) == {"key": False}


def test_a_label_that_goes_with_a_personal_number_is_asked_about_too():
    sources = tables(50, words(), {"ssn": digits(10**8, 10**9)})
    assert people(sources) == {"key": False, "ssn": False}


def test_numbers_that_their_file_calls_labels_are_codes():
    cells, numbers = {"train": Cells(pd.Series([1, 2, 9] * 20))}, {"train": np.array([1.0, 2, 9])}
    inferred = infer_roles([Profile("x", cells, numbers, None, each) for each in (True, False)])
    assert [own[:2] for own in inferred] == [("category", "code"), ("number", "measure")]


@pytest.mark.parametrize("key", [words(), serial("{}")])
def test_a_finer_key_hides_no_person(key):
    table = tables(60, key, {"born": dates()})["train"]
    table["visit"] = table["key"].astype(str) + "/" + (table.index % 8).astype(str)
    assert people({"train": table}, group="visit") == {"key": False, "visit": True}
    assert people({"train": table}, reading=Reading({"visit": "category"})) == {"key": False}


def test_addresses_name_people_for_certain():
    assert people(tables(5, suffixed(words(), "@example.org"), {})) == {"key": True}


@pytest.mark.parametrize("case", ["first names", "keys alone", "postcodes"])
def test_the_header_plays_no_part(case):
    sources = tables(*(SHARED_BY_MANY | MAY_NAME_PEOPLE)[case])
    found = set()
    for name in ("x", "patient_id", "surname", "phone", "Nachname"):
        renamed = {role: table.rename(columns={"key": name}) for role, table in sources.items()}
        column = load_tables(renamed).find(name, "")
        found.add((column.kind, column.role, column.is_certain))
    assert len(found) == 1


@pytest.mark.parametrize(
    ("values", "role"),
    [
        (range(5_000_001, 5_000_101), Role.ROW_NUMBER),
        ([f"acct-{i:04}" for i in range(70, 170)], Role.ROW_NUMBER),
        (np.random.default_rng(0).permutation(100), Role.ROW_NUMBER),
        (np.random.default_rng(0).permutation(100) + 7000, Role.PERSON),
        (np.delete(np.arange(101), 40), Role.PERSON),
        ([f"user{i}@example.org" for i in range(100)], Role.PERSON),
        (words(40, HAN)(np.random.default_rng(0), 100), Role.FREE_TEXT),
        (["008.45", "042", "250.00", "401.9"] * 25, Role.CODE),
        ([f"{i * 1.37:08.2f}" for i in range(100)], Role.MEASURE),
        (["007", *map(str, np.arange(99) % 40)], Role.MEASURE),
    ],
)
def test_the_role_of_a_column_by_itself(values, role):
    assert load_tables({"train": pd.DataFrame({"x": values})}).schema[0].role is role
