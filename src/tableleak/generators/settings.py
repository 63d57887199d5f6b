"""The options of the language-model generators, with their defaults and the papers' presets."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, fields
from typing import Any

from tableleak.errors import InputError


@dataclass(frozen=True, kw_only=True)
class Settings:
    backbone: str | None = None
    """A pretrained causal model, by its name on the hub or its folder."""
    layers: int = 3
    width: int = 128
    heads: int = 4
    lora: int | None = None
    """The rank of LoRA adapters, which are then trained in place of the backbone's weights."""
    plain: bool = False
    """Train on the rows as they are. The model can then memorise them."""
    epochs: int | None = None
    """Train for exactly so long, on all rows. Without it, a validation split stops training."""
    max_epochs: int = 200
    patience: int | None = None
    """The epochs to wait for a better validation loss; by default, some hundred steps' worth."""
    batch_size: int = 32
    learning_rate: float = 2e-3
    max_decimals: int | None = None
    epsilon: float | None = None
    """Train with differential privacy, on this budget."""
    delta: float | None = None
    clip: float = 1.0
    tendency: float = 1.0
    temperature: float = 1.0
    top_k: int | None = None

    def __post_init__(self) -> None:
        faults = []
        for field in fields(self):
            value, kind = getattr(self, field.name), field.type
            if value is None and isinstance(None, kind):  # type: ignore[arg-type]
                continue
            if field.name in ("backbone", "plain"):
                if not isinstance(value, kind):  # type: ignore[arg-type]
                    faults.append(f"The option {field.name} has the wrong type.")
            elif kind in (int, int | None):
                least = int(field.name != "max_decimals")
                if type(value) is not int or value < least:
                    faults.append(f"The option {field.name} takes a whole number from {least} up.")
            elif not isinstance(value, int | float) or not 0 < value < math.inf:
                faults.append(f"The option {field.name} takes a number above 0.")
        if faults:
            raise InputError(*faults)
        rules = {
            "The width must be a multiple of the number of heads.": self.width % self.heads,
            "LoRA adapts a pretrained model. Name one with --backbone.": self.lora
            and not self.backbone,
            "Delta belongs to private training. Give --epsilon too.": self.delta
            and not self.epsilon,
            "Delta must be under 1.": self.delta and self.delta >= 1,
        }
        if faults := [fault for fault, broken in rules.items() if broken]:
            raise InputError(*faults)


_DISTILGPT2 = "distilbert/distilgpt2"
# Noise is added to every weight, so a private model learns more if it has few.
_PRIVATE = {"layers": 1, "width": 32, "heads": 2, "epochs": 40, "learning_rate": 0.01}
# Tables 3 and 4 of "When Tables Leak", and the two libraries' defaults where those are silent.
PRESETS: dict[str, dict[str, dict[str, Any]]] = {
    "digits": {
        "realtabformer": {
            "layers": 6,
            "width": 768,
            "heads": 12,
            "max_epochs": 1000,
            "patience": 5,
            # Its batches of 8 are accumulated four times.
            "batch_size": 32,
            "learning_rate": 5e-5,
            "max_decimals": 4,
            "top_k": 50,
        }
    },
    "text": {
        "great": {
            "backbone": _DISTILGPT2,
            "epochs": 100,
            "batch_size": 8,
            "learning_rate": 5e-5,
            "temperature": 0.7,
            "top_k": 50,
        }
    },
}


def resolve(generator: str, preset: str | None, options: Mapping[str, Any]) -> Settings:
    """Options outrank the preset, which outranks the defaults. None leaves an option unset."""
    known = [field.name for field in fields(Settings)]
    if unknown := [name for name in options if name not in known]:
        raise InputError(
            f"The {generator} generator has no option {unknown[0]}. It has {', '.join(known)}."
        )
    if preset is not None and preset not in PRESETS[generator]:
        raise InputError(f"The {generator} generator's preset is {', '.join(PRESETS[generator])}.")
    given = {name: value for name, value in options.items() if value is not None}
    chosen = (PRESETS[generator][preset] if preset else {}) | given
    if generator == "text":
        chosen.setdefault("backbone", _DISTILGPT2)
    if chosen.get("epsilon"):
        chosen = ({"epochs": 10} if chosen.get("backbone") else _PRIVATE) | chosen
        chosen.setdefault("batch_size", 128)
    if chosen.get("backbone"):
        chosen = {"learning_rate": 1e-3 if chosen.get("lora") else 1e-4, "batch_size": 8} | chosen
    return Settings(**chosen)
