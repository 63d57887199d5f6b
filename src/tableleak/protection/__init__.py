"""Choosing a strength, repairing a release, and auditing it again."""

from tableleak.protection.run import Attempt, Outcome, Protection, repair_release

__all__ = ["Attempt", "Outcome", "Protection", "repair_release"]
