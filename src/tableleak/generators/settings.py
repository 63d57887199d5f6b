"""The options of the language-model generators, with their defaults and the papers' presets."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Annotated, Any, Literal

from msgspec import Meta

from tableleak.errors import InputError
from tableleak.generators.options import Count, Positive, Whole, check_options

Pretraining = Annotated[Literal["uniform", "redraw"], Meta(description="uniform or redraw")]


@dataclass(frozen=True, kw_only=True)
class LanguageSettings:
    backbone: str | None = None
    """A pretrained causal model, by its name on the hub or its folder."""
    layers: Count = 3
    width: Count = 128
    heads: Count = 4
    lora: Count | None = None
    """The rank of LoRA adapters, which are then trained in place of the backbone's weights."""
    plain: bool = False
    """Train on the rows as they are. The model can then memorise them."""
    epochs: Count | None = None
    """Train for exactly so long, on all rows. Without it, a validation split stops training."""
    max_epochs: Count = 200
    patience: Count | None = None
    """The epochs to wait for a better validation loss; by default, some hundred steps' worth."""
    batch_size: Count = 32
    learning_rate: Positive = 2e-3
    max_decimals: Whole | None = None
    epsilon: Positive | None = None
    """Train with differential privacy, on this budget."""
    delta: Positive | None = None
    pretrain: Pretraining | None = None
    """What a private model learns first. Rows are uniform by default if the schema is public."""
    clip: Positive = 1.0
    tendency: Positive = 1.0
    temperature: Positive = 1.0
    top_k: Count | None = None

    def __post_init__(self) -> None:
        check_options(vars(self), LanguageSettings)
        rules = {
            "The width must be a multiple of the number of heads.": self.width % self.heads,
            "LoRA adapts a pretrained model. Name one with --backbone.": self.lora
            and not self.backbone,
            "Delta belongs to private training. Give --epsilon too.": self.delta
            and not self.epsilon,
            "--pretrain belongs to private training. Give --epsilon too.": self.pretrain
            and not self.epsilon,
            "Delta must be under 1.": self.delta and self.delta >= 1,
        }
        if faults := [fault for fault, broken in rules.items() if broken]:
            raise InputError(*faults)


_DISTILGPT2 = "distilbert/distilgpt2"
# Noise is added to every weight, so a private model learns more if it has few.
_PRIVATE = {"layers": 1, "width": 32, "heads": 2, "epochs": 40, "learning_rate": 0.01}
# The first stage has taught this one, and the second must not undo that with its noise.
_AFTER_REDRAW = {"layers": 2, "width": 48, "heads": 2, "epochs": 10, "learning_rate": 0.001}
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


def resolve(generator: str, preset: str | None, options: Mapping[str, Any]) -> LanguageSettings:
    """Options outrank the preset, which outranks the defaults. None leaves an option unset."""
    given = {name: value for name, value in options.items() if value is not None}
    check_options(given, LanguageSettings)
    if preset is not None and preset not in PRESETS[generator]:
        raise InputError(f"The {generator} generator's preset is {', '.join(PRESETS[generator])}.")
    chosen = (PRESETS[generator][preset] if preset else {}) | given
    if generator == "text":
        chosen.setdefault("backbone", _DISTILGPT2)
    if chosen.get("epsilon"):
        own = _AFTER_REDRAW if chosen.get("pretrain") == "redraw" else _PRIVATE
        chosen = ({"epochs": 10} if chosen.get("backbone") else own) | chosen
        chosen.setdefault("batch_size", 128)
    if chosen.get("backbone"):
        chosen = {"learning_rate": 1e-3 if chosen.get("lora") else 1e-4, "batch_size": 8} | chosen
    return LanguageSettings(**chosen)
