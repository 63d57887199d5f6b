"""The checks on the inputs: those of the real rows, and whether a release can be compared."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from tableleak.arrays import Ints
from tableleak.auditing.findings import Check, Code
from tableleak.auditing.forms import has_another_form
from tableleak.auditing.pooling import habitual
from tableleak.auditing.protocol import Ledger, Test
from tableleak.auditing.values import written
from tableleak.auditing.views import TableView
from tableleak.schema import Kind
from tableleak.schema.counters import is_serial
from tableleak.schema.features import Feature
from tableleak.spelling.cells import Cells

_STRAY_SHARE = 0.03  # of a release's cells that may be unreadable, or new and all different
_FEW_STRAYS = 5  # so few odd cells are slips, whatever their share
_FEW_NEW_LABELS = 10  # so few new labels are a generator's misspellings, and no other coding
_FEWEST_NUMBERS = 20  # fewer may all lie at one end by chance
_OUTSIDE = 0.8  # of a release's numbers; where more lie outside the real ones, its unit is another


class Checked(NamedTuple):
    checks: list[Check]
    foreign: list[str]
    """The columns in which the release has other labels or units than the real tables."""


class Inputs(Test[TableView, Checked]):
    """A release in other units or with other labels could hide copies from every attack."""

    view = TableView

    def observe(self, view: TableView) -> Checked:
        checks = [*view.checks]
        if (joins := view.run.release.joins) and not view.run.is_refit:
            broken = joins.joined["synthetic"].broken.get(view.name, (0, 0))
            counts = zip((Code.ORPHANS, Code.REPEATED_KEYS), broken, strict=True)
            checks += [Check(code, count, is_note=True) for code, count in counts if count]
        return Checked(checks, _foreign_columns(view))

    def judge(self, seen: Sequence[Checked], level: float, ledger: Ledger) -> Iterator[Check]:
        yield from seen[0].checks
        foreign = habitual([each.foreign for each in seen])
        yield Check(Code.CODING, len(foreign), columns=foreign)


def _foreign_columns(view: TableView) -> list[str]:
    tables = view.tables
    foreign = [f.name for f in view.features if _is_foreign(f, view.pool.rows, view.synthetic)]
    for column in tables.columns:
        ours, theirs = (column.strays[r] / len(tables[r]) for r in ("train", "synthetic"))
        if theirs > 2 * ours + _STRAY_SHARE and column.strays["synthetic"] > _FEW_STRAYS:
            foreign.append(column.name)
    return [*dict.fromkeys([*foreign, *_in_another_form(view)])]


def _in_another_form(view: TableView) -> Iterator[str]:
    """Yield the identifiers and texts that may be real ones under a salt, a key or a mask."""
    for column in view.tables.columns:
        if column.kind.is_compared or column.name in view.run.release.made_up:
            continue
        ours, theirs = (view.tables[r].frame[column.names[r]] for r in ("train", "synthetic"))
        if not is_serial(Cells(theirs)) and has_another_form(written(ours), written(theirs)):
            yield column.name


def _is_foreign(feature: Feature, real: Ints, synthetic: Ints) -> bool:
    ours, theirs = (feature.codes[rows[~feature.blank[rows]]] for rows in (real, synthetic))
    if not len(ours) or not len(theirs):
        return bool(len(theirs))
    counts = np.bincount(ours, minlength=theirs.max() + 1)
    if feature.kind is Kind.CATEGORY:
        # The chance that a fresh real row has a new label, by Good and Turing's estimate.
        novelty = (counts == 1).sum() / len(ours)
        new = theirs[counts[theirs] == 0]
        varied = len(np.unique(new)) > _FEW_NEW_LABELS + (2 * novelty + _STRAY_SHARE) * len(theirs)
        return bool(
            varied or (len(new) > _FEW_STRAYS and len(new) > (1 + novelty) / 2 * len(theirs))
        )
    if len(np.unique(ours)) <= 2 or len(theirs) < _FEWEST_NUMBERS:
        return False
    # Standardised or rescaled numbers may well lie inside the real range, but all at one end.
    low, high = np.quantile(ours, [0.01, 0.99])
    return bool(((theirs < low) | (theirs > high)).mean() > _OUTSIDE)
