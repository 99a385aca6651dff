"""A contour model, its fitted values and its working points as arrays of a model file. The names are the format's."""

from typing import Any

import xarray as xr

from bayes_contour.contour.model.density import Fit, Model, Observed
from bayes_contour.contour.model.latent import Latent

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
        "warp_sd": model.warp_sd,
        "curve_sd": ("feature", model.curve_sd),
        "curves": (("basis", "xy", "feature"), fit.curves),
        "warps_and_poses": (("specimen", "own"), fit.own),
        "noise_sd": fit.noise_sd,
        "noise_correlation": fit.correlation,
    }
    arrays |= {f"working_{name}": (dims, getattr(observed, name)) for name, dims in OBSERVED.items()}
    return arrays | {f"latent_{name}": getattr(model.latent, name) for name in LATENT}


def from_arrays(arrays: xr.Dataset) -> tuple[Model, Fit, Observed]:
    """Undo `to_arrays`, for a file of any format."""
    a: dict[Any, Any] = {name: v.item() if v.ndim == 0 else v.to_numpy() for name, v in arrays.items()}
    if arrays.attrs["format_version"] == 1:
        a = _from_format_1(a) | a
    latent = Latent(**{name: a[f"latent_{name}"] for name in LATENT})
    tables = a["curve_table"], a["warp_table"]
    return (
        Model(bool(a["closed"]), *tables, latent, bool(a["published"]), a["warp_sd"], a["curve_sd"]),
        Fit(a["curves"], a["warps_and_poses"], a["noise_sd"], a["noise_correlation"]),
        Observed(**{name: a[f"working_{name}"] for name in OBSERVED}),
    )


def _from_format_1(a: dict[str, Any]) -> dict[str, Any]:
    """What format 1 left unsaid."""
    return {"closed": a["template_closed"], "working_looseness": None, "working_pinned": None}
