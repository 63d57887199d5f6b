"""What `protect` did, and its stored form."""

from dataclasses import asdict, dataclass
from enum import StrEnum
from typing import Any

import pandas as pd

from tableleak.auditing import AuditResult, Verdict
from tableleak.io.files import FilePath, write_json, write_text
from tableleak.protection.settings import Setting
from tableleak.quality import Quality

FORMAT = 1


class Outcome(StrEnum):
    UNCHANGED = "unchanged"
    """The release passed as it was."""
    REPAIRED = "repaired"
    """The changed release passed."""
    UNPROVEN = "unproven"
    """The changed release shows no leak, but the audit could not rule one out."""
    FAILED = "failed"
    """Even the strongest setting leaks. There is no table."""


@dataclass(frozen=True)
class Trial:
    """The release at one setting, or as it was if that is None."""

    setting: Setting | None
    audit: AuditResult
    quality: Quality | None
    counted: bool = True
    """False if it was run only to show the trade-off, after the choice was made."""

    def to_dict(self) -> dict[str, Any]:
        ran = {name: attack for name, attack in self.audit.attacks.items() if attack.auc}
        aucs = {name: asdict(attack.auc) for name, attack in ran.items() if attack.auc}
        strongest = max(aucs, key=lambda name: aucs[name]["value"], default=None)
        exact = self.audit.copies.get("exact")
        return {
            "label": str(self.setting or "as it was"),
            "setting": asdict(self.setting) if self.setting else None,
            "counted": self.counted,
            "verdict": self.audit.verdict.value,
            "attack": strongest,
            "auc": aucs[strongest] if strongest else None,
            "tpr": max((attack.tpr_at_fpr["0.01"].value for attack in ran.values()), default=None),
            "copies": exact.train_matched if exact else None,
            "quality": self.quality.to_dict() if self.quality else None,
        }


@dataclass(frozen=True, eq=False, repr=False)
class Repair:
    """A repaired release with its audits. The seed of its noise is kept nowhere."""

    table: pd.DataFrame | None
    """None if even the strongest setting leaks."""
    method: str
    trials: list[Trial]
    """The release as it was, then each setting in the order of testing."""
    final: Trial
    """The trial of `table` or, without one, of the strongest setting."""
    notes: list[str]

    @property
    def before(self) -> AuditResult:
        return self.trials[0].audit

    @property
    def after(self) -> AuditResult:
        return self.final.audit

    @property
    def quality_before(self) -> Quality | None:
        return self.trials[0].quality

    @property
    def quality_after(self) -> Quality | None:
        return self.final.quality

    @property
    def verdict(self) -> Verdict:
        return self.after.verdict

    @property
    def outcome(self) -> Outcome:
        if self.verdict is Verdict.PASS:
            return Outcome.REPAIRED if self.final.setting else Outcome.UNCHANGED
        return Outcome.FAILED if self.verdict is Verdict.LEAK else Outcome.UNPROVEN

    def to_dict(self) -> dict[str, Any]:
        return {
            "format": FORMAT,
            "verdict": self.verdict.value,
            "reasons": self.after.reasons,
            "outcome": self.outcome.value,
            "method": self.method,
            "notes": self.notes,
            "final": [trial.setting for trial in self.trials].index(self.final.setting),
            "trials": [trial.to_dict() for trial in self.trials],
            "before": self.before.to_dict(),
            "after": self.after.to_dict(),
        }

    def to_json(self, path: FilePath) -> None:
        write_json(path, self.to_dict())

    def to_html(self, path: FilePath) -> None:
        from tableleak.report.repair import repair_page

        write_text(path, repair_page(self.to_dict()))

    def __repr__(self) -> str:
        return f"<Repair {self.outcome.value}: {self.before.verdict} to {self.verdict}>"

    def __str__(self) -> str:
        from tableleak.report.repair import repair_text

        return repair_text(self.to_dict())

    def _repr_html_(self) -> str:
        from tableleak.report.page import framed
        from tableleak.report.repair import repair_page

        return framed(repair_page(self.to_dict()))
