"""The real rows, shuffled and checked once, against which any number of releases are judged."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from tableleak.arrays import Bools, Ints
from tableleak.attacks import Attack
from tableleak.attacks.evidence import stack
from tableleak.attacks.known import Known
from tableleak.auditing import checks
from tableleak.auditing.findings import Check, Code, Tolerance
from tableleak.auditing.groups import condition_columns, named_group
from tableleak.auditing.identifiers import real_cells
from tableleak.auditing.knowledge import Knowledge, knowledge
from tableleak.auditing.matching import row_keys
from tableleak.auditing.options import AuditOptions, chosen_attacks, listed, with_policy
from tableleak.auditing.pool import Pool
from tableleak.auditing.repeats import repeats_note, without_repeats
from tableleak.auditing.texts import RealText, real_texts
from tableleak.errors import InputError
from tableleak.schema import LeftOut, Tables
from tableleak.schema.datasets import Datasets
from tableleak.schema.features import people
from tableleak.schema.linked import check_named, own_name
from tableleak.schema.recurrence import unnamed_people
from tableleak.seeds import seeded

_FEWEST_MAX_ROWS = 100


@dataclass(frozen=True, eq=False)
class RealRows:
    """One table's real rows. Nothing here depends on a release."""

    options: AuditOptions
    seed: int
    rng: np.random.Generator
    """Each view takes a copy, so that every release is judged with the same draws."""
    roles: Sequence[str]
    order: Ints
    """Each pool row's place in the training table followed by the holdout."""
    pool: Pool
    given: Pool
    """The pool with any repeats still in it."""
    keys: Ints
    """Equal rows have equal keys."""
    has_reference: bool
    checks: list[Check]
    drifted: list[str]
    knowledge: Knowledge
    attacks: list[Attack]
    named: dict[str, Bools]
    """The rows of each group that the user named."""
    texts: list[RealText]
    attacked: Bools | None = None
    """For refits, the rows of the pool that the attacks score. They are the same in each."""

    @property
    def tolerance(self) -> Tolerance:
        return self.options.get("tolerance") or Tolerance()


def prepare_real(
    data: Datasets, options: AuditOptions, seed: int, roles: Sequence[str] = ("train", "holdout")
) -> dict[str, RealRows]:
    """Prepare the rows that each table has in these roles."""
    options = with_policy(options)
    if (most := options.get("max_rows")) is not None and most < _FEWEST_MAX_ROWS:
        raise InputError(f"--max-rows must be at least {_FEWEST_MAX_ROWS}.")
    own = _by_table(data, options) if data.joins else dict.fromkeys(data.tables, options)
    roles = [role for role in roles if role in data]
    return {name: _prepare(tables, own[name], seed, roles) for name, tables in data.tables.items()}


def _by_table(data: Datasets, options: AuditOptions) -> dict[str, AuditOptions]:
    """Give the options that name columns to the linked tables that have those."""
    frames = {name: tables["train"].frame for name, tables in data.tables.items()}
    check_named(options["known"], "--known", frames)
    check_named(options["sensitive"], "--sensitive", frames)
    by_table, unplaced = {}, set(options["subgroups"])
    for name, frame in frames.items():
        by_table[name] = own = options.copy()
        own["known"] = [c for each in options["known"] if (c := own_name(each, name, frame))]
        own["sensitive"] = [c for n in options["sensitive"] if (c := own_name(n, name, frame))]
        own["subgroups"] = [
            text
            for text in options["subgroups"]
            if all(own_name(column, "", frame) for column in condition_columns(text))
        ]
        unplaced -= set(own["subgroups"])
    if unplaced:
        raise InputError(f"No one table has all columns of --subgroup {min(unplaced)!r}.")
    return by_table


def _prepare(tables: Tables, options: AuditOptions, seed: int, roles: Sequence[str]) -> RealRows:
    rng, attacks = seeded(seed), chosen_attacks(options)
    order = rng.permutation(sum(len(tables[role]) for role in roles))
    rows, is_member = np.arange(len(order)), order < len(tables["train"])
    pool = Pool(rows, is_member, pd.factorize(_people(tables, roles, order))[0])

    unnamed, pool = _with_unnamed_people(tables, roles, order, pool)
    has_people = bool(tables.group) or pool.person.max() + 1 < len(pool)

    real = replace(tables, tables={r: t for r, t in tables.items() if r != "synthetic"})
    features = stack(real, roles, order)
    keys = row_keys(features, sum(map(len, real.values())))
    is_pooled = np.arange(len(keys)) < len(rows)
    found, drifted = [Check(Code.HOLDOUT, 1)], []
    if pool.has_holdout:
        overlap, pool = checks.check_overlap(pool, keys[rows], bool(tables.group))
        found = [overlap]
    given = pool
    if pool.has_holdout and not has_people:
        pool = without_repeats(pool, keys)
        found += repeats_note(len(given) - len(pool))
    if pool.has_holdout:
        drifted = checks.drifted_columns(features, pool, keys)
    texts = real_texts(real, roles, order, pool)
    told = knowledge(real, features, pool.rows[pool.first_rows], options)
    named = listed(options.get("subgroups", ()))
    return RealRows(
        options=options,
        seed=seed,
        rng=rng,
        roles=roles,
        order=order,
        pool=pool,
        given=given,
        keys=keys[rows],
        has_reference="reference" in real and not checks.overlaps(keys, is_pooled),
        checks=[*found, *unnamed, *checks.check_roles(real)],
        drifted=drifted,
        knowledge=told,
        attacks=attacks if "known" in told.assumed else [*attacks, Known(told.known)],
        texts=texts,
        named={text: named_group(real, text)[order] for text in named},
    )


def _with_unnamed_people(
    tables: Tables, roles: Sequence[str], order: Ints, pool: Pool
) -> tuple[list[Check], Pool]:
    """Count rows by the people whom no column names, unless the split has dealt those apart."""
    columns = {c.name: c for c in tables.schema if c.left_out is not LeftOut.IGNORED}
    columns = {name: c for name, c in columns.items() if {*roles} <= {*c.names}}
    if tables.group or not columns:
        return [], pool
    sides = (
        tables[role].frame[[c.names[role] for c in columns.values()]].set_axis([*columns], axis=1)
        for role in roles
    )
    frame = pd.concat(sides, ignore_index=True)
    found = unnamed_people(replace(tables["train"], frame=frame, raw=frame, columns=columns))
    if found is None:
        return [], pool
    person = pd.factorize(found.person[order])[0]
    is_split = np.intersect1d(person[pool.is_member], person[~pool.is_member]).size > 0
    check = Check(Code.UNNAMED, 1, columns=found.columns, is_note=not is_split)
    return [check], pool if is_split else replace(pool, person=person)


def _people(tables: Tables, roles: Sequence[str], order: Ints) -> Ints:
    if tables.group is None:
        return order
    column = tables.find(tables.group, "--group")
    if missing := [role for role in roles if role not in column.names]:
        raise InputError(f"The {missing[0]} table has no column {column.name!r} for --group.")
    return people(real_cells(tables, column).take(order))
