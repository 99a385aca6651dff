"""Fitting each outline's own warp and pose while the curves and the noise stay as they are."""

from dataclasses import replace

import numpy as np

from bayes_contour.arrays import Flags, Floats
from bayes_contour.contour.curves import as_complex, as_xy
from bayes_contour.contour.model import bases, noise
from bayes_contour.contour.model.density import (
    POSE,
    Fit,
    Model,
    Observed,
    Terms,
    apply_basis,
    batches,
    linearise,
    pin_precision,
    terms,
    warped_times,
)
from bayes_contour.contour.model.latent import lattice
from bayes_contour.contour.model.priors import UNPENALISED_WARP_SD

START_SIDE = {1: 11, 2: 5}  # by NPCM's dimensions
LONGEST_MOVE = 1.0  # of a log-speed or a pose in one step


def score_covariance(model: Model, now: Terms) -> Floats:
    """Cov[γ], capped where several peaks on a grid would claim more information than the outline has."""
    covariance = now.moments - now.moments[:, 0, :, None] * now.moments[:, 0, None, :]
    if model.latent.linear:
        return covariance
    values, vectors = np.linalg.eigh(covariance[:, 1:, 1:])
    root = vectors * np.sqrt(np.maximum(values, 0))[:, None, :]
    share, axes = np.linalg.eigh(root.mT @ now.grams[:, 1:, 1:] @ root)
    root = root @ axes / np.sqrt(np.maximum(share, 1))[:, None, :]
    covariance[:, 1:, 1:], covariance[:, 0], covariance[:, :, 0] = root @ root.mT, 0, 0
    return covariance


def own_curvature(
    model: Model, observed: Observed, columns: Floats, covariance: Floats | None
) -> tuple[Floats, Floats]:
    """The Gauss-Newton Hessian of each outline's own parameters, less what its scores can take up.

    Also returns how the scores' features move with those parameters.
    """
    stacked, size = columns.reshape(len(columns), -1, columns.shape[-1]), model.n_warp + POSE
    gram = stacked.mT @ stacked[..., -size:]
    cross, hessian = gram[:, :-size], gram[:, -size:]
    response = 0 * cross if covariance is None else -covariance @ cross
    if observed.pinned.any():
        hessian = hessian + pin_precision(model, observed)
    return hessian + cross.mT @ response + np.diag(model.own_precision + ~model.free), response


def _curvature(model: Model, observed: Observed, fit: Fit, now: Terms, frozen: bool) -> Floats:
    columns = linearise(model, observed, fit, now.moments, design=False)[1]
    return own_curvature(model, observed, columns, None if frozen else score_covariance(model, now))[0]


def levenberg_marquardt(
    model: Model, observed: Observed, fit: Fit, steps: int, tolerance: float, frozen: Floats | None = None
) -> Fit:
    """Raise each outline's own term, until a step promises less than `tolerance`. No term ever falls.

    With E[γγ'] `frozen` this is equation 10 or 19, over the warp and shift. Otherwise the scores are integrated
    out, and the pose moves too.
    """
    size = model.n_warp + POSE - (0 if frozen is None else 3)
    own, damping, active = fit.own.copy(), np.full(len(fit.own), 1e-5), np.arange(len(fit.own))
    now = terms(model, observed, fit, frozen)
    for _ in range(steps):
        here, part = replace(fit, own=own[active]), observed.take(active)
        state = now._replace(moments=now.moments[active], grams=now.grams[active])
        hessian = _curvature(model, part, here, state, frozen is not None)[:, :size, :size]
        diagonal = np.einsum("nii->ni", hessian)
        diagonal += damping[active, None] * (diagonal + 1e-3)
        gradient = now.d_own[active, :size]
        step = np.linalg.solve(hessian, gradient[..., None])[..., 0]
        promised = (step * gradient).sum(axis=1) / 2
        here.own[:, :size] += step / np.maximum(abs(step).max(axis=1, keepdims=True) / LONGEST_MOVE, 1)
        trial = terms(model, part, here, None if frozen is None else frozen[active])
        gain = trial.value - now.value[active]
        better = gain > 0
        own[active[better]] = here.own[better]
        for name in ("value", "d_own", "moments", "grams"):
            getattr(now, name)[active[better]] = getattr(trial, name)[better]
        damping[active] = np.maximum(damping[active] * np.where(gain > promised / 4, 0.2, 10), 1e-9)
        active = active[promised > tolerance]
        if not len(active):
            break
    return replace(fit, own=own)


def procrustes(points: Floats, targets: Floats, mask: Flags | Floats) -> Floats:
    """(N, 3): the rotation and translation that best take each (J, 2) set of points to its target."""
    weights = mask / mask.sum(axis=1, keepdims=True)
    source, target = as_complex(points), as_complex(targets)
    source_mean, target_mean = (weights * source).sum(axis=1), (weights * target).sum(axis=1)
    angle = np.angle((weights * target * (source - source_mean[:, None]).conj()).sum(axis=1))
    move = target_mean - np.exp(1j * angle) * source_mean
    return np.column_stack([angle, move.real, move.imag])


def curves_at(model: Model, curves: Floats, features: Floats, times: Floats) -> Floats:
    """(N, J, 2): the curve that each row of `features` gives, at that outline's `times`."""
    own = np.moveaxis(apply_basis(model.curve_table, curves) @ features.T, -1, 0).copy()
    return np.array([bases.evaluate(curve, at, model.closed) for curve, at in zip(own, times, strict=True)])


def residuals_at(model: Model, observed: Observed, fit: Fit, features: Floats) -> Floats:
    """(N, J, 2): the posed points less the curve that each row of `features` gives; zero beyond the last."""
    moved = np.exp(1j * fit.rotations[:, None]) * as_complex(observed.points) + as_complex(fit.translations[:, None])
    fitted = curves_at(model, fit.curves, features, warped_times(model, observed, fit))
    return (as_xy(moved) - fitted) * observed.mask[..., None]


def match_poses(model: Model, observed: Observed, fit: Fit, features: Floats) -> Fit:
    """The paper's Procrustes step: match each outline to the curve that its `features` give."""
    targets = curves_at(model, fit.curves, features, warped_times(model, observed, fit))
    return fit.moved(procrustes(observed.points, targets, observed.mask))


def fit_from_search(model: Model, observed: Observed, fit: Fit, typical: Floats) -> Fit:
    """Fit outlines afresh, from their searched times and the pose that matches the curve of features `typical`.

    NPCM's curves can turn as the scores change, so it also starts from the best of the poses that match a lattice.
    """
    count, latent = len(observed.counts), model.latent
    fit = replace(fit, own=np.zeros((count, model.n_warp + POSE)))
    starts = [match_poses(model, observed, fit, np.tile(typical, (count, 1)))]
    if not latent.linear:
        nodes = latent.features(lattice(START_SIDE[latent.dimensions], latent.dimensions))
        matched = [match_poses(model, observed, fit, np.tile(node, (count, 1))) for node in nodes]
        starts.append(_best_of(model, observed, matched))
    # A stiff prior first, so that the scores and the pose settle before the warp bends to cover their errors.
    for warp_sd, steps, tolerance in (0.003, 4, 0.1), (0.03, 4, 0.1), (model.warp_sd, 100, 1e-5):
        stiffer = model.with_priors(warp_sd=warp_sd)
        starts = [levenberg_marquardt(stiffer, observed, start, steps, tolerance) for start in starts]
    return starts[0] if latent.linear else _best_of(model, observed, starts)


def _best_of(model: Model, observed: Observed, fits: list[Fit]) -> Fit:
    best = np.argmax([terms(model, observed, fit).value for fit in fits], axis=0)
    return replace(fits[0], own=np.array([fits[k].own[n] for n, k in enumerate(best)]))


def for_prediction(model: Model, fit: Fit) -> tuple[Model, Fit]:
    """With the misfit of `Priors.predicted_misfit`, and a broad prior in place of the paper's flat one on warps."""
    fit = replace(fit, noise=fit.noise.shortened(model.priors.predicted_misfit))
    return model.with_priors(warp_sd=min(model.warp_sd, UNPENALISED_WARP_SD), longest_misfit=np.inf), fit


def integrated_likelihood(model: Model, observed: Observed, fit: Fit) -> Floats:
    """Each outline's log-density with its scores integrated out exactly, and its warp and pose by Laplace.

    `fit.own` must be fitted. The rotation is uniform, and a flat prior on the translation has unit density.
    """
    model, fit = for_prediction(model, predictive_mode(model, observed, fit))
    return laplace(model, observed, fit)


def predictive_mode(model: Model, observed: Observed, fit: Fit) -> Fit:
    """From fitted warps and poses, those under `for_prediction`."""
    cut = (noise.values(fit.noise, model.priors.longest_misfit) < fit.noise).any()
    model, shortened = for_prediction(model, fit)
    return replace(fit, own=levenberg_marquardt(model, observed, shortened, 10, 0.1).own) if cut else fit


def laplace(model: Model, observed: Observed, fit: Fit) -> Floats:
    """`integrated_likelihood` from near the mode, where a quadratic covers what is left."""
    now = terms(model, observed, fit)
    root = np.linalg.cholesky(_curvature(model, observed, fit, now, frozen=False))
    rest = (np.linalg.solve(root, now.d_own[..., None]) ** 2).sum(axis=(1, 2)) / 2
    proper = np.flatnonzero(model.own_precision)
    precision = (np.diag(model.own_precision) + pin_precision(model, observed))[:, proper[:, None], proper]
    flat = model.free.sum() - len(proper)
    constant = (np.linalg.slogdet(precision)[1] + (flat - 2) * np.log(2 * np.pi)) / 2
    return now.value + rest + constant - np.log(np.einsum("nii->ni", root)).sum(axis=1)


def posterior_scores(model: Model, observed: Observed, fit: Fit) -> Floats:
    """Each outline's posterior mean scores (equation 14). The default NPCM's are not tied to its grid."""
    parts = (terms(model, observed.take(part), fit.take(part)) for part in batches(len(fit.own)))
    if model.latent.linear or model.published:
        return np.vstack([now.moments[:, 0, 1 : 1 + model.latent.dimensions] for now in parts])
    return np.array([model.latent.between_nodes(gram) for now in parts for gram in now.grams])
