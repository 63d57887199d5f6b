"""Identifiers and free text that the release repeats."""

import re
from dataclasses import replace

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from scipy import special

from tableleak.arrays import Floats, Ints
from tableleak.auditing.matching import Matches, match_keys
from tableleak.tables import Kind, Table
from tableleak.tables.cells import is_filler, label_keys, matches
from tableleak.tables.cells import replace as replace_text

_PASSAGE = 8  # words
_LONG = 1e8  # smaller numbers in other columns are hit by chance
_DISTINCTIVE = 7  # letters and digits
_PERSONAL = re.compile(
    "account|acct|iban|card|phone|mobile|ssn|passport|mrn|nhs|mail", re.IGNORECASE
)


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


def is_drawn_from_a_range(train: pd.Series, holdout: pd.Series, release: pd.Series) -> bool:
    """Whether the release's numbers hit the training rows' no more than the gaps between them.

    This matters where numbers were handed out in order and the holdout's come later, so that the
    holdout cannot show how often a made-up number is right.
    """
    ours, theirs, made = (
        np.unique(_numbers(_bare(label_keys(c)[1]))) for c in (train, holdout, release)
    )
    ours = ours[~np.isnan(ours)]
    if len(ours) < 2 or np.mean((ours[0] < theirs) & (theirs < ours[-1])) > 0.05:
        return False
    inside, density = made[(ours[0] <= made) & (made <= ours[-1])], len(ours) / (np.ptp(ours) + 1)
    hits = np.isin(inside, ours).sum()
    return bool(0.05 < density < 0.9 and special.bdtrc(hits - 1, len(inside), density) > 0.01)


def loose_text(release: Table) -> pa.Array:
    """The release's cells, words and numbers that are long enough to name someone."""
    cells = []
    for name, kind in release.kinds.items():
        raw = release.raw[name]
        is_text = kind not in (Kind.NUMBER, Kind.DATE)
        cells.append(label_keys(raw if is_text else raw[release.frame[name].isna().to_numpy()])[1])
        if release.frame[name].dtype.kind in "if" and kind is Kind.NUMBER:
            cells.append(label_keys(raw[(release.frame[name] >= _LONG).fillna(False)])[1])
    whole = pa.concat_arrays(cells)
    words = pc.list_flatten(pc.utf8_split_whitespace(whole.filter(pc.match_substring(whole, " "))))
    keys = _bare(pa.concat_arrays([whole, words]))
    return keys.filter(pc.greater_equal(pc.utf8_length(keys), _DISTINCTIVE))


def match_values(real: pd.Series, release: pd.Series, elsewhere: pa.Array, kind: Kind) -> Matches:
    """Real rows whose value is in the release's column or, if distinctive, anywhere else in it.

    Free text also matches by a passage that only one real row has.
    """
    codes, keys = label_keys(pd.concat([real, release]) if len(release) else real)
    ours, theirs = codes[: len(real)], codes[len(real) :]
    bare = _bare(keys)
    ids = np.asarray(pa.concat_arrays([bare, elsewhere]).dictionary_encode().indices)
    found = match_keys(ids[ours], np.concatenate([ids[theirs], ids[len(bare) :]]))
    if kind is Kind.TEXT:
        found |= _match_passages(keys, ours, theirs, found.weight)
    else:
        cores = np.asarray(_core(keys, bare).dictionary_encode().indices)
        found |= match_keys(cores[ours], cores[theirs])
        # Numbers handed out in a row never repeat, yet a made-up one hits them easily.
        numbers = _numbers(bare)[ours]
        found = replace(found, coincides=found.coincides | np.isin(numbers + 1, numbers))
    filled = np.asarray(pc.not_equal(bare, ""))[ours]
    telling = filled & ~is_filler(np.bincount(ids[ours], filled).astype(np.int64))[ids[ours]]
    return Matches(
        np.where(telling, found.source, -1), found.coincides & telling, found.weight * telling
    )


def _bare(keys: pa.Array) -> pa.Array:
    """Without punctuation and leading zeros, which come and go as a file is saved."""
    return pc.utf8_ltrim(replace_text(keys, r"[^\pL\pN]+", ""), "0")


def _core(keys: pa.Array, bare: pa.Array) -> pa.Array:
    """What is left without a mail domain, or without the prefix and country code of a number."""
    digits = pc.utf8_slice_codeunits(_bare(replace_text(keys, r"\D+", "")), -9)
    core = pc.if_else(pc.match_substring(keys, "@"), _bare(replace_text(keys, "@.*", "")), digits)
    return pc.if_else(pc.greater_equal(pc.utf8_length(core), _DISTINCTIVE), core, bare)


def _numbers(keys: pa.Array) -> Floats:
    digits = pc.if_else(pa.array(matches(keys, r"\d{1,15}")), keys, "nan")
    return np.asarray(digits.cast(pa.float64()))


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
