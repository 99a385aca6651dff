"""From the sampler's round coordinates, the offsets, to each outline's features, warp and pose, and their prior."""

from typing import NamedTuple

import numpy as np

from bayes_contour.arrays import Floats
from bayes_contour.compiling import kernel
from bayes_contour.contour.fit.evidence import latent_precision
from bayes_contour.contour.model.density import Observed
from bayes_contour.contour.model.priors import WALL_SD
from bayes_contour.contour.posterior import geometry
from bayes_contour.contour.posterior.iterative import invert


class Chart(NamedTuple):
    """See `geometry.whitening` for the first four. An outline has L scores, then D parameters of its own."""

    origin: Floats  # (N, L + D)
    roots: Floats  # (N, L + D, L + D)
    directions: Floats  # (S, N (L + D))
    stretch: Floats  # (S,)
    precision: Floats  # (N, D, D), of the prior on the own parameters
    used: Floats  # (D,), zero for a shift that the model does not have
    covariates: Floats  # (N, P)
    centres: Floats  # (C, L), of NPCM's radial functions
    numbers: Floats  # those functions' width; the power of PCM's det Z'Z; the precision of NPCM's walls

    @property
    def for_pullback(self) -> tuple[Floats, ...]:
        return self.origin, self.roots, self.directions, self.stretch, self.used, self.centres, self.numbers


def make(centre: geometry.Centre, observed: Observed) -> Chart:
    model, (count, dimensions) = centre.model, centre.scores.shape
    roots, directions, stretch = geometry.whitening(centre, observed)
    prior = [count - centre.covariates.shape[1], 0.0] if model.latent.linear else [0.0, WALL_SD**-2]
    arrays = (
        np.hstack([centre.scores, centre.fit.own]), roots, directions.T, stretch,
        latent_precision(model, observed)[:, dimensions:, dimensions:], model.free, centre.covariates,
        model.latent.centres, [model.latent.width, *prior],
    )  # fmt: skip
    return Chart._make(np.array(array, dtype=float, order="C") for array in arrays)


@kernel
def _stretched(vector: Floats, directions: Floats, stretch: Floats) -> tuple:
    """The vector stretched along the directions, and its part along those that are pinned."""
    out, pinned = vector.copy(), np.zeros(len(vector))
    for s in range(len(stretch)):
        along, row = 0.0, directions[s]
        for i in range(len(vector)):
            along += row[i] * vector[i]
        for i in range(len(vector)):
            out[i] += (stretch[s] - 1) * along * row[i]
        for i in range(len(vector) * (stretch[s] == 0)):
            pinned[i] += along * row[i]
    return out, pinned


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
def unfold(
    offsets: Floats, origin: Floats, roots: Floats, directions: Floats, stretch: Floats, precision: Floats,
    used: Floats, covariates: Floats, centres: Floats, numbers: Floats,
) -> tuple:  # fmt: skip
    """Features (N, U), own parameters (N, D), the offsets' log prior, and three things for `pullback`.

    With their mean and spread pinned, PCM's N(0, I) scores are a uniformly random L-plane, whose density in this
    chart is a power of det Z'Z times the Jacobian of `_arc`. NPCM's are uniform between soft walls. A pinned direction
    is a standard normal that nothing else sees. A rotation is held within a radian or so, which only an outline that
    is left out can feel.
    """
    (total, size), dimensions, fixed = origin.shape, centres.shape[1], covariates.shape[1]
    white, pinned = _stretched(offsets, directions, stretch)
    values, d_values, gram = origin.copy(), np.zeros(origin.shape), np.zeros((dimensions, dimensions))
    features, own = np.empty((total, fixed + dimensions + len(centres))), np.empty((total, len(used)))
    squares, spreads = 0.0, np.zeros(dimensions if numbers[1] else 0)
    for n in range(total):
        for a in range(size):
            squares += pinned[n * size + a] ** 2
            for b in range(size):
                values[n, a] += roots[n, a, b] * white[n * size + b]
    for a in range(len(spreads)):
        for n in range(total):
            spreads[a] += (values[n, a] - origin[n, a]) ** 2 / total
        kept, taken, _ = _arc(spreads[a])
        squares += dimensions * spreads[a] - 2 * (numbers[1] - dimensions - 2) * np.log(taken)
        for n in range(total):
            values[n, a] = kept * origin[n, a] + taken * (values[n, a] - origin[n, a])
    for n in range(total):
        for a in range(len(used)):
            own[n, a] = used[a] * values[n, dimensions + a]
            for b in range(len(used)):
                d_values[n, dimensions + a] -= precision[n, a, b] * values[n, dimensions + b]
            squares -= d_values[n, dimensions + a] * values[n, dimensions + a]
        turn = values[n, -3] - origin[n, -3]
        squares, d_values[n, -3] = squares + turn**2, d_values[n, -3] - turn
        for a in range(fixed):
            features[n, a] = covariates[n, a]
        for a in range(dimensions):
            features[n, fixed + a], beyond = values[n, a], values[n, a] - min(max(values[n, a], -1.0), 1.0)
            squares, d_values[n, a] = squares + numbers[2] * beyond**2, -numbers[2] * beyond
            for b in range(dimensions):
                gram[a, b] += values[n, a] * values[n, b]
        for c in range(len(centres)):
            square = 0.0
            for a in range(dimensions):
                square += (values[n, a] - centres[c, a]) ** 2
            features[n, fixed + dimensions + c] = np.exp(-square / (2 * numbers[0] ** 2))
    squares += numbers[1] * invert(gram)
    for n in range(total):
        for a in range(dimensions):
            for b in range(dimensions):
                d_values[n, a] -= numbers[1] * gram[a, b] * values[n, b]
    return features, own, -squares / 2, d_values, pinned, spreads


@kernel
def pullback(
    d_features: Floats, d_own: Floats, d_prior: Floats, features: Floats, by_values: Floats, pinned: Floats,
    spreads: Floats, origin: Floats, roots: Floats, directions: Floats, stretch: Floats, used: Floats, centres: Floats,
    numbers: Floats,
) -> Floats:  # fmt: skip
    """The gradient of the offsets, from those of `unfold`'s first three results; its others come next."""
    (total, size), dimensions, weight = by_values.shape, centres.shape[1], d_prior.item()
    radial, pulls, d_white = features.shape[1] - len(centres), np.empty((total, size)), np.zeros(total * size)
    for n in range(total):
        for a in range(size):
            if a < dimensions:
                pull, score = d_features[n, radial - dimensions + a], features[n, radial - dimensions + a]
                for c in range(len(centres)):
                    pull += (
                        d_features[n, radial + c] * features[n, radial + c] * (centres[c, a] - score) / numbers[0] ** 2
                    )
            else:
                pull = used[a - dimensions] * d_own[n, a - dimensions]
            pulls[n, a] = pull + weight * by_values[n, a]
    for a in range(len(spreads)):
        (kept, taken, slope), scores = _arc(spreads[a]), features[:, radial - dimensions + a]
        d_spread = weight * ((numbers[1] - dimensions - 2) * slope - dimensions / 2)
        for n in range(total):
            d_spread += pulls[n, a] * (slope * scores[n] - (slope + 0.5) * kept * origin[n, a])
        for n in range(total):
            pulls[n, a] = taken * pulls[n, a] + 2 * d_spread * (scores[n] - kept * origin[n, a]) / (taken * total)
    for n in range(total):
        for a in range(size):
            for b in range(size):
                d_white[n * size + b] += roots[n, a, b] * pulls[n, a]
    d_offsets = _stretched(d_white, directions, stretch)[0]
    for i in range(len(d_offsets)):
        d_offsets[i] -= weight * pinned[i]
    return d_offsets
