"""Who and what leaks: columns and single rows."""

from collections.abc import Mapping

import numpy as np
import pandas as pd

from tableleak.arrays import Ints
from tableleak.attacks import CopyLR, NearLR, RankLR
from tableleak.attacks.copy_lr import code_column
from tableleak.attacks.linkage import Linker
from tableleak.auditing.attacking import AttackSetup, Scored
from tableleak.auditing.figures import ColumnSignal, Explanation
from tableleak.auditing.matching import Matches
from tableleak.auditing.pool import Pool
from tableleak.stats.epsilon import epsilon_lower_bound
from tableleak.stats.intervals import difference, mean
from tableleak.stats.roc import ranks


def explain_attacks(
    setup: AttackSetup, scored: Mapping[str, Scored], rng: np.random.Generator
) -> Explanation:
    """Work out which columns the attacks feed on, and bound epsilon."""
    kept = ~setup.aside[setup.pool.first_rows]
    # The bound takes people as independent trials, which they are not for an attack that learns.
    scores = [each.by_person[kept] for each in scored.values() if len(each.tests) == 1]
    is_member = setup.pool.member_people[kept]
    return Explanation(
        leading_attack=_leading_attack(scored),
        columns=explain_columns(setup, scored),
        epsilon_lower_bound=epsilon_lower_bound(scores, is_member, rng) if scores else None,
    )


def explain_columns(setup: AttackSetup, scored: Mapping[str, Scored]) -> list[ColumnSignal]:
    return column_signals(setup, _giveaways(setup, scored))


def row_scores(
    pool: Pool,
    order: Ints,
    matches: Mapping[str, Matches],
    setup: AttackSetup | None,
    scored: Mapping[str, Scored],
) -> pd.DataFrame:
    """Return a line for each training row. Rows are numbered from 1."""
    sheet = pd.DataFrame({"train_row": order[pool.rows] + 1, "copy": ""}, index=pool.rows)
    source: Ints = np.full(len(pool), -1)
    if setup and scored:
        lead, scores = _leading_attack(scored), {name: each.rows for name, each in scored.items()}
        source[np.isin(pool.rows, setup.pool.rows)] = _giveaways(setup, scored)
        others = np.sort(scores[lead][~setup.pool.is_member & ~setup.aside])
        p_values = (1 + len(others) - np.searchsorted(others, scores[lead])) / (1 + len(others))
        sheet = sheet.join(pd.DataFrame({"p_value": p_values, **scores}, index=setup.pool.rows))
    for way in ("close", "near", "exact") if matches else ():
        source = np.where(matches[way].matched, matches[way].source, source)
        sheet.loc[matches[way].matched, "copy"] = way
    sheet.insert(1, "synthetic_row", pd.Series(source + 1, pool.rows, "Int64").where(source >= 0))
    return sheet[pool.is_member].sort_values("train_row").reset_index(drop=True)


def _leading_attack(scored: Mapping[str, Scored]) -> str:
    """Return the attack that row scores follow. It is fixed in advance, without labels."""
    return next(name for name in ("learned", "ensemble", "copy-lr", *scored) if name in scored)


def _giveaways(setup: AttackSetup, scored: Mapping[str, Scored]) -> Ints:
    """Return, for each attacked row, the synthetic row that says most about it, or -1.

    It comes from whichever way of linking rows finds most members.
    """
    linkers = [each for each in (CopyLR(), NearLR(), RankLR()) if each.name in scored] or [NearLR()]

    def found(linker: Linker) -> float:
        return float(ranks(linker.score(setup.evidence)) ** 4 @ setup.pool.is_member)

    return max(linkers, key=found).giveaways(setup.evidence)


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
