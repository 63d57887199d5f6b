"""The one place where a part is handed to the generator, and a release comes back."""

from collections.abc import Callable, Mapping
from typing import Any, Protocol, TypeVar

import pandas as pd

from tableleak.auditing.refits.checkpoint import Checkpoint
from tableleak.auditing.refits.workers import run_all
from tableleak.errors import InputError
from tableleak.progress import announce
from tableleak.schema import Table, Tables, with_release

FEWEST = 0.8  # of the rows that were asked for, since a generator may drop invalid ones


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

    def linked(self, train: Mapping[str, Table], people: int, seed: int) -> dict[str, pd.DataFrame]:
        """Do the same for linked tables, and return each table's cells."""

    def stop(self) -> None:
        """End the runs that are still going on."""


class Release(Protocol):
    def equals(self, other: Any) -> bool: ...


Made = TypeVar("Made", bound=Release)
Checked = TypeVar("Checked")


def make_releases(
    generator: Generator,
    jobs: Mapping[int, Callable[[], Made]],
    check: Callable[[int, Made], Checked],
    checkpoint: Checkpoint,
    threads: int,
    scheduler: str | None,
) -> list[Checked]:
    """Return each run's release as `check` gives it. Those that were kept are not made again."""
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
        made = {number: check(number, kept[number]) for number in kept}
        left = {number: job for number, job in jobs.items() if number not in made}
        for number, release in run_all("Refitting", left, threads, scheduler):
            made[number] = check(number, release)
            checkpoint.save(number, release)
    finally:
        generator.stop()
    return [made[number] for number in jobs]


def checked(tables: Tables, release: pd.DataFrame, size: int) -> Tables:
    """Return the real tables with a generator's release, which must be fit to be judged."""
    if len(release) < FEWEST * size:
        raise InputError(f"The generator made {len(release):,} of the {size:,} rows asked for.")
    if "synthetic" in tables and len(release) > 1.1 * (given := len(tables["synthetic"])):
        raise InputError(
            f"The generator made {len(release):,} rows, and the release has only {given:,}, so the "
            "two cannot be compared. Let it make as many rows as it is asked for."
        )
    try:
        judged = with_release(tables, release)
    except InputError as error:
        raise InputError("The generator made a table that cannot be audited.", str(error)) from None
    if not judged.columns:
        raise InputError("The generator made a table with no values to compare.")
    return judged
