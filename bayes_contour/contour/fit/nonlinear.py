"""Fitting NPCM, from a PCM."""

from dataclasses import replace

import numpy as np

from bayes_contour.arrays import Floats
from bayes_contour.contour.fit import ecm, evidence, newton, start
from bayes_contour.contour.fit.outline_fit import posterior_scores
from bayes_contour.contour.fit.stages import Learnt, Options, Study, linear_model, optimise
from bayes_contour.contour.model.density import Fit, Model, Observed, apply_basis
from bayes_contour.contour.model.latent import Latent

# By dimensions: the sides of the grid and of the lattice of centres, and the centres' sd.
PUBLISHED_LATENT = {1: Latent(1, 50, 8, 1 / 7), 2: Latent(2, 25, 5, 1 / 4)}
DEFAULT_LATENT = {1: Latent(1, 400, 6, 2 / 5), 2: Latent(2, 41, 4, 2 / 3)}
PUBLISHED_BETA = 0.1
EVIDENCE_ROUNDS = 5
START_EXTENT = 0.85


def learn(study: Study, options: Options) -> Learnt:
    dimensions = 2 if options.n_components == "auto" else int(options.n_components)
    observed, linear = study.observed, linear_model(study, options, dimensions, options.n_basis)
    fit = start.linear_fit(linear, observed, *start.own_curves(linear, observed, options.n_jobs))
    if linear.published:
        fit = ecm.run(linear, observed, fit, options.max_iter)[0]
    model, fit, scores = _from_pcm(linear, fit, posterior_scores(linear, observed, fit))
    if not model.published:
        model, fit = _choose_prior(model, observed, fit, scores, options.n_jobs)
    return optimise(model, observed, fit, options)


def _from_pcm(linear: Model, fit: Fit, scores: Floats) -> tuple[Model, Fit, Floats]:
    """The same curves as an NPCM: W scaled so that the scores fill the grid, and zero on the radial functions."""
    latent = (PUBLISHED_LATENT if linear.published else DEFAULT_LATENT)[scores.shape[1]]
    middle = (scores.max(axis=0) + scores.min(axis=0)) / 2
    scale = np.maximum(np.ptp(scores, axis=0) / 2, 1e-3) / (1 if linear.published else START_EXTENT)
    curves = np.zeros((*fit.curves.shape[:2], latent.grid.shape[1]))
    curves[..., 0] = fit.curves[..., 0] + fit.curves[..., 1:] @ middle
    curves[..., 1 : 1 + len(scale)] = fit.curves[..., 1:] * scale
    curve_sd = np.append(linear.curve_sd[0], np.full(curves.shape[2] - 1, PUBLISHED_BETA))
    return (
        replace(linear, latent=latent, curve_sd=curve_sd),
        replace(fit, curves=curves),
        (scores - middle) / scale,
    )


def _choose_prior(model: Model, observed: Observed, fit: Fit, scores: Floats, n_jobs: int | None) -> tuple[Model, Fit]:
    """Alternate MacKay's evidence update of W's prior scale with some iterations of the fit."""
    features = model.latent.features(scores)
    fit = ecm.curve_step(model, observed, fit, slice(None), features[:, :, None] * features[:, None])
    fit = start.initial_fit(model, observed, fit.curves, fit.poses[:, 1:], features)
    for round_ in range(EVIDENCE_ROUNDS):
        fit = fit if round_ % 2 else evidence.noise_step(model, observed, fit, steps=2)
        fit = newton.run(model, observed, fit, 12, n_jobs, tolerance=1e-3)[0]
        model = replace(model, curve_sd=_evidence_scales(model, observed, fit, n_jobs))
    return model, fit


def _evidence_scales(model: Model, observed: Observed, fit: Fit, n_jobs: int | None) -> Floats:
    """One scale for the linear columns of W and one for the radial: their energy over their effective number."""
    hessian = newton.curvature(model, observed, fit, n_jobs)
    determined = hessian.ratios / (1 + hessian.ratios)
    counts = (hessian.right / model.curve_sd[:, None]) ** 2 @ determined.sum(axis=0)
    energies = (apply_basis(model.penalty, fit.curves) * fit.curves).sum(axis=(0, 1))
    scales, first_radial = model.curve_sd.copy(), 1 + model.latent.dimensions
    for group in slice(1, first_radial), slice(first_radial, None):
        scales[group] = np.clip(np.sqrt(energies[group].sum() / counts[group].sum()), 1e-4, scales[0])
    return scales
