"""The `copula` command, and `apply` for its models."""

import csv
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from bayes_contour.errors import InputError
from bayes_contour.io.measurements import Measurements, read_measurements
from bayes_contour.io.write import write_table
from bayes_contour.report import copula_report
from bayes_contour.report.words import count, some
from bayes_contour.workflows.loading import estimator_class
from bayes_contour.workflows.run import Options, Run, name_of, running
from bayes_contour.workflows.sampling import add_posterior


def fit(path: Path, options: Options, *, columns: str | None, components: int | str, method: str) -> None:
    names = None if columns is None else [name for name in next(csv.reader([columns])) if name.strip()]
    with running("copula", f"The clusters of {name_of([path])}", [path], options) as run:
        table = read_measurements(path, names)
        run.tell(f"Read {count(len(table.values), 'row')} from {name_of([path])}.")
        run.tell(f"Used the columns {some(list(table.values), 50)}.")
        if table.left_out:
            reasons = [f"{name} ({reason})" for name, reason in table.left_out.items()]
            run.tell(f"Left out {some(reasons, 20)}; --columns overrides this.")

        model = estimator_class("gmcm")(
            components, method=method, random_state=options.seed, n_jobs=options.jobs
        )
        try:
            with run.busy("Fitting"):
                model.fit(table.values)
        except InputError as error:
            raise InputError(f"{path}: {error}") from None
        run.tell(
            f"GMCM {'chose' if components == 'auto' else 'has'} {count(model.n_components_, 'component')} and "
            f"{'converged' if model.converged_ else 'did not converge'}, with a copula log-likelihood of "
            f"{model.copula_log_likelihood_:.1f}."
        )
        model.save(run.folder / "model.nc")
        run.summary |= {
            "model": "gmcm",
            "settings": model.get_params(),
            "columns_left_out": table.left_out,
            "n_components": model.n_components_,
            "converged": model.converged_,
            "weights": model.weights_,
            "bic": model.bic_,
        }
        _label(run, model, {path: table})
        if run.page:
            with run.busy("Drawing"):
                copula_report.add_model(run.page, model)
        add_posterior(run, model)
        if run.page:
            copula_report.add_methods(run.page, model, options.sampling)


def apply(run: Run, model: Any, files: list[Path]) -> None:
    tables = {path: read_measurements(path, model.columns_) for path in files}
    run.tell(
        f"Read {count(sum(len(table.values) for table in tables.values()), 'row')} from {name_of(files)}."
    )
    _label(run, model, tables)


def _label(run: Run, model: Any, tables: dict[Path, Measurements]) -> None:
    """Write clusters.csv, with every row: one that lacks some cells is labelled from the rest."""
    values = pd.concat(
        [t.values.set_axis(model.columns_, axis=1) for t in tables.values()], ignore_index=True
    )
    probabilities = model.predict_proba(values)
    missing = values.isna()
    probabilities[missing.all(axis=1)] = np.nan
    labels = pd.Series(probabilities.argmax(axis=1), dtype="Int64", name="cluster").mask(missing.all(axis=1))

    results = pd.concat([labels, pd.DataFrame(probabilities).add_prefix("probability_")], axis=1)
    if incomplete := list(np.flatnonzero(missing.any(axis=1))):
        names = np.array(model.columns_, dtype=object)
        notes = ["missing " + ", ".join(names[row]) for row in missing.to_numpy()[incomplete]]
        results["notes"] = pd.Series(notes, incomplete, dtype=object)
        run.warn(
            f"These rows, counted from 0, have missing cells and a note in clusters.csv: {some(incomplete, 20)}."
        )
    keys = [
        _keys(table, path if len(tables) > 1 else None, [*results, "row", "file"])
        for path, table in tables.items()
    ]
    write_table(run.folder / "clusters.csv", pd.concat([pd.concat(keys, ignore_index=True), results], axis=1))

    sizes = np.bincount(labels.dropna().to_numpy(dtype=int), minlength=model.n_components_)
    run.tell(f"Rows in each cluster, from cluster 0: {'; '.join(f'{size:,}' for size in sizes)}.")
    run.summary |= {
        "columns": model.columns_,
        "n_rows": len(values),
        "n_incomplete_rows": len(incomplete),
        "cluster_sizes": sizes,
        "copula_log_likelihood": model.copula_log_likelihood_,
    }
    if run.page:
        copula_report.add_clusters(run.page, model, values, probabilities)


def _keys(table: Measurements, path: Path | None, taken: list[str]) -> pd.DataFrame:
    keys = pd.DataFrame({"row": range(len(table.values))})
    if table.identifiers is not None:
        name = str(table.identifiers.name)
        keys[f"input_{name}" if name in taken else name] = table.identifiers
    return keys if path is None else keys.assign(file=str(path))
