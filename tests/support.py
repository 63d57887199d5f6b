"""Small tables and a way to run the command, for all tests."""

import sys
from dataclasses import replace
from pathlib import Path
from unittest import mock

import numpy as np
import pandas as pd
import pytest

from tableleak.cli import main
from tableleak.demo import simulate_clinic

SHARED = Path(__file__).resolve().parents[2] / "shared" / "data"
needs_shared = pytest.mark.skipif(
    not SHARED.is_dir(), reason="the public data is not beside the repo"
)


def clinic(rows, seed):
    return simulate_clinic(rows, np.random.default_rng(seed))


def honest(rows=400, seed=0):
    """The keyword arguments of an audit whose release is fresh rows."""
    roles = ("train", "holdout", "synthetic")
    return {role: clinic(rows, [seed, number]) for number, role in enumerate(roles)}


def with_copies(tables, share):
    count = round(share * len(tables["synthetic"]))
    release = pd.concat([tables["train"][:count], tables["synthetic"][count:]], ignore_index=True)
    return tables | {"synthetic": release}


def saved(tables, folder):
    """Write tables as CSV, and return them as command-line options."""
    for role, table in tables.items():
        table.to_csv(folder / f"{role}.csv", index=False)
    return [part for role in tables for part in (f"--{role}", folder / f"{role}.csv")]


def figures(result):
    """What must not depend on how the tables were saved."""
    attacks = {name: replace(attack, columns=[]) for name, attack in result.attacks.items()}
    return result.verdict, attacks, result.copies


def run_cli(*arguments):
    """Run the command in this process, and return its exit status."""
    with (
        mock.patch.object(sys, "argv", ["tableleak", *map(str, arguments)]),
        mock.patch("signal.signal"),
        pytest.raises(SystemExit) as stop,
    ):
        main()
    return stop.value.code


def holds_all_of(opened, stored):
    """Whether every value of a stored result is in its place. Later formats may add keys."""
    if isinstance(stored, dict):
        return all(key in opened and holds_all_of(opened[key], stored[key]) for key in stored)
    if isinstance(stored, list):
        return len(opened) == len(stored) and all(map(holds_all_of, opened, stored))
    return opened == stored


def patients(rows, seed):
    """A narrow table, which is quick to audit many times."""
    rng = np.random.default_rng(seed)
    age = rng.integers(18, 90, rows)
    return pd.DataFrame(
        {
            "age": age,
            "income": np.exp(rng.normal(10 + age / 100, 0.5)).round(2),
            "bmi": rng.normal(26, 4, rows).round(1),
            "pulse": rng.normal(70, 9, rows).round(),
            "ward": rng.choice(list("abcdefgh"), rows),
        }
    )


def fresh(train, rows, seed):
    """A perfect generator: other people of the same population."""
    return patients(rows, [1, seed])


def bootstrap(train, rows, seed):
    """A generator that copies."""
    return train.sample(rows, replace=True, random_state=seed).reset_index(drop=True)


def doubts(result):
    return {finding.code.value for finding in result.findings if finding.standing != "within"}
