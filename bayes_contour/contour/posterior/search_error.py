"""What the search adds to the uncertainty of the mean and the correspondences, as a random effect.

The likelihood takes the searched times as given. But a template sharpens the chance features of its own sample, and
that error does not shrink as the posterior does. Its covariance is measured by a bootstrap of the whole curves. And
where another start, direction or side may be the right one, that runner-up is drawn in proportion.
"""

from typing import NamedTuple

import numpy as np

from bayes_contour import parallel
from bayes_contour.arrays import Floats, Indices
from bayes_contour.contour.fit.specimens.observing import slots_of
from bayes_contour.contour.fit.specimens.rematching import PartRematching
from bayes_contour.contour.geometry.domain import CLOSED, OPEN
from bayes_contour.contour.geometry.procrustes import procrustes
from bayes_contour.contour.posterior import runners_up
from bayes_contour.contour.posterior.runners_up import RunnersUp
from bayes_contour.contour.posterior.shared_frame import STATIONS, SharedFrame, stations
from bayes_contour.contour.record import ContourRecord
from bayes_contour.contour.search import given
from bayes_contour.contour.search.placing import Rematching, place_all
from bayes_contour.contour.search.template import TEMPLATE_OUTLINES

RESAMPLES = 32  # they fix an error's sd to about an eighth


class Changes(NamedTuple):
    """Of the mean and the correspondences, for one resample or with a first axis for many."""

    means: Floats  # (P, D)
    arcs: Floats  # (N, stations)


class SearchError(NamedTuple):
    """A function of one standard normal for each resample, and then one for each doubtful specimen in each frame."""

    resampled: Changes
    runners_up: list[RunnersUp]

    @property
    def size(self) -> int:
        return len(self.resampled.means) + sum(len(one.doubtful) for one in self.runners_up)

    def added_to(self, entries: dict[str, Floats], errors: Floats) -> dict[str, Floats]:
        """What is reported, and the errors, each have a first axis for the draws."""
        weights, errors = np.split(errors, [len(self.resampled.means)], axis=1)
        pairs = zip(("mean_outline", "correspondence"), self.resampled, strict=True)
        entries = entries | {name: entries[name] + np.tensordot(weights, changes, 1) for name, changes in pairs}
        for one in self.runners_up:
            chances, errors = np.split(errors, [len(one.doubtful)], axis=1)
            entries = one.added_to(entries, chances)
        return entries


class _Rematched(NamedTuple):
    """One part."""

    again: Rematching | PartRematching
    whole: Indices
    signs: Floats  # -1 for a curve that runs against the reference time
    rotations: Floats | None  # into the model's frame, if the part has one to itself


def _rematched(record: ContourRecord, number: int) -> _Rematched:
    if not record.is_planar_outline:
        again = PartRematching.of(record, number)
        alone = len(record.model.parts_in(record.model.frames[number])) == 1
        unturned = np.eye(record.model.n_axes) if alone else None
        return _Rematched(again, again.whole, np.where(again.backwards, -1.0, 1.0), unturned)
    aligned = record.alignment
    template = record.template
    whole = np.flatnonzero(~(aligned.partial | aligned.chipped | aligned.outlier))
    rotations = record.fit.pose(0).rotation[whole]
    placed = place_all(given.traces(record.outlines[whole], template.closed), template)
    signs = np.array([-1.0 if one.trace.backwards else 1.0 for one in placed])
    return _Rematched(Rematching(placed, rotations, template), whole, signs, rotations)


def _resample(parts: dict[int, _Rematched], frame: SharedFrame, total: int, order: Indices) -> Changes:
    """The mean and the stations' arc lengths, with each part matched to a template learnt from specimens in `order`."""
    means = list(frame.curves)
    arcs = {}
    for k, part in parts.items():
        chosen = np.searchsorted(part.whole, order[np.isin(order, part.whole)])
        arcs[k] = part.again.arcs(chosen[: min(len(part.whole), TEMPLATE_OUTLINES)])
        posed = curves = part.again.curves(arcs[k], frame.times[k])
        if part.rotations is not None:
            posed = (curves - curves.mean(axis=1, keepdims=True)) @ part.rotations.mT
            for _ in range(2):  # the poses follow the matches, which is most of the error on rounded shapes
                posed = procrustes(curves, posed.mean(axis=0)).apply(curves)
        means[k] = posed.mean(axis=0)
    laid = frame.lay([mean[None] for mean in means])
    found = {k: np.zeros((total, len(STATIONS))) for k, part in enumerate(frame.model.parts) if part.is_curve}
    for k, part in parts.items():
        nodes = OPEN.even(arcs[k].shape[1])[:-1]
        found[k][part.whole] = part.signs[:, None] * CLOSED.retime(laid.times[k][0, STATIONS], nodes, arcs[k][:, :-1])
    return Changes(laid.points[0], np.hstack(list(found.values())))


def _resampled(record: ContourRecord, frame: SharedFrame, n_jobs: int | None) -> Changes:
    """Broken curves have no error here. The resamples are always the same, so every posterior of a fit has these."""
    elastic = [k for k, slot in enumerate(slots_of(record.templates)) if slot.search and slot.search.elastic]
    parts = {k: part for k in elastic if len((part := _rematched(record, k)).whole) > 1}
    total = len(record.observed)
    if not parts:
        return Changes(np.zeros((0, *record.mean_outline.shape)), np.zeros((0, total, len(stations(record.model)))))
    fewest = min(len(part.whole) for part in parts.values())
    orders = np.random.default_rng(0).integers(total, size=(RESAMPLES, 20 * total * TEMPLATE_OUTLINES // fewest))
    tasks = [(parts, frame, total, order) for order in orders]
    found = parallel.run(_resample, tasks, n_jobs, "Measuring the search's error")
    means = np.array([one.means for one in found])
    arcs = np.unwrap([one.arcs for one in found], period=1, axis=0)
    return Changes._make((values - values.mean(axis=0)) / np.sqrt(RESAMPLES - 1) for values in (means, arcs))


def measure(record: ContourRecord, frame: SharedFrame, n_jobs: int | None) -> SearchError:
    return SearchError(_resampled(record, frame, n_jobs), runners_up.measure(record))
