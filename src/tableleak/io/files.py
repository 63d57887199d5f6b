"""Writing files so that nothing is lost: atomically, and never over an input."""

import json
import os
import secrets
import shutil
import sys
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from tableleak.errors import InputError
from tableleak.io.sources import all_files

FilePath = str | os.PathLike[str]
_SCRATCH = ".tableleak-"


@contextmanager
def atomic_path(path: FilePath, *, private: bool = False, mode: int = 0o666) -> Iterator[Path]:
    """Yield a scratch path whose content becomes that of `path` if the block ends without error.

    The scratch name ends like the real one, for writers that go by the ending. From its first byte
    on, the file's mode is no wider than `mode` or that of the file it replaces, and a `private`
    file is its owner's alone. A link is followed, and a pipe or device is written into.
    """
    given = Path(path)
    with writing(given):
        target, is_stream = Path(os.path.realpath(given)), _is_stream(given)
        folder = Path(tempfile.gettempdir()) if is_stream else target.parent
        scratch = folder / f"{_SCRATCH}{secrets.token_hex(4)}.{given.name[-40:]}"
        mode &= 0o600 if private or is_stream else 0o666
        mode &= target.stat().st_mode if target.is_file() else 0o666
        given.parent.mkdir(parents=True, exist_ok=True)
        scratch.touch(mode=mode | 0o600, exist_ok=False)
        try:
            with _in_use(scratch):
                yield scratch
            if is_stream:
                with scratch.open("rb") as content, given.open("ab") as stream:
                    shutil.copyfileobj(content, stream)
            else:
                scratch.replace(target)
        finally:
            scratch.unlink(missing_ok=True)


@contextmanager
def _in_use(scratch: Path) -> Iterator[bool]:
    """Lock a scratch file until this process ends at the latest. Yield whether it was free."""
    if sys.platform == "win32":  # where a file that is being written cannot be removed
        yield True
        return
    import fcntl

    with scratch.open("rb") as file:
        is_free = False
        with suppress(OSError):
            fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
            is_free = True
        yield is_free


def _remove_leftovers(folder: Path) -> None:
    """Remove the scratch files of runs that were killed, which may hold real rows."""
    for scratch in filter(Path.is_file, folder.glob(f"{_SCRATCH}{'[0-9a-f]' * 8}.*")):
        with suppress(OSError), _in_use(scratch) as is_free:
            if is_free:
                scratch.unlink()


def _is_stream(path: Path) -> bool:
    """Tell a pipe or device, or a name such as /dev/stdout for a file that is open already."""
    is_open = path.parent in (Path("/dev"), Path("/dev/fd"))
    return path.exists() and (is_open or not (path.is_file() or path.is_dir()))


@contextmanager
def writing(path: Path) -> Iterator[None]:
    """Turn a failed write, as on a full disk, into an error that names the place."""
    try:
        yield
    except OSError as error:
        cause = os.strerror(error.errno) if error.errno else "the write failed"
        raise InputError(f"Cannot write {path}: {cause}. Choose another place.") from None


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
    """Refuse, before any work, outputs that are inputs, folders or each other, or unwritable.

    What a killed run left beside them is removed.
    """
    sources = all_files(inputs)
    seen: set[Path] = set()
    for output in (Path(p) for p in outputs if p is not None):
        with writing(output):
            target = Path(os.path.realpath(output))
            if target.is_dir():
                raise InputError(f"{output} is a folder. Name a file to write.")
            if target.exists() and any(target.samefile(source) for source in sources):
                raise InputError(
                    f"{output} is an input, and is never overwritten. Name another file."
                )
            if target in seen:
                raise InputError(f"{output} is named for two outputs. Give each its own file.")
            seen.add(target)
            if output.exists() and not os.access(output, os.W_OK):
                raise InputError(f"{output} is read-only. Name another file.")
            _remove_leftovers(Path(tempfile.gettempdir()) if _is_stream(output) else target.parent)
            if not _is_stream(output):
                tempfile.TemporaryFile(dir=next(p for p in target.parents if p.exists())).close()
