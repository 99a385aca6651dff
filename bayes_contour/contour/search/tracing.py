"""From the points as they were traced to a curve with arc lengths, a size and a standard start.

Points are complex numbers. Nothing here depends on where a trace starts, which way it runs or its pose, so
neither does anything that follows.
"""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from scipy import fft

from bayes_contour.arrays import Floats, Indices, Points, batches
from bayes_contour.contour.planar import (
    along,
    arc_fractions,
    as_complex,
    as_cycle,
    blur,
    blur_gain,
    carry,
    centre_and_size,
    even,
    phase,
    signed_area,
)
from bayes_contour.contour.search.retracing import distinct

FEWEST_TO_SMOOTH = 32  # fewer points are the corners of a polygon, not a noisy curve
TANGENT_NOISE = 0.1  # radians of noise left in the tangents of the smoothed copy
TOGETHER = 10_000  # points that are traced at once, which stay in the processor's cache


@dataclass(frozen=True)
class Trace:
    """One outline, centred, at unit size, anticlockwise and (if closed) starting at its farthest point."""

    points: Points  # the input's, without repeats or retraced stretches
    smooth: Points  # the same without their noise
    smooth_arc: Floats  # fraction of the length of `smooth` at each of its points
    arc: Floats  # the same for `points`, with the noise along the curve taken out
    place: Indices  # for each input point, its place in `points`
    noise: float  # sd of the independent noise in a coordinate
    blur: float  # sd of the smoothing, as a fraction of the length
    backwards: bool  # whether the input runs the other way
    centre: complex
    size: float  # RMS distance from the centroid along the outline, in input units
    marks: Floats  # the arc length at each landmark, or NaN
    mirrored: bool = False


def looks_closed(xy: Floats) -> bool:
    """Whether the way back from the last point to the first is a step like the others."""
    points = as_complex(xy)
    steps = abs(np.diff(points))
    steps = steps[steps > 0]
    gap = abs(points[-1] - points[0])
    if len(steps) < 8:  # corners: any side may be the longest, but an open arc hardly turns back
        return bool(gap <= 0.75 * steps.sum())
    return bool(gap <= max(1.5 * steps.max(), 3 * np.median(steps), 0.02 * _coarse_length(points)))


def _coarse_length(points: Points) -> float:
    return float(abs(np.diff(points[:: max(1, len(points) // 64)])).sum())


def _noise_sds(points: Points, closed: bool) -> Floats:
    """Independent noise in a coordinate of each of (outlines, points), from fourth differences.

    Noise shows both across and along the curve. Fine teeth show only across it and uneven spacing only along
    it, so the smaller of the two is taken.
    """
    if points.shape[1] < FEWEST_TO_SMOOTH:
        return np.zeros(len(points))
    ring = np.hstack([points[:, -2:], points, points[:, :2]]) if closed else points
    rough = np.diff(ring, 4) * phase(ring[:, 4:] - ring[:, :-4]).conj()
    return np.median(abs(np.array([rough.real, rough.imag])), axis=2).min(axis=0) / (0.6745 * np.sqrt(70))


def _steps(points: Points, closed: bool) -> Floats:
    return np.abs(np.diff(np.hstack([points, points[:, :1]]) if closed else points))


def _denoised_arcs(points: Points, smooth: Points, smooth_arcs: Floats, noise: Floats, closed: bool) -> Floats:
    """Arc length at each noisy point, smoothed over the point numbers as far as Mallows' Cp allows.

    Times that followed the noise along the curve would hide it from the likelihood, and bias its estimate.
    """
    count = points.shape[1]
    length = _steps(smooth, closed).sum(axis=1, keepdims=True)
    tangent = np.roll(smooth, -1, axis=1) - np.roll(smooth, 1, axis=1) if closed else np.gradient(smooth, axis=1)
    ahead = ((points - smooth) * phase(tangent).conj()).real
    offset = smooth_arcs + ahead / length - even(count, closed)
    power = abs(fft.fft(as_cycle(offset, closed))) ** 2
    widths = 2.0 ** np.arange(-2, np.log2(count / 8), dtype=np.float64)
    gains = blur_gain(power.shape[1], widths[:, None])
    risk = power @ ((1 - gains) ** 2).T / power.shape[1] + 4 * (noise[:, None] / length) ** 2 * gains.sum(axis=1)
    arc = even(count, closed) + blur(offset, widths[risk.argmin(axis=1), None], closed, widths[-1])
    steps = np.maximum(np.diff(arc, append=arc[:, :1] + 1) if closed else np.diff(arc), 0.01 / count).cumsum(axis=1)
    return (arc[:, :1] * closed + np.hstack([np.zeros((len(arc), 1)), steps]) / steps[:, -1:])[:, :count]


class _Distinct(NamedTuple):
    """An outline that runs anticlockwise, or else its mirror image, within the unit circle."""

    points: Points
    place: Indices
    origin: complex
    unit: float
    mirrored: bool


def _distinct(xy: Floats, closed: bool) -> _Distinct:
    raw = as_complex(xy)
    origin = complex(raw.sum() / len(raw))
    centred = raw - origin
    if mirrored := signed_area(centred) < 0:
        centred = centred.conj()
        origin = origin.conjugate()
    unit = float(abs(centred).max())
    return _Distinct(*distinct(centred / unit, closed), origin, unit, mirrored)


def trace(xy: Floats, closed: bool) -> Trace:
    """Put one outline, (points, 2), in standard form. That of its mirror image differs by no rounding."""
    return trace_all([xy], [closed])[0]


def trace_all(outlines: Iterable[Floats], closed: Sequence[bool]) -> list[Trace]:
    """The same for many. Those with equally many points are done together, which is several times as quick."""
    every = list(map(_distinct, outlines, closed))
    alike = defaultdict(list)
    for n, one in enumerate(every):
        alike[len(one.points), closed[n]].append(n)
    found: dict[int, Trace] = {}
    for (count, ring), numbers in alike.items():
        for batch in batches(len(numbers), 1 + TOGETHER // count):
            found.update(zip(numbers[batch], _trace_alike([every[n] for n in numbers[batch]], ring), strict=True))
    return [standard_in_mirror(found[n], closed[n]) if one.mirrored else found[n] for n, one in enumerate(every)]


def _on_grid(arc: Floats) -> Floats:
    """So that taking it from one, and back, is exact."""
    return (arc + 2) - 2


def _trace_alike(outlines: list[_Distinct], closed: bool) -> list[Trace]:
    points = np.array([one.points for one in outlines])
    total, count = points.shape
    noise = _noise_sds(points, closed)
    smooth = points.copy()
    width = np.zeros(total)
    widest = count / 50
    noisy = np.arange(total)
    for _ in range(3):  # the spacing is itself measured on the smoothed copy
        ratio = noise[noisy] / _steps(smooth[noisy], closed).mean(axis=1)
        noisy = noisy[ratio >= 0.01]
        if not len(noisy):
            break
        width[noisy] = np.cbrt(ratio[ratio >= 0.01] ** 2 / (4 * np.sqrt(np.pi) * TANGENT_NOISE**2)).clip(max=widest)
        smooth[noisy] = blur(points[noisy], width[noisy, None], closed, widest)
    noisy = np.flatnonzero(width)

    unshrunk = smooth.copy()  # smoothing shrinks a curve; smoothing what it removed and adding that back does not
    unshrunk[noisy] += blur((points - smooth)[noisy], width[noisy, None], closed, widest)
    centre, size = map(np.array, zip(*(centre_and_size(one, closed) for one in unshrunk), strict=True))
    backwards = np.array([signed_area(one) < 0 for one in smooth])
    first = abs(smooth - centre[:, None]).argmax(axis=1) if closed else backwards * (count - 1)
    direction = np.where(backwards, -1, 1)
    order = np.arange(total)[:, None], (first[:, None] + direction[:, None] * np.arange(count)) % count
    points = (points[order] - centre[:, None]) / size[:, None]
    smooth = (smooth[order] - centre[:, None]) / size[:, None]
    noise /= size
    smooth_arcs = np.array([arc_fractions(one, closed) for one in smooth])
    arcs = smooth_arcs.copy()
    if len(noisy):
        arcs[noisy] = _denoised_arcs(points[noisy], smooth[noisy], smooth_arcs[noisy], noise[noisy], closed)
    return [
        Trace(
            points=points[n],
            smooth=smooth[n],
            smooth_arc=_on_grid(smooth_arcs[n]),
            arc=_on_grid(arcs[n]),
            place=direction[n] * (one.place - first[n]) % count,
            noise=float(noise[n]),
            blur=float(width[n] / count),
            backwards=bool(backwards[n]),
            centre=complex(one.origin + one.unit * centre[n]),
            size=float(one.unit * size[n]),
            marks=np.empty(0),
        )
        for n, one in enumerate(outlines)
    ]


def reverse(outline: Trace) -> Trace:
    return replace(
        outline,
        points=outline.points[::-1],
        smooth=outline.smooth[::-1],
        smooth_arc=1 - outline.smooth_arc[::-1],
        arc=1 - outline.arc[::-1],
        place=len(outline.points) - 1 - outline.place,
        backwards=not outline.backwards,
        marks=1 - outline.marks,
    )


def reflect(outline: Trace) -> Trace:
    return replace(outline, points=outline.points.conj(), smooth=outline.smooth.conj(), mirrored=not outline.mirrored)


def in_mirror(outline: Trace) -> Trace:
    """As if the input had been mirrored, and its points had been put in the same order."""
    points = outline.points.conj()
    return replace(outline, points=points, smooth=outline.smooth.conj(), centre=outline.centre.conjugate())


def standard_in_mirror(outline: Trace, closed: bool) -> Trace:
    """The standard form that the input would have had, if it had been mirrored."""
    image = reverse(in_mirror(outline))
    if not closed:
        return image
    return replace(  # the farthest point is now the last
        image,
        points=np.roll(image.points, 1),
        smooth=np.roll(image.smooth, 1),
        smooth_arc=np.append(image.smooth_arc[-1] - 1, image.smooth_arc[:-1]),
        arc=np.append(image.arc[-1] - 1, image.arc[:-1]),
        place=(image.place + 1) % len(image.points),
    )


def twist(outline: Trace, closed: bool) -> float:
    """A measure of asymmetry that only changes its sign in a mirror: how much faster the radius rises than falls."""
    radii = np.abs(along(even(65, False), outline.smooth_arc, outline.smooth, closed))
    return float((np.diff(radii) ** 3).sum())


def as_raw_polygon(outline: Trace, closed: bool) -> Trace:
    """Take arc length from the raw polygon, and size from the raw points, as the paper does."""
    middle = outline.points.mean()
    size = float(outline.points.std())
    arc = arc_fractions(outline.points, closed)
    return replace(
        outline,
        points=(outline.points - middle) / size,
        smooth=(outline.smooth - middle) / size,
        arc=arc,
        marks=carry(outline.marks, outline.arc, arc, closed),
        centre=outline.centre + outline.size * middle,
        size=outline.size * size,
    )


def in_input_frame(outline: Trace, points: Points) -> Points:
    return outline.centre + outline.size * (points.conj() if outline.mirrored else points)


def in_own_frame(outline: Trace, points: Points) -> Points:
    points = (points - outline.centre) / outline.size
    return points.conj() if outline.mirrored else points


def as_other_side(image: Trace) -> Trace:
    """An outline's trace, from that of its mirror image."""
    return replace(image, centre=image.centre.conjugate(), mirrored=True)
