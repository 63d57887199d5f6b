"""An audit by refitting: the generator is run again on random parts of the people."""

from tableleak.auditing.refits.audit import Change, RefitAudit
from tableleak.auditing.refits.running import Generator

__all__ = ["Change", "Generator", "RefitAudit"]
