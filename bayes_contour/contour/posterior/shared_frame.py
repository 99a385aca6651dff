"""The point fit's mean, on which other means are laid in a way that their own times, pose and size do not affect."""

from collections.abc import Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy import linalg

from bayes_contour.arrays import Floats, Indices
from bayes_contour.contour.geometry.domain import DRAWN_POINTS
from bayes_contour.contour.geometry.polygon import arc_fractions
from bayes_contour.contour.geometry.pose import n_angles, planes, similarity_moves
from bayes_contour.contour.geometry.procrustes import nearest_rotation
from bayes_contour.contour.model.structure import Model, Part

DENSE = 4  # points in the polygon that measures arc length, for each that is reported
STATIONS = np.arange(0, DRAWN_POINTS, 5)  # the points of a mean curve whose correspondences are kept
SLIDE = 0.002  # of a curve's length, for the slope of its points by its start


class Laid(NamedTuple):
    """Each has a first axis for the draws."""

    times: list[Floats]  # each part's own, at the reported points
    points: Floats  # (P, D), there, after a Procrustes match with scale
    linear_maps: Floats  # (frames, D, D): each frame's rotation in that match, times the scale


def dense_times(part: Part) -> Floats:
    """Even times, among which every DENSE-th is a reported one. Free landmarks have only their own."""
    if not part.is_curve:
        return part.times
    return part.domain.even(DENSE * DRAWN_POINTS - (DENSE - 1) * (not part.domain.closed))


def stations(model: Model, landmarks: bool = False) -> Indices:
    """Those of all the curves, among the reported points; and with `landmarks`, every free landmark."""
    pairs = zip(model.parts, model.point_rows, strict=True)
    each = (
        rows.start + STATIONS if part.is_curve else np.r_[rows] for part, rows in pairs if part.is_curve or landmarks
    )
    return np.concatenate(list(each))


class SharedFrame:
    """`curves` are each part's at its `dense_times`."""

    def __init__(self, model: Model, curves: Sequence[Floats]) -> None:
        self.model = model
        self.curves = curves
        self.times = [dense_times(part) for part in model.parts]
        self.frames = [model.over_frame(model.point_rows, frame) for frame in range(model.n_frames)]
        pairs = list(zip(model.parts, curves, strict=True))
        self.target = self.centred(np.vstack([curve[:: DENSE if part.is_curve else 1] for part, curve in pairs]))
        arcs = {k: arc[0] for k, arc in self._arcs([curve[None] for curve in curves]).items()}
        self._fractions = {k: arc[::DENSE] for k, arc in arcs.items()}

        slides = np.zeros((len(pairs), *self.target.shape))
        for k, arc in arcs.items():
            if (domain := model.parts[k].domain).closed:
                ahead, behind = domain.interpolate(self._fractions[k] + [[SLIDE], [-SLIDE]], arc, curves[k])
                slides[k, model.point_rows[k]] = (ahead - behind) / (2 * SLIDE)
        for rows in self.frames:
            own = slides[:, rows].reshape(len(slides), -1)
            moves = similarity_moves(self.target[rows]).reshape(-1, own.shape[1])
            slides[:, rows] = (own - own @ np.linalg.pinv(moves) @ moves).reshape(slides[:, rows].shape)
        flat = slides.reshape(len(slides), -1)
        self._slides = np.linalg.solve(flat @ flat.T + np.eye(len(flat)), flat)  # a circle has no best start

    def _arcs(self, curves: Sequence[Floats]) -> dict[int, Floats]:
        domains = {k: part.domain for k, part in enumerate(self.model.parts) if part.is_curve}
        return {k: np.array([arc_fractions(one, domain) for one in curves[k]]) for k, domain in domains.items()}

    def centred(self, points: Floats) -> Floats:
        """(..., P, D), about each frame's centroid."""
        found = np.empty(points.shape)
        for rows in self.frames:
            weights = self.model.point_weights[rows]
            found[..., rows, :] = points[..., rows, :] - (weights @ points[..., rows, :])[..., None, :] / weights.sum()
        return found

    def mapped(self, points: Floats, linear_maps: Floats) -> Floats:
        """(..., P, D) by (..., frames, D, D)."""
        each = enumerate(self.frames)
        return np.concatenate([points[..., rows, :] @ linear_maps[..., k, :, :].mT for k, rows in each], axis=-2)

    def displacements(self, modes: Floats, laid: Laid) -> Floats:
        """(draws, L, P, D), from (draws, P, D, L) at the laid times, less what would only move or turn a frame."""
        moved = self.mapped(self.centred(np.moveaxis(modes, -1, 1).copy()), laid.linear_maps[:, None])
        flat = moved.reshape(-1, self.target.size)
        turns, duals = self._turns
        return (flat - flat @ duals @ turns).reshape(moved.shape)

    @cached_property
    def _turns(self) -> tuple[Floats, Floats]:
        """Each frame's small rotations as rows, and the columns that find them by weighted least squares."""
        n_axes = self.model.n_axes
        turns = linalg.block_diag(
            *(
                np.einsum("rab,pb->rpa", planes(n_axes), self.target[rows]).reshape(n_angles(n_axes), -1)
                for rows in self.frames
            )
        )
        roots = np.repeat(np.sqrt(self.model.point_weights), n_axes)
        return turns, roots[:, None] * np.linalg.pinv(turns * roots)

    def lay(self, curves: Sequence[Floats]) -> Laid:
        """Match each part's (draws, points, D) by fraction of arc length, from the start that fits best."""
        parts = self.model.parts
        count = len(curves[0])
        weights = self.model.point_weights[:, None]
        arcs = self._arcs(curves)
        starts = np.zeros((count, len(parts)))
        for _ in range(3 if self._slides.any() else 1):
            fractions = {k: own + starts[:, [k]] for k, own in self._fractions.items()}
            matched = {k: parts[k].domain.interpolate(fractions[k], arcs[k], curves[k]) for k in arcs}
            points = self.centred(np.hstack([matched.get(k, curve) for k, curve in enumerate(curves)]))
            weighed = weights * points
            products = np.stack([self.target[rows].T @ weighed[:, rows] for rows in self.frames], axis=1)
            rotations = nearest_rotation(products)
            scales = (rotations * products).sum(axis=(1, 2, 3)) / np.einsum("npa,npa->n", weighed, points)
            linear_maps = rotations * scales[:, None, None, None]
            points = self.mapped(points, linear_maps)
            starts += (self.target - points).reshape(count, -1) @ self._slides.T
        times = {k: parts[k].domain.retime(fractions[k], arcs[k], self.times[k]) for k in arcs}
        return Laid(
            [times.get(k, np.tile(part.times, (count, 1))) for k, part in enumerate(parts)], points, linear_maps
        )
