"""A release against real rows, beside what as many real rows achieve."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from typing import NamedTuple

import numpy as np
import pandas as pd

from tableleak.arrays import Ints
from tableleak.errors import InputError
from tableleak.quality import damage, effects, learning, resampling, utility
from tableleak.quality.damage import RuleMeter
from tableleak.quality.fitness import judged
from tableleak.quality.pairs import Pair
from tableleak.quality.people import Summaries, summaries, with_people
from tableleak.quality.result import Damage, Measure, Quality, RegressionPair
from tableleak.schema import Kind, LeftOut, Tables
from tableleak.schema.analyses import checked_formulas, model_rows, read_analyses, survey_weight
from tableleak.schema.features import make_feature, people
from tableleak.seeds import seeded

_FEW_ROWS = 20  # a resample of fewer could be empty
MOST_ROWS, _FITTED_ROWS = 50_000, 20_000


class RoleRows(NamedTuple):
    """Some rows, typed and named as those of the table with this role are."""

    frame: pd.DataFrame
    role: str
    people: Ints
    """The person of each row, numbered in the order of their first rows."""

    def take(self, rows: Ints | slice) -> "RoleRows":
        return RoleRows(self.frame.iloc[rows], self.role, pd.factorize(self.people[rows])[0])


class QualityMeter:
    """Measures several versions of one release against the same real rows.

    Without a holdout, a release is set against the training rows themselves. Models are then not
    tested, since that takes rows which the release has not seen. In linked tables, `person`
    has the person of each row of each role.
    """

    def __init__(
        self,
        tables: Tables,
        target: str | None = None,
        seed: int = 0,
        keep: Sequence[str] = (),
        person: Mapping[str, Ints] = {},
    ) -> None:
        self.person = person
        self.tables, self.seed, self.has_holdout = tables, seed, "holdout" in tables
        self.columns = [column for column in tables.columns if column.kind.is_compared]
        self.train = self._sample(tables["train"].frame, "train")
        self.real = (
            self._sample(tables["holdout"].frame, "holdout") if self.has_holdout else self.train
        )
        self.analyses = read_analyses(tables["train"], checked_formulas(tables["train"], keep))
        self.target = None if target is None else tables.find(target, "--target")
        if self.target is not None:
            name, kind = self.target.name, self.target.kind
            if self.target not in self.columns:
                why = self.target.left_out or f"it was taken for {kind}, not a number or a category"
                raise InputError(f"--target {name!r} cannot be predicted: {why}.")
            if len(self.columns) < 2:
                raise InputError(f"--target {name!r} has no other column to be predicted from.")
            pair = self._pairs(self.real, self.real)[name]
            if pd.Series(pair.real).nunique() < 2:
                raise InputError(f"--target {name!r} does not vary in the holdout. Name another.")
            self.metric = "AUC" if utility.is_classification(pair) else "R2"

    def measure(self, frame: pd.DataFrame, *, in_detail: bool = True) -> Quality:
        """Measure a frame that is typed like the release's. Details show where it is damaged."""
        made = self._sample(frame, "synthetic")
        pairs, quality = self._pairs(self.real, made), Quality({})
        measures = {
            name: Measure(x, self._distances[name]) for name, x in _distances(pairs).items()
        }
        if self.target is not None:
            quality = Quality({}, self.target.name, self.metric, utility.MODEL)
            measures |= {"utility": self._utility(made)} if self.has_holdout else {}
        if not (in_detail and pairs):
            return replace(quality, measures=measures)
        sides, rng = (self.real.people, made.people), seeded(self.seed)
        for name, reach in resampling.margins_of_error([*pairs.values()], sides, rng).items():
            if (value := measures[name].value) is not None:
                low, high, limit = max(value - reach, 0), value + reach, self._limits.get(name)
                measures[name] = replace(measures[name], low=low, high=high, limit=limit)
        measures |= {"detection": self._detection(made)} if self.has_holdout else {}
        fitted = self._effects(made)
        measures |= {"interval_overlap": fitted.overlap(), "effect_size": fitted.size()}
        regressions, widen = fitted.regressions()
        columns, worst = damage.by_column(
            self._cells(made), self._real_cells, self._sizes(made), rng
        )
        quality = replace(
            quality,
            columns=[*self._blanked(), *columns],
            pairs=worst,
            means=damage.means(pairs, self._sizes(made)),
            rules=self._rules.measure(frame),
        )
        quality = replace(quality, measures=measures)
        if self.tables["train"].group and not self.person and self._has_histories(made):
            real = self.summaries(self.tables["train"].frame, "train") if self.has_holdout else None
            quality = with_people(quality, self.summaries(frame, "synthetic"), real, rng)
        return judged(replace(quality, regressions=regressions, widen=widen))

    def regressions(self, frame: pd.DataFrame) -> list[RegressionPair]:
        """Return only the regressions, those that the user named first."""
        return self._effects(self._sample(frame, "synthetic")).regressions()[0]

    def summaries(
        self, frame: pd.DataFrame, role: str, counts: tuple[int, int] | None = None
    ) -> Summaries:
        """Sum up the real people and those of a frame. `counts` says how many each side has."""
        real, other = (
            self._filed(self.tables[self.real.role].frame, self.real.role),
            self._filed(frame, role),
        )
        dates = [column.name for column in self.columns if column.kind is Kind.DATE]
        counts = counts or (int(real.people.max()) + 1, int(other.people.max()) + 1)
        return summaries(self._pairs(real, other), dates, (real.people, other.people), counts)

    def _has_histories(self, made: RoleRows) -> bool:
        """Tell whether real people have several rows, and the release says whose its own are."""
        is_keyed = self.tables["synthetic"].group in made.frame
        return is_keyed and bool(self.real.people.max() + 1 < len(self.real.people))

    def test_models(self, frame: pd.DataFrame) -> dict[str, Measure]:
        """Return only the measures that take a holdout."""
        made = self._sample(frame, "synthetic")
        found = {"utility": self._utility(made)} if self.target else {}
        return found | ({"detection": self._detection(made)} if self.columns else {})

    # Real rows in the release's place.

    @cached_property
    def _stand_in(self) -> RoleRows:
        """As many training rows as the release has or, without a holdout, a resample of people."""
        rows, own = min(len(self.tables["synthetic"]), MOST_ROWS), self.train.people
        if self.has_holdout:
            return self.train.take(slice(rows))
        times = seeded(self.seed).poisson(rows / len(own), own.max() + 1).clip(rows < _FEW_ROWS)
        return self.train.take(np.repeat(np.arange(len(own)), times[own]))

    @cached_property
    def _distances(self) -> dict[str, float | None]:
        return _distances(self._pairs(self.real, self._stand_in))

    @cached_property
    def _limits(self) -> dict[str, float]:
        pairs, variance = (
            self._pairs(self.train, self.train),
            sum(1 / n for n in self._sizes(self._stand_in)),
        )
        return dict(
            resampling.limits([*pairs.values()], self.train.people, variance, seeded(self.seed))
        )

    @cached_property
    def _real_cells(self) -> dict[str, Pair]:
        return self._cells(self._stand_in)

    @cached_property
    def _real_utility(self) -> tuple[float, float]:
        return self._skill(self._stand_in)

    @cached_property
    def _real_detection(self) -> Measure:
        sides = self.real.people, self._stand_in.people
        pairs = self._pairs(self.real, self._stand_in)
        return learning.detection([*pairs.values()], sides)

    @cached_property
    def _rules(self) -> RuleMeter:
        return RuleMeter(self.tables)

    # The measures of one sample.

    def _skill(self, sample: RoleRows) -> tuple[float, float]:
        assert self.target is not None
        pairs = self._pairs(self.real, sample)
        outcome = pairs.pop(self.target.name)
        return utility.utility([*pairs.values()], outcome, self.real.people, seeded(self.seed))

    def _utility(self, made: RoleRows) -> Measure:
        (value, error), (real, its) = self._skill(made), self._real_utility
        return Measure(
            value, real, value - 1.96 * error, min(value + 1.96 * error, 1), real - 1.645 * its
        )

    def _detection(self, made: RoleRows) -> Measure:
        """Tell the release from the holdout. Training rows help the trees, if it is small."""
        pairs, own = self._pairs(self.real, made), self.real.people
        lacking = len(made.frame) - len(own) if 2 * len(own) < len(made.frame) else 0
        if lacking:
            more = self.train.take(slice(lacking))
            pairs = self._pairs([self.real, more], made)
            own = np.append(own, own.max() + 1 + more.people)
        sides, tested = (own, made.people), len(self.real.frame)
        found = learning.detection([*pairs.values()], sides, tested)
        return replace(found, real=self._real_detection.value)

    def _effects(self, made: RoleRows) -> effects.Effects:
        """Fit the regressions. An analyst would have had the training table, not the holdout."""
        sides = [own.take(slice(_FITTED_ROWS)) for own in (self.train, made)]
        names = {c.names["train"]: c for c in self.tables.schema if "train" in c.names}
        used = {name for analysis in self.analyses for name in analysis.names}
        real, other = (
            model_rows(
                pd.DataFrame(
                    {n: own.frame.get(names[n].names.get(own.role), np.nan) for n in used},
                    own.frame.index,
                ),
                used,
            )
            for own in sides
        )
        weight = names[own].name if (own := survey_weight(self.tables["train"])) else None
        pairs = self._pairs(*sides)
        models = [
            *effects.kept_models(self.analyses, real, other),
            *effects.plain_models(
                pairs,
                self.target.name if self.target else None,
                weight if weight in pairs else None,
            ),
        ]
        return effects.Effects(models, (sides[0].people, sides[1].people), seeded(self.seed))

    def _cells(self, sample: RoleRows) -> dict[str, Pair]:
        """Return the columns, and the parts of dates that their deciles would not show."""
        pairs = self._pairs(self.real, sample)
        for column in (column for column in self.columns if column.kind is Kind.DATE):
            sides = [own.frame[column.names[own.role]] for own in (self.real, sample)]
            pairs |= damage.parts_of_dates(column.name, *sides)
        return pairs

    def _blanked(self) -> Iterator[Damage]:
        """Yield the columns that no other measure sees, since the release leaves them blank."""
        for column in self.tables.schema:
            if column.left_out is LeftOut.BLANK_IN_RELEASE and column.kind.is_compared:
                filled = float(self.train.frame[column.names["train"]].notna().mean())
                yield Damage("column", [column.name], filled, 0.0, 0.0)

    def _sizes(self, sample: RoleRows) -> list[int]:
        """Return the people on each side that is a sample of the population."""
        own = effects.counted(sample.people, self.train.people)
        return [int(self.real.people.max()) + 1, own] if self.has_holdout else [own]

    def _filed(self, frame: pd.DataFrame, role: str) -> RoleRows:
        key = self.tables[role].group
        if role in self.person:
            return RoleRows(frame, role, self.person[role])
        return RoleRows(frame, role, people(frame[key]) if key in frame else np.arange(len(frame)))

    def _sample(self, frame: pd.DataFrame, role: str) -> RoleRows:
        return self._filed(frame, role).take(seeded(self.seed).permutation(len(frame))[:MOST_ROWS])

    def _pairs(self, real: RoleRows | list[RoleRows], other: RoleRows) -> dict[str, Pair]:
        """Set each column of a sample beside that of some real rows."""
        parts = [*(real if isinstance(real, list) else [real]), other]
        count = sum(len(own.frame) for own in parts[:-1])
        return {
            c.name: Pair.of(
                make_feature(c.name, c.kind, [x.frame[c.names[x.role]] for x in parts], 1), count
            )
            for c in self.columns
        }


def _distances(pairs: dict[str, Pair]) -> dict[str, float | None]:
    return {f.__name__: f([*pairs.values()]) if pairs else None for f in resampling.DISTANCES}
