"""The real rows of linked tables, prepared table by table."""

from tableleak.auditing.figures import Assessment
from tableleak.auditing.groups import condition_columns
from tableleak.auditing.options import CONFIDENCE, AuditOptions, listed
from tableleak.auditing.prepared import PreparedAudit
from tableleak.auditing.release import ReleaseAudit
from tableleak.auditing.views import assess_linked
from tableleak.errors import InputError
from tableleak.schema.linked import LinkedTables, check_named, own_name


class PreparedLinks:
    """A prepared audit for each table. Options that name columns go to those that have them."""

    def __init__(self, linked: LinkedTables, options: AuditOptions, seed: int = 0) -> None:
        frames = {name: tables["train"].frame for name, tables in linked.tables.items()}
        sensitive, groups = (
            listed(options.get("sensitive", ())),
            listed(options.get("subgroups", ())),
        )
        check_named(sensitive, "--sensitive", frames)
        self.tables: dict[str, PreparedAudit] = {}
        unplaced = set(groups)
        for name, frame in frames.items():
            own = options.copy()
            own["sensitive"] = [c for each in sensitive if (c := own_name(each, name, frame))]
            own["subgroups"] = [
                text
                for text in groups
                if all(own_name(c, "", frame) for c in condition_columns(text))
            ]
            unplaced -= set(own["subgroups"])
            self.tables[name] = PreparedAudit(linked.tables[name], own, seed)
        if unplaced:
            raise InputError(f"No one table has all columns of --subgroup {min(unplaced)!r}.")

    def judge(self, linked: LinkedTables, *, confidence: float = CONFIDENCE) -> Assessment:
        """Judge the release of `linked`, whose real tables are those that were prepared."""
        audits = {
            name: ReleaseAudit(real, linked.tables[name], True, views=len(self.tables) + 1)
            for name, real in self.tables.items()
        }
        return assess_linked(linked, audits, confidence)
