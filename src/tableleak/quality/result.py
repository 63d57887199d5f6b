"""What measuring quality gives. It holds no cell value."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import asdict, dataclass, field, fields
from typing import Any

FORMAT = 1
CLEAR = 2.5
"""The standard errors from which on an effect is clear."""


@dataclass(frozen=True)
class Measure:
    """A release's figure, and that of real rows in its place. None if it does not apply."""

    value: float | None
    real: float | None
    low: float | None = None
    high: float | None = None
    """With `low`, the value's 95% interval."""
    limit: float | None = None
    """The worst figure that resampled real rows commonly give."""


def mean_measures(each: Sequence[Mapping[str, Measure]]) -> dict[str, Measure]:
    """Return each measure's mean over the tables that have it."""

    def mean(name: str, part: str) -> float | None:
        known = [x for own in each if name in own and (x := getattr(own[name], part)) is not None]
        return sum(known) / len(known) if known else None

    parts = [part.name for part in fields(Measure)]
    return {name: Measure(*(mean(name, x) for x in parts)) for own in each for name in own}


@dataclass(frozen=True)
class Damage:
    """A share of the rows in a release, beside that in real rows."""

    kind: str
    """`column`, `pair`, or the kind of a rule."""
    columns: list[str]
    value: float
    real: float
    limit: float | None = None

    @property
    def excess(self) -> float:
        return self.value - self.real

    @property
    def shortfall(self) -> float:
        """How far the share is past its limit."""
        return max(0.0, self.value - (self.real if self.limit is None else self.limit))


@dataclass(frozen=True)
class Effect:
    """A coefficient in the real table and in the release, each with its standard error."""

    term: str
    real: float
    real_error: float
    value: float
    error: float
    limit: float
    """How far the two may be apart by chance, or by too little to matter."""

    @property
    def is_clear(self) -> bool:
        return abs(self.real) > CLEAR * self.real_error

    @property
    def is_lost(self) -> bool:
        """Whether an analyst would miss a clear effect, or give it the wrong sign."""
        return self.is_clear and self.value * (1 if self.real > 0 else -1) < 1.96 * self.error

    @property
    def shortfall(self) -> float:
        """How far the two are apart beyond the limit, as a share of the larger."""
        past = abs(self.value - self.real) - self.limit
        return min(1.0, past / max(abs(self.value), abs(self.real))) if past > 0 else 0.0


@dataclass(frozen=True)
class RegressionPair:
    """One model, fitted to the real table and to the release."""

    title: str
    is_kept: bool
    """Whether the user named it. The others are linear, with numbers in standard deviations."""
    effects: list[Effect]
    widen: float
    """The factor by which the release's intervals must be widened to cover the truth."""


@dataclass(frozen=True)
class Fitness:
    """How fit a table is for one purpose. The score is 1 if it does as well as real rows."""

    purpose: str
    score: float
    faults: list[str]


@dataclass(frozen=True)
class Quality(Mapping[str, Measure]):
    """Measures by name.

    Lower is better for `wasserstein`, `mmd`, `jensen_shannon` and `correlation_error`. With a
    target there is `utility` too, where higher is better: the `metric` of a `model` on the holdout.
    The AUC of `detection` is best at 0.5, and `interval_overlap` and `effect_size` at 1.
    """

    measures: Mapping[str, Measure]
    target: str | None = None
    metric: str | None = None
    model: str | None = None
    format: int = FORMAT
    columns: list[Damage] = field(default_factory=list)
    """Each column's distance from the real rows', from the most damaged down."""
    pairs: list[Damage] = field(default_factory=list)
    """The same for the worst pairs of columns."""
    rules: list[Damage] = field(default_factory=list)
    """The share of rows that break each rule of the training table."""
    means: list[Damage] = field(default_factory=list)
    """How far each mean is off. These alone are no shares, but real standard deviations."""
    people: list[Damage] = field(default_factory=list)
    """As `columns` and `pairs`, for the worst summaries of whole people."""
    regressions: list[RegressionPair] = field(default_factory=list)
    widen: float | None = None
    """The factor by which to widen the intervals of an analysis that was not kept."""
    uses: dict[str, Fitness] = field(default_factory=dict)
    fitness: str = ""
    """One sentence on what the table is fit for, and what not."""

    def __getitem__(self, name: str) -> Measure:
        return self.measures[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self.measures)

    def __len__(self) -> int:
        return len(self.measures)

    def to_dict(self) -> dict[str, Any]:
        return asdict(self)
