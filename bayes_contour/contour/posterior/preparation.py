"""From a point fit to a point near the posterior's mode, under the priors that will be sampled."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np
from scipy import optimize

from bayes_contour.arrays import Floats
from bayes_contour.contour.curves import even
from bayes_contour.contour.fit import evidence, newton, start
from bayes_contour.contour.fit.outline_fit import posterior_scores
from bayes_contour.contour.fit.stages import CURVE_SD
from bayes_contour.contour.model import bases, noise
from bayes_contour.contour.model.density import Fit, Model, Observed, apply_basis
from bayes_contour.contour.model.priors import UNPENALISED_WARP_SD, Constrained, Priors
from bayes_contour.contour.posterior import chart, iterative, noise_table
from bayes_contour.contour.posterior.geometry import Centre
from bayes_contour.contour.record import ContourRecord
from bayes_contour.errors import InputError

MOST_OUTLINES, MOST_COMPONENTS = 1000, 20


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
    scores = posterior_scores(model, observed, fit)
    if model.latent.linear:
        left, _, right = np.linalg.svd(scores - covariates @ np.linalg.lstsq(covariates, scores)[0], False)
        scores = np.sqrt(len(scores)) * left @ right
    centre = Centre(model, replace(fit, own=fit.own * model.free), scores, covariates)
    features, groups = centre.features(scores), centre.groups
    values = noise.values(fit.noise, model.priors.longest_misfit)
    fixed = iterative.fixed(model, observed, values, np.zeros((len(fit.curves), 2, len(groups))))

    def at(free: Floats) -> tuple[Floats, tuple]:
        scales = curve_sd.constrain(free)[0][groups]
        return scales, iterative.likelihood(features, scales**-2.0, centre.fit.own, *fixed)

    def cost(free: Floats) -> tuple[float, Floats]:
        scales, (value, _, d_precisions, *_) = at(free)
        slopes, d_prior = (np.array(curve_sd.constrain(free + 1e-5)) - curve_sd.constrain(free - 1e-5)) / 2e-5
        gradient = np.bincount(groups, -2 * d_precisions / scales**3) * slopes + d_prior
        return -value - curve_sd.constrain(free)[1].sum(), -gradient

    first = curve_sd.unconstrain(np.full(groups[-1] + 1, model.priors.curve_sd.median))
    bounds, options = [(-12, 6)] * len(first), {"maxfun": 60, "gtol": 0.1}
    best = optimize.minimize(cost, first, jac=True, bounds=bounds, options=options).x
    curvature = optimize.approx_fprime(best, lambda free: cost(free)[1], 0.05).diagonal()
    scales, results = at(best)
    centre = replace(centre, model=replace(model, curve_sd=scales), fit=replace(centre.fit, curves=results[-1]))
    fixed = fixed._replace(guess=apply_basis(np.linalg.inv(fixed.waves), results[-1]))
    return Prepared(centre, chart.make(centre, observed), fixed, best, np.maximum(curvature, 1) ** -0.5)
