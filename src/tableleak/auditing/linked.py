"""The real rows of linked tables, prepared table by table."""

from tableleak.auditing.figures import Assessment
from tableleak.auditing.groups import condition_columns
from tableleak.auditing.options import CONFIDENCE, AuditOptions, with_policy
from tableleak.auditing.prepared import PreparedAudit
from tableleak.auditing.release import ReleaseAudit
from tableleak.auditing.views import assess_linked
from tableleak.errors import InputError
from tableleak.schema.linked import LinkedTables, check_named, own_name


class PreparedLinks:
    """A prepared audit for each table. Options that name columns go to those that have them."""

    def __init__(self, linked: LinkedTables, options: AuditOptions, seed: int = 0) -> None:
        options = with_policy(options)
        check = {"--known": options["known"], "--sensitive": options["sensitive"]}
        frames = {name: tables["train"].frame for name, tables in linked.tables.items()}
        groups = options["subgroups"]
        for option, names in check.items():
            check_named(names, option, frames)
        self.tables: dict[str, PreparedAudit] = {}
        unplaced = set(groups)
        for name, frame in frames.items():
            own = options.copy()
            own["known"], own["sensitive"] = (
                [c for each in names if (c := own_name(each, name, frame))]
                for names in check.values()
            )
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
