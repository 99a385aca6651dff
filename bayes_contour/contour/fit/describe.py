"""What a fitted model says about each outline, in terms of the input's own points."""

from dataclasses import fields
from typing import Any

import numpy as np

from bayes_contour.arrays import Floats
from bayes_contour.contour.align.search import Placed
from bayes_contour.contour.curves import along, as_complex, as_xy, carry, even
from bayes_contour.contour.fit.outline_fit import posterior_scores, procrustes, residuals_at
from bayes_contour.contour.model.density import DRAWN_POINTS, Fit, Model, Observed, apply_basis, warped_times
from bayes_contour.contour.record import Alignment


def join(parts: list[dict[str, Any]]) -> dict[str, Any]:
    """One set of fields from those of consecutive batches."""
    return {
        name: [x for part in parts for x in part[name]]
        if isinstance(first, list)
        else np.concatenate([part[name] for part in parts])
        for name, first in parts[0].items()
    }


def outlier_limit(misfit: Floats) -> float:
    """Three robust standard deviations above the median log misfit, and at least twice the median."""
    logs = np.log(np.maximum(misfit, 1e-12))
    return float(np.exp(np.median(logs) + max(np.log(2), 3 * 1.4826 * np.median(abs(logs - np.median(logs))))))


def complete(names: list[str], described: dict[str, Any], limit: float) -> Alignment:
    known = {field.name: described[field.name] for field in fields(Alignment) if field.name in described}
    return Alignment(**known, names=list(names), outlier=described["misfit"] > limit)


def input_arc(one: Placed, arc: Floats) -> Floats:
    """Arc lengths along a placed outline, measured instead from the input's first point and in its direction."""
    start = one.trace.arc[one.trace.place[0]]
    return start - arc if one.trace.backwards else arc - start


def describe(model: Model, placed: list[Placed], observed: Observed, fit: Fit, mean: Floats) -> dict[str, Any]:
    """The fields of `Alignment` that a batch of outlines has by itself. `mean` is the mean outline."""
    closed, scores = model.closed, posterior_scores(model, observed, fit)
    features, warped = model.latent.features(scores), warped_times(model, observed, fit)
    curves = as_complex(np.moveaxis(apply_basis(model.drawing, fit.curves) @ features.T, -1, 0))
    unposed = (curves - as_complex(fit.own[:, None, -2:])) * np.exp(-1j * fit.own[:, -3, None])
    times, arcs, points, fitted = [], [], [], []
    for n, one in enumerate(placed):
        trace, count = one.trace, observed.counts[n]
        own = carry(one.times, observed.times[n, :count], warped[n, :count], closed)
        arc = input_arc(one, trace.arc)
        times.append((own % 1 if closed else own.clip(0, 1))[trace.place])
        arcs.append((arc % 1 if closed else arc)[trace.place])
        points.append(along(even(DRAWN_POINTS, closed), own, trace.points, closed))
        fitted.append(trace.centre + trace.size * (unposed[n].conj() if trace.mirrored else unposed[n]))
    poses = procrustes(as_xy(np.array(points)), mean[None], np.ones((len(placed), DRAWN_POINTS)))
    residuals = residuals_at(model, observed, fit, features)
    return {
        "scores": scores,
        "times": times,
        "arc": arcs,
        "centroid_size": np.array([one.trace.size for one in placed]),
        "misfit": np.sqrt((residuals**2).sum(axis=(1, 2)) / observed.counts),
        "points": as_xy(np.exp(1j * poses[:, :1]) * np.array(points) + as_complex(poses[:, None, 1:])),
        "fitted": as_xy(np.array(fitted)),
        "reversed": np.array([one.trace.backwards for one in placed]),
        "mirrored": np.array([one.trace.mirrored for one in placed]),
        "ambiguous": np.array([one.ambiguous for one in placed]),
        "maybe_mirrored": np.array([one.maybe_mirrored for one in placed]),
    }
