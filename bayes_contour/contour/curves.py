"""Polygons and functions along them. Points are complex numbers, and places are fractions of the whole."""

import numpy as np
from numpy.typing import NDArray
from scipy import fft

from bayes_contour.arrays import Floats, Points
from bayes_contour.compiling import kernel


def as_complex(xy: Floats) -> Points:
    return xy[..., 0] + 1j * xy[..., 1]


def as_xy(points: Points) -> Floats:
    return np.stack([points.real, points.imag], axis=-1)


def phase(values: Points) -> Points:
    """Each number scaled to unit length. Zero becomes one."""
    return np.divide(values, abs(values), out=np.ones_like(values), where=values != 0)


def edges(points: Points, closed: bool) -> Points:
    points = np.concatenate([points, points[..., :1]], axis=-1) if closed else points
    return points[..., 1:] - points[..., :-1]


def arc_fractions(points: Points, closed: bool) -> Floats:
    """The fraction of the polygon's length at each vertex (equation 3)."""
    length = np.concatenate([[0.0], abs(edges(points, closed)).cumsum()])
    return length[: len(points)] / length[-1]


@kernel(fastmath=False)
def _interpolate(at: Floats, places: Floats, values: Floats, closed: bool) -> Floats:
    """(R, A, C) from (R, A), (R, P) and (R, P, C), any of which may have one row for all."""
    rows, last = max(len(at), len(places), len(values)), places.shape[1] - 1
    found = np.empty((rows, at.shape[1], values.shape[2]))
    for r in range(rows):
        wanted, known, own, j = at[r % len(at)], places[r % len(places)], values[r % len(values)], 0
        for a in range(len(wanted)):
            x = wanted[a] - np.floor(wanted[a] - known[0]) if closed else wanted[a]
            if x < known[j]:
                j = 0
            while j < last and known[j + 1] <= x:
                j += 1
            after, width = (j + 1, known[j + 1] - known[j]) if j < last else (0, known[0] + 1 - known[j])
            share = max(x - known[j], 0.0) / width if width > 0 and (closed or j < last) else 0.0
            for c in range(own.shape[1]):
                found[r, a, c] = own[j, c] + share * (own[after, c] - own[j, c]) if x == x else np.nan
    return found


def along[T: np.inexact](at: Floats, places: Floats, values: NDArray[T], closed: bool) -> NDArray[T]:
    """Interpolate `values`, known at rising `places`, going round again if the outline is closed.

    `places` or `values` may have a row for each of many outlines, and then so may `at`.
    """
    at, values = np.array(at, float, order="C"), np.array(values, order="C")
    single, size = places.ndim == values.ndim == 1, values.shape[-1]
    wanted, reals = at.reshape(1, -1) if single else np.atleast_2d(at), values.view(float)
    known = np.array(places, order="C").reshape(-1, size)
    found = _interpolate(wanted, known, reals.reshape(-1, size, reals.shape[-1] // size), bool(closed))
    return found.view(values.dtype).reshape(at.shape if single else found.shape[:2])


def carry(at: Floats, places: Floats, values: Floats, closed: bool) -> Floats:
    """Interpolate a rising function that, on a closed outline, gains one with each turn."""
    return at + along(at, places, values - places, closed)


def wrapped[T: (float, Floats)](offsets: T) -> T:
    """Differences of place on a closed outline, the short way round."""
    return (offsets + 0.5) % 1 - 0.5


def even(count: int, closed: bool) -> Floats:
    return np.arange(count) / max(count - (not closed), 1)


def blur[T: np.inexact](values: NDArray[T], sd: float | Floats, closed: bool) -> NDArray[T]:
    """Smooth along the last axis with the discrete Gaussian kernel. Open curves keep their ends."""
    if not np.any(sd):
        return values
    count = values.shape[-1]
    line = 0.0 if closed else values[..., :1] + (values[..., -1:] - values[..., :1]) * even(count, False)
    cycle = as_cycle(values - line, closed)
    size = cycle.shape[-1]
    forward, back = (fft.fft, fft.ifft) if np.iscomplexobj(values) else (fft.rfft, fft.irfft)
    waves = forward(cycle)
    return line + back(waves * blur_gain(size, sd)[..., : waves.shape[-1]], size)[..., :count]


def as_cycle[T: np.inexact](values: NDArray[T], closed: bool) -> NDArray[T]:
    return values if closed else np.concatenate([values, -values[..., -2:0:-1]], axis=-1)


def blur_gain(count: int, sd: float | Floats) -> Floats:
    return np.exp(np.square(sd) * (np.cos(2 * np.pi * np.arange(count) / count) - 1))


def centre_and_size(points: Points, closed: bool) -> tuple[complex, float]:
    """Centroid and RMS radius of the polygon itself, however its points are spaced."""
    sides = edges(points, closed)
    middles, weights = points[: len(sides)] + sides / 2, abs(sides) / abs(sides).sum()
    centre = weights @ middles
    return complex(centre), float(np.sqrt(weights @ (abs(middles - centre) ** 2 + abs(sides) ** 2 / 12)))


def signed_area(points: Points) -> float:
    return float((np.vdot(points[:-1], points[1:]) + points[-1].conjugate() * points[0]).imag / 2)
