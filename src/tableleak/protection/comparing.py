"""Several releases against the same real rows: each on its own, and all of them together."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import pandas as pd

from tableleak.auditing import Assessment, PreparedAudit
from tableleak.errors import InputError
from tableleak.progress import announce
from tableleak.quality import Quality, QualityMeter
from tableleak.schema import Tables, with_release
from tableleak.splitting import people


@dataclass(frozen=True)
class Compared:
    audits: dict[str, Assessment]
    qualities: dict[str, Quality]
    """Empty without a holdout."""
    together: Assessment


def compare_releases(
    tables: Tables, prepared: PreparedAudit, releases: Mapping[str, object], target: str | None
) -> Compared:
    """Judge each release, and then one table of all their rows, as a recipient could make it."""
    if "holdout" not in tables and target is not None:
        raise InputError("Utility is measured on the holdout. Pass one, or leave out --target.")
    read, faults = {}, []
    for name, source in releases.items():
        try:
            read[name] = with_release(tables, source)
        except InputError as error:
            faults.append(f"In {name!r}: {error}")
    if faults:
        raise InputError(*faults)
    audits, qualities = {}, {}
    for name, own in read.items():
        announce(f"Judging {name}")
        audits[name] = prepared.judge(own)
        if "holdout" in own:
            qualities[name] = QualityMeter(own, target).measure(own["synthetic"].frame)
    announce("Judging the releases together")
    counters = {name for audit in audits.values() for name in audit.counters}
    joined = with_release(tables, _all_rows([*read.values()], counters))
    return Compared(audits, qualities, prepared.judge(joined))


def _all_rows(releases: Sequence[Tables], counters: set[str]) -> pd.DataFrame:
    """Stack the releases' values, so that their spellings play no part.

    Row numbers are left out, and people are numbered anew. Each release's own audit covers both.
    """
    frames, count = [], 0
    for tables in releases:
        cells = tables.aligned("synthetic")
        key = tables.find(tables.group, "--group").name if tables.group else None
        cells = cells.drop(columns=[*counters - {key}], errors="ignore")
        if key in cells:
            cells[key] = count + 1 + people(cells[key])
            count = cells[key].max()
        blank = [c.name for c in tables.schema if c.kind.is_compared and "train" in c.names]
        frames.append(cells.reindex(columns=[*dict.fromkeys([*cells, *blank])]))
    return pd.concat(frames, ignore_index=True)
