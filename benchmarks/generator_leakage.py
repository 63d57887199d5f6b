"""What the default generator and an over-trained one leak, and what the tendency takes back.

    python benchmarks/generator_leakage.py DATA/releases [--models FOLDER]

Each table has 1,000 training, holdout and reference rows. Verdicts and AUCs are over five releases
of one model. R2, of boosted trees trained on a release and tested on the holdout, is over twenty.
"""

import argparse
import time
from collections import Counter
from pathlib import Path

import numpy as np
from scipy.stats import sem

from tableleak import audit
from tableleak.generators import load_generator, make_generator
from tableleak.generators.tuning import tune_tendency
from tableleak.quality import measure_quality

TARGETS = {"rtf_casp": "RMSD", "rtf_abalone": "rings", "digits_housing": "median_house_value"}
MODELS = {"default": {}, "plain": {"plain": True, "epochs": 40}}


def measure(generator, tables, target, label, seed, tendency=1):
    releases = [generator.sample(1_000, seed=seed + n, tendency=tendency) for n in range(20)]
    results = [audit(**tables, synthetic=release, explain=False) for release in releases[:5]]
    aucs = {n: np.mean([r.attacks[n].auc.value for r in results]) for n in results[0].attacks}
    real = {role: tables[role] for role in ("train", "holdout")}
    scores = [measure_quality(**real, synthetic=r, target=target)["utility"] for r in releases]
    values = [score.value for score in scores]
    print(
        f"  {label}: {dict(Counter(r.verdict.value for r in results))}, "
        f"LevAtt {aucs['levatt']:.3f}, highest AUC {max(aucs.values()):.3f}, "
        f"R2 {np.mean(values):.3f} +- {sem(values):.3f} (real rows: {scores[0].real:.3f})",
        flush=True,
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("releases", type=Path)
    parser.add_argument("--models", type=Path, help="keep the models here, and reuse them")
    parser.add_argument("--seed", type=int, default=0)
    args = parser.parse_args()
    for folder, target in TARGETS.items():
        print(folder)
        tables = {r: args.releases / folder / f"{r}.csv" for r in ("train", "holdout", "reference")}
        for name, options in MODELS.items():
            path = args.models and args.models / f"{folder}-{name}-{args.seed}.safetensors"
            if path and path.exists():
                generator = load_generator(path)
            else:
                start = time.process_time()
                generator = make_generator("digits", **options).fit(tables["train"], seed=args.seed)
                print(f"  {name}: {generator.epochs} epochs, {time.process_time() - start:.0f} s")
                if path:
                    generator.save(path)
            measure(generator, tables, target, name, args.seed)
        tuning = tune_tendency(generator, **tables, seed=args.seed)
        curve = (f"{t:g}: {r.attacks['levatt'].auc.value:.3f}" for t, r in tuning.tried.items())
        print("  LevAtt by tendency:", ", ".join(curve))
        if tendency := tuning.tendency:
            measure(generator, tables, target, f"tuned to {tendency:g}", args.seed, tendency)


if __name__ == "__main__":
    main()
