"""An audit's result, and its stored form."""

import types
import typing
from dataclasses import asdict, dataclass, field, is_dataclass, replace
from typing import Any

import pandas as pd

from tableleak.auditing.findings import ColumnUse, Findings, Input, Settings, Verdict
from tableleak.errors import InputError
from tableleak.io.files import FilePath, read_json, write_json, write_text
from tableleak.io.write import write_table

FORMAT = 1


@dataclass(frozen=True, repr=False)
class AuditResult(Findings):
    verdict: Verdict
    reasons: list[str]
    advice: list[str]
    rows_needed: int | None
    """About how many rows the training table and the holdout each need, where that is the cure."""
    columns: list[ColumnUse]
    inputs: dict[str, Input]
    settings: Settings
    version: str
    scores: pd.DataFrame | None = field(default=None, compare=False)
    """Each training row's scores. It says who is exposed, so it is in no report."""

    def to_dict(self) -> dict[str, Any]:
        stored = asdict(replace(self, scores=None))
        del stored["scores"], stored["verdict"]
        head = {"format": FORMAT, "verdict": self.verdict.value, "reasons": stored.pop("reasons")}
        return head | stored

    @classmethod
    def from_dict(cls, stored: dict[str, Any]) -> "AuditResult":
        version = stored.get("format") if isinstance(stored, dict) else None
        if isinstance(version, int) and version > FORMAT:
            raise InputError(f"This result is in format {version}. Upgrade tableleak to open it.")
        try:
            if version == FORMAT:
                result: AuditResult = _build(
                    cls, {k: v for k, v in stored.items() if k != "format"}
                )
                return result
        except (AttributeError, KeyError, TypeError, ValueError):
            pass
        raise InputError("This is not an audit result as `tableleak audit --json` writes it.")

    @classmethod
    def load(cls, path: FilePath) -> "AuditResult":
        """Open what `to_json` or `--json` wrote."""
        return cls.from_dict(read_json(path))

    def to_json(self, path: FilePath) -> None:
        write_json(path, self.to_dict())

    def to_html(self, path: FilePath) -> None:
        from tableleak.report.page import audit_page

        write_text(path, audit_page(self.to_dict()))

    def to_scores(self, path: FilePath) -> None:
        """Write `scores` as a table that is marked sensitive and only its owner can read."""
        if self.scores is None:
            raise InputError("This result has no row scores: they come from a fresh, full audit.")
        marked = self.scores.assign(sensitive="SENSITIVE: shows who is exposed; do not share")
        write_table(marked, path, private=True)

    def __repr__(self) -> str:
        return f"<AuditResult {self.verdict.value}: {self.reasons[0]}>"

    def __str__(self) -> str:
        from tableleak.report.terminal import audit_text

        return audit_text(self.to_dict())

    def _repr_html_(self) -> str:
        from tableleak.report.page import audit_page, framed

        return framed(audit_page(self.to_dict()))


def _build(kind: Any, stored: Any) -> Any:
    """A value of an annotated type, from its JSON form."""
    origin, arguments = typing.get_origin(kind), typing.get_args(kind)
    if origin is types.UnionType:
        return None if stored is None else _build(arguments[0], stored)
    if origin is list:
        return [_build(arguments[0], item) for item in stored]
    if origin is dict:
        return {key: _build(arguments[1], item) for key, item in stored.items()}
    if isinstance(kind, type) and is_dataclass(kind):
        hints = typing.get_type_hints(kind)
        return kind(**{name: _build(hints[name], item) for name, item in stored.items()})
    return kind(stored)
