"""A contour record as the arrays of a model file, and back. The names are part of the file format."""

from dataclasses import fields
from typing import Any

import numpy as np
import xarray as xr

from bayes_contour.contour.align.search import Template
from bayes_contour.contour.curves import as_complex, as_xy
from bayes_contour.contour.model.density import Fit, Model, Observed
from bayes_contour.contour.model.latent import Latent
from bayes_contour.contour.record import Alignment, ContourRecord
from bayes_contour.io.outlines import Outlines

RULES = ("closed", "mirror", "elastic", "published", "reverse", "reflect")
BLURS = ("coarse_blur", "fine_blur")
LATENT = ("dimensions", "grid_side", "centre_side", "width")
DIMENSIONS = {
    "names": ("specimen",),
    "scores": ("specimen", "component"),
    "times": ("input_point",),
    "arc": ("input_point",),
    "points": ("specimen", "point", "xy"),
    "fitted": ("specimen", "point", "xy"),
}


def to_arrays(record: ContourRecord) -> xr.Dataset:
    outlines, template, model = record.outlines, record.template, record.model
    fit, observed, working = record.fit, record.observed, ("specimen", "working_point")
    arrays = {
        "input_points": (("input_point", "xy"), np.concatenate(list(outlines))),
        "input_counts": ("specimen", [len(points) for points in outlines]),
        "input_flipped": ("specimen", outlines.flipped),
        "input_notes": ("specimen", np.array(outlines.notes, dtype=object)),
        "input_closed": -1 if outlines.closed is None else int(outlines.closed),
        "template_coarse": (("template_feature", "coarse_segment", "xy"), as_xy(template.coarse)),
        "template_fine": (("template_feature", "fine_segment", "xy"), as_xy(template.fine)),
        "working_points": ((*working, "xy"), observed.points),
        "working_times": (working, observed.times),
        "working_gaps": (working, observed.gaps),
        "working_arcs": (working, record.arcs),
        "working_counts": ("specimen", observed.counts),
        "curve_table": (("curve_spline", "basis"), model.curve_table),
        "warp_table": (("warp_spline", "warp_basis"), model.warp_table),
        "published": model.published,
        "warp_sd": model.warp_sd,
        "curve_sd": ("feature", model.curve_sd),
        "curves": (("basis", "xy", "feature"), fit.curves),
        "warps_and_poses": (("specimen", "own"), fit.own),
        "noise_sd": fit.noise_sd,
        "noise_correlation": fit.correlation,
        "mean_features": ("feature", record.typical),
        "trace": ("iteration", record.trace),
        "converged": record.converged,
    }
    arrays |= {f"template_{name}": getattr(template, name) for name in RULES + BLURS}
    arrays |= {f"latent_{name}": getattr(model.latent, name) for name in LATENT}
    for field in fields(Alignment):
        values, dims = getattr(record.alignment, field.name), DIMENSIONS.get(field.name, ("specimen",))
        values = np.array(values, dtype=object) if field.name == "names" else values
        arrays[field.name] = dims, np.concatenate(values) if dims == ("input_point",) else values
    return xr.Dataset(arrays)


def from_arrays(arrays: xr.Dataset) -> ContourRecord:
    a: dict[Any, Any] = {name: v.item() if v.ndim == 0 else v.to_numpy() for name, v in arrays.items()}
    ends, names = a["input_counts"].cumsum()[:-1], [str(name) for name in a["names"]]
    lists = {"names": names, "times": np.split(a["times"], ends), "arc": np.split(a["arc"], ends)}
    template = Template(
        as_complex(a["template_coarse"]),
        as_complex(a["template_fine"]),
        **{name: bool(a[f"template_{name}"]) for name in RULES},
        **{name: a[f"template_{name}"] for name in BLURS},
    )
    latent = Latent(**{name: a[f"latent_{name}"] for name in LATENT})
    described: dict[str, Any] = {field.name: a[field.name] for field in fields(Alignment)}
    described.update(lists)
    tables = a["curve_table"], a["warp_table"]
    return ContourRecord(
        outlines=Outlines(
            np.split(a["input_points"], ends),
            names,
            flipped=a["input_flipped"],
            closed=None if a["input_closed"] < 0 else bool(a["input_closed"]),
            notes=[str(note) for note in a["input_notes"]],
        ),
        alignment=Alignment(**described),
        trace=a["trace"],
        converged=bool(a["converged"]),
        template=template,
        model=Model(template.closed, *tables, latent, bool(a["published"]), a["warp_sd"], a["curve_sd"]),
        fit=Fit(a["curves"], a["warps_and_poses"], a["noise_sd"], a["noise_correlation"]),
        observed=Observed(*(a[f"working_{name}"] for name in Observed._fields)),
        arcs=a["working_arcs"],
        typical=a["mean_features"],
    )
