"""Generating by example: a chat model is shown rows, and asked for more like them."""

import json
import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import pandas as pd

from tableleak.errors import InputError
from tableleak.generators.chat import Chat
from tableleak.generators.examples import ShownExamples
from tableleak.generators.fields import Category, Date, Field, Number
from tableleak.generators.options import Count, NonNegative, Seconds

_TRIES = 5
_LISTED_LABELS = 20
_INSTRUCTIONS = (
    "You invent rows for a table. New rows follow the distribution of each column and the "
    "relations between columns, vary as much as the examples do, and repeat none of them. "
    "You answer with one JSON object and nothing else."
)


@dataclass(kw_only=True, eq=False, repr=False)
class InContextGenerator(ShownExamples):
    """Sends batches of rows to `model` at `endpoint`: redrawn ones, or real ones if `plain`."""

    _stage = "Asking the model"
    endpoint: str | None = None
    model: str | None = None
    batch_size: Count = 32
    temperature: NonNegative = 1.0
    timeout: Seconds = 600.0

    def __post_init__(self) -> None:
        super().__post_init__()
        if not self.endpoint or not self.model:
            raise InputError(
                "In-context generation sends rows to a server, so there is no default one. "
                "Name it with --endpoint, and its model with --model."
            )
        self.chat = Chat(self.endpoint, self.model, self.timeout)

    def _imitate(self, batch: pd.DataFrame, wanted: int) -> Iterator[list[str]]:
        """At least one row like the batch, and `wanted` if five tries give so many."""
        faults: Counter[str] = Counter()
        made, most = 0, wanted
        for _ in range(_TRIES):
            count = min(most, wanted - made)
            prompt = [
                {"role": "system", "content": _INSTRUCTIONS},
                {"role": "user", "content": self._request(batch, count)},
            ]
            text, cut_off = self.chat.ask(prompt, self._shape(), temperature=self.temperature)
            records = list(_records(text))
            if cut_off:
                most = max(1, count // 2)
            if not records:
                faults["the reply was cut off" if cut_off else "the reply held no JSON rows"] += 1
            for record in records:
                cells = [_cell(field, record) for field in self.domain.fields]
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
                "Choose a stronger model or a lower --batch-size."
            )

    def _request(self, batch: pd.DataFrame, count: int) -> str:
        columns = "\n".join(
            f"- {_json(f.name)}: {_summary(f, batch[f.name])}" for f in self.domain.fields
        )
        pattern = ", ".join(f"{_json(name)}: ..." for name in self.domain.names)
        return (
            f"The columns:\n{columns}\n\nExample rows, as CSV:\n"
            + batch.to_csv(index=False, lineterminator="\n")
            + f"\nWrite exactly {count} new rows as JSON, with null for a blank, in this form:\n"
            + f'{{"rows": [{{{pattern}}}, ...]}}'
        )

    def _shape(self) -> dict[str, Any]:
        def record(properties: dict[str, Any]) -> dict[str, Any]:
            closed = {"required": list(properties), "additionalProperties": False}
            return {"type": "object", "properties": properties, **closed}

        cells = {}
        for field in self.domain.fields:
            kind = "number" if isinstance(field, Number) else "string"
            cells[field.name] = {"type": [kind, "null"] if field.blanks else kind}
        return record({"rows": {"type": "array", "items": record(cells)}})


def _json(text: str) -> str:
    return json.dumps(text, ensure_ascii=False)


def _summary(field: Field, cells: pd.Series) -> str:
    filled = cells[cells != ""]
    facts = [f"{1 - len(filled) / len(cells):.0%} blank"] if len(filled) < len(cells) else []
    if filled.empty:
        return facts[0]
    if isinstance(field, Number):
        values = filled.astype(float)
        facts += ["a number" if field.decimals else "a whole number"]
        facts += [f"from {min(filled, key=float)} to {max(filled, key=float)}"]
        facts += [f"mean {values.mean():.4g}", f"standard deviation {values.std(ddof=0):.4g}"]
    elif isinstance(field, Date):
        facts += [f"a date from {filled.min()} to {filled.max()}"]
    elif isinstance(field, Category):
        shares = filled.value_counts(normalize=True).head(_LISTED_LABELS)
        facts += ["one of " + ", ".join(f"{_json(str(x))} ({s:.0%})" for x, s in shares.items())]
    else:
        facts += ["text"]
    return "; ".join(facts)


def _records(text: str) -> Iterator[dict[str, Any]]:
    """The whole, flat JSON objects in a reply, whatever is round them and wherever it ends."""
    # Numbers stay text, so that none loses a digit.
    decoder, end = json.JSONDecoder(parse_float=str, parse_int=str, strict=False), 0
    for brace in re.finditer(r"\{", text):
        if brace.start() >= end:
            try:
                record, after = decoder.raw_decode(text, brace.start())
            except (ValueError, RecursionError):
                continue
            if not any(isinstance(value, list | dict) for value in record.values()):
                end = after
                yield record


def _cell(field: Field, record: dict[str, Any]) -> str | None:
    if field.name not in record:
        return None
    value = record[field.name]
    if isinstance(field, Category) and field.specimens and value and field.code(value) is None:
        return field.labels[-1]
    return field.read("" if value is None else str(value), bounded=False)
