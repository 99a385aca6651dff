"""Fixing what the likelihood cannot see: the common pose, and the axes and signs of the scores."""

from dataclasses import replace

import numpy as np

from bayes_contour.arrays import Floats
from bayes_contour.contour.curves import as_complex, as_xy
from bayes_contour.contour.model.density import Fit, Model, apply_basis

AGREEMENT = 0.5  # the resultant length above which the input counts as sharing an orientation


def drawn(model: Model, curves: Floats) -> Floats:
    """(U, points, 2): μ and each column of W as a curve about its own centroid."""
    values = np.moveaxis(apply_basis(model.drawing, curves), -1, 0)
    return values - values.mean(axis=1, keepdims=True)


def in_input_orientation(fit: Fit) -> Fit:
    """Turn the model to the orientation that the outlines share, or else to that of the first."""
    turns = np.exp(1j * fit.rotations)
    angle = -np.angle(turns.mean() if abs(turns.mean()) > AGREEMENT else turns[0])
    curves = as_xy(np.exp(1j * angle) * as_complex(fit.curves.swapaxes(1, 2))).swapaxes(1, 2)
    moves = as_xy(np.exp(1j * angle) * as_complex(fit.translations))
    turned = fit.moved(np.column_stack([np.angle(turns * np.exp(1j * angle)), moves]))
    return replace(turned, curves=np.ascontiguousarray(curves))


def principal_axes(modes: Floats) -> Floats:
    """The rotation of the scores that makes modes, (..., L, points, 2), orthogonal and of falling variance."""
    flat = modes.reshape(*modes.shape[:-2], -1)
    return np.linalg.eigh(flat @ flat.mT)[1][..., ::-1]


def on_principal_axes(model: Model, fit: Fit, scores: Floats) -> Fit:
    """Rotate PCM's W to its principal axes, signed so that the training scores' longer tail is positive."""
    axes = principal_axes(drawn(model, fit.curves)[1:])
    axes = axes * np.where(((scores @ axes) ** 3).sum(axis=0) < 0, -1, 1)
    return replace(fit, curves=np.concatenate([fit.curves[..., :1], fit.curves[..., 1:] @ axes], axis=-1))
