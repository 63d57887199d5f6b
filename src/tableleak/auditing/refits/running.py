"""The one place where a part is handed to a mechanism, and a release comes back."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import partial
from typing import Self

import numpy as np
import pandas as pd

from tableleak.auditing.refits.checkpoint import KeptRefits
from tableleak.auditing.refits.plan import RefitPlan
from tableleak.auditing.refits.workers import cores, in_turn, run_all
from tableleak.auditing.runs import Run
from tableleak.errors import InputError
from tableleak.mechanisms import Defended, Made, Mechanism
from tableleak.progress import announce
from tableleak.schema.datasets import Dataset, Datasets

_FEWEST = 0.8  # of the rows that were asked for, since a generator may drop invalid ones
_MOST = 1.1  # times the release's rows; a larger table shows more, and cannot be compared with it


@dataclass(frozen=True, eq=False)
class Refitted:
    """The runs of a plan."""

    plan: RefitPlan
    runs: list[Run]
    generator: str
    """What a report calls the mechanism."""

    def repaired(self, defense: Defended, rng: np.random.Generator) -> Self:
        """Return the same refits, each with its release changed."""
        releases = [run.release["synthetic"] for run in self.runs]
        made = apply_all([(defense, release, release.size) for release in releases], rng)
        pairs = zip(self.runs, made, strict=True)
        return replace(self, runs=[replace(r, release=m.beside(self.plan.data)) for r, m in pairs])

    @property
    def is_ours(self) -> bool:
        """Whether we made every table ourselves, so that no release needs proof of its source."""
        return self.runs[0].generated is None


def apply_all(
    jobs: Sequence[tuple[Defended, Dataset, int | None]], rng: np.random.Generator
) -> list[Made]:
    """Apply each defense to its data at its size, on this machine and with noise of its own."""
    pairs = enumerate(zip(jobs, rng.spawn(len(jobs)), strict=True))
    calls = {n: partial(defense, data, size, noise) for n, ((defense, data, size), noise) in pairs}
    made = dict(run_all(f"Trying {jobs[0][0]}", calls, cores(), None))
    return [made[number] for number in calls]


@contextmanager
def refitting(plan: RefitPlan, generator: Mechanism) -> Iterator[Refitted]:
    """Run a generator on every part.

    If that or the block ends in an error, the releases made so far are kept for the next time.
    """
    tables = [own["train"].fingerprint for own in plan.data.tables.values()]
    parts = [(part.size, part.seed, part.is_member.tobytes()) for part in plan.parts]
    kept = KeptRefits(tables, generator.identity, parts)
    try:
        releases = _make_releases(plan, generator, kept)
        runs = [plan.run(number, own, own) for number, own in enumerate(releases)]
        yield Refitted(plan, runs, str(generator))
    except InputError as error:
        if kept.is_empty:
            raise
        raise InputError(
            str(error),
            f"The refits that ended are kept in {kept.folder}, which only you can read. Run the "
            "same audit again to go on, or remove that folder.",
        ) from None
    kept.remove()


def _make_releases(plan: RefitPlan, generator: Mechanism, kept: KeptRefits) -> list[Datasets]:
    """Return the real tables with each part's release. Those that were kept are not made again."""
    jobs = {n: partial(generator, p.data, p.size, p.seed) for n, p in enumerate(plan.parts)}
    workers, scheduler = plan.options.get("workers"), plan.options.get("scheduler")
    threads = workers or (cores() if generator.is_parallel else 1)
    if scheduler and not (workers or generator.is_parallel):
        jobs = {number: partial(in_turn, job) for number, job in jobs.items()}
    try:
        earlier = _still_made(kept, jobs, scheduler)
        done = {n: checked(plan.data, made, plan.parts[n].size) for n, made in earlier.items()}
        left = {number: job for number, job in jobs.items() if number not in done}
        for number, made in run_all("Refitting", left, threads, scheduler, workers):
            done[number] = checked(plan.data, made, plan.parts[number].size)
            kept.save(number, made)
    finally:
        generator.stop()
    return [done[number] for number in jobs]


def _still_made(
    kept: KeptRefits, jobs: Mapping[int, Callable[[], Made]], scheduler: str | None
) -> dict[int, Made]:
    """Return the kept releases, unless the generator was edited. Only its output shows that."""
    if not (earlier := kept.load()):
        return {}
    trial = {min(earlier): jobs[min(earlier)]}
    ((number, again),) = run_all("Checking the kept refits", trial, 1, scheduler)
    ours, theirs = again.tables, earlier[number].tables
    if ours.keys() == theirs.keys() and all(
        isinstance(own, pd.DataFrame) and own.equals(theirs[name]) for name, own in ours.items()
    ):
        return earlier
    announce("The generator now makes other rows, so all refits are made again")
    kept.remove()
    kept.save(number, again)
    return {number: again}


def checked(data: Datasets, made: Made, size: int) -> Datasets:
    """Return the real tables with a generator's release, which must be fit to be judged."""
    unit, what = ("people", "tables") if data.joins else ("rows", "a table")
    count = 0 if data.joins else sum(map(len, made.tables.values()))
    if data.joins or count >= _FEWEST * size:
        try:
            release = made.beside(data)
        except InputError as error:
            fault = f"The generator made {what} that cannot be audited."
            raise InputError(fault, str(error)) from None
        count = release["synthetic"].size
    if count < _FEWEST * size:
        raise InputError(f"The generator made {count:,} of the {size:,} {unit} asked for.")
    if "synthetic" in data and count > _MOST * (given := data["synthetic"].size):
        raise InputError(
            f"The generator made {count:,} {unit}, and the release has only {given:,}, so the "
            f"two cannot be compared. Let it make as many {unit} as it is asked for."
        )
    if not all(tables.columns for tables in release.tables.values()):
        raise InputError("The generator made a table with no values to compare.")
    return release
