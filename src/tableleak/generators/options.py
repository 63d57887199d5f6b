"""Options from a file or a caller, checked against their types."""

from collections.abc import Iterable, Mapping
from typing import Annotated, Any, Literal, get_args, get_type_hints

import msgspec
import numpy as np
from msgspec import Meta

from tableleak.errors import InputError

Count = Annotated[int, Meta(ge=1, description="a whole number from 1 up")]
Whole = Annotated[int, Meta(ge=0, lt=2**32, description="a whole number from 0 up")]
Positive = Annotated[float, Meta(gt=0, lt=1e300, description="a number above 0")]
NonNegative = Annotated[float, Meta(ge=0, lt=1e300, description="a number from 0 up")]
Seconds = Annotated[float, Meta(gt=0, description="a positive number of seconds")]


def one_of(names: Iterable[str]) -> Any:
    """Return the type of an option that takes one of some names."""
    choices = tuple(names)
    return Annotated[Literal[choices], Meta(description=f"one of {', '.join(choices)}")]


def option_faults(options: Mapping[str, Any], shape: type | Mapping[str, Any]) -> list[str]:
    """List the options that `shape`, a class or types by name, does not have or does not allow."""
    types = shape if isinstance(shape, Mapping) else get_type_hints(shape, include_extras=True)
    known, faults = [name for name in types if not name.startswith("_")], []
    for name, value in options.items():
        if name not in known:
            faults.append(f"There is no option {name}. Options: {', '.join(known) or 'none'}.")
            continue
        try:
            msgspec.convert(value.item() if isinstance(value, np.generic) else value, types[name])
        except msgspec.ValidationError as error:
            wanted = _description(types[name])
            told = f"takes {wanted}" if wanted else f"has the wrong type: {str(error).lower()}"
            faults.append(f"The option {name} {told}.")
    return faults


def check_options(options: Mapping[str, Any], shape: type | Mapping[str, Any]) -> None:
    if faults := option_faults(options, shape):
        raise InputError(*faults)


def _description(hint: Any) -> str | None:
    if isinstance(hint, Meta):
        return hint.description
    return next(filter(None, map(_description, reversed(get_args(hint)))), None)
