"""A grid file, checked and expanded into its axes."""

import itertools
import tomllib
from collections import Counter
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Annotated, Any, Literal, get_type_hints

from msgspec import Meta

from tableleak.errors import InputError
from tableleak.experiments.protocols import PROTOCOLS
from tableleak.experiments.sources import READING, ROLES, SOURCES
from tableleak.generators.options import (
    Count,
    Positive,
    Whole,
    check_options,
    one_of,
    option_faults,
)

_IN_NAMES = ("script", "synthetic", *SOURCES)
_NEVER_SWEPT = ("command", "ignore")
_Rows = Annotated[int, Meta(ge=5, description="a number of rows from 5 up")]
_Size = Annotated[_Rows | None, Meta(description='numbers of rows from 5 up, or "all"')]


@dataclass(frozen=True)
class Choice:
    """One point on an axis. The label is for people: it is in no key, and may change freely."""

    label: str
    name: str
    options: Mapping[str, Any]


@dataclass(frozen=True)
class Grid:
    folder: Path
    """Where scripts and commands are found."""
    data: Path
    """Where tables are found."""
    tables: list[Choice]
    generators: list[Choice]
    releases: list[Choice]
    defenses: list[Choice]
    attacks: list[Choice]
    title: str
    format: Annotated[Literal[1], Meta(description="1, the only one that this version reads")] = 1
    protocol: str = "gen-lra"
    sizes: tuple[_Size, ...] = (None,)
    multiples: tuple[Positive, ...] = (1,)
    seeds: tuple[Whole, ...] = (0,)
    members: _Rows = 1000
    top: Count = 100
    quality: bool = True
    verdict: bool = True
    share_holdout: bool = False
    """Whether every attack gives up half the holdout, where some need it for a reference."""

    @property
    def measures(self) -> list[str]:
        """What is measured of each run, beside its attacks."""
        return [name for name in ("quality", "verdict") if getattr(self, name)]

    def files(self) -> list[Path]:
        choices = (*self.tables, *self.releases)
        names = (c.options[role] for c in choices for role in ("path", *ROLES) if role in c.options)
        return list(dict.fromkeys(self.data / name for name in names))


def read_grid(path: Path, data: Path | None, every_attack: list[str]) -> Grid:
    """Read a grid, and list all that is wrong with it in one error."""
    try:
        given = tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except OSError as error:
        raise InputError(f"Cannot open the grid {path}: {error.strerror}.") from None
    except ValueError as error:
        reason = error if isinstance(error, tomllib.TOMLDecodeError) else "it is not UTF-8 text"
        raise InputError(f"The grid {path} is not valid TOML: {reason}.") from None
    given = {"title": path.stem, "defenses": "none", "attacks": every_attack} | given
    for name in given.keys() & {*_NAMERS, "sizes", "multiples", "seeds"}:
        values = given[name] if isinstance(given[name], list) else [given[name]]
        given[name] = tuple(None if (name, v) == ("sizes", "all") else v for v in values)
    types = get_type_hints(Grid, include_extras=True) | dict.fromkeys(_NAMERS, Any)
    types["protocol"] = one_of(PROTOCOLS)
    faults = option_faults(given, {n: t for n, t in types.items() if t is not Path})
    faults += _check_values(given)
    given |= {
        axis: _axis(axis, given.get(axis, ()), namer, faults) for axis, namer in _NAMERS.items()
    }
    if faults:
        raise InputError(*faults)
    grid = Grid(path.absolute().parent, data or path.absolute().parent, **given)
    if absent := [file for file in grid.files() if not file.is_file()]:
        raise InputError(*(f"There is no table {file}. Check the path." for file in absent))
    return grid


def _check_values(given: Mapping[str, Any]) -> Iterator[str]:
    for name in ("sizes", "multiples", "seeds", "attacks", "defenses"):
        if (values := given.get(name, [])) == ():
            yield f"In the grid, {name} is empty."
        elif name not in _NAMERS and any(values.count(value) > 1 for value in values):
            yield f"In the grid, {name} holds a value twice."
    tables, generators, releases = (
        bool(given.get(n)) for n in ("tables", "generators", "releases")
    )
    if tables != generators or not (tables or releases):
        yield "A grid needs both tables and generators, or else releases."


Namer = Callable[[dict[str, Any]], tuple[str, str]]
"""Checks one entry, and gives its name and the start of its label."""


def _axis(axis: str, entries: tuple[object, ...], namer: Namer, faults: list[str]) -> list[Choice]:
    choices: list[Choice] = []
    for number, entry in enumerate(entries, start=1):
        if not isinstance(entry, dict):
            short = "name" if axis != "tables" else "path" if isinstance(entry, str) else "openml"
            entry = {short: entry}
        try:
            choices += _sweep(entry, namer, spell_out=axis in ("attacks", "defenses"))
        except InputError as error:
            faults.append(f"Entry {number} of {axis}: {error}")
    faults += [
        f"Two entries of {axis} are called {label!r}. Give one a label of its own."
        for label, count in Counter(choice.label for choice in choices).items()
        if count > 1
    ]
    faults += [
        f"In {axis}, {first.label!r} and {second.label!r} are the same. Drop one."
        for first, second in itertools.combinations(choices, 2)
        if first.label != second.label and replace(first, label=second.label) == second
    ]
    return choices


def _sweep(entry: dict[str, Any], namer: Namer, spell_out: bool) -> Iterator[Choice]:
    """One choice for each combination of the entry's lists."""
    swept = {k: v for k, v in entry.items() if isinstance(v, list) and k not in _NEVER_SWEPT}
    if not all(swept.values()):
        raise InputError("it holds an empty list.")
    for values in itertools.product(*swept.values()):
        options = entry | dict(zip(swept, values, strict=True))
        template = options.pop("label", None)
        name, start = namer(options)
        try:
            label = template and str(template).format(name=name, **options)
        except (LookupError, ValueError, TypeError, AttributeError):
            raise InputError("its label has braces round something that is no option.") from None
        shown = (k for k in options if (spell_out or k in swept) and k not in _IN_NAMES)
        yield Choice(
            label or " ".join([start, *(f"{k}={options[k]}" for k in shown)]), name, options
        )


def _named(options: dict[str, Any]) -> tuple[str, str]:
    name = options.pop("name", None)
    if not isinstance(name, str):
        raise InputError("it needs a name.")
    return name, name


def _generator(options: dict[str, Any]) -> tuple[str, str]:
    if "script" not in options and "command" not in options:
        return _named(options)
    called = options.pop("name", None) or Path(str(options.get("script", "command"))).stem
    return "command", str(called).removeprefix("run_")


def _table(options: dict[str, Any]) -> tuple[str, str]:
    called = options.pop("name", None)
    sources = [source for source in SOURCES if source in options]
    if len(sources) != 1:
        raise InputError(f"it needs exactly one of {', '.join(SOURCES)}.")
    source, value = sources[0], options[sources[0]]
    check_options(options, SOURCES[source] | READING)
    if source in ("openml", "gaussian"):
        return source, str(called or f"{source}-{value}")
    return source, str(called or Path(str(value)).stem)


def _release(options: dict[str, Any]) -> tuple[str, str]:
    names = dict.fromkeys(("table", "generator", "defense", *ROLES), str)
    check_options(options, names | READING | {"rows": Count})
    if not options.keys() >= {"train", "holdout", "synthetic"}:
        raise InputError("it needs the paths train, holdout and synthetic.")
    options.setdefault("table", Path(options["train"]).absolute().parent.name)
    options.setdefault("generator", Path(options["synthetic"]).stem.removeprefix("synthetic_"))
    return "given", release_label(options)


def release_label(options: Mapping[str, Any]) -> str:
    """Return what a release that was made elsewhere is called, unless it has a label of its own."""
    return " ".join(options[k] for k in ("table", "generator", "defense") if k in options)


_NAMERS: dict[str, Namer] = {
    "tables": _table,
    "generators": _generator,
    "releases": _release,
    "defenses": _named,
    "attacks": _named,
}
