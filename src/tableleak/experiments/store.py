"""The folder that keeps releases and results, each under a hash of all that decides it."""

import hashlib
import json
from pathlib import Path
from typing import Any

from tableleak.errors import InputError
from tableleak.io.files import atomic_path, write_text

FORMAT = 1

Record = dict[str, Any]
"""A cell's `status` (ran, skipped or failed), with its figures or its `reason`."""


def key(*parts: object) -> str:
    """A name for these settings, whatever the order of their keys."""
    return hashlib.sha256(json.dumps(parts, sort_keys=True, default=str).encode()).hexdigest()[:32]


class Store:
    """`releases/KEY.parquet` and `cells/KEY.json`. A file that is damaged counts as absent."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        marker = folder / "store.json"
        if not marker.exists():
            write_text(marker, json.dumps({"format": FORMAT}))
        elif (_read_json(marker) or {}).get("format") != FORMAT:
            raise InputError(
                f"{folder} does not hold results in format {FORMAT}. Choose another folder."
            )

    def cell(self, name: str) -> Record | None:
        record = _read_json(self.folder / "cells" / f"{name}.json")
        return record if record and "status" in record else None

    def save_cell(self, name: str, record: Record) -> None:
        write_text(self.folder / "cells" / f"{name}.json", json.dumps(record))

    def release(self, name: str) -> bytes | None:
        path = self._release_path(name)
        data = path.read_bytes() if path.exists() else b""
        return data if len(data) > 12 and data[:4] == data[-4:] == b"PAR1" else None

    def save_release(self, name: str, parquet: bytes) -> None:
        # A release that leaks holds real rows.
        with atomic_path(self._release_path(name), private=True) as scratch:
            scratch.write_bytes(parquet)

    def _release_path(self, name: str) -> Path:
        return self.folder / "releases" / f"{name}.parquet"


def _read_json(path: Path) -> Record | None:
    try:
        content = json.loads(path.read_bytes())
    except (OSError, ValueError):
        return None
    return content if isinstance(content, dict) else None
