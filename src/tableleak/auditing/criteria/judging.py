"""Each method's hits on training rows, set against those on rows that the generator never saw."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from tableleak.arrays import Bools
from tableleak.auditing.criteria.methods import Outcome
from tableleak.auditing.findings import ALPHA, CRITERIA, SUSPECT, Family, Finding, Tolerance
from tableleak.stats.exact import top_p_value
from tableleak.stats.intervals import difference, proportion
from tableleak.stats.recurrence import error_factor

_MOST_SUSPECTS = 8


def criterion_findings(
    runs: Sequence[Sequence[Outcome]], members: Sequence[Bools], tolerance: Tolerance
) -> Iterator[Finding]:
    """Yield each criterion's findings, from one release or from several refits of the same people.

    Those over all people are always there. Of the parts, there are the suspect ones and the most
    telling class of each column.
    """
    alike: dict[tuple[object, ...], list[tuple[Outcome, Bools]]] = {}
    for outcomes, is_member in zip(runs, members, strict=True):
        for outcome in outcomes:
            alike.setdefault(outcome[:4], []).append((outcome, is_member))
    found = [finding for same in alike.values() if (finding := _measure(same, tolerance))]
    for code in CRITERIA:
        own = [finding for finding in found if finding.code is code]
        adjusted = (_adjusted(finding, len(CRITERIA) * len(own)) for finding in own)
        best: dict[tuple[str, str], Finding] = {}
        for finding in sorted(adjusted, key=_weakness):
            best.setdefault(("".join(finding.columns), finding.group), finding)
        suspects, columns = 0, set()
        for (column, group), finding in best.items():
            is_suspect = bool(group) and (finding.p or 0) <= SUSPECT and suspects < _MOST_SUSPECTS
            suspects += is_suspect
            if not group or is_suspect or column not in columns:
                yield finding
            columns |= {column} if group else set()


def _measure(same: Sequence[tuple[Outcome, Bools]], tolerance: Tolerance) -> Finding | None:
    """Return one method's gap, with a p-value that is not yet adjusted."""
    first = same[0][0]
    tried, hit = (np.array([getattr(each, part) for each, _ in same]) for part in ("tried", "hit"))
    is_member = np.array([own for _, own in same])
    ours, theirs = tried & is_member, tried & ~is_member
    hits, count, false, others = (int(x.sum()) for x in (hit & ours, ours, hit & theirs, theirs))
    if not (count and others):
        return None
    gap = difference(proportion(hits, count), proportion(false, others))
    if len(same) > 1:
        gap = gap.stretched(error_factor(1.0 * hit, ours, theirs), -1, 1)
    widest = tolerance.group_gap if first.group else tolerance.gap
    # However few the hits, members may not have them far more often than others do.
    limit = min(widest, (tolerance.tail_ratio - 1) * (false + 1) / others)
    return Finding(
        first.code,
        gap,
        limit,
        top_p_value(hits, false, count, others) if gap.value > 0 else 1.0,
        first.method,
        [first.column] if first.column else [],
        margin=widest - limit,
        group=first.group,
        people=[round(number / len(same)) for number in (hits, count, false, others)],
    )


def _adjusted(finding: Finding, tests: int) -> Finding:
    """Adjust a p-value. A part of the people must be bounded for a pass only if it is suspect."""
    p = Family.CRITERIA.adjusted(tests * (finding.p or 0.0))
    return replace(finding, p=p, margin=None if finding.group and p > SUSPECT else finding.margin)


def _weakness(finding: Finding) -> tuple[bool, bool, float]:
    is_past = (finding.p or 0) <= ALPHA and finding.estimate.value > finding.limit
    is_open = finding.margin is not None and finding.reach > finding.margin
    return not is_past, not is_open, -finding.estimate.low
