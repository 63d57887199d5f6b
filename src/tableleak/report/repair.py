"""The result of `protect`: a repaired release with its audits."""

from dataclasses import dataclass, field
from enum import StrEnum

import pandas as pd
from rich.console import Group, RenderableType
from rich.text import Text

from tableleak.quality import Quality
from tableleak.report import words
from tableleak.report.audit import AuditResult
from tableleak.report.messages import Topic, texts, without
from tableleak.report.page import render
from tableleak.report.quality import (
    QUALITY_KEY,
    Line,
    damage_lines,
    fitness_summary,
    grid,
    quality_lines,
    sections,
)
from tableleak.report.result import Result
from tableleak.report.terminal import bullets, verdict_line
from tableleak.report.trials import Trial, plots, risk_lines


class Outcome(StrEnum):
    UNCHANGED = "unchanged"
    """The release passed as it was."""
    REPAIRED = "repaired"
    """The changed release passed."""
    UNPROVEN = "unproven"
    """The changed release shows no leak, but the audit could not rule one out."""
    FAILED = "failed"
    """Even the strongest setting leaks. There is no table."""


_HEADLINES = {
    Outcome.UNCHANGED: "The release passes as it is, so it needed no repair.",
    Outcome.REPAIRED: "The repaired release passes the audit.",
    Outcome.UNPROVEN: "The changed release shows no leak, but this audit cannot rule one out.",
    Outcome.FAILED: "Even the strongest setting still leaks, so there is no table.",
}
_WHY_THIS_SETTING = {
    Outcome.REPAIRED: "That is the last setting to pass, going from strong to weak.",
    Outcome.UNPROVEN: "A weaker setting is taken only after a pass.",
}
_ONCE = "Release only this version. Several repairs of one table together give more away."


def unproven_advice(audit: AuditResult, once: str) -> list[str]:
    """Return what to do with a table that we made and could not clear. It has had its repair."""
    rest = texts(without(audit.next_steps, Topic.REPAIR))
    again = "Do not run this again until it passes: such a pass would be luck."
    return ["Do not count this as a pass.", *rest, again, once]


@dataclass(frozen=True, kw_only=True, repr=False)
class Repair(Result):
    """A repaired release with its audits. The seed of its noise is kept nowhere."""

    _command = "protect"
    outcome: Outcome
    method: str
    notes: list[str]
    """What the repair did not keep."""
    trials: list[Trial]
    """The release as it was, then each setting in the order of testing."""
    final: int
    """The place of the trial that gave `table` or, without one, of the strongest setting."""
    before: AuditResult
    after: AuditResult
    table: pd.DataFrame | None = field(default=None, compare=False)
    """None if even the strongest setting leaks, and in a result that was stored."""

    def __post_init__(self) -> None:
        if not 0 <= self.final < len(self.trials):
            raise ValueError("The final trial is not among the trials.")

    @property
    def quality_before(self) -> Quality | None:
        return self.trials[0].quality

    @property
    def quality_after(self) -> Quality | None:
        return self.trials[self.final].quality

    @property
    def _advice(self) -> list[str]:
        if self.outcome is Outcome.FAILED:
            told = ["Do not release this table."]
            if self.method == "digits":
                told.append("Try the default method, redraw, which changes every kind of column.")
            retrain = (
                "Train the generator to overfit less, or drop the columns that carry the leak."
            )
            return [*told, retrain]
        if self.outcome is Outcome.UNPROVEN:
            return unproven_advice(self.after, _ONCE)
        return [*self.after.advice, _ONCE] if self.final else self.after.advice

    @property
    def _changes(self) -> list[str]:
        if self.outcome not in _WHY_THIS_SETTING:
            return self.notes
        done = {"redraw": "Redraw", "digits": "The Digit Modifier"}[self.method]
        label = self.trials[self.final].label
        return [f"{done} was applied: {label}. {_WHY_THIS_SETTING[self.outcome]}", *self.notes]

    def _compared(self) -> tuple[list[str], list[Line], list[Quality]]:
        """Return the headers, the lines and the qualities of the release as it was and as it is."""
        trials = [self.trials[at] for at in sorted({0, self.final})]
        lines, qualities = [*risk_lines(trials)], [each.quality for each in trials if each.quality]
        if qualities:
            lines += quality_lines(qualities)
        after = "Strongest setting" if self.outcome is Outcome.FAILED else "After"
        return ["Before", after] if self.final else ["Release"], lines, qualities

    def summary(self) -> RenderableType:
        headers, lines, qualities = self._compared()
        return Group(
            verdict_line(self.verdict, self.after, _HEADLINES[self.outcome]),
            bullets("What was done", self._changes),
            bullets("Why this verdict", self.reasons),
            bullets("What to do next", self._advice),
            Text(),
            grid(headers, [*lines, *damage_lines(qualities)]),
            *map(fitness_summary, qualities[-1:]),
        )

    def page(self) -> str:
        headers, lines, qualities = self._compared()
        return render(
            "repair.html",
            repair=self,
            headline=_HEADLINES[self.outcome],
            changes=self._changes,
            advice=self._advice,
            headers=headers,
            lines=lines,
            quality_key=QUALITY_KEY,
            sections=sections(qualities),
            plots=list(plots(self.trials)),
        )

    def __repr__(self) -> str:
        verdict = words.verdict(self.verdict, self.after)
        return f"<Repair {self.outcome.value}: {self.before.verdict} to {verdict}>"
