"""The arithmetic inside a formula. It is interpreted here, and never run as Python.

Every operation works row by row. A mean or a rank would let one person move everybody's terms.
"""

import ast
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from tableleak.arrays import Floats

Values = NDArray[Any]
"""Floats with NaN for a blank, or labels with None for one."""

_OPERATORS: dict[type, Callable[..., Any]] = {
    ast.Add: np.add,
    ast.Sub: np.subtract,
    ast.Mult: np.multiply,
    ast.Div: np.divide,
    ast.Mod: np.mod,
    ast.Pow: np.power,
    ast.USub: np.negative,
    ast.UAdd: np.positive,
    ast.Not: lambda x: 1 - np.abs(np.sign(x)),
    ast.And: lambda *xs: np.abs(np.sign(xs)).min(axis=0),
    ast.Or: lambda *xs: np.abs(np.sign(xs)).max(axis=0),
    ast.Lt: lambda a, b: np.heaviside(b - a, 0),
    ast.LtE: lambda a, b: np.heaviside(b - a, 1),
    ast.Gt: lambda a, b: np.heaviside(a - b, 0),
    ast.GtE: lambda a, b: np.heaviside(a - b, 1),
}
_OF_ONE: dict[str, Callable[..., Any]] = {
    **{name: getattr(np, name) for name in ("log", "log2", "log10", "log1p", "exp", "sqrt")},
    "abs": np.abs,
    "floor": np.floor,
    "round": np.rint,
    "as_numeric": np.positive,
}
_OF_TWO = {"pmin": np.minimum, "pmax": np.maximum}


class UnknownExpressionError(ValueError):
    """An expression uses something that is not listed here."""


def evaluate(node: ast.expr, columns: Mapping[str, Values]) -> Values:
    """Return an expression's value in each row. No value of a cell makes it fail."""

    def numbers(*nodes: ast.expr) -> list[Floats]:
        return [as_numbers(evaluate(own, columns)) for own in nodes]

    count = len(next(iter(columns.values())))
    with np.errstate(all="ignore"):
        match node:
            case ast.Name(name) if name in columns:
                return columns[name]
            case ast.Constant(str(text)):
                return np.full(count, text, object)
            case ast.Constant(int(number) | float(number)):
                return np.full(count, float(number))
            case ast.Compare(left, [ast.Eq() | ast.NotEq() as operator], [right]):
                is_equal = _equal(evaluate(left, columns), evaluate(right, columns))
                return is_equal if isinstance(operator, ast.Eq) else 1 - is_equal
            case ast.Compare(left, [ast.In()], [ast.Call(ast.Name("c"), [_, *_] as listed, [])]):
                own = evaluate(left, columns)
                return np.asarray(np.max([_equal(own, evaluate(x, columns)) for x in listed], 0))
            case ast.BinOp(left, sign, right) | ast.Compare(left, [sign], [right]) if (
                type(sign) in _OPERATORS
            ):
                return np.asarray(_OPERATORS[type(sign)](*numbers(left, right)))
            case ast.UnaryOp(unary, operand) if type(unary) in _OPERATORS:
                return np.asarray(_OPERATORS[type(unary)](*numbers(operand)))
            case ast.BoolOp(joining, operands):
                return np.asarray(_OPERATORS[type(joining)](*numbers(*operands)))
            case ast.Call(ast.Name("I"), [inner], []):
                return evaluate(inner, columns)
            case ast.Call(ast.Name("is_na"), [inner], []):
                return np.asarray(pd.isna(evaluate(inner, columns)), float)
            case ast.Call(ast.Name("ifelse"), [condition, first, second], []):
                (test,), own, other = (
                    numbers(condition),
                    *(evaluate(x, columns) for x in (first, second)),
                )
                return np.where(np.isnan(test), np.nan, np.where(test != 0, own, other))
            case ast.Call(ast.Name(name), [inner], []) if name in _OF_ONE:
                return np.asarray(_OF_ONE[name](*numbers(inner)))
            case ast.Call(ast.Name(name), [first, second], []) if name in _OF_TWO:
                return np.asarray(_OF_TWO[name](*numbers(first, second)))
    raise UnknownExpressionError(ast.unparse(node))


def as_numbers(values: Values) -> Floats:
    """Return values as floats. A label that spells no number is blank."""
    if values.dtype != object:
        return values.astype(float)
    return np.asarray(pd.to_numeric(values, errors="coerce"), float)


def _equal(first: Values, second: Values) -> Floats:
    if (first.dtype == object) != (second.dtype == object):
        is_equal = as_numbers(first) == as_numbers(second)
    else:
        is_equal = first == second
    return np.where(pd.isna(first) | pd.isna(second), np.nan, is_equal)
