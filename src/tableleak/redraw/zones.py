"""Times that are written with an offset. They are drawn as the clock read on the spot.

Office hours belong to the local clock. So a row's zone is a helper column of labels, and a drawn
time becomes an instant again by that zone, summer time included.
"""

import re
from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd
from msgspec import Struct

from tableleak.arrays import Bools, Floats, Ints
from tableleak.privacy import Gate, Rows
from tableleak.redraw.model import Scale
from tableleak.redraw.study import Study
from tableleak.spelling.numbers import as_floats, from_floats
from tableleak.spelling.styles import Layout, write_dates

_HOUR = 3600
_YEARS = -2.2e9, 7.2e9  # the seconds within which zones are looked up
_CHOICE_SHARE, _CHOICE_ERROR = 0.003, 0.01
_MOST_ZONES = 12
# One zone for each pair of offsets and set of dates on which many people's clocks change.
_WITH_SUMMER = (
    *(f"Europe/{city}" for city in ("London", "Berlin", "Helsinki")),
    *(f"America/{city}" for city in ("New_York", "Chicago", "Denver", "Los_Angeles", "Anchorage")),
    *(
        f"America/{city}"
        for city in ("Halifax", "St_Johns", "Mexico_City", "Santiago", "Sao_Paulo")
    ),
    *("Australia/Sydney", "Australia/Adelaide", "Pacific/Auckland", "Atlantic/Azores"),
    *("Asia/Jerusalem", "Asia/Tehran", "Africa/Cairo"),
)


class Zoned(Struct, frozen=True):
    """A column of times, and the zone of its rows."""

    name: str
    usual: str
    """An offset such as `+05:30` or a name such as `Europe/Berlin`."""
    helper: str = ""
    """A column of such labels, if the rows differ."""

    def offsets(self, rows: pd.DataFrame, seconds: Floats) -> Floats:
        """Return each row's offset at these instants."""
        zones = (
            rows[self.helper].fillna(self.usual)
            if self.helper
            else pd.Series(self.usual, rows.index)
        )
        offsets = np.zeros(len(rows))
        for zone in zones.unique():
            own = (zones == zone).to_numpy()
            offsets[own] = offsets_at(zone, seconds[own])
        return offsets


def offsets_at(zone: str, seconds: Floats) -> Floats:
    """Return how far a zone's clock is ahead of UTC at each instant."""
    instants = pd.to_datetime(np.nan_to_num(seconds).clip(*_YEARS).astype(np.int64), unit="s")
    clocks = instants.tz_localize("UTC").tz_convert(zone).tz_localize(None)
    return np.asarray((clocks - instants).total_seconds(), float)


def _shifts(offsets: Sequence[Floats]) -> list[Floats]:
    """Return what to add to each column's instants, such that a row's times can be compared.

    A time in another zone than the row's first, as a flight's arrival is, takes the first's clock.
    """
    return [np.where(np.abs(own - offsets[0]) > _HOUR, offsets[0], own) for own in offsets]


def on_local_clocks(gate: Gate, sources: Mapping[str, str]) -> Gate:
    """Return a gate to local times. `sources` has each zoned column's column of offsets."""

    def local(rows: Rows) -> Rows:
        shifts = zip(sources, _shifts([rows[own] for own in sources.values()]), strict=True)
        return {**rows, **{name: rows[name] + shift for name, shift in shifts}}

    return gate.derive(local) if sources else gate


def as_instants(zoned: Sequence[Zoned], rows: pd.DataFrame) -> dict[str, pd.Series]:
    """Return drawn local times in UTC."""
    clocks = [as_floats(rows[own.name]) for own in zoned]
    offsets = [
        own.offsets(rows, clock - own.offsets(rows, clock))
        for own, clock in zip(zoned, clocks, strict=True)
    ]
    return {
        own.name: from_floats(clock - shift, rows[own.name].dtype).set_axis(rows.index)
        for own, clock, shift in zip(zoned, clocks, _shifts(offsets), strict=True)
    }


def spelled(zoned: Zoned, rows: pd.DataFrame, cells: pd.Series, layout: Layout) -> pd.Series:
    """Return a column's cells of text, each with its own row's offset."""
    instants, cells = rows[zoned.name].reset_index(drop=True), cells.copy()
    offsets, end = zoned.offsets(rows, as_floats(instants)), layout[-1]
    for offset in np.unique(offsets[instants.notna()]):
        text, own = _offset_text(offset), (offsets == offset) & instants.notna()
        if re.search(r"\d", end) or offset:
            text = text.replace(":", "") if re.search(r"\d{4}", end) else text
            text = text.removesuffix(":00") if re.fullmatch(r" ?[+-]\d\d", end) else text
            layout = (*layout[:-1], " " * end.startswith(" ") + text)
        else:
            layout = (*layout[:-1], end)
        cells[own] = write_dates(instants[own], layout, True).to_numpy()
    return cells


def learn_zones(study: Study, name: str, source: str) -> Zoned:
    """Find the zones that explain a column's offsets, and add a helper column for several."""

    def texts(rows: Rows) -> np.ndarray:
        codes, offsets = pd.factorize(rows[source])
        labels = np.array([*map(_offset_text, offsets), None], object)[codes]
        return np.where(np.isnan(rows[name]), np.array(None), labels)

    helper = study.add(f"{name} (offset)", Scale.LABEL, texts)
    zones = list(study.labels(helper))
    study.drop(helper)

    made_up = study.filled(name)
    seen = {
        zone: {*map(_offset_text, np.unique(offsets_at(zone, made_up)))} for zone in _WITH_SUMMER
    }
    if changing := [zone for zone, own in seen.items() if len(own) > 1 and own <= set(zones)]:
        zones = _covering(study, name, source, [*zones, *changing], len(zones)) or zones
    if len(zones) < 2:
        return Zoned(name, zones[0] if zones else "+00:00")

    def places(rows: Rows) -> Ints:
        own = _matches(rows[name], rows[source], zones)
        return np.where(own.any(axis=1), own.argmax(axis=1), -1)

    return Zoned(name, zones[0], study.add_labels(f"{name} (zone)", zones, places))


def _matches(clocks: Floats, offsets: Floats, zones: Sequence[str]) -> Bools:
    """Tell for each row and zone whether the row has the offset that the zone had at its time."""
    found = [offsets_at(zone, clocks - offsets) == offsets for zone in zones]
    return np.asarray(np.column_stack(found) & ~np.isnan(clocks)[:, None])


def _covering(study: Study, name: str, source: str, zones: list[str], fixed: int) -> list[str]:
    """Choose zones in turn, each for the most rows still left. The `fixed` first ones lead."""
    chosen: list[str] = []
    while len(chosen) < _MOST_ZONES:
        if not (share := study.share(_CHOICE_ERROR * study.people, _CHOICE_SHARE)):
            return []

        def votes(rows: Rows) -> Floats:
            own = _matches(rows[name], rows[source], zones)
            is_left = ~own[:, [zones.index(zone) for zone in chosen]].any(axis=1, keepdims=True)
            return np.pad(own & is_left, ((0, 0), (0, 1))) * 1.0

        starts = study.gate.sigma(share) * np.repeat([1.0, 0, 3], [fixed, len(zones) - fixed, 1])
        starts[[zones.index(zone) for zone in chosen]] = -study.people
        if (at := study.gate.choose(votes, share, starts)) == len(zones):
            break
        chosen.append(zones[at])
    return chosen


def _offset_text(seconds: float) -> str:
    hours, minutes = divmod(min(round(abs(seconds) / 60), 23 * 60), 60)
    return f"{'-' if seconds < 0 else '+'}{hours:02}:{minutes:02}"
