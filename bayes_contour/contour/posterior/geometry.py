"""Where the posterior with the curves integrated out lies, and the coordinates in which it is round.

An outline's latent variables are its L scores, then its own Q + 4 warp and pose parameters. Their Gauss-Newton
Hessian is block diagonal, less a term of low rank for what the curves can take up.
"""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy import linalg, optimize, special

from bayes_contour.arrays import Floats
from bayes_contour.contour.curves import even
from bayes_contour.contour.fit import newton, start
from bayes_contour.contour.fit.outline_fit import UNPENALISED_WARP_SD
from bayes_contour.contour.model import bases
from bayes_contour.contour.model.density import (
    MOST_CORRELATION,
    POSE,
    Fit,
    Model,
    Observed,
    apply_basis,
    batches,
    linearise,
)
from bayes_contour.contour.model.kernels import LAG
from bayes_contour.contour.posterior import collapsed

CURVE_SD_PRIOR = np.log(0.3), 2.0  # of the log of a curve's prior scale, which the posterior learns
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
        """Which prior scale each curve has. NPCM's linear curves share one, and so do its radial ones."""
        fixed, latent = self.covariates.shape[1], self.model.latent
        if latent.linear:
            return np.arange(fixed + latent.dimensions)
        return np.repeat(np.arange(fixed + 2), [1] * fixed + [latent.dimensions, len(latent.centres)])


def as_default_splines(model: Model, observed: Observed, fit: Fit, scores: Floats) -> tuple[Model, Fit]:
    """The nearest fit with B-spline curves, correlated residuals and proper priors, which the sampler needs."""
    size, closed = len(fit.curves), model.closed
    if not model.published and model.curve_table.shape[0] == size >= 5:
        return model, fit
    times, table = even(1024, closed), np.eye(max(size, 5))
    values = bases.evaluate(model.curve_table, times, closed)
    curves = apply_basis(np.linalg.lstsq(bases.evaluate(table, times, closed), values)[0], fit.curves)
    model = replace(
        model,
        curve_table=table,
        published=False,
        warp_sd=min(model.warp_sd, UNPENALISED_WARP_SD),
        curve_sd=np.minimum(model.curve_sd, 2.0),
    )
    fit = start.with_noise(model, observed, replace(fit, curves=curves), model.latent.features(scores))
    return model, newton.run(model, observed, fit, 100, 1)[0]


def curves_given(
    model: Model, observed: Observed, features: Floats, curve_sd: Floats, fit: Fit, normals: Floats
) -> tuple:
    """`collapsed.likelihood` at a fit's warps, poses and noise."""
    return collapsed.likelihood(
        *observed.arrays[:4],
        model.closed,
        collapsed.penalty_band(model.penalty, model.closed),
        np.ascontiguousarray(features),
        curve_sd**-2.0,
        fit.own[:, :-POSE] @ model.warp_table.T,
        fit.own[:, -POSE:] * model.free[-POSE:],
        float(fit.noise_sd),
        float(fit.correlation),
        normals,
    )


def noise_shape(observed: Observed, closed: bool) -> Floats:
    """What `noise_from` needs: the typical spacing of points in units of LAG, and whether they form a ring."""
    return np.array([1 / (LAG * observed.counts.mean()), closed])


def noise_from(values: Any, shape: Any) -> tuple[Any, Any]:
    """noise_sd and the correlation's share of its limit, from arrays or tensors.

    The first value is the log sd of an innovation, which the data fix whatever the correlation; the second is the
    share's logit. The map from these to (log noise_sd, logit) has unit Jacobian.
    """
    share = 1 / (1 + np.e ** -values[1])
    correlation = MOST_CORRELATION * share
    ring = shape[1] * correlation ** (1 / LAG)
    return np.e ** values[0] * ((1 + ring) / (1 - ring) / (1 - correlation ** (2 * shape[0]))) ** 0.5, share


def settle(centre: Centre, observed: Observed) -> tuple[Centre, Floats, Floats]:
    """Move the noise and the curves' scales to their best values given the latent variables.

    Also returns those values, as the two of `noise_from` and then log scales, and a root of their covariance.
    """
    features, groups, (middle, spread) = centre.features(centre.scores), centre.groups, CURVE_SD_PRIOR
    shape = noise_shape(observed, centre.model.closed)

    def at(values: Floats) -> tuple[Fit, Floats, tuple]:
        (noise_sd, share), scales = noise_from(values, shape), np.exp(values[2:])[groups]
        fit = replace(centre.fit, noise_sd=noise_sd, correlation=MOST_CORRELATION * share)
        return fit, scales, curves_given(centre.model, observed, features, scales, fit, np.empty((2, 0)))

    def cost(values: Floats) -> tuple[float, Floats]:
        fit, scales, (value, _, d_precisions, _, _, d_noise, _) = at(values)
        share, off = fit.correlation / MOST_CORRELATION, (values[2:] - middle) / spread
        d_sd = noise_from(values[:2] + [0, 1e-20j], shape)[0].imag / 1e-20  # by the complex step
        d_logit = d_noise @ [d_sd, fit.correlation * (1 - share)] + 2 - 4 * share
        d_scales = np.bincount(groups, -2 * d_precisions / scales**2) - off / spread
        value += 2 * np.log(share * (1 - share)) - off @ off / 2
        return -value / 100, -np.array([d_noise[0] * fit.noise_sd, d_logit, *d_scales]) / 100

    logit = np.clip(special.logit(centre.fit.correlation / MOST_CORRELATION), -8, 10)
    innovation = np.log(centre.fit.noise_sd / noise_from([0, logit], shape)[0])
    first = np.array([innovation, logit] + [middle] * (groups[-1] + 1))
    bounds = [(innovation - 1, innovation + 5), (-8, 10)] + [(-8, 4)] * (groups[-1] + 1)
    best = optimize.minimize(cost, first, jac=True, bounds=bounds, options={"maxfun": 60, "ftol": 1e-7}).x
    hessian = 100 * optimize.approx_fprime(best, lambda values: cost(values)[1], 1e-3)
    values, vectors = np.linalg.eigh((hessian + hessian.T) / 2)
    fit, scales, results = at(best)
    model, fit = replace(centre.model, curve_sd=scales), replace(fit, curves=results[-1])
    root = vectors / np.sqrt(np.maximum(values, 1)) @ vectors.T
    return replace(centre, model=model, fit=fit), best, root


def _blocks(centre: Centre, observed: Observed, part: slice) -> tuple[Floats, Floats, Floats]:
    """For some outlines: inverse roots of their blocks, their coupling to the curves, and the curves' block."""
    model, features = centre.model, centre.features(centre.scores)[part]
    (count, width), slopes = features.shape, model.latent.slopes(centre.scores[part])[:, 1:]
    designs, columns = linearise(model, observed.take(part), centre.fit.take(part), features[:, None])
    by_scores = columns[..., width - slopes.shape[1] : width] @ slopes[:, None]
    jacobian = np.concatenate([by_scores, columns[..., width:]], axis=-1)
    stacked = jacobian.reshape(count, -1, jacobian.shape[-1])
    prior = np.append(np.full(slopes.shape[2], 1 if model.latent.linear else 3), own_precision(model))
    roots = np.linalg.inv(np.linalg.cholesky(stacked.mT @ stacked + np.diag(prior))).mT
    projected = designs.mT @ (stacked @ roots).reshape(count, designs.shape[1], -1)
    coupling = np.einsum("nkap,nu->ukanp", projected.reshape(count, -1, 2, len(prior)), features)
    curves = np.einsum("nu,nv,nkl->ukvl", features, features, designs.mT @ designs, optimize=True)
    size = width * designs.shape[2]
    return roots, coupling.reshape(size, 2, -1), curves.reshape(size, size)


def own_precision(model: Model) -> Floats:
    """The prior's, with a standard normal for a shift that the model does not use."""
    return model.own_precision + ~model.free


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
