"""How a study's specimens were laid, and where their tracing began, as evidence on how each is to be matched.

Each of the two is an angle: the rotation that takes the input to the template, and the reference time of the first
point. Its prior mixes a von Mises, the same half a turn away, and a uniform. The shares of the nine pairs are learnt
together, since a specimen that lies upside down often starts at its other end too. An angle whose prior is not
uniform is called a habit of the study.
"""

from typing import NamedTuple

import numpy as np
from scipy import special

from bayes_contour.arrays import Floats, Indices

USUAL, OPPOSITE, ANYHOW = range(3)
MOST_CONCENTRATION = 100.0  # an sd of 0.1 radians, which the search's grid of starts can just resolve
LEAST_CONCENTRATION = 2.0  # anything broader is the uniform part's to explain
# The log-likelihood that a habit must gain over the uniform. Angles drawn at random reach the first in under one
# study in a hundred; the second is for the two ends of an open outline, where only a share is fitted.
NEEDED_GAIN = 8.0
NEEDED_GAIN_OF_ENDS = 4.0
ROUNDS = 5
RAYLEIGH = 2.5
NEGLIGIBLE = 0.01
INSISTED = 1e-3  # the share left to exceptions when the user says that there are none


class OrientationPrior(NamedTuple):
    """Rotation and then start. Mirrored specimens have means of their own."""

    means: Floats  # (2, 2): by angle and side
    concentrations: Floats  # (2,), zero where the angle is no evidence
    shares: Floats  # (3, 3)
    # The log-likelihood gained; by the weaker habit, if there are two. A tracing that starts at the top ties the
    # start to the rotation, however the specimens lay.
    gain: float

    @property
    def used(self) -> tuple[bool, bool]:
        return bool(self.concentrations[0] > 0), bool(self.concentrations[1] > 0)

    def usual_share(self, which: int) -> float:
        return float(self.shares.sum(axis=1 - which)[USUAL])


UNIFORM = OrientationPrior(np.zeros((2, 2)), np.zeros(2), np.full((3, 3), 1 / 9), 0.0)


def _parts(offsets: Floats, concentration: float, ends: bool) -> Floats:
    """(..., 3): each part's density over the uniform's. An open outline's start is one of two `ends`."""
    scale = (1 + np.exp(-2 * concentration)) / 2 if ends else special.i0e(concentration)
    cosine = np.cos(offsets)
    usual = np.exp(concentration * (cosine - 1))
    opposite = np.exp(-concentration * (cosine + 1))
    return np.stack([usual / scale, opposite / scale, np.ones_like(usual)], axis=-1)


def _both_parts(prior: OrientationPrior, angles: Floats, sides: Indices, closed: bool) -> list[Floats]:
    return [_parts(angles[k] - prior.means[k][sides], prior.concentrations[k], k == 1 and not closed) for k in (0, 1)]


def log_prior(prior: OrientationPrior, angles: Floats, sides: Indices, closed: bool) -> Floats:
    """Over the uniform's, for (2, ...) angles."""
    if not any(prior.used):
        return np.zeros(angles.shape[1:])
    rotation, start = _both_parts(prior, angles, sides, closed)
    return np.log(((rotation @ prior.shares) * start).sum(axis=-1))


def unusual(prior: OrientationPrior, angles: Floats, sides: Indices) -> np.ndarray:
    """Whether each specimen breaks a habit that three in four keep, by an eighth of a turn and by three sds.

    Those that lie exactly the other way round do not count against the habit, however many they are.
    """
    found = np.zeros(angles.shape[1:], bool)
    for k in (0, 1):
        if prior.used[k] and prior.usual_share(k) + (k == 0) * prior.shares[OPPOSITE].sum() > 0.75:
            offsets = abs(np.angle(np.exp(1j * (angles[k] - prior.means[k][sides]))))
            found |= offsets > max(np.pi / 4, 3 / np.sqrt(prior.concentrations[k]))
    return found


def _learn_one(angles: Floats, sides: Indices, weights: Floats, ends: bool) -> tuple[Floats, float, float]:
    """One angle's means and concentration by EM, and the log-likelihood gained."""
    around = np.linspace(0, 2 * np.pi, 2 if ends else 32, endpoint=False)
    by_side = np.array([weights * (sides == side) for side in (0, 1)])
    means = around[(by_side @ np.exp(8 * np.cos(angles[:, None] - around))).argmax(axis=1)]
    concentration = MOST_CONCENTRATION if ends else 10.0
    shares = np.array([0.6, 0.2, 0.2])
    densities = _parts(angles - means[sides], concentration, ends)
    for _ in range(ROUNDS):
        parts = shares * densities
        parts /= parts.sum(axis=1, keepdims=True)
        shares = weights @ parts / weights.sum()
        if not ends:
            resultants = by_side @ ((parts[:, USUAL] - parts[:, OPPOSITE]) * np.exp(1j * angles))
            length = min(abs(resultants).sum() / max(weights.sum() * (1 - shares[ANYHOW]), 1e-9), 0.999)
            means = np.angle(resultants)
            concentration = np.clip(length * (2 - length**2) / (1 - length**2), LEAST_CONCENTRATION, MOST_CONCENTRATION)
            densities = _parts(angles - means[sides], concentration, ends)
    return means, concentration, weights @ np.log(densities @ shares + 1e-300)


def learn_prior(
    angles: Floats, sides: Indices, weights: Floats, closed: bool, wanted: tuple[bool | str, bool | str]
) -> OrientationPrior:
    """From (2, M) angles of candidate matches, whose `weights` sum to one for each specimen.

    `wanted` holds the options `oriented` and `same_start`.
    """
    counted = weights > NEGLIGIBLE
    angles = angles[:, counted]
    sides = sides[counted]
    weights = weights[counted]
    means = np.zeros((2, 2))
    concentrations = np.zeros(2)
    allowed = np.ones((2, 3))
    least = np.inf
    for k, option in enumerate(wanted):
        ends = k == 1 and not closed
        # Rayleigh's test, of the angles and of their doubles, spares the EM where there is plainly nothing.
        sums = np.array([weights * (sides == side) for side in (0, 1)]) @ np.exp(1j * np.outer(angles[k], [1, 2]))
        if option and (option != "auto" or (abs(sums) ** 2).sum(axis=0).max() > RAYLEIGH * weights.sum()):
            means[k], concentration, gain = _learn_one(angles[k], sides, weights, ends)
            if option != "auto":
                allowed[k, 1:] = INSISTED
            if option != "auto" or gain > (NEEDED_GAIN_OF_ENDS if ends else NEEDED_GAIN):
                concentrations[k] = concentration
                least = min(least, gain)
    if not concentrations.any():
        return UNIFORM
    prior = OrientationPrior(means, concentrations, UNIFORM.shares, least)
    rotation, start = _both_parts(prior, angles, sides, closed)
    shares = prior.shares
    for _ in range(ROUNDS):
        counts = shares * ((rotation.T * weights / ((rotation @ shares) * start).sum(axis=1)) @ start)
        # Studies are laid one way but for slips, or either way evenly. Without this, outlines whose ends differ by
        # chance would drift into the share that lies the other way.
        for own in counts, counts.T:
            own[OPPOSITE] *= own[OPPOSITE].sum() / max(own[USUAL].sum(), own[OPPOSITE].sum(), 1e-9)
        counts = (counts + 1 / 9) * np.outer(*allowed)  # one specimen's worth keeps every exception possible
        shares = counts / counts.sum()
    return prior._replace(shares=shares)
