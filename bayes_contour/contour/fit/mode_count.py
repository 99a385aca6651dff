"""Choosing PCM's number of modes.

Plain PCA of corresponded points counts too many, because errors of correspondence and pose look like modes. So
each number of modes is judged by the distance across the outlines that it leaves, with points free to slide.
Matching features that move also bends a mode's path, which would show as a small further mode: a horseshoe.
"""

import numpy as np
from scipy.cluster import hierarchy

from bayes_contour.arrays import Floats, Points
from bayes_contour.contour.curves import phase
from bayes_contour.contour.fit.small_systems import solve_each

LEAST_SHARE = 0.02  # of the variance across the outlines, that a mode must explain
MOST_MODES = 20
SLIDING = 0.003  # the weight of a residual along the outline, relative to one across it
ABOVE_NOISE = 3  # times what the first principal component of pure noise would explain
BEND_SHARE, BEND_LEFT = 0.1, 0.4  # a bend explains less than the first, and a quadratic leaves the second of it
GROUPED = 0.13  # scores are in groups if less than this share of their variance is within them
MOST_OUTLINES = 150
RIDGE = 1e-9
SWEEPS, SETTLED = 8, 0.01  # the second is a share of the residual


def _shapes(curves: Points, scores: Floats, slants: Points) -> Points:
    """(points, scores): each point's regression on the scores, under the weights of `_fit_across`."""
    count, width = scores.shape
    products = (scores[:, :, None] * scores[:, None]).reshape(count, -1)
    real, imag = (slants.view(float).T @ products).reshape(-1, 2, width, width).swapaxes(0, 1)
    grams, plain = np.empty((len(real), 2 * width, 2 * width)), scores.T @ scores
    grams[:, :width, :width], grams[:, width:, width:] = plain + real, plain - real
    grams[:, :width, width:] = grams[:, width:, :width] = imag
    pull = (curves + slants * curves.conj()).view(float).T @ scores
    solution = solve_each(grams, pull.reshape(len(grams), -1), RIDGE)
    return solution[:, :width] + 1j * solution[:, width:]


def _fit_across(curves: Points, scores: Floats) -> tuple[Floats, Floats]:
    """Alternating least squares from `scores` (a column of ones first), with pose and scale free.

    A residual r costs |r|² + Re(r̄² slant), which leaves little of its part along the curve. Returns the new scores,
    and the residual across each curve.
    """
    tangents = phase(np.gradient(curves, axis=1))
    slants, width = tangents**2 * (SLIDING - 1) / (SLIDING + 1), scores.shape[1]
    columns = np.empty((len(curves), width + 3, curves.shape[1]), complex)
    columns[:, -4], columns[:, -3], columns[:, -2], columns[:, -1] = curves, 1j * curves, 1, 1j
    scores, moved, left = scores.copy(), curves, np.inf
    for _ in range(SWEEPS):
        shapes = _shapes(moved, scores, slants)
        columns[:, :-4], target = shapes.T[1:], curves - shapes[:, 0]
        plain, weighted = columns.view(float), (columns + slants[:, None] * columns.conj()).view(float)
        solution = solve_each(weighted @ plain.mT, (weighted @ target.view(float)[..., None])[..., 0], RIDGE)
        across = ((target - (solution[:, None] @ plain)[:, 0].view(complex)) * tangents.conj()).imag
        scores[:, 1:], poses = solution[:, :-4], solution[:, -4:] - solution[:, -4:].mean(axis=0)
        moved = curves - (poses[:, None] @ plain[:, -4:])[:, 0].view(complex)
        if abs(left - (left := (across**2).sum())) < SETTLED * left:
            break
    return scores, across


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
    chosen = ranked[np.linspace(0, len(curves) - 1, min(len(curves), MOST_OUTLINES)).astype(int)]
    curves = np.ascontiguousarray(curves[chosen])
    scores, across = _fit_across(curves, np.ones((len(curves), 1)))
    by_chance = noise_variance * np.sqrt(curves.shape).sum() ** 2  # the Marchenko-Pastur edge
    total, found = (across**2).sum(), 1
    for count in range(1, 1 + min(MOST_MODES, len(curves) // 2)):
        left, first = (across**2).sum(), np.linalg.eigh(across @ across.T)[1][:, -1]
        scores, across = _fit_across(curves, np.column_stack([scores, first * np.sqrt(len(curves))]))
        gain = left - (across**2).sum()
        if gain < max(LEAST_SHARE * total, ABOVE_NOISE * by_chance):
            break
        if gain > BEND_SHARE * total or not _is_bend(scores):
            found = count
    return found
