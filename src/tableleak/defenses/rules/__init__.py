"""Rules that a table's rows obey, and that new rows must keep.

Rules are found among one row for each person, so that none is anybody's secret.
"""

from tableleak.defenses.rules.base import Columns
from tableleak.defenses.rules.book import AnyRule, Ranges, Rulebook

__all__ = ["AnyRule", "Columns", "Ranges", "Rulebook"]
