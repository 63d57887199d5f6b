"""A grid file, checked and expanded into its axes."""

import itertools
import tomllib
from collections import Counter
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from tableleak.errors import InputError
from tableleak.experiments.protocols import PROTOCOLS
from tableleak.experiments.sources import BUNDLED, READING, ROLES, SOURCES

FORMAT = 1
_IN_NAMES = ("script", "synthetic", *SOURCES)
_NEVER_SWEPT = ("command", "ignore")
_DEFAULTS: dict[str, Any] = {
    "format": FORMAT,
    "title": "",
    "protocol": "gen-lra",
    "tables": [],
    "generators": [],
    "releases": [],
    "sizes": ["all"],
    "multiples": [1],
    "defenses": ["none"],
    "attacks": [],
    "seeds": [0],
    "members": 1000,
    "top": 100,
    "quality": True,
}


@dataclass(frozen=True)
class Choice:
    """One point on an axis. The label is for people: it is in no key, and may change freely."""

    label: str
    name: str
    options: Mapping[str, Any]


@dataclass(frozen=True)
class Grid:
    title: str
    folder: Path
    """Where scripts and commands are found."""
    data: Path
    """Where tables are found."""
    protocol: str
    tables: list[Choice]
    generators: list[Choice]
    releases: list[Choice]
    sizes: list[int | None]
    multiples: list[float]
    defenses: list[Choice]
    attacks: list[Choice]
    seeds: list[int]
    members: int
    top: int
    quality: bool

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
    settings: dict[str, Any] = _DEFAULTS | {"attacks": every_attack} | given
    for name, default in _DEFAULTS.items():
        if isinstance(default, list) and not isinstance(settings[name], list):
            settings[name] = [settings[name]]
    faults = [
        f"A grid has no setting {name!r}. Its settings are {', '.join(_DEFAULTS)}."
        for name in given
        if name not in _DEFAULTS
    ]
    faults += _check_values(settings)
    axes: dict[str, Any] = {a: _axis(a, settings[a], name, faults) for a, name in _NAMERS.items()}
    folder = path.absolute().parent
    if faults:
        raise InputError(*faults)
    grid = Grid(
        title=str(settings["title"]) or path.stem,
        folder=folder,
        data=data or folder,
        sizes=[None if size == "all" else size for size in settings["sizes"]],
        **{n: settings[n] for n in ("protocol", "multiples", "seeds", "members", "top", "quality")},
        **axes,
    )
    if absent := [file for file in grid.files() if not file.is_file()]:
        raise InputError(*(f"There is no table {file}. Check the path." for file in absent))
    return grid


def _is_whole(value: object, least: int) -> bool:
    return type(value) is int and least <= value < 2**32


def _check_values(settings: Mapping[str, Any]) -> Iterator[str]:
    rules: dict[str, tuple[Callable[[Any], bool], str]] = {
        "format": (lambda v: v == FORMAT, f"{FORMAT}, the only format that this version reads"),
        "protocol": (lambda v: v in tuple(PROTOCOLS), f"one of {', '.join(PROTOCOLS)}"),
        "sizes": (lambda v: v == "all" or _is_whole(v, 5), 'numbers of rows from 5 up, or "all"'),
        "multiples": (lambda v: type(v) in (int, float) and 0 < v < 1e6, "positive numbers"),
        "seeds": (lambda v: _is_whole(v, 0), "whole numbers from 0 up"),
        "members": (lambda v: _is_whole(v, 5), "a number of rows from 5 up"),
        "top": (lambda v: _is_whole(v, 1), "a number of runs"),
        "quality": (lambda v: isinstance(v, bool), "true or false"),
    }
    for name, (allowed, wanted) in rules.items():
        values = settings[name] if isinstance(_DEFAULTS[name], list) else [settings[name]]
        if not values or not all(map(allowed, values)):
            yield f"In the grid, {name} must be {wanted}."
        elif len(set(values)) < len(values):
            yield f"In the grid, {name} holds a value twice."
    if bool(settings["tables"]) != bool(settings["generators"]) or not (
        settings["tables"] or settings["releases"]
    ):
        yield "A grid needs both tables and generators, or else releases."
    yield from (f"In the grid, {n} is empty." for n in ("attacks", "defenses") if not settings[n])


Namer = Callable[[dict[str, Any]], tuple[str, str]]
"""Checks one entry, and gives its name and the start of its label."""


def _axis(axis: str, entries: list[object], namer: Namer, faults: list[str]) -> list[Choice]:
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
    _only(options, (source, *SOURCES[source], *READING))
    if source == "sklearn" and value not in BUNDLED:
        raise InputError(f"scikit-learn's tables are {', '.join(BUNDLED)}.")
    for name in ("openml", "gaussian", "columns", "deviation"):
        if not options.get(name, 1) > 0:
            raise InputError(f"its {name} must be positive.")
    if source in ("openml", "gaussian"):
        return source, str(called or f"{source}-{value}")
    return source, str(called or Path(str(value)).stem)


def _release(options: dict[str, Any]) -> tuple[str, str]:
    _only(options, ("table", "generator", "defense", *ROLES, *READING))
    if not options.keys() >= {"train", "holdout", "synthetic"}:
        raise InputError("it needs the paths train, holdout and synthetic.")
    options.setdefault("table", Path(options["train"]).absolute().parent.name)
    options.setdefault("generator", Path(options["synthetic"]).stem.removeprefix("synthetic_"))
    return "given", " ".join(options[k] for k in ("table", "generator", "defense") if k in options)


def _only(options: Mapping[str, Any], allowed: tuple[str, ...]) -> None:
    types: dict[str, Any] = {
        "kinds": dict,
        "ignore": list,
        "mean": int | float,
        "deviation": int | float,
    }
    types |= dict.fromkeys(("openml", "gaussian", "columns", "decimals"), int)
    for name, value in options.items():
        if name not in allowed:
            raise InputError(f"it has no option {name!r}. Its options are {', '.join(allowed)}.")
        if not isinstance(value, types.get(name, str)):
            raise InputError(f"its {name} cannot be {value!r}.")


_NAMERS: dict[str, Namer] = {
    "tables": _table,
    "generators": _generator,
    "releases": _release,
    "defenses": _named,
    "attacks": _named,
}
