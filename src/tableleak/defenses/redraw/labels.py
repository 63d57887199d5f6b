"""A column of labels or free text as codes that can be drawn, and back."""

from collections.abc import Callable

import numpy as np
import pandas as pd

from tableleak.arrays import Bools, Floats, Ints
from tableleak.defenses.redraw.identifiers import Lookalikes
from tableleak.spelling.cells import is_filler

_AXES = 12  # a column with more labels is placed by random directions, not one-hot
_BALANCED = 20  # the exact counts of more labels than this would tell who is in the table
_ROUNDS = 4
_WEIGHT = 1.4  # two labels are as far apart as two standard deviations of a number


class Labels:
    """A column's common labels, as codes. Blanks and rare labels are -1, and are never drawn.

    A label is common if `common` of the rows `pool` hold it. Where most cells are rare, as in free
    text or ticket numbers, it takes more than that, and the rare ones share the code `made_up`.
    """

    def __init__(self, column: pd.Series, pool: Ints, common: int, is_text: bool) -> None:
        codes, distinct = pd.factorize(column)
        counts = np.bincount(codes[pool] + 1, minlength=len(distinct) + 1)[1:]
        is_open = is_text or counts[counts < common].sum() > counts.sum() / 2
        kept = counts >= (max(20, common, len(pool) / 50) if is_open else common)
        if is_text:  # however many rows a person has, their name is no common label
            kept &= is_filler(counts)
        self.names = np.array([*distinct[kept], None, None], dtype=object)
        self.made_up, self.rare = int(kept.sum()), int((~kept).sum())
        self.keys = np.append(np.where(kept, np.cumsum(kept) - 1, -1), -1)[codes]
        self.codes, self.maker = self.keys, None
        if is_open and not kept.all():
            self.codes = np.where((self.keys < 0) & (codes >= 0), self.made_up, self.keys)
            self.maker = Lookalikes(pd.Series(distinct), unique=not is_text)

    def axes(self, rng: np.random.Generator) -> Floats:
        """A point for each code, all about equally far apart, and last the origin, for -1."""
        count = int(self.codes.max()) + 1
        axes = np.eye(count) if count <= _AXES else rng.standard_normal((count, _AXES))
        axes *= _WEIGHT / np.linalg.norm(axes, axis=1, keepdims=True)
        return np.vstack([axes, np.zeros((1, axes.shape[1]))]).astype(np.float32)

    def balance(
        self, drawn: Ints, filled: Bools, again: Callable[[Ints], Ints], rng: np.random.Generator
    ) -> Ints:
        """Bring the counts of the labels in the `filled` rows back to the column's own.

        Rows with a label too many are drawn `again`, and switch if they draw one that is short.
        """
        own = self.codes[self.codes >= 0]
        if not len(own):
            return drawn
        drawn = np.where(drawn < 0, rng.choice(own, len(drawn)), drawn)  # the group had no label
        wanted = np.rint(np.bincount(own) * filled.sum() / len(own)).astype(np.int64)
        for _ in range(_ROUNDS if len(wanted) <= _BALANCED else 0):
            excess = np.bincount(drawn[filled], minlength=len(wanted)) - wanted
            if excess.max() <= 0 or excess.min() >= 0:
                break
            rows = rng.permutation(np.flatnonzero(filled & (excess[drawn] > 0)))
            rows = rows[: 20 * excess.clip(0).sum() + 100]
            second = again(rows)
            for row, label in zip(rows.tolist(), second.tolist(), strict=True):
                if label >= 0 and excess[label] < 0 < excess[drawn[row]]:
                    excess[drawn[row]] -= 1
                    excess[label] += 1
                    drawn[row] = label
        return drawn

    def typed(self, codes: Ints, rng: np.random.Generator) -> pd.Series:
        cells = self.names[codes]
        if self.maker:
            cells[codes == self.made_up] = self.maker.make(int((codes == self.made_up).sum()), rng)
        return pd.Series(cells, dtype="str")
