"""Who and what leaks: columns, subgroups and single rows."""

from collections.abc import Iterator, Mapping

import numpy as np
import pandas as pd

from tableleak.arrays import Bools, Floats, Ints
from tableleak.attacks import CopyLR, Ensemble, NearLR
from tableleak.attacks.copy_lr import code_column
from tableleak.auditing.attacking import AttackSetup
from tableleak.auditing.figures import ColumnSignal, Explanation, Subgroup
from tableleak.auditing.matching import Matches
from tableleak.auditing.pool import Pool
from tableleak.schema.features import Feature
from tableleak.stats.epsilon import epsilon_lower_bound
from tableleak.stats.intervals import difference, mean
from tableleak.stats.roc import Roc, ranks

_FEWEST = 30  # people on each side of a subgroup
_SHOWN = 5
_FIFTHS = ("lowest fifth", "second fifth", "middle fifth", "fourth fifth", "highest fifth")
_PLACES = ("", "second ", "third ", "fourth ", "fifth ", "sixth ")


def explain_attacks(
    setup: AttackSetup,
    scores: Mapping[str, Floats],
    labels: pd.DataFrame | None,
    rng: np.random.Generator,
) -> Explanation:
    """Work out which columns and groups the leading attack feeds on, and bound epsilon."""
    lead, by_person = _leading_attack(scores), [setup.by_person(own) for own in scores.values()]
    return Explanation(
        leading_attack=lead,
        columns=column_signals(setup, _giveaways(setup, lead)),
        subgroups=exposed_subgroups(setup, scores[lead], labels),
        epsilon_lower_bound=epsilon_lower_bound([s for s, _ in by_person], by_person[0][1], rng),
    )


def row_scores(
    pool: Pool,
    order: Ints,
    matches: Mapping[str, Matches],
    setup: AttackSetup | None,
    scores: Mapping[str, Floats],
) -> pd.DataFrame:
    """Return a line for each training row. Rows are numbered from 1."""
    sheet = pd.DataFrame({"train_row": order[pool.rows] + 1, "copy": ""}, index=pool.rows)
    source: Ints = np.full(len(pool), -1)
    if setup and scores:
        lead = _leading_attack(scores)
        source[np.isin(pool.rows, setup.pool.rows)] = _giveaways(setup, lead)
        others = np.sort(scores[lead][~setup.pool.is_member & ~setup.aside])
        p_values = (1 + len(others) - np.searchsorted(others, scores[lead])) / (1 + len(others))
        sheet = sheet.join(pd.DataFrame({"p_value": p_values, **scores}, index=setup.pool.rows))
    for way in ("close", "near", "exact") if matches else ():
        source = np.where(matches[way].matched, matches[way].source, source)
        sheet.loc[matches[way].matched, "copy"] = way
    sheet.insert(1, "synthetic_row", pd.Series(source + 1, pool.rows, "Int64").where(source >= 0))
    return sheet[pool.is_member].sort_values("train_row").reset_index(drop=True)


def _leading_attack(scores: Mapping[str, Floats]) -> str:
    """Return the attack that explanations follow. It is fixed in advance, without labels."""
    return next(name for name in ("ensemble", "copy-lr", *scores) if name in scores)


def _giveaways(setup: AttackSetup, lead: str) -> Ints:
    """Return, for each attacked row, the synthetic row that says most about it, or -1."""
    if lead == "ensemble":
        return Ensemble().leading_linker(setup.evidence).giveaways(setup.evidence)
    return (CopyLR() if lead == "copy-lr" else NearLR()).giveaways(setup.evidence)


def column_signals(setup: AttackSetup, sources: Ints) -> list[ColumnSignal]:
    """Columns by how much better members than others agree there with their giveaway rows."""
    real, synthetic, _ = setup.evidence.rows
    level = 1 - 0.05 / len(setup.evidence.features)
    signals = []
    for feature in setup.evidence.features:
        coded = code_column(feature, real, synthetic, 0)
        ours, theirs = feature.codes[real], feature.codes[synthetic[sources]]
        between = np.abs(coded.ranks[ours] - coded.ranks[theirs])
        by_rank = -np.log2(np.minimum(1, 2 * between + coded.same[ours]))
        digits = coded.digits[ours]
        chances = coded.digit_chances[np.arange(digits.shape[1]), digits]
        by_digit = np.log2(0.5 + 0.5 * (digits == coded.digits[theirs]) / chances).sum(axis=1)
        bits = setup.pool.mean(np.maximum(by_rank, by_digit) * (sources >= 0))
        sides = (
            mean(bits[s], level) for s in (setup.pool.member_people, ~setup.pool.member_people)
        )
        signals.append(ColumnSignal(feature.name, difference(next(sides), next(sides))))
    return sorted(signals, key=lambda signal: -signal.bits.value)


def exposed_subgroups(
    setup: AttackSetup, scores: Floats, labels: pd.DataFrame | None
) -> list[Subgroup]:
    """The most exposed groups. `labels` is the pool's cells, if they may be named."""
    rows = setup.pool.rows[setup.pool.first_rows][~setup.aside[setup.pool.first_rows]]
    scores, is_member = setup.by_person(scores)
    groups = [
        (feature.name, name, inside)
        for feature in setup.evidence.features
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
