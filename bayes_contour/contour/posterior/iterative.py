"""The sampler's likelihood: all the outlines given their features γ and the noise, with the curves integrated out.

Given features, warps and poses, the curves are linear and Gaussian. Their conditional mean is found by conjugate
gradients, in the basis of `spectrum.Waves`. Their precision's determinant is that of its blocks there, which leaves
out the small part that depends on the warps.
"""

from typing import NamedTuple

import numpy as np

from bayes_contour.arrays import Floats, Indices
from bayes_contour.compiling import kernel
from bayes_contour.contour.model import filters, spectrum
from bayes_contour.contour.model.density import Model, Observed
from bayes_contour.contour.model.kernels import posed
from bayes_contour.contour.model.splines import spline, warp, warp_pullback

TOLERANCE = 1e-4  # twice the log-density still to be gained
MOST_ITERATIONS = 300


class Fixed(NamedTuple):
    """What the likelihood holds fixed."""

    points: Floats
    times: Floats
    counts: Indices
    closed: Indices
    steps: Floats  # (N, J + 1, 8), each outline's filter
    information: Floats  # (K, N), see `spectrum.information`
    waves: Floats
    roughness: Floats
    warp_table: Floats
    guess: Floats  # (K, 2, U), the curves from which to start, as multiples of the waves
    prior_mean: Floats  # likewise; zero, but for drawing curves


def fixed(model: Model, observed: Observed, noise: Floats, guess: Floats) -> Fixed:
    """For a model of B-spline curves, under `noise.values`."""
    waves, steps = model.waves, filters.make_all(*observed.arrays[2:], model.closed, noise)
    return Fixed(
        observed.points, observed.times, observed.counts, np.array(int(model.closed)), steps,
        spectrum.information(waves.frequencies, spectrum.reach(observed, model.closed), noise), waves.coefficients,
        waves.roughness, np.ascontiguousarray(model.warp_table), guess, np.zeros(guess.shape),
    )  # fmt: skip


def draw_curves(study: Fixed, features: Floats, curve_sd: Floats, own: Floats, rng: np.random.Generator) -> Floats:
    """An exact draw from the curves' conditional: their mean, once the points and the prior have had noise added."""
    residuals = filters.colour(rng.normal(size=study.points.shape), study.steps, study.counts, bool(study.closed))
    prior_mean = rng.normal(size=study.guess.shape) * curve_sd / np.sqrt(study.roughness)[:, None, None]
    shaken = study._replace(points=study.points + residuals, prior_mean=prior_mean)
    return likelihood(features, curve_sd**-2.0, own, *shaken)[-1]


@kernel
def invert(matrix: Floats) -> float:
    """Invert a small positive definite matrix in place, and return its log determinant."""
    log_det = 0.0
    for p in range(len(matrix)):
        pivot = matrix[p, p]
        log_det, matrix[p, p] = log_det + np.log(pivot), 1.0
        for v in range(len(matrix)):
            matrix[p, v] /= pivot
        for u in range(len(matrix)):
            if u != p:
                factor, matrix[u, p] = matrix[u, p], 0.0
                for v in range(len(matrix)):
                    matrix[u, v] -= factor * matrix[p, v]
    return log_det


@kernel
def _pull(
    basis: tuple, steps: Floats, curve: Floats, points: Floats, weight: float, pull: Floats, out: Floats
) -> float:
    """For r = Ω curve - weight points: write W'W r to `pull`, add Ω' of it to `out`, and return |W r|².

    This is `filters.whiten` and its transpose with the splines fused in, since the solver's time is all here.
    """
    (index, value, _), count = basis, len(points)
    x, dx, y, dy = 0.0, 0.0, 0.0, 0.0
    for j in range(count):
        a, b, d, gain, slope_gain, scale = steps[j, 0], steps[j, 1], steps[j, 2], steps[j, 3], steps[j, 4], steps[j, 5]
        rx, ry = -weight * points[j, 0], -weight * points[j, 1]
        for k in range(4):
            rx, ry = rx + value[j, k] * curve[index[j, k], 0], ry + value[j, k] * curve[index[j, k], 1]
        x, dx, y, dy = a * x + b * dx, d * dx - b * x, a * y + b * dy, d * dy - b * y
        rx, ry = rx - x, ry - y
        x, dx, y, dy = x + gain * rx, dx + slope_gain * rx, y + gain * ry, dy + slope_gain * ry
        pull[j, 0], pull[j, 1] = scale * rx, scale * ry
    p, q, r, s = steps[count, 0], steps[count, 1], steps[count, 2], steps[count, 3]
    x0, dx0, y0, dy0 = p * x + q * dx, r * x + s * dx, p * y + q * dy, r * y + s * dy
    x, dx, y, dy, square = 0.0, 0.0, 0.0, 0.0, 0.0
    for j in range(count):
        first, second = steps[j, 6], steps[j, 7]
        if first == 0 and second == 0:
            break
        rx, ry = pull[j, 0] - first * x0 - second * dx0, pull[j, 1] - first * y0 - second * dy0
        x, dx, y, dy, pull[j, 0], pull[j, 1] = (
            x - first * rx,
            dx - second * rx,
            y - first * ry,
            dy - second * ry,
            rx,
            ry,
        )
    x, dx, y, dy = p * x + r * dx, q * x + s * dx, p * y + r * dy, q * y + s * dy
    for j in range(count - 1, -1, -1):
        a, b, d, gain, slope_gain, scale = steps[j, 0], steps[j, 1], steps[j, 2], steps[j, 3], steps[j, 4], steps[j, 5]
        square += pull[j, 0] ** 2 + pull[j, 1] ** 2
        rx, ry = scale * pull[j, 0] + gain * x + slope_gain * dx, scale * pull[j, 1] + gain * y + slope_gain * dy
        x, y, pull[j, 0], pull[j, 1] = x - rx, y - ry, rx, ry
        x, dx, y, dy = a * x - b * dx, b * x + d * dx, a * y - b * dy, b * y + d * dy
        for k in range(4):
            row, share = index[j, k], value[j, k]
            out[row, 0] += share * rx
            out[row, 1] += share * ry
    return square


@kernel
def _apply(study: tuple, curves: Floats, weight: float, pulls: Floats) -> tuple:
    """Minus the log-density's gradient by (2 K, U) `curves`; or with zero `weight`, their precision times them.

    Also returns the sum of squares, each outline's spline, and minus the gradient by that.
    """
    bases, moved, steps, waves, features, prior, mean = study
    size, total = len(waves), len(features)
    splines = np.dot(waves, curves.reshape(size, -1)).reshape(curves.shape)
    own, d_own, square = np.dot(features, splines.T).reshape(total, size, 2), np.zeros((total, size, 2)), 0.0
    for n in range(total):
        square += _pull(bases[n], steps[n], own[n], moved[n], weight, pulls[n], d_own[n])
    d_splines = np.dot(d_own.reshape(total, 2 * size).T, features)
    gradient = np.dot(waves.T, d_splines.reshape(size, -1)).reshape(curves.shape)
    for i in range(2 * size):
        for u in range(curves.shape[1]):
            off = curves[i, u] - weight * mean[i, u]
            gradient[i, u], square = gradient[i, u] + prior[i // 2, u] * off, square + prior[i // 2, u] * off**2
    return gradient, square, splines, own, d_own


@kernel
def _solve(study: tuple, inverses: Floats, curves: Floats, pulls: Floats) -> None:
    """Move `curves` to their conditional mean, by conjugate gradients preconditioned with the blocks' inverses."""
    gradient = _apply(study, curves, np.float64(1), pulls)[0]
    step, direction, before = np.empty(curves.shape), np.zeros(curves.shape), 1.0
    for _ in range(MOST_ITERATIONS):
        gain = 0.0
        for i in range(len(curves)):
            for u in range(curves.shape[1]):
                total = 0.0
                for v in range(curves.shape[1]):
                    total += inverses[i // 2, u, v] * gradient[i, v]
                step[i, u], gain = total, gain + total * gradient[i, u]
        if not gain > TOLERANCE:
            break
        for i in range(len(curves)):
            for u in range(curves.shape[1]):
                direction[i, u] = step[i, u] + gain / before * direction[i, u]
        change, curvature = _apply(study, direction, np.float64(0), pulls)[:2]
        for i in range(len(curves)):
            for u in range(curves.shape[1]):
                curves[i, u] -= gain / curvature * direction[i, u]
                gradient[i, u] -= gain / curvature * change[i, u]
        before = gain


@kernel
def likelihood(
    features: Floats, precisions: Floats, own: Floats, points: Floats, times: Floats, counts: Indices, ring: Indices,
    steps: Floats, information: Floats, waves: Floats, roughness: Floats, warp_table: Floats, guess: Floats,
    prior_mean: Floats,
) -> tuple:  # fmt: skip
    """The log-density but for the noise's constant, when curve u has prior precision `precisions[u]` times the penalty.

    The arguments after `own` are a `Fixed`. Returns the value; its gradients by `features`, `precisions` and `own`;
    and the curves' conditional mean, (K, 2, U).
    """
    (total, width), size, closed, pose = features.shape, len(waves), bool(ring.item()), warp_table.shape[1]
    warps = np.zeros((total, len(warp_table)))
    for n in range(total):
        for k in range(len(warp_table)):
            for q in range(pose):
                warps[n, k] += warp_table[k, q] * own[n, q]
    warped = [warp(times[n, : counts[n]], warps[n], own[n, pose], closed) for n in range(total)]
    bases = [spline(pair[0], size, closed) for pair in warped]
    moved = [posed(points[n, : counts[n]], own[n, pose:]) for n in range(total)]
    products, prior = np.empty((total, width * width)), np.empty((size, width))
    for n in range(total):
        for u in range(width):
            for v in range(width):
                products[n, u * width + v] = features[n, u] * features[n, v]
    blocks, value = np.dot(information, products).reshape(size, width, width), 0.0
    for k in range(size):
        for u in range(width):
            prior[k, u] = roughness[k] * precisions[u]
            blocks[k, u, u] += prior[k, u]
        value += width * np.log(roughness[k]) - invert(blocks[k])
    study = bases, moved, steps, waves, features, prior, prior_mean.reshape(2 * size, width)
    curves, pulls = guess.copy().reshape(2 * size, width), np.empty(points.shape)
    _solve(study, blocks, curves, pulls)
    _, square, splines, own_curves, d_curves = _apply(study, curves, np.float64(1), pulls)

    d_precisions, d_own = np.empty(width), np.zeros(own.shape)
    for u in range(width):
        value += size * np.log(precisions[u])
        d_precisions[u] = size / precisions[u]
        for k in range(size):
            d_precisions[u] -= roughness[k] * (
                blocks[k, u, u] + (curves[2 * k, u] ** 2 + curves[2 * k + 1, u] ** 2) / 2
            )
    d_features = np.dot(d_curves.reshape(total, 2 * size), splines)
    spread = np.dot(information.T, blocks.reshape(size, width * width))
    for n in range(total):
        for u in range(width):
            d_features[n, u] = -d_features[n, u]
            for v in range(width):
                d_features[n, u] -= 2 * spread[n, u * width + v] * features[n, v]
        (index, _, slope), d_warped, d_warp = bases[n], np.zeros(counts[n]), np.zeros(len(warp_table))
        for j in range(counts[n]):
            x, y = pulls[n, j, 0], pulls[n, j, 1]
            for k in range(4):
                d_warped[j] -= slope[j, k] * (x * own_curves[n, index[j, k], 0] + y * own_curves[n, index[j, k], 1])
            d_own[n, -3] += y * (moved[n][j, 0] - own[n, -2]) - x * (moved[n][j, 1] - own[n, -1])
            d_own[n, -2] += x
            d_own[n, -1] += y
        d_own[n, pose] = warp_pullback(times[n, : counts[n]], warped[n][0], warped[n][1], d_warped, closed, d_warp)
        for k in range(len(warp_table)):
            for q in range(pose):
                d_own[n, q] += warp_table[k, q] * d_warp[k]
    return value - square / 2, d_features, d_precisions, d_own, splines.reshape(size, 2, width)
