"""The real rows, shuffled and checked once, against which any number of releases are judged."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from tableleak.arrays import Ints
from tableleak.attacks import choose
from tableleak.attacks.evidence import stack
from tableleak.attacks.known import Known
from tableleak.auditing import checks
from tableleak.auditing.criteria import knowledge
from tableleak.auditing.figures import Assessment
from tableleak.auditing.findings import Code, Finding, Tolerance
from tableleak.auditing.groups import named_group
from tableleak.auditing.identifiers import real_cells
from tableleak.auditing.matching import row_keys
from tableleak.auditing.options import CONFIDENCE, AuditOptions, chosen_attacks, listed, with_policy
from tableleak.auditing.pool import Pool
from tableleak.auditing.release import ReleaseAudit
from tableleak.auditing.repeats import repeats_note, without_repeats
from tableleak.auditing.views import assess_histories, history_keys
from tableleak.errors import InputError
from tableleak.schema import Tables
from tableleak.seeds import seeded
from tableleak.splitting import people


class PreparedAudit:
    """Takes the real ones of `tables`. No check made here depends on a release."""

    def __init__(
        self,
        tables: Tables,
        options: AuditOptions,
        seed: int = 0,
        roles: Sequence[str] = ("train", "holdout"),
    ) -> None:
        options = with_policy(options)
        self.options, self.seed, self.rng = options, seed, seeded(seed)
        self.attacks = choose(chosen_attacks(options))
        self.tolerance = options.get("tolerance") or Tolerance()
        if (most := options.get("max_rows")) is not None and most < 100:
            raise InputError("--max-rows must be at least 100.")
        self.roles = [role for role in roles if role in tables]
        self.order = self.rng.permutation(sum(len(tables[role]) for role in self.roles))
        """Each pool row's place in the training table followed by the holdout."""
        rows, is_member = np.arange(len(self.order)), self.order < len(tables["train"])
        self.pool = Pool(rows, is_member, pd.factorize(self._people(tables))[0])

        real = replace(tables, tables={r: t for r, t in tables.items() if r != "synthetic"})
        features = stack(real, self.roles, self.order)
        keys = row_keys(features, sum(map(len, real.values())))
        is_pooled = np.arange(len(keys)) < len(rows)
        self.has_reference = "reference" in real and not checks.overlaps(keys, is_pooled)
        self.checks, self.drifted = [Finding.counting(Code.HOLDOUT, 1)], list[str]()
        if self.pool.has_holdout:
            overlap, self.pool = checks.check_overlap(self.pool, keys[rows], bool(tables.group))
            self.checks = [overlap]
        self.keys, self.given = keys[rows], self.pool
        """Equal pool rows have equal keys. The `given` pool still has any repeats."""
        if self.pool.has_holdout and not tables.group:
            self.pool = without_repeats(self.pool, keys)
            self.checks += repeats_note(len(self.given) - len(self.pool))
        if self.pool.has_holdout:
            self.drifted = checks.drifted_columns(features, self.pool, keys)
        self.checks += checks.check_roles(real)
        self.knowledge = knowledge(real, features, self.pool.rows[self.pool.first_rows], options)
        if "known" not in self.knowledge.assumed:
            self.attacks = [*self.attacks, Known(self.knowledge.known)]
        named = listed(options.get("subgroups", ()))
        self.named = {text: named_group(real, text)[self.order] for text in named}

    def _people(self, tables: Tables) -> Ints:
        if tables.group is None:
            return self.order
        column = tables.find(tables.group, "--group")
        if missing := [role for role in self.roles if role not in column.names]:
            raise InputError(f"The {missing[0]} table has no column {column.name!r} for --group.")
        return people(real_cells(tables, column).take(self.order))

    def judge(
        self, tables: Tables, *, confidence: float = CONFIDENCE, explain: bool = True
    ) -> Assessment:
        """Judge the release of `tables`, whose real tables are those that were prepared."""
        if self.pool.has_holdout and history_keys(tables, self.pool) is not None:
            return assess_histories(ReleaseAudit(self, tables, explain, views=2), confidence)
        return ReleaseAudit(self, tables, explain).assess(confidence)
