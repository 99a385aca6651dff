"""The residuals' log-density under three Matérn noises, whose differences are its slopes by the noise.

Each step of a filter waits on the last, so many specimens go abreast, on the last axis. A ring is entered far enough
back for the filters to forget how they began. The sampler takes only its gradient from here.
"""

from typing import NamedTuple

import numpy as np

from bayes_contour.arrays import Floats, Indices
from bayes_contour.compiling import kernel
from bayes_contour.contour.model.filters import A, B, Filters, forward, kalman_step, lead_in, matern_transition

ABREAST = 40  # specimens, whose arrays stay in the processor's cache


class _Abreast(NamedTuple):
    """(steps, specimens), each of which ends at the last step."""

    lags: Floats  # the gaps, times the misfit's rate
    decays: Floats  # exp(-lags)
    counted: Floats  # 1 at its points, and 0 on the way in
    residuals: Floats  # (D, steps, specimens)


@kernel
def _abreast(
    residuals: Floats, gaps: Floats, steps: Floats, counts: Indices, looseness: Floats, closed: bool, rate: float
) -> _Abreast:
    total, _, n_axes = residuals.shape
    length = 0
    for n in range(total):
        length = max(length, counts[n] + lead_in(gaps[n, : counts[n]], rate, closed))
    lags = np.zeros((length, total))
    decays = np.zeros((length, total))
    counted = np.zeros((length, total))
    values = np.zeros((n_axes, length, total))
    for n in range(total):
        count = counts[n]
        for back in range(min(length, count * (1 + closed))):
            t = np.uint64(length - 1 - back)
            j = np.uint64(count - 1 - back + count * (back >= count))
            lags[t, n] = rate * gaps[n, j]
            decays[t, n] = steps[n, j, A] - steps[n, j, B]
            counted[t, n] = back < count
            for axis in range(n_axes):
                values[axis, t, n] = residuals[n, j, axis] / looseness[n]
    return _Abreast(lags, decays, counted, values)


@kernel
def _filtered(given: _Abreast, share: float, stretch: float) -> tuple:
    """The sum of the white squares at unit sd, and the innovations' precisions. `stretch` is very nearly 1."""
    lags, decays, counted, residuals = given
    n_axes, length, total = residuals.shape
    precisions = np.empty((length, total))
    p, q, r = np.zeros(total), np.zeros(total), np.zeros(total)
    a, b, d = np.empty(total), np.empty(total), np.empty(total)
    gain, slope_gain = np.empty(total), np.empty(total)
    level, slope = np.zeros((n_axes, total)), np.zeros((n_axes, total))
    squares = np.zeros(total)
    for t in range(length):
        for n in range(total):
            a[n], b[n], d[n] = matern_transition(lags[t, n] * stretch, decays[t, n] * (1 + lags[t, n] * (1 - stretch)))
        for n in range(total):
            (p[n], q[n], r[n]), (gain[n], slope_gain[n], precisions[t, n]) = kalman_step(
                (a[n], b[n], d[n]), (p[n], q[n], r[n]), share
            )
        for axis in range(n_axes):
            for n in range(total):
                step = a[n], b[n], d[n], gain[n], slope_gain[n], 1.0
                state, surprise = forward(step, (level[axis, n], slope[axis, n]), residuals[axis, t, n])
                level[axis, n], slope[axis, n] = state
                squares[n] += counted[t, n] * precisions[t, n] * surprise**2
    return squares.sum(), precisions


@kernel
def nudged_gains(
    residuals: Floats, gaps: Floats, whitening: Filters, looseness: Floats, closed: bool, rows: Floats
) -> tuple:
    """Summed over the specimens: minus half the white squares, and what the log-density gains by each row of noise.

    `rows` are `Nudged.values`: the noise that made the `whitening`, and the same with its share or its length nudged.
    """
    total, _, n_axes = residuals.shape
    variance = rows[0, 0] ** 2
    length = rows[0, 2]
    first = 0.0
    gains = np.zeros(len(rows))
    for start in range(0, total, ABREAST):
        own = slice(start, start + ABREAST)
        given = _abreast(
            residuals[own],
            gaps[own],
            whitening.steps[own],
            whitening.counts[own],
            looseness[own],
            closed,
            np.sqrt(3) / length,
        )
        squares, precisions = _filtered(given, rows[0, 1], np.float64(1))
        first -= squares / variance / 2
        for row in range(1, len(rows)):
            nudged_squares, nudged = _filtered(given, rows[row, 1], length / rows[row, 2])
            log_ratio = 0.0  # of the precisions' determinants, to first order
            for t in range(len(nudged)):
                for n in range(nudged.shape[1]):
                    log_ratio += given.counted[t, n] * (nudged[t, n] - precisions[t, n]) / precisions[t, n]
            gains[row] += (n_axes * log_ratio - (nudged_squares - squares) / variance) / 2
    return first, gains
