"""What a fitted model says about each outline, in terms of the input's own points."""

from dataclasses import dataclass, fields
from typing import Any

import numpy as np

from bayes_contour.contour.model import (
    DRAWN_POINTS,
    Fit,
    Model,
    Observed,
    apply_basis,
    batches,
    terms,
    warped_times,
)
from bayes_contour.contour.outline_fit import procrustes, residuals_at
from bayes_contour.contour.search import Placed
from bayes_contour.contour.tracing import Floats, along, as_complex, as_xy, carry, even

NOTES = {
    "mirrored": "mirrored to match",
    "ambiguous": "may be turned: another start or direction fits almost as well",
    "maybe_mirrored": "may be a mirror image",
    "outlier": "outlier: fits much worse than the rest",
}


@dataclass(frozen=True)
class Alignment:
    """N outlines under a fitted contour model. Each field has one entry per outline."""

    names: list[str]
    scores: Floats  # (N, components)
    times: list[Floats]  # the reference time of each input point, in [0, 1]
    arc: list[Floats]  # the fraction of the length at each input point, from the first, in input order
    centroid_size: Floats  # RMS distance from the centroid along the outline, in input units
    misfit: Floats  # RMS distance of the points from the fitted curve's, as a fraction of size
    points: Floats  # (N, points, 2): the outline itself at the mean's times, matched to the mean, at unit size
    fitted: Floats  # (N, points, 2): the model's curve, in the input's coordinates
    reversed: np.ndarray  # its points run against the reference time
    mirrored: np.ndarray  # it was reflected
    ambiguous: np.ndarray  # another start, direction or reflection fits almost as well
    maybe_mirrored: np.ndarray  # it would fit much better reflected
    outlier: np.ndarray  # its misfit is far above those of the training outlines

    @property
    def notes(self) -> list[str]:
        """The flags in words."""
        return ["; ".join(n for flag, n in NOTES.items() if getattr(self, flag)[k]) for k in range(len(self.names))]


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


def posterior_scores(model: Model, observed: Observed, fit: Fit) -> Floats:
    """Each outline's posterior mean scores (equation 14). The default NPCM's are not tied to its grid."""
    parts = (terms(model, observed.take(part), fit.take(part)) for part in batches(len(fit.own)))
    if model.latent.linear or model.published:
        return np.vstack([now.moments[:, 0, 1 : 1 + model.latent.dimensions] for now in parts])
    return np.array([model.latent.between_nodes(gram) for now in parts for gram in now.grams])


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
