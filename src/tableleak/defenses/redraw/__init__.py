"""Redraw: replace every row with a new one, drawn from a group of rows like it."""

from tableleak.defenses.redraw.identifiers import Identifiers
from tableleak.defenses.redraw.redrawer import Redraw, Redrawer, redraw

__all__ = ["Identifiers", "Redraw", "Redrawer", "redraw"]
