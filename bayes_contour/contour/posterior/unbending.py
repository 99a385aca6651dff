"""Coordinates for a Matérn noise in which its posterior is round, though its share or its length lies near a bound.

The data see the share and the length, and not their logits. So towards a bound a logit has a long flat tail, and the
ridge along which the values trade against each other bends there. Both are undone here, by a change of variables.
"""

from math import copysign, exp, log
from typing import Any, NamedTuple

import numpy as np

from bayes_contour.arrays import Floats, Indices
from bayes_contour.contour.model.noise import MaternNoise
from bayes_contour.contour.posterior.density import JointDensity

WIDENING = 2.0  # of the tail of a logit whose sd is one or more
FARTHEST = 30.0  # of an offset or a logit, beyond which a step has overshot


class _Stretched(NamedTuple):
    value: float
    slope: float
    log_slope_slope: float


def _expit(x: float) -> float:
    return 1 / (1 + exp(-max(x, -FARTHEST)))


def lopsidedness(origin: Any, sd: Any) -> Any:
    """Of a logit's posterior, signed towards the nearer bound."""
    return WIDENING * np.minimum(sd, 1) * np.tanh(origin / 2)


def _stretched(offset: float, origin: float, sd: float) -> _Stretched:
    """A logit's step from its origin: `sd` times the offset, and more on the side of the nearer bound."""
    side = copysign(1, origin)
    more = sd * abs(float(lopsidedness(origin, sd)))
    x = 2 * min(side * offset, FARTHEST) - 1
    rise = _expit(x)
    slope = sd + more * rise
    return _Stretched(
        sd * offset + side * more * log(1 + exp(x)) / 2, slope, 2 * side * more * rise * (1 - rise) / slope
    )


def _seen(logit: float, origin: float) -> tuple[float, float]:
    """The change in the value itself, in units of the logit at the origin; and its slope."""
    start = _expit(origin)
    now = _expit(logit)
    unit = start * _expit(-origin)
    return (now - start) / unit, now * _expit(-logit) / unit


class _Noise:
    """One part's. The length is placed first, then the share given it, and then the sd given both."""

    def __init__(self, places: Indices, origin: Floats, axes: Floats) -> None:
        covariance = axes @ axes.T
        self.places = places
        self.origin = origin.tolist()
        self.to_offsets = np.linalg.inv(axes)
        self.sds = np.linalg.cholesky(covariance[::-1, ::-1]).diagonal()[::-1].tolist()
        self.share_by_length = covariance[1, 2] / covariance[2, 2]
        self.sd_by_rest = np.linalg.solve(covariance[1:, 1:], covariance[1:, 0]).tolist()

    def bent(self, straight: Floats) -> tuple[Floats, Floats, float, Floats]:
        """The density's own offsets; their Jacobian; its log determinant but for a constant; and the gradient."""
        _, share_origin, length_origin = self.origin
        by_share, by_length = self.sd_by_rest
        length = _stretched(straight[2], length_origin, self.sds[2])
        share = _stretched(straight[1], share_origin, self.sds[1])
        seen_length, length_slope = _seen(length_origin + length.value, length_origin)
        share_step = share.value + self.share_by_length * seen_length
        seen_share, share_slope = _seen(share_origin + share_step, share_origin)
        sd_step = self.sds[0] * straight[0] + by_share * seen_share + by_length * seen_length

        through_length = length_slope * length.slope
        sd_through_length = (by_length + by_share * share_slope * self.share_by_length) * through_length
        jacobian = [
            [self.sds[0], by_share * share_slope * share.slope, sd_through_length],
            [0, share.slope, self.share_by_length * through_length],
            [0, 0, length.slope],
        ]
        return (
            self.to_offsets @ [sd_step, share_step, length.value],
            self.to_offsets @ jacobian,
            log(share.slope * length.slope),
            np.array([0, share.log_slope_slope, length.log_slope_slope]),
        )


class Unbent:
    """A `JointDensity` over other offsets for its noises."""

    def __init__(self, density: JointDensity) -> None:
        self._density = density
        self._noises = [
            _Noise(places, density.origin[places], density.axes[np.ix_(places, places)])
            for places in density.scales.of_parts
            if len(places) == len(MaternNoise._fields)
        ]

    def bent(self, straight: Floats) -> Floats:
        """The density's own vector."""
        vector = straight.copy()
        for noise in self._noises:
            vector[noise.places] = noise.bent(straight[noise.places])[0]
        return vector

    def __call__(self, straight: Floats) -> tuple[float, Floats]:
        vector = straight.copy()
        found = [noise.bent(straight[noise.places]) for noise in self._noises]
        for noise, (offsets, *_) in zip(self._noises, found, strict=True):
            vector[noise.places] = offsets
        value, gradient = self._density(vector)
        for noise, (_, jacobian, log_determinant, slopes) in zip(self._noises, found, strict=True):
            value += log_determinant
            gradient[noise.places] = gradient[noise.places] @ jacobian + slopes
        return value, gradient
