"""A frame's template, learnt from a study, and specimens placed against it: the fixed times t of equation 3."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from bayes_contour.arrays import Floats, Indices, batches
from bayes_contour.contour.geometry import polygon
from bayes_contour.contour.geometry.domain import OPEN, Domain
from bayes_contour.contour.joint import elastic, levels
from bayes_contour.contour.joint.curves import Curve
from bayes_contour.contour.joint.elastic import DENSE, Dense, Matches
from bayes_contour.contour.joint.layout import Arranged, Arrangement, arrange, learn_arrangement
from bayes_contour.contour.joint.levels import Levels
from bayes_contour.contour.joint.poses import MIDDLES, FrameMean, Hypotheses, lay_out
from bayes_contour.contour.joint.traced import TracedFrame
from bayes_contour.contour.joint.weighing import has_whole_curve
from bayes_contour.contour.search import landmarks
from bayes_contour.contour.search.corners import sharpened
from bayes_contour.contour.search.detail import FINEST, level_shares
from bayes_contour.contour.search.features import SearchSettings, times_at
from bayes_contour.contour.search.landmarks import NO_MARKS, Marks
from bayes_contour.contour.search.template import RAGGED, TEMPLATE_OUTLINES

FEWEST_WHOLE = 3


class CurveTemplate(NamedTuple):
    search: SearchSettings
    coarse: Floats  # (segments, 3, D)
    fine: Floats  # with no segments unless the search is elastic
    detail: Floats
    marks: Marks = NO_MARKS


@dataclass(frozen=True)
class FrameTemplate:
    arrangement: Arrangement
    curves: list[CurveTemplate]

    @property
    def used(self) -> tuple[bool, bool]:
        """Whether the way that specimens lie, and where they start, count as evidence."""
        judge = self.arrangement.judge
        return judge.lying.share > 0, judge.starting.share > 0


class Timed(NamedTuple):
    """One part of one specimen, running with the reference time."""

    curve: Curve
    times: Floats  # of each of its points
    runner_up: tuple[float, bool, bool]  # the next best hypothesis: see `Alignment`


class Matched(NamedTuple):
    """One specimen in one frame, centred and at unit size as a whole, if it is broken too."""

    traced: TracedFrame
    parts: list[Timed | None]
    confidence: float
    maybe_mirrored: bool
    unusual: bool


def _dense(specimens: list[TracedFrame], best: Hypotheses, layout: FrameMean, number: int) -> Dense:
    domain = layout.domains[number]
    times = domain.even(DENSE)
    laid = lay_out(specimens, best, layout, number, times)
    points = laid.points[:, 0]
    seen = laid.seen[:, 0]
    mean = domain.interpolate(times, MIDDLES, layout.means[number])
    for n in np.flatnonzero(~seen.all(axis=1)):  # the mean is moved to meet a fragment's ends
        points[n] = mean + domain.interpolate(times, times[seen[n]], (points[n] - mean)[seen[n]])
    blurs = [curve.blur for one in specimens if (curve := one.curves[number])]
    return Dense.of(points, seen, blurs, mean, layout.is_one_curve)


def _having(specimens: list[TracedFrame], number: int) -> Indices:
    return np.flatnonzero([bool(one.curves[number]) for one in specimens])


def learn_curve(dense: Dense, search: SearchSettings, detail: Floats | None = None) -> CurveTemplate:
    """Starting from the most central specimen, which has the sharp features that a mean by arc length would blur."""
    count, _, n_axes = dense.points.shape
    values = elastic.features(dense, search, search.coarse, 0, search.coarse_bend)
    apart = ((values - values.mean(axis=0)) ** 2).mean(axis=(1, 2, 3)) - 10 * dense.seen.mean(axis=(1, 2))
    coarse, matches = elastic.improve(values[apart.argmin()], values, Matches.rigid(count, n_axes), dense, search, 4)
    if not search.elastic:
        return CurveTemplate(search, coarse, coarse[:0], np.empty(0))
    if np.median(matches.costs) > RAGGED:
        search = search._replace(fine_bend=search.coarse_bend)
    detail = levels.learn_detail(dense, matches, search) if detail is None else detail
    values = Levels.of(dense, search).at(detail, matches)
    mean = elastic.mean_features(values, _on_nodes(matches, search.fine), dense.seen, search.closed)
    return CurveTemplate(search, coarse, elastic.improve(mean, values, matches, dense, search, 2).template, detail)


def _on_nodes(matches: Matches, count: int) -> Matches:
    known = OPEN.even(matches.places.shape[1])
    return matches._replace(places=OPEN.interpolate(OPEN.even(count + 1), known, matches.places[..., None])[..., 0])


def match_curve(dense: Dense, template: CurveTemplate) -> Floats:
    """(N, nodes): each specimen's window time at the template's nodes."""
    search = template.search
    values = elastic.features(dense, search, search.coarse, 0, search.coarse_bend)
    matches = Matches.rigid(len(values), values.shape[3])
    for _ in range(1 + dense.turns):  # the first settles the rotation
        matches = elastic.refine(template.coarse, values, matches, dense, search)
    if not search.elastic:
        return search.closed * (matches.places.mean(axis=1, keepdims=True) - 0.5) + OPEN.even(3)
    every = Levels.of(dense, search)
    values = every.at(template.detail, matches)
    matches = elastic.refine(template.fine, values, matches, dense, search)
    own, usual = (polygon.lengths(each[..., 1, :]) for each in (values, template.fine))  # a bend in space has no sign
    free = level_shares(template.detail)[FINEST]
    places = sharpened(every.places(template.detail, matches), own, usual, free, dense.blurs, search)
    mean = template.fine[:, 2] / search.position_weight
    return levels.slid(places, dense, mean, template.detail, search)


def _as_whole(one: TracedFrame, best: Hypotheses, n: int) -> TracedFrame:
    """Of its own side, and if it lacks anything, at the centre and size that its whole would have."""
    turn = best.turn[n, 0]
    mirror = bool(np.linalg.det(turn) < 0)
    if all(one.curves) and not one.partial.any() and np.isfinite(one.free).all():
        return one.rescaled(np.zeros(len(turn)), 1.0, mirror)
    scale = best.scale[n, 0]
    return one.rescaled(-best.move[n, 0] @ turn / scale, scale, mirror)


def _timed(one: TracedFrame, arranged: Arranged, n: int, number: int, places: Floats, template: CurveTemplate) -> Timed:
    closed = template.search.closed
    curve = one.curves[number]
    assert curve
    first = arranged.best.first[n, 0, number]
    span = arranged.best.span[n, 0, number]
    curve = curve.reversed() if span < 0 else curve
    times = times_at(min(first, first + span) + abs(span) * curve.arc, places, closed)
    if len(template.marks.times) and not one.partial[number]:
        times = landmarks.pinned_times(times, curve.arc, curve.marks, template.marks.times, closed)
    rival = arranged.rival
    zero = -rival.first[n, 0, number] / rival.span[n, 0, number]
    runner_up = float(Domain(closed).wrap(np.array(zero))), bool(rival.span[n, 0, number] < 0), one.mirrored
    return Timed(curve, times, runner_up)


def _lay(specimens: list[TracedFrame], arranged: Arranged, template: FrameTemplate) -> list[Matched]:
    wholes = [_as_whole(one, arranged.best, n) for n, one in enumerate(specimens)]
    parts: list[list[Timed | None]] = [[None] * len(template.curves) for _ in specimens]
    for k, curve in enumerate(template.curves):
        if len(having := _having(specimens, k)):
            dense = _dense([specimens[n] for n in having], arranged.best.take(having), template.arrangement.layout, k)
            for n, places in zip(having, match_curve(dense, curve), strict=True):
                parts[n][k] = _timed(wholes[n], arranged, n, k, places, curve)
    verdicts = arranged.confidence.tolist(), arranged.maybe_mirrored.tolist(), arranged.unusual.tolist()
    return list(map(Matched, wholes, parts, *verdicts))


def place(specimens: list[TracedFrame], template: FrameTemplate, stated: Floats | None = None) -> list[Matched]:
    """Hypotheses that are `stated`, as each part's runner-up is, are taken without weighing."""
    laid = []
    for batch in batches(len(specimens), TEMPLATE_OUTLINES):
        arranged = arrange(specimens[batch], template.arrangement, None if stated is None else stated[batch])
        laid += _lay(specimens[batch], arranged, template)
    return laid


def _teachers(specimens: list[TracedFrame], seed: int) -> Indices:
    """Those with a whole curve, if there are enough; chosen by their shapes and not by their order.

    Those with landmarks, or with a part that few have, come first.
    """
    whole = has_whole_curve(specimens)
    pool = np.flatnonzero(whole if whole.sum() >= FEWEST_WHOLE else np.ones(len(whole), bool))
    lengths = [sum(polygon.extent(own.smooth, own.domain).length for own in specimens[n].curves if own) for n in pool]
    ranked = pool[np.argsort(lengths, kind="stable")]
    curves = [specimens[n].curves for n in ranked]
    known = np.array([[(bool(own), bool(own and np.isfinite(own.marks).any())) for own in one] for one in curves])
    known = np.hstack([known.reshape(len(ranked), -1), np.isfinite([specimens[n].free[:, 0] for n in ranked])])
    rarity = (known / np.maximum(known.sum(axis=0), 1)).sum(axis=1)
    drawn = np.random.default_rng(seed).permutation(len(ranked))
    return ranked[np.sort(drawn[np.argsort(-rarity[drawn], kind="stable")][:TEMPLATE_OUTLINES])]


def search_frame(
    specimens: list[TracedFrame],
    searches: list[SearchSettings],
    mark_names: list[list[str]],
    mirror: bool | str,
    wanted: tuple[bool | str, bool | str],
    seed: int,
) -> tuple[FrameTemplate, list[Matched]]:
    """Learn a template, with each part's settings and landmarks' names, and place every specimen."""
    chosen = _teachers(specimens, seed)
    teachers = [specimens[n] for n in chosen]
    domains = [Domain(search.closed) for search in searches]
    arrangement, arranged = learn_arrangement(teachers, domains, mirror, wanted)
    curves = []
    for k, search in enumerate(searches):
        having = _having(teachers, k)
        dense = _dense([teachers[n] for n in having], arranged.best.take(having), arrangement.layout, k)
        curves.append(learn_curve(dense, search))
    template = FrameTemplate(arrangement, curves)
    laid = _lay(teachers, arranged, template)
    if any(mark_names):
        for k, names in enumerate(mark_names):
            own = [part for one in laid if (part := one.parts[k])]
            found = np.array([part.curve.domain.retime(part.curve.marks, part.curve.arc, part.times) for part in own])
            curves[k] = curves[k]._replace(marks=landmarks.learn_marks(names, found, domains[k].closed))
        laid = _lay(teachers, arranged, template)
    rest = np.setdiff1d(np.arange(len(specimens)), chosen)
    laid += place([specimens[n] for n in rest], template)
    return template, [laid[n] for n in np.r_[chosen, rest].argsort()]
