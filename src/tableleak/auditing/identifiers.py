"""Identifiers and free text that the release repeats."""

import re
from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from scipy import special

from tableleak.arrays import Floats, Ints
from tableleak.auditing.matching import Matches, match_keys
from tableleak.schema import Column, Kind, Table, Tables
from tableleak.schema.load import IGNORED
from tableleak.spelling.cells import is_filler, label_keys, matches
from tableleak.spelling.cells import replace as replace_text
from tableleak.splitting import people

_REAL = ("train", "holdout")
_PASSAGE = 8  # words
_LONG = 1e8  # smaller numbers in other columns are hit by chance
_DISTINCTIVE = 7  # letters and digits
_PERSONAL = re.compile(
    "account|acct|iban|card|phone|mobile|ssn|passport|mrn|nhs|mail", re.IGNORECASE
)


def row_counters(tables: Tables) -> set[str]:
    """Return the columns that only number the rows, and so cannot leak."""

    def only_counts(column: Column) -> bool:
        train, holdout, release = (
            _cells(tables, column, role) for role in ("train", "holdout", "synthetic")
        )
        if is_row_counter(train) or is_row_counter(release):
            return True
        return len(holdout) > 0 and is_drawn_from_a_range(train, holdout, release)

    return {c.name for c in tables.columns if c.kind is Kind.IDENTIFIER and only_counts(c)}


def people_on_both_sides(tables: Tables) -> Iterator[Column]:
    """Yield the identifiers of which many values are in both the training table and the holdout."""
    for column in tables.schema:
        if column.kind is not Kind.IDENTIFIER or not {"train", "holdout"} <= column.names.keys():
            continue
        train = _cells(tables, column, "train")
        ours, theirs = np.split(people(real_cells(tables, column)), [len(train)])
        filler = is_filler(np.bincount(ours, minlength=theirs.max() + 1))
        shared = np.isin(theirs, ours) & ~filler[theirs]
        if shared.mean() > 0.2 and not (train.is_unique and is_row_counter(train)):
            yield column


def match_identifiers(tables: Tables, rows: Ints) -> dict[str, Matches]:
    """Look for each column's identifying values in the release, which need not have the column.

    `rows` are the real rows to match, as places in the training table followed by the holdout.
    """
    counters, sought = row_counters(tables), {}
    for column in tables.schema:
        absent = any(role in tables and role not in column.names for role in _REAL)
        if column.name in counters or column.left_out == IGNORED or absent:
            continue
        # Words among numbers or dates may name their rows. They are counted apart from the
        # numbers, whose chance matches would hide them.
        if has_words := column.strays.get("train", 0) >= 3:
            sought[column.name] = column, True
        if _singles_out(tables, column):
            sought[column.name + " (numbers)" * has_words] = column, False
    elsewhere = loose_text(tables["synthetic"]) if sought else None
    return {
        name: match_values(
            real_cells(tables, column, strays).take(rows),
            _cells(tables, column, "synthetic", strays),
            elsewhere,
            column.kind,
        )
        for name, (column, strays) in sought.items()
    }


def real_cells(tables: Tables, column: Column, strays: bool = False) -> pd.Series:
    """Return a column of the training table followed by the holdout's, or only its stray words."""
    cells: pd.Series = pd.concat([_cells(tables, column, r, strays) for r in _REAL if r in tables])
    return cells


def _cells(tables: Tables, column: Column, role: str, strays: bool = False) -> pd.Series:
    if role not in column.names:
        return pd.Series([], dtype="str")
    table, name = tables[role], column.names[role]
    if strays:
        return table.raw[name].astype("str").where(table.frame[name].isna())
    return table.frame[name]


def _singles_out(tables: Tables, column: Column) -> bool:
    if column.kind is not Kind.NUMBER or column.left_out:
        return not column.kind.is_compared
    # Long whole numbers single a row out, even if they are amounts.
    cells = _cells(tables, column, "train").dropna()
    distinct = cells.drop_duplicates() if cells.dtype.kind == "i" else cells[:0]
    return bool(len(distinct) > max(12, 0.9 * len(cells)) and distinct.abs().median() >= 1e6)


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
