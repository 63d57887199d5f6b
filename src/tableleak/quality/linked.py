"""The quality of linked tables: each table's, and how many rows a person has in each."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np
import pandas as pd

from tableleak.errors import InputError
from tableleak.quality.comparison import Measure, Quality, QualityMeter
from tableleak.quality.damage import Damage
from tableleak.quality.fidelity import wasserstein
from tableleak.quality.pairs import Pair
from tableleak.schema.linked import LinkedTables, own_name
from tableleak.splitting import people


def linked_quality(linked: LinkedTables, target: str | None, seed: int) -> Quality:
    """Measure every table. A measure's name is `table/measure`."""
    targets = {
        name: own
        for name, tables in linked.tables.items()
        if target and (own := own_name(target, name, tables["train"].frame))
    }
    if target and len(targets) != 1:
        raise InputError("--target must name one column of one table, as in table.column.")
    sizes = {role: _sizes(joined.people) for role, joined in linked.joined.items()}
    whole, measures = Quality({}), dict[str, Measure]()
    damaged: dict[str, list[Damage]] = {"columns": [], "pairs": [], "rules": []}
    for name, tables in linked.tables.items():
        found = QualityMeter(tables, targets.get(name), seed).measure(tables["synthetic"].frame)
        measures |= {f"{name}/{key}": measure for key, measure in found.items()}
        for kind, listed in damaged.items():
            listed += [
                replace(x, columns=[f"{name}.{c}" for c in x.columns]) for x in getattr(found, kind)
            ]
        whole = found if name in targets else whole
        if np.ptp(real := sizes["holdout"][name]):
            pairs = (Pair(real, sizes[role][name], True) for role in ("synthetic", "train"))
            measures[f"{name}/rows_per_person"] = Measure(*(wasserstein([p]) for p in pairs))
    columns, worst, rules = (sorted(own, key=lambda x: -x.excess) for own in damaged.values())
    return replace(whole, measures=measures, columns=columns, pairs=worst, rules=rules)


def _sizes(keys: Mapping[str, pd.Series]) -> dict[str, np.ndarray]:
    numbers = people(pd.concat(keys.values()))
    parts = np.split(numbers, np.cumsum([len(own) for own in keys.values()])[:-1])
    counts = (np.bincount(part, minlength=numbers.max() + 1).astype(float) for part in parts)
    return dict(zip(keys, counts, strict=True))
