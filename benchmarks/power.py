"""How strong each attack is: on the Gen-LRA simulation, and on releases from real generators.

python benchmarks/power.py DATA
"""

import sys
from pathlib import Path

import numpy as np
import pandas as pd

import tableleak
from tableleak.attacks import ATTACKS

PUBLISHED = list(ATTACKS)[:11]


def figures(**tables):
    attacks = tableleak.audit(**tables, explain=False).attacks
    rows = {
        name: (a.auc.value, a.tpr_at_fpr["0"].value, a.tpr_at_fpr["0.01"].value)
        for name, a in attacks.items()
    }
    return pd.DataFrame.from_dict(rows, orient="index", columns=["AUC", "TPR@0", "TPR@1%"])


def simulation(epsilon, seed, n=500, d=40, rho=1.0):
    rng = np.random.default_rng(seed)
    train, holdout, reference, release = rng.normal(size=(4, n, d))
    overfit = rng.random(n) < epsilon
    release[overfit] = (train[rng.integers(n, size=n)] + rho * rng.normal(size=(n, d)))[overfit]
    tables = {"train": train, "holdout": holdout, "reference": reference, "synthetic": release}
    return figures(**{role: pd.DataFrame(rows) for role, rows in tables.items()})


def release(path):
    given = {role: path.with_stem(role) for role in ("train", "holdout", "reference")}
    return figures(synthetic=path, **{role: p for role, p in given.items() if p.exists()})


def show(title, runs):
    mean = sum(runs) / len(runs)
    print(f"\n{title} ({len(runs)})\n{mean.round(3).to_string()}", flush=True)
    return mean


def main(data):
    for epsilon in (1, 0):
        show(f"Simulation, epsilon {epsilon}", [simulation(epsilon, seed) for seed in range(10)])
    early = {
        folder.name: [release(folder / f"synthetic_epoch{n}.csv") for n in (10, 15, 20)]
        for folder in sorted(data.glob("releases/digits_*"))
    }
    groups = {"All digit models": [run for runs in early.values() for run in runs], **early}
    for name, runs in groups.items():
        tpr = show(f"{name}, 10 to 20 epochs", runs)["TPR@1%"]
        times = tpr[["copy-lr", "ensemble", "learned"]] / tpr[PUBLISHED].max()
        print("Times the best published TPR:", times.round(2).to_dict())
    for path in sorted(data.glob("releases/rtf_*/synthetic.csv")):
        show(path.parent.name, [release(path)])
    others = [p for kind in ("ft", "icl", "mostly") for p in data.glob(f"releases/{kind}_*/syn*")]
    for title, paths in (("Third-party releases", others), ("Zoo", data.glob("zoo/*/synthetic*"))):
        runs = [release(path) for path in sorted(paths)]
        show(title, runs)
        show(f"Their mean rank of {len(ATTACKS)}", [run.rank(ascending=False) for run in runs])


if __name__ == "__main__":
    main(Path(sys.argv[1]))
