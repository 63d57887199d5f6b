"""A tour on a simulated clinic table. No row of it is a real person's."""

from collections.abc import Callable
from contextlib import AbstractContextManager
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from rich.console import Console
from rich.text import Text

from tableleak.api import audit, protect
from tableleak.errors import InputError
from tableleak.io.files import write_text
from tableleak.io.write import write_table

_ROWS = 2_500
_POLICY = {"name": "the demo's", "known": ["age", "sex", "bmi"], "sensitive": ["smoker", "ward"]}
_NOTICE = "Written by `tableleak demo`. Every row here is simulated.\n"


def simulate_clinic(rows: int, rng: np.random.Generator) -> pd.DataFrame:
    age = np.clip(rng.normal(54, 16, rows), 18, 95)
    smoker = rng.random(rows) < 0.3 - age / 500
    bmi = rng.lognormal(3.2 + age / 700, 0.15)
    glucose = rng.lognormal(4.1 + bmi / 55, 0.14)
    stay = 1 + rng.poisson(0.5 + age / 25 + smoker)
    return pd.DataFrame(
        {
            "age": age.round().astype(int),
            "sex": rng.choice(["female", "male"], rows),
            "ward": rng.choice(["general", "cardiology", "surgery"], rows, p=[0.5, 0.3, 0.2]),
            "smoker": np.where(smoker, "yes", "no"),
            "bmi": bmi.round(1),
            "systolic": rng.normal(85 + age / 2 + bmi / 2 + 5 * smoker, 10).round().astype(int),
            "glucose": np.where(rng.random(rows) < 0.06, np.nan, glucose.round(1)),
            "creatinine": rng.lognormal(age / 200 - 0.35, 0.2).round(3),
            "days_in_care": stay,
            "cost": (stay * rng.lognormal(6.4 + age / 250, 0.25)).round(2),
        }
    )


def memorise(train: pd.DataFrame, fresh: pd.DataFrame, rng: np.random.Generator) -> pd.DataFrame:
    """A release like an over-trained language model's: many rows repeat part of a training row."""
    sources = train.iloc[rng.integers(len(train), size=len(fresh))].reset_index(drop=True)
    recalled = (rng.random((len(fresh), 1)) < 0.4) & (rng.random(fresh.shape) < 0.7)
    return fresh.mask(recalled, sources)


def run_demo(folder: Path, progress: Callable[[], AbstractContextManager[None]]) -> None:
    notice = folder / "SIMULATED.txt"
    names = ("train", "holdout", "reference", "honest", "leaky")
    paths = {name: folder / f"{name}.csv" for name in (*names, "repaired")}
    if not notice.exists() and (taken := next((p for p in paths.values() if p.exists()), None)):
        raise InputError(f"{taken} exists and is not the demo's. Choose another folder.")
    rng, console = np.random.default_rng(1), Console(highlight=False)
    tables = {name: simulate_clinic(_ROWS, rng) for name in names}
    tables["leaky"] = memorise(tables["train"], tables["leaky"], rng)
    write_text(notice, _NOTICE)
    for name, table in tables.items():
        write_table(table, paths[name])
    real: dict[str, Any] = {role: paths[role] for role in names[:3]} | {"policy": _POLICY}
    console.print(Text(f"The clinic table in {folder} is simulated: no row is a real person's."))

    def chapter(title: str) -> None:
        console.print()
        console.rule(title, align="left", characters="-")

    chapter("1. An honest release: fresh rows of the same population")
    with progress():
        honest = audit(**real, synthetic=paths["honest"])
    console.print(honest.summary())

    chapter("2. A leaky release: its generator recalls parts of training rows")
    with progress():
        leaky = audit(**real, synthetic=paths["leaky"])
    console.print(leaky.summary())

    chapter("3. The leaky release, repaired and audited again")
    with progress():
        repaired = protect(
            **real,
            synthetic=paths["leaky"],
            out=paths["repaired"],
            target="cost",
            seed=0,
        )
    console.print(repaired.summary())
    for name, result in (("honest", honest), ("leaky", leaky), ("repaired", repaired)):
        result.to_json(folder / f"{name}.json")
        result.to_html(folder / f"{name}.html")
    console.print(Text(f"\nThe report of the leak: {folder / 'leaky.html'}"), soft_wrap=True)
    console.print(Text(f"The report of the repair: {folder / 'repaired.html'}"), soft_wrap=True)
