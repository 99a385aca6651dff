"""The joint density that `sample_posterior` follows, over coordinates in which it is nearly a standard normal."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from bayes_contour.arrays import Floats
from bayes_contour.contour.model.noise import Noise
from bayes_contour.contour.posterior import reparameterisation
from bayes_contour.contour.posterior.collapsed import CurvesIntegratedOut
from bayes_contour.contour.posterior.reparameterisation import Reparameterisation, Unfolded, unfold
from bayes_contour.contour.posterior.scales import Scales
from bayes_contour.contour.posterior.whitening import Centre

type OwnPrior = Callable[[Floats], tuple[float, Floats]]  # a further log prior of the own parameters, and its gradient


class State(NamedTuple):
    """Where a vector of the sampler is."""

    scales: Floats
    offsets: Floats  # the specimens'
    specimens: Unfolded


@dataclass(frozen=True)
class JointDensity:
    """A vector holds the scales' offsets, and then the specimens'. The free scales are `origin + axes @ offsets`."""

    centre: Centre
    coordinates: Reparameterisation
    collapsed: CurvesIntegratedOut
    scales: Scales
    origin: Floats
    axes: Floats
    own_prior: OwnPrior | None = None

    @property
    def n_offsets(self) -> int:
        return self.coordinates.origin.size

    @property
    def size(self) -> int:
        return self.scales.size + self.n_offsets

    def free_scales(self, vector: Floats) -> Floats:
        return self.origin + self.axes @ vector[: self.scales.size]

    def state(self, vector: Floats) -> State:
        offsets = vector[self.scales.size :]
        return State(self.scales.constrain(self.free_scales(vector))[0], offsets, unfold(offsets, self.coordinates))

    def noises(self, scales: Floats) -> tuple[Noise, ...]:
        """As the likelihood takes them."""
        noises = self.scales.noises(scales)
        if not self._holds_noise:
            return noises
        pairs = zip(noises, self.centre.model.priors.held_noise, strict=True)
        return tuple(noise._replace(noise_sd=sd) for noise, sd in pairs)

    @property
    def _holds_noise(self) -> bool:
        return bool(self.centre.model.priors.held_errors)

    def draw_curves(self, state: State, rng: np.random.Generator) -> Floats:
        noises = [noise.values() for noise in self.noises(state.scales)]
        curve_sd = state.scales[self.scales.of_curves]
        return self.collapsed.draw_curves(state.specimens.features, curve_sd, state.specimens.own, noises, rng)

    def __call__(self, vector: Floats, by_noise: bool = True) -> tuple[float, Floats]:
        """The log-density and its gradient. Without `by_noise`, the gradient by the noise is only its prior's."""
        with np.errstate(all="ignore"):  # a step may overshoot, and the sampler then rejects it
            scales = self.scales.at(self.free_scales(vector))
            curve_sd = scales.values[self.scales.of_curves]
            noises = [noise.values() for noise in self.noises(scales.values)]
            at = unfold(vector[self.scales.size :], self.coordinates)
            found = self.collapsed.likelihood(at.features, curve_sd**-2.0, at.own, noises, by_noise=by_noise)
            further, d_further = self.own_prior(at.own) if self.own_prior else (0.0, 0.0)

            d_scales = np.bincount(self.scales.of_curves, -2 * found.d_precisions / curve_sd**3)
            for places, d_noise in zip(self.scales.of_parts, found.d_noises, strict=False):
                d_scales[places] = d_noise[: len(places)]
            d_scales[self.scales.places["noise_sd"]] *= not self._holds_noise
            d_free = d_scales * scales.slopes + scales.d_log_prior
            d_offsets = reparameterisation.pullback(
                found.d_features, found.d_own + d_further, 1.0, at, self.coordinates
            )
            value = found.value + at.log_prior + scales.log_prior + further
            return value, np.concatenate([d_free @ self.axes, d_offsets])
