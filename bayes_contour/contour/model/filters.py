"""Whitening a curve's residuals by Kalman's filter, in time that is linear in its points.

Every `noise` has a state of at most two numbers, a level and a slope. From one point to the next it is multiplied by
[[a, b], [-b, d]]. A filter has a row for each point, with the columns named below. On a closed curve the state before
the first point is the one after the last, and the filter's extra last row holds the 2 by 2 matrix that solves for it.
"""

from typing import NamedTuple

import numpy as np

from bayes_contour.arrays import Floats, Indices, batches
from bayes_contour.compiling import kernel
from bayes_contour.contour.model.noise import LAG
from bayes_contour.contour.small_matrices import column_products

# The transition; Kalman's gain; one over the innovation's sd; and what the first state takes from the white residual.
A, B, D, LEVEL_GAIN, SLOPE_GAIN, SCALE, FIRST_LEVEL, FIRST_SLOPE = range(8)
IN_CACHE = 50_000  # numbers
FORGOTTEN = 12.0  # e-foldings of a state, in which its covariance has twice as many


class Filters(NamedTuple):
    """One part's, for each specimen."""

    steps: Floats  # (N, J + 1, 8)
    log_constants: Floats  # (N,), of the density of one coordinate
    counts: Indices


@kernel(inline=True)
def transition(steps: Floats, j: int) -> tuple:
    return steps[j, A], steps[j, B], steps[j, D]


@kernel(inline=True)
def gains(steps: Floats, j: int) -> tuple:
    return steps[j, LEVEL_GAIN], steps[j, SLOPE_GAIN], steps[j, SCALE]


@kernel(inline=True)
def ring_matrix(steps: Floats, count: int) -> tuple:
    return steps[count, 0], steps[count, 1], steps[count, 2], steps[count, 3]


@kernel(inline=True)
def forward(step: tuple, state: tuple, residual: float) -> tuple:
    """One point's `transition` and `gains`, applied to a state: the new state, and the white residual."""
    a, b, d, gain, slope_gain, scale = step
    level, slope = state
    expected = a * level + b * slope
    surprise = residual - expected
    return (expected + gain * surprise, d * slope - b * level + slope_gain * surprise), scale * surprise


@kernel(inline=True)
def backward(step: tuple, state: tuple, white: float) -> tuple:
    """The transpose of `forward`."""
    a, b, d, gain, slope_gain, scale = step
    level, slope = state
    pull = scale * white + gain * level + slope_gain * slope
    return (a * (level - pull) - b * slope, b * (level - pull) + d * slope), pull


@kernel
def _autoregressive(gaps: Floats, sd: float, correlation: float, closed: bool, steps: Floats) -> float:
    """AR(1) in time, with the sd that it has on the ring. Returns det(I - the transition round the ring)."""
    rate = np.log(correlation) / LAG if correlation > 0 else -np.inf
    ring = np.exp(rate) if closed else 0.0
    for j in range(len(gaps)):
        lagged = np.exp(rate * gaps[j]) if correlation > 0 and (closed or j > 0) else 0.0
        steps[j, A] = lagged
        steps[j, LEVEL_GAIN] = 1.0
        steps[j, SCALE] = np.sqrt((1 + ring) / (1 - ring) / (1 - lagged**2)) / sd
    return 1 - ring


@kernel(inline=True)
def matern_transition(x: float, decay: float) -> tuple:
    """Over x times the misfit's length over root 3, where `decay` is exp(-x)."""
    return decay * (1 + x), decay * x, decay * (1 - x)


@kernel(inline=True)
def kalman_step(moved: tuple, known: tuple, share: float) -> tuple:
    """The next `known`, and then Kalman's two gains and the innovation's precision.

    [[p, q], [q, r]] is what the points so far have taken from the state's covariance.
    """
    a, b, d = moved
    p, q, r = known
    next_p = a * a * p + 2 * a * b * q + b * b * r
    next_q = (a * d - b * b) * q + b * d * r - a * b * p
    next_r = b * b * p - 2 * b * d * q + d * d * r
    unknown = 1 - share - next_p
    precision = 1 / (1 - next_p)
    p = next_p + unknown * unknown * precision
    q = next_q - unknown * next_q * precision
    r = next_r + next_q * next_q * precision
    return (p, q, r), (unknown * precision, -next_q * precision, precision)


@kernel(inline=True)
def lead_in(gaps: Floats, rate: float, closed: bool) -> int:
    """How many of a ring's last points a filter must pass through, to forget how it began."""
    lead = 0
    time = 0.0
    while closed and lead < len(gaps) and (time * rate < FORGOTTEN or lead < FORGOTTEN):
        time += gaps[-lead]
        lead += 1
    return lead


@kernel
def _matern(gaps: Floats, sd: float, share: float, length: float, closed: bool, steps: Floats) -> float:
    """Likewise for Matérn 3/2 plus white noise. The state is the misfit and its slope, scaled to equal variance."""
    rate = np.sqrt(3) / length
    count = len(gaps)
    for j in range(not closed, count):
        steps[j, A], steps[j, B], steps[j, D] = matern_transition(rate * gaps[j], np.exp(-rate * gaps[j]))
    lead = lead_in(gaps, rate, closed)
    known = (0.0, 0.0, 0.0)
    for k in range(-lead, count):
        j = k + count * (k < 0)
        known, found = kalman_step(transition(steps, j), known, share)
        steps[j, LEVEL_GAIN], steps[j, SLOPE_GAIN], steps[j, SCALE] = found
    for j in range(len(gaps)):
        steps[j, SCALE] = np.sqrt(steps[j, SCALE]) / sd
    return (1 - np.exp(-rate)) ** 2 if closed else 1.0


@kernel
def _close_ring(steps: Floats, count: int) -> float:
    """Follow the first state through the filter, and solve for it. Returns that system's determinant."""
    p = s = 1.0  # [[p, q], [r, s]] is the state now, by the first state
    q = r = 0.0
    for j in range(count):
        a, b, d = transition(steps, j)
        gain, slope_gain, scale = gains(steps, j)
        by_level = a * p + b * r
        by_slope = a * q + b * s
        steps[j, FIRST_LEVEL] = scale * by_level
        steps[j, FIRST_SLOPE] = scale * by_slope
        r = d * r - b * p - slope_gain * by_level
        s = d * s - b * q - slope_gain * by_slope
        p = (1 - gain) * by_level
        q = (1 - gain) * by_slope
        if abs(p) + abs(q) + abs(r) + abs(s) < 1e-12:
            break
    determinant = (1 - p) * (1 - s) - q * r
    steps[count, 0] = (1 - s) / determinant
    steps[count, 1] = q / determinant
    steps[count, 2] = r / determinant
    steps[count, 3] = (1 - p) / determinant
    return determinant


@kernel
def make(gaps: Floats, counts: Indices, looseness: Floats, closed: bool, noise: Floats) -> Filters:
    """The filters of a noise's `values`, at points that are (N, J) `gaps` apart."""
    every = np.zeros((len(gaps), gaps.shape[1] + 1, 8))
    log_constants = np.empty(len(gaps))
    for n in range(len(gaps)):
        count = counts[n]
        steps = every[n]
        if len(noise) == 2:
            product = _autoregressive(gaps[n, :count], looseness[n] * noise[0], noise[1], closed, steps)
        else:
            product = _matern(gaps[n, :count], looseness[n] * noise[0], noise[1], noise[2], closed, steps)
        if closed and count:
            product /= _close_ring(steps, count)
        log_constants[n] = -count * np.log(2 * np.pi) / 2
        for j in range(count):
            product *= steps[j, SCALE]
            if j % 8 == 7 or j == count - 1:  # a logarithm costs as much as eight points
                log_constants[n] += np.log(product)
                product = 1.0
    return Filters(every, log_constants, counts)


def whiten_each(columns: Floats, filters: Filters) -> None:
    """Overwrite each curve's (J, C) columns with S times them, where S'S is the residuals' precision.

    They are cleared beyond its last point.
    """
    _whiten(columns, filters.steps, filters.counts)


@kernel
def _whiten(columns: Floats, every: Floats, counts: Indices) -> None:
    width = columns.shape[2]
    level = np.empty(width)
    slope = np.empty(width)
    for n in range(len(columns)):
        steps = every[n]
        count = counts[n]
        rows = columns[n]
        for c in range(width):
            level[c] = slope[c] = 0
        for j in range(count):
            step = transition(steps, j) + gains(steps, j)
            for c in range(width):
                (level[c], slope[c]), rows[j, c] = forward(step, (level[c], slope[c]), rows[j, c])
        for j in range(count, len(rows)):
            for c in range(width):
                rows[j, c] = 0
        p, q, r, s = ring_matrix(steps, count)
        for j in range(count):
            by_level = steps[j, FIRST_LEVEL]
            by_slope = steps[j, FIRST_SLOPE]
            if by_level == 0 and by_slope == 0:
                break
            for c in range(width):
                rows[j, c] -= (by_level * p + by_slope * r) * level[c] + (by_level * q + by_slope * s) * slope[c]


@kernel
def whiten_transposed(columns: Floats, every: Floats, counts: Indices) -> None:
    """Overwrite them with S' times them."""
    width = columns.shape[2]
    level = np.empty(width)
    slope = np.empty(width)
    for n in range(len(columns)):
        steps = every[n]
        count = counts[n]
        rows = columns[n]
        for c in range(width):
            level[c] = slope[c] = 0
        p, q, r, s = ring_matrix(steps, count)
        for j in range(count):
            by_level = steps[j, FIRST_LEVEL]
            by_slope = steps[j, FIRST_SLOPE]
            if by_level == 0 and by_slope == 0:
                break
            for c in range(width):
                level[c] -= (by_level * p + by_slope * r) * rows[j, c]
                slope[c] -= (by_level * q + by_slope * s) * rows[j, c]
        for j in range(count - 1, -1, -1):
            step = transition(steps, j) + gains(steps, j)
            for c in range(width):
                (level[c], slope[c]), rows[j, c] = backward(step, (level[c], slope[c]), rows[j, c])


def grams(columns: Floats, filters: Filters) -> Floats:
    """(N, C, C): each specimen's Gram matrix of (N, J, D, C) columns, once they are whitened."""
    total, most, _, width = columns.shape
    found = np.empty((total, width, width))
    for batch in batches(total, max(IN_CACHE // columns[0].size, 1)):
        white = columns[batch].copy()
        _whiten(white.reshape(len(white), most, -1), filters.steps[batch], filters.counts[batch])
        found[batch] = column_products(white.reshape(len(white), -1, width))
    return found


@kernel
def colour(white: Floats, steps: Floats, counts: Indices, closed: bool) -> Floats:
    """Undo `whiten_each`: (N, J, C) standard normals become residuals."""
    residuals = np.zeros(white.shape)
    for n in range(len(white)):
        own = steps[n]
        p = s = 1.0  # [[p, q], [r, s]] is the transition round the ring
        q = r = 0.0
        for j in range(counts[n]):
            a, b, d = transition(own, j)
            next_p = a * p + b * r
            next_q = a * q + b * s
            r = d * r - b * p
            s = d * s - b * q
            p = next_p
            q = next_q
        determinant = (1 - p) * (1 - s) - q * r
        for c in range(white.shape[2]):
            level = slope = 0.0
            for _ in range(1 + closed):  # the first turn of a ring finds the state at which it ends
                last = level
                level = ((1 - s) * last + q * slope) / determinant
                slope = (r * last + (1 - p) * slope) / determinant
                for j in range(counts[n]):
                    a, b, d = transition(own, j)
                    gain, slope_gain, scale = gains(own, j)
                    surprise = white[n, j, c] / scale
                    expected = a * level + b * slope
                    residuals[n, j, c] = expected + surprise
                    slope = d * slope - b * level + slope_gain * surprise
                    level = expected + gain * surprise
    return residuals
