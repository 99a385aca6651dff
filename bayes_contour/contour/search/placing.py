"""Placing outlines against a template: each one's start, direction and side, and then its rough warp.

The result is the fixed times t of equation 3, which the model's smooth warps then refine.
"""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from bayes_contour.arrays import Flags, Floats, Indices, Points
from bayes_contour.contour.geometry.domain import DRAWN_POINTS
from bayes_contour.contour.planar import along, as_complex, as_xy, even
from bayes_contour.contour.search import landmarks, tracing
from bayes_contour.contour.search.corners import FEWEST_POINTS, sharpened, signed_bends
from bayes_contour.contour.search.detail import FINEST, Pyramid, level_shares
from bayes_contour.contour.search.features import Features, Match, features, final_places, refine, rigid, times_at
from bayes_contour.contour.search.orienting.deciding import Posteriors, Verdict, as_stated, decide
from bayes_contour.contour.search.sliding import slid
from bayes_contour.contour.search.template import Template, learn_coarse, learn_fine
from bayes_contour.contour.search.tracing import Trace


class Remains(NamedTuple):
    ring: bool
    seen: Flags  # which of the trace's points lie on the whole outline's margin
    whole: Floats  # (points, 2): the most probable whole, at even times
    poor: bool  # whether what remains is unlike the study's outlines


@dataclass(frozen=True)
class Placed:
    """An outline that runs with the reference time, and the time of each of its distinct points."""

    trace: Trace
    times: Floats
    verdict: Verdict
    remains: Remains | None = None  # of a broken outline

    @property
    def points(self) -> Floats:
        """(points, 2), centred and at unit size."""
        return as_xy(self.trace.points)

    def in_input_frame(self, points: Floats) -> Floats:
        return as_xy(tracing.in_input_frame(self.trace, as_complex(points)))

    def ring(self, closed: bool) -> bool:
        """Whether the trace itself is closed, in a study that is `closed` or not."""
        return self.remains.ring if self.remains else closed


def _with_times(outline: Trace, best: Match, template: Template) -> tuple[Trace, Floats]:
    closed = template.closed
    search = template.search
    if not search.denoised:
        outline = tracing.as_raw_polygon(outline, closed)
    outline = tracing.reverse(outline) if best.reverse else outline
    outline = tracing.reflect(outline) if best.reflect != template.reflect else outline
    times = times_at(outline.arc, best.places, closed) if search.elastic else outline.arc - best.start * closed
    if len(template.marks.times):
        times = landmarks.pinned_times(times, outline.arc, outline.marks, template.marks.times, closed)
    return (tracing.reverse(outline), 1 - times[::-1]) if template.reverse else (outline, times)


def _fine_features(pyramid: Pyramid, matches: list[Match], template: Template) -> list[Features]:
    if not len(template.detail):
        return features(pyramid.outlines, template.search, fine=True)
    return pyramid.at(template.detail, matches)


def _settled(pyramid: Pyramid, fine: list[Features], matches: list[Match], template: Template) -> Floats:
    """The places of fine matches, without what is their own noise."""
    search = template.search
    if not len(template.detail):
        return final_places(matches, pyramid.outlines, search)
    places = pyramid.places(template.detail, matches)
    if template.detail.min() < FINEST - 1e-9:
        places = slid(
            places, pyramid.outlines, matches, template.fine[2] / search.position_weight, template.detail, search
        )
    values = np.array([own.oriented(one.reverse, one.reflect).values for own, one in zip(fine, matches, strict=True)])
    dense = [len(one.points) >= FEWEST_POINTS for one in pyramid.outlines]
    free = np.outer(dense, level_shares(template.detail)[FINEST])
    blurs = np.array([one.blur for one in pyramid.outlines])
    return sharpened(places, signed_bends(values, search), signed_bends(template.fine, search), free, blurs, search)


def fine_places(pyramid: Pyramid, matches: list[Match], template: Template) -> Floats:
    """From coarse matches, each outline's arc length at the fine template's nodes."""
    fine = _fine_features(pyramid, matches, template)
    return _settled(
        pyramid, fine, refine(template.fine, fine, matches, template.search, template.marks.times), template
    )


def place_all(
    outlines: list[Trace], template: Template, posteriors: Posteriors | None = None, stated: Floats | None = None
) -> list[Placed]:
    """Orient each outline and give its points their times.

    `posteriors` are for the outlines that the template was learnt from. It would be too sure of those.
    Hypotheses that are `stated`, as a runner-up is, are taken without a search.
    """
    search = template.search
    if template.in_mirror:
        images = [tracing.standard_in_mirror(one, search.closed) for one in outlines]
        found = place_all(images, replace(template, in_mirror=False), posteriors, stated)
        return [replace(one, trace=tracing.in_mirror(one.trace)) for one in found]
    if stated is None:
        decided = decide(outlines, template, posteriors or [None] * len(outlines))
    else:
        decided = as_stated(outlines, template, stated)
    winners = [best for best, _ in decided]
    if search.elastic:
        smooth = fine_places(Pyramid.of(outlines, search, template.detail), winners, template)
        winners = [best._replace(places=places) for best, places in zip(winners, smooth, strict=True)]
    return [
        Placed(*_with_times(outline, best, template), verdict)
        for outline, best, (_, verdict) in zip(outlines, winners, decided, strict=True)
    ]


def corresponded(placed: list[Placed], closed: bool) -> Points:
    """(N, points): each whole outline at even reference times."""
    return np.array([along(even(DRAWN_POINTS, closed), one.times, one.trace.smooth, closed) for one in placed])


class Rematching:
    """Whole outlines that are placed, matched again to templates that are learnt from some of them.

    Each keeps its start, direction and side, and begins at its (2, 2) rotation.
    """

    def __init__(self, placed: list[Placed], rotations: Floats, template: Template) -> None:
        self.placed = placed
        # The placed outlines run with the reference time, which may be against the search's.
        self._template = replace(template, detail=template.detail[::-1]) if template.reverse else template
        self._traces = [one.trace for one in placed]
        self._coarse = features(self._traces, template.search)
        self._pyramid = Pyramid.of(self._traces, template.search, template.detail)
        starts = [template.closed * (one.trace.arc - one.times).mean() for one in placed]
        self._guesses = [rigid(False, False, *pair) for pair in zip(starts, as_complex(rotations[..., 0]), strict=True)]

    def arcs(self, chosen: Indices) -> Floats:
        """Every outline's arc length at the nodes of the template that the `chosen` ones teach."""
        search = self._template.search
        coarse = learn_coarse([self._coarse[n] for n in chosen], [self._guesses[n] for n in chosen], 0, search)
        pyramid = self._pyramid.take(chosen)
        values = _fine_features(pyramid, coarse.matches, self._template)
        fine = learn_fine(values, coarse.matches, search)
        template = replace(self._template, fine=fine.template)
        places = _settled(pyramid, values, fine.matches, template)
        found = times_at(np.array([self._traces[n].marks for n in chosen]), places, search.closed)
        marks = landmarks.learn_marks(self._template.marks.names, found, search.closed)
        matches = refine(coarse.template, self._coarse, self._guesses, search, marks.times)
        return fine_places(self._pyramid, matches, replace(template, marks=marks))

    def curves(self, arcs: Floats, times: Floats) -> Floats:
        """(N, times, 2): the smoothed outlines at reference times, under those `arcs`."""
        at = along(times, even(arcs.shape[1], False), arcs, False)
        pairs = zip(at, self._traces, strict=True)
        return as_xy(np.array([along(own, one.arc, one.smooth, self._template.closed) for own, one in pairs]))
