"""The compiled mathematics of the contour likelihood, shared by the optimisers and the PyTensor ops.

Shapes: N outlines of at most J points (`counts` says how many each has), M B-spline coefficients a curve, and
U features γ of the scores, of which the first is the constant 1. So `curves`, (M, 2, U), is μ beside W, and
`poses`, (N, 4), holds the shift c, the rotation and the translation. Times are fractions of the whole.
"""

import numpy as np

from bayes_contour.arrays import Floats, Indices
from bayes_contour.compiling import kernel

LAG = 0.01  # the noise correlation is that of points this fraction of the whole time apart


@kernel
def spline(times: Floats, size: int, closed: bool) -> tuple:
    """The four cubic B-splines that are not zero at each time: their numbers, values and slopes."""
    index = np.empty((len(times), 4), dtype=np.uint64)
    value, slope = np.empty((len(times), 4)), np.empty((len(times), 4))
    spans = size if closed else size - 3
    for j in range(len(times)):
        x = (times[j] - np.floor(times[j]) if closed else times[j]) * spans
        first = min(int(x), spans - 1) if x > 0 else 0  # also for NaN, which must not become an index
        u = x - first
        v = 1 - u
        for k in range(4):
            index[j, k] = first + k - size if first + k >= size else first + k
        value[j, 0], value[j, 1] = v * v * v / 6, 2 / 3 - u * u * (1 - u / 2)
        value[j, 3], value[j, 2] = u * u * u / 6, 2 / 3 - v * v * (1 - v / 2)
        slope[j, 0], slope[j, 1] = -spans * v * v / 2, spans * u * (1.5 * u - 2)
        slope[j, 3], slope[j, 2] = spans * u * u / 2, -spans * v * (1.5 * v - 2)
    return index, value, slope


@kernel
def combine(index: Indices, weights: Floats, table: Floats) -> Floats:
    """Sum the rows of `table` that `spline` names, with its values or slopes for weights."""
    out = np.zeros((len(index), table.shape[1]))
    for j in range(len(index)):
        for k in range(4):
            row, weight = index[j, k], weights[j, k]
            for column in range(table.shape[1]):
                out[j, column] += weight * table[row, column]
    return out


@kernel
def design(times: Floats, table: Floats, closed: bool) -> tuple:
    """Ω of equation 5 at the given times, and its derivative with respect to them."""
    index, value, slope = spline(times, len(table), closed)
    return combine(index, value, table), combine(index, slope, table)


@kernel
def _ends(times: Floats, closed: bool) -> tuple:
    """How much of the time outside the points passes at the first one's speed, and at the last one's."""
    half = (times[0] + 1 - times[-1]) / 2
    return (half, half) if closed else (times[0], 1 - times[-1])


@kernel
def warp(times: Floats, coefficients: Floats, shift: float, closed: bool) -> tuple:
    """g(t) of equation 2, by the trapezoidal rule on the outline's own times, and g'(t).

    Beyond the first and last points of an open outline, the speed stays as it is there.
    """
    count = len(times)
    index, value, _ = spline(times, len(coefficients), closed)
    speed, warped = np.empty(count), np.zeros(count)
    for j in range(count):
        log_speed = 0.0
        for k in range(4):
            log_speed += value[j, k] * coefficients[index[j, k]]
        speed[j] = np.exp(log_speed)
        if j > 0:
            warped[j] = warped[j - 1] + (speed[j] + speed[j - 1]) * (times[j] - times[j - 1]) / 2
    before, after = _ends(times, closed)
    total = warped[-1] + speed[0] * before + speed[-1] * after
    start = times[0] + shift if closed else speed[0] * before / total
    for j in range(count):
        warped[j] = warped[j] / total + start
        speed[j] /= total
    return warped, speed


@kernel
def warp_pullback(
    times: Floats, warped: Floats, speed: Floats, d_warped: Floats, closed: bool, d_coefficients: Floats
) -> float:
    """Add the gradient of the coefficients to `d_coefficients`, and return that of the shift."""
    count = len(times)
    index, value, _ = spline(times, len(d_coefficients), closed)
    d_total = 0.0
    for j in range(count):
        d_total -= d_warped[j] * (warped[j] - closed * warped[0])
    first, last = _ends(times, closed)
    later, after = 0.0, d_total * last
    for j in range(count - 1, -1, -1):
        later += d_warped[j]
        before = (
            (later + d_total) * (times[j] - times[j - 1]) / 2 if j > 0 else (d_total + later * (not closed)) * first
        )
        for k in range(4):
            d_coefficients[index[j, k]] += (before + after) * speed[j] * value[j, k]
        after = before
    return later if closed else 0.0


@kernel
def warp_jacobian(times: Floats, warped: Floats, speed: Floats, table: Floats, closed: bool) -> Floats:
    """(J, Q): the derivative of the warped times by the coefficients of the basis in `table`."""
    index, value, _ = spline(times, len(table), closed)
    psi, area = combine(index, value, table), np.zeros((len(times), table.shape[1]))
    (before, after), total = _ends(times, closed), np.empty(table.shape[1])
    for q in range(len(total)):
        area[0, q] = 0.0 if closed else before * speed[0] * psi[0, q]
    for j in range(1, len(times)):
        step = (times[j] - times[j - 1]) / 2
        for q in range(len(total)):
            area[j, q] = area[j - 1, q] + step * (speed[j] * psi[j, q] + speed[j - 1] * psi[j - 1, q])
    for q in range(len(total)):
        total[q] = area[-1, q] + after * speed[-1] * psi[-1, q] + closed * before * speed[0] * psi[0, q]
    for j in range(len(times)):
        for q in range(len(total)):
            area[j, q] -= (warped[j] - closed * warped[0]) * total[q]
    return area


@kernel
def whitening(gaps: Floats, noise_sd: float, correlation: float, closed: bool) -> tuple:
    """Residuals r become independent and standard as scale[j] (r[j] - lagged[j] r[j - 1]).

    They are AR(1) along the outline, `gaps[j]` being the time before point j, and round the ring if it is
    closed. Each has standard deviation `noise_sd`. Also returns the log normalising constant of x and y.

    Gaps in arc length would weigh an outline least where it is longest, and so shrink the mean.
    """
    count = len(gaps)
    scale, lagged = np.empty(count), np.zeros(count)
    rate = np.log(correlation) / LAG if correlation > 0 else -np.inf
    ring = np.exp(rate) if closed else 0.0
    common = np.sqrt((1 + ring) / (1 - ring)) / noise_sd
    constant = 2 * np.log1p(-ring) - count * np.log(2 * np.pi)
    for j in range(count):
        if correlation > 0 and (closed or j > 0):
            lagged[j] = np.exp(rate * gaps[j])
        scale[j] = common / np.sqrt(1 - lagged[j] ** 2)
        constant += 2 * np.log(scale[j])
    return scale, lagged, constant


@kernel
def whitening_pullback(
    gaps: Floats, lagged: Floats, noise_sd: float, correlation: float, closed: bool, d_rows: Floats
) -> tuple:
    """The gradient of `noise_sd` and `correlation`, from that of log(scale) and `lagged` in `d_rows`."""
    ring = correlation ** (1 / LAG) if closed else 0.0
    d_common, d_rate = 0.0, -2 * ring / (1 - ring)
    for j in range(len(gaps)):
        d_scale = d_rows[j, 0] + 2
        d_common += d_scale
        d_rate += (d_rows[j, 1] + d_scale * lagged[j] / (1 - lagged[j] ** 2)) * lagged[j] * gaps[j]
    d_rate += d_common * ring / (1 - ring**2)
    return -d_common / noise_sd, d_rate / (LAG * correlation) if correlation > 0 else 0.0


@kernel
def whiten(rows: Floats, scale: Floats, lagged: Floats) -> Floats:
    out = np.empty_like(rows)
    for j in range(len(rows)):
        before = j - 1 if j > 0 else len(rows) - 1
        for column in range(rows.shape[1]):
            out[j, column] = scale[j] * (rows[j, column] - lagged[j] * rows[before, column])
    return out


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
    moved: Floats, pose: Floats, basis: tuple, curves: Floats, rows: Floats, white: Floats, moments: Floats,
    scale: Floats, lagged: Floats, d_curves: Floats, d_pose: Floats,
) -> tuple:  # fmt: skip
    """Differentiate minus half the expected squared white residual, given `moments` = E[γγ'].

    Adds to `d_curves` and `d_pose`; returns the gradient of the warped times, and of log(scale) and `lagged`.
    """
    index, value, slope = basis
    count, width, features = len(moved), rows.shape[1], len(moments)
    pull = np.dot(white.reshape(2 * count, features), moments).reshape(count, width)
    table, d_table = curves.reshape(len(curves), width), d_curves.reshape(len(curves), width)
    d_warped, d_rows, d_row = np.zeros(count), np.zeros((count, 2)), np.empty(width)
    for j in range(count):
        before, after = j - 1 if j > 0 else count - 1, j + 1 if j + 1 < count else 0
        d_scale, d_lagged = 0.0, 0.0
        for c in range(width):
            d_row[c] = scale[after] * lagged[after] * pull[after, c] - scale[j] * pull[j, c]
            d_scale -= pull[j, c] * white[j, c]
            d_lagged += pull[j, c] * rows[before, c]
        d_rows[j, 0], d_rows[j, 1] = d_scale, d_lagged * scale[j]
        for k in range(4):
            row, weight, along = index[j, k], value[j, k], 0.0
            for c in range(width):
                d_table[row, c] += weight * d_row[c]
                along += table[row, c] * d_row[c]
            d_warped[j] += slope[j, k] * along
        d_pose[1] += d_row[0] * (moved[j, 1] - pose[3]) - d_row[features] * (moved[j, 0] - pose[2])
        d_pose[2] -= d_row[0]
        d_pose[3] -= d_row[features]
    return d_warped, d_rows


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
        weights[g] = 0.0 if weights[g] < top - 40 else np.exp(weights[g] - top)
        total += weights[g]
    for g in range(len(grid)):
        weights[g] /= total
    return weights, top + np.log(total / len(grid))


@kernel
def grid_scores(gram: Floats, grid: Floats, moments: Floats) -> float:
    """As `gaussian_scores`, for the grid prior of equation 22. `moments` must start at zero."""
    weights, log_mean = grid_weights(gram, grid)
    for g in range(len(grid)):
        if weights[g] > 0:
            for u in range(len(gram)):
                for v in range(len(gram)):
                    moments[u, v] += weights[g] * grid[g, u] * grid[g, v]
    return log_mean


@kernel
def likelihood(
    points: Floats, times: Floats, gaps: Floats, counts: Indices, looseness: Floats, closed: bool, curves: Floats,
    warps: Floats, poses: Floats, noise_sd: float, correlation: float, grid: Floats, frozen: Floats,
) -> tuple:  # fmt: skip
    """Each outline's log-likelihood with its scores integrated out, and the gradient of that.

    An empty `grid` means PCM (equation 13), and otherwise NPCM (equations 20 and 22). Unless `frozen` is empty,
    it replaces the E-step's E[γγ'], and the value is the expected complete log-likelihood that a CM step raises.

    Returns the value; its gradients by `curves`, `warps`, `poses` and (noise_sd, correlation); E[γγ']; and the
    Gram matrices A for which the squared white residual is γ'Aγ. All have the outline as first axis.
    """
    total, features = len(points), curves.shape[2]
    value, d_noise = np.empty(total), np.empty((total, 2))
    d_curves = np.zeros((total, len(curves), 2, features))
    d_warps, d_poses = np.zeros(warps.shape), np.zeros(poses.shape)
    moments, grams = np.zeros((total, features, features)), np.empty((total, features, features))
    for n in range(total):
        count = counts[n]
        own, gap = times[n, :count], gaps[n, :count]
        warped, speed = warp(own, warps[n], poses[n, 0], closed)
        basis = spline(warped, len(curves), closed)
        scale, lagged, value[n] = whitening(gap, looseness[n] * noise_sd, correlation, closed)
        moved = posed(points[n, :count], poses[n])
        rows = residual_rows(moved, basis[0], basis[1], curves)
        white = whiten(rows, scale, lagged)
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
        d_warped, d_rows = residual_pullback(
            moved, poses[n], basis, curves, rows, white, moments[n], scale, lagged, d_curves[n], d_poses[n]
        )
        d_poses[n, 0] = warp_pullback(own, warped, speed, d_warped, closed, d_warps[n])
        d_noise[n, 0], d_noise[n, 1] = whitening_pullback(gap, lagged, noise_sd, correlation, closed, d_rows)
    return value, d_curves, d_warps, d_poses, d_noise, moments, grams


@kernel
def warped_times(times: Floats, counts: Indices, closed: bool, warps: Floats, poses: Floats) -> Floats:
    """g(t) for every outline, (N, J), and zero beyond its last point."""
    out = np.zeros(times.shape)
    for n in range(len(times)):
        warped = warp(times[n, : counts[n]], warps[n], poses[n, 0], closed)[0]
        for j in range(counts[n]):
            out[n, j] = warped[j]
    return out


@kernel
def linearise(
    points: Floats, times: Floats, gaps: Floats, counts: Indices, looseness: Floats, closed: bool, curves: Floats,
    warps: Floats, poses: Floats, noise_sd: float, correlation: float, means: Floats, curve_table: Floats,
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
        scale, lagged, _ = whitening(gaps[n, :count], looseness[n] * noise_sd, correlation, closed)
        white, omega = whiten(raw, scale, lagged), whiten(combine(index, value, curve_table), scale, lagged)
        for j in range(count):
            for c in range(2 * width):
                columns[n, j, c] = white[j, c]
            for k in range(omega.shape[1]):
                designs[n, j, k] = omega[j, k]
    return designs, columns.reshape(len(points), points.shape[1], 2, width)
