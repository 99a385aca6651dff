"""The sections of the reports on a table's clusters and on a picture's segments."""

from typing import Any

import numpy as np
import pandas as pd

from bayes_contour import __version__
from bayes_contour.report import copula_figures, shape_figures
from bayes_contour.report.copula_figures import MOST_COLUMNS, MOST_ROWS, telling_columns
from bayes_contour.report.page import Page
from bayes_contour.report.words import count, sampling_sentence


def add_clusters(page: Page, model: Any, values: pd.DataFrame, probabilities: np.ndarray) -> None:
    """A table of the clusters among these rows."""
    page.section("Clusters")
    present = values.notna().any(axis=1).to_numpy()
    values, probabilities = values[present], probabilities[present]
    clusters = range(model.n_components_)
    labels = probabilities.argmax(axis=1)
    table = pd.DataFrame(
        {
            "Cluster": clusters,
            "Weight": model.weights_,
            "Rows": np.bincount(labels, minlength=len(clusters)),
            "Doubtful": np.bincount(labels[probabilities.max(axis=1) < 0.8], minlength=len(clusters)),
        }
    )
    medians = values.iloc[:, sorted(telling_columns(model)[:15])].groupby(labels).median().reindex(clusters)
    page.table(
        pd.concat([table, medians], axis=1),
        "Each cluster, and the medians of its rows. A doubtful row has a probability below 0.8 of being in it.",
    )


def add_model(page: Page, model: Any) -> None:
    rows, columns = model.training_data_.shape
    caption = "Each pair of columns, coloured by cluster."
    if columns > MOST_COLUMNS:
        caption += f" These are the {MOST_COLUMNS} of {columns} that part the clusters best."
    if rows > MOST_ROWS:
        caption += f" {MOST_ROWS:,} random rows are drawn."
    page.figure("pairs", copula_figures.pairs(model), caption)
    caption = "The fitted density on the data's own scale. The contours hold 50, 80 and 95% of it."
    page.figure("density", copula_figures.density(model), caption)

    page.section("The fit")
    if len(model.bic_) > 1:
        page.figure(
            "bic",
            copula_figures.bic(model),
            "The number of components with the lowest BIC was kept. Components describe the density, and "
            "need not be natural groups.",
        )
    page.figure(
        "trace",
        shape_figures.trace(model),
        "The copula log-likelihood from each start, on at most 10,000 rows. The blue one was kept. If no other "
        "start reaches it, a better fit may exist: try another --seed.",
    )


def add_methods(page: Page, model: Any, sampling: tuple[int, int] | None) -> None:
    rows, columns = model.training_data_.shape
    method = (
        "by maximising the posterior density under a weak prior"
        if model.method == "map"
        else "by the poster's EM"
    )
    page.section("Methods")
    page.text(
        f"We fitted a Gaussian mixture copula (Tewari, Shashanka and Giering 2011) to the ranks of {columns} "
        f"columns in {rows:,} complete rows, with bayes_contour {__version__} (seed {model.random_state}), taking "
        f"tied values as intervals. It had {count(model.n_components_, 'component')}"
        f"{', chosen by BIC,' if model.n_components == 'auto' else ''} and was fitted {method}, from "
        f"{count(model.n_init, 'start')}. The fit {'converged' if model.converged_ else 'did not converge'}, with a "
        f"copula log-likelihood of {model.copula_log_likelihood_:.1f}. Each row was assigned to its most probable "
        f"component. {sampling_sentence(*sampling) if sampling else ''}"
    )
    page.references(["Tewari"] + ["Abril-Pla"] * bool(sampling))


def add_segments(page: Page, original: np.ndarray, labels: np.ndarray, table: pd.DataFrame) -> None:
    page.section("Segments")
    page.picture(original, "The picture as it was read.")
    page.figure("segments", copula_figures.segments(labels), "Each pixel's segment.")
    page.table(
        table.rename(columns=str.capitalize), "Each segment, its mean colour, and the mask that fit can read."
    )
    page.section("Methods")
    page.text(
        "Pixels were clustered by colour alone with a Gaussian mixture copula (Tewari, Shashanka and Giering 2011), "
        f"keeping the best of 20 starts on a random sample of the pixels, in bayes_contour {__version__}. "
        "A grey picture has no dependence for a copula to describe, and gets a Gaussian mixture instead."
    )
    page.references(["Tewari"])
