"""A contour model, its fitted values and its working points as arrays of a model file. The names are the format's."""

from dataclasses import fields
from typing import Any

import numpy as np
import xarray as xr

from bayes_contour.contour.model.density import Fit, Model, Observed
from bayes_contour.contour.model.filters import LAG
from bayes_contour.contour.model.latent import Latent
from bayes_contour.contour.model.noise import Chain, Noise, Smooth
from bayes_contour.contour.model.priors import Priors, Spread

LATENT = ("dimensions", "grid_side", "centre_side", "width")
WORKING = ("specimen", "working_point")
OBSERVED = {
    "points": (*WORKING, "xy"),
    "times": WORKING,
    "gaps": WORKING,
    "counts": WORKING[:1],
    "looseness": WORKING[:1],
    "pinned": WORKING,
}


def to_arrays(model: Model, fit: Fit, observed: Observed) -> dict[str, Any]:
    """Variables for an `xr.Dataset`."""
    arrays = {
        "closed": model.closed,
        "curve_table": (("curve_spline", "basis"), model.curve_table),
        "warp_table": (("warp_spline", "warp_basis"), model.warp_table),
        "published": model.published,
        "curve_sd": ("feature", model.curve_sd),
        "curves": (("basis", "xy", "feature"), fit.curves),
        "warps_and_poses": (("specimen", "own"), fit.own),
        "noise_lag": LAG,
    }
    arrays |= fit.noise._asdict()
    for name, prior in vars(model.priors).items():
        arrays[f"prior_{name}"] = ("median_and_sd", list(prior)) if isinstance(prior, Spread) else prior
    arrays |= {f"working_{name}": (dims, getattr(observed, name)) for name, dims in OBSERVED.items()}
    return arrays | {f"latent_{name}": getattr(model.latent, name) for name in LATENT}


def from_arrays(arrays: xr.Dataset) -> tuple[Model, Fit, Observed]:
    """Undo `to_arrays`, for a file of any format."""
    a: dict[Any, Any] = {name: v.item() if v.ndim == 0 else v.to_numpy() for name, v in arrays.items()}
    if arrays.attrs["format_version"] == 1:
        a = _from_format_1(a) | a
    latent = Latent(**{name: a[f"latent_{name}"] for name in LATENT})
    saved = {field.name: a[f"prior_{field.name}"] for field in fields(Priors)}
    priors = Priors(**{name: Spread(*v) if np.ndim(v) else v for name, v in saved.items()})  # type: ignore[arg-type]
    noise: Noise
    if "tracing_share" in a:
        noise = Smooth(*(a[name] for name in Smooth._fields))
    else:
        noise = Chain(a["noise_sd"], a["noise_correlation"] ** (LAG / a["noise_lag"]))
    tables = a["curve_table"], a["warp_table"]
    return (
        Model(bool(a["closed"]), *tables, latent, bool(a["published"]), priors, a["curve_sd"]),
        Fit(a["curves"], a["warps_and_poses"], noise),
        Observed(**{name: a[f"working_{name}"] for name in OBSERVED}),
    )


def _from_format_1(a: dict[str, Any]) -> dict[str, Any]:
    """What format 1 left unsaid."""
    priors = vars(Priors(a["warp_sd"], shift_scale=0.1, translation_sd=np.inf, smooth_scale=1 / (4 * np.pi)))
    known = {"closed": a["template_closed"], "working_looseness": None, "working_pinned": None, "noise_lag": 0.01}
    return known | {f"prior_{name}": prior for name, prior in priors.items()}
