"""The result of `audit`."""

import datetime
from collections.abc import Mapping
from dataclasses import dataclass, field, fields
from typing import Self

from rich.console import RenderableType

from tableleak.auditing import Assessment, Code, Finding, Verdict
from tableleak.auditing.checks import holdout_trust
from tableleak.auditing.figures import with_findings
from tableleak.auditing.membership import attack_findings
from tableleak.errors import InputError
from tableleak.io.files import FilePath, check_outputs
from tableleak.io.write import write_table
from tableleak.report import page, plain, terminal, words
from tableleak.report.checks import describe_checks, describe_columns
from tableleak.report.claims import with_claim
from tableleak.report.explained import Explained
from tableleak.report.linked import describe_links, explain_linked
from tableleak.report.messages import Message, Topic, agreeing, texts
from tableleak.report.refits import explain_refits
from tableleak.report.result import Result
from tableleak.report.verdict import explain_verdict
from tableleak.version import __version__


@dataclass(frozen=True, kw_only=True, repr=False)
class AuditResult(Result, Explained):
    """An audit's verdict, with its reasons and all its figures."""

    _command = "audit"
    advice: list[str]
    """This and `reasons` are the sentences of `next_steps` and `why`, without their topics."""
    tables: Mapping[str, "AuditResult"] = field(default_factory=dict)

    def __post_init__(self) -> None:
        if self.format == 1 and not self.findings:  # That format has the figures alone.
            trust = holdout_trust([check.name for check in self.checks if not check.passed])
            found = attack_findings(self.attacks, self.settings.tolerance, trust)
            self.findings.extend(f if isinstance(f, Finding) else f.as_finding() for f in found)

    @classmethod
    def of(cls, found: Assessment, sources: tuple[str, ...] = ()) -> Self:
        """Put an assessment into words."""
        checks = list(describe_links(found) if found.tables else describe_checks(found))
        tables = {name: cls.of(part, sources) for name, part in found.tables.items()}
        explain = explain_refits if found.refits else explain_verdict
        rest = with_findings(found, [f for f in found.findings if f.code is not Code.EPSILON])
        account = explain_linked(rest, tables) if tables else explain(rest, checks)
        why, next_steps = with_claim(found, account) if found.claim else account
        next_steps = agreeing(next_steps, is_leak=found.verdict is Verdict.LEAK)
        if found.settings.tolerance.is_looser:
            why.insert(0, Message(words.looser(found), Topic.LOOSER_POLICY))
        figures = {each.name: getattr(found, each.name) for each in fields(Assessment)}
        figures.update(tables=tables, schema=(), counters=())
        return cls(
            **figures,
            why=why,
            next_steps=next_steps,
            reasons=texts(why),
            advice=texts(next_steps),
            date=datetime.date.today().isoformat(),
            checks=checks,
            columns=describe_columns(found),
            version=__version__,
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
