"""A view is what the tests look at in one run: one table's rows, or whole people."""

import copy
from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import cached_property

import numpy as np
import pandas as pd

from tableleak.arrays import Bools, Ints
from tableleak.attacks import ATTACKS, Attack
from tableleak.attacks.evidence import consecutive, stack
from tableleak.attacks.inside import Inside
from tableleak.auditing.attacking import AttackSetup, Scores, row_budget, score_attacks, set_up
from tableleak.auditing.checks import Trust, holdout_trust
from tableleak.auditing.findings import Check, Code
from tableleak.auditing.identifiers import match_identifiers, row_counters
from tableleak.auditing.matching import Matches, match_rows, row_keys
from tableleak.auditing.options import looks_inside
from tableleak.auditing.pool import Pool
from tableleak.auditing.real import RealRows
from tableleak.auditing.runs import Run
from tableleak.auditing.texts import match_inside, stacked_texts
from tableleak.errors import InputError
from tableleak.progress import announce
from tableleak.schema.features import Feature


class View(ABC):
    """Real and synthetic rows, stacked and coded alike. What tests share is worked out once."""

    prefix = ""
    """What sets the names of its attacks apart."""
    features: Sequence[Feature]
    attacked_features: Sequence[Feature]
    unsure: Sequence[Feature] = ()
    """Numbers that may name people, which only attacks on ranks take for measures."""
    keys: Ints
    """Equal stacked rows have equal keys."""
    pool: Pool
    candidates: Pool
    """The part of the pool from which the attacked rows are taken."""
    synthetic: Ints
    reference: Ints
    attacks: Sequence[Attack]
    available: Sequence[Attack]
    """The attacks that it can be traced with, whether or not they were asked for."""
    trust: Trust
    named: Mapping[str, Bools] = {}
    """The real rows of each group that the user named."""

    def __init__(self, run: Run, real: RealRows) -> None:
        self.run, self.real, self.rng = run, real, copy.deepcopy(real.rng)

    @abstractmethod
    def _budget(self) -> int:
        """Return how many real rows the attacks can afford to score."""

    @property
    def labels(self) -> pd.DataFrame | None:
        """The cells of the real rows, if groups are to be named by them."""
        return None

    @property
    def filed_features(self) -> Sequence[Feature]:
        """The columns in the order in which a generator was given them."""
        return self.features

    @cached_property
    def setup(self) -> AttackSetup | None:
        """What the attacks are given, or None if they cannot be measured."""
        if not (self.pool.has_holdout and self.features):
            return None
        most = len(self.pool)  # The rows of a refit were chosen once for all of them.
        if not self.run.is_refit:
            most = self.real.options.get("max_rows") or self._budget()
        return set_up(
            self.attacked_features,
            self.keys,
            self.candidates,
            self.synthetic,
            self.reference,
            self.attacks,
            most,
            self.real.seed,
            self.rng,
            self.unsure,
            spares_members=self.run.is_refit,
        )

    @cached_property
    def scores(self) -> Scores | None:
        return score_attacks(self.attacks, self.setup, self.prefix) if self.setup else None

    @property
    def is_searched(self) -> bool:
        """Whether to look for leaks that averages hide, which takes a holdout that is sound."""
        return self.trust is Trust.FULLY and bool(self.scores and self.scores.scored)


class TableView(View):
    """The rows of one table."""

    def __init__(self, run: Run, name: str) -> None:
        super().__init__(run, real := run.real[name])
        self.name, self.tables = name, run.release.tables[name]
        if not self.tables.columns:
            raise InputError("No column is left to compare. Check --ignore, and for blank tables.")
        self.features = stack(self.tables, real.roles, real.order)
        self.unsure = stack(self.tables, real.roles, real.order, unsure=True)
        sizes = [
            len(real.order),
            *(len(self.tables.get(r, ())) for r in ("synthetic", "reference")),
        ]
        _, self.synthetic, reference = consecutive(sizes)
        self.reference = reference if real.has_reference else reference[:0]
        self.keys, self.counters = row_keys(self.features, sum(sizes)), row_counters(self.tables)
        self.pool, self.named = real.pool, real.named
        self.candidates = real.pool if real.attacked is None else real.pool.keep(real.attacked)
        self.attacks, self.available = real.attacks, [*ATTACKS.values()]
        self.numbered = {
            c.names["synthetic"] for c in self.tables.columns if c.name in self.counters
        }
        self.texts = stacked_texts(real.texts, self.tables["synthetic"], self.numbered)
        if looks_inside(real.options, bool(self.texts)):
            steady = [
                t for t, own in zip(self.texts, real.texts, strict=True) if not own.is_drifted
            ]
            self.attacks = [*self.attacks, Inside(steady)]
        self.checks, self.attacked_features = [*real.checks], self.features
        if "holdout" in real.roles and self.pool.has_holdout:
            self._leave_out_drift()
        self.trust = holdout_trust([check.code for check in self.checks if check.faults])

    def _leave_out_drift(self) -> None:
        drifted = [f.name for f in self.features if f.name in self.real.drifted]
        code = Code.DRIFT_EVERYWHERE if len(drifted) > len(self.features) / 2 else Code.DRIFT
        told = [*drifted, *(text.column.name for text in self.real.texts if text.is_drifted)]
        self.checks.append(Check(code, len(told), columns=told))
        if code is Code.DRIFT:
            self.attacked_features = [f for f in self.features if f.name not in drifted]

    def _budget(self) -> int:
        return row_budget(self.attacked_features, len(self.synthetic), len(self.pool.first_rows))

    @cached_property
    def labels(self) -> pd.DataFrame | None:
        if not self.real.options.get("show_labels"):
            return None
        return pd.concat(map(self.tables.aligned, self.real.roles)).take(self.real.order)

    @property
    def filed_features(self) -> Sequence[Feature]:
        places = {name: place for place, name in enumerate(self.tables["train"].columns)}
        return sorted(self.features, key=lambda feature: places[feature.name])

    @cached_property
    def matches(self) -> dict[str, Matches]:
        """The real rows that the release matches, in each way of matching."""
        if not self.features:
            return {}
        announce("Counting copies")
        ways = match_rows(self.features, self.keys, self.pool.rows, self.synthetic)
        if self.real.attacked is None:
            return ways
        # Refits take repeats for one person on little evidence, so those still show coincidence.
        has_twin = pd.Index(self.real.keys).duplicated(keep=False)[self.pool.rows]
        return {
            name: replace(way, coincides=way.coincides | has_twin) for name, way in ways.items()
        }

    @cached_property
    def matched_values(self) -> dict[str, Matches]:
        """The real rows whose identifying value the release has, by column."""
        whole = match_identifiers(self.tables, self.real.order[self.pool.rows])
        inside = match_inside(whole, self.real.texts, self.texts, self.pool, self.synthetic)
        return whole | dict(inside)

    @property
    def trained(self) -> Ints:
        """The rows of the training table that the generator was given, in that table's order."""
        if not self.run.is_refit:
            return np.arange(len(self.tables["train"]))
        given = self.real.given
        return np.sort(self.real.order[given.rows[given.is_member]])
