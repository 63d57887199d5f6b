"""The paper's tuning loop: the smallest tendency at which a release meets the audit's tolerance."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

import pandas as pd

from tableleak.auditing import AuditResult, Tolerance, Verdict, audit
from tableleak.auditing.findings import unexplained_copies
from tableleak.errors import InputError
from tableleak.progress import announce
from tableleak.schema import Reading
from tableleak.seeds import secret_rng

if TYPE_CHECKING:
    from tableleak.generators.language import LanguageGenerator

TENDENCIES = (1, 1.5, 2, 3, 4, 6, 8, 12, 16, 24, 32, 64)
SPENDS_PRIVACY = (
    "Tuning looks at the real rows, outside the privacy budget. Give --tendency a number."
)


@dataclass(frozen=True, repr=False)
class Tuning:
    """If no tendency meets the tolerance, `tendency` and `table` are None."""

    tendency: float | None
    table: pd.DataFrame | None
    result: AuditResult
    """The audit of `table`, or else of the last release tried."""
    tried: dict[float, AuditResult]


def tune_tendency(
    generator: "LanguageGenerator",
    *,
    train: object,
    holdout: object,
    reference: object = None,
    rows: int | None = None,
    seed: int | None = None,
    tendencies: Sequence[float] = TENDENCIES,
    attacks: Sequence[str] | None = None,
    tolerance: Tolerance | None = None,
    reading: Reading | None = None,
) -> Tuning:
    """Raise the tendency until a release meets the tolerance, and then a fresh one does too.

    The first may have met it by luck, so the second is the one returned. Its verdict can still be
    `inconclusive`: the estimates are within the tolerance, but a pass needs their bounds to be.
    """
    if generator.settings.epsilon:
        raise InputError(SPENDS_PRIVACY)
    if holdout is None or not tendencies:
        raise InputError("Tuning needs a holdout, and at least one tendency to try.")
    rng, tolerance, tried = secret_rng(seed), tolerance or Tolerance(), {}
    for tendency in sorted(tendencies):
        announce(f"Trying a tendency of {tendency:g}")
        for _ in range(2):
            size = generator.schema.rows if rows is None else rows
            table = generator.sample(size, seed=int(rng.integers(2**63)), tendency=tendency)
            tried[tendency] = result = audit(
                train=train,
                holdout=holdout,
                synthetic=table,
                reference=reference,
                attacks=attacks,
                tolerance=tolerance,
                reading=reading,
                explain=False,
            )
            if not _meets(result, tolerance):
                break
        else:
            return Tuning(tendency, table, result, tried)
    return Tuning(None, None, result, tried)


def _meets(result: AuditResult, tolerance: Tolerance) -> bool:
    if result.verdict is Verdict.LEAK or unexplained_copies(result.copies):
        return False
    within = [
        abs(attack.auc.value - 0.5) <= tolerance.auc
        and attack.tpr_at_fpr["0.01"].value <= tolerance.tpr
        for attack in result.attacks.values()
        if attack.auc
    ]
    return bool(within) and all(within)
