"""The margins of all columns, with the budget divided by what each column needs."""

from collections.abc import Collection, Mapping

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
_FEW_LABELS, _NOTABLE_LABELS = 3, 0.12  # a column with more labels has a long tail, and no gap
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
    people, margins = max(people, 1.0), dict[str, Margin]()
    labels = [name for name, scale in scales.items() if scale is Scale.LABEL]
    others = [name for name in scales if name not in labels]
    claims = np.array([needs.get(name, 1) for name in others], float)
    left = claims.sum() + _LABEL_NEED * sum(needs.get(name, 1) for name in labels)
    for need in sorted({needs.get(name, 1) for name in labels}):
        alike = [name for name in labels if needs.get(name, 1) == need]
        claim = _LABEL_NEED * need * len(alike)
        margins |= fit_labels(gate.part(gate.left * min(claim / left, 1)), alike, people)
        left -= claim
    shares = dict(zip(others, gate.left * claims / claims.sum(), strict=True))
    surveys = [survey(finite(gate.part(shares[x]), x), x, scales[x], people) for x in others]
    claims *= [found.need for found in surveys]
    for found, share in zip(surveys, gate.left * claims / claims.sum(), strict=True):
        own = finite(gate.part(share), found.name)
        margins[found.name] = fit_quantity(own, found, scales[found.name], people)
    return {name: margins[name] for name in scales}


def mended_margins(
    gate: Gate, margins: Mapping[str, Margin], people: float, varying: Collection[str] = ()
) -> dict[str, Margin]:
    """Return better margins for the columns of which many people were missed.

    A first look is cheap. It may overlook the few who have any amount at all, or one of two labels.
    A column that is said to be `varying` has missed some if it has one value.
    What is not needed of the budget is left.
    """
    constant = (
        n for n in varying if n in margins and not margins[n].body and len(margins[n].points) < 2
    )
    lost = dict.fromkeys(sorted(constant), _NOTABLE * people) | _missed_values(
        gate, margins, people
    )
    lost |= {
        name: own.lost_share * people
        for name, own in margins.items()
        if 0 < len(own.labels) <= _FEW_LABELS and own.lost_share > _NOTABLE_LABELS
    }
    mended = {}
    for done, name in enumerate(sorted(lost, key=lost.__getitem__, reverse=True)[:_MOST_MENDED]):
        left = gate.left / min(len(lost) - done, _MOST_MENDED - done)
        own = gate.part(min(left, _MOST_SHARE, (_PRECISION * gate.sigma(1) / lost[name]) ** 2))
        found = fit_margins(own, {name: margins[name].scale}, people)[name]
        is_no_worse = found.lost_share <= margins[name].lost_share + 2 * own.sigma(1) / people
        if is_no_worse and len(found.labels) >= len(margins[name].labels):
            mended[name] = found
    return mended


def _missed_values(gate: Gate, margins: Mapping[str, Margin], people: float) -> dict[str, float]:
    """Return how many people each number or date misses, where that is clearly many.

    Few cells of a row are missed, so one query checks all columns.
    """
    names = [name for name, own in margins.items() if own.scale is not Scale.LABEL]

    def missed(rows: Rows) -> Floats:
        return np.column_stack([margins[name].misses(rows[name]) for name in names]).astype(float)

    counts = gate.sums(missed, 1, _CHECKING).tolist() if names else []
    least = max(bar(gate.sigma(_CHECKING), CLEAR), _NOTABLE * people)
    return {name: count for name, count in zip(names, counts, strict=True) if count > least}
