"""Made-up identifiers, in shapes that many people share.

A cell's outline is its punctuation and the kind of each run of letters or digits: `AC-0017` has the
outline `A-0`. Common outlines come through the gate first, and then the common lengths and words at
each place of each outline.
"""

import math
import re
import string
import uuid
from collections import defaultdict
from dataclasses import dataclass, field, replace
from typing import NamedTuple

import numpy as np
import pandas as pd

from tableleak.arrays import Ints
from tableleak.privacy import Gate, Guarantee, Rows
from tableleak.redraw.composites import each_cell
from tableleak.schema import Role
from tableleak.spelling.cells import BLANKS, is_blank

_RUN = re.compile(r"[0-9]+|[^\W\d_]+")
_HEXADECIMAL = re.compile(r"(?=.*[0-9])(?:[0-9a-f-]{16,}|[0-9A-F-]{16,})")
_HEXADECIMAL_RUN = re.compile(r"[^-]+")
_SERIAL = re.compile(r"(.*?)([0-9]{1,18})(\.0+|\D*)", re.DOTALL)
_ALPHABETS = {
    "0": string.digits,
    "1": string.digits,  # with no leading zero
    "a": string.ascii_lowercase,
    "A": string.ascii_uppercase,
    "T": string.ascii_lowercase,  # with a capital first
    "x": string.digits + "abcdef",
    "X": string.digits + "ABCDEF",
}
_PLACE = re.compile(f"[{''.join(_ALPHABETS)}]")
_MOST_PLACES = 8  # a length and a word for each are as many keys as the gate takes of a person
_WORD_SHARE, _WORD_PEOPLE = 0.2, 10  # a word that fewer share may be part of somebody's name
_ALWAYS = 0.7  # words with this share fill their place, and noise accounts for the rest
_USUAL_LENGTH = 6  # of a run whose real lengths are too scattered to be learnt
_SPARSE = 1_000  # made-up values meet a real one in fewer than one table of this many
_FITTING = 100  # a value gets no more digits while fewer than one in so many is somebody's
_BEYOND = 2  # digits past the longest common length leave the real values, rare long ones too
_NOISELESS = 1e9  # an epsilon at which the gate's counts are exact


class Room(NamedTuple):
    """How many possible values made-up ones need, as powers of ten."""

    own: float
    """To differ from one another."""
    fitting: float
    """For one of them seldom to be somebody's."""
    sparse: float
    """For all of them together seldom to meet a real one."""
    spare: str
    """The digits with which hardly any real value's last number starts."""


@dataclass
class Outline:
    """A common outline, with the noisy counts of the lengths and the words at each place."""

    text: str
    people: float
    lengths: dict[int, dict[int, float]] = field(default_factory=lambda: defaultdict(dict))
    words: dict[int, dict[str, float]] = field(default_factory=lambda: defaultdict(dict))

    def make(self, count: int, room: Room, rng: np.random.Generator) -> list[str]:
        """Return values of the real ones' length, unless that is too crowded."""
        kinds, between = _PLACE.findall(self.text), _PLACE.split(self.text)
        # Common words alone can make a real name, so one place never takes a word.
        tops = [max(self.words[at].values(), default=0) for at in range(len(kinds))]
        free = int(np.argmin(tops))
        numbered = (at for at, kind in enumerate(kinds) if kind in "01" and not self.words[at])
        grown = max(numbered, default=free)
        runs, variety = [], np.zeros(count)
        for at, kind in enumerate(kinds):
            options = self.lengths[at] or {_USUAL_LENGTH: 1.0}
            lengths = rng.choice(list(options), count, p=_shares(options))
            own = _random_runs(kind, lengths, rng)
            is_word = np.zeros(count, bool)
            if (words := self.words[at]) and at != free:
                share = sum(words.values()) / self.people
                is_word = rng.random(count) < (1 if share >= _ALWAYS else share)
                own[is_word] = rng.choice(list(words), is_word.sum(), p=_shares(words))
            variety += np.where(is_word, 0, lengths * math.log10(len(_ALPHABETS[kind])))
            runs.append((own, max(options) - lengths))
        cells, short = [own for own, _ in runs], runs[grown][1]
        if standard := _standard(self.text, cells, rng):
            return standard
        spare = room.spare.replace("0", "") if self.text == "1" else room.spare
        is_spare = grown == max((at for at, kind in enumerate(kinds) if kind in "01"), default=-1)
        is_spare &= bool(spare) and variety.min() + math.log10(len(spare) / 10 or 1) >= room.own
        if is_spare and variety.min() < room.sparse:
            firsts = rng.choice(list(spare), count)
            cells[grown] = np.array(
                [a + b[1:] for a, b in zip(firsts, cells[grown], strict=True)], object
            )
        elif (is_crowded := variety < room.fitting).any():
            most = short + max(_BEYOND, math.ceil(room.own) - variety.min())
            extra = np.minimum(np.ceil(room.sparse - variety), np.ceil(most)) * is_crowded
            cells[grown] = cells[grown] + _random_runs("0", extra.astype(np.int64), rng)
        made = np.full(count, between[0], object)
        for own, after in zip(cells, between[1:], strict=True):
            made += own + after
        return list(made)


@dataclass(frozen=True)
class Lookalikes:
    """Makes values that look like a column's. It is given none of them."""

    outlines: list[Outline]
    blank_share: float = 0.0
    spare: str = ""

    def make(
        self, count: int, rng: np.random.Generator, taken: set[str] | None = None
    ) -> list[str]:
        """Return different values, and none that is `taken`."""
        # Without a common outline, digits are what every type of column can hold.
        outlines = self.outlines or [Outline("1", count, defaultdict(dict, {0: {7: 1.0}}))]
        people = np.array([outline.people for outline in outlines])
        real = 1 + float(people.sum())
        sizes = 2 + 2 * count, _FITTING * max(real, count), _SPARSE * (1 + count) * real
        room = Room(math.log10(sizes[0]), math.log10(sizes[1]), math.log10(sizes[2]), self.spare)
        made: dict[str, None] = {}
        while len(made) < count:
            counts = rng.multinomial(count, people / people.sum())
            for outline, own in zip(outlines, counts.tolist(), strict=True):
                values = outline.make(own, room, rng) if own else []
                made |= dict.fromkeys(x for x in values if not taken or x not in taken)
        values = list(made)
        return [values[at] for at in rng.permutation(len(values))[:count]]

    def column(self, rows: int, rng: np.random.Generator) -> pd.Series:
        """Return a column of different values, with its share of blanks."""
        made = pd.Series(self.make(rows, rng), dtype="str")
        return made.mask(rng.random(rows) < self.blank_share)

    @property
    def has_digits(self) -> bool:
        """Whether values are codes, which lose less than words do by being made up."""
        return any(set(outline.text) & set("01xX") for outline in self.outlines)


@dataclass(frozen=True)
class RowNumbers:
    """Numbers the rows from `first` on, between a prefix and a suffix."""

    before: str = ""
    first: int = 1
    width: int = 1
    after: str = ""

    def column(self, rows: int, rng: np.random.Generator) -> pd.Series:
        numbers = range(self.first, self.first + rows)
        return pd.Series(
            [f"{self.before}{n:0{self.width}}{self.after}" for n in numbers], dtype="str"
        )


def learn_lookalikes(gate: Gate, name: str) -> Lookalikes:
    """Spend a gate's allowance on the outlines, lengths and words that a column's people share."""

    def outlined(rows: Rows) -> Rows:
        cells = np.where(pd.isna(rows[name]), "", rows[name])
        return {"cell": cells, "outline": each_cell(_outline, cells)}

    view = gate.derive(outlined)
    blank, filled = view.counts(lambda rows: (rows["outline"] != "").astype(np.int64), 2, 0.1)
    blank_share = blank / (blank + max(filled, 1)) if blank > 3 * gate.sigma(0.1) else 0.0
    view = view.where(lambda rows: rows["outline"] != "")
    texts, counts = view.common(lambda rows: rows["outline"], 0.22)
    outlines = [Outline(*own) for own in zip(texts.tolist(), counts.tolist(), strict=True)]
    numbers = {outline.text: number for number, outline in enumerate(outlines)}

    def keys_of(cell: str) -> list[str]:
        if (number := numbers.get(_outline(cell) or "")) is None:
            return []
        runs = enumerate(_run_pattern(cell).findall(cell))
        return [f"{number} {at} {key}" for at, run in runs for key in (f"#{len(run)}", run)]

    def listed(rows: Rows, owners: Ints) -> tuple[Rows, Ints]:
        firsts = np.flatnonzero(np.diff(owners, prepend=-1))
        lists = each_cell(keys_of, rows["cell"][firsts])
        keys = np.array([key for own in lists for key in own], object)
        return {"key": keys}, np.repeat(firsts, np.array([len(own) for own in lists], np.int64))

    if outlines:
        keys, counts = view.regroup(listed).common(lambda rows: rows["key"], 0.6, once=True)
        for key, count in zip(keys.tolist(), counts.tolist(), strict=True):
            number, at, value = key.split(" ")
            outline = outlines[int(number)]
            count *= math.sqrt(2 * len(_PLACE.findall(outline.text)))  # undoes the keys' weights
            if value.startswith("#"):
                outline.lengths[int(at)][int(value[1:])] = count
            elif count >= max(_WORD_PEOPLE, _WORD_SHARE * outline.people):
                outline.words[int(at)][value] = count
    firsts = view.counts(lambda rows: each_cell(_first_digit, rows["cell"]).astype(int), 10, 0.08)
    is_spare = firsts < max(min(2 * gate.sigma(0.08), firsts.max() / 5), 0.5)
    return Lookalikes(outlines, float(blank_share), "".join(map(str, np.flatnonzero(is_spare))))


def learn_row_numbers(gate: Gate, name: str, people: float) -> RowNumbers:
    """Spend a gate's allowance on the prefix, the suffix and the size that row numbers share.

    The lowest number is one person's, so counting starts from 1, or from a round number.
    """

    def rounded(cell: str) -> str | None:
        """Return `P0000` for `P0017`, and `P2000` for `P2417`."""
        found = _SERIAL.fullmatch(cell)
        return found and found[1] + found[2][0].ljust(len(found[2]), "0") + found[3]

    cells, _ = gate.common(lambda rows: each_cell(rounded, rows[name]), 1)
    if not len(cells) or not (found := _SERIAL.fullmatch(min(cells, key=lambda x: (len(x), x)))):
        return RowNumbers()
    before, digits, after = found.groups()
    start = int(digits) if int(digits) > 3 * people else 0  # a lower one is a stretch of 1, 2, 3
    return RowNumbers(before, start + 1, len(digits) if digits[0] == "0" else 1, after)


def fresh_identifiers(
    column: pd.Series, rng: np.random.Generator, rows: int | None = None, role: Role = Role.PERSON
) -> pd.Series:
    """Replace identifiers with made-up ones that look like them. It reads them without noise.

    Blanks stay blank, and cells that were equal stay equal. Row numbers count on from the lowest.
    With `rows`, the column is made up already. The result then has that many cells, repeats no
    identifier, and keeps to the first digits by which the column avoids the real ones.
    """
    codes, distinct = pd.factorize(column)
    serials = map(_SERIAL.fullmatch, sorted(distinct, key=lambda cell: (len(cell), cell)))
    if role is Role.ROW_NUMBER and (lowest := next(filter(None, serials), None)):
        before, digits, after = lowest.groups()
        numbers = RowNumbers(before, int(digits), len(digits), after)
        return numbers.column(len(column) if rows is None else rows, rng)
    if rows is not None:
        codes = np.where(rng.choice(codes, rows) < 0, -1, np.arange(rows))
    gate = Gate.over({"cell": distinct.to_numpy(object)}, None, Guarantee.of(_NOISELESS), rng)
    maker = learn_lookalikes(gate, "cell")
    if rows is not None:
        maker = replace(maker, spare="".join(sorted(set(string.digits) - set(maker.spare))))
    made = maker.make(int(codes.max(initial=-1)) + 1, rng, set(distinct))
    fresh = pd.Series(np.array([*made, None], dtype=object)[codes], dtype="str")
    return fresh if rows is not None else fresh.mask(is_blank(column), column.to_numpy())


def _first_digit(cell: str) -> int:
    """Return the digit with which a cell's last number starts, or -1."""
    runs = re.findall(r"[0-9]+", cell)
    return int(runs[-1][0]) if runs else -1


def _standard(outline: str, runs: list[np.ndarray], rng: np.random.Generator) -> list[str] | None:
    """Return values as valid IPv4 addresses or random UUIDs, if they have the form of those."""
    lengths = [max(map(len, own)) for own in runs]
    if re.fullmatch(r"[01](\.[01]){3}", outline) and max(lengths) <= 3:
        octets = (
            np.where(x > 255, rng.integers(100, 256, len(x)), x) for x in np.array(runs).astype(int)
        )
        return [".".join(map(str, own)) for own in zip(*octets, strict=True)]
    if outline.lower() == "x-x-x-x-x" and lengths == [8, 4, 4, 4, 12]:
        made = (str(uuid.UUID(bytes=rng.bytes(16), version=4)) for _ in runs[0])
        return [own.upper() if outline.isupper() else own for own in made]
    return None


def _run_pattern(cell: str) -> re.Pattern[str]:
    return _HEXADECIMAL_RUN if _HEXADECIMAL.fullmatch(cell) and not cell.isdigit() else _RUN


def _outline(cell: str) -> str | None:
    """Return a cell's outline, which is empty for a blank, or None if it has no simple one."""
    if cell.strip().lower() in BLANKS:
        return ""
    if (pattern := _run_pattern(cell)) is _HEXADECIMAL_RUN:
        text, places = pattern.subn("X" if cell.isupper() else "x", cell)
    else:
        text, places = pattern.subn(lambda run: _kind(run[0]), cell)
    return text if 0 < places <= _MOST_PLACES else None


def _kind(run: str) -> str:
    if run[0] in string.digits:
        return "0" if run[0] == "0" else "1"
    return "A" if run.isupper() else "T" if run[0].isupper() else "a"


def _shares(counts: dict[int, float] | dict[str, float]) -> list[float]:
    return [count / sum(counts.values()) for count in counts.values()]


def _random_runs(kind: str, lengths: Ints, rng: np.random.Generator) -> np.ndarray:
    """Return runs of random characters of one kind."""
    alphabet, width = np.array([ord(c) for c in _ALPHABETS[kind]], np.uint32), max(1, lengths.max())
    letters = rng.choice(alphabet, (len(lengths), width))
    if kind == "1":
        letters[:, 0] = rng.choice(alphabet[1:], len(lengths))
    elif kind == "T":
        letters[:, 0] += np.uint32(ord("A"))
        letters[:, 0] -= np.uint32(ord("a"))
    letters[np.arange(width) >= lengths[:, None]] = 0
    return letters.view(f"U{width}")[:, 0].astype(object)
