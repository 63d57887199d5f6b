"""The strengths at which each method is tried. They are fixed before any repair is audited."""

from tableleak.defenses.digits import DigitModifier, Rule
from tableleak.defenses.redraw import Identifiers, Redraw
from tableleak.errors import InputError
from tableleak.schema import Role, Table

_FEWEST_NEIGHBOURS = 10
_QUICK_ROWS = 5_000  # past this, audits are slow enough to skip every other setting

Setting = Redraw | Identifiers | DigitModifier
"""The defenses that a repair tries."""


def ladders(method: str, release: Table, neighbours: int | None, rule: Rule) -> list[list[Setting]]:
    """Ever stronger ladders for a release, each from strongest to weakest."""
    if method == "digits":
        if neighbours is not None:
            raise InputError("--neighbours is for --method redraw. Leave one of them out.")
        chances = (0.3, 0.15, 0.06), (0.6, 0.45), (0.9, 0.75)
        return [[DigitModifier(round(p * p, 3), p, rule) for p in ladder] for ladder in chances]
    if method != "redraw":
        raise InputError(f"There is no method {method!r}. Choose from: redraw, digits.")
    if rule != "random":
        raise InputError("--digit-rule is for --method digits. Leave one of them out.")
    if neighbours is not None and neighbours < _FEWEST_NEIGHBOURS:
        raise InputError(f"--neighbours must be at least {_FEWEST_NEIGHBOURS}.")
    first = neighbours or min(max(len(release) // 10, 50), 250)
    steps = range(0, 5, 1 if len(release) <= _QUICK_ROWS else 2)
    halved = [first >> n for n in steps if first >> n >= _FEWEST_NEIGHBOURS]
    has_people = any(column.role is Role.PERSON for column in release.columns.values())
    return [
        [*map(Redraw, halved), *[Identifiers()] * has_people],
        [Redraw(3 * first), Redraw(2 * first)],
        [Redraw(4 * first, 0.5), Redraw(4 * first, 0.25)],
        [Redraw(6 * first, 0.9), Redraw(6 * first, 0.7)],
    ]
