"""The contour model's priors. The optimiser, `to_pymc`, the sampler and the simulator all read them here.

They differ in three ways only. The optimiser holds each curve's scale at `Model.curve_sd`, where the sampler learns it
under `curve_sd`. The optimiser sums NPCM's scores over a grid, where the sampler lets them move between soft walls.
And the sampler pins what the data cannot see (see `posterior.whitening`).
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple, Protocol

import numpy as np
from scipy import special

from bayes_contour.arrays import Floats

SHARES = ("tracing_share", "noise_correlation")  # these lie between 0 and 1; the other scales are positive
UNPENALISED_WARP_SD = 1.0  # stands in for the paper's flat prior where a proper one is needed
SHORTEST_MISFIT = 0.01  # on a tracing of 60 points, a shorter one could not be told from tracing noise
HELD_SD = 1e-3  # of the log of a scale that is as good as fixed
WALL_SD = 0.05  # NPCM's uniform prior falls off beyond ±1 as a Gaussian of this width


class Spread(NamedTuple):
    """A normal prior on the log of a scale, or on the logit of a share."""

    median: Any
    sd: Any


@dataclass(frozen=True)
class Priors:
    """Lengths are in sizes, and times are fractions of the whole. An infinite sd is a flat prior."""

    warp_sd: float = 0.05  # of a coefficient of the log-speed: the search has done most of the warping
    shift_scale: float = 0.1  # the shift's sd over the warp's: about as far as a warp moves a point
    pin_sd: float = 0.002  # of a landmark's warped time: under half the step between the drawn points
    translation_sd: float = 1.0  # outlines come centred, or else are parts of one of unit size
    smooth_scale: float = 1 / (4 * np.pi)  # the curves' prior falls as frequency to the fourth above two cycles
    # The misfit's length is uniform up to this. Under a longer one, a mode gains more from fine detail than from shape,
    # and the leading variation is left to the noise. A model of format 2 may have a longer one, which is cut to this.
    longest_misfit: float = 0.035
    # And to this in a new outline's density.
    predicted_misfit: float = 0.05
    curve_sd: Spread = Spread(0.3, 2.0)
    noise_sd: Spread = Spread(0.02, 1.5)
    tracing_share: Spread = Spread(0.5, 4.0)  # from nearly none, on smooth tracings, to nearly all
    misfit_length: Spread = Spread(0.04, 0.7)  # much shorter would be tracing noise, and much longer a pose
    noise_correlation: Spread = Spread(0.5, 2.0)  # for `AR1Noise`
    held_noise: tuple[float, ...] = ()  # each part's noise_sd, where it is not learnt; see `fit.stand_ins`
    # Their logs' standard errors, which the sampler's noise_sd has for its sds. Its likelihood takes the held values.
    held_errors: tuple[float, ...] = ()

    def spread(self, name: str) -> Spread:
        """A held noise_sd has a median for each part."""
        if name == "noise_sd" and self.held_noise:
            return Spread(np.squeeze(self.held_noise)[()], np.squeeze(self.held_errors or HELD_SD)[()])
        return getattr(self, name)

    @property
    def shift_sd(self) -> float:
        return self.shift_scale * self.warp_sd

    @property
    def own_sds(self) -> dict[str, float]:
        """Of the normal priors on each specimen's own parameters."""
        return {"warps": self.warp_sd, "shifts": self.shift_sd, "translations": self.translation_sd}

    def log_density(self, name: str, values: Floats) -> Floats:
        """Of each of the values, under the prior of a scale or of one of `own_sds`."""
        if name in self.own_sds:
            sd = self.own_sds[name]
            return -((values / sd) ** 2) / 2 - np.log(sd * np.sqrt(2 * np.pi))
        scale = Scale(self.spread(name), name in SHARES)
        slope = values * (1 - values) if scale.share else values
        return scale.constrain(scale.unconstrain(values))[1] - np.log(slope * scale.spread.sd * np.sqrt(2 * np.pi))


@dataclass(frozen=True)
class Scale:
    """A scale or a share under a `Spread`, as a function of its log or logit."""

    spread: Spread
    share: bool

    def unconstrain(self, values: Any) -> Floats:
        return special.logit(values) if self.share else np.log(values)

    def constrain(self, free: Floats) -> tuple[Floats, Floats]:
        """The values, and the log prior of each of `free` but for a constant."""
        off = (free - self.unconstrain(self.spread.median)) / self.spread.sd
        return special.expit(free) if self.share else np.exp(free), -(off**2) / 2


class Bounded(NamedTuple):
    """A uniform prior, as a function of the logit of the way from `low` to `high`."""

    low: float
    high: float

    def unconstrain(self, values: Any) -> Floats:
        """A value outside is brought just inside."""
        return special.logit(np.clip((np.asarray(values) - self.low) / (self.high - self.low), 1e-4, 1 - 1e-4))

    def constrain(self, free: Floats) -> tuple[Floats, Floats]:
        values = self.low + (self.high - self.low) * special.expit(free)
        return values, special.log_expit(free) + special.log_expit(-free)


class Constrained(Protocol):
    """What `Scale` does, which a user's prior can do too."""

    def unconstrain(self, values: Any) -> Floats: ...

    def constrain(self, free: Floats) -> tuple[Floats, Floats]: ...


def scales(priors: Priors) -> dict[str, Constrained]:
    found: dict[str, Constrained] = {
        name: Scale(priors.spread(name), name in SHARES)
        for name, prior in vars(priors).items()
        if isinstance(prior, Spread)
    }
    if np.isfinite(priors.longest_misfit):
        found["misfit_length"] = Bounded(SHORTEST_MISFIT, priors.longest_misfit)
    return found


def part_scales(priors: Priors, number: int, given: Mapping[str, Constrained] | None) -> dict[str, Constrained]:
    """The `given` scales, or else the model's, as they hold for one part."""
    own = scales(replace(priors, held_noise=priors.held_noise[number : number + 1], held_errors=()))
    return {**own, **(given or {})} | ({"noise_sd": own["noise_sd"]} if priors.held_noise else {})


def constrain_each(scales: Mapping[str, Constrained], names: Sequence[str], free: Floats) -> tuple[Floats, Floats]:
    """The (..., names) values of several unconstrained scales, and their joint log prior."""
    values, log_priors = np.stack([scales[name].constrain(free[..., k]) for k, name in enumerate(names)], axis=-1)
    return values, log_priors.sum(axis=-1)
