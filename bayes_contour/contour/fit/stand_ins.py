"""The prior that a part which a specimen lacks is an ordinary one.

Without it, one mode can serve twice: with small scores for a part in those that have it, and with large scores for the
other parts in those that do not. The part then swings absurdly along that mode. So each missing part has a few points
on the mean curve, as loose as the part varies. They hardly move a specimen's scores, and they forbid the swing.

A stretch that fragments lack swings likewise, if too few specimens are whole to hold it. Its points follow the mean
from the fragment's ends.
"""

from dataclasses import replace

import numpy as np

from bayes_contour.arrays import Floats
from bayes_contour.contour.fit import start
from bayes_contour.contour.geometry.pose import Pose
from bayes_contour.contour.model.likelihood import PartAtFit, parts_at, posterior_scores
from bayes_contour.contour.model.noise import WhiteNoise
from bayes_contour.contour.model.observed import Observed, WorkingPoints
from bayes_contour.contour.model.structure import Fit, Model, Part

POINTS = 8  # with 5, a study of 12 chests still swings; 32 change little


def _with_part(own: PartAtFit, features: Floats, fit: Fit, noise_sd: float) -> tuple[WorkingPoints, Floats]:
    """The part's points, and each specimen's factor on its residuals."""
    part = own.part
    working = own.working
    lacking = working.counts == 0
    if not lacking.any():
        return working, np.ones(len(lacking))
    times = part.domain.even(POINTS) if part.is_curve else part.times
    curves = np.einsum("pk,kau,nu->npa", part.design(times), fit.curves[own.rows], features[~lacking])
    sd = np.sqrt(curves.var(axis=0).mean() + noise_sd**2)
    means = fit.pose(part.frame).undo(np.tile(curves.mean(axis=0), (len(lacking), 1, 1)))
    points = [working.points[n, :count] if count else means[n] for n, count in enumerate(working.counts)]
    at = [working.times[n, :count] if count else times for n, count in enumerate(working.counts)]
    found = WorkingPoints.of(points, at)
    found.pinned[found.mask & ~lacking[:, None]] = working.pinned[working.mask]
    return found, np.where(lacking, sd / noise_sd, 1.0)


def _with_stretches(part: Part, working: WorkingPoints, mean: Floats, pose: Pose) -> WorkingPoints:
    """`mean` holds the coefficients of the part's mean curve."""
    domain = part.domain
    grid = domain.even(POINTS)
    lost = ~working.covers(grid, domain) & (working.counts[:, None] > 0)
    means = pose.undo(part.design(np.hstack([working.times, np.tile(grid, (len(lost), 1))])) @ mean)
    points = []
    times = []
    pinned = []
    for n, count in enumerate(working.counts):
        own = working.times[n, :count]
        added = means[n, -POINTS:][lost[n]]
        if len(added):
            added += domain.interpolate(grid[lost[n]], own, working.points[n, :count] - means[n, :count])
        at = np.r_[own, domain.onward(grid[lost[n]], own[0] if count else 0.0)]
        order = at.argsort(kind="stable")
        points.append(np.vstack([working.points[n, :count], added])[order])
        times.append(at[order])
        pinned.append(np.r_[working.pinned[n, :count], np.zeros(len(added), bool)][order])
    found = WorkingPoints.of(points, times)
    found.pinned[found.mask] = np.concatenate(pinned)
    return found


def _few_are_whole(model: Model, observed: Observed) -> list[bool]:
    """For each part: whether most are fragments, and the rest too few to settle the modes."""
    pairs = zip(model.parts, observed.parts, strict=True)
    enough = 2 * model.latent.dimensions + 2
    return [bool(part.whole(own).sum() < min(enough, (own.counts > 0).sum() / 2)) for part, own in pairs]


def with_held_noise(model: Model, observed: Observed, fit: Fit, coarse: bool = False) -> Model:
    """With each part's noise_sd held at that of its residuals, in a study of fragments or of `coarse` parts.

    On smooth tracings, and on the straight edges of coarse ones, the likelihood prefers a far smaller noise. That does
    one whole curve little harm. But it lets the modes swing wherever few fragments reach, and it gives them all to a
    part that has so few points that they can fit it exactly.
    """
    if model.priors.held_noise or not (coarse or any(_few_are_whole(model, observed))):
        return model
    features = model.latent.features(posterior_scores(model, observed, fit))
    noises = start.with_noise(model, observed, fit, features, WhiteNoise).noises
    return model.with_priors(held_noise=tuple(float(noise.noise_sd) for noise in noises))


def held_errors(model: Model, observed: Observed, fit: Fit) -> tuple[float, ...]:
    """The standard error of the log of each part's residual sd, from how the specimens differ in it."""
    fit = fit.take(observed.members)
    observed = observed.take(observed.members)
    features = model.latent.features(posterior_scores(model, observed, fit))
    errors = []
    for part in parts_at(model, observed, fit):
        counts = part.working.counts
        squares = (part.residuals(features) ** 2).sum(axis=(1, 2))
        shares = squares / squares.sum() - counts / counts.sum()
        having = int(np.count_nonzero(counts))
        independent = 2 / (model.n_axes * counts.sum())  # the least, which is all that one specimen can say
        variance = float(shares @ shares) * having / max(having - 1, 1)
        errors.append(max(variance, float(independent)) ** 0.5 / 2)
    return tuple(errors)


def with_stand_ins(model: Model, observed: Observed, fit: Fit) -> Observed:
    """What the curves are learnt from. `fit` need only be rough."""
    few = _few_are_whole(model, observed)
    if observed.part_looseness is not None or (not any(few) and all(part.counts.all() for part in observed.parts)):
        return observed
    features = model.latent.features(posterior_scores(model, observed, fit))
    parts = []
    factors = []
    for own, noise, unheld in zip(parts_at(model, observed, fit), fit.noises, few, strict=True):
        if unheld and own.part.is_curve:
            mean = fit.curves[own.rows] @ features.mean(axis=0)
            own = replace(own, working=_with_stretches(own.part, own.working, mean, fit.pose(own.part.frame)))
        working, factor = _with_part(own, features, fit, noise.noise_sd)
        parts.append(working)
        factors.append(factor)
    return replace(observed, parts=tuple(parts), part_looseness=np.column_stack(factors))
