"""The model with its curves as variables, as PyMC has it: one part's likelihood, and coordinates for its curves.

Curves that are sampled as they are do not mix with the warps. So they are sampled as offsets from their mean given
everything else, in units of the blocks of their precision. That is only a change of variables, whose Jacobian is known
exactly, so nothing here approximates the density, and one typical noise can serve for it.
"""

from typing import NamedTuple

import numpy as np

from bayes_contour.arrays import Floats
from bayes_contour.contour.model.structure import apply_basis, weighted
from bayes_contour.contour.posterior import collapsed
from bayes_contour.contour.posterior.conditional import specimen_gradients
from bayes_contour.contour.posterior.parts import Nudged, PartData, noise_terms
from bayes_contour.contour.small_matrices import inverse_roots, through_roots

PULL = 100.0  # the solver's tolerance is absolute, so a gradient is brought to this many sds before it is solved for


class SpecimenTerms(NamedTuple):
    """Each specimen's log-density, and its gradients."""

    value: Floats
    d_own_curves: Floats  # (N, K, D)
    d_own: Floats
    d_noise: Floats


def specimen_terms(own_curves: Floats, own: Floats, noise: Floats, data: PartData) -> SpecimenTerms:
    """Equation 12 or 20, given each specimen's own curve, μ + Wγ."""
    nudged = Nudged.of(noise)
    whitenings = [data.filters(row) for row in nudged.values]
    gradients = specimen_gradients(data.register(own), whitenings[0].steps, data.curve_table @ own_curves)
    d_splines, d_own, residuals = gradients
    found = noise_terms(residuals, nudged, whitenings)
    return SpecimenTerms(found.value, data.curve_table.T @ d_splines, d_own, found.d_noise)


class Conditions(NamedTuple):
    """What the curves are conditional on. A gradient by them has the same form."""

    features: Floats
    precisions: Floats  # of each curve's prior, at unit penalty
    own: Floats


class PlacedCurves(NamedTuple):
    curves: Floats  # (K, D, U)
    log_jacobian: float  # but for a constant
    # The rest is for `pullback`.
    mean: Floats  # as multiples of the waves
    inverses: Floats  # (K, U, U): L⁻¹, where LL' is a wave's block of the curves' precision


class CurveCoordinates:
    """One part's."""

    def __init__(self, data: PartData, noise: Floats) -> None:
        self.data = data
        self.steps = data.filters(noise).steps
        self.information = data.information(noise)
        self._without_points = data._replace(points=np.zeros(data.points.shape))

    def _mean(self, given: Conditions, data: PartData, prior_mean: Floats) -> Floats:
        solving = collapsed.Solving(self.steps, self.information, np.zeros(prior_mean.shape), prior_mean)
        return collapsed.conditional_mean(*given, data, solving)

    def place(self, offsets: Floats, given: Conditions) -> PlacedCurves:
        blocks = (self.information[:, None] * given.features.T) @ given.features
        blocks += self.data.roughness[:, None, None] * np.diag(given.precisions)
        inverses = inverse_roots(blocks)
        mean = self._mean(given, self.data, np.zeros(offsets.shape))
        log_jacobian = offsets.shape[1] * np.log(inverses.diagonal(0, 1, 2)).sum()
        return PlacedCurves(apply_basis(self.data.waves, mean + offsets @ inverses), log_jacobian, mean, inverses)

    def offsets_of(self, curves: Floats, given: Conditions) -> Floats:
        """Undo `place`."""
        middle = self.place(np.zeros(curves.shape), given)
        return (apply_basis(np.linalg.inv(self.data.waves), curves) - middle.mean) @ np.linalg.inv(middle.inverses)

    def pullback(
        self,
        d_curves: Floats,
        d_log_jacobian: float,
        offsets: Floats,
        mean: Floats,
        inverses: Floats,
        given: Conditions,
    ) -> tuple[Floats, Conditions]:
        """The gradient of `place` by the offsets, and by the conditions."""
        d_amplitudes = apply_basis(self.data.waves.T, d_curves)
        d_offsets = d_amplitudes @ inverses.mT
        d_blocks = through_roots(inverses, offsets.mT @ d_offsets, d_log_jacobian * offsets.shape[1])
        found = self._through_mean(d_amplitudes, mean, float(np.linalg.norm(d_offsets)) + 1e-100, given)
        found.features[:] += np.einsum("kn,knu->nu", self.information, given.features @ (d_blocks + d_blocks.mT))
        found.precisions[:] += self.data.roughness @ d_blocks.diagonal(0, 1, 2)
        return d_offsets, found

    def _through_mean(self, d_mean: Floats, mean: Floats, size: float, given: Conditions) -> Conditions:
        """From the gradient by the conditional mean, which is `size` sds long.

        The log-density's slope by the curves stays zero at their mean. So the gradient is that of its slope along
        A⁻¹ `d_mean`, where A is their precision. It is quadratic in the curves, so a difference gives that exactly.
        """
        data = self.data
        prior = data.roughness[:, None, None] * given.precisions
        unmoved = given.own.copy()
        unmoved[:, -mean.shape[1] :] = 0
        along = self._mean(given._replace(own=unmoved), self._without_points, PULL / size * d_mean / prior)

        registered = data.register(given.own)
        sides = []
        for amplitudes in mean + along, mean - along:
            curves = apply_basis(data.spline_waves, amplitudes)
            d_own_curves, d_own, _ = specimen_gradients(registered, self.steps, weighted(curves, given.features))
            d_features = d_own_curves.reshape(len(d_own), -1) @ curves.reshape(-1, curves.shape[2])
            sides.append(Conditions(d_features, -data.roughness @ (amplitudes**2).sum(axis=1) / 2, d_own))
        return Conditions._make((ahead - behind) * size / (2 * PULL) for ahead, behind in zip(*sides, strict=True))
