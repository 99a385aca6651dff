"""The elastic match of one part to its template, in any number of dimensions, from the windows of `poses`.

The features, the levels of detail and the sliding are those of the planar search, whose modules give their reasons.
Here a curve is (points, D), and already lies in its frame's pose. What a fragment lacks is the mean's.
"""

from typing import NamedTuple

import numpy as np

from bayes_contour.arrays import Flags, Floats, Indices
from bayes_contour.contour.geometry import polygon
from bayes_contour.contour.geometry.domain import OPEN, Domain
from bayes_contour.contour.geometry.procrustes import nearest_rotation
from bayes_contour.contour.joint.curves import smoothed
from bayes_contour.contour.search.features import SearchSettings, expected_places, smoothed_places, times_at
from bayes_contour.contour.search.matching import match

DENSE = 640
HELD = 0.02  # so that a straight part does not spin about itself


class Dense(NamedTuple):
    """One part of some specimens, at `DENSE` even times of their windows, each centred and at unit size."""

    points: Floats  # (N, DENSE, D)
    seen: Floats  # (N, DENSE, 1): 1 where it is the specimen's own
    blurs: Floats  # (N,): the smoothing that each one's noise called for
    turns: bool  # whether the part may turn as it is matched; among others, a round one would only slide

    @classmethod
    def of(cls, points: Floats, seen: Flags, blurs: list[float], mean: Floats, turns: bool) -> "Dense":
        """Each is turned once to the part's `mean`: how it lies among the others is shape, and no guide here."""
        centred = points - points.mean(axis=1, keepdims=True)
        cross = mean.T @ centred
        held = HELD * np.linalg.norm(cross, axis=(1, 2), keepdims=True) * np.eye(mean.shape[1])
        centred = centred @ nearest_rotation(cross + held).mT
        sizes = np.sqrt(centred.var(axis=1).sum(axis=1))
        return cls(centred / sizes[:, None, None], seen[..., None].astype(float), np.array(blurs), turns)

    def take(self, chosen: Indices) -> "Dense":
        return Dense(self.points[chosen], self.seen[chosen], self.blurs[chosen], self.turns)


class Matches(NamedTuple):
    places: Floats  # (N, nodes): each specimen's window time at the template's nodes
    rotations: Floats  # (N, D, D)
    costs: Floats

    @classmethod
    def rigid(cls, count: int, n_axes: int) -> "Matches":
        return cls(np.tile([0.0, 1.0], (count, 1)), np.tile(np.eye(n_axes), (count, 1, 1)), np.zeros(count))


def middles(count: int) -> Floats:
    return (np.arange(count) + 0.5) / count


def between(nodes: Floats) -> Floats:
    """The middle of each step along the second axis."""
    return (nodes[:, 1:] + nodes[:, :-1]) / 2


def features(dense: Dense, search: SearchSettings, count: int, blur: float, bend: float) -> Floats:
    """(N, count, 3, D): the unit tangent, its rate of change over the length `bend`, and the position."""
    domain = Domain(search.closed)
    points = smoothed(dense.points, DENSE * blur, domain)
    nodes = domain.interpolate(OPEN.even(count + 1), domain.even(DENSE), points)
    tangent = polygon.directions(np.diff(nodes, axis=1))
    soft = smoothed(tangent, count * bend, domain)
    turning = np.roll(soft, -1, axis=1) - np.roll(soft, 1, axis=1) if domain.closed else 2 * np.gradient(soft, axis=1)
    return np.stack([tangent, search.bend_weight * count * bend * turning, search.position_weight * between(nodes)], 2)


def at_places(values: Floats, places: Floats, domain: Domain) -> Floats:
    """(N, segments, ...) values at other places."""
    flat = values.reshape(*values.shape[:2], -1)
    return domain.interpolate(places, middles(values.shape[1]), flat).reshape(*places.shape, *values.shape[2:])


def turned(values: Floats, rotations: Floats) -> Floats:
    return (values.reshape(len(values), -1, values.shape[-1]) @ rotations.mT).reshape(values.shape)


def template_times(matches: Matches, count: int, closed: bool) -> Floats:
    """(N, count): the reference time of each of a specimen's segments."""
    if matches.places.shape[1] == 2:
        return middles(count) - matches.places[:, :1]
    return times_at(middles(count), smoothed_places(matches.places, 1, closed), closed)


def _locally_turned(values: Floats, template: Floats, guess: Matches, search: SearchSettings) -> Floats:
    """Tangents and bends without the slow turning by which they differ from the template's: that is shape."""
    count = len(template)
    domain = Domain(search.closed)
    usual = domain.interpolate(template_times(guess, count, domain.closed), middles(count), template[:, 0])
    products = (usual[..., None] * values[:, :, 0, None]).reshape(len(values), count, -1)
    cycle = products if domain.closed else np.hstack([products, products[:, ::-1]])
    products = smoothed(cycle, search.local_turning * count, Domain(True))[:, :count].reshape(*usual.shape, -1)
    cosine = np.einsum("nsaa->ns", products)[..., None, None]
    skew = products.mT - products
    norm = np.sqrt(cosine**2 + (skew**2).sum(axis=(2, 3), keepdims=True) / 2) + 1e-9
    once = values[:, :, :2] @ skew / norm
    return np.concatenate([values[:, :, :2] + once + once @ skew / (norm + cosine), values[:, :, 2:]], axis=2)


def _paired(values: Floats) -> np.ndarray:
    """(..., pairs, segments): the features as the kernel takes them."""
    flat = values.reshape(*values.shape[:-2], -1)
    flat = np.concatenate([flat, np.zeros((*flat.shape[:-1], flat.shape[-1] % 2))], axis=-1)
    return np.ascontiguousarray(flat.view(complex).mT)


def refine(template: Floats, values: Floats, guess: Matches, dense: Dense, search: SearchSettings) -> Matches:
    """Match each specimen's features elastically, starting from its guess."""
    total, count = values.shape[:2]
    compared = turned(values, guess.rotations)
    if search.local_turning and count == search.fine:
        compared = _locally_turned(compared, template, guess, search)
    shifts = np.rint((guess.places.mean(axis=1) - 0.5) * count * search.closed).astype(np.intp)
    free = np.zeros((total, count), bool)
    unturned = np.ones(total, complex)
    band = int(search.band * count)
    near = expected_places(guess.places, count, search)
    costs, places, _ = match(_paired(template), _paired(compared), shifts, unturned, free, band, search.closed, near)
    places /= count
    if not dense.turns:
        return Matches(places, guess.rotations, costs)
    own = at_places(values, between(places), Domain(search.closed)) * np.sqrt(abs(np.diff(places)))[..., None, None]
    n_axes = values.shape[3]
    return Matches(places, nearest_rotation(template.reshape(-1, n_axes).T @ own.reshape(total, -1, n_axes)), costs)


def mean_features(values: Floats, matches: Matches, seen: Floats, closed: bool) -> Floats:
    """At reference times that follow the specimens' mean arc length."""
    domain = Domain(closed)
    nodes = OPEN.even(values.shape[1] + 1)
    places = matches.places
    places = smoothed_places(places, 1, closed) if places.shape[1] > 2 else places[:, :1] + nodes
    mean = places.mean(axis=0) - (places.mean() - 0.5) * closed
    end = -1 if closed else None
    arcs = domain.retime(nodes, mean[:end], places[:, :end])
    weights = np.sqrt(abs(np.diff(arcs))) * (at_places(seen, between(arcs), domain)[..., 0] + 1e-6)
    own = turned(at_places(values, between(arcs), domain), matches.rotations)
    return np.einsum("ns,nsfa->sfa", weights / weights.sum(axis=0), own)


class Improved(NamedTuple):
    template: Floats
    matches: Matches


def improve(
    template: Floats, values: Floats, matches: Matches, dense: Dense, search: SearchSettings, rounds: int
) -> Improved:
    for _ in range(rounds):
        matches = refine(template, values, matches, dense, search)
        template = mean_features(values, matches, dense.seen, search.closed)
    return Improved(template, matches)
