"""Matching one column's identifiers or text, however the release spells them."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import takewhile

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from tableleak.arrays import Bools, Floats, Ints
from tableleak.auditing.disguises import Disguised
from tableleak.auditing.matching import Matches, match_keys
from tableleak.schema import Kind, LeftOut, Table
from tableleak.spelling.cells import UNSPACED, Cells, is_filler, label_keys, matches
from tableleak.spelling.cells import replace as replace_text
from tableleak.spelling.numbers import as_floats

_PASSAGE, _UNSPACED_PASSAGE = 8, 14  # words, and letters of a script without spaces
_LONG = 1e8  # smaller numbers in other columns are hit by chance
_DISTINCTIVE = 7  # letters and digits
_EDITED = 10, 64  # the lengths of values that still match after one edit
_FEW_CLASHES = 3  # real values within one edit of another; with more, an edit proves no copy
_NEAR = 50  # made-up numbers hit real ones that lie so close together
MANY_LABELS = 50
"""A category with more labels may hold names, lists or records."""


def written(cells: pd.Series) -> list[str]:
    """Return a column's cells as text, with nothing for a blank."""
    found = Cells(cells)
    return [*np.where(found.blank, "", found.spelling.to_numpy(False))[found.codes]]


def released_cells(release: Table, without: set[str]) -> dict[str, list[str]]:
    """Return the release's columns in which real text could stand, stray words included."""
    cells = {}
    for name, column in release.columns.items():
        if name in without or column.left_out is LeftOut.IGNORED:
            continue
        if column.kind in (Kind.NUMBER, Kind.DATE):
            if column.strays.get("synthetic"):
                cells[name] = written(
                    release.raw[name].astype("str").where(release.frame[name].isna())
                )
        elif not column.kind.is_compared or release.frame[name].nunique() > MANY_LABELS:
            cells[name] = written(release.frame[name])
    return {name: own for name, own in cells.items() if any(own)}


def loose_text(release: Table, without: set[str]) -> pa.Array:
    """Return the release's cells, words and numbers that are long enough to name someone."""
    cells = [pa.array([], pa.large_string())]
    for name, kind in release.kinds.items():
        if name in without:
            continue
        raw, values = release.raw[name], release.frame[name]
        chosen = values.isna().to_numpy() | (kind not in (Kind.NUMBER, Kind.DATE))
        if values.dtype.kind in "if" and kind is Kind.NUMBER:
            chosen |= as_floats(values) >= _LONG
        if chosen.any():
            cells.append(label_keys(raw[chosen])[1])
    whole = pa.concat_arrays(cells)
    words = pc.list_flatten(pc.utf8_split_whitespace(whole.filter(pc.match_substring(whole, " "))))
    keys = _bare(pa.concat_arrays([whole, words]))
    return keys.filter(pc.greater_equal(pc.utf8_length(keys), _DISTINCTIVE))


def match_values(
    real: pd.Series, release: pd.Series, elsewhere: pa.Array, disguised: Disguised, kind: Kind
) -> Matches:
    """Match real rows whose value is in the release's column or, if distinctive, anywhere in it.

    A value also matches by a part that only one real row has: a passage, or all but one letter.
    And it matches under the usual hashes and encodings.
    """
    codes, keys = label_keys(pd.concat([real, release]) if len(release) else real)
    ours, theirs = codes[: len(real)], codes[len(real) :]
    bare = _bare(keys)
    ids = np.asarray(pa.concat_arrays([bare, elsewhere]).dictionary_encode().indices)
    found = match_keys(ids[ours], np.concatenate([ids[theirs], ids[len(bare) :]]))
    spelled, distinct = pd.factorize(np.array(written(real), object))
    found |= replace(found, source=disguised.sources(distinct.tolist())[spelled])
    is_whole, is_telling = found.matched, True
    if not kind.is_compared and len(release):
        passages, shorter = (
            _match_parts(parts, ids[owner], ids[ours], ids[theirs], found.weight)
            for parts, owner in _passages(keys)
        )
        found |= passages
        # Where shorter passages coincide, as those of records do, a lone one may be chance.
        is_telling = not (shorter.coincides.any() and passages.matched.any())
        if _are_far_apart(pc.unique(bare.take(ours))):
            parts, owner = _edits(bare)
            edited = _match_parts(parts, ids[owner], ids[ours], ids[theirs], found.weight)
            if len(np.unique(ids[ours][edited.coincides])) <= 2 * _FEW_CLASHES:
                found |= replace(edited, coincides=found.coincides)
    if kind is not Kind.TEXT:
        core = _core(keys, bare)
        cores = np.asarray(core.dictionary_encode().indices)
        found |= (by_core := match_keys(cores[ours], cores[theirs]))
        distinct_cores = pc.unique(core.take(ours))
        is_dense = len(pc.unique(pc.utf8_slice_codeunits(distinct_cores, 2))) < len(distinct_cores)
        is_telling &= not (is_dense and by_core.matched.any())
        found = replace(found, coincides=found.coincides | _crowded(_numbers(bare)[ours]))
    filled = np.asarray(pc.not_equal(bare, ""))[ours]
    telling = filled & ~is_filler(np.bincount(ids[ours], filled).astype(np.int64))[ids[ours]]
    return Matches(
        np.where(telling, found.source, -1),
        found.coincides & telling,
        found.weight * telling,
        is_telling=is_telling or bool((is_whole & telling).any()),
    )


def _bare(keys: pa.Array) -> pa.Array:
    """Drop punctuation and leading zeros, which come and go as a file is saved."""
    return pc.utf8_ltrim(replace_text(keys, r"[^\pL\pM\pN]+", ""), "0")


def _core(keys: pa.Array, bare: pa.Array) -> pa.Array:
    """Drop a mail domain, or the prefix and country code of a number."""
    digits = pc.utf8_slice_codeunits(_bare(replace_text(keys, r"\D+", "")), -9)
    core = pc.if_else(pc.match_substring(keys, "@"), _bare(replace_text(keys, "@.*", "")), digits)
    return pc.if_else(pc.greater_equal(pc.utf8_length(core), _DISTINCTIVE), core, bare)


def _numbers(keys: pa.Array) -> Floats:
    digits = pc.if_else(pa.array(matches(keys, r"\d{1,15}")), keys, "nan")
    return np.asarray(digits.cast(pa.float64()))


def _crowded(numbers: Floats) -> Bools:
    """Mark the numbers that lie so close to another that a made-up one may well hit them."""
    distinct = np.unique(numbers[~np.isnan(numbers)])
    gaps = np.diff(distinct)
    return np.isin(numbers, distinct[:-1][gaps <= gaps.min(initial=_NEAR)])


def _passages(texts: pa.Array) -> Iterator[tuple[Ints, Ints]]:
    """Yield a hash of each run of words with the text that it is from, and then of shorter runs."""
    words = pc.split_pattern_regex(replace_text(texts, UNSPACED, r" \0 "), r"[^\pL\pM\pN]+")
    flat = pc.list_flatten(words)
    is_word = np.asarray(pc.not_equal(flat, ""))
    owner = np.asarray(pc.list_parent_indices(words))[is_word]
    ids = np.asarray(flat.dictionary_encode().indices).astype(np.uint64)[is_word]
    letters = pc.sum(pc.count_substring_regex(texts, UNSPACED)).as_py()
    longest = _UNSPACED_PASSAGE if letters > len(ids) / 2 else _PASSAGE
    for length in (longest, longest - 2):
        count = max(0, len(ids) - length + 1)
        hashes = np.zeros(count, np.uint64)
        for offset in range(length):
            hashes = pd.util.hash_array(hashes + ids[offset : offset + count] + np.uint64(1))
        whole = owner[:count] == owner[length - 1 :]
        yield hashes[whole], owner[:count][whole]


def _are_far_apart(values: pa.Array) -> bool:
    """Tell whether values differ even without five letters, so that chance is not one edit off.

    Elsewhere, matches by chance would drown the exact ones.
    """
    values = values.filter(pc.greater_equal(pc.utf8_length(values), _EDITED[0] - 1))
    for text in (values, pc.utf8_reverse(values)) if len(values) else ():
        # What all values start with, such as a prefix or a reversed domain, tells none apart.
        pairs = zip(*pc.min_max(text).as_py().values(), strict=False)
        shared = [*takewhile(lambda pair: pair[0] == pair[1], pairs)]
        if (
            len(text) - len(pc.unique(pc.utf8_slice_codeunits(text, len(shared) + 5)))
            > _FEW_CLASHES
        ):
            return False
    return True


def _edits(values: pa.Array) -> tuple[Ints, Ints]:
    """Return a hash of each value whole and without each of its letters, and the value's place.

    Two values share a hash if one letter was changed, added or dropped. Long values are cut short.
    """
    lengths = np.minimum(np.asarray(pc.utf8_length(values)), _EDITED[1])
    powers = pd.util.hash_array(np.arange(1, _EDITED[1] + 1))  # The hash of 0 is 0.
    hashes, owners = [np.zeros(0, np.uint64)], [np.zeros(0, np.int64)]
    for length in np.unique(lengths[lengths >= _EDITED[0] - 1]):
        places = np.flatnonzero(lengths == length)
        text = np.asarray(values.take(places).to_numpy(zero_copy_only=False), f"U{length}")
        letters = text.view(np.uint32).reshape(-1, length)
        whole = (letters * powers[:length]).sum(axis=1)
        hashes.append(whole)
        owners.append(places)
        # Drop the last letter. Each step then puts one back, and drops the one before it.
        short = whole - letters[:, -1] * powers[length - 1]
        for place in reversed(range(length if length >= _EDITED[0] else 0)):
            hashes.append(short)
            owners.append(places)
            if place:
                gain = letters[:, place].astype(np.uint64) - letters[:, place - 1]
                short = short + gain * powers[place - 1]
    return np.concatenate(hashes), np.concatenate(owners)


def _match_parts(parts: Ints, owner: Ints, real: Ints, synthetic: Ints, weight: Floats) -> Matches:
    """Match values by a part that only one real value has. `owner` has each part's value."""
    size = 1 + max(real.max(initial=0), synthetic.max(initial=0), owner.max(initial=0))
    row, is_real = np.full(size, -1), np.zeros(size, bool)
    row[synthetic], is_real[real] = np.arange(len(synthetic)), True
    codes, distinct = pd.factorize(parts)
    ours, theirs = is_real[owner], row[owner] >= 0
    holder, copy = np.full((2, len(distinct)), -1)
    holder[codes[ours]], copy[codes[theirs]] = owner[ours], row[owner[theirs]]
    others = np.bincount(codes[ours & (holder[codes] != owner)], minlength=len(distinct))
    telling = (holder >= 0) & (others == 0) & (copy >= 0)
    source, coincides = np.full(size, -1), np.zeros(size, bool)
    source[holder[telling]] = copy[telling]
    # A part of exactly two real values is what a match by chance looks like.
    coincides[owner[ours & (others[codes] == 1)]] = True
    return Matches(source[real], coincides[real], weight)
