"""The papers' summaries of a table of results. Each takes the cells that ran."""

from collections.abc import Sequence

import pandas as pd

RUN = ["table", "generator", "size", "multiple", "defense", "seed"]
"""The columns that tell one attacked release from another."""
FPRS = {f"tpr_at_{fpr:g}": fpr for fpr in (0, 0.001, 0.01, 0.1)}
METRICS = ["auc", *FPRS]
QUALITY = ["wasserstein", "mmd", "jensen_shannon", "correlation_error", "utility"]


def by_run(results: pd.DataFrame, metric: str = "auc") -> pd.DataFrame:
    """A row for each run and a column for each attack, in the grid's order."""
    ran = results[results["status"] == "ran"]
    run = ran.groupby(RUN, dropna=False, sort=False).ngroup()
    wide = ran.assign(run=run).pivot(index="run", columns="attack", values=metric)
    return wide[list(ran["attack"].unique())]


def means(results: pd.DataFrame, by: Sequence[str]) -> pd.DataFrame:
    """Each metric's mean, standard deviation and count, in each group."""
    ran = results[results["status"] == "ran"]
    return ran.groupby(list(by), dropna=False, sort=False)[METRICS].agg(["mean", "std", "count"])


def leakiest_runs(results: pd.DataFrame, top: int) -> pd.DataFrame:
    """Each attack on the `top` runs in which some attack did best, chosen afresh for each metric.

    This is table 2 of the Gen-LRA paper.
    """
    parts = {}
    for metric in METRICS:
        wide = by_run(results, metric)
        parts[metric] = (
            wide.loc[wide.max(axis=1).nlargest(top).index].agg(["mean", "std", "count"]).T
        )
    return pd.concat(parts, axis=1)


def best_runs(results: pd.DataFrame, top: int) -> pd.DataFrame:
    """Each attack on its own `top` runs by AUC, for each generator: the LevAtt paper's table 1."""
    pair = ["generator", "attack"]
    return means(results[results.groupby(pair)["auc"].rank("first", ascending=False) <= top], pair)


def ranks(results: pd.DataFrame, metric: str = "auc") -> pd.DataFrame:
    """How often each attack is first or in the first three, and its mean rank.

    Only runs in which every attack ran count. Attacks that tie all take the better place for the
    two rates, which may so add up to more than 1, and share their places for the mean.
    """
    wide = by_run(results, metric).dropna()
    place = wide.rank(axis=1, method="min", ascending=False)
    shared = wide.rank(axis=1, ascending=False)
    columns = {"top_1": (place == 1).mean(), "top_3": (place <= 3).mean()}
    return pd.DataFrame(columns | {"mean": shared.mean(), "std": shared.std(), "runs": len(wide)})


def correlations(results: pd.DataFrame) -> pd.DataFrame:
    """Pearson's correlation of each two attacks' AUCs, over the runs."""
    return by_run(results).corr(min_periods=3)
