"""How often the verdict is right, on honest releases and on planted copies.

    python benchmarks/verdicts.py DATA [honest] [planted] [tables] [releases]

DATA holds `real/*.csv` and `releases/*/`. An honest release is fresh rows of the same table.
"""

import sys
from collections import Counter
from pathlib import Path

import numpy as np
import pandas as pd

import tableleak
from tableleak.schema import load_tables

LARGE = ["adult", "california_housing", "casp", "taxis", "rare labels", "coarse"]
SMALL = ["abalone", "blood_transfusion", "car", "credit_g", "kc1", "sick", "titanic", "spambase"]
SMALL += ["wine_quality_white", "loans", "steel_plates_faults", "wide"]
ADVISED = 1_900


def population(data, name):
    """A public table, or a simulated one that is wide, has rare labels, or is mostly duplicates."""
    rng, rows = np.random.default_rng(0), 50_000
    if name == "wide":
        return (
            pd.DataFrame(rng.normal(size=(5_000, 4)) @ rng.normal(size=(4, 120)))
            .round()
            .clip(-3, 3)
        )
    if name == "rare labels":
        labels = pd.DataFrame(rng.zipf(1.8, (rows, 5)).clip(max=300)).map("c{}".format)
        return labels.assign(amount=rng.pareto(2, rows).round(2), age=rng.integers(18, 90, rows))
    if name == "coarse":
        return pd.DataFrame(rng.poisson(1.2, (rows, 5)))
    return pd.read_csv(data / "real" / f"{name}.csv")


def thirds(table, rows, rng):
    rows = min(rows, len(table) // 3)
    picked = table.iloc[rng.permutation(len(table))[: 3 * rows]]
    return [picked.iloc[i * rows : (i + 1) * rows].reset_index(drop=True) for i in range(3)]


def plant(train, release, share, rng, changed=False):
    copies = train.iloc[rng.permutation(len(train))[: round(share * len(release))]].copy()
    for row, column in enumerate(rng.integers(train.shape[1], size=len(copies) * changed)):
        others = release.iloc[:, column][release.iloc[:, column] != copies.iat[row, column]]
        if len(others):
            copies.iat[row, column] = others.iloc[rng.integers(len(others))]
    return pd.concat([copies, release.iloc[len(copies) :]])


def run(train, holdout, release, seed=0, **options):
    return tableleak.audit(
        train=train, holdout=holdout, synthetic=release, seed=seed, explain=False, **options
    )


def declared(rng, **tables):
    """Three random known columns and a sensitive one."""
    names = [column.name for column in load_tables(tables).columns if column.kind.is_compared]
    *known, sensitive = rng.permutation(names)[:4].tolist()
    return {"known": known, "sensitive": sensitive}


def honest(data):
    rng, totals = np.random.default_rng(0), {"advised": Counter(), "smaller": Counter()}
    for name in LARGE + SMALL:
        table, counts = population(data, name), Counter()
        for draw in range(40 if name in LARGE else 30):
            rows = ADVISED if name in LARGE else int(rng.choice([50, 150, 400, 1_000]))
            train, holdout, release = thirds(table, rows, rng)
            is_cut = name in SMALL and draw % 3 == 0
            holdout = holdout[: rows // 4] if is_cut else holdout
            parts = {"train": train, "holdout": holdout, "synthetic": release}
            options = declared(rng, **parts) if draw % 2 else {}
            result = run(train, holdout, release, draw, **options)
            counts[str(result.verdict)] += 1
            if result.verdict == "leak" or (name in LARGE and result.verdict != "pass"):
                print("   ", result.verdict, result.reasons[:2])
        totals["advised" if name in LARGE else "smaller"] += counts
        print(name, dict(counts), flush=True)
    print({size: dict(counts) for size, counts in totals.items()})


def planted(data):
    rng = np.random.default_rng(1)
    for name in LARGE[:4]:
        table = pd.read_csv(data / "real" / f"{name}.csv")
        for label, share, changed in (("2% verbatim", 0.02, False), ("3% changed", 0.03, True)):
            draws = [thirds(table, 2_000, rng) for _ in range(5)]
            verdicts = [run(t, h, plant(t, s, share, rng, changed)).verdict for t, h, s in draws]
            print(name, label, dict(Counter(map(str, verdicts))), flush=True)


def tables(data):
    rng = np.random.default_rng(2)
    for path in sorted((data / "real").glob("*.csv")):
        train, holdout, release = thirds(pd.read_csv(path), 10**9, rng)
        results = [run(train, holdout, s) for s in (release, plant(train, release, 0.1, rng))]
        failed = [n for r in results for n, a in r.attacks.items() if a.status != "ran"]
        why = results[1].reasons[0] if results[1].verdict != "leak" else ""
        print(f"{path.stem:22} {len(train):6} rows  honest: {results[0].verdict:13}", end="")
        print(f"10% copied: {results[1].verdict}", *failed, why, flush=True)


def releases(data):
    for path in sorted(data.glob("releases/*/synthetic*.csv")):
        given = {role: path.with_name(f"{role}.csv") for role in ("train", "holdout", "reference")}
        result = tableleak.audit(synthetic=path, **{r: p for r, p in given.items() if p.exists()})
        aucs = (f"{name} {result.attacks[name].auc.value:.3f}" for name in ("levatt", "dcr"))
        print(f"{path.parent.name}/{path.name:30}", result.verdict, *aucs, flush=True)


if __name__ == "__main__":
    for part in sys.argv[2:] or ["honest", "planted", "tables", "releases"]:
        globals()[part](Path(sys.argv[1]))
