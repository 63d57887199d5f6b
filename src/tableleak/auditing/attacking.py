"""Running the attacks, and measuring their scores against the labels."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from tableleak.arrays import Bools, Floats, Ints
from tableleak.attacks import Attack, Evidence, Parts
from tableleak.auditing.copies import FAMILIES
from tableleak.auditing.figures import FPRS, AttackResult
from tableleak.auditing.pool import Pool
from tableleak.progress import announce
from tableleak.schema.features import Feature
from tableleak.stats.permutation import adjusted_p_values, rank_weights, tail_weights
from tableleak.stats.roc import Roc

WORK_BUDGET = 3e10
"""Pairs of a real and a synthetic row, of up to 64 characters, that the attacks may compare."""
_FEWEST_ROWS = 4_000
_FEWEST_TO_SET_ASIDE = 4
_TAILS = (0.01, 0.05)
_BINS = 24


@dataclass(frozen=True, eq=False)
class AttackSetup:
    """The rows that the attacks score, and what the attacker is given."""

    pool: Pool
    aside: Bools
    """Holdout rows that stand in for a missing reference."""
    evidence: Evidence

    def by_person(self, scores: Floats, *, with_aside: bool = False) -> tuple[Floats, Bools]:
        kept = with_aside | ~self.aside[self.pool.first_rows]
        return self.pool.highest(scores)[kept], self.pool.member_people[kept]


def row_budget(features: Sequence[Feature], release_rows: int) -> int:
    """How many real rows the attacks can score. Edit distance grows with the square of a row."""
    length = sum(feature.glyphs.shape[1] + 1 for feature in features)
    return max(_FEWEST_ROWS, int(WORK_BUDGET / release_rows / max(1, length / 64) ** 2))


def set_up(
    features: Sequence[Feature],
    pool: Pool,
    synthetic: Ints,
    reference: Ints,
    attacks: Sequence[Attack],
    max_rows: int,
    seed: int,
    rng: np.random.Generator,
) -> AttackSetup:
    if len(pool) > max_rows:
        people = int(max_rows * len(pool.first_rows) / len(pool))
        members, others = int(pool.member_people.sum()), int((~pool.member_people).sum())
        others = max(1, min(others, max(people // 2, people - members)))
        pool = pool.keep(pool.some_people(rng, members=max(1, people - others), others=others))
    spare = int((~pool.member_people).sum()) // 3
    wanted = any(attack.needs_reference for attack in attacks) and not len(reference)
    aside = pool.some_people(
        rng, members=0, others=spare if wanted and spare >= _FEWEST_TO_SET_ASIDE else 0
    )
    if len(reference) > max_rows // 2:
        reference = rng.choice(reference, max_rows // 2, replace=False)
    rows = Parts(pool.rows, synthetic, pool.rows[aside] if aside.any() else reference)
    return AttackSetup(pool, aside, Evidence(features, rows, seed))


def run_attacks(
    attacks: Sequence[Attack], setup: AttackSetup, rng: np.random.Generator
) -> tuple[dict[str, AttackResult], dict[str, Floats]]:
    """Each attack's result, and the row scores of those that ran."""
    results: dict[str, AttackResult] = {}
    scores: dict[str, Floats] = {}
    for number, attack in enumerate(attacks):
        announce(f"Attacking with {attack.name}", number / len(attacks))
        outcome = _attempt(attack, setup.evidence)
        if isinstance(outcome, AttackResult):
            results[attack.name] = outcome
        else:
            scores[attack.name] = outcome
    if scores:
        announce("Testing significance")
        # Rows set aside are known non-members, so they take no part in the permutations.
        tested = [setup.by_person(own) for own in scores.values()]
        weights = np.column_stack([column for own, _ in tested for column in _statistics(own)])
        adjusted = np.minimum(1, FAMILIES * adjusted_p_values(weights, tested[0][1], rng))
        ran = (attack for attack in attacks if attack.name in scores)
        for attack, p in zip(ran, adjusted.reshape(len(scores), -1), strict=True):
            own = setup.by_person(scores[attack.name], with_aside=not attack.needs_reference)
            results[attack.name] = _measure(*own, float(p[:2].min()), float(p[2:].min()))
    return {attack.name: results[attack.name] for attack in attacks}, scores


def _attempt(attack: Attack, evidence: Evidence) -> Floats | AttackResult:
    if attack.needs_reference and len(evidence.rows.reference) < 2:
        return AttackResult(
            "skipped", "it needs a reference, and the holdout is too small to spare one"
        )
    try:
        scores = np.asarray(attack.score(evidence), dtype=np.float64)
    except Exception as error:  # its message may quote a cell, so only its type is kept
        return AttackResult("failed", f"it raised {type(error).__name__}")
    if scores.shape != evidence.rows.candidates.shape or not np.isfinite(scores).all():
        return AttackResult("failed", "it did not give one finite score for each candidate")
    return scores


def _statistics(scores: Floats) -> list[Floats]:
    return [*rank_weights(scores), *(tail_weights(scores, share) for share in _TAILS)]


def _measure(scores: Floats, is_member: Bools, auc_p: float, tail_p: float) -> AttackResult:
    roc = Roc(scores[is_member], scores[~is_member])
    fprs, tprs = roc.curve()
    return AttackResult(
        status="ran",
        auc=roc.auc(),
        tpr_at_fpr={fpr: roc.tpr(float(fpr)) for fpr in FPRS},
        auc_p=auc_p,
        tail_p=tail_p,
        auc_bounds=roc.auc(0.9),
        tpr_bound=roc.tpr(0.01, 0.9).high,
        members=len(roc.members),
        others=len(roc.others),
        roc={"fpr": fprs, "tpr": tprs},
        histogram=_histogram(roc, scores),
    )


def _histogram(roc: Roc, scores: Floats) -> dict[str, list[float]]:
    """Shares of each side by score. The end bins take in the outliers."""
    low, high = np.quantile(scores, [0.005, 0.995])
    edges = np.linspace(low, high if high > low else low + 1, _BINS + 1)
    if (scores % 1 == 0).all():  # bins that hold unequal numbers of integers would make a comb
        step = np.ceil((high - low + 1) / _BINS)
        edges = np.floor(low) - 0.5 + step * np.arange((high - np.floor(low)) // step + 2)

    def shares(side: Floats) -> list[float]:
        counts = np.bincount(np.digitize(side, edges[1:-1]), minlength=len(edges) - 1)
        return [round(float(count) / len(side), 5) for count in counts]

    rounded = [float(f"{edge:.6g}") for edge in edges]
    return {"edges": rounded, "members": shares(roc.members), "others": shares(roc.others)}
