"""Writing files so that nothing is lost: atomically, and never over an input."""

import json
import os
import secrets
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from tableleak.errors import InputError

FilePath = str | os.PathLike[str]


@contextmanager
def atomic_path(path: FilePath, *, private: bool = False) -> Iterator[Path]:
    """Yield a scratch path that replaces `path` once the block ends without an error.

    The scratch name ends like the real one, for writers that go by the ending. A `private` file
    is readable by its owner only, from its first byte on.
    """
    target = Path(path)
    scratch = target.with_name(f".{secrets.token_hex(4)}.{target.name}")
    try:
        target.parent.mkdir(parents=True, exist_ok=True)
        scratch.touch(mode=0o600 if private else 0o666, exist_ok=False)
        try:
            yield scratch
            scratch.replace(target)
        finally:
            scratch.unlink(missing_ok=True)
    except OSError as error:
        raise InputError(
            f"Cannot write {target}: {error.strerror}. Choose another place."
        ) from None


def write_text(path: FilePath, text: str) -> None:
    with atomic_path(path) as scratch:
        scratch.write_text(text, encoding="utf-8")


def write_json(path: FilePath, stored: dict[str, Any]) -> None:
    write_text(path, json.dumps(stored, indent=1, allow_nan=False) + "\n")


def read_json(path: FilePath) -> dict[str, Any]:
    try:
        stored = json.loads(Path(path).read_bytes())
    except OSError as error:
        raise InputError(f"Cannot open {path}: {error.strerror}. Check the path.") from None
    except ValueError:
        stored = None
    if not isinstance(stored, dict):
        raise InputError(f"{path} is not a JSON object. Name a file that tableleak wrote.")
    return stored


def check_outputs(outputs: Iterable[FilePath | None], inputs: Iterable[object]) -> None:
    """Refuse, before any work, output files that are inputs, folders, or each other."""
    sources = [Path(p) for p in inputs if isinstance(p, str | os.PathLike) and Path(p).exists()]
    seen: set[Path] = set()
    for output in (Path(p) for p in outputs if p is not None):
        if output.is_dir():
            raise InputError(f"{output} is a folder. Name a file to write.")
        if output.exists() and any(output.samefile(source) for source in sources):
            raise InputError(f"{output} is an input, and is never overwritten. Name another file.")
        if output.resolve() in seen:
            raise InputError(f"{output} is named for two outputs. Give each its own file.")
        seen.add(output.resolve())
