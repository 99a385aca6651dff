"""The noise that the data support once everything else is integrated out, by Laplace's approximation.

Fitted together with the curves, scores, warps and poses, the noise would be only what those leave, which is too
little. This is to the contour model what REML is to a mixed model.
"""

from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import lru_cache
from itertools import combinations

import numpy as np

from bayes_contour.arrays import Floats
from bayes_contour.contour.fit import newton
from bayes_contour.contour.model import filters, priors, spectrum
from bayes_contour.contour.model.density import Fit, Model, Observed, linearise, pin_precision, terms
from bayes_contour.contour.model.noise import Chain, Noise
from bayes_contour.contour.model.observed import LEFT_OUT
from bayes_contour.contour.model.priors import Constrained

MOST_OUTLINES = 128  # they fix the noise to within a few percent
LIMIT = 18.0  # of a log or a logit, which keeps a perfect fit's filter within double precision
LONGEST_STEP = 2.0
STENCIL = 0.01


def latent_precision(model: Model, observed: Observed) -> Floats:
    """(N, L + Q + 4, same): the prior's on scores and own parameters. A uniform score counts by its variance, and a
    parameter that the model does not use as a standard normal."""
    count = model.latent.dimensions
    diagonal = np.append(np.full(count, 1 if model.latent.linear else 3), model.own_precision + ~model.free)
    precision = np.tile(np.diag(diagonal), (len(observed.counts), 1, 1))
    precision[:, count:, count:] += pin_precision(model, observed)
    return precision


def by_latents(model: Model, columns: Floats, scores: Floats) -> Floats:
    """From `linearise`'s columns, the residual's derivatives by the scores and then the own parameters."""
    slopes, width = model.latent.slopes(scores)[:, 1:], columns.shape[-1] - len(model.free)
    by_features = columns[..., width - slopes.shape[1] : width]
    by_scores = by_features.reshape(len(columns), -1, slopes.shape[1]) @ slopes
    return np.concatenate([by_scores.reshape(*columns.shape[:3], -1), columns[..., width:]], axis=-1)


def _representative(model: Model, observed: Observed, fit: Fit, most: int) -> tuple[Observed, Fit, float]:
    """Some of the outlines that are not left out, spread evenly over how well they fit; and their share of those."""
    chosen = np.flatnonzero(observed.looseness <= max(LEFT_OUT, observed.looseness.min()))
    total = len(chosen)
    if total > most:
        pool = chosen[(observed.points**2).sum(axis=(1, 2))[chosen].argsort()[:: max(total // (4 * most), 1)]]
        ranked = pool[(terms(model, observed.take(pool), fit.take(pool)).value / observed.counts[pool]).argsort()]
        chosen = ranked[((np.arange(most) + 0.5) * len(ranked) / most).astype(int)]
    return observed.take(chosen), fit.take(chosen), len(chosen) / total


def noise_evidence(model: Model, observed: Observed, fit: Fit, most: int = MOST_OUTLINES) -> Callable[[Floats], float]:
    """The log-likelihood of the noise's values, but for a constant, with the model linearised at `fit`."""
    observed, fit, share = _representative(model, observed, fit, most)
    moments, closed, waves = terms(model, observed, fit).moments, model.closed, model.waves
    scores, features = moments[:, 0, 1 : 1 + model.latent.dimensions], moments.shape[1]
    plain = replace(observed, looseness=np.ones(len(scores)))
    raw = linearise(model, plain, replace(fit, noise=Chain(1.0)), moments, design=False)[1]
    residual = raw[..., :features] @ moments[:, None, 0, :, None]
    columns = np.concatenate([by_latents(model, raw, scores), residual], axis=-1)
    # The prior as further rows of least squares, so that one Cholesky factor gives the determinant and the minimum.
    precision, at = latent_precision(model, observed), np.hstack([scores, fit.own])[..., None]
    rows = np.concatenate([np.broadcast_to(np.eye(at.shape[1]), precision.shape), at], axis=-1)
    prior = rows.mT @ precision @ rows + 1e-9 * np.eye(rows.shape[-1])
    products, reach = moments.reshape(len(moments), -1) / share, spectrum.reach(observed, closed)
    curve_prior = np.multiply.outer(waves.roughness, np.diag(model.curve_sd**-2.0))

    @lru_cache(maxsize=8)
    def at_unit_sd(*shape: float) -> tuple[Floats, float, Floats]:
        noise = np.array([1.0, *shape])
        grams, constants = filters.grams(columns, observed.gaps, observed.counts, observed.looseness, closed, noise)
        on_curves = spectrum.information(waves.frequencies, reach, noise) @ products
        return grams, constants.sum(), on_curves.reshape(curve_prior.shape)

    # What the curves can take up of the scores, warps and poses is in their determinant, and must not count twice.
    longest = at_unit_sd(*fit.noise[1:])[2][:3] / fit.noise_sd**2
    spare = 1 - share * np.trace(np.linalg.solve(longest + curve_prior[:3], longest).mean(axis=0)) / len(scores)

    def log_likelihood(noise: Floats) -> float:
        (grams, constant, on_curves), variance = at_unit_sd(*noise[1:]), noise[0] ** 2
        try:
            roots = np.einsum("nii->ni", np.linalg.cholesky(grams / variance + prior))
        except np.linalg.LinAlgError:
            return -np.inf
        own = constant - observed.counts.sum() * np.log(variance) - spare * np.log(roots[:, :-1]).sum()
        curves = np.linalg.slogdet(on_curves / variance + curve_prior)[1].sum()
        return float(own - (roots[:, -1] ** 2).sum() / 2 - share * curves)

    return log_likelihood


def maximise(function: Callable[[Floats], float], vector: Floats, steps: int) -> tuple[Floats, Floats]:
    """Newton's method on a few logs and logits, by finite differences. Also returns a root of their covariance."""
    units, value = STENCIL * np.eye(len(vector)), function(vector)
    for _ in range(steps):
        up, down = (np.array([function(vector + sign * unit) for unit in units]) for sign in (1, -1))
        hessian = np.diag(up + down - 2 * value)
        for a, b in combinations(range(len(vector)), 2):
            hessian[a, b] = hessian[b, a] = function(vector + units[a] + units[b]) - up[a] - up[b] + value
        curvatures, axes = np.linalg.eigh(np.nan_to_num(hessian, posinf=0, neginf=0) / STENCIL**2)
        root = axes / np.sqrt(np.maximum(abs(curvatures), 0.05)) @ axes.T
        white = root @ np.nan_to_num(up - down, posinf=0, neginf=0) / (2 * STENCIL)
        step = root @ white
        step /= max(abs(step).max() / LONGEST_STEP, 1)
        for shrink in 1, 0.3, 0.1, 0.01:
            if (tried := function(trial := (vector + shrink * step).clip(-LIMIT, LIMIT))) > value:
                vector, value = trial, tried
                break
        else:
            break
        if white @ white < 1:  # the step began within a standard deviation of the top
            break
    return vector, root


def best_noise(
    likelihood: Callable[[Floats], float], noise: Noise, scales: Mapping[str, Constrained], steps: int = 20
) -> tuple[Noise, Floats, Floats]:
    """The most probable noise, from a first guess; also its unconstrained vector, and a root of that's covariance."""
    chosen = [scales[name] for name in noise._fields]

    def constrain(vector: Floats) -> Floats:
        return np.array([scale.constrain(free) for scale, free in zip(chosen, vector, strict=True)]).T

    def log_posterior(vector: Floats) -> float:
        values, priors = constrain(vector)
        return likelihood(values) + priors.sum()

    first = np.array([scale.unconstrain(value) for scale, value in zip(chosen, noise, strict=True)])
    vector, root = maximise(log_posterior, first, steps)
    return type(noise)(*map(float, constrain(vector)[0])), vector, root


def noise_step(model: Model, observed: Observed, fit: Fit, steps: int = 20) -> Fit:
    likelihood = noise_evidence(model, observed, fit)
    return replace(fit, noise=best_noise(likelihood, fit.noise, priors.scales(model.priors), steps)[0])


def alternate(model: Model, observed: Observed, fit: Fit, iterations: int, n_jobs: int | None) -> Fit:
    """Settle the noise, with a rough fit of the rest between a rough step and a full one.

    The rough step needs as many outlines as the full one: from ten, a study of wings ends at a lower optimum.
    """
    fit = noise_step(model, observed, fit, steps=2)
    fit = newton.run(model, observed, fit, min(newton.REFRESH, iterations), n_jobs, tolerance=0.005)[0]
    return noise_step(model, observed, fit)
