"""Basis functions of time, for curves (equation 1) and for the log-speed of warps (equation 2).

The kernels evaluate uniform cubic B-splines only. Any other basis is a table: the coefficients of a fine spline
that interpolates each of its functions, to about 1e-8.
"""

import numpy as np
from scipy import ndimage

from bayes_contour.arrays import Floats
from bayes_contour.contour.curves import even
from bayes_contour.contour.model.splines import combine, spline

FINE_SPLINE = 1024


def _von_mises(t: Floats, size: int, closed: bool) -> Floats:
    return np.exp((size / 2 if closed else 2 * size) * (_cosines(t, size, closed) - 1))


def _wrapped_cauchy(t: Floats, size: int, closed: bool) -> Floats:
    radius = np.exp(-(3 if closed else 1.5) * np.pi / size)  # a half-width of 1.5 times the spacing
    return (1 - radius) ** 2 / (1 + radius**2 - 2 * radius * _cosines(t, size, closed))


def _cosines(t: Floats, size: int, closed: bool) -> Floats:
    """Of the angle from each centre. An open curve takes half of the circle, with centres beyond its ends."""
    centres = even(size, True) if closed else np.linspace(-1.5 / size, 1 + 1.5 / size, size)
    return np.cos((2 if closed else 1) * np.pi * (t[:, None] - centres))


def _fourier(t: Floats, size: int, closed: bool) -> Floats:
    k = np.arange(size)
    if closed:
        return np.cos(2 * np.pi * t[:, None] * ((k + 1) // 2) - np.pi / 2 * (k % 2))
    return np.column_stack([np.ones_like(t), t, np.sin(np.pi * t[:, None] * k[1:-1])])


FUNCTIONS = {"von_mises": _von_mises, "fourier": _fourier, "wrapped_cauchy": _wrapped_cauchy}
NAMES = ("bspline", *FUNCTIONS)


def table(name: str, size: int, closed: bool) -> Floats:
    """(spline coefficients, size): the B-spline coefficients of each basis function."""
    if name == "bspline":
        return np.eye(size)
    margin = 0 if closed else 32
    centres = (np.arange(-margin, FINE_SPLINE + margin) - 1) / (FINE_SPLINE - 3 * (not closed))
    values = ndimage.spline_filter1d(FUNCTIONS[name](centres, size, closed), axis=0, mode="grid-wrap")
    return np.ascontiguousarray(values[margin : margin + FINE_SPLINE])


def whitened(basis: Floats) -> Floats:
    """The same span, with coefficients that are as well scaled as a B-spline's."""
    if len(basis) != FINE_SPLINE:
        return basis
    return np.ascontiguousarray(np.linalg.qr(basis)[0] * np.sqrt(basis.shape[0] / basis.shape[1]))


def roughness(basis: Floats, closed: bool, smooth_scale: float) -> Floats:
    """P such that c'Pc approximates the integral of f² + smooth_scale⁴ f''². Banded for B-splines."""
    size = len(basis)
    bends = np.diff(np.vstack([basis, basis[:2]]) if closed else basis, 2, axis=0) * size**2
    return (basis.T @ basis + smooth_scale**4 * bends.T @ bends) / size


def evaluate(basis: Floats, times: Floats, closed: bool) -> Floats:
    """The matrix Ω of equation 5, (times, functions)."""
    index, value, _ = spline(np.ascontiguousarray(times, dtype=float), len(basis), closed)
    return combine(index, value, basis)
