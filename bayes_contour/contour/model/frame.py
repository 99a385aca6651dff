"""Fixing what the likelihood cannot see: the common pose, and the axes and signs of the scores."""

from dataclasses import replace

import numpy as np

from bayes_contour.arrays import Flags, Floats
from bayes_contour.contour.geometry.procrustes import nearest_rotation
from bayes_contour.contour.model.observed import Observed
from bayes_contour.contour.model.structure import Fit, Model, apply_basis

AGREEMENT = 0.5  # the resultant length above which the input counts as sharing an orientation


def drawn(model: Model, curves: Floats) -> Floats:
    """(U, points, D): μ and each column of W at the reported points of all the parts, about each frame's centroid."""
    values = np.moveaxis(apply_basis(model.drawing, curves), -1, 0)
    for frame in range(model.n_frames):
        rows = model.over_frame(model.point_rows, frame)
        values[:, rows] -= np.average(values[:, rows], axis=1, weights=model.point_weights[rows], keepdims=True)
    return values


def in_input_orientation(model: Model, observed: Observed, fit: Fit) -> Fit:
    """Turn each frame to the orientation that the specimens share, or else to that of the first."""
    curves = fit.curves.copy()
    for frame, having in enumerate(frames_present(model, observed).T):
        pose = fit.pose(frame)
        mean = pose.rotation[having].mean(axis=0)
        usual = nearest_rotation(mean)
        resultant = np.trace(usual.T @ mean) / len(mean)
        back = (usual if resultant > AGREEMENT else pose.rotation[having][0]).T
        rows = model.over_frame(model.rows, frame)
        curves[rows] = back @ curves[rows]
        fit = fit.with_pose(frame, pose.turned(back))
    return replace(fit, curves=curves)


def frames_present(model: Model, observed: Observed) -> Flags:
    """(N, frames): whether each specimen has any point in each."""
    counts = np.array([working.counts for working in observed.parts])
    return np.column_stack([counts[model.parts_in(frame)].any(axis=0) for frame in range(model.n_frames)])


def on_principal_axes(model: Model, fit: Fit, scores: Floats) -> Fit:
    """Rotate PCM's W to its principal axes, signed so that the training scores' longer tail is positive."""
    modes = drawn(model, fit.curves)[1:] * np.sqrt(model.point_weights)[:, None]
    flat = modes.reshape(len(modes), -1)
    axes = np.linalg.eigh(flat @ flat.T)[1][:, ::-1]
    axes = axes * np.where(((scores @ axes) ** 3).sum(axis=0) < 0, -1, 1)
    return replace(fit, curves=np.concatenate([fit.curves[..., :1], fit.curves[..., 1:] @ axes], axis=-1))
