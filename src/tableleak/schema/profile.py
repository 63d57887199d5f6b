"""What the values of one column look like. A column's name is never looked at."""

import os
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from tableleak.arrays import Floats, Ints
from tableleak.schema.counters import serial_numbers
from tableleak.schema.file import Entry
from tableleak.spelling.cells import UNSPACED, Cells, is_filler, matches, replace

_STUDIED = 2_000
# Unicode's own classes take milliseconds to compile, which tells on a thousand columns.
_LETTER, _SYLLABLE = r"[a-z\x{c0}-\x{1ffff}]", r"[\x{3400}-\x{9fff}\x{ac00}-\x{d7af}]"


@dataclass(frozen=True, eq=False)
class Profile:
    """One column of the real tables, by table, with what the user declared about it."""

    name: str
    cells: Mapping[str, Cells]
    numbers: Mapping[str, Floats]
    """The distinct cells as floats, with NaN for blanks and words."""
    declared: Entry | None
    labelled: bool = False
    """Whether a file declares that the column holds labels."""

    @property
    def is_certain(self) -> bool:
        """False where a schema file leaves the column's role open."""
        return self.declared is None or self.declared.certain

    @property
    def first(self) -> Cells:
        """The cells of the first table that has the column, which is the training table."""
        return next(iter(self.cells.values()))

    @cached_property
    def counts(self) -> list[Ints]:
        """For each table, how many rows hold each value but blanks and fillers like "unknown"."""
        return [cells.counts[cells.telling] for cells in self.cells.values()]

    @property
    def usual_count(self) -> int:
        """How many training rows share the value of the middle row, fillers aside.

        A filler stands far above the next value. The common ones of a skewed list of codes do not.
        """
        counts = np.sort(self.first.counts[~self.first.blank])
        is_apart = is_filler(counts)[1:] & (counts[1:] >= 4 * counts[:-1])
        counts = counts[: is_apart.argmax() + 1] if is_apart.any() else counts
        return int(counts[np.searchsorted(counts.cumsum(), counts.sum() / 2)])

    @cached_property
    def known(self) -> list[Floats]:
        """For each table, the numbers among those values."""
        pairs = zip(self.cells.values(), self.numbers.values(), strict=True)
        return [numbers[cells.telling & ~np.isnan(numbers)] for cells, numbers in pairs]

    @cached_property
    def labels(self) -> pa.Array:
        """The distinct values of all tables, where `042` and `42` are one."""
        text = pa.concat_arrays([cells.text.filter(cells.telling) for cells in self.cells.values()])
        return pc.unique(replace(text, r"^0+(\d[\d.]*)$", r"\1"))

    @cached_property
    def sample(self) -> pa.Array:
        """Enough of the labels to judge their form by."""
        return self.labels[:: 1 + len(self.labels) // _STUDIED]

    @property
    def filled(self) -> int:
        return sum(int(counts.sum()) for counts in self.counts)

    @property
    def unique(self) -> float:
        """The share of rows that have a value to themselves, in the table where it is least."""
        return min(((own == 1).sum() / own.sum() for own in self.counts if len(own)), default=0)

    @cached_property
    def is_numeric(self) -> bool:
        counts = np.concatenate([cells.counts[~cells.blank] for cells in self.cells.values()])
        values = np.concatenate([n[~self.cells[role].blank] for role, n in self.numbers.items()])
        words = np.isnan(values)
        strays = counts[words].sum()
        if len(np.unique(values[~words])) <= 12:  # "1, 2, 3+" is a scale, with no stray in it
            return bool(strays <= (counts.sum() > 2))
        return bool(strays <= 0.05 * counts.sum() or words.mean() <= 0.1)

    @cached_property
    def is_whole(self) -> bool:
        return self.is_numeric and not any((known % 1).any() for known in self.known)

    @cached_property
    def is_padded(self) -> bool:
        """Whether some table fills the digits up with zeros, as in `02134` and `008.45`."""
        for cells in self.cells.values():
            if cells.from_text and (padded := matches(cells.text, r"0\d+(\.\d+)?")).any():
                widths = np.asarray(pc.utf8_length(replace(cells.text, r"\..*", "")))
                if widths[padded].min() <= widths[cells.plain & cells.telling].min(initial=99):
                    return True
        return False

    def share(self, pattern: str) -> float:
        """Return the share of the labels that have this form."""
        return float(matches(self.sample, pattern).mean()) if len(self.sample) else 0

    @property
    def words(self) -> float:
        """The mean number of words in a label. Two letters of a script without spaces are one."""
        spaces = pc.mean(pc.count_substring(self.sample, " ")).as_py() or 0
        letters = pc.mean(pc.count_substring_regex(self.sample, UNSPACED)).as_py() or 0
        return float(spaces + max(1, letters / 2))

    @property
    def has_addresses(self) -> bool:
        return self.share(r".*[^ ]@[^ ].*") > 0.5

    @property
    def has_full_names(self) -> bool:
        """Whether labels are a few words each, with none that most share, such as "Hospital"."""
        word = rf"{_LETTER}({_LETTER}|[.'-])*,?"
        if self.share(rf"{word}([ _.]{word}){{1,4}}|{_SYLLABLE}{{2,5}}") < 0.9:
            return False
        words = pc.list_flatten(pc.split_pattern_regex(self.sample, "[ _]"))
        return bool(pc.max(pc.value_counts(words).field("counts")).as_py() < 0.7 * len(self.sample))

    @property
    def has_serials(self) -> bool:
        """Whether values are numbered, as `P017`, or are whole numbers of six digits or more."""
        if self.is_numeric:
            values = np.unique(np.concatenate(self.known))
            return _has_digits(values, 6) and is_arbitrary(values)
        if self.share(r"(\D*\d?\d\D+|\D*)(19|20)\d\d(\D+\d?\d)?\D*") > 0.9:
            return False  # periods, such as 2024-W05
        numbered = len(serial_numbers(self.first, 0.9)) > 0
        return numbered or self.share(r"\S*\d\S*\d\S*\d\S*\d\S*\d\S*") > 0.9

    @property
    def repeats_by_chance(self) -> bool:
        """Whether numbers repeat about as seldom as amounts drawn from their wide range would."""
        values = np.unique(np.concatenate(self.known))
        room = np.ptp(values) + 1
        expected = -room * np.expm1(-self.filled / room)
        return bool(len(values) >= 0.9 * expected and room > min(values.min() / 10, 1e6))

    @property
    def may_be_issued(self) -> bool:
        """Whether numbers are dense, even or of one length, unlike skewed weights and amounts.

        An amount that is zero for most rows, such as a tax loss, is issued to nobody.
        """
        cells, values = self.first, np.unique(np.concatenate(self.known))
        if self.counts[0].sum() < cells.counts[~cells.blank].sum() / 2:
            return False
        is_dense = np.median(np.diff(values)) <= 2
        return bool(is_dense or is_arbitrary(values) or _have_one_length(values, 4))

    @property
    def has_long_keys(self) -> bool:
        """Whether values are too long and arbitrary for a list of codes, like phone numbers."""
        if self.is_numeric:
            values = np.unique(np.concatenate(self.known))
            if not _has_digits(values, 8) or _are_times(values):
                return False
            if values.min() < 1e8 and not is_arbitrary(values):
                return False
            return len(np.unique(values % 10)) > min(4, len(values) / 3)
        if self.share(r"[\w+(][\w ()./+=-]*") < 0.9 or self.share(r".*\d[ a-z]*") < 0.5:
            return False
        labels = self.sample.to_pylist()
        start = len(os.path.commonprefix(labels))  # noqa: RUF071
        tails = pa.array([label[start:] for label in labels])
        long = matches(tails, r"[^\d]{0,3}(\d[^\d]{0,2}){6,}|[\da-f-]{8,}|(\S*\d){2}\S{12,}")
        last_digits = pc.unique(replace(tails, r".*(\d)\D*", r"\1"))
        return bool(long.mean() > 0.7) and len(last_digits) > min(4, len(labels) / 3)


def is_long_integer(values: Floats) -> bool:
    """Tell whether these are whole numbers that all have the same length, of 8 digits or more."""
    return _have_one_length(values[~np.isnan(values)], 8)


def _have_one_length(values: Floats, least: int) -> bool:
    if not len(values) or values.min() < 10 ** (least - 1) or (values % 1).any():
        return False
    return len(set(np.log10([values.min(), values.max()]) // 1)) == 1


def _has_digits(values: Floats, digits: int) -> bool:
    """Tell whether these are whole numbers of about one length, which most reach."""
    if not len(values) or values.min() < 0 or (values % 1).any():
        return False
    low, high = np.quantile(values, [0.2, 1])
    return bool(low >= 10 ** (digits - 1) and high < 10 * low)


def _are_times(values: Floats) -> bool:
    """Tell whether these may be epoch times, or times spelled as 2024013109."""
    low, high = values.min(), values.max()
    epochs = [(3e8 * unit, 2.2e9 * unit, 8e8 * unit) for unit in (1, 1e3, 1e6, 1e9)]
    spelled = [(1900 * unit, 2100 * unit, 200 * unit) for unit in (1e6, 1e8, 1e10)]
    return any(a <= low and high <= b and high - low < span for a, b, span in epochs + spelled)


def is_arbitrary(values: Floats) -> bool:
    """Tell whether numbers are spread evenly, unlike amounts, and are neither round nor times."""
    gaps = np.sort(values) - np.linspace(values.min(), values.max(), len(values))
    is_even = np.abs(gaps).max() <= (0.03 + 2 / len(values) ** 0.5) * np.ptp(values)
    return bool(is_even and (values % 100).any()) and not _are_times(values)
