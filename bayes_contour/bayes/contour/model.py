"""`to_pymc` for PCM and NPCM: the optimiser's own model."""

from functools import partial
from typing import Any

import numpy as np
import pymc as pm
import pytensor.tensor as pt
from pymc.distributions import transforms

from bayes_contour.bayes.contour.data import ContourData
from bayes_contour.bayes.contour.distributions import LinearContour, NonlinearContour
from bayes_contour.bayes.starting import starting_at
from bayes_contour.contour.model.density import MOST_CORRELATION, NOISE_SCALE, POSE, SHIFT_SCALE

# Of noise_sd, and of the correlation's share of its upper limit; as in `contour.model.shared_prior`.
NOISE_PRIORS = partial(pm.InverseGamma.dist, 1, NOISE_SCALE), partial(pm.Beta.dist, 2, 2)


def _gaussian(sd: Any, roughness: np.ndarray | None = None) -> Any:
    """A zero-mean prior, flat if `sd` is infinite, with `roughness` for the precision of its last axis."""
    if np.isinf(sd).any():
        return pm.Flat.dist
    if roughness is None:
        return partial(pm.Normal.dist, 0, sd)
    root = np.multiply.outer(sd, np.linalg.cholesky(np.linalg.inv(roughness)))
    return partial(pm.MvNormal.dist, np.zeros(len(roughness)), chol=root)


def _correlation(shape: tuple[int, ...]) -> Any:
    return MOST_CORRELATION * NOISE_PRIORS[1](shape=shape)


def to_pymc(estimator: Any) -> pm.Model:
    data, fixed, fit = ContourData(estimator), estimator.record_.model, estimator.record_.fit
    mean_prior, mode_prior = (_gaussian(sd, data.roughness) for sd in (fixed.curve_sd[0], fixed.curve_sd[1:, None]))
    warps, shifts, angles, moves = data.warps, data.poses[:, 0], data.poses[:, 1], data.poses[:, 2:]
    with pm.Model(coords=data.coords) as model:
        mean = starting_at(data.mean, "mean_coefficients", ("xy", "basis"), mean_prior)
        modes = starting_at(data.modes, "mode_coefficients", ("feature", "xy", "basis"), mode_prior)
        if fixed.n_warp:
            warps = starting_at(warps, "warps", ("specimen", "warp_basis"), _gaussian(fixed.warp_sd))
        if fixed.free[-POSE]:
            shifts = starting_at(shifts, "shifts", "specimen", _gaussian(SHIFT_SCALE * fixed.warp_sd))
        rotations = pm.Uniform("rotations", angles - np.pi, angles + np.pi, dims="specimen")
        translations = pm.Uniform("translations", moves - 0.5, moves + 0.5, dims=("specimen", "xy"))
        noise_prior, correlation = pm.HalfFlat.dist if fixed.published else NOISE_PRIORS[0], 0.0
        noise_sd = starting_at(fit.noise_sd, "noise_sd", None, noise_prior, transforms.log)
        if not fixed.published:
            limits = transforms.Interval(0, MOST_CORRELATION)
            correlation = starting_at(fit.correlation, "noise_correlation", None, _correlation, limits)
        poses = pt.concatenate([pt.stack([shifts, rotations], axis=1), translations], axis=1)
        (LinearContour if fixed.latent.linear else NonlinearContour)(
            "outlines", data, mean, modes, warps, poses, noise_sd, correlation,
            observed=data.points, dims=("specimen", "working_point", "xy"),
        )  # fmt: skip
    return model
