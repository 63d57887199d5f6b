"""Any program as a generator: a training CSV goes in, and a synthetic CSV comes out."""

import copy
import json
import re
import secrets
import shlex
import sys
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Self

import numpy as np
import pandas as pd

from tableleak.errors import InputError
from tableleak.generators.examples import training_table
from tableleak.generators.options import Seconds, check_options
from tableleak.generators.scratch import ScratchFolder
from tableleak.io.files import FilePath, writing
from tableleak.schema import Reading, Table, load_tables
from tableleak.schema.linked import read_linked
from tableleak.schema.types import NumberType
from tableleak.spelling.styles import NumberStyle

_SCRIPT_ARGUMENTS = (
    "{train} {out} --rows {rows} --seed {seed} --fit-seed {fit_seed} --kinds {kinds} "
    "--model {model}"
)
_WINDOWS_WORD = re.compile(r"""'([^']*)'(?!\S)|((?:\\[\\"]|"(?:\\[\\"]|[^"])*+"|[^\s"])++)""")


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
        check_options({"timeout": timeout}, {"timeout": Seconds})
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
        self._train: Table | None = None
        self._scratch: ScratchFolder | None = None

    def unfitted(self) -> Self:
        """Return the same command with no training rows, and no share in this one's folder."""
        other = copy.copy(self)
        other._train = other._scratch = None
        return other

    def fit(self, train: Table | pd.DataFrame | FilePath, *, seed: int | None = None) -> Self:
        """Hand over the training rows. The program itself first runs in `sample`."""
        self._train = training_table(train, None)
        self._seed, self._scratch = _seed(seed), ScratchFolder()
        work = self._scratch.folder
        with writing(work):
            _plain_cells(self._train).to_csv(work / "train.csv", index=False)
            (work / "kinds.json").write_text(json.dumps(dict(self._train.kinds)), "utf-8")
            (work / "model").mkdir()
        return self

    def sample(
        self, rows: int, *, seed: int | None = None, tendency: float | None = None
    ) -> pd.DataFrame:
        """Run the program. A `tendency` is passed on as an option, for programs that offer TLP."""
        return _read_output(*self._run(rows, seed, tendency), rows, np.random.default_rng(seed))

    def whole_output(self, rows: int, *, seed: int | None = None) -> pd.DataFrame:
        """Run the program, and return all that it wrote, be that more rows or fewer."""
        out, train = self._run(rows, seed, None)
        try:
            return _read_output(out, train, None, np.random.default_rng(seed))
        except InputError as error:
            raise InputError("The command wrote a table that cannot be used.", str(error)) from None

    def linked_output(
        self, train: Mapping[str, Table], people: int, seed: int
    ) -> dict[str, pd.DataFrame]:
        """Run the program once on linked tables, for which `{train}` and `{out}` are folders."""
        if odd := [name for name in train if not re.fullmatch(r"\w[^/\\\0]*", name)]:
            raise InputError(f"No file can be named after the table {odd[0]!r}. Rename it.")
        self._seed, self._scratch = seed, ScratchFolder()
        work = self._scratch.folder
        with writing(work):
            for folder in ("train", "synthetic", "model"):
                (work / folder).mkdir()
            for name, table in train.items():
                _plain_cells(table).to_csv(work / "train" / f"{name}.csv", index=False)
            kinds = {name: table.kinds for name, table in train.items()}
            (work / "kinds.json").write_text(json.dumps(kinds), "utf-8")
        self._start("", people, seed, None)
        return read_linked(work / "synthetic", "synthetic", None)

    def remove_log(self) -> None:
        """Remove what a program that failed has printed."""
        if self._scratch and self._scratch.kept_log:
            self._scratch.kept_log.unlink(missing_ok=True)

    def close(self) -> None:
        """End the program if it is running, and remove the training rows from the disk."""
        if self._scratch is not None:
            self._scratch.close()

    def _run(self, rows: int, seed: int | None, tendency: float | None) -> tuple[Path, Table]:
        if self._train is None or self._scratch is None:
            raise InputError("Fit the generator before sampling from it.")
        out = self._scratch.folder / "synthetic.csv"
        out.unlink(missing_ok=True)
        self._start(".csv", rows, seed, tendency)
        if not out.exists():
            raise InputError("The command ended without writing a table to {out}.")
        return out, self._train

    def _start(self, ending: str, rows: int, seed: int | None, tendency: float | None) -> None:
        assert self._scratch
        work = self._scratch.folder
        values = {
            "train": work / f"train{ending}",
            "kinds": work / "kinds.json",
            "model": work / "model",
            "out": work / f"synthetic{ending}",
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
        folder = work if self.is_script else self.folder
        self._scratch.run([*words, *_flags(options)], folder, self.timeout)


def _words(command: str | Sequence[str]) -> list[str]:
    if not isinstance(command, str):
        return [str(word) for word in command]
    try:
        return _windows_words(command) if sys.platform == "win32" else shlex.split(command)
    except ValueError:
        raise InputError("The command has a quote that is never closed.") from None


def _windows_words(command: str) -> list[str]:
    """Split as Windows programs do, where a backslash is plain unless it leads to a double quote.

    A whole word may also be in single quotes.
    """

    def unquoted(found: re.Match[str]) -> str:
        pairs, escapes = divmod(len(found[1]), 2)
        return "\\" * pairs + '"' * escapes

    if '"' in _WINDOWS_WORD.sub("", command):
        raise ValueError
    words = _WINDOWS_WORD.findall(command)
    return [literal or re.sub(r'(\\*)"', unquoted, word) for literal, word in words]


def _seed(seed: int | None) -> int:
    return secrets.randbits(31) if seed is None else seed


def _flags(options: Mapping[str, object]) -> Iterator[str]:
    for name, value in options.items():
        yield f"--{name}"
        yield value if isinstance(value, str) else json.dumps(value)


def _plain_cells(train: Table) -> pd.DataFrame:
    """Return values as any program reads them, but leading zeros and stray words as they came."""
    cells = train.frame.copy()
    for name, fitted in train.types.items():
        if isinstance(fitted, NumberType) and fitted.style.width > 1:
            padded = NumberType(style=NumberStyle(width=fitted.style.width))
            cells[name] = padded.format(cells[name], np.random.default_rng(0))
    return _with_strays(cells, train)


def _with_strays(cells: pd.DataFrame, table: Table) -> pd.DataFrame:
    """Put a table's stray words among other cells, each in its own place."""
    for name in cells.columns:
        if len(words := table.stray_words(name)):
            mixed = cells[name].astype(object).mask(cells.index.isin(words.index), words)
            cells[name] = mixed.infer_objects()
    return cells


def _read_output(
    out: Path, train: Table, rows: int | None, rng: np.random.Generator
) -> pd.DataFrame:
    """Return the program's first rows, spelled as the training table is."""
    tables = load_tables({"train": train.frame, "synthetic": out}, Reading(kinds=train.kinds))
    made = tables["synthetic"]
    rows = len(made) if rows is None else rows
    if len(made) < rows:
        raise InputError(f"The command wrote {len(made):,} of the {rows:,} rows asked for.")
    names = {c.names["synthetic"]: c.name for c in tables.schema if "synthetic" in c.names}
    values, raw = (
        cells.rename(columns=names).reindex(columns=train.frame.columns).head(rows)
        for cells in (made.frame, made.raw)
    )
    # Where the program gave a blank, it stays one, and gets no marker such as `<0.5`.
    columns = {
        name: replace(column, type=train.types[name].without_words())
        for name, column in train.columns.items()
    }
    release = replace(train, columns=columns, source=None).with_values(values, rng)
    return _with_strays(release.to_pandas(keep_signs=True), replace(made, frame=values, raw=raw))
