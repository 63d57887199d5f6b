"""The training loop, for every codec and backbone, with or without differential privacy."""

import math
import time
from collections.abc import Callable, Iterator
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import torch

from tableleak.arrays import Ints
from tableleak.errors import InputError
from tableleak.generators import storage
from tableleak.generators.backbones import Model, fast_dtype
from tableleak.generators.codec import UNSCORED, Codec, Encoded
from tableleak.generators.digits import DigitsCodec
from tableleak.generators.optimizers import optimizers
from tableleak.generators.settings import LanguageSettings
from tableleak.progress import announce

_WARM_UP_STEPS = 20
_COOLING = 0.3  # the learning rate falls to zero over this last share of the epochs
# By `plain`. Redrawn rows are slow to overfit, and waiting longer for them pays in utility.
_PATIENCE_STEPS = {True: 150, False: 400}
_PROGRESS = 0.002  # a validation loss that falls by less than this share has stalled
_CLEARLY_WORSE = 1.05
_CHECKPOINT_SECONDS = 60
_TOKENS_AT_ONCE = {"cpu": 2_048, "cuda": 8_192}


@dataclass(frozen=True)
class Checkpoint:
    path: Path
    fingerprint: str
    """Of the rows and the options, so that only the same run resumes."""
    facts: dict[str, Any] = field(default_factory=dict)
    """What else the run needs to go on."""

    def read(self) -> tuple[dict[str, Any], dict[str, torch.Tensor]] | None:
        if not self.path.exists():
            return None
        facts, tensors = storage.read(self.path, "checkpoint")
        if facts["fingerprint"] != self.fingerprint:
            raise InputError(
                f"{self.path} holds a run on other rows or with other options. "
                "Repeat that command to resume it, or delete the file."
            )
        return facts, tensors


@dataclass
class State:
    """How far a run has come. With the weights and the optimiser's moments, it is a checkpoint."""

    entropy: int
    """All chance follows from this and the step, so that a resumed run equals an unbroken one."""
    end: int
    cool_from: float
    epoch: int = 0
    step: int = 0
    best_loss: float = math.inf
    progress_loss: float = math.inf
    progress_epoch: int = 0


class Trainer:
    """Trains on a fresh `draw` of `rows` rows each epoch.

    With `validation` rows, the learning rate holds until their loss stalls and then cools, and the
    weights with the lowest loss are kept.
    """

    def __init__(
        self,
        model: Model,
        codec: Codec,
        settings: LanguageSettings,
        draw: Callable[[np.random.Generator], pd.DataFrame],
        rows: int,
        entropy: int,
        validation: pd.DataFrame | None = None,
    ) -> None:
        self.model, self.codec, self.settings, self.draw = model, codec, settings, draw
        self.device: torch.device = model.device
        self.bias = None if codec.bias is None else codec.bias.to(self.device)
        self.weights = {n: p for n, p in model.named_parameters() if p.requires_grad}
        self.optimizers = optimizers(self.weights, settings)
        self.steps = math.ceil(rows / settings.batch_size)
        end = settings.epochs or settings.max_epochs
        self.state = State(entropy, end, (1 - _COOLING) * end)
        self.best: dict[str, torch.Tensor] = {}
        self._last: tuple[pd.DataFrame, Encoded] | None = None
        self.validation = None
        if validation is not None:
            self.validation = codec.encode(validation, self._rng(0))
            if not len(self.validation.inputs):  # the schema holds none of them
                self.validation = codec.encode(draw(self._rng(0)), self._rng(0))

    def _rng(self, *key: int) -> np.random.Generator:
        return np.random.default_rng(np.random.SeedSequence(self.state.entropy, spawn_key=key))

    def run(self, stage: str, checkpoint: Checkpoint | None = None) -> None:
        state, saved = self.state, time.monotonic()
        while state.epoch < state.end:
            rng = self._rng(1, state.epoch)
            rows = self._encode(self.draw(rng), rng)
            self.model.train()
            for batch in self.batches(len(rows.inputs), rng)[state.step :]:
                torch.manual_seed(self._rng(2, state.epoch, state.step).integers(2**63))
                for optimizer in self.optimizers:
                    optimizer.param_groups[0]["lr"] = self._learning_rate()
                self.step(rows, batch)
                state.step += 1
                if checkpoint and time.monotonic() - saved > _CHECKPOINT_SECONDS:
                    saved = self._save(checkpoint)
                done = (state.epoch + state.step / self.steps) / state.end
                known = not self.validation or state.epoch >= state.cool_from
                announce(f"{stage}, epoch {state.epoch + 1}", done if known else None)
            state.epoch, state.step = state.epoch + 1, 0
            if not all(weight.isfinite().all() for weight in self.weights.values()):
                raise InputError("Training diverged. Choose a lower learning rate.")
            if self.validation:
                self._validate(self.validation)
            if checkpoint:
                saved = self._save(checkpoint)
        self._restore(self.best)

    def _encode(self, cells: pd.DataFrame, rng: np.random.Generator) -> Encoded:
        """Return the cells as tokens. Digits are spelled one way, so the same cells are kept."""
        if not (self._last and self._last[0] is cells and isinstance(self.codec, DigitsCodec)):
            self._last = cells, self.codec.encode(cells, rng)
        return self._last[1]

    def _learning_rate(self) -> float:
        state = self.state
        step = state.epoch * self.steps + state.step
        warm = (step + 1) / min(_WARM_UP_STEPS, state.end * self.steps / 10)
        cool = (state.end - step / self.steps) / (state.end - state.cool_from)
        return self.settings.learning_rate * min(1, warm, cool)

    def batches(self, rows: int, rng: np.random.Generator) -> list[Ints]:
        return np.array_split(rng.permutation(rows), min(self.steps, max(1, rows)))

    def step(self, rows: Encoded, batch: Ints) -> None:
        scored = (rows.targets[batch] != UNSCORED).sum()
        for losses in self.losses(rows, batch):
            torch.autograd.backward(losses.sum() / scored)
        torch.nn.utils.clip_grad_norm_(self.weights.values(), 1.0)
        for optimizer in self.optimizers:
            optimizer.step()
            optimizer.zero_grad()

    def losses(self, rows: Encoded, batch: Ints, most: int | None = None) -> Iterator[torch.Tensor]:
        """Each row's loss, for as many rows at a time as fit in memory."""
        size = max(
            1, min(most or len(batch), _TOKENS_AT_ONCE[self.device.type] // rows.inputs.shape[1])
        )
        fast = fast_dtype(self.device) == torch.bfloat16
        for part in np.array_split(batch, math.ceil(len(batch) / size)) if len(batch) else ():
            length = int((rows.targets[part] != UNSCORED).any(0).nonzero().max()) + 1
            inputs, targets = (x[part, :length].to(self.device) for x in rows)  # (rows, length)
            # Opacus needs every input of a layer to have the rows as its first axis.
            positions = torch.arange(length, device=self.device).expand_as(inputs)
            with torch.autocast(self.device.type, torch.bfloat16, enabled=fast):
                logits = self.model(inputs, position_ids=positions, use_cache=False).logits
            logits = logits.float() if self.bias is None else logits + self.bias
            losses = torch.nn.functional.cross_entropy(
                logits.flatten(0, 1), targets.flatten(), ignore_index=UNSCORED, reduction="none"
            )
            yield losses.view_as(targets).sum(1)

    @torch.no_grad()
    def _loss(self, rows: Encoded) -> float:
        self.model.eval()
        count = len(rows.inputs)
        return sum(float(losses.sum()) for losses in self.losses(rows, np.arange(count))) / count

    def _validate(self, rows: Encoded) -> None:
        state, loss = self.state, self._loss(rows)
        if loss < state.best_loss:
            state.best_loss = loss
            self.best = {
                n: weight.detach().to("cpu", copy=True) for n, weight in self.weights.items()
            }
        if loss < state.progress_loss * (1 - _PROGRESS):
            state.progress_loss, state.progress_epoch = loss, state.epoch
        waiting = math.ceil(_PATIENCE_STEPS[self.settings.plain] / self.steps)
        patience = self.settings.patience or max(2, waiting)
        if state.epoch - state.progress_epoch >= patience and state.epoch < state.cool_from:
            state.cool_from = state.epoch
            state.end = min(state.end, state.epoch + math.ceil(_COOLING * state.epoch))

    def suits(self, tensors: dict[str, torch.Tensor], cells: pd.DataFrame) -> bool:
        """Tell whether a checkpoint's weights read these cells' tokens as they were taught to.

        Weights that learnt other meanings for them do clearly worse than untrained ones.
        """
        stored = {name: tensors.get(f"weights/{name}") for name in self.weights}
        kept = {
            n: x for n, x in stored.items() if x is not None and x.shape == self.weights[n].shape
        }
        if len(kept) < len(stored):
            return False
        rows = self.codec.encode(cells, self._rng(0))
        untrained, before = (
            {n: w.detach().clone() for n, w in self.weights.items()},
            self._loss(rows),
        )
        self._restore(kept)
        after = self._loss(rows)
        self._restore(untrained)
        return after <= _CLEARLY_WORSE * before

    def _restore(self, weights: dict[str, torch.Tensor]) -> None:
        for name, weight in weights.items():
            self.weights[name].data.copy_(weight)

    def _save(self, checkpoint: Checkpoint) -> float:
        groups = {"weights": self.weights, "best": self.best}
        for number, optimizer in enumerate(self.optimizers):
            groups |= {f"{number}:{n}": each for n, each in optimizer.state_dict()["state"].items()}
        tensors = {f"{g}/{name}": x for g, group in groups.items() for name, x in group.items()}
        facts = {"fingerprint": checkpoint.fingerprint, "state": asdict(self.state)}
        facts |= checkpoint.facts
        storage.write(checkpoint.path, "checkpoint", facts, tensors)
        return time.monotonic()

    def resume(self, facts: dict[str, Any], tensors: dict[str, torch.Tensor]) -> None:
        groups: dict[str, dict[str, torch.Tensor]] = {"best": {}}
        for key, tensor in tensors.items():
            group, _, name = key.partition("/")
            groups.setdefault(group, {})[name] = tensor
        self.state, self.best = State(**facts["state"]), groups.pop("best")
        self._restore(groups.pop("weights"))
        for number, optimizer in enumerate(self.optimizers):
            own = {key: group for key, group in groups.items() if key.startswith(f"{number}:")}
            moments = {int(key.partition(":")[2]): group for key, group in own.items()}
            optimizer.load_state_dict(optimizer.state_dict() | {"state": moments})
