"""Who and what leaks: columns and single rows. None of it bears on the verdict."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pandas as pd

from tableleak.arrays import Ints
from tableleak.attacks import ATTACKS
from tableleak.attacks.copy_lr import code_column
from tableleak.attacks.linkage import Linker, NearLR
from tableleak.attacks.uses import Use
from tableleak.auditing.attacking import AttackSetup, Scored
from tableleak.auditing.copies import smallest_share_caught
from tableleak.auditing.copying import Copies
from tableleak.auditing.figures import ColumnSignal, Explanation
from tableleak.auditing.findings import ALPHA, Finding
from tableleak.auditing.options import INFORMED
from tableleak.auditing.protocol import Ledger, Test
from tableleak.auditing.repeats import with_repeats
from tableleak.auditing.views import TableView, View
from tableleak.quality.likeness import likeness
from tableleak.quality.result import Measure
from tableleak.seeds import seeded
from tableleak.stats.epsilon import epsilon_lower_bound
from tableleak.stats.intervals import difference, mean
from tableleak.stats.roc import ranks


class Exposed(NamedTuple):
    explanation: Explanation = Explanation()
    sheet: pd.DataFrame | None = None
    likeness: Mapping[str, Measure] = {}


class Exposure(Test[View, Exposed]):
    """Yields no finding. It comes last, so that no other test's draws depend on it."""

    def observe(self, view: View) -> Exposed | None:
        if not view.run.explain:
            return None
        if not isinstance(view, TableView):
            return None if view.run.is_refit else Exposed(sheet=_attack_scores(view))
        if view.run.is_refit:
            return Exposed(Explanation(INFORMED, _column_signals(view)))
        rows, is_member = view.pool.rows, view.pool.is_member
        synthetic = seeded(view.real.seed).permutation(view.synthetic)
        measures = likeness(view.features, rows[is_member], synthetic, rows[~is_member])
        return Exposed(_explain(view), _row_scores(view), measures)

    def judge(self, seen: Sequence[Exposed], level: float, ledger: Ledger) -> list[Finding]:
        first, known = seen[0], ledger.explanation
        ledger.sheet, ledger.likeness = first.sheet, dict(first.likeness)
        ledger.explanation = replace(
            first.explanation,
            columns=_mean_signals([each.explanation.columns for each in seen]),
            subgroups=known.subgroups,
            small_groups=known.small_groups,
            disclosure=known.disclosure,
        )
        return []


def _explain(view: TableView) -> Explanation:
    """Work out which columns the attacks feed on, what the audit could see, and bound epsilon."""
    if not (view.scores and view.is_searched):
        return Explanation()
    pool, scored, kept = view.pool, view.scores.scored, ~view.scores.aside
    verbatim = [view.matches["exact"], view.matches["rare_exact"]]
    level = ALPHA * Copies.share / (len(view.matches) + len(view.matched_values))
    terms = len(view.synthetic), level, view.real.tolerance
    share = smallest_share_caught(verbatim, view.keys[pool.rows], pool, *terms, view.rng)
    # The bound takes people as independent trials, which they are not for an attack that learns.
    scores = [each.by_person[kept] for each in scored.values() if not each.blind]
    is_member = view.scores.pool.member_people[kept]
    return Explanation(
        leading_attack=_leading_attack(scored),
        columns=_column_signals(view),
        smallest_share_caught=share,
        epsilon_lower_bound=epsilon_lower_bound(scores, is_member, view.rng) if scores else None,
    )


def _attack_scores(view: View) -> pd.DataFrame | None:
    """Return each attack's scores by stacked row."""
    if not (view.scores and view.scores.scored):
        return None
    scores = {name: each.rows for name, each in view.scores.scored.items()}
    return pd.DataFrame(scores, index=view.scores.pool.rows)


def _row_scores(view: TableView) -> pd.DataFrame:
    """Return a line for each training row. Rows are numbered from 1."""
    pool, real = view.pool, view.real
    sheet = pd.DataFrame({"train_row": real.order[pool.rows] + 1, "copy": ""}, index=pool.rows)
    source: Ints = np.full(len(pool), -1)
    if (scores := _attack_scores(view)) is not None and view.scores and (setup := view.setup):
        source[np.isin(pool.rows, setup.pool.rows)] = _giveaways(view, setup)
        lead = scores[_leading_attack(view.scores.scored)].to_numpy()
        others = np.sort(lead[~setup.pool.is_member & ~setup.aside])
        scores.insert(
            0, "p_value", (1 + len(others) - others.searchsorted(lead)) / (1 + len(others))
        )
        sheet = sheet.join(scores)
    for way in ("close", "near", "exact") if view.matches else ():
        source = np.where(view.matches[way].matched, view.matches[way].source, source)
        sheet.loc[view.matches[way].matched, "copy"] = way
    sheet.insert(1, "synthetic_row", pd.Series(source + 1, pool.rows, "Int64").where(source >= 0))
    sheet = sheet[pool.is_member].sort_values("train_row").reset_index(drop=True)
    return with_repeats(sheet, real.given, real.keys, real.order)


def _leading_attack(scored: Mapping[str, Scored]) -> str:
    """Return the attack that row scores follow. It is fixed in advance, without labels."""
    leads = (name for name in reversed(ATTACKS) if name in scored and Use.LEAD in scored[name].uses)
    return next(leads, next(iter(scored)))


def _giveaways(view: View, setup: AttackSetup) -> Ints:
    """Return, for each attacked row, the synthetic row that says most about it, or -1.

    It comes from whichever way of linking rows finds most members.
    """
    ran = view.scores.scored if view.scores else {}
    linkers: list[Linker] = [a for a in view.available if isinstance(a, Linker) and a.name in ran]

    def found(linker: Linker) -> float:
        return float(ranks(linker.score(setup.evidence)) ** 4 @ setup.pool.is_member)

    return max(linkers or [NearLR()], key=found).giveaways(setup.evidence)


def _mean_signals(runs: Sequence[list[ColumnSignal]]) -> list[ColumnSignal]:
    """Return each column's mean signal over the runs, the strongest first."""
    signals = runs[0]
    if len(runs) > 1:
        bits: dict[str, list[float]] = {}
        for signal in (signal for run in runs for signal in run):
            bits.setdefault(signal.column, []).append(signal.bits.value)
        level = 1 - 0.05 / max(len(bits), 1)
        signals = [ColumnSignal(name, mean(np.array(own), level)) for name, own in bits.items()]
    return sorted(signals, key=lambda signal: -signal.bits.value)


def _column_signals(view: View) -> list[ColumnSignal]:
    """Return how much better members than others agree with their giveaway rows, by column."""
    if (setup := view.setup) is None:
        return []
    sources = _giveaways(view, setup)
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
    return signals
