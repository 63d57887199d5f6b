"""The test of copies: whole rows in each way of matching, and identifying values by column."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from scipy import special

from tableleak.auditing.checks import Trust
from tableleak.auditing.copies import (
    MatchRate,
    coincidence,
    copy_p_values,
    count_matches,
    repeated_rows,
)
from tableleak.auditing.figures import CopyCount
from tableleak.auditing.findings import ALPHA, Check, Code, Finding, adjusted
from tableleak.auditing.matching import Matches
from tableleak.auditing.pool import Pool
from tableleak.auditing.pooling import OFTEN, join_pools
from tableleak.auditing.protocol import Ledger, Test
from tableleak.auditing.views import TableView
from tableleak.stats.intervals import difference
from tableleak.stats.recurrence import error_factor

_UNEXPLAINED = {"exact": 0.05, "near": 0.01, "close": 0.001}
"""How unlikely matches of each kind must be, by the real rows' own habits, to rule out a pass."""
_WITHOUT_HOLDOUT = 0.25  # of a view's level, for copies that are set against coincidence alone
_PLAUSIBLE = 0.02  # the chance above which the matches of non-members explain a few lone copies
_GRID = 10  # times as many real rows agree in all columns but one as in all, where they fill a grid


class Matched(NamedTuple):
    pool: Pool
    release_rows: int
    rows: dict[str, Matches]
    values: dict[str, Matches]
    coincidence: float
    """The chance that two people's rows are equal, where that shows though no two are."""


class Copies(Test[TableView, Matched]):
    """Sets the matches of members against those of others. Over refits, counts are means."""

    view = TableView
    share = 0.26

    def observe(self, view: TableView) -> Matched:
        has_copies = "exact" in view.matches and view.matches["exact"].matched.any()
        chance = (
            coincidence(view.features, view.pool.rows[view.pool.first_rows]) if has_copies else 0.0
        )
        return Matched(view.pool, len(view.synthetic), view.matches, view.matched_values, chance)

    def judge(
        self, seen: Sequence[Matched], level: float, ledger: Ledger
    ) -> Iterator[Finding | Check]:
        rows, values = _by_name([m.rows for m in seen]), _by_name([m.values for m in seen])
        pool, ways = join_pools([each.pool for each in seen]), [*rows.values(), *values.values()]
        joined = [Matches.joined(way) for way in ways]
        size = sum(each.release_rows for each in seen)
        p_values = copy_p_values(joined, pool, level, ledger.rng)
        counts = (
            _mean_count(count_matches(whole, pool, size, ledger.tolerance, p), way, seen, ledger)
            for whole, way, p in zip(joined, ways, p_values, strict=True)
        )
        ledger.copies = {name: next(counts) for name in rows}
        ledger.copied_values = {name: next(counts) for name in values}
        for name, count in ledger.copied_values.items():
            yield from _value_findings(name, count, ledger)
            if lone := _lone_copies(name, count, values[name], seen, ledger):
                yield Check(Code.LONE_COPIES, lone, columns=[name])
        if rows:
            yield from copy_findings(ledger.copies, ledger)
            lone = _lone_copies(None, ledger.copies["exact"], rows["exact"], seen, ledger)
            yield Check(Code.LONE_COPIES, lone)
            runs = zip(rows["close"], seen, strict=True)
            repeated = [repeated_rows(way, run.pool, run.release_rows) for way, run in runs]
            yield Check(Code.REPEATED_ROWS, int(np.quantile(repeated, 1 - OFTEN)))


def _by_name(found: Sequence[Mapping[str, Matches]]) -> dict[str, list[Matches]]:
    """Return each way's matches in every run. Where one did not look, it matched nothing."""
    ways = {name: way for each in found for name, way in each.items()}
    return {name: [each.get(name) or way.unmatched for each in found] for name, way in ways.items()}


def _mean_count(
    pooled: CopyCount, way: Sequence[Matches], seen: Sequence[Matched], ledger: Ledger
) -> CopyCount:
    """Return the count of all runs as that of one, with bounds that allow for people who recur."""
    if (runs := len(seen)) == 1:
        return pooled
    assert pooled.holdout_rate
    pairs, tolerance = [*zip(way, seen, strict=True)], ledger.tolerance
    # The real rows coincide alike in every refit, so chance is judged in a typical one.
    single = [count_matches(m, run.pool, run.release_rows, tolerance, None) for m, run in pairs]
    hits = np.array([run.pool.mean(m.weight * m.matched) for m, run in pairs])
    members = np.array([run.pool.member_people for run in seen])
    factor = error_factor(hits, members, ~members, tolerance.copies)
    ours, theirs = (r.stretched(factor, 0, 1) for r in (pooled.train_rate, pooled.holdout_rate))
    return replace(
        pooled,
        train_matched=int(pooled.train_matched / runs + 1 - OFTEN),
        holdout_matched=-(-pooled.holdout_matched // runs),
        train_rate=ours,
        holdout_rate=theirs,
        excess_bound=difference(ours, theirs, tolerance.copies).high,
        coinciding=max(each.coinciding for each in single),
        chance_p=float(np.median([each.chance_p for each in single])),
        pooled_chance_p=float(np.median([each.pooled_chance_p for each in single])),
    )


def _lone_copies(
    column: str | None,
    count: CopyCount,
    way: Sequence[Matches],
    seen: Sequence[Matched],
    ledger: Ledger,
) -> int:
    """Count the verbatim copies that chance does not explain. One may be all that leaked.

    Chance explains them if real rows coincide or often nearly do, or if people whom the generator
    never saw are matched about as often: within the tolerated multiple, or by a conditional
    binomial test. Those people are the non-members of these runs and of any refits before them.
    """
    pairs = [*zip(way, seen, strict=True)]
    ours = MatchRate.total(MatchRate.of(m, r.pool.is_member, r.release_rows) for m, r in pairs)
    others = [MatchRate.of(m, ~run.pool.is_member, run.release_rows) for m, run in pairs]
    theirs = MatchRate.total([*others, ledger.by_chance.get(column, MatchRate())])
    ledger.by_chance[column] = theirs
    if count.coinciding or not count.train_matched or not way[0].is_telling:
        return 0
    due = ours.pairs * max(run.coincidence for run in seen) * (column is None)
    if special.gammainc(ours.matches, due) > _PLAUSIBLE:
        return 0
    if not theirs.matches:
        return count.train_matched
    expected = theirs.matches * ours.pairs / theirs.pairs
    share = ours.pairs / (ours.pairs + theirs.pairs)
    is_plausible = special.betainc(ours.matches, theirs.matches + 1, share) > _PLAUSIBLE
    is_tolerated = ours.matches <= ledger.tolerance.copies * expected + 1e-9
    return 0 if is_plausible or is_tolerated else count.train_matched


def copy_findings(copies: Mapping[str, CopyCount], ledger: Ledger) -> Iterator[Finding | Check]:
    """Yield what the counts of matched rows show."""
    exact, near = copies["exact"], copies["near"]
    # Rows on a full grid, each there once, never coincide, yet any generator must hit them.
    is_grid = near.coinciding > max(near.train_matched / 2, _GRID * exact.coinciding)
    for way, count in copies.items():
        is_bounded = way in _UNEXPLAINED
        is_unproven = not is_bounded or (is_grid and count.holdout_rate is None)
        for found in _excesses(count, ledger, is_verbatim="exact" in way):
            p = found.p if ledger.trust is Trust.FULLY or not is_unproven else None
            yield replace(found, concerns=way, p=p, margin=found.margin if is_bounded else None)
    for way, level in _UNEXPLAINED.items():
        if (count := copies[way]).pooled_chance_p <= level:
            yield Check(Code.BEYOND_CHANCE, count.train_matched + count.holdout_matched, way)


def _value_findings(name: str, count: CopyCount, ledger: Ledger) -> Iterator[Finding | Check]:
    """Yield what the count of a column's repeated identifiers or text shows."""
    excess, *gap = _excesses(count, ledger, is_verbatim=True)
    is_over = count.holdout_rate is not None and excess.estimate.value > 0
    yield replace(excess, columns=[name], margin=ledger.tolerance.tpr if is_over else None)
    yield from (replace(found, columns=[name], margin=None) for found in gap)
    if count.pooled_chance_p <= ALPHA:
        matched = count.train_matched + count.holdout_matched
        yield Check(Code.BEYOND_CHANCE, matched, columns=[name])


def _excesses(count: CopyCount, ledger: Ledger, *, is_verbatim: bool) -> Iterator[Finding]:
    tolerance = ledger.tolerance
    by_chance = adjusted(count.chance_p, _WITHOUT_HOLDOUT * ledger.level)
    if count.holdout_rate is None or count.p is None:
        yield Finding(Code.COPIES, count.train_rate, p=by_chance, margin=None)
        return
    p = count.p if ledger.trust is Trust.FULLY else max(count.p, by_chance)
    excess = difference(count.train_rate, count.holdout_rate, tolerance.copies)
    yield Finding(Code.COPIES, excess, p=p, margin=tolerance.copy_margin)
    if is_verbatim:
        # Where many real rows are duplicates, twice the holdout's rate would let a tenth be copied.
        gap = difference(count.train_rate, count.holdout_rate)
        yield Finding(Code.COPY_GAP, gap, tolerance.tpr, p, margin=0 if count.p <= ALPHA else None)
