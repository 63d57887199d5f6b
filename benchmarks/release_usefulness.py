"""How useful a release of a real table is, by measures that use none of tableleak's code.

    python benchmarks/release_usefulness.py DATA/real [--epsilon 8] [--seeds 3] [--once]

Each table gives 1,500 training rows, or three quarters of its rows if that is fewer.

- skill: of XGBoost on unseen rows when it is trained on the release, as a share of its skill when
  it is trained on the real rows. Skill is R2, or twice the AUC less 1.
- overlap: of the 95% intervals of a linear regression on all columns, in the release and in the
  training rows, as the mean over its terms. Intervals that do not meet count as 0.
- size: the share of their size that the regression's clear effects keep, weighted by their clarity.
- detection: the AUC with which XGBoost tells the release from unseen rows.

No generator is told the target. A table goes through `tableleak.release` and its refits, and the
result is also audited against the unseen rows. That runs on earlier versions too. With `--once` a
table is only redrawn, which is twenty times as quick.
"""

import argparse
import time
from pathlib import Path

import numpy as np
import pandas as pd
import xgboost
from repair_detection import detection
from sklearn.metrics import roc_auc_score

import tableleak

TUNED = {
    "abalone": "rings",
    "adult": "income",
    "california_housing": "median_house_value",
    "colon_trial": "status",
    "election_survey": "abortion",
}
UNTUNED = {
    "churn": "class",
    "cmc": "Contraceptive_method_used",
    "health_panel": "outwork",
    "insurance": "charges",
    "sick": "Class",
}
TARGETS = TUNED | UNTUNED
ROWS = 1_500


def split(folder: Path, name: str, seed: int) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Return training rows and unseen ones, with one row for each person and no identifier."""
    table = pd.read_csv(folder / f"{name}.csv").sample(frac=1, random_state=seed)
    if name == "health_panel":
        table = table.drop_duplicates("id")
    table = table.drop(columns=["id", "phone_number"], errors="ignore").dropna(axis=1, how="all")
    rows = min(ROWS, 3 * len(table) // 4)
    return table[:rows].reset_index(drop=True), table[rows : rows + 3_000].reset_index(drop=True)


def coded(real: pd.DataFrame, table: pd.DataFrame) -> pd.DataFrame:
    """Return a table as floats, with labels numbered as they are in the real rows."""
    columns = {}
    for name, own in real.items():
        if own.dtype.kind in "fiub":
            columns[name] = pd.to_numeric(table[name]).astype(float)
        else:
            codes = {label: code for code, label in enumerate(sorted(own.dropna().unique()))}
            columns[name] = table[name].map(codes).astype(float)
    return pd.DataFrame(columns)


def skill(train: pd.DataFrame, unseen: pd.DataFrame, target: str) -> float:
    train, unseen = coded(unseen, train).dropna(subset=target), coded(unseen, unseen)
    if train[target].nunique() < 2:
        return 0.0

    def predicted(outcome: pd.Series, objective: str) -> np.ndarray:
        settings = {"objective": objective, "max_depth": 3, "eta": 0.1, "nthread": 1}
        known = xgboost.DMatrix(train.drop(columns=target).to_numpy(), outcome.astype(float))
        trees = xgboost.train(settings, known, 100)
        return trees.inplace_predict(unseen.drop(columns=target).to_numpy())

    truth = unseen[target]
    if truth.nunique() > 5:
        return (
            1 - np.mean((predicted(train[target], "reg:squarederror") - truth) ** 2) / truth.var()
        )
    classes = np.unique(truth)[1 if truth.nunique() == 2 else 0 :]
    areas = [
        roc_auc_score(truth == own, predicted(train[target] == own, "binary:logistic"))
        for own in classes
    ]
    return 2 * np.mean(areas) - 1


def terms(real: pd.DataFrame, table: pd.DataFrame, target: str) -> np.ndarray:
    """Return a constant, the numbers, and flags for the labels that 5% of the real rows hold."""
    found = [np.ones(len(table))]
    for name, own in real.drop(columns=target).items():
        shares = own.value_counts(normalize=True)
        if own.dtype.kind not in "fiu" or len(shares) <= 2:
            found += [table[name].isin([label]) for label in shares.index[1:][shares[1:] > 0.05]]
        else:
            found.append(((table[name].astype(float) - own.mean()) / own.std()).fillna(0))
    return np.column_stack(found).astype(float)


def regression(real: pd.DataFrame, table: pd.DataFrame, target: str) -> tuple[np.ndarray, ...]:
    """Return the coefficients and their standard errors, without terms that repeat earlier ones."""
    known = terms(real, real, target)
    is_new = np.abs(np.linalg.qr(known, "r").diagonal()) > 0.03 * np.linalg.norm(known, axis=0)
    inputs = terms(real, table, target)[:, is_new]
    if real[target].nunique() > 5:
        outcome = table[target].astype(float).fillna(real[target].mean()).to_numpy()
    else:
        outcome = table[target].isin([real[target].mode()[0]]).to_numpy(float)
    inverse = np.linalg.pinv(inputs.T @ inputs, hermitian=True)
    effects = inverse @ inputs.T @ outcome
    errors = np.sqrt(inverse.diagonal().clip(0) * (outcome - inputs @ effects).var())
    return effects[1:], errors[1:] + 1e-12


def measures(train: pd.DataFrame, unseen: pd.DataFrame, made: pd.DataFrame, target: str) -> dict:
    (real, error), (own, its_error) = (regression(train, x, target) for x in (train, made))
    shared = np.minimum(real + 1.96 * error, own + 1.96 * its_error)
    shared -= np.maximum(real - 1.96 * error, own - 1.96 * its_error)
    clarity, rows = np.abs(real) / error, min(len(unseen), len(made))
    is_clear = clarity > 2.5
    return {
        "skill": skill(made, unseen, target) / skill(train, unseen, target),
        "overlap": np.mean((shared / error + shared / its_error).clip(0) / (4 * 1.96)),
        "size": np.average(own[is_clear] / real[is_clear], weights=clarity[is_clear]),
        "detection": detection(coded(unseen, unseen[:rows]), coded(unseen, made[:rows])),
    }


def redrawn(train: pd.DataFrame, epsilon: float, seed: int, **options) -> pd.DataFrame:
    """Return one draw, as `release` makes it before any audit."""
    from tableleak.defenses.redraw import Redraw
    from tableleak.schema import load_table

    table, rng = load_table(train, "train", None), np.random.default_rng(seed)
    return Redraw(epsilon, **options).apply(table, rng).as_table(table, rng).to_pandas()


def run(args: argparse.Namespace, name: str, seed: int) -> dict:
    train, unseen = split(args.real, name, seed)
    start, verdicts = time.process_time(), {}
    if not args.once:
        options = {} if args.epsilon is None else {"epsilon": args.epsilon}
        released = tableleak.release(train, seed=seed, **options)
        made, seconds = released.table, time.process_time() - start
        verdicts = {"passed": released.verdict == "pass"}
        if guarantee := getattr(released, "guarantee", None):
            verdicts["epsilon"] = guarantee.epsilon
        if made is None:
            return verdicts
        fresh = tableleak.audit(train=train, holdout=unseen, synthetic=made, explain=False)
        verdicts["leaked"] = fresh.verdict == "leak"
    else:
        made, seconds = redrawn(train, args.epsilon or 8, seed), time.process_time() - start
    return measures(train, unseen, made, TARGETS[name]) | {"seconds": seconds} | verdicts


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("real", type=Path)
    parser.add_argument("--epsilon", type=float)
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--tables", nargs="+", default=list(TARGETS), choices=list(TARGETS))
    parser.add_argument("--once", action="store_true")
    args, found = parser.parse_args(), {}
    for name in args.tables:
        runs = [run(args, name, seed) for seed in range(1, args.seeds + 1)]
        found[name] = pd.DataFrame(runs).astype(float).mean()
        print(f"{name:20}", *(f"{k} {v:.3f} " for k, v in found[name].items()), flush=True)
    for title, names in (("tuned on", TUNED), ("not tuned on", UNTUNED), ("all", TARGETS)):
        means = pd.DataFrame([found[name] for name in names if name in found]).mean()
        print(f"{title:20}", *(f"{k} {v:.3f} " for k, v in means.items()))


if __name__ == "__main__":
    main()
