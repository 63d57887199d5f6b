"""Which optimiser trains which weights."""

from collections.abc import Iterable
from typing import Any

import torch

from tableleak.generators.backbones import fast_dtype
from tableleak.generators.settings import LanguageSettings

_MOMENTUM, _DECAY = 0.95, 0.01
_QUINTIC = (3.4445, -4.7750, 2.0315)  # five rounds of it take every singular value close to 1


def optimizers(weights: dict[str, torch.Tensor], settings: LanguageSettings) -> list[Any]:
    """AdamW, as in the papers; but a new model's layers learn redrawn rows far sooner by Muon."""
    if settings.backbone or settings.plain or settings.epsilon:
        return [torch.optim.AdamW(weights.values(), fused=True)]
    inner = {name: w for name, w in weights.items() if w.ndim == 2 and ".h." in name}
    others = [weight for name, weight in weights.items() if name not in inner]
    return [torch.optim.AdamW(others, fused=True), Muon(inner.values())]


class Muon(torch.optim.Optimizer):
    """Momentum, made orthogonal and scaled to the size of AdamW's steps.

    PyTorch's own always computes in bfloat16, which crawls on a processor that lacks it.
    """

    def __init__(self, matrices: Iterable[torch.Tensor]) -> None:
        super().__init__(matrices, {"lr": 1e-3})

    @torch.no_grad()
    def step(self, closure: Any = None) -> Any:
        [group], (a, b, c) = self.param_groups, _QUINTIC
        for weight in group["params"]:
            average = self.state[weight].setdefault("momentum", torch.zeros_like(weight))
            average.lerp_(weight.grad, 1 - _MOMENTUM)
            ahead = weight.grad.lerp(average, _MOMENTUM)
            update = (ahead / ahead.norm().clamp(min=1e-7)).to(fast_dtype(weight.device))
            tall = weight.shape[0] > weight.shape[1]
            update = update.T if tall else update
            for _ in range(5):
                gram = update @ update.T
                update = update.addmm(gram.addmm(gram, gram, beta=b, alpha=c), update, beta=a)
            size = 0.2 * max(weight.shape) ** 0.5 * group["lr"]
            weight.mul_(1 - group["lr"] * _DECAY).sub_(update.T if tall else update, alpha=size)
