"""Where a fit starts (section 5 of the paper)."""

from dataclasses import replace

import numpy as np

from bayes_contour import parallel
from bayes_contour.arrays import Flags, Floats
from bayes_contour.contour.curves import as_complex, as_xy, even
from bayes_contour.contour.fit.outline_fit import procrustes, residuals_at
from bayes_contour.contour.model import bases
from bayes_contour.contour.model.density import POSE, Fit, Model, Observed, batches
from bayes_contour.contour.model.noise import Chain, Smooth
from bayes_contour.errors import InputError


def _curves_through(model: Model, observed: Observed) -> Floats:
    design = bases.evaluate(model.curve_table, observed.times.ravel(), model.closed).reshape(*observed.times.shape, -1)
    design *= observed.mask[..., None]
    gram = design.mT @ design
    ridge = 1e-3 * np.einsum("nkk->n", gram)[:, None, None] * model.penalty / model.penalty.trace()
    return np.linalg.solve(gram + ridge, design.mT @ observed.points)


def trusted(observed: Observed, closed: bool, least: int) -> Flags:
    """The whole outlines that are not loosened, if there are `least` of them; else those not loosened; else all."""
    tight = observed.looseness <= observed.looseness.min()
    choices = (tight & observed.whole(closed), tight)
    return next((chosen for chosen in choices if chosen.sum() >= least), np.ones(len(tight), bool))


def own_curves(model: Model, observed: Observed, n_jobs: int | None) -> tuple[Floats, Floats]:
    """A curve through each outline, (N, K, 2), after generalised Procrustes matching, and the poses (N, 3).

    Where a part is missing, the curve follows the mean.
    """
    tasks = [(model, observed.take(part)) for part in batches(len(observed.counts))]
    curves = np.concatenate(parallel.run(_curves_through, tasks, n_jobs))
    drawn, covered = model.drawing @ curves, observed.covers(even(len(model.drawing), model.closed), model.closed)
    weights = (covered + 1e-9) / observed.looseness[:, None] ** 2
    first = weights.sum(axis=1).argmax()
    mean, known = drawn[first] - drawn[first].mean(axis=0), covered[first]
    for _ in range(5 if covered[first].all() else 20):
        poses = procrustes(drawn, mean[None], covered * known + 1e-9)
        turn, move = np.exp(1j * poses[:, :1]), as_complex(poses[:, None, 1:])
        moved = turn * as_complex(drawn) + move
        mean, known = as_xy(np.average(moved, axis=0, weights=weights)), covered.any(axis=0)
    if moved.std(axis=0).max() < 1e-6:
        raise InputError("All the outlines have the same shape, so there is no variation to model.")
    constant = np.linalg.lstsq(model.drawing, np.ones(len(mean)))[0]
    curves = as_xy(turn * as_complex(curves) + move * constant)
    for n in np.flatnonzero(~covered.all(axis=1)):
        away = moved[n] - as_complex(mean)
        places = np.arange(len(away))
        bridged = np.interp(places, places[covered[n]], away[covered[n]]) if covered[n].any() else 0
        curves[n] = np.linalg.lstsq(model.drawing, mean + as_xy(bridged + 0 * away))[0]
    return curves, poses


def principal_components(curves: Floats, count: int, chosen: Flags) -> tuple[Floats, Floats]:
    """PCA of the `chosen` curves' coefficients: μ beside W, (K, 2, 1 + count), and every curve's scores."""
    mean = curves[chosen].mean(axis=0)
    centred = (curves - mean).reshape(len(curves), -1)
    _, values, right = np.linalg.svd(centred[chosen], full_matrices=False)
    sds = np.maximum(values[:count], 1e-12) / np.sqrt(chosen.sum())
    modes = (right[:count].T * sds).reshape(*mean.shape, count)
    return np.concatenate([mean[..., None], modes], axis=-1), (centred @ right[:count].T / sds).clip(-6, 6)


def initial_fit(model: Model, observed: Observed, curves: Floats, poses: Floats, features: Floats) -> Fit:
    """The given curves and poses with identity warps, and the noise that they leave."""
    fit = Fit(curves, np.zeros((len(poses), model.n_warp + POSE)), Chain(1.0)).moved(poses)
    return with_noise(model, observed, fit, features)


def with_noise(model: Model, observed: Observed, fit: Fit, features: Floats) -> Fit:
    """The fit with a first guess at the noise, from its residuals at the given `features`."""
    squares = bends = 0.0
    for part in batches(len(features)):
        residuals = residuals_at(model, observed.take(part), fit.take(part), features[part])
        residuals /= observed.looseness[part, None, None]
        squares += (residuals**2).sum()
        bends += (np.diff(residuals, 2, axis=1)[observed.take(part).mask[:, 2:]] ** 2).sum()
    sd = max(np.sqrt(squares / (2 * observed.counts.sum())), 1e-4)
    share = np.clip(bends / (6 * squares + 1e-300), 1e-4, 0.9)  # second differences of white noise have variance 6
    return replace(fit, noise=Chain(sd) if model.published else Smooth(sd, share, model.priors.misfit_length.median))


def linear_fit(model: Model, observed: Observed, curves: Floats, poses: Floats) -> Fit:
    """PCM's start, from the results of `own_curves`."""
    count = model.latent.dimensions
    components, scores = principal_components(curves, count, trusted(observed, model.closed, 2 * count + 2))
    return initial_fit(model, observed, components, poses, model.latent.features(scores))
