"""The residuals of one part: their Gram matrix, its pullback, and their Jacobian.

`curves`, (M, D, U), is μ beside W, as the coefficients of M B-splines. The residual of equations 12 and 20 is
Φ(μ + Wγ) - x, which is the matrix [Φμ - x, ΦW] times the features. So under any noise, its white square is γ'Gγ.
"""

from typing import NamedTuple

import numpy as np

from bayes_contour.arrays import Floats, Indices
from bayes_contour.compiling import kernel
from bayes_contour.contour.model import registration
from bayes_contour.contour.model.filters import Filters, whiten_each, whiten_transposed
from bayes_contour.contour.model.registration import Registered
from bayes_contour.contour.model.splines import Splines, combine, combine_transposed, splines_at, warp_jacobians
from bayes_contour.contour.small_matrices import column_products


class Gram(NamedTuple):
    matrices: Floats  # (N, U, U): G
    white: Floats  # (N, J, D U): the whitened [Φμ - x, ΦW]
    basis: Splines  # at every specimen's warped times in turn


def _basis(registered: Registered, size: int) -> Splines:
    return splines_at(registered.times.ravel(), size, registered.closed)


def _along(numbers: Indices, weights: Floats, curves: Floats, total: int) -> Floats:
    """(N, J, D U): the curves, or their slopes, at the times of a `_basis`."""
    table = np.ascontiguousarray(curves).reshape(len(curves), -1)
    return combine(numbers, weights, table, np.empty((len(numbers), table.shape[1]))).reshape(total, -1, table.shape[1])


def _residual_matrices(registered: Registered, basis: Splines, curves: Floats) -> Floats:
    """(N, J, D U): [Φμ - x, ΦW]."""
    rows = _along(basis.numbers, basis.values, curves, len(registered.points))
    rows.reshape(-1)[:: curves.shape[2]] -= registered.points.reshape(-1)
    return rows


def gram(registered: Registered, curves: Floats, filters: Filters) -> Gram:
    """A part that a specimen lacks has no points, and a Gram matrix of zeros."""
    basis = _basis(registered, len(curves))
    white = _residual_matrices(registered, basis, curves)
    whiten_each(white, filters)
    return Gram(column_products(white.reshape(len(white), -1, curves.shape[2])), white, basis)


def pullback(
    registered: Registered, curves: Floats, filters: Filters, gram: Gram, moments: Floats, d_curves: Floats
) -> Floats:
    """The gradient of -trace(G E[γγ']) / 2, with the `moments` held.

    That is the expected complete log-likelihood. At the posterior's own moments, its gradient is also that of the
    log-likelihood with the scores integrated out (Fisher's identity), whichever the latent model.

    Returns that of the own parameters. That of the curves is added to `d_curves`, which is (N, M, D, U) for each
    specimen's, or (1, M, D, U) for their sum.
    """
    total, most, width = gram.white.shape
    size, _, n_features = curves.shape
    numbers, values, slopes = gram.basis
    d_rows = (gram.white.reshape(total, -1, n_features) @ -moments).reshape(total, most, width)
    whiten_transposed(d_rows, filters.steps, filters.counts)
    rows = numbers if len(d_curves) == 1 else _in_own_blocks(numbers, size, total)
    combine_transposed(rows, values, d_rows.reshape(-1, width), d_curves.reshape(-1, width))
    d_times = np.einsum("njk,njk->nj", _along(numbers, slopes, curves, total), d_rows)
    d_points = -d_rows.reshape(-1)[::n_features].reshape(registered.points.shape)
    return registration.pullback(registered, d_points, d_times)


def _in_own_blocks(numbers: Indices, size: int, total: int) -> Indices:
    """The splines' numbers, in a table that has `size` rows for each specimen."""
    firsts = size * np.arange(total, dtype=numbers.dtype)
    return (numbers.reshape(total, -1) + firsts[:, None]).reshape(numbers.shape)


@kernel
def _side_by_side(
    rows: Floats, tangents: Floats, by_warp: Floats, has_shift: bool, by_angles: Floats, columns: Floats
) -> None:
    """Write a Jacobian's (points, D, ·) `columns`."""
    n_axes = columns.shape[1]
    warp = np.uint64(rows.shape[2])
    shift = np.uint64(rows.shape[2] + by_warp.shape[1])
    for j in range(len(columns)):
        for a in range(n_axes):
            tangent = tangents[j, a]
            for u in range(rows.shape[2]):
                columns[j, a, u] = rows[j, a, u]
            for q in range(by_warp.shape[1]):
                columns[j, a, warp + np.uint64(q)] = tangent * by_warp[j, q]
            columns[j, a, shift] = tangent * has_shift
            for r in range(by_angles.shape[1]):
                columns[j, a, shift + np.uint64(1 + r)] = by_angles[j, r, a]
            for b in range(n_axes):
                columns[j, a, b - n_axes] = -1.0 if a == b else 0.0


def jacobian(registered: Registered, curves: Floats, features: Floats, has_shift: bool) -> Floats:
    """(N, J, D, U + Q + 1 + R + D): the residual's derivatives by γ, and then by the own parameters at `features`.

    The padding is not zero until it is whitened.
    """
    total, most, n_axes = registered.points.shape
    size, _, n_features = curves.shape
    basis = _basis(registered, size)
    rows = _residual_matrices(registered, basis, curves).reshape(total * most, n_axes, n_features)
    tangents = _along(basis.numbers, basis.slopes, curves, total).reshape(total, -1, n_features) @ features[..., None]
    timing = registered.given_times, registered.times, registered.speeds, registered.counts
    by_warp = warp_jacobians(*timing, registered.warp_table, registered.closed).reshape(
        len(rows), registered.warp_table.shape[1]
    )
    by_angles = registered.given_points @ -registered.rotation_slopes.reshape(total, -1, n_axes).mT
    by_angles = by_angles.reshape(len(rows), -1, n_axes)
    columns = np.empty((len(rows), n_axes, n_features + by_warp.shape[1] + 1 + by_angles.shape[1] + n_axes))
    _side_by_side(rows, tangents.reshape(-1, n_axes), by_warp, has_shift, by_angles, columns)
    return columns.reshape(total, most, n_axes, -1)


def curves_at(registered: Registered, own_curves: Floats) -> Floats:
    """(N, J, D): each specimen's own curve, (N, M, D), at its warped times. The padding is zero."""
    total, size, n_axes = own_curves.shape
    basis = _basis(registered, size)
    found = _along(_in_own_blocks(basis.numbers, size, total), basis.values, own_curves.reshape(-1, n_axes), total)
    found[np.arange(found.shape[1]) >= registered.counts[:, None]] = 0
    return found
