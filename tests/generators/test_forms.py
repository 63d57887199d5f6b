import datetime

import numpy as np
import pandas as pd
import pytest

from tableleak import load_generator, make_generator

TINY = {"layers": 1, "width": 16, "heads": 2, "epochs": 1}


def test_forms_come_back_from_a_saved_model(tmp_path):
    rng = np.random.default_rng(0)
    times = pd.Series(pd.to_datetime(rng.integers(1e9, 1.7e9, 120), unit="s"))
    real = pd.DataFrame(
        {
            "zip": rng.choice(["01234", "90210", "00501", None], 120),
            "share": [f"{n}%" for n in rng.integers(0, 99, 120)],
            "clock": times.dt.strftime("%H:%M"),
            "born": times.dt.strftime("%Y%m%d").astype(int),
            "wait": pd.to_timedelta(rng.integers(18, 89, 120), "min"),
            "time": times.dt.time,
            "day": times.dt.date,
        }
    )
    make_generator("digits", **TINY).fit(real, seed=0).save(tmp_path / "m.safetensors")
    made = load_generator(tmp_path / "m.safetensors").sample(40, seed=0)
    assert set(made["zip"].dropna()) <= set(real["zip"]) and made["zip"].hasnans
    assert made["share"].str.fullmatch(r"\d+%").all()
    assert made["clock"].str.fullmatch(r"\d\d:\d\d").all()
    assert made["born"].dtype == int and made["born"].between(20010101, 20231231).all()
    assert made["wait"].between(real["wait"].min(), real["wait"].max()).all()
    assert (type(made["time"][0]), type(made["day"][0])) == (datetime.time, datetime.date)


@pytest.mark.parametrize(("people", "visits"), [(15, 40), (100, 25)])
def test_people_with_many_rows_are_not_named(people, visits):
    rng = np.random.default_rng(0)
    words = ["".join(rng.choice(list("abcdefgh"), 6)) for _ in range(2 * people)]
    named = pd.DataFrame(
        {
            "patient_id": rng.integers(10**5, 10**6, people).astype(str),
            "contact": [f"{word}@example.org" for word in words[:people]],
            "name": [f"{a} {b}".title() for a, b in zip(words[::2], words[1::2], strict=True)],
            "ssn": [f"{a}-{a % 89}-{a * 7}" for a in rng.integers(150, 999, people)],
        }
    )
    real = named.loc[named.index.repeat(visits)].assign(age=rng.integers(18, 90, people * visits))
    made = make_generator("digits", **TINY).fit(real, seed=0).sample(100, seed=0)
    assert not any(made[name].isin(named[name]).any() for name in named)
