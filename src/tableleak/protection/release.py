"""A release: the real table redrawn with a guarantee, and judged by refits of the same setting."""

import hashlib
from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from tableleak.auditing import Assessment, Audit, Verdict
from tableleak.auditing.identifiers import row_counters
from tableleak.auditing.refits.plan import RefitPlan, plan_refits
from tableleak.auditing.refits.running import Refitted, apply_all
from tableleak.defenses.redraw import Redraw
from tableleak.errors import InputError
from tableleak.io.files import FilePath
from tableleak.mechanisms import Defended, Made
from tableleak.privacy import compose
from tableleak.progress import announce
from tableleak.protection.repair import Wording
from tableleak.protection.search import search
from tableleak.protection.settings import release_ladders
from tableleak.protection.stacking import all_rows
from tableleak.quality import Quality, QualityMeter
from tableleak.quality.comparison import MOST_ROWS
from tableleak.quality.fitness import judged
from tableleak.quality.result import mean_measures
from tableleak.redraw.reading import find_people
from tableleak.report.audit import AuditResult
from tableleak.report.guarantee import Issue
from tableleak.report.notes import describe_notes
from tableleak.report.release import Release
from tableleak.report.trials import Trial
from tableleak.schema import Table, Tables
from tableleak.schema.analyses import checked_formulas
from tableleak.schema.datasets import LONE, Dataset, Datasets
from tableleak.schema.recurrence import refuse_unnamed_people
from tableleak.seeds import secret_rng

_TESTED_REFITS, _TESTED_ROWS = 3, 900  # models are tested until either is reached
_MOST_CELLS = 200_000_000  # of a table that is asked for; more would not fit in memory


class Request(NamedTuple):
    """What the user asks of a release. `tableleak.release` says what each part means."""

    epsilon: float | None
    neighbours: int | None
    rows: int | None
    target: str | None
    keep: str | Sequence[str]
    seed: int | None
    earlier: Sequence[Issue]


def earlier_issues(results: Iterable[Release | FilePath]) -> list[Issue]:
    """Return each table of some earlier releases once, with those that they came after."""
    issues: dict[str, Issue] = {}
    for result in results:
        made = result if isinstance(result, Release) else Release.load(result)
        if made.guarantee is None and made.verdict is not Verdict.LEAK:
            raise InputError(
                "An earlier release has no guarantee, so none can hold for it and this one "
                "together. Leave it out of --after, and judge the tables with `tableleak compare`."
            )
        issues |= {issue.name: issue for issue in made.series}
    return [*issues.values()]


def release_table(
    data: Datasets, audit: Audit, request: Request, worded: Wording
) -> tuple[Release, Table | None]:
    """Redraw the training table of `data`, at a lower epsilon each time that the audit fails."""
    train, rng = data.lone["train"].without_ignored(), _noise_source(request)
    _check_rows(request.rows, train)
    _refuse_ignored_people(data.lone, train)
    refuse_unnamed_people(train)
    target = request.target and data.lone.find(request.target, "--target").name
    keep = checked_formulas(train, request.keep)
    method = Redraw(is_seeded=request.seed is not None, target=target, keep=keep)
    settings = release_ladders(method, request.epsilon, request.neighbours)
    plan = plan_refits(data, audit.options, are_cheap=True)
    real = data.lone["train"]
    sized = real.take(np.arange(min(request.rows, MOST_ROWS)) % len(real)) if request.rows else real
    meter = QualityMeter(_as_roles(plan, train=real, synthetic=sized), target, keep=keep)
    held = _stand_ins(plan, method, request.earlier, rng)
    drafts: dict[Redraw, tuple[Made, Sequence[Made]]] = {}

    def judge(setting: Redraw, confidence: float) -> Assessment:
        parts = [plan.train, *(part.data for part in plan.parts)]
        jobs = [(Defended(setting), part, _share(request.rows, part, plan)) for part in parts]
        made, *twins = apply_all(jobs, rng)
        releases = (_together(data, [twin, *own]) for twin, own in zip(twins, held, strict=True))
        runs = [plan.run(number, release, None) for number, release in enumerate(releases)]
        found = audit.judge(
            made.beside(data), Refitted(plan, runs, "redraw"), confidence=confidence
        )
        if found.verdict is not Verdict.LEAK:
            drafts[setting] = made, twins[:_TESTED_REFITS]
        return found

    # With its refits cut, an audit is unsure for want of them, and more noise would not help.
    done = search(settings, judge, heeds_signs=len(plan.parts) >= plan.usual_refits)
    audited, (made, twins) = worded(done.audit), drafts.get(done.chosen, (None, ()))
    series = [*request.earlier]
    if made:
        issue = Issue(
            name=made.table.fingerprint,
            rows=len(made.table),
            guarantee=done.chosen.guarantee,
            person=find_people(train)[0],
            is_seeded=done.chosen.is_seeded,
            is_second_try=done.final > 0,
        )
        series.append(issue)
    announce("Measuring quality")
    release = Release(
        verdict=audited.verdict,
        reasons=audited.reasons,
        notes=describe_notes(made.notes) if made else [],
        trials=[Trial.of(str(each), found, None, each) for each, found in done.audits.items()],
        final=done.final,
        audit=audited,
        quality=_quality(plan, meter, made, twins, target) if made else None,
        guarantee=compose(issue.guarantee for issue in series) if made else None,
        failures=[
            _failure(each, worded(done.audits[each])) for each in [*done.audits][: done.final]
        ],
        series=series,
        table=made.table.to_pandas() if made else None,
        sources=audited.sources,
    )
    return release, made.table if made else None


def _failure(setting: Redraw, audit: AuditResult) -> str:
    """Return what spoke against a setting. The audit's first reason only names the verdict."""
    return " ".join([f"With {setting}, the verdict was {audit.verdict}.", *audit.reasons[1:2]])


def _noise_source(request: Request) -> np.random.Generator:
    """Return a generator that differs from the earlier releases', even with the same seed."""
    rng = secret_rng(request.seed)
    if request.seed is None or not request.earlier:
        return rng
    names = hashlib.sha256("".join(sorted(issue.name for issue in request.earlier)).encode())
    return np.random.default_rng([request.seed, int(names.hexdigest(), 16)])


def _refuse_ignored_people(tables: Tables, kept: Table) -> None:
    """Refuse to leave out the column that says whose each row is, since nobody would be whole."""
    whole = tables["train"]
    key, people = find_people(whole)
    if key is None or people is None or key in kept.columns or people.max() + 1 == len(people):
        return
    if key == whole.group or not (tables.reading.one_row_each or kept.group):
        raise InputError(
            f"Column {key!r} is ignored, but it may say whose each row is, and a guarantee by row "
            "would not protect those people. Do not ignore it: the new table has made-up values "
            "there. If it names nobody, pass --one-row-each and no --group."
        )


def _check_rows(rows: int | None, train: Table) -> None:
    if rows is not None and not (isinstance(rows, int | np.integer) and rows >= 1):
        raise InputError("--rows must be a whole number, 1 or more.")
    if rows is not None and rows > (most := _MOST_CELLS // len(train.columns)):
        raise InputError(f"--rows can be at most {most:,} for a table of so many columns.")


def _share(rows: int | None, part: Dataset, plan: RefitPlan) -> int | None:
    """Return a refit's part of a number of rows."""
    return rows and max(1, round(rows * part.size / plan.train.size))


def _stand_ins(
    plan: RefitPlan, method: Redraw, earlier: Sequence[Issue], rng: np.random.Generator
) -> list[list[Made]]:
    """Return for each refit the tables that the earlier releases would have made of its part."""
    settings = [Defended(replace(method, epsilon=issue.guarantee.epsilon)) for issue in earlier]
    jobs = [
        (setting, part.data, _share(issue.rows, part.data, plan))
        for part in plan.parts
        for setting, issue in zip(settings, earlier, strict=True)
    ]
    made = iter(apply_all(jobs, rng) if jobs else ())
    return [[next(made) for _ in earlier] for _ in plan.parts]


def _together(data: Datasets, tables: Sequence[Made]) -> Datasets:
    """Return the real table with all rows of some tables as its release."""
    if len(tables) == 1:
        return tables[0].beside(data)
    notes = [note for made in tables for note in made.notes]
    releases = [Made(made.tables, notes).beside(data).lone for made in tables]
    counters = {name for release in releases for name in row_counters(release)}
    return Made({LONE: all_rows(releases, counters)}, notes).beside(data)


def _quality(
    plan: RefitPlan, meter: QualityMeter, made: Made, twins: Sequence[Made], target: str | None
) -> Quality:
    """Measure the table against the real rows, and its refits against the people they left out."""
    quality, tested = meter.measure(made.table.frame), []
    for part, twin in zip(plan.parts, twins, strict=False):
        seen, unseen = part.data.tables[LONE], plan.train.take(~part.is_member).tables[LONE]
        own = _as_roles(plan, train=seen, holdout=unseen, synthetic=seen)
        tested.append(QualityMeter(own, target).test_models(twin.table.frame))
        if len(tested) * len(unseen) >= _TESTED_ROWS:
            break
    return judged(replace(quality, measures={**quality, **mean_measures(tested)}))


def _as_roles(plan: RefitPlan, **parts: Table) -> Tables:
    """Return tables that are all typed and named as the real one is."""
    schema = tuple(replace(c, names=dict.fromkeys(parts, c.name)) for c in plan.data.lone.schema)
    return replace(plan.data.lone, tables=parts, schema=schema)
