"""The options that several commands share, each declared once. Nothing heavy is imported here.

A function below that takes options is a group. A command gets all options of a group through one
parameter that is annotated with it, and receives what the function returns.
"""

import inspect
from collections.abc import Callable
from functools import wraps
from pathlib import Path
from typing import Annotated, Any

import typer
from typer.core import TyperCommand

from tableleak.errors import InputError


def option(panel: str | None, text: str, *names: str, metavar: str | None = None) -> Any:
    return typer.Option(*names, help=text, metavar=metavar, rich_help_panel=panel, readable=False)


def with_groups(function: Callable[..., Any]) -> Callable[..., Any]:
    """Return the function with each group's options in place of the parameter that names it."""
    parameters: list[inspect.Parameter] = []
    groups = {}
    for name, parameter in inspect.signature(function).parameters.items():
        (group,) = getattr(parameter.annotation, "__metadata__", [None])
        if inspect.isfunction(group):
            groups[name] = with_groups(group)
            parameters += inspect.signature(groups[name]).parameters.values()
        else:
            parameters.append(parameter.replace(kind=parameter.KEYWORD_ONLY))

    @wraps(function)
    def expanded(**given: Any) -> Any:
        made = {
            name: group(**{own: given.pop(own) for own in inspect.signature(group).parameters})
            for name, group in groups.items()
        }
        return function(**given, **made)

    expanded.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
    expanded.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
    return expanded


class Command(TyperCommand):
    """Refuses an option that is given twice, where the last would silently win."""

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        given = self.make_parser(ctx).parse_args(list(args))[2]
        for parameter in given:
            if given.count(parameter) > 1 and not parameter.multiple:
                ctx.fail(f"{parameter.opts[0]} was given twice. It takes one value.")
        return super().parse_args(ctx, args)


Train = Annotated[str, option(None, "The real rows that the generator saw.", metavar="TABLE")]
Holdout = Annotated[str | None, option(None, "Real rows that it did not see.", metavar="TABLE")]
Synthetic = Annotated[str, option(None, "The release.", metavar="TABLE")]
Reference = Annotated[
    str | None, option(None, "More unseen real rows, for the attacker to hold.", metavar="TABLE")
]
Json = Annotated[Path | None, option(None, "Write the result as JSON.", "--json", metavar="FILE")]
Html = Annotated[Path | None, option(None, "Write a report as one HTML file.", metavar="FILE")]
Seed = Annotated[int, option(None, "The same seed gives the same result.", metavar="N")]
SecretSeed = Annotated[
    int | None, option(None, "Of the noise; keep it secret. Random by default.", metavar="N")
]
Target = Annotated[str | None, option(None, "Measure utility on this column.", metavar="COLUMN")]
Keep = Annotated[
    list[str] | None,
    option(None, "An analysis that matters, such as 'y ~ a + b'. Repeatable.", metavar="FORMULA"),
]
FailUnder = Annotated[
    list[str] | None,
    option(None, "Exit with 5 if a score of quality is lower: 0.9, or kept=0.95.", metavar="SCORE"),
]
Group = Annotated[
    str | None, option(None, "The column that names a person with several rows.", metavar="COLUMN")
]
Policy = Annotated[
    Path | None, option("Tolerances", "A file of limits, columns and groups.", metavar="TOML")
]
Details = Annotated[bool, option(None, "Also print the table of attacks.", "--details")]
Encoding = Annotated[
    list[str] | None,
    option("Reading", "Of all text files, or of one table. Repeatable.", metavar="[TABLE=]NAME"),
]
Schema = Annotated[
    Path | None, option("Reading", "A file that settles what each column is.", metavar="TOML")
]
OneRowEach = Annotated[bool, option("Reading", "Each row is a different person.", "--one-row-each")]
Scheduler = Annotated[
    str | None, option("Large jobs", "Run on this Dask cluster.", metavar="ADDRESS")
]


def _tables(
    *,
    train: Train,
    holdout: Holdout = None,
    synthetic: Annotated[
        str | None, option(None, "The release; optional with --generator.", metavar="TABLE")
    ] = None,
    reference: Reference = None,
) -> dict[str, Any]:
    return {"train": train, "holdout": holdout, "synthetic": synthetic, "reference": reference}


def _reading(
    schema: Schema = None,
    column: Annotated[
        list[str] | None,
        option(
            "Reading",
            "Take a column for a number, category, date, identifier or text. Repeatable.",
            metavar="NAME=KIND",
        ),
    ] = None,
    ignore: Annotated[
        list[str] | None, option("Reading", "Leave a column out. Repeatable.", metavar="COLUMN")
    ] = None,
    dates: Annotated[
        str | None,
        option("Reading", "Day or month first, where dates do not tell.", metavar="dmy|mdy"),
    ] = None,
    decimal: Annotated[
        str | None, option("Reading", "The decimal mark, where numbers do not tell.", metavar=".|,")
    ] = None,
    encoding: Encoding = None,
    one_row_each: OneRowEach = False,
) -> Any:
    from tableleak import schema as model

    if any("=" not in each for each in column or ()):
        raise InputError("--column takes NAME=KIND, as in --column zip=category.")
    pairs = (each.rpartition("=") for each in column or ())
    kinds = {name: kind.strip().lower() for name, _, kind in pairs}
    encodings = ",".join(encoding or ()) or None
    return model.Reading(kinds, ignore or (), dates, decimal, encodings, schema, one_row_each)


def _tolerance(
    auc_tolerance: Annotated[
        float | None, option("Tolerances", "An AUC's distance from 0.5 (0.05).", metavar="X")
    ] = None,
    tpr_tolerance: Annotated[
        float | None, option("Tolerances", "The TPR at 1% FPR (0.05).", metavar="X")
    ] = None,
    copy_tolerance: Annotated[
        float | None,
        option("Tolerances", "Copies, as a multiple of the holdout's (2).", metavar="X"),
    ] = None,
) -> Any:
    from tableleak import auditing

    chosen = given(auc=auc_tolerance, tpr=tpr_tolerance, copies=copy_tolerance)
    return auditing.Tolerance(**chosen) if chosen else None


Tables = Annotated[dict[str, Any], _tables]
Reading = Annotated[Any, _reading]
Tolerance = Annotated[Any, _tolerance]


def _judging(
    *,
    attacks: Annotated[str | None, option(None, "Only these attacks.", metavar="A,B")] = None,
    group: Group = None,
    known: Annotated[
        str | None, option(None, "The columns that an attacker knows.", metavar="A,B")
    ] = None,
    sensitive: Annotated[
        list[str] | None,
        option(None, "A column that the attacker wants to learn. Repeatable.", metavar="COLUMN"),
    ] = None,
    subgroups: Annotated[
        list[str] | None,
        option(
            None, "Also test this group. Repeatable.", "--subgroup", metavar="'age>=80 & sex=f'"
        ),
    ] = None,
    show_labels: Annotated[
        bool, option(None, "Name exposed groups by their real labels.", "--show-labels")
    ] = False,
    refits: Annotated[
        int | None, option("Refitting", "How often (by the table's size).", metavar="N")
    ] = None,
    workers: Annotated[
        int | None, option("Refitting", "How many at once (one a core).", metavar="N")
    ] = None,
    reading: Reading,
    policy: Policy = None,
    tolerance: Tolerance,
    max_rows: Annotated[
        int | None, option("Large jobs", "The most real rows to attack.", metavar="N")
    ] = None,
    scheduler: Scheduler = None,
) -> dict[str, Any]:
    return given(**locals())


Judging = Annotated[dict[str, Any], _judging]
"""The keywords of `tableleak.audit` beside its tables, its generator and its seed."""


def _generator(
    *,
    generator: Annotated[
        str | None,
        option(
            "Refitting",
            "Run this again on parts of the rows, in place of a holdout: one of ours by name, or "
            "'COMMAND {train} {out} {rows} {seed}'.",
            metavar="COMMAND",
        ),
    ] = None,
    timeout: Annotated[
        float | None, option("Refitting", "The longest run (3600).", metavar="SECONDS")
    ] = None,
) -> dict[str, Any]:
    return given(**locals())


Refitting = Annotated[dict[str, Any], _generator]


def setting_files(judging: dict[str, Any]) -> list[object]:
    """Return the schema and the policy, which no output may replace."""
    return [judging["reading"].schema, judging.get("policy")]


def given(**options: object) -> dict[str, Any]:
    """Return the options that were set."""
    return {name: value for name, value in options.items() if value is not None}
