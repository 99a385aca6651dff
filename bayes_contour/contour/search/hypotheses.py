"""Hypotheses on how an outline is to be matched, each a start, a direction and a side, and how probable they are.

One template cannot tell the tip of a three-lobed leaf from a side lobe when other leaves have two lobes or one.
How the outlines vary can: rightly matched, they differ in few directions. So a hypothesis is judged by a Gaussian,
with a full covariance, over the first harmonics of the outline's tangent. The mean and covariance are integrated out
under a conjugate prior, which makes it Student's t, and while it is learnt an outline is judged by the others alone.
"""

from typing import NamedTuple

import numpy as np
from scipy import fft
from scipy.linalg import lapack

from bayes_contour.arrays import Flags, Floats, Indices, Points
from bayes_contour.contour.geometry.domain import CLOSED
from bayes_contour.contour.planar import phase, signed_area
from bayes_contour.contour.search import orientation_prior
from bayes_contour.contour.search.features import Features, Match, rigid
from bayes_contour.contour.search.orientation_prior import OrientationPrior
from bayes_contour.contour.search.tracing import Trace

ORIENTATIONS = (False, False), (True, False), (False, True), (True, True)  # (reverse, reflect)
HARMONICS = 12
ORDERS = np.r_[-HARMONICS:0, 1 : HARMONICS + 1]
PRIOR_OUTLINES = 20.0  # the weight of the prior, in which the harmonics vary independently
DEGREES = 10  # of Student's t, so that an outline that is odd in every respect decides little
STRAY_MIRRORED = 1e-5  # the prior probability of a mirror image, in a study that has shown none
CANDIDATES = 4
SAME_START = 0.1  # starts nearer than this, as a fraction of the length, are one hypothesis
RULED_OUT = -1e4
MARK_SD = 0.03  # a landmark's least sd in arc length
MARK_REACH = 0.1  # how far a start may stray from a landmark


class HypothesisTable(NamedTuple):
    """Every hypothesis of N outlines. A row is an outline in one orientation, and has S starts: one, if it is open."""

    owners: Indices  # (R,)
    orientations: Indices  # (R,), into ORIENTATIONS
    harmonics: Points  # (R, S, H)
    firsts: Floats  # (R, S): the reference time of the input's first point, as an angle
    marks: Floats  # (R, S, L): each landmark's arc length from the start
    sides: Indices  # (R,): 1 where the input is mirrored, by the user or by the search
    noise: Floats  # (R,): what tracing noise adds to the harmonics' sum of squares
    blind: Floats  # (2H,): a guess at the harmonics' variances, which is the same under every hypothesis

    @property
    def n_outlines(self) -> int:
        return int(self.owners[-1]) + 1

    @property
    def n_starts(self) -> int:
        return self.harmonics.shape[1]

    @property
    def closed(self) -> bool:
        return self.n_starts > 1

    @property
    def reflected(self) -> Flags:
        return self.orientations >= 2

    def take(self, rows: Flags) -> "HypothesisTable":
        return HypothesisTable._make([*(column[rows] for column in self[:-1]), self.blind])


class Wanted(NamedTuple):
    """The estimator's options: each is True, False or "auto"."""

    oriented: bool | str
    same_start: bool | str
    mirror: bool | str


class Kinds(NamedTuple):
    """Distinct kinds of outline within a study."""

    means: Points  # (G, H)
    confidence: Floats  # (G,): that each kind as a whole is matched to the others the right way round


class HypothesisModel(NamedTuple):
    """What a study has taught about the right hypothesis."""

    mean: Points  # (H,)
    scatter: Floats  # (2H, 2H): the t's scale matrix times its degrees of freedom
    power: float  # of Student's t: half the sum of its degrees and the directions in which outlines vary
    mark_places: Floats  # (L,)
    mark_sds: Floats  # (L,)
    orientation_prior: OrientationPrior
    mirrored_share: float  # the prior probability that an outline is to be reflected
    kinds: Kinds


class Odds(NamedTuple):
    """The log odds of each row and start of some `HypothesisTable`, by their source."""

    shape: Floats
    prior: Floats
    landmarks: Floats
    turns: Points  # the rotation to the mean

    @property
    def total(self) -> Floats:
        return self.shape + self.prior + self.landmarks


class Chosen(NamedTuple):
    """(N, candidates): each outline's most probable hypotheses, best first."""

    rows: Indices
    starts: Indices
    weights: Floats

    @property
    def shares(self) -> Floats:
        return self.weights / self.weights.sum(axis=1, keepdims=True)


def orientations(outline: Trace, closed: bool) -> list[int]:
    """Those to try. A closed outline's area gives its direction, unless it has none, as a figure of eight."""
    return [0, 3] if closed and abs(signed_area(outline.smooth)) > 0.05 else [0, 1, 2, 3]


def table(outlines: list[Trace], values: list[Features], closed: bool) -> HypothesisTable:
    rows = [(n, k) for n, one in enumerate(outlines) for k in orientations(one, closed)]
    owners, which = np.array(rows).T
    oriented = [values[n].oriented(*ORIENTATIONS[k]) for n, k in rows]
    tangents = np.array([one.values[0] for one in oriented])
    marks = np.array([one.marks for one in oriented])
    firsts = np.array([one.arc[one.place[0]] for one in outlines])[owners]
    firsts = np.where(which % 2, 1 - firsts, firsts)
    count = tangents.shape[1]
    if closed:
        starts = np.arange(count) / count
        harmonics = fft.fft(tangents)[:, None, ORDERS] / count * np.exp(2j * np.pi * np.outer(starts, ORDERS))
    else:
        starts = np.zeros(1)
        harmonics = fft.dct(tangents)[:, None, :HARMONICS] / (2 * count)
    sides = (np.array([one.mirrored for one in outlines])[owners] != (which >= 2)).astype(np.intp)
    angles = (2 if closed else 1) * np.pi * (firsts[:, None] - starts)
    blind = _blind_variances(harmonics[which == 0, 0], closed)
    noise = np.array([_noise_power(one, closed) for one in outlines])[owners]
    return HypothesisTable(owners, which, harmonics, angles, marks[:, None] - starts[:, None], sides, noise, blind)


def _noise_power(outline: Trace, closed: bool) -> float:
    """A wave of noise across the curve turns its tangent in proportion to its frequency, less what smoothing takes."""
    frequencies = 2 * np.pi * ORDERS if closed else np.pi * np.arange(HARMONICS)
    turning = frequencies * outline.noise / np.abs(np.diff(outline.smooth)).sum()
    return turning**2 @ np.exp(-np.square(frequencies * outline.blur)) / (len(outline.points) * (2 - closed))


def turns_to(mean: Points, harmonics: Points) -> Points:
    products = harmonics.reshape(-1, len(mean)) @ mean.conj()
    return phase(products.conj()).reshape(harmonics.shape[:-1])


def as_reals(values: Points) -> Floats:
    return np.ascontiguousarray(values).view(np.float64)


def whitener(scatter: Floats) -> Floats:
    """Rows times this have the identity for their scatter."""
    return lapack.dtrtri(np.linalg.cholesky(scatter).T)[0]


def _whitened(residuals: Points, by: Floats) -> Floats:
    return (as_reals(residuals).reshape(-1, len(by)) @ by).reshape(*residuals.shape[:-1], -1)


def student(distances: Floats, directions: float | Floats, count: int) -> Floats:
    """The log-density, at squared `distances` under the scatter of `count` outlines that vary in some `directions`."""
    degrees = min(count, DEGREES)
    return -(degrees + directions) / 2 * np.log1p(distances * count / degrees)


def _by_landmarks(learnt: HypothesisModel, every: HypothesisTable) -> Floats:
    closed = every.closed
    if not np.isfinite(offsets := every.marks - learnt.mark_places).any():
        return np.zeros(offsets.shape[:2])
    offsets = CLOSED.shortest(offsets) if closed else offsets
    density = -np.nansum((offsets / learnt.mark_sds) ** 2 / 2 + np.log(learnt.mark_sds), axis=-1)
    # The user's word outweighs any shape: nothing is left that misses the landmarks by much more than the best.
    missed = np.sqrt(np.nansum(offsets**2, axis=-1) / np.maximum(np.isfinite(offsets).sum(axis=-1), 1))
    least = np.full(every.n_outlines, np.inf)
    np.minimum.at(least, every.owners, missed.min(axis=1))
    return np.where(missed > least[every.owners, None] + MARK_REACH * (2 - closed), density + RULED_OUT, density)


def by_side(every: HypothesisTable, mirrored_share: float) -> Floats:
    """(R, 1): the log prior."""
    if not mirrored_share:
        return np.where(every.reflected, 10 * RULED_OUT, 0.0)[:, None]
    return np.log(np.where(every.reflected, mirrored_share, 1 - mirrored_share))[:, None]


def _odds(learnt: HypothesisModel, every: HypothesisTable, shape: Floats, turns: Points) -> Odds:
    angles = np.array([np.angle(turns), every.firsts])
    by_angles = orientation_prior.log_prior(learnt.orientation_prior, angles, every.sides[:, None], every.closed)
    return Odds(shape, by_angles + by_side(every, learnt.mirrored_share), _by_landmarks(learnt, every), turns)


def odds(learnt: HypothesisModel, every: HypothesisTable) -> Odds:
    turns = turns_to(learnt.mean, every.harmonics)
    white = _whitened(turns[..., None] * every.harmonics - learnt.mean, whitener(learnt.scatter))
    return _odds(learnt, every, -learnt.power * np.log1p(np.vecdot(white, white)), turns)


def probabilities(every: HypothesisTable, log_odds: Floats) -> tuple[Floats, Floats]:
    """(N, orientations, S), from (R, S) log odds; and each outline's log-density, summed over its hypotheses."""
    found = np.full((every.n_outlines, len(ORIENTATIONS), every.n_starts), -np.inf)
    found[every.owners, every.orientations] = log_odds
    top = found.max(axis=(1, 2), keepdims=True)
    found = np.exp(found - top)
    total = found.sum(axis=(1, 2), keepdims=True)
    return found / total, (top + np.log(total)).ravel()


def _near(orientations: Indices, starts: Indices, n_starts: int) -> tuple[Indices, Indices, Indices]:
    """An index into `probabilities`, of all that count as one with each outline's given hypothesis."""
    reach = int(SAME_START * n_starts)
    around = (starts[:, None] + np.arange(-reach, reach + 1)) % n_starts
    return np.arange(len(starts))[:, None], orientations[:, None], around


def probability_of(found: Floats, orientations: Indices, starts: Indices) -> Floats:
    """Of one hypothesis for each outline, from their `probabilities`."""
    return found[_near(orientations, starts, found.shape[2])].sum(axis=1)


def shares_of(found: Floats, orientations: Indices, starts: Indices) -> Floats:
    """Of several hypotheses of one outline, from its `probabilities`. Each has what those before it leave."""
    left = found[None].copy()
    shares = np.empty(len(starts))
    for k in range(len(starts)):
        near = _near(orientations[k : k + 1], starts[k : k + 1], found.shape[1])
        shares[k] = left[near].sum()
        left[near] = 0
    return shares


def choose(every: HypothesisTable, found: Floats) -> Chosen:
    """Each outline's best hypotheses, from their `probabilities`."""
    each = np.arange(every.n_outlines)
    rows = np.zeros((len(each), len(ORIENTATIONS)), np.intp)
    rows[every.owners, every.orientations] = np.arange(len(every.owners))
    left = found.copy()
    flat = left.reshape(len(each), -1)
    picks: list[tuple[Indices, Indices, Floats]] = []
    for _ in range(CANDIDATES):
        # The first of those that tie, as a symmetric outline's do but for rounding.
        which, start = np.divmod((flat >= (1 - 1e-6) * flat.max(axis=1, keepdims=True)).argmax(axis=1), every.n_starts)
        picks.append((rows[each, which], start, probability_of(left, which, start)))
        left[_near(which, start, every.n_starts)] = 0
    return Chosen(*map(np.column_stack, zip(*picks, strict=True)))


def sure(rows: Indices, starts: Indices) -> Chosen:
    return Chosen(rows[:, None], starts[:, None], np.ones((len(rows), 1)))


def as_match(every: HypothesisTable, found: Odds, row: int, start: int) -> Match:
    return rigid(*ORIENTATIONS[every.orientations[row]], start / found.turns.shape[1], found.turns[row, start])


def _mark_places(marks: Floats, weights: Floats, closed: bool) -> tuple[Floats, Floats]:
    weights = weights[:, None] * np.isfinite(marks)
    marks = np.nan_to_num(marks)
    totals = weights.sum(axis=0)
    weights = weights / np.maximum(totals, 1e-300)
    places = (weights * marks).sum(axis=0)
    if closed:
        places = np.angle((weights * np.exp(2j * np.pi * marks)).sum(axis=0)) / (2 * np.pi)
    offsets = CLOSED.shortest(marks - places) if closed else marks - places
    return np.where(totals > 0, places, np.nan), np.hypot(np.sqrt((weights * offsets**2).sum(axis=0)), MARK_SD)


def _blind_variances(harmonics: Points, closed: bool) -> Floats:
    """From how much the amplitudes vary.

    On a closed outline it is even over the harmonics of the curvature, so that corners count.
    """
    orders = abs(ORDERS) if closed else np.ones(HARMONICS)
    amplitudes = orders * abs(harmonics)
    variance = np.median(((amplitudes - amplitudes.mean(axis=0)) ** 2).mean(axis=1)) + 1e-8
    return np.repeat(variance / orders**2, 2)


def prior_scatter(squares: Floats, count: int, blind: Floats) -> Floats:
    """Its diagonal, from the (..., 2H) summed squares of `count` outlines: each harmonic's own variance."""
    pooled = np.repeat(squares[..., ::2] + squares[..., 1::2], 2, axis=-1) / 2
    return PRIOR_OUTLINES * (pooled + DEGREES * blind) / (count + DEGREES)


class Scatter(NamedTuple):
    """Outlines under their chosen hypotheses, turned to their Procrustes mean."""

    own: Points  # (N, H): each one's expected harmonics
    residuals: Floats  # (N, candidates, 2H), each times the root of its probability

    @property
    def mean(self) -> Points:
        return self.own.mean(axis=0)

    @property
    def scatter(self) -> Floats:
        flat = self.residuals.reshape(-1, self.residuals.shape[-1])
        return flat.T @ flat


def spread(every: HypothesisTable, chosen: Chosen) -> Scatter:
    weights = chosen.shares
    values = every.harmonics[chosen.rows, chosen.starts]
    flat = values.reshape(weights.size, -1)
    last = flat.shape[1]
    mean = lapack.zheevr((flat.T * weights.ravel()) @ flat.conj(), range="I", il=last, iu=last)[1][:, 0]
    values = values * turns_to(mean * turns_to(values[0, 0], mean), values)[..., None]
    own = (weights[..., None] * values).sum(axis=1)
    return Scatter(own, as_reals(values - own.mean(axis=0)) * np.sqrt(weights)[..., None])


def _mirrored_share(every: HypothesisTable, chosen: Chosen, mirror: bool | str) -> float:
    if mirror != "auto":
        return 0.5 * bool(mirror)
    share = (chosen.shares * every.reflected[chosen.rows]).sum() / every.n_outlines
    return float(np.clip(share, STRAY_MIRRORED, 1 - STRAY_MIRRORED))


def _left_out_distances(every: HypothesisTable, turns: Points, found: Scatter, by: Floats) -> Floats:
    """(R, S): squared, from the mean of the other outlines and under their scatter, by Woodbury's identity."""
    count = every.n_outlines
    moved = (found.mean - found.own) / (count - 1)  # how far the mean moves without each outline
    lost = np.hstack([found.residuals, np.sqrt(count - 1) * as_reals(moved)[:, None]]) @ by
    gain = np.linalg.inv(np.linalg.cholesky(np.eye(lost.shape[1]) - lost @ lost.mT)) @ lost
    white = _whitened(turns[..., None] * every.harmonics - (found.mean + moved)[every.owners, None], by)
    more = white @ gain.mT[every.owners]
    return np.vecdot(white, white) + np.vecdot(more, more)


def step(every: HypothesisTable, chosen: Chosen, wanted: Wanted) -> tuple[HypothesisModel, Odds]:
    """Learn from the outlines under their chosen hypotheses, and judge each one's by what the others teach."""
    picked = (chosen.rows, chosen.starts)
    weights = chosen.shares.ravel()
    count = every.n_outlines
    found = spread(every, chosen)
    turns = turns_to(found.mean, every.harmonics)
    angles = np.array([np.angle(turns[picked]).ravel(), every.firsts[picked].ravel()])
    prior = orientation_prior.learn_prior(angles, every.sides[chosen.rows].ravel(), weights, every.closed, wanted[:2])
    marks = _mark_places(every.marks[picked].reshape(weights.size, -1), weights, every.closed)

    ridge = prior_scatter(found.scatter.diagonal(), count, every.blind)
    scatter = found.scatter + np.diag(ridge)
    by = whitener(scatter)
    directions = len(ridge) - ridge @ np.vecdot(by, by)
    degrees = min(count, DEGREES)
    share = _mirrored_share(every, chosen, wanted.mirror)
    one_kind = Kinds(found.mean[None], np.ones(1))
    power = (degrees + directions) / 2
    learnt = HypothesisModel(found.mean, scatter * degrees / count, power, *marks, prior, share, one_kind)
    shape = student(_left_out_distances(every, turns, found, by), directions, count)
    return learnt, _odds(learnt, every, shape, turns)
