"""Time redraw and protect on a simulated table of six numbers, two categories and a date.

python benchmarks/repair_scale.py

For protect, the three tables are of one size, and a fifth of the release is copied.
"""

import resource
import time

import numpy as np
import pandas as pd

from tableleak import protect
from tableleak.defenses.redraw import redraw


def simulate(rows: int) -> pd.DataFrame:
    rng = np.random.default_rng(0)
    latent = rng.normal(size=(rows, 9)) @ rng.normal(size=(9, 9)) / 3
    table = pd.DataFrame(np.exp(latent[:, :6] + 3).round(2)).add_prefix("number ")
    table["plan"] = np.array(["basic", "plus", "full"])[np.digitize(latent[:, 6], [0, 1])]
    table["town"] = pd.Series((latent[:, 7] * 30).astype(int)).map("town {}".format)
    table["joined"] = np.datetime64("2015-01-01") + (latent[:, 8] * 500).astype(int)
    return table


def timed(label, function, *arguments, **options):
    start, core = time.perf_counter(), time.process_time()
    result = function(*arguments, **options)
    wall, core = time.perf_counter() - start, time.process_time() - core
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20
    print(f"{label}: {wall:.2f} s, {core:.2f} core-seconds, peak so far {peak:.1f} GiB", flush=True)
    return result


def leaky(rows):
    table = simulate(3 * rows)
    release = pd.concat([table[: rows // 5], table[2 * rows + rows // 5 :]])
    return {"train": table[:rows], "holdout": table[rows : 2 * rows], "synthetic": release}


if __name__ == "__main__":
    protect(**leaky(200), seed=0)  # compiles the kernels
    for rows in (2_000, 20_000):
        repair = timed(f"protect, {rows:,} rows", protect, **leaky(rows), seed=0)
        kept = repair.trials[repair.final]
        print(f"  {repair.outcome} with {kept.label}, after {len(repair.trials)} audits")
    for rows in (1_000, 100_000, 1_000_000):
        timed(f"redraw, {rows:,} rows", redraw, simulate(rows), seed=0)
