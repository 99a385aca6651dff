"""What PCM's and NPCM's fits share: their data, their options, the linear model and its optimiser."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from bayes_contour.arrays import Floats
from bayes_contour.contour.fit import ecm, evidence
from bayes_contour.contour.fit.stand_ins import with_held_noise, with_stand_ins
from bayes_contour.contour.geometry.domain import Domain
from bayes_contour.contour.model import bases
from bayes_contour.contour.model.latent import GaussianLatent
from bayes_contour.contour.model.observed import MISSING, Observed, WorkingPoints
from bayes_contour.contour.model.settings import DEFAULT, Settings
from bayes_contour.contour.model.structure import Fit, Model, Part

FEWEST_BASIS = 24
MOST_BASIS = 96


class Tracing(NamedTuple):
    """What the search hands to the fit about one part, beside its working points."""

    domain: Domain
    blur: float  # the median smoothing that the tracings' noise called for, as a fraction of the length
    noise: Floats  # (N,): the sd of each one's noise
    frame: int = 0
    n_landmarks: int = 0  # if the part is so many landmarks, and no curve
    coarse: bool = False  # whether it is one of several, and most of its working points are filled in
    detailed: float = 0.0  # the share of it on which the search matched all the detail


@dataclass(frozen=True, kw_only=True)
class FitOptions:
    """The estimator's options that shape the model. See `PCM`."""

    settings: Settings = DEFAULT
    n_components: int | str
    warp: bool
    basis: str
    n_basis: int | str
    n_warp_basis: int
    max_iter: int
    n_jobs: int | None


class Learnt(NamedTuple):
    model: Model
    fit: Fit
    trace: list[float]  # the objective after each iteration
    converged: bool


type Learner = Callable[[Observed, list[Tracing], FitOptions], Learnt]


def _sparsest_step(working: WorkingPoints, domain: Domain) -> float:
    """The usual time between points, along the tenth of the curve where the specimens have fewest.

    Outlines traced at even angles are all sparse in the same places, where a finer basis gives the modes spikes.
    """
    grid = (np.arange(MOST_BASIS) + 0.5) / MOST_BASIS
    steps = []
    for times, count in zip(working.times, working.counts, strict=True):
        own = times[:count]
        gaps = np.diff(own, prepend=-np.inf, append=own[0] + 1 if domain.closed and count else np.inf)
        steps.append(gaps[np.searchsorted(own, domain.onward(grid, times[0]), side="right")])
    usual = np.ma.median(np.ma.masked_greater(steps, MISSING), axis=0).compressed()
    return float(np.quantile(usual, 0.9)) if len(usual) else MISSING


def _part(working: WorkingPoints, tracing: Tracing, options: FitOptions) -> Part:
    if tracing.n_landmarks:
        return Part.of_landmarks(tracing.n_landmarks, tracing.frame)
    domain = tracing.domain
    size = options.n_basis
    if size == "auto":  # no finer than the points, or their noise, can resolve: a finer basis fits the noise
        by_count = 0.75 * np.median(working.counts[working.counts > 0])
        resolved = min(by_count, 1 / _sparsest_step(working, domain), 0.4 / max(tracing.blur, 1e-9))
        size = np.clip(resolved, FEWEST_BASIS, MOST_BASIS)
    curve_table = bases.table(options.basis, int(size), domain)
    warp_table = bases.table(options.basis, options.n_warp_basis, domain) if options.warp else bases.NO_WARP
    if not options.settings.smooth_curves:
        return Part(domain, curve_table, warp_table, np.eye(int(size)), tracing.frame)
    curve_table = bases.whitened(curve_table)
    penalty = bases.roughness(curve_table, domain, options.settings.priors.smooth_scale)
    return Part(domain, curve_table, bases.whitened(warp_table), penalty, tracing.frame)


def linear_model(observed: Observed, tracings: list[Tracing], options: FitOptions) -> Model:
    """A PCM of one mode."""
    settings = options.settings
    parts = tuple(_part(*pair, options) for pair in zip(observed.parts, tracings, strict=True))
    blur = np.mean([tracing.blur for tracing in tracings if not tracing.n_landmarks])
    shared = len({part.frame for part in parts}) < len(parts)
    least = settings.shared_warp_sd if shared else settings.priors.warp_sd
    detailed = min(tracing.detailed for tracing in tracings)
    least = least ** (1 - detailed) * settings.detailed_warp_sd**detailed
    warp_sd = float(np.hypot(least, settings.warp_sd_per_blur * blur))
    priors = replace(settings.priors, warp_sd=warp_sd)
    return Model(parts, observed.parts[0].points.shape[2], GaussianLatent(1), priors, np.full(2, settings.curve_sd))


def with_modes(model: Model, count: int) -> Model:
    """A PCM with another number of modes."""
    return replace(model, latent=GaussianLatent(count), curve_sd=np.full(1 + count, model.curve_sd[0]))


def optimise(model: Model, observed: Observed, fit: Fit, options: FitOptions, coarse: bool = False) -> Learnt:
    learnt_from = with_stand_ins(model, observed, fit)
    if options.settings.optimiser == "ecm":
        return Learnt(model, *ecm.run(model, learnt_from, fit, options.max_iter))
    model = with_held_noise(model, observed, fit, coarse)
    return Learnt(model, *evidence.alternate(model, learnt_from, fit, options.max_iter, options.n_jobs))
