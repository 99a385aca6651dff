"""The contour model as plain data: what is observed, what is fixed, what is fitted, and the log-density."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from bayes_contour.arrays import Flags, Floats, Indices
from bayes_contour.contour.curves import even
from bayes_contour.contour.model import bases, kernels, noise, spectrum, splines
from bayes_contour.contour.model.latent import Latent
from bayes_contour.contour.model.noise import Noise
from bayes_contour.contour.model.observed import Observed
from bayes_contour.contour.model.priors import Priors

BATCH = 32  # outlines in a task; fixed, so that sums do not depend on the number of workers
DRAWN_POINTS = 200
POSE = 4  # shift, rotation, x, y


@dataclass(frozen=True)
class Model:
    """Everything but the fitted values. An infinite standard deviation is a flat prior."""

    closed: bool
    curve_table: Floats  # (M, K), see `bases.table`
    warp_table: Floats  # (·, Q); Q is zero if no warps are learnt
    latent: Latent
    published: bool  # the paper's independent residuals and priors, or the default's
    priors: Priors
    curve_sd: Floats  # (U,): the prior scale of μ, then of each column of W

    @cached_property
    def penalty(self) -> Floats:
        """The prior precision of a curve's coefficients at unit scale: equation 23, or a smoothness prior."""
        if self.published:
            return np.eye(self.curve_table.shape[1])
        return bases.roughness(self.curve_table, self.closed, self.priors.smooth_scale)

    @cached_property
    def waves(self) -> spectrum.Waves:
        return spectrum.waves(self.curve_table, self.penalty, self.closed)

    @cached_property
    def drawing(self) -> Floats:
        """Ω at the evenly spaced times at which outlines are reported."""
        return bases.evaluate(self.curve_table, even(DRAWN_POINTS, self.closed), self.closed)

    @property
    def warp_sd(self) -> float:
        return self.priors.warp_sd

    def with_priors(self, **changes: Any) -> "Model":
        return replace(self, priors=replace(self.priors, **changes))

    @property
    def n_warp(self) -> int:
        return self.warp_table.shape[1]

    @cached_property
    def free(self) -> Flags:
        """Which of an outline's own parameters exist: an open or unwarped outline has no shift."""
        return np.array([True] * self.n_warp + [self.closed and self.n_warp > 0] + [True] * 3)

    @cached_property
    def own_precision(self) -> Floats:
        """Of the zero-mean Gaussian prior on an outline's own parameters. The rotation is uniform."""
        warps, shifts, translations = self.priors.own_sds.values()
        return np.array([warps] * self.n_warp + [shifts, np.inf, translations, translations]) ** -2.0 * self.free


@dataclass(frozen=True)
class Fit:
    curves: Floats  # (K, 2, U): μ beside W
    own: Floats  # (N, Q + 4): each outline's warp coefficients α, shift c, rotation and translation
    noise: Noise

    @property
    def warps(self) -> Floats:
        return self.own[:, :-POSE]

    @property
    def poses(self) -> Floats:
        """(N, 4): the shifts, rotations and translations together."""
        return self.own[:, -POSE:]

    @property
    def shifts(self) -> Floats:
        return self.own[:, -POSE]

    @property
    def rotations(self) -> Floats:
        return self.own[:, -3]

    @property
    def translations(self) -> Floats:
        return self.own[:, -2:]

    @property
    def noise_sd(self) -> float:
        return self.noise.noise_sd

    @property
    def correlation(self) -> float:
        return self.noise.noise_correlation

    def moved(self, motions: Floats) -> "Fit":
        """The fit with other rotations and translations, (N, 3)."""
        return replace(self, own=np.column_stack([self.warps, self.shifts, motions]))

    def take(self, chosen: slice | Indices) -> "Fit":
        return replace(self, own=self.own[chosen])


class Terms(NamedTuple):
    """Each outline's log-likelihood plus its warp's log prior (but for a constant), and what comes with it."""

    value: Floats  # (N,)
    d_curves: Floats  # (K, 2, U), summed over outlines
    d_own: Floats  # (N, Q + 4)
    moments: Floats  # (N, U, U), E[γγ']
    grams: Floats  # (N, U, U)


def batches(count: int, size: int = BATCH) -> list[slice]:
    return [slice(start, start + size) for start in range(0, count, size)]


def apply_basis(matrix: Floats, curves: Floats) -> Floats:
    """Multiply the first axis of (K, 2, U) curves by a matrix."""
    return (matrix @ curves.reshape(len(curves), -1)).reshape(-1, *curves.shape[1:])


def _own_arguments(model: Model, fit: Fit) -> tuple[Floats, Floats]:
    return fit.warps @ model.warp_table.T, np.ascontiguousarray(fit.poses)


def _arguments(model: Model, observed: Observed, fit: Fit) -> tuple:
    curves = apply_basis(model.curve_table, fit.curves)
    return (
        *observed.arrays,
        model.closed,
        curves,
        *_own_arguments(model, fit),
        noise.values(fit.noise, model.priors.longest_misfit),
    )


def pin_precision(model: Model, observed: Observed) -> Floats:
    """(N, Q + 4, Q + 4): what landmarks add to `own_precision`. The warp is taken as linear in its coefficients."""
    precision = np.zeros((len(observed.counts), *2 * [model.n_warp + POSE]))
    for n in np.flatnonzero(observed.pinned.any(axis=1) & (model.n_warp > 0)):
        times = observed.times[n, : observed.counts[n]]
        slopes = splines.warp_jacobian(times, times, np.ones(len(times)), model.warp_table, model.closed)
        rows = np.column_stack([slopes, np.full(len(times), model.closed)])[observed.pinned[n, : len(times)]]
        precision[n, :-3, :-3] = rows.T @ rows / model.priors.pin_sd**2
    return precision


def terms(model: Model, observed: Observed, fit: Fit, frozen: Floats | None = None) -> Terms:
    """The E-step; or, with E[γγ'] `frozen`, the expected complete log-likelihood."""
    frozen = np.empty((0, 0, 0)) if frozen is None else frozen
    value, d_curves, d_warps, d_poses, moments, grams = kernels.likelihood(
        *_arguments(model, observed, fit), model.latent.grid, frozen
    )
    pull = fit.own * model.own_precision
    if observed.pinned.any():
        pull += (pin_precision(model, observed) @ fit.own[..., None])[..., 0]
    return Terms(
        value - (pull * fit.own).sum(axis=1) / 2,
        apply_basis(model.curve_table.T, d_curves.sum(axis=0)),
        (np.hstack([d_warps @ model.warp_table, d_poses]) - pull) * model.free,
        moments,
        grams,
    )


def linearise(model: Model, observed: Observed, fit: Fit, moments: Floats, design: bool = True) -> tuple:
    """See `kernels.linearise`. Parameters that do not exist get columns of zeros."""
    table = model.curve_table if design else np.empty((len(model.curve_table), 0))
    means = np.ascontiguousarray(moments[:, 0])
    designs, columns = kernels.linearise(*_arguments(model, observed, fit), means, table, model.warp_table)
    if not model.free.all():
        columns[..., -POSE] = 0
    return designs, columns


def warped_times(model: Model, observed: Observed, fit: Fit) -> Floats:
    return splines.warped_times(observed.times, observed.counts, model.closed, *_own_arguments(model, fit))


def curve_prior(model: Model, fit: Fit) -> tuple[float, Floats]:
    """The log prior of the curves, but for a constant, and its gradient."""
    d_curves = -apply_basis(model.penalty, fit.curves) / model.curve_sd**2
    return float((d_curves * fit.curves).sum() / 2), d_curves


def objective(model: Model, observed: Observed, fit: Fit) -> float:
    """What the optimisers raise: the log-likelihood plus the log prior of all but the noise, less its constant."""
    parts = (terms(model, observed.take(part), fit.take(part)).value.sum() for part in batches(len(fit.own)))
    return float(sum(parts) + curve_prior(model, fit)[0])
