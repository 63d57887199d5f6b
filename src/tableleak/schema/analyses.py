"""The analyses that a user names, set against a table's columns."""

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from tableleak.analysis import Analysis, Design, parse_analysis
from tableleak.analysis.expressions import UnknownExpressionError
from tableleak.errors import InputError
from tableleak.schema.column import Kind, Role
from tableleak.schema.parse import column_key
from tableleak.schema.table import Table
from tableleak.spelling.numbers import as_floats

_MOST = 10  # analyses; they share one part of the budget


def survey_weight(table: Table) -> str | None:
    """Return the column that a schema names as the survey weight."""
    names = [name for name, column in table.columns.items() if column.role is Role.WEIGHT]
    if len(names) > 1:
        raise InputError("The schema gives the role `weight` to several columns. Choose one.")
    return names[0] if names else None


def model_rows(frame: pd.DataFrame, names: Iterable[str]) -> dict[str, NDArray[Any]]:
    """Return some columns of a typed frame as a model reads them: floats, or else labels."""
    return {
        name: np.where(own.isna(), np.array(None), own.to_numpy(object))
        if (own := frame[name]).dtype == "str"
        else as_floats(own)
        for name in names
    }


def read_analyses(table: Table, formulas: Sequence[str]) -> tuple[Analysis, ...]:
    """Read each formula. Only the table's names, kinds and roles play a part."""
    spelled = {column_key(name): name for name in table.columns}
    usable = [name for name, kind in table.kinds.items() if kind.is_compared]
    dates = [name for name, kind in table.kinds.items() if kind is Kind.DATE]

    def find(said: str) -> str:
        if (name := said if said in table.columns else spelled.get(column_key(said))) is None:
            raise ValueError(f"{said!r} is no column. A name with spaces or signs needs backticks")
        if name not in usable:
            raise ValueError(f"{name!r} was taken for {table.kinds[name]}, which is not modelled")
        return name

    analyses = []
    for formula in formulas:
        try:
            analyses.append(parse_analysis(formula, find, usable, dates, survey_weight(table)))
        except ValueError as error:
            raise _refusal(formula, error) from None
    return tuple(analyses)


def checked_formulas(table: Table, keep: str | Sequence[str]) -> tuple[str, ...]:
    """Return what the user asked to keep, once each analysis is known to run on the table."""
    formulas = tuple(dict.fromkeys([keep] if isinstance(keep, str) else keep))
    if len(formulas) > _MOST or not all(isinstance(own, str) for own in formulas):
        raise InputError(f"--keep takes up to {_MOST} formulas, as text.")
    for analysis in read_analyses(table, formulas):
        try:
            Design.each(analysis, model_rows(table.frame, analysis.names))
        except UnknownExpressionError as error:
            unknown = f"`{analysis.spelled(str(error))}` is not among the supported transforms"
            raise _refusal(analysis.text, unknown) from None
        except ValueError as error:
            raise _refusal(analysis.text, error) from None
    return formulas


def _refusal(formula: str, why: object) -> InputError:
    return InputError(f"The analysis {formula[:200]!r} cannot be kept: {why}.")
