"""The rules that a user states in a schema file, such as `total = price * count`."""

import re
from typing import Literal, NamedTuple

_NUMBER = r"\d+\.?\d*(?:e-?\d+)?"
_TOKEN = re.compile(r"\s*(`[^`]+`|->|[<>]=?|[=+\-*/^,]|[^\s`<>=+\-*/^,]+)")
_FORMS = (
    "Write a rule as `total = fare + tip`, `total = price * count`, `sent <= due`, "
    "`postcode -> state` or `one of a, b, c`, with backticks round a name that has spaces or signs"
)


class Stated(NamedTuple):
    """A rule on some columns. In all but `one of`, the last follows from the others."""

    kind: Literal["sum", "product", "<=", "<", "lookup", "one of"]
    names: tuple[str, ...]
    weights: tuple[float, ...] = ()
    """The factor of each term of a sum, or the power of each factor of a product."""
    constant: float = 0.0


def parse_rule(text: str) -> Stated:
    """Read one rule, or raise a `ValueError` that shows the forms that a rule can have."""
    tokens = _TOKEN.findall(text)
    is_choice = tokens[:2] == ["one", "of"]
    tokens = tokens[2:] if is_choice else tokens
    shape = "".join(map(_symbol, tokens))
    names = tuple(t.strip("`") for t, symbol in zip(tokens, shape, strict=True) if symbol == "c")
    if len(set(names)) < max(2, len(names)) or text.count("`") % 2:
        raise ValueError(f"it needs two or more columns, each named once. {_FORMS}")
    if is_choice and re.fullmatch(r"c(,c)+", shape):
        return Stated("one of", names)
    if shape == "c:c":
        return Stated("lookup", names)
    if re.fullmatch(r"c(\+c)*<c|c>c(\+c)*", shape):
        names = names if "<" in shape else (*names[1:], names[0])
        return Stated("<=" if {"<=", ">="} & set(tokens) else "<", names)
    if re.fullmatch(r"c=-?(n\*c|[nc])([+-](n\*c|[nc]))*", shape):
        return _sum(tokens[2:], (*names[1:], names[0]))
    if re.fullmatch(r"c=[nc](\^n)?([*/][nc](\^n)?)*", shape):
        return _product(tokens[2:], (*names[1:], names[0]))
    raise ValueError(f"it has no known form. {_FORMS}")


def _symbol(token: str) -> str:
    if token[0] in "<>=+-*/^,":
        return ":" if token == "->" else token[0]
    return "n" if re.fullmatch(_NUMBER, token) else "c"


def _sum(tokens: list[str], names: tuple[str, ...]) -> Stated:
    weights, constant, factor = [], 0.0, 1.0
    for token, after in zip(tokens, [*tokens[1:], ""], strict=True):
        if token in ("+", "-"):
            factor = float(f"{token}1")
        elif _symbol(token) == "c":
            weights.append(factor)
        elif after == "*":
            factor *= float(token)
        elif token != "*":
            constant += factor * float(token)
    return Stated("sum", names, tuple(weights), constant)


def _product(tokens: list[str], names: tuple[str, ...]) -> Stated:
    weights, constant, tokens = [], 1.0, ["*", *tokens, "*"]
    for at in (at for at, token in enumerate(tokens[:-1]) if token in ("*", "/")):
        power = float(tokens[at + 3]) if tokens[at + 2] == "^" else 1.0
        power *= 1 if tokens[at] == "*" else -1
        if _symbol(tokens[at + 1]) == "c":
            weights.append(power)
        elif float(tokens[at + 1]):
            constant *= float(tokens[at + 1]) ** power
        else:
            raise ValueError("it multiplies or divides by zero")
    return Stated("product", names, tuple(weights), constant)
