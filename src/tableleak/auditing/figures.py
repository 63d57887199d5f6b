"""What an audit measures. None of it is a cell value, unless the user asked for labels."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import TypeVar

import pandas as pd

from tableleak.auditing.findings import Code, Finding, Standing, Tolerance, Verdict, decide
from tableleak.io.origin import Extra
from tableleak.quality.result import Measure
from tableleak.schema import Column
from tableleak.stats.intervals import Estimate
from tableleak.stats.roc import Rate

FPRS = ("0", "0.001", "0.01", "0.1")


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
    """The AUC with its one-sided bounds, which a pass rests on."""
    tpr_bound: float | None = None
    """The one-sided upper bound of the TPR at 1% FPR."""
    members: int = 0
    others: int = 0
    roc: dict[str, list[float]] = field(default_factory=dict)
    histogram: dict[str, list[float]] = field(default_factory=dict)
    columns: list[str] = field(default_factory=list)
    """The columns that the attack settled on, if it searches for some."""
    summary: str = ""
    """What the attack does, in a few words."""
    learns: bool = False
    """Whether it learns from other people's labels."""
    has_auc_limit: bool = True
    """False for the informed attacker, whose AUC any useful model of a small table moves."""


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
    """The one-sided upper bound of the training rate less the tolerated rate."""
    coinciding: int = 0
    """Real rows that match another real row in the same way."""
    chance_p: float = 1.0
    """That the training rows are matched no more than is tolerated over how they coincide."""
    pooled_chance_p: float = 1.0
    """That training and holdout rows together are matched no more than they coincide."""


@dataclass(frozen=True)
class ColumnSignal:
    """How many more bits a member shares with its likeliest synthetic row than a non-member."""

    column: str
    bits: Estimate


@dataclass(frozen=True)
class Subgroup:
    """An attack's AUC within a group. `column` is empty for outliers and for named groups."""

    column: str
    group: str
    members: int
    auc: Estimate


@dataclass(frozen=True)
class SmallGroups:
    """Groups of one kind that have too few people for any attack on them to be significant."""

    column: str
    first: list[str]
    count: int
    members: int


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
    """The smallest share of the release that, as verbatim copies of distinct rows, gave `leak`."""
    epsilon_lower_bound: float | None = None
    disclosure: list[Disclosure] = field(default_factory=list)
    small_groups: list[SmallGroups] = field(default_factory=list)


@dataclass(frozen=True)
class Input:
    rows: int
    sha256: str
    encoding: str | None = None
    extras: list[Extra] = field(default_factory=list)
    """What the file holds beside the table."""
    name: str | None = None
    """Of the file, or of the files of linked tables."""


@dataclass(frozen=True)
class AuditSettings:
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
    confidence: float = 0.95
    """The one-sided confidence of the findings' bounds."""
    policy: str = ""
    title: str = ""
    author: str = ""
    known: list[str] = field(default_factory=list)
    sensitive: list[str] = field(default_factory=list)
    assumed: list[str] = field(default_factory=list)
    """Which of `known` and `sensitive` were not declared, and so are defaults."""
    usual_attacks: list[str] = field(default_factory=list)
    """The attacks that this version of the audit runs by default."""


@dataclass(frozen=True)
class Refits:
    """How a generator was refitted, and what that showed apart from any release."""

    generator: str
    count: int
    people: int
    """How many people were drawn from. Each refit trained on four fifths of them."""
    verdict: Verdict
    """Of the generator."""
    copies: dict[str, CopyCount]
    copied_values: dict[str, CopyCount]
    """Both have the mean counts of a refit, with the rows left out in place of a holdout."""
    release: Verdict | None = None
    """Of the given release on its own. `pass` means that the refits speak for it."""
    is_ours: bool = False
    """Whether tableleak made the release and the refits alike, from the real rows."""


@dataclass(frozen=True)
class ClaimTest:
    """What became of a claim of differential privacy. It can be refuted, and never confirmed."""

    epsilon: float
    lower_bound: float
    highest_bound: float
    """The bound that guesses which were all right would have given."""
    unseen_up_to: float | None
    """The true epsilon below which even the best guesses would usually not refute the claim. With
    None, no epsilon is large enough."""
    canaries: int
    """How many were planted or left out by lot, over all `runs` of the generator."""
    runs: int
    refused: list[str]
    """The kinds of canary on which the generator failed."""


@dataclass(frozen=True, kw_only=True)
class Assessment:
    """All that an audit found, without the words."""

    verdict: Verdict
    findings: list[Finding] = field(default_factory=list)
    attacks: dict[str, AttackResult]
    copies: dict[str, CopyCount]
    copied_values: dict[str, CopyCount]
    explanation: Explanation
    rows_needed: int | None
    """About how many rows the training table and the holdout each need, where that is the cure."""
    inputs: dict[str, Input]
    settings: AuditSettings
    lookups: list[str] = field(default_factory=list)
    """The linked tables that belong to nobody, and were left out."""
    refits: Refits | None = None
    """With refits, `attacks` are theirs, and `copies` are too unless a release was given."""
    claim: ClaimTest | None = None
    likeness: dict[str, Measure] = field(default_factory=dict)
    """Distances from the training rows, of the release and of the holdout."""
    scores: pd.DataFrame | None = field(default=None, compare=False)
    """Each training row's scores. They say who is exposed, so they are in no report."""
    tables: Mapping[str, "Assessment"] = field(default_factory=dict)
    """Each of several linked tables on its own, with p-values that allow for all of them."""
    schema: Sequence[Column] = field(default=(), compare=False)
    """The fitted columns, which a stored result has only in words."""
    counters: Sequence[str] = field(default=(), compare=False)
    """The columns that only number the rows."""


A = TypeVar("A", bound=Assessment)


def with_findings(found: A, findings: list[Finding]) -> A:
    """Return a result with other findings, and the verdicts that follow from them."""
    found = replace(found, findings=findings, verdict=decide(findings))
    if (refits := found.refits) is None:
        return found
    own = [finding for finding in findings if finding.code is not Code.EPSILON]
    theirs, ours = (decide([f for f in own if f.of_refits is side]) for side in (True, False))
    if any(f.code is Code.EPSILON and f.standing is Standing.PAST for f in findings):
        theirs = Verdict.LEAK
    refits = replace(refits, verdict=theirs, release=refits.release and ours)
    return replace(found, refits=refits)
