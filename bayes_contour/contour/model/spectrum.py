"""The information that outlines hold on the curves, one frequency at a time.

In a basis of waves, the curves' precision is nearly block diagonal, with a small block over the features for each
wave. Those blocks give its determinant closely, and precondition its exact solution.
"""

from typing import NamedTuple

import numpy as np
from scipy import linalg

from bayes_contour.arrays import Floats
from bayes_contour.compiling import kernel
from bayes_contour.contour.model.filters import LAG
from bayes_contour.contour.model.observed import MISSING, Observed
from bayes_contour.contour.model.splines import design


class Waves(NamedTuple):
    """K curves of unit mean square, which are independent under the prior."""

    coefficients: Floats  # (K, K), a wave in each column
    roughness: Floats  # (K,), each one's prior precision at unit scale
    frequencies: Floats  # (K,), in radians for the whole time


def waves(table: Floats, penalty: Floats, closed: bool) -> Waves:
    count = 4 * table.shape[1]
    values, slopes = design((np.arange(count) + 0.5) / count, table, closed)
    roughness, vectors = linalg.eigh(penalty, values.T @ values / count)
    return Waves(np.ascontiguousarray(vectors), roughness, np.sqrt(((slopes @ vectors) ** 2).mean(axis=0)))


def reach(observed: Observed, closed: bool) -> Floats:
    """(N, 2): each outline's time between points, and the time that it covers over its looseness squared."""
    gaps = np.where(observed.mask, observed.gaps.clip(0, MISSING), 0)
    covered = gaps[:, int(not closed) :].sum(axis=1)
    return np.column_stack([covered / observed.counts, covered / observed.looseness**2])


@kernel
def information(frequencies: Floats, reach: Floats, noise: Floats) -> Floats:
    """(K, N): the precision with which each outline shows each wave, from the residuals' spectral density."""
    out = np.empty((len(frequencies), len(reach)))
    for n in range(len(reach)):
        step, weight = reach[n, 0], reach[n, 1] / noise[0] ** 2
        if len(noise) == 2:
            lagged = noise[1] ** (step / LAG)
            for k in range(len(frequencies)):
                ripple = 1 + lagged**2 - 2 * lagged * np.cos(frequencies[k] * step)
                out[k, n] = weight * ripple / (step * (1 - lagged**2))
        else:
            rate = np.sqrt(3) / noise[2]
            power, fastest = 4 * (1 - noise[1]) * rate**3, 2 * np.pi / step
            for k in range(len(frequencies)):
                own, alias = rate**2 + frequencies[k] ** 2, rate**2 + (fastest - frequencies[k]) ** 2
                out[k, n] = weight / (noise[1] * step + power / own**2 + power / alias**2)
    return out
