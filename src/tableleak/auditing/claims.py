"""The test of a claim of differential privacy, by canaries and by the attacks on a holdout."""

from collections.abc import Iterable, Iterator, Mapping
from numbers import Real
from typing import NamedTuple

import numpy as np

from tableleak.arrays import Bools, Floats
from tableleak.auditing.checks import Trust
from tableleak.auditing.figures import ClaimTest
from tableleak.auditing.findings import Code, Finding, adjusted
from tableleak.auditing.options import AuditOptions
from tableleak.auditing.protocol import Ledger
from tableleak.auditing.refits.canaries import Oddity, Planted, plant_canaries
from tableleak.errors import InputError
from tableleak.mechanisms import Mechanism
from tableleak.schema.datasets import Datasets
from tableleak.stats.exact import top_counts
from tableleak.stats.guesses import Guesses, least_refutable
from tableleak.stats.intervals import Estimate

CLAIM_SHARE = 0.25
"""The share of an audit's false alarms that goes to a claim, if one is tested."""
ATTACKED = "attacks on the holdout"
_EITHER_SIDE = 0.15  # of the runs; a canary that shows in fewer or in all the rest tells nothing
_ACCUSED = 30 * 4 ** np.arange(6)


class Claim(NamedTuple):
    epsilon: float
    canaries: Mapping[Oddity, Planted | None] = {}


def prepare_claim(
    epsilon: float, data: Datasets, generator: Mechanism | None, options: AuditOptions, seed: int
) -> Claim:
    """Return a claim with what the generator, if there is one, made of the canaries."""
    if generator is None:
        return Claim(epsilon)
    return Claim(
        epsilon, plant_canaries(data, generator, options, np.random.default_rng([seed, 2]))
    )


def check_claim(epsilon: object, data: Datasets, has_generator: bool) -> None:
    """Refuse a claim that cannot be tested, before any time is spent."""
    if isinstance(epsilon, bool) or not (isinstance(epsilon, Real) and 0 < float(epsilon) < np.inf):
        raise InputError("--epsilon must be a number above 0.")
    if not has_generator and "holdout" not in data:
        raise InputError("--epsilon needs --generator, or at least a holdout.")
    if has_generator and data.joins:
        raise InputError("Canaries can be planted in one table, and not in linked tables.")


def judge_claim(claim: Claim, ledgers: Iterable[Ledger], level: float) -> tuple[Finding, ClaimTest]:
    """Try every way of guessing, with Bonferroni's correction. `ledgers` are those of a release."""
    planted = [each for each in claim.canaries.values() if each]
    tried = [(str(each.oddity), guesses) for each in planted for guesses in _of_canaries(each)]
    if not planted:
        tried = [(ATTACKED, guesses) for ledger in ledgers for guesses in _of_attacks(ledger)]
    # At best, every canary is guessed at in every run.
    best = [Guesses(p.is_in.size, p.is_in.size) for p in planted]
    best = best or [guesses._replace(right=guesses.made) for _, guesses in tried]
    tried = tried or [("", Guesses(0, 0))]
    own = level / len(tried)
    bound = max(guesses.bound(own) for _, guesses in tried)
    p = min(guesses.p_value(claim.epsilon) for _, guesses in tried)
    # Rare values show any fault, so the kinds before them say more of the cause.
    how = next((name for name, guesses in tried if guesses.bound(own) > claim.epsilon), "")
    found = ClaimTest(
        epsilon=claim.epsilon,
        lower_bound=bound,
        highest_bound=max((guesses.bound(own) for guesses in best), default=0.0),
        unseen_up_to=least_refutable(best, claim.epsilon, own),
        canaries=sum(each.is_in.size for each in planted),
        runs=sum(len(each.is_in) for each in planted),
        refused=[str(oddity) for oddity, each in claim.canaries.items() if each is None],
    )
    estimate = Estimate(bound, bound, bound)
    finding = Finding(Code.EPSILON, estimate, claim.epsilon, adjusted(p, own), how, margin=None)
    return finding, found


def _of_canaries(planted: Planted) -> Iterator[Guesses]:
    """Yield the guesses of each rule. The rules read all releases, and none of the coins."""
    for signals in (planted.counts > 0, *np.sqrt([planted.counts, planted.alike]), planted.reaches):
        is_seen, clarity = map(np.array, zip(*map(_two_heaps, 1.0 * signals.T), strict=True))
        # Of equally clear canaries, the order of planting decides.
        clearest = np.argsort(-clarity, kind="stable")[: (clarity > 0).sum()]
        for chosen in (clearest, clearest[: -(-len(clarity) // 4)]):
            seen, is_in = is_seen[chosen], planted.is_in.T[chosen]
            yield Guesses(int((seen & is_in).sum()), int(seen.sum()))
            yield Guesses(int((seen == is_in).sum()), seen.size)


def _two_heaps(signal: Floats) -> tuple[Bools, float]:
    """Split the runs where their signals part best, and say what share of the variance that is."""
    rising, runs = np.sort(signal), len(signal)
    below = np.arange(1, runs)
    between = np.cumsum(rising - rising.mean())[:-1] ** 2 / (below * (runs - below))
    is_open = (np.diff(rising) > 0) & (np.minimum(below, runs - below) >= _EITHER_SIDE * runs)
    if not is_open.any():
        return np.zeros(runs, bool), 0.0
    best = int(np.argmax(between * is_open))
    return signal > rising[best], float(between[best] / signal.var())


def _of_attacks(ledger: Ledger) -> Iterator[Guesses]:
    """Yield guesses that the highest scores are members', and that the lowest are not."""
    # A claim by row says less of somebody who has several rows, unless the user named people.
    has_several = any(f.code in (Code.REPEATS, Code.UNNAMED) for f in ledger.findings)
    if ledger.scores is None or ledger.trust is not Trust.FULLY or has_several:
        return
    kept = ~ledger.scores.aside
    is_member = ledger.scores.is_member[kept]
    for scored in ledger.scores.scored.values():
        # An attack that learns has seen other people's labels.
        for sign, side in () if scored.blind else ((1, is_member), (-1, ~is_member)):
            sizes = _ACCUSED[side.sum() >= _ACCUSED]
            counts = top_counts(sign * scored.by_person[kept], side, sizes)
            for right, wrong in zip(*(count.tolist() for count in counts), strict=True):
                yield Guesses(right, right + wrong, float(side.mean()))
