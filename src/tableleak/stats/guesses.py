"""How far right guesses at who was trained on refute a claim of differential privacy.

Under epsilon, no guess at one person's membership can be right at more than e^epsilon times the
odds that held before, whatever is known of the others. So the right guesses are no more than a
binomial count (Steinke, Nasr and Jagielski, https://arxiv.org/abs/2305.08846). Delta is taken to be
far below one over the number of guesses.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy import special

from tableleak.stats.intervals import beta_quantile


class Guesses(NamedTuple):
    """Guesses that were made without the answers."""

    right: int
    made: int
    chance: float = 0.5
    """That a blind guess is right."""

    def p_value(self, epsilon: float) -> float:
        """Return the highest chance that the claim leaves for so many right guesses."""
        rate = special.expit(epsilon + special.logit(self.chance))
        return float(special.bdtrc(self.right - 1, self.made, rate)) if self.right else 1.0

    def bound(self, level: float) -> float:
        """Return the epsilon below which claims are refuted at this level. 0 confirms nothing."""
        low = beta_quantile(self.right, self.made - self.right + 1, level)
        return max(0.0, float(special.logit(low) - special.logit(self.chance)))


def least_refutable(tried: Sequence[Guesses], claim: float, level: float) -> float | None:
    """Return the true epsilon from which on the best possible guesses refute a claim half the time.

    It is None if even guesses that are all right would be too few.
    """
    found = []
    for _, made, chance in tried:
        counts = np.arange(1, made + 1)
        rate = special.expit(claim + special.logit(chance))
        if len(enough := counts[special.bdtrc(counts - 1, made, rate) <= level]):
            share = beta_quantile(enough[0], made - enough[0] + 1, 0.5)
            found.append(float(special.logit(share) - special.logit(chance)))
    return min(found, default=None)
