"""Self-contained HTML pages: no script, no outside file, and escaping always on."""

import html
import math
from collections.abc import Sequence
from functools import cache
from typing import Any

from tableleak.report import criteria, linked, plain, words


@cache
def _environment() -> Any:
    import jinja2

    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("tableleak.report"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    spellings = (words.percent, words.points, words.decimal, words.interval, plain.brief)
    environment.filters.update({spell.__name__: spell for spell in spellings})
    environment.filters["count"] = "{:,}".format
    environment.globals.update(
        words=words,
        linked=linked,
        plain=plain,
        scope=criteria.SCOPE,
        place=_place,
        roc_path=_roc_path,
        steps=_steps,
    )
    return environment


def render(template: str, **values: Any) -> str:
    """Fill a template of `templates/`. Pages extend `base.html`."""
    return str(_environment().get_template(template).render(values))


def framed(page: str) -> str:
    """A page for a notebook cell, with its styles kept to itself."""
    style = "width:100%;height:42rem;border:0"
    return (
        f'<iframe sandbox title="tableleak" style="{style}" srcdoc="{html.escape(page)}"></iframe>'
    )


def _place(value: float, low: float, high: float, log: bool = False) -> float:
    """Where a value lies on an axis, from 0 to 100."""
    scale = math.log if log else float
    held = min(max(value, low), high)
    return round(100 * (scale(held) - scale(low)) / (scale(high) - scale(low)), 2)


def _roc_path(curve: dict[str, list[float]], floor: float) -> str:
    pairs = zip(curve["fpr"], curve["tpr"], strict=True)
    return " ".join(
        f"{_place(x, floor, 1, True)},{100 - _place(y, floor, 1, True):.2f}"
        for x, y in pairs
        if x >= floor
    )


def _steps(shares: Sequence[float], tallest: float) -> str:
    """The outline of a histogram in a box of 100 by 100."""
    width = 100 / len(shares)
    tops = (f"V{100 - 96 * share / tallest:.1f}h{width:.2f}" for share in shares)
    return f"M0,100{''.join(tops)}V100"
