"""Small positive definite matrices, on which LAPACK would spend more in starting than in solving."""

import numpy as np

from bayes_contour.arrays import Floats
from bayes_contour.compiling import kernel


def column_products(tall: Floats) -> Floats:
    """(N, C, C): A'A of each. NumPy would see the symmetry, and its routine for that is half as fast on few columns."""
    found = np.empty((len(tall), tall.shape[2], tall.shape[2]))
    np.matmul(tall.mT, tall[..., 1:], found[..., 1:])
    found[:, 1:, 0] = found[:, 0, 1:]
    found[:, 0, 0] = np.vecdot(tall[..., 0], tall[..., 0])
    return found


def inverse_roots(matrices: Floats) -> Floats:
    """L⁻¹ of each LL'. They are NaN if a sampler's step has overshot, so that it is rejected."""
    try:
        return np.linalg.inv(np.linalg.cholesky(matrices))
    except np.linalg.LinAlgError:
        return np.full(matrices.shape, np.nan)


def through_roots(inverses: Floats, products: Floats, d_log_determinant: float | Floats) -> Floats:
    """The gradient by each LL', not yet symmetric, of a function of white values times L⁻¹ and of log det L⁻¹.

    `products` are the white values' outer products with their own gradients, summed.
    """
    identity = np.eye(inverses.shape[-1])
    lower = np.tril(-products - d_log_determinant * identity) * (1 - identity / 2)
    return inverses.mT @ lower @ inverses


@kernel
def invert(matrix: Floats) -> float:
    """Invert one in place, by Gauss and Jordan, and return its log determinant."""
    size = len(matrix)
    log_determinant = 0.0
    for p in range(size):
        row = matrix[p]
        pivot = row[p]
        log_determinant += np.log(pivot)
        row[p] = 1
        for b in range(size):
            row[b] /= pivot
        for a in range(size):
            if a != p:
                other = matrix[a]
                factor = other[p]
                other[p] = 0
                for b in range(size):
                    other[b] -= factor * row[b]
    return log_determinant


@kernel
def solve_each(matrices: Floats, targets: Floats, ridge: float) -> Floats:
    """Solve (N, S, S) matrices, with `ridge` added to their diagonals, for (N, S) targets, all N abreast."""
    count, size = targets.shape
    work = np.empty((size, size + 1, count))
    for i in range(size):
        for n in range(count):
            for j in range(i, size):
                work[i, j, n] = matrices[n, i, j] + ridge * (i == j)
            work[i, size, n] = targets[n, i]
    ratios = np.empty(count)
    for p in range(size):
        for i in range(p + 1, size):
            for n in range(count):
                ratios[n] = work[p, i, n] / work[p, p, n]
            for j in range(i, size + 1):
                for n in range(count):
                    work[i, j, n] -= ratios[n] * work[p, j, n]
    found = np.empty((count, size))
    for i in range(size - 1, -1, -1):
        for n in range(count):
            rest = work[i, size, n]
            for j in range(i + 1, size):
                rest -= work[i, j, n] * found[n, j]
            found[n, i] = rest / work[i, i, n]
    return found
