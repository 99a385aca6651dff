"""The weak prior: weights ~ Dirichlet(2), means ~ Normal(0, 4²), precisions ~ Wishart(d + 2, I).

At its mode each part weighs as much as one row in each component. The copula cannot see a column's
location and scale, so those are the prior's to choose, and only the ratio of the means' spread to the
components' matters.
"""

import math

import numpy as np

from bayes_contour.compiling import kernel
from bayes_contour.copula.mixture import Mixture, precision_of

CONCENTRATION = 2.0
MEAN_SD = 4.0
EXTRA_DEGREES = 2.0


@kernel
def log_prior(
    weights: np.ndarray, means: np.ndarray, covariances: np.ndarray
) -> tuple[float, np.ndarray, np.ndarray, np.ndarray]:
    """The log-density of the weights, means and precisions, up to a constant.

    Also its gradient in the weights, means and covariances.
    """
    components, d = means.shape
    value, power = 0.0, 0.5 * (EXTRA_DEGREES - 1)
    d_weights, d_means = np.empty(components), np.empty((components, d))
    d_covariances = np.zeros((components, d, d))
    for k in range(components):
        precision, log_determinant = precision_of(covariances[k])
        value += (CONCENTRATION - 1) * math.log(weights[k]) + power * log_determinant
        d_weights[k] = (CONCENTRATION - 1) * (1 / weights[k] - components)
        for a in range(d):
            value -= 0.5 * (precision[a, a] + (means[k, a] / MEAN_SD) ** 2)
            d_means[k, a] = -means[k, a] / MEAN_SD**2
            for b in range(d):
                d_covariances[k, a, b] -= power * precision[a, b]
                for m in range(d):
                    d_covariances[k, a, b] += 0.5 * precision[a, m] * precision[b, m]
    return value, d_weights, d_means, d_covariances


def preferred_frame(mixture: Mixture) -> tuple[np.ndarray, np.ndarray]:
    """The centre and scale of each column for which `mixture.rescaled` has the highest prior."""
    centre = mixture.means.mean(axis=0)
    spread = ((mixture.means - centre) ** 2).sum(axis=0) / MEAN_SD**2
    sharpness = np.einsum("kjj->j", np.linalg.inv(mixture.covariances))
    power = (EXTRA_DEGREES - 1) * len(mixture.weights)
    return centre, np.sqrt((power + np.sqrt(power**2 + 4 * spread * sharpness)) / (2 * sharpness))


def copula_log_prior(mixture: Mixture) -> tuple[float, Mixture]:
    """The prior in its preferred frame, which depends on the copula alone, and its gradient."""
    centre, scale = preferred_frame(mixture)
    value, d_weights, d_means, d_covariances = log_prior(*mixture.rescaled(centre, scale))
    return value, Mixture(d_weights, d_means / scale, d_covariances / np.outer(scale, scale))
