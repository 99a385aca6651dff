"""Searching each view of the input. A lone planar outline has the planar search, and anything more the joint one."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from bayes_contour.arrays import Floats, Indices
from bayes_contour.contour.fit.specimens import chips
from bayes_contour.contour.fit.specimens.chips import ChipFinders
from bayes_contour.contour.geometry.domain import Domain
from bayes_contour.contour.joint import placing
from bayes_contour.contour.joint.curves import Curve, seems_closed
from bayes_contour.contour.joint.placing import FEWEST_WHOLE, FrameTemplate, Matched, Timed
from bayes_contour.contour.joint.traced import Frame, TracedFrame, trace_frame
from bayes_contour.contour.planar import as_xy
from bayes_contour.contour.record import AnyTemplate
from bayes_contour.contour.search import given, study
from bayes_contour.contour.search.features import SearchSettings
from bayes_contour.contour.search.placing import Placed, place_all
from bayes_contour.errors import InputError
from bayes_contour.io.names import some
from bayes_contour.io.outlines import Outlines
from bayes_contour.io.specimens import Specimens

type Found = list[Matched | None]  # one view of each specimen


class View(NamedTuple):
    frame: Frame
    having: Indices  # the specimens that have any of it


def views_of(specimens: Specimens) -> list[View]:
    found = []
    for view in specimens.views:
        parts = {name: specimens.parts[name] for name in specimens.parts_of(view)}
        having = np.flatnonzero(np.any([specimens.present(name) for name in parts], axis=0))
        free = specimens.points[view].values if view in specimens.points else np.empty((len(specimens), 0, 0))
        free = free[having].reshape(len(having), free.shape[1], specimens.n_axes)
        found.append(View(Frame([specimens.names[n] for n in having], parts, free, {}), having))
    return found


def is_planar_outline(frame: Frame) -> bool:
    return len(frame.parts) == 1 and frame.free.shape[1:] == (0, 2)


def _is_closed(part: str, outlines: Outlines, closed: bool | str) -> bool:
    whole = outlines[~outlines.partial]
    if closed == "auto" and outlines.closed is not None and len(whole):
        closed = outlines.closed
    elif closed == "auto":
        closed = bool(len(whole) and np.mean([seems_closed(xy) for xy in whole[:: 1 + len(whole) // 1000]]) >= 0.5)
    if len(whole) < FEWEST_WHOLE and (closed or len(whole)):
        raise InputError(
            f"Fragments of '{part}' are placed against at least {FEWEST_WHOLE} whole ones, not {len(whole)}."
        )
    return bool(closed)


def check_study(specimens: Specimens) -> None:
    if len({one.n_axes for one in specimens.parts.values()}) > 1:
        flat = [name for name, one in specimens.parts.items() if one.n_axes == 2]
        raise InputError(f"One model is in the plane or in space, but only these views are 2D: {some(flat, 10)}.")
    for part, outlines in specimens.parts.items():
        if len(outlines) < FEWEST_WHOLE:
            raise InputError(
                f"Only {len(outlines)} of {len(specimens)} specimens have the part '{part}' "
                f"({some(outlines.names, 3)}), and a part needs at least {FEWEST_WHOLE}. Is it misspelt?"
            )
    for own in specimens.points.values():
        counts = np.isfinite(own.values[..., 0]).sum(axis=0)
        if rare := [name for name, count in zip(own.names, counts, strict=True) if count < FEWEST_WHOLE]:
            raise InputError(f"Fewer than {FEWEST_WHOLE} specimens have these landmarks on no curve: {some(rare, 10)}.")


def as_laid(one: Placed, closed: bool, partial: bool) -> Matched:
    """A planar outline, as the joint search would hand it over."""
    trace = one.trace
    curve = Curve(
        points=as_xy(trace.points),
        smooth=as_xy(trace.smooth),
        smooth_arc=trace.smooth_arc,
        arc=trace.arc,
        place=trace.place,
        ring=one.ring(closed),
        noise=trace.noise,
        blur=trace.blur,
        marks=trace.marks,
        sound=one.remains.seen if one.remains else np.ones(len(one.times), bool),
        backwards=trace.backwards,
    )
    factors = np.array([1, -1 if trace.mirrored else 1]) / trace.size
    traced = TracedFrame([curve], np.array([partial]), np.empty((0, 2)), as_xy(np.array(trace.centre)), factors)
    verdict = one.verdict
    timed = Timed(curve, one.times, verdict.runner_up)
    return Matched(traced, [timed], verdict.confidence, verdict.maybe_mirrored, verdict.unusual)


def _planar(view: View, placed: list[Placed], closed: bool, count: int) -> Found:
    (outlines,) = view.frame.parts.values()
    return _spread(
        view, [as_laid(one, closed, flag) for one, flag in zip(placed, outlines.partial, strict=True)], count
    )


def _spread(view: View, laid: list[Matched], count: int) -> Found:
    found: Found = [None] * count
    for n, one in zip(view.having, laid, strict=True):
        found[n] = one
    return found


def _check_order(frame: Frame, laid: list[Matched], template: FrameTemplate) -> None:
    for k, (part, curve) in enumerate(zip(frame.parts, template.curves, strict=True)):
        each = ((name, one.parts[k]) for name, one in zip(frame.names, laid, strict=True))
        marked = [
            given.MarkedCurve(f"{name} ({part})", own.curve.marks, own.times, own.curve.ring)
            for name, own in each
            if own
        ]
        given.check_marks(marked, curve.marks, curve.search.closed)


def _finders(frame: Frame, searches: list[SearchSettings], chipped: bool) -> ChipFinders:
    each = zip(frame.parts.items(), searches, strict=True)
    return {part: found for (part, own), search in each if (found := chips.learn_finder(own, search, chipped))}


def chip_finders(known: Specimens, templates: tuple[AnyTemplate, ...], chipped: bool) -> ChipFinders:
    """For the parts of the frames that have the joint search."""
    found: ChipFinders = {}
    for view, template in zip(views_of(known), templates, strict=True):
        if isinstance(template, FrameTemplate):
            found |= _finders(view.frame, [curve.search for curve in template.curves], chipped)
    return found


def search_view(view: View, count: int, closed: bool | str, rules: study.Rules) -> tuple[AnyTemplate, Found]:
    """`rules.search` holds for every part, but for whether it is closed."""
    frame = view.frame
    searches = [rules.search._replace(closed=_is_closed(*pair, closed)) for pair in frame.parts.items()]
    if is_planar_outline(frame):
        (outlines,) = frame.parts.values()
        searched = study.search_study(outlines, rules._replace(search=searches[0]))
        return searched.template, _planar(view, searched.placed, searches[0].closed, count)
    if rules.damaged:
        frame = chips.mend(frame, _finders(frame, searches, chipped=True))
    traced = trace_frame(frame, [Domain(search.closed) for search in searches], rules.search.denoised)
    names = [outlines.landmark_names for outlines in frame.parts.values()]
    template, laid = placing.search_frame(traced, searches, names, rules.search.mirror, rules.wanted, rules.seed)
    _check_order(frame, laid, template)
    return template, _spread(view, laid, count)


def place_view(
    view: View, count: int, template: AnyTemplate, finders: ChipFinders | None, stated: Floats | None = None
) -> Found:
    """Against a finished template. With `finders`, whole curves are searched for chips.

    Whole specimens may be `stated` a hypothesis, as the (N, parts, 3) runners-up of their curves.
    """
    if not len(view.having):
        return [None] * count
    if isinstance(template, FrameTemplate):
        searches = [curve.search for curve in template.curves]
        frame = chips.mend(view.frame, finders or {})
        traced = trace_frame(frame, [Domain(search.closed) for search in searches], searches[0].denoised)
        laid = placing.place(traced, template, stated)
        _check_order(frame, laid, template)
        return _spread(view, laid, count)
    (outlines,) = view.frame.parts.values()
    traces = given.traces(outlines, template.closed)
    if stated is None:
        placed = study.place_new(traces, outlines.partial, ~outlines.partial & (finders is not None), template, None, 1)
    else:
        placed = place_all(traces, template, stated=stated[:, 0])
    given.check_order(placed, template, outlines.names)
    return _planar(view, placed, template.closed, count)


def log_sizes(views: list[Found]) -> Floats:
    """(N, views), with NaN for a view that is missing."""
    return np.log([[one.traced.size if one else np.nan for one in view] for view in views]).T


def usual_view_sizes(views: list[Found]) -> Floats:
    """Each view's log size, less the specimen's mean log size."""
    sizes = log_sizes(views)
    usual = np.zeros(len(views))
    for _ in range(20):
        usual = np.nanmean(sizes - np.nanmean(sizes - usual, axis=1, keepdims=True), axis=0)
    return usual - usual.mean()


def conformed(new: Specimens, known: Specimens) -> Specimens:
    """New specimens with the parts, views and landmarks of those that a model was fitted to, in the same order."""
    if len(known.parts) == len(new.parts) == 1:
        new = new.renamed(next(iter(known.parts)))
    if unknown := [name for name in new.parts if name not in known.parts]:
        raise InputError(
            f"The model has no part called {some(unknown, 10)}. Its parts are {some(list(known.parts), 20)}."
        )
    if odd := [name for name, one in new.parts.items() if one.n_axes != known.n_axes]:
        raise InputError(f"The model is of curves in {known.n_axes}D, and these are not: {some(odd, 10)}.")
    frames = {(new.view_of[name], known.view_of[name]) for name in new.parts}
    if len(frames) > len({view for _, view in frames}):
        raise InputError("These parts are given as separate views, but the model has them in one frame.")
    found = new[:]
    found.view_of = known.view_of
    found.same_unit = known.same_unit
    found.parts = {
        name: given.with_known_landmarks(new.parts.get(name, one[:0]), one.landmark_names)
        for name, one in known.parts.items()
    }
    found.points = {}
    for view, usual in known.points.items():
        values = np.full((len(new), *usual.values.shape[1:]), np.nan)
        for own in (new.points[theirs] for theirs, ours in frames if ours == view and theirs in new.points):
            places = pd.Index(own.names).get_indexer(usual.names)
            values[:, places >= 0] = own.values[:, places[places >= 0]]
        found.points[view] = usual._replace(values=values)
    return found
