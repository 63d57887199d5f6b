"""Time redraw on a simulated table of six numbers, two categories and a date.

python benchmarks/repair_scale.py [ROWS]
"""

import resource
import sys
import time

import numpy as np
import pandas as pd

from tableleak.defenses.redraw import redraw


def simulate(rows: int) -> pd.DataFrame:
    rng = np.random.default_rng(0)
    latent = rng.normal(size=(rows, 9)) @ rng.normal(size=(9, 9)) / 3
    table = pd.DataFrame(np.exp(latent[:, :6] + 3).round(2)).add_prefix("number ")
    table["plan"] = np.array(["basic", "plus", "full"])[np.digitize(latent[:, 6], [0, 1])]
    table["town"] = pd.Series((latent[:, 7] * 30).astype(int)).map("town {}".format)
    table["joined"] = np.datetime64("2015-01-01") + (latent[:, 8] * 500).astype(int)
    return table


if __name__ == "__main__":
    redraw(simulate(100))  # compiles the kernels
    for rows in [int(sys.argv[1])] if sys.argv[1:] else [1_000, 100_000, 1_000_000]:
        table = simulate(rows)
        start, core = time.perf_counter(), time.process_time()
        redraw(table)
        wall, core = time.perf_counter() - start, time.process_time() - core
        peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20
        print(f"{rows:>9,} rows: {wall:.2f} s, {core:.2f} core-seconds, peak {peak:.1f} GiB")
