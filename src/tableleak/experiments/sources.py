"""Where a grid's tables come from: a file, OpenML, scikit-learn's own, or a simulation."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from tableleak.errors import InputError
from tableleak.experiments.protocols import Sample
from tableleak.generators.options import Count, Positive, one_of
from tableleak.schema import Reading, Table, Tables, load_tables

READING: dict[str, Any] = {"target": str, "kinds": dict, "ignore": list[str]}
READING |= dict.fromkeys(("dates", "decimal", "encoding"), str)
_GAUSSIAN = {"columns": Count, "mean": float, "deviation": Positive, "decimals": int}
SOURCES: dict[str, dict[str, Any]] = {
    "path": {"path": str},
    "openml": {"openml": Count},
    "sklearn": {"sklearn": one_of(("breast_cancer", "diabetes", "iris", "wine"))},
    "gaussian": {"gaussian": Count, **_GAUSSIAN},
}
"""The key that names each source, with the types of its options."""
ROLES = ("train", "holdout", "reference", "synthetic")


def load_source(options: Mapping[str, Any], data: Path) -> tuple[Table, str]:
    """A table without its ignored columns, and its target: the one named, or the last column."""
    source: object
    if "path" in options:
        source = data / options["path"]
    elif "openml" in options:
        source, options = _fetch(options)
    elif "sklearn" in options:
        from sklearn import datasets  # which would add a second to the start of every worker

        source = getattr(datasets, f"load_{options['sklearn']}")(as_frame=True).frame
    else:
        shape = {name: options[name] for name in _GAUSSIAN if name in options}
        frame = _gaussian(options["gaussian"], **shape)
        source, options = frame, {"kinds": dict.fromkeys(frame, "number"), **options}
    tables = load_tables({"input": source}, _reading(options))
    table = tables["input"].without_ignored()
    return Table.of_values(table.frame, table.kinds), _target(tables, options)


def load_given(options: Mapping[str, Any], data: Path) -> tuple[Sample, pd.DataFrame]:
    """The real rows and the release of a run that was made elsewhere."""
    paths = {role: data / options[role] for role in ROLES if role in options}
    tables = load_tables(paths, _reading(options))
    train, holdout, reference, release = (_used(tables, r) if r in paths else None for r in ROLES)
    assert train is not None and holdout is not None and release is not None
    kinds = {column.name: column.kind for column in tables.columns}
    return Sample(train, holdout, reference, kinds, _target(tables, options)), release


def _reading(options: Mapping[str, Any]) -> Reading:
    return Reading(**{name: options[name] for name in options.keys() & READING.keys() - {"target"}})


def _used(tables: Tables, role: str) -> pd.DataFrame:
    """The columns in use, in the first table's order, which language models are sensitive to."""
    used = [c for c in tables.schema if c.left_out is None and role in c.names]
    return pd.DataFrame({c.name: tables[role].frame[c.names[role]] for c in used})


def _target(tables: Tables, options: Mapping[str, Any]) -> str:
    if "target" in options:
        return tables.find(options["target"], "target").name
    return [column.name for column in tables.schema if column.left_out is None][-1]


def _fetch(options: Mapping[str, Any]) -> tuple[pd.DataFrame, Mapping[str, Any]]:
    from sklearn import datasets

    try:
        bunch = datasets.fetch_openml(data_id=options["openml"], as_frame=True)
    except (OSError, ValueError) as error:
        raise InputError(f"Cannot fetch OpenML table {options['openml']}: {error}") from None
    frame: pd.DataFrame = bunch.frame
    # OpenML says which columns are categories, also where their labels look like numbers.
    kinds = dict.fromkeys(frame.select_dtypes("category"), "category") | options.get("kinds", {})
    target = {"target": bunch.target_names[0]} if bunch.target_names else {}
    return frame, {**target, **options, "kinds": kinds}


def _gaussian(
    rows: int, columns: int = 10, mean: float = 0, deviation: float = 1, decimals: int = 6
) -> pd.DataFrame:
    values = np.random.default_rng(0).normal(mean, deviation, (columns, rows)).round(decimals)
    frame = pd.DataFrame(values.T, columns=[f"x{i + 1}" for i in range(columns)])
    return frame if decimals > 0 else frame.astype("int64")
