"""The Bayesian workflow, the same for every family of models. PyMC loads when one of its methods is called."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

from sklearn.utils.validation import check_is_fitted

if TYPE_CHECKING:
    import xarray as xr

    from bayes_contour.bayes.family import Family


class BayesianWorkflow[Record]:
    """An estimator supplies its `_subject`, its `_family` and its `_point_estimates`."""

    n_jobs: int | None

    def _subject(self) -> Record:
        """What the family's functions take of a fit."""
        raise NotImplementedError

    def _family(self) -> "Family[Record]":
        """Imported on use."""
        raise NotImplementedError

    def _point_estimates(self) -> dict[str, Any]:
        """By the names of the posterior's variables, for `compare_map`."""
        raise NotImplementedError

    @property
    def priors_(self) -> dict[str, Any]:
        """The sampler's priors, as PyMC distributions by name. `priors={...}` replaces any of them."""
        check_is_fitted(self)
        return self._family().priors(self._subject())

    def to_pymc(self, sampling: bool = False, priors: Mapping[str, Any] | None = None) -> Any:
        """The model as a `pm.Model`.

        Parameters
        ----------
        sampling
            True gives the model of `sample_posterior`, on which plain `pm.sample()` mixes. False gives the point
            fit's own model, for densities and predictive draws.
        priors
            PyMC distributions to replace any of `priors_`, by name.
        """
        check_is_fitted(self)
        if sampling:
            return self._family().sampled_model(self._subject(), priors, self.n_jobs)
        return self._family().optimised_model(self._subject(), priors)

    def sample_posterior(
        self,
        draws: int | None = None,
        *,
        chains: int = 4,
        tune: int | None = None,
        random_seed: Any = 0,
        priors: Mapping[str, Any] | None = None,
        target_accept: float | None = None,
        progressbar: bool = True,
    ) -> "xr.DataTree":
        """Sample the posterior by Hamiltonian Monte Carlo, starting from this fit.

        Parameters
        ----------
        draws, chains, tune, target_accept
            As in `pm.sample`; None takes what suits this kind of model. The chains run on `n_jobs` cores.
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
        check_is_fitted(self)
        from bayes_contour.bayes.nuts import Sampling

        family = self._family()
        draws = family.draws if draws is None else draws
        tune = family.tune if tune is None else tune
        target_accept = family.target_accept if target_accept is None else target_accept
        run = Sampling(draws, tune, chains, target_accept, random_seed, progressbar, self.n_jobs)
        with run.shown():
            return family.posterior(self._subject(), priors, run)

    def sample_prior_predictive(
        self, draws: int = 100, *, priors: Mapping[str, Any] | None = None, random_seed: Any = 0
    ) -> "xr.DataTree":
        """Draw studies like this one from the priors alone: the groups `prior` and `prior_predictive`."""
        check_is_fitted(self)
        from bayes_contour.bayes.nuts import generator, whole_number

        draws = whole_number("draws", draws, 1)
        return self._family().prior_predictive(self._subject(), priors, draws, generator(random_seed))

    def sample_posterior_predictive(
        self, posterior: "xr.DataTree", *, draws: int = 100, random_seed: Any = 0
    ) -> "xr.DataTree":
        """Replicate the study at about `draws` of a posterior's draws: `posterior_predictive` and `observed_data`."""
        check_is_fitted(self)
        from bayes_contour.bayes.nuts import generator, whole_number

        draws = whole_number("draws", draws, 1)
        return self._family().posterior_predictive(
            self._subject(), posterior, draws, generator(random_seed), self.n_jobs
        )
