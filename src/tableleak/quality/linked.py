"""The quality of linked tables: each table's, and how many rows a person has in each."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np
import pandas as pd

from tableleak.errors import InputError
from tableleak.quality.comparison import QualityMeter
from tableleak.quality.damage import worst_first
from tableleak.quality.fidelity import wasserstein
from tableleak.quality.fitness import judged
from tableleak.quality.pairs import Pair
from tableleak.quality.result import Damage, Measure, Quality, RegressionPair
from tableleak.schema.datasets import Datasets, number_people
from tableleak.schema.linked import own_name


def linked_quality(linked: Datasets, target: str | None, seed: int) -> Quality:
    """Measure every table. A measure's name is `table/measure`."""
    targets = {
        name: own
        for name, tables in linked.tables.items()
        if target and (own := own_name(target, name, tables["train"].frame))
    }
    if target and len(targets) != 1:
        raise InputError("--target must name one column of one table, as in table.column.")
    sizes = {role: _sizes(linked.keys(role)) for role in ("train", "holdout", "synthetic")}
    whole, measures = Quality({}), dict[str, Measure]()
    damaged: dict[str, list[Damage]] = {"columns": [], "pairs": [], "rules": []}
    regressions, factors = list[RegressionPair](), []
    for name, tables in linked.tables.items():
        found = QualityMeter(tables, targets.get(name), seed).measure(tables["synthetic"].frame)
        measures |= {f"{name}/{key}": measure for key, measure in found.items()}
        for kind, listed in damaged.items():
            listed += [
                replace(x, columns=[f"{name}.{c}" for c in x.columns]) for x in getattr(found, kind)
            ]
        regressions += [replace(x, title=f"{x.title} in {name!r}") for x in found.regressions]
        factors += [found.widen] if found.widen else []
        whole = found if name in targets else whole
        if np.ptp(real := sizes["holdout"][name]):
            pairs = (Pair(real, sizes[role][name], True) for role in ("synthetic", "train"))
            measures[f"{name}/rows_per_person"] = Measure(*(wasserstein([p]) for p in pairs))
    columns, worst, rules = map(worst_first, damaged.values())
    whole = replace(whole, measures=measures, columns=columns, pairs=worst, rules=rules)
    return judged(replace(whole, regressions=regressions, widen=max(factors, default=None)))


def _sizes(keys: Mapping[str, pd.Series]) -> dict[str, np.ndarray]:
    """Return how many rows each person has in each table."""
    person = number_people(keys)
    count = max(own.max(initial=0) for own in person.values()) + 1
    return {name: np.bincount(own, minlength=count).astype(float) for name, own in person.items()}
