"""From a point fit to a point near the posterior's mode, under the priors that will be sampled."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np
from scipy import optimize

from bayes_contour.arrays import Floats, Indices
from bayes_contour.contour.curves import even
from bayes_contour.contour.fit import evidence, newton, start
from bayes_contour.contour.fit.outline_fit import posterior_scores
from bayes_contour.contour.fit.stages import CURVE_SD
from bayes_contour.contour.model import bases, noise
from bayes_contour.contour.model.density import Fit, Model, Observed, apply_basis
from bayes_contour.contour.model.priors import UNPENALISED_WARP_SD, Constrained, Priors
from bayes_contour.contour.posterior import chart, iterative, noise_table
from bayes_contour.contour.posterior.geometry import Centre, rounded
from bayes_contour.contour.record import ContourRecord
from bayes_contour.errors import InputError

MOST_OUTLINES, MOST_COMPONENTS = 1000, 20
MOST_CHARTS, NEAR = 4, 3.0  # a chart serves if the mode is within so many of its sds
SCALE_BOUNDS = -12, 6  # of a curve's free scale


@dataclass(frozen=True)
class Prepared:
    """What the sampler knows of a study. The curves' free scales are `scale_origin + scale_sd * offsets`."""

    centre: Centre
    chart: chart.Chart
    fixed: iterative.Fixed
    scale_origin: Floats
    scale_sd: Floats


def sampled_model(model: Model) -> Model:
    """The nearest model with B-spline curves and proper priors, which the sampler needs."""
    translation_sd = min(model.priors.translation_sd, Priors().translation_sd)
    model = model.with_priors(warp_sd=min(model.warp_sd, UNPENALISED_WARP_SD), translation_sd=translation_sd)
    table = np.eye(model.curve_table.shape[1])
    return replace(model, curve_table=table, published=False, curve_sd=np.minimum(model.curve_sd, CURVE_SD))


def change_of_basis(source: Model, target: Model) -> Floats:
    """The matrix that takes a curve's coefficients to those of the nearest curve in another basis."""
    old, new = (bases.evaluate(model.curve_table, even(1024, model.closed), model.closed) for model in (source, target))
    return np.linalg.lstsq(new, old)[0]


def check_size(record: ContourRecord, n_covariates: int = 1) -> None:
    count, dimensions = len(record.fit.own), record.model.latent.dimensions
    if count > MOST_OUTLINES:
        raise InputError(
            f"Sampling is limited to {MOST_OUTLINES:,} outlines, and there are {count:,}. Fit a random subset."
        )
    if dimensions > MOST_COMPONENTS:
        raise InputError(f"Sampling is limited to {MOST_COMPONENTS} components, and the fit has {dimensions}.")
    if count - n_covariates <= dimensions:
        raise InputError(f"{count} outlines are too few for a posterior with {dimensions} components. Fit fewer.")


def refit(record: ContourRecord, model: Model, scales: Mapping[str, Constrained], kind: type) -> Fit:
    """The point fit carried to `model`, with noise of the given `kind`, and fitted again under the priors."""
    observed, fit = record.observed, record.fit
    fit = replace(fit, curves=apply_basis(change_of_basis(record.model, model), fit.curves))
    if kind is noise.Chain:
        fit = replace(fit, noise=noise.Chain(fit.noise_sd, np.clip(fit.correlation, 0.02, 0.97)))
    elif not isinstance(fit.noise, kind):
        fit = start.with_noise(model, observed, fit, model.latent.features(record.alignment.scores))
    for _ in range(2):
        likelihood = evidence.noise_evidence(model, observed, fit)
        fit = replace(fit, noise=evidence.best_noise(likelihood, fit.noise, scales)[0])
        fit = newton.run(model, observed, fit, 50, 1, tolerance=1e-3)[0]
    return fit


def noise_posterior(
    model: Model, observed: Observed, fit: Fit, scales: Mapping[str, Constrained]
) -> noise_table.NoiseTable:
    likelihood = evidence.noise_evidence(model, observed, fit, MOST_OUTLINES)
    return noise_table.tabulate(likelihood, scales, *evidence.best_noise(likelihood, fit.noise, scales)[1:])


def prepare(model: Model, observed: Observed, fit: Fit, covariates: Floats, curve_sd: Constrained) -> Prepared:
    """Climb from `fit` to the sampler's own mode, which its learnt scales can put far away, and chart that."""
    centre = _standardised(Centre(model, fit, posterior_scores(model, observed, fit), covariates))
    values = noise.values(fit.noise, model.priors.longest_misfit)
    fixed = iterative.fixed(model, observed, values, np.zeros((len(fit.curves), 2, len(centre.groups))))
    free = curve_sd.unconstrain(np.full(centre.groups[-1] + 1, model.priors.curve_sd.median))
    for _ in range(MOST_CHARTS):
        prepared = _charted(centre, observed, fixed, curve_sd, free)
        free, offsets = _summit(prepared, curve_sd)
        if offsets @ offsets < NEAR**2:
            break
        (features, own, *_), fixed = chart.unfold(offsets, *prepared.chart), prepared.fixed
        scores = features[:, covariates.shape[1] :][:, : model.latent.dimensions]
        centre = _standardised(Centre(model, replace(fit, own=own), scores, covariates))
    scales, known = prepared.centre.model.curve_sd, prepared.chart
    directions, stretch = rounded(known.directions.T, known.stretch, lambda at: _density(prepared, scales, at)[2])
    return replace(prepared, chart=known._replace(directions=np.ascontiguousarray(directions.T), stretch=stretch))


def _standardised(centre: Centre) -> Centre:
    scores, covariates = centre.scores, centre.covariates
    if centre.model.latent.linear:
        left, _, right = np.linalg.svd(scores - covariates @ np.linalg.lstsq(covariates, scores)[0], False)
        scores = np.sqrt(len(scores)) * left @ right
    return replace(centre, fit=replace(centre.fit, own=centre.fit.own * centre.model.free), scores=scores)


def _scale_terms(curve_sd: Constrained, groups: Indices, free: Floats, d_precisions: Floats) -> tuple[float, Floats]:
    """The log prior of the free scales, and the gradient by them of that plus the likelihood."""
    scales, prior = curve_sd.constrain(free)
    slopes, d_prior = (np.array(curve_sd.constrain(free + 1e-5)) - curve_sd.constrain(free - 1e-5)) / 2e-5
    return prior.sum(), np.bincount(groups, -2 * d_precisions / scales[groups] ** 3) * slopes + d_prior


def _charted(
    centre: Centre, observed: Observed, fixed: iterative.Fixed, curve_sd: Constrained, first: Floats
) -> Prepared:
    """The best scales and curves for the centre's scores, warps and poses, and the chart about it."""
    features, groups = centre.features(centre.scores), centre.groups

    def at(free: Floats) -> tuple:
        return iterative.likelihood(features, curve_sd.constrain(free)[0][groups] ** -2.0, centre.fit.own, *fixed)

    def cost(free: Floats) -> tuple[float, Floats]:
        value, _, d_precisions, *_ = at(free)
        prior, gradient = _scale_terms(curve_sd, groups, free, d_precisions)
        return -value - prior, -gradient

    bounds, options = [SCALE_BOUNDS] * len(first), {"maxfun": 60, "gtol": 0.1}
    best = optimize.minimize(cost, first, jac=True, bounds=bounds, options=options).x
    curvature = optimize.approx_fprime(best, lambda free: cost(free)[1], 0.05).diagonal()
    curves, model = at(best)[-1], replace(centre.model, curve_sd=curve_sd.constrain(best)[0][groups])
    centre = replace(centre, model=model, fit=replace(centre.fit, curves=curves))
    guessed = fixed._replace(guess=apply_basis(np.linalg.inv(fixed.waves), curves))
    return Prepared(centre, chart.make(centre, observed), guessed, best, np.maximum(curvature, 1) ** -0.5)


def _density(prepared: Prepared, scales: Floats, offsets: Floats) -> tuple[float, Floats, Floats]:
    """The offsets' log-density, and its gradients by the curves' precisions and by them."""
    features, own, prior, *rest = chart.unfold(offsets, *prepared.chart)
    value, d_features, d_precisions, d_own, _ = iterative.likelihood(features, scales**-2.0, own, *prepared.fixed)
    d_offsets = chart.pullback(d_features, d_own, np.array(1.0), features, *rest, *prepared.chart.for_pullback)
    return value + prior, d_precisions, d_offsets


def log_density(prepared: Prepared, curve_sd: Constrained, vector: Floats) -> tuple[float, Floats]:
    """Of the scales' offsets and then the outlines', under the chart's own priors; and its gradient."""
    groups, count = prepared.centre.groups, len(prepared.scale_sd)
    with np.errstate(all="ignore"):  # a step may overshoot, and NUTS then rejects it
        free = prepared.scale_origin + prepared.scale_sd * vector[:count]
        value, d_precisions, d_offsets = _density(prepared, curve_sd.constrain(free)[0][groups], vector[count:])
        prior, d_free = _scale_terms(curve_sd, groups, free, d_precisions)
    return value + prior, np.concatenate([prepared.scale_sd * d_free, d_offsets])


def _summit(prepared: Prepared, curve_sd: Constrained) -> tuple[Floats, Floats]:
    """The free scales and the offsets, some way towards the mode."""
    origin, spread = prepared.scale_origin, prepared.scale_sd

    def bounded(vector: Floats) -> Floats:
        free = (origin + spread * vector[: len(origin)]).clip(*SCALE_BOUNDS)
        return np.append((free - origin) / spread, vector[len(origin) :])

    def cost(vector: Floats) -> tuple[float, Floats]:
        value, gradient = log_density(prepared, curve_sd, bounded(vector))
        return -value, -gradient

    start, options = np.zeros(len(origin) + prepared.chart.origin.size), {"maxfun": 40, "gtol": 0.02, "ftol": 0}
    best = bounded(optimize.minimize(cost, start, jac=True, method="L-BFGS-B", options=options).x)
    return origin + spread * best[: len(origin)], best[len(origin) :]
