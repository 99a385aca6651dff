"""From a point fit to a point near the posterior's mode, under the priors that will be sampled."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np
from scipy import linalg, optimize

from bayes_contour.arrays import Flags, Floats
from bayes_contour.contour.fit import evidence, newton, start
from bayes_contour.contour.fit.stand_ins import held_errors, with_stand_ins
from bayes_contour.contour.model import bases
from bayes_contour.contour.model.likelihood import posterior_scores
from bayes_contour.contour.model.noise import MaternNoise
from bayes_contour.contour.model.observed import Observed
from bayes_contour.contour.model.priors import UNPENALISED_WARP_SD, Constrained, part_scales
from bayes_contour.contour.model.settings import DEFAULT
from bayes_contour.contour.model.structure import Fit, Model, apply_basis
from bayes_contour.contour.posterior import reparameterisation
from bayes_contour.contour.posterior.collapsed import SAMPLING, CurvesIntegratedOut
from bayes_contour.contour.posterior.density import JointDensity
from bayes_contour.contour.posterior.scales import MISFIT_LENGTH, Scales
from bayes_contour.contour.posterior.whitening import Centre, rounded
from bayes_contour.contour.record import ContourRecord
from bayes_contour.errors import InputError

MOST_OUTLINES = 1000
MOST_COMPONENTS = 20
MOST_CENTRES = 4
NEAR = 3.0  # a centre serves if the mode is within so many of its sds
SCALE_BOUNDS = -12, 6  # of a curve's free scale


def sampled_model(model: Model) -> Model:
    """The nearest model with smooth B-spline curves and proper priors, in which the noise is taken as it is."""
    parts = []
    for part in model.parts:
        table = np.eye(part.n_basis)
        penalty = bases.roughness(table, part.domain, model.priors.smooth_scale)
        parts.append(replace(part, curve_table=table, penalty=penalty) if part.is_curve else part)
    proper = model.with_priors(
        warp_sd=min(model.priors.warp_sd, UNPENALISED_WARP_SD),
        translation_sd=min(model.priors.translation_sd, DEFAULT.priors.translation_sd),
        longest_misfit=np.inf,
    )
    return replace(proper, parts=tuple(parts), curve_sd=np.minimum(model.curve_sd, DEFAULT.curve_sd))


def with_held_errors(record: ContourRecord) -> Model:
    """The `sampled_model`, which knows how well the study fixes any noise that the fit held."""
    model = sampled_model(record.model)
    if not model.priors.held_noise:
        return model
    return model.with_priors(held_errors=held_errors(record.model, record.observed, record.fit))


def sampled_data(record: ContourRecord) -> Observed:
    """The working points, with stand-ins for the parts that are missing."""
    return with_stand_ins(record.model, record.observed, record.fit)


def change_of_basis(source: Model, target: Model) -> Floats:
    """The matrix that takes curves' coefficients to those of the nearest curves in other bases."""
    blocks = []
    for old, new in zip(source.parts, target.parts, strict=True):
        times = old.domain.even(bases.FINE_SPLINE)
        blocks.append(np.linalg.lstsq(new.design(times), old.design(times))[0])
    return linalg.block_diag(*blocks)


def check_size(model: Model, observed: Observed, n_covariates: int = 1) -> None:
    count = int(observed.members.sum())
    dimensions = model.latent.dimensions
    if count > MOST_OUTLINES:
        raise InputError(
            f"Sampling is limited to {MOST_OUTLINES:,} outlines, and there are {count:,}. Fit a random subset."
        )
    if dimensions > MOST_COMPONENTS:
        raise InputError(f"Sampling is limited to {MOST_COMPONENTS} components, and the fit has {dimensions}.")
    if count - n_covariates <= dimensions:
        raise InputError(f"{count} outlines are too few for a posterior with {dimensions} components. Fit fewer.")


def refit(fitted: Model, observed: Observed, fit: Fit, model: Model, priors: Mapping[str, Constrained]) -> Fit:
    """A fit of the model `fitted`, carried to `model` with the default's noise, and fitted again under the priors."""
    features = model.latent.features(posterior_scores(fitted, observed, fit))
    fit = replace(fit, curves=apply_basis(change_of_basis(fitted, model), fit.curves))
    if not any(isinstance(noise, MaternNoise) for noise in fit.noises):
        fit = start.with_noise(model, observed, fit, features, MaternNoise)
    for k, noise in enumerate(fit.noises):
        if isinstance(noise, MaternNoise):
            fit = fit.with_noise(k, noise.shortened(0.99 * MISFIT_LENGTH.high))
    for _ in range(2):
        fit = evidence.noise_step(model, observed, fit, scales=priors)
        fit = newton.run(model, observed, fit, 50, 1, tolerance=1e-3).fit
    return fit


def prepare(
    model: Model, observed: Observed, fit: Fit, covariates: Floats, priors: Mapping[str, Constrained]
) -> JointDensity:
    """Climb from `fit` to the sampler's own mode, which its learnt scales can put far away, and whiten about that.

    The noise is held at its greatest evidence. At the joint mode it would be only what the rest leaves.
    """
    members = observed.members
    centre = _standardised(Centre(model, fit, posterior_scores(model, observed, fit), covariates), members)
    scales = Scales(priors, tuple(part.is_curve for part in model.parts), centre.groups)
    origin = np.zeros(scales.size)
    axes = np.eye(scales.size)
    for k, places in enumerate(scales.of_parts):
        likelihood = evidence.noise_evidence(model, observed, fit, k, MOST_OUTLINES)
        own = part_scales(model.priors, k, priors)
        origin[places], axes[np.ix_(places, places)] = evidence.noise_peak(likelihood, fit.noises[k], own)
        if model.priors.held_errors:
            axes[places[0]] = axes[:, places[0]] = 0
            axes[places[0], places[0]] = model.priors.held_errors[k]
    curves = scales.places["curve_sd"]
    origin[curves] = priors["curve_sd"].unconstrain(np.full(len(origin[curves]), model.priors.curve_sd.median))
    centre = replace(centre, fit=replace(centre.fit, noises=scales.noises(scales.constrain(origin)[0])))

    collapsed = CurvesIntegratedOut.of(model, observed, len(centre.groups))
    for _ in range(MOST_CENTRES):
        density = _about(centre, observed, collapsed, scales, origin, axes)
        vector = summit(density)
        there = density.state(vector)
        if there.offsets @ there.offsets < NEAR**2:
            break
        origin = density.free_scales(vector)
        collapsed = density.collapsed
        moved = replace(centre.fit, own=there.specimens.own)
        centre = _standardised(Centre(model, moved, centre.scores_in(there.specimens.features), covariates), members)

    def gradient(offsets: Floats) -> Floats:
        return density(np.append(np.zeros(scales.size), offsets), by_noise=False)[1][scales.size :]

    known = density.coordinates
    directions, stretch = rounded(known.directions.T.astype(float), known.stretch, gradient)
    known = known._replace(directions=reparameterisation.as_rows(directions), stretch=stretch)
    return replace(density, coordinates=known, collapsed=replace(density.collapsed, tolerance=SAMPLING))


def _standardised(centre: Centre, members: Flags) -> Centre:
    """With PCM's scores uncorrelated, of unit variance, and orthogonal to the covariates. Only members have any."""
    scores = centre.scores
    if centre.model.latent.linear:
        covariates = centre.covariates[members]
        rest = scores[members] - covariates @ np.linalg.lstsq(covariates, scores[members])[0]
        left, _, right = np.linalg.svd(rest, full_matrices=False)
        scores = np.zeros(scores.shape)
        scores[members] = np.sqrt(len(scores)) * left @ right
    return replace(centre, fit=replace(centre.fit, own=centre.fit.own * centre.model.free), scores=scores)


def _about(
    centre: Centre, observed: Observed, collapsed: CurvesIntegratedOut, scales: Scales, origin: Floats, axes: Floats
) -> JointDensity:
    """The best curves and scales for them, for the centre's scores, warps and poses; and the coordinates about it."""
    features = centre.features(centre.scores)
    noises = [noise.values() for noise in centre.fit.noises]
    place = scales.places["curve_sd"]

    def cost(free: Floats) -> tuple[float, Floats]:
        at = scales.at(np.append(origin[: place.start], free))
        curve_sd = at.values[scales.of_curves]
        found = collapsed.likelihood(features, curve_sd**-2.0, centre.fit.own, noises)
        d_scales = np.bincount(scales.of_curves, -2 * found.d_precisions / curve_sd**3)
        return -found.value - at.log_prior, -(d_scales * at.slopes + at.d_log_prior)[place]

    bounds = [SCALE_BOUNDS] * len(origin[place])
    options = {"maxfun": 60, "gtol": 0.1, "ftol": 0}
    best = optimize.minimize(cost, origin[place], jac=True, bounds=bounds, options=options).x
    curvature = optimize.approx_fprime(best, lambda free: cost(free)[1], 0.05).diagonal()
    origin = np.append(origin[: place.start], best)
    axes = linalg.block_diag(axes[: place.start, : place.start], np.diag(np.maximum(curvature, 1) ** -0.5))

    curve_sd = scales.constrain(origin)[0][scales.of_curves]
    curves = collapsed.likelihood(features, curve_sd**-2.0, centre.fit.own, noises).curves
    centre = replace(centre, model=replace(centre.model, curve_sd=curve_sd), fit=replace(centre.fit, curves=curves))
    coordinates = reparameterisation.make(centre, observed)
    return JointDensity(centre, coordinates, collapsed.starting_from(curves), scales, origin, axes)


def summit(density: JointDensity) -> Floats:
    """A vector some way towards the mode, with the noise held."""
    place = density.scales.places["curve_sd"]
    origin = density.origin[place]
    spread = density.axes.diagonal()[place]

    def whole(moving: Floats) -> Floats:
        vector = np.append(np.zeros(place.start), moving)
        vector[place] = ((origin + spread * vector[place]).clip(*SCALE_BOUNDS) - origin) / spread
        return vector

    def cost(moving: Floats) -> tuple[float, Floats]:
        value, gradient = density(whole(moving), by_noise=False)
        return -value, -gradient[place.start :]

    first = np.zeros(density.size - place.start)
    options = {"maxfun": 40, "gtol": 0.02, "ftol": 0}
    return whole(optimize.minimize(cost, first, jac=True, method="L-BFGS-B", options=options).x)
