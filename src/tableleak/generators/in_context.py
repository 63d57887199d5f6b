"""Generating by example: a chat model is shown rows, and asked for more like them."""

import json
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pandas as pd

from tableleak.errors import InputError
from tableleak.generators.chat import Chat
from tableleak.generators.endpoints import Endpoint
from tableleak.generators.examples import Examples, ShownExamples
from tableleak.generators.fields import Category, Field
from tableleak.generators.options import Count, NonNegative, Seconds
from tableleak.generators.prompts import Design, Prompt
from tableleak.generators.replies import Record, answered_rows
from tableleak.io.sources import source_name
from tableleak.schema import Table

_TRIES = 5
_SPARE_TOKENS = 1_024  # of a reply, for reasoning and for whatever else is round its rows
_MOST_SPARE_TOKENS = 16_384


@dataclass(kw_only=True, eq=False, repr=False)
class InContextGenerator(ShownExamples):
    """Sends batches of rows to `model` at `endpoint`: redrawn ones, or real ones if `plain`.

    `key_variable` names the environment variable with the endpoint's key. `max_tokens` limits each
    reply; by default, the limit follows from the rows that are asked for.
    """

    _stage = "Asking the model"
    endpoint: str | None = None
    model: str | None = None
    key_variable: str | None = None
    prompt: Design = "own"
    batch_size: Count = 32
    temperature: NonNegative = 1.0
    max_tokens: Count | None = None
    timeout: Seconds = 600.0

    def __post_init__(self) -> None:
        super().__post_init__()
        if not self.endpoint or not self.model:
            raise InputError(
                "In-context generation sends rows to a server, so there is no default one. "
                "Name it with --endpoint, and its model with --model."
            )
        endpoint = Endpoint(self.endpoint, self.key_variable)
        self.chat = Chat(endpoint, self.model, self.temperature, self.timeout, self.max_tokens)
        self._spare_tokens = _SPARE_TOKENS

    def _study(self, table: Table, seed: int | None) -> Examples:
        examples, name = super()._study(table, seed), source_name(table.source)
        self._prompt = Prompt(self.prompt, examples.domain, name and Path(name).stem)
        return examples

    def _imitate(self, batch: pd.DataFrame, wanted: int) -> Iterator[list[str]]:
        """At least one row like the batch, and `wanted` if five tries give so many."""
        faults: Counter[str] = Counter()
        made, most = 0, wanted
        # A token has at least one byte, so the longest example as JSON bounds a row like it.
        rows = (json.dumps(row, ensure_ascii=False) for row in batch.to_dict("records"))
        row_tokens = max(len(row.encode()) for row in rows)
        shown = {self._cells(row) for row in batch.to_dict("records")}

        def is_new(record: Record) -> bool:
            return None not in (cells := self._cells(record)) and cells not in shown

        for _ in range(_TRIES):
            count = min(most, wanted - made)
            tokens = count * row_tokens + self._spare_tokens
            reply = self.chat.ask(self._prompt.messages(batch, count), self._prompt.shape(), tokens)
            records = answered_rows(reply.text, self.domain.names, reply.is_cut_off, is_new)
            if reply.is_cut_off:
                most = max(1, count // 2)
            if reply.is_cut_off and not records:
                self._spare_tokens = min(4 * self._spare_tokens, _MOST_SPARE_TOKENS)
                faults["the reply was cut off before its first row (see --max-tokens)"] += 1
            elif not records:
                faults[
                    reply.fault or "the reply held no JSON rows that were clearly its answer"
                ] += 1
            for record in records:
                cells = self._cells(record)
                if None in cells:
                    name = self.domain.names[cells.index(None)]
                    faults[f"{name!r} was missing or had a value that it cannot hold"] += 1
                    continue
                yield [cell or "" for cell in cells]
                if (made := made + 1) == wanted:
                    return
        if not made:
            raise InputError(
                f"{_TRIES} tries gave no usable row: most often, {faults.most_common(1)[0][0]}. "
                "Choose another model or a lower --batch-size."
            )

    def _cells(self, record: dict[Any, Any]) -> tuple[str | None, ...]:
        return tuple(_cell(field, record) for field in self.domain.fields)


def _cell(field: Field, record: dict[str, Any]) -> str | None:
    if field.name not in record:
        return None
    value = record[field.name]
    if isinstance(field, Category) and field.specimens and value and field.code(value) is None:
        return field.labels[-1]
    return field.read("" if value is None else str(value), bounded=False)
