# /// script
# requires-python = ">=3.11,<3.13"
# dependencies = ["arfpy==0.1.1", "numpy<2", "pandas<2.2", "scikit-learn<1.6"]
# ///
"""Adversarial random forests, by arfpy, as a command to refit.

    python run_arf.py TRAIN.csv OUT.csv ROWS SEED [SMALLEST_LEAF]

It needs nothing from tableleak, and runs in an environment of its own.
"""

import sys

import numpy as np
import pandas as pd
from arfpy.arf import arf

FEW_VALUES = 12


def main(train, out, rows, seed, leaf=5):
    real = pd.read_csv(train)
    numbers = [name for name in real.select_dtypes("number") if real[name].nunique() > FEW_VALUES]
    # arfpy takes no blanks.
    labels = real.drop(columns=numbers).astype("string").fillna("").astype(str).astype("category")
    table = real[numbers].fillna(real[numbers].median()).astype(float).join(labels)
    np.random.seed(int(seed))
    model = arf(table, min_node_size=int(leaf), verbose=False)
    model.forde()
    made = model.forge(int(rows))
    for name in numbers:
        known = real[name].dropna()
        decimals = next((d for d in range(6) if np.allclose(known, known.round(d), rtol=0)), 6)
        made[name] = made[name].astype(float).round(decimals)
    made[real.columns].to_csv(out, index=False)


if __name__ == "__main__":
    main(*sys.argv[1:])
