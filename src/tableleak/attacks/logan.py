"""LOGAN: a neural network that tells the release from the reference."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np
from scipy.special import expit
from threadpoolctl import threadpool_limits

from tableleak.arrays import Floats
from tableleak.attacks.encodings import mixed, one_hot_encoder
from tableleak.attacks.evidence import Evidence

_BATCH = 128  # rows of each table in a step
_PASSES, _MOST_STEPS = 25, 4_000
_MOST_ENCODED = 4e6  # cells that are expanded once; more are expanded batch by batch


@dataclass(frozen=True)
class Logan:
    """The logit of a neural discriminator with one hidden layer, trained with Adam.

    It takes `steps` steps on balanced batches, or more for a large release, which it sees in full.
    """

    hidden: int = 128
    steps: int = 400
    name: str = "logan"
    summary: ClassVar[str] = "neural discriminator"
    needs_reference: ClassVar[bool] = True

    def score(self, evidence: Evidence) -> Floats:
        with threadpool_limits(1, "blas"):  # on matrices this small, threads only wait
            return self._discriminate(evidence)

    def _discriminate(self, evidence: Evidence) -> Floats:
        candidates, synthetic, reference = mixed(evidence)
        rng, encode = np.random.default_rng(evidence.seed), one_hot_encoder(evidence)
        width = encode(candidates[:1]).shape[1]
        # The parameters are views of one array, so that Adam updates them all at once.
        weights = rng.normal(0, (width + 1) ** -0.5, (width + 3, self.hidden)).astype(np.float32)
        weights[-2:] *= 0.1
        inner, bias, outer, offset = weights[:width], weights[-3], weights[-2], weights[-1, :1]
        gradient, first, second = np.zeros((3, *weights.shape), np.float32)

        def forward(x: Floats) -> tuple[Floats, Floats]:
            hidden = x @ inner
            hidden += bias
            np.maximum(hidden, 0, out=hidden)
            return hidden, hidden @ outer + offset

        one_pass = -(-len(synthetic) // _BATCH)
        steps = max(self.steps, one_pass, min(_PASSES * one_pass, _MOST_STEPS))
        ones, zeros = (
            np.resize(rng.permutation(len(rows)), (steps, _BATCH))
            for rows in (synthetic, reference)
        )
        labels = np.repeat(np.array([1, 0], np.float32), _BATCH)
        both, batches = np.vstack([synthetic, reference]), np.hstack([ones, zeros + len(synthetic)])
        encoded = encode(both) if len(both) * width <= _MOST_ENCODED else None
        for step, batch in enumerate(batches):
            x = encode(both[batch]) if encoded is None else encoded[batch]
            hidden, logits = forward(x)
            error = (expit(logits) - labels) / len(labels)
            active = (hidden > 0).astype(np.float32)
            gradient[:width] = (x.T * error) @ active * outer
            gradient[-3], gradient[-2] = error @ active * outer, error @ hidden
            gradient[-1, 0] = error.sum()
            first += 0.1 * (gradient - first)
            second += 0.01 * (gradient * gradient + 1e-20 - second)
            rate = 0.01 * (1 - step / steps) * (1 - 0.99 ** (step + 1)) ** 0.5
            weights -= rate / (1 - 0.9 ** (step + 1)) * first / (np.sqrt(second) + 1e-8)
        blocks = np.array_split(candidates, 1 + len(candidates) // 8192)
        return np.concatenate([forward(encode(block))[1] for block in blocks], dtype=np.float64)
