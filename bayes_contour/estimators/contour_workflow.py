"""The Bayesian workflow of PCM and NPCM. PyMC loads when one of its methods is called."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

import numpy as np
from sklearn.utils.validation import check_is_fitted

from bayes_contour.contour.model import noise
from bayes_contour.contour.model.observed import LEFT_OUT
from bayes_contour.contour.record import ContourRecord

if TYPE_CHECKING:
    import xarray as xr


class ContourWorkflow:
    record_: ContourRecord
    n_jobs: int | None

    @property
    def _fitted(self) -> ContourRecord:
        check_is_fitted(self)
        return self.record_

    @property
    def misfit_sd_(self) -> float:
        """The part of `noise_sd_` that is smooth along the outline: shape that the modes do not hold."""
        return float(self.record_.fit.noise.misfit_sd)

    @property
    def tracing_sd_(self) -> float:
        """The part of `noise_sd_` that is independent from point to point. The two add in squares."""
        return float(self.record_.fit.noise.tracing_sd)

    @property
    def priors_(self) -> dict[str, Any]:
        """The sampler's priors, as PyMC distributions by name. `priors={...}` replaces any of them."""
        record = self._fitted
        from bayes_contour.bayes.contour.priors import of_sampler

        return of_sampler(record)

    def to_pymc(self, sampling: bool = False, priors: Mapping[str, Any] | None = None) -> Any:
        """The model as a `pm.Model`.

        Parameters
        ----------
        sampling
            False gives the optimiser's own model, with the point fit as its initial point. Use it for densities and
            predictive draws: NUTS does not mix on it. True gives the model of `sample_posterior`, on which plain
            `pm.sample()` does, with `mean_outline`, `scores`, `noise_sd` and the rest as Deterministics.
        priors
            PyMC distributions to replace any of `priors_`, by name. The optimiser's model has no `curve_sd`.
        """
        record = self._fitted
        from bayes_contour.bayes.contour import model, sampled

        return sampled.to_pymc(record, priors, self.n_jobs) if sampling else model.to_pymc(record, priors)

    def sample_posterior(
        self,
        draws: int = 1000,
        *,
        chains: int = 4,
        tune: int = 200,
        random_seed: Any = 0,
        priors: Mapping[str, Any] | None = None,
        target_accept: float = 0.8,
        progressbar: bool = True,
    ) -> "xr.DataTree":
        """Sample the mean outline, modes, scores, correspondences and noise by NUTS.

        Parameters
        ----------
        draws, chains, tune, target_accept
            As in `pm.sample`. The chains run on `n_jobs` cores.
        random_seed
            A number, a NumPy generator, or None.
        priors
            PyMC distributions to replace any of `priors_`, such as `{"noise_sd": pm.LogNormal.dist(-4, 1)}`.
        progressbar
            Show progress in a terminal or a notebook.

        Returns
        -------
        xarray.DataTree
            As ArviZ reads it, with `log_likelihood` and `log_prior`. Its warnings are kept in `attrs["warnings"]`.
        """
        record = self._fitted
        from bayes_contour.bayes import nuts
        from bayes_contour.bayes.contour.posterior import sample_posterior

        run = nuts.Run(draws, tune, chains, target_accept, random_seed, progressbar, self.n_jobs)
        return sample_posterior(record, priors, run)

    def sample_prior_predictive(
        self, draws: int = 100, *, priors: Mapping[str, Any] | None = None, random_seed: Any = 0
    ) -> "xr.DataTree":
        """Draw studies like this one from the priors alone: the groups `prior` and `prior_predictive`."""
        record = self._fitted
        from bayes_contour.bayes.contour.predictive import sample_prior

        return sample_prior(record, draws, priors, random_seed)

    def sample_posterior_predictive(
        self, posterior: "xr.DataTree", *, draws: int = 100, random_seed: Any = 0
    ) -> "xr.DataTree":
        """Replicate the study at about `draws` of a posterior's draws, spread evenly over its chains.

        Returns
        -------
        xarray.DataTree
            `posterior_predictive` and `observed_data`, each with `outlines` and `residuals`, which are NaN beyond an
            outline's last working point. A replica keeps its specimen's times, warp and pose, and has new scores and
            noise. Residuals are what is left after fitting those again, as for the real outlines.
        """
        record = self._fitted
        from bayes_contour.bayes.contour.predictive import sample_posterior

        return sample_posterior(record, posterior, draws, random_seed, self.n_jobs)

    def _point_estimates(self) -> dict[str, Any]:
        record = self._fitted
        smooth = isinstance(record.fit.noise, noise.Smooth)
        left_out = record.observed.looseness[:, None] > LEFT_OUT  # the posterior has only the prior's for these
        estimates = {"mean_outline": record.mean_outline, "scores": np.where(left_out, np.nan, record.alignment.scores)}
        estimates |= {name: getattr(record.fit.noise, name) for name in noise.REPORTED[: 4 if smooth else 2]}
        return estimates | ({"modes": record.modes} if record.model.latent.linear else {})
