"""The likelihood of all the specimens given their features γ, with the curves μ and W integrated out.

Given features, warps and poses, the curves are linear and Gaussian, and each part's are independent of the others'.
Their conditional mean is found by conjugate gradients, in the basis of `spectrum.Waves`. Their precision's determinant
is that of its blocks there, which leaves out the small part that depends on the warps.

Curve u has the prior precision `precisions[u]` times the penalty.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from bayes_contour.arrays import Floats
from bayes_contour.compiling import kernel
from bayes_contour.contour.model import filters
from bayes_contour.contour.model.noise import MaternNoise
from bayes_contour.contour.model.observed import Observed
from bayes_contour.contour.model.registration import Registered
from bayes_contour.contour.model.structure import Model, apply_basis
from bayes_contour.contour.posterior.conditional import CurveProblem, ResidualGradient, bases_at, own_gradient, solve
from bayes_contour.contour.posterior.noise_slopes import nudged_gains
from bayes_contour.contour.posterior.parts import Nudged, PartData, each_part, noise_terms
from bayes_contour.contour.small_matrices import invert

CLOSE = 1e-4  # twice the log-density that the solver may leave
SAMPLING = 0.05  # the same, for the chains: far below the determinant's error


class Solving(NamedTuple):
    """What a part's noise makes of its data, and where the solver starts."""

    steps: Floats  # of the filters
    information: Floats  # (K, N)
    guess: Floats  # (K, D, U), as multiples of the waves
    prior_mean: Floats  # likewise; zero, but for drawing curves
    tolerance: float = CLOSE


class Solved(NamedTuple):
    problem: CurveProblem
    at_mean: ResidualGradient  # the curves' conditional one
    inverses: Floats  # (K, U, U), of their precision's blocks
    log_ratio: float  # of the prior precision's determinant to the conditional's, on one axis


class PartLikelihood(NamedTuple):
    value: float  # but for the noise's normalising constant
    d_features: Floats
    d_precisions: Floats
    d_own: Floats
    amplitudes: Floats
    residuals: Floats
    variances: Floats  # (K, N), of each wave of each specimen's curve


class Collapsed(NamedTuple):
    value: float
    d_features: Floats
    d_precisions: Floats
    d_own: Floats
    d_noises: list[Floats]  # by each part's values, if they were asked for
    curves: Floats  # (K, D, U), their conditional mean


@kernel
def _products(features: Floats) -> Floats:
    """(N, U U): γγ'."""
    total, n_features = features.shape
    products = np.empty((total, n_features * n_features))
    for n in range(total):
        for u in range(n_features):
            for v in range(n_features):
                products[n, u * n_features + v] = features[n, u] * features[n, v]
    return products


@kernel
def solve_part(
    features: Floats, precisions: Floats, registered: Registered, data: PartData, solving: Solving
) -> Solved:
    size, _, n_features = solving.guess.shape

    # For each wave, the data's precision is the sum of its information times γγ'.
    blocks = np.dot(solving.information, _products(features)).reshape(size, n_features, n_features)
    prior = np.empty((size, n_features))
    log_ratio = 0.0
    for k in range(size):
        for u in range(n_features):
            prior[k, u] = data.roughness[k] * precisions[u]
            blocks[k, u, u] += prior[k, u]
        log_ratio += n_features * np.log(data.roughness[k]) - invert(blocks[k])
    for u in range(n_features):
        log_ratio += size * np.log(precisions[u])

    bases = bases_at(registered, len(data.spline_waves))
    problem = CurveProblem(
        bases, registered.points, solving.steps, data.spline_waves, features, prior, solving.prior_mean
    )
    return Solved(problem, solve(problem, blocks, solving.guess, solving.tolerance), blocks, log_ratio)


def conditional_mean(features: Floats, precisions: Floats, own: Floats, data: PartData, solving: Solving) -> Floats:
    """One part's, as multiples of the waves. `own` holds the parameters that the part depends on."""
    return solve_part(features, precisions, data.register(own), data, solving).at_mean.amplitudes


@kernel
def part_likelihood(
    features: Floats, precisions: Floats, registered: Registered, data: PartData, solving: Solving
) -> PartLikelihood:
    total, n_features = features.shape
    size, n_axes, _ = solving.guess.shape
    problem, at_mean, inverses, log_ratio = solve_part(features, precisions, registered, data, solving)
    amplitudes = at_mean.amplitudes

    d_precisions = np.empty(n_features)
    for u in range(n_features):
        spread = 0.0  # the expected roughness of curve u
        for k in range(size):
            for a in range(n_axes):
                spread += data.roughness[k] * (inverses[k, u, u] + amplitudes[k, a, u] ** 2)
        d_precisions[u] = (n_axes * size / precisions[u] - spread) / 2

    d_features = np.dot(at_mean.by_own_curves.reshape(total, -1), at_mean.curves.reshape(-1, n_features))
    uncertainty = np.dot(solving.information.T, inverses.reshape(size, -1))
    for n in range(total):
        for u in range(n_features):
            d_features[n, u] = -d_features[n, u]
            for v in range(n_features):
                d_features[n, u] -= n_axes * uncertainty[n, u * n_features + v] * features[n, v]
    d_own, residuals = own_gradient(registered, problem.bases, at_mean.own_curves, at_mean.pulls)
    variances = np.dot(inverses.reshape(size, -1), _products(features).T)
    value = (n_axes * log_ratio - at_mean.square) / 2
    return PartLikelihood(value, d_features, d_precisions, d_own, amplitudes, residuals, variances)


def _noise_gradient(data: PartData, values: Floats, whitening: filters.Filters, part: PartLikelihood) -> Floats:
    """That of the points' log-density, averaged over the curves as they are now (Fisher's identity)."""
    nudged = Nudged.of(values)
    n_axes = data.points.shape[2]
    unknown = np.array([n_axes * np.einsum("kn,kn->n", data.information(row), part.variances) for row in nudged.values])
    if len(values) < len(MaternNoise._fields):
        whitenings = [whitening, *map(data.filters, nudged.values[1:])]
        return noise_terms(part.residuals, nudged, whitenings, unknown).d_noise.sum(axis=0)
    first, gains = nudged_gains(part.residuals, data.gaps, whitening, data.looseness, bool(data.closed), nudged.values)
    unknown = unknown.sum(axis=1)
    return nudged.slopes(gains - unknown / 2, unknown[0] - 2 * first - n_axes * data.counts.sum())


@dataclass(frozen=True)
class CurvesIntegratedOut:
    """A whole study. `noises` are each part's values."""

    model: Model
    data: list[PartData]
    guesses: list[Floats]
    tolerance: float = CLOSE

    @classmethod
    def of(cls, model: Model, observed: Observed, n_features: int) -> "CurvesIntegratedOut":
        zeros = [np.zeros((part.n_basis, model.n_axes, n_features)) for part in model.parts]
        return cls(model, each_part(model, observed), zeros)

    def for_features(self, count: int) -> "CurvesIntegratedOut":
        return replace(self, guesses=[np.zeros((*guess.shape[:2], count)) for guess in self.guesses])

    def starting_from(self, curves: Floats) -> "CurvesIntegratedOut":
        pairs = zip(self.data, self.model.rows, strict=True)
        return replace(self, guesses=[apply_basis(np.linalg.inv(data.waves), curves[rows]) for data, rows in pairs])

    def likelihood(
        self, features: Floats, precisions: Floats, own: Floats, noises: Sequence[Floats], *, by_noise: bool = False
    ) -> Collapsed:
        value = 0.0
        d_features = np.zeros(features.shape)
        d_precisions = np.zeros(precisions.shape)
        d_own = np.zeros(own.shape)
        d_noises = []
        curves = []
        for data, guess, values, columns in zip(
            self.data, self.guesses, noises, self.model.layout.of_parts, strict=True
        ):
            whitening = data.filters(values)
            solving = Solving(whitening.steps, data.information(values), guess, np.zeros(guess.shape), self.tolerance)
            part = part_likelihood(features, precisions, data.register(own.take(columns, axis=1)), data, solving)
            value += part.value + self.model.n_axes * whitening.log_constants.sum()
            d_features += part.d_features
            d_precisions += part.d_precisions
            d_own[:, columns] += part.d_own
            curves.append(apply_basis(data.waves, part.amplitudes))
            if by_noise:
                d_noises.append(_noise_gradient(data, values, whitening, part))
        return Collapsed(value, d_features, d_precisions, d_own, d_noises, np.concatenate(curves))

    def draw_curves(
        self, features: Floats, curve_sd: Floats, own: Floats, noises: Sequence[Floats], rng: np.random.Generator
    ) -> Floats:
        """An exact draw from their conditional: their mean, once the points and the prior have had noise added."""
        curves = []
        for data, guess, values, columns in zip(
            self.data, self.guesses, noises, self.model.layout.of_parts, strict=True
        ):
            steps = data.filters(values).steps
            residuals = filters.colour(rng.normal(size=data.points.shape), steps, data.counts, bool(data.closed))
            prior_mean = rng.normal(size=guess.shape) * curve_sd / np.sqrt(data.roughness)[:, None, None]
            solving = Solving(steps, data.information(values), guess, prior_mean, self.tolerance)
            shaken = data._replace(points=data.points + residuals)
            amplitudes = conditional_mean(features, curve_sd**-2.0, own.take(columns, axis=1), shaken, solving)
            curves.append(apply_basis(data.waves, amplitudes))
        return np.concatenate(curves)
