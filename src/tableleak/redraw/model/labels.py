"""The margins of columns of labels, which nobody has declared.

A label is kept if its noisy count passes the gate's threshold. Each column is first asked for its
commonest labels. The rarer ones of all columns are then sought together: a person holds few of
them, so one query finds them with far less noise than one for each column would.
"""

from collections.abc import Sequence
from operator import itemgetter
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from tableleak.arrays import Floats, Ints
from tableleak.privacy import Gate, Rows
from tableleak.redraw.model.asking import CLEAR, bar
from tableleak.redraw.model.margin import Margin, Scale

_FIRST, _CHECK, _RARE, _COUNTING = 0.22, 0.05, 0.53, 0.25  # shares of the budget, at most
_FEW_UNKNOWN = 0.06  # labels a person, below which noise may be all that there is to find
_MANY_UNKNOWN = 0.8  # labels a person, above which the search is made in two steps
_LONG_LIST = 30
_MOST_GROWTH = 4  # times their own rows that the labels may fill; further rows stay blank


def fit_labels(gate: Gate, names: Sequence[str], people: float) -> dict[str, Margin]:
    """Return the columns' margins, for as much of the gate's budget as they need."""
    first: dict[str, dict[str, float]] = {}
    for name in names:
        keys, counts = gate.common(itemgetter(name), _FIRST / len(names))
        first[name] = dict(zip(keys, counts, strict=True))
    known = {name: list(first[name]) for name in names}
    unknown = sum(1 - sum(own.values()) / people for own in first.values())
    parts: tuple[float, ...] = (0.35, 0.65) if unknown > _MANY_UNKNOWN and len(names) > 1 else (1,)
    if unknown < _FEW_UNKNOWN and _unknown_people(gate, known) < gate.threshold(_RARE) / 2:
        parts = ()
    for part in parts:
        for name, label in _rare_labels(gate, known, part * _RARE):
            known[name].append(label)
    needs = np.sqrt([len(known[name]) + 1 for name in names])
    shares, sigma = min(gate.left, _COUNTING) * needs / needs.sum(), gate.sigma(_FIRST / len(names))
    return {
        name: _counted(gate.part(share), name, sorted(known[name]), first[name], sigma)
        for name, share in zip(names, shares, strict=True)
    }


def _unknown_people(gate: Gate, known: dict[str, list[str]]) -> float:
    """Return a noisy count of those who have a label that is not known yet."""

    def cells(rows: Rows) -> Ints:
        is_unknown = [_cells(rows[name], own) == len(own) for name, own in known.items()]
        return np.where(np.any(is_unknown, axis=0), 0, -1)

    return float(gate.counts(cells, 1, _CHECK)[0])


def _rare_labels(gate: Gate, known: dict[str, list[str]], share: float) -> list[tuple[str, str]]:
    """Return further labels with their columns."""
    names = list(known)

    def unknown_labels(rows: Rows, people: Ints) -> tuple[Rows, Ints]:
        keys, places = [], []
        for column, name in enumerate(names):
            own = np.flatnonzero(_cells(rows[name], known[name]) == len(known[name]))
            keys += [f"{column} {label}" for label in rows[name][own]]
            places.append(own)
        return {"key": np.array(keys, object)}, np.concatenate(places)

    keys, _ = gate.regroup(unknown_labels).common(lambda rows: rows["key"], share, once=True)
    return [(names[int(column)], label) for column, label in (key.split(" ", 1) for key in keys)]


def _cells(values: NDArray[Any], labels: list[str]) -> Ints:
    """Return each label's place, then one place for all other labels, and one for blanks."""
    places = pd.Index(labels, dtype=object).get_indexer(pd.Index(values, dtype=object))
    return np.where(pd.isna(values), len(labels) + 1, np.where(places < 0, len(labels), places))


def _counted(
    gate: Gate, name: str, labels: list[str], first: dict[str, float], first_sigma: float
) -> Margin:
    """Return the margin of these labels, which take the rows of the rarer ones too."""
    counts: Floats = gate.counts(lambda rows: _cells(rows[name], labels), len(labels) + 2, 1)
    sigma = gate.sigma(1)
    earlier = np.array([first.get(label, np.nan) for label in labels])
    trust = sigma**2 / (sigma**2 + first_sigma**2)
    held = np.maximum(counts[:-2] + trust * np.nan_to_num(earlier - counts[:-2]), max(sigma, 1))
    lost, blanks = (count if count > bar(sigma, CLEAR) else 0.0 for count in counts[-2:])
    total = held.sum() + lost + blanks
    if not labels:
        return Margin(Scale.LABEL, np.zeros(0, object), lost_share=lost / total if total else 1.0)
    # By the root of their counts, neither the commonest label nor the rarest grows much. A long
    # list has enough rare labels to stand in for the rarer ones.
    added = min(lost, (_MOST_GROWTH - 1) * held.sum())
    claims = np.sqrt(np.minimum(held, np.median(held)) if len(held) > _LONG_LIST else held)
    held += added * claims / claims.sum()
    shares = np.append(held, [0, blanks + lost - added]) / total
    return Margin(Scale.LABEL, np.array(labels, object), shares, lost_share=lost / total)
