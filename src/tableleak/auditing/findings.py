"""The parts of an audit's result. None holds a cell value, unless the user asked for labels."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from enum import StrEnum

from tableleak.errors import InputError
from tableleak.stats.intervals import Estimate
from tableleak.stats.roc import Rate

ALPHA = 0.01
"""The highest chance of calling an honest release a leak, over all attacks and counts together."""
FPRS = ("0", "0.001", "0.01", "0.1")


class Verdict(StrEnum):
    LEAK = "leak"
    PASS = "pass"
    INCONCLUSIVE = "inconclusive"


@dataclass(frozen=True)
class Tolerance:
    """How much an attack may achieve before the release counts as leaking."""

    auc: float = 0.05
    """The distance of an AUC from 0.5, either way."""
    tpr: float = 0.05
    """The true-positive rate at 1% false positives."""
    copies: float = 2.0
    """The rate of copied training rows, as a multiple of the holdout's."""
    copy_margin: float = 0.01
    """The share of training rows past that multiple that a pass may leave unexcluded."""

    def __post_init__(self) -> None:
        if not (0 < self.auc < 0.5 and 0.01 < self.tpr < 1):
            raise InputError(
                "The AUC tolerance lies between 0 and 0.5, the TPR's between 0.01 and 1."
            )
        if not (1 <= self.copies < 1e6 and 0 < self.copy_margin < 1):
            raise InputError("The copy tolerance is 1 or more, and its margin between 0 and 1.")


@dataclass(frozen=True)
class AttackResult:
    """`status` is `ran`, or else `skipped` or `failed` with a `reason` and no figures.

    P-values are adjusted for everything that the audit tests.
    """

    status: str
    reason: str | None = None
    auc: Estimate | None = None
    tpr_at_fpr: dict[str, Rate] = field(default_factory=dict)
    auc_p: float | None = None
    tail_p: float | None = None
    auc_bounds: Estimate | None = None
    """The AUC with its one-sided 95% bounds, which a pass rests on."""
    tpr_bound: float | None = None
    """The one-sided 95% upper bound of the TPR at 1% FPR."""
    members: int = 0
    others: int = 0
    roc: dict[str, list[float]] = field(default_factory=dict)
    histogram: dict[str, list[float]] = field(default_factory=dict)


@dataclass(frozen=True)
class CopyCount:
    """Distinct real rows (or values) that the release matches in one way."""

    train_matched: int
    train_rate: Estimate
    holdout_matched: int = 0
    holdout_rate: Estimate | None = None
    p: float | None = None
    """Against the holdout, adjusted for everything that the audit tests."""
    excess_bound: float | None = None
    """The one-sided 95% upper bound of the training rate less the tolerated rate."""
    coinciding: int = 0
    """Real rows that match another real row in the same way."""
    chance_p: float = 1.0
    """That the training rows are matched no more than is tolerated over how they coincide."""
    pooled_chance_p: float = 1.0
    """That training and holdout rows together are matched no more than they coincide."""


def unexplained_copies(copies: Mapping[str, CopyCount]) -> int:
    """Training rows that are copied verbatim, in a table where no two real rows are the same."""
    exact = copies.get("exact")
    return exact.train_matched if exact and not exact.coinciding else 0


@dataclass(frozen=True)
class Check:
    """A check on the inputs. One that failed rules out a pass."""

    name: str
    passed: bool
    message: str
    remedy: str | None = None


@dataclass(frozen=True)
class ColumnUse:
    name: str
    kind: str
    use: str
    note: str | None = None


@dataclass(frozen=True)
class ColumnSignal:
    """How many more bits a member shares with its likeliest synthetic row than a non-member."""

    column: str
    bits: Estimate


@dataclass(frozen=True)
class Subgroup:
    """The leading attack's AUC within a group; the interval allows for all groups looked at."""

    column: str
    group: str
    members: int
    auc: Estimate


@dataclass(frozen=True)
class Disclosure:
    """How often a model fitted on the release gets a sensitive column right."""

    column: str
    hit: str
    train: Estimate
    holdout: Estimate
    gap: Estimate


@dataclass(frozen=True)
class Explanation:
    leading_attack: str | None = None
    columns: list[ColumnSignal] = field(default_factory=list)
    subgroups: list[Subgroup] = field(default_factory=list)
    smallest_share_caught: float | None = None
    """The smallest share of the release that, as planted verbatim copies, gave `leak`."""
    epsilon_lower_bound: float | None = None
    disclosure: list[Disclosure] = field(default_factory=list)


@dataclass(frozen=True)
class Findings:
    """All that the verdict is drawn from."""

    attacks: dict[str, AttackResult]
    copies: dict[str, CopyCount]
    copied_values: dict[str, CopyCount]
    checks: list[Check]
    explanation: Explanation


@dataclass(frozen=True)
class Input:
    rows: int
    sha256: str


@dataclass(frozen=True)
class Settings:
    seed: int
    tolerance: Tolerance
    alpha: float
    permutations: int
    group: str | None
    reference: str
    """`given`, `set aside` from the holdout, or `none`."""
    real_rows: int
    attacked_rows: int
    """Fewer than `real_rows` where the attacks ran on a sample."""
    reading: dict[str, str]
