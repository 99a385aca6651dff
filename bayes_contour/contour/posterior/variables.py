"""The names and dimensions of a contour model's variables. One part, or one view, has no dimension of its own."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from bayes_contour.arrays import Floats, Indices
from bayes_contour.contour.model.noise import REPORTED, Noise
from bayes_contour.contour.model.observed import Observed
from bayes_contour.contour.model.structure import Fit, Model
from bayes_contour.contour.posterior.shared_frame import stations
from bayes_contour.contour.record import ContourRecord

WORKING = ("specimen", "working_point")


def dimensions(model: Model) -> dict[str, tuple[str, ...]]:
    part = ("part",) * (len(model.parts) > 1)
    curve_part = ("curve_part",) * len(part)
    view = ("view",) * (model.n_frames > 1)
    return dict.fromkeys(REPORTED, part) | {
        "tracing_share": curve_part,
        "misfit_length": curve_part,
        "mean_outline": ("point", "xy"),
        "modes": ("component", "point", "xy"),
        "scores": ("specimen", "component"),
        "correspondence": ("specimen", "station"),
        "runner_up": ("specimen",),
        "mean_coefficients": ("xy", "basis"),
        "mode_coefficients": ("feature", "xy", "basis"),
        "warps": ("specimen", "warp_basis"),
        "shifts": ("specimen", *("closed_part",) * len(part)),
        "rotations": ("specimen", *view, *("plane",) * (model.n_axes > 2)),
        "translations": ("specimen", *view, "xy"),
        "curve_sd": ("curve",),
        "offsets": ("offset",),
        "sampling_error": ("sampling_term",),
        "search_error": ("search_term",),
        "outlines": (*WORKING, "xy"),
        "residuals": (*WORKING, "xy"),
        "times": WORKING,
        "n_points": ("specimen", *part),
    }


def coordinates(record: ContourRecord) -> dict[str, Any]:
    """The parts' working points, bases and warps follow one another on their dimensions."""
    model = record.model
    found = {
        "specimen": list(record.alignment.names),
        "working_point": np.arange(sum(working.points.shape[1] for working in record.observed.parts)),
        "xy": list("xyz"[: model.n_axes]),
        "basis": np.arange(len(model.penalty)),
        "feature": np.arange(model.latent.n_features - 1),
        "warp_basis": np.arange(sum(model.layout.n_warps)),
        "component": np.arange(model.latent.dimensions),
        "point": np.arange(len(model.point_weights)),
        "station": stations(model),
    }
    if model.n_axes > 2:
        found["plane"] = ["xy", "yz", "zx"]
    if len(model.parts) > 1:
        views = record.specimens.all_parts
        parts = dict(zip(views, model.parts, strict=True))
        found["part"] = list(parts)
        found["curve_part"] = [name for name, part in parts.items() if part.is_curve]
        found["closed_part"] = [name for name, part in parts.items() if part.has_shift]
        found["view"] = list(dict.fromkeys(views.values()))
    return found


def side_by_side(observed: Observed, field: str) -> np.ndarray:
    """A field of the working points, with the parts one after another on the second axis."""
    return np.concatenate([getattr(working, field) for working in observed.parts], axis=1)


def own_columns(model: Model) -> dict[str, Indices]:
    """Where the variables that the model uses lie in a specimen's own parameters, in those variables' shapes."""
    layout = model.layout
    shifts = np.array([layout.shift(k) for k, part in enumerate(model.parts) if part.has_shift], int)
    frames = slice(None) if model.n_frames > 1 else 0
    found = {
        "warps": np.concatenate([np.r_[layout.warp(k)] for k in range(len(model.parts))]),
        "shifts": shifts.squeeze() if len(model.parts) == 1 else shifts,
        "rotations": layout.rotations[frames, slice(None) if model.n_axes > 2 else 0],
        "translations": layout.translations[frames],
    }
    return {name: columns for name, columns in found.items() if columns.size}


def own_variables(model: Model, own: Floats) -> dict[str, Floats]:
    return {name: own[..., columns] for name, columns in own_columns(model).items()}


def parameters(model: Model, fit: Fit) -> dict[str, Floats]:
    """A fit's curves, warps and poses under the names that `to_pymc()` gives them."""
    return {"mean_coefficients": fit.curves.T[0], "mode_coefficients": fit.curves.T[1:]} | own_variables(model, fit.own)


def from_parameters(model: Model, found: Mapping[str, Floats], noises: tuple[Noise, ...]) -> Fit:
    """Undo `parameters`."""
    own = np.zeros((len(found["rotations"]), model.layout.size))
    for name, columns in own_columns(model).items():
        own[:, columns] = found[name]
    curves = np.concatenate([found["mean_coefficients"][None], found["mode_coefficients"]]).T
    return Fit(np.ascontiguousarray(curves, float), own, noises, model.layout)
