"""The policy file, which says what is to be decided: tolerances, attackers, groups and names."""

import tomllib
from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any, Literal

import msgspec
from msgspec import Meta, Struct

from tableleak.auditing.findings import Tolerance
from tableleak.errors import InputError
from tableleak.io.files import FilePath

PolicySource = FilePath | Mapping[str, Any]
_Line = Annotated[str, Meta(max_length=120)]


class _Limits(Struct, frozen=True, forbid_unknown_fields=True):
    auc: float = Tolerance.auc
    tpr: float = Tolerance.tpr
    copies: float = Tolerance.copies
    copy_margin: float = Tolerance.copy_margin


class Policy(Struct, frozen=True, forbid_unknown_fields=True):
    """A whole file. A misspelled key is an error, since it would leave something untested."""

    format: Literal[1] = 1
    name: _Line = ""
    title: _Line = ""
    author: _Line = ""
    known: list[str] = []
    sensitive: list[str] = []
    subgroups: list[str] = []
    tolerance: _Limits | None = None

    @property
    def limits(self) -> Tolerance | None:
        return Tolerance(**msgspec.structs.asdict(self.tolerance)) if self.tolerance else None


def read_policy(source: PolicySource | None) -> Policy:
    """Read a file, or a mapping of the same shape. A policy with no name takes its file's."""
    if source is None:
        return Policy()
    try:
        if isinstance(source, Mapping):
            return msgspec.convert({"name": "unnamed", **source}, Policy)
        keys = tomllib.loads(Path(source).read_text("utf-8-sig"))
        return msgspec.convert({"name": Path(source).name[:120], **keys}, Policy)
    except (OSError, ValueError, msgspec.ValidationError) as error:
        raise InputError(f"Cannot read the policy: {error}") from None
