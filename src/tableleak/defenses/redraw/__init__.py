"""Redraw: replace every row with a new one, drawn from a group of rows like it."""

from tableleak.defenses.redraw.redrawer import NEIGHBOURS, Redrawer, redraw

__all__ = ["NEIGHBOURS", "Redrawer", "redraw"]
