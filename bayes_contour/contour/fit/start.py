"""Where a fit starts (section 5): a curve through each specimen, Procrustes matching, and PCA of the coefficients."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
from scipy import linalg
from scipy.linalg import lapack

from bayes_contour import parallel
from bayes_contour.arrays import Flags, Floats, batches
from bayes_contour.contour.fit.own_parameters import levenberg_marquardt
from bayes_contour.contour.geometry.domain import OPEN
from bayes_contour.contour.geometry.pose import Pose
from bayes_contour.contour.geometry.procrustes import procrustes
from bayes_contour.contour.model.likelihood import parts_at, posterior_scores
from bayes_contour.contour.model.noise import MaternNoise, WhiteNoise
from bayes_contour.contour.model.observed import Observed, WorkingPoints
from bayes_contour.contour.model.structure import Fit, Model, Part
from bayes_contour.errors import InputError

type NoiseKind = type[WhiteNoise] | type[MaternNoise]


class OwnCurves(NamedTuple):
    coefficients: Floats  # (N, K, D): v of equation 1, superimposed
    poses: list[Pose]  # that took each specimen there, for each frame


def _part_through(part: Part, working: WorkingPoints) -> Floats:
    """(N, K, D), by least squares with a little of the part's penalty. It is zero where there are no points."""
    design = part.design(working.times)
    design[~working.mask] = 0
    grams = design.mT @ design
    traces = np.where(working.counts, np.einsum("nkk->n", grams), 1)
    rows, columns = part.penalty.nonzero()
    grams[:, rows, columns] += np.outer(1e-3 * traces / part.penalty.trace(), part.penalty[rows, columns])
    pairs = zip(grams.mT, design.mT @ working.points, strict=True)
    return np.array([lapack.dposv(*pair, lower=True, overwrite_a=True)[1] for pair in pairs])


def _curves_through(model: Model, observed: Observed) -> Floats:
    return np.concatenate(list(map(_part_through, model.parts, observed.parts)), axis=1)


def trusted(model: Model, observed: Observed, least: int) -> Flags:
    """The whole specimens that are not loosened, if there are `least` of them; else those not loosened; else all."""
    tight = observed.looseness <= observed.looseness.min()
    pairs = zip(model.parts, observed.parts, strict=True)
    whole = np.all([part.whole(working) for part, working in pairs], axis=0)
    return next((chosen for chosen in (tight & whole, tight) if chosen.sum() >= least), np.ones(len(tight), bool))


class _Superimposed(NamedTuple):
    pose: Pose
    mean: Floats


def _superimposed(drawn: Floats, covered: Flags, point_weights: Floats, looseness: Floats) -> _Superimposed:
    """Generalised Procrustes matching of one frame's (N, points, D), on what each specimen shows."""
    weights = (covered + 1e-9) / looseness[:, None] ** 2
    first = weights.sum(axis=1).argmax()
    mean = drawn[first] - np.average(drawn[first], axis=0, weights=point_weights)
    known = covered[first]
    for _ in range(5 if known.all() else 20):
        pose = procrustes(drawn, mean, (covered * known + 1e-9) * point_weights)
        mean = np.einsum("np,npa->pa", weights, pose.apply(drawn)) / weights.sum(axis=0)[:, None]
        known = covered.any(axis=0)
    return _Superimposed(pose, mean)


def own_curves(model: Model, observed: Observed, n_jobs: int | None) -> OwnCurves:
    """A curve through each specimen, after generalised Procrustes matching. Where it is broken, it follows the mean."""
    tasks = [(model, observed.take(batch)) for batch in batches(len(observed))]
    curves = np.concatenate(parallel.run(_curves_through, tasks, n_jobs))
    drawn = model.drawing @ curves
    covered = np.hstack([part.covered(working) for part, working in zip(model.parts, observed.parts, strict=True)])
    mean = np.empty(drawn.shape[1:])
    poses = []
    for frame in range(model.n_frames):
        points = model.over_frame(model.point_rows, frame)
        found = _superimposed(drawn[:, points], covered[:, points], model.point_weights[points], observed.looseness)
        drawn[:, points] = found.pose.apply(drawn[:, points])
        mean[points] = found.mean
        poses.append(found.pose)
    if drawn.var(axis=0).sum(axis=1).max() < 1e-12:
        raise InputError("All the outlines have the same shape, so there is no variation to model.")

    for part, rows, points in zip(model.parts, model.rows, model.point_rows, strict=True):
        pose = poses[part.frame]
        constant = linalg.lstsq(part.drawing, np.ones(len(part.times)), lapack_driver="gelsy")[0]
        curves[:, rows] = curves[:, rows] @ pose.rotation.mT + constant[:, None] * pose.translation[:, None]
        if len(broken := np.flatnonzero(~covered[:, points].all(axis=1))):
            away = drawn[broken, points] - mean[points]
            known = covered[broken, points]
            filled = np.array(list(map(_bridged, away, known))) if part.is_curve else away * known[..., None]
            curves[broken, rows] = np.linalg.lstsq(part.drawing, np.eye(len(part.times)))[0] @ (mean[points] + filled)
    return OwnCurves(curves, poses)


def _bridged(values: Floats, known: Flags) -> Floats:
    places = OPEN.even(len(values))
    return OPEN.interpolate(places, places[known], values[known]) if known.any() else np.zeros(values.shape)


def linear_fit(model: Model, observed: Observed, own: OwnCurves, noise: NoiseKind) -> Fit:
    """PCM's start."""
    count = model.latent.dimensions
    chosen = trusted(model, observed, 2 * count + 2)
    mean = own.coefficients[chosen].mean(axis=0)
    centred = (own.coefficients - mean).reshape(len(observed), -1)
    _, values, axes = np.linalg.svd(centred[chosen], full_matrices=False)
    sds = np.maximum(values[:count], 1e-12) / np.sqrt(chosen.sum())
    modes = (axes[:count].T * sds).reshape(*mean.shape, count)
    scores = (centred @ axes[:count].T / sds).clip(-6, 6)

    curves = np.concatenate([mean[..., None], modes], axis=-1)
    unwarped = np.zeros((len(observed), model.layout.size))
    fit = Fit(curves, unwarped, (WhiteNoise(1.0),) * len(model.parts), model.layout)
    for frame, pose in enumerate(own.poses):
        fit = fit.with_pose(frame, pose)
    fit = with_noise(model, observed, fit, model.latent.features(scores), noise)
    if len(lacking := np.flatnonzero(~np.all([working.counts for working in observed.parts], axis=0))):
        # Their poses and scores are so far those of a specimen with the mean's part.
        data = observed.take(lacking)
        refitted = levenberg_marquardt(model.with_priors(warp_sd=1e-3), data, fit.take(lacking), 5, 0.1)
        fit.own[lacking] = refitted.own
        scores[lacking] = posterior_scores(model, data, refitted)
        fit = with_noise(model, observed, fit, model.latent.features(scores), noise)
    return fit


def with_noise(model: Model, observed: Observed, fit: Fit, features: Floats, kind: NoiseKind) -> Fit:
    """The fit with a first guess at each part's noise, from its residuals at the given `features`."""
    squares = np.zeros(len(model.parts))
    bends = np.zeros(len(model.parts))
    for batch in batches(len(observed)):
        for k, part in enumerate(parts_at(model, observed.take(batch), fit.take(batch))):
            residuals = part.residuals(features[batch]) / part.looseness[:, None, None]
            squares[k] += (residuals**2).sum()
            bends[k] += (np.diff(residuals, 2, axis=1)[part.working.mask[:, 2:]] ** 2).sum()
    sds = np.sqrt(squares / [model.n_axes * working.counts.sum() for working in observed.parts]).clip(min=1e-4)
    if kind is WhiteNoise:
        return replace(fit, noises=tuple(WhiteNoise(sd) for sd in sds))
    shares = np.clip(bends / (6 * squares + 1e-300), 1e-4, 0.9)  # second differences of white noise have variance 6
    length = min(model.priors.misfit_length.median, 0.9 * model.priors.longest_misfit)
    each = zip(model.parts, sds, shares, strict=True)
    noises = (MaternNoise(sd, share, length) if part.is_curve else WhiteNoise(sd) for part, sd, share in each)
    return replace(fit, noises=tuple(noises))
