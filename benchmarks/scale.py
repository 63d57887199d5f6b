"""Time and memory of the command, from start-up to a million synthetic rows.

    python benchmarks/scale.py DATA [start] [adult] [sdmetrics] [shapes] [million]

The part `sdmetrics` needs SDMetrics installed by hand; tableleak does not depend on it.
"""

import os
import subprocess
import sys
import tempfile
import time
import warnings
from pathlib import Path

import numpy as np
import pandas as pd

import tableleak
from tableleak.demo import simulate_clinic

ROLES = ("train", "holdout", "synthetic")


def command(job, *arguments, repeats=1):
    times = []
    for _ in range(repeats):
        start = time.perf_counter()
        line = [sys.executable, "-m", "tableleak", *map(str, arguments)]
        process = subprocess.Popen(line, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
        _, status, usage = os.wait4(process.pid, 0)
        times.append(time.perf_counter() - start)
    memory, status = usage.ru_maxrss / 2**20, os.waitstatus_to_exitcode(status)
    print(f"{job:52} {min(times):7.2f} s {memory:5.2f} GB  status {status}", flush=True)


def audit(job, paths, scratch, repeats=1):
    options = [
        part for role, path in zip(ROLES, paths, strict=True) for part in (f"--{role}", path)
    ]
    outputs = ["--html", scratch / "r.html", "--json", scratch / "r.json"]
    command(job, "audit", *options, *outputs, repeats=repeats)
    settings = tableleak.AuditResult.load(scratch / "r.json").settings
    if settings.attacked_rows < settings.real_rows:
        print(f"  attacked {settings.attacked_rows:,} of {settings.real_rows:,} real rows")


def simulated(job, make, sizes, scratch):
    paths = [scratch / f"{role}.csv" for role in ROLES]
    for seed, (path, rows) in enumerate(zip(paths, sizes, strict=True)):
        make(rows, np.random.default_rng(seed)).to_csv(path, index=False)
    audit(job, paths, scratch)


def start(data, scratch):
    command("--help", "--help", repeats=5)
    audit("1,000 rows a table", [data / f"releases/rtf_casp/{r}.csv" for r in ROLES], scratch, 3)


def adult_paths(data):
    names = ("train", "holdout", "synthetic_mostlyai")
    return [data / f"releases/mostly_adult/{name}.csv" for name in names]


def adult(data, scratch):
    audit("mostly_adult", adult_paths(data), scratch)


def sdmetrics(data, _):
    for rows in (5_000, 10_000):
        against_sdmetrics(data, rows)


def against_sdmetrics(data, rows):
    from sdmetrics.single_table import DCROverfittingProtection

    train, holdout, release = (pd.read_csv(path, nrows=rows) for path in adult_paths(data))
    kinds = {
        c: {"sdtype": "numerical" if t.kind == "i" else "categorical"}
        for c, t in train.dtypes.items()
    }
    tableleak.audit(train=train[:99], holdout=holdout[:99], synthetic=release[:99])
    begin = time.perf_counter()
    tableleak.audit(train=train, holdout=holdout, synthetic=release)
    middle = time.perf_counter()
    DCROverfittingProtection.compute(
        train, release, holdout, {"tables": {"t": {"columns": kinds}}}, "t"
    )
    ours, theirs = middle - begin, time.perf_counter() - middle
    print(f"{rows:,} rows: {ours:.2f} s against SDMetrics' {theirs:.2f} s, {theirs / ours:.1f}x")


def shapes(_, scratch):
    def numbers(columns):
        return lambda rows, rng: pd.DataFrame(rng.normal(size=(rows, columns)).round(3))

    def labels(columns):
        return lambda rows, rng: pd.DataFrame(rng.choice(list("aaabbc"), (rows, columns)))

    for job, make, rows in (
        ("3 numbers", numbers(3), 50_000),
        ("100 numbers", numbers(100), 5_000),
        ("30 categories", labels(30), 20_000),
        ("500 categories", labels(500), 2_000),
    ):
        simulated(f"{rows:,} rows a table, {job}", make, [rows] * 3, scratch)


def million(_, scratch):
    for rows in (100_000, 1_000_000):
        job = f"{rows:,} synthetic against 100,000 real rows"
        simulated(job, simulate_clinic, (50_000, 50_000, rows), scratch)


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    with tempfile.TemporaryDirectory() as folder:
        for part in sys.argv[2:] or ["start", "adult", "shapes", "million"]:
            globals()[part](Path(sys.argv[1]), Path(folder))
