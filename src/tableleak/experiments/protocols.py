"""The papers' ways of dealing a table's rows, and of choosing the rows that are attacked."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pandas as pd

from tableleak.arrays import Bools, Ints
from tableleak.errors import InputError
from tableleak.experiments.store import key
from tableleak.schema import Kind, Table

PROTOCOLS = {
    "gen-lra": (0.1, 0.1),
    "levatt": (0.2, 0.0),
    "equal": (1 / 3, 1 / 3),
}
"""The shares of a table that go to the holdout and to the reference."""

_FEWEST_ROWS = 5


@dataclass(frozen=True, eq=False, repr=False)
class Sample:
    """The real rows of one run, typed, with the kinds that were judged on the whole table."""

    train: pd.DataFrame
    holdout: pd.DataFrame
    reference: pd.DataFrame | None
    kinds: Mapping[str, Kind]
    target: str

    @cached_property
    def train_key(self) -> str:
        return key(frame_key(self.train), self.kinds)

    @cached_property
    def key(self) -> str:
        return key(self.train_key, frame_key(self.holdout), frame_key(self.reference))

    def seed(self, seed: int, purpose: str) -> int:
        """A seed of its own for each use, so that no two of them replay one random stream."""
        return int(key(self.train_key, seed, purpose)[:7], 16)

    def pool(self, most: int, seed: int) -> tuple[pd.DataFrame, Bools]:
        """As many members as non-members, at most `most` of each, shuffled; and which are which."""
        rng = np.random.default_rng(self.seed(seed, "pool"))
        count = min(most, len(self.train), len(self.holdout))
        drawn = [frame.sample(count, random_state=rng) for frame in (self.train, self.holdout)]
        order = rng.permutation(2 * count)
        return pd.concat(drawn).iloc[order].reset_index(drop=True), order < count

    def lending_reference(self, seed: int) -> "Sample":
        """The same rows, with half of the holdout set aside as a reference."""
        rows = self.holdout.sample(frac=1, random_state=self.seed(seed, "reference"))
        half = len(rows) // 2
        return replace(self, holdout=rows.iloc[half:], reference=rows.iloc[:half])


def deal(table: Table, target: str, protocol: str, size: int | None, seed: int) -> Sample:
    """Split at random. `size` caps the training rows and, under `equal`, the other parts too.

    At one seed, a smaller training table is a part of every larger one.
    """
    order = np.random.default_rng(seed).permutation(len(table))
    held, spare = (int(share * len(table) + 1e-9) for share in PROTOCOLS[protocol])
    holdout, reference, train = np.split(order, [held, held + spare])
    if held < _FEWEST_ROWS:
        raise InputError(f"{len(table)} rows are too few for the {protocol} protocol.")
    if protocol == "equal":
        size = min(size or held, held)
        holdout, reference = holdout[:size], reference[:size]

    def rows(chosen: Ints) -> pd.DataFrame:
        return table.frame.iloc[chosen].reset_index(drop=True)

    kept = rows(reference) if spare else None
    return Sample(rows(train[:size]), rows(holdout), kept, table.kinds, target)


def frame_key(frame: pd.DataFrame | None) -> str:
    return key(None if frame is None else frame.to_csv(index=False, lineterminator="\n"))
