"""A grid as work to do: what to train, which releases to draw, and the key of every cell."""

import itertools
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pandas as pd

from tableleak.errors import InputError
from tableleak.experiments.grid import Choice, Grid, release_label
from tableleak.experiments.protocols import Sample, deal, frame_key
from tableleak.experiments.results import FORMAT
from tableleak.experiments.sources import load_given, load_source
from tableleak.experiments.store import key
from tableleak.version import __version__

TLP = "tlp"
"""The one defense that acts while a release is drawn, and not afterwards."""
# It is in the key of all that redraw makes, so that stored results of another engine stay apart.
_ENGINE = "private redraw"
_REDRAWING = ("digits", "text", "redraw", "in-context", "tabpfn")
_CODE = (".py", ".r", ".jl", ".sh")


@dataclass(frozen=True)
class Draw:
    """One release of a trained generator."""

    key: str
    rows: int
    options: Mapping[str, Any]


@dataclass(frozen=True)
class GridRun:
    """One release under one defense. Each attack on it is a cell, and so is each measure."""

    labels: Mapping[str, Any]
    draw: Draw
    defense: Choice
    attacks: Mapping[str, Choice]
    measures: Mapping[str, str]
    """Both are by cell key."""


@dataclass(frozen=True, eq=False)
class GridTrial:
    """One generator, trained once, or one release that was given. Without rows, it has a fault."""

    runs: list[GridRun]
    seed: int
    sample: Sample | None
    generator: Choice
    given: pd.DataFrame | None = None
    fault: str | None = None


def trials(grid: Grid) -> Iterator[GridTrial]:
    """Every trial, reading one table at a time."""
    for release in grid.releases:
        yield from _given_trials(grid, release)
    identities = [_identity(generator, grid.folder) for generator in grid.generators]
    for table in grid.tables:
        for size, seed, drawn in _samples(grid, table):
            sample, fault = (None, drawn) if isinstance(drawn, str) else (drawn, None)
            for generator, identity in zip(grid.generators, identities, strict=True):
                labels: dict[str, Any] = {"table": table.label, "generator": generator.label}
                labels |= {"size": size} | _settings("table", table)
                labels |= _settings("generator", generator)
                source = key(sample.train_key if sample else labels, identity, seed)
                runs = []
                for multiple, defense in itertools.product(grid.multiples, grid.defenses):
                    rows = max(1, round(multiple * len(sample.train))) if sample else 0
                    options = defense.options if defense.name == TLP else {}
                    draw = Draw(key(source, rows, options), rows, options)
                    named = labels | {"multiple": multiple, "defense": defense.label}
                    runs.append(_run(grid, named, sample, draw, defense, seed))
                yield GridTrial(runs, seed, sample, generator, fault=fault)


def count_cells(grid: Grid) -> int:
    axes = (grid.tables, grid.generators, grid.sizes, grid.multiples, grid.defenses)
    made = len(list(itertools.product(*axes)))
    given = sum(len(_defenses_for(grid, release)) for release in grid.releases)
    return (made + given) * len(grid.seeds) * (len(grid.attacks) + len(grid.measures))


def _samples(grid: Grid, choice: Choice) -> Iterator[tuple[int | None, int, Sample | str]]:
    """Each split of a table, or the reason why there is none."""
    pairs = list(itertools.product(grid.sizes, grid.seeds))
    try:
        table, target = load_source(choice.options, grid.data)
        for size, seed in pairs:  # what `deal` refuses, it refuses at the first pair
            yield size, seed, _shared(grid, deal(table, target, grid.protocol, size, seed), seed)
    except InputError as error:
        yield from ((size, seed, str(error)) for size, seed in pairs)


def _given_trials(grid: Grid, release: Choice) -> Iterator[GridTrial]:
    options = release.options
    # Two releases may name one table and one generator. Their own labels then keep them apart.
    generator = options["generator"] if release.label == release_label(options) else release.label
    labels = {"table": options["table"], "generator": generator, "size": None}
    sample, whole, fault = None, None, None
    try:
        sample, whole = load_given(options, grid.data)
        if options.get("rows", 0) > len(whole):
            raise InputError(f"The release has only {len(whole):,} rows. Ask for fewer.")
        labels["multiple"] = round(options.get("rows", len(whole)) / len(sample.train), 2)
    except InputError as error:
        sample, whole, fault = None, None, str(error)
    for seed in grid.seeds:
        real, frame, draw = None, whole, Draw(key(release.label), 0, {})
        if sample and frame is not None:
            if "rows" in options:
                chosen = frame.sample(options["rows"], random_state=sample.seed(seed, "rows"))
                frame = chosen.sort_index().reset_index(drop=True)
            real, draw = _shared(grid, sample, seed), Draw(frame_key(frame), len(frame), {})
        runs = [
            _run(grid, labels | {"defense": defense.label}, real, draw, defense, seed)
            for defense in _defenses_for(grid, release)
        ]
        yield GridTrial(runs, seed, real, release, frame, fault)


def _shared(grid: Grid, sample: Sample, seed: int) -> Sample:
    lends = grid.share_holdout and sample.reference is None
    return sample.lending_reference(seed) if lends else sample


def _defenses_for(grid: Grid, release: Choice) -> list[Choice]:
    """A release that names its defense is taken as it is. None can be drawn again with TLP."""
    if "defense" in release.options:
        return [Choice(release.options["defense"], "none", {})]
    return [defense for defense in grid.defenses if defense.name != TLP]


def _run(
    grid: Grid,
    labels: dict[str, Any],
    sample: Sample | None,
    draw: Draw,
    defense: Choice,
    seed: int,
) -> GridRun:
    run = key(__version__, sample and sample.key, draw.key, defense.name, defense.options, seed)
    attacks = {key(run, grid.members, a.name, a.options): a for a in grid.attacks}
    measures = {key(run, name, sample and sample.target, FORMAT): name for name in grid.measures}
    labels = labels | {"seed": seed} | _settings("defense", defense)
    if sample:
        labels |= {"train_rows": len(sample.train), "synthetic_rows": draw.rows}
    return GridRun(labels, draw, defense, attacks, measures)


def _settings(axis: str, choice: Choice) -> dict[str, float]:
    """The numeric options, as columns of the results to group and plot by."""
    numeric = {name: v for name, v in choice.options.items() if type(v) in (int, float)}
    return {f"{axis}_{name}": value for name, value in numeric.items() if name != "timeout"}


def attack_labels(attack: Choice) -> dict[str, Any]:
    return {"attack": attack.label, **_settings("attack", attack)}


def _identity(generator: Choice, folder: Path) -> str:
    """What decides a generator's output: its options, and the text of the code that it names."""
    options = {name: v for name, v in generator.options.items() if name != "timeout"}
    command = options.get("command", [])
    words = [options.pop("script", ""), *(command.split() if isinstance(command, str) else command)]
    files = [folder / str(word) for word in words if str(word).lower().endswith(_CODE)]
    is_redrawn = generator.name in _REDRAWING and not options.get("plain")
    is_redrawn &= generator.name == "redraw" or not options.get("epsilon")  # not private training
    name = f"{generator.name} on {_ENGINE}" if is_redrawn else generator.name
    return key(name, options, [file.read_bytes() for file in files if file.is_file()])
