"""Any generator as refits run it: trained afresh each time, and with errors that quote no cell."""

import copy
import os
import threading
import time
import traceback
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from tableleak.errors import InputError
from tableleak.generators import GENERATORS, Generator, is_ours, make_generator
from tableleak.generators.command import CommandGenerator
from tableleak.generators.options import Seconds, check_options
from tableleak.io.read import read_cells
from tableleak.mechanisms import Made, Mechanism, Seed
from tableleak.schema import Table
from tableleak.schema.datasets import LONE, Dataset
from tableleak.schema.linked import read_linked

GeneratorSource = str | Sequence[str] | Generator | Callable[[Any, int, int], Any]
"""A command, the name of one of our generators, a generator object, or a function."""

TIMEOUT = 3_600
"""The seconds that one run may take, unless the user says otherwise."""


def as_mechanism(source: GeneratorSource, timeout: float | None = None) -> Mechanism:
    """Return the generator that the user gave, in whatever form, as a mechanism."""
    limit = TIMEOUT if timeout is None else timeout
    check_options({"timeout": limit}, {"timeout": Seconds})
    ours = [name for name in GENERATORS if name != "command"]
    if isinstance(source, str) and source in ours:
        return InProcess(make_generator(source), source, limit)
    if isinstance(source, str) and len(source.split()) < 2:
        raise InputError(
            "--generator takes a command, such as 'python make.py {train} {out} {rows} {seed}', or "
            f"one of: {', '.join(ours)}."
        )
    if isinstance(source, str | list | tuple):
        return Program(CommandGenerator(source, timeout=limit))
    if isinstance(source, CommandGenerator):
        own = source.unfitted()
        own.timeout = timeout or source.timeout
        return Program(own)
    if isinstance(source, Generator) or callable(source):
        return InProcess(source, getattr(source, "__name__", type(source).__name__), limit)
    raise InputError("The generator must be a command, a name, or a function f(train, rows, seed).")


class Program(Mechanism):
    """A command. Each run has a private folder of its own, so several can go on at once."""

    def __init__(self, model: CommandGenerator) -> None:
        self.model, self.running = model, list[CommandGenerator]()
        self.faults: list[InputError] = []
        self.identity = repr((model.command, model.options, model.folder))
        # Other words may be secrets, and a report is shown to others.
        files = [word for word in model.command[1:] if os.path.isfile(model.folder / word)]  # noqa: PTH113
        self.name = " ".join(Path(word).name for word in (model.command[0], *files[:1]))

    def __str__(self) -> str:
        return self.name

    def __call__(self, data: Dataset, size: int, rng: Seed) -> Made:
        seed = _number(rng)
        self.running.append(run := self.model.unfitted())
        try:
            if data.is_linked:
                return Made(run.linked_output(data.tables, size, seed))
            return Made({LONE: run.fit(data.tables[LONE], seed=seed).whole_output(size, seed=seed)})
        except InputError as error:
            # Only the first fault is told, so no other may leave a log that nobody knows of.
            self.faults.append(error)
            if self.faults[0] is not error:
                run.remove_log()
            raise self.faults[0] from None
        finally:
            try:
                run.close()
            finally:
                self.running.remove(run)

    def stop(self) -> None:
        """Return only when every run has ended, and its training rows are off the disk."""
        while runs := [*self.running]:
            for run in runs:
                run.close()
            time.sleep(0.01)


class InProcess(Mechanism):
    """A function or a generator object. It may use global random state, so runs take turns."""

    is_parallel = False

    def __init__(self, source: Any, name: str, timeout: float) -> None:
        self.source, self.name, self.timeout = source, name, timeout
        self.identity = f"{getattr(source, '__module__', '')}.{name}"

    def __str__(self) -> str:
        return self.name

    def __call__(self, data: Dataset, size: int, rng: Seed) -> Made:
        seed = _number(rng)
        if isinstance(rng, np.random.Generator) and is_ours(self.source):
            seed = int.from_bytes(rng.bytes(16))  # it keys the noise of a table that is published
        if data.is_linked:
            return Made(self._linked(data.tables, size, seed))
        made = self._in_time(lambda: self._release(data.tables[LONE], size, seed))
        return Made({LONE: _cells(made)})

    def _linked(
        self, train: Mapping[str, Table], people: int, seed: int
    ) -> dict[str, pd.DataFrame]:
        if isinstance(self.source, Generator):
            raise InputError("That generator makes one table. Pass a function or a command.")
        frames = {name: table.to_pandas().copy() for name, table in train.items()}
        made = self._in_time(lambda: self.source(frames, people, seed))
        if not isinstance(made, Mapping):
            raise InputError(f"The generator returned a {type(made).__name__}, and no dict.")
        return read_linked({name: _cells(own) for name, own in made.items()}, "synthetic", None)

    def _in_time(self, make: Callable[[], object]) -> object:
        outcome: list[Any] = []

        def run() -> None:
            try:
                outcome.append(make())
            except BaseException as error:
                outcome.append(error)

        thread = threading.Thread(target=run, daemon=True)
        thread.start()
        thread.join(self.timeout)
        if not outcome:
            raise InputError(
                f"The generator ran past its time limit of {self.timeout:g} seconds. If it needs "
                "longer, raise --timeout."
            )
        if isinstance(made := outcome[0], KeyboardInterrupt):
            raise made
        if isinstance(made, BaseException):
            raise self._fault(made)
        return made

    def _release(self, train: Table, rows: int, seed: int) -> object:
        if isinstance(self.source, Generator):
            return copy.deepcopy(self.source).fit(train, seed=seed).sample(rows, seed=seed)
        return self.source(train.to_pandas().copy(), rows, seed)

    def _fault(self, error: BaseException) -> InputError:
        if isinstance(error, InputError):
            return InputError("The generator failed.", str(error))
        steps = [s for s in traceback.extract_tb(error.__traceback__) if s.filename != __file__]
        if not steps and isinstance(error, TypeError):
            return InputError("The generator must take three arguments: f(train, rows, seed).")
        where = f" at line {steps[0].lineno} of {Path(steps[0].filename).name}" if steps else ""
        return InputError(
            f"The generator raised {type(error).__name__}{where}. Its message is withheld, since "
            "it may quote your data: call it on four fifths of the rows to see it."
        )


def _number(rng: Seed) -> int:
    """Return a seed that is small enough for any program."""
    return rng if isinstance(rng, int) else int(rng.integers(2**31))


def _cells(made: object) -> pd.DataFrame:
    if isinstance(made, pd.DataFrame):
        return made.copy()
    if not hasattr(made, "__arrow_c_stream__"):
        raise InputError(f"The generator returned a {type(made).__name__}, and no data frame.")
    return read_cells(made, "synthetic")
