"""The mean of one part's curves given everything else: a large least-squares problem, solved without forming it.

The unknowns are `amplitudes`, (K, D, U), which are the curves as multiples of the waves.
"""

from typing import NamedTuple

import numpy as np

from bayes_contour.arrays import Floats, Indices
from bayes_contour.compiling import kernel
from bayes_contour.contour.model import registration
from bayes_contour.contour.model.filters import (
    FIRST_LEVEL,
    FIRST_SLOPE,
    backward,
    forward,
    gains,
    ring_matrix,
    transition,
)
from bayes_contour.contour.model.registration import Registered
from bayes_contour.contour.model.splines import Splines, splines_at

MOST_ITERATIONS = 300


class CurveProblem(NamedTuple):
    """All that is held while the curves are solved for."""

    bases: list[Splines]  # at each specimen's warped times
    points: Floats  # (N, J, D), posed
    steps: Floats  # of the filters
    waves: Floats  # (M, K), as B-splines
    features: Floats
    prior: Floats  # (K, U), the amplitudes' precision
    prior_mean: Floats


class ResidualGradient(NamedTuple):
    """At some amplitudes: the sum of squares of the data and the prior, and the gradients of half of it."""

    square: float
    amplitudes: Floats
    by_amplitudes: Floats
    curves: Floats  # (M, D, U), as B-splines
    own_curves: Floats  # (N, M, D), each specimen's
    by_own_curves: Floats
    pulls: Floats  # (N, J, D): the residuals' precision times the residuals


@kernel(inline=True)
def _round_the_ring(steps: Floats, count: int, state: tuple, white: Floats, axis: int) -> tuple:
    """Correct the white residuals for the state at which the filter ended, and return that at which to go back."""
    p, q, r, s = ring_matrix(steps, count)
    first_level = p * state[0] + q * state[1]
    first_slope = r * state[0] + s * state[1]
    level = slope = 0.0
    for j in range(count):
        by_level = steps[j, FIRST_LEVEL]
        by_slope = steps[j, FIRST_SLOPE]
        if by_level == 0 and by_slope == 0:
            break
        corrected = white[j, axis] - by_level * first_level - by_slope * first_slope
        white[j, axis] = corrected
        level -= by_level * corrected
        slope -= by_slope * corrected
    return p * level + r * slope, q * level + s * slope


@kernel
def _pull(
    basis: Splines, steps: Floats, curve: Floats, points: Floats, weight: float, pull: Floats, out: Floats
) -> float:
    """For r = Ω curve - weight points: write S'S r to `pull`, add Ω' of that to `out`, and return |S r|².

    The sampler's time is all here. Each step of a filter waits on the last, so two axes go abreast in the time of
    one, with the splines' work between them. An odd axis goes beside itself.
    """
    numbers, values, _ = basis
    count = len(numbers)
    square = 0.0
    for first in range(0, curve.shape[1], 2):
        x = np.uint64(first)
        y = np.uint64(min(first + 1, curve.shape[1] - 1))
        x_state = y_state = (0.0, 0.0)
        for j in range(count):
            x_residual = -weight * points[j, x]
            y_residual = -weight * points[j, y]
            for k in range(4):
                x_residual += values[j, k] * curve[numbers[j, k], x]
                y_residual += values[j, k] * curve[numbers[j, k], y]
            step = transition(steps, j) + gains(steps, j)
            x_state, x_white = forward(step, x_state, x_residual)
            y_state, y_white = forward(step, y_state, y_residual)
            pull[j, x] = x_white
            pull[j, y] = y_white
        x_state = _round_the_ring(steps, count, x_state, pull, x)
        y_state = _round_the_ring(steps, count, y_state, pull, y) if y > x else x_state
        distinct = 1.0 if y > x else 0.0
        for j in range(count - 1, -1, -1):
            square += pull[j, x] ** 2 + distinct * pull[j, y] ** 2
            step = transition(steps, j) + gains(steps, j)
            x_state, x_pull = backward(step, x_state, pull[j, x])
            y_state, y_pull = backward(step, y_state, pull[j, y])
            pull[j, x] = x_pull
            pull[j, y] = y_pull
            y_pull *= distinct
            for k in range(4):
                row = numbers[j, k]
                share = values[j, k]
                out[row, x] += share * x_pull
                out[row, y] += share * y_pull
    return square


@kernel
def white_squares(residuals: Floats, steps: Floats, counts: Indices) -> Floats:
    """(N,): |S r|² of each specimen's (J, D) residuals, with two axes abreast as in `_pull`."""
    total, _, n_axes = residuals.shape
    squares = np.zeros(total)
    white = np.empty(residuals.shape[1:])
    for n in range(total):
        own = steps[n]
        for x in range(0, n_axes, 2):
            y = min(x + 1, n_axes - 1)
            x_state = y_state = (0.0, 0.0)
            for j in range(counts[n]):
                step = transition(own, j) + gains(own, j)
                x_state, white[j, x] = forward(step, x_state, residuals[n, j, x])
                y_state, white[j, y] = forward(step, y_state, residuals[n, j, y])
            _round_the_ring(own, counts[n], x_state, white, x)
            if y > x:
                _round_the_ring(own, counts[n], y_state, white, y)
        for value in white[: counts[n]].ravel():
            squares[n] += value**2
    return squares


@kernel
def residual_gradient(problem: CurveProblem, amplitudes: Floats, weight: float) -> ResidualGradient:
    """`weight` multiplies the points and the prior's mean. With zero, the gradient is the precision's product."""
    size, n_axes, n_features = amplitudes.shape
    total = len(problem.features)
    n_splines = len(problem.waves)
    curves = np.dot(problem.waves, amplitudes.reshape(size, -1)).reshape(n_splines, n_axes, n_features)
    own_curves = np.dot(problem.features, curves.reshape(-1, n_features).T).reshape(total, n_splines, n_axes)
    by_own = np.zeros(own_curves.shape)
    pulls = np.zeros(problem.points.shape)
    square = 0.0
    for n in range(total):
        square += _pull(
            problem.bases[n], problem.steps[n], own_curves[n], problem.points[n], weight, pulls[n], by_own[n]
        )
    by_curves = np.dot(by_own.reshape(total, -1).T, problem.features)
    gradient = np.dot(problem.waves.T, by_curves.reshape(n_splines, -1)).reshape(amplitudes.shape)
    for k in range(size):
        for a in range(n_axes):
            for u in range(n_features):
                off = amplitudes[k, a, u] - weight * problem.prior_mean[k, a, u]
                gradient[k, a, u] += problem.prior[k, u] * off
                square += problem.prior[k, u] * off**2
    return ResidualGradient(square, amplitudes, gradient, curves, own_curves, by_own, pulls)


@kernel
def bases_at(registered: Registered, n_splines: int) -> list[Splines]:
    times = registered.times
    return [splines_at(times[n, : registered.counts[n]], n_splines, registered.closed) for n in range(len(times))]


@kernel
def own_gradient(registered: Registered, bases: list[Splines], own_curves: Floats, pulls: Floats) -> tuple:
    """That of the log-density by the own parameters, from the `pulls` of the residuals; and those residuals."""
    d_times = np.zeros(registered.times.shape)
    residuals = np.zeros(pulls.shape)
    for n in range(len(own_curves)):
        numbers, values, slopes = bases[n]
        curve = own_curves[n]
        for j in range(len(numbers)):
            for a in range(pulls.shape[2]):
                tangent = 0.0
                residual = -registered.points[n, j, a]
                for k in range(4):
                    tangent += slopes[j, k] * curve[numbers[j, k], a]
                    residual += values[j, k] * curve[numbers[j, k], a]
                d_times[n, j] -= tangent * pulls[n, j, a]
                residuals[n, j, a] = residual
    return registration.pullback(registered, pulls, d_times), residuals


@kernel
def specimen_gradients(registered: Registered, steps: Floats, own_curves: Floats) -> tuple:
    """Those of each specimen's log-density, by its own (M, D) curve and its own parameters; and the residuals."""
    bases = bases_at(registered, own_curves.shape[1])
    pulls = np.zeros(registered.points.shape)
    by_own = np.zeros(own_curves.shape)
    for n in range(len(own_curves)):
        _pull(bases[n], steps[n], own_curves[n], registered.points[n], np.float64(1), pulls[n], by_own[n])
    d_own, residuals = own_gradient(registered, bases, own_curves, pulls)
    return -by_own, d_own, residuals


@kernel
def _add(target: Floats, factor: float, source: Floats) -> None:
    flat = target.reshape(-1)
    other = source.reshape(-1)
    for i in range(len(flat)):
        flat[i] += factor * other[i]


@kernel
def solve(problem: CurveProblem, inverses: Floats, guess: Floats, tolerance: float) -> ResidualGradient:
    """By conjugate gradients, preconditioned with the (K, U, U) inverses of the precision's blocks.

    The tolerance is of twice the log-density still to be gained.
    """
    size, n_axes, n_features = guess.shape
    now = residual_gradient(problem, guess.copy(), np.float64(1))
    square = now.square
    gradient = now.by_amplitudes
    last_direction = np.zeros(guess.shape)
    last_gain = 1.0
    for _ in range(MOST_ITERATIONS):
        direction = np.empty(guess.shape)
        gain = 0.0
        for k in range(size):
            for a in range(n_axes):
                for u in range(n_features):
                    step = 0.0
                    for v in range(n_features):
                        step += inverses[k, u, v] * gradient[k, a, v]
                    direction[k, a, u] = step
                    gain += step * gradient[k, a, u]
        if not gain > tolerance:
            break
        _add(direction, gain / last_gain, last_direction)
        along = residual_gradient(problem, direction, np.float64(0))
        for field in range(len(now) - 1):
            _add(now[1:][field], -gain / along.square, along[1:][field])
        square -= gain**2 / along.square
        last_direction = direction
        last_gain = gain
    return ResidualGradient(square, *now[1:])
