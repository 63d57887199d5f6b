"""The folder that keeps releases and results, each under a hash of all that decides it."""

import hashlib
import json
from contextlib import suppress
from pathlib import Path
from typing import Any

from tableleak.errors import InputError
from tableleak.io.files import atomic_path, read_json, write_text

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
        elif _stored(marker).get("format") != FORMAT:
            raise InputError(
                f"{folder} does not hold results in format {FORMAT}. Choose another folder."
            )

    def cell(self, name: str) -> Record | None:
        record = _stored(self.folder / "cells" / f"{name}.json")
        return record if "status" in record else None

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


def _stored(path: Path) -> Record:
    with suppress(InputError):
        return read_json(path)
    return {}
