"""One draw of the sampler's offsets as the entries of a posterior, in the point fit's terms."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from bayes_contour.arrays import Flags, Floats
from bayes_contour.contour.curves import as_complex, as_xy, carry, phase
from bayes_contour.contour.fit import outline_fit
from bayes_contour.contour.model import bases, noise, splines
from bayes_contour.contour.model.density import Fit, Model, apply_basis, batches, warped_times
from bayes_contour.contour.model.observed import LEFT_OUT
from bayes_contour.contour.model.priors import WALL_SD
from bayes_contour.contour.posterior import chart, iterative, population
from bayes_contour.contour.posterior.population import DENSE, STATIONS, dense_times
from bayes_contour.contour.posterior.preparation import Prepared, change_of_basis
from bayes_contour.contour.record import ContourRecord

DIMENSIONS = {
    "mean_outline": ("point", "xy"),
    "modes": ("component", "point", "xy"),
    "scores": ("specimen", "component"),
    "correspondence": ("specimen", "station"),
    "mean_coefficients": ("xy", "basis"),
    "mode_coefficients": ("feature", "xy", "basis"),
    "warps": ("specimen", "warp_basis"),
    "shifts": ("specimen",),
    "rotations": ("specimen",),
    "translations": ("specimen", "xy"),
}


def parameters(model: Model, fit: Fit) -> dict[str, Floats]:
    """A fit's curves, warps and poses under the names that `to_pymc()` gives them."""
    found = {"mean_coefficients": fit.curves.T[0], "mode_coefficients": fit.curves.T[1:]}
    found |= {"warps": fit.warps} if model.n_warp else {}
    found |= {"shifts": fit.shifts} if model.n_warp and model.closed else {}
    return found | {"rotations": fit.rotations, "translations": fit.translations}


def from_parameters(found: dict[str, Any], kind: Any) -> Fit:
    """Undo `parameters`, with the noise of the given kind from its own entries."""
    count = len(found["rotations"])
    own = found.get("warps", np.empty((count, 0))), found.get("shifts", np.zeros(count))
    return Fit(
        np.ascontiguousarray(np.concatenate([found["mean_coefficients"][None], found["mode_coefficients"]]).T),
        np.column_stack([*own, found["rotations"], found["translations"]]),
        kind._make(float(found[name]) for name in kind._fields),
    )


@dataclass(frozen=True)
class Reporter:
    record: ContourRecord
    prepared: Prepared

    @cached_property
    def mean(self) -> population.Reference:
        return population.Reference(population.point_fit_mean(self.record), self.record.model.closed)

    @cached_property
    def _modes(self) -> Floats:
        return self.record.modes

    @cached_property
    def _dense_design(self) -> Floats:
        model = self.prepared.centre.model
        return bases.evaluate(model.curve_table, dense_times(model.closed), model.closed)

    @cached_property
    def _to_fits_basis(self) -> Floats:
        return change_of_basis(self.prepared.centre.model, self.record.model)

    @cached_property
    def _present(self) -> Flags:
        """(N, stations): where each outline is not broken off."""
        closed = self.record.model.closed
        return self.record.observed.covers(dense_times(closed)[::DENSE][STATIONS], closed)

    @cached_property
    def _predictive(self) -> tuple[Model, Floats]:
        """The model of a new outline, with NPCM's grid widened to hold the prior's soft edges; and how far each
        outline's mode under it lies from the centre."""
        centre = self.prepared.centre
        model = replace(centre.model, latent=replace(centre.model.latent, extent=1 + 3 * WALL_SD))
        moved = outline_fit.predictive_mode(model, self.record.observed, centre.fit)
        return outline_fit.for_prediction(model, moved)[0], moved.own - centre.fit.own

    def draw(
        self, offsets: Floats, curve_sd: Floats, residual: noise.Smooth, rng: np.random.Generator
    ) -> tuple[Fit, dict[str, Floats]]:
        """The draw as a fit of the sampler's model, and its entries of `DIMENSIONS`."""
        centre, observed = self.prepared.centre, self.record.observed
        model, (features, own, *_), found = centre.model, chart.unfold(offsets, *self.prepared.chart), {}
        values = noise.values(residual, model.priors.longest_misfit)
        study = iterative.fixed(model, observed, values, self.prepared.fixed.guess)
        curves, scores = population.draw_curves(centre, study, features, curve_sd, own, rng)
        if model.latent.linear:
            mean = curves[..., 0]
        else:
            mean = curves @ population.mean_features(features[observed.looseness <= LEFT_OUT], rng)
        times, points, factor = self.mean.match(as_complex(self._dense_design @ mean))
        if model.latent.linear:
            columns = np.ascontiguousarray(curves[..., 1:].mT).reshape(len(curves), -1)
            drawn = splines.design(times, columns, model.closed)[0].reshape(len(times), -1, 2)
            modes = as_xy(factor * as_complex(drawn - drawn.mean(axis=0)).T)
            axes = population.matched_axes(modes, self._modes)
            curves[..., 1:], scores = curves[..., 1:] @ axes, scores @ axes
            found["modes"] = np.tensordot(axes.T, modes, 1)
        fit = Fit(curves, own, residual)
        found |= {"mean_outline": as_xy(points), "scores": scores, "correspondence": self._places(fit, times[STATIONS])}
        return fit, found | parameters(model, replace(fit, curves=apply_basis(self._to_fits_basis, curves)))

    def _places(self, fit: Fit, times: Floats) -> Floats:
        model, observed = self.prepared.centre.model, self.record.observed
        padded = np.minimum(np.arange(observed.times.shape[1]), observed.counts[:, None] - 1)
        own, arcs = (np.take_along_axis(a, padded, 1) for a in (warped_times(model, observed, fit), self.record.arcs))
        signs = np.sign(arcs[:, -1:] - arcs[:, :1])
        return np.where(self._present, signs * carry(times, own, signs * arcs, model.closed), np.nan)

    def log_likelihood(self, offsets: Floats, fit: Fit) -> Floats:
        """Of each outline under a draw's curves and noise, with its own scores, warp and pose integrated out.

        The integral is taken about the centre, moved by the part of the offsets that the curves follow.
        """
        (model, away), known = self._predictive, self.prepared.chart
        fit = outline_fit.for_prediction(model, fit)[1]
        near = replace(fit, own=chart.unfold(known.directions @ offsets @ known.directions, *known)[1] + away)
        parts = [outline_fit.laplace(model, self.record.observed.take(p), near.take(p)) for p in batches(len(away))]
        return np.concatenate(parts) + (not model.latent.linear) * model.latent.dimensions * np.log(model.latent.extent)


def widened(draws: Floats, errors: Floats) -> Floats:
    """(chain, draw, ...) draws spread about their mean to take in the variance of independent errors, (errors, ...).

    Adding noise would do that too, and would hide from every diagnostic how the chains had mixed.
    """
    middle, variance = draws.mean(axis=(0, 1)), draws.var(axis=(0, 1))
    extra = np.divide(np.nansum(errors**2, axis=0), variance, out=np.zeros(variance.shape), where=variance > 1e-20)
    return middle + (draws - middle) * np.sqrt(1 + extra)


def widened_outlines(draws: Floats, errors: Floats) -> Floats:
    """As `widened`, along and across an outline apart."""
    frames = phase(np.gradient(as_complex(draws).mean(axis=(0, 1))))
    return as_xy(frames * as_complex(widened(*(as_xy(as_complex(a) / frames) for a in (draws, errors)))))
