"""Where the posterior with the curves integrated out lies, and the coordinates in which it is round.

An outline's latent variables are its L scores, then its own Q + 4 warp and pose parameters. Their Gauss-Newton
Hessian is block diagonal, less a term of low rank for what the curves can take up.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy import linalg

from bayes_contour.arrays import Floats
from bayes_contour.contour.fit.evidence import by_latents, latent_precision
from bayes_contour.contour.model.density import Fit, Model, Observed, batches, linearise
from bayes_contour.contour.model.latent import Latent

SOFT = 0.2  # a direction is stretched if the curves take up more than this share of its information
PROBES, PROBE_LENGTH = 48, 0.5  # in posterior sds
FLATTEST = 0.1  # curvature; a flat or hollow direction has walls further out
ROUND = 1.3  # a curvature within this factor of 1 is left as it is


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
    """Orthonormal directions, in whitened blocks, that would only pose or retime the curves, or rescale scores."""
    across, dimensions = np.hstack([centre.covariates, centre.scores]), centre.scores.shape[1]
    size = roots.shape[0] * roots.shape[1]
    pinned = np.einsum("nip,nc->npic", roots[:, [*range(dimensions), -3, -2, -1]], across).reshape(size, -1)
    return linalg.orth(np.hstack([pinned, roots[:, dimensions:-3].mT.reshape(size, -1)]))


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


def rounded(directions: Floats, stretch: Floats, gradient: Callable[[Floats], Floats]) -> tuple[Floats, Floats]:
    """`whitening`'s directions and stretches, corrected by the true `gradient` of the log-density of e.

    Gauss-Newton leaves out the residuals' curvature. That is large where the last mode could as well be the next
    one, and its scores then mix ten times more slowly than the rest. Lanczos's method finds such directions.
    """
    pinned, soft = directions[:, stretch == 0], directions[:, stretch > 0]
    probes, bends, vector = pinned, [], np.random.default_rng(0).normal(size=len(directions))
    for _ in range(min(PROBES, (len(directions) - pinned.shape[1]) // 2)):
        vector = vector - probes @ (probes.T @ vector)
        vector /= np.linalg.norm(vector)
        probes = np.column_stack([probes, vector])
        bends.append((gradient(-PROBE_LENGTH * vector) - gradient(PROBE_LENGTH * vector)) / (2 * PROBE_LENGTH))
        vector = bends[-1] - vector
    probes = probes[:, pinned.shape[1] :]
    curvatures, axes = np.linalg.eigh((bends @ probes + (bends @ probes).T) / 2)
    curvatures = np.maximum(curvatures, FLATTEST)
    odd = abs(np.log(curvatures)) > np.log(ROUND)
    found = probes @ axes[:, odd]
    span = np.linalg.qr(np.hstack([soft, found]))[0]
    first, second = (
        np.eye(span.shape[1]) + (span.T @ along) * (factors - 1) @ (along.T @ span)
        for along, factors in ((soft, stretch[stretch > 0]), (found, curvatures[odd] ** -0.5))
    )
    axes, factors, _ = np.linalg.svd(first @ second)
    return np.hstack([pinned, span @ axes]), np.append(stretch[stretch == 0], factors)
