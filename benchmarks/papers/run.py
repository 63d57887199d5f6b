"""Run the grids in this folder, and print the figures of docs/papers.md.

    python benchmarks/papers/run.py DATA OUT [GRID ...]

DATA holds the tables that the grids name. All grids share the store in OUT, and so their releases.
"""

import argparse
from pathlib import Path

import pandas as pd

from tableleak import benchmark
from tableleak.experiments import summaries

HERE = Path(__file__).parent


def mean(results, rows, columns="attack", metric="auc"):
    return results.pivot_table(metric, rows, columns, sort=False)


def figures(name, results):
    """The tables that the page draws on, for one grid."""
    if name == "simulation":
        return [mean(results, "generator", metric=metric) for metric in ("auc", "tpr_at_0")]
    if name in ("ranking", "encodings", "surrogates"):
        return [
            summaries.means(results, ["attack"])["auc"],
            summaries.leakiest_runs(results, 10).xs("mean", axis=1, level=1),
            *(summaries.ranks(results, metric) for metric in ("auc", "tpr_at_0.1")),
            mean(results, "generator"),
        ]
    if name == "defenses":
        quality = results.groupby("defense", sort=False)[summaries.QUALITY].mean()
        return [mean(results, "defense").join(quality), results[["utility_real"]].head(1)]
    if name == "volume":
        return [mean(results, "table", "multiple")]
    tables = [mean(results, ["generator", "table"]), summaries.correlations(results)]
    levatt = results[results["attack"] == "levatt"]
    return [*tables, summaries.means(levatt, ["generator"]).xs("mean", axis=1, level=1)]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("out", type=Path)
    parser.add_argument("grids", nargs="*", default=sorted(p.stem for p in HERE.glob("*.toml")))
    parser.add_argument("--workers", type=int)
    args = parser.parse_args()
    for name in args.grids:
        done = benchmark(HERE / f"{name}.toml", out=args.out, data=args.data, workers=args.workers)
        for path in (done.table_path, done.page_path):
            path.replace(path.with_stem(name))
        print(f"\n# {name}: {done.results['status'].value_counts().to_dict()}")
        for table in figures(name, done.results):
            print(pd.DataFrame(table).to_string(float_format="{:.3f}".format), end="\n\n")


if __name__ == "__main__":
    main()
