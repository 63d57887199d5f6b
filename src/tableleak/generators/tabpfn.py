"""Generating with TabPFN v2's unsupervised model, as appendix A.1 of "When Tables Leak" does."""

import os
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Annotated, Any

import numpy as np
import pandas as pd
import torch
from msgspec import Meta

from tableleak.errors import InputError
from tableleak.generators.examples import Examples, ShownExamples
from tableleak.generators.fields import Date, Field, Number, Numbered
from tableleak.generators.options import Count, Positive


@dataclass(kw_only=True, eq=False, repr=False)
class TabPFNGenerator(ShownExamples):
    """Shows TabPFN batches of rows, on this computer: redrawn ones, or the real ones if `plain`."""

    batch_size: Annotated[int, Meta(ge=2, description="a whole number from 2 up")] = 200
    temperature: Positive = 1.0
    permutations: Count = 3
    device: str | None = None

    def __post_init__(self) -> None:
        super().__post_init__()
        self.model = _unsupervised_model(self.device or "auto")

    def _sample(self, examples: Examples, rows: int, rng: np.random.Generator) -> pd.DataFrame:
        with torch.random.fork_rng([]):
            torch.manual_seed(rng.integers(2**63))
            return super()._sample(examples, rows, rng)

    def _imitate(self, batch: pd.DataFrame, wanted: int) -> Iterator[Sequence[str]]:
        columns = [_Column(field, batch[field.name]) for field in self.domain.fields]
        given = np.column_stack([feature for column in columns for feature in column.features])
        categorical = np.array([flag for column in columns for flag in column.categorical])
        varies = np.array([pd.Series(feature).nunique() > 1 for feature in given.T])
        made = np.tile(pd.DataFrame(given).bfill().to_numpy()[0], (wanted, 1))
        if varies.any():
            self.model.set_categorical_features(np.flatnonzero(categorical[varies]).tolist())
            self.model.fit(torch.from_numpy(given[:, varies].astype(np.float32)))
            try:
                drawn = self.model.generate_synthetic_data(
                    n_samples=wanted, t=self.temperature, n_permutations=self.permutations
                )
            except (OSError, RuntimeError) as error:
                reason = str(error).strip().partition("\n")[0]
                raise InputError(f"TabPFN v2 could not run: {reason}") from None
            made[:, varies] = drawn.cpu().numpy()
        features = iter(made.T)
        return zip(*(c.cells([next(features) for _ in c.features]) for c in columns), strict=True)


class _Column:
    """A batch's column as TabPFN's features: a label's number, or a size and a mark for blanks."""

    def __init__(self, field: Field, cells: pd.Series) -> None:
        self.field = field
        codes, self.labels = pd.factorize(cells)
        self.features, self.categorical = [codes.astype(float)], [True]
        if isinstance(field, Date) or (isinstance(field, Number) and not field.levels):
            # Measured from the lowest code, since float32 has no room for a large constant part.
            sizes = [field.code(cell) - field.span[0] if cell else np.nan for cell in cells]
            self.features = [np.array(sizes, float), (cells == "").to_numpy(float)]
            self.categorical = [False, True]

    def cells(self, features: list[Any]) -> list[str]:
        if len(features) == 1:
            return list(self.labels[features[0].round().clip(0, len(self.labels) - 1).astype(int)])
        assert isinstance(self.field, Numbered)
        low, high = self.field.span
        return [
            "" if blank > 0.5 else self.field.cell(min(high, low + max(0, round(size))))
            for size, blank in zip(features[0].tolist(), features[1], strict=True)
        ]


def _unsupervised_model(device: str) -> Any:
    # Both are read on import: no usage reports, and never the hosted service.
    os.environ.update(TABPFN_DISABLE_TELEMETRY="1", USE_TABPFN_LOCAL="true")
    try:
        from tabpfn import TabPFNClassifier, TabPFNRegressor
        from tabpfn.constants import ModelVersion
        from tabpfn_extensions.unsupervised import TabPFNUnsupervisedModel
    except ImportError:
        raise InputError(
            'This generator needs TabPFN. In a clone of tableleak, run: pip install ".[tabpfn]"'
        ) from None
    return TabPFNUnsupervisedModel(
        *(
            kind.create_default_for_version(ModelVersion.V2, device=device)
            for kind in (TabPFNClassifier, TabPFNRegressor)
        )
    )
