"""The density of scores whose effects, fixed and random, are integrated out."""

import numpy as np

from bayes_contour.arrays import Floats, Indices
from bayes_contour.compiling import kernel


@kernel
def _invert(matrix: Floats) -> float:
    """Invert a positive definite matrix in place, by Gauss and Jordan, and return its log-determinant."""
    total, size = 0.0, len(matrix)
    for k in range(size):
        pivot = matrix[k, k]
        total += np.log(pivot)
        matrix[k, k] = 1
        row = matrix[k]
        for b in range(size):
            row[b] /= pivot
        for a in range(size):
            if a != k:
                other = matrix[a]
                factor = other[k]
                other[k] = 0
                for b in range(size):
                    other[b] -= factor * row[b]
    return total


@kernel
def log_density(
    rows: Floats, leftover: Floats, sds: Floats, weights: Floats, columns: Floats, owners: Indices, largest: int,
    spare: int,
) -> tuple[float, Floats, Floats, Floats]:  # fmt: skip
    """The log-density of independent directions, and its gradients in the first three arguments.

    Direction j is normal with covariance s² I + s_L² diag(weights) + C diag(s_owners²) C' over its `rows[:, j]`,
    where `sds[:, j]` holds the s, the residual's last, L is `largest` and C is `columns`. It has `spare` further
    contrasts of residual alone, whose squares add to `leftover[j]`. See `Strata`.
    """
    count, size = columns.shape
    total = -0.5 * np.log(2 * np.pi) * (count + spare) * len(leftover)
    d_rows, d_leftover, d_sds = np.empty_like(rows), np.empty_like(leftover), np.zeros_like(sds)
    scaled, weighted = np.empty((count, size)), np.empty((count, size))
    precision, pull, parts = np.empty(count), np.empty(size), np.empty(size)
    for j in range(len(leftover)):
        sd, top = sds[-1, j], sds[largest, j]
        pull[:] = 0
        for r in range(count):
            precision[r] = 1 / (sd**2 + top**2 * weights[r])
            total += 0.5 * np.log(precision[r])
            for c in range(size):
                scaled[r, c] = columns[r, c] * sds[owners[c], j]
                weighted[r, c] = scaled[r, c] * precision[r]
                pull[c] += weighted[r, c] * rows[r, j]
        inner = np.dot(scaled.T, weighted)
        for c in range(size):
            inner[c, c] += 1
        total -= 0.5 * (_invert(inner) + leftover[j] / sd**2) + spare * np.log(sd)
        for c in range(size):
            parts[c] = 0
            for b in range(size):
                parts[c] += inner[c, b] * pull[b]
            d_sds[owners[c], j] += (parts[c] ** 2 - 1 + inner[c, c]) / max(sds[owners[c], j], 1e-300)
        spread = np.dot(weighted, inner)
        d_leftover[j] = -0.5 / sd**2
        d_sds[-1, j] += leftover[j] / sd**3 - spare / sd
        for r in range(count):
            solved, own = precision[r] * rows[r, j], precision[r]
            for c in range(size):
                solved -= weighted[r, c] * parts[c]
                own -= spread[r, c] * weighted[r, c]
            total -= 0.5 * solved * rows[r, j]
            d_rows[r, j] = -solved
            d_sds[-1, j] += sd * (solved**2 - own)
            d_sds[largest, j] += top * weights[r] * (solved**2 - own)
    return total, d_rows, d_leftover, d_sds
