"""The Gen-LRA paper's other encodings and its BNAF surrogate. The VAE and BNAF need torch."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, ClassVar

import numpy as np

from tableleak.arrays import Floats
from tableleak.attacks.encodings import Encoding, mixed, one_hot_encoder, ordinal
from tableleak.attacks.evidence import Evidence, Parts, cached
from tableleak.kernels.neighbours import nearest

if TYPE_CHECKING:
    from tableleak.attacks.flow import Flow

_VARIANCE = 0.95


def _one_hot(evidence: Evidence) -> tuple[Parts[Floats], Floats]:
    """The three tables one-hot, and the rows to fit on: the release and the reference."""
    parts = Parts(*map(one_hot_encoder(evidence), mixed(evidence)))
    return parts, np.vstack([parts.synthetic, parts.reference])


@cached
def pca(evidence: Evidence) -> Parts[Floats]:
    """The leading principal components of the one-hot rows, up to 95% of their variance."""
    parts, known = _one_hot(evidence)
    centre = known.mean(axis=0, dtype=np.float64)
    _, sizes, axes = np.linalg.svd(known - centre, full_matrices=False)
    variance = np.cumsum(sizes**2)
    kept = axes[: np.searchsorted(variance, _VARIANCE * variance[-1]) + 1]
    return Parts(*((rows - centre) @ kept.T for rows in parts))


@cached
def vae(evidence: Evidence) -> Parts[Floats]:
    """The latent means of a variational autoencoder, with a dimension for each column."""
    from tableleak.attacks.autoencoder import fit_encoder

    parts, known = _one_hot(evidence)
    return Parts(*map(fit_encoder(known, len(evidence.features), evidence.seed), parts))


ENCODINGS: dict[str, Encoding] = {"ordinal": ordinal, "pca": pca, "vae": vae}


@dataclass(frozen=True)
class _OnFlows:
    """`hidden` counts units a column. Training stops early, or else after `steps` batches."""

    flows: int = 2
    layers: int = 1
    hidden: int = 8
    steps: int = 200
    encoding: Encoding = ordinal
    needs_reference: ClassVar[bool] = True

    def _flow(self, rows: Floats, seed: int) -> "Flow":
        from tableleak.attacks.flow import Flow

        return Flow(rows, self.flows, self.layers, self.hidden, self.steps, seed)


@dataclass(frozen=True)
class FlowDomias(_OnFlows):
    """DOMIAS with a block neural autoregressive flow for each of its two densities."""

    name: str = "domias-bnaf"

    def score(self, evidence: Evidence) -> Floats:
        candidates, *tables = self.encoding(evidence)
        top, bottom = (self._flow(rows, evidence.seed).log_density(candidates) for rows in tables)
        return top - bottom


@dataclass(frozen=True)
class FlowGenLRA(_OnFlows):
    """Gen-LRA with a flow in place of the kernel estimate. It trains a flow for each candidate."""

    k: int = 10
    name: str = "gen-lra-bnaf"

    def score(self, evidence: Evidence) -> Floats:
        candidates, synthetic, reference = self.encoding(evidence)
        neighbours = nearest(candidates, synthetic, self.k)[1]
        flow = self._flow(reference, evidence.seed)
        joined = flow.log_density_with(candidates, synthetic[neighbours])
        result: Floats = (joined - flow.log_density(synthetic)[neighbours]).sum(axis=1)
        return result


ON_FLOWS = {"domias": FlowDomias(), "gen-lra": FlowGenLRA()}
