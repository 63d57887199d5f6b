"""Any program as a generator: a training CSV goes in, and a synthetic CSV comes out."""

import json
import os
import re
import secrets
import shlex
import shutil
import subprocess
import sys
import tempfile
import weakref
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Self

import pandas as pd

from tableleak.errors import InputError
from tableleak.tables import Reading, Table, load_table, load_tables
from tableleak.tables.files import FilePath

_SCRIPT_ARGUMENTS = (
    "{train} {out} --rows {rows} --seed {seed} --fit-seed {fit_seed} --kinds {kinds} "
    "--model {model}"
)
# Its input closes when we finish or die, even by SIGKILL. It then ends the command's whole group.
_WATCHDOG = """
import contextlib, os, signal, sys
sys.stdin.read()
with contextlib.suppress(OSError):
    os.killpg(int(sys.argv[1]), signal.SIGKILL)
"""


class CommandGenerator:
    """Runs a program, with no shell, once for each call of `sample`.

    In `command`, `{train}` and `{out}` stand for the two CSV files, and `{rows}`, `{seed}`,
    `{fit_seed}`, `{kinds}` and `{model}` may appear too. `{kinds}` is a JSON file of column kinds;
    `{model}` is a folder that lasts until the next `fit`, so that the program need train only once.
    `script` is short for `uv run` on a script that takes all of these. Other options are appended
    as `--name value`. Relative paths start at `folder`, and `timeout` is in seconds.
    """

    def __init__(
        self,
        command: str | Sequence[str] | None = None,
        *,
        script: FilePath | None = None,
        folder: FilePath = ".",
        timeout: float = 86_400,
        **options: object,
    ) -> None:
        self.folder, self.timeout, self.options = Path(folder).absolute(), timeout, options
        self.is_script = script is not None
        if script is not None and command is None:
            path = (self.folder / script).resolve()  # uv keeps an environment for each path
            if not path.is_file():
                raise InputError(f"There is no script {path}. Check the path.")
            command = ["uv", "run", "--quiet", "--script", str(path), *_SCRIPT_ARGUMENTS.split()]
        elif script is not None or not isinstance(command, str | Sequence):
            raise InputError("Give the command generator either a command or a script.")
        self.command = _words(command)
        if not all(any(name in word for word in self.command) for name in ("{train}", "{out}")):
            raise InputError("The command must name its input as {train} and its output as {out}.")
        if not isinstance(timeout, int | float) or not timeout > 0:
            raise InputError("The command's timeout must be a positive number of seconds.")
        self._train: Table | None = None
        self._clean: Callable[[], object] = lambda: None

    def fit(self, train: Table | pd.DataFrame | FilePath, *, seed: int | None = None) -> Self:
        """Hand over the training rows. The program itself first runs in `sample`."""
        self._clean()
        self._train = train if isinstance(train, Table) else load_table(train, "train")
        self._seed = _seed(seed)
        self._work = Path(tempfile.mkdtemp(prefix="tableleak-"))
        self._clean = weakref.finalize(self, shutil.rmtree, self._work, ignore_errors=True)
        self._train.frame.to_csv(self._work / "train.csv", index=False)
        (self._work / "kinds.json").write_text(json.dumps(dict(self._train.kinds)), "utf-8")
        (self._work / "model").mkdir()
        return self

    def sample(
        self, rows: int, *, seed: int | None = None, tendency: float | None = None
    ) -> pd.DataFrame:
        """Run the program. A `tendency` is passed on as an option, for programs that offer TLP."""
        if self._train is None:
            raise InputError("Fit the generator before sampling from it.")
        out = self._work / "synthetic.csv"
        out.unlink(missing_ok=True)
        values = {
            "train": self._work / "train.csv",
            "kinds": self._work / "kinds.json",
            "model": self._work / "model",
            "out": out,
            "rows": rows,
            "seed": _seed(seed),
            "fit_seed": self._seed,
        }
        words = [
            re.sub(r"\{(\w+)\}", lambda found: str(values.get(found[1], found[0])), word)
            for word in self.command
        ]
        options = self.options if tendency is None else {**self.options, "tendency": tendency}
        # The scripts' libraries leave checkpoints in the working folder.
        _run(
            [*words, *_flags(options)], self._work if self.is_script else self.folder, self.timeout
        )
        if not out.exists():
            raise InputError("The command ended without writing a table to {out}.")
        return _read_output(out, self._train, rows)


def _words(command: str | Sequence[str]) -> list[str]:
    try:
        return shlex.split(command) if isinstance(command, str) else [str(w) for w in command]
    except ValueError:
        raise InputError("The command has a quote that is never closed.") from None


def _seed(seed: int | None) -> int:
    return secrets.randbits(31) if seed is None else seed


def _flags(options: Mapping[str, object]) -> Iterator[str]:
    for name, value in options.items():
        yield f"--{name}"
        yield value if isinstance(value, str) else json.dumps(value)


def _run(words: list[str], folder: Path, timeout: float) -> None:
    # What a program prints may quote real rows, so it goes to a private file and into no message.
    handle, log = tempfile.mkstemp(prefix="tableleak-", suffix=".log")
    fault = None
    try:
        with os.fdopen(handle, "wb") as output, _started(words, folder, output.fileno()) as process:
            if status := process.wait(timeout):
                fault = f"ended with status {status}"
    except subprocess.TimeoutExpired:
        fault = f"ran past its time limit of {timeout:g} seconds"
    finally:
        if fault is None:
            Path(log).unlink()
    if fault:
        raise InputError(f"The command {fault}. What it printed is in {log}.")


@contextmanager
def _started(words: list[str], folder: Path, output: int) -> Iterator[subprocess.Popen[bytes]]:
    """Start a program such that neither it nor its children outlive the block."""
    search = os.pathsep.join([*os.get_exec_path(), str(Path(sys.executable).parent)])
    program = words[0] if Path(words[0]).name != words[0] else shutil.which(words[0], path=search)
    try:
        process = subprocess.Popen(
            [program or words[0], *words[1:]],
            cwd=folder,
            stdin=subprocess.DEVNULL,
            stdout=output,
            stderr=output,
            start_new_session=True,
        )
    except OSError as error:
        remedy = "Run: pip install uv" if words[0] == "uv" else "Check that it is installed."
        raise InputError(f"Cannot start {words[0]}: {error.strerror}. {remedy}") from None
    try:
        if os.name == "posix":
            watchdog = [sys.executable, "-I", "-S", "-c", _WATCHDOG, str(process.pid)]
            with subprocess.Popen(watchdog, stdin=subprocess.PIPE, start_new_session=True) as guard:
                try:
                    yield process
                finally:
                    guard.communicate()
        else:
            yield process
    finally:
        process.kill()
        process.wait()


def _read_output(out: Path, train: Table, rows: int) -> pd.DataFrame:
    tables = load_tables({"train": train.frame, "synthetic": out}, Reading(kinds=train.kinds))
    frame = tables["synthetic"].frame
    if len(frame) < rows:
        raise InputError(f"The command wrote {len(frame):,} of the {rows:,} rows asked for.")
    names = {c.names["synthetic"]: c.name for c in tables.schema if "synthetic" in c.names}
    return frame.rename(columns=names).reindex(columns=train.frame.columns).head(rows)
