"""What each column is taken for, judged by the values of the real tables and never by its name."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from tableleak.schema.column import Kind, Role
from tableleak.schema.counters import counts_rows
from tableleak.schema.people import find_people
from tableleak.schema.profile import Profile, is_arbitrary, is_long_integer
from tableleak.spelling.dates import Dates

__all__ = ["Inferred", "Profile", "infer_roles"]
_FEW_VALUES = 12


class Inferred(NamedTuple):
    kind: Kind
    role: Role
    is_certain: bool = True
    why: str = ""


def infer_roles(profiles: Sequence[Profile]) -> list[Inferred]:
    """Decide what each column is, first by its own values and then by what they fix."""
    # Where most columns are long whole numbers, they are measurements and not account numbers.
    long = sum(is_long_integer(next(iter(p.numbers.values()))) for p in profiles)
    inferred = [_infer(profile, long > len(profiles) / 2) for profile in profiles]
    people = [column for column, own in enumerate(inferred) if own.role is Role.PERSON]
    found = find_people(profiles, [own.kind for own in inferred], people)
    for column, (why, is_certain) in found.items():
        inferred[column] = Inferred(Kind.IDENTIFIER, Role.PERSON, is_certain, why)
    return inferred


def _infer(profile: Profile, is_wide: bool) -> Inferred:
    declared, role = profile.declared, Role.MEASURE
    kind, why = (declared.kind, "") if declared and declared.kind else _kind(profile, is_wide)
    if not profile.is_certain:
        why = "the schema file leaves it open"
    if declared and declared.role:
        role = declared.role
    elif kind is Kind.TEXT:
        role = Role.FREE_TEXT
    elif kind is Kind.CATEGORY and (profile.labelled or profile.is_numeric):
        role = Role.CODE
    elif kind is Kind.IDENTIFIER and profile.unique == 1 and counts_rows(profile.first):
        role, why = Role.ROW_NUMBER, "it counts the rows"
    elif kind is Kind.IDENTIFIER:
        role = Role.PERSON
    return Inferred(kind, role, profile.is_certain, why)


def _kind(profile: Profile, is_wide: bool) -> tuple[Kind, str]:
    """Return the kind that a column's own values suggest, and the reason."""
    if not profile.filled:
        return Kind.NUMBER, "it is blank"
    # Numbers such as 19710404 may be dates.
    if not profile.is_numeric or all((known > 1.8e7).all() for known in profile.known):
        shares = [cells.share(Dates(cells).shaped) for cells in profile.cells.values()]
        if np.mean(shares) > 0.5:
            return Kind.DATE, ""
    if not profile.is_numeric:
        return _kind_of_labels(profile)
    if profile.is_whole and _are_keys(profile, is_wide):
        return Kind.IDENTIFIER, "its whole numbers never repeat, unlike measurements"
    # Amounts of a fixed width, such as 00012.50, are padded too.
    is_code = profile.is_padded and (profile.is_whole or len(profile.labels) < profile.filled / 2)
    if not (is_code or profile.labelled):
        return Kind.NUMBER, ""
    kind, why = _kind_of_labels(profile)
    return kind, why or ("it has leading zeros" if is_code else "its file declares labels")


def _kind_of_labels(profile: Profile) -> tuple[Kind, str]:
    distinct = len(profile.labels)
    if profile.has_addresses:
        return Kind.IDENTIFIER, "it holds e-mail addresses"
    # An overlap between the tables must not make names look like a repeating category.
    variety = max(distinct / profile.filled, profile.unique if profile.filled >= 100 else 0)
    if distinct > 50 and variety > 0.2 and profile.words >= 5:
        return Kind.TEXT, "it holds sentences that vary much"
    if distinct <= _FEW_VALUES or variety < 0.9:
        return Kind.CATEGORY, ""
    is_text = profile.words >= 2 and profile.share(r".*[\pL\pM]{3}.*") > 0.5
    return Kind.TEXT if is_text else Kind.IDENTIFIER, "nearly every row has its own value"


def _are_keys(profile: Profile, is_wide: bool) -> bool:
    """Tell whether distinct whole numbers are too dense, or too long and even, to be measured."""
    values, unique = np.concatenate(profile.known), profile.unique
    if len(values) < 8 or unique < 0.95:
        return False
    collisions = sum(len(k) ** 2 / (2 * np.ptp(k) + 2) for k in profile.known if len(k))
    if collisions >= max(8, 5 * (1 - unique) * len(values)):
        return True
    if unique == 1 and len(profile.known[0]) >= 8 and counts_rows(profile.first):
        return True
    return is_long_integer(values) and not is_wide and is_arbitrary(values)
