"""From searched specimens to what the likelihood sees: a model's parts, and their working points."""

from typing import NamedTuple

import numpy as np

from bayes_contour.arrays import Flags, Floats
from bayes_contour.contour.fit.specimens.frames import Found, log_sizes
from bayes_contour.contour.fit.stages import Tracing
from bayes_contour.contour.geometry.domain import OPEN, Domain
from bayes_contour.contour.joint.curves import Curve
from bayes_contour.contour.joint.placing import FrameTemplate, Matched, Timed
from bayes_contour.contour.model.observed import Observed, WorkingPoints
from bayes_contour.contour.record import AnyTemplate
from bayes_contour.contour.search.detail import detailed_share
from bayes_contour.contour.search.features import SearchSettings
from bayes_contour.contour.search.landmarks import Marks
from bayes_contour.contour.search.working import LONGEST_GAP


class Slot(NamedTuple):
    """Where one of the model's parts comes from."""

    frame: int
    number: int  # among the frame's curves
    search: SearchSettings | None  # None for the frame's free landmarks
    marks: Marks | None  # with their reference times
    detailed: float = 1.0  # the share of it on which all the detail is matched


class SearchedSpecimens(NamedTuple):
    views: list[Found]
    slots: list[Slot]
    sizes: Floats  # (N,): each specimen's, in the input's units
    view_sizes: Floats  # (N, views), estimated for a view that is missing

    def timed(self, slot: Slot) -> list[Timed | None]:
        return [one and one.parts[slot.number] for one in self.views[slot.frame]]


class _Thinned(NamedTuple):
    """One curve's working points. A closed part's start at time zero."""

    points: Floats
    times: Floats
    arcs: Floats  # from the input's first point, and in its direction
    pinned: Flags


def slots_of(templates: tuple[AnyTemplate, ...]) -> list[Slot]:
    slots = []
    for frame, template in enumerate(templates):
        if isinstance(template, FrameTemplate):
            slots += [
                Slot(frame, k, curve.search, curve.marks, detailed_share(curve.detail))
                for k, curve in enumerate(template.curves)
            ]
            slots += [Slot(frame, 0, None, None)] * bool(len(template.arrangement.layout.free))
        else:
            slots.append(
                Slot(
                    frame,
                    0,
                    template.search,
                    template.marks._replace(times=template.mark_times),
                    detailed_share(template.detail),
                )
            )
    return slots


def _rescaled(one: Matched, scale: float) -> Matched:
    centre = np.zeros(len(one.traced.centre))
    parts = [part and part._replace(curve=part.curve.rescaled(centre, centre + scale)) for part in one.parts]
    return one._replace(traced=one.traced.rescaled(centre, scale), parts=parts)


def gather_views(
    views: list[Found], templates: tuple[AnyTemplate, ...], usual: Floats, same_unit: bool
) -> SearchedSpecimens:
    """A specimen's size is the geometric mean of its views'. If they share a unit, each is in units of that size."""
    known = log_sizes(views)
    sizes = np.exp(np.nanmean(known - usual, axis=1))
    view_sizes = np.where(np.isnan(known), np.outer(sizes, np.exp(usual)), np.exp(known))
    if same_unit:
        views = [
            [one and _rescaled(one, one.traced.size / size) for one, size in zip(view, sizes, strict=True)]
            for view in views
        ]
        view_sizes = np.repeat(sizes[:, None], len(views), axis=1)
    return SearchedSpecimens(views, slots_of(templates), sizes, view_sizes)


def resized(views: list[Found], factors: Floats) -> list[Found]:
    """With each one's size multiplied by its (N, views) factor."""
    pairs = zip(views, factors.T, strict=True)
    return [[one and _rescaled(one, 1 / factor) for one, factor in zip(view, own, strict=True)] for view, own in pairs]


def input_arc(curve: Curve, arc: Floats) -> Floats:
    """Arc lengths, measured instead from the input's first point and in its direction."""
    start = curve.arc[curve.place[0]]
    return start - arc if curve.backwards else arc - start


def _thinned(curve: Curve, most: int) -> tuple[Floats, Floats]:
    """Input points, never averaged, so that they keep their noise; and their arc lengths. Long edges are filled in."""
    domain = curve.domain
    points = curve.points
    arc = curve.arc
    if len(points) > most:
        nearest = domain.retime(arc[0] + domain.even(most), arc, domain.even(len(arc)))
        keep = np.unique(np.rint(nearest * (len(arc) - (not curve.ring))).astype(int) % len(arc))
        points = points[keep]
        arc = arc[keep]
    gaps = np.diff(arc, append=arc[0] + 1 if curve.ring else arc[-1])
    if gaps.max() <= LONGEST_GAP:
        return points, arc
    pieces = np.where(gaps > LONGEST_GAP, np.ceil(gaps * 3 / LONGEST_GAP - 1e-6), 1).astype(int)
    filled = arc[0] + np.concatenate([[0.0], np.repeat(gaps / pieces, pieces).cumsum()[:-1]])
    return domain.interpolate(filled, arc, points), filled


def _seen(one: Timed, search: SearchSettings) -> _Thinned:
    curve = one.curve
    extent = 1 if curve.ring else np.ptp(one.times)
    points, arc = _thinned(curve, max(round(search.working_points * extent), 16))
    kept = curve.domain.interpolate(arc, curve.arc, curve.sound[:, None].astype(float))[:, 0] > 0.99
    points = points[kept]
    arc = arc[kept]
    pinned = np.zeros(len(arc), bool)
    if len(marks := curve.marks[np.isfinite(curve.marks)]):
        pinned[abs(curve.domain.shortest(arc - marks[:, None])).argmin(axis=1)] = True

    times = curve.domain.retime(arc, curve.arc, one.times)
    first = (times % 1).argmin() if search.closed else 0
    turns, order = np.divmod(np.arange(len(arc)) + first, len(arc))
    times = times[order] + turns - search.closed * np.floor(times[first])
    return _Thinned(points[order], times, input_arc(curve, arc[order] + turns / extent), pinned[order])


def _free_landmarks(view: Found, count: int, n_axes: int) -> WorkingPoints:
    values = [one.traced.free if one else np.full((count, n_axes), np.nan) for one in view]
    known = [np.isfinite(own[:, 0]) for own in values]
    points = [own[flags] for own, flags in zip(values, known, strict=True)]
    return WorkingPoints.of(points, [OPEN.even(count)[flags] for flags in known])


def observe(
    searched: SearchedSpecimens, templates: tuple[AnyTemplate, ...], n_axes: int
) -> tuple[Observed, list[Floats]]:
    """The working points, and each part's (N, J) arc lengths at them."""
    nothing = _Thinned(np.empty((0, n_axes)), np.empty(0), np.empty(0), np.empty(0, bool))
    parts = []
    arcs = []
    for slot in searched.slots:
        template = templates[slot.frame]
        if slot.search:
            seen = [_seen(one, slot.search) if one else nothing for one in searched.timed(slot)]
            working = WorkingPoints.of([one.points for one in seen], [one.times for one in seen])
            working.pinned[working.mask] = np.concatenate([one.pinned for one in seen])
            arcs.append(np.zeros(working.times.shape))
            arcs[-1][working.mask] = np.concatenate([one.arcs for one in seen])
        else:
            assert isinstance(template, FrameTemplate)
            working = _free_landmarks(searched.views[slot.frame], len(template.arrangement.layout.free), n_axes)
            arcs.append(working.times.copy())
        parts.append(working)
    return Observed.of(*parts), arcs


def tracings(searched: SearchedSpecimens) -> list[Tracing]:
    found = []
    for slot in searched.slots:
        if slot.search is None:
            count = next(len(one.traced.free) for one in searched.views[slot.frame] if one)
            found.append(Tracing(OPEN, 0.0, np.zeros(len(searched.sizes)), slot.frame, count, detailed=1.0))
            continue
        timed = searched.timed(slot)
        blur = float(np.median([one.curve.blur for one in timed if one]))
        noise = np.array([one.curve.noise if one else 0.0 for one in timed])
        count = np.median([len(one.curve.points) for one in timed if one])
        coarse = bool(len(searched.slots) > 1 and count * LONGEST_GAP < 1)
        found.append(
            Tracing(Domain(slot.search.closed), blur, noise, slot.frame, coarse=coarse, detailed=slot.detailed)
        )
    return found
