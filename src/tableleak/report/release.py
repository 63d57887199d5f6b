"""The result of `release`: a synthetic table with its evidence."""

from dataclasses import dataclass, field

import pandas as pd
from rich.console import Group, RenderableType
from rich.text import Text

from tableleak.privacy import Guarantee
from tableleak.quality import Quality
from tableleak.report import words
from tableleak.report.audit import AuditResult
from tableleak.report.guarantee import Issue, exceptions, promise
from tableleak.report.page import render
from tableleak.report.quality import quality_parts, quality_summary
from tableleak.report.repair import unproven_advice
from tableleak.report.result import Result
from tableleak.report.terminal import bullets, verdict_line
from tableleak.report.trials import Trial

_HEADLINES = {
    "pass": "The synthetic table passes the audit.",
    "inconclusive": "The synthetic table shows no leak, but this audit cannot rule one out.",
    "leak": "Every setting that was tried leaks, so there is no table.",
}
_ONCE = (
    "Release only this version, since several tables together give more away. Keep the JSON "
    "result, and pass it with --after when you make the next table of these people."
)
_MEASURED = (
    "The table is set against the real rows. It has seen them all, so detection and utility are "
    "those of its refits, on the people whom each left out."
)


@dataclass(frozen=True, kw_only=True, repr=False)
class Release(Result):
    """A table that was redrawn from real rows, with its audit. The seed is kept nowhere."""

    _command = "release"
    notes: list[str]
    """What the table does not keep."""
    trials: list[Trial]
    """Each setting, in the order of testing."""
    final: int
    """The place of the trial that gave `table` or, without one, of the strongest setting."""
    audit: AuditResult
    quality: Quality | None
    guarantee: Guarantee | None = None
    """Of all tables of the `series` together. None where there is no table, or in format 2."""
    failures: list[str] = field(default_factory=list)
    """Why each setting before the final one failed."""
    series: list[Issue] = field(default_factory=list)
    """The earlier tables that this one was made after, and then this one."""
    table: pd.DataFrame | None = field(default=None, compare=False)
    """None if even the strongest setting leaks, and in a result that was stored."""

    def __post_init__(self) -> None:
        if not 0 <= self.final < len(self.trials) or not self.audit.refits:
            raise ValueError("The result lacks its final trial or its refits.")

    @property
    def _done(self) -> list[str]:
        label = self.trials[self.final].label
        if self.verdict == "leak":
            return [*self.failures, f"Redraw was tried up to this strength: {label}."]
        return [*self.failures, f"Every row was redrawn, with {label}.", *self.notes]

    @property
    def _advice(self) -> list[str]:
        if self.verdict == "leak":
            return [
                "Choose a lower --epsilon, leave out the columns that carry the leak with "
                "--ignore, or gather more rows."
            ]
        if self.verdict == "pass":
            return ["File this result. The pass is evidence against these attacks alone.", _ONCE]
        return unproven_advice(self.audit, _ONCE)

    @property
    def _guarantee(self) -> dict[str, list[str]]:
        """The promise and what lies outside it, under their titles."""
        if self.guarantee is None:
            return {}
        told = promise(self.guarantee, self.series)
        return {"Guarantee": [told], "Outside the guarantee": [*exceptions(self.series)]}

    def summary(self) -> RenderableType:
        quality = [quality_summary(self.quality), Text(_MEASURED, "dim")] if self.quality else []
        return Group(
            verdict_line(self.verdict, self.audit, _HEADLINES[self.verdict]),
            *(bullets(title, lines) for title, lines in self._guarantee.items()),
            bullets("What was done", self._done),
            bullets("Why this verdict", self.reasons),
            bullets("What to do next", self._advice),
            *quality,
        )

    def page(self) -> str:
        return render(
            "release.html",
            release=self,
            headline=_HEADLINES[self.verdict],
            guarantee=self._guarantee,
            done=self._done,
            advice=self._advice,
            measured=_MEASURED,
            told=quality_parts(self.quality) if self.quality else None,
        )

    def __repr__(self) -> str:
        return (
            f"<Release {words.verdict(self.verdict, self.audit)}: {self.trials[self.final].label}>"
        )
