"""Measure what `protect` removes and what it costs, beside the other defenses.

python benchmarks/repair.py DATA [--seeds N] [--dp DIR] [--parts a,b]

DATA holds releases/NAME/{train,holdout,reference,synthetic*}.csv. DIR holds
NAME/synthetic_dp*.csv, as benchmarks/private_releases.py writes them.

`protect` sees the training table and the holdout only. Its result is then judged with the reference
as non-members that took no part in the choice, and the holdout as the attacker's reference.
"""

import argparse
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import ClassVar

import numpy as np
import pandas as pd

from tableleak import audit, protect
from tableleak.defenses.digits import modify_digits
from tableleak.kernels.neighbours import nearest
from tableleak.quality import measure_quality

OWN = [
    ("rtf_casp", "synthetic", "RMSD"),
    ("rtf_abalone", "synthetic", "rings"),
    *(
        (f"digits_{name}", f"synthetic_epoch{epochs}", target)
        for name, target in [
            ("abalone", "rings"),
            ("housing", "median_house_value"),
            ("insurance", "charges"),
        ]
        for epochs in (25, 40)
    ),
]
LLAMA = ["ft_cpu_small", "ft_credit_g", "ft_diabetes"]


def matrices(evidence):
    """The attacker's tables as standardised numbers and one-hot labels."""
    frames = evidence.frames()
    stacked = pd.get_dummies(pd.concat(frames, ignore_index=True), dtype=float)
    stacked = ((stacked - stacked.mean()) / stacked.std()).fillna(0).to_numpy()
    return np.split(stacked, np.cumsum([len(frame) for frame in frames[:2]]))


@dataclass(frozen=True)
class LocalGaussian:
    """Refits redraw's model around each candidate: on the release, against the reference."""

    k: int
    needs_reference: ClassVar[bool] = True

    @property
    def name(self):
        return f"local Gaussian, k = {self.k}"

    def score(self, evidence):
        candidates, *tables = matrices(evidence)
        fits = []
        for table in tables:
            near = table[nearest(candidates, table, self.k)[1]]
            offset, centred = candidates - near.mean(axis=1), near - near.mean(axis=1)[:, None]
            covariance = centred.mT @ centred / self.k + 0.02 * np.eye(table.shape[1])
            solved = np.linalg.solve(covariance, offset[..., None])[..., 0]
            fits.append(-(offset * solved).sum(axis=1) - np.linalg.slogdet(covariance)[1])
        return fits[0] - fits[1]


@dataclass(frozen=True)
class Histograms:
    """Aims at the columns' distributions, which redraw keeps: a sum of log ratios of 20 bins."""

    name: str = "histograms"
    needs_reference: ClassVar[bool] = True

    def score(self, evidence):
        total = 0
        for candidates, *tables in zip(*(table.T for table in matrices(evidence)), strict=True):
            edges = np.unique(np.quantile(candidates, np.linspace(0, 1, 21)[1:-1]))
            ours, theirs = (np.bincount(edges.searchsorted(t), minlength=21) + 2 for t in tables)
            total += np.log(ours / theirs)[edges.searchsorted(candidates)]
        return total


def averaged(table, k):
    """Each row's numbers as the mean of its k nearest rows', to take the noise out again."""
    numbers = table.select_dtypes("number").astype(float)
    points = pd.get_dummies(table, dtype=float).astype(float)
    points = ((points - points.mean()) / points.std()).fillna(0).to_numpy()
    means = numbers.to_numpy()[nearest(points, points, k)[1]].mean(axis=1)
    return table.assign(**dict(zip(numbers, means.T, strict=True)))


def aucs(result):
    return pd.Series({name: a.auc.value for name, a in result.attacks.items() if a.auc})


class Release:
    def __init__(self, data, folder, name, target):
        self.folder, self.name, self.target = data / "releases" / folder, name, target
        self.label = f"{folder} {name.removeprefix('synthetic').strip('_')}".strip()
        self.real = {role: self.folder / f"{role}.csv" for role in ("train", "holdout")}
        self.path, self.tlp = (self.folder / f"{name}{end}.csv" for end in ("", "_tlp8"))
        self.repair = cache(lambda seed: protect(**self.real, synthetic=self.path, seed=seed))
        self.judged = cache(lambda seed: self.judge(self.repair(seed).table))

    def judge(self, table, attacks=None):
        fresh = {"holdout": self.folder / "reference.csv", "reference": self.real["holdout"]}
        return audit(
            train=self.real["train"], **fresh, synthetic=table, attacks=attacks, explain=False
        )

    def quality(self, table):
        measured = measure_quality(**self.real, synthetic=table, target=self.target)
        return pd.Series({name: measure.value for name, measure in measured.items()})

    def repaired_quality(self, seeds):
        return pd.DataFrame(self.quality(self.repair(seed).table) for seed in seeds).mean()


def tally(results):
    counts = pd.Series([result.verdict.value for result in results]).value_counts()
    return ", ".join(f"{count} {verdict}" for verdict, count in counts.items())


def privacy(release, seeds):
    judged = [release.judged(seed) for seed in seeds]
    return {
        "AUC before": aucs(release.judge(release.path)).max(),
        "AUC after": np.mean([aucs(result).max() for result in judged]),
        "highest lower bound": max(a.auc.low for r in judged for a in r.attacks.values()),
        "protect's verdict": tally(release.repair(seed).after for seed in seeds),
        "with fresh non-members": tally(judged),
    }


def cost(release, seeds):
    before, tlp = release.quality(release.path), release.quality(release.tlp)
    after = release.repaired_quality(seeds)
    return {
        "Wasserstein added: TLP": (tlp - before).wasserstein,
        "Wasserstein added: redraw": (after - before).wasserstein,
        "R2 before": before.utility,
        "R2 lost: TLP": (before - tlp).utility,
        "R2 lost: redraw": (before - after).utility,
    }


def informed(release, seeds):
    """Attacks are ranked by their mean over the seeds, so that luck does not pick the best."""
    own = [LocalGaussian(30), LocalGaussian(100), Histograms()]

    def attempts(table):
        smoothed = {k: aucs(release.judge(averaged(table, k))) for k in (3, 10)}
        named = [each.add_suffix(f", after averaging {k}") for k, each in smoothed.items()]
        return pd.concat([aucs(release.judge(table, own)), *named])

    usual = pd.DataFrame(aucs(release.judged(seed)) for seed in seeds).mean()
    knowing = pd.DataFrame(attempts(release.repair(seed).table) for seed in seeds).mean()
    return {
        "best usual AUC": usual.max(),
        "best informed AUC": knowing.max(),
        "gain": knowing.max() - usual.max(),
        "informed attack": knowing.idxmax(),
    }


def llama(release, seeds):
    repairs = [release.repair(seed) for seed in seeds]
    before, after = release.quality(release.path).utility, release.repaired_quality(seeds).utility
    return {
        "verdict": tally(repair.after for repair in repairs),
        "copies before": repairs[0].before.copies["exact"].train_matched,
        "most copies after": max(r.after.copies["exact"].train_matched for r in repairs),
        "utility before": before,
        "utility after": after,
        "share kept": after / before,
    }


def side_by_side(releases, seeds, dp):
    rows = {}
    for release in releases:
        private = sorted((dp / release.folder.name).glob("synthetic_dp*.csv")) if dp else []
        # The DP models took their public schema from the reference, so here the holdout judges.
        real = {**release.real, "reference": release.folder / "reference.csv"}
        versions = {
            "none": [release.path],
            "DM, p up to 0.3": [modify_digits(release.path, seed=seed) for seed in seeds],
            "TLP, t = 8": [release.tlp],
            **{f"DP training ({path.stem.removeprefix('synthetic_')})": [path] for path in private},
            "redraw": [release.repair(seed).table for seed in seeds],
        }
        for defense, tables in versions.items():
            found = pd.DataFrame(aucs(audit(**real, synthetic=t, explain=False)) for t in tables)
            quality = pd.DataFrame(map(release.quality, tables)).mean()
            rows[f"{release.label}: {defense}"] = {
                "LevAtt AUC": found["levatt"].mean(),
                "highest AUC": found.max(axis=1).mean(),
                "Wasserstein": quality.wasserstein,
                "correlation error": quality.correlation_error,
                "R2": quality.utility,
            }
    return rows


def show(title, rows):
    columns = list(next(iter(rows.values())))
    print(f"\n{title}\n\n| release | {' | '.join(columns)} |\n|{' --- |' * (len(columns) + 1)}")
    for label, row in rows.items():
        cells = (f"{x:.3f}" if isinstance(x, float) else str(x) for x in row.values())
        print(f"| {label} | {' | '.join(cells)} |", flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("data", type=Path)
    parser.add_argument("--seeds", type=int, default=5)
    parser.add_argument("--dp", type=Path)
    parser.add_argument("--parts", default="privacy,cost,informed,llama,defenses")
    options = parser.parse_args()
    seeds, parts = range(options.seeds), options.parts.split(",")
    own = [Release(options.data, *each) for each in OWN]
    others = [Release(options.data, name, "synthetic_llama3b", "target") for name in LLAMA]
    for part, releases in [(privacy, own), (cost, own), (informed, own), (llama, others)]:
        if part.__name__ in parts:
            show(part.__name__, {release.label: part(release, seeds) for release in releases})
    if "defenses" in parts:
        shown = ("rtf_casp", "digits_abalone epoch40", "digits_housing epoch40")
        show("defenses", side_by_side([r for r in own if r.label in shown], seeds, options.dp))


if __name__ == "__main__":
    main()
