"""The point fit beside the posterior."""

from itertools import product
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from bayes_contour.errors import InputError


def compare_map(estimator: Any, posterior: xr.DataTree, ci_prob: float = 0.9) -> pd.DataFrame:
    """Set a fitted model's point estimates beside the posterior from its `sample_posterior`.

    Returns
    -------
    One row for each number, labelled as `az.summary` labels it, such as `weights[0]`. The columns are
    `variable`; `map`, the point estimate; the posterior's `mean` and `sd`; `lower` and `upper`, the ends of
    the equal-tailed interval of probability `ci_prob`; and `z`, (map - mean) / sd.
    """
    if not 0 < ci_prob < 1:
        raise InputError(f"ci_prob must be between 0 and 1, not {ci_prob!r}.")
    if not isinstance(posterior, xr.DataTree) or "posterior" not in posterior.children:
        raise InputError("posterior must be the result of the model's sample_posterior().")
    tables = []
    for name, point in estimator._point_estimates().items():
        draws = posterior["posterior"].data_vars.get(name)
        if draws is None or draws.transpose("chain", "draw", ...).shape[2:] != np.shape(point):
            raise InputError(f"The posterior has no {name!r} of shape {np.shape(point)}, so it is not this model's.")
        draws = draws.transpose("chain", "draw", ...)
        values, point = (
            draws.to_numpy().reshape(draws.shape[0] * draws.shape[1], np.size(point)),
            np.ravel(point),
        )
        entries = product(*(draws[dim].to_numpy() for dim in draws.dims[2:]))
        labels = [f"{name}[{', '.join(map(str, entry))}]" if entry else name for entry in entries]
        mean, sd = values.mean(axis=0), values.std(axis=0, ddof=1)
        lower, upper = np.quantile(values, [(1 - ci_prob) / 2, (1 + ci_prob) / 2], axis=0)
        z = np.divide(point - mean, sd, out=np.full(len(sd), np.nan), where=sd > 1e-11 * np.abs(mean))
        columns = {
            "variable": name,
            "map": point,
            "mean": mean,
            "sd": sd,
            "lower": lower,
            "upper": upper,
            "z": z,
        }
        tables.append(pd.DataFrame(columns, index=labels))
    return pd.concat(tables)
