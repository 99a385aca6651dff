"""A contour record as the arrays of a model file, and back. The names are part of the file format."""

from dataclasses import fields
from typing import Any

import numpy as np
import xarray as xr

from bayes_contour.contour.align.search import Template
from bayes_contour.contour.curves import as_complex, as_xy
from bayes_contour.contour.record import Alignment, ContourRecord
from bayes_contour.estimators import contour_model_storage
from bayes_contour.io.outlines import Outlines

RULES = ("closed", "mirror", "elastic", "published", "reverse", "reflect")
BLURS = ("coarse_blur", "fine_blur")
DIMENSIONS = {
    "names": ("specimen",),
    "scores": ("specimen", "component"),
    "times": ("input_point",),
    "arc": ("input_point",),
    "points": ("specimen", "point", "xy"),
    "fitted": ("specimen", "point", "xy"),
}


def to_arrays(record: ContourRecord) -> xr.Dataset:
    outlines, template = record.outlines, record.template
    arrays = contour_model_storage.to_arrays(record.model, record.fit, record.observed) | {
        "input_points": (("input_point", "xy"), np.concatenate(list(outlines))),
        "input_counts": ("specimen", [len(points) for points in outlines]),
        "input_flipped": ("specimen", outlines.flipped),
        "input_notes": ("specimen", np.array(outlines.notes, dtype=object)),
        "input_closed": -1 if outlines.closed is None else int(outlines.closed),
        "template_coarse": (("template_feature", "coarse_segment", "xy"), as_xy(template.coarse)),
        "template_fine": (("template_feature", "fine_segment", "xy"), as_xy(template.fine)),
        "working_arcs": (("specimen", "working_point"), record.arcs),
        "mean_features": ("feature", record.typical),
        "trace": ("iteration", record.trace),
        "converged": record.converged,
    }
    arrays |= {f"template_{name}": getattr(template, name) for name in RULES + BLURS}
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
    described: dict[str, Any] = {field.name: a[field.name] for field in fields(Alignment)}
    described.update(lists)
    model, fit, observed = contour_model_storage.from_arrays(arrays)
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
        model=model,
        fit=fit,
        observed=observed,
        arcs=a["working_arcs"],
        typical=a["mean_features"],
    )
