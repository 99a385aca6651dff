"""Choosing PCM's number of modes.

Plain PCA of corresponded points counts too many, because errors of correspondence and pose look like modes. So
each number of modes is judged by the distance across the outlines that it leaves, with points free to slide.
Matching features that move also bends a mode's path, which would show as a small further mode: a horseshoe.
"""

from typing import NamedTuple

import numpy as np
from scipy.cluster import hierarchy

from bayes_contour.arrays import Floats
from bayes_contour.contour.geometry import polygon
from bayes_contour.contour.geometry.domain import OPEN
from bayes_contour.contour.geometry.pose import planes, similarity_moves
from bayes_contour.contour.small_matrices import solve_each

LEAST_SHARE = 0.02  # of the variance across the outlines, that a mode must explain
MOST_MODES = 20
SLIDING = 0.003  # the weight of a residual along the outline, relative to one across it
ABOVE_NOISE = 3  # times what the first principal component of pure noise would explain
BEND_SHARE = 0.1  # a bend explains less than this
BEND_LEFT = 0.4  # and a quadratic leaves less than this of it
GROUPED = 0.13  # scores are in groups if less than this share of their variance is within them
MOST_SPECIMENS = 150
RIDGE = 5e-10
SWEEPS = 8
SETTLED = 0.01  # of the residual


class _Across(NamedTuple):
    scores: Floats  # (N, 1 + modes), a column of ones first
    residuals: Floats  # (N, ·), across each curve


class _SlidingFit:
    """Least squares on N curves, with pose and scale free, in which a residual r costs |r|² - (1 - SLIDING)(t·r)².

    Here t is the tangent. Curves are held as (D, points), so that the long axis is the last.
    """

    def __init__(self, curves: Floats, tangents: Floats) -> None:
        count, n_points, n_axes = curves.shape
        self.curves = np.ascontiguousarray(curves.mT)
        self.tangents = np.ascontiguousarray(tangents.mT)
        self.normals = planes(n_axes) @ self.tangents[:, None]  # (N, R, D, points); their projector is I - tt'
        self.metrics = np.eye(n_axes)[..., None] - (1 - SLIDING) * self.tangents[:, None] * self.tangents[:, :, None]
        self.moves = similarity_moves(curves).mT.reshape(count, -1, n_axes * n_points)
        self.weighted_moves = self._weighted(self.moves)
        self.move_grams = self.weighted_moves @ self.moves.mT

    def _weighted(self, vectors: Floats) -> Floats:
        """(N, C, D points), each times its curve's metric."""
        shaped = vectors.reshape(*vectors.shape[:2], *self.curves.shape[1:])
        return np.einsum("nabp,ncbp->ncap", self.metrics, shaped).reshape(vectors.shape)

    def _shapes(self, curves: Floats, scores: Floats) -> Floats:
        """(scores, D points): each point's regression on the scores."""
        count, n_axes, n_points = self.curves.shape
        width = scores.shape[1]
        products = (scores[:, :, None] * scores[:, None]).reshape(count, -1)
        grams = (self.metrics.reshape(count, -1).T @ products).reshape(n_axes, n_axes, n_points, width, width)
        grams = grams.transpose(2, 3, 0, 4, 1).reshape(n_points, width * n_axes, -1)
        targets = (scores.T @ self._weighted(curves[:, None])[:, 0]).reshape(-1, n_points).T
        return solve_each(np.ascontiguousarray(grams), targets.copy(), RIDGE).T.reshape(width, -1)

    def _scores_and_poses(self, modes: Floats, target: Floats) -> Floats:
        count, n_axes, n_points = self.curves.shape
        width = len(modes)
        by_axis = modes.reshape(width, n_axes, n_points)
        pairs = (by_axis[:, None, :, None] * by_axis[:, None]).reshape(width**2, self.metrics[0].size)
        grams = np.empty((count, *[width + self.moves.shape[1]] * 2))  # only the upper half is read
        grams[:, :width, :width] = (self.metrics.reshape(count, -1) @ pairs.T).reshape(count, width, width)
        grams[:, :width, width:] = modes @ self.weighted_moves.mT
        grams[:, width:, width:] = self.move_grams
        pulls = self._weighted(target[:, None])[:, 0] @ modes.T, np.matvec(self.weighted_moves, target)
        return solve_each(grams, np.hstack(pulls), RIDGE)

    def fit(self, scores: Floats) -> _Across:
        """Alternate the shapes with the scores and poses."""
        count, width = scores.shape
        curves = moved = self.curves.reshape(count, -1)
        scores = scores.copy()
        left = np.inf
        for _ in range(SWEEPS):
            shapes = self._shapes(moved, scores)
            target = curves - shapes[0]
            solution = self._scores_and_poses(shapes[1:], target)
            scores[:, 1:], poses = np.split(solution, [width - 1], axis=1)
            residuals = target - scores[:, 1:] @ shapes[1:] - (poses[:, None] @ self.moves)[:, 0]
            residuals = residuals.reshape(self.curves.shape)
            across = np.einsum("nrap,nap->nrp", self.normals, residuals).reshape(count, -1)
            moved = curves - ((poses - poses.mean(axis=0))[:, None] @ self.moves)[:, 0]
            before = left
            left = (across**2).sum()
            if abs(before - left) < SETTLED * left:
                break
        return _Across(scores, across)


def _is_bend(scores: Floats) -> bool:
    """Whether the last score is mostly a quadratic function of the others, of which the first is all ones.

    Any function is quadratic on a few tight groups, so there the answer is no.
    """
    first, second = np.triu_indices(scores.shape[1] - 1)
    if len(first) > len(scores) / 2:
        return False
    quadratic, linear = (
        np.var(scores[:, -1] - terms @ np.linalg.lstsq(terms, scores[:, -1])[0], ddof=terms.shape[1])
        for terms in (scores[:, first] * scores[:, second], scores[:, :-1])
    )
    white = np.linalg.qr(scores)[0][:, 1:]
    merged = hierarchy.ward(white)[:, 2] ** 2  # twice the sum of squares that each merger adds
    within = merged[: 1 - min(len(first), 6)].sum() / merged.sum()
    return bool(quadratic < BEND_LEFT * linear and within > GROUPED)


def count_modes(parts: Floats, noise_variance: float) -> int:
    """Add modes to aligned (N, parts, points, D) curves, while each explains `LEAST_SHARE` and more than noise would.

    `noise_variance` is that of the tracing's independent noise at one of these points.
    """
    ranked = polygon.lengths(parts - parts.mean(axis=0)).sum(axis=(1, 2)).argsort()
    parts = parts[ranked[np.linspace(0, len(parts) - 1, min(len(parts), MOST_SPECIMENS)).astype(int)]]
    count, _, _, n_axes = parts.shape
    curves = parts.reshape(count, -1, n_axes)
    sliding = _SlidingFit(curves, polygon.tangents(parts, OPEN).reshape(curves.shape))
    by_chance = noise_variance * np.sqrt([count, (n_axes - 1) * curves.shape[1]]).sum() ** 2  # Marchenko and Pastur

    fitted = sliding.fit(np.ones((count, 1)))
    total = (fitted.residuals**2).sum()
    found = 1
    for number in range(1, 1 + min(MOST_MODES, count // 2)):
        left = (fitted.residuals**2).sum()
        first = np.linalg.eigh(fitted.residuals @ fitted.residuals.T)[1][:, -1]
        fitted = sliding.fit(np.column_stack([fitted.scores, first * np.sqrt(count)]))
        gain = left - (fitted.residuals**2).sum()
        if gain < max(LEAST_SHARE * total, ABOVE_NOISE * by_chance):
            break
        if gain > BEND_SHARE * total or not _is_bend(fitted.scores):
            found = number
    return found
