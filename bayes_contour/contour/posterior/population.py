"""From one draw of the latent variables to what it says about the population, in a frame that draws share.

The sampler pins the scores' mean and spread. They are independent of the rest, and are drawn here.
"""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
from scipy import optimize

from bayes_contour.arrays import Floats, Points
from bayes_contour.contour.curves import along, arc_fractions, as_complex, as_xy, carry, even
from bayes_contour.contour.fit import outline_fit
from bayes_contour.contour.model import bases, frame
from bayes_contour.contour.model.density import DRAWN_POINTS, POSE, Fit, Model, Observed, batches, warped_times
from bayes_contour.contour.posterior.geometry import Centre, curves_given

DENSE = 4  # points in the polygon that measures arc length, for each that is reported
STATIONS = np.arange(0, DRAWN_POINTS, 5)  # the points of the mean outline whose correspondences are kept
WALL_SD = 0.05  # NPCM's uniform prior falls off beyond ±1 as a Gaussian of this width


def dense_times(closed: bool) -> Floats:
    """Even times, among which every DENSE-th is a time of the mean outline."""
    return even(DENSE * DRAWN_POINTS - (DENSE - 1) * (not closed), closed)


def match_reference(curve: Points, reference: Points, closed: bool) -> tuple[Floats, Points, complex]:
    """Lay a curve on a reference, both at `dense_times`, in a way that its own times and pose do not affect.

    Points match by fraction of arc length, from the start that fits best. Returns the curve's times at the
    reference's reported points, its points there after a Procrustes match with scale, and that match's factor.
    """
    arc, target = arc_fractions(curve, closed), reference[::DENSE] - reference[::DENSE].mean()
    wanted = arc_fractions(reference, closed)[::DENSE]
    for _ in range(5 if closed else 1):
        fractions, points = wanted, along(wanted, arc, curve, closed)
        points -= points.mean()
        factor = np.vdot(points, target) / np.vdot(points, points)
        slide = factor * (along(wanted + 0.002, arc, curve, closed) - along(wanted - 0.002, arc, curve, closed))
        slide = (slide - slide.mean() - target * np.vdot(target, slide) / np.vdot(target, target)) / 0.004
        wanted = wanted + np.vdot(slide, target - factor * points).real / (np.vdot(slide, slide).real + 1)
    return carry(fractions, arc, dense_times(closed), closed), factor * points, complex(factor)


def with_sampling_error(
    centre: Centre, curves: Floats, scores: Floats, rng: np.random.Generator
) -> tuple[Floats, Floats]:
    """PCM's curves and scores with the scores' mean and spread set free, as N(0, I) scores would have them."""
    covariates, (count, dimensions) = centre.covariates, scores.shape
    free, fixed = rng.normal(size=(count, dimensions)), covariates.shape[1]
    regression = np.linalg.lstsq(covariates, free)[0]
    spread, pinned = (np.linalg.cholesky(z.T @ z).T for z in (free - covariates @ regression, scores))
    change = np.linalg.solve(pinned, spread)
    modes = curves[..., fixed:] @ np.linalg.inv(change).T
    means = curves[..., :fixed] - modes @ regression.T
    return np.concatenate([means, modes], axis=-1), scores @ change + covariates @ regression


def mean_features(features: Floats, rng: np.random.Generator) -> Floats:
    """A draw of the population's mean of NPCM's features: Student's t about the sample's."""
    count, mean = len(features), features.mean(axis=0)
    return mean + rng.normal(size=count) @ (features - mean) / np.sqrt(count * rng.chisquare(count - 1))


def matched_axes(modes: Floats, reference: Floats) -> Floats:
    """The principal axes of a draw's modes, in the order and with the signs of the point fit's."""
    axes = frame.principal_axes(modes)
    turned = axes.T @ modes.reshape(len(modes), -1)
    agreement = reference.reshape(len(modes), -1) @ turned.T
    agreement /= np.outer(np.sqrt((reference**2).sum(axis=(1, 2))), np.sqrt((turned**2).sum(axis=1))) + 1e-300
    order = optimize.linear_sum_assignment(agreement**2, maximize=True)[1]
    return axes[:, order] * np.where(agreement[np.arange(len(order)), order] < 0, -1, 1)


def draw_curves(
    centre: Centre, observed: Observed, scores: Floats, curve_sd: Floats, fit: Fit, rng: np.random.Generator
) -> tuple[Floats, Floats]:
    """An exact draw of the population's curves, (K, 2, U), given the rest; and the scores that go with it."""
    normals = rng.normal(size=(2, len(centre.model.penalty) * len(curve_sd)))
    curves = curves_given(centre.model, observed, centre.features(scores), curve_sd, fit, normals)[-1]
    return with_sampling_error(centre, curves, scores, rng) if centre.model.latent.linear else (curves, scores)


@dataclass(frozen=True)
class Reporter:
    """What is needed to describe draws in the point fit's terms."""

    centre: Centre
    observed: Observed
    arcs: Floats  # (N, J), of the working points, in the input's direction
    mean: Points  # the point fit's, at `dense_times`
    modes: Floats  # the point fit's

    @cached_property
    def dense_design(self) -> Floats:
        model = self.centre.model
        return bases.evaluate(model.curve_table, dense_times(model.closed), model.closed)

    @cached_property
    def predictive_model(self) -> Model:
        """NPCM's grid is widened to hold the prior's soft edges."""
        model = self.centre.model
        return replace(model, latent=replace(model.latent, extent=1 + 3 * WALL_SD))

    def log_likelihood(self, fit: Fit) -> Floats:
        model, values = self.predictive_model, []
        for part in batches(len(fit.own)):
            data = self.observed.take(part)
            nearer = outline_fit.levenberg_marquardt(model, data, fit.take(part), 1, 0.0)
            values.append(outline_fit.integrated_likelihood(model, data, nearer))
        widening = 0 if model.latent.linear else model.latent.dimensions * np.log(model.latent.extent)
        return np.concatenate(values) + widening

    def correspondence(self, fit: Fit, times: Floats) -> Floats:
        model, rows = self.centre.model, []
        warped = warped_times(model, self.observed, fit)
        for own, arc, count in zip(warped, self.arcs, self.observed.counts, strict=True):
            sign = np.sign(arc[count - 1] - arc[0])
            rows.append(sign * carry(times, own[:count], sign * arc[:count], model.closed))
        return np.array(rows)

    def describe(self, scores: Floats, curve_sd: Floats, fit: Fit, rng: np.random.Generator) -> dict[str, Any]:
        """One draw's entries of the posterior. `fit` holds its warps, poses and noise."""
        model, found = self.centre.model, {}
        curves, scores = draw_curves(self.centre, self.observed, scores, curve_sd, fit, rng)
        mean = curves[..., 0] if model.latent.linear else curves @ mean_features(self.centre.features(scores), rng)
        times, points, factor = match_reference(as_complex(self.dense_design @ mean), self.mean, model.closed)
        if model.latent.linear:
            turned = factor * as_complex(curves[..., 1:].swapaxes(1, 2)).T
            modes = as_xy(turned @ bases.evaluate(model.curve_table, times, model.closed).T)
            modes -= modes.mean(axis=1, keepdims=True)
            axes = matched_axes(modes, self.modes)
            curves[..., 1:], scores = curves[..., 1:] @ axes, scores @ axes
            found["modes"] = np.tensordot(axes.T, modes, 1)
        return found | {
            "mean_outline": as_xy(points),
            "scores": scores,
            "noise_sd": fit.noise_sd,
            "noise_correlation": fit.correlation,
            "correspondence": self.correspondence(fit, times[STATIONS]),
            "curve_sd": curve_sd,
            "mean_coefficients": curves[..., 0].T,
            "mode_coefficients": curves[..., 1:].T,
            "warps": fit.own[:, :-POSE],
            "shifts": fit.own[:, -POSE],
            "rotations": fit.own[:, -3],
            "translations": fit.own[:, -2:],
            "log_likelihood": self.log_likelihood(replace(fit, curves=curves)),
        }
