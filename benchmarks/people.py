"""Audits of people with several rows: power on linked releases, false alarms, and scale.

    python benchmarks/people.py DATA [linked] [honest] [scale]

DATA holds `linked/*/` and `real/health_panel.csv`.
"""

import resource
import subprocess
import sys
import tempfile
import time
from collections import Counter
from pathlib import Path

import numpy as np
import pandas as pd

import tableleak

KEYS = {"airbnb": "user_id", "california": "household_id"}


def linked(data):
    """The TPR at 1% FPR of the leading attack on whole people, and the best in each table."""
    for name, key in KEYS.items():
        folder = data / "linked" / name
        for release in sorted(folder.glob("synthetic_*")):
            real = {role: folder / role for role in ("train", "holdout", "reference")}
            result = tableleak.audit(**real, synthetic=release, group=key, explain=False)
            tprs = pd.Series({n: a.tpr_at_fpr["0.01"].value for n, a in result.attacks.items()})
            best = tprs.groupby(lambda n: n.partition("/")[0] if "/" in n else "people").max()
            lead = result.attacks["person-learned"].tpr_at_fpr["0.01"]
            figures = f"{lead.value:.3f} ({lead.low:.2f} to {lead.high:.2f})"
            print(name, release.name, result.verdict, figures, best.round(3).to_dict(), flush=True)


def shop(count, rng, orders=8.0, spread=1.2):
    """Customers, their orders and each order's items. A few customers have most of the rows."""
    keys = rng.permutation(count) + 1
    wealth = rng.normal(size=count)
    customers = pd.DataFrame(
        {
            "customer_id": keys,
            "age": rng.integers(18, 90, count),
            "region": rng.choice([*"NESW"], count),
            "income": np.exp(10 + wealth / 2).round(-2),
        }
    )
    sizes = np.ceil(rng.lognormal(np.log(orders) - spread**2 / 2, spread, count)).astype(int)
    owner = np.arange(count).repeat(sizes)
    made = pd.DataFrame(
        {
            "order_id": np.arange(len(owner)) + 1,
            "customer_id": keys[owner],
            "day": np.datetime64("2022-01-01") + rng.integers(900, size=len(owner)),
            "channel": np.where(rng.random(len(owner)) < 0.5 + wealth[owner] / 5, "web", "store"),
        }
    )
    order = np.arange(len(owner)).repeat(1 + rng.poisson(0.83, len(owner)))
    items = pd.DataFrame(
        {
            "order_id": order + 1,
            "kind": rng.choice([*"abcdefgh"], len(order)),
            "units": 1 + rng.poisson(1, len(order)),
            "price": rng.lognormal(3 + wealth[owner[order]] / 3, 0.7).round(2),
        }
    )
    return {"customers": customers, "orders": made, "items": items}


def parts(count, rng, **shape):
    train, holdout, release = (shop(count, rng, **shape) for _ in range(3))
    for table in holdout.values():
        table[table.filter(like="_id").columns] += 10**7
    return {"train": train, "holdout": holdout, "synthetic": release}


def honest(data):
    """Fresh people: 100 draws of a real panel, and 100 of three linked tables."""
    rng = np.random.default_rng(0)
    panel = pd.read_csv(data / "real" / "health_panel.csv")
    panel = panel[["id", "year", "docvis", "hospvis", "female", "age", "hhninc"]]
    visits = pd.read_csv(data / "linked/airbnb/train/session.csv").drop(columns="session_id")
    counts = {"one table": Counter(), "linked": Counter()}
    for seed in range(100):
        table, key = (panel, "id") if seed % 2 else (visits, "user_id")
        chosen = np.split(rng.permutation(table[key].unique())[:450], 3)
        train, holdout, release = (table[table[key].isin(keys)] for keys in chosen)
        release = release.assign(**{key: pd.factorize(release[key])[0] + 1})
        one = {"train": train, "holdout": holdout, "synthetic": release, "group": key}
        several = parts(120, rng, orders=3.0) | {"group": "customer_id"}
        for name, tables in zip(counts, (one, several), strict=True):
            result = tableleak.audit(**tables, seed=seed, explain=False)
            counts[name][str(result.verdict)] += 1
            if result.verdict == "leak":
                print("   ", result.reasons[:2], flush=True)
    print({name: dict(own) for name, own in counts.items()})


def scale(data):
    """The command on three tables with 20,000 people and about 500,000 rows a part."""
    with tempfile.TemporaryDirectory() as scratch:
        command = [sys.executable, "-m", "tableleak", "audit", "--group", "customer_id"]
        for role, tables in parts(20_000, np.random.default_rng(0)).items():
            Path(scratch, role).mkdir()
            for name, table in tables.items():
                table.to_csv(Path(scratch, role, f"{name}.csv"), index=False)
            command += [f"--{role}", Path(scratch, role)]
            print(role, sum(map(len, tables.values())), "rows", flush=True)
        start = time.perf_counter()
        status = subprocess.run(command, check=False).returncode
        seconds, used = time.perf_counter() - start, resource.getrusage(resource.RUSAGE_CHILDREN)
    print(f"status {status}, {seconds:.0f} s, {used.ru_maxrss / 1e6:.1f} GB")


if __name__ == "__main__":
    for part in sys.argv[2:] or ["linked", "honest", "scale"]:
        globals()[part](Path(sys.argv[1]))
