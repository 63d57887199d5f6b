"""What is measured once for each run, whatever its attacks: its quality and its verdict."""

import pandas as pd

from tableleak.auditing import Audit
from tableleak.errors import InputError
from tableleak.experiments.protocols import Sample
from tableleak.experiments.store import Record
from tableleak.quality import QualityMeter, fidelity, utility
from tableleak.quality.pairs import Pair
from tableleak.schema import Reading, Tables, load_tables
from tableleak.schema.datasets import load_datasets
from tableleak.schema.features import make_feature
from tableleak.seeds import seeded


def verdict(sample: Sample, synthetic: pd.DataFrame, seed: int) -> Record:
    """Return the verdict of a default audit, with its highest AUC of any attack."""
    sources = {"train": sample.train, "holdout": sample.holdout, "reference": sample.reference}
    data = load_datasets(sources | {"synthetic": synthetic}, Reading(kinds=sample.kinds), None)
    found = Audit(data, {}, seed).judge(data, explain=False)
    highest = max((a.auc.value for a in found.attacks.values() if a.auc), default=None)
    return {"verdict": found.verdict.value, "audit_auc": highest}


def quality(sample: Sample, synthetic: pd.DataFrame, seed: int) -> Record:
    """Return an audit's measures of quality, and those of "When Tables Leak"."""
    sources = {"train": sample.train, "holdout": sample.holdout, "synthetic": synthetic}
    tables = load_tables(sources, Reading(kinds=sample.kinds))
    try:
        meter = QualityMeter(tables, sample.target, seed)
    except InputError:  # a target that cannot be predicted leaves fidelity to measure
        meter = QualityMeter(tables, None, seed)
    found = meter.measure(tables["synthetic"].frame, in_detail=False)
    record: Record = {name: measure.value for name, measure in found.items()}
    if found.target is not None:
        record |= {"utility_real": found["utility"].real, "utility_metric": found.metric}
    if found.target is not None and found.metric == "R2":
        truth = _pairs(tables, meter.real.frame, "holdout", seed)[found.target].real
        record["rmse"] = utility.rmse(record["utility"], truth)
        record["rmse_real"] = utility.rmse(record["utility_real"], truth)
    if pairs := list(_pairs(tables, _shuffled(tables, "train", seed), "train", seed).values()):
        record["train_wasserstein"] = fidelity.wasserstein(pairs)
        record["train_mmd"] = fidelity.mmd(pairs)
        record["synthcity_mmd"] = fidelity.synthcity_mmd(pairs)
    return record


def _shuffled(tables: Tables, role: str, seed: int) -> pd.DataFrame:
    frame = tables[role].frame
    return frame.iloc[seeded(seed).permutation(len(frame))]


def _pairs(tables: Tables, real: pd.DataFrame, role: str, seed: int) -> dict[str, Pair]:
    """Set each column of the release beside that of some real rows, which have this role."""
    release = _shuffled(tables, "synthetic", seed)
    return {
        c.name: Pair.of(
            make_feature(c.name, c.kind, [real[c.names[role]], release[c.names["synthetic"]]], 1),
            len(real),
        )
        for c in tables.columns
        if c.kind.is_compared
    }


MEASURES = {"quality": quality, "verdict": verdict}
