"""`to_pymc` for PCM and NPCM: the optimiser's own model."""

from typing import Any

import numpy as np
import pymc as pm
import pytensor.tensor as pt

from bayes_contour.bayes.contour_data import ContourData
from bayes_contour.bayes.contour_distributions import LinearContour, NonlinearContour
from bayes_contour.contour.estimator import ContourEstimator
from bayes_contour.contour.model import MOST_CORRELATION, NOISE_SCALE, POSE, SHIFT_SCALE


def noise_priors() -> tuple[Any, Any]:
    """Of noise_sd, and of the correlation's share of its upper limit; as in `contour.model.shared_prior`."""
    return pm.InverseGamma.dist(1, NOISE_SCALE), pm.Beta.dist(2, 2)


def _gaussian(name: str, sd: Any, start: np.ndarray, dims: Any, roughness: np.ndarray | None = None) -> Any:
    """A zero-mean prior, flat if `sd` is infinite, with `roughness` for the precision of its last axis."""
    if np.isinf(sd).any():
        return pm.Flat(name, initval=start, dims=dims)
    if roughness is None:
        return pm.Normal(name, 0, sd, initval=start, dims=dims)
    root = np.multiply.outer(sd, np.linalg.cholesky(np.linalg.inv(roughness)))
    return pm.MvNormal(name, np.zeros(len(roughness)), chol=root, initval=start, dims=dims)


def to_pymc(estimator: ContourEstimator) -> pm.Model:
    data, fixed, fit = ContourData(estimator), estimator._model, estimator._fit
    with pm.Model(coords=data.coords) as model:
        mean = _gaussian("mean_coefficients", fixed.curve_sd[0], data.mean, ("xy", "basis"), data.roughness)
        modes = _gaussian(
            "mode_coefficients",
            fixed.curve_sd[1:, None],
            data.modes,
            ("feature", "xy", "basis"),
            data.roughness,
        )
        warps, shifts = data.warps, data.poses[:, 0]
        if fixed.n_warp:
            warps = _gaussian("warps", fixed.warp_sd, warps, ("specimen", "warp_basis"))
        if fixed.free[-POSE]:
            shifts = _gaussian("shifts", SHIFT_SCALE * fixed.warp_sd, shifts, "specimen")
        angles, moves = data.poses[:, 1], data.poses[:, 2:]
        rotations = pm.Uniform("rotations", angles - np.pi, angles + np.pi, dims="specimen")
        translations = pm.Uniform("translations", moves - 0.5, moves + 0.5, dims=("specimen", "xy"))
        if fixed.published:
            noise_sd, correlation = pm.HalfFlat("noise_sd", initval=fit.noise_sd), 0.0
        else:
            noise_sd = model.register_rv(noise_priors()[0], "noise_sd", initval=fit.noise_sd)
            correlation = pm.CustomDist(
                "noise_correlation",
                dist=lambda size: MOST_CORRELATION * noise_priors()[1],
                default_transform=pm.distributions.transforms.Interval(0, MOST_CORRELATION),
                initval=fit.correlation,
            )
        poses = pt.concatenate([pt.stack([shifts, rotations], axis=1), translations], axis=1)
        (LinearContour if fixed.latent.linear else NonlinearContour)(
            "outlines", data, mean, modes, warps, poses, noise_sd, correlation,
            observed=data.points, dims=("specimen", "working_point", "xy"),
        )  # fmt: skip
    return model
