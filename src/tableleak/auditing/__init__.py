"""The audit: real rows prepared once, tests that yield findings, and the verdict as their fold."""

from tableleak.auditing.figures import Assessment
from tableleak.auditing.findings import Code, Finding, Standing, Tolerance, Verdict, decide
from tableleak.auditing.options import AuditOptions
from tableleak.auditing.prepared import PreparedAudit

__all__ = [
    "Assessment",
    "AuditOptions",
    "Code",
    "Finding",
    "PreparedAudit",
    "Standing",
    "Tolerance",
    "Verdict",
    "decide",
]
