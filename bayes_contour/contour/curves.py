"""Polygons and functions along them. Points are complex numbers, and places are fractions of the whole."""

import numpy as np
from numpy.typing import NDArray
from scipy import fft

from bayes_contour.arrays import Floats, Points


def as_complex(xy: Floats) -> Points:
    return xy[..., 0] + 1j * xy[..., 1]


def as_xy(points: Points) -> Floats:
    return np.stack([points.real, points.imag], axis=-1)


def edges(points: Points, closed: bool) -> Points:
    return np.diff(points, append=points[..., :1]) if closed else np.diff(points)


def arc_fractions(points: Points, closed: bool) -> Floats:
    """The fraction of the polygon's length at each vertex (equation 3)."""
    length = np.concatenate([[0.0], abs(edges(points, closed)).cumsum()])
    return length[: len(points)] / length[-1]


def along[T: np.inexact](at: Floats, places: Floats, values: NDArray[T], closed: bool) -> NDArray[T]:
    """Interpolate `values`, known at rising `places`, going round again if the outline is closed."""
    if closed:
        at = (at - places[0]) % 1 + places[0]
        places, values = np.append(places, places[0] + 1), np.append(values, values[0])
    return np.interp(at, places, values)  # type: ignore[return-value]


def carry(at: Floats, places: Floats, values: Floats, closed: bool) -> Floats:
    """Interpolate a rising function that, on a closed outline, gains one with each turn."""
    return at + along(at, places, values - places, closed)


def wrapped[T: (float, Floats)](offsets: T) -> T:
    """Differences of place on a closed outline, the short way round."""
    return (offsets + 0.5) % 1 - 0.5


def even(count: int, closed: bool) -> Floats:
    return np.linspace(0, 1, count, endpoint=not closed)


def blur[T: np.inexact](values: NDArray[T], sd: float, closed: bool) -> NDArray[T]:
    """Smooth along the last axis with the discrete Gaussian kernel. Open curves keep their ends."""
    if sd == 0:
        return values
    count = values.shape[-1]
    line = 0 * values if closed else np.linspace(values[..., 0], values[..., -1], count, axis=-1)
    cycle = as_cycle(values - line, closed)
    smooth = fft.ifft(fft.fft(cycle) * blur_gain(cycle.shape[-1], sd))[..., :count]
    return line + (smooth if np.iscomplexobj(values) else smooth.real)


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
    return float((points.conj() * np.roll(points, -1)).imag.sum() / 2)
