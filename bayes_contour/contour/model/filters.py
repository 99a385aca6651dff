"""Whitening an outline's residuals, in time that is linear in its points.

Both kinds of `noise` have a state of at most two numbers. A filter has a row for each point: the state's transition
from the point before (columns 0 to 2; the lower left entry is minus the upper right), Kalman's gain (3, 4), one over
the innovation's sd (5), and what the state before the first point takes from the white residual (6, 7). On a ring
that state is the one after the last point, and the filter's extra last row holds the matrix that solves for it.
"""

import numpy as np

from bayes_contour.arrays import Floats, Indices
from bayes_contour.compiling import kernel

LAG = 0.01  # by definition, the noise's correlation is that of points this fraction of the whole time apart
SCALE = 5


@kernel
def _chain(gaps: Floats, sd: float, correlation: float, closed: bool, steps: Floats) -> float:
    """AR(1) in time, with the sd that it has on the ring. Returns det(I - the transition round the ring)."""
    rate = np.log(correlation) / LAG if correlation > 0 else -np.inf
    ring = np.exp(rate) if closed else 0.0
    for j in range(len(gaps)):
        lagged = np.exp(rate * gaps[j]) if correlation > 0 and (closed or j > 0) else 0.0
        steps[j, 0], steps[j, 3] = lagged, 1.0
        steps[j, SCALE] = np.sqrt((1 + ring) / (1 - ring) / (1 - lagged**2)) / sd
    return 1 - ring


@kernel
def _smooth(gaps: Floats, sd: float, share: float, length: float, closed: bool, steps: Floats) -> float:
    """A Matérn 3/2 process plus white noise. The state is the misfit and its slope, scaled to equal variance."""
    rate, smooth = np.sqrt(3) / length, 1 - share
    for j in range(not closed, len(gaps)):
        x = rate * gaps[j]
        decay = np.exp(-x)
        steps[j, 0], steps[j, 1], steps[j, 2] = decay * (1 + x), decay * x, decay * (1 - x)
    p, q, r = 0.0, 0.0, 0.0  # what the points so far have taken from the state's covariance
    for _ in range(1 + closed):  # the first turn of a ring settles the gains
        for j in range(len(gaps)):
            a, b, d = steps[j, 0], steps[j, 1], steps[j, 2]
            p, q, r = (
                a * a * p + 2 * a * b * q + b * b * r,
                (a * d - b * b) * q + b * d * r - a * b * p,
                b * b * p - 2 * b * d * q + d * d * r,
            )
            known, precision = smooth - p, 1 / (1 - p)
            steps[j, 3], steps[j, 4], steps[j, SCALE] = known * precision, -q * precision, precision
            p, q, r = p + known * known * precision, q - known * q * precision, r + q * q * precision
    for j in range(len(gaps)):
        steps[j, SCALE] = np.sqrt(steps[j, SCALE]) / sd
    return (1 - np.exp(-rate)) ** 2 if closed else 1.0


@kernel
def make(gaps: Floats, noise: Floats, looseness: float, closed: bool) -> tuple:
    """The filter for `noise.values`, and the log normalising constant of x and y together."""
    count = len(gaps)
    steps = np.zeros((count + 1, 8))
    if len(noise) == 2:
        around = _chain(gaps, looseness * noise[0], noise[1], closed, steps)
    else:
        around = _smooth(gaps, looseness * noise[0], noise[1], noise[2], closed, steps)
    p, q, r, s = 1.0, 0.0, 0.0, 1.0  # the state now, by the state before the first point
    for j in range(count * closed):
        a, b, d, gain, slope_gain, scale = steps[j, 0], steps[j, 1], steps[j, 2], steps[j, 3], steps[j, 4], steps[j, 5]
        first, second = a * p + b * r, a * q + b * s
        steps[j, 6], steps[j, 7] = scale * first, scale * second
        r, s = d * r - b * p - slope_gain * first, d * s - b * q - slope_gain * second
        p, q = (1 - gain) * first, (1 - gain) * second
        if abs(p) + abs(q) + abs(r) + abs(s) < 1e-15:
            break
    left = (1 - p) * (1 - s) - q * r if closed else 1.0
    if closed:
        steps[count, 0], steps[count, 1] = (1 - s) / left, q / left
        steps[count, 2], steps[count, 3] = r / left, (1 - p) / left
    constant, product = -count * np.log(2 * np.pi), around / left
    for j in range(count):
        product *= steps[j, SCALE]
        if j % 8 == 7 or j == count - 1:
            constant, product = constant + 2 * np.log(product), 1.0
    return steps, constant


@kernel
def make_all(gaps: Floats, counts: Indices, looseness: Floats, closed: bool, noise: Floats) -> Floats:
    """(N, J + 1, 8): every outline's filter, padded with zeros."""
    out = np.zeros((len(gaps), gaps.shape[1] + 1, 8))
    for n in range(len(gaps)):
        steps = make(gaps[n, : counts[n]], noise, looseness[n], closed)[0]
        for j in range(len(steps)):
            for c in range(8):
                out[n, j, c] = steps[j, c]
    return out


@kernel
def whiten(rows: Floats, steps: Floats) -> Floats:
    """W rows, where W'W is the residuals' precision."""
    count, width = rows.shape
    out, level, slope = np.empty_like(rows), np.zeros(width), np.zeros(width)
    for j in range(count):
        a, b, d, gain, slope_gain, scale = steps[j, 0], steps[j, 1], steps[j, 2], steps[j, 3], steps[j, 4], steps[j, 5]
        for c in range(width):
            expected = a * level[c] + b * slope[c]
            surprise = rows[j, c] - expected
            slope[c] = d * slope[c] - b * level[c] + slope_gain * surprise
            level[c], out[j, c] = expected + gain * surprise, scale * surprise
    ring = steps[count]
    for c in range(width):
        level[c], slope[c] = ring[0] * level[c] + ring[1] * slope[c], ring[2] * level[c] + ring[3] * slope[c]
    for j in range(count):
        first, second = steps[j, 6], steps[j, 7]
        if first == 0 and second == 0:
            break
        for c in range(width):
            out[j, c] -= first * level[c] + second * slope[c]
    return out


@kernel
def whiten_transposed(white: Floats, steps: Floats) -> Floats:
    """W' white."""
    count, width = white.shape
    out, level, slope = np.empty_like(white), np.zeros(width), np.zeros(width)
    for j in range(count):
        first, second = steps[j, 6], steps[j, 7]
        if first == 0 and second == 0:
            break
        for c in range(width):
            level[c] -= first * white[j, c]
            slope[c] -= second * white[j, c]
    ring = steps[count]
    for c in range(width):
        level[c], slope[c] = ring[0] * level[c] + ring[2] * slope[c], ring[1] * level[c] + ring[3] * slope[c]
    for j in range(count - 1, -1, -1):
        a, b, d, gain, slope_gain, scale = steps[j, 0], steps[j, 1], steps[j, 2], steps[j, 3], steps[j, 4], steps[j, 5]
        for c in range(width):
            pull = scale * white[j, c] + gain * level[c] + slope_gain * slope[c]
            rest = level[c] - pull
            level[c], slope[c], out[j, c] = a * rest - b * slope[c], b * rest + d * slope[c], pull
    return out


@kernel
def colour(white: Floats, filters: Floats, counts: Indices, closed: bool) -> Floats:
    """Undo `whiten` for each outline: (N, J, C) standard normals become residuals, zero beyond the last point."""
    out = np.zeros(white.shape)
    for n in range(len(white)):
        steps, p, q, r, s = filters[n], 1.0, 0.0, 0.0, 1.0  # the transition round the ring
        for j in range(counts[n]):
            a, b, d = steps[j, 0], steps[j, 1], steps[j, 2]
            p, q, r, s = a * p + b * r, a * q + b * s, d * r - b * p, d * s - b * q
        left = (1 - p) * (1 - s) - q * r
        for c in range(white.shape[2]):
            level, slope = 0.0, 0.0
            for _ in range(1 + closed):
                level, slope = ((1 - s) * level + q * slope) / left, (r * level + (1 - p) * slope) / left
                for j in range(counts[n]):
                    a, b, d, surprise = steps[j, 0], steps[j, 1], steps[j, 2], white[n, j, c] / steps[j, SCALE]
                    expected = a * level + b * slope
                    out[n, j, c] = expected + surprise
                    level, slope = expected + steps[j, 3] * surprise, d * slope - b * level + steps[j, 4] * surprise
    return out


@kernel
def grams(columns: Floats, gaps: Floats, counts: Indices, looseness: Floats, closed: bool, noise: Floats) -> tuple:
    """Each outline's Gram matrix of whitened (N, J, 2, C) columns, and its normalising constant."""
    total, width = len(columns), columns.shape[3]
    products, constants = np.empty((total, width, width)), np.empty(total)
    for n in range(total):
        steps, constants[n] = make(gaps[n, : counts[n]], noise, looseness[n], closed)
        white = whiten(columns[n, : counts[n]].reshape(counts[n], 2 * width), steps).reshape(2 * counts[n], width)
        np.dot(white.T, white, products[n])
    return products, constants
