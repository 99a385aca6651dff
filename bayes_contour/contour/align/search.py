"""The search for each outline's start, direction and rough warp, against a template learnt from the set.

Its result is the fixed times t of equation 3, which the model's smooth warps then refine.
"""

from dataclasses import dataclass, replace
from itertools import islice
from typing import NamedTuple

import numpy as np
from scipy import fft

from bayes_contour.arrays import Floats, Points
from bayes_contour.contour.align import tracing
from bayes_contour.contour.align.matching import match
from bayes_contour.contour.align.tracing import Trace
from bayes_contour.contour.curves import along, blur, carry, even, signed_area

COARSE, FINE = 80, 320  # segments: to compare candidates, and to place the winner
CANDIDATES = 4
TEMPLATE_OUTLINES = 100
BEND_SCALE, BEND_WEIGHT, POSITION_WEIGHT = 0.01, 1.5, 0.25
CLOSE_CALL = 1.1  # a runner-up that costs less than this times the winner makes the choice ambiguous
BETTER_MIRRORED = 0.6
RAGGED, VERY_RAGGED, RAGGED_BLUR = 0.25, 0.4, 0.02  # median costs; 0.25 is about half a radian of tangent
NOISE_SMOOTHING = 2.5  # times the outline's own smoothing: finer wiggles of a match would pass for noise


@dataclass(frozen=True)
class Template:
    """Mean features along the reference time, and how outlines are to be placed against them."""

    coarse: Points
    fine: Points
    closed: bool
    mirror: bool  # whether outlines may be reflected
    elastic: bool  # whether the times are the match itself, or arc length from the matched start
    published: bool  # whether arc length and size are the paper's
    # The search runs in a standard orientation. These two turn its results to that of most of the input.
    reverse: bool = False
    reflect: bool = False
    coarse_blur: float = 0.0  # sd of further smoothing at each stage, as a fraction of the length
    fine_blur: float = 0.0


@dataclass(frozen=True)
class Placed:
    """An outline that runs with the reference time, and the time of each of its distinct points."""

    trace: Trace
    times: Floats
    ambiguous: bool
    maybe_mirrored: bool


class Match(NamedTuple):
    cost: float
    reverse: bool
    reflect: bool
    places: Floats  # the outline's arc length at each of the template's nodes
    turn: complex


def features(outline: Trace, count: int, closed: bool, further_blur: float) -> Points:
    """Unit tangent, its rate of change and position, (3, count), at even steps along the smoothed outline."""
    arc, points = outline.smooth_arc, outline.smooth
    if further_blur:
        arc = even(2 * FINE, closed)
        points = blur(along(arc, outline.smooth_arc, points, closed), len(arc) * further_blur, closed)
    nodes = along(even(count + 1, False), arc, points, closed)
    tangent = np.exp(1j * np.angle(np.diff(nodes)))
    soft = blur(tangent, BEND_SCALE * count, closed)
    bend = (np.roll(soft, -1) - np.roll(soft, 1) if closed else 2 * np.gradient(soft)) * BEND_SCALE * count
    return np.array([tangent, BEND_WEIGHT * bend, POSITION_WEIGHT * (nodes[1:] + nodes[:-1]) / 2])


def _oriented(values: Points, reverse: bool, reflect: bool) -> Points:
    values = values[:, ::-1] * np.array([[-1], [1], [1]]) if reverse else values
    return values.conj() if reflect else values


def _orientations(outline: Trace, closed: bool, reflect: bool) -> list[tuple[bool, bool]]:
    """(reverse, reflect) pairs to try. A closed outline's area gives its direction, unless it has none."""
    if closed and abs(signed_area(outline.smooth)) > 0.05:
        return [(reflect, reflect)]
    return [(False, reflect), (True, reflect)]


def _overlaps(template: Points, values: Points, closed: bool) -> Points:
    """The inner product of the two for each start of `values`. Its phase is the best rotation."""
    if closed:
        return fft.ifft(fft.fft(values) * fft.fft(template).conj()).sum(axis=-2).conj()
    return (template * values.conj()).sum(axis=(-2, -1))[..., None]


def refine(template: Points, values: list[Points], guesses: list[Match], closed: bool) -> list[Match]:
    """Match each of `values` elastically, starting from its guess."""
    count = template.shape[1]
    shifts = np.array([round((guess.places.mean() - 0.5) * count) * closed for guess in guesses])
    oriented = np.array([_oriented(own, g.reverse, g.reflect) for own, g in zip(values, guesses, strict=True)])
    costs, places, turns = match(template, oriented, shifts, np.array([g.turn for g in guesses], complex), closed)
    return [Match(costs[n], g.reverse, g.reflect, places[n] / count, turns[n]) for n, g in enumerate(guesses)]


def _guesses(template: Points, outline: Trace, values: Points, closed: bool, reflect: bool) -> list[Match]:
    """The highest peaks of the rigid overlap."""
    guesses = []
    for orientation in _orientations(outline, closed, reflect):
        overlaps = _overlaps(template, _oriented(values, *orientation), closed)
        height = abs(overlaps)
        ring = np.concatenate([height[-1:], height, height[:1]])
        for k in np.flatnonzero((height >= ring[:-2]) & (height >= ring[2:])):
            turn = np.exp(1j * np.angle(overlaps[k]))
            guesses.append(Match(-height[k], *orientation, np.array([k / COARSE + 0.5]), turn))
    return sorted(guesses, key=lambda guess: guess.cost)[:CANDIDATES]


def _candidates(
    template: Points, outlines: list[Trace], values: list[Points], closed: bool, reflect: bool
) -> list[list[Match]]:
    """Each outline's elastic matches from its guesses, without those that start badly."""

    def refined(groups: list[list[Match]]) -> list[list[Match]]:
        repeated = [own for own, group in zip(values, groups, strict=True) for _ in group]
        found = iter(refine(template, repeated, [guess for group in groups for guess in group], closed))
        return [list(islice(found, len(group))) for group in groups]

    first = refined([_guesses(template, *pair, closed, reflect) for pair in zip(outlines, values, strict=True)])
    limits = [2 * min(found.cost for found in group) for group in first]
    return refined([[m for m in group if m.cost <= limit] for group, limit in zip(first, limits, strict=True)])


def _cheapest(matches: list[Match]) -> Match:
    """The first of those that tie, as a symmetric outline's do but for rounding."""
    least = min(found.cost for found in matches)
    return next(found for found in matches if found.cost <= least * (1 + 1e-4) + 1e-7)


def _differ(a: Match, b: Match) -> bool:
    apart = abs((a.places.mean() - b.places.mean() + 0.5) % 1 - 0.5)
    return (a.reverse, a.reflect) != (b.reverse, b.reflect) or bool(apart > 0.1)


def _smoothed(places: Floats, sd: float, closed: bool) -> Floats:
    nodes = even(len(places), False)
    if not closed:
        return blur(places, sd, closed)
    offsets = blur((places - nodes)[:-1], sd, closed)
    # Closing a path that missed its own start by far can leave it running backwards.
    rise = np.maximum(np.diff(nodes + np.append(offsets, offsets[0])), 0.05 * nodes[1]).cumsum()
    return offsets[0] + np.append(0, rise / rise[-1])


def mean_features(values: list[Points], matches: list[Match], closed: bool) -> Points:
    """Average the matched features, at reference times that follow the outlines' mean arc length."""
    count = values[0].shape[1]
    nodes = even(count + 1, False)
    places = np.array([_smoothed(found.places, 1, closed) for found in matches])
    mean = places.mean(axis=0) - (places.mean() - 0.5) * closed
    end = -1 if closed else None
    middles = (nodes[1:] + nodes[:-1]) / 2
    total, weights = np.zeros_like(values[0]), np.zeros(count)
    for own, found, place in zip(values, matches, places, strict=True):
        arc = carry(nodes, mean[:end], place[:end], closed)
        weight = np.sqrt(abs(np.diff(arc)))
        rows = _oriented(own, found.reverse, found.reflect)
        at = (arc[1:] + arc[:-1]) / 2
        total += weight * found.turn * np.array([along(at, middles, row, closed) for row in rows])
        weights += weight
    return total / weights


def improve(
    template: Points, values: list[Points], matches: list[Match], closed: bool, rounds: int
) -> tuple[Points, list[Match]]:
    """Match each outline's features again from where it is, then average them, `rounds` times."""
    for _ in range(rounds):
        matches = refine(template, values, matches, closed)
        template = mean_features(values, matches, closed)
    return template, matches


def final_places(found: Match, outline: Trace, template: Template) -> Floats:
    """A fine match's places, without the wiggles that the grid or the noise put in them."""
    width = max(1 / FINE, NOISE_SMOOTHING * outline.blur, template.fine_blur)
    return _smoothed(found.places, FINE * width, template.closed)


def _chained(outlines: list[Trace], values: list[Points], closed: bool, mirror: bool) -> tuple[Points, list[Match]]:
    """Align outlines rigidly, each to its nearest neighbour (Prim's spanning tree). Also returns a central one.

    Neighbours agree on which end is which even where a single template would not, as when a limb swings.
    """
    sides = (False, True)[: 1 + mirror]
    options = [
        (n, *way) for n, one in enumerate(outlines) for side in sides for way in _orientations(one, closed, side)
    ]
    owners = np.array([option[0] for option in options])
    oriented = np.array([_oriented(values[n], reverse, reflect) for n, reverse, reflect in options])
    norms = (abs(oriented) ** 2).sum(axis=(1, 2))
    nearest, shifts, turns = (
        np.full(len(options), np.inf),
        np.zeros(len(options), int),
        np.ones(len(options), complex),
    )
    aligned, matches, k = np.zeros((len(values), *values[0].shape), complex), {}, 0
    for _ in values:
        n = owners[k]
        aligned[n] = turns[k] * np.roll(oriented[k], -shifts[k], axis=1)
        matches[n] = Match(0, *options[k][1:], np.array([shifts[k] / COARSE + 0.5]), turns[k])
        overlaps = _overlaps(aligned[n], oriented, closed)
        best = abs(overlaps).argmax(axis=1)
        overlaps = overlaps[np.arange(len(options)), best]
        distances = norms + norms[k] - 2 * abs(overlaps)
        closer = distances < nearest
        nearest[closer], shifts[closer] = distances[closer], best[closer]
        turns[closer] = np.exp(1j * np.angle(overlaps[closer]))
        k = int(np.where(np.isin(owners, list(matches)), np.inf, nearest).argmin())
    central = (abs(aligned - aligned.mean(axis=0)) ** 2).sum(axis=(1, 2)).argmin()
    return aligned[central], [matches[n] for n in range(len(values))]


def representatives(outlines: list[Trace], count: int, rng: np.random.Generator) -> list[Trace]:
    """At most `count` of the outlines, in a way that depends on their shapes and not on their order."""
    ranked = sorted(outlines, key=lambda outline: abs(np.diff(outline.smooth)).sum())
    return [ranked[n] for n in np.sort(rng.permutation(len(ranked))[:count])]


def _coarse_template(outlines: list[Trace], rules: Template) -> tuple[Points, list[Match]]:
    closed, mirror = rules.closed, rules.mirror
    coarse = [features(outline, COARSE, closed, rules.coarse_blur) for outline in outlines]
    template, matches = _chained(outlines, coarse, closed, mirror)
    template, matches = improve(template, coarse, matches, closed, 2)
    for _ in range(2):
        sides = [_candidates(template, outlines, coarse, closed, side) for side in (False, True)[: 1 + mirror]]
        matches = [_cheapest([found for group in groups for found in group]) for groups in zip(*sides, strict=True)]
        template = mean_features(coarse, matches, closed)
    return template, matches


def learn_template(outlines: list[Trace], rules: Template, seed: int) -> Template:
    """Fill in the features of `rules`, by matching and averaging in turn.

    Where even the best matches are poor, the outlines' fine detail does not correspond. Matching it would turn
    some outlines round and stamp chance bumps on the mean, so it is blurred away.
    """
    closed, outlines = rules.closed, representatives(outlines, TEMPLATE_OUTLINES, np.random.default_rng(seed))
    template, matches = _coarse_template(outlines, rules)
    if (cost := np.median([found.cost for found in matches])) > RAGGED:
        rules = replace(rules, coarse_blur=RAGGED_BLUR, fine_blur=RAGGED_BLUR * bool(cost > VERY_RAGGED))
        template, matches = _coarse_template(outlines, rules)
    rules = replace(rules, coarse=template)
    if rules.elastic:
        fine = [features(outline, FINE, closed, rules.fine_blur) for outline in outlines]
        template, matches = improve(mean_features(fine, matches, closed), fine, matches, closed, 2)
        rules = replace(rules, fine=template)
    backwards = [o.backwards != m.reverse for o, m in zip(outlines, matches, strict=True)]
    reflect = np.mean([found.reflect for found in matches]) > 0.5
    return replace(rules, reverse=bool(np.mean(backwards) > 0.5), reflect=bool(reflect))


def _oriented_with_times(outline: Trace, best: Match, template: Template) -> tuple[Trace, Floats]:
    closed = template.closed
    if template.published:
        outline = tracing.as_published(outline, closed)
    outline = tracing.reverse(outline) if best.reverse else outline
    outline = tracing.reflect(outline) if best.reflect != template.reflect else outline
    if template.elastic:
        places = final_places(best, outline, template)
        end = -1 if closed else None
        times = carry(outline.arc, places[:end], even(FINE + 1, False)[:end], closed)
    else:
        times = outline.arc - (best.places.mean() - 0.5) * closed
    return (tracing.reverse(outline), 1 - times[::-1]) if template.reverse else (outline, times)


def place_all(outlines: list[Trace], template: Template) -> list[Placed]:
    """Orient each outline and give its points their times."""
    closed, winners, doubts = template.closed, [], []
    values = [features(outline, COARSE, closed, template.coarse_blur) for outline in outlines]
    sides = (_candidates(template.coarse, outlines, values, closed, side) for side in (False, True))
    for plain, mirrored in zip(*sides, strict=True):
        allowed = plain + mirrored if template.mirror else plain
        winners.append(best := _cheapest(allowed))
        ambiguous = any(other.cost <= CLOSE_CALL * best.cost and _differ(best, other) for other in allowed)
        maybe_mirrored = not template.mirror and _cheapest(mirrored).cost < BETTER_MIRRORED * best.cost
        doubts.append((ambiguous, bool(maybe_mirrored)))
    if template.elastic:
        values = [features(outline, FINE, closed, template.fine_blur) for outline in outlines]
        winners = refine(template.fine, values, winners, closed)
    return [
        Placed(*_oriented_with_times(outline, best, template), *doubt)
        for outline, best, doubt in zip(outlines, winners, doubts, strict=True)
    ]
