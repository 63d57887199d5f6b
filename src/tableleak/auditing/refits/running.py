"""The one place where a part is handed to the generator, and a release comes back."""

from collections.abc import Sequence
from functools import partial
from typing import Protocol

import pandas as pd

from tableleak.auditing.refits.checkpoint import Checkpoint
from tableleak.auditing.refits.plan import Part
from tableleak.auditing.refits.workers import run_all
from tableleak.errors import InputError
from tableleak.progress import announce
from tableleak.schema import Table, Tables, with_release

_FEWEST = 0.8  # of the rows that were asked for, since a generator may drop invalid ones


class Generator(Protocol):
    """A generator as refits run it."""

    @property
    def name(self) -> str:
        """What a report calls it."""

    @property
    def identity(self) -> str:
        """What tells it from other generators, as far as that can be known."""

    @property
    def is_parallel(self) -> bool:
        """Whether several runs may go on at once unless the user says otherwise."""

    def __call__(self, train: Table, rows: int, seed: int) -> pd.DataFrame:
        """Train afresh, and return a release. Any fault is an `InputError` that quotes no cell."""

    def stop(self) -> None:
        """End the runs that are still going on."""


def make_releases(
    generator: Generator,
    tables: Tables,
    parts: Sequence[Part],
    checkpoint: Checkpoint,
    threads: int,
    scheduler: str | None,
) -> list[Tables]:
    """Return the real tables with each part's release. Those that were kept are not made again."""
    jobs = {
        number: partial(generator, tables["train"].take(part.rows), part.size, part.seed)
        for number, part in enumerate(parts)
    }
    kept = checkpoint.load()
    try:
        if kept:
            # The generator may have been edited since, in a way that nothing but its output shows.
            trial = {min(kept): jobs[min(kept)]}
            ((number, again),) = run_all("Checking the kept refits", trial, 1, scheduler)
            if not again.equals(kept[number]):
                announce("The generator now makes other rows, so all refits are made again")
                checkpoint.remove()
                checkpoint.save(number, again)
                kept = {number: again}
        made = {number: checked(tables, kept[number], parts[number].size) for number in kept}
        left = {number: job for number, job in jobs.items() if number not in made}
        for number, release in run_all("Refitting", left, threads, scheduler):
            made[number] = checked(tables, release, parts[number].size)
            checkpoint.save(number, release)
    finally:
        generator.stop()
    return [made[number] for number in jobs]


def checked(tables: Tables, release: pd.DataFrame, size: int) -> Tables:
    """Return the real tables with a generator's release, which must be fit to be judged."""
    if len(release) < _FEWEST * size:
        raise InputError(f"The generator made {len(release):,} of the {size:,} rows asked for.")
    try:
        judged = with_release(tables, release)
    except InputError as error:
        raise InputError("The generator made a table that cannot be audited.", str(error)) from None
    if not judged.columns:
        raise InputError("The generator made a table with no values to compare.")
    return judged
