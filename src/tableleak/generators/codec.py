"""What the training loop and the sampler need from a way of writing rows as tokens."""

from collections import Counter
from typing import NamedTuple, Protocol

import numpy as np
import pandas as pd
import torch

UNSCORED = -100


class Encoded(NamedTuple):
    inputs: torch.Tensor
    """(rows, positions): the token before each position."""
    targets: torch.Tensor
    """(rows, positions): the token at each position, or `UNSCORED`."""


class Draft(Protocol):
    """A batch of rows that are being written, a token at a time."""

    tokens: torch.Tensor
    """(rows,): the last token of each row."""
    faults: Counter[str]
    """Why rows were given up, and how many."""

    @property
    def done(self) -> bool: ...

    def options(self, logits: torch.Tensor) -> torch.Tensor:
        """The logits of each row's choices, with minus infinity for those it may not take."""
        ...

    def take(self, choices: torch.Tensor) -> None: ...

    def cells(self) -> pd.DataFrame:
        """The rows that came out whole."""
        ...


class Codec(Protocol):
    length: int
    """The most positions that a row takes."""

    @property
    def bias(self) -> torch.Tensor | None:
        """(positions, vocabulary): added to the logits; minus infinity for a token out of place."""
        ...

    def encode(self, cells: pd.DataFrame, rng: np.random.Generator) -> Encoded:
        """The rows that the schema can hold, as tokens."""
        ...

    def draft(self, rows: int, rng: np.random.Generator) -> Draft: ...
