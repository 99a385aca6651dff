"""Each outline's hypothesis under a finished template, with its coarse match, and how sure that is."""

from itertools import islice
from typing import NamedTuple

import numpy as np
from scipy import fft

from bayes_contour.arrays import Floats, Points
from bayes_contour.contour.geometry.domain import CLOSED
from bayes_contour.contour.search import hypotheses, orientation_prior
from bayes_contour.contour.search.features import Features, Match, features, refine, rigid
from bayes_contour.contour.search.hypotheses import ORIENTATIONS, HypothesisModel, HypothesisTable, Odds
from bayes_contour.contour.search.orienting import kinds
from bayes_contour.contour.search.template import Template
from bayes_contour.contour.search.tracing import Trace

NEGLIGIBLE = 1e-4  # a hypothesis this improbable is no rival
GRID_COST = 0.003  # what the grid alone can add to a match
BETTER_MIRRORED = 0.6  # of the cost, before a reflection is suggested

type Posteriors = list[Floats | None]  # each outline's `hypotheses.probabilities`, if it taught the template


class Verdict(NamedTuple):
    """How sure the search is of an outline's hypothesis."""

    confidence: float
    runner_up: tuple[float, bool, bool]  # the next best hypothesis: see `Alignment`
    maybe_mirrored: bool = False
    unusual: bool = False


class Decided(NamedTuple):
    match: Match
    verdict: Verdict


class _Candidates(NamedTuple):
    """One outline's hypotheses, as rigid matches, the most probable first."""

    guesses: list[Match]
    weights: Floats  # their probabilities under the template's model
    mirror_images: list[Match]  # that are not allowed, but might fit better
    posterior: Floats | None = None  # and in the study's posterior, for an outline that taught that model
    of_kind: float = 1.0  # that its whole kind is matched rightly


def _overlap_peaks(template: Points, outline: Trace, own: Features, closed: bool, reflect: bool) -> list[Match]:
    """The highest peaks of the rigid overlap with the template."""
    peaks = []
    for orientation in (ORIENTATIONS[k] for k in hypotheses.orientations(outline, closed) if (k >= 2) == reflect):
        values = own.oriented(*orientation).values
        overlaps = (template * values.conj()).sum()[None]
        if closed:
            overlaps = fft.ifft(fft.fft(values) * fft.fft(template).conj()).sum(axis=0).conj()
        height = abs(overlaps)
        for k in np.flatnonzero((height >= np.roll(height, 1)) & (height >= np.roll(height, -1))):
            peaks.append((-height[k], rigid(*orientation, k / len(height), np.exp(1j * np.angle(overlaps[k])))))
    return [guess for _, guess in sorted(peaks, key=lambda peak: peak[0])[: hypotheses.CANDIDATES]]


def _by_overlap(outline: Trace, own: Features, template: Template) -> _Candidates:
    """For a model of format 1, which has no `HypothesisModel`."""
    plain, images = (_overlap_peaks(template.coarse, outline, own, template.closed, side) for side in (False, True))
    if template.search.mirror:
        return _Candidates(plain + images, np.ones(len(plain + images)), [])
    return _Candidates(plain, np.ones(len(plain)), images)


def _nearer_mirrored(learnt: HypothesisModel, every: HypothesisTable, odds: Odds) -> list[list[Match]]:
    """Each outline's best reflection, if that brings it much nearer to the mean."""
    squares = (abs(every.harmonics[:, :1]) ** 2).sum(axis=-1) + (abs(learnt.mean) ** 2).sum()
    squares = squares - 2 * abs(every.harmonics @ learnt.mean.conj())
    least = np.full((2, every.n_outlines), np.inf)
    np.minimum.at(least, (every.reflected.astype(int), every.owners), squares.min(axis=1))
    found: list[list[Match]] = [[] for _ in range(every.n_outlines)]
    for row in np.flatnonzero(every.reflected & (squares.min(axis=1) < BETTER_MIRRORED * least[0, every.owners])):
        found[every.owners[row]].append(hypotheses.as_match(every, odds, int(row), int(squares[row].argmin())))
    return found


def _by_model(learnt: HypothesisModel, every: HypothesisTable, posteriors: Posteriors) -> list[_Candidates]:
    odds = hypotheses.odds(learnt, every)
    chosen = hypotheses.choose(every, hypotheses.probabilities(every, odds.total)[0])
    of_kind = kinds.confidence_of(learnt.kinds, every.harmonics[chosen.rows[:, 0], chosen.starts[:, 0]])
    images = [[]] * every.n_outlines if learnt.mirrored_share else _nearer_mirrored(learnt, every, odds)
    listed = []
    for n, (rows, starts, weights) in enumerate(zip(*chosen, strict=True)):
        own = posteriors[n]
        believed = weights if own is None else hypotheses.shares_of(own, every.orientations[rows], starts)
        kept = np.maximum(weights, believed) > NEGLIGIBLE
        guesses = [hypotheses.as_match(every, odds, *pick) for pick in zip(rows[kept], starts[kept], strict=True)]
        listed.append(_Candidates(guesses, weights[kept], images[n], believed[kept], of_kind[n]))
    return listed


def _matched(groups: list[list[Match]], values: list[Features], template: Template) -> list[list[Match]]:
    repeated = [own for own, group in zip(values, groups, strict=True) for _ in group]
    matches = [guess for group in groups for guess in group]
    for _ in range(2):  # the first settles the rotation
        matches = refine(template.coarse, repeated, matches, template.search, template.marks.times)
    found = iter(matches)
    return [list(islice(found, len(group))) for group in groups]


def _same_hypothesis(a: Match, b: Match) -> bool:
    near = abs(CLOSED.shortest(a.start - b.start)) <= hypotheses.SAME_START
    return (a.reverse, a.reflect) == (b.reverse, b.reflect) and bool(near)


def _doubted(confidence: float, given_others: float, marginal: float) -> float:
    """Where the others may be sorted by chance, so is their template, and no match to it is evidence.

    The `marginal` probability mixes that `given_others` with the toss of a coin. The confidence is mixed alike.
    """
    if given_others <= max(marginal, 0.5):
        return confidence
    if marginal <= 0.5:
        return marginal
    return 0.5 + (confidence - 0.5) * (marginal - 0.5) / (given_others - 0.5)


def _weighed(listed: _Candidates, matches: list[Match], template: Template) -> tuple[int, float, Match]:
    """The best, its probability, and the runner-up, given the finer detail that their matches show.

    The best is the model's and not the posterior's, so that an outline is matched alike in the fit and afterwards.
    """
    if len(matches) == 1 and listed.posterior is None:
        return 0, min(listed.weights[0], 1, listed.of_kind), matches[0]
    costs = np.array([one.cost for one in matches]) + GRID_COST * (template.hypotheses is not None) + 1e-7
    by_cost = (costs.min() / costs) ** template.search.cost_power
    odds = listed.weights * by_cost
    first = int((odds >= (1 - 2e-3) * odds.max()).argmax())  # the first of those that tie but for rounding
    same = np.array([_same_hypothesis(matches[first], other) for other in matches])
    confidence = odds[same].sum() / odds.sum() * min(listed.weights.sum(), 1)
    if listed.posterior is not None:
        confidence = _doubted(confidence, listed.weights[same].sum(), listed.posterior[same].sum())
        odds = listed.posterior * by_cost
    rival = first if same.all() else np.where(same, -1, odds).argmax()
    return first, min(confidence, listed.of_kind), matches[rival]


def _are_unusual(outlines: list[Trace], guesses: list[Match], template: Template) -> list[bool]:
    begins = np.array([one.arc[one.place[0]] for one in outlines])
    begins = np.where([guess.reverse for guess in guesses], 1 - begins, begins) - [guess.start for guess in guesses]
    angles = np.array([np.angle([guess.turn for guess in guesses]), (1 + template.closed) * np.pi * begins])
    sides = np.array([one.mirrored != guess.reflect for one, guess in zip(outlines, guesses, strict=True)], int)
    return orientation_prior.unusual(template.orientation_prior, angles, sides).tolist()


def _in_input_terms(outline: Trace, match: Match, template: Template) -> tuple[float, bool, bool]:
    zero = match.places[-1 if template.reverse else 0]
    from_first = (1 - zero if match.reverse else zero) - outline.arc[outline.place[0]]
    arc = -from_first if outline.backwards else from_first
    backwards = outline.backwards ^ match.reverse ^ template.reverse
    mirrored = outline.mirrored ^ match.reflect ^ template.reflect
    return float(arc % 1 if template.closed else abs(arc)), backwards, mirrored


def _from_input_terms(outline: Trace, own: Features, stated: Floats, template: Template) -> Match:
    """A rigid match that undoes `_in_input_terms`."""
    arc, backwards, mirrored = stated
    reverse = outline.backwards ^ bool(backwards) ^ template.reverse
    reflect = outline.mirrored ^ bool(mirrored) ^ template.reflect
    zero = outline.arc[outline.place[0]] + (-arc if outline.backwards else arc)
    start = (-zero if reverse else zero) % 1 * template.closed
    values = own.oriented(reverse, reflect).values
    overlap = np.vdot(np.roll(values, -round(start * values.shape[1]), axis=1), template.coarse)
    return rigid(reverse, reflect, start, np.exp(1j * np.angle(overlap)))


def as_stated(outlines: list[Trace], template: Template, stated: Floats) -> list[Decided]:
    """Each outline under a hypothesis that is given as a `Verdict.runner_up` is, and is taken to be sure."""
    values = features(outlines, template.search)
    guesses = [[_from_input_terms(*each, template)] for each in zip(outlines, values, stated, strict=True)]
    pairs = zip(outlines, _matched(guesses, values, template), strict=True)
    return [Decided(best, Verdict(1.0, _in_input_terms(one, best, template))) for one, (best,) in pairs]


def _verdict(outline: Trace, listed: _Candidates, matches: list[Match], template: Template) -> tuple[Decided, Match]:
    """And the guess that won."""
    allowed = len(matches) - len(listed.mirror_images)
    first, confidence, rival = _weighed(listed, matches[:allowed], template)
    best = matches[first]
    maybe_mirrored = any(one.cost + GRID_COST < BETTER_MIRRORED * best.cost for one in matches[allowed:])
    runner_up = _in_input_terms(outline, rival, template)
    return Decided(best, Verdict(float(confidence), runner_up, maybe_mirrored)), listed.guesses[first]


def decide(outlines: list[Trace], template: Template, posteriors: Posteriors) -> list[Decided]:
    values = features(outlines, template.search)
    if template.hypotheses:
        listed = _by_model(template.hypotheses, hypotheses.table(outlines, values, template.closed), posteriors)
    else:
        listed = [_by_overlap(*pair, template) for pair in zip(outlines, values, strict=True)]
    matches = _matched([one.guesses + one.mirror_images for one in listed], values, template)
    decided = [_verdict(*each, template) for each in zip(outlines, listed, matches, strict=True)]
    unusual = _are_unusual(outlines, [guess for _, guess in decided], template)
    pairs = zip(decided, unusual, strict=True)
    return [Decided(one.match, one.verdict._replace(unusual=flag)) for (one, _), flag in pairs]
