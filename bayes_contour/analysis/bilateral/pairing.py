"""A specimen's two sides, paired with each other and not only through the template.

A symmetric specimen can match a symmetric template best askew, as when one corner of a blunt tip takes the template's
point. Each of its tracings may do the same, and so seem to share an asymmetry. Equal lengths from its own axis pair
such a specimen exactly, while the template does better where lobes differ between the sides.
"""

from typing import Any, NamedTuple

import numpy as np

from bayes_contour.analysis.bilateral.mirrors import halves
from bayes_contour.arrays import Floats, Indices
from bayes_contour.contour.design.layout import Layout, laid_on
from bayes_contour.contour.geometry.domain import Domain
from bayes_contour.contour.geometry.polygon import arc_fractions

FURTHEST_SHIFT = 0.1  # of a closed curve's length, well short of the 0.25 that leads to a square's next axis


class Stationed(NamedTuple):
    """A curve as it was given, in the template's direction."""

    domain: Domain
    points: Floats
    arcs: Floats
    stations: Floats  # the arc at which the template puts each corresponded point

    def at(self, arcs: Floats) -> Floats:
        return self.domain.interpolate(arcs, self.arcs, self.points)


def least_asymmetric(options: Floats, layout: Layout, mates: Indices) -> Floats:
    """Each specimen from whichever of (pairings, N, points, D) leaves it the least asymmetry."""
    symmetric, asymmetric = halves(np.concatenate(options), layout, mates)
    left = np.square(layout.change_of_shape(symmetric.mean(axis=0), asymmetric)).sum(axis=2) @ layout.weights
    return options[left.reshape(len(options), -1).argmin(axis=0), np.arange(options.shape[1])]


def by_length(model: Any, specimen: int, times: Floats, mates: Indices) -> Floats:
    """A specimen's (points, D) in its own frame, at the model's `times` but with mates slid to like lengths."""
    parts = list(model.parts_.values())
    owners = Layout.of(parts).owners
    found = np.empty_like(model.alignment_.points[specimen])
    for part in parts:
        others = mates[part.rows]
        mate = parts[owners[others[0]]]
        if not part.is_curve:
            found[part.rows] = part.alignment_.landmarks[specimen]
        elif mate.rows.start >= part.rows.start:
            own = _stationed(part, specimen, times[part.rows])
            other = _stationed(mate, specimen, times[others])
            way = np.median(np.diff(others))
            if mate is part and way > 0:  # it lies in the plane, and each point is its own mate
                found[part.rows] = own.at(own.stations)
            else:
                found[part.rows], found[others] = _met_halfway(own, other, way)
    return found


def _stationed(part: Any, specimen: int, at: Floats) -> Stationed:
    domain = Domain(part.closed_)
    order = slice(None, None, -1 if part.alignment_.reversed[specimen] else 1)
    points = part.outlines_[specimen][order]
    times = part.alignment_.times[specimen][order]
    arcs = arc_fractions(points, domain)
    return Stationed(
        domain, points, arcs, domain.retime(at, np.unwrap(times, period=1) if domain.closed else times, arcs)
    )


def _met_halfway(own: Stationed, other: Stationed, way: float) -> tuple[Floats, Floats]:
    """The other's stations run the same `way` (1) or the opposite (-1). Closed curves also slide as a whole."""
    gaps = own.stations - way * other.stations
    gaps = own.domain.shortest(gaps - gaps[0])

    def slid(shifts: Floats) -> tuple[Floats, Floats]:
        half = (gaps + shifts[:, None]) / 2
        return own.at(own.stations - half), other.at(other.stations + way * half)

    best = np.zeros(1)
    if own.domain.closed:
        best -= gaps.mean()
        for reach in FURTHEST_SHIFT, FURTHEST_SHIFT / 10, FURTHEST_SHIFT / 100:
            shifts = best + np.linspace(-reach, reach, 21)
            curves, images = slid(shifts)
            images[..., 0] *= -1
            misses = np.square(laid_on(images, curves, np.ones(len(gaps))) - curves).sum(axis=(1, 2))
            best = shifts[[misses.argmin()]]
    curves, images = slid(best)
    return curves[0], images[0]
