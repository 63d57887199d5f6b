"""What a test is, and the ledger in which the tests of one view keep what they establish."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import ClassVar, Generic, TypeVar

import numpy as np
import pandas as pd

from tableleak.auditing.checks import Trust
from tableleak.auditing.copies import MatchRate
from tableleak.auditing.figures import AttackResult, CopyCount, Explanation
from tableleak.auditing.findings import Check, Finding, Tolerance
from tableleak.auditing.groups import Grouping
from tableleak.auditing.pooling import Pooled
from tableleak.auditing.traces import Traces
from tableleak.auditing.views import View
from tableleak.quality.result import Measure

V = TypeVar("V", bound=View)
Observation = TypeVar("Observation")


@dataclass(eq=False)
class Ledger:
    """The terms on which one view is judged, and what its tests have established so far."""

    tolerance: Tolerance
    level: float
    """The chance of a false alarm that all tests of the view share."""
    trust: Trust
    runs: int
    rng: np.random.Generator
    by_chance: dict[str | None, MatchRate] = field(default_factory=dict)
    """How often releases repeat people whom they never saw: whole rows, or a column's values."""

    findings: list[Finding] = field(default_factory=list)
    attacks: dict[str, AttackResult] = field(default_factory=dict)
    copies: dict[str, CopyCount] = field(default_factory=dict)
    copied_values: dict[str, CopyCount] = field(default_factory=dict)
    explanation: Explanation = field(default_factory=Explanation)
    likeness: dict[str, Measure] = field(default_factory=dict)
    sheet: pd.DataFrame | None = None
    """The scores of each training row or, for whole people, of each person."""
    scores: Pooled | None = None
    traces: Sequence[Traces] = ()
    groupings: Sequence[Grouping] = ()


class Test(ABC, Generic[V, Observation]):
    """One way of looking for a leak, the same for one run as for many."""

    view: ClassVar[type] = View
    """The kind of view that it can observe."""
    share: ClassVar[float] = 0.0
    """Its share of the view's false alarms. With none, it cannot call a release a leak."""

    @abstractmethod
    def observe(self, view: V) -> Observation | None:
        """Return what one run shows, or None if there is nothing to see. It may go to a cluster."""

    @abstractmethod
    def judge(
        self, seen: Sequence[Observation], level: float, ledger: Ledger
    ) -> Iterable[Finding | Check]:
        """Weigh the observations of all runs, with a chance of a false alarm up to `level`."""
