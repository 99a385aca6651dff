"""The Bayesian workflow of PCM and NPCM. PyMC loads when one of these is called."""

from typing import TYPE_CHECKING, Any

from bayes_contour.contour.record import ContourRecord

if TYPE_CHECKING:
    import xarray as xr


class ContourWorkflow:
    record_: ContourRecord
    n_jobs: int | None

    def to_pymc(self) -> Any:
        """The optimiser's own model as a `pm.Model`, with the point fit as its initial point."""
        from bayes_contour.bayes.contour.model import to_pymc

        return to_pymc(self)

    def sample_posterior(
        self, draws: int = 1000, *, chains: int = 4, tune: int = 300, random_seed: int | None = 0
    ) -> "xr.DataTree":
        """Sample curves, scores, warps, poses and noise by NUTS, given the fit's searched times."""
        from bayes_contour.bayes.contour.posterior import sample_posterior

        return sample_posterior(self, draws, chains, tune, random_seed)

    def _point_estimates(self) -> dict[str, Any]:
        record = self.record_
        estimates = {
            "mean_outline": record.mean_outline,
            "scores": record.alignment.scores,
            "noise_sd": float(record.fit.noise_sd),
            "noise_correlation": float(record.fit.correlation),
        }
        return estimates | ({"modes": record.modes} if record.model.latent.linear else {})
