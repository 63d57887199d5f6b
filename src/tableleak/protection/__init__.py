"""Choosing a strength, repairing a release, and auditing it again."""

from tableleak.protection.result import Outcome, Repair, Trial
from tableleak.protection.run import protect

__all__ = ["Outcome", "Repair", "Trial", "protect"]
