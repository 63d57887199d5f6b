"""The generators that train a causal language model: `digits` and `text`."""

import hashlib
import json
import logging
import math
from collections.abc import Mapping
from dataclasses import asdict, replace
from itertools import count
from pathlib import Path
from typing import Any, ClassVar, Self

import msgspec
import numpy as np
import pandas as pd
import torch
from tokenizers import Tokenizer

from tableleak.defenses.notes import Note
from tableleak.errors import InputError
from tableleak.generators import backbones, format_1, storage
from tableleak.generators.codec import Codec
from tableleak.generators.declared import read_schema
from tableleak.generators.digits import DigitsCodec
from tableleak.generators.domain import Domain
from tableleak.generators.examples import Examples, check_request, redrawing, training_table
from tableleak.generators.first_stage import (
    FirstStage,
    declared_table,
    held_cells,
    one_row_each,
    redrawn_stage,
    uniform_stage,
)
from tableleak.generators.sampling import sample_cells
from tableleak.generators.scope import Doubt, Scope
from tableleak.generators.sentences import SentenceCodec
from tableleak.generators.settings import LanguageSettings, resolve
from tableleak.generators.training import Checkpoint, Trainer
from tableleak.io.files import FilePath, writing
from tableleak.progress import announce
from tableleak.redraw.reading import find_people
from tableleak.schema import Reading, Table
from tableleak.seeds import secret_rng

_VALIDATION_SHARE, _MOST_VALIDATION_ROWS = 0.1, 2_000
_FEWEST_ROWS = 10
_TRIAL_ROWS = 200
_SAMPLING_OPTIONS = ("tendency", "temperature", "top_k")


class LanguageGenerator:
    """Takes the options of `LanguageSettings`, a `preset` of them, and these:

    `schema` is a schema file, or a mapping of its shape; a private run on uniform rows needs a
    public one.
    `checkpoint` is a file to which training saves itself, and from which the same run resumes.
    `group` is the column that names a person with several rows.
    """

    name: ClassVar[str]

    def __init__(
        self,
        *,
        preset: str | None = None,
        schema: FilePath | Mapping[str, Any] | None = None,
        checkpoint: FilePath | None = None,
        device: str | None = None,
        reading: Reading | None = None,
        group: str | None = None,
        **options: Any,
    ) -> None:
        if schema is not None:
            reading = replace(reading or Reading(), schema=schema)
        is_public = bool(reading and reading.file.has_public_keys)
        if options.get("epsilon") and not options.get("pretrain") and not is_public:
            options["pretrain"] = "redraw"
        self.settings = resolve(self.name, preset, options)
        self.declared = _declared(self.settings, reading or Reading(), group)
        self.checkpoint, self.reading, self.group = checkpoint, reading, group
        self.device = backbones.choose_device(device)
        self.model: backbones.Model = None
        self.notes: list[Note] = []
        """What a table does not keep of the rows that this very object was fitted on."""
        self.epochs = 0
        """How many epochs the model was trained for."""
        self.budget: dict[str, float] | None = None
        """Where a private run's guarantee holds: its epsilon, delta, and how they were spent."""
        self.scope = Scope()
        """What that guarantee covers, or why there is none."""

    def fit(self, train: object, *, seed: int | None = None) -> Self:
        self.model = None
        with torch.random.fork_rng([self.device] if self.device.type == "cuda" else []):
            if self.settings.epsilon:
                trainer = self._fit_privately(train, seed)
            else:
                trainer = self._fit(train, seed)
        # A frozen backbone may be in bfloat16, which would round away much of what LoRA learnt.
        model = trainer.model.float()
        self.model = (model.merge_and_unload() if self.settings.lora else model).eval()
        self.epochs = trainer.state.epoch
        return self

    def _fit(self, train: object, seed: int | None) -> Trainer:
        table, settings = training_table(train, self.reading, self.group), self.settings
        held_out = 0
        if settings.epochs is None:
            if len(table) < _FEWEST_ROWS:
                raise InputError(f"{len(table)} rows are too few to validate on. Give --epochs.")
            held_out = min(round(_VALIDATION_SHARE * len(table)), _MOST_VALIDATION_ROWS)
        checkpoint, stored, entropy = self._begin(table.frame, seed)
        rng = np.random.default_rng(entropy)
        # A run that may be resumed must get the same noise again, so its secret entropy keys it.
        method = redrawing(settings.plain, entropy if checkpoint else seed)
        rows = Examples(table, rng, method, held_out=held_out, max_decimals=settings.max_decimals)
        model, self.notes = self._build(rows.domain, rng), rows.notes
        validation = rows.held_out if held_out else None
        cells = rows.draw(rng) if settings.plain else None  # plain rows are the same each epoch
        draw = rows.draw if cells is None else lambda _: cells
        trainer = Trainer(model, self.codec, settings, draw, len(rows), entropy, validation)
        domain = msgspec.to_builtins(self.domain)
        if checkpoint and stored:
            if settings.plain or json.dumps(stored[0].get("domain")) == json.dumps(domain):
                trainer.resume(*stored)
            else:
                _resume_on_other_rows(trainer, checkpoint, stored, rows.draw(rng))
        trainer.run("Training", checkpoint and replace(checkpoint, facts={"domain": domain}))
        return trainer

    def _fit_privately(self, train: object, seed: int | None) -> Trainer:
        """Learn from made-up rows first, and then spend the rest of the budget on the real ones."""
        from tableleak.generators.private import PrivateTrainer, plan_budget
        from tableleak.generators.private_rows import private_cells

        settings, table, person = self.settings, None, None
        if self.declared:
            plan_budget(settings, self.declared.rows)  # refuses a bad delta before any reading
            real = private_cells(train, self.declared, self.reading)
        else:
            table = training_table(train, self.reading, self.group)
            real, person = table.frame, find_people(table)[0]
            if table.group and table.group not in table.columns:
                raise InputError(f"People cannot be protected while {table.group!r} is ignored.")
        checkpoint, stored, entropy = self._begin(real, seed)
        rng, facts = np.random.default_rng(entropy), stored[0] if stored else {}
        drawing, choosing = rng.spawn(2)
        if stored:
            domain = msgspec.convert(facts.get("domain") or self.declared, Domain)
            model, people = self._build(domain, rng), facts.get("people", domain.rows)
            self.scope = msgspec.convert(facts.get("scope", {"doubt": "earlier"}), Scope)
        else:
            first = self._first_stage(real, table, drawing, seed is not None)
            domain, people, self.notes = first.domain, first.people, first.notes
            model, own = self._build(domain, rng), int(rng.integers(2**63))
            Trainer(model, self.codec, first.settings, first.draw, first.rows, own).run(first.title)
            doubt: Doubt | None = "read" if self.declared and isinstance(train, Table) else None
            self.scope = Scope(person, self.declared is not None, seed is not None, doubt)
        cells = (
            real if table is None else held_cells(one_row_each(table, choosing), domain, choosing)
        )
        budget = plan_budget(settings, people)
        trainer = PrivateTrainer(
            budget, model, self.codec, settings, lambda _: cells, people, entropy
        )
        if stored:
            trainer.resume(*stored)
        kept = msgspec.to_builtins({"domain": domain, "people": people, "scope": self.scope})
        with trainer.hooked():
            trainer.run("Training", checkpoint and replace(checkpoint, facts=kept))
        self.budget = None if self.scope.doubt else asdict(budget)
        return trainer

    def _first_stage(
        self, real: pd.DataFrame, table: Table | None, rng: np.random.Generator, is_seeded: bool
    ) -> FirstStage:
        from tableleak.generators.private import redraw_guarantee

        settings, declared = self.settings, self.declared
        if declared and settings.pretrain != "redraw":
            return uniform_stage(declared, settings)
        if declared:
            table = declared_table(real, declared, self.reading or Reading())
        assert table is not None
        announce("Redrawing")
        return redrawn_stage(table, declared, redraw_guarantee(settings), settings, rng, is_seeded)

    def _begin(self, rows: pd.DataFrame, seed: int | None) -> tuple[Checkpoint | None, Any, int]:
        """The run's checkpoint, what that holds already, and the run's entropy."""
        entropy = int.from_bytes(secret_rng(seed).bytes(16))
        if self.checkpoint is None:
            return None, None, entropy
        options = {k: v for k, v in asdict(self.settings).items() if k not in _SAMPLING_OPTIONS}
        if options["pretrain"] != "redraw":  # as in the checkpoints from before that option
            del options["pretrain"]
        run = f"({self.name!r}, {options!r}, {format_1.declared_text(self.declared)}, {seed!r})"
        digest = hashlib.sha256(run.encode())
        digest.update(repr(list(rows.dtypes.items())).encode())
        digest.update(pd.util.hash_pandas_object(rows, index=False).to_numpy().tobytes())
        checkpoint = Checkpoint(Path(self.checkpoint), digest.hexdigest())
        stored = checkpoint.read()
        return checkpoint, stored, stored[0]["state"]["entropy"] if stored else entropy

    def _build(self, domain: Domain, rng: np.random.Generator) -> backbones.Model:
        torch.manual_seed(rng.integers(2**63))
        settings, self.domain = self.settings, domain
        if self.name == "text":
            model = backbones.pretrained_model(settings, self.device, None)
            tokenizer = backbones.pretrained_tokenizer(settings.backbone)
            self.codec: Codec = SentenceCodec(domain, tokenizer, backbones.context_length(model))
        else:
            self.codec = codec = DigitsCodec(domain)
            if settings.backbone is None:
                model = backbones.scratch_model(settings, codec.vocabulary, codec.length)
                for tokens in () if settings.plain else codec.scales:
                    backbones.order_tokens(model, tokens)
            else:
                model = backbones.pretrained_model(settings, self.device, codec.vocabulary)
            if codec.length > (context := backbones.context_length(model)):
                raise InputError(
                    f"A row takes {codec.length:,} tokens, and the backbone reads {context:,}. "
                    "Choose one with a longer context, or none: the default model has no limit."
                )
        model.set_attn_implementation(backbones.attention(self.device))
        if settings.lora:
            model = backbones.with_lora(model, settings.lora, new_tokens=self.name == "digits")
        return model.to(self.device)

    def sample(
        self,
        rows: int,
        *,
        seed: int | None = None,
        tendency: float | None = None,
        temperature: float | None = None,
    ) -> pd.DataFrame:
        """Draw `rows` rows. `tendency` and `temperature` outrank the generator's own."""
        self._check_fitted()
        rng = check_request(rows, seed)
        settings = self._settings(tendency, temperature)
        cells = sample_cells(self.model, self.codec, rows, settings, rng)
        return self.domain.release(cells, rng)

    def _settings(
        self, tendency: float | None = None, temperature: float | None = None
    ) -> LanguageSettings:
        given: dict[str, Any] = {"tendency": tendency, "temperature": temperature}
        return replace(self.settings, **{k: v for k, v in given.items() if v is not None})

    def _check_fitted(self) -> None:
        if self.model is None:
            raise InputError("The generator has no model yet. Call fit first.")

    def save(self, path: FilePath) -> None:
        """Write the model to one file, which is as sensitive as the rows it was trained on."""
        self._check_fitted()
        facts = {
            "generator": self.name,
            "settings": asdict(self.settings),
            "domain": msgspec.to_builtins(self.domain),
            "config": json.loads(self.model.config.to_json_string(use_diff=False)),
            "epochs": self.epochs,
            "budget": self.budget,
            "scope": msgspec.to_builtins(self.scope),
        }
        if isinstance(self.codec, SentenceCodec):
            facts["tokenizer"] = self.codec.tokenizer.to_str()
        storage.write(path, "model", facts, _weights(self.model))

    @staticmethod
    def load(
        path: FilePath, *, device: str | None = None, **sampling: float
    ) -> "LanguageGenerator":
        facts, weights = storage.read(path, "model")
        self = (TextGenerator if "tokenizer" in facts else DigitsGenerator)(device=device)
        try:
            stored = facts["domain"] if "domain" in facts else format_1.upgraded(facts["schema"])
            self.domain = msgspec.convert(stored, Domain)
            self.settings = LanguageSettings(**facts["settings"])
            earlier = {"doubt": "earlier" if facts["format"] == "1" else None, "is_seeded": True}
            self.scope = msgspec.convert(facts.get("scope", earlier), Scope)
            self.epochs, self.budget = (
                facts["epochs"],
                None if self.scope.doubt else facts["budget"],
            )
            with torch.random.fork_rng([]):
                model = backbones.model_from_config(facts["config"])
            for name, weight in _weights(model).items():
                weight.data.copy_(weights[name])
        except (KeyError, TypeError, ValueError, RuntimeError):
            raise InputError(f"The model in {path} is damaged.") from None
        self.settings = self._settings(**sampling)
        self.model = model.to(self.device).eval()
        if "tokenizer" in facts:
            tokenizer = Tokenizer.from_str(facts["tokenizer"])
            self.codec = SentenceCodec(self.domain, tokenizer, backbones.context_length(model))
        else:
            self.codec = DigitsCodec(self.domain)
        return self


def _declared(settings: LanguageSettings, reading: Reading, group: str | None) -> Domain | None:
    """Return the public schema of a private run, if it has one."""
    is_uniform = settings.pretrain != "redraw"
    if not settings.epsilon or not (is_uniform or reading.file.has_public_keys):
        return None
    if reading.schema is None:
        raise InputError("Uniform rows are drawn from a public schema. Name one with --schema.")
    if group:
        raise InputError(
            "With a public schema, private training protects rows and not people, so it takes no "
            "--group. To protect people, leave the schema out."
        )
    if is_uniform and reading.file.rules:
        raise InputError("Training on uniform rows keeps no rules. Pass --pretrain redraw.")
    return read_schema(reading.schema)


def _resume_on_other_rows(
    trainer: Trainer, checkpoint: Checkpoint, stored: Any, cells: pd.DataFrame
) -> None:
    """Go on from a run whose rows an earlier redraw made, if its tokens still mean the same."""
    facts, tensors = stored
    if trainer.suits(tensors, cells.head(_TRIAL_ROWS)):
        trainer.resume(facts, tensors)
        # Its losses were taken on other rows.
        trainer.state.best_loss = trainer.state.progress_loss = math.inf
        told = "This run goes on from it, so its table has no privacy guarantee. Audit it."
    else:
        names = (checkpoint.path.with_name(f"{checkpoint.path.name}.{n}") for n in count(1))
        with writing(checkpoint.path):
            aside = checkpoint.path.rename(next(name for name in names if not name.exists()))
        told = (
            f"Its tokens stand for other values now, so training starts again. It is kept as "
            f"{aside}, which is as sensitive as the real rows, for the version that wrote it."
        )
    logging.getLogger("tableleak").warning(
        f"The checkpoint learnt an earlier redraw's rows. {told}"
    )


def _weights(model: backbones.Model) -> dict[str, torch.Tensor]:
    """Each tensor of the model once, though layers may share it."""
    stored = model.state_dict()
    return {n: x for n, x in (*model.named_parameters(), *model.named_buffers()) if n in stored}


class DigitsGenerator(LanguageGenerator):
    """REaLTabFormer's method, on a small model trained from scratch or on any backbone."""

    name = "digits"


class TextGenerator(LanguageGenerator):
    """GReaT's method, on a pretrained backbone."""

    name = "text"
