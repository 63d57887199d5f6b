"""How often canaries refute a claim of epsilon 1, for histograms that are sound and that are not.

    python benchmarks/claims.py [RUNS [GENERATOR...]]

Only the test of the claim runs, and not the rest of the audit.
"""

import sys
import time
from collections import Counter
from functools import partial

import numpy as np
import pandas as pd

from tableleak.auditing.claims import CLAIM_SHARE, judge_claim, prepare_claim
from tableleak.auditing.findings import ALPHA
from tableleak.auditing.options import read_data
from tableleak.generators.refitting import as_mechanism

RANGES, WARDS, BINS = {"age": (0, 110), "cost": (0, 5000)}, list("abcde"), 8


def patients(rng, rows=1000):
    return pd.DataFrame(
        {
            "age": rng.integers(18, 90, rows),
            "cost": rng.lognormal(6, 0.7, rows).round(2),
            "ward": rng.choice(WARDS, rows),
        }
    )


def histogram(train, rows, seed, epsilon=1.0, reads_range=False, reads_labels=False):
    """Draw from the counts of all cells, with Laplace noise."""
    rng = np.random.default_rng(seed)
    wards = sorted(train["ward"].unique()) if reads_labels else WARDS
    train = train[train["ward"].isin(wards)]
    ranges = {n: (train[n].min(), train[n].max()) if reads_range else r for n, r in RANGES.items()}
    edges = {name: np.linspace(*own, BINS + 1) for name, own in ranges.items()}
    bins = [np.digitize(train[name], own[1:-1]) for name, own in edges.items()]
    counts = np.zeros((BINS, BINS, len(wards)))
    np.add.at(counts, (*bins, pd.Index(wards).get_indexer(train["ward"])), 1)
    noisy = (counts + rng.laplace(0, 1 / epsilon, counts.shape)).clip(0).ravel()
    *bins, ward = np.unravel_index(
        rng.choice(len(noisy), rows, p=noisy / noisy.sum()), counts.shape
    )
    made = {n: rng.uniform(e[b], e[b + 1]) for (n, e), b in zip(edges.items(), bins, strict=True)}
    return pd.DataFrame(made | {"ward": np.array(wards)[ward]}).round({"age": 0, "cost": 2})


GENERATORS = {
    "sound": histogram,
    "no noise": partial(histogram, epsilon=np.inf),
    "range from the rows": partial(histogram, reads_range=True),
    "labels from the rows": partial(histogram, reads_labels=True),
    "a tenth of the noise": partial(histogram, epsilon=10),
}


def tested(table, generator, seed):
    data = read_data({"train": table}, {})
    claim = prepare_claim(1.0, data, as_mechanism(generator), {}, seed)
    return judge_claim(claim, [], CLAIM_SHARE * ALPHA)


def main(runs="10", *chosen):
    for name in chosen or GENERATORS:
        start = time.process_time()
        tables = (patients(np.random.default_rng(seed)) for seed in range(int(runs)))
        found = [tested(table, GENERATORS[name], seed) for seed, table in enumerate(tables)]
        refuted = Counter(finding.concerns for finding, _ in found if finding.standing == "past")
        bound = np.median([claim.lower_bound for _, claim in found])
        print(
            f"{name:24}refuted {refuted.total()} of {runs} {dict(refuted)}, median bound "
            f"{bound:.2f}, {time.process_time() - start:.0f} CPU seconds",
            flush=True,
        )


if __name__ == "__main__":
    main(*sys.argv[1:])
