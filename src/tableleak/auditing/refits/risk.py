"""Each person's own risk, from how the informed attacker fares with them over the refits."""

from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd

from tableleak.arrays import Bools, Floats
from tableleak.auditing.attacking import Scored
from tableleak.auditing.options import INFORMED
from tableleak.auditing.refits.plan import People
from tableleak.auditing.refits.scoring import Refit


def risk_scores(
    people: People, attacked: Bools, scored: Mapping[str, Scored], refits: Sequence[Refit]
) -> pd.DataFrame:
    """Return a line for each training row, numbered from 1, with its person's figures.

    `risk` is the share of the refits that trained on the person in which the informed attacker
    accused them, at 1% false positives. `auc` is the chance that they score higher there than in a
    refit that left them out. An attack's column has their mean rank as a member.
    """
    is_member = np.array([refit.attacked.member_people for refit in refits])
    scores = {name: each.by_person.reshape(is_member.shape) for name, each in scored.items()}
    informed, inside = scores[INFORMED], is_member.sum(axis=0)
    others = np.sort(informed[~is_member])

    def as_member(values: Floats) -> Floats:
        total: Floats = (values * is_member).sum(axis=0) / np.where(inside, inside, np.nan)
        return total

    wins = sum(
        own * (~is_member * (np.sign(row - informed) + 1) / 2).sum(axis=0)
        for row, own in zip(informed, is_member, strict=True)
    )
    pairs = inside * (len(refits) - inside)
    typical = as_member(informed)
    figures = {
        "risk": as_member(1.0 * (informed > np.quantile(others, 0.99, method="higher"))),
        "auc": wins / np.where(pairs, pairs, np.nan),
        "p_value": (1 + len(others) - others.searchsorted(typical)) / (1 + len(others)),
        "refits": inside,
        **{name: as_member(values) for name, values in scores.items()},
    }
    by_person = pd.DataFrame(figures, index=pd.unique(people.pool.person[attacked]))
    sheet = by_person.reindex(people.of_row).reset_index(drop=True)
    sheet.insert(0, "train_row", np.arange(1, len(sheet) + 1))
    return sheet
