"""The likelihood with the scores integrated out (equations 13, and 20 with 22), and the priors that go with it.

It has three pieces. Each part gives a Gram matrix (`kernels.gram`). The latent model integrates the scores over their
sum (`Latent.integrate`). And each part turns the moments of that integral into a gradient (`kernels.pullback`).
"""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from bayes_contour.arrays import Floats, Indices, batches
from bayes_contour.contour.model import filters, kernels
from bayes_contour.contour.model.frame import frames_present
from bayes_contour.contour.model.latent import Integral
from bayes_contour.contour.model.observed import Observed, WorkingPoints
from bayes_contour.contour.model.registration import Registered, register
from bayes_contour.contour.model.splines import warp_jacobians
from bayes_contour.contour.model.structure import Fit, Model, Part, apply_basis, weighted


class PartGradient(NamedTuple):
    curves: Floats  # summed over the specimens
    own: Floats


@dataclass(frozen=True)
class PartAtFit:
    """One part of some specimens under a fit, as the kernels take it."""

    part: Part
    working: WorkingPoints
    looseness: Floats
    rows: slice  # its place among the curves' coefficients
    columns: Indices  # and among the own parameters
    curves: Floats  # (M, D, U), as B-splines
    registered: Registered
    noise: Floats  # its values, as the fit weighs them

    def filters_of(self, noise: Floats) -> filters.Filters:
        return filters.make(self.working.gaps, self.working.counts, self.looseness, self.part.domain.closed, noise)

    @cached_property
    def filters(self) -> filters.Filters:
        return self.filters_of(self.noise)

    @cached_property
    def gram(self) -> kernels.Gram:
        return kernels.gram(self.registered, self.curves, self.filters)

    @property
    def log_constants(self) -> Floats:
        return self.curves.shape[1] * self.filters.log_constants

    def pullback(self, moments: Floats) -> PartGradient:
        d_splines = np.zeros((1, *self.curves.shape))
        d_own = kernels.pullback(self.registered, self.curves, self.filters, self.gram, moments, d_splines)
        return PartGradient(apply_basis(self.part.curve_table.T, d_splines[0]), d_own)

    def jacobian(self, features: Floats) -> Floats:
        return kernels.jacobian(self.registered, self.curves, np.ascontiguousarray(features), self.part.has_shift)

    def fitted(self, features: Floats) -> Floats:
        """(N, J, D): Φ(μ + Wγ), for each specimen's features."""
        return kernels.curves_at(self.registered, weighted(self.curves, features))

    def residuals(self, features: Floats) -> Floats:
        return self.registered.points - self.fitted(features)


def parts_at(model: Model, observed: Observed, fit: Fit) -> list[PartAtFit]:
    found = []
    each = zip(model.parts, observed.parts, model.rows, model.layout.of_parts, fit.noises, strict=True)
    for k, (part, working, rows, columns, noise) in enumerate(each):
        own = fit.own.take(columns, axis=1)
        registered = register(working.points, working.times, working.counts, part.domain.closed, part.warp_table, own)
        curves = apply_basis(part.curve_table, fit.curves[rows])
        values = noise.values(model.priors.longest_misfit)
        found.append(PartAtFit(part, working, observed.looseness_of(k), rows, columns, curves, registered, values))
    return found


def summed_grams(parts: list[PartAtFit]) -> Floats:
    """(N, U, U): G, for which a specimen's squared white residual is γ'Gγ."""
    return sum((part.gram.matrices for part in parts[1:]), parts[0].gram.matrices)


def grams(model: Model, observed: Observed, fit: Fit) -> Floats:
    """`summed_grams` of any number of specimens."""
    pieces = (parts_at(model, observed.take(batch), fit.take(batch)) for batch in batches(len(observed)))
    return np.concatenate([summed_grams(parts) for parts in pieces])


def expected_moments(model: Model, observed: Observed, fit: Fit) -> Floats:
    """The E-step of Tables 1 and 2: E[γγ'], (N, U, U)."""
    return model.latent.integrate(grams(model, observed, fit)).moments


def posterior_scores(model: Model, observed: Observed, fit: Fit) -> Floats:
    """(N, L): each specimen's posterior mean."""
    return model.latent.scores(grams(model, observed, fit))


class Terms(NamedTuple):
    """Each specimen's log-likelihood plus the log prior of its own parameters (but for a constant), and more."""

    value: Floats  # (N,)
    d_curves: Floats  # (K, D, U), summed over the specimens
    d_own: Floats
    moments: Floats  # (N, U, U): E[γγ']
    grams: Floats


def terms(model: Model, observed: Observed, fit: Fit, moments: Floats | None = None) -> Terms:
    """With `moments`, the value is the expected complete log-likelihood under them, which a CM step raises."""
    parts = parts_at(model, observed, fit)
    total = summed_grams(parts)
    if moments is None:
        integral = model.latent.integrate(total)
    else:
        integral = Integral(-(total * moments).sum(axis=(1, 2)) / 2, np.array(moments, order="C"))

    d_own = -fit.own * model.own_precision
    if observed.any_pinned:
        d_own -= (pin_precision(model, observed) @ fit.own[..., None])[..., 0]
    value = integral.log_values + (d_own * fit.own).sum(axis=1) / 2
    d_curves = np.empty(fit.curves.shape)
    for part in parts:
        gradient = part.pullback(integral.moments)
        value += part.log_constants
        d_curves[part.rows] = gradient.curves
        d_own[:, part.columns] += gradient.own
    return Terms(value, d_curves, d_own * model.free, integral.moments, total)


def pin_precision(model: Model, observed: Observed) -> Floats:
    """What landmarks add to each specimen's `own_precision`, as a matrix. The warp is taken as linear in α."""
    precision = np.zeros((len(observed), model.layout.size, model.layout.size))
    for k, (part, working) in enumerate(zip(model.parts, observed.parts, strict=True)):
        block = slice(model.layout.warp(k).start, model.layout.shift(k) + 1)
        if part.n_warp and working.pinned.any():
            speeds = np.ones(working.times.shape)
            by_warp = warp_jacobians(
                working.times, working.times, speeds, working.counts, part.warp_table, part.domain.closed
            )
            slopes = np.dstack([by_warp, part.has_shift * speeds]) * working.pinned[..., None]
            precision[:, block, block] = slopes.mT @ slopes / model.priors.pin_sd**2
    return precision


def own_prior_precision(model: Model, observed: Observed) -> Floats:
    """The whole of it, for each specimen. A parameter that it does not use counts as a standard normal."""
    precision = np.diag(model.own_precision + ~model.free) + pin_precision(model, observed)
    for angles, having in zip(model.layout.rotations, frames_present(model, observed).T, strict=True):
        precision[:, angles, angles] += ~having[:, None]
    return precision


class CurvePrior(NamedTuple):
    value: float
    gradient: Floats


def curve_prior(model: Model, fit: Fit) -> CurvePrior:
    """The log prior of μ and W, but for a constant. With the identity for a penalty it is equation 23."""
    gradient = -apply_basis(model.penalty, fit.curves) / model.curve_sd**2
    return CurvePrior(float((gradient * fit.curves).sum() / 2), gradient)


def objective(model: Model, observed: Observed, fit: Fit) -> float:
    """What the optimisers raise: the log-likelihood plus the log prior of all but the noise, less its constant."""
    values = (terms(model, observed.take(batch), fit.take(batch)).value.sum() for batch in batches(len(observed)))
    return float(sum(values) + curve_prior(model, fit).value)
