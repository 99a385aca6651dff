"""Where a fit starts (section 5 of the paper)."""

from dataclasses import replace

import numpy as np

from bayes_contour import parallel
from bayes_contour.arrays import Floats
from bayes_contour.contour.curves import as_complex, as_xy
from bayes_contour.contour.fit.outline_fit import procrustes, residuals_at
from bayes_contour.contour.model import bases
from bayes_contour.contour.model.density import POSE, Fit, Model, Observed, batches
from bayes_contour.contour.model.kernels import LAG
from bayes_contour.errors import InputError


def _curves_through(model: Model, observed: Observed) -> Floats:
    design = bases.evaluate(model.curve_table, observed.times.ravel(), model.closed).reshape(*observed.times.shape, -1)
    design *= observed.mask[..., None]
    gram = design.mT @ design
    ridge = 1e-3 * np.einsum("nkk->n", gram)[:, None, None] * model.penalty / model.penalty.trace()
    return np.linalg.solve(gram + ridge, design.mT @ observed.points)


def own_curves(model: Model, observed: Observed, n_jobs: int | None) -> tuple[Floats, Floats]:
    """A curve through each outline, (N, K, 2), after generalised Procrustes matching, and the poses (N, 3)."""
    tasks = [(model, observed.take(part)) for part in batches(len(observed.counts))]
    curves = np.concatenate(parallel.run(_curves_through, tasks, n_jobs))
    drawn = model.drawing @ curves
    mean = drawn[0] - drawn[0].mean(axis=0)
    for _ in range(5):
        poses = procrustes(drawn, mean[None], np.ones(drawn.shape[:2]))
        turn, move = np.exp(1j * poses[:, :1]), as_complex(poses[:, None, 1:])
        mean = as_xy((turn * as_complex(drawn) + move).mean(axis=0))
    if (turn * as_complex(drawn) + move).std(axis=0).max() < 1e-6:
        raise InputError("All the outlines have the same shape, so there is no variation to model.")
    constant = np.linalg.lstsq(model.drawing, np.ones(len(mean)))[0]
    return as_xy(turn * as_complex(curves) + move * constant), poses


def principal_components(curves: Floats, count: int) -> tuple[Floats, Floats]:
    """PCA of the coefficients: μ beside W, (K, 2, 1 + count), and scores of unit variance."""
    mean = curves.mean(axis=0)
    left, values, right = np.linalg.svd((curves - mean).reshape(len(curves), -1), full_matrices=False)
    modes = (right[:count].T * values[:count]).reshape(*mean.shape, count) / np.sqrt(len(curves))
    return np.concatenate([mean[..., None], modes], axis=-1), left[:, :count] * np.sqrt(len(curves))


def initial_fit(model: Model, observed: Observed, curves: Floats, poses: Floats, features: Floats) -> Fit:
    """The given curves and poses with identity warps, and the noise that they leave."""
    fit = Fit(curves, np.hstack([np.zeros((len(poses), model.n_warp + POSE - 3)), poses]), 1.0, 0.0)
    return with_noise(model, observed, fit, features)


def with_noise(model: Model, observed: Observed, fit: Fit, features: Floats) -> Fit:
    """The fit with the noise that its residuals show at the given `features`."""
    squares = products = 0.0
    for part in batches(len(features)):
        residuals = residuals_at(model, observed.take(part), fit.take(part), features[part])
        squares += (residuals**2).sum()
        products += (residuals[:, 1:] * residuals[:, :-1]).sum()
    correlation = np.clip(products / squares, 0.01, 1) ** (LAG * observed.counts.mean())
    return replace(
        fit,
        noise_sd=max(np.sqrt(squares / (2 * observed.counts.sum())), 1e-4),
        correlation=0.0 if model.published else float(np.clip(correlation, 0.02, 0.9)),
    )


def linear_fit(model: Model, observed: Observed, curves: Floats, poses: Floats) -> Fit:
    """PCM's start, from the results of `own_curves`."""
    components, scores = principal_components(curves, model.latent.dimensions)
    return initial_fit(model, observed, components, poses, model.latent.features(scores))
