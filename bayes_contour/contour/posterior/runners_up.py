"""What would change, were a doubtful specimen's next best start, direction and side the right ones, in one frame.

It is matched again that way, and fitted under the point fit's curves. It then has another shape and other scores, and
the mean and the modes follow it to first order.
"""

from typing import NamedTuple

import numpy as np
from scipy import special

from bayes_contour.arrays import Floats, Indices
from bayes_contour.contour.fit.specimens.training import align_as_stated
from bayes_contour.contour.model.structure import Part
from bayes_contour.contour.posterior.shared_frame import STATIONS
from bayes_contour.contour.record import Alignment, ContourRecord

CERTAIN = 0.995  # a runner-up to a surer match would hardly ever be drawn


class RunnersUp(NamedTuple):
    """One frame's. Each has a first axis for the doubtful specimens."""

    doubtful: Indices
    confidence: Floats
    blends: Floats  # (N,): the change in its scores as a sum of all the specimens', which holds in any draw's units
    arcs: Floats  # the change in its correspondence
    curves: dict[str, Floats]  # and in the mean and PCM's modes, by their reported names

    def added_to(self, entries: dict[str, Floats], errors: Floats) -> dict[str, Floats]:
        """Each runner-up is taken where its (draws, doubtful) standard normal is high enough."""
        taken = special.ndtr(errors) > self.confidence
        scores = entries["scores"].copy()
        steps = taken[..., None] * (self.blends @ scores)
        scores[:, self.doubtful] += steps
        if "modes" in self.curves:  # PCM's scores are about the mean, which moves
            scores -= steps.sum(axis=1, keepdims=True) / scores.shape[1]
        arcs = entries["correspondence"].copy()
        arcs[:, self.doubtful] += taken[..., None] * self.arcs
        runner_up = entries.get("runner_up", np.zeros(scores.shape[:2])).copy()
        runner_up[:, self.doubtful] = np.maximum(runner_up[:, self.doubtful], taken)
        curves = {name: entries[name] + np.tensordot(taken, changes, 1) for name, changes in self.curves.items()}
        return entries | curves | {"scores": scores, "correspondence": arcs, "runner_up": runner_up}


class _CurveFields(NamedTuple):
    """Of one curve of each specimen, and NaN where it has none."""

    confidence: Floats
    runner_up: Floats
    arcs: Floats  # at the stations


def _station_arcs(part: Part, aligned: Alignment, n: int) -> Floats:
    order = aligned.times[n].argsort()
    sign = -1 if aligned.reversed[n] else 1
    rising = np.unwrap(sign * aligned.arc[n][order], period=1)
    return sign * part.domain.retime(part.times[STATIONS], aligned.times[n][order], rising)


def _curve_fields(record: ContourRecord, aligned: Alignment, chosen: Indices) -> dict[int, _CurveFields]:
    """For each part that is a curve. `aligned` is of the fit's `chosen` specimens."""
    found = {}
    for k, (name, part) in enumerate(zip(record.specimens.all_parts, record.model.parts, strict=True)):
        if part.is_curve:
            own = aligned.part(name)
            having = record.observed.parts[k].counts[chosen] > 0
            found[k] = _CurveFields._make(np.full((len(chosen), *size), np.nan) for size in [(), (3,), STATIONS.shape])
            found[k].confidence[having] = own.confidence
            found[k].runner_up[having] = own.runner_up
            for n, row in enumerate(np.flatnonzero(having)):
                found[k].arcs[row] = _station_arcs(part, own, n)
    return found


def _pull_on_modes(record: ContourRecord, points: Floats, scores: Floats) -> Floats:
    """(specimens, L, P, D): what each adds to the modes, whose scores must keep a variance of one."""
    half_fitted = np.tensordot(scores, record.modes, 1) / 2
    return scores[..., None, None] * (points - record.mean_outline - half_fitted)[:, None]


def _of_frame(record: ContourRecord, frame: int, fields: dict[int, _CurveFields]) -> RunnersUp | None:
    aligned = record.alignment
    members = record.observed.members
    own = [k for k in record.model.parts_in(frame) if k in fields]
    confidence = np.fmin.reduce([fields[k].confidence for k in own])
    stated = np.stack([fields[k].runner_up for k in own], axis=1)
    counted = members & ~(aligned.partial | aligned.chipped) & np.isfinite(stated).any(axis=(1, 2))
    if not len(doubtful := np.flatnonzero(counted & (confidence < CERTAIN))):
        return None

    other = align_as_stated(record, doubtful, frame, stated[doubtful])
    others = _curve_fields(record, other, doubtful)
    of_side = np.fmin.reduce([others[k].confidence for k in own])  # a doubt that the runner-up shares
    arcs = [record.model.parts[k].domain.shortest(others[k].arcs - fields[k].arcs[doubtful]) for k in fields]
    points = aligned.points[doubtful]
    scores = aligned.scores[doubtful]
    centred = (aligned.scores - aligned.scores[members].mean(axis=0)) * members[:, None]
    blends = (other.scores - scores) @ np.linalg.pinv(centred)
    curves = {"mean_outline": (other.points - points) / members.sum()}
    if record.model.latent.linear:
        pulls = _pull_on_modes(record, other.points, other.scores) - _pull_on_modes(record, points, scores)
        curves["modes"] = pulls / members.sum()
    return RunnersUp(doubtful, confidence[doubtful] / of_side, blends, np.nan_to_num(np.hstack(arcs)), curves)


def measure(record: ContourRecord) -> list[RunnersUp]:
    """For each frame in which some specimens are doubtful."""
    fields = _curve_fields(record, record.alignment, np.arange(len(record.observed)))
    return [found for frame in range(record.model.n_frames) if (found := _of_frame(record, frame, fields))]
