"""The driver: it puts a table behind the gate, divides the budget, fits once and then draws."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any, cast

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from tableleak.arrays import Ints
from tableleak.errors import InputError
from tableleak.privacy import Guarantee
from tableleak.redraw.census import count_people, learn_codes, learn_identifiers
from tableleak.redraw.composites import (
    NumberPair,
    add_words,
    find_long_numbers,
    find_markers,
    split_pair,
)
from tableleak.redraw.discovery.finder import RuleFinder
from tableleak.redraw.discovery.stated import usable_rules
from tableleak.redraw.form import blank_form, finished_types, typed, usual_types
from tableleak.redraw.histories.assembly import HistoryPlan
from tableleak.redraw.histories.learning import HistoryLearner
from tableleak.redraw.identifiers import Lookalikes
from tableleak.redraw.model import Aims, Scale
from tableleak.redraw.model.keeping import affordable_noise
from tableleak.redraw.plan import Plan
from tableleak.redraw.proposals import RowModel
from tableleak.redraw.reading import SCALES, find_people, identifiers_gate, values_gate
from tableleak.redraw.rules import Rulebook
from tableleak.redraw.study import MODEL_SHARE, Study, share_for
from tableleak.redraw.zones import Zoned, learn_zones, on_local_clocks
from tableleak.schema import Column, Role, Table
from tableleak.schema.analyses import read_analyses, survey_weight
from tableleak.schema.column import TYPES
from tableleak.schema.types import DateType, LabelType, RawColumn

_FEWEST = 5  # rows or people; a smaller table is a slip, as nothing could be learnt from it
_MARGINS_SHARE, _MENDING_SHARE = 0.32, 0.1
_KEPT_SHARE = 0.42  # is the most that the analyses get which are to be kept
_ANALYSED_SHARE = 0.45  # of what they leave goes to the margins, since analyses rest on those
_DETAILED = 12  # from this epsilon on, a model keeps even the ties that chance explains
_HISTORY_HELPERS = 4  # columns that a history adds, for which the margins' share leaves room
_HISTORY_SHARE = 0.18  # of the budget is about what a history takes, and rules must leave it


class Redrawer:
    """A model of a table, which holds none of its rows. Any number of tables can be drawn from it.

    `rng` settles the fit. It also keys the noise if `is_seeded`; else the operating system does.
    With `merges_copies`, detailed rows that are equal count as one person. A `target` is the column
    whose ties to the others matter most, and `keep` has the formulas of analyses to reproduce.
    """

    def __init__(
        self,
        table: Table,
        guarantee: Guarantee,
        rng: np.random.Generator,
        *,
        is_seeded: bool = True,
        merges_copies: bool = False,
        target: str | None = None,
        keep: Sequence[str] = (),
    ) -> None:
        favoured = tuple(name for name in (target, survey_weight(table)) if name)
        aims = Aims(favoured, read_analyses(table, keep), guarantee.epsilon < _DETAILED)
        stated = usable_rules(table.rules, table.kinds)
        key, people = find_people(table)
        _refuse_too_few(table, key, people)
        types, secret = usual_types(table, people), rng if is_seeded else None
        self.roles = {name: column.role for name, column in table.columns.items()}
        named = identifiers_gate(table, people, guarantee, secret)
        gate, sources, offsets = values_gate(
            table, people, types, guarantee, secret, merges_copies=merges_copies
        )
        scales = {name: SCALES[kind] for name, kind in table.kinds.items() if kind.is_compared}
        is_declared, blank = table.group is not None, blank_form(table, types)
        del table, people  # from here on, rows are behind the two gates alone

        self.makers = learn_identifiers(named, self.roles)
        """What makes up the cells of identifiers, and of columns of mostly rare codes."""
        gate = on_local_clocks(gate, offsets).part(named.left)  # the two gates share one budget
        count, has_histories = count_people(gate, key is not None, is_declared)
        keeping = None
        if aims.analyses:
            share = share_for(gate, affordable_noise(aims.analyses, count), _KEPT_SHARE)
            keeping, gate = gate.part(share), gate.part(gate.left - share)
        study = Study(gate, count, [*self.roles, *sources.values(), *offsets.values()], rng)
        helpers = _HISTORY_HELPERS if has_histories else 0
        analysed = {name for analysis in aims.analyses for name in analysis.names}
        margins = _ANALYSED_SHARE if analysed else _MARGINS_SHARE
        study.fit(scales, margins * len(scales) / max(1, len(scales) + helpers), analysed)
        study.reserve = reserve = MODEL_SHARE + _MARGINS_SHARE - margins
        study.mend(_MENDING_SHARE, analysed)
        pairs = self._take_labels_apart(study, [n for n in scales if types[n].holder != "nested"])
        markers = find_markers(study, sources)
        added = {name: add_words(study, name, sources[name], own) for name, own in markers.items()}
        words = {name: helper for name, helper in added.items() if helper}
        zoned = tuple(
            learn_zones(study, name, source)
            if (own := cast(DateType, types[name])).holder == "text"
            else Zoned(name, own.zone or "UTC")
            for name, source in offsets.items()
        )
        self._long = {name: find_long_numbers(study, name, own) for name, own in sources.items()}
        self.form = blank_form(blank, finished_types(blank, study.margins, markers))
        """A table without rows, which spells new ones."""

        study.reserve = reserve + (_HISTORY_SHARE if has_histories else 0)
        finder = RuleFinder(study, stated, [x for own in aims.analyses for x in own.effects])
        study.reserve = reserve
        self.rules = finder.rules.among(self.roles)
        """The rules that a table of these columns can be held to."""
        history = self._learn_history(study, key) if key and has_histories else None
        drawing, computed = finder.with_helpers(history.restarted if history else ())
        self.model = RowModel(study, drawing, computed, aims, keeping)
        self.scales, self.margins = study.scales, study.margins
        across = self.rules.around(history.fixed) if history else Rulebook()
        self.plan = Plan(tuple(self.roles), pairs, words, history, drawing, across, zoned)
        lengths = study.filled(history.count) if history else np.ones(1)
        self.rows = max(1, round(count * (lengths.mean() if len(lengths) else 1)))
        """The noisy number of the table's rows."""

    def _take_labels_apart(self, study: Study, names: list[str]) -> tuple[NumberPair, ...]:
        """Find the columns whose labels are too many to learn, and are pairs or codes."""
        pairs = []
        for name in (name for name in names if study.scales[name] is Scale.LABEL):
            if pair := split_pair(study, name):
                pairs.append(pair)
            elif maker := learn_codes(study, name):
                self.makers[name] = maker
                study.drop(name)
        return tuple(pairs)

    def _learn_history(self, study: Study, key: str) -> HistoryPlan:
        if isinstance(maker := self.makers[key], Lookalikes):  # a new person's rows need a name
            self.makers[key] = replace(maker, blank_share=0.0)
        others = [name for name, role in self.roles.items() if role is Role.PERSON and name != key]
        numbered = tuple(name for name, role in self.roles.items() if role is Role.ROW_NUMBER)
        return HistoryLearner(study, key, others).learn(numbered)

    @property
    def columns(self) -> dict[str, Column]:
        """The columns of lone rows: the table's own, and then the helpers."""
        plain = {scale: TYPES[kind]() for kind, scale in SCALES.items()}
        helpers = {n: Column(n, plain[scale], Role.MEASURE) for n, scale in self.scales.items()}
        return {**self.form.columns, **helpers, **self.form.columns}

    def lone_rows(self, count: int, rng: np.random.Generator, blur: float = 0.0) -> pd.DataFrame:
        """Return typed rows with their helper columns, in random order and not yet anybody's."""
        history = self.plan.history
        drawn: dict[str, NDArray[Any]] = self.model.draw(
            count, rng, blur, history.count if history else None
        )
        columns = {}
        for name, column in self.columns.items():
            if name in self.makers:
                columns[name] = self.makers[name].column(count, rng)
            else:
                values = drawn.get(name, np.full(count, None))
                columns[name] = typed(
                    values, column.type, self._is_whole(name), self._long.get(name, {})
                )
        return pd.DataFrame(columns, copy=False)

    def _is_whole(self, name: str) -> bool:
        """Tell whether a column's numbers are whole. Its margin says, and not its oddest cell."""
        if self.scales.get(name) is not Scale.NUMBER or name not in self.model.ranges:
            return False
        low, high = self.model.ranges[name]
        values = self.margins[name].draw(1_000, np.random.default_rng(0))
        return max(-low, high) < 2**62 and not (values % 1 > 0).any()

    def draw(self, rng: np.random.Generator, rows: int | None = None, blur: float = 0.0) -> Table:
        """Return a new table, spelled as the real one is. By default it has about as many rows."""
        made = self.plan.finish(
            self.lone_rows(rows or self.rows, rng, blur), self.model.ranges, rng
        )
        words = {name: made[helper] for name, helper in self.plan.words.items()}
        table = self.form.with_values(made[list(self.plan.names)], rng, words)
        for name in (name for name, fitted in table.types.items() if fitted.holder == "json"):
            table.frame[name] = LabelType().parse(RawColumn(table.raw[name]))
        for name, cells in self.plan.with_offsets(made, table.raw, table.types).items():
            table.raw[name] = cells
        return table


def _refuse_too_few(table: Table, key: str | None, people: Ints | None) -> None:
    if len(table) < _FEWEST:
        raise InputError(f"{len(table)} rows are too few to redraw. It takes {_FEWEST} or more.")
    if people is not None and people.max() + 1 < _FEWEST:
        raise InputError(
            f"Column {key!r} names {people.max() + 1} people, and redrawing takes {_FEWEST} or "
            f"more. If it names no people, pass --column '{key}=category'."
        )
