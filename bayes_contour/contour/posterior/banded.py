"""Symmetric positive definite systems with a band of varying width.

`band[i, d]` is entry (i, i + d), and `reach[i]` is the number of entries that row i has, the diagonal included.
No row may end before the one above it, so that factoring fills in nothing outside the band.
"""

import numpy as np

from bayes_contour.arrays import Floats, Indices
from bayes_contour.compiling import kernel


@kernel
def factor(band: Floats, reach: Indices) -> float:
    """Overwrite A = L D L' with D on the diagonal and L' beside it. Returns log det A, or NaN."""
    log_det = 0.0
    for i in range(len(band)):
        pivot = band[i, 0]
        log_det += np.log(pivot)
        for d in range(1, reach[i]):
            ratio, source, target = band[i, d] / pivot, band[i, d : reach[i]], band[i + d]
            for k in range(len(source)):
                target[k] -= ratio * source[k]
            band[i, d] = ratio
    return log_det


@kernel
def solve(factors: Floats, reach: Indices, values: Floats) -> None:
    """Overwrite b with A⁻¹b."""
    for i in range(len(factors)):
        row, rest, here = factors[i, 1 : reach[i]], values[i + 1 :], values[i]
        for k in range(len(row)):
            rest[k] -= row[k] * here
        values[i] = here / factors[i, 0]
    for i in range(len(factors) - 1, -1, -1):
        row, rest, total = factors[i, 1 : reach[i]], values[i + 1 :], 0.0
        for k in range(len(row)):
            total += row[k] * rest[k]
        values[i] -= total


@kernel
def invert(factors: Floats, reach: Indices) -> None:
    """Overwrite the factors with the entries of A⁻¹ that lie in the band, by Takahashi's recurrence."""
    new = np.empty(factors.shape[1])
    for i in range(len(factors) - 1, -1, -1):
        for d in range(reach[i]):
            new[d] = 0
        for d in range(1, reach[i]):
            weight, later = factors[i, d], factors[i, d + 1 : reach[i]]
            known, target, total = factors[i + d, 1:], new[d + 1 :], weight * factors[i + d, 0]
            for k in range(len(later)):
                target[k] -= weight * known[k]
                total += later[k] * known[k]
            new[d] -= total
        diagonal = 1 / factors[i, 0]
        for d in range(1, reach[i]):
            diagonal -= factors[i, d] * new[d]
            factors[i, d] = new[d]
        factors[i, 0] = diagonal
