"""The ECM algorithm of Tables 1 and 2 of McNeill and Vijayakumar (2007).

PCM and NPCM differ only in the E-step, which gives E[γγ'] for γ = (1, z) or (1, γ(z)). Each CM step here begins
with its own E-step, as in the paper.
"""

from dataclasses import replace

import numpy as np
from scipy import linalg

from bayes_contour.arrays import Floats
from bayes_contour.contour.fit.outline_fit import levenberg_marquardt, match_poses
from bayes_contour.contour.model.density import Fit, Model, Observed, batches, linearise, objective, terms
from bayes_contour.contour.model.kernels import grid_weights
from bayes_contour.contour.model.noise import Chain

LM_STEPS = 5
LEAST_NOISE = 1e-7
TOLERANCE = 1e-3  # gain in a round, per outline, below which the fit counts as converged


def noise_step(model: Model, observed: Observed, fit: Fit) -> Fit:
    """Equations 7 and 16."""
    parts = [terms(model, observed.take(part), fit.take(part)) for part in batches(len(fit.own))]
    squares = sum((now.moments * now.grams).sum() for now in parts)
    sd = fit.noise_sd * np.sqrt(squares / (2 * observed.counts.sum()))
    return replace(fit, noise=Chain(max(sd, LEAST_NOISE)))


def curve_step(model: Model, observed: Observed, fit: Fit, chosen: slice, moments: Floats | None = None) -> Fit:
    """Solve for the chosen columns of (μ, W), with the prior's ridge added once."""
    size, width = len(fit.curves), len(model.curve_sd[chosen])
    precision = 1 / model.curve_sd[chosen] ** 2
    matrix = np.outer(np.diag(precision), model.penalty)
    gradient = -np.einsum("kl,lau,u->uka", model.penalty, fit.curves[..., chosen], precision)
    for part in batches(len(fit.own)):
        data, here = observed.take(part), fit.take(part)
        now = terms(model, data, here, None if moments is None else moments[part])
        designs = linearise(model, data, here, now.moments)[0]
        products = now.moments[:, chosen, chosen].reshape(len(designs), -1)
        matrix += products.T @ (designs.mT @ designs).reshape(len(designs), -1)
        gradient += np.moveaxis(now.d_curves[..., chosen], -1, 0)
    matrix = matrix.reshape(width, width, size, size).swapaxes(1, 2).reshape(width * size, -1)
    # The von Mises basis is nearly singular. Damping the change, not the result, cannot lower the likelihood.
    np.einsum("ii->i", matrix)[:] += 1e-13 * matrix.trace()
    change = linalg.cho_solve(linalg.cho_factor(matrix, check_finite=False), gradient.reshape(-1, 2))
    curves = fit.curves.copy()
    curves[..., chosen] += np.moveaxis(change.reshape(width, size, 2), 0, -1)
    return replace(fit, curves=curves)


def mean_step(model: Model, observed: Observed, fit: Fit) -> Fit:
    """Equations 8 and 17."""
    return curve_step(model, observed, fit, slice(0, 1))


def modes_step(model: Model, observed: Observed, fit: Fit) -> Fit:
    """Equations 9 and 18."""
    return curve_step(model, observed, fit, slice(1, None))


def warp_step(model: Model, observed: Observed, fit: Fit) -> Fit:
    """Equations 10 and 19, as the least expected squared residual."""
    if not model.n_warp:
        return fit
    own = []
    for part in batches(len(fit.own)):
        data, here = observed.take(part), fit.take(part)
        own.append(levenberg_marquardt(model, data, here, LM_STEPS, 0.01, terms(model, data, here).moments).own)
    return replace(fit, own=np.vstack(own))


def pose_step(model: Model, observed: Observed, fit: Fit) -> Fit:
    """The Procrustes step: to the curve of E[z] in PCM, and of the most probable node in NPCM."""
    own, grid = [], model.latent.grid
    for part in batches(len(fit.own)):
        data, here = observed.take(part), fit.take(part)
        now = terms(model, data, here)
        best = grid[[grid_weights(gram, grid)[0].argmax() for gram in now.grams]] if len(grid) else None
        own.append(match_poses(model, data, here, now.moments[:, 0] if best is None else best).own)
    return replace(fit, own=np.vstack(own))


STEPS = noise_step, mean_step, modes_step, warp_step, pose_step


def run(model: Model, observed: Observed, fit: Fit, rounds: int) -> tuple[Fit, list[float], bool]:
    """All `rounds` rounds of the five steps. Returns the fit, the objective after each, and whether it settled."""
    trace = [objective(model, observed, fit)]
    for _ in range(rounds):
        for step in STEPS:
            fit = step(model, observed, fit)
        trace.append(objective(model, observed, fit))
    return fit, trace[1:], abs(trace[-1] - trace[-2]) < TOLERANCE * len(fit.own)
