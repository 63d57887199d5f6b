"""A small variational autoencoder, as an encoding of rows."""

import math
from collections.abc import Callable

import torch
from torch import Tensor

from tableleak.arrays import Floats

_HIDDEN, _BATCH, _STEPS, _RATE = 64, 128, 500, 0.005
_BETA = 0.01  # as in TabSyn, a light prior: the code is for reconstruction, not for sampling


def fit_encoder(rows: Floats, width: int, seed: int) -> Callable[[Floats], Floats]:
    """Train on `rows`, and return the function from rows to their latent means."""
    rng, data = torch.Generator().manual_seed(seed), torch.tensor(rows, dtype=torch.float32)
    encoder, decoder = _start(data.shape[1], 2 * width, rng), _start(width, data.shape[1], rng)
    optimizer = torch.optim.Adam([*encoder, *decoder], _RATE)
    for _ in range(_STEPS):
        batch = data[torch.randint(len(data), (_BATCH,), generator=rng)]
        mean, log_variance = _apply(encoder, batch).chunk(2, dim=1)
        code = mean + (log_variance / 2).exp() * torch.randn(mean.shape, generator=rng)
        error = (_apply(decoder, code) - batch).square().sum()
        divergence = (mean.square() + log_variance.exp() - log_variance - 1).sum() / 2
        optimizer.zero_grad()
        torch.autograd.backward((error + _BETA * divergence) / _BATCH)
        optimizer.step()

    def encode(part: Floats) -> Floats:
        means = _apply(encoder, torch.tensor(part, dtype=torch.float32))[:, :width]
        return means.detach().double().numpy()

    return encode


def _start(into: int, out: int, rng: torch.Generator) -> list[Tensor]:
    """Weights from a private random state; torch's own layers would draw on the process's."""
    first = torch.randn(into, _HIDDEN, generator=rng) / math.sqrt(into)
    second = torch.randn(_HIDDEN, out, generator=rng) / _HIDDEN
    return [w.requires_grad_() for w in (first, torch.zeros(_HIDDEN), second, torch.zeros(out))]


def _apply(weights: list[Tensor], rows: Tensor) -> Tensor:
    first, bias, second, offset = weights
    return torch.nn.functional.silu(rows @ first + bias) @ second + offset
