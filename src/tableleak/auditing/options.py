"""The options of an audit, declared once for every function that audits."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from typing import TypedDict

from tableleak.attacks import Attack, choose
from tableleak.attacks.inside import Inside
from tableleak.auditing.findings import Tolerance
from tableleak.auditing.policy import PolicySource, read_policy
from tableleak.errors import InputError
from tableleak.io.files import FilePath
from tableleak.progress import announce
from tableleak.schema import Reading
from tableleak.schema.datasets import Datasets, load_datasets

CONFIDENCE = 0.975
"""The one-sided confidence of the bounds that an audit's pass rests on: those of 95% intervals."""
REFIT_SHARE = 0.8
"""The share of the people that each refit is trained on."""
INFORMED = "informed"
"""The attack that every audit by refits adds to the others."""


class AuditOptions(TypedDict, total=False):
    """How to read and to judge a release. `tableleak.audit` says what each option means."""

    reading: Reading | None
    schema: FilePath | None
    group: str | None
    attacks: str | Iterable[str | Attack] | None
    tolerance: Tolerance | None
    policy: PolicySource | None
    known: str | Sequence[str]
    sensitive: str | Sequence[str]
    subgroups: str | Sequence[str]
    show_labels: bool
    explain: bool
    max_rows: int | None
    scheduler: str | None
    refits: int | None
    workers: int | None


def read_data(
    sources: Mapping[str, object], options: AuditOptions, keywords: type = AuditOptions
) -> Datasets:
    """Check that the options are among some `keywords`, and read each role's tables by them."""
    if unknown := options.keys() - keywords.__annotations__.keys():
        raise TypeError(f"There is no keyword {min(unknown)!r}.")
    announce("Reading the tables")
    reading = options.get("reading") or Reading()
    reading = replace(reading, schema=options.get("schema") or reading.schema)
    return load_datasets(sources, reading, options.get("group"))


def chosen_attacks(options: AuditOptions) -> list[Attack]:
    """Return the attacks that were asked for, but for the two that an audit sets up itself."""
    if (named := _named_attacks(options)) is None:
        return choose(None)
    if INFORMED in named and options.get("generator") is None:
        raise InputError("The informed attacker needs refits. Pass --generator.")
    if (others := [each for each in named if each not in (INFORMED, Inside.name)]) or not named:
        return choose(others)
    return [] if Inside.name in named else choose(None)


def looks_inside(options: AuditOptions, has_text: bool) -> bool:
    """Tell whether to run the attack on text and identifiers."""
    named = _named_attacks(options)
    return has_text if named is None else Inside.name in named


def _named_attacks(options: AuditOptions) -> list[str | Attack] | None:
    if (wanted := options.get("attacks")) is None:
        return None
    named = wanted.split(",") if isinstance(wanted, str) else wanted
    return [each.strip().lower() if isinstance(each, str) else each for each in named]


def listed(names: str | Sequence[str]) -> Sequence[str]:
    return [names] if isinstance(names, str) else names


def with_policy(options: AuditOptions) -> AuditOptions:
    """Return the options with their policy's columns, groups and tolerances added.

    What is left of the policy is its words, so that this can be done again and changes nothing.
    """
    policy, own = read_policy(options.get("policy")), options.copy()
    if policy.limits and options.get("tolerance"):
        raise InputError("The policy sets the tolerances. Change them there, and in no option.")
    known = options.get("known") or ()
    known = [name.strip() for name in known.split(",")] if isinstance(known, str) else known
    own["known"] = [*known, *policy.known]
    own["sensitive"] = [*listed(options.get("sensitive", ())), *policy.sensitive]
    own["subgroups"] = [*listed(options.get("subgroups", ())), *policy.subgroups]
    own["tolerance"] = policy.limits or options.get("tolerance")
    own["policy"] = {"name": policy.name, "title": policy.title, "author": policy.author}
    return own
