"""Attacks on Gaussian kernel density estimates: density, DOMIAS and Gen-LRA."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from tableleak.arrays import Floats
from tableleak.attacks.encodings import Encoding, ordinal
from tableleak.attacks.evidence import Evidence, cached
from tableleak.kernels.density import GaussianKde
from tableleak.kernels.neighbours import nearest


@cached
def _kde(evidence: Evidence, table: str, encoding: Encoding, bandwidth: float) -> GaussianKde:
    return GaussianKde(getattr(encoding(evidence), table), bandwidth)


@cached
def _log_density(evidence: Evidence, table: str, encoding: Encoding, bandwidth: float) -> Floats:
    return _kde(evidence, table, encoding, bandwidth).log_density(encoding(evidence).candidates)


@dataclass(frozen=True)
class Density:
    """The log density of the release at the candidate."""

    bandwidth: float = 1.0
    encoding: Encoding = ordinal
    name: str = "density"
    needs_reference: ClassVar[bool] = False

    def score(self, evidence: Evidence) -> Floats:
        return _log_density(evidence, "synthetic", self.encoding, self.bandwidth)


@dataclass(frozen=True)
class Domias:
    """The log ratio of the release's density to the reference's, at the candidate."""

    bandwidth: float = 1.0
    encoding: Encoding = ordinal
    name: str = "domias"
    needs_reference: ClassVar[bool] = True

    def score(self, evidence: Evidence) -> Floats:
        synthetic = _log_density(evidence, "synthetic", self.encoding, self.bandwidth)
        return synthetic - _log_density(evidence, "reference", self.encoding, self.bandwidth)


@dataclass(frozen=True)
class GenLRA:
    """How much likelier a candidate's k nearest synthetic rows get when it joins the reference.

    With the bandwidth held fixed, adding x to m reference rows multiplies the density at s by
    m / (m + 1) * (1 + K(s, x) / sum of K(s, r)), so nothing is refitted. `bandwidth` is a multiple
    of Silverman's rule.
    """

    k: int = 10
    bandwidth: float = 1.0
    encoding: Encoding = ordinal
    name: str = "gen-lra"
    needs_reference: ClassVar[bool] = True

    def score(self, evidence: Evidence) -> Floats:
        return self.scores_by_k(evidence)[:, -1]

    def scores_by_k(self, evidence: Evidence) -> Floats:
        """The scores for every k from 1 to this attack's, one a column."""
        return _influence(evidence, self.k, self.encoding, self.bandwidth)


@cached
def _influence(evidence: Evidence, k: int, encoding: Encoding, bandwidth: float) -> Floats:
    candidates, synthetic, _ = encoding(evidence)
    kde = _kde(evidence, "reference", encoding, bandwidth)
    neighbours = nearest(candidates, synthetic, k)[1]
    needed, places = np.unique(neighbours, return_inverse=True)
    log_sums = kde.log_kernel_sum(synthetic[needed])
    here, there = kde.whiten(candidates), kde.whiten(synthetic[needed])
    terms = np.empty(neighbours.shape)
    for rank, place in enumerate(places.reshape(neighbours.shape).T):
        gaps = here - there[place]
        terms[:, rank] = np.logaddexp(0, -np.einsum("ij,ij->i", gaps, gaps) / 2 - log_sums[place])
    return np.cumsum(terms - np.log1p(1 / kde.count), axis=1)
