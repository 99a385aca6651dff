"""The Nonlinear Probabilistic Contour Model."""

from dataclasses import replace

import numpy as np

from bayes_contour.contour import alignment, ecm, newton, start
from bayes_contour.contour.estimator import ContourEstimator, Learnt
from bayes_contour.contour.latent import Latent
from bayes_contour.contour.model import Fit, Model, Observed, apply_basis
from bayes_contour.contour.search import Placed
from bayes_contour.contour.tracing import Floats
from bayes_contour.errors import InputError

# By dimensions: the sides of the grid and of the lattice of centres, and the centres' sd.
PUBLISHED_LATENT = {1: Latent(1, 50, 8, 1 / 7), 2: Latent(2, 25, 5, 1 / 4)}
DEFAULT_LATENT = {1: Latent(1, 400, 6, 2 / 5), 2: Latent(2, 41, 4, 2 / 3)}
PUBLISHED_BETA = 0.1
EVIDENCE_ROUNDS = 5
START_EXTENT = 0.85


class NPCM(ContourEstimator):
    """PCM with a nonlinear map from one or two scores to outlines, for parts that bend or swing.

    Section 4 of McNeill and Vijayakumar (2007). `NPCM.paper()` is the model as published. The default adds what
    PCM's does, a finer grid, and a smoothness prior on W whose strength maximises the evidence.

    The options, methods and attributes are PCM's, but for `modes_` and `explained_variance_ratio_`.
    `n_components` is 1 or 2, and "auto" means 2. Scores have a uniform prior on [-1, 1], and `mean_outline_` is
    the mean of the training outlines' fitted curves.
    """

    _kind = "npcm"

    def _check_options(self, n_outlines: int) -> None:
        if self.n_components not in ("auto", 1, 2):
            raise InputError(f"NPCM has one or two latent dimensions, not {self.n_components!r}. PCM can have more.")
        super()._check_options(n_outlines)

    def _learn(self, placed: list[Placed], observed: Observed) -> Learnt:
        dimensions = 2 if self.n_components == "auto" else int(self.n_components)
        linear = self._linear_model(placed, observed, dimensions, self.n_basis)
        fit = start.linear_fit(linear, observed, *start.own_curves(linear, observed, self.n_jobs))
        if linear.published:
            fit = ecm.run(linear, observed, fit, self.max_iter)[0]
        model, fit, scores = _from_pcm(linear, fit, alignment.posterior_scores(linear, observed, fit))
        if not model.published:
            model, fit = _choose_prior(model, observed, fit, scores, self.n_jobs)
        return self._optimise(model, observed, fit)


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
    fit = start.initial_fit(model, observed, fit.curves, fit.own[:, -3:], features)
    for _ in range(EVIDENCE_ROUNDS):
        fit = newton.run(model, observed, fit, 12, n_jobs)[0]
        model = replace(model, curve_sd=_evidence_scales(model, observed, fit, n_jobs))
    return model, fit


def _evidence_scales(model: Model, observed: Observed, fit: Fit, n_jobs: int | None) -> Floats:
    """One scale for the linear columns of W and one for the radial: their energy over their effective number."""
    hessian = newton.curvature(model, observed, fit, n_jobs)
    determined = hessian.ratios / (1 + hessian.ratios)
    counts = (hessian.right / model.curve_sd[:, None]) ** 2 @ determined.sum(axis=0)
    energies = (apply_basis(model.penalty, fit.curves) * fit.curves).sum(axis=(0, 1))
    # The fitted noise is too small by the share of the data that the curves use up, and so is the prior's pull.
    spare = max(1 - determined.sum() / (2 * observed.counts.sum()), 0.1)
    scales, first_radial = model.curve_sd.copy(), 1 + model.latent.dimensions
    for group in slice(1, first_radial), slice(first_radial, None):
        scales[group] = np.clip(np.sqrt(spare * energies[group].sum() / counts[group].sum()), 1e-4, scales[0])
    return scales
