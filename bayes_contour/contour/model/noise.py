"""The residuals along an outline. Lags and lengths are fractions of the whole time; x and y are independent.

The lags are in searched time. In arc length, an outline would weigh least where it is longest, and shrink the mean.
"""

from typing import NamedTuple

import numpy as np

from bayes_contour.arrays import Floats
from bayes_contour.contour.model.filters import LAG


class Smooth(NamedTuple):
    """The default: smooth misfit, a Matérn 3/2 process that goes round a closed outline, plus white tracing noise."""

    noise_sd: float  # of the two together
    tracing_share: float  # of the variance
    misfit_length: float

    @property
    def tracing_sd(self) -> float:
        return self.noise_sd * self.tracing_share**0.5

    @property
    def misfit_sd(self) -> float:
        return self.noise_sd * (1 - self.tracing_share) ** 0.5

    @property
    def noise_correlation(self) -> float:
        x = 3**0.5 * LAG / self.misfit_length
        return (1 - self.tracing_share) * (1 + x) * np.e**-x

    def shortened(self, longest: float) -> "Smooth":
        """With the same tracing noise and fine detail, but only the misfit that is no longer than `longest`."""
        if self.misfit_length <= longest:
            return self
        variance = self.tracing_sd**2 + self.misfit_sd**2 * (longest / self.misfit_length) ** 3
        return Smooth(variance**0.5, self.tracing_sd**2 / variance, longest)


class Chain(NamedTuple):
    """AR(1). With no correlation it is the paper's noise; with some, that of models saved in format 1."""

    noise_sd: float
    noise_correlation: float = 0.0

    @property
    def tracing_sd(self) -> float:
        return self.noise_sd * (self.noise_correlation == 0)

    @property
    def misfit_sd(self) -> float:
        return self.noise_sd * (self.noise_correlation > 0)

    def shortened(self, longest: float) -> "Chain":
        return self


type Noise = Smooth | Chain

REPORTED = ("noise_sd", "noise_correlation", "misfit_sd", "tracing_sd")


def values(noise: Noise, longest: float = np.inf) -> Floats:
    """What the kernels take, with the misfit's length cut to `longest`. The array's size tells them the kind."""
    array = np.array(noise, dtype=float)
    array[2:] = np.minimum(array[2:], longest)
    return array
