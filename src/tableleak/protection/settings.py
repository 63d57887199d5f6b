"""The strengths at which each method is tried. They are fixed before any table is audited."""

from dataclasses import replace

from tableleak.defenses.digits import DigitModifier, Rule
from tableleak.defenses.protocol import Defense
from tableleak.defenses.redraw import Identifiers, Redraw, chosen_epsilon
from tableleak.errors import InputError
from tableleak.schema import Role, Table

_FEWEST_NEIGHBOURS = 10
_REPAIR_EPSILON = 32.0  # A release has diluted its people already, and a repair promises no bound.


def ladders(
    method: str, release: Table, neighbours: int | None, rule: Rule, base: Redraw
) -> list[list[Defense]]:
    """Return ever stronger ladders for a repair, each from strongest to weakest.

    `base` has all of redraw's settings but its strength.
    """
    if method == "digits":
        if neighbours is not None or base.keep:
            option = "--keep" if base.keep else "--neighbours"
            raise InputError(f"{option} is for --method redraw. Leave one of them out.")
        chances = (0.3, 0.15, 0.06), (0.6, 0.45), (0.9, 0.75)
        return [[DigitModifier(round(p * p, 3), p, rule) for p in ladder] for ladder in chances]
    if method != "redraw":
        raise InputError(f"There is no method {method!r}. Choose from: redraw, digits.")
    if rule != "random":
        raise InputError("--digit-rule is for --method digits. Leave one of them out.")
    first = _REPAIR_EPSILON if neighbours is None else _first_epsilon(None, neighbours)

    def redraw(epsilon: float, blur: float = 0.0) -> Redraw:
        return replace(base, epsilon=epsilon, blur=blur)

    weakest: list[Defense] = [redraw(first), redraw(2 * first)]
    if any(column.role is Role.PERSON for column in release.columns.values()):
        weakest.append(Identifiers())
    return [
        weakest,
        [redraw(first / 4), redraw(first / 2)],
        [redraw(first / 16), redraw(first / 8)],
        [redraw(first / 64), redraw(first / 32)],
        [redraw(first / 64, blur) for blur in (0.9, 0.5, 0.2)],
    ]


def release_ladders(
    method: Redraw, epsilon: float | None, neighbours: int | None
) -> list[list[Redraw]]:
    """Return the settings for redrawing real rows: the epsilon asked for, or else ever lower ones.

    Each is a ladder of its own, since a pass is no reason to weaken the guarantee.
    """
    first = _first_epsilon(epsilon, neighbours)
    steps = (1, 2, 4, 8) if epsilon is None else (1,)
    return [[replace(method, epsilon=first / step)] for step in steps]


def _first_epsilon(epsilon: float | None, neighbours: int | None) -> float:
    if neighbours is not None and neighbours < _FEWEST_NEIGHBOURS:
        raise InputError(f"--neighbours must be at least {_FEWEST_NEIGHBOURS}.")
    return chosen_epsilon(epsilon, neighbours)
