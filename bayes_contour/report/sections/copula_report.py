"""The sections of the reports on a table's clusters and on a picture's segments."""

from typing import Any

import numpy as np
import pandas as pd

from bayes_contour import __version__
from bayes_contour.copula.fit.doubts import rivals
from bayes_contour.report.figures import copula_figures, shape_figures
from bayes_contour.report.figures.copula_figures import MOST_COLUMNS, MOST_ROWS, long_tail, telling_columns
from bayes_contour.report.page import Page
from bayes_contour.report.words import count, sampling_references, sampling_sentence


def count_clusters(probabilities: np.ndarray) -> np.ndarray:
    """(2, components): the rows in each cluster, and how many are doubtful. Rows of NaN are in none."""
    known = probabilities[~np.isnan(probabilities[:, 0])]
    labels, doubtful = known.argmax(axis=1), known.max(axis=1) < 0.8
    return np.array([np.bincount(part, minlength=known.shape[1]) for part in (labels, labels[doubtful])])


def kind_in_words(kind: str | tuple[float, float]) -> str:
    return kind.replace("_", "-") if isinstance(kind, str) else f"from {kind[0]:g} to {kind[1]:g}"


def add_clusters(page: Page, model: Any, counts: np.ndarray, stability: np.ndarray | None = None) -> None:
    """A table of the clusters, with the counts of `count_clusters`."""
    page.section("Clusters")
    clusters = range(model.n_components_)
    table = pd.DataFrame({"Cluster": clusters, "Weight": model.weights_, "Rows": counts[0], "Doubtful": counts[1]})
    caption = ""
    if stability is not None:
        table["Stability"] = stability.round(2)
        page.cited.add("Hennig")
        caption = (
            " Stability is the mean Jaccard index with the most similar cluster of a fit to resampled rows (Hennig "
            "2007): above 0.85 is stable, and below 0.6 is not to be interpreted."
        )
    values = pd.DataFrame(model.training_data_, columns=model.columns_)
    shown = values.iloc[:, sorted(telling_columns(model)[:15])]
    medians = shown.groupby(model.predict(model.training_data_)).median().reindex(clusters)
    page.table(
        pd.concat([table, medians], axis=1),
        "Each cluster, and its medians among the rows that the model was fitted to. A doubtful row has a "
        "probability below 0.8 of being in its cluster." + caption,
    )


def _close_seconds(model: Any) -> str:
    close = " or ".join(map(str, rivals(model.bic_)))
    return f"A fit with {close} was nearly as good, with a BIC within 6 of the best. " if close else ""


def add_model(page: Page, model: Any) -> None:
    rows, columns = model.training_data_.shape
    caption = "Each pair of columns, coloured by cluster."
    if columns > MOST_COLUMNS:
        caption += f" These are the {MOST_COLUMNS} of {columns} that part the clusters best."
    if rows > MOST_ROWS:
        caption += f" {MOST_ROWS:,} random rows are drawn."
    if any(map(long_tail, model.training_data_.T)):
        caption += " The axis of a column with a long tail is compressed."
    page.figure("pairs", copula_figures.pairs(model), caption)
    caption = "The fitted density on the data's own scale. The contours hold 50, 80 and 95% of it."
    page.figure("density", copula_figures.density(model), caption)

    page.section("Columns")
    values = pd.DataFrame(model.training_data_)
    described = {"Column": model.columns_, "Kind": list(map(kind_in_words, model.kinds_.values()))}
    described |= {
        "Missing": values.isna().sum(),
        "Least": values.min(),
        "Median": values.median(),
        "Greatest": values.max(),
    }
    described["Read by"] = ["value" if j in model.record_.warps else "rank" for j in range(columns)]
    page.table(
        pd.DataFrame(described),
        "Draws and filled cells keep to each column's kind. The clusters follow the distances in a column that was "
        "read by value, and only the order in one that was read by rank.",
    )

    page.section("The fit")
    if len(model.bic_) > 1:
        page.figure(
            "bic",
            copula_figures.bic(model),
            "The number of components with the lowest BIC was kept. Components describe the density, and "
            f"need not be natural groups. {_close_seconds(model)}",
        )
    page.figure(
        "trace",
        shape_figures.trace(model),
        "The log-likelihood from each start, on at most 10,000 rows. The blue one was kept. If no "
        "other start reaches it, a better fit may exist: try another --seed.",
    )


def add_predictive(page: Page, model: Any, posterior: Any) -> None:
    """Add to the posterior's section."""
    predictive = model.sample_posterior_predictive(posterior, draws=3)
    page.figure(
        "replicated_rows",
        copula_figures.replicated_rows(model, predictive),
        "The real rows beside three tables drawn from the posterior. If the real table stands out, the model has "
        "missed something.",
    )


def add_methods(page: Page, model: Any, sampling: tuple[int, int] | None) -> None:
    rows, columns = model.training_data_.shape
    method = "by maximising the posterior density under a weak prior" if model.method == "map" else "by the poster's EM"
    record = model.record_
    criterion = "its approximate marginal likelihood" if record.whole_rows and model.prior else "BIC"
    reading = "the ranks of " * (not record.warps)
    transforms = ""
    if record.warps:
        transforms = f"{len(record.warps)} of the columns were given a rising transform, fitted with the mixture"
        transforms += ", and the others were read by rank. " if len(record.warps) < columns else ". "
    chosen = f", the number being chosen by {criterion}," if model.n_components == "auto" else ""
    gaps = " and integrating out missing cells, as missing at random" * bool(np.isnan(model.training_data_).any())
    page.section("Methods")
    page.text(
        "We fitted a Gaussian mixture copula (Tewari, Giering and Raghunathan 2011; Tewari, Shashanka and Giering "
        "2011) to "
        f"{reading}{columns} columns in {rows:,} rows, with bayes_contour {__version__} (seed "
        f"{model.random_state}), taking tied values as intervals{gaps}. {transforms}The model had "
        f"{count(model.n_components_, 'component')} with {model.covariance_type_} covariance{chosen} "
        f"and was fitted {method}, from {count(model.n_init, 'start')}. The fit "
        f"{'converged' if model.converged_ else 'did not converge'}, with a copula log-likelihood of "
        f"{model.copula_log_likelihood_:.1f}. Each row was assigned to its most probable component. "
        f"{_close_seconds(model)}"
        f"{sampling_sentence(model, *sampling) if sampling else ''}"
    )
    page.references(["Tewari", "Tewari, Giering"] + sampling_references(model) * bool(sampling))


def add_segments(page: Page, original: np.ndarray, labels: np.ndarray, table: pd.DataFrame) -> None:
    page.section("Segments")
    page.picture(original, "The picture as it was read.")
    page.figure("segments", copula_figures.segments(labels), "Each pixel's segment.")
    page.table(table.rename(columns=str.capitalize), "Each segment, its mean colour, and the mask that fit can read.")
    page.section("Methods")
    page.text(
        "Pixels were clustered by colour alone with a Gaussian mixture copula (Tewari, Shashanka and "
        "Giering 2011), keeping the best of 20 starts on a random sample of the pixels, in bayes_contour "
        f"{__version__}. A grey picture has no dependence for a copula to describe, and gets a Gaussian "
        "mixture instead."
    )
    page.references(["Tewari"])
