"""What a column is taken for, judged on the real tables together."""

import re
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from tableleak.arrays import Floats
from tableleak.io.header import INDEX
from tableleak.schema.column import Kind, Role
from tableleak.schema.counters import counts_rows
from tableleak.schema.file import Entry
from tableleak.spelling.cells import Cells
from tableleak.spelling.dates import Dates

_PERSONAL_WORDS = {"iban", "ssn", "nhs", "mrn", "phone", "mobile", "passport", "email", "mail"}
_ID_WORDS = {"id", "uid", "uuid", "guid", "key", "serial", "account", "acct", *_PERSONAL_WORDS}
_PEOPLE_WORDS = {
    *("patient", "person", "subject", "participant", "respondent", "customer", "client", "user"),
    *("member", "employee", "student", "first", "last", "full", "given", "family"),
}
_NUMBER_WORDS = {"number", "no", "nr", "num"}
_FEW_VALUES = 12


class Profile(NamedTuple):
    """One column of the real tables, by table, with the kind that the user declared, if any."""

    name: str
    cells: Mapping[str, Cells]
    numbers: Mapping[str, Floats]
    """The distinct cells as floats, with NaN for blanks and words."""
    declared: Entry | None
    labelled: bool = False
    """Whether a file declares that the column holds labels."""


class Inferred(NamedTuple):
    kind: Kind
    role: Role
    is_certain: bool = True


def infer_roles(profiles: Sequence[Profile]) -> list[Inferred]:
    """Decide what each column is, from all columns together."""
    long = sum(is_long_integer(next(iter(p.numbers.values()))) for p in profiles)
    kinds = (
        p.declared.kind
        if p.declared
        else _infer_kind(
            p.name, [*p.cells.values()], [*p.numbers.values()], long > len(profiles) / 2
        )
        for p in profiles
    )
    roles = {Kind.IDENTIFIER: Role.PERSON, Kind.TEXT: Role.FREE_TEXT}
    return [
        Inferred(
            kind,
            Role.ROW_NUMBER
            if kind is Kind.IDENTIFIER and counts_rows(next(iter(p.cells.values())))
            else roles.get(kind, Role.MEASURE),
        )
        for p, kind in zip(profiles, kinds, strict=True)
    ]


def _infer_kind(name: str, columns: Sequence[Cells], numbers: Sequence[Floats], wide: bool) -> Kind:
    """`numbers` has each table's distinct cells as floats.

    `wide` says that most of the table's columns are long whole numbers, which then are
    measurements and not account numbers.
    """
    counts = np.concatenate([cells.counts[~cells.blank] for cells in columns])
    values = np.concatenate([n[~c.blank] for c, n in zip(columns, numbers, strict=True)])
    if not len(counts):
        return Kind.NUMBER
    words = np.isnan(values)
    strays = counts[words].sum()
    if len(np.unique(values[~words])) <= _FEW_VALUES:  # "1, 2, 3+" is a scale, with no stray in it
        numeric = strays <= (counts.sum() > 2)
    else:
        numeric = strays <= 0.05 * counts.sum() or words.mean() <= 0.1
    may_be_dates = not numeric or (values[~words] > 1.8e7).all()  # such as 19710404
    if may_be_dates and np.mean([cells.share(Dates(cells).shaped) for cells in columns]) > 0.5:
        return Kind.DATE
    # From here on without fillers: a column of phone numbers is one even if most say "unknown".
    tables = [cells.counts[cells.telling] for cells in columns]
    unique = min(((own == 1).sum() / own.sum() for own in tables if len(own)), default=0)
    filled = sum(own.sum() for own in tables)
    if numeric:
        known = [n[c.telling & ~np.isnan(n)] for c, n in zip(columns, numbers, strict=True)]
        return Kind.IDENTIFIER if _identifies(name, known, unique, filled, wide) else Kind.NUMBER
    text = pa.concat_arrays([cells.text.filter(cells.telling) for cells in columns])
    distinct = len(pc.unique(text))
    mails = bool(distinct) and pc.mean(pc.match_substring_regex(text, r"\w@\w")).as_py() > 0.5
    if distinct <= _FEW_VALUES and not mails:
        return Kind.CATEGORY
    # An overlap between the tables must not make names look like a repeating category.
    variety = max(distinct / filled, unique if filled >= 100 else 0)
    spaces = pc.mean(pc.count_substring(text, " ")).as_py()
    if spaces >= 4 and distinct > 50 and variety > 0.2:
        return Kind.TEXT
    keyed = mails or _name_hint(name) in _ID_WORDS
    if variety >= 0.9 or mails or _names_people(name, distinct, filled):
        return Kind.TEXT if spaces >= 1 and not keyed else Kind.IDENTIFIER
    return Kind.CATEGORY


def _identifies(name: str, tables: list[Floats], unique: float, cells: int, wide: bool) -> bool:
    values, hint = np.concatenate(tables), _name_hint(name)
    if len(values) < 8 or (values % 1 != 0).any():
        return False
    if hint in _PERSONAL_WORDS and np.median(values) < 1e5 and not _is_dense(tables, unique):
        return False  # such as minutes on the phone
    if unique < 0.95:
        return _names_people(name, len(np.unique(values)), cells)
    if hint in _ID_WORDS | _NUMBER_WORDS or name.lower() == INDEX or _is_dense(tables, unique):
        return True
    return is_long_integer(values) and not wide and _is_arbitrary(values)


def is_long_integer(values: Floats) -> bool:
    """Whether these are whole numbers that all have the same length, of eight digits or more."""
    values = values[~np.isnan(values)]
    if not len(values) or values.min() < 1e7 or (values % 1 != 0).any():
        return False
    return bool(np.floor(np.log10(values.min())) == np.floor(np.log10(values.max())))


def _is_arbitrary(values: Floats) -> bool:
    """Whether long numbers are spread evenly, unlike amounts, and are no epoch times."""
    low, high = values.min(), values.max()
    if any(
        3e8 * unit <= low and high <= 2.2e9 * unit and high - low < 8e8 * unit
        for unit in (1, 1e3, 1e6, 1e9)
    ):
        return False
    evenly = np.linspace(low, high, len(values))
    return bool(
        np.abs(np.sort(values) - evenly).max() <= (0.03 + 2 / len(values) ** 0.5) * (high - low)
    )


def _names_people(name: str, distinct: int, cells: int) -> bool:
    """Whether a column of repeating values names people, and not, say, regions or shops."""
    words, hint = _words(name), _name_hint(name)
    of_a_person = words[-1:] == ["surname"] or words == ["name"] or hint in _PERSONAL_WORDS
    of_a_person |= bool(_PEOPLE_WORDS.intersection(words[-2:-1])) and hint in {"name", *_ID_WORDS}
    if of_a_person:
        return distinct > _FEW_VALUES
    return hint in _ID_WORDS and distinct > 50 and distinct >= 0.05 * cells


def _words(name: str) -> list[str]:
    return [word.lower() for word in re.findall(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])", name)]


def _is_dense(numbers: Sequence[Floats], unique: float) -> bool:
    """Whether measurements this close together would have collided many times over."""
    tables = [table for table in numbers if len(table)]
    expected = sum(len(known) ** 2 / (2 * np.ptp(known) + 2) for known in tables)
    return bool(expected >= max(8, 5 * (1 - unique) * sum(map(len, tables))))


def _name_hint(name: str) -> str:
    """The last word of a name: "id" for "PatientID", but "account" for "account number"."""
    *_, before, last = ["", "", *_words(name)]
    return before if before in _ID_WORDS and last in {*_NUMBER_WORDS, "address"} else last
