"""From the sampler's round coordinates, the offsets, to each specimen's features and own parameters, and their prior.

A specimen's latent values are its L scores, and then its own parameters.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from bayes_contour.arrays import Floats
from bayes_contour.compiling import kernel
from bayes_contour.contour.model.latent import GridLatent, radial_functions
from bayes_contour.contour.model.likelihood import own_prior_precision
from bayes_contour.contour.model.observed import Observed
from bayes_contour.contour.model.priors import WALL_SD
from bayes_contour.contour.posterior import whitening
from bayes_contour.contour.small_matrices import invert


class Reparameterisation(NamedTuple):
    """All are arrays, for the kernels. The last three are single numbers."""

    origin: Floats  # (N, latent values), at offsets of zero
    roots: Floats  # these three are a `Whitening`, with a direction in each row
    directions: NDArray[np.float32]  # reading them is most of the work
    stretch: Floats
    precision: Floats  # (N, own, own), of the prior on the own parameters
    used: Floats  # (own,), zero for a shift that the model does not have
    is_angle: Floats  # (own,)
    covariates: Floats  # (N, P)
    centres: Floats  # (C, L), of NPCM's radial functions
    width: Floats  # of the same
    plane_power: Floats  # PCM's, of det Z'Z
    wall_precision: Floats  # NPCM's, beyond ±1


class Unfolded(NamedTuple):
    features: Floats  # (N, U): the covariates, the scores and the radial functions
    own: Floats
    log_prior: float  # of the offsets
    # The rest is for `pullback`.
    d_values: Floats  # the prior's gradient by the latent values
    pinned: Floats  # the offsets' part along each direction, if it is pinned
    spreads: Floats  # the mean square step of each of PCM's scores


def make(centre: whitening.Centre, observed: Observed) -> Reparameterisation:
    model = centre.model
    latent = model.latent
    round_ = whitening.gauss_newton(centre, observed)
    is_angle = np.zeros(model.layout.size)
    is_angle[model.layout.rotations] = 1
    grid = isinstance(latent, GridLatent)
    arrays = {
        "origin": np.hstack([centre.scores, centre.fit.own]),
        "roots": round_.roots,
        "stretch": round_.stretch,
        "precision": own_prior_precision(model, observed),
        "used": model.free,
        "is_angle": is_angle,
        "covariates": centre.covariates,
        "centres": latent.centres if isinstance(latent, GridLatent) else np.empty((0, latent.dimensions)),
        "width": latent.width if isinstance(latent, GridLatent) else 1,
        "plane_power": 0 if grid else observed.members.sum() - centre.covariates.shape[1],
        "wall_precision": WALL_SD**-2 if grid else 0,
    }
    doubles = {name: np.array(array, float, order="C") for name, array in arrays.items()}
    return Reparameterisation(directions=as_rows(round_.directions), **doubles)


def as_rows(directions: Floats) -> NDArray[np.float32]:
    return np.array(directions.T, np.float32, order="C")


@kernel
def _stretched(vector: Floats, known: Reparameterisation, further: Floats) -> tuple:
    """The vector stretched along the directions and moved `further` along each, and its part along each pinned one."""
    stretched = vector.copy()
    pinned = np.zeros(len(known.stretch))
    for s in range(len(pinned)):
        row = known.directions[s]
        along = 0.0
        for i in range(len(vector)):
            along += row[i] * vector[i]
        pinned[s] = along * (known.stretch[s] == 0)
        step = (known.stretch[s] - 1) * along + further[s]
        for i in range(len(vector)):
            stretched[i] += step * row[i]
    return stretched, pinned


@kernel
def _arc(spread: float) -> tuple:
    """What the centre's scores, and a step from them of mean square `spread`, are multiplied by to give scores of the
    same length; and the second factor's log-derivative.

    Longer steps lead towards a right angle. Left on the tangent plane, a weak mode's scores have Cauchy's tails.
    """
    if spread < 1e-4:
        return np.exp(-spread / 2), np.exp(spread * (spread / 48 - 0.25)), spread / 24 - 0.25
    return np.exp(-spread / 2), np.sqrt(-np.expm1(-spread) / spread), (1 / np.expm1(spread) - 1 / spread) / 2


@kernel
def _onto_spheres(values: Floats, origin: Floats, power: float, spreads: Floats) -> float:
    """Move PCM's scores along `_arc`, and write their `spreads`. Returns minus twice that map's log Jacobian."""
    total = len(values)
    dimensions = len(spreads)
    squares = 0.0
    for a in range(dimensions):
        for n in range(total):
            spreads[a] += (values[n, a] - origin[n, a]) ** 2 / total
        kept, taken, _ = _arc(spreads[a])
        squares += dimensions * spreads[a] - 2 * (power - dimensions - 2) * np.log(taken)
        for n in range(total):
            values[n, a] = kept * origin[n, a] + taken * (values[n, a] - origin[n, a])
    return squares


@kernel
def _score_prior(scores: Floats, power: float, wall_precision: float, d_values: Floats) -> float:
    """Minus twice their log prior. Its gradient goes to the first columns of `d_values`.

    With their mean and spread pinned, PCM's N(0, I) scores are a uniformly random L-plane, whose density is a power
    of det Z'Z. NPCM's are uniform between soft walls.
    """
    total, dimensions = scores.shape
    inverse = np.zeros((dimensions, dimensions))
    for n in range(total):
        for a in range(dimensions):
            for b in range(dimensions):
                inverse[a, b] += scores[n, a] * scores[n, b]
    squares = power * invert(inverse)
    for n in range(total):
        for a in range(dimensions):
            beyond = scores[n, a] - min(max(scores[n, a], -1.0), 1.0)
            squares += wall_precision * beyond**2
            d_values[n, a] = -wall_precision * beyond
            for b in range(dimensions):
                d_values[n, a] -= power * inverse[a, b] * scores[n, b]
    return squares


@kernel
def unfold(offsets: Floats, known: Reparameterisation) -> Unfolded:
    """A pinned direction is a standard normal that nothing else sees. A rotation is held within a radian or so of the
    origin's, which only a specimen that is left out can feel."""
    total, size = known.origin.shape
    n_centres, dimensions = known.centres.shape
    n_covariates = known.covariates.shape[1]
    power = known.plane_power.item()
    white, pinned = _stretched(offsets, known, np.zeros(len(known.stretch)))
    values = known.origin.copy()
    squares = np.dot(pinned, pinned)  # minus twice the log prior
    for n in range(total):
        for a in range(size):
            step = 0.0
            for b in range(size):
                step += known.roots[n, a, b] * white[np.uint64(n * size + b)]
            values[n, a] += step
    spreads = np.zeros(dimensions if power else 0)
    squares += _onto_spheres(values, known.origin, power, spreads)

    scores = values[:, :dimensions].copy()
    d_values = np.zeros(values.shape)
    squares += _score_prior(scores, power, known.wall_precision.item(), d_values)
    radial = radial_functions(scores, known.centres, known.width.item())
    features = np.empty((total, n_covariates + dimensions + n_centres))
    own = np.empty((total, size - dimensions))
    for n in range(total):
        for a in range(n_covariates):
            features[n, a] = known.covariates[n, a]
        for a in range(dimensions):
            features[n, n_covariates + a] = scores[n, a]
        for c in range(n_centres):
            features[n, n_covariates + dimensions + c] = radial[n, c]
        for a in range(size - dimensions):
            value = values[n, dimensions + a]
            own[n, a] = known.used[a] * value
            pull = 0.0
            for b in range(size - dimensions):
                pull += known.precision[n, a, b] * values[n, dimensions + b]
            turn = known.is_angle[a] * (value - known.origin[n, dimensions + a])
            squares += pull * value + turn**2
            d_values[n, dimensions + a] = -pull - turn
    return Unfolded(features, own, -squares / 2, d_values, pinned, spreads)


@kernel
def pullback(
    d_features: Floats, d_own: Floats, d_log_prior: float, unfolded: Unfolded, known: Reparameterisation
) -> Floats:
    """The gradient of the offsets, from those of `unfold`'s first three results."""
    total, size = known.origin.shape
    n_centres, dimensions = known.centres.shape
    first_score = known.covariates.shape[1]
    first_radial = first_score + dimensions
    features = unfolded.features
    d_values = np.empty((total, size))
    for n in range(total):
        for a in range(dimensions):
            pull = d_features[n, first_score + a]
            for c in range(n_centres):
                slope = (known.centres[c, a] - features[n, first_score + a]) / known.width.item() ** 2
                pull += d_features[n, first_radial + c] * features[n, first_radial + c] * slope
            d_values[n, a] = pull + d_log_prior * unfolded.d_values[n, a]
        for a in range(dimensions, size):
            pull = known.used[a - dimensions] * d_own[n, a - dimensions]
            d_values[n, a] = pull + d_log_prior * unfolded.d_values[n, a]

    for a in range(len(unfolded.spreads)):
        kept, taken, slope = _arc(unfolded.spreads[a])
        scores = features[:, first_score + a]
        d_spread = d_log_prior * ((known.plane_power.item() - dimensions - 2) * slope - dimensions / 2)
        for n in range(total):
            d_spread += d_values[n, a] * (slope * scores[n] - (slope + 0.5) * kept * known.origin[n, a])
        for n in range(total):
            step = (scores[n] - kept * known.origin[n, a]) / taken
            d_values[n, a] = taken * d_values[n, a] + 2 * d_spread * step / total

    d_white = np.zeros((total, size))
    for n in range(total):
        for a in range(size):
            pull = d_values[n, a]
            for b in range(size):
                d_white[n, b] += known.roots[n, a, b] * pull
    return _stretched(d_white.reshape(-1), known, -d_log_prior * unfolded.pinned)[0]
