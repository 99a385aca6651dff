"""One part of a study as the plain arrays that kernels take, and what its noise makes of them."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from bayes_contour.arrays import Floats, Indices
from bayes_contour.contour.model import filters, registration, spectrum
from bayes_contour.contour.model.observed import Observed, WorkingPoints
from bayes_contour.contour.model.structure import Model, Part
from bayes_contour.contour.posterior.conditional import white_squares

NUDGE = 1e-6  # of a noise's value, relative to it


class PartData(NamedTuple):
    points: Floats
    times: Floats
    gaps: Floats
    counts: Indices
    looseness: Floats
    closed: Indices  # a single 0 or 1
    warp_table: Floats
    curve_table: Floats
    spline_waves: Floats  # the waves as B-splines
    waves: Floats  # these three are `spectrum.Waves`
    roughness: Floats
    frequencies: Floats
    spacing: Floats  # and these two `spectrum.Coverage`
    weights: Floats

    @classmethod
    def of(cls, part: Part, working: WorkingPoints, looseness: Floats) -> "PartData":
        return cls(
            working.points,
            working.times,
            working.gaps,
            working.counts,
            looseness,
            np.array(int(part.domain.closed)),
            np.ascontiguousarray(part.warp_table),
            part.curve_table,
            part.curve_table @ part.waves.coefficients,
            *part.waves,
            *spectrum.coverage(working, looseness, part.domain),
        )

    def register(self, own: Floats) -> registration.Registered:
        return registration.register(self.points, self.times, self.counts, bool(self.closed), self.warp_table, own)

    def filters(self, values: Floats) -> filters.Filters:
        return filters.make(self.gaps, self.counts, self.looseness, bool(self.closed), values)

    def information(self, values: Floats) -> Floats:
        return spectrum.information(self.frequencies, self.spacing, self.weights, values)


def each_part(model: Model, observed: Observed) -> list[PartData]:
    return [PartData.of(part, observed.parts[k], observed.looseness_of(k)) for k, part in enumerate(model.parts)]


class Nudged(NamedTuple):
    """A noise's values, for the gradient by them. The sd only scales, and the others are found by differences."""

    values: Floats  # the first row is the noise itself, and each later one has that value nudged

    @classmethod
    def of(cls, values: Floats) -> "Nudged":
        steps = NUDGE * values
        steps[0] = 0
        steps[1] *= 1 - values[1]
        return cls(values + np.diag(steps))

    def slopes(self, found: Floats, by_log_sd: Floats) -> Floats:
        """(..., values), from what a function was `found` to be at each row."""
        steps = self.values.diagonal() - self.values[0]
        slopes = (found - found[0]).T / np.where(steps, steps, 1)
        slopes[..., 0] = by_log_sd / self.values[0, 0]
        return slopes


class NoiseTerms(NamedTuple):
    value: Floats  # (N,)
    d_noise: Floats  # (N, values)


def noise_terms(
    residuals: Floats, nudged: Nudged, whitenings: Sequence[filters.Filters], further: Floats | None = None
) -> NoiseTerms:
    """Each specimen's log-density of its residuals, under the filters of each row of `nudged`.

    `further` white squares, for each row, are added to those of the residuals.
    """
    n_axes = residuals.shape[2]
    counts = whitenings[0].counts
    squares = np.array([white_squares(residuals, whitening.steps, counts) for whitening in whitenings])
    squares += 0 if further is None else further
    found = n_axes * np.array([whitening.log_constants for whitening in whitenings]) - squares / 2
    return NoiseTerms(found[0], nudged.slopes(found, squares[0] - n_axes * counts))
