"""A fitted GMCM as the settings and arrays of a model file."""

from numbers import Integral
from os import PathLike
from typing import TYPE_CHECKING, Any

import numpy as np
import xarray as xr

from bayes_contour.copula.marginals import SmoothMarginal, describe, rebuild
from bayes_contour.copula.mixture import Mixture
from bayes_contour.io.model_file import write_model

if TYPE_CHECKING:
    from bayes_contour.estimators.gmcm import GMCM


def save(model: "GMCM", path: str | PathLike[str]) -> None:
    weights, means, covariances = model._mixture
    options = {key: v.item() if isinstance(v, np.generic) else v for key, v in model.get_params(False).items()}
    if not isinstance(model.random_state, Integral):
        options["random_state"] = None
    if model.marginals is not None:
        options["marginals"] = [describe(*pair) for pair in zip(model.marginals, model.columns_, strict=True)]
    marginals = [model._marginal(j) for j in range(len(model.columns_))]
    settings = {
        "options": options,
        "columns": model.columns_,
        "named": model._named,
        "converged": model.converged_,
        "best_start": model.best_start_,
        "copula_log_likelihood": model.copula_log_likelihood_,
        "bic": list(model.bic_.items()),
        "smooth_marginals": [
            [j, marginal.centre, marginal.scale, marginal.margin.tolist()]
            for j, marginal in enumerate(marginals)
            if isinstance(marginal, SmoothMarginal)
        ],
    }
    arrays = {
        "weights": ("component", weights),
        "means": (("component", "column"), means),
        "covariances": (("component", "column", "other_column"), covariances),
        "training_data": (("row", "column"), model.training_data_),
        "traces": ("iteration", np.concatenate(model.traces_)),
        "trace_lengths": ("start", [len(trace) for trace in model.traces_]),
    }
    write_model(path, "gmcm", settings, xr.Dataset(arrays))


def restore[T: "GMCM"](cls: type[T], settings: dict[str, Any], arrays: xr.Dataset) -> T:
    options = dict(settings["options"])
    if options["marginals"] is not None:
        options["marginals"] = [rebuild(description) for description in options["marginals"]]
    model = cls(**options)
    mixture = Mixture(*(np.array(arrays[name], dtype=float, order="C") for name in Mixture._fields))
    model._set_fit(mixture, arrays["training_data"].to_numpy(), settings["columns"], settings["named"])
    for j, centre, scale, margin in settings["smooth_marginals"]:
        model._smooth[j] = SmoothMarginal(centre, scale, np.array(margin))
    model.converged_, model.best_start_ = settings["converged"], settings["best_start"]
    model.copula_log_likelihood_, model.bic_ = settings["copula_log_likelihood"], dict(settings["bic"])
    model.traces_ = np.split(arrays["traces"].to_numpy(), np.cumsum(arrays["trace_lengths"].to_numpy())[:-1])
    return model
