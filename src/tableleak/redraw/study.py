"""What is known of a table so far, and the gate through which more can be asked."""

from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tableleak.arrays import Floats, Ints
from tableleak.privacy import Gate, Rows
from tableleak.redraw.model import Margin, Scale, fit_margins, mended_margins
from tableleak.redraw.rules.base import Columns, coded_labels
from tableleak.spelling.precision import Precision

SAMPLE = 4_000
"""The made-up values of each column, which give its shares to within a hundredth."""
SIGMAS = 2.0
"""A count that is this many standard deviations of noise past a limit is really past it."""
MODEL_SHARE = 0.42
"""The share of the budget that is kept for the ties between columns, whatever else is found."""
_NEARLY_ALL = 0.9  # noise seldom puts more than the rest of a margin on values that nobody has
_FIRST = 6  # times the budget of other margins
_HELPER_SHARE = 0.04  # is the most that the margin of one helper column gets
_LEAST_OF_MOST = 0.01  # of its most is the least that a query gets, which is still next to free


def share_for(gate: Gate, sigma: float, most: float) -> float:
    """Return the share of a budget that brings a count's noise down to `sigma`, or else `most`."""
    needed = (gate.sigma(1) / max(sigma, 1e-9)) ** 2
    return float(np.clip(needed, _LEAST_OF_MOST * most, most))


class Study:
    """A gate to a table's rows, with the margins that have come through it.

    Everything here but the gate is public. `sample` holds made-up values of each column, drawn
    independently of the other columns, so it shows what chance alone would bring about.
    """

    def __init__(
        self, gate: Gate, people: float, taken: Iterable[str], rng: np.random.Generator
    ) -> None:
        self.gate, self.people, self.rng = gate, max(people, 1.0), rng
        self.scales: dict[str, Scale] = {}
        self.margins: dict[str, Margin] = {}
        self.sample: Columns = {}
        self.reserve = MODEL_SHARE
        """The share of the budget that queries which can be done without must leave."""
        self._taken, self._column_share = set(taken), _HELPER_SHARE

    def share(self, sigma: float, most: float) -> float:
        """Return the share for a query that can be done without, or 0 if none can be spared."""
        share = share_for(self.gate, sigma, most)
        return share if self.gate.left - share >= self.reserve else 0.0

    def fit(self, scales: Mapping[str, Scale], share: float, first: Collection[str] = ()) -> None:
        """Learn the margins of some of the gate's columns. Those that come `first` get more."""
        if not scales:
            return
        self._column_share = min(self._column_share, share / len(scales))
        self.scales |= scales
        needs = {name: _FIRST if name in first else 1 for name in scales}
        for name, margin in fit_margins(self.gate.part(share), scales, self.people, needs).items():
            self._keep(name, margin)

    def mend(self, share: float, varying: Collection[str]) -> None:
        """Fit again the margins that have missed many people, for at most that share."""
        mended = mended_margins(self.gate.part(share), self.margins, self.people, varying)
        for name, margin in mended.items():
            self._keep(name, margin)

    def fit_helper(self, name: str, scale: Scale) -> None:
        """Learn one more margin, with as much of the budget as each of the others had."""
        self.fit({name: scale}, min(self._column_share, self.gate.left / 10))

    def free_name(self, name: str) -> str:
        """Return a name for a helper column that no other column has."""
        while name in self._taken:
            name += "*"
        self._taken.add(name)
        return name

    def add(self, name: str, scale: Scale, query: Callable[[Rows], NDArray[Any]]) -> str:
        """Add a helper column that each row computes for itself, and return the name it got."""
        name = self.free_name(name)
        self.gate = self.gate.derive(lambda rows: {**rows, name: query(rows)})
        self.fit_helper(name, scale)
        return name

    def add_labels(self, name: str, labels: Sequence[str], query: Callable[[Rows], Ints]) -> str:
        """Add a helper column of known labels. The query gives each row's, or -1 for a blank."""
        name, cells = self.free_name(name), np.array([*labels, None], object)
        self.gate = self.gate.derive(lambda rows: {**rows, name: cells[query(rows)]})
        share = min(self._column_share / 3, self.gate.left / 10)
        counts = self.gate.counts(lambda rows: query(rows) % len(cells), len(cells), share)
        is_held = counts > min(max(SIGMAS * self.gate.sigma(share), 2.5), counts.max() - 1e-9)
        counts = np.where(is_held, counts.clip(1), 0)
        shares = np.append(counts[:-1][is_held[:-1]], [0, counts[-1]]) / counts.sum()
        self.scales[name] = Scale.LABEL
        self._keep(name, Margin(Scale.LABEL, cells[:-1][is_held[:-1]], shares))
        return name

    def _keep(self, name: str, margin: Margin) -> None:
        self.margins[name] = margin
        self.sample |= self.coded({name: margin.draw(SAMPLE, self.rng)}, [name])

    def settle(self, name: str) -> None:
        """Give a number its commonest value throughout, if the rest may be noise."""
        values, counts = np.unique(self.filled(name), return_counts=True)
        if len(values) and counts.max() >= _NEARLY_ALL * SAMPLE:
            self._keep(
                name, Margin(self.scales[name], values[[counts.argmax()]], np.array([1.0, 0, 0]))
            )

    def drop(self, name: str) -> None:
        """Draw a column no more."""
        del self.scales[name], self.margins[name], self.sample[name]

    def labels(self, name: str) -> tuple[str, ...]:
        """Return the labels that a column's codes stand for."""
        return tuple(map(str, self.margins[name].labels))

    def coded(self, rows: Rows, names: Iterable[str]) -> Columns:
        """Return some columns as the floats that rules work on. Each row is coded on its own."""
        return {
            name: coded_labels(rows[name], self.labels(name))
            if self.scales[name] is Scale.LABEL
            else rows[name]
            for name in names
        }

    def named(self, *scales: Scale) -> list[str]:
        """Return the columns of these scales that have something to draw."""
        return [n for n, own in self.scales.items() if own in scales and len(self.filled(n))]

    def filled(self, name: str) -> Floats:
        """Return a column's made-up values that are not blank."""
        return self.sample[name][~np.isnan(self.sample[name])]

    def precision(self, name: str) -> Precision:
        """Return the steps in which a number or a date is drawn."""
        return Precision.of(self.filled(name))

    def limits(self, name: str) -> tuple[float, float]:
        """Return the least and the greatest value that a number or a date is drawn with."""
        margin, own = self.margins[name], self.filled(name)
        ends = np.concatenate([[margin.low, margin.high], margin.heaps, own])
        return float(np.nanmin(ends)), float(np.nanmax(ends))
