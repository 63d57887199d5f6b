"""Finds all of a table's rules, and adds the helper columns by which they are kept."""

from collections.abc import Collection, Iterable, Sequence

import numpy as np
from msgspec.structs import replace

from tableleak.arrays import Floats, Ints
from tableleak.privacy import Rows
from tableleak.redraw.discovery.centres import Centres
from tableleak.redraw.discovery.combinations import find_combinations
from tableleak.redraw.discovery.crossings import Crossing
from tableleak.redraw.discovery.formulas import find_formulas
from tableleak.redraw.discovery.implications import find_implications
from tableleak.redraw.discovery.inquiry import Inquiry
from tableleak.redraw.discovery.levels import find_listed, levels_of
from tableleak.redraw.discovery.limits import find_limits
from tableleak.redraw.discovery.orderings import (
    find_one_hots,
    find_orderings,
    flags_of,
    with_details,
)
from tableleak.redraw.discovery.stated import stated_formulas, stated_one_hots, stated_orderings
from tableleak.redraw.discovery.tables import find_tables, stated_lookup
from tableleak.redraw.model import Scale
from tableleak.redraw.model.calendars import Calendar
from tableleak.redraw.rules import AnyRule, Rulebook
from tableleak.redraw.rules.base import DAY, R, in_order, whole_days
from tableleak.redraw.rules.derived import OneHot, Remainder
from tableleak.redraw.rules.formulas import Formula
from tableleak.redraw.rules.orderings import Ordering
from tableleak.redraw.rules.pairs import OTHER, Allowed, states
from tableleak.redraw.rules.places import Place
from tableleak.redraw.study import Study
from tableleak.schema.rules import Stated

_NONE = "none of them"
_HEAPED = 0.2  # a number with this share of its rows on heaps would lose them to a gap


class RuleFinder:
    """Finds the rules among the columns that a study has now. `rules` can be checked on a table.

    The pairs of columns in `effects` get no implication. Noise hides a rare outcome in a small
    group, and a rule against it would make that effect infinite.
    """

    def __init__(
        self, study: Study, stated: Sequence[Stated], effects: Sequence[set[str]] = ()
    ) -> None:
        self.study = study
        self.limits = find_limits(study)
        self.inquiry = inquiry = Inquiry(study)
        stated = [rule for rule in stated if set(rule.names) <= set(inquiry.names)]
        levels = {name: levels_of(study, name) for name in inquiry.names}
        lookups = [rule.names for rule in stated if rule.kind == "lookup"]
        self.pairs = [
            stated_lookup(inquiry, Crossing(a, b, levels[a], levels[b])) for a, b in lookups
        ]
        self.listed = [rule for name in inquiry.numbers if (rule := find_listed(study, name))]

        self.formulas = find_formulas(inquiry, stated_formulas(inquiry, stated))
        inquiry.accept(*self.formulas)
        self.one_hots = stated_one_hots(inquiry, stated)
        grouped = {name for rule in self.one_hots for name in rule.flags}
        self.one_hots += find_one_hots(inquiry, [n for n in flags_of(inquiry) if n not in grouped])
        self.orderings = self._orderings(list(stated_orderings(inquiry, stated)))

        settled = [set(rule.names) for rule in (*self.one_hots, *self.pairs)]
        targets = {rule.target for rule in self.formulas}
        tied = [*settled, *(set(rule.names) for rule in self.formulas)]
        tables = list(find_tables(inquiry, levels, tied, targets))
        self.centres = [own for own in tables if isinstance(own, Centres)]
        # The finest keys come first, since they may settle the keys of others.
        found = [own for own in tables if isinstance(own, Allowed)]
        self.pairs += sorted(found, key=lambda rule: -len(rule.key_levels))
        inquiry.accept(*self.pairs)
        self.combinations = list(find_combinations(inquiry, levels, self.pairs))
        inquiry.accept(*self.combinations)
        joined = [set(rule.names) for rule in self.combinations]
        self.pairs = [x for x in self.pairs if not any(set(x.names) <= own for own in joined)]
        settled += [*joined, *effects]
        self.pairs += find_implications(inquiry, levels, [*settled, *(set(x.names) for x in found)])

    @property
    def rules(self) -> Rulebook:
        limits = (replace(rule, helper="") for rule in self.limits)
        labelled: list[AnyRule] = [*self.one_hots, *self.listed, *self.pairs, *self.combinations]
        return self._book(*labelled, *limits, *self.formulas, *self.orderings)

    def _book(self, *rules: AnyRule) -> Rulebook:
        labelled = (n for n in Rulebook(rules).names if self.study.scales[n] is Scale.LABEL)
        return Rulebook(rules, {name: self.study.labels(name) for name in labelled})

    def _orderings(self, stated: list[Ordering]) -> dict[Ordering, float]:
        """Return the stated orderings and the found ones, each with the share of its tight gaps."""
        said = [set(rule.names) for rule in stated]
        found = [rule for rule in find_orderings(self.inquiry) if set(rule.names) not in said]
        # Two columns that are each at most the other are equal, and one rule keeps half of that.
        found = list({frozenset(rule.names): rule for rule in found}.values())
        details = with_details(self.inquiry, [*stated, *found])
        details[: len(stated)] = [
            (rule, own[1]) for rule, own in zip(stated, details, strict=False)
        ]
        return dict(details)

    def with_helpers(self, changed: Collection[str] = ()) -> tuple[Rulebook, set[str]]:
        """Add helper columns to the study. Return the rules for drawing, and what they compute.

        Lone rows keep no rule on a column whose meaning has `changed` since the rules were found.
        """

        def kept(rules: Iterable[R]) -> list[R]:
            return [rule for rule in rules if not set(rule.names) & set(changed)]

        pairs, orderings = self._coarse_first(kept(self.pairs)), kept(self.orderings)
        centres = [own for own in self.centres if not set(own.crossing[:2]) & set(changed)]
        one_hots = [self._labelled(rule) for rule in self.one_hots]
        computed: dict[str, Formula | Remainder] = {
            rule.target: rule for rule in kept(self.formulas)
        }
        placed = {name for own in centres for name in own.crossing[:2]}
        # The rule with the most parts leaves the least to its gap.
        for rule in sorted(orderings, key=lambda x: (-len(x.lower), -self.orderings[x])):
            if (
                not self.orderings[rule]
                or rule.upper in {*computed, *placed}
                or self._is_heaped(rule)
            ):
                continue
            grid = self.inquiry.grids[rule.upper]
            if in_order(computed | {rule.upper: Remainder(rule, "", grid)}):
                computed[rule.upper] = self._remainder(rule)
        places = [self._place(own) for own in centres]
        # A cell that a label settles is set before the formulas that use it, and checked after.
        book = self._book(
            *one_hots,
            *kept(self.listed),
            *(rule for rule in pairs if rule.key not in computed),
            *kept(self.combinations),
            *places,
            *(rule for rule in kept(self.limits) if rule.duration not in computed),
            *(rule for rule in orderings if not computed.keys() & set(rule.names)),
            *in_order(computed),
            *(rule for rule in pairs if rule.key in computed),
            *(rule for rule in kept(self.limits) if rule.duration in computed),
            *(rule for rule in orderings if computed.keys() & set(rule.names)),
        )
        flags = (name for rule in one_hots if rule.order for name in rule.flags)
        return book, {*computed, *flags, *(place.column for place in places)}

    def _coarse_first(self, pairs: list[Allowed]) -> list[Allowed]:
        """Return the rules such that a list with rare codes is drawn from its groups downwards.

        A group then keeps its share and its ties, and its rare codes fall back on its common ones.
        """
        fine = {name for name, own in self.study.margins.items() if own.has_rare_labels}
        turned: list[Allowed] = []
        for rule in pairs:  # the finest keys come first
            if rule.key in fine and rule.is_lookup:
                fine.add(rule.column)
                turned.insert(0, rule)
        return [*(x for x in pairs if x not in turned), *(rule.downwards() for rule in turned)]

    def _is_heaped(self, rule: Ordering) -> bool:
        heaped = np.isin(self.study.filled(rule.upper), self.study.margins[rule.upper].heaps)
        return (
            len(rule.lower) == 1
            and rule.upper not in self.inquiry.dates
            and heaped.mean() > _HEAPED
        )

    def _labelled(self, rule: OneHot) -> OneHot:
        names = list(rule.flags) if rule.is_full else [*rule.flags, _NONE]

        def choices(rows: Rows) -> Ints:
            places = np.nan_to_num(rule.choices(dict(rows)), nan=-1).astype(np.int64)
            return np.where(places < len(names), places, -1)

        helper = self.study.add_labels(f"{rule.flags[0]} (choice)", names, choices)
        order = tuple(map(names.index, self.study.labels(helper)))
        return replace(rule, helper=helper, order=order)

    def _remainder(self, rule: Ordering) -> Remainder:
        grid, made_up = self.inquiry.grids[rule.upper], rule.gap(self.study.sample)
        made_up = made_up[~np.isnan(made_up)]
        is_daily = rule.upper in self.inquiry.dates and (made_up == whole_days(made_up)).all()
        unit = float(DAY) if is_daily else 1.0
        decimals = max(0, *(self.inquiry.grids[name].decimals for name in rule.names))

        def gaps(rows: Rows) -> Floats:
            gap = rule.gap(dict(rows))
            return np.where(gap >= 0, gap / unit, np.nan).round(min(decimals, 15))

        helper = self.study.add(f"{rule.upper} (gap)", Scale.NUMBER, gaps)
        body = self.study.margins[rule.upper].body
        if not body or not isinstance(calendar := body.grid, Calendar):
            return Remainder(rule, helper, grid, unit)
        # A gap of days says nothing of the hour, so opening hours must come from the column itself.
        is_long = (self.study.sample[helper] * unit >= DAY).mean() > 0.5
        is_dated = not (self.study.filled(rule.lower[0]) % DAY).any()
        keeps_time = calendar.tick < DAY and (is_dated or (is_long and len(calendar.hours) > 1))
        closed = np.flatnonzero(np.array(calendar.cycle) == 0) if len(calendar.cycle) == 7 else ()
        return Remainder(rule, helper, grid, unit, bool(keeps_time), tuple(map(int, closed)))

    def _place(self, found: Centres) -> Place:
        (key, name, levels, *_), grid = found.crossing, self.inquiry.grids[found.crossing.column]
        centres = grid.nearest(found.centres)

        def distances(rows: Rows) -> Floats:
            keys = states(self.study.coded(rows, [key])[key], levels)
            own = rows[name] - centres[keys]
            return np.where(keys == OTHER, np.nan, own).round(int(np.clip(grid.decimals, 0, 15)))

        helper = self.study.add(f"{name} (from its centre)", Scale.NUMBER, distances)
        spreads = (1.0,) * len(centres)
        return Place(
            key, name, tuple(levels.tolist()), tuple(centres.tolist()), spreads, helper, grid
        )
