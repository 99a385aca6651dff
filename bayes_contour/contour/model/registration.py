"""What a specimen's own parameters do to one of its parts: they pose its points, and warp its times (equation 2).

Here `own` holds only what the part depends on: its Q coefficients α, its shift c, the R angles, and the translation.
"""

from typing import NamedTuple

import numpy as np

from bayes_contour.arrays import Floats, Indices
from bayes_contour.compiling import kernel
from bayes_contour.contour.geometry.pose import rotations
from bayes_contour.contour.model.splines import warp, warp_pullback


class Registered(NamedTuple):
    """One part of every specimen, in the frame and the reference time of the curves. Padding is zero."""

    points: Floats  # (N, J, D)
    times: Floats  # (N, J): g(t)
    counts: Indices
    closed: bool
    # The rest is for derivatives.
    speeds: Floats  # (N, J): g'(t)
    rotation_slopes: Floats  # (N, R, D, D)
    given_points: Floats
    given_times: Floats
    warp_table: Floats


def register(
    points: Floats, times: Floats, counts: Indices, closed: bool, warp_table: Floats, own: Floats
) -> Registered:
    n_axes = points.shape[2]
    n_warp = warp_table.shape[1]
    turned = rotations(own[:, n_warp + 1 : -n_axes].copy(), n_axes)
    posed = np.zeros(points.shape)
    warped = np.zeros(times.shape)
    speeds = np.zeros(times.shape)
    _move(
        points,
        times,
        counts,
        closed,
        own[:, :n_warp] @ warp_table.T,
        own[:, n_warp].copy(),
        turned.matrices,
        own[:, -n_axes:].copy(),
        posed,
        warped,
        speeds,
    )
    return Registered(posed, warped, counts, closed, speeds, turned.slopes, points, times, warp_table)


@kernel
def _move(
    points: Floats, times: Floats, counts: Indices, closed: bool, log_speeds: Floats, shifts: Floats, matrices: Floats,
    translations: Floats, posed: Floats, warped: Floats, speeds: Floats,
) -> None:  # fmt: skip
    n_axes = points.shape[2]
    for n in range(len(points)):
        count = counts[n]
        if count == 0:
            continue
        warp(times[n, :count], log_speeds[n], shifts[n], closed, warped[n], speeds[n])
        for a in range(n_axes):
            for j in range(count):
                posed[n, j, a] = translations[n, a]
            for b in range(n_axes):
                entry = matrices[n, a, b]
                for j in range(count):
                    posed[n, j, a] += entry * points[n, j, b]


@kernel
def pullback(registered: Registered, d_points: Floats, d_times: Floats) -> Floats:
    """The gradient of `own`, from those of the registered points and times."""
    total, n_angles, n_axes, _ = registered.rotation_slopes.shape
    n_splines, n_warp = registered.warp_table.shape
    translation = n_warp + 1 + n_angles
    d_own = np.zeros((total, translation + n_axes))
    d_log_speeds = np.zeros((total, n_splines))
    for n in range(total):
        count = registered.counts[n]
        if count == 0:
            continue
        times = registered.given_times[n, :count]
        d_own[n, n_warp] = warp_pullback(
            times, registered.times[n], registered.speeds[n], d_times[n], registered.closed, d_log_speeds[n]
        )
        for a in range(n_axes):
            d_translation = 0.0
            for j in range(count):
                d_translation += d_points[n, j, a]
            d_own[n, translation + a] = d_translation
            for b in range(n_axes):
                d_entry = 0.0
                for j in range(count):
                    d_entry += d_points[n, j, a] * registered.given_points[n, j, b]
                for r in range(n_angles):
                    d_own[n, n_warp + 1 + r] += d_entry * registered.rotation_slopes[n, r, a, b]
        for m in range(n_splines):
            for q in range(n_warp):
                d_own[n, q] += d_log_speeds[n, m] * registered.warp_table[m, q]
    return d_own
