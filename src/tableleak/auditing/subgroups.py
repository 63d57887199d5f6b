"""The test of every group of people, each on its own."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from tableleak.arrays import Bools
from tableleak.auditing.attacking import Scored
from tableleak.auditing.figures import SmallGroups, Subgroup
from tableleak.auditing.findings import SUSPECT, Code, Family, Finding, Tolerance
from tableleak.auditing.groups import Grouping
from tableleak.kernels.rank_sums import group_wins
from tableleak.stats.exact import log_choose, wins_p_values
from tableleak.stats.roc import Roc

_LOCAL = ("near-lr", "rank-lr", "copy-lr", "lines", "columns", "learned")
"""Attacks that judge a row against its own neighbours. Trying more would cost significance."""
_FEWEST_ORDERS = 1e6  # of a group's labels; with fewer, even a perfect attack may be luck
_MOST_TOLD = 8


class GroupTests(NamedTuple):
    findings: list[Finding]
    exposed: list[Subgroup]
    too_small: list[SmallGroups]


def examine_groups(
    groupings: Sequence[Grouping],
    scored: Mapping[str, Scored],
    is_member: Bools,
    tolerance: Tolerance,
    rng: np.random.Generator,
) -> GroupTests:
    """Find the groups in which an attack does suspiciously well, and those too small to tell."""
    counts = np.array([each.groups.max() + 1 for each in groupings])
    starts, owners = np.cumsum(counts) - counts, np.repeat(np.arange(len(counts)), counts)
    pairs = zip(groupings, starts, strict=True)
    groups = np.array([np.where(g.groups < 0, -1, g.groups + s) for g, s in pairs], np.int32)
    members, others, _ = group_wins(groups, len(owners), np.arange(len(is_member)), is_member)
    is_small = log_choose(members + others, members) < np.log(_FEWEST_ORDERS)
    is_tested = ~is_small & (members + others < 0.9 * len(is_member))

    names, p_values = [], []
    for name in [name for name in _LOCAL if name in scored] or scored:
        for scores, tested in scored[name].tests:
            rising = np.lexsort((rng.random(len(scores)), scores))
            wins = group_wins(groups, len(owners), rising[tested[rising]], is_member)
            names.append(name)
            p_values.append(wins_p_values(*wins))
    # Bands are many, so they have half of the level, and all other groups the other half.
    are_bands = np.array([each.are_bands for each in groupings])[owners]
    alike = np.bincount(are_bands[is_tested], minlength=2)[are_bands.astype(int)]
    lowest = np.where(is_tested, 2 * alike * len(names) * np.min(p_values, axis=0), 1)

    found = []
    for group in np.flatnonzero(lowest <= SUSPECT * Family.GROUPS).tolist():
        grouping, number = groupings[owners[group]], group - starts[owners[group]]
        name, inside = (
            names[int(np.argmin([p[group] for p in p_values]))],
            grouping.groups == number,
        )
        scores = scored[name].by_person
        finding = Finding(
            Code.GROUP,
            Roc(scores[inside & is_member], scores[inside & ~is_member]).auc(),
            tolerance.group_auc,
            Family.GROUPS.adjusted(lowest[group]),
            name,
            [grouping.column] if grouping.column else [],
            group=grouping.name(number),
            people=[int(members[group]), int(others[group])],
        )
        found.append(finding)
    # Midway to the lower bound, so that neither the largest groups nor the luckiest lead.
    found.sort(key=lambda f: -f.estimate.value - f.estimate.low)
    by_standing = {f.standing: f for f in reversed(found)}
    found = [f for i, f in enumerate(found) if i < _MOST_TOLD or by_standing[f.standing] is f]
    exposed = [Subgroup("".join(f.columns), f.group, f.people[0], f.estimate) for f in found]

    too_small = []
    for place, grouping in enumerate(groupings):
        small = np.flatnonzero(is_small & (members > 0) & (owners == place))
        if len(small) and not grouping.are_bands:
            shown = [grouping.name(group - starts[place]) for group in small[:_MOST_TOLD]]
            total = int(members[small].sum())
            too_small.append(SmallGroups(grouping.column or "", shown, len(small), total))
    return GroupTests(found, exposed, too_small)
