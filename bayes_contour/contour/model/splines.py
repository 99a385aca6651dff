"""Uniform cubic B-splines, and the warps of time that they make."""

from typing import NamedTuple

import numpy as np

from bayes_contour.arrays import Floats, Indices
from bayes_contour.compiling import kernel


class Splines(NamedTuple):
    """(times, 4): the four B-splines that are not zero at each time."""

    numbers: Indices
    values: Floats
    slopes: Floats


@kernel
def splines_at(times: Floats, size: int, closed: bool) -> Splines:
    """Of a basis of `size` B-splines."""
    numbers = np.empty((len(times), 4), dtype=np.uint64)
    values = np.empty((len(times), 4))
    slopes = np.empty((len(times), 4))
    spans = size if closed else size - 3
    for j in range(len(times)):
        place = (times[j] - np.floor(times[j]) if closed else times[j]) * spans
        first = min(int(place), spans - 1) if place > 0 else 0  # also for NaN, which must not become an index
        for k in range(4):
            numbers[j, k] = first + k - size if first + k >= size else first + k
        u = place - first
        v = 1 - u
        values[j, 0] = v * v * v / 6
        values[j, 1] = 2 / 3 - u * u * (1 - u / 2)
        values[j, 2] = 2 / 3 - v * v * (1 - v / 2)
        values[j, 3] = u * u * u / 6
        slopes[j, 0] = -spans * v * v / 2
        slopes[j, 1] = spans * u * (1.5 * u - 2)
        slopes[j, 2] = -spans * v * (1.5 * v - 2)
        slopes[j, 3] = spans * u * u / 2
    return Splines(numbers, values, slopes)  # type: ignore[arg-type]


@kernel(inline=True)
def _four(array: Floats, j: int) -> tuple:
    return array[j, 0], array[j, 1], array[j, 2], array[j, 3]


@kernel
def combine(numbers: Indices, weights: Floats, table: Floats, out: Floats) -> Floats:
    """Ω `table`, written to `out`. The weights are the splines' values, or for the derivative their slopes."""
    for j in range(len(numbers)):
        p, q, r, s = _four(numbers, j)
        a, b, c, d = _four(weights, j)
        for k in range(table.shape[1]):
            out[j, k] = a * table[p, k] + b * table[q, k] + c * table[r, k] + d * table[s, k]
    return out


@kernel
def combine_transposed(numbers: Indices, weights: Floats, rows: Floats, table: Floats) -> None:
    """Add Ω' `rows` to `table`."""
    for j in range(len(numbers)):
        p, q, r, s = _four(numbers, j)
        a, b, c, d = _four(weights, j)
        for k in range(table.shape[1]):
            value = rows[j, k]
            table[p, k] += a * value
            table[q, k] += b * value
            table[r, k] += c * value
            table[s, k] += d * value


@kernel(inline=True)
def _outside(first: float, last: float, closed: bool) -> tuple:
    """How much of the time outside the points passes at the first one's speed, and at the last one's."""
    half = (first + 1 - last) / 2
    return (half, half) if closed else (first, 1 - last)


@kernel
def warp(times: Floats, coefficients: Floats, shift: float, closed: bool, warped: Floats, speeds: Floats) -> None:
    """Write g(t) of equation 2 to `warped`, by the trapezoidal rule on the curve's own times, and g'(t) to `speeds`.

    Beyond the first and last points of an open curve, the speed stays as it is there.
    """
    count = len(times)
    basis = splines_at(times, len(coefficients), closed)
    warped[0] = 0
    for j in range(count):
        log_speed = 0.0
        for k in range(4):
            log_speed += basis.values[j, k] * coefficients[basis.numbers[j, k]]
        speeds[j] = np.exp(log_speed)
        if j > 0:
            warped[j] = warped[j - 1] + (speeds[j] + speeds[j - 1]) * (times[j] - times[j - 1]) / 2
    before, after = _outside(times[0], times[-1], closed)
    total = warped[count - 1] + speeds[0] * before + speeds[count - 1] * after
    start = times[0] + shift if closed else speeds[0] * before / total
    for j in range(count):
        warped[j] = warped[j] / total + start
        speeds[j] /= total


@kernel
def warp_pullback(
    times: Floats, warped: Floats, speeds: Floats, d_warped: Floats, closed: bool, d_coefficients: Floats
) -> float:
    """Add the gradient of the coefficients to `d_coefficients`, and return that of the shift."""
    count = len(times)
    basis = splines_at(times, len(d_coefficients), closed)
    d_total = 0.0
    for j in range(count):
        d_total -= d_warped[j] * (warped[j] - closed * warped[0])
    first, last = _outside(times[0], times[-1], closed)
    later = 0.0  # the gradient of all the warped times from this one on
    after = d_total * last
    for j in range(count - 1, -1, -1):
        later += d_warped[j]
        if j > 0:
            before = (later + d_total) * (times[j] - times[j - 1]) / 2
        else:
            before = (d_total + later * (not closed)) * first
        for k in range(4):
            d_coefficients[basis.numbers[j, k]] += (before + after) * speeds[j] * basis.values[j, k]
        after = before
    return later if closed else 0.0


def warp_jacobians(
    times: Floats, warped: Floats, speeds: Floats, counts: Indices, table: Floats, closed: bool
) -> Floats:
    """(N, J, Q): the derivative of each curve's warped times by the coefficients of the basis in `table`."""
    basis = splines_at(times.ravel(), len(table), closed)
    psi = combine(basis.numbers, basis.values, table, np.empty((times.size, table.shape[1])))
    found = np.zeros((*times.shape, table.shape[1]))
    _integrated(times, warped, speeds, counts, psi.reshape(found.shape), closed, found)
    return found


@kernel
def _integrated(
    times: Floats, warped: Floats, speeds: Floats, counts: Indices, psi: Floats, closed: bool, area: Floats
) -> None:
    size = psi.shape[2]
    total = np.empty(size)
    for n in range(len(times)):
        last = counts[n] - 1
        if last < 0:
            continue
        before, after = _outside(times[n, 0], times[n, last], closed)
        for j in range(1, last + 1):
            step = (times[n, j] - times[n, j - 1]) / 2
            for q in range(size):
                area[n, j, q] = area[n, j - 1, q] + step * (
                    speeds[n, j] * psi[n, j, q] + speeds[n, j - 1] * psi[n, j - 1, q]
                )
        for q in range(size):
            total[q] = (
                area[n, last, q] + after * speeds[n, last] * psi[n, last, q] + before * speeds[n, 0] * psi[n, 0, q]
            )
        ahead = 0.0 if closed else before * speeds[n, 0]
        for j in range(last + 1):
            share = warped[n, j] - closed * warped[n, 0]
            for q in range(size):
                area[n, j, q] += ahead * psi[n, 0, q] - share * total[q]
