"""Finds the columns that may name people who have several rows each.

No test can tell a person from a shop or a product for sure, so these are only grounds to ask.
"""

from collections.abc import Mapping, Sequence
from itertools import combinations

import numpy as np
import pandas as pd

from tableleak.arrays import Bools, Floats, Ints
from tableleak.schema.column import Kind
from tableleak.schema.profile import Profile
from tableleak.spelling.dates import Dates
from tableleak.spelling.numbers import as_floats

_FEW_ROWS, _VERY_FEW_ROWS = 20, 5
_MANY_VALUES = 12
_FIXED, _MOSTLY_FIXED = 0.85, 0.5  # of the way from chance to full agreement
_PAIRS = 256
_EVIDENCE = 16  # the log of the odds against so many pairs agreeing by chance


class RowSample:
    """A random sample of the first table's rows, as one code a cell, with -1 for a blank."""

    def __init__(self, profiles: Sequence[Profile], kinds: Sequence[Kind]) -> None:
        self.profiles, self.kinds = profiles, kinds
        self.table, cells = next(iter(profiles[0].cells.items()))
        size = min(len(cells.codes), int(np.clip(2e7 // len(profiles), 20_000, 200_000)))
        self.rows = np.random.default_rng(0).choice(len(cells.codes), size, replace=False)
        self.codes = np.full((size, len(profiles)), -1, np.int32)
        self.chance = np.ones(len(profiles))
        """How often two rows agree in each column."""
        for column, profile in enumerate(profiles):
            if self.table in profile.cells:
                cells = profile.cells[self.table]
                keys = profile.numbers[self.table] if profile.is_numeric else cells.text.to_pandas()
                codes = np.where(cells.blank, -1, pd.factorize(keys)[0])[cells.codes[self.rows]]
                counts = np.bincount(codes + 1, minlength=2)[1:]
                self.codes[:, column] = codes
                self.chance[column] = max(1, (counts**2).sum()) / max(1, counts.sum()) ** 2
        self.compared = np.array([kind.is_compared for kind in kinds])
        self.dates = [column for column, kind in enumerate(kinds) if kind is Kind.DATE]

    def values(self, column: int, rows: Ints) -> Floats:
        """Return some cells of a column of numbers, or of dates as days."""
        profile = self.profiles[column]
        cells, values = profile.cells[self.table], profile.numbers[self.table]
        if self.kinds[column] is Kind.DATE:
            dates = Dates(cells)
            values = as_floats(dates.typed(min(dates.orders(), default="dmy"), utc=False)) / 86_400
        return values[cells.codes[self.rows[rows]]]


class Key:
    """A column taken as the name of something, and the other columns that each name fixes."""

    def __init__(self, rows: RowSample, column: int) -> None:
        self.rows, self.column, self.profile = rows, column, rows.profiles[column]
        cells = self.profile.cells[rows.table]
        own = rows.codes[:, column]
        named = np.flatnonzero(cells.telling[cells.codes[rows.rows]] & (own >= 0))
        last = np.full(own.max() + 1, -1)
        last[own[named]] = named
        self.heads = last[last >= 0]
        """One row for each name."""
        others = named[last[own[named]] != named][:_PAIRS]
        ours, theirs = rows.codes[others], rows.codes[last[own[others]]]
        if self.profile.is_numeric:  # in a repeated row every measure fixes every other
            differ = ((ours != theirs) & rows.compared).any(axis=1)
            ours, theirs = ours[differ], theirs[differ]
        filled = (ours >= 0) & (theirs >= 0)
        pairs, agree = filled.sum(axis=0), (filled & (ours == theirs)).sum(axis=0)
        beyond = (agree - pairs * rows.chance) / np.maximum(pairs * (1 - rows.chance), 1e-9)
        self.strength: Floats = beyond * (-agree * np.log(rows.chance) >= _EVIDENCE)
        self.strength[column] = 0
        self.fixes: Bools = self.strength >= _FIXED

    def fixes_a_birth_date(self, column: int) -> bool:
        """Tell whether names have dates of their own, which are no calendar and no arithmetic."""
        if self.strength[column] < _MOSTLY_FIXED:
            return False
        days = self.rows.values(column, self.heads)
        heads, days = self.heads[~np.isnan(days)], days[~np.isnan(days)]
        gaps = np.diff(np.unique(days))
        if len(gaps) < max(2, min(len(days) / 3, 50)) or gaps.sum() < 31:
            return False
        is_regular = np.mean(np.abs(gaps / np.median(gaps) - 1) < 0.06) >= 0.7
        if is_regular and len(gaps) + 1 >= 0.9 * len(days):
            return False
        if not self.profile.is_numeric:
            return True
        # Those who are followed until one closing day have their duration from their date.
        own = self.rows.values(self.column, heads)
        is_duration = np.unique((own + days).round(), return_counts=True)[1].max() > len(days) / 5
        return not is_duration and bool(abs(np.corrcoef(own, days)[0, 1]) < 0.9999)

    def attributes(self) -> tuple[bool, bool, bool, bool]:
        """Tell four things about what a name fixes.

        They are whether it fixes a two-way trait, such as sex; whether it fixes that and something
        apart from it, such as age; whether it fixes any two traits that cut across each other; and
        whether it fixes a place in a larger whole, as a town has a state or coordinates.
        """
        rows, heads, count = self.rows, self.heads, len(self.heads)
        if self.profile.is_numeric:
            heads = heads[np.argsort(rows.values(self.column, heads))]
        traits, two_way, amounts, parents, coordinates = [], [], 0, 0, 0
        for column in np.flatnonzero(self.fixes & rows.compared)[:50]:
            codes = pd.factorize(rows.codes[heads, column])[0]
            shares = np.sort(np.bincount(codes))[::-1] / count
            is_coarse = 1 < len(shares) <= count / 2
            if rows.kinds[column] is Kind.NUMBER:
                values = np.nan_to_num(rows.values(column, heads))
                coordinates += np.abs(values).max() <= 360 and (values.round(1) != values).any()
                amounts += not is_coarse
            else:
                parents += is_coarse and len(shares) > 2
            # A measure fixes its own bands, in which neighbouring values fall together.
            is_band = np.mean(codes[1:] == codes[:-1]) > (1 + shares @ shares) / 2
            if is_coarse and not (is_band and self.profile.is_numeric):
                traits.append(codes)
                two_way.append(shares[:2].sum() >= 0.95 and shares[1] * count >= max(2, count / 10))
        crossing = [
            two_way[a] or two_way[b]
            for a, b in combinations(range(len(traits)), 2)
            if len(np.unique(traits[a] * count + traits[b]))
            > 1.5 * max(traits[a].max() + 1, traits[b].max() + 1)
        ]
        is_divided = any(crossing) or (any(two_way) and amounts > 0)
        return any(two_way), is_divided, bool(crossing), parents > 0 or coordinates > 1


def find_people(
    profiles: Sequence[Profile], kinds: Sequence[Kind], people: Sequence[int]
) -> Mapping[int, tuple[str, bool]]:
    """Return the undeclared columns that may name people, each with why and whether for certain.

    `people` are the columns that are known to do so.
    """
    table = next(iter(profiles[0].cells))
    signs = {
        column: _signs(profile)
        for column, (profile, kind) in enumerate(zip(profiles, kinds, strict=True))
        if table in profile.cells and _repeats(profile, kind)
    }
    known = [c for c in people if table in profiles[c].cells and profiles[c].unique < 1]
    if Kind.DATE not in kinds:  # a short list of plain labels then gives no grounds
        signs = {c: own for c, own in signs.items() if own[1] or _is_long(profiles[c])}
    if not signs:
        return {}
    rows = RowSample(profiles, kinds)
    owners = [(Key(rows, column), profiles[column].is_certain) for column in known]
    labels: list[Key] = []
    found = {}

    def is_plain_number(column: int) -> bool:
        return kinds[column] is Kind.NUMBER and not signs[column][1]

    def rank(column: int) -> tuple[bool, bool, int, float]:
        values = profiles[column].known[0]
        spread = np.ptp(values) if kinds[column] is Kind.NUMBER and len(values) else 0
        size = len(profiles[column].counts[0])
        return not signs[column][1], is_plain_number(column), -size, float(spread)

    # An income or a population fixes as much as its person or town does, so names come first.
    for column in sorted(signs, key=rank):
        key = Key(rows, column)
        if kinds[column] is not Kind.NUMBER:
            labels.append(key)
        elif is_plain_number(column) and any(
            other.fixes[column] and len(key.heads) >= 0.3 * len(other.heads)
            for other in (*labels, *(owner for owner, _ in owners))
        ):
            continue
        if profiles[column].declared:
            continue
        why = _why(key, *signs[column])
        twins = (
            o for o in owners if o[0].fixes[column] and len(key.heads) >= 0.9 * len(o[0].heads)
        )
        owner, is_certain = next(twins, (None, False))
        if owner and (why or _is_long(key.profile)):
            found[column] = f"each value goes with one of {owner.profile.name!r}", is_certain
        elif why:
            found[column] = why, False
            owners.append((key, False))
    return found


def _repeats(profile: Profile, kind: Kind) -> bool:
    is_label = kind is Kind.CATEGORY or (kind is Kind.NUMBER and profile.is_whole)
    values = np.unique(profile.known[0]) if profile.is_numeric else profile.counts[0]
    return is_label and len(values) > 2 and profile.counts[0].max() > 1


def _is_long(profile: Profile) -> bool:
    return len(profile.counts[0]) > _MANY_VALUES


def _signs(profile: Profile) -> tuple[bool, bool]:
    """Tell whether few rows hold each value, and whether values have the form of names or keys."""
    counts, usual = profile.counts[0], profile.usual_count
    is_few = _is_long(profile) and usual <= _FEW_ROWS
    if profile.is_numeric and profile.repeats_by_chance:
        return is_few, False
    if profile.share(r"[1-9]\d{0,2} ?[/x] ?[1-9]\d{0,2}( ?\pL+)?") > 0.9:
        return is_few, False  # two small measurements, such as 120/80
    if profile.has_serials or profile.has_long_keys:
        return is_few, True
    if profile.is_numeric:
        return is_few, False
    if profile.has_full_names:
        return is_few, True
    # Where most rows have a label to themselves, the holdout shows whether labels are copied.
    is_few = is_few and len(profile.labels) <= 0.7 * profile.filled
    return is_few, is_few and usual <= _VERY_FEW_ROWS and len(counts) >= 100


def _why(key: Key, is_few: bool, has_form: bool) -> str | None:
    for column in key.rows.dates:
        if key.fixes_a_birth_date(column):
            return f"each value has its own date in {key.rows.profiles[column].name!r}"
    if has_form and key.profile.has_long_keys:
        return "its values are long and arbitrary, as personal numbers are"
    if key.profile.is_numeric and not (has_form or key.profile.may_be_issued):
        return None
    two_way, is_divided, crossing, is_place = key.attributes() if key.fixes.any() else [False] * 4
    has_form |= two_way and key.profile.is_numeric
    # Most towns have one word or a number for a name, and most people live in some region.
    is_place = is_place and not (key.profile.has_full_names and key.profile.share(".+ .+") > 0.9)
    is_many = _is_long(key.profile)
    if (is_divided and (has_form or (is_many and not is_place))) or (is_few and crossing):
        return "each value fixes several traits, as a person has a sex and an age"
    if is_few and (is_divided or (has_form and not is_place)):
        return "its values look like names or keys, and few rows hold each"
    return None
