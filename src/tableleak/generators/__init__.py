"""Generators of synthetic tables: fit one on real rows, then sample from it.

Importing this package needs no extra. A generator's own libraries load when it is made.
"""

import importlib
import inspect
from types import ModuleType
from typing import TYPE_CHECKING, Any, cast

from tableleak.errors import InputError
from tableleak.generators.protocol import Generator, IncompleteError
from tableleak.io.files import FilePath

if TYPE_CHECKING:
    from tableleak.generators.language import LanguageGenerator

__all__ = ["GENERATORS", "Generator", "IncompleteError", "load_generator", "make_generator"]

GENERATORS = {
    "digits": "language.DigitsGenerator",
    "text": "language.TextGenerator",
    "redraw": "redrawn.RedrawGenerator",
    "in-context": "in_context.InContextGenerator",
    "tabpfn": "tabpfn.TabPFNGenerator",
    "command": "command.CommandGenerator",
}
_LLM_EXTRA = {"httpx2", "opacus", "peft", "safetensors", "torch", "tokenizers", "transformers"}


def make_generator(name: str = "digits", /, **options: Any) -> Generator:
    """Make an unfitted generator by name, as in `make_generator("digits", epochs=40)`."""
    if name not in GENERATORS:
        raise InputError(f"There is no generator {name!r}. Choose from {', '.join(GENERATORS)}.")
    module, _, attribute = GENERATORS[name].partition(".")
    factory = getattr(_import(module), attribute)
    try:
        inspect.signature(factory).bind(**options)
    except TypeError as error:
        known = ", ".join(inspect.signature(factory).parameters)
        raise InputError(f"The {name} generator: {error}. Its options are {known}.") from None
    return cast(Generator, factory(**options))


def is_ours(generator: object) -> bool:
    """Tell whether a generator is one of this package's, which take seeds of any length."""
    return any(
        own.__module__.startswith(f"{__name__}.")
        for own in type(generator).__mro__[:-1]
        if own is not Generator
    )


def load_generator(path: FilePath, **options: Any) -> "LanguageGenerator":
    """Open a saved `digits` or `text` model, with another `device`, `tendency` or `temperature`."""
    return cast("LanguageGenerator", _import("language").LanguageGenerator.load(path, **options))


def _import(module: str) -> ModuleType:
    try:
        return importlib.import_module(f"{__name__}.{module}")
    except ModuleNotFoundError as error:
        if error.name not in _LLM_EXTRA:
            raise
        raise InputError(
            f'Generating needs {error.name}. In a clone of tableleak, run: pip install ".[llm]"'
        ) from None
