"""Where the posterior with the curves integrated out lies, and the coordinates in which it is round.

An outline's latent variables are its L scores, then its own Q + 4 warp and pose parameters. Their Gauss-Newton
Hessian is block diagonal, less a term of low rank for what the curves can take up.
"""

from dataclasses import dataclass

import numpy as np
from scipy import linalg

from bayes_contour.arrays import Floats
from bayes_contour.contour.fit.evidence import by_latents, latent_precision
from bayes_contour.contour.model.density import Fit, Model, Observed, batches, linearise
from bayes_contour.contour.model.latent import Latent

SOFT = 0.2  # a direction is stretched if the curves take up more than this share of its information


@dataclass(frozen=True)
class Centre:
    """A point near the posterior's mode. `fit.curves` has a column for each of `features`."""

    model: Model
    fit: Fit
    scores: Floats  # (N, L)
    covariates: Floats  # (N, P), the first all ones

    def features(self, scores: Floats) -> Floats:
        return np.hstack([self.covariates, self.model.latent.features(scores)[:, 1:]])

    @property
    def groups(self) -> np.ndarray:
        return scale_groups(self.model.latent, self.covariates.shape[1])


def scale_groups(latent: Latent, fixed: int) -> np.ndarray:
    """Which prior scale each curve has. NPCM's linear curves share one, and so do its radial ones."""
    if latent.linear:
        return np.arange(fixed + latent.dimensions)
    return np.repeat(np.arange(fixed + 2), [1] * fixed + [latent.dimensions, len(latent.centres)])


def _blocks(centre: Centre, observed: Observed, part: slice) -> tuple[Floats, Floats, Floats]:
    """For some outlines: inverse roots of their blocks, their coupling to the curves, and the curves' block."""
    model, features = centre.model, centre.features(centre.scores)[part]
    (count, width), prior = features.shape, latent_precision(model, observed.take(part))
    prior[:, -3, -3] += 1  # see `chart.unfold`
    designs, columns = linearise(model, observed.take(part), centre.fit.take(part), features[:, None])
    jacobian = by_latents(model, columns, centre.scores[part])
    stacked = jacobian.reshape(count, -1, jacobian.shape[-1])
    roots = np.linalg.inv(np.linalg.cholesky(stacked.mT @ stacked + prior)).mT
    projected = designs.mT @ (stacked @ roots).reshape(count, designs.shape[1], -1)
    coupling = np.einsum("nkap,nu->ukanp", projected.reshape(count, -1, 2, prior.shape[1]), features)
    curves = np.einsum("nu,nv,nkl->ukvl", features, features, designs.mT @ designs, optimize=True)
    size = width * designs.shape[2]
    return roots, coupling.reshape(size, 2, -1), curves.reshape(size, size)


def _pinned(centre: Centre, roots: Floats) -> Floats:
    """Orthonormal directions, in whitened blocks, that would only move or turn the curves or rescale scores."""
    across, dimensions = np.hstack([centre.covariates, centre.scores]), centre.scores.shape[1]
    pinned = roots[:, [*range(dimensions), -3, -2, -1]]
    return linalg.orth(np.einsum("nip,nc->npic", pinned, across).reshape(roots.shape[0] * roots.shape[1], -1))


def whitening(centre: Centre, observed: Observed) -> tuple[Floats, Floats, Floats]:
    """Latent offsets are `roots[n] @ w[n]`, for w = e + directions diag(stretch - 1) directions' e.

    The posterior of e is then near a standard normal. A stretch of zero marks a pinned direction.
    """
    precision = np.kron(np.diag(centre.model.curve_sd**-2.0), centre.model.penalty)
    blocks, couplings = [], []
    for part in batches(len(centre.scores)):
        block, coupling, curves = _blocks(centre, observed, part)
        blocks.append(block)
        couplings.append(coupling)
        precision += curves
    roots, coupling = np.concatenate(blocks), np.concatenate(couplings, axis=-1)
    taken = linalg.solve_triangular(np.linalg.cholesky(precision), coupling.reshape(len(precision), -1), lower=True)
    taken, pinned = taken.reshape(2 * len(precision), -1), _pinned(centre, roots)
    taken -= taken @ pinned @ pinned.T
    if len(taken) > taken.shape[1]:
        shares, soft = linalg.eigh(taken.T @ taken, subset_by_value=(SOFT, np.inf))
    else:
        shares, vectors = linalg.eigh(taken @ taken.T, subset_by_value=(SOFT, np.inf))
        soft = taken.T @ vectors / np.sqrt(shares)
    stretch = np.append(np.zeros(pinned.shape[1]), np.maximum(1 - shares, 1e-8) ** -0.5)
    return roots, np.hstack([pinned, soft]), stretch
