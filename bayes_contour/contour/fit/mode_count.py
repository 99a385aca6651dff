"""Choosing PCM's number of modes.

Plain PCA of corresponded points counts too many, because errors of correspondence and pose look like modes. So
each number of modes is judged by the distance across the outlines that it leaves, with points free to slide.
Matching features that move also bends a mode's path, which would show as a small further mode: a horseshoe.
"""

import numpy as np
from scipy.cluster import hierarchy

from bayes_contour.arrays import Floats, Points

LEAST_SHARE = 0.02  # of the variance across the outlines, that a mode must explain
MOST_MODES = 20
SLIDING = 0.003  # the weight of a residual along the outline, relative to one across it
ABOVE_NOISE = 3  # times what the first principal component of pure noise would explain
BEND_SHARE, BEND_LEFT = 0.1, 0.4  # a bend explains less than the first, and a quadratic leaves the second of it
GROUPED = 0.13  # scores are in groups if less than this share of their variance is within them
MOST_OUTLINES = 150
SWEEPS = 8


def _weighted_solve(columns: Points, target: Points) -> tuple[Floats, Points]:
    """Real least squares for each leading index, in frames whose real axis runs along the outline."""
    design = np.concatenate([np.sqrt(SLIDING) * columns.real, columns.imag], axis=1)
    wanted = np.concatenate([np.sqrt(SLIDING) * target.real, target.imag], axis=1)[..., None]
    gram = design.mT @ design
    solution = np.linalg.solve(gram + 1e-9 * np.eye(gram.shape[-1]), design.mT @ wanted)
    return solution[..., 0], (columns @ solution)[..., 0]


def _fit_across(curves: Points, scores: Floats) -> tuple[Floats, Floats]:
    """Alternating least squares from `scores` (a column of ones first), with pose and scale free.

    Returns the new scores, and the residual across each curve.
    """
    frames = np.exp(-1j * np.angle(np.gradient(curves, axis=1)))
    rigid = np.stack([curves, 1j * curves, np.ones_like(curves), np.full_like(curves, 1j)], axis=-1)
    scores, moved, width = scores.copy(), curves, scores.shape[1]
    for _ in range(SWEEPS):
        by_point = frames.T[..., None] * scores
        solution = _weighted_solve(np.concatenate([by_point, 1j * by_point], axis=-1), (frames * moved).T)[0]
        shapes = solution[:, :width] + 1j * solution[:, width:]
        columns = np.concatenate([np.broadcast_to(shapes[:, 1:], (*curves.shape, width - 1)), rigid], axis=-1)
        target = frames * (curves - shapes[:, 0])
        solution, fitted = _weighted_solve(frames[..., None] * columns, target)
        scores[:, 1:], poses = solution[:, :-4], solution[:, -4:] - solution[:, -4:].mean(axis=0)
        moved = curves - (rigid @ poses[..., None])[..., 0]
    return scores, (target - fitted).imag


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


def count_modes(curves: Points, noise_variance: float) -> int:
    """Add modes to aligned curves, (N, points), while each explains `LEAST_SHARE` and more than noise would.

    `noise_variance` is that of the tracing's independent noise at one of these points.
    """
    ranked = abs(curves - curves.mean(axis=0)).sum(axis=1).argsort()
    curves = curves[ranked[np.linspace(0, len(curves) - 1, min(len(curves), MOST_OUTLINES)).astype(int)]]
    scores, across = _fit_across(curves, np.ones((len(curves), 1)))
    by_chance = noise_variance * np.sqrt(curves.shape).sum() ** 2  # the Marchenko-Pastur edge
    total, found = (across**2).sum(), 1
    for count in range(1, 1 + min(MOST_MODES, len(curves) // 2)):
        left, first = (across**2).sum(), np.linalg.svd(across, full_matrices=False)[0][:, 0]
        scores, across = _fit_across(curves, np.column_stack([scores, first * np.sqrt(len(curves))]))
        gain = left - (across**2).sum()
        after_bend = found < count - 1  # bends come in families, so ask more of what follows one
        least = (2 if after_bend else 1) * LEAST_SHARE * total
        if gain < max(least, ABOVE_NOISE * by_chance):
            break
        if gain > BEND_SHARE * total or not _is_bend(scores):
            found = count
    return found
