"""From each grid's results to the tables of docs/papers.md, with their titles."""

import numpy as np
import pandas as pd

from tableleak.experiments import summaries
from tableleak.experiments.measures import quality
from tableleak.experiments.protocols import deal
from tableleak.experiments.sources import load_source

NINE = [
    *("gen-lra", "classifier", "dcr", "dcr-diff", "domias"),
    *("dpi", "logan", "local-neighborhood", "mc"),
]
TOP = 20
QUALITY = ["train_wasserstein", "train_mmd", "synthcity_mmd", "rmse", "rmse_real", "utility"]


def mean(results, rows, columns="attack", metric="auc"):
    return results.pivot_table(metric, rows, columns, sort=False)


def over_seeds(results, rows, columns):
    """Return LevAtt's mean AUC, with its standard deviation over the seeds in brackets."""
    levatt = results[results["attack"] == "levatt"]
    means, spreads = (
        levatt.pivot_table("auc", rows, columns, how, dropna=False, sort=False)
        for how in ("mean", "std")
    )
    return means.map("{:.3f}".format) + spreads.map(" ({:.3f})".format)


def simulation(results):
    for metric in ("auc", "tpr_at_0"):
        yield metric, mean(results, ["size", "generator"], metric=metric)


def ranking(results):
    """Rank each release once, by its means over the draws of members and non-members."""
    apart = ["table", "generator", "multiple", "defense", "attack", "status"]
    results = results.groupby(apart, sort=False)[summaries.METRICS].mean().reset_index()
    results = results.assign(size=None, seed=0)
    nine = results[results["attack"].isin(NINE)]
    for metric in ("auc", "tpr_at_0", "tpr_at_0.1"):
        yield f"Ranks by {metric}", summaries.ranks(nine, metric)
    yield "Ranks by auc, in the zoo alone", summaries.ranks(nine[nine["table"].str.match("zoo ")])
    leakiest = summaries.leakiest_runs(nine, TOP)
    for metric in ("auc", "tpr_at_0", "tpr_at_0.1"):
        yield f"The top {TOP} runs by {metric}", leakiest[metric]
    wide = summaries.by_run(nine)
    top = wide.loc[wide.max(axis=1).nlargest(TOP).index]
    yield f"Firsts among the top {TOP} by AUC", top.idxmax(axis=1).value_counts()
    yield "Releases on which some attack passes 0.55", (wide.max(axis=1) > 0.55).value_counts()
    ablated = results[results["attack"].str.startswith("gen-lra")]
    wide = summaries.by_run(ablated)
    gaps = wide.sub(wide["gen-lra"], axis=0)
    columns = {"all": wide.mean(), "gap": gaps.mean(), "its error": gaps.sem()}
    leakiest = summaries.leakiest_runs(ablated, TOP)
    columns |= {f"top {m}": leakiest[m, "mean"] for m in ("auc", "tpr_at_0.01")}
    yield "Ablations", pd.DataFrame(columns)
    yield "AUC by generator", mean(results[results["attack"].isin([*NINE, "levatt"])], "generator")
    levatt = results[results["attack"] == "levatt"].groupby("generator", sort=False)["auc"]
    yield "LevAtt by generator", levatt.agg(["count", "mean", "min", "max"])


def surrogates(results):
    yield "AUC by release", mean(results, ["generator", "table"])
    yield "AUC", summaries.by_run(results).agg(["count", "mean", "max"]).T


def given(results):
    yield "AUC", mean(results, ["generator", "table"])
    levatt = results[results["attack"] == "levatt"]
    yield "LevAtt", summaries.means(levatt, ["generator"]).xs("mean", axis=1, level=1)
    yield "Correlations", summaries.correlations(results)


def volume(results):
    yield "LevAtt", over_seeds(results, ["generator", "multiple"], "table")
    yield "DCR", mean(results[results["attack"] == "dcr"], ["generator", "multiple"], "table")


def digits(results):
    yield "LevAtt", over_seeds(results, "generator", "table")


def defenses(results):
    by = ["table", "generator", "defense"]
    levatt = results[results["attack"] == "levatt"]
    figures = levatt.groupby(by, sort=False)[["auc", "tpr_at_0.1", "audit_auc", *QUALITY]].mean()
    figures.insert(1, "std", levatt.groupby(by, sort=False)["auc"].std())
    yield "LevAtt, and the cost", figures.join(summaries.releases(levatt)[summaries.VERDICTS])


def defenses_larger(results):
    groups = results.groupby(["multiple", "defense"], sort=False)
    figures = groups[["auc", "tpr_at_0.1", *QUALITY]].mean()
    figures.insert(1, "std", groups["auc"].std())
    yield "LevAtt, and the cost", figures


def model_size(results):
    yield "LevAtt", over_seeds(results, "generator", "table")
    for metric in ("auc", "tpr_at_0"):
        yield metric, mean(results, "generator", metric=metric)


def tradeoff(results):
    """Set Gen-LRA's AUC beside quality: by generator, as the paper does, and within each table."""
    results = results.assign(utility_lost=results["utility_real"] - results["utility"])
    measures = ["utility_lost", "mmd", "jensen_shannon"]
    groups = results.groupby("generator")
    figures = groups[measures].median().assign(auc=groups["auc"].mean(), error=groups["auc"].sem())
    yield "By generator", figures.assign(releases=groups.size()).sort_values("auc")
    yield "Spearman over generators", figures[measures].corrwith(figures["auc"], method="spearman")
    within = results.groupby("table").apply(
        lambda own: own[measures].corrwith(own["auc"], method="spearman")
    )
    yield "Spearman within a table", within.agg(["count", "mean", "sem"])


def yardsticks(path, rows=1_000, seeds=3):
    """Return the quality of two stand-ins for a release: other real rows, and uniform noise."""
    table, target = load_source({"path": path.name}, path.parent)
    found = []
    for seed in range(seeds):
        sample = deal(table, target, "equal", rows, seed)
        ends = sample.train.min().astype(float), sample.train.max().astype(float)
        noise = np.random.default_rng(seed).uniform(*ends, sample.train.shape)
        releases = {
            "real rows": sample.reference,
            "noise": pd.DataFrame(noise, None, ends[0].index),
        }
        found += [{"release": n} | quality(sample, made, seed) for n, made in releases.items()]
    return pd.DataFrame(found).groupby("release")[QUALITY].mean()


BY_GRID = {
    "simulation": simulation,
    "ranking": ranking,
    "surrogates": surrogates,
    "contrast": given,
    "in_context": given,
    "volume": volume,
    "digits": digits,
    "model_size": model_size,
    "tradeoff": tradeoff,
    "defenses": defenses,
    "defenses_larger": defenses_larger,
    "defenses_distilgpt2": defenses,
}
ON_REQUEST = {
    "digits_wide": digits,
    "defenses_simulated": defenses,
    "defenses_distilgpt2_wide": defenses,
    "defenses_distilgpt2_text": defenses,
}
"""These take hours without a GPU, and run only when they are named."""
