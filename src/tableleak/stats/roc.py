"""How well scores tell members from non-members. Higher means member."""

from dataclasses import dataclass

import numpy as np
from scipy import special

from tableleak.arrays import Floats, Ints
from tableleak.stats.intervals import Estimate, proportion, z_score

_MIXTURE_POINTS = 64


@dataclass(frozen=True)
class Rate(Estimate):
    """A true-positive rate. It is not `resolved` if one false positive would exceed its FPR."""

    resolved: bool


def ranks(scores: Floats | Ints) -> Floats:
    """Each score's share of lower scores, with ties (itself included) counted as half."""
    _, inverse, counts = np.unique(scores, return_inverse=True, return_counts=True)
    result: Floats = (np.cumsum(counts) - counts / 2)[inverse] / len(scores)
    return result


class Roc:
    def __init__(self, members: Floats, others: Floats) -> None:
        self.members, self.others = np.sort(members), np.sort(others)

    def auc(self, level: float = 0.95) -> Estimate:
        """The chance that a member outscores a non-member, a tie counting as half.

        The interval is Wilson's, at the sample size that gives DeLong's variance. An AUC near 0.5
        does not mean that nobody is exposed: a few members can be, with the average untouched.
        """
        above, below = _placed(self.members, self.others), _placed(self.others, self.members)
        value = float(above.mean())
        variance = sum(float(p.var()) / max(len(p) - 1, 1) for p in (above, below))
        smaller = min(len(above), len(below))
        if value == 0.5 and not variance:  # all tied: bounded by how many could have differed
            margin = proportion(0, smaller, level).high / 2
            return Estimate(value, value - margin, value + margin)
        size = value * (1 - value) / variance if variance else smaller
        weight = z_score(level) ** 2 / size
        centre = (value + weight / 2) / (1 + weight)
        margin = (weight * value * (1 - value) + weight**2 / 4) ** 0.5 / (1 + weight)
        return Estimate(
            value, min(value, max(0, centre - margin)), max(value, min(1, centre + margin))
        )

    def caught(self, false_positives: Ints) -> Ints:
        """Members above the lowest threshold that lets through at most so many non-members."""
        bars = np.concatenate([[np.inf], self.others[::-1], [-np.inf]])[false_positives + 1]
        return len(self.members) - np.searchsorted(self.members, bars, side="right")

    def tpr(self, fpr: float, level: float = 0.95) -> Rate:
        """The share of members caught by a real threshold whose FPR is at most `fpr`.

        The interval allows for the members sampled and for where the population's threshold lies
        among these non-members. At FPR 0 it holds for the threshold found, their highest score.
        """
        n, m = len(self.members), len(self.others)
        hits = int(self.caught(np.array(int(fpr * m + 1e-9))))
        if fpr == 0:
            plain = proportion(hits, n, level)
            return Rate(plain.value, plain.low, plain.high, True)
        # How many non-members lie above the population's threshold is binomial.
        counts = np.arange(min(m, int(fpr * m + 6 * (fpr * m) ** 0.5 + 6)) + 1)
        steps = (np.arange(_MIXTURE_POINTS) + 0.5) / _MIXTURE_POINTS
        above = np.searchsorted(special.bdtr(counts, m, fpr), steps)
        fewest, most = self.caught(above - 1), self.caught(above)
        low = _mixture_quantile(fewest, n - fewest + 1, (1 - level) / 2)
        high = _mixture_quantile(most + 1, n - most, (1 + level) / 2)
        return Rate(hits / n, min(low, hits / n), max(high, hits / n), fpr * m >= 1)

    def curve(self, points: int = 48) -> tuple[list[float], list[float]]:
        """FPRs and their TPRs, spaced for logarithmic axes."""
        allowed = np.unique(np.geomspace(1, len(self.others), points).round().astype(np.int64))
        tprs = self.caught(allowed) / len(self.members)
        return (allowed / len(self.others)).round(7).tolist(), tprs.round(7).tolist()


def _placed(scores: Floats, among: Floats) -> Floats:
    sides = np.searchsorted(among, scores, "left") + np.searchsorted(among, scores, "right")
    return sides / (2 * len(among))


def _mixture_quantile(a: Ints, b: Ints, q: float) -> float:
    """A quantile of an even mixture of beta distributions, by bisection."""
    if np.mean(a == 0) >= q:
        return 0.0
    _, first, weights = np.unique(a, return_index=True, return_counts=True)
    shape_a, shape_b = np.maximum(a[first], 1e-9), np.maximum(b[first], 1e-9)
    low, high = 0.0, 1.0
    for _ in range(20):
        middle = (low + high) / 2
        under = special.betainc(shape_a, shape_b, middle) @ weights < q * len(a)
        low, high = (middle, high) if under else (low, middle)
    return high if q > 0.5 else low
