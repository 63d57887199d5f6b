"""The margins of all columns, with the budget divided by what each column needs."""

from collections.abc import Mapping

import numpy as np

from tableleak.arrays import Floats
from tableleak.privacy import Gate, Rows
from tableleak.redraw.model.asking import CLEAR, bar
from tableleak.redraw.model.labels import fit_labels
from tableleak.redraw.model.margin import Margin, Scale
from tableleak.redraw.model.quantities import fit_quantity
from tableleak.redraw.model.surveys import finite, survey

_LABEL_NEED = 1.1  # against a column of numbers; labels must pass a threshold, and bins need not
_CHECKING, _MOST_SHARE = 0.07, 0.5  # of the budget for mending: to check, and for one column
_NOTABLE = 0.025  # of the people must be missed
_PRECISION = 40  # a second fit has noise of this part of those who were missed, if it can
_MOST_MENDED = 4


def fit_margins(
    gate: Gate, scales: Mapping[str, Scale], people: float, needs: Mapping[str, float] = {}
) -> dict[str, Margin]:
    """Return each column's margin, for all of the gate's budget.

    Numbers and dates are floats with NaN for blanks, and dates count seconds on the wall clock.
    Labels are strings with None for blanks. `people` is a noisy count of everybody. A column has a
    claim of 1 on the budget, unless `needs` gives it another.
    """
    people, margins = max(people, 1.0), {}
    labels = [name for name, scale in scales.items() if scale is Scale.LABEL]
    others = [name for name in scales if name not in labels]
    claims = np.array([needs.get(name, 1) for name in others], float)
    if labels:
        need = _LABEL_NEED * sum(needs.get(name, 1.0) for name in labels)
        margins = fit_labels(gate.part(gate.left * need / (need + claims.sum())), labels, people)
    shares = dict(zip(others, gate.left * claims / claims.sum(), strict=True))
    surveys = [survey(finite(gate.part(shares[x]), x), x, scales[x], people) for x in others]
    claims *= [found.need for found in surveys]
    for found, share in zip(surveys, gate.left * claims / claims.sum(), strict=True):
        own = finite(gate.part(share), found.name)
        margins[found.name] = fit_quantity(own, found, scales[found.name], people)
    return {name: margins[name] for name in scales}


def mended_margins(gate: Gate, margins: Mapping[str, Margin], people: float) -> dict[str, Margin]:
    """Return better margins for the numbers and dates of which many people were missed.

    A first look is cheap, and may overlook the few who have any amount at all. Few cells of a row
    are missed, so one query checks all columns. What is not needed of the budget is left.
    """
    names = [name for name, own in margins.items() if own.scale is not Scale.LABEL]
    if not names:
        return {}

    def missed(rows: Rows) -> Floats:
        return np.column_stack([margins[name].misses(rows[name]) for name in names]).astype(float)

    counts = gate.sums(missed, 1, _CHECKING)
    is_missed = counts > max(bar(gate.sigma(_CHECKING), CLEAR), _NOTABLE * people)
    lost = {name: count for name, count, own in zip(names, counts, is_missed, strict=True) if own}
    mended = {}
    for done, name in enumerate(sorted(lost, key=lost.__getitem__, reverse=True)[:_MOST_MENDED]):
        left = gate.left / min(len(lost) - done, _MOST_MENDED - done)
        own = gate.part(min(left, _MOST_SHARE, (_PRECISION * gate.sigma(1) / lost[name]) ** 2))
        found = fit_margins(own, {name: margins[name].scale}, people)[name]
        if found.lost_share <= margins[name].lost_share + 2 * own.sigma(1) / people:
            mended[name] = found
    return mended
