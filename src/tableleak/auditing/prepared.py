"""The real rows, shuffled and checked once, against which any number of releases are judged."""

import copy
from collections.abc import Iterable, Sequence
from dataclasses import asdict, replace
from typing import TypedDict

import numpy as np
import pandas as pd

from tableleak.arrays import Floats, Ints
from tableleak.attacks import Attack, choose
from tableleak.attacks.evidence import consecutive, stack
from tableleak.auditing import checks, limits
from tableleak.auditing.attacking import row_budget, run_attacks, set_up
from tableleak.auditing.copies import count_copies, smallest_share_caught
from tableleak.auditing.disclosure import attribute_disclosure
from tableleak.auditing.exposure import explain_attacks, row_scores
from tableleak.auditing.figures import Assessment, AttackResult, AuditSettings, Explanation, Input
from tableleak.auditing.findings import ALPHA, Code, Finding, Standing, Tolerance, decide
from tableleak.auditing.identifiers import match_identifiers, real_cells, row_counters
from tableleak.auditing.matching import match_rows, row_keys
from tableleak.auditing.pool import Pool
from tableleak.errors import InputError
from tableleak.io.origin import origin_of
from tableleak.kernels.blocks import cluster
from tableleak.progress import announce
from tableleak.schema import Table, Tables
from tableleak.schema.features import Feature
from tableleak.seeds import seeded
from tableleak.splitting import people
from tableleak.stats.intervals import z_score
from tableleak.stats.permutation import PERMUTATIONS

CONFIDENCE = 0.95
"""The one-sided confidence of the bounds that an audit's pass rests on."""


class AuditOptions(TypedDict, total=False):
    """How to judge a release. `tableleak.audit` says what each option means."""

    attacks: str | Iterable[str | Attack] | None
    tolerance: Tolerance | None
    sensitive: str | Sequence[str]
    show_labels: bool
    explain: bool
    max_rows: int | None
    scheduler: str | None


class PreparedAudit:
    """Takes the real ones of `tables`. No check made here depends on a release."""

    def __init__(self, tables: Tables, options: AuditOptions, seed: int = 0) -> None:
        self.options, self.seed, self.rng = options, seed, seeded(seed)
        self.attacks = choose(options.get("attacks"))
        self.tolerance = options.get("tolerance") or Tolerance()
        if (most := options.get("max_rows")) is not None and most < 100:
            raise InputError("--max-rows must be at least 100.")
        self.roles = [role for role in ("train", "holdout") if role in tables]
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
        if self.pool.has_holdout:
            self.drifted = checks.drifted_columns(features, self.pool, keys)
        self.checks += checks.check_roles(real)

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
        if not tables.columns:
            raise InputError("No column is left to compare. Check --ignore, and for blank tables.")
        options, tolerance, pool = self.options, self.tolerance, self.pool
        attacks, rng = self.attacks, copy.deepcopy(self.rng)
        features = stack(tables, self.roles, self.order)
        targets = [
            _feature(tables, features, name) for name in _listed(options.get("sensitive", ()))
        ]
        sizes = len(self.order), len(tables["synthetic"]), len(tables.get("reference", ()))
        _, synthetic, reference = consecutive(sizes)
        reference = reference if self.has_reference else reference[:0]
        keys = row_keys(features, sum(sizes))

        findings, steady = [*self.checks], features
        if pool.has_holdout:
            drifted = [feature.name for feature in features if feature.name in self.drifted]
            code = Code.DRIFT_EVERYWHERE if len(drifted) > len(features) / 2 else Code.DRIFT
            findings.append(Finding.counting(code, len(drifted), columns=drifted))
            steady = [f for f in features if f.name not in drifted or code is not Code.DRIFT]
        findings.append(checks.check_release(tables, features, pool.rows, synthetic))
        trust = checks.holdout_trust([f.code for f in findings if f.standing != Standing.WITHIN])

        with cluster(options.get("scheduler")):
            announce("Counting copies")
            rows = match_rows(features, keys, pool.rows, synthetic) if features else {}
            values = match_identifiers(tables, self.order[pool.rows])
            ways = [*rows.values(), *values.values()]
            counts = count_copies(ways, pool, len(synthetic), tolerance, rng)

            setup, scores = None, dict[str, Floats]()
            why = "no column can be compared" if pool.has_holdout else "there is no holdout"
            results = {attack.name: AttackResult("skipped", why) for attack in attacks}
            if pool.has_holdout and features:
                budget = options.get("max_rows") or row_budget(steady, len(synthetic))
                setup = set_up(steady, pool, synthetic, reference, attacks, budget, self.seed, rng)
                results, scores = run_attacks(attacks, setup, rng)

            explanation, sheet = Explanation(), None
            if explain and options.get("explain", True):
                announce("Working out who and what leaks")
                sheet = row_scores(pool, self.order, rows, setup, scores)
                if setup and scores and trust is checks.Trust.FULLY:
                    labels = self._labels(tables) if options.get("show_labels") else None
                    verbatim = [rows["exact"], rows["rare_exact"]]
                    share = smallest_share_caught(
                        verbatim, keys[pool.rows], pool, len(synthetic), len(ways), tolerance, rng
                    )
                    explanation = explain_attacks(setup, scores, labels, rng)
                    explanation = replace(explanation, smallest_share_caught=share)

        disclosure = [
            attribute_disclosure(target, features, pool, synthetic, self.seed)
            for target in (targets if pool.has_holdout else ())
        ]
        copies = dict(zip(rows, counts, strict=False))
        copied_values = dict(zip(values, counts[len(rows) :], strict=True))
        findings += limits.value_findings(copied_values, tolerance, trust)
        findings += limits.copy_findings(copies, tolerance, trust)
        findings += limits.attack_findings(results, tolerance, trust)
        findings += limits.disclosure_findings(disclosure, tolerance)
        stretch = z_score(2 * confidence - 1) / z_score(2 * CONFIDENCE - 1)
        findings = [f.stretched(stretch) if f.code in limits.BOUNDED else f for f in findings]

        is_short = any(
            f.code in limits.BOUNDED and f.standing is Standing.UNCLEAR for f in findings
        )
        is_short &= trust is checks.Trust.FULLY and decide(findings) != "leak"
        set_aside = setup is not None and setup.aside.any()
        return Assessment(
            verdict=decide(findings),
            findings=findings,
            attacks=results,
            copies=copies,
            copied_values=copied_values,
            explanation=replace(explanation, disclosure=disclosure),
            rows_needed=limits.rows_needed(results, tolerance) if is_short else None,
            inputs={role: _input(table) for role, table in tables.items()},
            settings=AuditSettings(
                seed=int(self.seed),
                tolerance=tolerance,
                alpha=ALPHA,
                permutations=PERMUTATIONS,
                group=tables.group,
                reference="given" if len(reference) else "set aside" if set_aside else "none",
                real_rows=len(pool),
                attacked_rows=len(setup.pool) if setup else 0,
                reading={k: str(value) for k, value in asdict(tables.reading).items() if value},
                confidence=confidence,
            ),
            scores=sheet,
            schema=tables.schema,
            counters=row_counters(tables),
        )

    def _labels(self, tables: Tables) -> pd.DataFrame:
        return pd.concat(map(tables.aligned, self.roles), ignore_index=True).take(self.order)


def _listed(names: str | Sequence[str]) -> Sequence[str]:
    return [names] if isinstance(names, str) else names


def _feature(tables: Tables, features: Sequence[Feature], name: str) -> Feature:
    column = tables.find(name, "--sensitive")
    for feature in features:
        if feature.name == column.name:
            return feature
    raise InputError(f"--sensitive needs a number, category or date in use; {name!r} is not one.")


def _input(table: Table) -> Input:
    origin = origin_of(table.raw)
    return Input(len(table), table.fingerprint, origin.encoding, list(origin.extras))
