"""The attacks on TabDDPM's releases in the MIDST challenge.

    python benchmarks/midst.py FOLDER [audit] [challenge]

FOLDER holds `population.parquet`, `labelled/N/{train,synthetic}.parquet` and
`challenge/N/{candidates,synthetic}.parquet`.
"""

import sys
from pathlib import Path

import numpy as np
import pandas as pd

import tableleak
from tableleak.attacks import Evidence, NearLR, RankLR
from tableleak.attacks.learned import Bins, Learned, Model
from tableleak.attacks.signals import Signals, signals
from tableleak.stats.roc import Roc

KEY = "trans_id"
ROWS_A_SIDE = 20_000
LEARNT_A_SIDE = 10_000
# The other parts look for copied digits, and are slow against so large a population.
ATTACK = Learned(((NearLR(), 1.0), (RankLR(), 1.0)))


def labelled(folder):
    """Each labelled release, with its training rows and the population's other rows."""
    population = pd.read_parquet(folder / "population.parquet")
    for path in sorted(folder.glob("labelled/*")):
        train, release = (pd.read_parquet(path / f"{n}.parquet") for n in ("train", "synthetic"))
        yield train, population[~population[KEY].isin(train[KEY])], release


def audit(folder):
    """A default audit of each labelled release."""
    runs = []
    for train, others, release in labelled(folder):
        holdout = others.sample(ROWS_A_SIDE, random_state=0)
        result = tableleak.audit(
            train=train[release.columns], holdout=holdout[release.columns], synthetic=release
        )
        rates = {
            name: [attack.auc.value, *(attack.tpr_at_fpr[fpr].value for fpr in ("0.1", "0.01"))]
            for name, attack in result.attacks.items()
        }
        runs.append(pd.DataFrame(rates, ["AUC", "TPR at 10%", "TPR at 1%"]).T)
        print(result.verdict, runs[-1].loc["learned"].round(3).tolist(), flush=True)
    print((sum(runs) / len(runs)).round(3).to_string())


def seen(candidates, population, release):
    """The candidates' signals, to an attacker who also holds the population but no label."""
    pool = pd.concat([candidates, population[~population[KEY].isin(candidates[KEY])]])
    pool = pool[release.columns].reset_index(drop=True)
    evidence = Evidence.from_tables(candidates=pool, synthetic=release)
    return [part[: len(candidates)] for part in (*signals(evidence), ATTACK.part_scores(evidence))]


def challenge(folder):
    """Learn from the labelled releases, then score each challenge's candidates."""
    population = pd.read_parquet(folder / "population.parquet")
    parts, labels = [], []
    for train, others, release in labelled(folder):
        sides = [rows.sample(LEARNT_A_SIDE, random_state=0) for rows in (train, others)]
        parts.append(seen(pd.concat(sides), others, release))
        labels.append(np.repeat([True, False], LEARNT_A_SIDE))
    known = sum(map(len, labels))
    for path in sorted(folder.glob("challenge/*")):
        candidates = pd.read_parquet(path / "candidates.parquet")
        labels.append(candidates.pop("is_train").to_numpy(bool))
        parts.append(seen(candidates, population, pd.read_parquet(path / "synthetic.parquet")))
    is_member = np.concatenate(labels)
    is_known = np.arange(len(is_member)) < known
    *found, attacks = map(np.vstack, zip(*parts, strict=True))
    starts = np.array([start for _, start in ATTACK.parts])
    model = Model(Bins.of(Signals(*found)), attacks, starts)
    scores = model.scores(is_known, is_member & is_known, seed=0)
    roc = Roc(scores[is_member & ~is_known], scores[~is_member & ~is_known])
    print(roc.auc(), roc.tpr(0.1), roc.tpr(0.01), sep="\n")


if __name__ == "__main__":
    for part in sys.argv[2:] or ["audit", "challenge"]:
        globals()[part](Path(sys.argv[1]))
