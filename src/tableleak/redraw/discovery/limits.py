"""Finds the day that a date plus a duration never passes."""

from collections.abc import Iterator

import numpy as np
from msgspec.structs import replace

from tableleak.arrays import Floats
from tableleak.privacy import Rows
from tableleak.redraw.discovery.candidates import UNITS
from tableleak.redraw.discovery.inquiry import Inquiry
from tableleak.redraw.model import Scale
from tableleak.redraw.rules.base import DAY
from tableleak.redraw.rules.limits import Limit
from tableleak.redraw.study import SIGMAS, Study

_SPREADS = 0.15, 6.0  # of a duration against its date's; beyond them, one alone sets the limit
_TRIAL = 0.92  # a candidate closes where chance would have so many rows end before
_CHOICE_SHARE, _CHOICE_ERROR = 0.005, 0.008
_SLIPS = 0.01
_HEAPED = 0.03  # of the rows on the last days show the close
_FEWEST_VALUES, _MOST_RULES = 8, 3


def find_limits(study: Study) -> list[Limit]:
    """Return the limits. Where many rows end at one, the study gets a flag that says which."""
    inquiry = Inquiry(study)
    candidates, found = list(_candidates(inquiry)), list[Limit]()
    while len(found) < _MOST_RULES and (rule := _least_broken(inquiry, candidates)):
        breaches = inquiry.breaches(rule)
        if not breaches or breaches[0] > _SLIPS * inquiry.people + SIGMAS * breaches[1]:
            break
        found += [own] if (own := _closed(study, rule)) else []
        candidates = [own for own in candidates if own.duration != rule.duration]
    return found


def _least_broken(inquiry: Inquiry, candidates: list[Limit]) -> Limit | None:
    """Choose a candidate that far fewer people break than chance would have it, if there is one."""
    share = inquiry.study.share(_CHOICE_ERROR * inquiry.people, _CHOICE_SHARE)
    if not share or not candidates:
        return None
    noise = inquiry.gate.sigma(share) / 2
    leads = np.array([inquiry.chance(rule) for rule in candidates]) / 2
    if leads.max() < (np.log(len(candidates)) + 1) * noise:  # not even a true limit would show
        return None

    def votes(rows: Rows) -> Floats:
        holds = np.column_stack([~rule.broken(dict(rows)) for rule in candidates])
        return np.pad(holds * 1.0, ((0, 0), (0, 1)), constant_values=1)

    at = inquiry.gate.choose(votes, share, np.append(leads, 0))
    return candidates[at] if at < len(candidates) else None


def _candidates(inquiry: Inquiry) -> Iterator[Limit]:
    study = inquiry.study
    for duration in inquiry.numbers if inquiry.dates else ():
        own = study.filled(duration)
        if own.min() < 0 or len(np.unique(own)) < _FEWEST_VALUES:
            continue
        for start in inquiry.dates:
            spread = study.filled(start).std()
            for unit in (
                x for x in UNITS if _SPREADS[0] * spread < x * own.std() < _SPREADS[1] * spread
            ):
                rule = Limit(start, duration, unit, 0.0, inquiry.grids[duration])
                if len(ends := rule.ends(study.sample)) > np.isnan(ends).sum():
                    yield replace(rule, close=float(np.nanquantile(ends, _TRIAL)))


def _closed(study: Study, rule: Limit) -> Limit | None:
    """Return a limit that holds with its real close, which the margin of the ends shows."""
    tick = DAY if rule.unit >= DAY else 1

    def ends(rows: Rows) -> Floats:
        return np.asarray(np.rint(rule.ends(dict(rows)) / tick) * tick)

    name = study.add(f"{rule.duration} (end)", Scale.DATE, ends)
    made_up, heaps = study.filled(name), study.margins[name].heaps
    study.drop(name)
    if not len(made_up):
        return None
    # Rounded durations scatter the close over a few days.
    last = heaps[heaps >= np.quantile(made_up, 1 - 3 * _SLIPS) - 2 * rule.slack]
    if np.isin(made_up, last).mean() < _HEAPED:
        return replace(rule, close=min(rule.close, float(made_up.max())))
    rule = replace(rule, close=float(np.median(made_up[np.isin(made_up, last)])))

    def flags(rows: Rows) -> Floats:
        return rule.is_at_close(dict(rows)) * 1.0

    return replace(rule, helper=study.add(f"{rule.duration} (at the close)", Scale.NUMBER, flags))
