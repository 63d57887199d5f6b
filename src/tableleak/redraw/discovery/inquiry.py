"""What every search for rules works with."""

import numpy as np

from tableleak.arrays import Bools, Ints
from tableleak.privacy import Gate, Rows
from tableleak.redraw.model import Scale
from tableleak.redraw.rules import AnyRule, Columns, Rulebook
from tableleak.redraw.rules.base import SLIPS, Rule
from tableleak.redraw.study import SAMPLE, SIGMAS, Study, share_for

_CHECK_SHARE = 0.008
_CHECK_ERROR = 0.008  # of the people, which is well inside the share of slips that a rule may have


class Inquiry:
    """A study's columns as floats, with the rules that have been found among them so far.

    `sample` is the study's made-up rows, mended by those rules. A candidate that they hardly break
    follows from the margins or from an earlier rule, and is not worth a query.
    """

    def __init__(self, study: Study) -> None:
        self.study, self.people = study, study.people
        self.names = study.named(*Scale)
        self.numbers, self.dates = study.named(Scale.NUMBER), study.named(Scale.DATE)
        self.grids = {name: study.precision(name) for name in (*self.numbers, *self.dates)}
        self.spreads = {name: float(study.filled(name).std()) for name in self.grids}
        self.gate: Gate = study.gate.derive(lambda rows: study.coded(rows, study.margins))
        self.sample: Columns = {name: own.copy() for name, own in study.sample.items()}
        self.misfits: set[str] = set()
        """Columns whose margins have proved wrong, so that any table of theirs seems sparse."""

    def accept(self, *rules: AnyRule) -> None:
        """Mend the made-up rows by further rules."""
        if rules:
            Rulebook(rules).mend(self.sample, {}, self.study.rng)

    def chance(self, rule: Rule) -> float:
        """Return how many people would break a rule by chance."""
        return self.scaled(rule.broken(self.sample))

    def scaled(self, made_up: Bools) -> float:
        """Return the people for whom some of the made-up rows stand."""
        return self.people * float(made_up.sum()) / SAMPLE

    def is_lost(self, rows: Rows, name: str) -> Bools:
        """Tell which rows have a label that is too rare to be drawn, and so bear on no rule."""
        if self.study.scales[name] is Scale.LABEL:
            return np.asarray(rows[name] == -1)
        return np.zeros(len(rows[name]), bool)

    def breaches(self, rule: Rule) -> tuple[float, float] | None:
        """Return a noisy count of those who break a rule and its noise, unless the budget is out.

        It may take a little of what is kept for the model, since finding the rule has cost more.
        """
        share = share_for(self.gate, _CHECK_ERROR * self.people, _CHECK_SHARE)
        if self.gate.left < self.study.reserve - _CHECK_SHARE:
            return None

        def cells(rows: Rows) -> Ints:
            return np.where(rule.broken(dict(rows)) & ~self.is_lost(rows, rule.names[-1]), 0, -1)

        count = self.gate.counts(cells, 1, share)
        return float(count[0]), self.gate.sigma(share)

    def confirms(self, rule: Rule) -> bool:
        """Tell whether no more people break a rule than slips and noise explain."""
        found = self.breaches(rule)
        return found is not None and found[0] <= SLIPS * self.people + SIGMAS * found[1]
