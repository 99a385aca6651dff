"""The noise that the data support once everything else is integrated out, by Laplace's approximation.

Fitted together with the curves, scores, warps and poses, the noise would be only what those leave, which is too
little. This is to the contour model what REML is to a mixed model.
"""

from collections.abc import Callable, Mapping
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from bayes_contour.arrays import Floats, Indices
from bayes_contour.contour.fit import newton
from bayes_contour.contour.model import filters, priors, spectrum
from bayes_contour.contour.model.likelihood import PartAtFit, parts_at, summed_grams, terms
from bayes_contour.contour.model.linearised import chain_rule, embed, latent_precision, places_of
from bayes_contour.contour.model.noise import Noise
from bayes_contour.contour.model.observed import LEFT_OUT, Observed
from bayes_contour.contour.model.priors import Constrained
from bayes_contour.contour.model.structure import Fit, Model
from bayes_contour.contour.peaks import Peak, maximise

MOST_SPECIMENS = 128  # they fix the noise to within a few percent
SETTLED = 1.0  # standard errors, by which a further turn would move the noise
NEARLY = 10.0  # likewise, beyond which a close fit of the rest would be wasted
ROUGH = 0.005  # the tolerance of a fit until then
MOST_STEPS = 20
MOST_TURNS = 20


class _AtUnitSd(NamedTuple):
    """What depends on a noise's shape, and only scales with its sd."""

    grams: Floats
    log_constant: float
    on_curves: Floats  # (K, U, U): the information on each wave


def _believed(observed: Observed) -> Indices:
    return np.flatnonzero(observed.looseness <= max(LEFT_OUT, observed.looseness.min()))


def _representative(model: Model, observed: Observed, fit: Fit, most: int = MOST_SPECIMENS) -> Indices:
    """At `most` so many of the specimens, spread evenly over how well they fit."""
    chosen = _believed(observed)
    if len(chosen) <= most:
        return chosen
    squares = np.sum([(working.points**2).sum(axis=(1, 2)) for working in observed.parts], axis=0)
    pool = chosen[squares[chosen].argsort()[:: max(len(chosen) // (4 * most), 1)]]
    ranked = pool[(terms(model, observed.take(pool), fit.take(pool)).value / observed.counts[pool]).argsort()]
    return ranked[((np.arange(most) + 0.5) * len(ranked) / most).astype(int)]


def _least_squares(model: Model, part: PartAtFit, features: Floats) -> tuple[Floats, Indices]:
    """A part's Jacobian by the scores and own parameters, then its residual; and those columns' places among all."""
    count = model.latent.dimensions
    n_features = features.shape[1]
    chain = chain_rule(model.latent, features[:, 1 : 1 + count], n_features, len(part.columns))
    to_residual = np.pad(features, ((0, 0), (0, len(part.columns))))
    jacobian = part.jacobian(features)
    stacked = jacobian.reshape(len(features), -1, jacobian.shape[-1])
    columns = (stacked @ np.dstack([chain, to_residual])).reshape(*jacobian.shape[:3], -1)
    return columns, places_of(count, np.append(part.columns, model.layout.size))


class _Linear(NamedTuple):
    """Some specimens as least squares in their scores and own parameters. The last column is the residual."""

    parts: list[PartAtFit]
    columns: list[Floats]  # each part's
    held: list[Floats]  # for each part: what the prior and the other parts add to its own rows
    moments: Floats
    share: float  # of the study


def _eliminated(matrices: Floats, gone: Indices, kept: Indices) -> Floats:
    """The Schur complement on those `kept`."""
    cross = matrices[:, gone[:, None], kept]
    return matrices[:, kept[:, None], kept] - cross.mT @ np.linalg.solve(matrices[:, gone[:, None], gone], cross)


def _held(model: Model, prior: Floats, grams: list[Floats], places: list[Indices]) -> list[Floats]:
    """Each part meets the others only in the scores and the poses, once their own warps are eliminated."""
    count = model.latent.dimensions
    shared = np.r_[:count, count + model.layout.timing.stop : prior.shape[1]]
    passed = []
    for gram, own in zip(grams, places, strict=True):
        meets = np.isin(own, shared)
        joined = gram + prior[:, own[:, None], own] * ~np.outer(meets, meets)
        reduced = _eliminated(joined, np.flatnonzero(~meets), np.flatnonzero(meets))
        passed.append(embed(reduced, shared.searchsorted(own[meets]), len(shared)))
    total = prior[:, shared[:, None], shared] + sum(passed)
    found = []
    for own, its in zip(places, passed, strict=True):
        at = np.flatnonzero(np.isin(own, shared))
        mine = np.isin(shared, own)
        found.append(prior[:, own[:, None], own])
        found[-1][:, at[:, None], at] = _eliminated(total - its, np.flatnonzero(~mine), np.flatnonzero(mine))
    return found


def _linearised(model: Model, observed: Observed, fit: Fit, chosen: Indices) -> _Linear:
    share = len(chosen) / len(_believed(observed))
    observed = observed.take(chosen)
    fit = fit.take(chosen)
    parts = parts_at(model, observed, fit)
    moments = model.latent.integrate(summed_grams(parts)).moments
    features = moments[:, 0]

    # The prior as further rows of least squares, so that one Cholesky factor gives the determinant and the minimum.
    precision = latent_precision(model, observed)
    at = np.hstack([features[:, 1 : 1 + model.latent.dimensions], fit.own])[..., None]
    pulled = precision @ at
    prior = np.block([[precision, pulled], [pulled.mT, at.mT @ pulled]]) + 1e-9 * np.eye(at.shape[1] + 1)
    columns, places = map(list, zip(*(_least_squares(model, part, features) for part in parts), strict=True))
    held = [prior]
    if len(parts) > 1:
        each = zip(parts, columns, fit.noises, strict=True)
        held = _held(
            model, prior, [filters.grams(own, part.filters_of(noise.values())) for part, own, noise in each], places
        )
    return _Linear(parts, columns, held, moments, share)


def noise_evidence(
    model: Model, observed: Observed, fit: Fit, number: int, most: int = MOST_SPECIMENS
) -> Callable[[Floats], float]:
    """The log-likelihood of the `values` of one part's noise, but for a constant, with the model linearised at `fit`.

    The other parts keep the noise that they have.
    """
    linear = _linearised(model, observed, fit, _representative(model, observed, fit, most))
    return _evidence(model, linear, fit.noises[number], number)


def _evidence(model: Model, linear: _Linear, noise: Noise, number: int) -> Callable[[Floats], float]:
    part = linear.parts[number]
    columns = linear.columns[number]
    held = linear.held[number]
    moments = linear.moments
    share = linear.share
    waves = part.part.waves
    coverage = spectrum.coverage(part.working, part.looseness, part.part.domain)
    products = moments.reshape(len(moments), -1) / share
    curve_prior = np.multiply.outer(waves.roughness, np.diag(model.curve_sd**-2.0))

    @lru_cache(maxsize=8)
    def at_unit_sd(*shape: float) -> _AtUnitSd:
        values = np.array([1.0, *shape])
        whitening = part.filters_of(values)
        grams = filters.grams(columns, whitening)
        on_curves = spectrum.information(waves.frequencies, *coverage, values) @ products
        return _AtUnitSd(grams, whitening.log_constants.sum(), on_curves.reshape(curve_prior.shape))

    # What the curves can take up of the scores, warps and poses is in their determinant, and must not count twice.
    sd, *shape = noise.values()
    longest = at_unit_sd(*shape).on_curves[:3] / sd**2
    spare = 1 - share * np.trace(np.linalg.solve(longest + curve_prior[:3], longest).mean(axis=0)) / len(moments)

    def log_likelihood(values: Floats) -> float:
        unit = at_unit_sd(*values[1:] if len(values) > 1 else shape)
        variance = values[0] ** 2
        try:
            roots = np.einsum("nii->ni", np.linalg.cholesky(unit.grams / variance + held))
            on_curves = np.linalg.cholesky(unit.on_curves / variance + curve_prior).diagonal(0, 1, 2)
        except np.linalg.LinAlgError:
            return -np.inf
        constant = unit.log_constant - part.working.counts.sum() * np.log(values[0])
        curves_volume = share * np.log(on_curves).sum()
        own_volume = spare * np.log(roots[:, :-1]).sum()
        return float(model.n_axes * (constant - curves_volume) - own_volume - (roots[:, -1] ** 2).sum() / 2)

    return log_likelihood


def _free(noise: Noise, scales: Mapping[str, Constrained]) -> Floats:
    return np.array([scales[name].unconstrain(value) for name, value in noise._asdict().items()])


def noise_peak(
    likelihood: Callable[[Floats], float],
    guess: Noise,
    scales: Mapping[str, Constrained],
    steps: int = MOST_STEPS,
    root: Floats | None = None,
) -> Peak:
    """The most probable noise of the same kind as `guess`, unconstrained."""

    def log_posterior(free: Floats) -> float:
        values, log_prior = priors.constrain_each(scales, guess._fields, free)
        return likelihood(values) + float(log_prior)

    return maximise(log_posterior, _free(guess, scales), steps, root)


class NoiseStep(NamedTuple):
    fit: Fit
    length: float  # in standard errors, for the part whose noise moved most
    roots: dict[int, Floats]  # of each part's `Peak`


def _stepped(
    model: Model,
    linear: _Linear,
    fit: Fit,
    steps: int,
    given: Mapping[str, Constrained] | None = None,
    before: NoiseStep | None = None,
) -> NoiseStep:
    length = 0.0
    roots = dict(before.roots) if before else {}
    for number, guess in enumerate(fit.noises):
        scales = priors.part_scales(model.priors, number, given)
        peak = noise_peak(_evidence(model, linear, guess, number), guess, scales, steps, roots.get(number))
        roots[number] = peak.root
        values = priors.constrain_each(scales, guess._fields, peak.mode)[0]
        fit = fit.with_noise(number, type(guess)(*values.tolist()))
        length = max(length, float(np.linalg.norm(np.linalg.solve(peak.root, peak.mode - _free(guess, scales)))))
    return NoiseStep(fit, length, roots)


def noise_step(
    model: Model, observed: Observed, fit: Fit, steps: int = MOST_STEPS, scales: Mapping[str, Constrained] | None = None
) -> Fit:
    """Each part's most probable noise, under the model's priors or other `scales`."""
    linear = _linearised(model, observed, fit, _representative(model, observed, fit))
    return _stepped(model, linear, fit, steps, scales).fit


def alternate(model: Model, observed: Observed, fit: Fit, iterations: int, n_jobs: int | None) -> newton.Optimised:
    """Fit the noise and the rest in turn, until neither moves. The trace is of the last turn.

    The first, rough step needs as many specimens as the others: from ten, a study of wings ends at a lower optimum.
    """
    fit = noise_step(model, observed, fit, steps=2)
    fit = newton.run(model, observed, fit, min(newton.REFRESH, iterations), n_jobs, tolerance=ROUGH).fit
    chosen = _representative(model, observed, fit)  # once, or the noise would move with the choice

    def after(fit: Fit, before: NoiseStep | None) -> NoiseStep:
        return _stepped(model, _linearised(model, observed, fit, chosen), fit, MOST_STEPS, None, before)

    step = after(fit, None)
    for _ in range(MOST_TURNS):
        if step.length < NEARLY:
            break
        found = newton.polish(model, observed, step.fit, min(newton.REFRESH, iterations), n_jobs, tolerance=ROUGH)
        step = after(found.fit, step)
    for _ in range(MOST_TURNS):
        found = newton.polish(model, observed, step.fit, iterations, n_jobs)
        if not found.converged:
            return found
        step = after(found.fit, step)
        if step.length < SETTLED:
            return found
    return found._replace(converged=False)
