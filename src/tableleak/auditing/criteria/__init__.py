"""Singling out, linkability and inference, for an attacker who knows some columns of a person."""

from tableleak.auditing.criteria.judging import criterion_findings
from tableleak.auditing.criteria.knowledge import Knowledge, knowledge
from tableleak.auditing.criteria.methods import Outcome, attempt_all

__all__ = ["Knowledge", "Outcome", "attempt_all", "criterion_findings", "knowledge"]
