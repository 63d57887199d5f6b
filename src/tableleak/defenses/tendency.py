"""The Tendency-based Logit Processor (TLP) of "When Tables Leak", algorithm 2.

It imports nothing of transformers but `LogitsProcessor`, so it serves versions 4 and 5 alike.
"""

import math

import torch
from transformers import LogitsProcessor

from tableleak.errors import InputError


class TendencyLogitsProcessor(LogitsProcessor):
    """Lifts unlikely tokens towards likely ones, so that memorised digits are seldom repeated.

    Each row's finite logits are scaled to [0, 1], raised to the power 1 / `tendency`, and scaled
    back. Their order is kept, logits that are infinite or NaN stay as they are, and a tendency of
    1 changes nothing. It has an effect only where tokens are sampled (`do_sample=True`).
    """

    def __init__(self, tendency: float, epsilon: float = 1e-8) -> None:
        if not (0 < tendency < math.inf and 0 < epsilon < math.inf):
            raise InputError("The tendency and its epsilon must be numbers above 0.")
        self.tendency, self.epsilon = tendency, epsilon

    def __call__(self, input_ids: torch.Tensor, scores: torch.Tensor) -> torch.Tensor:
        if self.tendency == 1:
            return scores
        logits = scores.to(torch.promote_types(scores.dtype, torch.float32))  # (rows, tokens)
        finite = logits.isfinite()
        low = logits.masked_fill(~finite, math.inf).amin(-1, keepdim=True)
        high = logits.masked_fill(~finite, -math.inf).amax(-1, keepdim=True)
        span = high - low + self.epsilon
        curved = low + ((logits - low) / span) ** (1 / self.tendency) * span
        return torch.where(finite, curved.to(scores.dtype), scores)
