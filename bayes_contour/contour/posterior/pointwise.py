"""Each specimen's density under a draw's curves and noise, with its own scores, warps and pose integrated out.

It is `prediction.laplace`, but the curvature is that at the centre, scaled to the draw's noise.
"""

from dataclasses import replace

import numpy as np

from bayes_contour.arrays import Floats, batches
from bayes_contour.contour.fit import prediction
from bayes_contour.contour.fit.own_parameters import own_curvature
from bayes_contour.contour.model.latent import GridLatent
from bayes_contour.contour.model.likelihood import terms
from bayes_contour.contour.model.linearised import Linearised
from bayes_contour.contour.model.observed import Observed
from bayes_contour.contour.model.priors import WALL_SD
from bayes_contour.contour.model.structure import Fit
from bayes_contour.contour.posterior.density import JointDensity
from bayes_contour.contour.posterior.reparameterisation import unfold

NUDGE = 0.05  # of the log of a noise's sd
TOGETHER = 128  # specimens
LONG_WAVES = 12  # of a part, whose information stands for that on its warp and pose


class Pointwise:
    def __init__(self, density: JointDensity, observed: Observed) -> None:
        self._density = density
        self._batches = [(batch, observed.take(batch)) for batch in batches(len(observed), TOGETHER)]
        model = density.centre.model
        outside = 0.0
        if isinstance(model.latent, GridLatent):  # the grid is widened to hold the prior's soft edges
            model = replace(model, latent=replace(model.latent, extent=1 + 3 * WALL_SD))
            outside = model.latent.dimensions * np.log(1 + 3 * WALL_SD)
        self._model = model
        fit = density.centre.fit
        self._roots = [self._inverse_root(data, fit.take(batch)) for batch, data in self._batches]
        self._level = self._levels(fit)
        self._rest = self._remainder(fit) + outside
        louder = [
            fit.with_noise(k, own._replace(noise_sd=own.noise_sd * np.exp(NUDGE))) for k, own in enumerate(fit.noises)
        ]
        self._slopes = np.array([(self._rest - outside - self._remainder(one)) / (2 * NUDGE) for one in louder])

    def _inverse_root(self, observed: Observed, fit: Fit) -> Floats:
        now = terms(self._model, observed, fit)
        linear = Linearised(self._model, observed, fit, now.moments[:, 0])
        covariance = self._model.latent.covariance(now.grams, now.moments)
        return np.linalg.inv(np.linalg.cholesky(own_curvature(self._model, observed, linear, covariance).hessian))

    def _levels(self, fit: Fit) -> Floats:
        """Each part's mean log information."""
        pairs = zip(self._density.collapsed.data, fit.noises, strict=True)
        return np.array(
            [np.log(data.information(noise.values())[:LONG_WAVES].sum(axis=1)).mean() for data, noise in pairs]
        )

    def _peaks(self, fit: Fit) -> Floats:
        """Each specimen's term at its best own parameters, which a quadratic reaches from the fit's."""
        found = []
        for (batch, observed), roots in zip(self._batches, self._roots, strict=True):
            now = terms(self._model, observed, fit.take(batch))
            found.append(now.value + ((roots @ now.d_own[..., None]) ** 2).sum(axis=(1, 2)) / 2)
        return np.concatenate(found)

    def _remainder(self, fit: Fit) -> Floats:
        whole = [prediction.laplace(self._model, observed, fit.take(batch)) for batch, observed in self._batches]
        return np.concatenate(whole) - self._peaks(fit)

    def __call__(self, offsets: Floats, scales: Floats, curves: Floats) -> Floats:
        """(draws, N): of the population's `curves`, about the centre moved by as much of the offsets as they follow."""
        known = self._density.coordinates
        followed = offsets.astype(np.float32) @ known.directions.T @ known.directions
        found = []
        for moved, own_scales, own_curves in zip(followed.astype(float), scales, curves, strict=True):
            fit = Fit(own_curves, unfold(moved, known).own, self._density.noises(own_scales), self._model.layout)
            found.append(self._peaks(fit) + self._rest + (self._levels(fit) - self._level) @ self._slopes)
        return np.array(found)
