"""How much of a survey's contrast private training keeps, after each kind of first stage.

    python benchmarks/private_contrast.py DATA/real/election_survey.csv [--epsilon 8] [--seeds 5]

The contrast is the weighted support for a ban among the most religious, less that among the least.
For uniform rows, the table's own labels and ranges stand in for a public schema.
"""

import argparse
import time
from pathlib import Path

import numpy as np
import pandas as pd
from private_releases import public_schema

from tableleak import make_generator


def contrast(table: pd.DataFrame) -> float:
    groups = (table[table["importance"] == level] for level in ("very", "not"))
    most, least = (np.average(own["abortion"] == "Yes", weights=own["weight"]) for own in groups)
    return most - least


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("table", type=Path)
    parser.add_argument("--epsilon", type=float, default=8)
    parser.add_argument("--seeds", type=int, default=5)
    args = parser.parse_args()
    real = pd.read_csv(args.table)
    print(f"The real contrast is {contrast(real):.3f}.")
    public = public_schema(real.drop(columns="id"))
    public["columns"]["id"] = {"kind": "identifier"}
    for pretrain, schema in (("redraw", None), ("uniform", public)):
        start, kept = time.process_time(), []
        for seed in range(args.seeds):
            generator = make_generator(epsilon=args.epsilon, pretrain=pretrain, schema=schema)
            made = generator.fit(args.table, seed=seed).sample(len(real), seed=seed)
            kept.append(contrast(made) / contrast(real))
        seconds = (time.process_time() - start) / args.seeds
        print(
            f"{pretrain}: {np.mean(kept):.2f} of it, {np.round(kept, 2)}, {seconds:.0f} CPU s a run"
        )


if __name__ == "__main__":
    main()
