"""Cuts text into fragments that outlast rewriting and masking, each as a 64-bit hash.

Case, accents and punctuation do not count. A run of letters and digits has the same hash wherever
it stands, so the last digits of one cell match a word of another.
"""

import re
import unicodedata
from collections.abc import Iterator, Sequence
from enum import IntEnum
from typing import NamedTuple, Self

import numpy as np
import pandas as pd
import pyarrow as pa

from tableleak.arrays import Bools, Ints
from tableleak.spelling.cells import UNSPACED, matches

_SHORT = 64  # letters and digits of a cell that is an identifier or a name, and no sentence
_ENDS, _MIDDLE = (4, 7), 5  # the lengths of the parts that are cut from such a cell
_LONG = 7  # letters or digits, from which on a word is cut up as such a cell is
_MOST_FOR_MIDDLES = 200_000  # cells; more would take too much memory
_BLOCK = 20_000  # cells
_LENGTHS = (4, 7, 10)  # the lengths at which one sort of fragment ends and the next begins
_MASK = re.compile("[*#_?\u2022\u25cf\u2588]")
_BASE = 0x9E3779B97F4A7C15
_SPACE, _MARK, _SIGN, _DIGIT, _LETTER, _UNSPACED = range(6)

SORTS = 256
HAS_DIGITS = np.arange(SORTS) & 8 == 0
"""Whether the fragments of each sort hold digits."""


class Cut(IntEnum):
    """How a fragment was cut from its cell."""

    WORD = 0
    """A word, a number, or several that punctuation joins, as in a phone number."""
    PAIR = 1
    """Two neighbouring words in either order."""
    TRIPLE = 2
    HEAD = 3
    TAIL = 4
    MIDDLE = 5
    LETTERS = 6
    """The letters of a cell or a word in any order."""
    PATTERN = 7
    """Which letters of a cell are equal, which no substitution of letters changes."""
    INITIALS = 8
    """The first letter and the length of each word, which masks often leave."""
    OUTLINE = 9
    """The same with each word's last letter."""


class Fragments(NamedTuple):
    """The distinct fragments of each of some cells."""

    keys: Ints
    owner: Ints
    """The place of the cell."""
    sort: Ints
    """Fragments of one sort are cut alike, are about as long, and are numbers, names or words."""

    @property
    def cut(self) -> Ints:
        return self.sort >> 4

    def keep(self, chosen: Bools) -> Self:
        return type(self)(*(part[chosen] for part in self))

    def of(self, rows: Ints) -> Self:
        """Return the fragments of some distinct rows, each owned by its place among those."""
        places = np.full(1 + max(self.owner.max(initial=0), rows.max(initial=0)), -1, np.int32)
        places[rows] = np.arange(len(rows))
        return self._replace(owner=places[self.owner]).keep(places[self.owner] >= 0)

    @classmethod
    def joined(cls, parts: Sequence["Fragments"]) -> Self:
        empty = np.zeros(0, np.uint64), np.zeros(0, np.int32), np.zeros(0, np.uint8)
        return cls(*map(np.concatenate, zip(empty, *parts, strict=True)))


def fragments(cells: Sequence[str], *, whole_words: bool = False) -> Fragments:
    """Return the fragments of each cell, or only its `whole_words`."""
    blocks = []
    for first in range(0, len(cells), _BLOCK):
        block = cells[first : first + _BLOCK]
        text = _Stream(block)
        cuts = [*text.words()]
        if not whole_words:
            masked = [_MASK.sub("x", cell) if len(cell) <= 2 * _SHORT else "" for cell in block]
            cuts += [*text.runs(), *text.parts(len(cells) <= _MOST_FOR_MIDDLES), *text.shapes()]
            cuts += _Stream(masked).outlines()
        found = Fragments.joined(cuts)
        is_new = ~pd.Index(found.keys + _mixed(found.owner)).duplicated()
        blocks.append(found._replace(owner=found.owner + first).keep(is_new))
    return Fragments.joined(blocks)


def _mixed(numbers: Ints) -> Ints:
    """Return a hash of each number. Unlike pandas' own, that of 0 is not 0."""
    return pd.util.hash_array(numbers.astype(np.uint64) + np.uint64(_BASE))


def _classes(characters: Sequence[str]) -> Iterator[tuple[int, int, bool]]:
    """Yield each character's class, its plain lower-case form, and whether it is a capital."""
    unspaced = matches(pa.array([c if c.isalpha() else "" for c in characters], "str"), UNSPACED)
    for character, is_unspaced in zip(characters, unspaced, strict=True):
        group = unicodedata.category(character)[0]
        kind = {"M": _MARK, "N": _DIGIT, "L": _UNSPACED if is_unspaced else _LETTER}.get(group)
        if kind is None:
            kind = _SIGN if character in ".-/@+_:()" else _SPACE
        plain = unicodedata.normalize("NFKD" if character < "\u0530" else "NFKC", character)
        yield kind, ord(plain.lower()[0]), character.isupper()


class _Stream:
    """The letters and digits of some cells in one array, so that any run is hashed in one step."""

    def __init__(self, cells: Sequence[str]) -> None:
        joined = "".join(f" {cell}" for cell in cells).encode("utf-32-le", "surrogatepass")
        points, distinct = pd.factorize(np.frombuffer(joined, np.uint32))
        kinds, plain, is_capital = np.array([*_classes([*map(chr, distinct.tolist())])]).T
        owner = np.repeat(np.arange(len(cells), dtype=np.int32), [len(c) + 1 for c in cells])
        owner, points = (each[kinds[points] != _MARK] for each in (owner, points))
        places = np.flatnonzero(kinds[points] >= _DIGIT)
        spaces = np.cumsum(kinds[points] == _SPACE)[places]
        self.owner, points = owner[places], points[places]
        self.letters, self.is_capital = _mixed(plain)[points], is_capital[points] > 0
        kind, gap = kinds[points], np.diff(places, prepend=-1) - 1
        self.digits = np.append(0, np.cumsum(kind == _DIGIT))
        powers, self.inverses = (
            np.cumprod(np.full(len(places) + 1, base, np.uint64))
            for base in (_BASE, pow(_BASE, -1, 2**64))
        )
        self.ordered = np.append(np.uint64(0), np.cumsum(self.letters * powers[:-1]))
        self.unordered = np.append(np.uint64(0), np.cumsum(self.letters))
        opens_cell, changes = (np.diff(each, prepend=-1) != 0 for each in (self.owner, kind))
        self.cells = _spans(opens_cell)
        self.tokens = _spans(changes | (gap > 0) | (kind == _UNSPACED))
        self.chunks = _spans((np.diff(spaces, prepend=-1) > 0) | (kind == _UNSPACED))
        self.numbers = _spans(opens_cell | changes | (gap > 2 * (kind == _DIGIT)))
        self.short = self.cells[:, self.cells[1] - self.cells[0] <= _SHORT]

    def _hash(self, start: Ints, stop: Ints) -> Ints:
        return _mixed((self.ordered[stop] - self.ordered[start]) * self.inverses[start])

    def _cut(self, cut: Cut, start: Ints, stop: Ints, keys: Ints | None = None) -> Fragments:
        digits, length = self.digits[stop] - self.digits[start], stop - start
        style = np.select([digits == length, digits > 0, self.is_capital[start]], [0, 1, 2], 3)
        sort = (16 * cut + 4 * style + np.digitize(length, _LENGTHS)).astype(np.uint8)
        keys = self._hash(start, stop) if keys is None else _mixed(keys + np.uint64(cut))
        return Fragments(keys, self.owner[start], sort)

    def words(self) -> Iterator[Fragments]:
        for start, stop in (self.tokens, self.chunks, self.numbers):
            yield self._cut(Cut.WORD, start, stop)

    def stumps(self) -> Iterator[Fragments]:
        spans = np.hstack([self.tokens, self.chunks, self.numbers])
        start, stop = spans[:, spans[1] - spans[0] >= _LONG]
        words = self._cut(Cut.WORD, start, stop)
        yield words._replace(keys=self._hash(start + 2, stop))
        yield words._replace(keys=~self._hash(start, stop - 2))

    def runs(self) -> Iterator[Fragments]:
        """Yield the pairs and the triples of neighbouring words."""
        start, stop = self.tokens
        keys, owner = self._hash(start, stop), self.owner[start]
        at = np.flatnonzero(owner[1:] == owner[:-1])
        yield self._cut(Cut.PAIR, start[at], stop[at + 1], keys[at] + keys[at + 1])
        at = np.flatnonzero(owner[2:] == owner[:-2])
        yield self._cut(Cut.TRIPLE, start[at], stop[at + 2])

    def parts(self, with_middles: bool) -> Iterator[Fragments]:
        """Yield the ends of short cells and of long numbers, and the middles of short cells."""
        start, stop = self.numbers
        is_number = (self.digits[stop] - self.digits[start] == stop - start) & (
            stop - start >= _LONG
        )
        spans = np.hstack([self.short, self.numbers[:, is_number]])
        for length in _ENDS:
            start, stop = spans[:, spans[1] - spans[0] > length]
            yield self._cut(Cut.HEAD, start, start + length)
            yield self._cut(Cut.TAIL, stop - length, stop)
        if with_middles:
            start = _places(self.short[0], self.short[1] - _MIDDLE + 1)
            yield self._cut(Cut.MIDDLE, start, start + _MIDDLE)

    def shapes(self) -> Iterator[Fragments]:
        """Yield what is left of a value whose letters were shuffled, or replaced one for one."""
        start, stop = self.tokens
        is_name = np.isin(self.owner[start], self.owner[self.short[0]]) | self.is_capital[start]
        names = self.tokens[:, is_name & (stop - start > _ENDS[0])]
        for start, stop in (self.cells, names):
            yield self._cut(Cut.LETTERS, start, stop, self.unordered[stop] - self.unordered[start])
        start, stop = self.short
        places = _places(start, stop)
        codes = pd.factorize(self.letters[places] + _mixed(self.owner[places]))[0]
        firsts = np.repeat(np.cumsum(stop - start) - (stop - start), stop - start)
        # Codes are given out in order, so those of a cell count up from that of its first letter.
        steps = _mixed((codes - codes[firsts]) * _SHORT + np.arange(len(places)) - firsts)
        yield self._cut(Cut.PATTERN, start, stop, _sums(steps, self.owner[places]))

    def outlines(self) -> Iterator[Fragments]:
        start, stop = self.tokens
        place = np.arange(len(start)) - self.owner[start].searchsorted(self.owner[start])
        keys = self.letters[start] + _mixed((stop - start) * 4 * _SHORT + place)
        for cut, own in (Cut.INITIALS, keys), (Cut.OUTLINE, _mixed(keys) + self.letters[stop - 1]):
            yield self._cut(
                cut, self.cells[0], self.cells[1], _sums(_mixed(own), self.owner[start])
            )


def stumps(cells: Sequence[str]) -> Fragments:
    """Return each long word without its first two letters, and again without its last two.

    Where even these differ between people, chance does not bring about a whole word. Each has the
    sort of its word.
    """
    blocks = []
    for first in range(0, len(cells), _BLOCK):
        found = Fragments.joined([*_Stream(cells[first : first + _BLOCK]).stumps()])
        blocks.append(found._replace(owner=found.owner + first))
    return Fragments.joined(blocks)


def _spans(opens: Bools) -> Ints:
    """Return the starts and the stops of the runs that open at the marked places."""
    starts = np.flatnonzero(opens)
    return np.array([starts, np.append(starts, len(opens))[1:]])


def _places(start: Ints, stop: Ints) -> Ints:
    """Return all places from each start up to its stop."""
    lengths = np.maximum(stop - start, 0)
    places: Ints = np.repeat(start - np.cumsum(lengths) + lengths, lengths)
    return places + np.arange(len(places))


def _sums(keys: Ints, owner: Ints) -> Ints:
    """Return the sum of each owner's keys, which stand together."""
    start, stop = _spans(np.diff(owner, prepend=-1) != 0)
    totals = np.append(np.uint64(0), np.cumsum(keys))
    sums: Ints = totals[stop] - totals[start]
    return sums
