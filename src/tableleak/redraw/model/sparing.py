"""Leaving out the ties that chance explains.

Noise or none, a release that keeps k figures of n people lets an attacker with similar rows tell
members from others by up to the root of k / n. A tie that chance explains is of no use to an
analyst, and tells as much as any other. So a small table keeps only the ties that stand out, and
keeps those at their full size. This reads no row: it works on what the gate has answered.
"""

import numpy as np
from scipy.special import ndtr

from tableleak.arrays import Bools, Floats, Ints

_FIGURES = 0.03  # for each person, that ties which are mere chance may add to a release
_HIGHEST = 2.5  # standard errors; a higher bar would cost too many true effects
_STRICTNESS = np.linspace(0, 4, 21)
_CLEAR = 3.0  # standard errors, for a tie to show that its columns matter
_LENIENCY = 2.5  # how fast the bar falls with the share of a column's ties that are clear
_LOWEST = 0.35  # of the bar, that it falls to


def bars_for(doubts: Floats, people: float) -> Floats:
    """Return the standard errors that ties must reach, in proportion to the doubts about them.

    They are as low as leaves few figures to chance. A tie that is mere chance counts as a figure by
    how closely the release would follow it on average.
    """
    bars = np.minimum(_STRICTNESS[:, None] * doubts, _HIGHEST)
    follows = 2 * ndtr(-bars) + 2 * bars * np.exp(-(bars**2) / 2) / np.sqrt(2 * np.pi)
    too_low = (follows.sum(axis=1) > _FIGURES * people).sum()
    found: Floats = bars[min(too_low, len(bars) - 1)]
    return found


def standing_out(covariance: Floats, moments: Floats, errors: Floats, bars: Floats) -> Ints:
    """Return the inputs of a regression that are left once the least clear is dropped, in turn.

    The inputs have a `covariance`, and `moments` with the outcome, whose covariance is `errors`.
    """
    inverse, kept = np.linalg.inv(covariance), np.arange(len(moments))
    while len(kept):
        variances = np.einsum("ij,ij->i", inverse @ errors[np.ix_(kept, kept)], inverse)
        margins = np.abs(inverse @ moments[kept]) / np.sqrt(variances.clip(1e-300)) - bars[kept]
        if margins[weakest := margins.argmin()] >= 0:
            break
        others = np.delete(np.arange(len(kept)), weakest)
        inverse -= np.outer(inverse[weakest], inverse[weakest]) / inverse[weakest, weakest]
        inverse, kept = inverse[np.ix_(others, others)], kept[others]
    return kept


def without_chance(
    covariance: Floats, owners: Ints, error: float, people: float, is_favoured: Bools
) -> Floats:
    """Return a covariance matrix in which only clear ties are left.

    Each variable is regressed on those before it. `owners` has each one's column, and `error` is
    that of a correlation. A column with many clear ties, such as an outcome, is likely to have weak
    ones too, so its bar is lower. A favoured one keeps all of its own.
    """
    is_across = owners[:, None] != owners
    is_clear = np.zeros(covariance.shape, bool)
    for place, kept in enumerate(_regressions(covariance, error, _CLEAR * is_across)):
        is_clear[place, kept] = is_clear[kept, place] = True
    activity = (is_clear & is_across).sum(axis=1) / is_across.sum(axis=1).clip(1)
    factors = np.where(is_favoured, 0, (1 - _LENIENCY * activity).clip(_LOWEST))
    bars, is_open = np.zeros(covariance.shape), np.tril(is_across & ~is_clear)
    bars[is_open] = bars_for(np.minimum.outer(factors, factors)[is_open], people)
    spared = np.diag(covariance.diagonal())
    for place, kept in enumerate(_regressions(covariance, error, bars)):
        slopes = np.linalg.solve(covariance[np.ix_(kept, kept)], covariance[kept, place])
        spared[place, :place] = spared[:place, place] = slopes @ spared[kept, :place]
        unexplained = covariance[place, place] - slopes @ covariance[kept, place]
        spared[place, place] = slopes @ spared[kept, place] + unexplained
    return spared


def _regressions(covariance: Floats, error: float, bars: Floats) -> list[Ints]:
    """Return for each variable the earlier ones that stand out in its regression."""
    unexplained = np.linalg.cholesky(covariance).diagonal() ** 2
    found = []
    for place, variance in enumerate(unexplained):
        earlier = covariance[:place, :place]
        errors = earlier * variance * error**2
        found.append(standing_out(earlier, covariance[place, :place], errors, bars[place, :place]))
    return found
