"""Differentially private training: DP-SGD with Opacus, after a first stage on made-up rows.

Neighbouring tables differ by one added or removed row. The sampling rate, the number of steps and
the noise follow from a declared or a noisy number of rows, and never from the real one.
"""

import math
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from opacus import GradSampleModule
from opacus.accountants import RDPAccountant
from opacus.accountants.analysis.rdp import compute_rdp
from opacus.accountants.utils import get_noise_multiplier
from opacus.grad_sample import register_grad_sampler
from opacus.optimizers import DPOptimizer
from transformers.pytorch_utils import Conv1D

from tableleak.arrays import Ints
from tableleak.errors import InputError
from tableleak.generators.codec import Encoded
from tableleak.generators.sentences import SentenceCodec
from tableleak.generators.settings import LanguageSettings
from tableleak.generators.training import Trainer
from tableleak.privacy import DELTA, Guarantee

_GRADIENT_NUMBERS = {"cpu": 2**23, "cuda": 2**29}  # of per-row gradients, held at once
_REDRAW_SHARE = 0.85  # of epsilon, which is about three quarters of the cost in zCDP
_NOISE_STREAM = 1_000  # apart from the keys of every other random stream of a run
_ORDERS = [1.5, 2.5, 3.5, *range(2, 16), *range(16, 64, 4), 64, 96, 128, 256, 512]
_FILTER_ORDERS = [1.1, 1.25, 1.75, *_ORDERS, 80, 160, 200, 350, 700, 1024]


@dataclass(frozen=True)
class Budget:
    """What a private run spends, by Renyi accounting, and how."""

    epsilon: float
    delta: float
    noise: float
    sample_rate: float
    steps: int
    redraw_rho: float = 0.0
    """What the first stage cost, in zCDP. The epsilon and the delta include it."""


def plan_budget(settings: LanguageSettings, rows: int) -> Budget:
    assert settings.epsilon and settings.epochs
    steps = math.ceil(rows / settings.batch_size)
    rate, steps = 1 / steps, steps * settings.epochs
    if settings.pretrain == "redraw":
        return _budget_after_redraw(settings, rate, steps)
    delta = settings.delta or min(1e-5, 1 / (10 * rows))
    if delta >= 1 / rows:
        raise InputError(
            "A delta of 1 / rows or more allows whole rows to leak. Choose a lower one."
        )
    with warnings.catch_warnings():  # the search passes noise levels that it does not keep
        warnings.filterwarnings("ignore", "Optimal order")
        try:
            noise = get_noise_multiplier(
                target_epsilon=settings.epsilon,
                target_delta=delta,
                sample_rate=rate,
                steps=steps,
                epsilon_tolerance=settings.epsilon / 100,
                alphas=_ORDERS,
            )
        except ValueError:
            raise InputError("No noise reaches so low an epsilon. Choose a higher one.") from None
        accountant = RDPAccountant()
        accountant.history = [(noise, rate, steps)]
        return Budget(float(accountant.get_epsilon(delta, _ORDERS)), delta, noise, rate, steps)


def redraw_guarantee(settings: LanguageSettings) -> Guarantee:
    """Return the part of the budget that a first stage on redrawn rows spends."""
    assert settings.epsilon
    return Guarantee.of(_REDRAW_SHARE * settings.epsilon, settings.delta or DELTA)


def _budget_after_redraw(settings: LanguageSettings, rate: float, steps: int) -> Budget:
    """Return the least noise with which both stages together keep to the budget.

    Renyi divergences add up at each order. The rate and the steps follow from the first stage's
    answers, so the order is settled before, by the budget alone. That makes it a valid filter
    (Feldman and Zrnic, https://arxiv.org/abs/2008.11193).
    """
    assert settings.epsilon
    first, epsilon = redraw_guarantee(settings), settings.epsilon
    orders, delta = np.array(_FILTER_ORDERS, float), first.delta - first.threshold_delta
    allowed = epsilon - np.log1p(-1 / orders) + np.log(delta * orders) / (orders - 1)
    best = int(np.argmax(allowed / orders))
    order, left = _FILTER_ORDERS[best], allowed[best] - first.rho * orders[best]
    if left <= 0:
        raise InputError("No noise reaches so low an epsilon. Choose a higher one.")
    # Sampling only lowers the cost, so the noise that would do for whole batches is enough.
    low, noise = 0.0, math.sqrt(steps * order / (2 * left))
    while noise - low > noise / 1_000:
        middle = (low + noise) / 2
        [cost] = compute_rdp(q=rate, noise_multiplier=middle, steps=steps, orders=[order])
        low, noise = (low, middle) if cost <= left else (middle, noise)
    return Budget(epsilon, first.delta, noise, rate, steps, first.rho)


@register_grad_sampler(Conv1D)  # type: ignore[untyped-decorator]
def _row_gradients(
    layer: Conv1D, inputs: list[torch.Tensor], outputs: torch.Tensor
) -> dict[torch.Tensor, torch.Tensor]:
    """Per-row gradients of GPT-2's linear layer, whose weight is stored transposed."""
    both = {
        layer.weight: inputs[0].to(outputs.dtype).mT @ outputs,
        layer.bias: outputs.sum(1),
    }
    return {weight: rows.float() for weight, rows in both.items() if weight.requires_grad}


class PrivateTrainer(Trainer):
    """Steps on Poisson samples, with each row's gradient clipped and their sum noised."""

    def __init__(self, budget: Budget, *args: Any) -> None:
        super().__init__(*args)
        self.budget = budget
        if isinstance(self.codec, SentenceCodec):
            self.codec.refuses_long_rows = False  # or one row could stop the run
        self.optimizer = DPOptimizer(
            self.optimizers[0],
            noise_multiplier=budget.noise,
            max_grad_norm=self.settings.clip,
            expected_batch_size=None,
            loss_reduction="sum",  # Adam takes no notice of the scale
        )

    @contextmanager
    def hooked(self) -> Iterator[None]:
        """Have the model record per-row gradients, for as long as it trains."""
        try:
            wrapper = GradSampleModule(self.model.train(), loss_reduction="sum")
        except NotImplementedError:
            raise InputError("Opacus cannot train this backbone's layers. Try --lora 8.") from None
        try:
            with warnings.catch_warnings():
                warnings.filterwarnings("ignore", "Full backward hook")
                yield
        finally:
            wrapper.to_standard_module()

    def batches(self, rows: int, rng: np.random.Generator) -> list[Ints]:
        rate = self.budget.sample_rate
        return [np.flatnonzero(rng.random(rows) < rate) for _ in range(self.steps)]

    def step(self, rows: Encoded, batch: Ints) -> None:
        weights = self.weights.values()
        most = max(1, _GRADIENT_NUMBERS[self.device.type] // sum(w.numel() for w in weights))
        for weight in weights:  # an empty sample still takes its step, of noise alone
            weight.summed_grad = torch.zeros_like(weight)
        for losses in self.losses(rows, batch, most):
            torch.autograd.backward(losses.sum())
            self.optimizer.clip_and_accumulate()
            for weight in weights:
                weight.grad_sample = None
        # Opacus would draw from PyTorch's generator, which keeps only 32 bits of a seed: few
        # enough to try them all, and take the noise out.
        rng = self._rng(_NOISE_STREAM, self.state.epoch, self.state.step)
        for weight in weights:
            noise = torch.from_numpy(rng.standard_normal(tuple(weight.shape), np.float32))
            scaled = noise.to(self.device) * (self.budget.noise * self.settings.clip)
            weight.grad = (weight.summed_grad + scaled).to(weight.dtype)
        self.optimizers[0].step()
        self.optimizer.zero_grad(set_to_none=True)
