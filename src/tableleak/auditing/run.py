"""An audit, from tables to a result."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import asdict, replace

import numpy as np
import pandas as pd

from tableleak.arrays import Floats, Ints
from tableleak.attacks import Attack, choose
from tableleak.auditing import exposure
from tableleak.auditing.case import Case
from tableleak.auditing.copies import count_copies, smallest_share_caught
from tableleak.auditing.disclosure import attribute_disclosure
from tableleak.auditing.findings import (
    ALPHA,
    AttackResult,
    Explanation,
    Findings,
    Input,
    Settings,
    Tolerance,
)
from tableleak.auditing.identifiers import match_identifiers
from tableleak.auditing.matching import Matches, match_rows
from tableleak.auditing.measure import Trial, row_budget, run_attacks, set_up
from tableleak.auditing.result import AuditResult
from tableleak.auditing.verdict import decide, holdout_is_sound
from tableleak.errors import InputError
from tableleak.kernels.blocks import cluster
from tableleak.progress import announce
from tableleak.schema import Reading, load_tables
from tableleak.seeds import seeded
from tableleak.stats.epsilon import epsilon_lower_bound
from tableleak.stats.permutation import PERMUTATIONS
from tableleak.version import __version__


def audit(
    *,
    train: object,
    holdout: object = None,
    synthetic: object,
    reference: object = None,
    attacks: str | Iterable[str | Attack] | None = None,
    seed: int = 0,
    reading: Reading | None = None,
    tolerance: Tolerance | None = None,
    group: str | None = None,
    sensitive: str | Sequence[str] = (),
    show_labels: bool = False,
    explain: bool = True,
    max_rows: int | None = None,
    scheduler: str | None = None,
) -> AuditResult:
    """Test a synthetic table for leaks of the rows that its generator was trained on.

    Args:
        train: The rows that the generator saw. Each table is a path or a data frame.
        holdout: Rows of the same population that it did not see. Without them, only copies are
            counted, and the verdict cannot be `pass`.
        synthetic: The release.
        reference: More unseen rows, which the attacker holds. Without them, a third of the
            holdout is set aside for the attacks that need some.
        attacks: Names or attack objects; all thirteen by default.
        seed: The same seed gives the same result.
        reading: Column kinds and file conventions, where the defaults are wrong.
        tolerance: How much an attack may achieve.
        group: The column that names a person with several rows.
        sensitive: Columns to test for attribute disclosure.
        show_labels: Name exposed subgroups by their real labels.
        explain: Also work out who and what leaks. This never changes the verdict.
        max_rows: The most real rows to attack; by default, what the work budget allows.
        scheduler: The address of a Dask cluster to run the kernels on.

    Raises:
        InputError: For bad input, with every fault listed.
    """
    chosen, rng = choose(attacks), seeded(seed)
    reading, tolerance = reading or Reading(), tolerance or Tolerance()
    if train is None or synthetic is None:
        raise InputError("An audit needs a training table and a synthetic table.")
    if max_rows is not None and max_rows < 100:
        raise InputError("--max-rows must be at least 100.")
    announce("Reading the tables")
    sources = {"train": train, "holdout": holdout, "synthetic": synthetic, "reference": reference}
    tables = load_tables(sources, reading, group=group)
    case = Case(tables, tables.find(group, "--group") if group else None, rng)
    named = [sensitive] if isinstance(sensitive, str) else sensitive
    targets = [case.feature(name, "--sensitive") for name in named]
    pool, release_rows = case.pool, len(case.synthetic)

    with cluster(scheduler):
        announce("Counting copies")
        rows = (
            match_rows(case.features, case.keys, pool.rows, case.synthetic) if case.features else {}
        )
        values = match_identifiers(tables, case.order[pool.rows])
        counts = count_copies(
            [*rows.values(), *values.values()], pool, release_rows, tolerance, rng
        )

        trial, scores = None, dict[str, Floats]()
        why = "no column can be compared" if pool.has_holdout else "there is no holdout"
        results = {attack.name: AttackResult("skipped", why) for attack in chosen}
        if pool.has_holdout and case.features:
            steady = [feature for feature in case.features if feature.name not in case.drifted]
            budget = max_rows or row_budget(steady, release_rows)
            trial = set_up(steady, pool, case.synthetic, case.reference, chosen, budget, seed, rng)
            results, scores = run_attacks(chosen, trial, rng)

        explanation, sheet = Explanation(), None
        if explain:
            announce("Working out who and what leaks")
            explanation, sheet = _explain(case, trial, scores, rows, tolerance, show_labels, rng)

    if pool.has_holdout:
        found = [
            attribute_disclosure(t, case.features, pool, case.synthetic, seed) for t in targets
        ]
        explanation = replace(explanation, disclosure=found)
    findings = Findings(
        attacks=results,
        copies=dict(zip(rows, counts, strict=False)),
        copied_values=dict(zip(values, counts[len(rows) :], strict=True)),
        checks=case.checks,
        explanation=explanation,
    )
    set_aside = trial is not None and trial.aside.any()
    settings = Settings(
        seed=int(seed),
        tolerance=tolerance,
        alpha=ALPHA,
        permutations=PERMUTATIONS,
        group=group,
        reference="given" if len(case.reference) else "set aside" if set_aside else "none",
        real_rows=len(pool),
        attacked_rows=len(trial.pool) if trial else 0,
        reading={name: str(value) for name, value in asdict(reading).items() if value},
    )
    return AuditResult(
        **vars(findings),
        **decide(findings, tolerance)._asdict(),
        columns=case.column_uses(),
        inputs={role: Input(len(table), table.fingerprint) for role, table in tables.items()},
        settings=settings,
        version=__version__,
        scores=sheet,
    )


def _explain(
    case: Case,
    trial: Trial | None,
    scores: Mapping[str, Floats],
    rows: Mapping[str, Matches],
    tolerance: Tolerance,
    show_labels: bool,
    rng: np.random.Generator,
) -> tuple[Explanation, pd.DataFrame]:
    """The explanation, and a sheet with a line for each training row, numbered from 1."""
    pool, explanation = case.pool, Explanation()
    sheet = pd.DataFrame({"train_row": case.order[pool.rows] + 1, "copy": ""}, index=pool.rows)
    source: Ints = np.full(len(pool), -1)
    if trial and scores:
        lead = exposure.leading_attack(scores)
        giveaways = exposure.giveaways(trial, lead)
        source[np.isin(pool.rows, trial.pool.rows)] = giveaways
        p_values = {"p_value": exposure.row_p_values(trial, scores[lead])}
        sheet = sheet.join(pd.DataFrame({**p_values, **scores}, index=trial.pool.rows))
        if holdout_is_sound(case.checks):
            by_person = [trial.by_person(own) for own in scores.values()]
            verbatim = [rows["exact"], rows["rare_exact"]]
            keys, tests = (
                pd.factorize(case.keys[pool.rows])[0],
                len(rows) + len(match_identifiers(case.tables, case.order[pool.rows])),
            )
            labels = case.cells if show_labels else None
            explanation = Explanation(
                leading_attack=lead,
                columns=exposure.column_signals(trial, giveaways),
                subgroups=exposure.exposed_subgroups(trial, scores[lead], labels),
                smallest_share_caught=smallest_share_caught(
                    verbatim, keys, pool, len(case.synthetic), tests, tolerance, rng
                ),
                epsilon_lower_bound=epsilon_lower_bound(
                    [own for own, _ in by_person], by_person[0][1], rng
                ),
            )
    for kind in ("close", "near", "exact") if rows else ():
        source = np.where(rows[kind].matched, rows[kind].source, source)
        sheet.loc[rows[kind].matched, "copy"] = kind
    sheet.insert(1, "synthetic_row", pd.Series(source + 1, pool.rows, "Int64").where(source >= 0))
    return explanation, sheet[pool.is_member].sort_values("train_row").reset_index(drop=True)
