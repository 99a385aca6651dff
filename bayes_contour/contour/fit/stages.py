"""What PCM's and NPCM's fits share: their data, their options, the linear model and its optimiser."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from bayes_contour.arrays import Floats
from bayes_contour.contour.fit import ecm, evidence, newton
from bayes_contour.contour.model import bases
from bayes_contour.contour.model.density import Fit, Model, Observed
from bayes_contour.contour.model.latent import Latent
from bayes_contour.contour.model.priors import Priors

PRIORS = Priors()
FEWEST_BASIS, MOST_BASIS = 24, 96
WARP_SD_PER_BLUR = 15  # the noisier the outlines, the further the search is from the truth
CURVE_SD = 2.0  # in sizes: broad, so that it only fills in where no point falls

type Learnt = tuple[Model, Fit, list[float], bool]  # with the objective's trace, and whether it converged


class Study(NamedTuple):
    """What the search hands to the fit."""

    observed: Observed
    closed: bool
    blur: float  # the median smoothing that the outlines' noise called for, as a fraction of the length
    noise: Floats  # (N,): the sd of each outline's tracing noise


class Options(NamedTuple):
    """The estimator's options that shape the model. See `PCM`."""

    linear: bool
    n_components: int | str
    warp: bool
    basis: str
    n_basis: int | str
    n_warp_basis: int
    published: bool
    max_iter: int
    n_jobs: int | None


def linear_model(study: Study, options: Options, dimensions: int, size: int | str) -> Model:
    closed, published = study.closed, options.published
    if size == "auto":  # no finer than the points, or their noise, can resolve: a finer basis fits the noise
        resolved = min(0.75 * np.median(study.observed.counts), 0.4 / max(study.blur, 1e-9))
        size = np.clip(resolved, FEWEST_BASIS, MOST_BASIS)
    curve_table = bases.table(options.basis, int(size), closed)
    warp_table = bases.table(options.basis, options.n_warp_basis, closed) if options.warp else np.empty((4, 0))
    if not published:
        curve_table, warp_table = bases.whitened(curve_table), bases.whitened(warp_table)
    priors = replace(PRIORS, warp_sd=float(np.hypot(PRIORS.warp_sd, WARP_SD_PER_BLUR * study.blur)))
    priors = replace(PRIORS, warp_sd=np.inf, translation_sd=np.inf) if published else priors
    curve_sd = np.full(1 + dimensions, np.inf if published else CURVE_SD)
    return Model(closed, curve_table, warp_table, Latent(dimensions), published, priors, curve_sd)


def optimise(model: Model, observed: Observed, fit: Fit, options: Options) -> Learnt:
    if model.published:
        return model, *ecm.run(model, observed, fit, options.max_iter)
    fit = evidence.alternate(model, observed, fit, options.max_iter, options.n_jobs)
    return model, *newton.run(model, observed, fit, options.max_iter, options.n_jobs, near=True)
