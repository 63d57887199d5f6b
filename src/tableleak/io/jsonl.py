"""JSON Lines."""

import io
import json
from pathlib import Path
from typing import Any

import pandas as pd
import pyarrow as pa

from tableleak.errors import InputError
from tableleak.io.limits import check_size
from tableleak.io.origin import Extra, noted
from tableleak.io.values import python_values, to_json


def read_json_lines(text: str, where: str) -> pd.DataFrame:
    def once_each(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
        if len(record := dict(pairs)) < len(pairs):
            raise KeyError
        return record

    check_size(where, rows=text.count("\n"))
    parse = json.JSONDecoder(object_pairs_hook=once_each).decode
    records, keys = [], set[str]()
    for number, line in enumerate(io.StringIO(text, newline=None), start=1):
        if not line.strip():
            continue
        try:
            records.append(record := parse(line))
            keys.update(record.keys())
        except KeyError:
            raise InputError(f"Line {number} of {where} has a key twice. Keep one.") from None
        except (ValueError, AttributeError, RecursionError):
            raise InputError(
                f"Line {number} of {where} is not a JSON object. JSON Lines has one object a line."
            ) from None
        check_size(where, columns=len(keys))
    frame = pd.DataFrame([record for record in records if record], dtype=object)
    return noted(frame, {Extra.EMPTY_ROWS: len(frame) < len(records)})


def write_json_lines(frame: pd.DataFrame, path: Path) -> None:
    names = [str(name) for name in frame.columns]
    with pa.output_stream(str(path), buffer_size=1 << 20) as stream:  # compresses by the ending
        for row in zip(*(python_values(column) for _, column in frame.items()), strict=True):
            stream.write(to_json(dict(zip(names, row, strict=True))) + b"\n")
