"""What draws of the model's variables say of the population, in the point fit's terms."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from bayes_contour.arrays import Flags, Floats
from bayes_contour.contour.model.registration import register
from bayes_contour.contour.model.structure import Model
from bayes_contour.contour.posterior import population
from bayes_contour.contour.posterior.preparation import change_of_basis
from bayes_contour.contour.posterior.search_error import SearchError
from bayes_contour.contour.posterior.shared_frame import STATIONS, Laid, SharedFrame, dense_times
from bayes_contour.contour.record import ContourRecord


class Reported(NamedTuple):
    curves: Floats  # the population's, in the sampler's basis
    entries: dict[str, Floats]  # by the names of `variables.dimensions`


class _Arcs(NamedTuple):
    """One curve's working points, with the last repeated as padding."""

    places: np.ndarray
    rising: Floats  # their arc lengths, times the signs
    signs: Floats
    turns: Floats  # (N, stations): what keeps a closed curve's stations between 0 and 1, or nearly
    shown: Flags  # (N, stations): where each is not broken off


def shared_frame(record: ContourRecord) -> SharedFrame:
    model = record.model
    mean = record.fit.curves @ record.typical
    pairs = zip(model.parts, model.rows, strict=True)
    return SharedFrame(model, [part.design(dense_times(part)) @ mean[rows] for part, rows in pairs])


@dataclass(frozen=True)
class Reporter:
    record: ContourRecord
    model: Model  # the sampler's
    frame: SharedFrame
    search: SearchError

    @property
    def error_sizes(self) -> dict[str, int]:
        """Of the two vectors of standard normals that `report` takes."""
        latent = self.model.latent
        members = self.record.observed.members
        sampling = population.n_sampling_errors(1, latent.dimensions, members) if latent.linear else len(members) + 1
        return {"sampling_error": sampling, "search_error": self.search.size}

    @cached_property
    def _weights(self) -> Floats:
        return np.sqrt(self.model.point_weights)[:, None]

    @cached_property
    def _modes(self) -> Floats:
        return self.record.modes * self._weights

    @cached_property
    def _dense_designs(self) -> list[Floats]:
        return [part.design(dense_times(part)) for part in self.model.parts]

    @cached_property
    def _to_fits_basis(self) -> Floats:
        return change_of_basis(self.model, self.record.model)

    @cached_property
    def _arcs(self) -> dict[int, _Arcs]:
        found = {}
        for k, (part, working) in enumerate(zip(self.model.parts, self.record.observed.parts, strict=True)):
            if part.is_curve:
                places = np.minimum(np.arange(working.times.shape[1]), working.counts[:, None] - 1)
                arcs = np.take_along_axis(self.record.part_arcs[k], places, 1)
                signs = np.sign(arcs[:, -1:] - arcs[:, :1])
                times = np.take_along_axis(working.times, places, 1)
                at = signs * part.domain.retime(part.times[STATIONS], times, signs * arcs)
                shown = working.covers(part.times[STATIONS], part.domain)
                found[k] = _Arcs(places, signs * arcs, signs, np.floor(at) * part.domain.closed, shown)
        return found

    def report(
        self, curves: Floats, features: Floats, own: Floats, sampling_error: Floats, search_error: Floats
    ) -> Reported:
        """From the sample's curves. The errors are standard normal. Every array has a first axis for the draws."""
        model = self.model
        scores = features[..., 1 : 1 + model.latent.dimensions]
        if model.latent.linear:
            members = self.record.observed.members
            ones = features[0, :, :1]
            curves, scores = population.with_sampling_error(ones, curves, scores, members, sampling_error)
            mean = curves[..., 0].copy()
        else:
            weights = np.minimum(self.record.observed.looseness**-2.0, 1)
            mean = np.matvec(curves, population.mean_features(features, weights, sampling_error)[:, None])
        pairs = zip(self._dense_designs, model.rows, strict=True)
        laid = self.frame.lay([design @ mean[:, rows] for design, rows in pairs])

        entries = {}
        if model.latent.linear:
            modes = self._laid_modes(curves, laid)
            axes = population.matched_axes(modes * self._weights, self._modes)
            curves[..., 1:] = curves[..., 1:] @ axes[:, None]
            scores = scores @ axes
            entries["modes"] = _along_first(axes.mT, modes)
        entries["scores"] = scores
        arcs = np.array([self._correspondence(own[n], [times[n] for times in laid.times]) for n in range(len(own))])
        entries = self.search.added_to(entries | {"mean_outline": laid.points, "correspondence": arcs}, search_error)
        in_fits_basis = _along_first(self._to_fits_basis, curves).swapaxes(1, 3)
        return Reported(
            curves, entries | {"mean_coefficients": in_fits_basis[:, 0], "mode_coefficients": in_fits_basis[:, 1:]}
        )

    def _laid_modes(self, curves: Floats, laid: Laid) -> Floats:
        each = zip(self.model.parts, self.model.rows, laid.times, strict=True)
        drawn = np.hstack([_along_first(part.design(times), curves[:, rows, :, 1:]) for part, rows, times in each])
        return self.frame.displacements(drawn, laid)

    def _correspondence(self, own: Floats, laid_times: list[Floats]) -> Floats:
        """(N, stations) for one draw: how far along each curve, as it was given, the stations fall."""
        found = []
        for k, arcs in self._arcs.items():
            part = self.model.parts[k]
            working = self.record.observed.parts[k]
            columns = own.take(self.model.layout.of_parts[k], axis=1)
            warped = register(
                working.points, working.times, working.counts, part.domain.closed, part.warp_table, columns
            )
            times = np.take_along_axis(warped.times, arcs.places, 1)
            at = arcs.signs * part.domain.retime(laid_times[k][STATIONS], times, arcs.rising)
            found.append(np.where(arcs.shown, at - arcs.turns, np.nan))
        return np.hstack(found)


def _along_first(matrices: Floats, values: Floats) -> Floats:
    """Multiply the first axis of each draw's values by a matrix, which may be its own."""
    return (matrices @ values.reshape(*values.shape[:2], -1)).reshape(len(values), -1, *values.shape[2:])
