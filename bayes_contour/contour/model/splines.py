"""Uniform cubic B-splines, and the warps of time that they make. Times are fractions of the whole."""

import numpy as np

from bayes_contour.arrays import Floats, Indices
from bayes_contour.compiling import kernel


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
    out = np.empty((len(index), table.shape[1]))
    for j in range(len(index)):
        p, q, r, s = index[j, 0], index[j, 1], index[j, 2], index[j, 3]
        a, b, c, d = weights[j, 0], weights[j, 1], weights[j, 2], weights[j, 3]
        for k in range(table.shape[1]):
            out[j, k] = a * table[p, k] + b * table[q, k] + c * table[r, k] + d * table[s, k]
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
def warped_times(times: Floats, counts: Indices, closed: bool, warps: Floats, poses: Floats) -> Floats:
    """g(t) for every outline, (N, J), and zero beyond its last point."""
    out = np.zeros(times.shape)
    for n in range(len(times)):
        warped = warp(times[n, : counts[n]], warps[n], poses[n, 0], closed)[0]
        for j in range(counts[n]):
            out[n, j] = warped[j]
    return out
