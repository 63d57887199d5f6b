"""REaLTabFormer's way to write a row: columns in a fixed order, and one token a digit.

Every column takes a fixed number of positions, and each position has its own few symbols. Given
the symbols before it, those that a position may take form one interval, which is the mask.
"""

import math
from collections import Counter

import numpy as np
import pandas as pd
import torch

from tableleak.arrays import Ints
from tableleak.generators.codec import UNSCORED, Encoded
from tableleak.generators.domain import Domain
from tableleak.generators.fields import Numbered, Ranged, Text

START = 0
_BLOCKS = 64  # positions this far apart share tokens, which bounds a wide table's vocabulary


class _Numerals:
    """A coded field as a sign (blank, negative or not) and the digits of its code."""

    def __init__(self, field: Numbered) -> None:
        self.field, self.radices, (low, high) = field, field.radices, field.span
        sizes = {-1: (max(1, -high), -low), 1: (max(0, low), high)}
        sizes = {sign: ends for sign, ends in sizes.items() if ends[0] <= ends[1]}
        if field.blanks:  # a blank borrows the digits of a value, so that constant ones stay so
            filler = next(iter(sizes.values()), (0, 0))[0]
            sizes[0] = filler, filler
        self.signs, self.blank = list(sizes), len(sizes) - 1
        self.sizes = [len(sizes), *self.radices]
        # (signs, positions) each: the first row of symbols with each sign, and the last
        self.first, self.last = (
            np.array([self._symbols(sign, ends[end]) for sign, ends in sizes.items()])
            for end in (0, 1)
        )
        varies = np.ptp(np.vstack([self.first, self.last])[:, 1:], axis=0) > 0
        self.free = [len(sizes) > 1, *np.logical_or.accumulate(varies)]

    def _symbols(self, sign: int, size: int) -> list[int]:
        digits = []
        for radix in reversed(self.radices):
            size, digit = divmod(size, radix)
            digits.append(digit)
        return [self.signs.index(sign), *reversed(digits)]

    def encode(self, cell: str) -> list[int] | None:
        if not cell:
            return self.first[-1].tolist() if self.field.blanks else None
        low, high = self.field.span
        if low > high or (code := self.field.code(cell)) is None:
            return None
        code = min(max(code, low), high)
        return self._symbols(-1 if code < 0 else 1, abs(code))

    def decode(self, symbols: list[int]) -> str:
        sign, size = self.signs[symbols[0]], 0
        for radix, digit in zip(self.radices, symbols[1:], strict=True):
            size = size * radix + digit
        return self.field.cell(sign * size) if sign else ""

    def bounds(self, before: Ints) -> tuple[Ints, Ints]:
        rows, at = before.shape
        if at == 0:
            return np.zeros(rows, int), np.full(rows, self.sizes[0] - 1)
        first, last = self.first[before[:, 0]], self.last[before[:, 0]]
        return (
            np.where((before == first[:, :at]).all(1), first[:, at], 0),
            np.where((before == last[:, :at]).all(1), last[:, at], self.sizes[at] - 1),
        )


class _Letters:
    """A text field as its characters, and symbol 0 from its end on."""

    def __init__(self, field: Text) -> None:
        self.field, self.letters = field, ["", *field.alphabet]
        self.symbols = {letter: symbol for symbol, letter in enumerate(self.letters)}
        self.sizes = [len(self.letters)] * field.length
        self.first = np.zeros((1, field.length), int)
        self.free, self.blank = [True] * field.length, 0

    def encode(self, cell: str) -> list[int] | None:
        symbols = [self.symbols[letter] for letter in cell if letter in self.symbols]
        if not symbols and not self.field.blanks:
            return None
        return (symbols + [0] * self.field.length)[: self.field.length]

    def decode(self, symbols: list[int]) -> str:
        return "".join(self.letters[symbol] for symbol in symbols)

    def bounds(self, before: Ints) -> tuple[Ints, Ints]:
        rows, at = before.shape
        low = np.full(rows, int(at == 0 and not self.field.blanks))
        return low, np.where(before.all(1), len(self.letters) - 1, 0)


class DigitsCodec:
    def __init__(self, domain: Domain) -> None:
        self.names = domain.names
        self.columns: list[_Numerals | _Letters] = []
        for field in domain.fields:
            assert isinstance(field, Numbered | Text)
            self.columns.append(
                _Numerals(field) if isinstance(field, Numbered) else _Letters(field)
            )
        # A position is a column and a place in it. Places that never vary are left out.
        self.positions = [
            (number, at)
            for number, column in enumerate(self.columns)
            for at in np.flatnonzero(column.free).tolist()
        ] or [(0, 0)]
        self.length = len(self.positions)
        self.sizes = [self.columns[number].sizes[at] for number, at in self.positions]
        blocks = [
            _BLOCKS + number if isinstance(self.columns[number], _Letters) else position % _BLOCKS
            for position, (number, _) in enumerate(self.positions)
        ]
        widths = np.zeros(_BLOCKS + len(self.columns), int)
        np.maximum.at(widths, blocks, self.sizes)
        self.offsets = (START + 1 + np.cumsum(widths) - widths)[blocks]
        self.vocabulary = START + 1 + int(widths.sum())
        self.scales = [
            slice(offset, offset + size)
            for (number, at), offset, size in zip(
                self.positions, self.offsets, self.sizes, strict=True
            )
            if at and size > 3 and isinstance(self.columns[number].field, Ranged)
        ]
        """The tokens of each digit, in the order of their values."""
        bias = torch.full((self.length, self.vocabulary), -math.inf)
        for position, (offset, size) in enumerate(zip(self.offsets, self.sizes, strict=True)):
            bias[position, offset : offset + size] = 0
            number, at = self.positions[position]
            column = self.columns[number]
            if at == 0 and 0 < (share := column.field.blanks) < 1:
                # Even an untrained model then leaves the right share of cells blank.
                bias[position, offset + column.blank] = math.log((size - 1) * share / (1 - share))
        self.bias = bias

    def encode(self, cells: pd.DataFrame, rng: np.random.Generator) -> Encoded:
        symbols = []
        for name, column in zip(self.names, self.columns, strict=True):
            codes, distinct = pd.factorize(cells[name])
            unfit = [UNSCORED] * len(column.sizes)
            spelled = np.array([column.encode(cell) or unfit for cell in distinct], np.int32)
            symbols.append(spelled.reshape(-1, len(unfit))[codes])
        fits = np.all([each[:, 0] != UNSCORED for each in symbols], axis=0)
        chosen = np.column_stack([symbols[number][fits, at] for number, at in self.positions])
        targets = torch.from_numpy(chosen + self.offsets)
        return Encoded(torch.nn.functional.pad(targets[:, :-1], (1, 0), value=START), targets)

    def draft(self, rows: int, rng: np.random.Generator) -> "_Draft":
        return _Draft(self, rows)


class _Draft:
    def __init__(self, codec: DigitsCodec, rows: int) -> None:
        self.codec, self.position = codec, 0
        self.symbols = [np.tile(column.first[0], (rows, 1)) for column in codec.columns]
        self.tokens = torch.full((rows,), START)
        self.faults: Counter[str] = Counter()

    @property
    def done(self) -> bool:
        return self.position == self.codec.length

    def options(self, logits: torch.Tensor) -> torch.Tensor:
        number, at = self.codec.positions[self.position]
        offset, size = self.codec.offsets[self.position], self.codec.sizes[self.position]
        low, high = self.codec.columns[number].bounds(self.symbols[number][:, :at])
        barred = (np.arange(size) < low[:, None]) | (np.arange(size) > high[:, None])
        tokens = slice(offset, offset + size)
        own = logits[:, tokens].float().cpu() + self.codec.bias[self.position, tokens]
        return own.masked_fill(torch.from_numpy(barred), -math.inf)

    def take(self, choices: torch.Tensor) -> None:
        number, at = self.codec.positions[self.position]
        self.symbols[number][:, at] = choices.numpy()
        self.tokens = choices + int(self.codec.offsets[self.position])
        self.position += 1

    def cells(self) -> pd.DataFrame:
        columns = zip(self.codec.names, self.codec.columns, self.symbols, strict=True)
        return pd.DataFrame(
            {name: [*map(column.decode, symbols.tolist())] for name, column, symbols in columns}
        )
