"""The compiled mathematics of the contour likelihood, shared by the optimisers and the PyTensor ops.

Shapes: N outlines of at most J points (`counts` says how many each has), M B-spline coefficients a curve, and
U features γ of the scores, of which the first is the constant 1. So `curves`, (M, 2, U), is μ beside W, and
`poses`, (N, 4), holds the shift c, the rotation and the translation. Times are fractions of the whole.
"""

import numpy as np

from bayes_contour.arrays import Floats, Indices
from bayes_contour.compiling import kernel
from bayes_contour.contour.model import filters
from bayes_contour.contour.model.splines import combine, spline, warp, warp_jacobian, warp_pullback


@kernel
def posed(points: Floats, pose: Floats) -> Floats:
    """The points rotated and translated into the model's frame."""
    cos, sin, out = np.cos(pose[1]), np.sin(pose[1]), np.empty_like(points)
    for j in range(len(points)):
        out[j, 0] = cos * points[j, 0] - sin * points[j, 1] + pose[2]
        out[j, 1] = sin * points[j, 0] + cos * points[j, 1] + pose[3]
    return out


@kernel
def residual_rows(moved: Floats, index: Indices, value: Floats, curves: Floats) -> Floats:
    """(J, 2 U): each curve at the warped times, with the data taken from the first. Times γ, the residual."""
    features = curves.shape[2]
    rows = combine(index, value, curves.reshape(len(curves), 2 * features))
    for j in range(len(moved)):
        rows[j, 0] -= moved[j, 0]
        rows[j, features] -= moved[j, 1]
    return rows


@kernel
def residual_pullback(
    moved: Floats, pose: Floats, basis: tuple, curves: Floats, pull: Floats, d_curves: Floats, d_pose: Floats
) -> Floats:
    """From `pull`, minus the gradient of `residual_rows`, add to `d_curves` and `d_pose`, and return the times'."""
    index, value, slope = basis
    width, features = pull.shape[1], pull.shape[1] // 2
    table, d_table = curves.reshape(len(curves), width), d_curves.reshape(len(curves), width)
    d_warped, tangents = np.empty(len(moved)), combine(index, slope, table)
    for j in range(len(moved)):
        p, q, r, s = index[j, 0], index[j, 1], index[j, 2], index[j, 3]
        a, b, c, d, along = value[j, 0], value[j, 1], value[j, 2], value[j, 3], 0.0
        for k in range(width):
            own = pull[j, k]
            d_table[p, k] -= a * own
            d_table[q, k] -= b * own
            d_table[r, k] -= c * own
            d_table[s, k] -= d * own
            along += tangents[j, k] * own
        d_warped[j] = -along
        d_pose[1] += pull[j, features] * (moved[j, 0] - pose[2]) - pull[j, 0] * (moved[j, 1] - pose[3])
        d_pose[2] += pull[j, 0]
        d_pose[3] += pull[j, features]
    return d_warped


@kernel
def gaussian_scores(gram: Floats, moments: Floats) -> float:
    """Integrate exp(-γ' gram γ / 2) over z ~ N(0, I), for γ = (1, z): equations 13 to 15, and E[γγ'] by 6."""
    size = len(gram)
    work, log_det = gram.copy(), 0.0
    for u in range(1, size):
        work[u, u] += 1
    for p in range(1, size):  # sweeping leaves -M⁻¹, beside it M⁻¹ times the first column, and the residual
        pivot = work[p, p]
        log_det += np.log(pivot)
        for u in range(size):
            for v in range(size):
                if u != p and v != p:
                    work[u, v] -= work[u, p] * work[p, v] / pivot
        for u in range(size):
            work[u, p] = work[p, u] = work[u, p] / pivot
        work[p, p] = -1 / pivot
    moments[0, 0] = 1
    for u in range(1, size):
        moments[0, u] = moments[u, 0] = -work[0, u]
        for v in range(1, size):
            moments[u, v] = work[0, u] * work[0, v] - work[u, v]
    return -(work[0, 0] + log_det) / 2


@kernel
def grid_weights(gram: Floats, grid: Floats) -> tuple:
    """The responsibilities of Table 2, for `grid` holding γ(z) at each node, and the log of the mean density."""
    product, weights, top, total = np.dot(grid, gram), np.empty(len(grid)), -np.inf, 0.0
    for g in range(len(grid)):
        square = 0.0
        for u in range(len(gram)):
            square += product[g, u] * grid[g, u]
        weights[g] = -square / 2
        top = max(top, weights[g])
    for g in range(len(grid)):
        weights[g] = 0.0 if weights[g] < top - 30 else np.exp(weights[g] - top)
        total += weights[g]
    for g in range(len(grid)):
        weights[g] /= total
    return weights, top + np.log(total / len(grid))


@kernel
def grid_scores(gram: Floats, grid: Floats, moments: Floats) -> float:
    """As `gaussian_scores`, for the grid prior of equation 22."""
    weights, log_mean = grid_weights(gram, grid)
    held, count = np.empty(grid.shape), 0
    for g in range(len(grid)):
        if weights[g] > 0:
            root = np.sqrt(weights[g])
            for u in range(len(gram)):
                held[count, u] = root * grid[g, u]
            count += 1
    np.dot(held[:count].T, held[:count], moments)
    return log_mean


@kernel
def likelihood(
    points: Floats, times: Floats, gaps: Floats, counts: Indices, looseness: Floats, closed: bool, curves: Floats,
    warps: Floats, poses: Floats, noise: Floats, grid: Floats, frozen: Floats,
) -> tuple:  # fmt: skip
    """Each outline's log-likelihood with its scores integrated out, and the gradient of that.

    An empty `grid` means PCM (equation 13), and otherwise NPCM (equations 20 and 22). Unless `frozen` is empty,
    it replaces the E-step's E[γγ'], and the value is the expected complete log-likelihood that a CM step raises.

    Returns the value; its gradients by `curves`, `warps` and `poses`; E[γγ']; and the
    Gram matrices A for which the squared white residual is γ'Aγ. All have the outline as first axis.
    """
    total, features = len(points), curves.shape[2]
    value = np.empty(total)
    d_curves = np.zeros((total, len(curves), 2, features))
    d_warps, d_poses = np.zeros(warps.shape), np.zeros(poses.shape)
    moments, grams = np.zeros((total, features, features)), np.empty((total, features, features))
    for n in range(total):
        count = counts[n]
        own = times[n, :count]
        warped, speed = warp(own, warps[n], poses[n, 0], closed)
        basis = spline(warped, len(curves), closed)
        steps, value[n] = filters.make(gaps[n, :count], noise, looseness[n], closed)
        moved = posed(points[n, :count], poses[n])
        white = filters.whiten(residual_rows(moved, basis[0], basis[1], curves), steps)
        stacked = white.reshape(2 * count, features)
        np.dot(stacked.T, stacked, grams[n])
        if len(frozen):
            for u in range(features):
                for v in range(features):
                    moments[n, u, v] = frozen[n, u, v]
                    value[n] -= frozen[n, u, v] * grams[n, u, v] / 2
        elif len(grid):
            value[n] += grid_scores(grams[n], grid, moments[n])
        else:
            value[n] += gaussian_scores(grams[n], moments[n])
        pull = filters.whiten_transposed(np.dot(stacked, moments[n]).reshape(count, 2 * features), steps)
        d_warped = residual_pullback(moved, poses[n], basis, curves, pull, d_curves[n], d_poses[n])
        d_poses[n, 0] = warp_pullback(own, warped, speed, d_warped, closed, d_warps[n])
    return value, d_curves, d_warps, d_poses, moments, grams


@kernel
def linearise(
    points: Floats, times: Floats, gaps: Floats, counts: Indices, looseness: Floats, closed: bool, curves: Floats,
    warps: Floats, poses: Floats, noise: Floats, means: Floats, curve_table: Floats,
    warp_table: Floats,
) -> tuple:  # fmt: skip
    """The white residual's derivatives, from which every Gauss-Newton and CM step is made.

    Returns the white design Ω, (N, J, K), and (N, J, 2, U + Q + 4): the residual's derivatives by γ, which give
    the residual itself, then by the warp's coefficients and the pose, at γ = `means`.
    """
    features, size = curves.shape[2], warp_table.shape[1]
    width = features + size + 4
    designs = np.zeros((len(points), points.shape[1], curve_table.shape[1]))
    columns = np.zeros((len(points), points.shape[1], 2 * width))
    for n in range(len(points)):
        count = counts[n]
        own = times[n, :count]
        warped, speed = warp(own, warps[n], poses[n, 0], closed)
        index, value, slope = spline(warped, len(curves), closed)
        moved = posed(points[n, :count], poses[n])
        rows = residual_rows(moved, index, value, curves)
        slopes = combine(index, slope, curves.reshape(len(curves), 2 * features))
        area = warp_jacobian(own, warped, speed, warp_table, closed)
        raw = np.zeros((count, 2 * width))
        for j in range(count):
            for axis in range(2):
                first, tangent = axis * width, 0.0
                for u in range(features):
                    raw[j, first + u] = rows[j, axis * features + u]
                    tangent += slopes[j, axis * features + u] * means[n, u]
                for q in range(size):
                    raw[j, first + features + q] = tangent * area[j, q]
                first += features + size
                raw[j, first] = tangent if closed else 0.0
                raw[j, first + 1] = moved[j, 1] - poses[n, 3] if axis == 0 else poses[n, 2] - moved[j, 0]
                raw[j, first + 2 + axis] = -1.0
        steps = filters.make(gaps[n, :count], noise, looseness[n], closed)[0]
        white, omega = filters.whiten(raw, steps), filters.whiten(combine(index, value, curve_table), steps)
        for j in range(count):
            for c in range(2 * width):
                columns[n, j, c] = white[j, c]
            for k in range(omega.shape[1]):
                designs[n, j, k] = omega[j, k]
    return designs, columns.reshape(len(points), points.shape[1], 2, width)
