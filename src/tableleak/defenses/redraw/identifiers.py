"""Made-up identifiers and text in the style of a column, with none of its values."""

import math
import re
import string
from collections import Counter, defaultdict
from dataclasses import dataclass

import numpy as np
import pandas as pd

from tableleak.defenses.notes import Event, Note
from tableleak.defenses.protocol import Change
from tableleak.schema import Role, Table
from tableleak.spelling.cells import is_blank

_TOKEN = re.compile(r"\d+|[^\W\d_]+|.", re.DOTALL)
_SERIAL = re.compile(r"(.*?)(\d{1,18})(\.0+|\D*)$")
_DIGIT, _LEADING, _UPPER, _LOWER = map(chr, range(4))  # masks, numbered like the alphabets
_STUDIED = 2_000
_SPARSE = 1_000  # made-up values meet a real one in fewer than one table of this many
_TRIES = 3


@dataclass(frozen=True)
class Identifiers:
    """Makes up every person's values and nothing else, for a release that leaks nothing else."""

    def apply(self, table: Table, rng: np.random.Generator) -> Change:
        people = [name for name, column in table.columns.items() if column.role is Role.PERSON]
        frame = table.frame.copy()
        for name in people:
            frame[name] = fresh_identifiers(frame[name], rng)
        return Change(frame, [Note(Event.NEW_IDENTIFIERS, name) for name in people])

    def __str__(self) -> str:
        return "identifiers only"


def fresh_identifiers(
    column: pd.Series, rng: np.random.Generator, rows: int | None = None, role: Role = Role.PERSON
) -> pd.Series:
    """Replace a text column's identifiers with made-up ones that look like them.

    Blanks stay blank, and cells that were equal stay equal. Row numbers count on from the lowest.
    With `rows`, the result has that many cells, and repeats no identifier.
    """
    codes, distinct = pd.factorize(column)
    count = len(column) if rows is None else rows
    if role is Role.ROW_NUMBER and (counted := _count_on(distinct, count)):
        return pd.Series(counted, dtype="str")
    if rows is not None:
        codes = np.where(rng.choice(codes, rows) < 0, -1, np.arange(rows))
    made = Lookalikes(pd.Series(distinct), unique=True).make(int(codes.max(initial=-1)) + 1, rng)
    fresh = pd.Series(np.array([*made, None], dtype=object)[codes], dtype="str")
    return fresh if rows is not None else fresh.mask(is_blank(column), column.to_numpy())


def _count_on(distinct: pd.Index, rows: int) -> list[str]:
    """Return row numbers from the lowest of some on, with its prefix and leading zeros."""
    numbered = distinct[distinct.str.contains(r"\d")]
    lengths = numbered.str.len()
    if not len(numbered) or not (found := _SERIAL.match(numbered[lengths == lengths.min()].min())):
        return []
    before, digits, after = found.groups()
    return [f"{before}{int(digits) + row:0{len(digits)}}{after}" for row in range(rows)]


class Lookalikes:
    """Makes text with the lengths, the punctuation and the commonest words of some distinct values.

    A word is kept only if a good share of the values have it, as `example.com` or `Mrs`. Values
    that are to be `unique` name people, and common words alone make a real name: they keep only a
    word that a fifth of them have in one place, and never all of their words. They get longer than
    any real one where chance could otherwise hit one: avoiding the real values instead would show
    them as the gaps.
    """

    def __init__(self, distinct: pd.Series, *, unique: bool) -> None:
        self.taken, self.unique = set(distinct.tolist()), unique
        studied = [_TOKEN.findall(x) for x in distinct.iloc[:: 1 + len(distinct) // _STUDIED]]
        anywhere = Counter(token for tokens in studied for token in set(tokens))
        in_place = Counter(pair for tokens in studied for pair in enumerate(tokens))

        def is_kept(place: int, token: str) -> bool:
            if token.isalpha() and len(token) > 2 and not unique:
                return anywhere[token] >= max(10, len(studied) / 50)
            return not token.isalnum() or in_place[place, token] >= max(10, len(studied) / 5)

        used = set("".join(pair[1] for pair in in_place if not is_kept(*pair)))
        self.alphabets = [string.digits, string.digits[1:]]
        for letters in (string.ascii_uppercase, string.ascii_lowercase):
            seen = "".join(sorted(used.intersection(letters)))  # so that hexadecimal stays so
            self.alphabets.append(seen if len(seen) >= 6 else letters)
        self.shapes = [[t if is_kept(i, t) else _mask(t) for i, t in enumerate(x)] for x in studied]
        for shape, tokens in zip(self.shapes, studied, strict=True):
            if unique and shape == tokens:
                shape[:] = [_mask(token) if token.isalnum() else token for token in tokens]
        # Any kept word may stand for another in the same place, so that no sentence is handed on.
        self.words: dict[tuple[int, int], list[str]] = defaultdict(list)
        for place, token in (pair for shape in self.shapes for pair in enumerate(shape)):
            if token.isalpha():
                self.words[self._slot(place, token)].append(token)
        self.longest = int(distinct.str.len().max()) if len(distinct) else 0

    def _slot(self, place: int, word: str) -> tuple[int, int]:
        return place, len(word) if self.unique else 0

    def make(self, count: int, rng: np.random.Generator) -> list[str]:
        room = math.log10(_SPARSE * (1 + count) * (1 + len(self.taken)))
        made: list[str] = []
        taken, attempt = set(self.taken), 0
        while len(made) < count:
            picks = Counter(rng.integers(len(self.shapes), size=count - len(made)).tolist())
            for pick, number in picks.items():
                shape = self.shapes[pick]
                extra = max(0, attempt - _TRIES) + self.unique * self._short_by(shape, room)
                for value in self._fill(shape, number, extra, rng):
                    if value not in taken:
                        made.append(value)
                        taken.update([value] if self.unique else [])
            attempt += 1
        return [made[i] for i in rng.permutation(count)]

    def _short_by(self, shape: list[str], room: float) -> int:
        """The digits to add, until a shape has 10**room values or is longer than any real one."""
        mask = "".join(shape)
        own = sum(mask.count(chr(i)) * math.log10(len(a)) for i, a in enumerate(self.alphabets))
        return max(0, min(math.ceil(room - own), self.longest + 1 - len(mask)))

    def _fill(
        self, shape: list[str], count: int, extra: int, rng: np.random.Generator
    ) -> list[str]:
        """`count` values of one shape, with `extra` more digits."""
        tokens = list(shape)
        digits = [i for i, token in enumerate(tokens) if token[0] in (_DIGIT, _LEADING)]
        grown = digits[-1] if digits else 0
        tokens[grown] += _DIGIT * extra
        columns = []
        for place, token in enumerate(tokens):
            if token.isalpha():
                columns.append(rng.choice(self.words[self._slot(place, token)], count))
                continue
            letters = np.tile(np.array([ord(c) for c in token], np.uint32), (count, 1))
            for i, alphabet in enumerate(self.alphabets):
                if chr(i) in token:
                    masked = letters == i
                    letters[masked] = rng.choice([ord(c) for c in alphabet], masked.sum())
            columns.append(letters.view(f"U{len(token)}")[:, 0])
        return ["".join(row) for row in zip(*(column.tolist() for column in columns), strict=True)]


def _mask(token: str) -> str:
    """A token with each character replaced by the mask of its alphabet."""
    if token.isdigit():
        return (_DIGIT if token[0] == "0" else _LEADING) + _DIGIT * (len(token) - 1)
    return "".join(_UPPER if c.isupper() else _LOWER for c in token)
