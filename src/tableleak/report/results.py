"""The results that users hold and store: an audit's and a repair's."""

import copy
import datetime
from abc import ABC, abstractmethod
from dataclasses import dataclass, field, fields, replace
from typing import Any, ClassVar, Self

import msgspec
import pandas as pd
from rich.console import RenderableType

from tableleak.auditing import Assessment, Verdict
from tableleak.auditing.checks import holdout_trust
from tableleak.auditing.figures import Figures
from tableleak.auditing.limits import attack_findings
from tableleak.auditing.options import INFORMED
from tableleak.errors import InputError
from tableleak.io.files import FilePath, check_outputs, read_json, write_json, write_text
from tableleak.io.write import write_table
from tableleak.protection import Attempt, Outcome, Protection
from tableleak.quality import Quality
from tableleak.report import page, plain, repair, terminal, words
from tableleak.report.checks import Check, ColumnUse, describe_checks, describe_columns
from tableleak.report.linked import describe_links, explain_linked
from tableleak.report.notes import describe_notes
from tableleak.report.refits import explain_refits
from tableleak.report.verdict import explain_verdict
from tableleak.stats.intervals import Estimate
from tableleak.version import __version__

FORMAT = 2
_NOT_STORED = ("scores", "table", "sources", "stored")


@dataclass(frozen=True, kw_only=True, repr=False)
class Result(ABC):
    """What can be stored as JSON, printed, and written as a page."""

    _command: ClassVar[str]
    format: int = FORMAT
    verdict: Verdict
    reasons: list[str]
    sources: tuple[str, ...] = field(default=(), compare=False)
    """The files that were read, which no method overwrites. They are not stored."""
    stored: dict[str, Any] | None = field(default=None, compare=False)
    """What a result was opened from. It is saved again as it was, in its own format."""

    @abstractmethod
    def summary(self) -> RenderableType: ...

    @abstractmethod
    def page(self) -> str: ...

    def to_dict(self) -> dict[str, Any]:
        if self.stored is not None:
            return copy.deepcopy(self.stored)
        names = dict.fromkeys(["format", "verdict", "reasons", *(f.name for f in fields(self))])
        values = {name: getattr(self, name) for name in names if name not in _NOT_STORED}
        values |= {name: x.to_dict() for name, x in values.items() if isinstance(x, Result)}
        for name in values.keys() & {"tables", "releases"}:
            values[name] = {key: each.to_dict() for key, each in values[name].items()}
        stored: dict[str, Any] = msgspec.to_builtins(values, enc_hook=lambda number: number.item())
        return stored

    @classmethod
    def from_dict(cls, stored: dict[str, Any]) -> Self:
        """Check a stored result of any format so far, and return it."""
        version = stored.get("format") if isinstance(stored, dict) else None
        if isinstance(version, int) and version > FORMAT:
            raise InputError(f"This result is in format {version}. Upgrade tableleak to open it.")
        try:
            if version in range(1, FORMAT + 1):
                return msgspec.convert(stored | {"stored": copy.deepcopy(stored)}, cls)
        except msgspec.ValidationError:
            pass
        article = "an audit" if cls._command == "audit" else f"a {cls.__name__.lower()}"
        raise InputError(
            f"This is not {article} result as `tableleak {cls._command} --json` writes it."
        )

    @classmethod
    def load(cls, path: FilePath) -> Self:
        """Open what `to_json` or `--json` wrote."""
        return cls.from_dict(read_json(path))

    def to_json(self, path: FilePath) -> None:
        check_outputs([path], self.sources)
        write_json(path, self.to_dict())

    def to_html(self, path: FilePath) -> None:
        check_outputs([path], self.sources)
        write_text(path, self.page())

    def __str__(self) -> str:
        return terminal.plain_text(self.summary())

    def _repr_html_(self) -> str:
        return page.framed(self.page())


@dataclass(frozen=True, kw_only=True, repr=False)
class AuditResult(Result, Figures):
    """An audit's verdict, with its reasons and all its figures."""

    _command = "audit"
    advice: list[str]
    checks: list[Check]
    columns: list[ColumnUse]
    version: str
    date: str | None = field(default=None, compare=False)
    """The day of the audit, as 2031-12-24."""
    tables: dict[str, "AuditResult"] = field(default_factory=dict)
    """Each of several linked tables on its own, with p-values that allow for all of them."""

    def __post_init__(self) -> None:
        if self.format == 1 and not self.findings:  # That format has the figures alone.
            trust = holdout_trust([check.name for check in self.checks if not check.passed])
            self.findings.extend(attack_findings(self.attacks, self.settings.tolerance, trust))

    @classmethod
    def of(cls, found: Assessment, sources: tuple[str, ...] = ()) -> Self:
        """Put an assessment into words."""
        is_loose = found.settings.tolerance.is_looser
        checks = list(describe_links(found) if found.parts else describe_checks(found))
        tables = {name: cls.of(part, sources) for name, part in found.parts.items()}
        explain = explain_refits if found.refits else explain_verdict
        reasons, advice = explain_linked(found, tables) if tables else explain(found, checks)
        return cls(
            **{each.name: getattr(found, each.name) for each in fields(Figures)},
            reasons=[*[words.looser(found)] * is_loose, *reasons],
            date=datetime.date.today().isoformat(),
            advice=advice,
            checks=checks,
            columns=describe_columns(found),
            version=__version__,
            tables=dict(tables),
            sources=sources,
        )

    def summary(self) -> RenderableType:
        return terminal.audit_summary(self)

    def details(self) -> str:
        """Return the table of attacks and the other figures that the summary leaves out."""
        return terminal.plain_text(terminal.audit_details(self))

    def page(self) -> str:
        return page.render("linked.html" if self.tables else "audit.html", result=self)

    def to_scores(self, path: FilePath) -> None:
        """Write `scores` as a table that is marked sensitive and only its owner can read."""
        if self.scores is None:
            raise InputError("This result has no row scores: they come from a fresh, full audit.")
        check_outputs([path], self.sources)
        marked = self.scores.assign(sensitive="SENSITIVE: shows who is exposed; do not share")
        write_table(marked, path, private=True)

    def __repr__(self) -> str:
        return f"<AuditResult {words.verdict(self.verdict, self)}: {plain.cause(self)}>"


@dataclass(frozen=True)
class Trial:
    """The release at one setting of a repair, or as it was."""

    label: str
    setting: dict[str, Any] | None
    counted: bool
    """False if it was run only to show the trade-off, after the choice was made."""
    verdict: Verdict
    attack: str | None
    """The attack with the highest AUC."""
    auc: Estimate | None
    tpr: float | None
    copies: int | None
    quality: Quality | None

    @classmethod
    def of(cls, attempt: Attempt) -> Self:
        trial = cls.measured(str(attempt.setting or "as it was"), attempt.audit, attempt.quality)
        setting = msgspec.json.decode(msgspec.json.encode(attempt.setting))
        return replace(trial, setting=setting, counted=attempt.counted)

    @classmethod
    def measured(cls, label: str, audit: Figures, quality: Quality | None) -> Self:
        """Return the headline figures of one audit."""
        attacks, exact = audit.attacks, audit.copies.get("exact")
        aucs = {name: attack.auc for name, attack in attacks.items() if attack.auc}
        tprs = [attacks[name].tpr_at_fpr["0.01"].value for name in aucs]
        aucs.pop(INFORMED, None)  # Its AUC has no limit.
        strongest = max(aucs, key=lambda name: aucs[name].value, default=None)
        return cls(
            label=label,
            setting=None,
            counted=True,
            verdict=audit.verdict,
            attack=strongest,
            auc=aucs[strongest] if strongest else None,
            tpr=max(tprs, default=None),
            copies=exact.train_matched if exact else None,
            quality=quality,
        )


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

    @classmethod
    def of(cls, done: Protection, table: pd.DataFrame | None, sources: tuple[str, ...]) -> Self:
        """Put a protection into words."""
        before, after = (AuditResult.of(done.attempts[i].audit, sources) for i in (0, done.final))
        return cls(
            verdict=after.verdict,
            reasons=after.reasons,
            outcome=done.outcome,
            method=done.method,
            notes=describe_notes(done.notes),
            trials=[Trial.of(attempt) for attempt in done.attempts],
            final=done.final,
            before=before,
            after=after,
            table=table,
            sources=sources,
        )

    @property
    def quality_before(self) -> Quality | None:
        return self.trials[0].quality

    @property
    def quality_after(self) -> Quality | None:
        return self.trials[self.final].quality

    def summary(self) -> RenderableType:
        return repair.repair_summary(self)

    def page(self) -> str:
        return repair.repair_page(self)

    def __repr__(self) -> str:
        verdict = words.verdict(self.verdict, self.after)
        return f"<Repair {self.outcome.value}: {self.before.verdict} to {verdict}>"
