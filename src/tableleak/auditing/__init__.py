"""The audit: checks, copies, attacks, one test, and a verdict."""

from tableleak.auditing.findings import Tolerance, Verdict
from tableleak.auditing.result import AuditResult
from tableleak.auditing.run import audit

__all__ = ["AuditResult", "Tolerance", "Verdict", "audit"]
