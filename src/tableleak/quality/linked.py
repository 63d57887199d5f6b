"""The quality of linked tables: each table's, and that of whole people across them."""

from dataclasses import replace

import numpy as np

from tableleak.errors import InputError
from tableleak.quality.comparison import QualityMeter
from tableleak.quality.damage import worst_first
from tableleak.quality.fidelity import wasserstein
from tableleak.quality.fitness import judged
from tableleak.quality.people import Summaries, with_people
from tableleak.quality.result import Damage, Measure, Quality, RegressionPair
from tableleak.schema.datasets import Datasets, number_people
from tableleak.schema.linked import own_name
from tableleak.seeds import seeded


def linked_quality(linked: Datasets, target: str | None, seed: int) -> Quality:
    """Measure every table. A measure's name is `table/measure`."""
    targets = {
        name: column
        for name, tables in linked.tables.items()
        if target and (column := own_name(target, name, tables["train"].frame))
    }
    if target and len(targets) != 1:
        raise InputError("--target must name one column of one table, as in table.column.")
    person = {role: number_people(linked.keys(role)) for role in ("train", "holdout", "synthetic")}
    counts = {
        role: 1 + max(int(x.max(initial=0)) for x in own.values()) for role, own in person.items()
    }
    people: dict[str, Summaries] = {"synthetic": {}, "train": {}}
    whole, measures = Quality({}), dict[str, Measure]()
    damaged: dict[str, list[Damage]] = {"columns": [], "pairs": [], "rules": [], "means": []}
    regressions, factors = list[RegressionPair](), []
    for name, tables in linked.tables.items():
        own = {role: each[name] for role, each in person.items()}
        meter = QualityMeter(tables, targets.get(name), seed, person=own)
        found = meter.measure(tables["synthetic"].frame)
        for role, summed in people.items():
            parts = meter.summaries(tables[role].frame, role, (counts["holdout"], counts[role]))
            summed |= {f"{name}.{title}": pair for title, pair in parts.items()}
        measures |= {f"{name}/{key}": measure for key, measure in found.items()}
        for kind, listed in damaged.items():
            listed += [
                replace(x, columns=[f"{name}.{c}" for c in x.columns]) for x in getattr(found, kind)
            ]
        regressions += [replace(x, title=f"{x.title} in {name!r}") for x in found.regressions]
        factors += [found.widen] if found.widen else []
        whole = found if name in targets else whole
        if np.ptp((sizes := [each[f"{name}.rows"] for each in people.values()])[0].real):
            measures[f"{name}/rows_per_person"] = Measure(*(wasserstein([x]) for x in sizes))
    columns, worst, rules, means = map(worst_first, damaged.values())
    whole = replace(
        whole, measures=measures, columns=columns, pairs=worst, rules=rules, means=means
    )
    whole = with_people(whole, people["synthetic"], people["train"], seeded(seed))
    return judged(replace(whole, regressions=regressions, widen=max(factors, default=None)))
