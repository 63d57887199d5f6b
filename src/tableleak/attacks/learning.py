"""Attacks that learn from labels. Each row is scored by what was learnt from other people's."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import ClassVar, NamedTuple

from tableleak.arrays import Bools, Floats, Ints
from tableleak.attacks.evidence import Evidence
from tableleak.errors import InputError

FOLDS = 6


@dataclass(frozen=True, eq=False)
class Folds:
    """Each candidate's label, and its fold, which was drawn without labels."""

    is_member: Bools
    fold: Ints

    @property
    def half(self) -> Ints:
        return self.fold % 2


class CrossFit(NamedTuple):
    scores: Floats
    """No row's score depends on a label of its own fold."""
    by_half: Floats
    """No row's score depends on a label of its own half, so each half gives an exact test."""
    columns: list[str]
    """The columns that the attack settled on, if it chooses any."""


class Learner(ABC):
    needs_reference: ClassVar[bool] = False

    @abstractmethod
    def cross_fit(self, evidence: Evidence, folds: Folds) -> CrossFit: ...

    def score(self, evidence: Evidence) -> Floats:
        raise InputError("This attack learns from labelled rows, so only an audit can run it.")
