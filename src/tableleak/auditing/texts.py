"""The columns that an audit looks inside of, and their rare fragments that a release has."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
import pandas as pd

from tableleak.arrays import Bools, Ints
from tableleak.attacks.fragments import HAS_DIGITS, SORTS, Cut, Fragments, fragments, stumps
from tableleak.attacks.inside import Worded
from tableleak.attacks.structure import numeric_parts
from tableleak.auditing.checks import apart_p_value
from tableleak.auditing.matching import Matches, match_closely, row_keys
from tableleak.auditing.pool import Pool
from tableleak.auditing.values import MANY_LABELS, released_cells, written
from tableleak.schema import Column, Kind, LeftOut, Table, Tables
from tableleak.schema.counters import is_serial
from tableleak.spelling.cells import Cells

RARE_WORDS, PARTS = " (rare words)", " (parts)"
"""What follows a column's name, in the counts of its fragments."""
_MANY_VALUES = 0.5  # of the rows; a number or a date with so many values may be quoted in a text
_DIGITS = re.compile("[0-9]{1,18}")
_DRIFT_LEVEL = 0.001
_FEWEST = 50  # people with a sort of fragment, before its chance of a match can be judged
_SURE, _MOST_SHARING = (
    0.002,
    4,
)  # the share and number of people with a common stump, in a sure sort
_COINCIDING = 0.15  # of the people may share one of the parts that are counted


class RealText(NamedTuple):
    """One real column, in the order of the pool."""

    column: Column
    cells: list[str]
    fragments: Fragments
    sure: Bools
    """The sorts of long words that no two people share by chance."""
    is_steady: bool
    """Whether the holdout is like the training table in every sort of fragment."""
    guessed: Ints
    """The fragments that values of the same shapes have, with their digits drawn at random."""
    is_issued: bool

    @property
    def is_drifted(self) -> bool:
        """Whether that is a fault. Identifiers that were handed out later differ by nature."""
        return self.column.kind is Kind.TEXT and not self.is_steady


def real_texts(tables: Tables, roles: Sequence[str], order: Ints, pool: Pool) -> list[RealText]:
    """Return the columns with text, and then those whose values a text may quote."""
    used = [
        c for c in tables.schema if c.left_out is not LeftOut.IGNORED and {*roles} <= {*c.names}
    ]
    has_prose, worded, quoted = any(column.kind is Kind.TEXT for column in used), [], []
    for column in (c for c in used if has_prose or c.kind not in (Kind.NUMBER, Kind.DATE)):
        values = pd.concat([tables[role].frame[column.names[role]] for role in roles]).take(order)
        if _is_worded(column, values):
            worded.append(_real_text(column, values, pool, is_worded=True))
        elif has_prose and _is_quoted(column, values):
            quoted.append(_real_text(column, values, pool, is_worded=False))
    return [*worded, *quoted]


def _is_worded(column: Column, values: pd.Series) -> bool:
    if column.kind is not Kind.CATEGORY:
        return not column.kind.is_compared and values.count() > 0 and not is_serial(Cells(values))
    labels = values.dropna().unique()
    if len(labels) <= MANY_LABELS:
        return False
    has_words = pd.Series(labels[:1000]).astype("str").str.contains(r"\w[\s,;|]+\S").mean() > 0.5
    return bool(has_words or len(labels) > _MANY_VALUES * values.count())


def _is_quoted(column: Column, values: pd.Series) -> bool:
    least = MANY_LABELS if column.kind is Kind.CATEGORY else _MANY_VALUES * len(values)
    return column.kind.is_compared and values.nunique() > least


def _real_text(column: Column, values: pd.Series, pool: Pool, *, is_worded: bool) -> RealText:
    if column.kind is Kind.DATE:
        values = values.dt.strftime("%Y%m%d, a %d%m%Y, a %m%d%Y")
    cells = written(values)
    found = fragments(cells, whole_words=not is_worded)
    drifted = _drifted_sorts(found, pool)
    sure, guessed, is_issued = np.zeros(SORTS, bool), found.keys[:0], False
    if not column.kind.is_compared:
        decoys = _with_random_digits(cells)
        sure = _sure_sorts(stumps(cells).of(pool.rows), pool.person, _numeric(stumps(decoys)))
        guessed, is_issued = _numeric(fragments(decoys)), _is_issued(cells)
    found = found.keep(~drifted[found.sort] | (sure[found.sort] & (found.cut == Cut.WORD)))
    return RealText(column, cells, found, sure, not drifted.any(), guessed, is_issued)


def _with_random_digits(cells: Sequence[str]) -> list[str]:
    """Return the cells that have digits, with others in their place.

    Numbers that a rule hands out never coincide, so only these show how often a guess hits them.
    """
    text = "\0".join(cell for cell in cells if _DIGITS.search(cell)).encode(errors="replace")
    codes = np.frombuffer(text, np.uint8).copy()
    is_digit = (codes >= ord("0")) & (codes <= ord("9"))
    codes[is_digit] = ord("0") + np.random.default_rng(0).integers(10, size=is_digit.sum())
    return codes.tobytes().decode().split("\0")


def _numeric(found: Fragments) -> Ints:
    return np.asarray(pd.unique(found.keys[HAS_DIGITS[found.sort]]))


def _drifted_sorts(found: Fragments, pool: Pool) -> Bools:
    """Mark the sorts in which the holdout has fragments of its own, as later numbers do."""
    drifted = np.zeros(SORTS, bool)
    if not pool.has_holdout:
        return drifted
    own = found.of(pool.rows[pool.first_rows])
    # One fragment of a sort stands for each person, since those of one cell are no separate trials.
    least = pd.Series(own.keys).groupby([own.sort, own.owner]).min()
    sorts, people = (least.index.get_level_values(level).to_numpy() for level in (0, 1))
    for sort in (present := np.unique(sorts)):
        side = pool.member_people[people[sorts == sort]]
        p = apart_p_value(least.to_numpy()[sorts == sort], side, pool.member_people.mean())
        drifted[sort] = p < _DRIFT_LEVEL / len(present)
    return drifted


def _holders(found: Fragments, person: Ints) -> Ints:
    """Return how many people hold each fragment."""
    codes = pd.factorize(found.keys)[0]
    is_first = ~pd.Index(codes * (person.max() + 1) + person[found.owner]).duplicated()
    return np.bincount(codes, is_first).astype(np.int64)[codes]


def _people_by_sort(found: Fragments, person: Ints) -> Ints:
    pairs = pd.unique(person[found.owner] * SORTS + found.sort)
    return np.bincount(pairs % SORTS, minlength=SORTS)


def _sure_sorts(cut_short: Fragments, person: Ints, guessed: Ints) -> Bools:
    holders = _holders(cut_short, person) + pd.Index(cut_short.keys).isin(guessed)
    # What very many people share, such as the clinic's own number, is no sign of chance.
    alone, few = (
        _people_by_sort(cut_short.keep(own), person)
        for own in (holders == 1, (holders > 1) & (holders < 5))
    )
    is_sure: Bools = (alone >= _FEWEST) & (few <= np.minimum(_SURE * alone, _MOST_SHARING))
    return is_sure


def stacked_texts(real: Sequence[RealText], release: Table, without: set[str]) -> list[Worded]:
    """Set the real columns beside the release's. Its columns `without` only number its rows."""
    if not real:
        return []
    cells = released_cells(release, without)
    found = {name: fragments(own) for name, own in cells.items()}
    texts = []
    for each in real:
        name, kind = each.column.names.get("synthetic", ""), each.column.kind
        others = Fragments.joined([own for other, own in found.items() if other != name])
        own = found.get(name, Fragments.joined([]))
        is_cut = name in cells and each.is_steady and kind not in (Kind.NUMBER, Kind.DATE)
        parts = numeric_parts(each.column.name, each.cells, cells[name]) if is_cut else []
        texts.append(Worded(each.column.name, each.fragments, own, others, parts))
    return texts


def match_inside(
    whole: Mapping[str, Matches],
    real: Sequence[RealText],
    texts: Sequence[Worded],
    pool: Pool,
    synthetic: Ints,
) -> Iterator[tuple[str, Matches]]:
    """Yield each column's matches by words that chance never repeats, and then by other parts.

    Only a fragment that one person alone has counts, and no row whose `whole` value matches.
    """
    share = 1 / np.bincount(pool.person)[pool.person]
    for each, text in zip(real, texts, strict=True):
        if (found := whole.get(text.name)) is None or each.column.kind.is_compared:
            continue
        rare, weight = _Rare.of(text.real.of(pool.rows), pool.person), share * (found.weight > 0)
        is_known = found.matched | (weight == 0)
        if (is_sure := each.sure[rare.found.sort] & (rare.found.cut == Cut.WORD)).any():
            source = rare.sources(is_sure, Fragments.joined([text.own, text.elsewhere]))
            words = Matches(np.where(is_known, -1, source), np.zeros(len(pool), bool), weight)
            yield text.name + RARE_WORDS, words
            is_known |= words.matched
        if each.is_drifted or not len(text.own.keys):
            continue
        is_counted, by_chance = rare.seldom_shared(each)
        parts = Matches(rare.sources(is_counted, text.own), rare.rows(by_chance), weight)
        if len(text.parts) > 1:
            keys = row_keys(text.parts, len(text.parts[0].codes))
            parts |= match_closely(text.parts, keys, pool.rows, synthetic)
        elif not is_counted.any():
            continue
        source = np.where(is_known, -1, parts.source)
        yield text.name + PARTS, replace(parts, source=source, is_telling=False)


@dataclass(frozen=True, eq=False)
class _Rare:
    """The fragments that one or two people hold. The second kind shows how often chance matches."""

    found: Fragments
    holders: Ints
    person: Ints

    @classmethod
    def of(cls, found: Fragments, person: Ints) -> "_Rare":
        holders = _holders(found, person)
        return cls(found.keep(holders <= 2), holders[holders <= 2], person)

    def rows(self, chosen: Bools) -> Bools:
        return np.bincount(self.found.owner[chosen], minlength=len(self.person)) > 0

    def sources(self, chosen: Bools, released: Fragments) -> Ints:
        """Return for each row a synthetic row with a chosen fragment that is its own, or -1."""
        own = self.found.keep(chosen & (self.holders == 1))
        is_first = ~pd.Index(released.keys).duplicated()
        at = pd.Index(released.keys[is_first]).get_indexer(pd.Index(own.keys))
        source = np.full(len(self.person), -1)
        source[own.owner[at >= 0]] = released.owner[is_first][at[at >= 0]]
        return source

    def seldom_shared(self, real: RealText) -> tuple[Bools, Bools]:
        """Mark the fragments of the sorts that chance matches least, and those that it does match.

        There are as many sorts as leave chance a small share of the people.
        """
        is_own, is_paired = self.holders == 1, self.holders == 2
        is_guessed = is_own & pd.Index(self.found.keys).isin(real.guessed)
        alone, paired, guessed = (
            _people_by_sort(self.found.keep(own), self.person)
            for own in (is_own, is_paired, is_guessed)
        )
        by_chance = np.where((guessed > paired)[self.found.sort], is_guessed, is_paired)
        paired = np.maximum(paired, guessed)
        rates = np.where(alone >= _FEWEST, (paired + 2) / np.maximum(alone, 1), np.inf)
        rates[real.is_issued & HAS_DIGITS] = np.inf
        order = np.argsort(rates, kind="stable")
        is_within = np.cumsum(paired[order]) <= _COINCIDING * (self.person.max() + 1)
        is_counted = np.zeros(SORTS, bool)
        is_counted[order] = is_within & (rates[order] <= _COINCIDING)
        return is_counted[self.found.sort], is_counted[self.found.sort] & by_chance


def _is_issued(cells: Sequence[str]) -> bool:
    """Tell whether the cells hold numbers that lie close together and yet do not repeat.

    Such numbers were handed out, so made-up ones hit them though real ones never coincide.
    """
    digits = _DIGITS.findall(" ".join(dict.fromkeys(cells)))
    numbers, counts = np.unique(np.array([*map(int, digits)], np.int64), return_counts=True)
    alone = numbers[counts == 1]
    return bool((np.diff(alone) <= 10).sum() > 10 * (3 * (counts == 2).sum() + 3))
