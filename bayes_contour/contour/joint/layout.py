"""Learning how a frame's parts lie: their mean by arc length, and each specimen's side, pose and windows."""

from itertools import product
from typing import NamedTuple

import numpy as np
from scipy import special

from bayes_contour.arrays import Flags, Floats
from bayes_contour.contour.geometry import polygon
from bayes_contour.contour.geometry.domain import Domain
from bayes_contour.contour.joint import starts, weighing
from bayes_contour.contour.joint.poses import LEAST_MISFIT, MIDDLES, FrameMean, Hypotheses, lay_out, posed, propose
from bayes_contour.contour.joint.traced import TracedFrame
from bayes_contour.contour.joint.waves import NO_WAVES, WaveModel
from bayes_contour.contour.joint.weighing import Judge, Weighed
from bayes_contour.contour.search.landmarks import learn_marks

ROUNDS = 3
CLEARLY = 0.6  # the ratio of misfits at which one side fits clearly better than the other
EITHER = 1 - 1e-6  # and that at which a side is taken, if both are expected
HANDED = 0.85  # the share of specimens with a clear side, in a study that has sides
SHARED_END = 1 - 1e-12  # the share of an end that all fragments keep
SLIDING = 0.5  # log odds that a fragment gains by sliding off that end, as one more parameter would by chance
LEAST_SIZE_SD = 0.1  # of a log size: a fragment's whole is never known better


class FragmentShares(NamedTuple):
    """The prior on a frame's fragments: the log size of their wholes, and how often each open part keeps each end."""

    log_size: float
    log_size_sd: float
    kept_ends: Floats  # (parts, 2)

    def log_odds(self, part: int, windows: Floats, sizes: Floats) -> Floats:
        by_size = -3 * np.log1p(((np.log(sizes) - self.log_size) / self.log_size_sd) ** 2 / 5)
        kept = self.kept_ends[part]
        by_ends = np.log(np.where(_kept_ends(windows), kept, (1 - kept) / 20)).sum(axis=-1)
        return by_size + np.nan_to_num(by_ends)


class Arrangement(NamedTuple):
    """All that lays a new specimen on a frame's mean."""

    layout: FrameMean
    judge: Judge
    fragments: FragmentShares
    mirror_below: float  # a specimen is mirrored if the ratio of `_Sided` is below this


class Arranged(NamedTuple):
    """Each specimen's best hypothesis, and how sure that is."""

    best: Hypotheses  # one for each
    rival: Hypotheses
    confidence: Floats
    maybe_mirrored: Flags
    unusual: Flags


class _Sided(NamedTuple):
    found: Hypotheses  # of each specimen's own side
    ratio: Floats  # of its mirror image's misfit to its own
    sure: Floats  # the probability of that side, where the other was as welcome


def _kept_ends(windows: Floats) -> Flags:
    """(..., 2): whether a window reaches time 0, and time 1."""
    ends = np.sort(windows.cumsum(axis=-1), axis=-1)
    return abs(ends - [0, 1]) < 1e-6


def _sided(
    specimens: list[TracedFrame],
    layout: FrameMean,
    fragments: FragmentShares,
    mirror: float,
    shapes: WaveModel = NO_WAVES,
) -> _Sided:
    own, image = propose(specimens, layout, [1, -1], fragments.log_odds)
    ratio = (image.misfit[:, 0] + LEAST_MISFIT) / (own.misfit[:, 0] + LEAST_MISFIT)
    mirrored = ratio < mirror
    found = Hypotheses._make(np.where(mirrored, theirs.T, ours.T).T for ours, theirs in zip(own, image, strict=True))
    if len(shapes.mean) and len(lone := np.flatnonzero(starts.applies(specimens, layout))):
        better = starts.proposed([specimens[n] for n in lone], mirrored[lone], layout, shapes)
        for array, rows in zip(found, better, strict=True):
            array[lone] = rows
    sure = special.expit(abs(own.log_odds[:, 0] - image.log_odds[:, 0]) if mirror == EITHER else ratio + np.inf)
    return _Sided(found, ratio, np.where(abs(ratio - 1) < 1e-6, 1, sure))


def _arranged(sided: _Sided, weighed: Weighed, judge: Judge) -> Arranged:
    rows = np.arange(len(weighed.chosen))
    best = sided.found.at(weighed.chosen[:, None])
    others = weighed.probabilities.copy()
    others[rows, weighed.chosen] = -1
    unusual = judge.lying.unusual(best.turn) | judge.starting.unusual(weighing.starts(best))
    return Arranged(
        best=best,
        rival=sided.found.at(others.argmax(axis=1)[:, None]),
        confidence=weighed.probabilities[rows, weighed.chosen] * sided.sure,
        maybe_mirrored=(sided.ratio < CLEARLY) & (np.linalg.det(best.turn[:, 0]) > 0),
        unusual=unusual[:, 0],
    )


def _as_stated(found: Hypotheses, stated: Floats, layout: FrameMean) -> Weighed:
    """Each specimen's nearest hypothesis to its parts' (N, parts, 3) runners-up, which is taken to be sure."""
    apart = np.where(np.isfinite(found.misfit), 0, np.inf)
    for k, domain in enumerate(layout.domains):
        start, backwards, _ = stated[:, k].T[..., None]
        span = np.where(found.span[..., k] == 0, np.nan, found.span[..., k])
        apart += np.nan_to_num(abs(domain.shortest(-found.first[..., k] / span - start)) + abs((span < 0) - backwards))
    return Weighed(apart.argmin(axis=1), np.eye(apart.shape[1])[apart.argmin(axis=1)])


def arrange(specimens: list[TracedFrame], arrangement: Arrangement, stated: Floats | None = None) -> Arranged:
    layout, judge, fragments, mirror = arrangement
    sided = _sided(specimens, layout, fragments, mirror, judge.shapes)
    if stated is not None:
        return _arranged(sided, _as_stated(sided.found, stated, layout), judge)
    return _arranged(sided, weighing.weigh(specimens, sided.found, layout, judge), judge)


def _firsts(specimens: list[TracedFrame]) -> list[TracedFrame]:
    """One of the fullest specimens. Of fragments, the longest in the input's units and the longest for its size."""

    def length(one: TracedFrame) -> float:
        return sum(polygon.extent(curve.smooth, curve.domain).length for curve in one.curves if curve)

    counts = np.array([sum(map(bool, one.curves)) - one.partial.mean() for one in specimens])
    fullest = sorted((specimens[n] for n in np.flatnonzero(counts == counts.max())), key=length)
    if not fullest[len(fullest) // 2].partial.any():
        return [fullest[len(fullest) // 2]]
    longest = max(fullest, key=lambda one: length(one) * one.size)
    return [longest] if longest is fullest[-1] else [longest, fullest[-1]]


def _first_layout(first: TracedFrame, specimens: list[TracedFrame], domains: list[Domain]) -> FrameMean:
    """With what the first lacks taken from others."""
    n_axes = len(first.centre)
    means = np.full((len(domains), len(MIDDLES), n_axes), np.nan)
    marks = [next(curve.marks for one in specimens if (curve := one.curves[k])) * np.nan for k in range(len(domains))]
    for k, curve in enumerate(first.curves):
        if curve:
            means[k] = curve.smooth_at(MIDDLES)
            marks[k] = curve.marks
    layout = FrameMean(domains, means, first.free.copy(), marks)
    for other in sorted(specimens, key=lambda one: one.partial.sum()):
        layout = _extended(layout, other)
    return layout


def _extended(layout: FrameMean, other: TracedFrame) -> FrameMean:
    """With the parts and free landmarks that only the other specimen has, placed by those that both have."""
    lacking = np.isnan(layout.means[:, 0, 0])
    added = lacking & [bool(curve) for curve in other.curves]
    unknown = np.isnan(layout.free)
    shared = other._replace(
        curves=[None if gone else curve for curve, gone in zip(other.curves, lacking, strict=True)],
        free=np.where(unknown, np.nan, other.free),
    )
    if not (added.any() or (unknown & np.isfinite(other.free)).any()) or not any(shared.curves):
        return layout
    known = layout._replace(means=np.nan_to_num(layout.means), free=np.nan_to_num(layout.free))
    pose = propose([shared], known, [1], lambda part, windows, sizes: 0 * sizes)[0].at(np.zeros((1, 1), int))
    means = layout.means.copy()
    for k, curve in enumerate(other.curves):
        if curve and added[k]:
            means[k] = posed(curve.smooth_at(MIDDLES), pose)[0, 0]
    return layout._replace(means=means, free=np.where(unknown, posed(other.free, pose)[0, 0], layout.free))


def _averaged(specimens: list[TracedFrame], best: Hypotheses, layout: FrameMean) -> FrameMean:
    """Centred, and at unit size."""
    means = []
    mark_times = []
    for k, domain in enumerate(layout.domains):
        laid = lay_out(specimens, best, layout, k, MIDDLES)
        weights = laid.seen[:, 0, :, None] + 1e-6
        mean = (weights * laid.points[:, 0]).sum(axis=0) / weights.sum(axis=0)
        unknown = layout.mark_times[k] * np.nan
        arcs = np.array([curve.marks if (curve := one.curves[k]) else unknown for one in specimens])
        times = learn_marks([""] * len(unknown), best.first[..., k] + best.span[..., k] * arcs, domain.closed).times
        means.append(mean)
        mark_times.append(times)
    free = np.nanmean(posed(np.array([one.free[None] for one in specimens]), best)[:, 0], axis=0)
    every = np.vstack([*means, free])
    weights = np.r_[np.full(len(every) - len(free), 1 / len(MIDDLES)), np.full(len(free), 1 / max(len(free), 1))]
    centre = np.average(every, axis=0, weights=weights)
    size = np.sqrt(np.average(((every - centre) ** 2).sum(axis=1), weights=weights))
    return FrameMean(layout.domains, (np.array(means) - centre) / size, (free - centre) / size, mark_times)


def _backwards(best: Hypotheses) -> Flags:
    """For each part, whether most run against the layout."""
    return np.sign(best.span[:, 0]).sum(axis=0) < 0


def _of_most(layout: FrameMean, best: Hypotheses) -> FrameMean:
    """Of the side and the directions of most specimens."""
    backwards = _backwards(best)
    side = np.ones(layout.means.shape[2])
    side[-1] = -1 if np.linalg.det(best.turn).mean() < -1e-9 else 1
    means = np.where(backwards[:, None, None], layout.means[:, ::-1], layout.means)
    mark_times = [1 - times if flag else times for times, flag in zip(layout.mark_times, backwards, strict=True)]
    return FrameMean(layout.domains, means * side, layout.free * side, mark_times)


def _fragment_shares(specimens: list[TracedFrame], best: Hypotheses, before: FragmentShares) -> FragmentShares:
    sizes = np.log([one.size for one in specimens]) - np.log(best.scale[:, 0])
    partial = np.array([one.partial for one in specimens])[..., None]
    kept = _kept_ends(np.stack([best.first[:, 0], best.span[:, 0]], axis=-1))
    shares = ((kept & partial).sum(axis=0) + 0.5) / (partial.sum(axis=0) + 1)
    shares = np.where(before.kept_ends < SHARED_END, shares, before.kept_ends)
    shares = np.where(_backwards(best)[:, None], shares[:, ::-1], shares)  # as `_of_most` turns the layout
    spread = 1.48 * np.median(abs(sizes - np.median(sizes)))
    return FragmentShares(float(np.median(sizes)), max(float(spread), LEAST_SIZE_SD), shares)


class _Settled(NamedTuple):
    layout: FrameMean
    fragments: FragmentShares
    ratios: Floats  # each specimen's last, as in `_Sided`
    log_odds: float


def _settled(specimens: list[TracedFrame], layout: FrameMean, fragments: FragmentShares, mirror: float) -> _Settled:
    """By matching and averaging in turn."""
    for _ in range(ROUNDS):
        sided = _sided(specimens, layout, fragments, mirror)
        best = sided.found.at(np.zeros((len(specimens), 1), int))
        layout = _of_most(_averaged(specimens, best, layout), best)
        fragments = _fragment_shares(specimens, best, fragments)
    return _Settled(layout, fragments, sided.ratio, best.log_odds.sum())


def _first_settled(specimens: list[TracedFrame], domains: list[Domain], mirror: float) -> _Settled:
    """Where none is whole, the fragments may all share either end, or neither, so each is tried."""
    guesses = [(0.5, 0.5)] if weighing.has_whole_curve(specimens).any() else [(SHARED_END, 0.5), (0.5, SHARED_END)]
    found = []
    for first, guess in product(_firsts(specimens), guesses):
        kept_ends = np.array([(np.nan, np.nan) if domain.closed else guess for domain in domains])
        fragments = FragmentShares(float(np.log(first.size)), LEAST_SIZE_SD, kept_ends)
        found.append(_settled(specimens, _first_layout(first, specimens, domains), fragments, mirror))
    best = max(found, key=lambda one: one.log_odds)
    if len(guesses) == 1:
        return best
    free = best.fragments._replace(kept_ends=best.fragments.kept_ends.clip(max=0.5))
    slid = _settled(specimens, best.layout, free, mirror)
    return slid if slid.log_odds > best.log_odds + SLIDING * len(specimens) else best


def learn_arrangement(
    specimens: list[TracedFrame], domains: list[Domain], mirror: bool | str, wanted: tuple[bool | str, bool | str]
) -> tuple[Arrangement, Arranged]:
    """Under `mirror="auto"`, mirror images are found only where nearly every specimen is clearly of one side."""
    rule = EITHER if mirror is True else CLEARLY if mirror else 0.0
    layout, fragments, ratios, _ = _first_settled(specimens, domains, rule)
    if rule == CLEARLY:
        leads = abs(np.log(ratios))
        # A true mirror image gains about as much as the others would lose.
        rule = min(CLEARLY, float(np.exp(-np.median(leads) / 2))) * (np.mean(leads > -np.log(CLEARLY)) >= HANDED)
        if ((ratios >= rule) & (ratios < CLEARLY)).any():
            layout, fragments, _, _ = _first_settled(specimens, domains, rule)
    shapes = NO_WAVES
    for last in False, True:
        sided = _sided(specimens, layout, fragments, rule, shapes)
        judge, weighed = weighing.learn_judge(specimens, sided.found, layout, wanted, shapes)
        arranged = _arranged(sided, weighed, judge)
        if not last:
            best = arranged.best
            shapes = judge.shapes
            if starts.applies(specimens, layout).all() and not (judge.lying.share or judge.starting.share):
                best, shapes = starts.restarted(specimens, best, layout)
            layout = _averaged(specimens, best, layout)
    return Arrangement(layout, judge, fragments, rule), arranged
