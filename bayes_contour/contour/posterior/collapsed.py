"""The contour likelihood given the features γ, with the curves μ and W integrated out exactly, for AR(1) residuals.

Given features, warps and poses, the K B-spline coefficients of the U curves are linear and Gaussian. For x and y
alike their precision is the sum over outlines of Ω'Ω ⊗ γγ' (Ω whitened), plus the prior's P ⊗ diag(λ), which is
handled as one more outline. A matrix over splines is held as `matrix[k, d]`, its entry (k, k + d), going round
if the outline is closed.
"""

import numpy as np

from bayes_contour.arrays import Floats, Indices
from bayes_contour.compiling import kernel
from bayes_contour.contour.model import filters
from bayes_contour.contour.model.filters import LAG
from bayes_contour.contour.model.kernels import posed, residual_pullback, residual_rows
from bayes_contour.contour.model.splines import spline, warp, warp_pullback
from bayes_contour.contour.posterior import banded


def penalty_band(penalty: Floats, closed: bool) -> Floats:
    """The B-splines' `bases.roughness`, which has three diagonals on a side, in this module's layout."""
    rows = np.arange(len(penalty))[:, None]
    columns = rows + np.arange(3)
    return penalty[rows, columns % len(penalty)] * (closed | (columns < len(penalty)))


@kernel
def _noise_pullback(gaps: Floats, lagged: Floats, noise: Floats, closed: bool, d_rows: Floats, d_noise: Floats) -> None:
    """Add to the gradient of the sd and the correlation, from that of log(scale) and `lagged` in `d_rows`."""
    ring = noise[1] ** (1 / LAG) if closed else 0.0
    d_common, d_rate = 0.0, -2 * ring / (1 - ring)
    for j in range(len(gaps)):
        d_scale = d_rows[j, 0] + 2
        d_common += d_scale
        d_rate += (d_rows[j, 1] + d_scale * lagged[j] / (1 - lagged[j] ** 2)) * lagged[j] * gaps[j]
    d_rate += d_common * ring / (1 - ring**2)
    d_noise[0] -= d_common / noise[0]
    d_noise[1] += d_rate / (LAG * noise[1]) if noise[1] > 0 else 0.0


@kernel
def _jump(index: Indices, j: int, size: int, closed: bool) -> int:
    """How many splines further on point j is than the point before."""
    jump = int(np.int64(index[j, 0])) - int(np.int64(index[j - 1, 0]))
    return jump + size * (jump < 0) if closed else max(jump, 0) * (j > 0)


@kernel
def _white_row(value: Floats, j: int, jump: int, scale: float, lagged: float, row: Floats) -> None:
    """Row j of the whitened Ω, from the first spline of the point before."""
    for a in range(4 + jump):
        row[a] = 0
    for a in range(4):
        row[a] -= scale * lagged * value[j - 1, a]
        row[a + jump] += scale * value[j, a]


@kernel
def _places(size: int, closed: bool) -> Indices:
    """Where each spline comes in the band. A ring is folded flat, so that its ends are neighbours too."""
    places = np.arange(size)
    for k in range(size * closed):
        places[k] = 2 * k if 2 * k < size else 2 * (size - k) - 1
    return places


@kernel
def _exchange(blocks: Floats, used: Floats, places: Indices, band: Floats, gather: bool) -> None:
    """Add the (K, D, U, U) blocks that are `used` into the band, or `gather` them from it."""
    features = blocks.shape[2]
    for k in range(len(blocks)):
        for d in range(blocks.shape[1]):
            if used[k, d] == 0:
                continue
            for u in range(features):
                for v in range(features):
                    i, j = places[k] * features + u, places[(k + d) % len(places)] * features + v
                    if gather:
                        blocks[k, d, u, v] = band[min(i, j), abs(i - j)]
                    elif d > 0 or i <= j:
                        band[min(i, j), abs(i - j)] += blocks[k, d, u, v] * (2 if d > 0 and i == j else 1)


@kernel
def _normal_equations(
    points: Floats, counts: Indices, closed: bool, bases: list, poses: Floats,
    noises: list, penalty: Floats,
) -> tuple:  # fmt: skip
    """Each outline's Ω'Ω, (N + 1, K, D), with the prior's last; Ω'x, (N, 2, K); and which entries are used."""
    total, size, width = len(points), len(penalty), 4
    for n in range(total):
        for j in range(counts[n]):
            width = max(width, 4 + _jump(bases[n][0], j, size, closed))
    grams, sums = np.zeros((total + 1, size, width)), np.zeros((total, 2, size))
    used, row = np.zeros((size, width)), np.empty(width)
    for n in range(total):
        index, value, _ = bases[n]
        scale, lagged = noises[n][0][:, filters.SCALE], noises[n][0][:, 0]
        white = filters.whiten(posed(points[n, : counts[n]], poses[n]), noises[n][0])
        for j in range(counts[n]):
            jump = _jump(index, j, size, closed)
            _white_row(value, j, jump, scale[j], lagged[j], row)
            k = (int(np.int64(index[j, 0])) - jump) % size
            for a in range(4 + jump):
                sums[n, 0, k] += row[a] * white[j, 0]
                sums[n, 1, k] += row[a] * white[j, 1]
                for d in range(4 + jump - a):
                    grams[n, k, d] += row[a] * row[a + d]
                    used[k, d] = 1
                k = k + 1 if k + 1 < size else 0
    for k in range(size):
        for d in range(3 if closed else min(3, size - k)):
            grams[total, k, d], used[k, d] = penalty[k, d], 1
    return grams, sums, used


@kernel
def _spread_pullback(
    covariance: Floats, basis: tuple, steps: Floats, closed: bool, d_warped: Floats, d_rows: Floats
) -> None:
    """Add the gradient of -trace(covariance Ω'Ω): what the uncertainty of an outline's curve costs."""
    (index, value, slope), scale, lagged, size = basis, steps[:, filters.SCALE], steps[:, 0], len(covariance)
    row, pull = np.empty(covariance.shape[1]), np.empty(covariance.shape[1])
    for j in range(len(index)):
        jump = _jump(index, j, size, closed)
        _white_row(value, j, jump, scale[j], lagged[j], row)
        for a in range(4 + jump):
            pull[a] = 0
        k = (int(np.int64(index[j, 0])) - jump) % size
        for a in range(4 + jump):
            pull[a] -= 2 * covariance[k, 0] * row[a]
            for d in range(1, 4 + jump - a):
                pull[a] -= 2 * covariance[k, d] * row[a + d]
                pull[a + d] -= 2 * covariance[k, d] * row[a]
            d_rows[j, 0] += pull[a] * row[a]
            k = k + 1 if k + 1 < size else 0
        for a in range(4):
            d_warped[j] += scale[j] * slope[j, a] * pull[a + jump]
            d_warped[j - 1] -= scale[j] * lagged[j] * slope[j - 1, a] * pull[a]
            d_rows[j, 1] -= scale[j] * value[j - 1, a] * pull[a]


@kernel
def _conditional(
    grams: Floats,
    sums: Floats,
    used: Floats,
    closed: bool,
    features: Floats,
    products: Floats,
) -> tuple:
    """The curves' mean, (K, 2, U); the log determinant of their precision; and its factors."""
    (size, width), count = used.shape, features.shape[1]
    places, last = _places(size, closed), np.arange(size)
    for k in range(size):
        for d in range(width):
            here, there = places[k], places[(k + d) % size]
            if used[k, d]:
                last[min(here, there)] = max(last[min(here, there)], here, there)
    reach, end, widest = np.empty(size * count, dtype=np.intp), 0, 0
    for i in range(size * count):
        end = max(end, (last[i // count] + 1) * count)
        reach[i], widest = end - i, max(widest, end - i)
    band = np.zeros((size * count, widest))
    blocks = np.dot(grams.reshape(len(grams), size * width).T, products)
    _exchange(blocks.reshape(size, width, count, count), used, places, band, np.bool_(False))
    log_det = banded.factor(band, reach)
    curves, vector = np.empty((size, 2, count)), np.empty(size * count)
    targets = np.dot(sums.reshape(len(sums), 2 * size).T, features)
    for axis in range(2):
        for i in range(size * count):
            vector[places[i // count] * count + i % count] = targets[axis * size + i // count, i % count]
        banded.solve(band, reach, vector)
        for i in range(size * count):
            curves[i // count, axis, i % count] = vector[places[i // count] * count + i % count]
    return curves, log_det, band, reach


@kernel
def likelihood(
    points: Floats, times: Floats, gaps: Floats, counts: Indices, looseness: Floats, closed: bool, penalty: Floats,
    features: Floats, precisions: Floats, warps: Floats, poses: Floats, noise: Floats,
) -> tuple:  # fmt: skip
    """The log-density of all the outlines, less U log det P, when curve u has prior precision `precisions[u]` P.

    Returns it; its gradients by `features`, `precisions`, `warps`, `poses` and (noise_sd, correlation); and the
    curves' conditional mean. The gradient is the complete-data gradient averaged over the curves.
    """
    (total, count), size = features.shape, len(penalty)
    warped = [warp(times[n, : counts[n]], warps[n], poses[n, 0], closed) for n in range(total)]
    bases = [spline(pair[0], size, closed) for pair in warped]
    noises = [filters.make(gaps[n, : counts[n]], noise, looseness[n], closed) for n in range(total)]
    grams, sums, used = _normal_equations(points, counts, closed, bases, poses, noises, penalty)
    products = np.zeros((total + 1, count * count))
    for u in range(count):
        products[total, u * count + u] = precisions[u]
        for v in range(count):
            for n in range(total):
                products[n, u * count + v] = features[n, u] * features[n, v]
    curves, log_det, band, reach = _conditional(grams, sums, used, closed, features, products)

    d_features, d_precisions, d_noise = np.zeros(features.shape), np.zeros(count), np.zeros(2)
    d_warps, d_poses, value = np.zeros(warps.shape), np.zeros(poses.shape), -log_det

    banded.invert(band, reach)
    blocks = np.zeros((size, used.shape[1], count, count))
    _exchange(blocks, used, _places(size, closed), band, np.bool_(True))
    flat, table = blocks.reshape(used.size, count * count), curves.reshape(2 * size, count)
    covariances = np.dot(products, flat.T).reshape(grams.shape)
    for n in range(total + 1):  # so that a sum over the stored half is the trace, once made symmetric
        for k in range(size):
            grams[n, k, 0] /= 2
    d_products = np.dot(grams.reshape(total + 1, used.size), flat).reshape(total + 1, count, count)
    for u in range(count):
        energy = 0.0
        for k in range(size):
            for d in range(3):
                for axis in range(2):
                    energy += grams[total, k, d] * curves[k, axis, u] * curves[(k + d) % size, axis, u]
        value += size * np.log(precisions[u]) - precisions[u] * energy
        d_precisions[u] = size / precisions[u] - energy - 2 * d_products[total, u, u]

    own_curves = np.dot(features, table.T).reshape(total, size, 2, 1)
    d_curves = np.zeros(own_curves.shape)
    for n in range(total):
        (steps, constant), moved = noises[n], posed(points[n, : counts[n]], poses[n])
        rows = residual_rows(moved, bases[n][0], bases[n][1], own_curves[n])
        white, d_rows = filters.whiten(rows, steps), np.empty(rows.shape)
        value += constant
        for j in range(counts[n]):
            d_rows[j, 0] = -(white[j, 0] ** 2) - white[j, 1] ** 2
            d_rows[j, 1] = steps[j, filters.SCALE] * (white[j, 0] * rows[j - 1, 0] + white[j, 1] * rows[j - 1, 1])
            value += d_rows[j, 0] / 2
        pull = filters.whiten_transposed(white, steps)
        d_warped = residual_pullback(moved, poses[n], bases[n], own_curves[n], pull, d_curves[n], d_poses[n])
        _spread_pullback(covariances[n], bases[n], steps, closed, d_warped, d_rows)
        own, speed = warped[n]
        d_poses[n, 0] = warp_pullback(times[n, : counts[n]], own, speed, d_warped, closed, d_warps[n])
        _noise_pullback(gaps[n, : counts[n]], steps[:, 0], noise, closed, d_rows, d_noise)
    d_features = np.dot(d_curves.reshape(total, 2 * size), table)
    for n in range(total):
        for u in range(count):
            for v in range(count):
                d_features[n, u] -= 2 * (d_products[n, u, v] + d_products[n, v, u]) * features[n, v]
    return value, d_features, d_precisions, d_warps, d_poses, d_noise, curves
