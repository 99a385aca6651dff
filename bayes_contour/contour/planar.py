"""Plane curves as complex numbers, in which the search works: a rotation is then a product.

What holds in any number of dimensions is in `geometry`, and is only read from here.
"""

import numpy as np
from numpy.typing import NDArray
from scipy import fft

from bayes_contour.arrays import Floats, Points
from bayes_contour.contour.geometry import polygon
from bayes_contour.contour.geometry.domain import CLOSED, OPEN, Domain

REACH = 7  # sds, beyond which a blur takes nothing


def as_complex(xy: Floats) -> Points:
    return xy[..., 0] + 1j * xy[..., 1]


def as_xy(points: Points) -> Floats:
    return np.array(points, complex, order="C")[..., None].view(float)


def phase(values: Points) -> Points:
    """Each number scaled to unit length. Zero becomes one."""
    lengths = abs(values)
    is_zero = lengths == 0
    return (values + is_zero) * (1 / (lengths + is_zero))


def signed_area(points: Points) -> float:
    return float((np.vdot(points[:-1], points[1:]) + points[-1].conjugate() * points[0]).imag / 2)


def _domain(closed: bool) -> Domain:
    return CLOSED if closed else OPEN


def even(count: int, closed: bool) -> Floats:
    return _domain(closed).even(count)


def carry(at: Floats, times: Floats, new_times: Floats, closed: bool) -> Floats:
    return _domain(closed).retime(at, times, new_times)


def along[T: np.inexact](at: Floats, times: Floats, values: NDArray[T], closed: bool) -> NDArray[T]:
    """`Domain.interpolate`, for real or complex values along the last axis."""
    reals = np.ascontiguousarray(values)[..., None].view(float)
    return _domain(closed).interpolate(at, times, reals).view(values.dtype)[..., 0]


def at_times[T: np.inexact](values: NDArray[T], times: Floats, closed: bool) -> NDArray[T]:
    """The same for the rows of `values`, which are at even times."""
    domain = _domain(closed)
    reals = np.ascontiguousarray(values).reshape(len(values), -1).view(float)
    found = domain.interpolate(times, domain.even(len(values)), reals).view(values.dtype)
    return found.reshape(np.shape(times) + values.shape[1:])


def edges(points: Points, closed: bool) -> Points:
    return polygon.edges(np.ascontiguousarray(points)[..., None].view(float), _domain(closed)).view(complex)[..., 0]


def arc_fractions(points: Points, closed: bool) -> Floats:
    return polygon.arc_fractions(as_xy(points), _domain(closed))


def centre_and_size(points: Points, closed: bool) -> tuple[complex, float]:
    found = polygon.extent(as_xy(points), _domain(closed))
    return complex(*found.centre), found.size


def blur[T: np.inexact](values: NDArray[T], sd: float | Floats, closed: bool, widest: float = 0) -> NDArray[T]:
    """Smooth along the last axis with the discrete Gaussian kernel. Open curves keep their ends.

    Given the `widest` sd that there can be, a row's rounding does not depend on the other rows.
    """
    if not np.any(sd):
        return values
    count = values.shape[-1]
    line = 0.0 if closed else values[..., :1] + (values[..., -1:] - values[..., :1]) * OPEN.even(count)
    cycle = as_cycle(values - line, closed)
    reach = 0 if closed else int(REACH * (max(np.max(sd), widest) + 1))
    if not closed:  # the cycle is twice as long as it need be, and of a length that may not suit the transform
        cycle = cycle.take(np.arange(fft.next_fast_len(count + 2 * reach, real=True)) - reach, axis=-1, mode="wrap")
    size = cycle.shape[-1]
    forward, back = (fft.fft, fft.ifft) if np.iscomplexobj(values) else (fft.rfft, fft.irfft)
    waves = forward(cycle)
    waves = waves * blur_gain(size, sd, waves.shape[-1])
    return line + back(waves, size, overwrite_x=True)[..., reach : reach + count]


def as_cycle[T: np.inexact](values: NDArray[T], closed: bool) -> NDArray[T]:
    return values if closed else np.concatenate([values, -values[..., -2:0:-1]], axis=-1)


def blur_gain(count: int, sd: float | Floats, first: int | None = None) -> Floats:
    """At every frequency of a cycle of `count`, or at so many of the `first`."""
    return np.exp(np.square(sd) * (np.cos(2 * np.pi / count * np.arange(first or count)) - 1))
