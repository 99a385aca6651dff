"""Learning the model of hypotheses: EM from several starts, the batches that lay another way, and the posterior."""

from typing import NamedTuple

import numpy as np
from scipy import special

from bayes_contour.arrays import Flags, Floats
from bayes_contour.contour.geometry.domain import CLOSED
from bayes_contour.contour.search import hypotheses
from bayes_contour.contour.search.hypotheses import Chosen, HypothesisModel, HypothesisTable, Wanted, sure
from bayes_contour.contour.search.orienting import frames, kinds, sampling, starts

MOST_STEPS = 8
SLIDES = 4
TOSSES = 8
SYMMETRIC = 0.49  # not quite a half, so that each outline keeps its better end
HOPELESS = 6.0  # log-likelihood an outline by which a start may trail: more than any prior could make up
SETTLED = 0.05  # the most that an outline's best hypothesis may change in probability
CERTAIN = 1e-3  # a study with fewer wrong hypotheses than this expected gives a chain nowhere to go
# A batch that lay another way is like the rest once it is matched rightly. Two kinds of outline, such as upper and
# lower teeth, also come nearer when one is turned or mirrored, but their squared distance falls by less than this.
MERGING = 3.0
TURNED_KIND = 0.5  # the most that such a turn gains in log evidence, for each outline
# Sorting a symmetric population by its chance asymmetry leaves a folded normal, whose mean is 1.3 sds.
HANDED = 1.8
# A bump that moves from left to right passes through symmetry, and has no sides. Such studies give about 0.5, though a
# small, noisy one can pass this. Mirrored wings, teeth and otoliths give 0.78 or more, or as little as 0.4 if noisy.
APART = 0.75


class Solution(NamedTuple):
    evidence: float
    chosen: Chosen
    habitual: bool  # whether the outlines share an orientation or a first point


class Oriented(NamedTuple):
    model: HypothesisModel
    posterior: Floats  # of the outlines that it was learnt from, as `hypotheses.probabilities`


def _tightness(every: HypothesisTable, chosen: Chosen) -> float:
    """The log marginal likelihood of the shapes under these hypotheses, but for a constant."""
    ridge = np.diag(hypotheses.PRIOR_OUTLINES * every.blind)
    return -every.n_outlines / 2 * np.linalg.slogdet(hypotheses.spread(every, chosen).scatter + ridge)[1]


def _sides(every: HypothesisTable, chosen: Chosen, mirror: bool | str) -> float:
    """The log prior of which outlines are reflected, under a uniform prior on their share."""
    if mirror != "auto":
        return 0.0
    reflected = (chosen.shares * every.reflected[chosen.rows]).sum()
    return float(special.betaln(1 + reflected, 1 + every.n_outlines - reflected) + np.log(every.n_outlines + 1))


def _settle(every: HypothesisTable, chosen: Chosen, wanted: Wanted) -> Solution:
    """EM, and then the marginal likelihood's variational bound."""
    for _ in range(MOST_STEPS):
        learnt, odds = hypotheses.step(every, chosen, wanted)
        before = chosen
        found, totals = hypotheses.probabilities(every, odds.total)
        chosen = hypotheses.choose(every, found)
        moved = CLOSED.shortest((chosen.starts - before.starts)[:, 0] / every.n_starts)
        same = (chosen.rows[:, 0] == before.rows[:, 0]) & (abs(moved) < hypotheses.SAME_START / 2)
        if same.all() and abs(chosen.weights - before.weights)[:, 0].max() < SETTLED:
            break
    entropy_and_landmarks = totals.sum() - (chosen.shares * (odds.shape + odds.prior)[chosen.rows, chosen.starts]).sum()
    priors = learnt.orientation_prior.gain + _sides(every, chosen, wanted.mirror)
    return Solution(
        _tightness(every, chosen) + entropy_and_landmarks + priors, chosen, any(learnt.orientation_prior.used)
    )


def _tightest(every: HypothesisTable, found: list[Chosen]) -> Chosen:
    return found[int(np.round([_tightness(every, one) for one in found], 6).argmax())]


def _merges(every: HypothesisTable, before: Chosen, after: Chosen) -> bool:
    """Whether the outlines that are matched anew become like the rest."""
    moved = frames.disputed(before, after, every)
    if not moved.any():
        return True
    owns = (hypotheses.spread(every, sure(one.rows[:, 0], one.starts[:, 0])).own for one in (before, after))
    far, near = (np.linalg.norm(own[moved].mean(axis=0) - own[~moved].mean(axis=0)) ** 2 for own in owns)
    return bool(far > MERGING * near)


def _best_solution(every: HypothesisTable, wanted: Wanted) -> Solution:
    """Of EM from each start. Outlines that were laid alike stay so, unless a batch of them proves to be turned."""
    solutions: list[Solution] = []

    def from_start(first: Chosen) -> Solution | None:
        for one in solutions:
            if not frames.disputed(one.chosen, first, every).any():
                return one
        tightest = max((_tightness(every, one.chosen) for one in solutions), default=-np.inf)
        if tightest - _tightness(every, first) > HOPELESS * every.n_outlines and True not in wanted[:2]:
            return None
        solutions.append(_settle(every, first, wanted))
        return solutions[-1]

    from_start(starts.chained(every))
    from_start(_tightest(every, starts.nearest_the_mean(every)))
    if every.closed:
        from_start(starts.on_axes(every))
    pairs = zip((True, False), wanted[:2], strict=True)
    laid = [from_start(starts.as_given(every, by_rotation)) for by_rotation, on in pairs if on]
    if habitual := [one for one in laid if one and one.habitual]:
        usual = max(habitual, key=lambda one: one.evidence)
        if usual.evidence > max(one.evidence for one in solutions) - TURNED_KIND * every.n_outlines:
            solutions = [one for one in solutions if _merges(every, usual.chosen, one.chosen)]
    most = max(one.evidence for one in solutions)
    return next(one for one in solutions if one.evidence > most - 0.1)


def _sides_are_apart(every: HypothesisTable, chosen: Chosen, other_side: Flags) -> bool:
    """Whether few outlines are much nearer to their own mirror images, but for noise, than the mean is to its."""
    own = hypotheses.spread(every, sure(chosen.rows[:, 0], chosen.starts[:, 0])).own
    mean = own.mean(axis=0)
    nearest = np.abs(np.matvec(every.harmonics, own[every.owners].conj())).max(axis=1)
    overlaps = np.zeros(every.n_outlines)
    np.maximum.at(overlaps, every.owners[other_side], nearest[other_side])
    squares = 2 * (np.vecdot(own, own).real - overlaps - every.noise[chosen.rows[:, 0]])
    images = every.harmonics[starts.best_of_each(every, np.abs(every.harmonics @ mean.conj()) * other_side[:, None])]
    image = (images * hypotheses.turns_to(mean, images)[:, None]).mean(axis=0)
    return bool(np.quantile(squares, 0.1) > (APART * np.linalg.norm(mean - image)) ** 2)


def _is_handed(every: HypothesisTable, chosen: Chosen, wanted: Wanted) -> bool:
    """Whether the outlines, each judged by the others, are clearly of the side that they are matched as."""
    other_side = every.reflected != every.reflected[chosen.rows[every.owners, 0]]
    if not _sides_are_apart(every, chosen, other_side):
        return False
    shape = hypotheses.step(every, chosen, wanted)[1].shape.max(axis=1)
    best = np.full((2, every.n_outlines), -np.inf)
    np.maximum.at(best, (other_side.astype(int), every.owners), shape)
    leads = best[0] - best[1]
    return bool(leads.mean() > HANDED * leads.std() + 1e-6)


def _with_mirror_images(every: HypothesisTable, plain: Solution, wanted: Wanted) -> Chosen | None:
    """A solution in which some outlines are reflected, if the study calls for one."""
    first = _tightest(every, [starts.chained(every), *starts.nearest_the_mean(every)])
    gain = _tightness(every, first) + _sides(every, first, wanted.mirror) - _tightness(every, plain.chosen)
    if gain < 0 or not np.ptp(every.reflected[first.rows].astype(int)):
        return None
    mixed = _settle(every, first, wanted)
    chosen = mixed.chosen
    if every.reflected[chosen.rows[:, 0]].mean() > 0.5:
        chosen = frames.Change(3, 0).applied(chosen, every)
    likelier = mixed.evidence - plain.evidence > -np.log(hypotheses.STRAY_MIRRORED)
    return chosen if likelier and _merges(every, plain.chosen, chosen) and _is_handed(every, chosen, wanted) else None


def _on_the_mean(every: HypothesisTable, chosen: Chosen) -> Chosen:
    """Each hypothesis slid to the nearest start at which it overlaps the mean best.

    A full covariance hardly minds if one kind of outline starts a little after another, so EM leaves that to chance.
    On rounded shapes the elastic match would keep it, and the mean would differ from sample to sample.
    """
    count = every.n_starts
    for _ in range(SLIDES if every.closed else 0):
        overlaps = abs(every.harmonics @ hypotheses.spread(every, chosen).mean.conj())
        for _ in range(int(hypotheses.SAME_START * count)):
            near = (chosen.starts[..., None] + np.array([0, -1, 1])) % count
            best = overlaps[chosen.rows[..., None], near].argmax(axis=-1, keepdims=True)
            chosen = chosen._replace(starts=np.take_along_axis(near, best, -1)[..., 0])
    return chosen


def _allowing_for_symmetry(every: HypothesisTable, posterior: Floats) -> Floats:
    """Averaged with a second model, in which the population's two ends do not differ at all.

    The flat prior on the mean gives that no weight. Under it, each outline may be turned at the toss of a coin.
    """
    chosen = hypotheses.choose(every, posterior)
    rows = chosen.rows[:, 0]
    own = chosen.starts[:, 0]
    tosses = np.random.default_rng(0).integers(2, size=(TOSSES, len(rows)))
    if every.closed:
        tossed = [sure(rows, (own + toss * (every.n_starts // 2)) % every.n_starts) for toss in tosses]
        turned = np.roll(posterior, every.n_starts // 2, axis=2)
    else:
        tossed = [sure(rows ^ toss, own) for toss in tosses]
        turned = posterior[:, [1, 0, 3, 2]]
    by_chance = np.mean([_tightness(every, one) for one in tossed]) + len(rows) * np.log(2)
    share = special.expit(by_chance - _tightness(every, sure(rows, own)))
    return posterior + SYMMETRIC * share * (turned - posterior)


def _solution(every: HypothesisTable, wanted: Wanted) -> tuple[Chosen, Wanted]:
    """And the options, in which "auto" has become False for `mirror` if the outlines have no side to speak of."""
    if wanted.mirror != "auto" and wanted.mirror:
        return _best_solution(every, wanted).chosen, wanted
    unmirrored = wanted._replace(mirror=False)
    plain = _best_solution(every.take(~every.reflected), unmirrored)
    chosen = plain.chosen._replace(rows=np.flatnonzero(~every.reflected)[plain.chosen.rows])
    if not wanted.mirror:
        return chosen, wanted
    if mixed := _with_mirror_images(every, plain._replace(chosen=chosen), wanted):
        return mixed, wanted
    return chosen, wanted if _is_handed(every, chosen, wanted) else unmirrored


def learn_hypotheses(every: HypothesisTable, wanted: Wanted) -> Oriented:
    chosen, wanted = _solution(every, wanted)
    chosen = _on_the_mean(every, chosen)
    odds = hypotheses.step(every, chosen, wanted)[1]
    # Time starts at the standard start of the most typical outline, whichever solution won.
    shift = chosen.starts[odds.shape[chosen.rows[:, 0], chosen.starts[:, 0]].argmax(), 0]
    chosen = chosen._replace(starts=(chosen.starts - shift) % every.n_starts)
    learnt, odds = hypotheses.step(every, chosen, wanted)
    posterior = hypotheses.probabilities(every, odds.total)[0]
    chosen = hypotheses.choose(every, posterior)
    if (1 - chosen.weights[:, 0]).sum() > CERTAIN:
        known = (odds.prior + odds.landmarks)[chosen.rows, chosen.starts]
        listed = chosen.weights.sum(axis=1)[:, None, None]
        posterior = listed * sampling.posterior(every, _on_the_mean(every, chosen), known)
    if not any(learnt.orientation_prior.used) and not np.isfinite(learnt.mark_places).any():
        posterior = _allowing_for_symmetry(every, posterior)
    chosen = hypotheses.choose(every, posterior)
    learnt, odds = hypotheses.step(every, chosen, wanted)
    return Oriented(learnt._replace(kinds=kinds.learn_kinds(every, chosen, odds)), posterior)
