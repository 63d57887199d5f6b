"""An error as the record of a failed cell."""

import traceback
from pathlib import Path

from tableleak.errors import InputError
from tableleak.experiments.store import Record


def failure(error: BaseException) -> Record:
    """Other libraries' messages may quote a real cell, so of those only the place is kept."""
    if isinstance(error, InputError | ImportError):
        return {"status": "failed", "reason": str(error)}
    frames = traceback.extract_tb(error.__traceback__)[-1:]
    place = "".join(f" in {f.name} ({Path(f.filename).name}, line {f.lineno})" for f in frames)
    return {"status": "failed", "reason": f"{type(error).__name__}{place}"}
