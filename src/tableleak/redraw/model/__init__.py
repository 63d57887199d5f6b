"""The model of plain columns: numbers, dates and labels. It sees real rows only through a gate.

It has three stages: each column's margin, a chain of regressions, and a sieve for what they miss.
"""

from tableleak.redraw.model.aims import Aims
from tableleak.redraw.model.chain import Joint, fit_joint
from tableleak.redraw.model.margin import UNKNOWN, Margin, Scale
from tableleak.redraw.model.margins import fit_margins, mended_margins
from tableleak.redraw.model.picking import pick
from tableleak.redraw.model.sieve import Sieve, fit_sieve, pool_size

__all__ = [
    "UNKNOWN",
    "Aims",
    "Joint",
    "Margin",
    "Scale",
    "Sieve",
    "fit_joint",
    "fit_margins",
    "fit_sieve",
    "mended_margins",
    "pick",
    "pool_size",
]
