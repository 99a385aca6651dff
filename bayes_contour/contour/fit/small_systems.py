"""Many small linear systems, on which LAPACK would spend more in starting than in solving."""

import numpy as np

from bayes_contour.arrays import Floats
from bayes_contour.compiling import kernel


@kernel
def solve_each(grams: Floats, targets: Floats, ridge: float) -> Floats:
    """Solve (N, D, D) positive definite matrices, with `ridge` added to their diagonals, for (N, D) targets."""
    count, size = targets.shape
    found, work = np.empty((count, size)), np.empty((size, size + 1, count))
    for i in range(size):
        for n in range(count):
            for j in range(i, size):
                work[i, j, n] = grams[n, i, j] + ridge * (i == j)
            work[i, size, n] = targets[n, i]
    ratios = np.empty(count)
    for p in range(size):
        for i in range(p + 1, size):
            for n in range(count):
                ratios[n] = work[p, i, n] / work[p, p, n]
            for j in range(i, size + 1):
                for n in range(count):
                    work[i, j, n] -= ratios[n] * work[p, j, n]
    for i in range(size - 1, -1, -1):
        for n in range(count):
            rest = work[i, size, n]
            for j in range(i + 1, size):
                rest -= work[i, j, n] * found[n, j]
            found[n, i] = rest / work[i, i, n]
    return found
