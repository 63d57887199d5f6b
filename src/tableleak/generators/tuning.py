"""The paper's tuning loop: the smallest tendency at which a release meets the audit's tolerance.

This module stands above the audit. Nothing else in the package imports it, or an audit.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Unpack

import pandas as pd

from tableleak.api import Options, prepare
from tableleak.auditing import Assessment, Code, Standing
from tableleak.errors import InputError
from tableleak.progress import announce
from tableleak.report.results import AuditResult
from tableleak.schema import with_release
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
    **options: Unpack[Options],
) -> Tuning:
    """Raise the tendency until a release meets the tolerance, and then a fresh one does too.

    The first may have met it by luck, so the second is the one returned. Its verdict can still be
    `inconclusive`: the estimates are within the tolerance, but a pass needs their bounds to be.
    """
    if generator.settings.epsilon:
        raise InputError(SPENDS_PRIVACY)
    if holdout is None or not tendencies:
        raise InputError("Tuning needs a holdout, and at least one tendency to try.")
    rng, size = secret_rng(seed), generator.domain.rows if rows is None else rows
    real = {"train": train, "holdout": holdout, "reference": reference}
    tables, prepared = prepare(real, options)
    tried: dict[float, AuditResult] = {}
    for tendency in sorted(tendencies):
        announce(f"Trying a tendency of {tendency:g}")
        for _ in range(2):
            table = generator.sample(size, seed=int(rng.integers(2**63)), tendency=tendency)
            found = prepared.judge(with_release(tables, table), explain=False)
            tried[tendency] = result = AuditResult.of(found)
            if not _meets_tolerance(found):
                break
        else:
            return Tuning(tendency, table, result, tried)
    return Tuning(None, None, result, tried)


def _meets_tolerance(found: Assessment) -> bool:
    """Return whether nothing leaks, and the attacks' estimates are within their limits."""
    judged = (Code.AUC, Code.TPR, Code.NO_ATTACK, Code.LONE_COPIES)
    estimates = (finding.stretched(0) for finding in found.findings if finding.code in judged)
    return found.verdict != "leak" and all(f.standing is Standing.WITHIN for f in estimates)
