"""What a test yields, the one rule for its standing, and the verdict as a fold over findings."""

from collections.abc import Iterable, Sequence
from dataclasses import astuple, dataclass, field, replace
from enum import StrEnum
from typing import NamedTuple

from tableleak.errors import InputError
from tableleak.stats.intervals import Estimate

ALPHA = 0.01
"""The highest chance of calling an honest release a leak, over all tests together."""
SUSPECT = 0.1
"""The adjusted p-value up to which what a search found must be bounded for a pass."""


def adjusted(p: float, level: float) -> float:
    """Return the p-value of a test that has `level` of `ALPHA` as one that holds over all tests."""
    return min(1.0, float(p) * ALPHA / level)


class Verdict(StrEnum):
    LEAK = "leak"
    PASS = "pass"
    INCONCLUSIVE = "inconclusive"


class Standing(StrEnum):
    PAST = "past"
    WITHIN = "within"
    UNCLEAR = "unclear"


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

    @property
    def tail_ratio(self) -> float:
        """How many times as often as others an attack may accuse members, at any threshold."""
        return self.tpr / 0.01

    @property
    def group_auc(self) -> float:
        """The highest AUC within a group of people."""
        return min(1.0, 0.5 + max(3 * self.auc, 0.15))

    @property
    def gap(self) -> float:
        """How much more often a guess may be right for members. It gives the tolerated AUC."""
        return 2 * self.auc

    @property
    def group_gap(self) -> float:
        return 2 * self.group_auc - 1

    @property
    def is_looser(self) -> bool:
        """Whether it allows more than the default does, in any way."""
        return any(
            ours > usual for ours, usual in zip(astuple(self), astuple(Tolerance()), strict=True)
        )

    def __post_init__(self) -> None:
        if not (0 < self.auc < 0.5 and 0.01 < self.tpr < 1):
            raise InputError(
                "The AUC tolerance lies between 0 and 0.5, the TPR's between 0.01 and 1."
            )
        if not (1 <= self.copies < 1e6 and 0 < self.copy_margin < 1):
            raise InputError("The copy tolerance is 1 or more, and its margin between 0 and 1.")


class Code(StrEnum):
    """What a finding is about. `docs/verdict.md` says what each one estimates."""

    HOLDOUT = "holdout"
    OVERLAP = "overlap"
    PEOPLE = "people"
    ROLE = "role"
    UNNAMED = "unnamed people"
    DRIFT = "drift"
    DRIFT_EVERYWHERE = "drift everywhere"
    CODING = "coding"
    ORPHANS = "orphans"
    REPEATED_KEYS = "repeated keys"
    AUC = "auc"
    TPR = "tpr"
    TAIL = "tail"
    GROUP = "group"
    ORDER = "order"
    KEPT = "kept columns"
    FAILED_ATTACK = "failed attack"
    NO_ATTACK = "no attack"
    COPIES = "copies"
    COPY_GAP = "copy gap"
    LONE_COPIES = "lone copies"
    REPEATED_ROWS = "repeated rows"
    EXTREMES = "extremes"
    BEYOND_CHANCE = "beyond chance"
    DISCLOSURE = "disclosure"
    """Only stored results have it. `inference` tests the same model."""
    SINGLING_OUT = "singling out"
    LINKABILITY = "linkability"
    INFERENCE = "inference"
    UNTESTABLE = "untestable"
    EPSILON = "epsilon"
    CLOSENESS = "closeness"
    SEEN = "seen"
    REPEATS = "repeats"
    INPUT_IGNORED = "input ignored"
    SEED_IGNORED = "seed ignored"
    PROVENANCE = "provenance"


CRITERIA = (Code.SINGLING_OUT, Code.LINKABILITY, Code.INFERENCE)
SEARCHES = (Code.TAIL, Code.GROUP, Code.ORDER, Code.KEPT)
"""The tests that yield a finding only for what is suspect."""
BOUNDED = (Code.AUC, Code.TPR, Code.COPIES, *CRITERIA)
"""The findings that a pass must bound, and that more rows make clearer."""
_ONLY_IF_FOUND = (
    *SEARCHES,
    Code.LONE_COPIES,
    Code.REPEATED_ROWS,
    Code.EXTREMES,
    Code.CLOSENESS,
    Code.PROVENANCE,
)


class Hits(NamedTuple):
    """How many people a method hit on each side, and how many it was tried on."""

    members_hit: int
    members: int
    others_hit: int
    others: int


@dataclass(frozen=True)
class Accused:
    """How many people of each side an attack picks out at one threshold."""

    members: int
    others: int


@dataclass(frozen=True)
class Surplus:
    """How many synthetic rows stand out, and how many would if they were other real rows."""

    found: int
    expected: int


@dataclass(frozen=True)
class Finding:
    """One test's estimate, set against its limit."""

    code: Code
    estimate: Estimate
    """The value, with the bounds that a pass rests on."""
    limit: float = 0.0
    p: float | None = None
    """The p-value, adjusted for all tests. Without one, a finding cannot prove a leak."""
    concerns: str = ""
    """The method that showed it: an attack, or a way of comparing rows."""
    columns: list[str] = field(default_factory=list)
    floor: float | None = None
    """A lower limit, for a measure that gives members away in both directions."""
    margin: float | None = 0.0
    """How far past a limit the bounds of a pass may reach. With None, they may reach anywhere."""
    group: str = ""
    """The group of people that it concerns, within `columns` if there is one."""
    members: int | None = None
    """How many members that group has, where it was tested on its own."""
    people: list[int] = field(default_factory=list)
    """The four counts of `Hits`, for a criterion."""
    accused: Accused | None = None
    surplus: Surplus | None = None
    table: str = ""
    """The one of several linked tables that it comes from."""
    of_refits: bool = False
    """Whether it concerns the generator's refits, and not the release that was given."""

    @property
    def hits(self) -> Hits:
        return Hits(*self.people)

    @property
    def is_significant(self) -> bool:
        return self.p is not None and self.p <= ALPHA

    @property
    def is_signal(self) -> bool:
        """Whether this speaks for a leak, though perhaps a tolerated one, and not for few rows."""
        if self.code in _ONLY_IF_FOUND:
            return self.is_significant or self.standing is not Standing.WITHIN
        if self.code in CRITERIA:
            return self.standing is not Standing.WITHIN and self.p is not None and self.p <= SUSPECT
        is_held = self.p is not None and self.margin is not None
        return self.is_significant or (is_held and self.estimate.low > self.limit)

    def excess(self, value: float) -> float:
        """Return how far a value lies outside the limits; it is negative inside them."""
        return max(value - self.limit, -float("inf") if self.floor is None else self.floor - value)

    @property
    def reach(self) -> float:
        """How far the bounds reach outside the limits."""
        return max(self.excess(self.estimate.low), self.excess(self.estimate.high))

    @property
    def standing(self) -> Standing:
        """Past if significant and outside the limits, within if bounded inside, else unclear."""
        if self.is_significant and self.excess(self.estimate.value) > 0:
            return Standing.PAST
        is_bounded = self.margin is None or self.reach <= self.margin
        return Standing.WITHIN if is_bounded else Standing.UNCLEAR

    def stretched(self, factor: float) -> "Finding":
        """Return the finding with its bounds that many times as far from the value."""
        return replace(self, estimate=self.estimate.stretched(factor))


@dataclass(frozen=True)
class Check:
    """A count of faults, of which a pass allows none. It has no error, and proves no leak."""

    code: Code
    faults: int
    concerns: str = ""
    columns: Sequence[str] = ()
    is_note: bool = False
    """Whether what was counted is only worth knowing, and blocks nothing."""

    def as_finding(self) -> Finding:
        """Return it in the one form in which a result lists all that its verdict rests on."""
        count, margin = Estimate(*[self.faults] * 3), None if self.is_note else 0.0
        return Finding(self.code, count, 0.0, None, self.concerns, [*self.columns], margin=margin)


def worst_standing(findings: Iterable[Finding]) -> Standing:
    """Return the worst of some findings' standings. No finding at all shows nothing."""
    standings = {finding.standing for finding in findings}
    if Standing.PAST in standings:
        return Standing.PAST
    return Standing.WITHIN if standings == {Standing.WITHIN} else Standing.UNCLEAR


def decide(findings: Iterable[Finding]) -> Verdict:
    """Return `leak` if any finding is past its limit, and `pass` only if all are within theirs."""
    verdicts = {Standing.PAST: Verdict.LEAK, Standing.WITHIN: Verdict.PASS}
    return verdicts.get(worst_standing(findings), Verdict.INCONCLUSIVE)
