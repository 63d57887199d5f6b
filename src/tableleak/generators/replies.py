"""The rows that a chat model gives as its answer, without any that it only talks about.

A model that reasons aloud restates its examples, and those may be real rows.
"""

import csv
import io
import json
import re
from collections.abc import Callable, Iterator
from contextlib import suppress
from typing import Any, NamedTuple

Record = dict[str, Any]
CSV_KEY = "synthetic_data"
_TAG = "(?:think|thinking|thought|reasoning|analysis)"
_THOUGHT_START = re.compile(rf"<{_TAG}>|\[{_TAG}\]|<\|channel\|>{_TAG}", re.IGNORECASE)
_THOUGHT_END = re.compile(rf"</{_TAG}>|\[/{_TAG}\]|<\|channel\|>final<\|message\|>", re.IGNORECASE)
_JSON_START = re.compile(r"\s*(```\w*\s*)?[\[{]")
_ROWS_START = re.compile(rf'"(?:rows|{CSV_KEY})"\s*:\s*\[|\[(?=\s*\{{)|"{CSV_KEY}"\s*:\s*(")')
_WRAPPING = re.compile(r"(?:```\w*|[\s{}\],])*+")
_SET_APART = re.compile(r'(?:\A|```\w*)\s*(?:\{\s*"[^"]*"\s*:\s*)?\Z')
# Numbers stay text, so that none loses a digit.
_DECODER = json.JSONDecoder(parse_float=str, parse_int=str, strict=False)


class _Listed(NamedTuple):
    """Rows that stand together in a reply, from `start` to `end`."""

    rows: list[Record]
    start: int
    end: int
    has_key: bool
    """Whether they stand under the key that was asked for."""


def answered_rows(
    text: str, names: list[str], is_cut_off: bool, is_new: Callable[[Record], bool]
) -> list[Record]:
    """Return the whole rows of the one list, or CSV string, that answers after any reasoning.

    `is_new` tells a usable row that the model was not shown. A list without one is a quotation,
    unless the reply is nothing else. Of two lists that could each be the answer, neither is taken.
    """
    text = _THOUGHT_START.split(_THOUGHT_END.split(text)[-1])[0]
    if is_cut_off and not _JSON_START.match(text):  # it may end in reasoning that has no marks
        return []
    lists = list(_lists(text, names))
    if len(lists) == 1 and _WRAPPING.fullmatch(text[: lists[0].start] + text[lists[0].end :]):
        return lists[0].rows
    lists = [own for own in lists if any(map(is_new, own.rows))]
    set_apart = [own for own in lists if _SET_APART.search(text, 0, own.start)]
    answers = [own.rows for own in [own for own in lists if own.has_key] or set_apart]
    return answers[0] if answers and all(rows == answers[0] for rows in answers) else []


def _lists(text: str, names: list[str]) -> Iterator[_Listed]:
    records = list(_flat_objects(text))
    for found in _ROWS_START.finditer(text):
        if found[1]:
            rows, length = _csv_rows(text[found.end() :], names)
            yield _Listed(rows, found.start(), found.end() + length, True)
        elif not any(start < found.start() < end for start, end, _ in records):
            rows, at = [], found.end()
            for start, end, record in (own for own in records if own[0] >= found.end()):
                if text[at:start].lstrip().startswith("]"):
                    break
                rows.append(record)
                at = end
            is_closed = text[at:].lstrip(", \t\r\n").startswith("]")
            yield _Listed(rows, found.start(), at if is_closed else len(text), found[0] != "[")
    opening = _JSON_START.match(text)
    if opening and records and records[0][0] == opening.end() - 1 and CSV_KEY not in records[0][2]:
        rows, at = [], records[0][0]  # objects that open the reply need no list round them
        for start, end, record in records:
            if text[at:start].strip(", \t\r\n"):
                break
            rows.append(record)
            at = end
        yield _Listed(rows, records[0][0], at, False)


def _flat_objects(text: str) -> Iterator[tuple[int, int, Record]]:
    """Yield each whole, flat JSON object with its start and end, whatever is round it."""
    end = 0
    for brace in re.finditer(r"\{", text):
        if brace.start() >= end:
            try:
                record, after = _DECODER.raw_decode(text, brace.start())
            except (ValueError, RecursionError):
                continue
            if not any(isinstance(value, list | dict) for value in record.values()):
                end = after
                yield brace.start(), end, record


def _csv_rows(text: str, names: list[str]) -> tuple[list[Record], int]:
    """Read a JSON string, from after its opening quote, as CSV. Also return its length."""
    string = re.match(r'(?s)((?:[^"\\]|\\.)*+)("?)', text)
    assert string
    whole = string[1] if string[2] else re.sub(r"(?s)(.*(?:\\n|\n))?.*", r"\1", string[1], count=1)
    rows: list[list[str]] = []
    with suppress(ValueError, csv.Error):
        lines = io.StringIO(_DECODER.decode(f'"{whole}"'), newline="")
        rows.extend(filter(None, csv.reader(lines, skipinitialspace=True, strict=True)))
    if rows and sorted(rows[0]) == sorted(names):
        names, *rows = rows
    return [
        dict(zip(names, row, strict=True)) for row in rows if len(row) == len(names)
    ], string.end()
