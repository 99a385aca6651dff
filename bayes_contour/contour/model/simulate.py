"""Outlines drawn from the model, as its working points."""

import numpy as np

from bayes_contour.arrays import Floats
from bayes_contour.contour.curves import as_complex, as_xy
from bayes_contour.contour.model import kernels
from bayes_contour.contour.model.density import Observed


def noise(gaps: Floats, noise_sd: float, correlation: float, closed: bool, normals: Floats) -> Floats:
    """Undo `kernels.whiten` on (J, ...) independent standard normals."""
    scale, lagged, _ = kernels.whitening(gaps, float(noise_sd), float(correlation), closed)
    residuals, previous = np.empty_like(normals), 0.0
    for j in range(len(gaps)):
        residuals[j] = previous = normals[j] / scale[j] + lagged[j] * previous
    carried = lagged.cumprod()  # of the last residual, which comes before the first on a ring
    return residuals + np.multiply.outer(carried, residuals[-1] / (1 - carried[-1]))


def draw_points(
    observed: Observed,
    closed: bool,
    curves: Floats,
    warps: Floats,
    poses: Floats,
    noise_parameters: tuple[float, float],
    rng: np.random.Generator,
) -> Floats:
    """(N, J, 2) points at the observed times, from each outline's B-spline curve, (N, M, 2), and warp."""
    warped = kernels.warped_times(observed.times, observed.counts, closed, warps, poses)
    points = np.zeros(observed.points.shape)
    for n, count in enumerate(observed.counts):
        curve = kernels.design(warped[n, :count], np.ascontiguousarray(curves[n]), closed)[0]
        moved = curve + observed.looseness[n] * noise(
            observed.gaps[n, :count], *noise_parameters, closed, rng.normal(size=curve.shape)
        )
        points[n, :count] = as_xy(as_complex(moved - poses[n, 2:]) * np.exp(-1j * poses[n, 1]))
    return points
