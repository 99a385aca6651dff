"""Outlines drawn from the model, as its working points."""

import numpy as np

from bayes_contour.arrays import Floats
from bayes_contour.contour.curves import as_complex, as_xy
from bayes_contour.contour.model import filters, noise, splines
from bayes_contour.contour.model.density import Fit, Model, apply_basis, pin_precision, warped_times
from bayes_contour.contour.model.latent import Latent
from bayes_contour.contour.model.observed import Observed


def draw_features(latent: Latent, count: int, rng: np.random.Generator) -> Floats:
    """(count, U): the features of scores drawn from their prior."""
    return (
        latent.features(rng.normal(size=(count, latent.dimensions)))
        if latent.linear
        else rng.choice(latent.grid, count)
    )


def draw_curves(model: Model, curve_sd: Floats, rng: np.random.Generator) -> Floats:
    """(K, 2, U): curves drawn from their prior at the given scales."""
    root = model.waves.coefficients / np.sqrt(model.waves.roughness)
    return apply_basis(root, rng.normal(size=(len(root), 2, len(curve_sd))) * curve_sd)


def draw_own(model: Model, observed: Observed, rng: np.random.Generator) -> Floats:
    """(N, Q + 4): warps and poses drawn from their prior, which must be proper."""
    precision = np.diag(model.own_precision + (model.own_precision == 0)) + pin_precision(model, observed)
    own = np.linalg.solve(np.linalg.cholesky(precision).mT, rng.normal(size=(*precision.shape[:2], 1)))[..., 0]
    own[:, -3] = rng.uniform(-np.pi, np.pi, len(own))
    return own * model.free


def draw_residuals(model: Model, observed: Observed, fit: Fit, rng: np.random.Generator) -> Floats:
    """(N, J, 2), in the model's frame, and zero beyond each outline's last point."""
    steps = filters.make_all(observed.gaps, observed.counts, observed.looseness, model.closed, noise.values(fit.noise))
    return filters.colour(rng.normal(size=observed.points.shape), steps, observed.counts, model.closed)


def draw_points(model: Model, observed: Observed, fit: Fit, features: Floats, rng: np.random.Generator) -> Floats:
    """(N, J, 2) points at the observed times, from each outline's features, warp and pose, with new residuals."""
    moved, warped = draw_residuals(model, observed, fit, rng), warped_times(model, observed, fit)
    curves = np.ascontiguousarray(np.moveaxis(apply_basis(model.curve_table, fit.curves) @ features.T, -1, 0))
    for n, count in enumerate(observed.counts):
        moved[n, :count] += splines.design(warped[n, :count], curves[n], model.closed)[0]
    points = as_complex(moved - fit.translations[:, None]) * np.exp(-1j * fit.rotations[:, None])
    return as_xy(points) * observed.mask[..., None]
