"""From the points as they were traced to a curve with arc lengths, a size and a standard start.

Points are complex numbers. Nothing here depends on where a trace starts, which way it runs or its pose, so
neither does anything that follows.
"""

from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray
from scipy import fft

type Floats = NDArray[np.float64]
type Points = NDArray[np.complex128]
type Indices = NDArray[np.intp]
type Flags = NDArray[np.bool_]

FEWEST_TO_SMOOTH = 32  # fewer points are the corners of a polygon, not a noisy curve
TANGENT_NOISE = 0.1  # radians of noise left in the tangents of the smoothed copy
LONGEST_GAP = 1 / 32  # of the length; a longer edge is filled in, since it is part of the shape
SAME_POINT = 1e-9  # of the length


@dataclass(frozen=True)
class Trace:
    """One outline, centred, at unit size, anticlockwise and (if closed) starting at its farthest point."""

    points: Points  # the distinct input points
    smooth: Points  # the same without their noise
    smooth_arc: Floats  # fraction of the length of `smooth` at each of its points
    arc: Floats  # the same for `points`, with the noise along the curve taken out
    place: Indices  # for each input point, its place in `points`
    noise: float  # sd of the independent noise in a coordinate
    blur: float  # sd of the smoothing, as a fraction of the length
    backwards: bool  # whether the input runs the other way
    centre: complex
    size: float  # RMS distance from the centroid along the outline, in input units
    mirrored: bool = False


def as_complex(xy: Floats) -> Points:
    return xy[..., 0] + 1j * xy[..., 1]


def as_xy(points: Points) -> Floats:
    return np.stack([points.real, points.imag], axis=-1)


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


def edges(points: Points, closed: bool) -> Points:
    return np.diff(points, append=points[:1]) if closed else np.diff(points)


def arc_fractions(points: Points, closed: bool) -> Floats:
    """The fraction of the polygon's length at each vertex (equation 3)."""
    length = np.concatenate([[0.0], abs(edges(points, closed)).cumsum()])
    return length[: len(points)] / length[-1]


def along[T: np.inexact](at: Floats, places: Floats, values: NDArray[T], closed: bool) -> NDArray[T]:
    """Interpolate `values`, known at rising `places`, going round again if the outline is closed."""
    if closed:
        at = (at - places[0]) % 1 + places[0]
        places, values = np.append(places, places[0] + 1), np.append(values, values[0])
    return np.interp(at, places, values)  # type: ignore[return-value]


def carry(at: Floats, places: Floats, values: Floats, closed: bool) -> Floats:
    """Interpolate a rising function that, on a closed outline, gains one with each turn."""
    return at + along(at, places, values - places, closed)


def even(count: int, closed: bool) -> Floats:
    return np.linspace(0, 1, count, endpoint=not closed)


def blur[T: np.inexact](values: NDArray[T], sd: float, closed: bool) -> NDArray[T]:
    """Smooth along the last axis with the discrete Gaussian kernel. Open curves keep their ends."""
    if sd == 0:
        return values
    count = values.shape[-1]
    line = 0 * values if closed else np.linspace(values[..., 0], values[..., -1], count, axis=-1)
    cycle = _as_cycle(values - line, closed)
    smooth = fft.ifft(fft.fft(cycle) * _gain(cycle.shape[-1], sd))[..., :count]
    return line + (smooth if np.iscomplexobj(values) else smooth.real)


def _as_cycle[T: np.inexact](values: NDArray[T], closed: bool) -> NDArray[T]:
    return values if closed else np.concatenate([values, -values[..., -2:0:-1]], axis=-1)


def _gain(count: int, sd: float | Floats) -> Floats:
    return np.exp(np.square(sd) * (np.cos(2 * np.pi * np.arange(count) / count) - 1))


def _noise_sd(points: Points, closed: bool) -> float:
    """Independent noise in a coordinate, from fourth differences.

    Noise shows both across and along the curve. Fine teeth show only across it and uneven spacing only along
    it, so the smaller of the two is taken.
    """
    if len(points) < FEWEST_TO_SMOOTH:
        return 0.0
    ring = np.concatenate([points[-2:], points, points[:2]]) if closed else points
    rough = np.diff(ring, 4) * np.exp(-1j * np.angle(ring[4:] - ring[:-4]))
    return float(np.median(abs(as_xy(rough)), axis=0).min() / (0.6745 * np.sqrt(70)))


def _denoised_arc(points: Points, smooth: Points, noise: float, closed: bool) -> Floats:
    """Arc length at each noisy point, smoothed over the point numbers as far as Mallows' Cp allows.

    Times that followed the noise along the curve would hide it from the likelihood, and bias its estimate.
    """
    count, length = len(points), abs(edges(smooth, closed)).sum()
    tangent = np.roll(smooth, -1) - np.roll(smooth, 1) if closed else np.gradient(smooth)
    ahead = ((points - smooth) * np.exp(-1j * np.angle(tangent))).real
    offset = arc_fractions(smooth, closed) + ahead / length - even(count, closed)
    power = abs(fft.fft(_as_cycle(offset, closed))) ** 2
    widths = 2.0 ** np.arange(-2, np.log2(count / 8), dtype=np.float64)
    gains = _gain(len(power), widths[:, None])
    risk = (1 - gains) ** 2 @ power / len(power) + 4 * (noise / length) ** 2 * gains.sum(axis=1)
    arc = even(count, closed) + blur(offset, widths[risk.argmin()], closed)
    steps = np.maximum(np.diff(arc, append=arc[:1] + 1) if closed else np.diff(arc), 0.01 / count)
    return (arc[0] * closed + np.concatenate([[0.0], steps.cumsum()]) / steps.cumsum()[-1])[:count]


def centre_and_size(points: Points, closed: bool) -> tuple[complex, float]:
    """Centroid and RMS radius of the polygon itself, however its points are spaced."""
    sides = edges(points, closed)
    middles, weights = points[: len(sides)] + sides / 2, abs(sides) / abs(sides).sum()
    centre = weights @ middles
    return complex(centre), float(np.sqrt(weights @ (abs(middles - centre) ** 2 + abs(sides) ** 2 / 12)))


def signed_area(points: Points) -> float:
    return float((points.conj() * np.roll(points, -1)).imag.sum() / 2)


def trace(xy: Floats, closed: bool) -> Trace:
    """Put one outline, (points, 2), in standard form."""
    raw = as_complex(xy)
    origin, unit = raw.mean(), abs(raw - raw.mean()).max()
    raw = (raw - origin) / unit
    steps = abs(np.diff(raw))
    new = np.concatenate([[True], steps > SAME_POINT * steps.sum()])
    points, place = raw[new], new.cumsum() - 1
    if closed and abs(points[-1] - points[0]) <= SAME_POINT * steps.sum():
        points, place = points[:-1], place % (len(points) - 1)

    noise, smooth, width = _noise_sd(points, closed), points, 0.0
    for _ in range(3):  # the spacing is itself measured on the smoothed copy
        ratio = noise / abs(edges(smooth, closed)).mean()
        if ratio < 0.01:
            break
        width = min((ratio**2 / (4 * np.sqrt(np.pi) * TANGENT_NOISE**2)) ** (1 / 3), len(points) / 50)
        smooth = blur(points, width, closed)

    centre, size = centre_and_size(smooth, closed)
    if width:  # smoothing shrinks a curve; smoothing what it removed and adding that back does not
        centre, size = centre_and_size(smooth + blur(points - smooth, width, closed), closed)
    backwards = signed_area(smooth) < 0
    order = np.arange(len(points))[:: -1 if backwards else 1]
    if closed:
        order = np.roll(order, -abs(smooth[order] - centre).argmax())
    points, smooth = (points[order] - centre) / size, (smooth[order] - centre) / size
    smooth_arc = arc_fractions(smooth, closed)
    return Trace(
        points=points,
        smooth=smooth,
        smooth_arc=smooth_arc,
        arc=_denoised_arc(points, smooth, noise / size, closed) if width else smooth_arc,
        place=order.argsort()[place],
        noise=noise / size,
        blur=width / len(points),
        backwards=backwards,
        centre=origin + unit * centre,
        size=float(unit * size),
    )


def reverse(outline: Trace) -> Trace:
    return replace(
        outline,
        points=outline.points[::-1],
        smooth=outline.smooth[::-1],
        smooth_arc=1 - outline.smooth_arc[::-1],
        arc=1 - outline.arc[::-1],
        place=len(outline.points) - 1 - outline.place,
        backwards=not outline.backwards,
    )


def reflect(outline: Trace) -> Trace:
    return replace(outline, points=outline.points.conj(), smooth=outline.smooth.conj(), mirrored=not outline.mirrored)


def as_published(outline: Trace, closed: bool) -> Trace:
    """Take arc length from the raw polygon, and size from the raw points, as the paper does."""
    middle, size = outline.points.mean(), float(outline.points.std())
    return replace(
        outline,
        points=(outline.points - middle) / size,
        smooth=(outline.smooth - middle) / size,
        arc=arc_fractions(outline.points, closed),
        centre=outline.centre + outline.size * middle,
        size=outline.size * size,
    )


def working_points(outline: Trace, most: int, closed: bool) -> tuple[Points, Floats]:
    """The points that the likelihood sees, and their arc lengths.

    They are input points, thinned evenly to about `most` and never averaged, so that they keep their noise.
    """
    points, arc = outline.points, outline.arc
    if len(points) > most:
        nearest = carry(arc[0] + even(most, closed), arc, even(len(arc), closed), closed)
        keep = np.unique(np.rint(nearest * (len(arc) - (not closed))).astype(int) % len(arc))
        points, arc = points[keep], arc[keep]
    gaps = np.diff(arc, append=arc[0] + 1 if closed else arc[-1])
    if gaps.max() <= LONGEST_GAP:
        return points, arc
    pieces = np.where(gaps > LONGEST_GAP, np.ceil(gaps * 3 / LONGEST_GAP - 1e-6), 1).astype(int)
    filled = arc[0] + np.concatenate([[0.0], np.repeat(gaps / pieces, pieces).cumsum()[:-1]])
    return along(filled, arc, points, closed), filled
