"""Reads an analysis in R's notation. Formulaic expands its terms, and evaluates nothing."""

import ast
import re
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass

import numpy as np

from tableleak.analysis.expressions import Values
from tableleak.analysis.models import Family

_TOKEN = re.compile(
    r""""[^"]*"|'[^']*'|`[^`]+`|\d+\.?\d*(?:e-?\d+)?|\.\d+|[\w.]+|%in%|%%|&&|\|\||[<>=!]=|\*\*|\S"""
)
_PYTHON = {"^": "**", "%%": "%", "%in%": "in", "!": "not", "TRUE": "1", "FALSE": "0"}
_PYTHON |= {"&": "and", "&&": "and", "|": "or", "||": "or"}
_CALLS = {"lm": Family.LINEAR, "glm": Family.LINEAR, "svyglm": Family.LINEAR, "coxph": Family.COX}
_FAMILIES = {"gaussian": Family.LINEAR, "binomial": Family.LOGISTIC, "poisson": Family.POISSON}
_LINKS = {"identity": Family.LINEAR, "logit": Family.LOGISTIC, "log": Family.POISSON}
_LONGEST, _MOST_TERMS = 2_000, 100
_DAY = 86_400


@dataclass(frozen=True)
class Analysis:
    """A formula's parts. Its expressions call the columns `c0`, `c1` and so on."""

    text: str
    names: tuple[str, ...]
    """The columns that it uses."""
    dates: frozenset[str]
    outcomes: tuple[str, ...]
    """One expression, or the arguments of `Surv`."""
    terms: tuple[tuple[str, ...], ...]
    """The factors of each term. The intercept has none."""
    family: Family | None
    """None if the outcome's values are to decide."""
    weight: str | None

    def columns(self, rows: Mapping[str, Values]) -> dict[str, Values]:
        """Return the columns under the expressions' names. Dates count days, as they do in R."""
        return {
            f"c{place}": rows[name] / _DAY if name in self.dates else np.asarray(rows[name])
            for place, name in enumerate(self.names)
        }

    @property
    def effects(self) -> list[set[str]]:
        """Each pair of a column of the outcome and another column."""
        places = {int(own) for own in re.findall(r"\bc(\d+)\b", " ".join(self.outcomes))}
        outcomes = {name for place, name in enumerate(self.names) if place in places}
        return [
            {own, name} for own in sorted(outcomes) for name in self.names if name not in outcomes
        ]

    def spelled(self, expression: str) -> str:
        """Return an expression with its columns' own names."""
        named = re.sub(
            r"""'[^']*'|\bc(\d+)\b""", lambda x: self.names[int(x[1])] if x[1] else x[0], expression
        )
        return named.replace(" ** ", "^")


def parse_analysis(
    text: str,
    find: Callable[[str], str],
    usable: Collection[str],
    dates: Collection[str] = (),
    weight: str | None = None,
) -> Analysis:
    """Read a formula, alone or in a call such as `glm(y ~ x, family = poisson)`.

    `find` gives a column's own name, `usable` are the columns that `.` stands for, and `weight` is
    the column that weighs rows unless the call names another. A `ValueError` says what is wrong.
    """
    if len(text) > _LONGEST:
        raise ValueError(f"it is longer than {_LONGEST:,} characters")
    tokens, family, options = _unwrapped(_TOKEN.findall(text))
    if tokens.count("~") != 1:
        raise ValueError("it needs one `~`, as in `outcome ~ age + sex`")
    names: list[str] = []

    def alias(name: str) -> str:
        names.extend([name] * (name not in names))
        return f"c{names.index(name)}"

    def python(own: list[str]) -> str:
        words = []
        for token, after in zip(own, [*own[1:], ""], strict=True):
            if token == ".":
                others = [name for name in usable if name not in (*outcome_names, weight)]
                words.append(f"({' + '.join(map(alias, others))})")
            elif token in _PYTHON or not re.match(r"`|[^\W\d]|\.\D", token):
                words.append(_PYTHON.get(token, token))
            elif after in ("(", "="):
                words.append(token.removeprefix("np.").replace(".", "_"))
            else:
                words.append(alias(find(token.strip("`"))))
        return re.sub(r"(?<=\w)(?<!\bin)(?<!\band)(?<!\bor)(?<!\bnot) \(", "(", " ".join(words))

    outcome_names: list[str] = []
    outcomes, is_survival = _outcomes(python(tokens[: tokens.index("~")]))
    outcome_names += names
    if family is not None and is_survival != (family is Family.COX):
        raise ValueError("`coxph` and `Surv` go together")
    terms = _terms(python(tokens[tokens.index("~") + 1 :]))
    weights = python(options["weights"]) if "weights" in options else weight and alias(weight)
    if not outcome_names:
        raise ValueError("its outcome names no column")
    family = Family.COX if is_survival else family
    return Analysis(text, tuple(names), frozenset(dates), outcomes, terms, family, weights)


def _unwrapped(tokens: list[str]) -> tuple[list[str], Family | None, dict[str, list[str]]]:
    """Return the formula inside a call of a model, the model's family and the other arguments."""
    if len(tokens) < 3 or tokens[0] not in _CALLS or tokens[1] != "(" or tokens[-1] != ")":
        return tokens, None, {}
    arguments: list[list[str]] = [[]]
    for token in tokens[2:-1]:
        if token == "," and arguments[-1].count("(") == arguments[-1].count(")"):
            arguments.append([])
        else:
            arguments[-1].append(token)
    unnamed = iter(["formula", "family" if tokens[0] == "glm" else "data"])
    options = dict(
        (own[0], own[2:]) if own[1:2] == ["="] else (next(unnamed, "data"), own)
        for own in arguments
    )
    if unknown := sorted(options.keys() - {"formula", "family", "data", "design", "weights"}):
        raise ValueError(f"its argument `{unknown[0]}` is not supported")
    family: Family | None = _CALLS[tokens[0]]
    if words := [x.strip("\"'") for x in options.get("family", []) if x not in "(=)" + "link"]:
        family = _FAMILIES.get(words[0].removeprefix("quasi"))
        if family is None or any(_LINKS.get(link) is not family for link in words[1:]):
            raise ValueError(
                "its family must be gaussian, binomial or poisson, with the usual link"
            )
    return options.get("formula", []), family, options


def _outcomes(expression: str) -> tuple[tuple[str, ...], bool]:
    """Return the expressions of a formula's left side, and whether they are `Surv`'s."""
    try:
        node = ast.parse(expression, mode="eval").body
    except SyntaxError:
        raise ValueError("its outcome cannot be read") from None
    match node:
        case ast.Call(ast.Name("Surv"), arguments, keywords):
            order = {"time": 0, "time2": 1, "event": 2}
            named = sorted(keywords, key=lambda own: order.get(str(own.arg), 3))
            parts = [*arguments, *(own.value for own in named)]
            if len(parts) not in (2, 3) or any(own.arg not in order for own in named):
                raise ValueError(
                    "`Surv` takes a time and an event, or a start, a stop and an event"
                )
            return tuple(map(ast.unparse, parts)), True
    return (ast.unparse(node),), False


def _terms(expression: str) -> tuple[tuple[str, ...], ...]:
    from formulaic import Formula  # slow to import, and only a kept analysis needs it
    from formulaic.errors import FormulaicError

    # Each `*` doubles the terms and a power multiplies them, so the expansion is bounded first.
    outside = re.sub(r"\w\((?:[^()]|\([^()]*\))*\)", "", expression)
    powers = [int(power) for power in re.findall(r"\*\* (\d+)", outside)]
    if max(powers, default=0) > 3 or any(x.count(" * ") > 6 for x in outside.split("+")):
        raise ValueError(f"it has more than {_MOST_TERMS} terms")
    try:
        terms = [[factor.expr for factor in term.factors] for term in Formula(expression)]
    except (FormulaicError, SyntaxError, AttributeError, TypeError):
        raise ValueError(
            "its terms cannot be read. Arithmetic and comparisons go inside `I()`, and random "
            "effects are not supported"
        ) from None
    if len(terms) > _MOST_TERMS:
        raise ValueError(f"it has more than {_MOST_TERMS} terms")
    return tuple(tuple(factor for factor in term if factor != "1") for term in terms)
