"""PyTensor ops over the contour kernels. Each likelihood returns its gradient as further outputs.

In a graph the parts lie one after another: their points on the second axis of (N, J, D), their curves on the first of
(K, D, U), and their noises' values as rows.
"""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
import pytensor.tensor as pt
from pytensor.gradient import DisconnectedType, grad_not_implemented

from bayes_contour.arrays import Floats, Indices
from bayes_contour.bayes.registration import RankedOp, over_kernel, over_method
from bayes_contour.contour.geometry.domain import Domain
from bayes_contour.contour.model import bases, filters, kernels, latent, noise, splines
from bayes_contour.contour.model.observed import Observed
from bayes_contour.contour.model.structure import Model, apply_basis
from bayes_contour.contour.posterior import given_curves, reparameterisation
from bayes_contour.contour.posterior.given_curves import Conditions, CurveCoordinates
from bayes_contour.contour.posterior.parts import PartData, each_part
from bayes_contour.contour.posterior.reparameterisation import Reparameterisation, Unfolded


class _ContourOp(RankedOp):
    def pullback(self, inputs: Any, outputs: Any, cotangents: Any) -> list[Any]:
        """Of the first output, by the first inputs. Asking for any other gradient is an error."""
        only_first = all(isinstance(other.type, DisconnectedType) for other in cotangents[1:])
        return self._padded(inputs, self._gradients(inputs, outputs, cotangents[0]) if only_first else [])

    def _gradients(self, inputs: Any, outputs: Any, cotangent: Any) -> list[Any]:
        """For a first output that is followed by its gradients, each with the same leading axes."""
        return [pt.shape_padright(cotangent, one.ndim - cotangent.ndim) * one for one in outputs[1:]]

    def _padded(self, inputs: Any, known: list[Any]) -> list[Any]:
        return known + [grad_not_implemented(self, k, inputs[k]) for k in range(len(known), len(inputs))]


def _design(warp: Floats, shift: Floats, times: Floats, closed: Indices, table: Floats) -> tuple:
    domain = Domain(bool(closed))
    warped = np.empty(len(times))
    speeds = np.empty(len(times))
    splines.warp(times, warp, float(shift), domain.closed, warped, speeds)
    by_warp = splines.warp_jacobians(
        times[None], warped[None], speeds[None], np.array([len(times)]), np.eye(len(warp)), domain.closed
    )[0]
    return bases.evaluate(table, warped, domain), bases.evaluate(table, warped, domain, slopes=True), by_warp


@over_kernel(_design)
class DesignMatrix(_ContourOp):
    """Ω of equation 5 for one outline, from its warp as B-splines, its shift, its times, `closed` and the basis."""

    __props__ = ()
    output_ranks = 2, 2, 2

    def _gradients(self, inputs: Any, outputs: Any, cotangent: Any) -> list[Any]:
        _, slopes, by_warp = outputs
        d_warped = (cotangent * slopes).sum(axis=1)
        return [d_warped @ by_warp, d_warped.sum() * inputs[3]]


class _Piece(NamedTuple):
    """One part, and its places in the graph's arrays."""

    number: int
    data: PartData
    rows: slice
    columns: Indices
    noise: Floats  # its values


class _StudyOp(_ContourOp):
    """An op that holds a study's bases and times."""

    def __init__(self, model: Model, observed: Observed) -> None:
        self.model = model
        self.observed = observed
        self.data = each_part(model, observed)

    def _pieces(self, noises: Floats, points: Floats | None = None) -> Iterator[_Piece]:
        first = 0
        for k, (part, data) in enumerate(zip(self.model.parts, self.data, strict=True)):
            if points is not None:
                data = data._replace(points=points[:, first : (first := first + data.points.shape[1])].copy())
            values = noises[k] if part.is_curve else np.array([noises[k, 0], 0])
            yield _Piece(k, data, self.model.rows[k], self.model.layout.of_parts[k], values)

    def _widths(self, noises: Floats) -> list[int]:
        """How many of each row of the noises' values its part uses."""
        return [noises.shape[1] if part.is_curve else 1 for part in self.model.parts]


@over_method
class ScoresIntegratedOut(_StudyOp):
    """Each specimen's log-density, as in `model.likelihood`.

    From the curves, the own parameters, the noises, the points, and NPCM's grid or an empty one.
    """

    output_ranks = 1, 4, 2, 3

    def run(self, curves: Floats, own: Floats, noises: Floats, points: Floats, grid: Floats) -> tuple:
        pieces = list(self._pieces(noises, points))
        registered = [one.data.register(own.take(one.columns, axis=1)) for one in pieces]
        as_splines = [apply_basis(one.data.curve_table, curves[one.rows]) for one in pieces]
        whitenings = [one.data.filters(one.noise) for one in pieces]
        grams = list(map(kernels.gram, registered, as_splines, whitenings))
        total = np.sum([gram.matrices for gram in grams], axis=0)
        integral = latent.integrate_grid(total, grid) if len(grid) else latent.integrate_gaussian(total)

        def constants(of: filters.Filters) -> Floats:
            return curves.shape[1] * of.log_constants

        d_curves = np.zeros((len(own), *curves.shape))
        d_own = np.zeros(own.shape)
        d_noises = np.zeros((len(own), *noises.shape))
        for (k, data, rows, columns, values), width in zip(pieces, self._widths(noises), strict=True):

            def expected(other: Floats, k: int = k) -> Floats:
                """The expected complete log-likelihood, whose gradient by the noise is the likelihood's."""
                changed = pieces[k].data.filters(other)
                matrices = kernels.gram(registered[k], as_splines[k], changed).matrices
                return constants(changed) - (matrices * integral.moments).sum(axis=(1, 2)) / 2

            d_splines = np.zeros((len(own), *as_splines[k].shape))
            arguments = registered[k], as_splines[k], whitenings[k], grams[k]
            d_own[:, columns] += kernels.pullback(*arguments, integral.moments, d_splines)
            d_curves[:, rows] = np.einsum("mk,nmau->nkau", data.curve_table, d_splines, optimize=True)
            d_noises[:, k, :width] = noise.gradient(expected, values)[:, :width]
        return integral.log_values + sum(map(constants, whitenings)), d_curves, d_own, d_noises

    def _gradients(self, inputs: Any, outputs: Any, cotangent: Any) -> list[Any]:
        d_curves, d_own, d_noises = super()._gradients(inputs, outputs, cotangent)
        return [d_curves.sum(axis=0), d_own, d_noises.sum(axis=0)]


@over_method
class GivenCurves(_StudyOp):
    """Each specimen's log-density, from its own (K, D) curves, its own parameters, the noises and the points."""

    output_ranks = 1, 3, 2, 3

    def run(self, own_curves: Floats, own: Floats, noises: Floats, points: Floats) -> tuple:
        value = np.zeros(len(own))
        d_curves = np.empty(own_curves.shape)
        d_own = np.zeros(own.shape)
        d_noises = np.zeros((len(own), *noises.shape))
        for (k, data, rows, columns, values), width in zip(
            self._pieces(noises, points), self._widths(noises), strict=True
        ):
            terms = given_curves.specimen_terms(own_curves[:, rows], own.take(columns, axis=1), values, data)
            value += terms.value
            d_curves[:, rows] = terms.d_own_curves
            d_own[:, columns] += terms.d_own
            d_noises[:, k, :width] = terms.d_noise[:, :width]
        return value, d_curves, d_own, d_noises

    def _gradients(self, inputs: Any, outputs: Any, cotangent: Any) -> list[Any]:
        d_curves, d_own, d_noises = super()._gradients(inputs, outputs, cotangent)
        return [d_curves, d_own, d_noises.sum(axis=0)]


class _ConditionalOp(_ContourOp):
    """An op over every part's `CurveCoordinates`. Its last inputs are the fields of the whole study's `Conditions`."""

    def __init__(self, model: Model, parts: list[CurveCoordinates]) -> None:
        self.model = model
        self.parts = parts

    def _each(self, features: Floats, precisions: Floats, own: Floats) -> Iterator[tuple]:
        for part, rows, columns in zip(self.parts, self.model.rows, self.model.layout.of_parts, strict=True):
            yield part, rows, columns, Conditions(features, precisions, own.take(columns, axis=1))


@over_method
class CurveOffsets(_ConditionalOp):
    output_ranks = (3,)

    def run(self, curves: Floats, *fields: Floats) -> Floats:
        return np.concatenate([part.offsets_of(curves[rows], given) for part, rows, _, given in self._each(*fields)])


@over_method
class _PlacePullback(_ConditionalOp):
    output_ranks = 3, 2, 1, 2

    def run(
        self, d_curves: Floats, d_log_jacobian: Floats, mean: Floats, inverses: Floats, offsets: Floats, *fields: Floats
    ) -> tuple:
        d_offsets = np.empty(offsets.shape)
        total = Conditions._make(np.zeros(array.shape) for array in fields)
        for part, rows, columns, given in self._each(*fields):
            arguments = offsets[rows], mean[rows], inverses[rows], given
            d_offsets[rows], found = part.pullback(d_curves[rows], float(d_log_jacobian), *arguments)
            total.features[:] += found.features
            total.precisions[:] += found.precisions
            total.own[:, columns] += found.own
        return d_offsets, *total


@over_method
class Place(_ConditionalOp):
    """The fields of `PlacedCurves`."""

    output_ranks = 3, 0, 3, 3

    def run(self, offsets: Floats, *fields: Floats) -> tuple:
        found = [part.place(offsets[rows], given) for part, rows, _, given in self._each(*fields)]
        curves, log_jacobians, means, inverses = zip(*found, strict=True)
        return np.concatenate(curves), sum(log_jacobians), np.concatenate(means), np.concatenate(inverses)

    def pullback(self, inputs: Any, outputs: Any, cotangents: Any) -> list[Any]:
        return _PlacePullback(self.model, self.parts)(*_pulls(outputs[:2], cotangents), *outputs[2:], *inputs)


def _pulls(outputs: Any, cotangents: Any) -> list[Any]:
    """The first cotangents, with zeros for those that are missing."""
    pairs = zip(outputs, cotangents, strict=False)
    return [output.zeros_like() if isinstance(pull.type, DisconnectedType) else pull for output, pull in pairs]


@over_method
class _UnfoldPullback(_ContourOp):
    output_ranks = (1,)

    def __init__(self, known: Reparameterisation) -> None:
        self.known = known

    def run(self, d_features: Floats, d_own: Floats, d_log_prior: Floats, *fields: Any) -> Floats:
        unfolded = Unfolded(*fields)
        unfolded = unfolded._replace(log_prior=float(unfolded.log_prior))
        return reparameterisation.pullback(d_features, d_own, float(d_log_prior), unfolded, self.known)


@over_method
class Unfold(_ContourOp):
    """`reparameterisation.unfold`."""

    output_ranks = 2, 2, 0, 2, 1, 1

    def __init__(self, known: Reparameterisation) -> None:
        self.known = known

    def run(self, offsets: Floats) -> Unfolded:
        return reparameterisation.unfold(offsets, self.known)

    def pullback(self, inputs: Any, outputs: Any, cotangents: Any) -> list[Any]:
        return [_UnfoldPullback(self.known)(*_pulls(outputs[:3], cotangents), *outputs)]
