"""What the search compares: features along an outline, and their elastic match to a template's."""

from typing import NamedTuple

import numpy as np

from bayes_contour.arrays import Floats, Points
from bayes_contour.contour.geometry.domain import Domain
from bayes_contour.contour.planar import along, blur, carry, even, phase
from bayes_contour.contour.search import landmarks
from bayes_contour.contour.search.matching import match
from bayes_contour.contour.search.tracing import Trace


class SearchSettings(NamedTuple):
    """The search's settings and constants. A saved model keeps its own, so retuning one changes no old result."""

    closed: bool
    mirror: bool | str = False  # whether outlines are of both sides. In a template, "auto" has been decided
    elastic: bool = True  # whether the times are the match itself, or arc length from the matched start
    denoised: bool = True  # whether arc length and size are of the curve without its noise, or of the raw polygon
    coarse_blur: float = 0.0  # sd of further smoothing at each stage, as a fraction of the length
    fine_blur: float = 0.0
    coarsest_blur: float = 0.04  # where no detail corresponds; each finer level has half as much
    hold: float = 10.0  # of a place against sliding, at the second finest level; at the finest, its cube
    stiffness: float = 0.001  # of a slide against stretching
    coarse: int = 80  # segments with which to compare candidates
    fine: int = 320  # and to place the winner
    working_points: int = 256  # the most that the likelihood sees of one outline
    band: float = 0.2  # how far a match may stray from equal arc length, as a fraction of the whole
    follows_guesses: bool = True  # whether a match is first looked for near the one before it, for speed
    local_turning: float = 0.1  # the length over which a part may turn as a whole, as a finger does; 0 for none
    coarse_bend: float = 0.01  # the length over which curvature is measured at each stage
    fine_bend: float = 0.005
    bend_weight: float = 1.5  # beside the tangent's; it holds corners on corners
    position_weight: float = 0.6  # it keeps one lobe or tooth from being taken for the next
    noise_smoothing: float = 2.5  # times the outline's own: finer wiggles of a match would pass for noise
    cost_power: float = 6.0  # a hypothesis's odds fall as this power of its match's cost


class Match(NamedTuple):
    cost: float
    reverse: bool
    reflect: bool
    places: Floats  # the outline's arc length at each of the template's nodes
    turn: complex

    @property
    def start(self) -> float:
        """How far a closed outline's arc length runs ahead of the reference time, on average."""
        return float(self.places.sum() / len(self.places) - 0.5)


def rigid(reverse: bool, reflect: bool, start: float, turn: complex) -> Match:
    """The match by equal arc length."""
    return Match(0.0, bool(reverse), bool(reflect), start + np.array([0.0, 1.0]), complex(turn))


class Features(NamedTuple):
    values: Points  # (3, segments): unit tangent, its rate of change, and position
    marks: Floats  # the arc length of each landmark, or NaN

    def oriented(self, reverse: bool, reflect: bool) -> "Features":
        values, marks = (self.values[:, ::-1] * np.array([[-1], [1], [1]]), 1 - self.marks) if reverse else self
        return Features(values.conj() if reflect else values, marks)


def evenly(outlines: list[Trace], arc: Floats, closed: bool) -> Points:
    return np.array([along(arc, one.smooth_arc, one.smooth, closed) for one in outlines])


def features(outlines: list[Trace], search: SearchSettings, fine: bool = False) -> list[Features]:
    """At even steps along each smoothed outline."""
    closed = search.closed
    count = search.fine if fine else search.coarse
    if further_blur := search.fine_blur if fine else search.coarse_blur:
        nodes = blurred(evenly(outlines, even(2 * search.fine, closed), closed), further_blur, count, closed)
    else:
        nodes = evenly(outlines, even(count + 1, False), closed)
    values = values_at(nodes, search.fine_bend if fine else search.coarse_bend, search)
    return [Features(own, one.marks) for own, one in zip(values, outlines, strict=True)]


def blurred(dense: Points, sd: float, count: int, closed: bool) -> Points:
    """The nodes of `count` segments, from (N, points) at even steps."""
    size = dense.shape[1]
    return along(even(count + 1, False), even(size, closed), blur(dense, size * sd, closed), closed)


def values_at(nodes: Points, bend_length: float, search: SearchSettings) -> Points:
    """(N, 3, segments), from their nodes."""
    closed = search.closed
    scale = (nodes.shape[1] - 1) * bend_length
    tangent = phase(np.diff(nodes))
    soft = blur(tangent, scale, closed)
    bend = (np.roll(soft, -1, axis=1) - np.roll(soft, 1, axis=1) if closed else 2 * np.gradient(soft, axis=1)) * scale
    values = tangent, search.bend_weight * bend, search.position_weight * (nodes[:, 1:] + nodes[:, :-1]) / 2
    return np.stack(values, axis=1)


def _local_turns(template: Points, tangents: Points, guesses: list[Match], search: SearchSettings) -> Points:
    """The slow turning, beyond the guess's own, that takes each outline's tangents to the template's.

    That is a difference of shape, which the modes will hold. Left in, it slides the points off their corners.
    """
    count = len(template)
    closed = search.closed
    middles = (np.arange(count) + 0.5) / count
    times = times_at(middles, smoothed_places(np.array([guess.places for guess in guesses]), 1, closed), closed)
    turns = along(times, middles, template, closed) * (np.array([[guess.turn] for guess in guesses]) * tangents).conj()
    turns = turns if closed else np.hstack([turns, turns[:, ::-1]])
    return phase(blur(turns, search.local_turning * count, True)[:, :count])


def expected_places(places: Floats, count: int, search: SearchSettings) -> Floats:
    """Earlier matches' places, in segments. NaN if they were coarser, since finer detail may lead elsewhere."""
    if places.shape[1] == count + 1 and search.follows_guesses:
        return count * places
    return np.full((len(places), count + 1), np.nan)


def refine(
    template: Points,
    outlines: list[Features],
    guesses: list[Match],
    search: SearchSettings,
    mark_times: Floats = landmarks.NO_MARKS.times,
) -> list[Match]:
    """Match each outline elastically, starting from its guess.

    With `mark_times`, an outline is first stretched so that its landmarks fall at those times, and held there.
    """
    count = template.shape[1]
    closed = search.closed
    middles = (np.arange(count) + 0.5) / count
    pins = np.zeros((len(guesses), count), bool)
    shifts = np.array([round(guess.start * count) if closed else 0 for guess in guesses], np.intp)
    oriented = [own.oriented(guess.reverse, guess.reflect) for own, guess in zip(outlines, guesses, strict=True)]
    values = np.array([own.values for own in oriented])
    stretches = {}
    if search.local_turning and count == search.fine:
        values[:, :2] *= _local_turns(template[0], values[:, 0], guesses, search)[:, None]
    for n, own in enumerate(oriented if len(mark_times) else ()):
        if (knots := landmarks.knots(mark_times, own.marks, closed)) is not None:
            stretches[n] = knots
            shifts[n] = 0
            values[n] = along(carry(middles, *knots, closed), middles, values[n], closed)
            pins[n, (knots[0] * count).astype(int) % count] = True
    turns = np.array([guess.turn for guess in guesses], complex)
    near = expected_places(np.array([guess.places for guess in guesses]), count, search)
    near[list(stretches)] = np.nan
    costs, places, turns = match(template, values, shifts, turns, pins, int(search.band * count), closed, near)
    places /= count
    for n, knots in stretches.items():
        places[n] = carry(places[n], *knots, closed)
    return [Match(costs[n], g.reverse, g.reflect, places[n], turns[n]) for n, g in enumerate(guesses)]


def smoothed_places(places: Floats, sd: float | Floats, closed: bool) -> Floats:
    """Along the last axis."""
    nodes = even(places.shape[-1], False)
    if not closed:
        return blur(places, sd, closed)
    offsets = blur((places - nodes)[..., :-1], sd, closed)
    # Closing a path that missed its own start by far can leave it running backwards.
    steps = np.diff(offsets, append=offsets[..., :1]) + nodes[1]
    rise = np.maximum(steps, 0.05 * nodes[1]).cumsum(axis=-1)
    return offsets[..., :1] + np.concatenate([0 * rise[..., :1], rise / rise[..., -1:]], axis=-1)


def final_places(matches: list[Match], outlines: list[Trace], search: SearchSettings) -> Floats:
    """Without the wiggles of the grid or the noise, for a model of format 1 or 2, whose template has no `detail`."""
    widths = [[max(1 / search.fine, search.noise_smoothing * one.blur, search.fine_blur)] for one in outlines]
    return smoothed_places(np.array([found.places for found in matches]), search.fine * np.array(widths), search.closed)


def times_at(arc: Floats, places: Floats, closed: bool) -> Floats:
    """The reference time at each arc length, given a match's places, or a row of them for each of many."""
    end = -1 if closed else None
    return carry(arc, places[..., :end], even(places.shape[-1], False)[:end], closed)


def mean_features(outlines: list[Features], matches: list[Match], closed: bool) -> Points:
    """Average the matched features, at reference times that follow the outlines' mean arc length."""
    values = np.array([own.oriented(m.reverse, m.reflect).values for own, m in zip(outlines, matches, strict=True)])
    nodes = even(values.shape[2] + 1, False)
    places = np.array([found.places for found in matches])
    places = smoothed_places(places, 1, closed) if places.shape[1] > 2 else places[:, :1] + nodes
    mean = places.mean(axis=0) - (places.mean() - 0.5) * closed
    end = -1 if closed else None
    arcs = carry(nodes, mean[:end], places[:, :end], closed)
    middles = (nodes[1:] + nodes[:-1]) / 2
    weights = np.sqrt(abs(np.diff(arcs)))
    at = (arcs[:, 1:] + arcs[:, :-1]) / 2
    turned = weights * np.array([[found.turn] for found in matches])
    matched = Domain(closed).interpolate(at, middles, np.ascontiguousarray(values.mT).view(float)).view(complex)
    return np.ascontiguousarray(np.vecmat(turned.T.conj(), matched.swapaxes(0, 1)).T) / weights.sum(axis=0)


class Averaged(NamedTuple):
    template: Points
    matches: list[Match]


def improve(
    template: Points, outlines: list[Features], matches: list[Match], search: SearchSettings, rounds: int
) -> Averaged:
    """Match each outline's features again from where it is, then average them, `rounds` times."""
    for _ in range(rounds):
        matches = refine(template, outlines, matches, search)
        template = mean_features(outlines, matches, search.closed)
    return Averaged(template, matches)
