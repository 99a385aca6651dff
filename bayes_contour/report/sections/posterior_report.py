"""The report's section on a posterior."""

import pandas as pd
import xarray as xr

from bayes_contour.estimators.contour import ContourEstimator
from bayes_contour.estimators.gmcm import GMCM
from bayes_contour.estimators.pcm import PCM
from bayes_contour.report.figures import posterior_figures as figures
from bayes_contour.report.figures import posterior_replicas
from bayes_contour.report.page import Page
from bayes_contour.report.sections import copula_report

_LISTED = ["noise_sd", "misfit_sd", "tracing_sd", "noise_correlation", "weights"]  # few and plain enough for a table


def add_posterior(
    page: Page,
    model: ContourEstimator | GMCM,
    posterior: xr.DataTree,
    comparison: pd.DataFrame,
    diagnostics: pd.DataFrame,
) -> None:
    page.section("Posterior")
    if isinstance(model, GMCM):
        page.figure(
            "cluster_probabilities",
            figures.cluster_probabilities(model, posterior),
            "Each row's probability of being in its cluster. Below the diagonal the point fit is too sure of it.",
        )
        copula_report.add_predictive(page, model, posterior)
    else:
        _add_contour_figures(page, model, posterior)
        _add_replicas(page, model, posterior)
    listed = comparison.loc[comparison["variable"].isin(_LISTED), ["map", "mean", "sd", "lower", "upper"]]
    page.table(
        listed.reset_index().set_axis(["Quantity", "Point fit", "Mean", "SD", "5%", "95%"], axis=1),
        "The point fit beside the posterior. compare_map.csv has the same for every number."
        + " The noise is in sizes: smooth misfit, and tracing noise from point to point."
        * (not isinstance(model, GMCM)),
    )
    gaps = comparison["z"].abs().groupby(comparison["variable"]).agg(["median", "max"])
    table = diagnostics.assign(r_hat=diagnostics["r_hat"].map("{:.3f}".format)).join(gaps).reset_index()
    page.table(
        table.set_axis(["Quantity", "R-hat", "Effective draws", "Median gap", "Largest gap"], axis=1),
        "The worst R-hat and the fewest effective draws among each quantity's numbers, and the gap between "
        "the point fit and the posterior mean, in posterior standard deviations.",
    )


def _add_contour_figures(page: Page, model: ContourEstimator, posterior: xr.DataTree) -> None:
    page.text(
        "The intervals allow for uncertainty in the curves, scores, warps, poses and noise; those of the "
        "mean and the correspondences are also widened by a bootstrap of the search that first matched the "
        "outlines. They take as given the number of components. "
        + (
            "The intervals cover each doubtful outline's runner-up in proportion."
            if "runner_up" in posterior["posterior"].data_vars
            else "Each curve's start point and direction are those of the fit."
        )
    )
    page.figure(
        "mean_band",
        figures.mean_band(model, posterior),
        "The population's mean outline. The band has a 90% probability of holding it at each point, though "
        "not at all points at once." + " In space the band is a tube." * (model.mean_outline_.shape[1] == 3),
    )
    if isinstance(model, PCM):
        page.figure(
            "mode_bands",
            figures.mode_bands(model, posterior),
            "90% bands for the first modes, with the point fit dashed.",
        )
    for k in range(min(model.n_components_, 2)):
        ax = figures.score_intervals(model, posterior, component=k)
        caption = f"Each specimen's score z{k + 1}."
        if isinstance(model, PCM):
            caption += (
                " All share the uncertainty in the population's mean and spread, so two specimens may differ "
                "clearly though their intervals overlap."
            )
        page.figure(f"score_intervals_{k + 1}", ax, caption)
    page.figure(
        "correspondence_intervals",
        figures.correspondence_intervals(model, posterior),
        "The specimens whose correspondence is least certain. Each coloured stretch is a 90% interval for "
        "where one point of the mean falls; the figure is their mean length, as a share of the outline's.",
    )


def _add_replicas(page: Page, model: ContourEstimator, posterior: xr.DataTree) -> None:
    replicas = model.sample_posterior_predictive(posterior, draws=40)
    page.figure(
        "replicated_outlines",
        posterior_replicas.replicated_outlines(model, replicas),
        "Real outlines, and below them new ones that the model makes. They should look like members of one "
        "population; a replica is not meant to be its specimen.",
    )
    page.figure(
        "replicated_residuals",
        posterior_replicas.replicated_residuals(model, replicas),
        "What the fit leaves over, in the median outline. The left end is the tracing noise, and the rise is the "
        "smooth misfit. Where the real line is above the band, the model expects too little error at that scale.",
    )
