"""Identifiers and free text that the release repeats."""

import re
from dataclasses import replace

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from tableleak.arrays import Floats, Ints
from tableleak.auditing.matching import Matches, match_keys
from tableleak.tables import Kind
from tableleak.tables.cells import label_keys, matches
from tableleak.tables.features import Feature

_PASSAGE = 8  # words
_PERSONAL = re.compile("account|acct|iban|card|phone|mobile|ssn|passport|mrn|mail", re.IGNORECASE)


def is_row_counter(column: pd.Series) -> bool:
    """Whether the values just count up from a small number, as in 1, 2, 3 or P001, P002, P003.

    Where the name suggests a personal number, only plain counting from 0 or 1 is taken so.
    """
    keys = pc.unique(label_keys(column)[1])
    parts = pc.extract_regex(keys, r"^(?P<before>[^@]*?)(?P<number>\d{1,15})(?P<after>[^\d@]*)$")
    parts = parts.drop_null()
    if len(parts) < max(2, 0.95 * len(keys)):
        return False
    before, after = (pc.unique(parts.field(name)).to_pylist() for name in ("before", "after"))
    numbers = np.asarray(parts.field("number").cast(pa.int64()))
    if _PERSONAL.search(str(column.name)) and (before != [""] or numbers.min() > 1):
        return False
    counts_up = numbers.min() < 1e6 and len(numbers) >= 0.9 * (np.ptp(numbers) + 1)
    return len(before) == len(after) == 1 and bool(counts_up)


def match_values(feature: Feature, cells: pd.Series, real: Ints, synthetic: Ints) -> Matches:
    """Real rows whose value is in the release or, for free text, a passage that only they have.

    `cells` is the stacked column.
    """
    found = match_keys(feature.codes[real], feature.codes[synthetic])
    codes, keys = label_keys(cells)
    if feature.kind is Kind.TEXT:
        found |= _match_passages(keys, codes[real], codes[synthetic], found.weight)
    else:
        # Numbers handed out in a row never repeat, yet a made-up one hits them easily.
        digits = pc.if_else(pa.array(matches(keys, r"\d{1,15}")), keys, "nan")
        numbers = np.asarray(digits.cast(pa.float64()))[codes[real]]
        found = replace(found, coincides=found.coincides | np.isin(numbers + 1, numbers))
    filled = ~feature.blank[real]
    return Matches(
        np.where(filled, found.source, -1), found.coincides & filled, found.weight * filled
    )


def _match_passages(texts: pa.Array, real: Ints, synthetic: Ints, weight: Floats) -> Matches:
    words = pc.split_pattern_regex(texts, r"[^\pL\pN]+")
    owner = np.asarray(pc.list_parent_indices(words))
    ids = np.asarray(pc.list_flatten(words).dictionary_encode().indices).astype(np.uint64)
    count = max(0, len(ids) - _PASSAGE + 1)
    hashes = np.zeros(count, np.uint64)
    for offset in range(_PASSAGE):
        hashes = pd.util.hash_array(hashes + ids[offset : offset + count] + np.uint64(1))
    whole = owner[:count] == owner[_PASSAGE - 1 :]
    hashes, owner = hashes[whole], owner[:count][whole]
    ours, theirs = np.isin(owner, real), np.isin(owner, synthetic)
    passages = match_keys(hashes[ours], hashes[theirs])
    row_of_text = np.full(len(texts), -1)
    row_of_text[synthetic] = np.arange(len(synthetic))
    source, telling = np.full(len(texts), -1), passages.matched & ~passages.coincides
    source[owner[ours][telling]] = row_of_text[owner[theirs][passages.source[telling]]]
    # A passage in exactly two real texts is what a match by chance looks like.
    return Matches(source[real], np.isin(real, owner[ours][passages.weight == 0.5]), weight)
