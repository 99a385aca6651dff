"""Held-out log-densities as the result that `az.compare` takes."""

from typing import Any

import numpy as np
import pandas as pd
from arviz_stats.utils import ELPDDataLOOKFold


def held_out(pointwise: pd.Series, parameters: float, folds: int) -> Any:
    return ELPDDataLOOKFold(
        elpd=float(pointwise.sum()),
        se=float(np.sqrt(len(pointwise) * pointwise.var(ddof=0))),
        p=parameters,
        n_samples=1,
        n_data_points=len(pointwise),
        scale="log",
        warning=not np.isfinite(pointwise).all(),
        good_k=None,  # type: ignore[arg-type]  # as in ArviZ's own k-fold
        elpd_i=pointwise.to_xarray(),
        n_folds=int(folds),
    )
