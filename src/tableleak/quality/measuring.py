"""Measuring a release's quality, from its sources."""

from collections.abc import Sequence

from tableleak.errors import InputError
from tableleak.quality.comparison import QualityMeter
from tableleak.quality.linked import linked_quality
from tableleak.quality.result import Quality
from tableleak.schema import Reading
from tableleak.schema.datasets import load_datasets


def measure_quality(
    *,
    train: object,
    holdout: object = None,
    synthetic: object,
    target: str | None = None,
    keep: str | Sequence[str] = (),
    seed: int = 0,
    reading: Reading | None = None,
    group: str | None = None,
) -> Quality:
    """Measure a release's fidelity to the holdout and, with a `target` column, its utility.

    Each table is a path or a data frame; linked tables are a folder or a dict, and need the
    `group` that names a person. `keep` has formulas, as for `release`, whose coefficients are
    compared too. The seed picks the rows where a table has over 50,000.

    Without a holdout, the release is set against the training rows, and no model is tested.
    """
    sources = {"train": train, "holdout": holdout, "synthetic": synthetic}
    if missing := [
        role for role, source in sources.items() if source is None and role != "holdout"
    ]:
        raise InputError(f"Measuring quality needs the {missing[0]} table.")
    data = load_datasets(
        {role: own for role, own in sources.items() if own is not None}, reading or Reading(), group
    )
    if data.joins and holdout is None:
        raise InputError("Measuring the quality of linked tables needs a holdout.")
    if data.joins and keep:
        raise InputError("--keep is for a single table. Join the columns that the analysis needs.")
    if data.joins:
        return linked_quality(data, target, seed)
    return QualityMeter(data.lone, target, seed, keep).measure(data.lone["synthetic"].frame)
