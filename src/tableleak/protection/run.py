"""A repair, from tables to a result."""

import hashlib
import os
import shutil
from collections.abc import Iterable
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd

from tableleak import attacks as known_attacks
from tableleak.attacks import Attack
from tableleak.auditing import Tolerance, Verdict, audit
from tableleak.defenses.digits import Rule
from tableleak.defenses.spelling import for_python, respell
from tableleak.errors import InputError
from tableleak.io.files import FilePath, atomic_path, check_outputs
from tableleak.io.read import file_format
from tableleak.io.write import check_table_path, write_table
from tableleak.progress import announce
from tableleak.protection.result import Repair, Trial
from tableleak.protection.search import Grade, after_a_miss, choose, grade
from tableleak.protection.settings import Setting, ladders
from tableleak.quality import QualityMeter
from tableleak.schema import Kind, Reading, Table, load_tables
from tableleak.seeds import secret_rng

_SMALL = 200_000  # cells in all tables, up to which settings are run just to plot the trade-off


def protect(
    *,
    train: object,
    holdout: object = None,
    synthetic: object,
    reference: object = None,
    seed: int | None = None,
    out: FilePath | None = None,
    method: str = "redraw",
    target: str | None = None,
    neighbours: int | None = None,
    digit_rule: Rule = "random",
    attacks: str | Iterable[str | Attack] | None = None,
    reading: Reading | None = None,
    tolerance: Tolerance | None = None,
    group: str | None = None,
    max_rows: int | None = None,
) -> Repair:
    """Audit a release, change it as little as a pass allows, and audit it again.

    Look at the result's `verdict` before you release its `table`: it may be `inconclusive`, and for
    `leak` there is no table. The real rows only judge; the repair reads the release alone.

    Args:
        train, holdout, synthetic, reference: As for `audit`. Without a holdout nothing can pass,
            and quality is not measured.
        seed: Of the noise. By default it comes from the operating system. It is in no report.
        out: A file to write the table to, with its cells spelled as the release's were.
        method: `redraw`, or `digits` for the Digit Modifier.
        target: A column to measure utility on.
        neighbours: The strength that redraw tries first. By default a tenth of the release's rows,
            from 50 to 250.
        digit_rule: `random` or `increment`, for the Digit Modifier.
        attacks, reading, tolerance, group, max_rows: As for `audit`.

    Raises:
        InputError: For bad input.
    """
    sources = {"train": train, "holdout": holdout, "synthetic": synthetic, "reference": reference}
    check_outputs([out], sources.values())
    if out is not None:
        check_table_path(out)
    if train is None or synthetic is None:
        raise InputError("A repair needs a training table and a synthetic table.")
    if holdout is None and target is not None:
        raise InputError("Utility is measured on the holdout. Pass one, or leave out --target.")
    reading = reading or Reading()
    rng, chosen_attacks = secret_rng(seed), known_attacks.choose(attacks)
    announce("Reading the tables")
    tables = load_tables(sources, reading, group=group)
    release = tables["synthetic"]
    settings = ladders(method, release, neighbours, digit_rule)
    meter = QualityMeter(tables, target) if holdout is not None else None
    # The audit keeps its own fixed seed, which its report shows.
    judge = partial(
        audit,
        train=tables["train"],
        holdout=tables.get("holdout"),
        reference=tables.get("reference"),
        attacks=chosen_attacks,
        tolerance=tolerance,
        group=group,
        max_rows=max_rows,
    )
    trials: dict[Setting | None, Trial] = {}
    drafts: dict[Setting | None, tuple[Table, list[str]]] = {}

    def test(setting: Setting | None, counted: bool = True) -> Grade:
        draft, notes, own = release, list[str](), reading
        if setting:
            draft, notes, own = _draft(release, setting, reading, rng)
        result = judge(synthetic=draft, reading=own, explain=counted)
        if setting and setting not in settings[0]:
            result = after_a_miss(result)
        announce("Measuring quality")
        quality = meter.measure(draft.frame) if meter else None
        trials[setting] = Trial(setting, result, quality, counted)
        if counted and result.verdict is not Verdict.LEAK:
            drafts[setting] = draft, notes
        return grade(result)

    setting = None if test(None) is Grade.PASS else choose(settings, test)
    if setting and sum(table.frame.size for table in tables.values()) <= _SMALL:
        for other in (other for other in settings[0] if other not in trials):
            test(other, counted=False)

    final, table, notes = trials[setting], None, list[str]()
    if setting in drafts:
        draft, notes = drafts[setting]
        table = for_python(draft.raw, draft.frame, synthetic)
        if setting is None and isinstance(synthetic, pd.DataFrame):
            table = synthetic.copy()
        if out is not None:
            _write(draft, synthetic, Path(out), unchanged=setting is None)
            final = _with_fingerprint(final, Path(out))
    return Repair(table, method, list(trials.values()), final, notes)


def _draft(
    release: Table, setting: Setting, reading: Reading, rng: np.random.Generator
) -> tuple[Table, list[str], Reading]:
    """The release at a setting, with notes, and how an audit is to read it.

    The audit reads the `raw` cells, which are what would be written. Made-up labels cannot be
    compared with real ones, so their columns are checked for copied values, as text.
    """
    announce(f"Repairing with {setting}")
    frame, notes, made_up = setting.apply(release, rng)
    notes += [f"To audit the table yourself, pass `--column '{name}=text'`." for name in made_up]
    kinds = {**reading.kinds, **dict.fromkeys(made_up, "text")}
    draft = Table(frame, respell(frame, release, rng), release.kinds)
    return draft, notes, replace(reading, kinds=kinds)


def _write(draft: Table, source: object, out: Path, *, unchanged: bool) -> None:
    announce("Writing the table")
    is_file = isinstance(source, str | os.PathLike)
    if (
        unchanged
        and isinstance(source, str | os.PathLike)
        and _endings(Path(source)) == _endings(out)
    ):
        with atomic_path(out) as scratch:
            shutil.copyfile(source, scratch)
    elif is_file and file_format(out) not in (".csv", ".tsv", ".txt"):
        typed = for_python(draft.raw, draft.frame, source)
        if file_format(out) == ".xlsx":  # a workbook's dates are dates, not text
            for name in (name for name, kind in draft.kinds.items() if kind is Kind.DATE):
                if typed[name].count() == draft.frame[name].count():
                    typed[name] = draft.frame[name]
        write_table(typed, out)
    else:
        write_table(draft.raw, out)


def _endings(path: Path) -> tuple[str, str]:
    return file_format(path), path.suffix.lower()


def _with_fingerprint(trial: Trial, path: Path) -> Trial:
    """The trial, with the file that will be released as the table that was audited."""
    with path.open("rb") as file:
        digest = hashlib.file_digest(file, "sha256").hexdigest()
    inputs = dict(trial.audit.inputs)
    inputs["synthetic"] = replace(inputs["synthetic"], sha256=digest)
    return replace(trial, audit=replace(trial.audit, inputs=inputs))
