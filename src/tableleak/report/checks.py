"""The checks on the inputs, and how each column was used, in words."""

from collections.abc import Iterator

from tableleak.auditing import Assessment, Code, Finding, Standing
from tableleak.report.explained import CheckReport, ColumnUse
from tableleak.report.words import REFIT, closeness, counted, in_columns, named
from tableleak.schema import Column, LeftOut

_SPLIT_AGAIN = (
    "Split the real rows at random with `tableleak split`, then train the generator again."
)
_ONLY_ITS_INPUT = (
    "Make sure that the generator trains afresh on the rows that it is given, with no saved model "
    "and no other copy of the table."
)


def describe_checks(found: Assessment) -> Iterator[CheckReport]:
    if "reference" in found.inputs and found.settings.reference != "given":
        told = "The reference overlaps the training table or the holdout, and was not used."
        yield CheckReport("reference", True, told)
    for finding in found.findings:
        if words := _check(finding, found):
            told, remedy = words
            if finding.of_refits and finding.code is Code.CODING:
                told = f"In the refits: {told[0].lower()}{told[1:]}"
            passed = finding.standing is Standing.WITHIN
            yield CheckReport(finding.code.value, passed, told, remedy, finding.of_refits)


def _check(finding: Finding, found: Assessment) -> tuple[str, str | None] | None:
    """Return the message and the remedy of a finding, if it is a check."""
    faults, columns = int(finding.estimate.value), finding.columns
    match finding.code:
        case Code.HOLDOUT:
            told = "Without a holdout or a generator no attack can run, and no release can pass."
            return told, f"{REFIT} Or use `tableleak split`, and train it again."
        case Code.OVERLAP if not faults:
            return (
                "The holdout shares no more rows with the training table than chance would.",
                None,
            )
        case Code.OVERLAP:
            what = {"rows": "are also training rows", "people": "belong to people who are in it"}
            return (
                f"The holdout overlaps the training table: {faults:,} of its "
                f"{found.inputs['holdout'].rows:,} rows {what[finding.concerns]}. They were left "
                "out of the holdout."
            ), _SPLIT_AGAIN
        case Code.REPEATS:
            return (
                "The training table repeats rows, as weights or oversampling do. Each counted "
                f"once, so {counted(faults, 'repeat')} of the real rows took no part."
            ), None
        case Code.SEEN:
            whose = "rows that a refit left out" if finding.of_refits else "holdout"
            return (
                f"The generator seems to have seen the {whose}. {closeness(finding)}",
                _ONLY_ITS_INPUT if finding.of_refits else _SPLIT_AGAIN,
            )
        case Code.INPUT_IGNORED:
            where = in_columns(columns)
            how = {
                "table": "yet they follow the whole table more closely than other people would",
                "other": "nor are they like other real rows, so refits cannot show what it learnt",
            }
            return (
                f"The generator's releases do not follow the rows that it is given{where}, "
                f"{how[finding.concerns]}."
            ), _ONLY_ITS_INPUT
        case Code.SEED_IGNORED:
            return (
                "The generator makes the same draws in every refit, so they are no repeated trials."
            ), "Make the generator use the seed that it is given, which is {seed} in a command."
        case Code.PEOPLE if finding.of_refits:
            return (
                f"Many values of the identifier {columns[0]!r} are in several rows, so a refit "
                "leaves out rows and not people."
            ), _ask_about_people(columns[0])
        case Code.PEOPLE:
            return (
                f"Many values of the identifier {columns[0]!r} are in both the training table and "
                "the holdout, so the same people may be in both."
            ), _ask_about_people(columns[0])
        case Code.ROLE:
            return (
                f"Does column {columns[0]!r} name people? Its values may each stand for one person "
                "with several rows, and the data alone cannot tell."
            ), _ask_about_people(columns[0])
        case Code.UNNAMED if finding.standing is Standing.WITHIN:
            return (
                f"Rows that agree in {named(columns, 8)} were taken for one person's, and counted "
                "together."
            ), None
        case Code.UNNAMED:
            return (
                f"Rare values of {named(columns, 8)} recur together in both the training table and "
                "the holdout, so the same people may be in both."
            ), (
                "Split the real rows with `tableleak split`, which keeps such rows together, and "
                "train the generator again. If each row is a different person, pass --one-row-each."
            )
        case Code.DRIFT if not faults:
            return "No column of the holdout differs from the training table.", None
        case Code.DRIFT | Code.DRIFT_EVERYWHERE:
            return (
                f"The holdout has drifted from the training table in {named(columns)}, so an "
                "attack could tell them apart without any leak."
            ), f"{_SPLIT_AGAIN} If you split by person, pass --group."
        case Code.CODING if not faults:
            return "The release uses the real tables' labels and ranges.", None
        case Code.CODING:
            return (
                f"In {named(columns)}, many of the release's values are unlike any real one, so "
                "copies there would go unseen."
            ), (
                "Give the release the real tables' labels, units, decimal mark and encoding, and "
                "number its identifiers afresh. If you know that no value was made from a real "
                "one, as a hash is, leave these out with "
                + " ".join(f"--ignore {name!r}" for name in columns)
                + "."
            )
    return None


def _ask_about_people(name: str) -> str:
    return (
        f"If {name!r} names people, split and audit with --group {name!r}; if not, pass "
        f"--column {f'{name}=category'!r}. A file from `tableleak schema` can settle it too."
    )


def describe_columns(found: Assessment) -> list[ColumnUse]:
    drifted = {name for f in found.findings if f.code is Code.DRIFT for name in f.columns}

    def restriction(column: Column) -> str | None:
        if column.left_out:
            return f"left out: {column.left_out}"
        if column.name in found.counters:
            return "left out: it only numbers the rows"
        if not column.kind.is_compared:
            return "left out of distances; checked for copied values and their parts"
        if column.name in drifted:
            return "left out of the attacks, since it drifted; used to count copies"
        return None

    def note(column: Column) -> str | None:
        cells = [f"{counted(n, 'cell')} of the {t} table" for t, n in column.strays.items() if n]
        return (
            f"{' and '.join(cells)} held no {column.kind} and counted as blank" if cells else None
        )

    return [
        ColumnUse(
            column.name,
            column.kind.value,
            restriction(column) or "used",
            note(column),
            column.role.value,
            is_compared=restriction(column) is None,
            is_ignored=column.left_out is LeftOut.IGNORED,
        )
        for column in found.schema
    ]
