"""Two quick measures of how like the training rows a release is, which every audit can afford."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from tableleak.arrays import Ints
from tableleak.quality import fidelity
from tableleak.quality.pairs import Pair
from tableleak.quality.result import Measure
from tableleak.schema.features import Feature

_ROWS, _COLUMNS = 5_000, 40


def likeness(
    features: Sequence[Feature], train: Ints, synthetic: Ints, holdout: Ints
) -> dict[str, Measure]:
    """Measure the release beside any holdout. All three are stacked rows, in a random order."""
    train, features = train[:_ROWS], features[:: 1 + len(features) // _COLUMNS]

    def pairs(other: Ints) -> list[Pair]:
        rows = np.concatenate([train, other[:_ROWS]])
        cut = (
            replace(
                f, codes=pd.factorize(f.codes[rows])[0], blank=f.blank[rows], values=f.values[rows]
            )
            for f in features
        )
        return [Pair.of(feature, len(train)) for feature in cut] if len(other) else []

    made, real = pairs(synthetic), pairs(holdout)
    measures = (fidelity.jensen_shannon, fidelity.correlation_error) if made else ()
    return {f.__name__: Measure(f(made), f(real) if real else None) for f in measures}
