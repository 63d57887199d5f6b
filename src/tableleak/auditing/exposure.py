"""Who and what leaks: columns, subgroups and single rows."""

from collections.abc import Iterator, Mapping

import numpy as np
import pandas as pd

from tableleak.arrays import Bools, Floats, Ints
from tableleak.attacks import CopyLR, Ensemble, NearLR
from tableleak.attacks.copy_lr import code_column
from tableleak.auditing.findings import ColumnSignal, Subgroup
from tableleak.auditing.measure import Trial
from tableleak.schema.features import Feature
from tableleak.stats.intervals import difference, mean
from tableleak.stats.roc import Roc, ranks

_FEWEST = 30  # people on each side of a subgroup
_SHOWN = 5
_FIFTHS = ("lowest fifth", "second fifth", "middle fifth", "fourth fifth", "highest fifth")
_PLACES = ("", "second ", "third ", "fourth ", "fifth ", "sixth ")


def leading_attack(scores: Mapping[str, Floats]) -> str:
    """The attack that explanations follow. It is fixed in advance, so labels play no part."""
    return next(name for name in ("ensemble", "copy-lr", *scores) if name in scores)


def giveaways(trial: Trial, lead: str) -> Ints:
    """For each attacked row, the synthetic row that says most about it, or -1."""
    if lead == "ensemble":
        return Ensemble().leading_linker(trial.evidence).giveaways(trial.evidence)
    return (CopyLR() if lead == "copy-lr" else NearLR()).giveaways(trial.evidence)


def column_signals(trial: Trial, sources: Ints) -> list[ColumnSignal]:
    """Columns by how much better members than others agree there with their giveaway rows."""
    real, synthetic, _ = trial.evidence.rows
    level = 1 - 0.05 / len(trial.evidence.features)
    signals = []
    for feature in trial.evidence.features:
        coded = code_column(feature, real, synthetic, 0)
        ours, theirs = feature.codes[real], feature.codes[synthetic[sources]]
        between = np.abs(coded.ranks[ours] - coded.ranks[theirs])
        by_rank = -np.log2(np.minimum(1, 2 * between + coded.same[ours]))
        digits = coded.digits[ours]
        chances = coded.digit_chances[np.arange(digits.shape[1]), digits]
        by_digit = np.log2(0.5 + 0.5 * (digits == coded.digits[theirs]) / chances).sum(axis=1)
        bits = trial.pool.mean(np.maximum(by_rank, by_digit) * (sources >= 0))
        sides = (
            mean(bits[s], level) for s in (trial.pool.member_people, ~trial.pool.member_people)
        )
        signals.append(ColumnSignal(feature.name, difference(next(sides), next(sides))))
    return sorted(signals, key=lambda signal: -signal.bits.value)


def exposed_subgroups(trial: Trial, scores: Floats, labels: pd.DataFrame | None) -> list[Subgroup]:
    """The most exposed groups. `labels` is the pool's cells, if they may be named."""
    rows = trial.pool.rows[trial.pool.first_rows][~trial.aside[trial.pool.first_rows]]
    scores, is_member = trial.by_person(scores)
    groups = [
        (feature.name, name, inside)
        for feature in trial.evidence.features
        for name, inside in _groups(feature, rows, labels)
        if min((inside & is_member).sum(), (inside & ~is_member).sum()) >= _FEWEST
        and inside.mean() < 0.9
    ]
    found = []
    for column, name, inside in groups:
        roc = Roc(scores[inside & is_member], scores[inside & ~is_member])
        found.append(Subgroup(column, name, len(roc.members), roc.auc(1 - 0.05 / len(groups))))
    exposed = [group for group in found if group.auc.low > 0.5]
    # Midway to the lower bound, so that neither the largest groups nor the luckiest lead.
    return sorted(exposed, key=lambda group: -group.auc.value - group.auc.low)[:_SHOWN]


def _groups(
    feature: Feature, rows: Ints, labels: pd.DataFrame | None
) -> Iterator[tuple[str, Bools]]:
    codes, blank = feature.codes[rows], feature.blank[rows]
    yield "blank", blank
    present, counts = np.unique(codes[~blank], return_counts=True)
    if feature.is_ordered and len(present) > len(_PLACES):
        fifth = np.full(len(rows), -1)
        fifth[~blank] = ranks(codes[~blank].astype(np.float64)) * 5
        yield from ((name, fifth == number) for number, name in enumerate(_FIFTHS))
        return
    common = present[np.argsort(-counts, kind="stable")]
    for place, code in zip(_PLACES, common, strict=False):
        inside = codes == code
        label = labels is not None and str(labels[feature.name].iloc[rows[inside.argmax()]])
        yield label or f"{place}commonest value", inside
    yield "all rarer values", np.isin(codes, common[len(_PLACES) :])


def row_p_values(trial: Trial, scores: Floats) -> Floats:
    """For each attacked row, the share of holdout rows that score as high, with one added."""
    others = np.sort(scores[~trial.pool.is_member & ~trial.aside])
    return (1 + len(others) - np.searchsorted(others, scores)) / (1 + len(others))
