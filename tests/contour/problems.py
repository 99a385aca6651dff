"""Small contour problems with arbitrary parameters, for holding kernels to their twins."""

import numpy as np

from bayes_contour.contour.model import bases
from bayes_contour.contour.model.density import Fit, Model, Observed
from bayes_contour.contour.model.latent import Latent
from bayes_contour.contour.model.noise import Chain, Smooth
from bayes_contour.contour.model.priors import Priors

LINEAR, GRID = Latent(2), Latent(1, 9, 3, 0.5)
WHITE, CHAIN, SMOOTH = Chain(0.8), Chain(0.8, 0.7), Smooth(0.8, 0.2, 0.15)


def problem(closed, latent=LINEAR, noise=SMOOTH, basis="bspline", size=12, seed=0, pinned=False):
    """Four outlines of unequal lengths, with uneven times and a gap that spans several splines."""
    rng, counts = np.random.default_rng(seed), np.array([17, 11, 20, 14])
    observed = Observed(np.zeros((4, 20, 2)), np.zeros((4, 20)), np.zeros((4, 20)), counts)
    for n, count in enumerate(counts):
        steps = rng.uniform(0.3, 1, (2, count))
        steps[:, 5] = 4
        steps[:, 0] *= closed
        steps /= steps.sum(axis=1, keepdims=True)
        observed.times[n, :count], observed.gaps[n, :count] = steps[0].cumsum() - steps[0, 0] / 2, steps[1]
        observed.points[n, :count] = rng.normal(0, 0.5, (count, 2))
    observed.times[1] = observed.times[1] * 0.6 + 0.3 * observed.mask[1] * (not closed)  # a fragment
    observed.pinned[2, [3, 12]] = pinned
    observed.gaps[1] *= 1 if closed else 0.6
    observed.looseness[3] = 1.5
    features = latent.grid.shape[1]
    tables = bases.table(basis, size, closed), bases.table(basis, 5, closed)
    model = Model(
        closed,
        *tables,
        latent,
        noise == WHITE,
        Priors(warp_sd=0.3, longest_misfit=np.inf),
        rng.uniform(0.5, 2, features),
    )
    own = rng.normal(0, 0.2, (4, 9)) * model.free
    return model, observed, Fit(rng.normal(0, 0.2, (size, 2, features)), own, noise)


def slope(function, at, direction, step=1e-6):
    return (function(at + step * direction) - function(at - step * direction)) / (2 * step)
