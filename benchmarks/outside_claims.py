"""What canaries find in outside libraries that claim epsilon 1.

    python benchmarks/outside_claims.py opendp
    python benchmarks/outside_claims.py datasynthesizer PYTHON

OpenDP must be importable. DataSynthesizer needs older libraries, so it runs in the environment of
PYTHON, as one process that serves all runs.
"""

import io
import subprocess
import sys
import tempfile
from contextlib import redirect_stdout
from pathlib import Path

import numpy as np
import pandas as pd


def opendp_histogram(train, rows, seed):
    """Draw from OpenDP's noisy counts of all cells, with public ranges and labels."""
    import opendp.prelude as dp
    from claims import BINS, RANGES, WARDS

    dp.enable_features("contrib")
    rng, shape = np.random.default_rng(seed), (BINS, BINS, len(WARDS))
    train = train[train["ward"].isin(WARDS)]
    edges = {name: np.linspace(*own, BINS + 1) for name, own in RANGES.items()}
    bins = [np.digitize(train[name], own[1:-1]) for name, own in edges.items()]
    cells = np.ravel_multi_index((*bins, pd.Index(WARDS).get_indexer(train["ward"])), shape)
    space = dp.vector_domain(dp.atom_domain(T=int)), dp.symmetric_distance()
    counted = space >> dp.t.then_count_by_categories([*range(np.prod(shape))], null_category=False)
    measurement = counted >> dp.m.then_laplace(1.0)
    assert measurement.map(1) == 1
    noisy = np.array(measurement(cells.tolist())).clip(0)
    *bins, ward = np.unravel_index(rng.choice(len(noisy), rows, p=noisy / noisy.sum()), shape)
    made = {n: rng.uniform(e[b], e[b + 1]) for (n, e), b in zip(edges.items(), bins, strict=True)}
    return pd.DataFrame(made | {"ward": np.array(WARDS)[ward]}).round({"age": 0, "cost": 2})


def serve():
    """Fit DataSynthesizer's independent attributes for each line of input, as its manual does."""
    from DataSynthesizer.DataDescriber import DataDescriber
    from DataSynthesizer.DataGenerator import DataGenerator

    for line in sys.stdin:
        folder, rows, seed = line.split()
        with redirect_stdout(io.StringIO()):
            describer, generator = DataDescriber(), DataGenerator()
            describer.describe_dataset_in_independent_attribute_mode(
                f"{folder}/train.csv", epsilon=1, seed=int(seed)
            )
            describer.save_dataset_description_to_file(f"{folder}/model.json")
            generator.generate_dataset_in_independent_mode(
                int(rows), f"{folder}/model.json", seed=int(seed)
            )
            generator.save_synthetic_data(f"{folder}/made.csv")
        print(flush=True)


def report(generator):
    from claims import patients, tested

    for seed in range(3):
        finding, claim = tested(patients(np.random.default_rng(seed)), generator, seed)
        print(finding.standing, repr(finding.concerns), claim, flush=True)


def datasynthesizer(python):
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with (
        tempfile.TemporaryDirectory() as folder,
        subprocess.Popen([python, "-E", __file__, "serve"], **pipes) as server,
    ):

        def generator(train, rows, seed):
            train.to_csv(Path(folder, "train.csv"), index=False)
            print(folder, rows, seed, file=server.stdin, flush=True)
            assert server.stdout.readline()
            return pd.read_csv(Path(folder, "made.csv"))

        report(generator)


if __name__ == "__main__":
    parts = {"serve": serve, "datasynthesizer": datasynthesizer}
    parts.get(sys.argv[1], lambda: report(opendp_histogram))(*sys.argv[2:])
