"""The functions that users call: sources in, results out."""

import os
from collections.abc import Mapping, Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import replace
from functools import partial
from typing import Unpack, cast

from tableleak.auditing import Audit, AuditOptions
from tableleak.auditing.claims import check_claim, prepare_claim
from tableleak.auditing.options import read_data
from tableleak.auditing.refits.plan import plan_refits
from tableleak.auditing.refits.running import Refitted, checked, refitting
from tableleak.defenses.digits import Rule
from tableleak.errors import InputError
from tableleak.generators.refitting import GeneratorSource, as_mechanism
from tableleak.io.files import FilePath, check_outputs
from tableleak.io.sources import all_files, linked_sources, source_name
from tableleak.io.write import check_table_path
from tableleak.mechanisms import Mechanism
from tableleak.progress import announce
from tableleak.protection.comparing import compare_releases
from tableleak.protection.release import Request, earlier_issues, release_table
from tableleak.protection.repair import Wording, repair_release
from tableleak.report.audit import AuditResult
from tableleak.report.comparison import Comparison
from tableleak.report.release import Release
from tableleak.report.repair import Repair
from tableleak.schema import Reading, Table
from tableleak.schema.datasets import Datasets
from tableleak.seeds import secret_rng


class RefitOptions(AuditOptions, total=False):
    """The keywords of the functions that can also refit a generator."""

    generator: GeneratorSource | None
    timeout: float | None


def audit(
    *,
    train: object,
    holdout: object = None,
    synthetic: object = None,
    reference: object = None,
    seed: int = 0,
    epsilon: float | None = None,
    **options: Unpack[RefitOptions],
) -> AuditResult:
    """Test a synthetic table for leaks of the rows that its generator was trained on.

    Args:
        train: The rows that the generator saw. Each table is a path or a data frame. Linked
            tables are a folder or a dict of those, and need `group`.
        holdout: Rows of the same population that it did not see. With neither these nor a
            `generator`, the verdict cannot be `pass`.
        synthetic: The release. With a `generator` it may be left out, to judge that alone.
        generator: What made the release, to be run again on random four fifths of the people: a
            function `f(train, rows, seed)` that returns a data frame, a command with `{train}`,
            `{out}`, `{rows}` and `{seed}` in it, or one of ours, by name or as an object. For
            linked tables it takes and gives dicts or folders, and `rows` counts people.
        epsilon: The generator's claim of differential privacy. If it is refuted, the verdict is
            `leak`. With a `generator`, this takes about 100 more runs on 300 rows with canaries.
        refits: How often to run it; by default, as often as the table's size calls for.
        workers: How many refits run at once; by default one a core for a command, and else one.
        timeout: The seconds that one run of the generator may take; an hour by default.
        reference: More unseen rows, which the attacker holds. Without them, a third of the
            holdout is set aside for the attacks that need some.
        attacks: Names or attack objects; all by default.
        seed: The same seed gives the same result.
        reading: Column kinds and file conventions, where the defaults are wrong.
        schema: A schema file, as `tableleak schema` prints it, which settles the columns.
        tolerance: How much an attack may achieve.
        group: The column that names a person with several rows.
        policy: A policy file, with tolerances, columns, groups, and the report's title and author.
        known: The columns that an attacker knows of a person; by default the coarsest few.
        sensitive: The columns that the attacker wants to learn.
        subgroups: Further groups of people to test, such as `age >= 80 & ward = surgery`.
        show_labels: Name exposed subgroups by their real labels.
        explain: Also work out the row scores, the columns' signals and epsilon.
             This never changes the verdict.
        max_rows: The most real rows to attack; by default, what the work budget allows.
        scheduler: The address of a Dask cluster to run the kernels or the refits on.

    Raises:
        InputError: For bad input, with every fault listed.
    """
    sources = {"train": train, "holdout": holdout, "synthetic": synthetic, "reference": reference}
    data, generator = _read(sources, options), _generator(options)
    if epsilon is not None:
        check_claim(epsilon, data, generator is not None)
    judge = Audit(data, options, seed)
    with _refitting(data, generator, options, seed) as refits:
        claim = prepare_claim(float(epsilon), data, generator, options, seed) if epsilon else None
        return _wording(sources, options)(judge.judge(data, refits, claim=claim))


def protect(
    *,
    train: object,
    holdout: object = None,
    synthetic: object = None,
    reference: object = None,
    seed: int | None = None,
    out: FilePath | None = None,
    method: str = "redraw",
    keep: str | Sequence[str] = (),
    target: str | None = None,
    neighbours: int | None = None,
    digit_rule: Rule = "random",
    **options: Unpack[RefitOptions],
) -> Repair:
    """Audit a release, change it as little as a pass allows, and audit it again.

    Look at the result's `verdict` before you release its `table`: it may be `inconclusive`, and for
    `leak` there is no table. The real rows only judge; the repair reads the release alone.

    Args:
        train, holdout, synthetic, reference: As for `audit`. Without a holdout, quality is not
            measured. With a `generator`, the strength is chosen on its refits, and it makes the
            release from all training rows if none is given.
        seed: Of the noise. By default it comes from the operating system. It is in no report.
        out: A file to write the table to, with its cells spelled as the release's were.
        method: `redraw`, or `digits` for the Digit Modifier.
        keep: Analyses of the release that redraw must reproduce, as for `release`.
        target: A column to measure utility on, whose ties to the others are kept first.
        neighbours: The strength that redraw tries first; more is stronger.
        digit_rule: `random` or `increment`, for the Digit Modifier.
        options: Any other keyword of `audit`.

    Raises:
        InputError: For bad input.
    """
    sources = {"train": train, "holdout": holdout, "synthetic": synthetic, "reference": reference}
    worded, rng = _wording(sources, options, out), secret_rng(seed)
    _refuse_linked(train)
    data, generator = _read(sources, options), _generator(options)
    judge = Audit(data, options)  # The audit keeps its own fixed seed, which its report shows.
    with _refitting(data, generator, options) as refits:
        if generator and refits and "synthetic" not in data:
            announce("Making the release")
            everybody = refits.plan.train
            try:
                data = checked(data, generator(everybody, everybody.size, rng), everybody.size)
            finally:
                generator.stop()
        repair, table = repair_release(
            data,
            judge,
            refits,
            rng,
            worded,
            method=method,
            keep=keep,
            target=target,
            neighbours=neighbours,
            digit_rule=digit_rule,
            is_seeded=seed is not None,
        )
    _write(table, out, repair.after)
    return repair


def release(
    data: object,
    seed: int | None = None,
    *,
    out: FilePath | None = None,
    epsilon: float | None = None,
    rows: int | None = None,
    keep: str | Sequence[str] = (),
    after: Release | FilePath | Sequence[Release | FilePath] = (),
    target: str | None = None,
    neighbours: int | None = None,
    **options: Unpack[AuditOptions],
) -> Release:
    """Make a differentially private synthetic table from a sensitive one, with the evidence for it.

    The verdict comes from redrawing random parts of the people in the same way and attacking those,
    so no holdout is needed. Look at it before you release the result's `table`: it may be
    `inconclusive`, and for `leak` there is no table. The `guarantee` covers the table alone, and
    the rest of the result is computed from the real rows.

    Args:
        data: The sensitive table, as a path or a data frame.
        seed: Of the noise. By default it comes from the operating system. Whoever can guess it can
            take the noise off, so leave it out for a real release. It is in no report.
        out: A file to write the table to, with its cells spelled as those of `data` are.
        epsilon: The privacy budget. By default it is 8, and is halved if the audit fails.
        rows: How many rows to draw, at no cost to the guarantee. By default, about as many.
        keep: Analyses that the table must reproduce, as formulas in R's notation, such as
            `Surv(time, status) ~ arm + age`. They are paid for from the same budget.
        after: Earlier releases of much the same people, as results or their JSON files. The
            guarantee and the verdict are then those of all the tables together.
        target: A column to measure utility on, whose ties to the others are kept first.
        neighbours: Another way to set the epsilon that is tried first; more is stronger.
        options: Any keyword of `audit` but its tables and its generator.

    Raises:
        InputError: For bad input.
    """
    results = [after] if isinstance(after, Release | str | os.PathLike) else [*after]
    kept = {f"earlier {n}": own for n, own in enumerate(results) if not isinstance(own, Release)}
    worded = _wording({"train": data, **kept}, options, out)
    request = Request(epsilon, neighbours, rows, target, keep, seed, earlier_issues(results))
    _refuse_linked(data)
    if data is None:
        raise InputError("A table is needed.")
    real = read_data({"train": data}, options)
    judge = Audit(real, cast(RefitOptions, {**options, "generator": "redraw"}))
    made, table = release_table(real, judge, request, worded)
    _write(table, out, made.audit)
    return made


def compare(
    releases: Sequence[object] | Mapping[str, object],
    *,
    train: object,
    holdout: object = None,
    reference: object = None,
    target: str | None = None,
    seed: int = 0,
    **options: Unpack[AuditOptions],
) -> Comparison:
    """Judge several releases of the same real rows, each on its own and all of them together.

    Args:
        releases: Two or more paths or data frames, in a list or by name.
        train, holdout, reference, seed: As for `audit`.
        target: A column to measure utility on.
        options: Any other keyword of `audit`, but for its generator.

    Raises:
        InputError: For bad input.
    """
    named = _named(releases)
    sources = {"train": train, "holdout": holdout, "reference": reference}
    if "generator" in options or any(linked_sources(x) for x in (train, *named.values())):
        raise InputError("Linked tables and generators cannot be compared. Audit each of them.")
    data = _read(sources | {"synthetic": next(iter(named.values()))}, cast(RefitOptions, options))
    worded = _wording(sources | {f"release {name}": own for name, own in named.items()}, options)
    return compare_releases(data, Audit(data, options, seed), named, worded, target)


def _named(releases: Sequence[object] | Mapping[str, object]) -> dict[str, object]:
    """Name each release after its file, or by its number too where that does not tell it apart."""
    if (
        isinstance(releases, str)
        or not isinstance(releases, Sequence | Mapping)
        or len(releases) < 2
    ):
        raise InputError("Comparing needs two releases or more.")
    if isinstance(releases, Mapping):
        return {str(name): source for name, source in releases.items()}
    names = [source_name(source) or "release" for source in releases]
    return {
        name if names.count(name) == 1 else f"{name} ({number})": source
        for number, (name, source) in enumerate(zip(names, releases, strict=True), 1)
    }


def _write(table: Table | None, out: FilePath | None, audited: AuditResult) -> None:
    if table is not None and out is not None:
        announce("Writing the table")
        digest = table.write(out)
        # The file that will be released stands as the table that was audited.
        audited.inputs["synthetic"] = replace(
            audited.inputs["synthetic"], sha256=digest, name=source_name(out)
        )


def _read(sources: Mapping[str, object], options: RefitOptions) -> Datasets:
    """Check that the tables and the keywords go together, and read the tables."""
    has_generator = options.get("generator") is not None
    if sources["train"] is None or (sources["synthetic"] is None and not has_generator):
        raise InputError("A training table and a synthetic table are needed, or a generator.")
    for name in () if has_generator else ("refits", "workers", "timeout"):
        if options.get(name) is not None:
            raise InputError(f"--{name} is for refitting. Pass --generator, or leave it out.")
    return read_data(sources, options, RefitOptions)


def _refuse_linked(train: object) -> None:
    if linked_sources(train) is not None:
        raise InputError(
            "Linked tables can be audited but not repaired. Repair one table at a time, or train "
            "the generator to overfit less."
        )


def _generator(options: RefitOptions) -> Mechanism | None:
    source = options.get("generator")
    return None if source is None else as_mechanism(source, options.get("timeout"))


def _refitting(
    data: Datasets, generator: Mechanism | None, options: AuditOptions, seed: int = 0
) -> AbstractContextManager[Refitted | None]:
    if generator is None:
        return nullcontext()
    return refitting(plan_refits(data, options, seed), generator)


def _wording(
    sources: Mapping[str, object], options: AuditOptions, out: FilePath | None = None
) -> Wording:
    """Check that `out` can be written, and return how to word results that spare these inputs."""
    named = [*sources.values(), options.get("schema"), (options.get("reading") or Reading()).schema]
    policy = options.get("policy")
    files = tuple(map(str, all_files([*named, None if isinstance(policy, Mapping) else policy])))
    check_outputs([out], files)
    if out is not None:
        check_table_path(out)
    return partial(AuditResult.of, sources=files)
