"""From a grid's entries to attacks, defenses and generators, with their options checked."""

import dataclasses
from collections.abc import Callable, Mapping
from importlib.util import find_spec
from pathlib import Path
from types import NoneType
from typing import Any

import numpy as np
import pandas as pd

from tableleak.attacks import Attack, choose
from tableleak.attacks.ablations import ENCODINGS, ON_FLOWS
from tableleak.defenses.digits import flip_digits
from tableleak.defenses.redraw import NEIGHBOURS, Redrawer
from tableleak.errors import InputError
from tableleak.experiments.grid import Choice, Grid
from tableleak.experiments.overfit import Overfit
from tableleak.experiments.plan import TLP
from tableleak.generators import GENERATORS, Generator, make_generator
from tableleak.schema import Table, load_table

Defense = Callable[[Table, np.random.Generator], pd.DataFrame]

_DEFENSES: dict[str, dict[str, Any]] = {
    "none": {},
    TLP: {"tendency": 1.0},
    "digits": {"p_min": 0.0, "p_max": 0.3, "rule": "random"},
    "redraw": {"neighbours": NEIGHBOURS, "blur": 0.0},
}


def check_parts(grid: Grid) -> None:
    """Make every part once, so that a slip shows before hours of training and not after."""
    frame = pd.DataFrame({"x": np.arange(20) / 8})
    faults = []
    checks: list[tuple[list[Choice], Callable[[Choice], object]]] = [
        (grid.attacks, build_attack),
        (grid.defenses, lambda c: build_defense(c)(load_table(frame), np.random.default_rng(0))),
        (grid.generators, lambda choice: build_generator(choice, grid.folder)),
    ]
    for choices, build in checks:
        for choice in choices:
            try:
                build(choice)
            except (InputError, TypeError) as error:
                faults.append(f"In the grid's {choice.label!r}: {error}")
    if faults:
        raise InputError(*faults)


def build_attack(choice: Choice) -> Attack:
    options = dict(choice.options)
    attack: Any = choose([choice.name])[0]
    surrogate = options.pop("surrogate", "kde")
    if surrogate != "kde":
        if surrogate != "bnaf" or attack.name not in ON_FLOWS:
            raise InputError(f"The surrogate is kde or, for {' and '.join(ON_FLOWS)}, bnaf.")
        attack = ON_FLOWS[attack.name]
    if (surrogate == "bnaf" or options.get("encoding") == "vae") and not find_spec("torch"):
        raise InputError('This needs torch. In a clone of tableleak, run: pip install ".[llm]"')
    defaults = {f.name: getattr(attack, f.name) for f in dataclasses.fields(attack)}
    del defaults["name"]
    if "encoding" in defaults and "encoding" in options:
        if options["encoding"] not in tuple(ENCODINGS):
            raise InputError(f"The encodings are {', '.join(ENCODINGS)}.")
        options["encoding"] = ENCODINGS[options["encoding"]]
    _check_options(options, defaults)
    if not all(value > 0 for value in options.values() if type(value) in (int, float)):
        raise InputError("An attack's numbers must be positive.")
    built: Attack = dataclasses.replace(attack, **options)
    return built


def build_defense(choice: Choice) -> Defense:
    """What the defense does to a finished release. TLP has acted before, and does nothing here."""
    if choice.name not in _DEFENSES:
        raise InputError(f"There is no such defense. Choose from {', '.join(_DEFENSES)}.")
    _check_options(choice.options, _DEFENSES[choice.name])
    options = {**_DEFENSES[choice.name], **choice.options}
    if choice.name == TLP and not choice.options.get("tendency", 0) > 0:
        raise InputError("TLP needs a positive tendency.")
    if choice.name == "digits":
        return lambda table, rng: flip_digits(table, rng=rng, **options)
    if choice.name == "redraw":
        return lambda table, rng: Redrawer(table, rng=rng, **options).draw(rng)
    return lambda table, rng: table.frame


def build_generator(choice: Choice, folder: Path) -> Generator:
    options = dict(choice.options)
    if choice.name == "overfit":
        _check_options(options, vars(Overfit()))
        return Overfit(**options)
    if choice.name not in GENERATORS:
        names = ", ".join([*GENERATORS, "overfit"])
        raise InputError(f"There is no such generator. Choose from {names}, or give a script.")
    if choice.name == "command":
        options["folder"] = folder / options.get("folder", "")
    return make_generator(choice.name, **options)


def _check_options(options: Mapping[str, Any], defaults: Mapping[str, Any]) -> None:
    for name, value in options.items():
        if name not in defaults:
            raise InputError(f"{name} is no option. It has: {', '.join(defaults) or 'none'}.")
        wanted = type(defaults[name])
        if wanted not in (type(value), NoneType) and (wanted, type(value)) != (float, int):
            raise InputError(f"{name} must be of type {wanted.__name__}.")
