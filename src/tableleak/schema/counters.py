"""The one test of whether a column only numbers the rows."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from tableleak.arrays import Ints
from tableleak.spelling.cells import Cells, replace

_SERIAL = r"^(?P<before>[^@]*?)0*(?P<number>\d{1,18})(?P<after>[^\d@]*)$"
_DENSE = 0.2  # of a range


def serial_numbers(cells: Cells, least_share: float = 1) -> Ints:
    """Return the numbers in values such as `7` or `P007`, in the order in which they first appear.

    There are none unless `least_share` of the distinct values differ in nothing but their number.
    An e-mail address is never such a value.
    """
    text = replace(cells.text.filter(~cells.blank), r"^(\d+)\.0*$", r"\1")
    parts = pc.extract_regex(text, _SERIAL).drop_null()
    if len(parts) < max(2, least_share * len(text)):
        return np.zeros(0, np.int64)
    forms = np.asarray(parts.field("before").dictionary_encode().indices, np.int64) * len(parts)
    forms += np.asarray(parts.field("after").dictionary_encode().indices)
    is_serial = np.unique(forms, return_counts=True)[1].max() >= least_share * len(text)
    return np.asarray(parts.field("number").cast(pa.int64()))[: None if is_serial else 0]


def counts_rows(cells: Cells) -> bool:
    """Tell whether the values were handed out by counting, and so say nothing about anybody.

    They count up the table one by one, from any number and with any prefix, or they are all
    the numbers from 0 or 1 in any order. One gap is enough to make them something else, since
    the gaps show who is missing.
    """
    numbers = serial_numbers(cells)
    if len(numbers) < 2:
        return False
    steps = np.diff(np.sort(numbers) if numbers.min() <= 1 else numbers)
    return bool((steps == 1).all())


def is_serial(cells: Cells) -> bool:
    """Tell whether values are numbers that fill much of their range, with nothing inside them."""
    numbers = serial_numbers(cells)
    return len(numbers) > 1 and len(numbers) >= _DENSE * (np.ptp(numbers) + 1)
